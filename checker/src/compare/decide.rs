//! All the claims of a problem: samples first, then the sweep, then the solver on several threads.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use sassure_lang::ir::{Looseness, Node, Term};

use super::Location;
use super::attack::{Answer, Prover, split};
use super::claims::{Claim, Problem, Subject};
use super::difference::Difference;
use super::refute::Refuter;
use super::sample::Sampler;
use super::setting::Setting;
use super::sweep::sweep;
use super::world::{Unknown, World};
use crate::answers::Answers;
use crate::solver::Solver;
use crate::{Options, STACK_BYTES};

/// Every claim gets these in turn before any gets the whole limit, since another may be quick to refute.
const EARLY_LIMITS: [Duration; 2] = [Duration::from_millis(1200), Duration::from_secs(5)];

/// The claims that fail with no counterexample to show for it, and those that want more time.
type Leftovers = (Vec<(Subject, String)>, Vec<(Claim, String)>);

pub struct Decision {
    /// The claims that are not proved, and why. There may be more.
    pub open: Vec<(Subject, String)>,
    pub assumptions: BTreeSet<String>,
    pub obligations: usize,
}

pub struct Task<'a> {
    pub settings: &'a [Setting<'a>; 2],
    pub live_out: &'a [Location],
    pub options: &'a Options,
    pub answers: &'a Answers,
    pub is_inductive: bool,
}

impl Task<'_> {
    pub fn decide(&self, world: World, problem: &Problem) -> Result<Decision, Box<Difference>> {
        let sampler = &Sampler::new(&world, &self.settings[0], problem.roots(), &problem.addresses);
        let (size, replays) = (world.cone(problem.roots()).len(), AtomicUsize::new(0));
        let refuter = Refuter {
            settings: self.settings,
            live_out: self.live_out,
            problem,
            sampler,
            size,
            can_replay: !self.is_inductive,
            replays,
        };
        let sampled = refuter.sample(&world)?;
        let failing =
            sampled.failing.iter().map(|&index| (problem.claims[index].subject.clone(), UNSHOWN.to_owned()));
        let mut decision =
            Decision { open: failing.collect(), assumptions: problem.assumptions.clone(), obligations: 0 };
        if let Some(claim) = problem.claims.iter().find(|claim| rests_on_an_estimate(&world, claim)) {
            decision.open.insert(0, (claim.subject.clone(), ESTIMATED.to_owned()));
            return Ok(decision);
        }
        if self.is_inductive && !decision.open.is_empty() {
            return Ok(decision);
        }

        let mut prover = self.prover(world, Default::default());
        let (claims, [context, is_followed], assumptions) =
            sweep(&mut prover, problem, sampler, self.options.time_limit);
        decision.assumptions.extend(assumptions.into_iter().map(str::to_owned));
        let wanted = claims.into_iter().enumerate().filter(|(index, _)| !sampled.failing.contains(index));
        let mut claims = Vec::from_iter(wanted.flat_map(|(_, claim)| split(&mut prover.world, claim)));
        decision.obligations = problem.claims.len().max(claims.len());
        let limit = self.options.time_limit;
        for limit in EARLY_LIMITS.into_iter().filter(|&early| early < limit / 2).chain([limit]) {
            let is_last = limit == self.options.time_limit;
            let (failed, unknown) = self.round(&prover, &refuter, &claims, context, limit)?;
            decision.open.extend(failed);
            if is_last || decision.open.iter().any(|(subject, _)| *subject != Subject::Bound) {
                decision.open.extend(unknown.into_iter().map(|(claim, why)| (claim.subject, why)));
                break;
            }
            claims = unknown.into_iter().map(|(claim, _)| claim).collect();
        }
        if !sampled.is_possible && decision.open.iter().all(|(subject, _)| *subject == Subject::Bound) {
            prover.solver.deadline = Instant::now() + limit;
            let why = match prover.exactly(is_followed, context) {
                Answer::Fails(_) => return Ok(decision),
                Answer::Holds => {
                    "no start meets all that is assumed, so there is nothing to compare".to_owned()
                }
                Answer::Unknown(why) => format!("no start was found that meets all that is assumed: {why}"),
            };
            decision.open.push((Subject::Obstacle(why.clone()), why));
        }
        Ok(decision)
    }

    fn prover(&self, world: World, landmarks: FxHashSet<Term>) -> Prover {
        Prover {
            world,
            solver: Solver::new(self.answers.clone()),
            landmarks,
            may_expand_lanes: !self.is_inductive,
        }
    }

    fn round(
        &self,
        first: &Prover,
        refuter: &Refuter,
        claims: &[Claim],
        context: Term,
        limit: Duration,
    ) -> Result<Leftovers, Box<Difference>> {
        let (next, found, answers) = (AtomicUsize::new(0), OnceLock::new(), Mutex::new(Vec::new()));
        let (world, landmarks, wasted) = (&first.world, &first.landmarks, AtomicUsize::new(0));
        let work = || {
            let mut prover = self.prover(world.clone(), landmarks.clone());
            while let index = next.fetch_add(1, Relaxed)
                && let Some(claim) = claims.get(index).filter(|_| found.get().is_none())
            {
                let start = Instant::now();
                // Many hard claims would take many times the limit, and one is enough to fail.
                let answer = match wasted.load(Relaxed) as u128
                    > limit.as_millis() * self.options.threads.get() as u128
                {
                    true => Answer::Unknown("there was no time for it".to_owned()),
                    false => settle(&mut prover, refuter, claim, context, limit, &found),
                };
                if !matches!(answer, Answer::Holds) {
                    wasted.fetch_add(start.elapsed().as_millis() as usize, Relaxed);
                    answers.lock().unwrap_or_else(PoisonError::into_inner).push((index, answer));
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.options.threads.get().min(claims.len()) {
                // If a thread cannot start, the others do its share.
                _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            }
            if !claims.is_empty() {
                work();
            }
        });
        found.into_inner().map_or(Ok(()), Err)?;
        let (mut answers, mut failed, mut unknown) =
            (answers.into_inner().unwrap_or_else(PoisonError::into_inner), Vec::new(), Vec::new());
        answers.sort_by_key(|(index, _)| *index);
        for (index, answer) in answers {
            match answer {
                Answer::Unknown(why) => unknown.push((claims[index].clone(), why)),
                _ => failed.push((claims[index].subject.clone(), UNSHOWN.to_owned())),
            }
        }
        Ok((failed, unknown))
    }
}

