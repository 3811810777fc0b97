//! The ways that a behaviour can go, as conditions.

use super::{Behaviour, Builder, Node, Term};

pub struct Paths {
    /// The behaviour's terms, each in its old place, and then the conditions.
    pub terms: Builder,
    /// By term of the behaviour: when an effect that happens takes its value, through the arms that are chosen.
    pub matters: Vec<Term>,
    /// When each arm of a choice is taken and matters, and when each effect happens and does not.
    pub branches: Vec<Term>,
}

impl Behaviour {
    pub fn paths(&self) -> Paths {
        let mut terms = Builder::after(self.terms.clone());
        let (mut matters, mut branches) = (vec![terms.boolean(false); self.terms.len()], Vec::new());
        let need = |terms: &mut Builder, matters: &mut [Term], term: Term, when: Term| {
            matters[term.index()] = terms.or(matters[term.index()], when);
        };
        let mut fork = |terms: &mut Builder, within: Term, test: Term| {
            let ways = [test, terms.not(test)].map(|way| terms.and(within, way));
            branches.extend(ways);
            ways
        };
        // A path into a gap is no path: nothing is known of what happens there.
        let gaps = self.effects.iter().filter(|effect| effect.action.gap().is_some());
        let is_gap = terms.any(gaps.map(|effect| effect.when));
        let is_known = terms.not(is_gap);
        let runs = terms.and(self.guard, is_known);
        for effect in self.effects.iter().filter(|effect| effect.action.gap().is_none()) {
            let [happens, _] = fork(&mut terms, runs, effect.when);
            need(&mut terms, &mut matters, effect.when, runs);
            effect.for_each_term(|term| need(&mut terms, &mut matters, term, happens));
        }
        for term in self.terms.iter().rev() {
            let when = matters[term.index()];
            match self.terms.node(term) {
                Node::Select(test, a, b) => {
                    let [first, second] = fork(&mut terms, when, test);
                    for (operand, when) in [(test, when), (a, first), (b, second)] {
                        need(&mut terms, &mut matters, operand, when);
                    }
                }
                node => node.for_each_operand(|operand| need(&mut terms, &mut matters, operand, when)),
            }
        }
        branches.retain(|&branch| terms.as_constant(branch) != Some(0));
        branches.sort_unstable();
        branches.dedup();
        Paths { terms, matters, branches }
    }
}
