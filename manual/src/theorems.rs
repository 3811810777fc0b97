//! The theorems that use an instruction, and a run of each on telling values.

use sassure_codec::{Codec, Instruction, Parsed};
use sassure_lang::ir::{LANES, Node, mask};
use sassure_lang::{FieldKind, InstrId, Theorem};
use sassure_program::Decoded;
use sassure_semantics::{Global, Launch, Registers, evaluate_clauses};

use crate::examples::is_sound;
use crate::worked::{hex, telling_integer};

pub struct Use<'a> {
    pub theorem: &'a Theorem,
    code: Vec<Parsed>,
}

pub struct Run {
    /// Such as `a is R2 = 0x00020003`.
    pub given: Vec<String>,
    /// Each instruction, and the registers that it changed.
    pub steps: Vec<(String, String)>,
}

/// A theorem whose code does not assemble is left out; `check` reports it.
pub fn uses(codec: &Codec) -> Vec<Use<'_>> {
    let assemble = |theorem| {
        Some(Use {
            theorem,
            code: codec.theorem_code(theorem).ok()?.into_iter().map(|(parsed, _)| parsed).collect(),
        })
    };
    codec.isa().theorems.iter().filter_map(assemble).collect()
}

impl Use<'_> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.code.iter().map(|parsed| &parsed.instruction)
    }

    pub fn has(&self, codec: &Codec, instr: InstrId) -> bool {
        self.instructions().any(|instruction| codec.form(instruction).instr == instr)
    }

    /// `None` unless different registers, spaced evenly, meet `requires`.
    pub fn run(&self, codec: &Codec) -> Option<Run> {
        [1, 2, 4].into_iter().find_map(|spacing| self.run_spaced(codec, spacing))
    }

    fn run_spaced(&self, codec: &Codec, spacing: u64) -> Option<Run> {
        let (isa, theorem, mut taken) = (codec.isa(), self.theorem, vec![0; codec.isa().files.len()]);
        let choose = |parameter: &sassure_lang::Field| {
            mask(parameter.width) as u64
                & match parameter.kind {
                    FieldKind::Register(file) => {
                        taken[file.0] += spacing;
                        taken[file.0] - spacing
                    }
                    _ => 4,
                }
        };
        let parameters: Vec<u64> = theorem.parameters.iter().map(choose).collect();
        let code: Vec<Instruction> =
            self.code.iter().map(|parsed| codec.instantiate(theorem, parsed, &parameters)).collect();

        let mut launch = Launch { keep_registers: true, max_steps: 1000, ..Launch::new([1; 3], [1; 3]) };
        let numbers = evaluate_clauses(isa, theorem, &parameters, &Registers::new(), &Registers::new());
        for term in theorem.terms.iter() {
            if let Node::Register(file, number) = theorem.terms.node(term) {
                launch.registers.insert((file, numbers[number.index()] as u64), [0; LANES]);
            }
        }
        let mut given = Vec::new();
        for (index, (&(file, number), lanes)) in launch.registers.iter_mut().enumerate() {
            lanes.fill(telling_integer(index) & mask(isa[file].width) as u64);
            let mut named = theorem.parameters.iter().zip(&parameters);
            let parameter = named
                .find(|(parameter, value)| parameter.kind == FieldKind::Register(file) && **value == number);
            let role = parameter.map_or(String::new(), |(parameter, _)| format!("{} is ", parameter.name));
            given.push(format!(
                "{role}{} = {}",
                isa[file].register_name(number),
                hex(lanes[0].into(), isa[file].width)
            ));
        }
        let holds = evaluate_clauses(isa, theorem, &parameters, &launch.registers, &Registers::new())
            [theorem.requires.index()]
            == 1;
        if !holds || !code.iter().all(|instruction| is_sound(codec, instruction)) {
            return None;
        }

        let (mut steps, mut before) = (Vec::new(), launch.registers.clone());
        for end in 1..=code.len() {
            let decoded = Decoded::of_instructions(codec, &code[..end]);
            let after = sassure_semantics::run(&decoded, &launch, &Global::default()).registers.pop()?;
            let value = |registers: &Registers, register| registers.get(register).map_or(0, |lanes| lanes[0]);
            let all: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
            let changed =
                all.into_iter().filter(|register| value(&before, register) != value(&after, register));
            let changed = changed.map(|register @ &(file, number)| {
                format!(
                    "{} = {}",
                    isa[file].register_name(number),
                    hex(value(&after, register).into(), isa[file].width)
                )
            });
            steps.push((decoded.text(end - 1), changed.collect::<Vec<_>>().join(", ")));
            before = after;
        }
        Some(Run { given, steps })
    }
}
