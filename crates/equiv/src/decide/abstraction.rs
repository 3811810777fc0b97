//! Which terms of a claim become variables.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use sassure_lang::ir::{BinaryOp, Node, Term};

use crate::terms::world::World;

/// What becomes a variable, besides the world's variables and what crosses lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Abstraction {
    /// The cut points that two sides share, and all that `Functions` has.
    CutPoints,
    /// Unknowns, whatever their arguments, and float results that two sides share.
    Functions,
    None,
}

impl Abstraction {
    /// A term is shared if it goes into two of `sides`.
    pub fn variables(
        self,
        world: &World,
        cut_points: &FxHashSet<Term>,
        goal: Term,
        sides: &[Term],
    ) -> FxHashSet<Term> {
        let becomes_variable = |term: Term, is_shared: bool| match world.node(term) {
            Node::Var(_) | Node::Gather(..) | Node::Ballot(_) => true,
            Node::Apply(..) => self != Abstraction::None,
            // These only move bits, and cost the solver nothing.
            Node::Const(_)
            | Node::Slice(..)
            | Node::SignExtend(_)
            | Node::Binary(BinaryOp::Concat, ..) => false,
            node if node.is_float_arithmetic() => is_shared && self != Abstraction::None,
            _ => is_shared && self == Abstraction::CutPoints && cut_points.contains(&term),
        };

        // Each term has a bit for each side that it goes into. Its users come before it in this
        // walk, so its bits are complete when it is reached.
        let mut pending = BTreeMap::from([(goal, 0u8)]);
        for (nth, &side) in sides.iter().enumerate() {
            *pending.entry(side).or_default() |= 1 << nth;
        }
        let mut variables = FxHashSet::default();
        while let Some((term, owners)) = pending.pop_last() {
            if becomes_variable(term, owners.count_ones() > 1) {
                variables.insert(term);
            } else {
                let node = world.node(term);
                node.for_each_operand(|operand| *pending.entry(operand).or_default() |= owners);
            }
        }
        variables
    }
}
