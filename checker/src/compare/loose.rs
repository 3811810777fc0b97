//! Results that the spec leaves open.
//!
//! In machine code such a result may be anything, so it gets unknown noise. In the PTX of a validation the
//! compiler may choose it, so it keeps its `Node::Loose` until the sweep finds what was chosen.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Input, Looseness, Node, Term, mask};

use super::rewrite;
use super::step::Step;
use super::world::{Unknown, World};

impl Step<'_, '_> {
    pub fn loose(&mut self, term: Term, looseness: Looseness, inner: Term) -> Term {
        let value = self.value(inner);
        self.inexact(term, looseness, value)
    }

    /// `term` is the behaviour's, for which the spec gives `value`.
    pub fn inexact(&mut self, term: Term, looseness: Looseness, value: Term) -> Term {
        let width = self.executor.world.width(value);
        self.executor.world.has_loose_nans |= matches!(looseness, Looseness::AnyNan(_));
        if self.executor.setting.is_source {
            self.executor.run.landmarks.push(value);
            return self.executor.world.add(Node::Loose(looseness, value), width);
        }
        if looseness == Looseness::Fusable {
            return value;
        }
        let (noise, world) = (self.noise(term, looseness, width), &mut *self.executor.world);
        let mut actual = world.binary(BinaryOp::Xor, value, noise);
        if let Looseness::AnyNan(format) = looseness {
            let nans = [value, actual].map(|of| world.is_nan(format, of));
            let both = world.all(nans);
            actual = world.select(both, actual, value);
        }
        self.executor.run.landmarks.extend([value, actual]);
        self.executor.run.inexact.push((looseness, value, actual));
        actual
    }

    /// Some function of all that the instruction reads, whichever registers that is in.
    fn noise(&mut self, term: Term, looseness: Looseness, width: u32) -> Term {
        let (terms, mut digests, mut reads) = (&self.behaviour.terms, FxHashMap::default(), Vec::new());
        let lane = self.executor.world.lane;
        let mut cone = terms.cone([term]);
        if matches!(looseness, Looseness::Unspecified) {
            let read = |other: &Term| *other < term && matches!(terms.node(*other), Node::Register(..));
            cone = terms.cone(terms.iter().filter(read).chain([term]));
        }
        for &part in &cone {
            let mut operands = Vec::new();
            let shape = match terms.node(part) {
                Node::Register(..) | Node::Outcome(_) => {
                    reads.push(self.value(part));
                    Node::Var(reads.len())
                }
                node => {
                    if let Node::Input(_) = node {
                        reads.push(self.value(part));
                    }
                    if let Node::Gather(..) | Node::Input(Input::Active) = node {
                        reads.push(lane);
                    }
                    node.map(|operand| {
                        operands.push(digests[&operand]);
                        lane
                    })
                }
            };
            digests.insert(part, FxBuildHasher.hash_one((shape, terms.width(part), operands)));
        }
        let (world, setting) = (&mut *self.executor.world, self.executor.setting);
        let form = setting.program.code.entries[self.state.index].instruction.as_ref().ok();
        let mnemonic = form.and_then(|one| setting.program.code.codec.form(one).name.split('/').next());
        let identity = format!("{} {mnemonic:?} {}", setting.isa().name, digests[&term]);
        let is_approximation = matches!(looseness, Looseness::Approximate(_));
        let function = |link: usize| {
            let hash = blake3::hash(format!("{identity} {link}").as_bytes());
            Unknown::Noise {
                digest: u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at])),
                is_approximation,
            }
        };
        // A chain of functions of two arguments can be any function on the few points that a proof has.
        let (mut summary, mut link) = (world.constant(0, 64), 0);
        for read in reads {
            for low in (0..world.width(read)).step_by(64) {
                let piece = world.width(read).min(low + 64) - low;
                let piece = world.slice(read, low, piece);
                let argument = world.concat(summary, piece);
                link += 1;
                summary = world.at(function(link), argument, 64);
            }
        }
        world.at(function(0), summary, width)
    }

    /// A node whose operands are in place.
    pub fn arithmetic(&mut self, node: Node, width: u32) -> Term {
        let (world, run) = (&mut *self.executor.world, &mut self.executor.run);
        let mut value = rewrite::integer(world, node, width);
        match node {
            Node::Binary(BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder, a, b) => {
                run.landmarks.extend([a, b])
            }
            // Compilers load constants with float instructions.
            Node::Float(op, format, operands, rounding)
                if let Some(constant) = rewrite::folded(world, op, format, operands, rounding)
                    && !self.executor.setting.is_source =>
            {
                return constant;
            }
            Node::Float(op, format, operands, rounding) if !op.is_comparison() => {
                run.landmarks.extend(operands.into_iter().chain([value]));
                let Some(result) = op.result_format(format).filter(|_| self.executor.setting.is_source)
                else {
                    return value;
                };
                let may_fuse =
                    |term| matches!(self.behaviour.terms.node(term), Node::Loose(Looseness::Fusable, _));
                if op == FloatOp::Add && self.behaviour.terms.iter().any(may_fuse) {
                    for [product, addend] in [[operands[0], operands[1]], [operands[1], operands[0]]] {
                        let Some([a, b]) = factors(world, format, product, false) else { continue };
                        let fused = world
                            .add(Node::Float(FloatOp::MultiplyAdd, format, [a, b, addend], rounding), width);
                        let choice = Unknown::Fused(world.len());
                        let is_fused = world.common(choice, 1);
                        value = world.select(is_fused, fused, value);
                    }
                }
                world.has_loose_nans = true;
                value = world.add(Node::Loose(Looseness::AnyNan(result), value), width);
            }
            _ => {}
        }
        value
    }
}

/// Those of a fusable product, seen through changes of sign and flushing.
fn factors(world: &mut World, format: FloatFormat, term: Term, is_fusable: bool) -> Option<[Term; 2]> {
    let sign = Some(format.sign_bit().into());
    match world.node(term) {
        Node::Float(FloatOp::Multiply, of, [a, b, _], _) if is_fusable && of == format => Some([a, b]),
        Node::Loose(Looseness::Fusable, inner) => factors(world, format, inner, true),
        Node::Loose(Looseness::AnyNan(_), inner) => factors(world, format, inner, is_fusable),
        Node::Binary(BinaryOp::Xor, inner, bit) if world.as_constant(bit) == sign => {
            let [a, b] = factors(world, format, inner, is_fusable)?;
            Some([world.binary(BinaryOp::Xor, a, bit), b])
        }
        Node::Select(_, zero, inner) if matches!(world.node(zero), Node::Binary(BinaryOp::And, of, bit) if of == inner && world.as_constant(bit) == sign) => {
            factors(world, format, inner, is_fusable)
        }
        _ => None,
    }
}

/// The bits of a term of the source that are an unspecified result, moved about and no more.
pub fn open_bits(world: &mut World, term: Term, done: &mut FxHashMap<Term, Term>) -> Term {
    if let Some(&bits) = done.get(&term) {
        return bits;
    }
    let width = world.width(term);
    let bits = match world.node(term) {
        Node::Loose(Looseness::Unspecified, _) => world.constant(mask(width), width),
        Node::Select(test, a, b) => {
            let [a, b] = [a, b].map(|arm| open_bits(world, arm, done));
            world.select(test, a, b)
        }
        node @ (Node::Slice(..) | Node::SignExtend(_) | Node::Binary(BinaryOp::Concat, ..)) => {
            let node = node.map(|operand| open_bits(world, operand, done));
            world.add(node, width)
        }
        _ => world.constant(0, width),
    };
    done.insert(term, bits);
    bits
}
