//! Makes a program smaller for as long as it goes wrong in the same way.

use std::collections::BTreeSet;

use super::program::{Condition, Origin, Program, Register, Statement};

/// One run of the compiler costs as much as a few kernels.
const CANDIDATES_AT_ONCE: usize = 6;

/// `first_wrong` is given candidates, and says which is the first that still goes wrong.
pub fn shrink(mut program: Program, mut first_wrong: impl FnMut(&[Program]) -> Option<usize>) -> Program {
    // Those that failed are likely to fail again, so each round goes on from where the last one got to.
    let mut start = 0;
    loop {
        let mut candidates = simpler(&program);
        let (count, turn) = (candidates.len(), start.min(candidates.len()));
        candidates.rotate_left(turn);
        let mut batches = candidates.chunks(CANDIDATES_AT_ONCE).zip((0..).step_by(CANDIDATES_AT_ONCE));
        let Some(index) = batches.find_map(|(batch, first)| Some(first + first_wrong(batch)?)) else {
            return program;
        };
        let smaller = candidates.swap_remove(index);
        start = if 2 * size(&smaller) < size(&program) { 0 } else { (turn + index) % count };
        program = smaller;
    }
}

fn size(program: &Program) -> usize {
    program.statements.iter().flat_map(Statement::flatten).count()
}

/// The boldest come first. Each has fewer statements, results, guards or odd sources, so shrinking ends.
fn simpler(program: &Program) -> Vec<Program> {
    let changed = |change: &dyn Fn(&mut Program)| {
        let mut candidate = program.clone();
        change(&mut candidate);
        without_dead_code(candidate)
    };
    let mut candidates = Vec::new();
    for applied in program.applications() {
        let kept = applied.results().map(|result| changed(&|candidate| candidate.results = vec![result]));
        candidates
            .extend(kept.filter(|candidate| size(candidate) < size(program) || program.results.len() > 1));
    }
    candidates.sort_by_key(size);
    for (index, statement) in program.statements.iter().flat_map(Statement::flatten).enumerate() {
        let replaced = |with: &[Statement]| {
            changed(&|candidate| _ = replace(&mut candidate.statements, &mut { index }, with))
        };
        candidates.push(replaced(&[]));
        match statement {
            Statement::Skip(_, body) | Statement::Repeat(_, body) => candidates.push(replaced(body)),
            Statement::Apply(applied) => {
                let mut unguarded = applied.clone();
                candidates.extend(unguarded.guard.take().map(|_| replaced(&[Statement::Apply(unguarded)])));
                for (result, source) in
                    applied.results().flat_map(|result| applied.sources().map(move |source| (result, source)))
                {
                    if program.registers[result].0 == program.registers[source].0 && result != source {
                        candidates.push(changed(&|candidate| {
                            replace(&mut candidate.statements, &mut { index }, &[]);
                            rename(&mut candidate.statements, result, source);
                        }));
                    }
                }
            }
        }
    }
    for index in (0..program.results.len()).filter(|_| program.results.len() > 1) {
        candidates.push(changed(&|candidate| _ = candidate.results.remove(index)));
    }
    for input in program.inputs().into_iter().filter(|&input| program.registers[input].1 != Origin::Thread) {
        candidates.push(changed(&|candidate| candidate.registers[input].1 = Origin::Thread));
    }
    candidates.retain(|candidate| !candidate.statements.is_empty());
    candidates
}

/// Replaces the statement that `index` others come before. Says whether it did.
fn replace(statements: &mut Vec<Statement>, index: &mut usize, with: &[Statement]) -> bool {
    for at in 0..statements.len() {
        let Some(left) = index.checked_sub(1) else {
            statements.splice(at..=at, with.iter().cloned());
            return true;
        };
        *index = left;
        if let Statement::Skip(_, body) | Statement::Repeat(_, body) = &mut statements[at]
            && replace(body, index, with)
        {
            return true;
        }
    }
    false
}

/// Has every statement that reads `old` read `new`.
fn rename(statements: &mut [Statement], old: Register, new: Register) {
    let change = |register: &mut Register| *register = if *register == old { new } else { *register };
    for statement in statements {
        match statement {
            // One of several statements might otherwise read what an earlier one of them has written.
            Statement::Apply(applied)
                if !applied.operation.is_one_statement() && applied.registers.contains(&new) => {}
            Statement::Apply(applied) => {
                let holes = applied.operation.holes.iter().zip(&mut applied.registers);
                holes.filter(|(hole, _)| !hole.is_result).for_each(|(_, register)| change(register));
                applied.guard.iter_mut().for_each(|guard| change(&mut guard.predicate));
            }
            Statement::Skip(Condition { predicate: register, .. }, body)
            | Statement::Repeat(register, body) => {
                change(register);
                rename(body, old, new);
            }
        }
    }
}

fn without_dead_code(mut program: Program) -> Program {
    fn sweep(statements: &mut Vec<Statement>, needed: &BTreeSet<Register>) {
        statements.retain_mut(|statement| match statement {
            Statement::Apply(applied) => applied.results().any(|result| needed.contains(&result)),
            Statement::Skip(_, body) | Statement::Repeat(_, body) => {
                sweep(body, needed);
                !body.is_empty()
            }
        });
    }
    loop {
        let (before, all) = (size(&program), program.statements.iter().flat_map(Statement::flatten));
        let needed = all.flat_map(Statement::sources).chain(program.results.iter().copied()).collect();
        sweep(&mut program.statements, &needed);
        if size(&program) == before {
            return program;
        }
    }
}
