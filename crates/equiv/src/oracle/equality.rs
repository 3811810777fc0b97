//! Proves two values equal on a path, by the cheapest means that will do: their normal forms once
//! the path's choices are made, congruence, and queries that see only where the two differ.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{FloatOp, Node, Term};

use super::paths::{Method, Oracle, Question};
use super::window::Window;
use super::witness::Abstraction;
use crate::terms::extremum;
use crate::terms::path::Path;
use crate::terms::query::Answer;
use crate::terms::rewrite;
use crate::terms::unfold::unfolded;
use crate::terms::world::World;

/// How many cases within cases a proof may split into.
const MAX_SPLITS: u32 = 4;
/// How far congruence goes down.
const MAX_DEPTH: u32 = 12;
/// How many terms a query looks into below each that the two values share.
const SHARED_SIZE: usize = 60;
/// With more shared terms than this, it looks below none.
const MAX_SHARED: usize = 48;
/// With fewer arms in common, one query for two trees of choices is quicker than one for each case.
const SHARED_ARMS: RangeInclusive<usize> = 4..=24;

/// A query looks into at most this many extrema.
const MAX_UNFOLDED: usize = 4;

/// With this many results of float arithmetic for arms, two choices are too much for one query.
const CHAINS: usize = 4;

/// How much further a proof may go.
#[derive(Clone, Copy)]
struct Budget {
    splits: u32,
    depth: u32,
}

impl Oracle {
    pub fn proves_equal(&mut self, world: &mut World, path: &Path, a: Term, b: Term) -> bool {
        let budget = Budget {
            splits: MAX_SPLITS,
            depth: MAX_DEPTH,
        };
        self.prove(world, path, [a, b], budget)
    }

    /// True if no witness on the path tells the two apart.
    pub fn seem_equal(&mut self, world: &mut World, path: &Path, a: Term, b: Term) -> bool {
        let witnesses = self.witnesses_on(world, path);
        let agree =
            |&witness: &usize| self.value(world, witness, a) == self.value(world, witness, b);
        witnesses.iter().all(agree)
    }

    /// True if the two are one term once the choices are made that the path plainly makes.
    pub fn coincide(&mut self, world: &mut World, path: &Path, a: Term, b: Term) -> bool {
        Window::between(world, a, b).is_some_and(|window| {
            let [a, b] = self.specialised(world, path, &window, [a, b], false);
            a == b
        })
    }

    fn prove(&mut self, world: &mut World, path: &Path, pair: [Term; 2], budget: Budget) -> bool {
        let [a, b] = pair;
        if a == b || self.is_late() {
            return a == b;
        }
        let key = (path.clone(), a.min(b), a.max(b));
        if let Some(&answer) = self.pairs.get(&key) {
            return answer;
        }
        if !self.seem_equal(world, path, a, b) {
            return false;
        }
        let answer = self.is_known_impossible(path) || self.prove_anew(world, path, pair, budget);
        self.pairs.insert(key, answer);
        answer
    }

