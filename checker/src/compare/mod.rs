//! `equiv` and `validate`: proves that two programs agree, or finds a start from which they do not.
//!
//! `docs/equivalence.md` has the method, and what a proof assumes.

mod access;
mod assume;
mod attack;
mod claims;
mod decide;
mod difference;
mod execute;
mod flow;
mod induction;
mod loose;
mod memory;
mod path;
mod record;
mod refute;
mod replay;
mod rewrite;
mod sample;
mod setting;
mod step;
mod sweep;
mod table;
mod world;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub use assume::Precondition;
use claims::{Claims, Subject};
use decide::{Decision, Task};
pub use difference::{Difference, Place, Step, Witness};
use execute::{Loops, Run};
use induction::Invariant;
use sassure_lang::Diagnostic;
use sassure_lang::ir::Space;
use sassure_program::{Decoded, Module};
use setting::Setting;
use world::World;

use crate::answers::Answers;
use crate::{Options, STACK_BYTES, solver};

const MOST_TERMS: usize = 600_000;
/// A claim about a loop's typical round gets no longer, since unrolling may yet find a counterexample.
const INDUCTIVE_LIMIT: Duration = Duration::from_secs(8);
const MOST_REFINEMENTS: usize = 64;

#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub code: &'a Decoded<'a>,
    /// Its one kernel is the code's.
    pub module: &'a Module,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Both start from any one state of a whole warp.
    Listings,
    /// Both are launched, with the same parameters.
    Kernels,
    /// The same, where the first is PTX and the second may do whatever that leaves open.
    Validation,
}

impl Mode {
    pub fn names(self) -> [&'static str; 2] {
        if self == Mode::Validation { ["the PTX", "the SASS"] } else { ["A", "B"] }
    }
}

#[derive(Clone, PartialEq)]
pub enum Location {
    Register(String),
    Memory(Space),
}

pub struct Comparison<'a> {
    pub programs: [Program<'a>; 2],
    pub mode: Mode,
    /// If it is empty: all that either listing writes, or a kernel's global memory.
    pub live_out: Vec<Location>,
    pub preconditions: Vec<Precondition>,
    /// How many rounds of a loop are followed, if its condition is not constant and induction fails.
    pub unroll: u32,
}

pub enum Finding {
    Proved {
        assumptions: Vec<String>,
        obligations: usize,
        by_induction: bool,
    },
    Refuted(Box<Difference>),
    /// They agree in every run whose loops keep to the bound, and nothing is known of the others.
    Bounded {
        assumptions: Vec<String>,
    },
    Undecided(String),
}

impl Comparison<'_> {
    pub fn decide(&self, options: &Options) -> Result<Finding, Diagnostic> {
        solver::check_version().map_err(Diagnostic::new)?;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(4 * STACK_BYTES)
                .spawn_scoped(scope, || self.find(options));
            let thread =
                thread.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
            Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn find(&self, options: &Options) -> Finding {
        if let Some(why) = self.programs.iter().find_map(|program| program.kernel().obstacle.clone()) {
            return Finding::Undecided(why);
        }
        let (settings, answers) = (&Setting::both(self.programs, self.mode), &Answers::new(options));
        let task = |options, is_inductive| Task {
            settings,
            live_out: &self.live_out,
            options,
            answers,
            is_inductive,
        };
        let brief = Options { time_limit: options.time_limit.min(INDUCTIVE_LIMIT), ..options.clone() };
        if let Some(decision) = self.by_induction(&task(&brief, true), options.time_limit) {
            return self.finding(decision, true);
        }
        let mut world = World::new();
        let runs = match runs(&mut world, settings, Loops::Unrolled(self.unroll)) {
            Ok(runs) => runs,
            Err(why) => return Finding::Undecided(why),
        };
        let given = assume::all(&mut world, &settings[0], &self.preconditions);
        let problem = Claims::new(&mut world, settings, &runs, given).finish(self);
        task(options, false)
            .decide(world, &problem)
            .map_or_else(Finding::Refuted, |decision| self.finding(decision, false))
    }

    /// `None` unless all is proved.
    fn by_induction(&self, task: &Task, limit: Duration) -> Option<Decision> {
        let (settings, deadline) = (task.settings, Instant::now() + limit);
        let count = Some(settings[0].flow.headers.len())
            .filter(|&count| count > 0 && count == settings[1].flow.headers.len())?;
        let (mut invariants, mut is_hopeful) = (vec![Invariant::default(); count], false);
        for _ in (0..MOST_REFINEMENTS).take_while(|_| Instant::now() < deadline) {
            let mut world = World::new();
            let runs = runs(&mut world, settings, Loops::Inductive(&invariants)).ok()?;
            let mut changes =
                |change: fn(&mut Invariant, &mut World, &[Setting; 2], &[Run; 2], usize) -> bool| {
                    let each = invariants.iter_mut().enumerate();
                    each.fold(false, |any, (number, invariant)| {
                        change(invariant, &mut world, settings, &runs, number) || any
                    })
                };
            if changes(Invariant::grow) || is_hopeful && changes(Invariant::split) {
                continue;
            }
            if !std::mem::replace(&mut is_hopeful, true) {
                invariants.iter_mut().for_each(Invariant::hope_for_the_most);
                continue;
            }
            let given = assume::all(&mut world, &settings[0], &self.preconditions);
            let mut claims = Claims::new(&mut world, settings, &runs, given);
            invariants
                .iter()
                .enumerate()
                .try_for_each(|(number, invariant)| invariant.claim(&mut claims, number))
                .ok()?;
            let problem = claims.finish(self);
            let decision = task.decide(world, &problem).ok()?;
            if decision.open.is_empty() {
                return Some(decision);
            }
            let mut failed = vec![BTreeSet::new(); count];
            for (subject, _) in decision.open {
                // Weaker invariants would not help the other claims.
                let Subject::Invariant(number, member) = subject else { return None };
                failed[number].insert(member);
            }
            invariants.iter_mut().zip(&failed).for_each(|(invariant, members)| invariant.separate(members));
        }
        None
    }

    fn finding(&self, decision: Decision, by_induction: bool) -> Finding {
        let mut assumptions = Vec::from_iter(decision.assumptions);
        if self.programs.iter().any(|program| !program.module.globals.is_empty()) {
            assumptions.push("variables lie where `run` puts them".to_owned());
        }
        let (obstacles, others): (Vec<_>, Vec<_>) =
            decision.open.iter().partition(|(subject, _)| matches!(subject, Subject::Obstacle(_)));
        match obstacles.into_iter().chain(others).find(|(subject, _)| *subject != Subject::Bound) {
            Some((Subject::Obstacle(why), _)) => Finding::Undecided(why.clone()),
            Some((subject, why)) => {
                Finding::Undecided(format!("it is not proved {}: {why}", subject.describe()))
            }
            None if decision.open.is_empty() => {
                Finding::Proved { assumptions, obligations: decision.obligations, by_induction }
            }
            None => Finding::Bounded { assumptions },
        }
    }
}

fn runs(world: &mut World, settings: &[Setting; 2], loops: Loops) -> Result<[Run; 2], String> {
    Ok([execute::run(world, &settings[0], 0, loops)?, execute::run(world, &settings[1], 1, loops)?])
}
