//! The bits of a value of the source that it leaves to the compiler.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Looseness, Node, Term, mask};

use super::world::World;

/// The answers so far.
#[derive(Default)]
pub struct OpenBits(FxHashMap<Term, Term>);

impl OpenBits {
    /// The bits of the term that are a result left open, moved about and no more.
    pub fn of(&mut self, world: &mut World, term: Term) -> Term {
        if let Some(&bits) = self.0.get(&term) {
            return bits;
        }
        let width = world.width(term);
        let bits = match world.node(term) {
            Node::Loose(Looseness::LeftOpen, _) => world.constant(mask(width), width),
            Node::Select(test, a, b) => {
                let a = self.of(world, a);
                let b = self.of(world, b);
                world.select(test, a, b)
            }
            node @ (Node::Slice(..) | Node::SignExtend(_) | Node::Binary(BinaryOp::Concat, ..)) => {
                let node = node.map(|operand| self.of(world, operand));
                world.add(node, width)
            }
            _ => world.constant(0, width),
        };
        self.0.insert(term, bits);
        bits
    }
}
