//! Runs a candidate counterexample to a theorem on the reference evaluator.

use std::collections::BTreeSet;

use sassure_codec::Instruction;
use sassure_lang::FieldKind;
use sassure_lang::ir::{BinaryOp, LANES, Node, Recall, Space, Term};
use sassure_program::Decoded;
use sassure_runtime::{FaultKind, Launch, Registers, Report, Stop};
use sassure_semantics::{evaluate_clauses_on, run_observed};

use super::execute::Start;
use super::image::Image;
use super::statement::Statement;
use crate::verdict::Counterexample;

const MAX_STEPS: u64 = 1 << 16;

/// Takes only the parameters and starting values from `values`, and computes all else afresh.
pub fn replay(statement: &Statement, start: &Start, values: &[u128]) -> Option<Counterexample> {
    let Statement { codec, theorem, .. } = *statement;
    let isa = codec.isa();
    let value = |&term: &Term| values[term.index()] as u64;
    let parameters: Vec<u64> = start.parameters.iter().map(value).collect();
    let mut before = Registers::new();
    for register in &start.registers {
        let number = value(&register.number);
        if isa[register.file].wired_value(number).is_none() {
            before.insert((register.file, number), [value(&register.value); LANES]);
        }
    }
    let memory = Image::before(start, values);
    let clauses = |after: &Registers, final_memory: &Image| {
        let byte = |recall: Recall, address| {
            let image = if recall.is_final {
                final_memory
            } else {
                &memory
            };
            image.byte(recall.space, address)
        };
        evaluate_clauses_on(isa, theorem, &parameters, &before, after, byte)
    };
    if clauses(&Registers::new(), &memory)[theorem.requires.index()] == 0 {
        return None;
    }

    let mut found = Counterexample::new("`ensures` does not hold");
    found.values = named_values(statement, &parameters, &before);
    found.values.extend(memory.named_runs());
    let instantiate = |(parsed, _): &(_, u64)| codec.instantiate(theorem, parsed, &parameters);
    let code: Vec<Instruction> = statement.code.iter().map(instantiate).collect();
    if let Some(summary) = illegality(statement, &code) {
        return Some(Counterexample { summary, ..found });
    }

    let decoded = Decoded::of_instructions(codec, &code);
    found.trace = (0..code.len()).map(|index| decoded.text(index)).collect();
    let accesses = start.accesses.iter();
    let accesses: Vec<_> = accesses
        .map(|(space, address)| (*space, value(address)))
        .collect();
    let mut final_memory = memory.clone();
    let mut report = run(&decoded, &before, &accesses, &mut final_memory);
    let outcome = match report.stop {
        None if code.is_empty() => clauses(&before, &memory),
        None => clauses(&report.registers.pop()?, &final_memory),
        Some(Stop::Fault(fault)) if matches!(fault.kind, FaultKind::Misaligned { .. }) => {
            let line = &statement.texts[fault.site.index];
            found.summary = format!("`requires` lets `{line}` fault: {}", fault.kind.describe());
            return Some(found);
        }
        Some(_) => return None,
    };
    if outcome[theorem.ensures.index()] != 0 {
        return None;
    }
    found.trace.extend(final_values(statement, &outcome));
    if let Node::Binary(BinaryOp::Equal, left, right) = theorem.terms.node(theorem.ensures) {
        let [left, right] = [left, right].map(|side| outcome[side.index()]);
        found.summary += &format!(": its sides are {left:#x} and {right:#x}");
    }
    Some(found)
}

/// Runs the code on one warp, and brings `memory` up to date.
fn run(
    code: &Decoded,
    before: &Registers,
    accesses: &[(Space, u64)],
    memory: &mut Image,
) -> Report {
    // Code that uses memory is taken to have it to itself.
    let threads = if accesses.is_empty() { LANES as u32 } else { 1 };
    let mut launch = Launch {
        registers: before.clone(),
        keep_registers: true,
        max_steps: MAX_STEPS,
        ..Launch::new([1; 3], [threads, 1, 1])
    };
    let global = memory.map(accesses, &mut launch);
    run_observed(code, &launch, &global, 0..1, &mut |step| {
        memory.follow(step.changes)
    })
}

/// The parameters and then the registers, each as a name and a value.
fn named_values(
    statement: &Statement,
    parameters: &[u64],
    before: &Registers,
) -> Vec<(String, String)> {
    let isa = statement.codec.isa();
    let mut named = Vec::new();
    for (parameter, &value) in statement.theorem.parameters.iter().zip(parameters) {
        let shown = match parameter.kind {
            FieldKind::Register(file) => isa[file].register_name(value),
            _ => format!("{value:#x}"),
        };
        named.push((parameter.name.clone(), shown));
    }
    for (&(file, number), lanes) in before {
        named.push((isa[file].register_name(number), format!("{:#x}", lanes[0])));
    }
    named
}

/// Says which instruction of the code is illegal, if one is.
fn illegality(statement: &Statement, code: &[Instruction]) -> Option<String> {
    let codec = statement.codec;
    let mut lines = code.iter().zip(&statement.texts);
    lines.find_map(|(instruction, line)| {
        let why: &str = if codec.is_defined(instruction) {
            &codec.illegality(instruction)?.message
        } else {
            "the form has no such operands"
        };
        Some(format!("`requires` lets `{line}` be illegal: {why}"))
    })
}

/// A line for each register that the theorem reads after the code, given its terms' values.
fn final_values(statement: &Statement, outcome: &[u128]) -> Vec<String> {
    let terms = &statement.theorem.terms;
    let mut finals = BTreeSet::new();
    for term in terms.iter() {
        if let Node::Final(file, number) = terms.node(term) {
            let register = (file, outcome[number.index()] as u64);
            finals.insert((register, outcome[term.index()]));
        }
    }
    let mut lines = Vec::new();
    for ((file, number), value) in finals {
        let name = statement.codec.isa()[file].register_name(number);
        lines.push(format!("{name} ends as {value:#x}"));
    }
    lines
}
