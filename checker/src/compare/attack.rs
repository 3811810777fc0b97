//! One claim. It is tried first with as much as possible turned into variables, which can only make it fail.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{BinaryOp, Builder, LANES, Node, Term, Terms};

use super::MOST_TERMS;
use super::claims::Claim;
use super::sample::draw;
use super::world::{LANE_BITS, Unknown, World};
use crate::decide::{evaluate, is_nonlinear};
use crate::integer;
use crate::smt::Floats;
use crate::solver::{Model, Solver};
use crate::verdict::Unproved;

/// Random values for the variables are tried on about this many terms in all.
const QUICK_WORK: usize = 40_000;
const MOST_SHARED: usize = 256;

pub struct Prover {
    pub world: World,
    pub solver: Solver,
    pub landmarks: FxHashSet<Term>,
    /// In a loop's typical round, other lanes have no one state to speak of.
    pub may_expand_lanes: bool,
}

/// What becomes a variable.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// The landmarks that both sides have, and all below.
    Shared,
    /// Unknowns, whatever their arguments, and float results that both sides have.
    Opaque,
    Nothing,
}

/// Values for some of the world's terms, in order.
pub type Assignment = Vec<(Term, u128)>;

pub enum Answer {
    Holds,
    Fails(Assignment),
    Unknown(String),
}

/// A goal, copied out of the world.
#[derive(Clone, PartialEq)]
struct Query {
    terms: Terms,
    goal: Term,
    /// Each unknown or variable, and the world's term that it stands for.
    leaves: Vec<(Term, Term)>,
}

impl Prover {
    pub fn proves_equal(&mut self, left: Term, right: Term, limit: Duration) -> bool {
        let (goal, mut last) = (self.world.differ(left, right), None);
        self.solver.deadline = Instant::now() + limit;
        for cut in [Cut::Shared, Cut::Opaque] {
            let query = self.query(goal, &[left, right], cut);
            if last.as_ref() != Some(&query) && matches!(solve(&mut self.solver, &query, true), Answer::Holds)
            {
                return true;
            }
            last = Some(query);
        }
        false
    }

    /// `is_real` gets what seem to be counterexamples on the way, and ends the search by accepting one.
    pub fn settle(
        &mut self,
        claim: &Claim,
        context: Term,
        limit: Duration,
        mut is_real: impl FnMut(&World, &Assignment) -> bool,
    ) -> Answer {
        let differs = claim.differs(&mut self.world);
        let (fails, mut tried) = (self.world.and(claim.when, differs), Vec::new());
        self.solver.deadline = Instant::now() + limit;
        for cut in [Cut::Shared, Cut::Opaque] {
            for (goal, sides) in [(differs, &claim.roots()[1..]), (fails, &claim.roots()[..])] {
                let query = self.query(goal, sides, cut);
                if tried.contains(&query) {
                    continue;
                }
                match self.solver.with_share(2, |solver| solve(solver, &query, true)) {
                    Answer::Fails(values) if !is_real(&self.world, &values) => tried.push(query),
                    Answer::Unknown(_) => {
                        tried.push(query);
                        break;
                    }
                    decided => return decided,
                }
            }
        }
        if self.holds_whatever_lanes_share(claim, fails, context) {
            return Answer::Holds;
        }
        self.exactly(fails, context)
    }

    /// Expands lanes with an unknown for each landmark that both sides hand to other lanes.
    fn holds_whatever_lanes_share(&mut self, claim: &Claim, fails: Term, context: Term) -> bool {
        let world = &mut self.world;
        let [left, right] = [claim.left, claim.right].map(|side| world.cone([side]));
        let shared = left
            .into_iter()
            .filter(|term| self.landmarks.contains(term) && right.binary_search(term).is_ok());
        let is_own = |world: &mut World, term| world.varies(term) && !world.crosses_lanes([term]);
        if !self.may_expand_lanes || !world.crosses_lanes([fails]) {
            return false;
        }
        let mut known = FxHashMap::default();
        for term in shared.take(MOST_SHARED) {
            if is_own(world, term) && world.application(term).is_none() {
                let width = world.width(term);
                known.insert(term, world.own(Unknown::Garbage(format!("term {}", term.index())), width));
            }
        }
        let [fails, context] = [fails, context].map(|term| world.substitute(term, &mut known));
        let deadline = self.solver.deadline;
        self.solver.deadline -= self.solver.time_left() / 3;
        let answer = self.exactly(fails, context);
        self.solver.deadline = deadline;
        matches!(answer, Answer::Holds)
    }

