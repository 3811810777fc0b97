//! Goals with multipliers, as integer polynomials with floors and then as linear arithmetic.
//!
//! Each product of atoms becomes one bounded integer. Every real input satisfies every assertion, so only
//! `sat` can be spurious. `docs/proofs.md` explains the method.

mod algebra;
mod polynomial;
mod signs;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::BTreeSet;

use algebra::{Algebra, Atom, Fact};
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};
use polynomial::{AtomId, Monomial, Polynomial};
use rustc_hash::FxHashMap;
use sassure_lang::ir::{Term, Terms};
pub use signs::rule_out_by_signs;
use translate::Translation;

use crate::solver::{Model, Solver};
use crate::verdict::{Proof, Unproved};

const MOST_ROUNDS: usize = 4;

/// Proves that `bad` is never set. `try_candidate` gets each model, and ends the search if it is real.
pub fn rule_out(
    solver: &mut Solver,
    terms: &Terms,
    bad: Term,
    try_candidate: &mut impl FnMut(&mut Solver, &Model) -> Proof,
) -> Proof {
    let give_up = |reason: &str| Unproved::Undecided(reason.to_owned());
    let mut translation =
        Translation::new(terms, bad).ok_or_else(|| give_up("the polynomials grow too large"))?;
    let is_set = &translation.unsigned(bad).polynomial - &Polynomial::constant(1);
    let mut algebra = translation.algebra;
    certify(solver, &algebra)?;

    let goal = Fact { given: Vec::new(), claim: is_set };
    // Normalising leaves many atoms that the goal no longer has, and they only distract z3.
    let needed = algebra.reached_from(&goal.claim);
    let facts = algebra.facts.iter().filter(|fact| fact.is_about(&needed)).chain([&goal]);
    let formula = Formula::new(&algebra, needed.iter().copied(), facts);
    if let Ok(None) = solver.with_share(3, |solver| formula.solve(solver)) {
        return Ok(());
    }
    for _ in 0..MOST_ROUNDS {
        let Some(values) = solve(solver, &algebra, std::slice::from_ref(&goal))? else { return Ok(()) };
        try_candidate(solver, &inputs(&algebra, &values))?;
        // With one factor fixed at the model's value, a product is linear and so exact.
        let mut pinned = vec![goal.clone()];
        for [x, y] in algebra.products.clone() {
            let value = Polynomial::constant(
                x.evaluate(|monomial| values.get(monomial).cloned().unwrap_or_default()),
            );
            let (is_pinned, error) = (vec![&x - &value, &value - &x], &(&x - &value) * &y);
            algebra.state(is_pinned.clone(), error.scaled(&(-1).into()));
            algebra.state(is_pinned.clone(), error);
            pinned.extend(is_pinned.into_iter().map(|claim| Fact { given: Vec::new(), claim }));
        }
        if let Some(values) = solve(solver, &algebra, &pinned)? {
            try_candidate(solver, &inputs(&algebra, &values))?;
        }
    }
    Err(give_up("every model was spurious"))
}

/// Has z3 prove each of the normaliser's steps from what was known before it.
fn certify(solver: &mut Solver, algebra: &Algebra) -> Proof {
    let mut seen = rustc_hash::FxHashSet::default();
    for rewrite in &algebra.rewrites {
        let rest = &rewrite.dividend - &rewrite.result.scaled(&rewrite.divisor);
        if !seen.insert((rest.clone(), &rewrite.divisor)) || algebra.is_remainder(&rest, &rewrite.divisor) {
            continue;
        }
        let mut follows = |atoms: BTreeSet<AtomId>| -> Result<bool, Unproved> {
            let facts = algebra.facts[..rewrite.facts].iter().filter(|fact| fact.is_about(&atoms));
            let mut formula = Formula::new(algebra, atoms.iter().copied(), facts);
            let is_floor = formula.is_floor(&rewrite.result, &rewrite.dividend, &rewrite.divisor);
            formula.clauses.push(format!("(not {is_floor})"));
            Ok(formula.solve(solver)?.is_none())
        };
        // Few premises are quick, and mostly enough.
        let named = BTreeSet::from_iter(rewrite.dividend.atoms().chain(rewrite.result.atoms()));
        if !follows(named)? && !follows((0..rewrite.atoms).collect())? {
            return Err(Unproved::Undecided("z3 did not certify a rewrite".to_owned()));
        }
    }
    Ok(())
}

