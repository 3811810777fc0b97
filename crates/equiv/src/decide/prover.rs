//! Decides one claim, by abstraction refinement.
//!
//! It is tried first with as much as possible turned into variables. That can only make it fail, so
//! a proof of the abstraction is a proof of the claim.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_checker::{Session, Solver, is_nonlinear};
use sassure_lang::ir::{LANES, Term};

use super::abstraction::Abstraction;
use crate::claims::claim::Claim;
use crate::reason::Unsettled;
use crate::terms::expand::Expansion;
use crate::terms::query::{Answer, Methods, Products, Query};
use crate::terms::rewrite;
use crate::terms::world::{Assignment, LANE_BITS, MAX_TERMS, Unknown, World};

/// How long the SAT solver tries a claim before z3 takes over.
const BLASTING_LIMIT: Duration = Duration::from_millis(250);

/// At most this many shared cut points become unknowns before lanes are expanded.
const MAX_SHARED: usize = 256;
/// The abstractions that are tried, the coarsest first.
const ABSTRACTIONS: [Abstraction; 2] = [Abstraction::CutPoints, Abstraction::Functions];

const ALL_METHODS: Methods = Methods {
    uses_integers: true,
    uses_exact_floats: true,
};

pub struct Prover {
    pub world: World,
    pub solver: Solver,
    pub cut_points: FxHashSet<Term>,
    /// False in a loop's typical round, where other lanes have no one state to speak of.
    pub may_expand_lanes: bool,
}

impl Prover {
    pub fn new(world: World, session: &Arc<Session>) -> Prover {
        let mut solver = Solver::new(session);
        solver.blasting_limit = BLASTING_LIMIT;
        Prover {
            world,
            solver,
            cut_points: FxHashSet::default(),
            may_expand_lanes: false,
        }
    }

    /// Asks whether the claim can fail in the context.
    ///
    /// `is_real` gets the models of abstractions on the way, and ends the search by accepting one.
    pub fn can_fail(
        &mut self,
        claim: &Claim,
        context: Term,
        limit: Duration,
        mut is_real: impl FnMut(&World, &Assignment) -> bool,
    ) -> Answer {
        let differs = claim.differs(&mut self.world);
        let fails = self.world.and(claim.when, differs);
        self.solver.deadline = Instant::now() + limit;
        // Most claims hold whether or not they apply, and are simpler without their condition.
        let goals: [(Term, &[Term]); 2] = [
            (differs, &[claim.left, claim.right, claim.open]),
            (fails, &claim.roots()),
        ];
        let mut tried = Vec::new();
        for abstraction in ABSTRACTIONS {
            for (goal, sides) in goals {
                // Just to state a large query takes a while.
                if self.solver.time_left().is_zero() {
                    return Answer::Unknown(Unsettled::NoTime);
                }
                let query = self.query(goal, sides, abstraction);
                if tried.contains(&query) {
                    continue;
                }
                let solve = |solver: &mut Solver| query.solve(solver, ALL_METHODS);
                match self.solver.with_share(2, solve) {
                    Answer::Possible(model) if !is_real(&self.world, &model) => tried.push(query),
                    // With its condition, the goal would only be harder.
                    Answer::Unknown(_) => {
                        tried.push(query);
                        break;
                    }
                    decided => return decided,
                }
            }
        }
        if self.holds_whatever_lanes_share(claim, fails, context) {
            return Answer::Impossible;
        }
        self.exactly(fails, context)
    }

    /// Asks whether the goal can hold in the context, with nothing left out, in the time that
    /// remains.
    pub fn exactly(&mut self, goal: Term, context: Term) -> Answer {
        // The context has products of its own, which say nothing of how hard the goal is.
        let methods = Methods {
            uses_integers: is_nonlinear(&self.world, goal),
            ..ALL_METHODS
        };
        let goal = self.world.and(goal, context);
        if !self.may_expand_lanes || !self.world.crosses_lanes([goal]) {
            let query = self.query(goal, &[], Abstraction::None);
            return query.solve(&mut self.solver, methods);
        }

        let mut expansion = Expansion::new(self.world.len() + MAX_TERMS / 2);
        for number in 0..LANES as u128 {
            let lane = self.world.constant(number, LANE_BITS);
            let Some(goal) = expansion.in_lane(&mut self.world, goal, lane) else {
                return Answer::Unknown(Unsettled::TooManyLanes);
            };
            let query = self.query(goal, &[], Abstraction::None);
            match query.solve(&mut self.solver, methods) {
                Answer::Impossible => {}
                Answer::Possible(mut model) => {
                    model.insert(0, (self.world.lane, number));
                    return Answer::Possible(model);
                }
                unknown @ Answer::Unknown(_) => return unknown,
            }
        }
        Answer::Impossible
    }

    /// Expands lanes, with an unknown for each cut point that both sides hand to other lanes.
    fn holds_whatever_lanes_share(&mut self, claim: &Claim, fails: Term, context: Term) -> bool {
        let world = &mut self.world;
        if !self.may_expand_lanes || !world.crosses_lanes([fails]) {
            return false;
        }
        let right = world.cone([claim.right]);
        let mut shared = world.cone([claim.left]);
        shared.retain(|term| self.cut_points.contains(term) && right.binary_search(term).is_ok());

        let mut replaced = FxHashMap::default();
        for term in shared.into_iter().take(MAX_SHARED) {
            let is_lanes_own = world.varies(term) && !world.crosses_lanes([term]);
            if is_lanes_own && world.application(term).is_none() {
                let unknown = Unknown::Uninitialised(format!("term {}", term.index()));
                let width = world.width(term);
                replaced.insert(term, world.per_lane(unknown, width));
            }
        }
        let fails = rewrite::substitute(world, fails, &mut replaced);
        let context = rewrite::substitute(world, context, &mut replaced);

        // A third of the time is kept for the exact query.
        let deadline = self.solver.deadline;
        self.solver.deadline -= self.solver.time_left() / 3;
        let answer = self.exactly(fails, context);
        self.solver.deadline = deadline;
        matches!(answer, Answer::Impossible)
    }

    fn query(&self, goal: Term, sides: &[Term], abstraction: Abstraction) -> Query {
        let variables = abstraction.variables(&self.world, &self.cut_points, goal, sides);
        Query::new(&self.world, goal, Products::Exact, |term| {
            variables.contains(&term)
        })
    }
}