    /// With nothing left out, in the time that remains.
    pub fn exactly(&mut self, fails: Term, context: Term) -> Answer {
        let (goal, multiplies) = (self.world.and(fails, context), is_nonlinear(&self.world, fails));
        if !self.may_expand_lanes || !self.world.crosses_lanes([goal]) {
            let query = self.query(goal, &[], Cut::Nothing);
            return solve(&mut self.solver, &query, multiplies);
        }
        let (done, most) = (&mut FxHashMap::default(), self.world.len() + MOST_TERMS / 2);
        for number in 0..LANES as u128 {
            let lane = self.world.constant(number, LANE_BITS);
            let Some(goal) = self.world.in_lane(goal, lane, done, most) else {
                return Answer::Unknown("too much crosses between lanes".to_owned());
            };
            let query = self.query(goal, &[], Cut::Nothing);
            match solve(&mut self.solver, &query, multiplies) {
                Answer::Holds => {}
                Answer::Fails(values) => {
                    return Answer::Fails([vec![(self.world.lane, number)], values].concat());
                }
                unknown => return unknown,
            }
        }
        Answer::Holds
    }

    /// A term is shared if two of `sides` have it.
    fn query(&self, goal: Term, sides: &[Term], cut: Cut) -> Query {
        let (world, mut kept) = (&self.world, Vec::new());
        let mut pending = BTreeMap::from([(goal, 0u8)]);
        sides.iter().enumerate().for_each(|(side, &term)| *pending.entry(term).or_default() |= 1 << side);
        while let Some((term, owners)) = pending.pop_last() {
            let (node, is_shared) = (world.node(term), owners.count_ones() > 1);
            let is_leaf = match node {
                Node::Var(_) | Node::Gather(..) | Node::Ballot(_) => true,
                Node::Register(..) => cut != Cut::Nothing,
                Node::Const(_)
                | Node::Slice(..)
                | Node::SignExtend(_)
                | Node::Binary(BinaryOp::Concat, ..) => false,
                Node::Float(op, ..) if !op.is_comparison() => is_shared && cut != Cut::Nothing,
                _ => is_shared && cut == Cut::Shared && self.landmarks.contains(&term),
            };
            kept.push((term, is_leaf));
            if !is_leaf {
                node.for_each_operand(|operand| *pending.entry(operand).or_default() |= owners);
            }
        }
        let (mut terms, mut moved, mut leaves) = (Builder::default(), FxHashMap::default(), Vec::new());
        for (term, is_leaf) in kept.into_iter().rev() {
            let node = if is_leaf {
                Node::Var(leaves.len())
            } else {
                world.node(term).map(|operand| moved[&operand])
            };
            let copy = terms.add(node, world.width(term));
            leaves.extend(matches!(node, Node::Var(_) | Node::Register(..)).then_some((copy, term)));
            moved.insert(term, copy);
        }
        Query { terms: terms.finish(), goal: moved[&goal], leaves }
    }
}

