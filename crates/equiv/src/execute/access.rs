//! A load or a store, and an alias analysis that tells from the shape of two addresses whether the
//! accesses of two lanes can meet.

use rustc_hash::FxHashSet;
use sassure_lang::ir::{BinaryOp, Node, Space, Term};

use super::memory::{Displaced, without_zeros};
use super::strand::Strand;
use crate::terms::path::Path;
use crate::terms::world::{Unknown, World};

/// How far into an address its stride is looked for.
const MAX_DEPTH: u32 = 12;

#[derive(Clone)]
pub struct Access {
    /// The instruction's.
    pub index: usize,
    pub path: Path,
    /// The path, as a term.
    pub when: Term,
    pub space: Space,
    pub address: Term,
    /// Where that is in the model of memory, which both programs lay out alike.
    pub location: Term,
    pub bytes: u32,
    pub is_store: bool,
    /// True if the program promises that nothing stores there.
    pub is_unchanging: bool,
    /// True if a store or an event may have come before it.
    pub follows_a_change: bool,
    pub strand: Strand,
}

impl Access {
    /// True if, in one lane, this reaches only bytes that `outer` does.
    pub fn lies_within(&self, world: &World, outer: &Access) -> bool {
        let room = i64::from(outer.bytes) - i64::from(self.bytes);
        let distance = outer.distance_to(world, self);
        distance.is_some_and(|bytes| (0..=room).contains(&bytes))
    }

    /// True if no byte that this reaches in one lane is reached by the other in any lane.
    ///
    /// A listing does not show how its starting registers differ between lanes. An address that is
    /// made of those alone is taken to be the start of the lane's own memory.
    pub fn is_disjoint_from(&self, world: &mut World, other: &Access) -> bool {
        let Some(distance) = self.distance_to(world, other) else {
            return false;
        };
        let lower = if distance < 0 { other } else { self };
        let upper = if distance < 0 { self } else { other };
        let distance = distance.unsigned_abs();
        if distance < lower.bytes.into() {
            return false;
        }
        let base = self.displaced(world).base;
        let span = u128::from(distance) + u128::from(upper.bytes);
        span <= 1 << stride_bits(world, base, MAX_DEPTH) || is_made_of_registers(world, base)
    }

    /// How many bytes after this one the other starts, if that is constant.
    fn distance_to(&self, world: &World, other: &Access) -> Option<i64> {
        let from = self.displaced(world);
        let to = other.displaced(world);
        if let Some(from) = world.as_constant(from.base)
            && let Some(to) = world.as_constant(to.base)
        {
            return Some(to.wrapping_sub(from) as i64);
        }
        let spare_bits = u64::BITS - world.width(from.base);
        let wrapped = to.offset.wrapping_sub(from.offset) as i64;
        (from.base == to.base).then(|| wrapped << spare_bits >> spare_bits)
    }

    fn displaced(&self, world: &World) -> Displaced {
        Displaced::of(world, without_zeros(world, self.address))
    }
}

fn is_made_of_registers(world: &World, address: Term) -> bool {
    let mut seen = FxHashSet::default();
    let mut parts = vec![address];
    while let Some(part) = parts.pop() {
        match world.unknown_of(part) {
            Some(Unknown::Register(_)) => {}
            Some(_) => return false,
            None if seen.insert(part) => {
                let node = world.node(part);
                node.for_each_operand(|operand| parts.push(operand));
            }
            None => {}
        }
    }
    true
}

/// How many of the term's low bits all lanes surely agree on.
fn stride_bits(world: &mut World, term: Term, depth: u32) -> u32 {
    use BinaryOp::*;
    let width = world.width(term);
    if !world.varies(term) {
        return width;
    }
    let Some(depth) = depth.checked_sub(1) else {
        return 0;
    };
    let bits = match world.node(term) {
        Node::Binary(Multiply, a, b) if let Some(factor) = world.as_constant(b) => {
            stride_bits(world, a, depth) + factor.trailing_zeros()
        }
        Node::Binary(Add | Subtract | Multiply | Or | Xor, a, b) => {
            stride_bits(world, a, depth).min(stride_bits(world, b, depth))
        }
        Node::Binary(Concat, high, low) => {
            let low_bits = stride_bits(world, low, depth);
            if low_bits == world.width(low) {
                low_bits + stride_bits(world, high, depth)
            } else {
                low_bits
            }
        }
        Node::Slice(whole, low) => stride_bits(world, whole, depth).saturating_sub(low),
        Node::SignExtend(narrow) => stride_bits(world, narrow, depth),
        _ => 0,
    };
    bits.min(width)
}
