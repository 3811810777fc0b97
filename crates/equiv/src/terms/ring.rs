//! The normal form of integer arithmetic: a term of `w` bits is a polynomial modulo 2^w.
//!
//! Terms with one normal form are equal for every input, however their sums are associated, and
//! whether they are computed whole or in words with carries.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, mask};

use super::bounds::Bounds;
use super::polynomial::{Algebra, Polynomial};

/// A term with a larger polynomial is an atom.
const MAX_MONOMIALS: usize = 700;
/// The same, for the pairs of monomials in a product.
const MAX_PAIRS: usize = 256;
/// A mask with more runs of ones is not taken apart.
const MAX_RUNS: u32 = 4;

#[derive(Clone)]
pub struct Ring {
    algebra: Algebra,
    pub bounds: Bounds,
    /// By a term and a count of bits, its unsigned value modulo two to that power.
    forms: FxHashMap<(Term, u32), Polynomial>,
}

impl Ring {
    pub fn new() -> Ring {
        Ring {
            algebra: Algebra::new(),
            bounds: Bounds::default(),
            forms: FxHashMap::default(),
        }
    }

    pub fn form(&mut self, terms: &Terms, term: Term) -> Polynomial {
        self.value(terms, term, terms.width(term))
    }

    /// The term's unsigned value, modulo 2^bits.
    fn value(&mut self, terms: &Terms, term: Term, bits: u32) -> Polynomial {
        let width = terms.width(term);
        if bits < width {
            return self.form(terms, term).modulo(bits);
        }
        if let Some(known) = self.forms.get(&(term, bits)) {
            return known.clone();
        }
        let value = if bits == width || self.never_wraps(terms, term) {
            self.arithmetic(terms, term, bits)
        } else {
            None
        };
        let value = value.or_else(|| {
            let narrow = (bits > width).then(|| self.form(terms, term))?;
            self.algebra.remainder(&narrow, width)
        });
        let value = match value {
            Some(value) if value.size() <= MAX_MONOMIALS => value,
            _ => {
                let greatest = self.bounds.of(terms, term).greatest;
                self.algebra.value_of(term, greatest)
            }
        };
        let value = value.modulo(bits);
        self.forms.insert((term, bits), value.clone());
        value
    }

    /// True if `arithmetic` gives the term's exact value, and not only its class.
    fn never_wraps(&mut self, terms: &Terms, term: Term) -> bool {
        let limit = mask(terms.width(term));
        let mut greatest = |operand| self.bounds.of(terms, operand).greatest;
        let exact = match terms.node(term) {
            Node::Binary(BinaryOp::Add, a, b) => greatest(a).checked_add(greatest(b)),
            Node::Binary(BinaryOp::Multiply, a, b) => greatest(a).checked_mul(greatest(b)),
            Node::Slice(whole, low) => Some(greatest(whole) >> low),
            Node::Binary(BinaryOp::Subtract | BinaryOp::Xor, ..)
            | Node::Unary(UnaryOp::Negate, _) => None,
            _ => Some(0),
        };
        exact.is_some_and(|value| value <= limit)
    }

    /// `None` if the operation has no polynomial.
    fn arithmetic(&mut self, terms: &Terms, term: Term, bits: u32) -> Option<Polynomial> {
        let width = terms.width(term);
        Some(match terms.node(term) {
            Node::Const(value) => Polynomial::constant(value),
            Node::Unary(UnaryOp::Not, a) => {
                Polynomial::constant(mask(width)).minus(&self.value(terms, a, bits))
            }
            Node::Unary(UnaryOp::Negate, a) => self.value(terms, a, bits).scaled(u128::MAX),
            Node::Slice(whole, low) => self.upper_bits(terms, whole, low, bits)?,
            Node::SignExtend(narrow) => {
                let narrow_width = terms.width(narrow);
                let fill_bits = bits - narrow_width;
                let sign = self.upper_bits(terms, narrow, narrow_width - 1, fill_bits)?;
                let fill = sign.scaled(mask(width) ^ mask(narrow_width));
                self.value(terms, narrow, bits).plus(&fill)
            }
            Node::Select(test, a, b) if width > 1 => {
                let then = terms.as_constant(a)?;
                let otherwise = terms.as_constant(b)?;
                let gap = self.value(terms, test, bits);
                let gap = gap.scaled(then.wrapping_sub(otherwise));
                gap.plus(&Polynomial::constant(otherwise))
            }
            Node::Binary(op, a, b) => self.binary(terms, op, [a, b], bits)?,
            _ => return None,
        })
    }

