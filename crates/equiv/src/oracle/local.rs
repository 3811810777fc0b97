//! Compares two values as polynomials in the words that they share, whatever those are made of.
//! A product that one side takes whole and the other in words then has one normal form.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Builder, Node, Term, mask};

use super::paths::Oracle;
use super::window::Window;
use crate::terms::path::Path;
use crate::terms::ring::Ring;
use crate::terms::world::World;

const WORD_BITS: u32 = 32;
/// Each sign that is tested doubles the work.
const MAX_SIGNS: usize = 3;
/// As many rounds as a loop is ever unrolled by.
const MAX_SUMS: u32 = 64;

impl Oracle {
    /// It has been assumed that, with signs, the parts add up to the sum on the path.
    pub fn note_exact_sum(&mut self, path: &Path, sum: Term, parts: [Term; 2]) {
        self.exact_sums.insert(sum, (path.clone(), parts));
    }

    /// True if it takes no solver to see that the two are equal on the path.
    pub fn are_plainly_equal(&self, world: &mut World, path: &Path, a: Term, b: Term) -> bool {
        if world.distance(a, b) == Some(0) {
            return true;
        }
        let is_arithmetic = |term| world.node(term).is_arithmetic();
        let window = (is_arithmetic(a) && is_arithmetic(b)).then(|| Window::between(world, a, b));
        let window = window.flatten();
        window.is_some_and(|window| self.are_one_polynomial(world, path, &window, [a, b]))
    }

    /// True if the two are one polynomial in the unknowns, given the bits of those that are zero.
    pub(super) fn agree_given_zeros(&self, world: &World, path: &Path, pair: [Term; 2]) -> bool {
        if self.zeros.is_empty() {
            return false;
        }
        let is_edge = |term| {
            world.application(term).is_some()
                || !world.node(term).is_arithmetic()
                || self.zeros.contains_key(&term)
        };
        self.are_one_polynomial(world, path, &Window::down_to(world, &pair, is_edge), pair)
    }

    /// True if the two have products or exact sums, and one polynomial for each sign of the shared words whose
    /// signs are tested.
    pub(super) fn are_one_polynomial(
        &self,
        world: &World,
        path: &Path,
        window: &Window,
        pair: [Term; 2],
    ) -> bool {
        let parts_of = |sum: Term| {
            let (on, parts) = self.exact_sums.get(&sum)?;
            path.is_within(world, on).then_some(*parts)
        };
        if !window.has_products(world) && !window.terms().any(|term| parts_of(term).is_some()) {
            return false;
        }
        let tested =
            |&term: &Term| tested_for_sign(world, term).filter(|word| window.edge.contains(word));
        let mut signed: Vec<Term> = window.inside.iter().filter_map(tested).collect();
        signed.sort_unstable();
        signed.dedup();
        if signed.len() > MAX_SIGNS {
            signed.clear();
        }
        (0..1 << signed.len()).all(|case: u32| {
            let signs = signed.iter().enumerate();
            let mut copier = Copier {
                world,
                window,
                zeros: &|term| {
                    self.zeros_of(world, path, term)
                        | !world.possible_ones(term) & mask(world.width(term))
                },
                parts_of: &parts_of,
                signs: signs
                    .map(|(nth, &word)| (word, case >> nth & 1 == 1))
                    .collect(),
                terms: Builder::default(),
                copies: FxHashMap::default(),
            };
            let [a, b] = pair.map(|term| copier.copy(term));
            let mut ring = Ring::new();
            ring.form(&copier.terms, a) == ring.form(&copier.terms, b)
        })
    }
}

/// Copies the inside of a window, with variables for the words at its edge.
struct Copier<'a> {
    world: &'a World,
    window: &'a Window,
    /// The bits of a term that are known to be zero.
    zeros: &'a dyn Fn(Term) -> u128,
    /// The parts of a sum that does not overflow.
    parts_of: &'a dyn Fn(Term) -> Option<[Term; 2]>,
    /// For some terms of the edge, true if they are negative.
    signs: FxHashMap<Term, bool>,
    terms: Builder,
    copies: FxHashMap<Term, Term>,
}

impl Copier<'_> {
    fn copy(&mut self, term: Term) -> Term {
        if let Some(&copy) = self.copies.get(&term) {
            return copy;
        }
        let width = self.world.width(term);
        let sign = tested_for_sign(self.world, term).and_then(|word| self.signs.get(&word));
        let copy = if let Some(&is_negative) = sign {
            self.terms.boolean(is_negative)
        } else if let Node::SignExtend(narrow) = self.world.node(term) {
            self.extended(narrow, width, MAX_SUMS)
        } else if self.window.inside.contains(&term) || self.world.as_constant(term).is_some() {
            let node = self.world.node(term).map(|operand| self.copy(operand));
            self.terms.add(node, width)
        } else if let Some(&is_negative) = self.signs.get(&term) {
            let sign = self.terms.boolean(is_negative);
            let rest = self.words(width - 1, (self.zeros)(term));
            self.terms.concat(sign, rest)
        } else {
            self.words(width, (self.zeros)(term))
        };
        self.copies.insert(term, copy);
        copy
    }

    /// The term with its sign extended. At most `sums` are taken apart, one within another.
    fn extended(&mut self, term: Term, width: u32, sums: u32) -> Term {
        if let Some(parts) = (self.parts_of)(term).filter(|_| sums > 0) {
            let [value, step] = [(parts[0], sums - 1), (parts[1], 0)]
                .map(|(part, sums)| self.extended(part, width, sums));
            return self.terms.binary(BinaryOp::Add, value, step);
        }
        let narrow = self.copy(term);
        self.terms.resize_signed(narrow, width)
    }

    /// A new value with these zeros, and a variable for each run of its other bits in a word.
    fn words(&mut self, width: u32, zeros: u128) -> Term {
        let low = if zeros & 1 == 1 {
            self.terms.constant(0, zeros.trailing_ones().min(width))
        } else {
            let bits = zeros.trailing_zeros().min(WORD_BITS).min(width);
            self.terms.add(Node::Var(self.terms.len()), bits)
        };
        let low_width = self.terms.width(low);
        if low_width == width {
            return low;
        }
        let high = self.words(width - low_width, zeros >> low_width);
        self.terms.concat(high, low)
    }
}

/// The `x` of `x < 0`, with a sign.
fn tested_for_sign(world: &World, term: Term) -> Option<Term> {
    match world.node(term) {
        Node::Binary(BinaryOp::LessSigned, x, limit)
            if world.as_constant(limit) == Some(0) && world.width(x) > 1 =>
        {
            Some(x)
        }
        _ => None,
    }
}
