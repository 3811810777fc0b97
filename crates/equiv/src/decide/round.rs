//! Tries each of many claims once, on several threads. The first counterexample stops them all.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use sassure_checker::{STACK_BYTES, Session};
use sassure_lang::ir::Term;

use super::prover::Prover;
use crate::claims::claim::Claim;
use crate::reason::Unsettled;
use crate::refute::difference::Difference;
use crate::refute::refuter::{LaunchSize, Refuter};
use crate::terms::query::Answer;
use crate::terms::world::{Assignment, World};

pub struct Round<'a> {
    pub session: &'a Arc<Session>,
    pub threads: usize,
    /// The time allowed for each claim.
    pub time_limit: Duration,
    /// No claim gets time past this.
    pub deadline: Instant,
    /// `None` if a model is no start of a run.
    pub refuter: Option<&'a Refuter<'a>>,
    /// What is assumed of every run.
    pub context: Term,
}

/// The claims that are not proved, in their order.
#[derive(Default)]
pub struct Leftovers {
    /// These fail, with no counterexample to show for it.
    pub failed: Vec<Claim>,
    /// These may need only more time.
    pub unknown: Vec<(Claim, Unsettled)>,
}

/// What the threads share.
#[derive(Default)]
struct Progress {
    next_claim: AtomicUsize,
    /// The time spent on claims that were not proved.
    wasted_milliseconds: AtomicU64,
    /// The answers for those claims, each after its claim's index.
    answers: Mutex<Vec<(usize, Answer)>>,
    difference: OnceLock<Box<Difference>>,
}

impl Round<'_> {
    /// Each thread works on its own copy of the prover's terms.
    pub fn run(&self, prover: &Prover, claims: &[Claim]) -> Result<Leftovers, Box<Difference>> {
        let progress = Progress::default();
        let Prover {
            world,
            cut_points,
            may_expand_lanes,
            ..
        } = prover;
        let work = || {
            let mut own = Prover::new(world.clone(), self.session);
            own.cut_points = cut_points.clone();
            own.may_expand_lanes = *may_expand_lanes;
            self.work(&mut own, claims, &progress);
        };
        std::thread::scope(|scope| {
            for _ in 1..self.threads.min(claims.len()) {
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                if thread.spawn_scoped(scope, work).is_err() {
                    // The threads that did start do the others' share.
                    break;
                }
            }
            if !claims.is_empty() {
                work();
            }
        });

        if let Some(difference) = progress.difference.into_inner() {
            return Err(difference);
        }
        let answers = progress.answers.into_inner();
        let mut answers = answers.unwrap_or_else(PoisonError::into_inner);
        answers.sort_by_key(|&(index, _)| index);
        let mut leftovers = Leftovers::default();
        for (index, answer) in answers {
            let claim = claims[index].clone();
            match answer {
                Answer::Unknown(why) => leftovers.unknown.push((claim, why)),
                _ => leftovers.failed.push(claim),
            }
        }
        Ok(leftovers)
    }

    fn work(&self, prover: &mut Prover, claims: &[Claim], progress: &Progress) {
        // Many hard claims would take many times the limit, and one is enough to fail.
        let max_wasted = self.time_limit.as_millis() * self.threads as u128;
        while progress.difference.get().is_none() {
            let index = progress.next_claim.fetch_add(1, Relaxed);
            let Some(claim) = claims.get(index) else {
                break;
            };
            let start = Instant::now();
            let wasted = u128::from(progress.wasted_milliseconds.load(Relaxed));
            let answer = if wasted > max_wasted || start >= self.deadline {
                Answer::Unknown(Unsettled::NoTime)
            } else {
                self.settle(prover, claim, progress)
            };
            if !matches!(answer, Answer::Impossible) {
                let wasted = start.elapsed().as_millis() as u64;
                progress.wasted_milliseconds.fetch_add(wasted, Relaxed);
                let answers = progress.answers.lock();
                let mut answers = answers.unwrap_or_else(PoisonError::into_inner);
                answers.push((index, answer));
            }
        }
    }

    fn time_for(&self, wanted: Duration) -> Duration {
        wanted.min(self.deadline.saturating_duration_since(Instant::now()))
    }

    /// Asks whether the claim can fail, and if it can, looks for a failure that replays.
    fn settle(&self, prover: &mut Prover, claim: &Claim, progress: &Progress) -> Answer {
        let replays = |world: &World, model: &Assignment, size: LaunchSize| {
            let confirm = |refuter: &Refuter| refuter.confirm_model(world, model, size);
            let Some(difference) = self.refuter.and_then(confirm) else {
                return false;
            };
            progress.difference.get_or_init(|| difference);
            true
        };
        let answer = prover.can_fail(
            claim,
            self.context,
            self.time_for(self.time_limit),
            |world, model| replays(world, model, LaunchSize::Small),
        );
        let (Answer::Possible(model), Some(refuter)) = (&answer, self.refuter) else {
            return answer;
        };
        if progress.difference.get().is_some()
            || !claim.can_be_shown()
            || replays(&prover.world, model, LaunchSize::Small)
        {
            return answer;
        }

        // The solver's first model did not replay, so it is asked for more likely ones.
        let differs = claim.differs(&mut prover.world);
        let fails = prover.world.and(claim.when, differs);
        let goal = prover.world.and(fails, self.context);
        for preference in refuter.preferences(&mut prover.world, goal) {
            let context = prover.world.and(self.context, preference);
            prover.solver.deadline = Instant::now() + self.time_for(self.time_limit / 4);
            if let Answer::Possible(model) = prover.exactly(fails, context)
                && replays(&prover.world, &model, LaunchSize::Any)
            {
                break;
            }
        }
        answer
    }
}
