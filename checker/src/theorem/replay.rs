//! Runs a candidate counterexample to a theorem on the reference evaluator.

use std::collections::BTreeSet;

use sassure_lang::FieldKind;
use sassure_lang::ir::{BinaryOp, LANES, Node};
use sassure_program::Decoded;
use sassure_semantics::{Global, Launch, Registers, evaluate_clauses};

use super::Statement;
use super::execute::Path;
use crate::verdict::Counterexample;

impl Statement<'_> {
    /// Takes only the parameters and starting values from `values`, and computes all else afresh.
    pub(super) fn replay(&self, path: &Path, values: &[u128]) -> Option<Counterexample> {
        let (codec, isa, theorem) = (self.codec, self.codec.isa(), self.theorem);
        let parameters: Vec<u64> = path.parameters.iter().map(|term| values[term.index()] as u64).collect();
        let mut launch =
            Launch { keep_registers: true, max_steps: 1 << 16, ..Launch::new([1; 3], [LANES as u32, 1, 1]) };
        for register in &path.initial {
            let (number, value) =
                (values[register.number.index()] as u64, values[register.value.index()] as u64);
            if isa[register.file].wired_value(number).is_none() {
                launch.registers.insert((register.file, number), [value; LANES]);
            }
        }
        if evaluate_clauses(isa, theorem, &parameters, &launch.registers, &Registers::new())
            [theorem.requires.index()]
            == 0
        {
            return None;
        }

        let code = self
            .code
            .iter()
            .map(|(parsed, _)| codec.instantiate(theorem, parsed, &parameters))
            .collect::<Vec<_>>();
        let mut found = Counterexample::new("`ensures` does not hold");
        for (parameter, &value) in theorem.parameters.iter().zip(&parameters) {
            found = found.with(
                &parameter.name,
                match parameter.kind {
                    FieldKind::Register(file) => isa[file].register_name(value),
                    _ => format!("{value:#x}"),
                },
            );
        }
        for (&(file, number), values) in &launch.registers {
            found = found.with(isa[file].register_name(number), format!("{:#x}", values[0]));
        }
        for (instruction, line) in code.iter().zip(&theorem.code) {
            let undefined = (!codec.is_defined(instruction)).then_some("the form has no such operands");
            if let Some(why) = undefined.or_else(|| codec.illegality(instruction).map(|rule| &*rule.message))
            {
                let line = line.excerpt().trim_end_matches(';');
                return Some(Counterexample {
                    summary: format!("`requires` lets `{line}` be illegal: {why}"),
                    ..found
                });
            }
        }

        let decoded = Decoded::of_instructions(codec, &code);
        let mut report = sassure_semantics::run(&decoded, &launch, &Global::default());
        let after = if code.is_empty() { launch.registers.clone() } else { report.registers.pop()? };
        let outcome = evaluate_clauses(isa, theorem, &parameters, &launch.registers, &after);
        found.trace.extend((0..code.len()).map(|index| decoded.text(index)));
        let finals = theorem.terms.iter().filter_map(|term| match theorem.terms.node(term) {
            Node::Final(file, number) => Some((file, outcome[number.index()] as u64, outcome[term.index()])),
            _ => None,
        });
        for (file, number, value) in finals.collect::<BTreeSet<_>>() {
            found.trace.push(format!("{} ends as {value:#x}", isa[file].register_name(number)));
        }
        if let Node::Binary(BinaryOp::Equal, left, right) = theorem.terms.node(theorem.ensures) {
            let [left, right] = [left, right].map(|side| outcome[side.index()]);
            found.summary = format!("`ensures` does not hold: its sides are {left:#x} and {right:#x}");
        }
        (outcome[theorem.ensures.index()] == 0).then_some(found)
    }
}
