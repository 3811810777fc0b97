//! Which sources stay in the operand cache: those that the very next instruction reads in the same slot.

use super::{LONG_STALL, Lead, Plan};
use crate::Control;
use crate::hazards::cached_sources;

impl Plan<'_> {
    pub(super) fn give_reuse(&mut self) {
        for index in (0..self.is_open.len()).filter(|&index| self.is_open[index]) {
            let mut control = self.routine.ops[index].control;
            for flag in self.worth_keeping(index) {
                let kept = Control { reuse: control.reuse | flag, stays: true, ..control };
                control = if self.admits(index, kept) { kept } else { control };
            }
            self.routine.ops[index].control = control;
        }
    }

    fn worth_keeping(&self, index: usize) -> Vec<u8> {
        let (routine, op) = (&self.routine, &self.routine.ops[index]);
        let Some(next) = self.sole_next(index) else {
            return Vec::new();
        };
        let is_unbroken = self.leads[index + 1] == Lead::default()
            && next.control.wait == 0
            && (1..LONG_STALL).contains(&op.control.stall);
        let is_alike = op.usage.class == next.usage.class
            && (op.usage.guard.is_none() || op.usage.guard == next.usage.guard);
        if !(is_unbroken && is_alike && op.is(|class| class.reuses)) {
            return Vec::new();
        }
        let later = cached_sources(routine, index + 1);
        let sources = cached_sources(routine, index).into_iter().filter(|source| {
            later.iter().any(|again| again.is_like(source))
                && !source.registers.is_empty()
                && !source.registers.iter().any(|&register| op.usage.is_written(register))
        });
        sources.map(|source| source.flag).collect()
    }
}
