//! Which registers a lane may still read. The others need not be written, nor cleared for a new block.

use fixedbitset::FixedBitSet;

use crate::frame::{Frame, Slot};
use crate::ops::{Effect, Kind, Program, Role, Routine, Target};

/// Past this many bits in all, every register is taken to be live.
const MOST_BITS: usize = 1 << 28;

/// Sets hold words by their slots, and then bits.
pub struct Liveness {
    words: usize,
    /// Before each instruction, and at the end. Empty if all are always live.
    before: Vec<FixedBitSet>,
}

struct Flow {
    reads: Vec<usize>,
    /// What it is sure to write.
    kills: Vec<usize>,
    /// `None` if it may go anywhere.
    successors: Option<Vec<usize>>,
}

impl Liveness {
    /// With `keeps_registers`, all are read at the end.
    pub fn new(program: &Program, keeps_registers: bool) -> Liveness {
        let (words, count) = (program.word_roles.len(), program.routines.len());
        let roles = || program.word_roles.iter().chain(&program.bit_roles);
        let size = roles().count();
        if size.saturating_mul(count) > MOST_BITS {
            return Liveness { words, before: Vec::new() };
        }
        let mut registers = FixedBitSet::with_capacity(size);
        let mut always = registers.clone();
        for (index, role) in roles().enumerate() {
            registers.set(index, matches!(role, Role::Register { .. }));
            // Other lanes may read a warp's own register, wherever this one is.
            always.set(index, *role == Role::Register { is_uniform: true });
        }
        let flows: Vec<Flow> = program
            .routines
            .iter()
            .enumerate()
            .map(|(pc, routine)| flow(routine, pc, count, words))
            .collect();
        let others = program
            .externs
            .values()
            .chain(&program.start)
            .map(|routine| (routine, flow(routine, 0, 0, words).reads));
        for (routine, reads) in
            program.routines.iter().zip(flows.iter().map(|flow| flow.reads.clone())).chain(others)
        {
            // So may a gather read those of a lane that is elsewhere, or gone.
            if routine.ops().any(|op| op.kind == Kind::Gather) {
                always.extend(reads);
            }
        }
        let mut before = vec![always; count];
        before.push(if keeps_registers {
            registers.clone()
        } else {
            before.first().cloned().unwrap_or_default()
        });
        let (mut live, mut is_changed) = (registers.clone(), true);
        while std::mem::take(&mut is_changed) {
            for (pc, flow) in flows.iter().enumerate().rev() {
                live.clear();
                match &flow.successors {
                    Some(successors) => successors.iter().for_each(|&next| live.union_with(&before[next])),
                    None => live.union_with(&registers),
                }
                flow.kills.iter().for_each(|&slot| live.remove(slot));
                live.extend(flow.reads.iter().copied().filter(|&slot| registers[slot]));
                is_changed |= !live.is_subset(&before[pc]);
                before[pc].union_with(&live);
            }
        }
        Liveness { words, before }
    }

    pub fn is_live(&self, pc: usize, is_bit: bool, slot: Slot) -> bool {
        self.before.get(pc).is_none_or(|live| live.contains(index(self.words, is_bit, slot)))
    }
}

fn index(words: usize, is_bit: bool, slot: Slot) -> usize {
    slot as usize + if is_bit { words } else { 0 }
}

fn flow(routine: &Routine, pc: usize, end: usize, words: usize) -> Flow {
    let is_certain = |when: Slot| [routine.guard, when] == [Frame::TRUE; 2];
    let (mut reads, mut kills) = (Vec::new(), Vec::new());
    routine.for_each_source(|is_bit, slot| reads.push(index(words, is_bit, slot)));
    for op in routine.ops() {
        if op.kind.is_write() && is_certain(op.from[0]) {
            kills.push(index(words, op.kind.gives_bit(), op.into));
        }
    }
    let (mut successors, mut goes_on) = (Some(Vec::new()), true);
    for step in &routine.steps {
        let target = match step.effect {
            Effect::Jump(Target::Known(target)) => Some(target),
            Effect::Exit => Some(end),
            Effect::Jump(Target::Computed(_)) => {
                successors = None;
                None
            }
            _ => None,
        };
        goes_on &= !(target.is_some() && is_certain(step.when));
        successors.iter_mut().for_each(|successors| successors.extend(target));
    }
    successors.iter_mut().for_each(|successors| successors.extend(goes_on.then_some(pc + 1)));
    Flow { reads, kills, successors }
}
