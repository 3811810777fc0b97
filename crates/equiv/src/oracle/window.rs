//! The part of the graph that a query looks into. Each term at its edge becomes a variable, which
//! can only make a claim fail.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{BinaryOp, Node, Term};

use crate::terms::bitwise::is_bitwise;
use crate::terms::world::World;

/// Two values that differ in more terms than this are not compared.
const MAX_UNSHARED: usize = 6000;
/// How far a window goes into bitwise operations that both values have.
const MAX_BITWISE_DEPTH: u32 = 3;
/// A constant factor with more ones makes a product as hard for the solver as any other.
const MAX_ONES: u32 = 6;
const FEW_STEPS: usize = 12;

#[derive(Default)]
pub struct Window {
    pub inside: FxHashSet<Term>,
    pub edge: Vec<Term>,
}

impl Window {
    /// What only one of the two has. `None` if that is too much.
    pub fn between(world: &World, a: Term, b: Term) -> Option<Window> {
        const BOTH: u8 = 3;
        let mut window = Window::default();
        // A term's users come before it in this walk, so its sides are known when it is reached.
        let mut pending = BTreeMap::from([(a, 1u8), (b, 2)]);
        let mut shared_depths: FxHashMap<Term, u32> = FxHashMap::default();
        // The leader may have two copies of one sequence, of which only the insides can be compared.
        let are_copies = [a, b].iter().all(|root| world.sealed.contains(root));
        let is_sealed =
            |term| world.sealed.contains(&term) && !(are_copies && [a, b].contains(&term));
        while let Some((term, sides)) = pending.pop_last() {
            let node = world.node(term);
            if matches!(node, Node::Const(_)) {
                continue;
            }
            let is_leaf =
                matches!(node, Node::Var(_)) || world.is_crossing(term) || is_sealed(term);
            // Two spellings of one bitwise function share some of their parts.
            let depth = shared_depths.get(&term).copied().unwrap_or(0);
            let is_cheap = only_moves_bits(node) || (is_bitwise(node) && depth < MAX_BITWISE_DEPTH);
            if is_leaf || (sides == BOTH && !is_cheap) {
                window.edge.push(term);
                continue;
            }
            window.inside.insert(term);
            let depth = if sides == BOTH {
                depth + u32::from(is_bitwise(node))
            } else {
                0
            };
            node.for_each_operand(|operand| {
                *pending.entry(operand).or_default() |= sides;
                let least = shared_depths.entry(operand).or_insert(depth);
                *least = depth.min(*least);
            });
            if window.inside.len() > MAX_UNSHARED {
                return None;
            }
        }
        Some(window)
    }

    /// At most `size` terms that are easy for the solver, the nearest to the root first.
    pub fn below(world: &World, root: Term, size: usize) -> Window {
        let mut window = Window::default();
        let mut seen = FxHashSet::from_iter([root]);
        let mut pending = VecDeque::from([root]);
        while let Some(term) = pending.pop_front() {
            if world.as_constant(term).is_some() {
                continue;
            }
            if window.inside.len() >= size || is_opaque(world, term) {
                window.edge.push(term);
                continue;
            }
            window.inside.insert(term);
            world.node(term).for_each_operand(|operand| {
                if seen.insert(operand) {
                    pending.push_back(operand);
                }
            });
        }
        window
    }

    /// All of the roots, down to the terms that `is_edge` accepts.
    pub fn down_to(world: &World, roots: &[Term], is_edge: impl Fn(Term) -> bool) -> Window {
        let mut window = Window::default();
        let mut seen = FxHashSet::default();
        let mut pending = roots.to_vec();
        while let Some(term) = pending.pop() {
            if !seen.insert(term) || world.as_constant(term).is_some() {
                continue;
            }
            if is_edge(term) {
                window.edge.push(term);
            } else {
                window.inside.insert(term);
                world
                    .node(term)
                    .for_each_operand(|operand| pending.push(operand));
            }
        }
        window
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.inside.iter().chain(&self.edge).copied()
    }

    /// True if it divides by a constant, or multiplies by one that is hard for bit-blasting.
    pub fn has_hard_constants(&self, world: &World) -> bool {
        self.inside.iter().any(|&term| {
            let by_constant = matches!(world.node(term), Node::Binary(_, _, by) if world.as_constant(by).is_some());
            by_constant && is_product(world, term)
        })
    }

    pub fn has_products(&self, world: &World) -> bool {
        self.inside.iter().any(|&term| is_product(world, term))
    }
}

/// True if the value is only a few steps from `part`.
pub fn is_made_from(world: &World, value: Term, part: Term) -> bool {
    Window::below(world, value, FEW_STEPS)
        .terms()
        .any(|term| term == part)
}

/// True if the condition is only a few steps from a result of float arithmetic.
pub fn tests_arithmetic(world: &World, condition: Term) -> bool {
    let edge = Window::below(world, condition, 4 * FEW_STEPS).edge;
    edge.iter()
        .any(|&term| world.node(term).is_float_arithmetic())
}

/// True for a product or a quotient that is hard for bit-blasting.
pub fn is_product(world: &World, term: Term) -> bool {
    match world.node(term) {
        _ if world.width(term) <= 8 => false,
        Node::Binary(BinaryOp::Multiply, _, factor) => {
            let ones = |value: u128| {
                value
                    .count_ones()
                    .min(world.width(term) - value.count_ones())
            };
            world
                .as_constant(factor)
                .is_none_or(|by| ones(by) > MAX_ONES)
        }
        Node::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..) => true,
        _ => false,
    }
}

/// True for the upper part of such a product, or of a sum that has one.
pub fn is_high_product(world: &World, term: Term) -> bool {
    match world.node(term) {
        Node::Binary(BinaryOp::Concat, zeros, low) if world.is_constant(zeros, 0u8) => {
            is_high_product(world, low)
        }
        Node::Slice(whole, 1..) => match world.node(whole) {
            Node::Binary(BinaryOp::Add, a, b) => is_product(world, a) || is_product(world, b),
            _ => is_product(world, whole),
        },
        _ => false,
    }
}

fn is_opaque(world: &World, term: Term) -> bool {
    world.application(term).is_some()
        || world.sealed.contains(&term)
        || world.is_crossing(term)
        || world.node(term).is_float_arithmetic()
        || is_product(world, term)
}

fn only_moves_bits(node: Node) -> bool {
    matches!(
        node,
        Node::Slice(..) | Node::SignExtend(_) | Node::Binary(BinaryOp::Concat, ..)
    )
}
