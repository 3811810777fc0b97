//! Gives the claims that are left to the solver, with more time in each round.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sassure_checker::Session;

use super::prover::Prover;
use super::round::Round;
use super::split::split;
use crate::claims::claim::{Claim, Problem, Subject};
use crate::reason::{Reason, Unsettled};
use crate::refute::difference::Difference;
use crate::refute::refuter::Refuter;
use crate::terms::query::Answer;
use crate::terms::world::World;

/// Every claim gets these in turn before any gets all that is left, since another may be quick to
/// refute.
const EARLY_LIMITS: [Duration; 2] = [Duration::from_millis(1200), Duration::from_secs(5)];

pub struct Task<'a> {
    pub session: &'a Arc<Session>,
    pub threads: NonZero<usize>,
    pub deadline: Instant,
    /// True if the runs have one round of each loop that stands for all.
    pub is_inductive: bool,
    pub refuter: Option<&'a Refuter<'a>>,
    /// True if some start is known to meet all that is assumed.
    pub has_start: bool,
}

/// The claims that are not proved. It is empty only if all are, but it may not have every one.
#[derive(Default)]
pub struct Decision(pub Vec<Open>);

pub struct Open {
    pub subject: Subject,
    pub places: Vec<String>,
    pub why: Unsettled,
}

impl Task<'_> {
    /// The error is a difference that has been replayed.
    pub fn decide(&self, world: World, problem: &Problem) -> Result<Decision, Box<Difference>> {
        let mut decision = Decision::default();
        let mut prover = Prover::new(world, self.session);
        prover.may_expand_lanes = !self.is_inductive;
        prover.cut_points.clone_from(&problem.cut_points);
        let mut parts = Vec::new();
        for claim in &problem.claims {
            // The follower was run on the assumption that the leader keeps to the bound.
            if claim.subject == Subject::Bound && problem.is_bounded {
                decision.leave_open(claim.clone(), Unsettled::NotReplayed);
            } else {
                parts.extend(split(&mut prover.world, claim.clone()));
            }
        }
        self.solve(&prover, problem, parts, &mut decision)?;

        if !self.has_start && decision.first_failure().is_none() {
            self.require_a_start(&mut prover, problem, &mut decision);
        }
        Ok(decision)
    }

    /// Leaves open the claims that the solver does not prove.
    fn solve(
        &self,
        prover: &Prover,
        problem: &Problem,
        mut claims: Vec<Claim>,
        decision: &mut Decision,
    ) -> Result<(), Box<Difference>> {
        let all = self.deadline.saturating_duration_since(Instant::now());
        let early = EARLY_LIMITS.into_iter().filter(|&limit| limit < all / 2);
        for time_limit in early.chain([all]) {
            let round = Round {
                session: self.session,
                threads: self.threads.get(),
                time_limit,
                deadline: self.deadline,
                refuter: self.refuter,
                context: problem.context,
            };
            let leftovers = round.run(prover, &claims)?;
            for claim in leftovers.failed {
                decision.leave_open(claim, Unsettled::NotReplayed);
            }
            if time_limit == all || decision.first_failure().is_some() {
                for (claim, why) in leftovers.unknown {
                    decision.leave_open(claim, why);
                }
                break;
            }
            let unknown = leftovers.unknown.into_iter();
            claims = unknown.map(|(claim, _)| claim).collect();
        }
        Ok(())
    }

    /// Assumptions that nothing meets would prove anything, so some start has to meet them.
    fn require_a_start(&self, prover: &mut Prover, problem: &Problem, decision: &mut Decision) {
        prover.solver.deadline = self.deadline;
        let reason = match prover.exactly(problem.is_followed, problem.context) {
            Answer::Possible(_) => return,
            Answer::Impossible => Reason::NoStart,
            Answer::Unknown(why) => Reason::NoStartFound(why),
        };
        decision.0.push(Open {
            subject: Subject::Obstacle(reason),
            places: Vec::new(),
            why: Unsettled::NotReplayed,
        });
    }
}

impl Decision {
    /// The open claim that best explains the others, other than that loops keep to their bound.
    pub fn first_failure(&self) -> Option<&Open> {
        let failures = self.0.iter().filter(|open| open.subject != Subject::Bound);
        failures.min_by_key(|open| match open.subject {
            Subject::Obstacle(_) => 0,
            Subject::Unpaired(_) => 1,
            _ => 2,
        })
    }

    fn leave_open(&mut self, claim: Claim, why: Unsettled) {
        self.0.push(Open {
            subject: claim.subject,
            places: claim.places,
            why,
        });
    }
}