const UNSHOWN: &str = "it seems to fail, but no replay showed a difference that the spec vouches for";
const ESTIMATED: &str =
    "it depends on an approximate instruction, such as MUFU, whose exact results are not known";

fn settle(
    prover: &mut Prover,
    refuter: &Refuter,
    claim: &Claim,
    context: Term,
    limit: Duration,
    found: &OnceLock<Box<Difference>>,
) -> Answer {
    let keeps =
        |difference: Option<Box<Difference>>| difference.map(|difference| found.set(difference)).is_some();
    let answer = prover
        .settle(claim, context, limit, |world, model| keeps(refuter.confirm_model(world, model, false)));
    if let Answer::Fails(model) = &answer
        && found.get().is_none()
        && refuter.can_replay
        && !matches!(claim.subject, Subject::Obstacle(_) | Subject::Bound)
        && !keeps(refuter.confirm_model(&prover.world, model, false))
    {
        let differs = claim.differs(&mut prover.world);
        let fails = prover.world.and(claim.when, differs);
        let whole = prover.world.and(fails, context);
        for preference in refuter.preferences(&mut prover.world, whole) {
            let wanted = prover.world.and(context, preference);
            prover.solver.deadline = Instant::now() + limit / 4;
            if matches!(prover.exactly(fails, wanted), Answer::Fails(model) if keeps(refuter.confirm_model(&prover.world, &model, true)))
            {
                break;
            }
        }
    }
    answer
}

/// Whether one side has an approximation with no counterpart on the other.
fn rests_on_an_estimate(world: &World, claim: &Claim) -> bool {
    let cones = [claim.left, claim.right].map(|side| world.cone([side]));
    let [left, right] =
        cones.each_ref().map(|cone| {
            let unknowns = cone.iter().filter_map(|&term| world.application(term)).map(|(number, _)| number);
            BTreeSet::from_iter(unknowns.filter(|&number| {
                matches!(world.unknown(number), Unknown::Noise { is_approximation: true, .. })
            }))
        });
    let allows_it =
        cones[0].iter().any(|&term| matches!(world.node(term), Node::Loose(Looseness::Approximate(_), _)));
    matches!(claim.subject, Subject::Register(_) | Subject::Memory(..)) && left != right && !allows_it
}
