//! Goes through the ways in which a register that is read can be one that was written, depth first,
//! and proves the theorem on each.

use std::collections::BTreeSet;

use super::execute::{self, Path};
use super::registers::{Forks, Script};
use super::replay::replay;
use super::statement::Statement;
use crate::solver::Solver;
use crate::strategy;
use crate::verdict::{Counterexample, Proof, Unproved, Verdict};

/// What the paths have shown so far.
#[derive(Default)]
struct Findings {
    /// True if `requires` can hold on some path.
    is_possible: bool,
    assumptions: BTreeSet<String>,
}

pub fn prove(statement: &Statement, solver: &mut Solver) -> Verdict {
    let mut findings = Findings::default();
    let mut undecided = None;
    let mut pending = vec![Script::new()];
    while let Some(script) = pending.pop() {
        let proof = match execute::run(statement, solver, Forks::new(script, &mut pending)) {
            Ok(path) => prove_path(statement, path, solver, &mut findings),
            Err(reason) => Err(reason.into()),
        };
        match proof {
            Ok(()) => {}
            // Another path may yet refute it.
            Err(Unproved::Undecided(reason)) if !solver.time_left().is_zero() => {
                undecided.get_or_insert(reason);
            }
            Err(unproved) => return unproved.into(),
        }
    }

    match undecided {
        Some(reason) => Verdict::Undecided(reason),
        None if findings.is_possible => Verdict::Proved {
            assumptions: findings.assumptions.into_iter().collect(),
        },
        None => Verdict::Refuted(Counterexample::new(
            "`requires` can never hold, so the theorem says nothing",
        )),
    }
}

fn prove_path(
    statement: &Statement,
    path: Path,
    solver: &mut Solver,
    findings: &mut Findings,
) -> Proof {
    let mut terms = path.terms;
    let given = terms.and(path.allocation, path.requires);
    if solver.satisfy(&terms, given)?.is_none() {
        return Ok(());
    }
    findings.is_possible = true;

    let replay = |values: &[u128]| replay(statement, &path.start, values);
    let is_illegal = terms.not(path.is_legal);
    let allows_illegal = terms.and(given, is_illegal);
    solver.rule_out(&terms, allows_illegal, replay)?;
    for (when, note) in path.inferences {
        let applies = terms.and(given, when);
        if !findings.assumptions.contains(&note) && solver.satisfy(&terms, applies)?.is_some() {
            findings.assumptions.insert(note);
        }
    }
    for (when, reason) in path.obstacles {
        let applies = terms.and(given, when);
        if solver.satisfy(&terms, applies)?.is_some() {
            return Err(reason.into());
        }
    }
    if terms.as_constant(path.is_misaligned) != Some(0) {
        let allows_fault = terms.and(given, path.is_misaligned);
        solver.rule_out(&terms, allows_fault, replay)?;
    }

    let fails = terms.not(path.ensures);
    let bad = terms.and(path.requires, fails);
    strategy::rule_out(solver, &mut terms, bad, path.allocation, replay)
}
