//! Polynomials modulo a power of two, over atoms that are integers: the values of terms, and
//! quotients of polynomials by powers of two, rounded down.
//!
//! Quotients are kept in a normal form, so that a carry that one instruction takes out of a sum
//! cancels against the one that another puts in.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sassure_lang::ir::{Term, mask, sign_extend};

/// A quotient's divisor has at most this many bits, so that its coefficients can be negated.
const MAX_SHIFT: u32 = 126;
/// The monomial with no atoms.
const ONE: MonomialId = MonomialId(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct MonomialId(usize);

/// Monomials in order, each with a coefficient other than zero. Arithmetic wraps at 128 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(Arc<[(MonomialId, u128)]>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Atom {
    /// A term's value without a sign.
    Value(Term),
    /// The dividend's coefficients are exact, in two's complement.
    Quotient { dividend: Polynomial, shift: u32 },
}

/// The least and the greatest value.
#[derive(Clone, Copy)]
struct Interval(i128, i128);

/// The atoms and the monomials that polynomials are made of.
#[derive(Clone)]
pub struct Algebra {
    atoms: IndexSet<Atom, FxBuildHasher>,
    /// For each atom, unless its ends are too large.
    ranges: Vec<Option<Interval>>,
    /// Each has the indices of its atoms, in order.
    monomials: IndexSet<Vec<usize>, FxBuildHasher>,
}

impl Polynomial {
    pub fn constant(value: u128) -> Polynomial {
        Polynomial::of([(ONE, value)])
    }

    pub fn as_constant(&self) -> Option<u128> {
        match *self.0 {
            [] => Some(0),
            [(ONE, value)] => Some(value),
            _ => None,
        }
    }

    pub fn constant_part(&self) -> u128 {
        match *self.0 {
            [(ONE, value), ..] => value,
            _ => 0,
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn plus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::of(self.0.iter().chain(&*other.0).copied())
    }

    pub fn minus(&self, other: &Polynomial) -> Polynomial {
        self.plus(&other.scaled(u128::MAX))
    }

    pub fn scaled(&self, factor: u128) -> Polynomial {
        self.map(|coefficient| coefficient.wrapping_mul(factor))
    }

    pub fn shifted(&self, bits: u32) -> Polynomial {
        self.scaled(1u128.unbounded_shl(bits))
    }

    /// The one polynomial of its class modulo 2^bits whose coefficients are below that.
    pub fn modulo(&self, bits: u32) -> Polynomial {
        self.map(|coefficient| coefficient & mask(bits))
    }

    fn map(&self, change: impl Fn(u128) -> u128) -> Polynomial {
        let parts = self.0.iter();
        let changed = parts.map(|&(monomial, coefficient)| (monomial, change(coefficient)));
        Polynomial(changed.filter(|&(_, new)| new != 0).collect())
    }

    fn of(parts: impl IntoIterator<Item = (MonomialId, u128)>) -> Polynomial {
        let mut parts: Vec<(MonomialId, u128)> = parts.into_iter().collect();
        parts.sort_by_key(|&(monomial, _)| monomial);
        parts.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            if is_same {
                earlier.1 = earlier.1.wrapping_add(later.1);
            }
            is_same
        });
        parts.retain(|&(_, coefficient)| coefficient != 0);
        Polynomial(parts.into())
    }

    /// All but the constant.
    fn variable_parts(&self) -> impl Iterator<Item = (MonomialId, u128)> {
        let parts = self.0.iter().copied();
        parts.filter(|&(monomial, _)| monomial != ONE)
    }

    /// A `whole` and a `rest` such that this is `whole * 2^shift + rest`. The rest has coefficients
    /// as near to zero as can be, and a constant from zero up.
    fn divided(&self, shift: u32) -> (Polynomial, Polynomial) {
        let rest = Polynomial::of(self.0.iter().map(|&(monomial, coefficient)| {
            let low = coefficient & mask(shift);
            if monomial == ONE || low == 1 << (shift - 1) {
                (monomial, low)
            } else {
                (monomial, sign_extend(low, shift) as u128)
            }
        }));
        (self.minus(&rest).shifted_right(shift), rest)
    }

    /// Each coefficient is divided on its own, with its sign.
    fn shifted_right(&self, bits: u32) -> Polynomial {
        self.map(|coefficient| (coefficient as i128 >> bits) as u128)
    }
}

impl Algebra {
    pub fn new() -> Algebra {
        Algebra {
            atoms: IndexSet::default(),
            ranges: Vec::new(),
            monomials: [Vec::new()].into_iter().collect(),
        }
    }

    /// The unsigned value of a term, which is at most `greatest`.
    pub fn value_of(&mut self, term: Term, greatest: u128) -> Polynomial {
        let range = i128::try_from(greatest).ok().map(|high| Interval(0, high));
        self.atom(Atom::Value(term), range)
    }

    pub fn product(&mut self, left: &Polynomial, right: &Polynomial) -> Polynomial {
        let mut parts = Vec::new();
        for &(a, a_times) in &*left.0 {
            for &(b, b_times) in &*right.0 {
                let mut atoms = [&self.monomials[a.0][..], &self.monomials[b.0]].concat();
                atoms.sort_unstable();
                parts.push((self.monomial(atoms), a_times.wrapping_mul(b_times)));
            }
        }
        Polynomial::of(parts)
    }

