//! Proves a goal in linear arithmetic, with a few rounds of incremental linearisation.

use std::collections::BTreeSet;

use num_traits::ToPrimitive;
use rustc_hash::FxHashSet;
use sassure_lang::ir::{Term, Terms};

use super::algebra::{Algebra, Atom, Fact, Rewrite};
use super::formula::{Formula, Values};
use super::polynomial::{AtomId, Polynomial};
use super::signs;
use super::translate::Translation;
use crate::model::Model;
use crate::solver::Solver;
use crate::verdict::{Proof, Reason};

const MAX_ROUNDS: usize = 4;

/// True if it is proved that `bad` is never set, by cases on signs or else as it stands.
///
/// `is_real` gets the models of the second way, and ends the search by accepting one.
pub fn proves_never(
    solver: &mut Solver,
    terms: &Terms,
    bad: Term,
    mut is_real: impl FnMut(&Model) -> bool,
) -> bool {
    if solver.with_share(3, |solver| rule_out_by_signs(solver, terms, bad).is_ok()) {
        return true;
    }
    let mut try_candidate = |_: &mut Solver, model: &Model| {
        if is_real(model) {
            give_up("it has a model")
        } else {
            Ok(())
        }
    };
    rule_out(solver, terms, bad, &mut try_candidate).is_ok()
}

/// Proves that `bad` is never set. `try_candidate` gets each model, and its error ends the search.
pub fn rule_out(
    solver: &mut Solver,
    terms: &Terms,
    bad: Term,
    try_candidate: &mut impl FnMut(&mut Solver, &Model) -> Proof,
) -> Proof {
    let Some(mut translation) = Translation::new(terms, bad, solver.deadline) else {
        return give_up("the polynomials grow too large, or time ran out");
    };
    let goal = Fact::always(&translation.unsigned(bad).polynomial - &Polynomial::constant(1));
    let mut algebra = translation.algebra;
    certify(solver, &algebra)?;

    // Normalising leaves many atoms that the goal no longer has, and they only distract z3.
    let needed = algebra.reached_from(&goal.claim);
    let facts = algebra.facts.iter().filter(|fact| fact.is_about(&needed));
    let formula = Formula::new(&algebra, needed.iter().copied(), facts.chain([&goal]));
    if let Ok(None) = solver.with_share(3, |solver| formula.solve(solver)) {
        return Ok(());
    }

    for _ in 0..MAX_ROUNDS {
        let mut goals = vec![goal.clone()];
        let Some(values) = solve(solver, &algebra, &goals)? else {
            return Ok(());
        };
        try_candidate(solver, &inputs(&algebra, &values))?;
        goals.extend(pin_factors(&mut algebra, &values));
        if let Some(values) = solve(solver, &algebra, &goals)? {
            try_candidate(solver, &inputs(&algebra, &values))?;
        }
    }
    give_up("every model was spurious")
}

/// Has z3 prove each of the normaliser's steps from what was known before it.
pub(super) fn certify(solver: &mut Solver, algebra: &Algebra) -> Proof {
    let mut seen = FxHashSet::default();
    for rewrite in &algebra.rewrites {
        let rest = &rewrite.dividend - &rewrite.result.scaled(&rewrite.divisor);
        let is_new = seen.insert((rest.clone(), &rewrite.divisor));
        if !is_new || algebra.is_remainder(&rest, &rewrite.divisor) {
            continue;
        }
        // Few premises are quick, and mostly enough.
        let named = rewrite.dividend.atoms().chain(rewrite.result.atoms());
        if !follows(solver, algebra, rewrite, named.collect())?
            && !follows(solver, algebra, rewrite, (0..rewrite.atom_count).collect())?
        {
            return give_up("z3 did not certify a rewrite");
        }
    }
    Ok(())
}

/// True if the rewrite follows from the definitions of these atoms, and the earlier facts about
/// them.
fn follows(
    solver: &mut Solver,
    algebra: &Algebra,
    rewrite: &Rewrite,
    atoms: BTreeSet<AtomId>,
) -> Result<bool, Reason> {
    let earlier = algebra.facts[..rewrite.fact_count].iter();
    let facts = earlier.filter(|fact| fact.is_about(&atoms));
    let mut formula = Formula::new(algebra, atoms.iter().copied(), facts);
    formula.deny(rewrite);
    Ok(formula.solve(solver)?.is_none())
}

/// With its sign known, an extension is linear, so each choice of signs is proved on its own.
fn rule_out_by_signs(solver: &mut Solver, terms: &Terms, bad: Term) -> Proof {
    let Some(cases) = signs::cases(terms, bad) else {
        return give_up("it has no signs to split on, or too many");
    };
    for (terms, bad) in cases {
        rule_out(solver, &terms, bad, &mut |_, _| {
            give_up("a case has a model")
        })?;
    }
    Ok(())
}

/// States that each product is exact where its first factor has the model's value, which makes it
/// linear. It gives the facts that pin the factors there.
fn pin_factors(algebra: &mut Algebra, values: &Values) -> Vec<Fact> {
    let mut pins = Vec::new();
    for [x, y] in algebra.products.clone() {
        let value = x.evaluate(|monomial| values.get(monomial).cloned().unwrap_or_default());
        let excess = &x - &Polynomial::constant(value);
        let error = &excess * &y;
        let is_pinned = [excess.clone(), excess.negated()];
        algebra.state(is_pinned.to_vec(), error.negated());
        algebra.state(is_pinned.to_vec(), error);
        pins.extend(is_pinned.map(Fact::always));
    }
    pins
}

/// A model of the goals, with every atom and fact.
fn solve(solver: &mut Solver, algebra: &Algebra, goals: &[Fact]) -> Result<Option<Values>, Reason> {
    let facts = algebra.facts.iter().chain(goals);
    Formula::new(algebra, 0..algebra.atoms.len(), facts).solve(solver)
}

/// The values of the terms that are atoms.
fn inputs(algebra: &Algebra, values: &Values) -> Model {
    let mut model = Model::default();
    for (id, (atom, _)) in algebra.atoms.iter().enumerate() {
        if let Atom::Opaque(term) = atom
            && let Some(value) = values.get(&vec![id]).and_then(ToPrimitive::to_u128)
        {
            model.0.insert(*term, value);
        }
    }
    model
}

fn give_up(why: &'static str) -> Proof {
    Err(Reason::IntegerMethod(why).into())
}