    fn binary(
        &mut self,
        terms: &Terms,
        op: BinaryOp,
        [a, b]: [Term; 2],
        bits: u32,
    ) -> Option<Polynomial> {
        let width = terms.width(a);
        let both = |ring: &mut Ring| [a, b].map(|operand| ring.value(terms, operand, bits));
        Some(match (op, terms.as_constant(b)) {
            (BinaryOp::Add, _) => {
                let [left, right] = both(self);
                left.plus(&right)
            }
            (BinaryOp::Subtract, _) => {
                let [left, right] = both(self);
                left.minus(&right)
            }
            (BinaryOp::Multiply, _) => {
                let [left, right] = both(self);
                let is_small = left.size().min(right.size()) <= 1;
                if !is_small && left.size() * right.size() > MAX_PAIRS {
                    return None;
                }
                self.algebra.product(&left, &right)
            }
            (BinaryOp::Concat, _) => {
                let seam = terms.width(b);
                let high = self.value(terms, a, bits - seam);
                high.shifted(seam).plus(&self.value(terms, b, bits))
            }
            // A sum of three has a carry of up to two, which is handed on as two tests.
            (BinaryOp::Less, Some(1)) if self.bounds.of(terms, a).greatest == 2 => {
                let twos = self.upper_bits(terms, a, 1, bits)?;
                Polynomial::constant(1)
                    .plus(&twos)
                    .minus(&self.value(terms, a, bits))
            }
            (BinaryOp::And, Some(kept)) => self.masked(terms, a, kept, bits)?,
            (BinaryOp::Or | BinaryOp::Xor, _)
                if self.bounds.of(terms, a).ones & self.bounds.of(terms, b).ones == 0 =>
            {
                let [left, right] = both(self);
                left.plus(&right)
            }
            (BinaryOp::Or, Some(set)) => {
                let others = self.masked(terms, a, !set & mask(width), bits)?;
                others.plus(&Polynomial::constant(set))
            }
            _ => return None,
        })
    }

    /// The term's bits from `low` up, modulo 2^bits.
    fn upper_bits(&mut self, terms: &Terms, term: Term, low: u32, bits: u32) -> Option<Polynomial> {
        if self.bounds.of(terms, term).greatest >> low == 0 {
            return Some(Polynomial::default());
        }
        if low + bits > u128::BITS {
            return None;
        }
        let whole = self.value(terms, term, low + bits);
        self.algebra.quotient(&whole, low)
    }

    /// The term with only the bits that are `kept`, as a sum of its fields.
    fn masked(&mut self, terms: &Terms, term: Term, kept: u128, bits: u32) -> Option<Polynomial> {
        // Bits that are always zero may as well be kept, if that is all that the mask clears.
        let possible = self.bounds.of(terms, term).ones;
        if possible & !kept == 0 {
            return Some(self.value(terms, term, bits));
        }
        if (kept & !(kept << 1)).count_ones() > MAX_RUNS {
            return None;
        }
        let whole = self.form(terms, term);
        let mut sum = Polynomial::default();
        let mut rest = kept & possible;
        while rest != 0 {
            let low = rest.trailing_zeros();
            let end = low + (kept >> low).trailing_ones();
            sum = sum.plus(&self.algebra.remainder(&whole, end)?);
            if low > 0 {
                sum = sum.minus(&self.algebra.remainder(&whole, low)?);
            }
            rest &= !mask(end);
        }
        Some(sum)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use num_bigint::BigInt;
    use sassure_checker::Model;
    use sassure_lang::ir::Builder;

    use super::*;
    use crate::terms::values::draw;

    const WIDTHS: [u32; 10] = [1, 2, 8, 16, 31, 32, 34, 64, 66, 128];

    /// One more term of the kinds that have polynomials, made of earlier ones.
    fn grow(terms: &mut Builder, rng: &mut Rng) {
        use BinaryOp::*;
        let width = WIDTHS[rng.usize(..WIDTHS.len())];
        let kind = rng.usize(..12);
        let mut operand = |terms: &mut Builder, width: u32| {
            let all: Vec<Term> = terms.iter().collect();
            let term = all[rng.usize(all.len().saturating_sub(12)..all.len())];
            match rng.usize(..6) {
                0 => terms.constant(draw(rng, width, &[]), width),
                1 => terms.resize_signed(term, width),
                2 | 3 if terms.width(term) > width => {
                    terms.slice(term, rng.u32(..=terms.width(term) - width), width)
                }
                _ => terms.resize(term, width),
            }
        };
        let [a, b] = [(); 2].map(|()| operand(terms, width));
        let test = operand(terms, 1);
        match kind {
            0 => terms.unary(UnaryOp::Not, a),
            1 => terms.unary(UnaryOp::Negate, a),
            2 => terms.select(test, a, b),
            3 if width <= 64 => terms.concat(a, b),
            4 => terms.binary_constant(Less, a, 1),
            kind => terms.binary([Add, Subtract, Multiply, And, Or, Xor, Add][kind % 7], a, b),
        };
    }

    #[test]
    fn a_normal_form_has_the_value_of_its_term() {
        for seed in 0..1500 {
            let rng = &mut Rng::with_seed(seed);
            let mut terms = Builder::default();
            let leaves = [0, 1, 2]
                .map(|number| terms.add(Node::Var(number), WIDTHS[rng.usize(..WIDTHS.len())]));
            for _ in 0..12 {
                grow(&mut terms, rng);
            }
            let mut ring = Ring::new();
            let forms: Vec<Polynomial> = terms.iter().map(|term| ring.form(&terms, term)).collect();
            for _ in 0..6 {
                let model = leaves.map(|leaf| (leaf, draw(rng, terms.width(leaf), &[])));
                let values = Model(model.into_iter().collect()).evaluate(&terms);
                for (term, form) in terms.iter().zip(&forms) {
                    let found = ring.algebra.evaluate(form, &values)
                        & BigInt::from(mask(terms.width(term)));
                    assert_eq!(found, values[term.index()].into(), "seed {seed}");
                    let bound = ring.bounds.of(&terms, term);
                    assert!(values[term.index()] <= bound.greatest, "seed {seed}");
                    assert_eq!(values[term.index()] & !bound.ones, 0, "seed {seed}");
                }
            }
        }
    }
}
