//! What is known of the rounds before the typical one: each of them went round again.
//!
//! That holds of any earlier round, so it is sound to state it for whichever are likely to help:
//! the last one, and the one in which a counter would reach its end.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Node, Term, sign_extend};

use crate::execute::product::TypicalRound;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::World;

/// The paths are those at the start of the round, and of going round again. With `bounds_orders`,
/// more is said of a loop that tests an order, which is needed only if its counter is not to wrap.
pub fn facts(
    world: &mut World,
    bounds_orders: bool,
    round: TypicalRound,
    [start, again]: [&Path; 2],
) -> Vec<Term> {
    let mut conditions = Vec::new();
    for literal in again.literals() {
        let is_of_the_count = !start.literals().contains(literal)
            && round.marks.is_closed(world, literal.atom, &[round.count]);
        if is_of_the_count {
            conditions.push(literal.term(world));
        }
    }

    let in_round = start.term(world);
    let mut facts = Vec::new();
    for condition in conditions {
        let mut earlier = vec![rewrite::plus(world, round.count, u128::MAX)];
        earlier.extend(last_rounds(world, bounds_orders, round.count, condition));
        for count in earlier {
            let held = at(world, condition, round.count, count);
            let has_run = world.binary(BinaryOp::Less, count, round.count);
            let applies = world.and(in_round, has_run);
            facts.push(world.implies(applies, held));
        }
    }
    facts
}

/// The rounds in which the two sides of the condition's comparison may meet. They bound the count,
/// which shows that a counter does not wrap round.
fn last_rounds(world: &mut World, bounds_orders: bool, count: Term, condition: Term) -> Vec<Term> {
    let comparison = world.negated(condition).unwrap_or(condition);
    let (is_equality, a, b) = match world.node(comparison) {
        Node::Binary(BinaryOp::Equal, a, b) => (true, a, b),
        Node::Binary(BinaryOp::Less | BinaryOp::LessSigned, a, b) if bounds_orders => (false, a, b),
        _ => return Vec::new(),
    };
    let difference = rewrite::binary(world, BinaryOp::Subtract, a, b);
    let count_width = world.width(count);
    let [first, second] = [0, 1].map(|round| {
        let round = world.constant(round, count_width);
        at(world, difference, count, round)
    });
    let width = world.width(difference);
    let step = world
        .distance(first, second)
        .map_or(0, |step| sign_extend(step, width));
    if !step.unsigned_abs().is_power_of_two() {
        return Vec::new();
    }

    let zero = world.constant(0, width);
    let gap = if step > 0 {
        rewrite::binary(world, BinaryOp::Subtract, zero, first)
    } else {
        first
    };
    let steps = world.binary_constant(BinaryOp::ShiftRight, gap, step.trailing_zeros().into());
    let last = world.resize(steps, count_width);
    if is_equality {
        return vec![last];
    }
    vec![last, rewrite::plus(world, last, 1)]
}

fn at(world: &mut World, term: Term, count: Term, value: Term) -> Term {
    rewrite::substitute(world, term, &mut FxHashMap::from_iter([(count, value)]))
}
