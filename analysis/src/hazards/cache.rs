//! The operand cache. Each of an instruction's source slots can keep one operand, which a write does not update.

use smallvec::SmallVec;

use super::{Problem, merge};
use crate::usage::Guard;
use crate::{Op, Register, Routine};

#[derive(Clone, Default)]
pub struct Cache(Vec<Kept>);

#[derive(Clone)]
struct Kept {
    slot: u32,
    register: Register,
    cause: usize,
    /// The guard of the instruction that has overwritten it, if one has.
    overwritten: Option<Option<Guard>>,
}

pub struct CachedSource {
    /// The place of its reuse bit in the word.
    pub slot: u32,
    /// Its bit in [`crate::Control::reuse`].
    pub flag: u8,
    pub registers: SmallVec<[Register; 2]>,
}

impl CachedSource {
    /// Whether keeping one in the cache would serve the other.
    pub fn is_like(&self, other: &CachedSource) -> bool {
        (self.slot, &self.registers) == (other.slot, &other.registers)
    }
}

pub fn cached_sources(routine: &Routine, index: usize) -> SmallVec<[CachedSource; 3]> {
    let Some(instruction) = routine.instruction(index) else { return SmallVec::new() };
    let (form, reads) = (routine.machine.codec.form(instruction), &routine.ops[index].usage.reads);
    let source = |(nth, &(flag, field)): (usize, &(usize, usize))| CachedSource {
        slot: form.fields[flag].pieces.first().map_or(0, |piece| piece.low),
        flag: 1 << nth,
        registers: reads
            .iter()
            .filter(|read| read.field == Some(field as u16))
            .map(|read| read.register)
            .collect(),
    };
    routine.machine.fields[instruction.form.0].reuse.iter().enumerate().map(source).collect()
}

impl Cache {
    pub fn join(&mut self, other: &Cache) -> bool {
        merge(&mut self.0, &other.0, |a, b| {
            (a.slot, a.register, a.overwritten) == (b.slot, b.register, b.overwritten)
        })
    }

    pub fn issue(
        &mut self,
        routine: &Routine,
        index: usize,
        op: &Op,
        report: &mut impl FnMut(usize, Problem),
    ) {
        if self.0.is_empty() && op.control.reuse == 0 {
            return;
        }
        if !op.is(|class| class.reuses) {
            if op.control.reuse != 0 {
                report(index, Problem::NoCache);
            }
        } else {
            for source in cached_sources(routine, index).iter().filter(|source| !source.registers.is_empty())
            {
                for kept in self.0.extract_if(.., |kept| kept.slot == source.slot) {
                    if source.registers.contains(&kept.register)
                        && kept.overwritten.is_some_and(|guard| !op.usage.excludes(guard))
                    {
                        report(kept.cause, Problem::StaleReuse { register: kept.register });
                    }
                }
                if op.control.reuse & source.flag != 0 {
                    let keep = |&register: &Register| Kept {
                        slot: source.slot,
                        register,
                        cause: index,
                        overwritten: None,
                    };
                    self.0.extend(source.registers.iter().map(keep));
                }
            }
        }
        // A jump lets other warps run, which takes the cache.
        if op.usage.steers {
            self.0.clear();
        }
        for kept in self.0.iter_mut().filter(|kept| op.usage.is_written(kept.register)) {
            kept.overwritten = Some(op.usage.guard.filter(|_| kept.overwritten.is_none()));
        }
    }
}
