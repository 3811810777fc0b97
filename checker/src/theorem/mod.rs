//! Theorems: for every input, and every choice of registers that `requires` allows.

mod execute;
mod replay;

use std::collections::BTreeSet;

use execute::{Machine, Path};
use sassure_codec::{Codec, Parsed};
use sassure_lang::{Diagnostic, Theorem};

use crate::decide;
use crate::solver::Solver;
use crate::verdict::{Counterexample, Proof, Unproved, Verdict};

/// A theorem with its code assembled.
pub struct Statement<'a> {
    codec: &'a Codec,
    theorem: &'a Theorem,
    /// Each with its offset.
    code: Vec<(Parsed, u64)>,
}

impl<'a> Statement<'a> {
    pub fn new(codec: &'a Codec, theorem: &'a Theorem) -> Result<Self, Diagnostic> {
        Ok(Statement { codec, theorem, code: codec.theorem_code(theorem)? })
    }

    /// Goes through the ways in which a register that is read can be one that was written.
    pub fn prove(&self, solver: &mut Solver) -> Verdict {
        let mut findings = Findings::default();
        let (mut pending, mut undecided) = (vec![Vec::new()], None);
        while let Some(script) = pending.pop() {
            let path = Machine::run(self, solver, script, &mut pending);
            match path.and_then(|path| self.prove_path(path, solver, &mut findings)) {
                Ok(()) => {}
                Err(Unproved::Refuted(counterexample)) => return Verdict::Refuted(counterexample),
                Err(Unproved::Undecided(reason)) if solver.time_left().is_zero() => {
                    return Verdict::Undecided(reason);
                }
                Err(Unproved::Undecided(reason)) => undecided = undecided.or(Some(reason)),
            }
        }
        match undecided {
            Some(reason) => Verdict::Undecided(reason),
            None if findings.is_possible => {
                Verdict::Proved { assumptions: findings.assumptions.into_iter().collect() }
            }
            None => Verdict::Refuted(Counterexample::new(
                "`requires` can never hold, so the theorem says nothing",
            )),
        }
    }

    fn prove_path(&self, mut path: Path, solver: &mut Solver, findings: &mut Findings) -> Proof {
        let mut terms = std::mem::take(&mut path.terms);
        let given = terms.and(path.allocation, path.requires);
        if solver.satisfy(&terms, given)?.is_none() {
            return Ok(());
        }
        findings.is_possible = true;
        let replay = |values: &[u128]| self.replay(&path, values);
        let is_illegal = terms.not(path.is_legal);
        let bad = terms.and(given, is_illegal);
        solver.rule_out(&terms, bad, replay)?;
        for (when, note) in &path.inferences {
            let applies = terms.and(given, *when);
            if solver.satisfy(&terms, applies)?.is_some() {
                findings.assumptions.insert(note.clone());
            }
        }
        for (when, reason) in &path.obstacles {
            let applies = terms.and(given, *when);
            if solver.satisfy(&terms, applies)?.is_some() {
                return Err(Unproved::Undecided(reason.clone()));
            }
        }
        let fails = terms.not(path.ensures);
        let bad = terms.and(path.requires, fails);
        decide::rule_out(solver, &mut terms, bad, path.allocation, replay)
    }
}

#[derive(Default)]
struct Findings {
    /// `requires` can hold on some path.
    is_possible: bool,
    assumptions: BTreeSet<String>,
}
