//! Fixed latencies, which only stalls cover.

use sassure_lang::timing::Hazard;

use super::{Problem, merge};
use crate::usage::Guard;
use crate::{Machine, Op, Register};

/// The uses of registers and scoreboards that are recent enough to matter.
#[derive(Clone, Default)]
pub struct Recent {
    uses: Vec<Use>,
    taken: Vec<Taken>,
}

#[derive(Clone)]
struct Use {
    register: Register,
    hazard: Hazard,
    row: u8,
    guard: Option<Guard>,
    cause: usize,
    age: u32,
    /// The longest latency in its row.
    life: u32,
}

#[derive(Clone)]
struct Taken {
    scoreboard: u8,
    cause: usize,
    age: u32,
    life: u32,
}

impl Recent {
    pub fn join(&mut self, other: &Recent) -> bool {
        let is_like = |a: &Use, b: &Use| (a.register, a.hazard, a.row) == (b.register, b.hazard, b.row);
        merge(&mut self.uses, &other.uses, |a, b| {
            is_like(a, b) && a.age <= b.age && (a.guard.is_none() || a.guard == b.guard)
        }) | merge(&mut self.taken, &other.taken, |a, b| a.scoreboard == b.scoreboard && a.age <= b.age)
    }

    pub fn collide(&self, machine: &Machine, op: &Op, report: &mut impl FnMut(usize, Problem)) {
        for earlier in &self.uses {
            let Use { register, hazard, age: given, .. } = *earlier;
            let later =
                if hazard == Hazard::ReadAfterWrite { &op.usage.reads[..] } else { &op.usage.writes[..] };
            let is_guard = op.usage.guard.is_some_and(|(predicate, _)| predicate == register);
            let columns = later
                .iter()
                .filter(|access| access.register == register)
                .filter_map(|access| access.columns[hazard as usize]);
            let needed = columns
                .map(|column| {
                    u32::from(machine.latencies(register, hazard, earlier.row)[usize::from(column)])
                })
                .max();
            if let Some(needed) =
                needed.filter(|&needed| needed > given && (is_guard || !op.usage.excludes(earlier.guard)))
            {
                report(earlier.cause, Problem::Latency { register, hazard, needed, given });
            }
        }
        for taken in self.taken.iter().filter(|taken| op.control.wait >> taken.scoreboard & 1 != 0) {
            report(taken.cause, Problem::EarlyWait { scoreboard: taken.scoreboard, given: taken.age });
        }
    }

    /// The cycles that must pass before `op` collides with nothing.
    pub fn shortfall(&self, machine: &Machine, op: &Op) -> u32 {
        let mut most = 0;
        self.collide(machine, op, &mut |_, problem| match problem {
            Problem::Latency { needed, given, .. } => most = most.max(needed - given),
            Problem::EarlyWait { given, .. } => {
                most = most.max(machine.scheduler.scoreboard_delay.saturating_sub(given))
            }
            _ => {}
        });
        most
    }

    pub fn issue(&mut self, machine: &Machine, cause: usize, op: &Op) {
        let usage = &op.usage;
        // Whatever uses a variable-latency result waits for longer than any fixed latency.
        self.uses.retain(|earlier| {
            usage.guard.is_some() && !op.is_variable() || !usage.kills.contains(&earlier.register)
        });
        for hazard in Hazard::ALL {
            let is_read = hazard == Hazard::WriteAfterRead;
            for access in if is_read { &usage.reads[..] } else { &usage.writes[..] } {
                let Some(row) = access.rows[hazard as usize] else { continue };
                let life = machine
                    .latencies(access.register, hazard, row)
                    .iter()
                    .max()
                    .map_or(0, |&most| most.into());
                if life > 0 {
                    self.uses.push(Use {
                        register: access.register,
                        hazard,
                        row,
                        guard: usage.guard,
                        cause,
                        age: 0,
                        life,
                    });
                }
            }
        }
        for earlier in &mut self.uses {
            earlier.guard = earlier.guard.filter(|(predicate, _)| !usage.is_written(*predicate));
        }
        let (taken, life) =
            ([op.control.write, op.control.read].into_iter().flatten(), machine.scheduler.scoreboard_delay);
        self.taken.extend(taken.map(|scoreboard| Taken { scoreboard, cause, age: 0, life }));
    }

    pub fn advance(&mut self, cycles: u32) {
        self.uses.iter_mut().for_each(|earlier| earlier.age += cycles);
        self.uses.retain(|earlier| earlier.age < earlier.life);
        self.taken.iter_mut().for_each(|taken| taken.age += cycles);
        self.taken.retain(|taken| taken.age < taken.life);
    }

    /// Cycles until nothing here matters.
    pub fn remaining(&self) -> u32 {
        let uses = self.uses.iter().map(|earlier| earlier.life.saturating_sub(earlier.age));
        uses.chain(self.taken.iter().map(|taken| taken.life.saturating_sub(taken.age))).max().unwrap_or(0)
    }
}
