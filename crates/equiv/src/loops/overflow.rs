//! The assumption that a loop's counter does not wrap round.
//!
//! Compilers count a loop's rounds in advance as if it did not, so what they make of one that does
//! is another program. A proof assumes this only if it fails without.

use sassure_lang::ir::{BinaryOp, Node, Term};

use crate::execute::executor::{Executor, Loops};
use crate::execute::product::Shape;
use crate::execute::state::State;
use crate::terms::rewrite;
use crate::terms::world::World;

impl Executor<'_> {
    /// Assumes it of the first program's round that the state starts, if the plan allows that.
    pub fn assume_small_counters(&mut self, shape: &Shape, state: &State) {
        if self.plan.loops != Loops::SmallCounters || self.side != 0 {
            return;
        }
        let mut facts = Vec::new();
        for counter in &shape.counters {
            let words = || counter.words.iter().map(|&word| &shape.variables[word]);
            let values = words().map(|word| self.member_value(state, word.member));
            let values: Vec<Term> = values.collect();
            let value = joined(self.world, values);
            let now = joined(self.world, words().map(|word| word.unknown).collect());
            let next = joined(self.world, words().map(|word| word.next).collect());
            for term in self.world.cone([shape.again].into_iter().flatten()) {
                if let Node::Binary(order @ (BinaryOp::Less | BinaryOp::LessSigned), a, b) =
                    self.world.node(term)
                    && [a, b].iter().any(|side| [now, next].contains(side))
                {
                    facts.push(stays_in_range(self.world, order, value, counter.step));
                    if order == BinaryOp::LessSigned {
                        let sum = rewrite::binary(self.world, BinaryOp::Add, value, counter.step);
                        self.oracle
                            .note_exact_sum(&state.path, sum, [value, counter.step]);
                    }
                }
            }
        }

        for fits in facts {
            let here = state.path.term(self.world);
            let fact = self.world.implies(here, fits);
            self.oracle.assume(self.world, fact);
            self.run.loop_facts.push(fact);
            let name = self.setting.name;
            self.run.assume(&format!(
                "no counter that a loop of {name} compares with its limit wraps round"
            ));
        }
    }
}

/// The words are in order from the lowest.
fn joined(world: &mut World, words: Vec<Term>) -> Term {
    let whole = words
        .into_iter()
        .reduce(|low, high| world.concat(high, low));
    world.canonical(whole.expect("a counter has words"))
}

/// The condition that the sum is not past either end of the numbers that `order` compares. A
/// constant step has a sign in any case.
fn stays_in_range(world: &mut World, order: BinaryOp, value: Term, step: Term) -> Term {
    let sum = rewrite::binary(world, BinaryOp::Add, value, step);
    let has_fallen = world.binary(order, sum, value);
    if order == BinaryOp::Less && world.as_constant(step).is_none() {
        return world.not(has_fallen);
    }
    let is_negative = world.binary_constant(BinaryOp::LessSigned, step, 0);
    world.equal(has_fallen, is_negative)
}
