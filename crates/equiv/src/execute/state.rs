//! Where a thread is on one path and what its registers hold, and the merging of such states.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::Term;

use super::strand::Strand;
use crate::setup::graph::Stack;
use crate::setup::program::Register;
use crate::setup::setting::Setting;
use crate::terms::path::Path;
use crate::terms::world::World;

/// Of many states, only the last few look for their best partner, which bounds the search.
const MERGE_WINDOW: usize = 16;

#[derive(Clone, Default)]
pub struct State {
    /// The next instruction's.
    pub index: usize,
    /// That instruction's, in the program's graph.
    pub node: usize,
    pub path: Path,
    /// The registers that have been written.
    pub registers: BTreeMap<Register, Term>,
    pub stack: Stack,
    /// How often it has jumped backwards in a way that the graph does not foresee.
    pub strays: u32,
    /// The number of the event whose vote it would find, if there has been one.
    pub tally: Option<Term>,
    pub strand: Strand,
    /// The mask that its lanes wait for before the next instruction, if that has them all.
    pub awaits: Option<Term>,
}

/// What becomes of a register of the source that only one of two states has written.
#[derive(Clone, Copy, PartialEq)]
pub enum Unwritten {
    StaysOpen,
    /// It may hold anything, so it is taken to hold what the other state has.
    Adopts,
}

impl Unwritten {
    /// A shuffle may well read a register that only some lanes have written. What the others have
    /// there stays open, until the compiler's choice is found.
    pub fn adopts(self, setting: &Setting, register: Register) -> bool {
        self == Unwritten::Adopts
            && setting.isa()[register.0].prefix.is_some()
            && !setting.flow.gathered.contains(&register)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// A listing has no more instructions.
    RanOut,
    Exited,
    Trapped,
}

impl State {
    pub fn read(&self, world: &mut World, setting: &Setting, register: Register) -> Term {
        let (file, number) = register;
        let file = &setting.isa()[file];
        if let Some(value) = file.wired_value(number) {
            return world.constant(value.into(), file.width);
        }
        match self.registers.get(&register) {
            Some(&value) => value,
            None => setting.starting_value(world, register),
        }
    }

    pub fn tally(&self, world: &mut World) -> Term {
        self.tally.unwrap_or_else(|| world.constant(u128::MAX, 32))
    }

    /// One state for several whose paths exclude each other. Those that parted last are merged
    /// first.
    pub fn merged(
        world: &mut World,
        setting: &Setting,
        mut states: Vec<State>,
        unwritten: Unwritten,
    ) -> Option<State> {
        while states.len() > 1 {
            let last = states.len() - 1;
            let pairs = (last.saturating_sub(MERGE_WINDOW)..=last)
                .flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
            let (earlier, later) =
                pairs.max_by_key(|&(a, b)| states[a].path.in_common(&states[b].path))?;
            let other = states.remove(later);
            states[earlier].merge(world, setting, other, unwritten);
        }
        let mut state = states.pop()?;
        state.finish_waiting();
        // PTX leaves it to the compiler when lanes come together, so they may be taken to do so at
        // once.
        if setting.is_source {
            state.strand.reconverge();
        }
        Some(state)
    }

    fn merge(
        &mut self,
        world: &mut World,
        setting: &Setting,
        mut other: State,
        unwritten: Unwritten,
    ) {
        if self.awaits != other.awaits {
            self.finish_waiting();
            other.finish_waiting();
        }
        let join = self.path.join(world, &other.path);
        // A uniform test keeps a uniform value plainly so.
        let uniform_test = self.path.uniform_test(world, &other.path);
        let is_own = uniform_test.unwrap_or(join.is_first);
        let are_concurrent = self.strand.is_concurrent_with(&other.strand);

        let written = self.registers.keys().chain(other.registers.keys());
        let written: BTreeSet<Register> = written.copied().collect();
        for register in written {
            if unwritten.adopts(setting, register) {
                let Some(&theirs) = other.registers.get(&register) else {
                    continue;
                };
                self.registers.entry(register).or_insert(theirs);
            }
            let own = self.read(world, setting, register);
            let theirs = other.read(world, setting, register);
            if own == theirs {
                continue;
            }
            let value = if are_concurrent && setting.is_shared_by_strands(register) {
                let width = world.width(own);
                world.havoc(width)
            } else {
                let own = self.path.simplify(world, own);
                let theirs = other.path.simplify(world, theirs);
                world.select(is_own, own, theirs)
            };
            self.registers.insert(register, value);
        }

        if self.tally != other.tally {
            let own = self.tally(world);
            let theirs = other.tally(world);
            self.tally = Some(world.select(is_own, own, theirs));
        }
        self.strays = self.strays.max(other.strays);
        self.path = join.either;
        self.strand.join(&other.strand);
    }

    fn finish_waiting(&mut self) {
        if self.awaits.take().is_some() {
            self.strand.reconverge();
        }
    }
}
