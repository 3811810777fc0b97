//! Integer values as polynomials over atoms, with floors in a normal form, and the facts known of them.

use std::collections::BTreeSet;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, Zero};
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::Term;

use super::polynomial::{AtomId, Interval, Monomial, Polynomial};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// A term's unsigned value, of which nothing is known but its width.
    Opaque(Term),
    Floor(Polynomial, BigInt),
    /// The second if the first is at least zero, and otherwise the third.
    If(Polynomial, Polynomial, Polynomial),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub polynomial: Polynomial,
    pub range: Interval,
}

/// If all of `given` are at least zero, so is `claim`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Fact {
    pub given: Vec<Polynomial>,
    pub claim: Polynomial,
}

/// The normaliser's claim that `result` is `dividend / divisor` rounded down, for z3 to certify from the
/// atoms and facts that there were at the time.
pub struct Rewrite {
    pub dividend: Polynomial,
    pub divisor: BigInt,
    pub result: Polynomial,
    pub atoms: usize,
    pub facts: usize,
}

#[derive(Default)]
pub struct Algebra {
    pub atoms: Vec<(Atom, Interval)>,
    pub facts: Vec<Fact>,
    pub rewrites: Vec<Rewrite>,
    /// The factors of each product of two unknowns.
    pub products: Vec<[Polynomial; 2]>,
    interned: FxHashMap<Atom, AtomId>,
    stated: FxHashSet<Fact>,
}

impl Fact {
    pub fn is_about(&self, atoms: &BTreeSet<AtomId>) -> bool {
        self.given.iter().chain([&self.claim]).flat_map(Polynomial::atoms).all(|atom| atoms.contains(&atom))
    }
}

impl Value {
    pub fn constant(value: impl Into<BigInt>) -> Value {
        let value = value.into();
        Value { polynomial: Polynomial::constant(value.clone()), range: Interval::point(value) }
    }

    pub fn plus(&self, other: &Value) -> Value {
        Value { polynomial: &self.polynomial + &other.polynomial, range: self.range.plus(&other.range) }
    }

    pub fn minus(&self, other: &Value) -> Value {
        self.plus(&other.scaled(&(-1).into()))
    }

    pub fn scaled(&self, factor: &BigInt) -> Value {
        Value {
            polynomial: self.polynomial.scaled(factor),
            range: self.range.times(&Interval::point(factor.clone())),
        }
    }

    /// The two polynomials that are at least zero if the value is in `range`.
    fn margins(&self, range: &Interval) -> [Polynomial; 2] {
        let [low, high] = [&range.low, &range.high].map(|end| Polynomial::constant(end.clone()));
        [&self.polynomial - &low, &high - &self.polynomial]
    }
}

impl Algebra {
    pub fn atom(&mut self, atom: Atom, range: Interval) -> Value {
        let id = *self.interned.entry(atom.clone()).or_insert_with(|| {
            self.atoms.push((atom, range));
            self.atoms.len() - 1
        });
        Value { polynomial: Polynomial::atom(id), range: self.atoms[id].1.clone() }
    }

    pub fn state(&mut self, given: Vec<Polynomial>, claim: Polynomial) {
        let fact = Fact { given, claim };
        let is_trivial = fact.claim.is_constant() && !fact.claim.constant_term().is_negative();
        if !is_trivial && self.stated.insert(fact.clone()) {
            self.facts.push(fact);
        }
    }

    fn state_range(&mut self, value: &Value) {
        value.margins(&value.range).into_iter().for_each(|margin| self.state(Vec::new(), margin));
    }

