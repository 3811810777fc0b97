//! How long the warp stalls after each instruction.

use super::{LONG_STALL, Plan};
use crate::hazards::Recent;
use crate::{Control, Op};

/// The kept lines that one stall looks ahead through.
const MOST_AHEAD: u32 = 64;
/// Up to this stall, a switch to another warp costs more than it gains.
const SHORT_STALL: u8 = 2;

impl Plan<'_> {
    pub(super) fn give_stalls(&mut self) {
        let (routine, machine) = (&self.routine, self.routine.machine);
        let (mut stalls, mut leads) = (vec![0; self.is_open.len()], vec![0; self.is_open.len()]);
        routine.graph.forward(Recent::join, |recent, node| {
            let (index, op) = (node.index, &routine.ops[node.index]);
            leads[index] = leads[index].max(recent.shortfall(machine, &self.waiting(index)));
            recent.advance(leads[index]);
            recent.issue(machine, index, op);
            let longest = routine
                .instruction(index)
                .filter(|_| self.is_open[index])
                .map(|instruction| machine.longest_stall(instruction));
            if let Some(longest) = longest {
                let ahead =
                    self.successors[index].iter().map(|&next| self.needed(recent, next, &mut { MOST_AHEAD }));
                let left = routine.graph.escapes[index].then(|| recent.remaining());
                let needed = ahead.chain(left).fold(self.least_stall(index), u32::max);
                stalls[index] = stalls[index].max(needed.min(longest.into()));
            }
            recent.advance(if longest.is_some() { stalls[index] } else { machine.cycles(op.control) });
            if routine.forgets(index) {
                *recent = Recent::default();
            }
        });
        let (padding, drain) = (routine.unpadded_length(), machine.scheduler.drain);
        for (index, (stall, cycles)) in stalls.into_iter().zip(leads).enumerate() {
            self.leads[index].cycles = cycles;
            let control = Control {
                stall: stall as u8,
                stays: stall <= SHORT_STALL.into(),
                ..self.routine.ops[index].control
            };
            // The compiler gives padding no stall, which stands for the longest.
            let drained = Control { stall: 0, stays: false, ..control };
            let drains = index >= padding || self.routine.ops[index].is(|class| class.usual_stall >= drain);
            if self.is_open[index] && drains && drain != 0 && self.admits(index, drained) {
                self.routine.ops[index].control = drained;
            } else if self.is_open[index] {
                let other = Control { stays: !control.stays && control.stall < LONG_STALL, ..control };
                self.routine.ops[index].control = if self.admits(index, control) { control } else { other };
            }
        }
    }

    /// The instruction, with all the scoreboards that it or its filler looks at.
    fn waiting(&self, index: usize) -> Op<'_> {
        let mut op = self.routine.ops[index].clone();
        op.control.wait |=
            if self.is_open[index] && op.is(|class| class.counts) { u8::MAX } else { self.leads[index].wait };
        op
    }

    /// What the instruction's class asks for, whatever registers come next. It is 0 where the next can be issued with it.
    fn least_stall(&self, index: usize) -> u32 {
        let Some(class) = self.routine.ops[index].class else { return 1 };
        let next = self.sole_next(index);
        let gap = if next.is_some_and(|next| next.usage.class == self.routine.ops[index].usage.class) {
            class.gap
        } else {
            0
        };
        let is_paired = class.pairs && next.is_some_and(|next| self.can_pair(index, next));
        class.stall.max(class.usual_stall).max(gap).max(u32::from(!is_paired))
    }

    /// The second of a pair runs in another unit, shares no register with the first, and waits for nothing.
    fn can_pair(&self, index: usize, next: &Op) -> bool {
        let first = &self.routine.ops[index].usage;
        let mut touched = next.usage.reads.iter().chain(&next.usage.writes);
        self.is_open[index + 1]
            && !self.is_entered[index + 1]
            && next.is(|class| class.follows)
            && next.control.wait == 0
            && !touched.any(|access| first.is_written(access.register))
            && !next.usage.writes.iter().any(|access| first.is_read(access.register))
            && (self.routine.constants(index).is_empty() || self.routine.constants(index + 1).is_empty())
    }

    /// The cycles that must pass before the instruction at `index`, for its sake and that of the kept lines after it.
    fn needed(&self, recent: &Recent, index: usize, budget: &mut u32) -> u32 {
        let (machine, op) = (self.routine.machine, &self.routine.ops[index]);
        let own = match op.class {
            Some(_) => recent.shortfall(machine, &self.waiting(index)),
            None => recent.remaining(),
        };
        if self.is_open[index] || *budget == 0 {
            return own;
        }
        *budget -= 1;
        let (mut later, mut needed) = (recent.clone(), own);
        later.advance(machine.cycles(op.control));
        if self.routine.graph.escapes[index] {
            needed = needed.max(later.remaining());
        }
        for &next in self.successors[index].iter().filter(|_| later.remaining() != 0) {
            needed = needed.max(self.needed(&later, next, budget));
        }
        needed
    }
}