fn solve(solver: &mut Solver, query: &Query, tries_integers: bool) -> Answer {
    let (terms, goal) = (&query.terms, query.goal);
    if terms.as_constant(goal) == Some(0) {
        return Answer::Holds;
    }
    let cone = terms.cone([goal]);
    let fails = |model: &Model| {
        let used = query.leaves.iter().filter(|(leaf, _)| cone.binary_search(leaf).is_ok());
        Answer::Fails(used.filter_map(|(leaf, term)| Some((*term, *model.0.get(leaf)?))).collect())
    };
    // Values that are drawn or computed for leaves need not make a function of an unknown.
    let has_functions = cone.iter().any(|&term| matches!(terms.node(term), Node::Register(..)));
    let is_met = |model: &Model| evaluate(terms, model)[goal.index()] != 0;
    let (random, constants) = (
        &mut fastrand::Rng::with_seed(0),
        Vec::from_iter(cone.iter().filter_map(|&term| terms.as_constant(term))),
    );
    for _ in 0..if has_functions { 0 } else { (QUICK_WORK / terms.len()).clamp(4, 200) } {
        let model = Model(
            query
                .leaves
                .iter()
                .map(|&(leaf, _)| (leaf, draw(random, terms.width(leaf), &constants)))
                .collect(),
        );
        if is_met(&model) {
            return fails(&model);
        }
    }
    let is_hard = is_nonlinear(terms, goal);
    // Long chains of carries are as hard for bit-blasting as products, but most sums take it no time.
    let resists = |solver: &mut Solver| solver.with_share(3, |solver| solver.satisfy(terms, goal)).is_err();
    if if is_hard { tries_integers } else { resists(solver) } {
        let mut found = None;
        let mut try_candidate = |_: &mut Solver, model: &Model| {
            found = (!has_functions && is_met(model)).then(|| model.clone());
            found.as_ref().map_or(Ok(()), |_| Err(Unproved::Undecided(String::new())))
        };
        let proof = solver.with_share(2, |solver| {
            solver
                .with_share(3, |solver| integer::rule_out_by_signs(solver, terms, goal))
                .or_else(|_| integer::rule_out(solver, terms, goal, &mut try_candidate))
        });
        match (proof, found) {
            (Ok(()), _) => return Answer::Holds,
            (_, Some(model)) => return fails(&model),
            _ => {}
        }
    }
    let has_floats =
        cone.iter().any(|&term| matches!(terms.node(term), Node::Float(op, ..) if !op.is_comparison()));
    let answer = match solver.satisfy(terms, goal) {
        Ok(Some(model)) if has_floats && !is_met(&model) => solver.satisfy_with(terms, goal, Floats::Exact),
        answer => answer,
    };
    match answer {
        Ok(None) => Answer::Holds,
        Ok(Some(model)) => fails(&model),
        Err(Unproved::Undecided(why)) => Answer::Unknown(why),
        Err(Unproved::Refuted(found)) => Answer::Unknown(found.summary),
    }
}

/// Claims that together say the same, and are each smaller.
pub fn split(world: &mut World, claim: Claim) -> Vec<Claim> {
    const MOST_PARTS: usize = 4096;
    let (mut pending, mut parts, mut seen) = (vec![claim], Vec::new(), 0);
    while let Some(claim) = pending.pop() {
        let differs = claim.differs(world);
        if [claim.when, differs].iter().any(|&term| world.as_constant(term) == Some(0)) {
            continue;
        }
        seen += 1;
        match (world.node(claim.left), world.node(claim.right)) {
            (Node::Select(test, a, b), Node::Select(same, c, d)) if test == same && seen < MOST_PARTS => {
                for (holds, left, right) in [(test, a, c), (world.not(test), b, d)] {
                    pending.push(Claim { when: world.and(claim.when, holds), left, right, ..claim.clone() });
                }
            }
            (Node::Binary(BinaryOp::Concat, a, b), Node::Binary(BinaryOp::Concat, c, d))
                if world.width(b) == world.width(d) && seen < MOST_PARTS =>
            {
                for (low, left, right) in [(world.width(b), a, c), (0, b, d)] {
                    let width = world.width(left);
                    pending.push(Claim {
                        open: world.slice(claim.open, low, width),
                        left,
                        right,
                        ..claim.clone()
                    });
                }
            }
            _ => parts.push(claim),
        }
    }
    parts
}
