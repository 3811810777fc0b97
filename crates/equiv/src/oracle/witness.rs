//! One value for every unknown, for a single lane. Most are drawn from a seed, and a solver's model
//! fixes the others.
//!
//! What crosses lanes is a stand-in: some function of its operands. No proof rests on a witness.

use std::hash::BuildHasher;
use std::mem::discriminant;
use std::rc::Rc;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sassure_lang::ir::{BinaryOp, FloatOp, Input, LANES, Node, Rounding, Term, mask};
use sassure_semantics::float;

use crate::terms::extremum;
use crate::terms::path::{Literal, Path};
use crate::terms::values::{Style, draw, is_nan};
use crate::terms::world::{Assignment, Unknown, World};

const BLOCKS: [[u128; 3]; 4] = [[256, 1, 1], [16, 16, 1], [32, 8, 2], [64, 2, 1]];
const POINTER_ALIGNMENT: u128 = 16;
const GRID: [u128; 3] = [37, 11, 5];

#[derive(Clone)]
pub struct Witness {
    seed: u64,
    /// The offsets of the parameters that may be pointers.
    pointers: Rc<[u64]>,
    /// False if some term has another value than its operands give it.
    pub is_exact: bool,
    /// True if the hardware gives each result just as the spec does.
    is_quiet: bool,
    abstraction: Option<Abstraction>,
    /// The conditions that it has been made to meet. Elsewhere they would set it at odds with itself.
    forced: Vec<Literal>,
    fixed_terms: FxHashMap<Term, u128>,
    /// By a digest of an operation and its operands' values, so that equal ones stay equal.
    fixed_results: FxHashMap<u64, u128>,
    values: FxHashMap<Term, u128>,
}

/// What a witness takes for just some function, as the solver does.
#[derive(Clone, Copy)]
pub enum Abstraction {
    Extrema,
    /// Those, and sums and products of floats, by this seed.
    Arithmetic(u64),
}

impl Witness {
    pub fn new(seed: u64, pointers: Rc<[u64]>) -> Witness {
        Witness {
            seed,
            pointers,
            is_exact: true,
            is_quiet: false,
            abstraction: None,
            forced: Vec::new(),
            fixed_terms: FxHashMap::default(),
            fixed_results: FxHashMap::default(),
            values: FxHashMap::default(),
        }
    }

    /// A copy in which these unknowns have these values.
    pub fn with(&self, unknowns: impl IntoIterator<Item = (Term, u128)>) -> Witness {
        let mut copy = Witness {
            pointers: self.pointers.clone(),
            forced: self.forced.clone(),
            fixed_terms: self.fixed_terms.clone(),
            fixed_results: self.fixed_results.clone(),
            values: FxHashMap::default(),
            ..*self
        };
        copy.fixed_terms.extend(unknowns);
        copy
    }

    pub fn without_noise(mut self) -> Witness {
        self.is_quiet = true;
        self.values.clear();
        self
    }

    pub fn abstracted(&self, abstraction: Abstraction) -> Witness {
        Witness {
            abstraction: Some(abstraction),
            ..self.with([])
        }
    }

    /// A copy with a model's values for its unknowns, and if `is_forced` for its other terms too.
    pub fn with_model(&self, world: &World, model: &Assignment, is_forced: bool) -> Witness {
        let mut copy = self.with([]);
        for &(term, value) in model {
            let is_unknown = (world.application(term).is_some() || world.is_crossing(term))
                && !extremum::is_folded(world, term);
            if !is_unknown && (!is_forced || copy.value(world, term) == value) {
                continue;
            }
            copy.is_exact &= is_unknown;
            match copy.digest(world, term) {
                Some(digest) => copy.fixed_results.insert(digest, value),
                None => copy.fixed_terms.insert(term, value),
            };
            copy.values.insert(term, value);
        }
        copy.values.clear();
        copy
    }

    /// Has all lanes of a ballot vote as this one does. Any other unknown becomes zero.
    pub fn make_plain(&mut self, world: &World, term: Term) {
        match world.node(term) {
            Node::Ballot(_) => self.fixed_terms.remove(&term),
            _ => self.fixed_terms.insert(term, 0),
        };
        self.values.clear();
    }

    /// A copy that is on the path, whatever its values say.
    pub fn forced_onto(mut self, world: &World, path: &Path) -> Witness {
        for literal in path.literals() {
            let wanted = u128::from(literal.value);
            if self.value(world, literal.atom) != wanted {
                self.is_exact = false;
                self.fixed_terms.insert(literal.atom, wanted);
                self.forced.push(*literal);
                self.values.clear();
            }
        }
        self
    }

    pub fn is_on(&mut self, world: &World, path: &Path) -> bool {
        let mut literals = path.literals().iter();
        literals.all(|literal| (self.value(world, literal.atom) != 0) == literal.value)
    }

    /// False if it has been forced onto another path.
    pub fn can_stand_for(&self, path: &Path) -> bool {
        let is_of_the_path = |literal| path.literals().contains(literal);
        self.forced.iter().all(is_of_the_path)
    }

    pub fn meets(&mut self, world: &World, facts: &[Term]) -> bool {
        facts.iter().all(|&fact| self.value(world, fact) != 0)
    }

    pub fn value(&mut self, world: &World, term: Term) -> u128 {
        if let Some(constant) = world.as_constant(term) {
            return constant;
        }
        if let Some(&known) = self.values.get(&term) {
            return known;
        }
        let value = match self.fixed_terms.get(&term) {
            Some(&fixed) => fixed,
            None => self.evaluate(world, term) & mask(world.width(term)),
        };
        self.values.insert(term, value);
        value
    }

