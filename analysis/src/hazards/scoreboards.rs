//! Variable latencies, which only waits on scoreboards cover.

use sassure_lang::timing::Hazard;
use sassure_lang::{RegisterFile, Role};

use super::{Problem, collision};
use crate::usage::Guard;
use crate::{Op, Register, Routine};

const MOST_COUNTED: u8 = 64;

#[derive(Clone, Default)]
pub struct Scoreboards {
    /// In order of register.
    pub pending: Vec<Pending>,
}

/// A register that an instruction has yet to read or to write.
#[derive(Clone)]
pub struct Pending {
    pub register: Register,
    pub is_write: bool,
    pub cause: usize,
    /// The number of the queue in which it is served in order.
    queue: Option<usize>,
    guard: Option<Guard>,
    /// By scoreboard, how many of its holders finish no sooner than this. With none, a wait on it does not help.
    pub holders: [u8; 7],
    /// Whether later instructions of its queue are counted among them.
    pub takes_later_holders: bool,
}

impl Pending {
    fn covers(&self, other: &Pending) -> bool {
        (self.register, self.is_write, self.queue) == (other.register, other.is_write, other.queue)
            && (self.guard.is_none() || self.guard == other.guard)
            && self.holders.iter().zip(other.holders).all(|(&own, its)| own <= its)
    }

    pub fn scoreboards(&self) -> u8 {
        self.holders.iter().rev().fold(0, |all, &count| all << 1 | u8::from(count != 0))
    }

    /// What `op` would have to wait for.
    pub fn collision(&self, routine: &Routine, op: &Op) -> Option<Hazard> {
        self.unguarded_collision(routine, op).filter(|_| !op.usage.excludes(self.guard))
    }

    /// The same, were the two to run in the same lanes.
    pub fn unguarded_collision(&self, routine: &Routine, op: &Op) -> Option<Hazard> {
        let hazard = collision(op, self.register, self.is_write)?;
        let chains = || op.is(|class| class.chains) && routine.ops[self.cause].usage.class == op.usage.class;
        let is_queued = self.queue.is_some() && self.queue == routine.machine.queue(op, self.is_write);
        (!is_queued || hazard == Hazard::ReadAfterWrite && !chains()).then_some(hazard)
    }

    /// `is_early` if it is over once `op` has read its sources.
    fn note_holders(&mut self, op: &Op, is_early: bool) {
        for scoreboard in [op.control.write, op.control.read.filter(|_| is_early)].into_iter().flatten() {
            let count = &mut self.holders[usize::from(scoreboard)];
            *count = (*count + 1).min(MOST_COUNTED);
        }
    }
}

impl Scoreboards {
    pub fn join(&mut self, other: &Scoreboards) -> bool {
        other.pending.iter().fold(false, |has_grown, pending| self.add(pending) | has_grown)
    }

    /// Says whether nothing here covered it. What it covers is dropped.
    fn add(&mut self, new: &Pending) -> bool {
        let first = self.pending.partition_point(|old| old.register < new.register);
        let end = first + self.pending[first..].iter().take_while(|old| old.register == new.register).count();
        let is_new = !self.pending[first..end].iter().any(|old| old.covers(new));
        if is_new {
            self.pending.extract_if(first..end, |old| new.covers(old)).for_each(drop);
            self.pending.insert(first, new.clone());
        }
        is_new
    }

    /// Drops what the instruction's own waits see finished.
    pub fn await_for(&mut self, routine: &Routine, index: usize, op: &Op) {
        let (mut wait, mut counted) = (op.control.wait, None);
        if let Some(instruction) =
            routine.instruction(index).filter(|_| op.is(|class| class.counts) && op.usage.guard.is_none())
        {
            let form = routine.machine.codec.form(instruction);
            let fields = || {
                form.fields.iter().zip(&instruction.fields).filter(|(field, _)| field.role != Role::Control)
            };
            let number = |name: &str| {
                fields()
                    .find(|(field, _)| field.name == name && op.usage.reads.is_empty())
                    .map(|(_, &value)| value)
            };
            let free = fields().filter_map(|(field, &value)| {
                Some((field.name.strip_prefix("free.sb")?.parse::<u8>().ok()?, value))
            });
            wait = free
                .fold(wait, |all, (scoreboard, value)| all | (value as u8).unbounded_shl(scoreboard.into()));
            counted = number("scoreboard").zip(number("count"));
        }
        if wait != 0 || counted.is_some() {
            self.pending.retain(|pending| {
                let is_counted_out = |(scoreboard, left): (u64, u64)| {
                    pending.holders.get(scoreboard as usize).is_some_and(|&count| u64::from(count) > left)
                };
                pending.scoreboards() & wait == 0 && !counted.is_some_and(is_counted_out)
            });
        }
    }

    pub fn collide(&mut self, routine: &Routine, op: &Op, report: &mut impl FnMut(usize, Problem)) {
        let mut causes = Vec::new();
        for pending in &self.pending {
            if let Some(hazard) = pending.collision(routine, op) {
                report(
                    pending.cause,
                    Problem::Wait { register: pending.register, hazard, scoreboards: pending.scoreboards() },
                );
                causes.push((pending.cause, pending.is_write));
            }
        }
        if !causes.is_empty() {
            self.pending.retain(|pending| {
                !causes.contains(&(pending.cause, pending.is_write))
                    && !causes.contains(&(pending.cause, true))
            });
        }
    }

    pub fn issue(&mut self, routine: &Routine, cause: usize, op: &Op) {
        let (machine, usage) = (routine.machine, &op.usage);
        if op.is_variable() {
            let queues = [false, true].map(|is_write| machine.queue(op, is_write));
            for pending in self.pending.iter_mut().filter(|pending| {
                pending.takes_later_holders
                    && pending.queue.is_some()
                    && pending.queue == queues[usize::from(pending.is_write)]
            }) {
                pending.note_holders(op, !pending.is_write);
            }
            // Predicates are read as an instruction is issued, and so are uniform registers outside their own datapath.
            let is_late = |file: &RegisterFile| {
                !file.holds_predicates() && (!file.per_warp || op.is(|class| class.uniform))
            };
            let reads = usage.reads.iter().filter(|read| is_late(machine.file(read.register)));
            let uses = reads
                .map(|read| (read.register, false))
                .chain(usage.writes.iter().map(|write| (write.register, true)));
            for (register, is_write) in uses.filter(|(register, _)| machine.is_timed(*register)) {
                let mut pending = Pending {
                    register,
                    is_write,
                    cause,
                    queue: queues[usize::from(is_write)],
                    guard: usage.guard,
                    holders: [0; 7],
                    takes_later_holders: true,
                };
                let is_early =
                    op.is(|class| class.early_predicate) && machine.file(register).holds_predicates();
                pending.note_holders(op, !is_write || is_early);
                self.pending.retain(|earlier| !pending.covers(earlier));
                self.add(&pending);
            }
        }
        if op.is(|class| class.flushes) && usage.guard.is_none() {
            let queue = machine.queue(op, false);
            self.pending
                .retain(|pending| pending.is_write || pending.queue != queue || pending.cause == cause);
        }
        if usage.writes.iter().any(|write| machine.file(write.register).holds_predicates()) {
            for pending in &mut self.pending {
                pending.guard = pending.guard.filter(|(predicate, _)| !usage.is_written(*predicate));
            }
        }
    }
}
