use std::time::{Duration, Instant};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, Zero};
use sassure_lang::ir::{Builder, Node};

use super::algebra::{Algebra, Atom};
use super::polynomial::{Interval, Polynomial};
use super::prove::certify;
use super::translate::Translation;
use crate::testing::{RandomTerm, patient_solver};

fn value_of(polynomial: &Polynomial, atoms: &[BigInt]) -> BigInt {
    polynomial.evaluate(|monomial| monomial.iter().map(|&atom| &atoms[atom]).product())
}

fn in_an_hour() -> Instant {
    Instant::now() + Duration::from_secs(3600)
}

fn contains(range: &Interval, value: &BigInt) -> bool {
    (&range.low..=&range.high).contains(&value)
}

/// The value of each atom, given that of each term.
fn atom_values(algebra: &Algebra, bits: &[u128]) -> Vec<BigInt> {
    let mut atoms = Vec::new();
    for (atom, _) in &algebra.atoms {
        let value = |polynomial| value_of(polynomial, &atoms);
        atoms.push(match atom {
            Atom::Opaque(term) => bits[term.index()].into(),
            Atom::Floor(dividend, divisor) => value(dividend).div_floor(divisor),
            Atom::If(test, _, otherwise) if value(test).is_negative() => value(otherwise),
            Atom::If(_, then, _) => value(then),
        });
    }
    atoms
}

/// This is what makes `unsat` a proof.
#[test]
fn every_real_input_satisfies_every_congruence_range_and_fact() {
    let mut facts = 0;
    for seed in 0..6000 {
        let RandomTerm { terms, root, model } = RandomTerm::new(seed);
        let Some(translation) = Translation::new(&terms, root, in_an_hour()) else {
            continue;
        };
        let bits = model.evaluate(&terms);
        let atoms = atom_values(&translation.algebra, &bits);
        for ((atom, range), value) in translation.algebra.atoms.iter().zip(&atoms) {
            assert!(contains(range, value), "seed {seed}: {atom:?}");
        }
        for (&term, claimed) in &translation.values {
            let value = value_of(&claimed.polynomial, &atoms);
            assert!(contains(&claimed.range, &value), "seed {seed}: range");
            let modulus = BigInt::from(1) << terms.width(term);
            let error = value - bits[term.index()];
            assert!((error % modulus).is_zero(), "seed {seed}: congruence");
        }
        for fact in &translation.algebra.facts {
            let holds = |polynomial| !value_of(polynomial, &atoms).is_negative();
            let applies = fact.given.iter().all(holds);
            assert!(!applies || holds(&fact.claim), "seed {seed}: fact");
            facts += 1;
        }
    }
    assert!(facts > 10_000);
}

#[test]
fn z3_refuses_to_certify_a_wrong_rewrite() {
    let mut algebra = Algebra::default();
    let any_term = RandomTerm::new(0).root;
    let x = algebra.atom(Atom::Opaque(any_term), Interval::below(&65536.into()));
    let quarter = algebra.floor(&x, &4.into());
    algebra.floor(&quarter, &8.into());
    assert!(certify(&mut patient_solver(), &algebra).is_ok());
    algebra.rewrites[1].divisor = 9.into();
    assert!(certify(&mut patient_solver(), &algebra).is_err());
}

#[test]
fn a_translation_stops_at_its_deadline() {
    let mut terms = Builder::default();
    let root = terms.add(Node::Var(0), 32);
    let terms = terms.finish();
    assert!(Translation::new(&terms, root, in_an_hour()).is_some());
    assert!(Translation::new(&terms, root, Instant::now()).is_none());
}