    fn evaluate(&mut self, world: &World, term: Term) -> u128 {
        let digest = self.digest(world, term);
        if let Some(&fixed) = digest.and_then(|digest| self.fixed_results.get(&digest)) {
            return fixed;
        }
        let width = world.width(term);
        let rng = &mut Rng::with_seed(self.seed ^ digest.unwrap_or(0));
        match world.node(term) {
            Node::Var(number) => {
                let rng = &mut Rng::with_seed(FxBuildHasher.hash_one((self.seed, number)));
                self.unknown(world.unknown(number), rng, width)
            }
            Node::Apply(number, both)
                if self.abstraction.is_none()
                    && let Unknown::Extremum(shape) = *world.unknown(number) =>
            {
                extremum::value(world, shape, self.value(world, both))
            }
            Node::Apply(number, _) => self.unknown(world.unknown(number), rng, width),
            Node::Gather(..) | Node::BlockProduct(..) => data(rng, width),
            // The other lanes are taken to do as this one does.
            Node::Ballot(test) => self.value(world, test).wrapping_neg(),
            Node::Loose(_, nominal) => self.value(world, nominal),
            Node::Select(test, a, b) => {
                let holds = self.value(world, test) != 0;
                self.value(world, if holds { a } else { b })
            }
            Node::Float(op, format, operands, rounding) => {
                let operands = operands.map(|operand| self.value(world, operand));
                let rounding = Rounding::from_bits(self.value(world, rounding));
                let result = float::apply(op, format, operands, rounding);
                match self.abstraction {
                    Some(Abstraction::Arithmetic(seed))
                        if matches!(
                            op,
                            FloatOp::Add | FloatOp::Multiply | FloatOp::MultiplyAdd
                        ) && !is_nan(format, result) =>
                    {
                        data(
                            &mut Rng::with_seed(FxBuildHasher.hash_one((seed, result))),
                            width,
                        )
                    }
                    _ => result,
                }
            }
            Node::Binary(op, a, b) => {
                let left = self.value(world, a);
                let right = self.value(world, b);
                op.apply(left, right, world.width(a), world.width(b))
            }
            node => {
                let mut operand_value = 0;
                node.for_each_operand(|operand| operand_value = self.value(world, operand));
                let value = world.apply(term, |_| operand_value);
                value.unwrap_or_else(|| unreachable!("{node:?} in a run"))
            }
        }
    }

    /// `None` unless the term is an operation that queries take for some function.
    fn digest(&mut self, world: &World, term: Term) -> Option<u64> {
        let node = world.node(term);
        let operation = match node {
            Node::Apply(number, _) => number as u64,
            Node::Float(op, format, ..) => FxBuildHasher.hash_one((op, format)),
            Node::Binary(op @ (BinaryOp::Multiply | BinaryOp::Divide), ..) => op as u64,
            Node::Gather(..) | Node::BlockProduct(..) => 0,
            _ => return None,
        };
        let mut digest =
            FxBuildHasher.hash_one((discriminant(&node), operation, world.width(term)));
        node.for_each_operand(|operand| {
            let mixed = FxBuildHasher.hash_one((digest, self.value(world, operand)));
            digest = Rng::with_seed(mixed).u64(..);
        });
        Some(digest)
    }

    fn unknown(&self, unknown: &Unknown, rng: &mut Rng, width: u32) -> u128 {
        let block = BLOCKS[self.seed as usize / 4 % BLOCKS.len()];
        // Kernels single out their first threads and their first warps.
        let threads = [block.iter().product(), LANES as u128, 1][self.seed as usize % 3];
        let thread = Rng::with_seed(self.seed).u128(..threads);
        match *unknown {
            Unknown::Lane => thread % LANES as u128,
            Unknown::Launched | Unknown::InRound(_) => 1,
            Unknown::Input(Input::Thread(axis)) => {
                thread / block[..axis].iter().product::<u128>() % block[axis]
            }
            Unknown::Input(Input::BlockDim(axis)) => block[axis] - 1,
            Unknown::Input(Input::GridDim(axis)) => GRID[axis] - 1,
            Unknown::Input(Input::Block(axis)) => rng.u128(..GRID[axis]),
            Unknown::Rounds(_) => rng.u128(..4),
            // An offset from such a pointer is likely to carry into its upper word.
            Unknown::Parameter(offset) if self.seed % 5 >= 2 && self.pointers.contains(&offset) => {
                let distance_bits = rng.u32(..24);
                (1 + rng.u128(..1 << distance_bits))
                    .next_multiple_of(POINTER_ALIGNMENT)
                    .wrapping_neg()
            }
            Unknown::Parameter(offset) if self.pointers.contains(&offset) && self.seed % 4 != 2 => {
                data(rng, width).next_multiple_of(POINTER_ALIGNMENT)
            }
            Unknown::Fused(_) => 0,
            Unknown::Noise { .. } if self.is_quiet => 0,
            Unknown::Noise {
                is_approximation: true,
                ..
            } if width < 64 => rng.u128(1..4),
            Unknown::Noise { .. } | Unknown::Probe(_) => rng.u128(..),
            _ => match self.seed % 4 {
                1 => data(rng, width) ^ rng.u128(..2) << 31,
                2 if matches!(unknown, Unknown::Parameter(_)) => Style::Small.draw(rng, width, &[]),
                3 if rng.bool() => draw(rng, width, &[]),
                _ => data(rng, width),
            },
        }
    }
}

/// Each word is a moderate float, and so also a large count.
fn data(rng: &mut Rng, width: u32) -> u128 {
    let mut value = 0;
    for _ in 0..width.div_ceil(32) {
        value = value << 32 | Style::ModerateFloat.draw(rng, 32, &[]) & mask(31);
    }
    value
}
