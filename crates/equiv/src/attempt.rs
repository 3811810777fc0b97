//! One way of running both programs, from the first guess to the claims that are left.

use std::sync::Arc;
use std::time::Instant;

use sassure_checker::Session;

use crate::claims::builder::Claims;
use crate::claims::claim::Problem;
use crate::claims::{given, launch, problem};
use crate::execute::both::run_both;
use crate::execute::executor::{Halt, Plan};
use crate::execute::guesses::Guesses;
use crate::execute::traffic::Pairings;
use crate::oracle::Oracle;
use crate::reason::Reason;
use crate::setup::mode::Location;
use crate::setup::precondition::Precondition;
use crate::terms::world::World;

/// The runs are made at most this often.
const MAX_GUESSES: usize = 200;

pub struct Attempt<'a> {
    pub plan: Plan<'a>,
    pub preconditions: &'a [Precondition],
    pub live_out: &'a [Location],
    /// Without one, the two runs share only what is plainly the same, and the source's choices stay
    /// open. Such claims are for finding differences, and are never proved.
    pub session: Option<&'a Arc<Session>>,
}

pub struct Stated {
    pub world: World,
    pub problem: Problem,
    /// True if lanes may tell each other something through memory with no barrier between.
    pub has_exchanges: bool,
}

impl Attempt<'_> {
    /// Each pair of runs starts from a copy of `base`.
    pub fn state(&self, base: &World) -> Result<Stated, Reason> {
        let first = &self.plan.settings[0];
        let mut guesses = Guesses::default();
        for _ in 0..MAX_GUESSES {
            if Instant::now() >= self.plan.deadline {
                return Err(Reason::OutOfTime { place: None });
            }
            let mut world = base.clone();
            world.forget_normal_forms();
            world.folds_extrema = self.session.is_some();
            let given = given::all(&mut world, first, self.preconditions);
            let mut oracle = Oracle::default();
            if let Some(session) = self.session {
                oracle = Oracle::new(
                    session,
                    self.plan.deadline,
                    first.program.wide_parameters().collect(),
                );
                for fact in launch::simple_facts(&mut world, first.bounds()) {
                    oracle.assume(&world, fact);
                }
                oracle.assume(&world, given);
            }

            let runs = match run_both(&mut world, &mut oracle, &mut guesses, self.plan) {
                Ok(runs) => runs,
                Err(Halt::Stale) => continue,
                Err(Halt::Failed(reason)) => return Err(reason),
            };
            let claims = Claims::new(&mut world, &mut oracle, self.plan, &runs, given);
            let mut problem = problem::state(claims, self.live_out);
            problem.unfold_extrema(&mut world);
            return Ok(Stated {
                world,
                problem,
                has_exchanges: runs.iter().any(|run| run.pairings != Pairings::default()),
            });
        }
        Err(Reason::NoInvariant)
    }
}
