//! Proves a goal about a form in small parts, which most other forms have too.
//!
//! The goal is brought into the shape "these premises, and one of these cases". It is impossible if
//! each case is so beside some of the premises, and those that share its variables mostly suffice.
//! This is constraint independence. A part then speaks of one operand, so the cache has its answer.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sassure_codec::bits::runs;
use sassure_lang::ir::{BinaryOp, Builder, Node, Term, Terms, UnaryOp, mask};

use crate::solver::Solver;
use crate::verdict::{Counterexample, Proof};

type Set = BTreeSet<Term>;

/// As [`Solver::rule_out`], which it falls back on. A transcript always gets the whole goal.
pub fn rule_out(
    solver: &mut Solver,
    terms: &Terms,
    bad: Term,
    replay: impl FnOnce(&[u128]) -> Option<Counterexample>,
) -> Proof {
    if !solver.is_transcribed() && solver.with_share(2, |solver| is_impossible(solver, terms, bad))
    {
        return Ok(());
    }
    solver.rule_out(terms, bad, replay)
}

/// True if the parts prove that `bad` is never set. False says nothing.
fn is_impossible(solver: &mut Solver, source: &Terms, bad: Term) -> bool {
    let mut goal = Goal::default();
    let Some(bad) = goal.import(source, bad) else {
        return false;
    };
    let mut premises = Set::clone(&goal.conjuncts(bad));
    // The last denial of several things is the claim, and each of them failing is a case.
    let denies_several = |&premise: &Term| {
        let Node::Unary(UnaryOp::Not, claim) = goal.terms.node(premise) else {
            return None;
        };
        let is_conjunction = matches!(goal.terms.node(claim), Node::Binary(BinaryOp::And, ..));
        is_conjunction.then_some((premise, claim))
    };
    let Some((denial, claim)) = premises.iter().rev().find_map(denies_several) else {
        return goal.some_component_is_impossible(solver, &premises);
    };
    premises.remove(&denial);

    let mut claims_by_premises: BTreeMap<Set, Set> = BTreeMap::new();
    for &claim in goal.conjuncts(claim).difference(&premises) {
        let near = goal.touching(&premises, &Set::from([claim]));
        claims_by_premises.entry(near).or_default().insert(claim);
    }
    claims_by_premises.into_iter().all(|(near, claims)| {
        let claim = goal.terms.all(claims);
        let fails = goal.terms.not(claim);
        if goal.cannot_all_hold(solver, &near, Some(fails)) {
            return true;
        }
        let connected = goal.component(&premises, near.clone());
        connected != near && goal.cannot_all_hold(solver, &connected, Some(fails))
    })
}

#[derive(Default)]
struct Goal {
    terms: Builder,
    conjuncts: FxHashMap<Term, Rc<Set>>,
    variables: FxHashMap<Term, Rc<Set>>,
}

impl Goal {
    /// Copies a term in, folded, and with comparisons of words cut at their seams. Gives `None` if
    /// it is not arithmetic.
    fn import(&mut self, source: &Terms, root: Term) -> Option<Term> {
        let mut copies: Vec<Option<Term>> = vec![None; source.len()];
        for term in source.cone([root]) {
            let width = source.width(term);
            let node = source.node(term);
            if !node.is_arithmetic() {
                return None;
            }
            let copy = |operand: Term| copies[operand.index()].expect("operands come first");
            copies[term.index()] = Some(match node.map(copy) {
                Node::Binary(BinaryOp::Equal, a, b) => self.equal(a, b),
                Node::Binary(BinaryOp::And, a, b) if let Some(kept) = self.terms.as_constant(b) => {
                    self.masked(a, kept)
                }
                node => self.terms.add(node, width),
            });
        }
        copies[root.index()]
    }

    fn equal(&mut self, a: Term, b: Term) -> Term {
        let seam = [a, b]
            .into_iter()
            .find_map(|side| match self.terms.node(side) {
                Node::Binary(BinaryOp::Concat, _, low) => Some(self.terms.width(low)),
                _ => None,
            });
        let Some(seam) = seam.filter(|_| a != b) else {
            return self.terms.equal(a, b);
        };
        let above = self.terms.width(a) - seam;
        let [lows, highs] = [(0, seam), (seam, above)].map(|(low, width)| {
            let [x, y] = [a, b].map(|side| self.terms.slice(side, low, width));
            self.equal(x, y)
        });
        self.terms.and(lows, highs)
    }

    /// A word with only the `kept` bits, as its runs and the zeros between them.
    fn masked(&mut self, word: Term, kept: u128) -> Term {
        let cleared = !kept & mask(self.terms.width(word));
        let mut pieces = BTreeMap::new();
        for (low, width) in runs(kept) {
            pieces.insert(low, self.terms.slice(word, low, width));
        }
        for (low, width) in runs(cleared) {
            pieces.insert(low, self.terms.constant(0, width));
        }
        let whole = pieces
            .into_values()
            .reduce(|low, high| self.terms.concat(high, low));
        whole.expect("a term has bits")
    }