    /// The quotient by 2^shift, rounded down. If the dividend is right modulo 2^n, this is right
    /// modulo 2^(n - shift). `None` if the divisor is too large.
    pub fn quotient(&mut self, dividend: &Polynomial, shift: u32) -> Option<Polynomial> {
        if shift == 0 {
            return Some(dividend.clone());
        }
        if shift > MAX_SHIFT {
            return None;
        }
        let (whole, rest) = dividend.divided(shift);
        Some(whole.plus(&self.quotient_of_rest(rest, shift)?))
    }

    /// The remainder by 2^bits, from zero up. It is exact, whatever the dividend is above that.
    pub fn remainder(&mut self, dividend: &Polynomial, bits: u32) -> Option<Polynomial> {
        if bits > MAX_SHIFT {
            return None;
        }
        let (_, rest) = dividend.divided(bits);
        let excess = self.quotient_of_rest(rest.clone(), bits)?;
        Some(rest.minus(&excess.shifted(bits)))
    }

    /// The exact quotient of a polynomial that has no multiples of the divisor left.
    fn quotient_of_rest(&mut self, rest: Polynomial, shift: u32) -> Option<Polynomial> {
        let range = self.range(&rest);
        let range = range.map(|Interval(low, high)| Interval(low >> shift, high >> shift));
        if let Some(Interval(low, high)) = range
            && low == high
        {
            return Some(Polynomial::constant(low as u128));
        }

        let zeros = rest.variable_parts().map(|part| part.1.trailing_zeros());
        let common = zeros.min().unwrap_or(0);
        if common > 0 {
            return self.quotient(&rest.shifted_right(common), shift - common);
        }
        if let Some((flat, flat_shift)) = self.flattened(&rest, shift) {
            return self.quotient(&flat, flat_shift);
        }

        // floor(p / d) = -1 - floor((-1 - p) / d), so only one of the two need be an atom.
        let half = 1 << (shift - 1);
        let leading = rest.variable_parts().find(|part| part.1 != half);
        if leading.is_some_and(|(_, coefficient)| (coefficient as i128) < 0) {
            let minus_one = Polynomial::constant(u128::MAX);
            let opposite = self.quotient(&minus_one.minus(&rest), shift)?;
            return Some(minus_one.minus(&opposite));
        }
        let dividend = rest;
        Some(self.atom(Atom::Quotient { dividend, shift }, range))
    }

    /// floor((floor(q / e) + r) / d) = floor((q + e r) / d e). It gives that dividend, and the
    /// bits of that divisor.
    fn flattened(&self, rest: &Polynomial, shift: u32) -> Option<(Polynomial, u32)> {
        rest.variable_parts().find_map(|(monomial, coefficient)| {
            let &[atom] = &self.monomials[monomial.0][..] else {
                return None;
            };
            let Atom::Quotient {
                dividend,
                shift: inner,
            } = &self.atoms[atom]
            else {
                return None;
            };
            let signed = match coefficient as i128 {
                _ if shift + inner >= MAX_SHIFT => return None,
                1 => dividend.clone(),
                -1 => Polynomial::constant(mask(*inner)).minus(dividend),
                _ => return None,
            };
            let others = rest.minus(&Polynomial::of([(monomial, coefficient)]));
            Some((signed.plus(&others.shifted(*inner)), shift + inner))
        })
    }

    fn range(&self, polynomial: &Polynomial) -> Option<Interval> {
        let mut sum = Interval(0, 0);
        for &(monomial, coefficient) in &*polynomial.0 {
            let mut part = Interval(coefficient as i128, coefficient as i128);
            for &atom in &self.monomials[monomial.0] {
                part = part.times(self.ranges[atom]?)?;
            }
            sum = Interval(sum.0.checked_add(part.0)?, sum.1.checked_add(part.1)?);
        }
        Some(sum)
    }

    fn atom(&mut self, atom: Atom, range: Option<Interval>) -> Polynomial {
        let (index, is_new) = self.atoms.insert_full(atom);
        if is_new {
            self.ranges.push(range);
        }
        Polynomial::of([(self.monomial(vec![index]), 1)])
    }

    fn monomial(&mut self, atoms: Vec<usize>) -> MonomialId {
        MonomialId(self.monomials.insert_full(atoms).0)
    }
}

impl Interval {
    fn times(self, other: Interval) -> Option<Interval> {
        let mut corners = [
            self.0.checked_mul(other.0)?,
            self.0.checked_mul(other.1)?,
            self.1.checked_mul(other.0)?,
            self.1.checked_mul(other.1)?,
        ];
        corners.sort_unstable();
        Some(Interval(corners[0], corners[3]))
    }
}

#[cfg(test)]
impl Algebra {
    /// The polynomial's exact value, given that of each term.
    pub fn evaluate(&self, polynomial: &Polynomial, values: &[u128]) -> num_bigint::BigInt {
        let atom = |&index: &usize| match &self.atoms[index] {
            Atom::Value(term) => values[term.index()].into(),
            Atom::Quotient { dividend, shift } => self.evaluate(dividend, values) >> shift,
        };
        let part = |&(monomial, coefficient): &(MonomialId, u128)| {
            let atoms = self.monomials[monomial.0].iter().map(atom);
            atoms.product::<num_bigint::BigInt>() * coefficient as i128
        };
        polynomial.0.iter().map(part).sum()
    }
}
