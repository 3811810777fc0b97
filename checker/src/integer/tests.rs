use num_integer::Integer;
use num_traits::Zero;

use super::*;
use crate::testing::{patient_solver, random_term};

fn value_of(polynomial: &Polynomial, atoms: &[BigInt]) -> BigInt {
    polynomial.evaluate(|monomial| monomial.iter().map(|&atom| &atoms[atom]).product())
}

/// This is what makes `unsat` a proof.
#[test]
fn every_real_input_satisfies_every_congruence_range_and_fact() {
    let mut facts = 0;
    for seed in 0..6000 {
        let (terms, root, model) = random_term(seed);
        let Some(translation) = Translation::new(&terms, root) else { continue };
        let (bits, mut atoms) = (model.evaluate(&terms), Vec::new());
        for (atom, range) in &translation.algebra.atoms {
            let value = match atom {
                Atom::Opaque(term) => bits[term.index()].into(),
                Atom::Floor(dividend, divisor) => value_of(dividend, &atoms).div_floor(divisor),
                Atom::If(test, then, otherwise) => {
                    value_of(if value_of(test, &atoms).is_negative() { otherwise } else { then }, &atoms)
                }
            };
            assert!(range.low <= value && value <= range.high, "seed {seed}: {atom:?}");
            atoms.push(value);
        }
        for (term, claimed) in &translation.values {
            let value = value_of(&claimed.polynomial, &atoms);
            assert!(claimed.range.low <= value && value <= claimed.range.high, "seed {seed}: range");
            assert!(
                ((value - bits[term.index()]) % (BigInt::from(1) << terms.width(*term))).is_zero(),
                "seed {seed}"
            );
        }
        for fact in &translation.algebra.facts {
            let holds = |polynomial| !value_of(polynomial, &atoms).is_negative();
            assert!(!fact.given.iter().all(holds) || holds(&fact.claim), "seed {seed}: {:?}", fact.claim);
            facts += 1;
        }
    }
    assert!(facts > 10_000);
}

#[test]
fn z3_refuses_to_certify_a_wrong_rewrite() {
    let mut algebra = Algebra::default();
    let (terms, root, _) = random_term(0);
    let x = algebra
        .atom(Atom::Opaque(root), polynomial::Interval::below(&(BigInt::from(256) << terms.width(root))));
    let quarter = algebra.floor(&x, &4.into());
    algebra.floor(&quarter, &8.into());
    assert!(certify(&mut patient_solver(), &algebra).is_ok());
    algebra.rewrites[1].divisor = 9.into();
    assert!(certify(&mut patient_solver(), &algebra).is_err());
}