    /// Terms that are all set just where this one is. What both ways of a choice have is taken out
    /// of it.
    fn conjuncts(&mut self, term: Term) -> Rc<Set> {
        if let Some(known) = self.conjuncts.get(&term) {
            return known.clone();
        }
        let conjuncts = match self.terms.node(term) {
            Node::Const(1) => Set::new(),
            Node::Binary(BinaryOp::And, a, b) => &*self.conjuncts(a) | &*self.conjuncts(b),
            Node::Binary(BinaryOp::Or, a, b) => {
                let ways = [a, b].map(|way| self.conjuncts(way));
                let mut common = &*ways[0] & &*ways[1];
                let [a, b] = ways.map(|way| self.terms.all(&*way - &common));
                common.insert(self.terms.or(a, b));
                common
            }
            _ => Set::from([term]),
        };
        let conjuncts = Rc::new(conjuncts);
        self.conjuncts.insert(term, conjuncts.clone());
        conjuncts
    }

    /// The variables of a term. A slice of one counts as a variable of its own, since the fields of
    /// a word have little to do with one another.
    fn variables(&mut self, term: Term) -> Rc<Set> {
        if let Some(known) = self.variables.get(&term) {
            return known.clone();
        }
        let mut variables = Set::new();
        match self.terms.node(term) {
            Node::Var(_) => variables.extend([term]),
            Node::Slice(whole, _) if self.terms.width(whole) > u64::BITS => {
                variables.extend([term])
            }
            node => node.for_each_operand(|operand| variables.extend(&*self.variables(operand))),
        }
        let variables = Rc::new(variables);
        self.variables.insert(term, variables.clone());
        variables
    }

    /// The premises that share a variable with any of these terms.
    fn touching(&mut self, premises: &Set, others: &Set) -> Set {
        let mut variables = Set::new();
        for &other in others {
            variables.extend(&*self.variables(other));
        }
        let touches = |premise: &Term| !self.variables(*premise).is_disjoint(&variables);
        premises.iter().copied().filter(touches).collect()
    }

    /// These premises, and all that shared variables connect them with.
    fn component(&mut self, premises: &Set, mut members: Set) -> Set {
        loop {
            let count = members.len();
            members.extend(self.touching(premises, &members));
            if members.len() == count {
                return members;
            }
        }
    }

    fn some_component_is_impossible(&mut self, solver: &mut Solver, premises: &Set) -> bool {
        let mut left = premises.clone();
        let mut components = Vec::new();
        while let Some(&first) = left.first() {
            let component = self.component(&left, Set::from([first]));
            left = &left - &component;
            components.push(component);
        }
        // A premise that is plainly false is a component with no variables.
        components.sort_by_cached_key(|members| {
            members
                .iter()
                .map(|&one| self.variables(one).len())
                .sum::<usize>()
        });
        components
            .iter()
            .any(|component| self.cannot_all_hold(solver, component, None))
    }

    /// True if z3 proves that these are never all set.
    fn cannot_all_hold(&mut self, solver: &mut Solver, premises: &Set, case: Option<Term>) -> bool {
        let all = self.terms.all(premises.iter().copied().chain(case));
        matches!(solver.satisfy(&self.terms, all), Ok(None))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use sassure_lang::ir::{BinaryOp, Builder, Term};

    use super::is_impossible;
    use crate::symbolic::fresh;
    use crate::testing::patient_solver;

    const VARIABLES: usize = 3;
    const WIDTH: u32 = 2;

    fn word(rng: &mut Rng, terms: &mut Builder, variables: &[Term]) -> Term {
        let [high, low] = [(); 2].map(|()| match rng.u8(..4) {
            0 => terms.constant(rng.u128(..), WIDTH),
            _ => variables[rng.usize(..VARIABLES)],
        });
        let whole = terms.concat(high, low);
        match rng.bool() {
            true => terms.binary_constant(BinaryOp::And, whole, rng.u128(..)),
            false => whole,
        }
    }

    /// A condition, which may have some of the earlier ones in it.
    fn condition(rng: &mut Rng, terms: &mut Builder, variables: &[Term], earlier: &[Term]) -> Term {
        if earlier.len() < 3 || rng.u8(..5) == 0 {
            let [a, b] = [(); 2].map(|()| word(rng, terms, variables));
            return terms.equal(a, b);
        }
        let [a, b] = [(); 2].map(|()| earlier[rng.usize(..earlier.len())]);
        match rng.u8(..5) {
            0 => terms.not(a),
            1 | 2 => terms.or(a, b),
            _ => terms.and(a, b),
        }
    }

    #[test]
    fn no_goal_that_can_be_met_is_called_impossible() {
        let mut solver = patient_solver();
        let mut rng = Rng::with_seed(1);
        let mut proved = 0;
        for _ in 0..1500 {
            let terms = &mut Builder::verbatim();
            let variables = [(); VARIABLES].map(|()| fresh(terms, WIDTH));
            let mut conditions = Vec::new();
            for _ in 0..10 {
                conditions.push(condition(&mut rng, terms, &variables, &conditions));
            }
            let claim = terms.and(conditions[7], conditions[8]);
            let fails = terms.not(claim);
            let bad = terms.and(conditions[9], fails);

            let is_met = |all: u64| {
                let values = [0, 1, 2].map(|index| all >> (WIDTH * index) & 3);
                terms.evaluate_with(&values)[bad.index()] == 1
            };
            if is_impossible(&mut solver, terms, bad) {
                assert!(!(0..1 << (WIDTH * VARIABLES as u32)).any(is_met));
                proved += 1;
            }
        }
        assert!(proved > 100, "only {proved} goals were proved");
    }
}
