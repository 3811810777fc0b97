//! Finds the float products that a compiler may fuse into a sum, by matching the shapes of terms.

use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Looseness, Node, Term, Terms};

use crate::terms::world::World;

/// True if a behaviour with these terms lets the compiler fuse.
pub fn may_fuse(terms: &Terms) -> bool {
    let is_fusable = |term| matches!(terms.node(term), Node::Loose(Looseness::Fusable, _));
    terms.iter().any(is_fusable)
}

/// True if the term is a product that a later sum may be fused with, or the negation of one.
pub fn is_pending(world: &World, term: Term) -> bool {
    match world.node(term) {
        Node::Binary(BinaryOp::Xor, inner, _) => is_pending(world, inner),
        Node::Loose(Looseness::Fusable, result) => {
            let unflushed = match world.node(result) {
                Node::Select(_, _, unflushed) => unflushed,
                _ => result,
            };
            matches!(
                world.node(unflushed),
                Node::Loose(Looseness::AnyNan(_), product)
                    if matches!(world.node(product), Node::Float(FloatOp::Multiply, ..))
            )
        }
        _ => false,
    }
}

/// `x`, if the term has the shape of an instruction's flush of a subnormal `x` to zero.
pub fn without_flush(terms: &Terms, format: FloatFormat, term: Term) -> Option<Term> {
    let Node::Select(_, zero, x) = terms.node(term) else {
        return None;
    };
    let Node::Binary(BinaryOp::And, signed, bit) = terms.node(zero) else {
        return None;
    };
    let keeps_sign = terms.as_constant(bit) == Some(format.sign_bit().into());
    (signed == x && keeps_sign).then_some(x)
}

/// The factors of a fusable product, seen through changes of sign, and through a flush if
/// `is_flushed`.
pub fn factors(
    world: &mut World,
    format: FloatFormat,
    term: Term,
    is_flushed: bool,
) -> Option<[Term; 2]> {
    match world.node(term) {
        Node::Binary(BinaryOp::Xor, inner, bit) if world.is_constant(bit, format.sign_bit()) => {
            let [a, b] = factors(world, format, inner, is_flushed)?;
            Some([world.binary(BinaryOp::Xor, a, bit), b])
        }
        Node::Loose(Looseness::AnyNan(_), inner) => factors(world, format, inner, is_flushed),
        Node::Loose(Looseness::Fusable, mut result) => {
            if is_flushed {
                result = without_flush(world, format, result)?;
            }
            let Node::Loose(Looseness::AnyNan(_), product) = world.node(result) else {
                return None;
            };
            match world.node(product) {
                Node::Float(FloatOp::Multiply, own, [a, b, _], _) if own == format => Some([a, b]),
                _ => None,
            }
        }
        _ => None,
    }
}
