//! Which registers hold a value that some path may still read.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::{Access, Register, Routine};

pub struct Liveness {
    /// All that the code names, in order. The sets number them so.
    pub registers: Vec<Register>,
    /// By instruction, before it runs and after.
    before: Vec<FixedBitSet>,
    after: Vec<FixedBitSet>,
}

type Edges = [SmallVec<[usize; 2]>];

impl Liveness {
    pub fn new(routine: &Routine) -> Liveness {
        let (ops, count) = (&routine.ops, routine.ops.len());
        let accesses = ops.iter().flat_map(|op| op.usage.reads.iter().chain(&op.usage.writes));
        let registers = Vec::from_iter(BTreeSet::from_iter(accesses.map(|access| access.register)));
        let place = |register: &Register| registers.binary_search(register).ok();
        let places = |accesses: &[Access]| {
            SmallVec::<[usize; 4]>::from_iter(accesses.iter().filter_map(|access| place(&access.register)))
        };
        let (successors, mut predecessors) = (routine.graph.successors(), vec![SmallVec::new(); count]);
        (0..count)
            .for_each(|index| successors[index].iter().for_each(|&next| predecessors[next].push(index)));
        let read = |index: usize, set: &mut FixedBitSet| set.extend(places(&ops[index].usage.reads));

        let inputs = solve(&predecessors, registers.len(), true, |index, set| {
            places(&ops[index].usage.writes).into_iter().for_each(|place| set.remove(place));
            read(index, set);
        });
        let step_back = |index: usize, set: &mut FixedBitSet| {
            let usage = &ops[index].usage;
            usage
                .kills
                .iter()
                .filter(|_| usage.guard.is_none())
                .filter_map(place)
                .for_each(|place| set.remove(place));
            read(index, set);
            // Code that is not seen may read anything.
            if routine.graph.escapes[index] || routine.instruction(index).is_none() {
                set.insert_range(..);
            }
        };
        let mut after = solve(&predecessors, registers.len(), true, step_back);
        // A guarded write ends no value's life, but before the first write there is no value.
        let define = |index: usize, set: &mut FixedBitSet| {
            set.extend(places(&ops[index].usage.writes));
            set.extend(places(&ops[index].usage.reads));
        };
        let defined = solve(&successors, registers.len(), false, define);
        let mut before = after.clone();
        for (index, mut defined) in defined.into_iter().enumerate() {
            step_back(index, &mut before[index]);
            let mut needed = inputs[index].clone();
            places(&ops[index].usage.writes).into_iter().for_each(|place| needed.remove(place));
            defined.union_with(&needed);
            read(index, &mut defined);
            before[index].intersect_with(&defined);
            define(index, &mut defined);
            after[index].intersect_with(&defined);
        }
        Liveness { registers, before, after }
    }

    pub fn before(&self, index: usize) -> impl Iterator<Item = Register> {
        self.before[index].ones().map(|place| self.registers[place])
    }

    pub fn after(&self, index: usize) -> impl Iterator<Item = Register> {
        self.after[index].ones().map(|place| self.registers[place])
    }

    /// Those that a line put in before this one may overwrite: of each numbered file, up to the highest that the code names.
    pub fn free(&self, routine: &Routine, index: usize) -> Vec<Register> {
        let highest = self.registers.chunk_by(|a, b| a.file == b.file).filter_map(|file| file.last());
        let numbered = highest.filter(|&&last| routine.machine.file(last).prefix.is_some());
        let all = numbered.flat_map(|&last| (0..=last.number).map(move |number| Register { number, ..last }));
        let is_live = |register: &Register| {
            self.registers.binary_search(register).is_ok_and(|place| self.before[index].contains(place))
        };
        all.filter(|register| {
            !is_live(register)
                && routine.machine.file(*register).wired_value(register.number.into()).is_none()
        })
        .collect()
    }
}

/// The least sets that flow into each instruction, where `step` takes a set through one and `edges` lead on from it.
fn solve(
    edges: &Edges,
    bits: usize,
    is_backward: bool,
    step: impl Fn(usize, &mut FixedBitSet),
) -> Vec<FixedBitSet> {
    let (mut sets, mut pending) =
        (vec![FixedBitSet::with_capacity(bits); edges.len()], BTreeSet::from_iter(0..edges.len()));
    while let Some(index) = if is_backward { pending.pop_last() } else { pending.pop_first() } {
        let mut set = sets[index].clone();
        step(index, &mut set);
        for &next in &edges[index] {
            if !set.is_subset(&sets[next]) {
                sets[next].union_with(&set);
                pending.insert(next);
            }
        }
    }
    sets
}
