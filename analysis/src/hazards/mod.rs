//! `lint`: what the scheduling control fails to allow for, on any path.

mod cache;
mod fixed;
mod scoreboards;

use std::collections::BTreeMap;

use cache::Cache;
pub(crate) use cache::cached_sources;
pub(crate) use fixed::Recent;
use sassure_lang::timing::Hazard;
pub(crate) use scoreboards::Scoreboards;

use crate::{Op, Register, Routine};

/// Uses of registers in flight: at one place, and in all of a search for each instruction. Only tangled flow has more.
const MOST_PENDING: usize = 2048;
const MOST_WORK: usize = 20_000;

pub struct Hazards {
    /// In the order of the code, with one of each kind for a pair of instructions.
    pub findings: Vec<Finding>,
    /// Whether every path was followed.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    /// The instruction that comes too soon, and the earlier one.
    pub at: usize,
    pub cause: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    /// With the scoreboards of which a wait on any one would do.
    Wait {
        register: Register,
        hazard: Hazard,
        scoreboards: u8,
    },
    Latency {
        register: Register,
        hazard: Hazard,
        needed: u32,
        given: u32,
    },
    /// The instruction waits before it can see the scoreboard taken.
    EarlyWait {
        scoreboard: u8,
        given: u32,
    },
    /// Its own stall is less than its class needs.
    Stall {
        needed: u32,
    },
    /// The operand cache holds a value that has been overwritten since.
    StaleReuse {
        register: Register,
    },
    /// The instruction's unit has no operand cache.
    NoCache,
}

/// What is still in flight.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub recent: Recent,
    pub scoreboards: Scoreboards,
    cache: Cache,
}

impl State {
    pub fn join(&mut self, other: &State) -> bool {
        self.recent.join(&other.recent)
            | self.scoreboards.join(&other.scoreboards)
            | self.cache.join(&other.cache)
    }

    /// Takes in the instruction up to its issue. What it collides with is reported once, and then forgotten.
    pub fn issue(
        &mut self,
        routine: &Routine,
        index: usize,
        op: &Op,
        report: &mut impl FnMut(usize, Problem),
    ) {
        // Nothing is known of what such an instruction waits for, or how long it takes.
        let Some(class) = op.class else { return *self = State::default() };
        self.scoreboards.await_for(routine, index, op);
        self.scoreboards.collide(routine, op, report);
        self.recent.collide(routine.machine, op, report);
        self.cache.issue(routine, index, op, report);
        if routine.machine.cycles(op.control) < class.stall && !op.usage.never_runs {
            report(index, Problem::Stall { needed: class.stall });
        }
        self.scoreboards.issue(routine, index, op);
        self.recent.issue(routine.machine, index, op);
    }

    /// The instruction's stall, and all that other code does if it leaves this.
    pub fn advance(&mut self, routine: &Routine, index: usize, op: &Op) {
        self.recent.advance(routine.machine.cycles(op.control));
        if routine.forgets(index) {
            *self = State::default();
        }
    }
}

impl Routine<'_> {
    pub fn hazards(&self) -> Hazards {
        let (mut findings, mut work_left) = (BTreeMap::new(), Some(MOST_WORK * self.ops.len()));
        self.graph.forward(State::join, |state, node| {
            let pending = state.scoreboards.pending.len();
            work_left =
                work_left.and_then(|left| left.checked_sub(pending)).filter(|_| pending <= MOST_PENDING);
            if work_left.is_none() {
                return *state = State::default();
            }
            let (at, op) = (node.index, &self.ops[node.index]);
            state.issue(self, at, op, &mut |cause, problem| {
                findings.entry((at, cause, problem.kind())).or_insert(Finding { at, cause, problem });
            });
            state.advance(self, at, op);
        });
        Hazards { findings: findings.into_values().collect(), is_complete: work_left.is_some() }
    }

    /// The instructions of whose timing nothing is known.
    pub fn unchecked(&self) -> impl Iterator<Item = usize> {
        (0..self.ops.len()).filter(|&index| self.ops[index].class.is_none())
    }

    pub fn describe(&self, finding: &Finding) -> String {
        let cause = format!("`{}` at {:#x}", self.code.text(finding.cause), self.offset(finding.cause));
        let cycles = |count: u32| format!("{count} cycle{}", if count == 1 { "" } else { "s" });
        let verbs = |hazard| match hazard {
            Hazard::ReadAfterWrite => ("read", "written"),
            Hazard::WriteAfterWrite => ("overwritten", "written"),
            Hazard::WriteAfterRead => ("overwritten", "read"),
        };
        match finding.problem {
            Problem::Wait { register, hazard, scoreboards } => {
                let (name, (later, earlier)) = (self.machine.name(register), verbs(hazard));
                let own = self.ops[finding.cause].control;
                let own = if hazard == Hazard::WriteAfterRead { own.read.or(own.write) } else { own.write };
                let remedy =
                    match own.map(u32::from).or((scoreboards != 0).then(|| scoreboards.trailing_zeros())) {
                        Some(number) => format!("wait on scoreboard {number}"),
                        None if hazard == Hazard::WriteAfterRead => {
                            "give that a read_barrier, and wait on it".to_owned()
                        }
                        None => "give that a write_barrier, and wait on it".to_owned(),
                    };
                format!("{name} is {later} when {cause} may not have {earlier} it yet; {remedy}")
            }
            Problem::Latency { register, hazard, needed, given } => {
                let (name, (later, earlier)) = (self.machine.name(register), verbs(hazard));
                format!(
                    "{name} is {later} {} after it is {earlier} by {cause}, and that needs {needed}",
                    cycles(given)
                )
            }
            Problem::EarlyWait { scoreboard, given } => format!(
                "this waits on scoreboard {scoreboard} {} after {cause} takes it, and that needs {}",
                cycles(given),
                self.machine.scheduler.scoreboard_delay
            ),
            Problem::Stall { needed } => format!("this instruction needs a stall of {needed}"),
            Problem::StaleReuse { register } => {
                format!(
                    "{} comes from the operand cache as {cause} kept it, but it has been overwritten",
                    self.machine.name(register)
                )
            }
            Problem::NoCache => "this instruction's unit has no operand cache for `.reuse`".to_owned(),
        }
    }
}

impl Problem {
    pub fn kind(self) -> &'static str {
        match self {
            Problem::Wait { .. } => "wait",
            Problem::Latency { .. } | Problem::EarlyWait { .. } | Problem::Stall { .. } => "stall",
            Problem::StaleReuse { .. } | Problem::NoCache => "reuse",
        }
    }
}

/// Adds the entries that none already there covers, drops those that they cover, and says whether there were any.
fn merge<T: Clone>(known: &mut Vec<T>, new: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    let mut has_grown = false;
    for entry in new {
        if !known.iter().any(|old| covers(old, entry)) {
            known.retain(|old| !covers(entry, old));
            known.push(entry.clone());
            has_grown = true;
        }
    }
    has_grown
}

/// How an instruction collides with an earlier one's use of a register, if it does.
fn collision(op: &Op, register: Register, was_written: bool) -> Option<Hazard> {
    match was_written {
        true if op.usage.is_read(register) => Some(Hazard::ReadAfterWrite),
        true => op.usage.is_written(register).then_some(Hazard::WriteAfterWrite),
        false => op.usage.is_written(register).then_some(Hazard::WriteAfterRead),
    }
}