type Values = FxHashMap<Monomial, BigInt>;

fn solve(solver: &mut Solver, algebra: &Algebra, goals: &[Fact]) -> Result<Option<Values>, Unproved> {
    Formula::new(algebra, 0..algebra.atoms.len(), algebra.facts.iter().chain(goals)).solve(solver)
}

fn inputs(algebra: &Algebra, values: &Values) -> Model {
    let input = |(id, (atom, _)): (usize, &(Atom, _))| match atom {
        Atom::Opaque(term) => Some((*term, values.get(&vec![id])?.to_u128()?)),
        _ => None,
    };
    Model(algebra.atoms.iter().enumerate().filter_map(input).collect())
}

/// A conjunction in QF_LIA, with one integer for each monomial.
struct Formula<'a> {
    algebra: &'a Algebra,
    clauses: Vec<String>,
    monomials: BTreeSet<Monomial>,
}

impl<'a> Formula<'a> {
    /// The definitions of these atoms, and these facts.
    fn new<'f>(
        algebra: &'a Algebra,
        atoms: impl Iterator<Item = AtomId>,
        facts: impl Iterator<Item = &'f Fact>,
    ) -> Self {
        let mut formula = Formula { algebra, clauses: Vec::new(), monomials: BTreeSet::new() };
        for id in atoms {
            let own = Polynomial::atom(id);
            let definition = match &algebra.atoms[id].0 {
                Atom::Opaque(_) => continue,
                Atom::Floor(dividend, divisor) => formula.is_floor(&own, dividend, divisor),
                Atom::If(test, then, otherwise) => {
                    let [own, test, then, otherwise] =
                        [&own, test, then, otherwise].map(|part| formula.sum(part));
                    format!("(= {own} (ite (>= {test} 0) {then} {otherwise}))")
                }
            };
            formula.clauses.push(definition);
        }
        facts.for_each(|fact| formula.assert(fact));
        formula
    }

    fn assert(&mut self, fact: &Fact) {
        let given: String = fact.given.iter().map(|given| format!(" (< {} 0)", self.sum(given))).collect();
        let clause = format!("(or (>= {} 0){given})", self.sum(&fact.claim));
        self.clauses.push(clause);
    }

    fn is_floor(&mut self, quotient: &Polynomial, dividend: &Polynomial, divisor: &BigInt) -> String {
        let rest = self.sum(&(dividend - &quotient.scaled(divisor)));
        format!("(and (>= {rest} 0) (< {rest} {divisor}))")
    }

    fn sum(&mut self, polynomial: &Polynomial) -> String {
        let mut text = format!("(+ 0 {}", numeral(&polynomial.constant_term()));
        for (monomial, coefficient) in polynomial.terms().filter(|(monomial, _)| !monomial.is_empty()) {
            self.monomials.insert(monomial.clone());
            text += &format!(" (* {} {})", numeral(coefficient), name(monomial));
        }
        text + ")"
    }

    fn solve(mut self, solver: &mut Solver) -> Result<Option<Values>, Unproved> {
        let names: Vec<String> = self.monomials.iter().map(name).collect();
        for (monomial, name) in self.monomials.iter().zip(&names) {
            let range = self.algebra.range_of_monomial(monomial);
            self.clauses.push(format!("(<= {} {name} {})", numeral(&range.low), numeral(&range.high)));
        }
        let values = solver.satisfy_integers(&names, &format!("(and true {})", self.clauses.join("\n")))?;
        Ok(values.map(|values| {
            self.monomials.into_iter().zip(values).chain([(Monomial::new(), 1.into())]).collect()
        }))
    }
}

fn name(monomial: &Monomial) -> String {
    monomial.iter().map(|atom| format!("a{atom}")).collect()
}

fn numeral(value: &BigInt) -> String {
    if value.is_negative() { format!("(- {})", value.magnitude()) } else { value.to_string() }
}