    fn prove_anew(
        &mut self,
        world: &mut World,
        path: &Path,
        [a, b]: [Term; 2],
        budget: Budget,
    ) -> bool {
        if world.distance(a, b) == Some(0) || self.are_congruent(world, path, [a, b], budget) {
            return true;
        }
        let Some(window) = Window::between(world, a, b) else {
            return false;
        };
        if self.are_one_polynomial(world, path, &window, [a, b])
            || self.agree_given_zeros(world, path, [a, b])
        {
            return true;
        }
        // The choices that the path plainly makes cost nothing to make first.
        let plain = self.specialised(world, path, &window, [a, b], false);
        if plain != [a, b] {
            return self.prove(world, path, plain, budget);
        }
        if self.differ_in_chains(world, path, &window, [a, b]) {
            return false;
        }
        if have_the_same_arms(world, [a, b]) && self.choose_alike(world, path, [a, b]) {
            return true;
        }
        let same = world.equal(a, b);
        let mut local = Question {
            goal: world.not(same),
            inside: window.inside.clone(),
        };
        local.inside.extend([same, local.goal]);
        let divides = window.has_hard_constants(world);
        let method = if divides {
            Method::Integers
        } else {
            Method::Functions
        };
        if let Answer::Impossible = self.ask(world, &local, method, 5) {
            return true;
        }
        if self.tells_apart(world, path, &window, [a, b]) {
            return false;
        }
        if self.holds_unfolded(world, &window, local.goal) {
            return true;
        }
        let has_extrema = window
            .inside
            .iter()
            .any(|&term| extremum::is_folded(world, term));
        if has_extrema && self.differ_under(world, path, Abstraction::Extrema, [a, b]) {
            return false;
        }
        let simpler = self.specialised(world, path, &window, [a, b], true);
        if simpler != [a, b] {
            return self.prove(world, path, simpler, budget);
        }
        if !self.seem_equal(world, path, a, b) {
            return false;
        }
        // In one case at a time, a long chain of operations is the same on both sides.
        if choose_among_chains(world, [a, b]) {
            return self.choose_alike(world, path, [a, b]);
        }

        let mut reached: FxHashSet<Term> = window.terms().collect();
        let mut question = Question {
            goal: local.goal,
            inside: local.inside.clone(),
        };
        if window.edge.len() <= MAX_SHARED {
            for &shared in &window.edge {
                let below = Window::below(world, shared, SHARED_SIZE);
                reached.extend(below.terms());
                question.inside.extend(below.inside);
            }
        }
        reached.extend([same, question.goal]);
        self.add_context(world, path, &mut question, reached, &[]);
        // Most that get this far do differ, which the integer method is slow to find.
        let answer = match divides.then(|| self.ask(world, &question, Method::Bits, 10)) {
            None | Some(Answer::Unknown(_)) => self.ask(world, &question, method, 1),
            Some(decided) => decided,
        };
        let is_hard = match answer {
            Answer::Impossible => return true,
            Answer::Possible(model) => {
                self.learn(world, path, &question, &model, [a, b]);
                window.has_products(world) && self.seem_equal(world, path, a, b)
            }
            Answer::Unknown(_) => true,
        };
        is_hard
            && (self.holds_by_cases(world, path, &window, [a, b], budget)
                || (!divides
                    && matches!(
                        self.ask(world, &local, Method::Integers, 2),
                        Answer::Impossible
                    )))
    }

    /// True if the window has a few extrema, and the goal is impossible given what those are.
    fn holds_unfolded(&mut self, world: &mut World, window: &Window, goal: Term) -> bool {
        let is_folded = |term: &&Term| extremum::is_folded(world, **term);
        if !(1..=MAX_UNFOLDED).contains(&window.inside.iter().filter(is_folded).count()) {
            return false;
        }
        let is_inside = |term| !window.edge.contains(&term);
        let goal = unfolded(world, goal, &is_inside, &mut FxHashMap::default());
        let inside = Window::down_to(world, &[goal], |term| !is_inside(term)).inside;
        let answer = self.ask(world, &Question { goal, inside }, Method::Functions, 2);
        matches!(answer, Answer::Impossible)
    }

    /// True if both are one operation that the solver does not see into, on equal operands.
    fn are_congruent(
        &mut self,
        world: &mut World,
        path: &Path,
        [a, b]: [Term; 2],
        budget: Budget,
    ) -> bool {
        let Some(depth) = budget.depth.checked_sub(1) else {
            return false;
        };
        let budget = Budget { depth, ..budget };
        let nodes = [a, b].map(|term| world.node(term));
        let everywhere = Path::default();
        match nodes {
            // Another lane need not be on the path.
            [Node::Gather(a, a_from), Node::Gather(b, b_from)] => {
                return self.prove(world, path, [a_from, b_from], budget)
                    && self.prove(world, &everywhere, [a, b], budget);
            }
            [Node::Ballot(a), Node::Ballot(b)] => {
                return self.prove(world, &everywhere, [a, b], budget);
            }
            [node, _] if node.is_arithmetic() => return false,
            [first, second] if first.map(|_| a) != second.map(|_| a) => return false,
            _ => {}
        }

        let [left, mut right] = nodes.map(Node::operands);
        if let Node::Float(op, ..) = nodes[0] {
            let commutes = matches!(op, FloatOp::Add | FloatOp::Multiply | FloatOp::MultiplyAdd);
            if commutes && !self.seem_equal(world, path, left[0], right[0]) {
                right.swap(0, 1);
                world.has_used_identities = true;
            }
        }
        let pairs = || left.iter().zip(&right);
        pairs().all(|(&a, &b)| self.seem_equal(world, path, a, b))
            && pairs().all(|(&a, &b)| self.prove(world, path, [a, b], budget))
    }

