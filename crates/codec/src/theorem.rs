//! A theorem's code, which is assembly with parameters in place of some operands.

use std::collections::HashMap;

use sassure_lang::ir::{mask, sign_extend};
use sassure_lang::{Diagnostic, FieldKind, Place, Theorem};

use crate::codec::{Codec, Instruction};
use crate::normal::is_word_char;
use crate::reading::{Parsed, Symbol};

/// Where instructions differ in length, a label's offset may change the length of a branch to it.
const MAX_PASSES: usize = 8;

/// The lines of a theorem's code that have an instruction, without their labels.
pub fn instruction_lines(theorem: &Theorem) -> Vec<Place> {
    let lines = theorem.code.iter().map(|line| split_labels(line).1);
    lines.filter(|line| !line.excerpt().is_empty()).collect()
}

/// The labels that start a line, and the rest of it.
fn split_labels(line: &Place) -> (Vec<Place>, Place) {
    let mut labels = Vec::new();
    let mut rest = line.clone();
    while let Some((name, after)) = rest.excerpt().split_once(':')
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(is_word_char)
        && !after.starts_with(':')
    {
        let length = rest.excerpt().len();
        labels.push(rest.narrow(0..name.len()));
        rest = rest.narrow(length - after.trim_start().len()..length);
    }
    (labels, rest)
}

/// Each label, with the index of the instruction that follows it.
fn labels(theorem: &Theorem) -> Result<HashMap<String, usize>, Diagnostic> {
    let mut labels = HashMap::new();
    let mut instructions = 0;
    for line in &theorem.code {
        let (names, rest) = split_labels(line);
        for place in names {
            let name = place.excerpt();
            let is_parameter = theorem.parameters.iter().any(|known| known.name == name);
            if labels.insert(name.to_owned(), instructions).is_some() || is_parameter {
                return Err(Diagnostic::spec(format!("`{name}` is declared twice")).at(place));
            }
        }
        instructions += usize::from(!rest.excerpt().is_empty());
    }
    Ok(labels)
}

impl Codec {
    /// Each instruction of the theorem's code, with its offset.
    pub fn theorem_code(&self, theorem: &Theorem) -> Result<Vec<(Parsed, u64)>, Diagnostic> {
        let lines = instruction_lines(theorem);
        let labels = labels(theorem)?;
        let mut offsets = Vec::new();
        for _ in 0..MAX_PASSES {
            let code = self.theorem_pass(theorem, &lines, |name, own_offset| {
                let index = *labels.get(name)?;
                Some(offsets.get(index).copied().unwrap_or(own_offset))
            })?;
            let mut found: Vec<u64> = code.iter().map(|(_, offset)| *offset).collect();
            found.push(self.theorem_end(&code));
            if labels.is_empty() || found == offsets {
                return Ok(code);
            }
            offsets = found;
        }
        let message = "the labels of this theorem do not settle on offsets";
        Err(Diagnostic::spec(message).at(theorem.place.clone()))
    }

    /// The offset that one more instruction would have.
    pub fn theorem_end(&self, code: &[(Parsed, u64)]) -> u64 {
        let end = code.last().map_or(0, |(parsed, offset)| {
            offset + self.form(&parsed.instruction).stride()
        });
        self.instruction_offset(end)
    }

    /// Assembles the lines once. `label` gets a name and the offset of the line that has it.
    fn theorem_pass(
        &self,
        theorem: &Theorem,
        lines: &[Place],
        label: impl Fn(&str, u64) -> Option<u64>,
    ) -> Result<Vec<(Parsed, u64)>, Diagnostic> {
        let parameters = &theorem.parameters;
        let mut code = Vec::new();
        for line in lines {
            let offset = self.theorem_end(&code);
            let symbols = |name: &str| match parameters.iter().position(|known| known.name == name)
            {
                Some(index) => Some(Symbol::Parameter(index, &parameters[index])),
                None => label(name, offset).map(Symbol::Offset),
            };
            let parsed = self
                .parse_with_parameters(line.excerpt(), offset, &symbols)
                .map_err(|error| error.at(line))?;
            code.push((parsed, offset));
        }
        Ok(code)
    }

    /// A line of the theorem's code, with these values for its parameters.
    pub fn instantiate(&self, theorem: &Theorem, parsed: &Parsed, values: &[u64]) -> Instruction {
        let form = self.form(&parsed.instruction);
        let mut instruction = parsed.instruction.clone();
        for &(field, index) in &parsed.parameters {
            let parameter = &theorem.parameters[index];
            let mut value = u128::from(values[index]);
            if parameter.kind == FieldKind::Signed {
                value = sign_extend(value, parameter.width) as u128;
            }
            instruction.fields[field] = (value & mask(form.fields[field].width)) as u64;
        }
        instruction
    }
}