    /// Its atoms, and those that define them.
    pub fn reached_from(&self, polynomial: &Polynomial) -> BTreeSet<AtomId> {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(polynomial.atoms()));
        while let Some(atom) = pending.pop() {
            match &self.atoms[atom].0 {
                _ if !reached.insert(atom) => {}
                Atom::Opaque(_) => {}
                Atom::Floor(dividend, _) => pending.extend(dividend.atoms()),
                Atom::If(a, b, c) => pending.extend([a, b, c].into_iter().flat_map(Polynomial::atoms)),
            }
        }
        reached
    }

    /// Whether a floor's own definition puts `rest` from 0 up to `divisor`.
    pub fn is_remainder(&self, rest: &Polynomial, divisor: &BigInt) -> bool {
        rest.atoms().any(|atom| {
            matches!(&self.atoms[atom].0, Atom::Floor(dividend, by)
                if by == divisor && *rest == dividend - &Polynomial::atom(atom).scaled(by))
        })
    }

    pub fn range_of_monomial(&self, monomial: &Monomial) -> Interval {
        monomial.iter().fold(Interval::point(One::one()), |range, &atom| range.times(&self.atoms[atom].1))
    }

    /// What the atoms' ranges alone say.
    fn range_of(&self, polynomial: &Polynomial) -> Interval {
        polynomial.terms().fold(Interval::point(BigInt::ZERO), |sum, (monomial, coefficient)| {
            sum.plus(&self.range_of_monomial(monomial).times(&Interval::point(coefficient.clone())))
        })
    }

    /// Also states McCormick's inequalities, once for each sign of each factor.
    pub fn product(&mut self, x: &Value, y: &Value) -> Value {
        if !x.polynomial.is_constant() && !y.polynomial.is_constant() {
            self.products.push([x.polynomial.clone(), y.polynomial.clone()]);
            for x_margins in sign_cases(x) {
                for y_margins in sign_cases(y) {
                    let given = [&x_margins[..], &y_margins[..]].concat();
                    for claim in x_margins.iter().flat_map(|a| y_margins.iter().map(move |b| a * b)) {
                        self.state(given.clone(), claim);
                    }
                }
            }
            self.state_range(x);
            self.state_range(y);
        }
        Value { polynomial: &x.polynomial * &y.polynomial, range: x.range.times(&y.range) }
    }

    /// `then` if `test` is at least zero.
    pub fn select(&mut self, test: &Value, then: &Value, otherwise: &Value) -> Value {
        let range = self.tight(test);
        if !range.low.is_negative() || then.polynomial == otherwise.polynomial {
            return then.clone();
        }
        if range.high.is_negative() {
            return otherwise.clone();
        }
        let atom = Atom::If(test.polynomial.clone(), then.polynomial.clone(), otherwise.polynomial.clone());
        self.atom(atom, then.range.hull(&otherwise.range))
    }

    fn tight(&self, value: &Value) -> Interval {
        value.range.meet(&self.range_of(&value.polynomial))
    }

    /// The remainder from 0 up; the divisor is positive.
    pub fn modulo(&mut self, value: &Value, divisor: &BigInt) -> Value {
        let quotient = self.floor(value, divisor);
        let rest = value.minus(&quotient.scaled(divisor));
        Value { range: self.tight(&rest).meet(&Interval::below(divisor)), ..rest }
    }

    /// The quotient rounded down; the divisor is positive.
    pub fn floor(&mut self, value: &Value, divisor: &BigInt) -> Value {
        if divisor.is_one() {
            return value.clone();
        }
        self.state_range(value);
        let range = self.tight(value).over(divisor);
        let polynomial = if range.low == range.high {
            Polynomial::constant(range.low.clone())
        } else {
            self.normal_floor(&value.polynomial, divisor)
        };
        let (dividend, result) = (value.polynomial.clone(), polynomial.clone());
        let (atoms, facts) = (self.atoms.len(), self.facts.len());
        self.rewrites.push(Rewrite { dividend, divisor: divisor.clone(), result, atoms, facts });
        let quotient = Value { range: range.meet(&self.range_of(&polynomial)), polynomial };
        // With only two values, a case split serves the solver better than the definition does.
        if &quotient.range.high - &quotient.range.low == One::one() {
            let reaches = &value.polynomial - &Polynomial::constant(&quotient.range.high * divisor);
            let falls_short = &Polynomial::constant(-1) - &reaches;
            let (above, [_, below]) = (
                quotient.margins(&Interval::point(quotient.range.high.clone())),
                quotient.margins(&Interval::point(quotient.range.low.clone())),
            );
            self.state(vec![reaches], above[0].clone());
            self.state(vec![falls_short], below);
        }
        self.state_range(&quotient);
        quotient
    }

    fn normal_floor(&mut self, dividend: &Polynomial, divisor: &BigInt) -> Polynomial {
        let moves_out = |(monomial, coefficient): &(&Monomial, &BigInt)| {
            monomial.is_empty() || coefficient.is_multiple_of(divisor)
        };
        let whole: Polynomial =
            dividend.terms().filter(moves_out).map(|(m, c)| (m.clone(), c.div_floor(divisor))).collect();
        let rest = dividend - &whole.scaled(divisor);
        let range = self.range_of(&rest).over(divisor);
        let common =
            rest.terms().filter(|(m, _)| !m.is_empty()).fold(divisor.clone(), |gcd, (_, c)| gcd.gcd(c));
        let inner_floor =
            rest.terms().find_map(|(monomial, coefficient)| match (&monomial[..], coefficient.is_one()) {
                (&[atom], true) if let Atom::Floor(inner, by) = &self.atoms[atom].0 => {
                    Some((atom, inner.clone(), by.clone()))
                }
                _ => None,
            });
        let fraction = if range.low == range.high {
            Polynomial::constant(range.low)
        } else if !common.is_one() {
            let reduced = rest.terms().map(|(m, c)| (m.clone(), c.div_floor(&common))).collect();
            self.normal_floor(&reduced, &(divisor / common))
        } else if let Some((atom, inner, by)) = inner_floor {
            // floor((floor(q / e) + r) / d) = floor((q + e r) / d e)
            let flat = &inner + &(&rest - &Polynomial::atom(atom)).scaled(&by);
            self.normal_floor(&flat, &(divisor * by))
        } else {
            self.atom(Atom::Floor(rest, divisor.clone()), range).polynomial
        };
        &whole + &fraction
    }
}

/// The margins of the value's whole range, and of each side of zero if it has both.
fn sign_cases(value: &Value) -> Vec<[Polynomial; 2]> {
    let Interval { low, high } = value.range.clone();
    if !low.is_negative() || high.is_negative() || high.is_zero() {
        return vec![value.margins(&value.range)];
    }
    [Interval { low, high: (-1).into() }, Interval { low: BigInt::ZERO, high }]
        .iter()
        .map(|side| value.margins(side))
        .collect()
}