    /// True if two trees of choices come to the same arm in each case that is possible. That takes
    /// many queries, but each is of one way through the code.
    fn choose_alike(&mut self, world: &mut World, path: &Path, [a, b]: [Term; 2]) -> bool {
        if a == b || self.is_late() {
            return a == b;
        }
        let (other, test, arms) = match [a, b].map(|term| world.node(term)) {
            [Node::Select(test, then, otherwise), second]
                if a > b || !matches!(second, Node::Select(..)) =>
            {
                (b, test, [then, otherwise])
            }
            [_, Node::Select(test, then, otherwise)] => (a, test, [then, otherwise]),
            _ => return self.proves_equal(world, path, a, b),
        };
        arms.into_iter().zip([true, false]).all(|(arm, holds)| {
            let case = self.narrowed(world, path, test, holds);
            case.is_none_or(|case| {
                self.seem_equal(world, &case, arm, other)
                    && self.choose_alike(world, &case, [arm, other])
            })
        })
    }

    /// Splits on the latest choice that only one of the two makes.
    fn holds_by_cases(
        &mut self,
        world: &mut World,
        path: &Path,
        window: &Window,
        pair: [Term; 2],
        budget: Budget,
    ) -> bool {
        let (Some(&test), Some(splits)) =
            (choices(world, window).last(), budget.splits.checked_sub(1))
        else {
            return false;
        };
        let budget = Budget { splits, ..budget };
        [true, false].into_iter().all(|holds| {
            let case = path.with(world, test, holds);
            case.is_none_or(|case| {
                let simpler = self.specialised(world, &case, window, pair, true);
                self.prove(world, &case, simpler, budget)
            })
        })
    }

    /// The two without the window's choices that are decided on the path: plainly, or if
    /// `may_ask` by the solver too.
    fn specialised(
        &mut self,
        world: &mut World,
        path: &Path,
        window: &Window,
        pair: [Term; 2],
        may_ask: bool,
    ) -> [Term; 2] {
        let mut specialiser = Specialiser {
            oracle: self,
            world,
            path,
            window,
            may_ask,
            done: FxHashMap::default(),
        };
        pair.map(|term| specialiser.rebuild(term))
    }
}

struct Specialiser<'a> {
    oracle: &'a mut Oracle,
    world: &'a mut World,
    path: &'a Path,
    window: &'a Window,
    may_ask: bool,
    done: FxHashMap<Term, Term>,
}

impl Specialiser<'_> {
    fn rebuild(&mut self, term: Term) -> Term {
        if !self.window.inside.contains(&term) {
            return term;
        }
        if let Some(&known) = self.done.get(&term) {
            return known;
        }
        let old = self.world.node(term);
        let new = match old {
            Node::Select(test, a, b) if let Some(holds) = self.decides(test) => {
                self.rebuild(if holds { a } else { b })
            }
            Node::Loose(_, nominal) => self.rebuild(nominal),
            _ => {
                let node = old.map(|operand| self.rebuild(operand));
                let width = self.world.width(term);
                if node == old {
                    term
                } else {
                    rewrite::any(self.world, node, width)
                }
            }
        };
        self.done.insert(term, new);
        new
    }

    fn decides(&mut self, test: Term) -> Option<bool> {
        if self.may_ask {
            self.oracle.decides(self.world, self.path, test)
        } else {
            self.path.decides(self.world, test)
        }
    }
}

/// True if both are trees of choices among the same few values, as two programs have after their
/// ways have met.
fn have_the_same_arms(world: &World, pair: [Term; 2]) -> bool {
    let [first, second] = pair.map(|root| arms(world, root));
    let shared = first.intersection(&second).count();
    SHARED_ARMS.contains(&shared) && world.width(pair[0]) > 1
}

/// True if the two choose among the ends of several chains of float arithmetic, as they do after an
/// unrolled loop.
fn choose_among_chains(world: &World, [a, b]: [Term; 2]) -> bool {
    let is_of_a_chain =
        |arm: &&Term| world.node(**arm).is_float_arithmetic() || extremum::is_folded(world, **arm);
    let arms = &arms(world, a) | &arms(world, b);
    arms.iter().filter(is_of_a_chain).count() >= CHAINS
}

/// The values that a tree of choices may come to.
fn arms(world: &World, root: Term) -> FxHashSet<Term> {
    let mut arms = FxHashSet::default();
    let mut seen = FxHashSet::default();
    let mut pending = vec![root];
    while let Some(term) = pending.pop() {
        match world.node(term) {
            _ if !seen.insert(term) => {}
            Node::Select(_, then, otherwise) => pending.extend([then, otherwise]),
            _ => _ = arms.insert(term),
        }
    }
    arms
}

/// The tests of the window's selects, the earliest select's first.
fn choices(world: &World, window: &Window) -> Vec<Term> {
    let mut selects: Vec<(Term, Term)> = Vec::new();
    for &term in &window.inside {
        if let Node::Select(test, ..) = world.node(term) {
            selects.push((term, test));
        }
    }
    selects.sort_unstable();
    selects.into_iter().map(|(_, test)| test).collect()
}
