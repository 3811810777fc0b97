//! The theorems that use an instruction, and a run of each on test values.

use std::collections::BTreeSet;

use sassure_codec::{Codec, Instruction, Parsed};
use sassure_lang::ir::{LANES, Node, mask};
use sassure_lang::{FieldKind, FileId, InstrId, Isa, Theorem};
use sassure_program::Decoded;
use sassure_runtime::{Global, Launch, Registers};
use sassure_semantics::evaluate_clauses;

use crate::examples::is_sound;
use crate::test_values::test_integer;
use crate::worked::hex;

/// The value of each parameter that is a number.
const NUMBER: u64 = 4;
/// A theorem's code may loop.
const MAX_STEPS: u64 = 1000;

/// A theorem, with its code assembled.
pub struct Use<'a> {
    pub theorem: &'a Theorem,
    code: Vec<Parsed>,
}

pub struct Run {
    /// Such as `For example, if a is R2 = 0x00020003, b is R3 = 0x00050007:`.
    pub introduction: String,
    pub steps: Vec<Step>,
}

/// One instruction of a run.
pub struct Step {
    pub text: String,
    /// The registers that it changed, with their new values.
    pub changes: String,
}

/// The ISA's theorems. One whose code does not assemble is left out, since `check` reports it.
pub fn uses(codec: &Codec) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    for theorem in &codec.isa().theorems {
        if let Ok(code) = codec.theorem_code(theorem) {
            let code = code.into_iter().map(|(parsed, _offset)| parsed).collect();
            uses.push(Use { theorem, code });
        }
    }
    uses
}

impl Use<'_> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.code.iter().map(|parsed| &parsed.instruction)
    }

    /// True if the code has this instruction.
    pub fn has(&self, codec: &Codec, instr: InstrId) -> bool {
        self.instructions()
            .any(|instruction| codec.form(instruction).instr == instr)
    }

    /// A run, if different registers that are spaced evenly can meet `requires`.
    pub fn run(&self, codec: &Codec) -> Option<Run> {
        [1, 2, 4]
            .into_iter()
            .find_map(|spacing| self.run_spaced(codec, spacing))
    }

    fn run_spaced(&self, codec: &Codec, spacing: u64) -> Option<Run> {
        let isa = codec.isa();
        let theorem = self.theorem;
        let parameters = self.choose_parameters(isa, spacing);
        let instantiate = |parsed| codec.instantiate(theorem, parsed, &parameters);
        let code: Vec<Instruction> = self.code.iter().map(instantiate).collect();
        let registers = self.starting_registers(isa, &parameters);
        let values = evaluate_clauses(isa, theorem, &parameters, &registers, &Registers::new());
        let meets_requires = values[theorem.requires.index()] == 1;
        if !meets_requires || !code.iter().all(|instruction| is_sound(codec, instruction)) {
            return None;
        }
        Some(Run {
            introduction: self.describe_start(isa, &parameters, &registers),
            steps: steps(codec, &code, registers)?,
        })
    }

    fn choose_parameters(&self, isa: &Isa, spacing: u64) -> Vec<u64> {
        let mut next_free = vec![0; isa.files.len()];
        let mut values = Vec::new();
        for parameter in &self.theorem.parameters {
            let mut value = NUMBER;
            if let FieldKind::Register(file) = parameter.kind {
                value = next_free[file.0];
                next_free[file.0] += spacing;
            }
            values.push(value & mask(parameter.width) as u64);
        }
        values
    }

    /// A test value for each register that the clauses read before the code.
    fn starting_registers(&self, isa: &Isa, parameters: &[u64]) -> Registers {
        let terms = &self.theorem.terms;
        let mut registers = Registers::new();
        let numbers = evaluate_clauses(isa, self.theorem, parameters, &registers, &registers);
        for term in terms.iter() {
            if let Node::Register(file, number) = terms.node(term) {
                registers.insert((file, numbers[number.index()] as u64), [0; LANES]);
            }
        }
        for (index, (&(file, _), lanes)) in registers.iter_mut().enumerate() {
            lanes.fill(test_integer(index) & mask(isa[file].width) as u64);
        }
        registers
    }

    fn describe_start(&self, isa: &Isa, parameters: &[u64], registers: &Registers) -> String {
        let mut given = Vec::new();
        for (&(file, number), lanes) in registers {
            let setting = setting(isa, file, number, lanes[0]);
            let mut chosen = self.theorem.parameters.iter().zip(parameters);
            let kind = FieldKind::Register(file);
            match chosen.find(|(parameter, value)| parameter.kind == kind && **value == number) {
                Some((parameter, _)) => given.push(format!("{} is {setting}", parameter.name)),
                None => given.push(setting),
            }
        }
        if given.is_empty() {
            return "For example:".to_owned();
        }
        format!("For example, if {}:", given.join(", "))
    }
}

/// Runs each longer start of the code on one thread, to see what its last instruction changes.
fn steps(codec: &Codec, code: &[Instruction], start: Registers) -> Option<Vec<Step>> {
    let launch = Launch {
        registers: start.clone(),
        keep_registers: true,
        max_steps: MAX_STEPS,
        ..Launch::new([1; 3], [1; 3])
    };
    let mut steps = Vec::new();
    let mut before = start;
    for last in 0..code.len() {
        let decoded = Decoded::of_instructions(codec, &code[..=last]);
        let mut report = sassure_semantics::run(&decoded, &launch, &Global::default());
        let after = report.registers.pop()?;
        steps.push(Step {
            text: decoded.text(last),
            changes: changes(codec.isa(), &before, &after),
        });
        before = after;
    }
    Some(steps)
}

fn changes(isa: &Isa, before: &Registers, after: &Registers) -> String {
    let all: BTreeSet<(FileId, u64)> = before.keys().chain(after.keys()).copied().collect();
    let mut changes = Vec::new();
    for (file, number) in all {
        let value_in =
            |registers: &Registers| registers.get(&(file, number)).map_or(0, |lanes| lanes[0]);
        if value_in(before) != value_in(after) {
            changes.push(setting(isa, file, number, value_in(after)));
        }
    }
    changes.join(", ")
}

fn setting(isa: &Isa, file: FileId, number: u64, value: u64) -> String {
    let file = &isa[file];
    format!(
        "{} = {}",
        file.register_name(number),
        hex(value.into(), file.width)
    )
}
