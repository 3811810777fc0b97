//! A theorem's code, which is assembly with parameters in place of some operands.

use sassure_lang::ir::{mask, sign_extend};
use sassure_lang::{Diagnostic, FieldKind, Theorem};

use crate::{Codec, Instruction, Parsed, Symbol};

impl Codec {
    /// Each instruction, with its offset.
    pub fn theorem_code(&self, theorem: &Theorem) -> Result<Vec<(Parsed, u64)>, Diagnostic> {
        let symbols = |name: &str| {
            let found = theorem.parameters.iter().enumerate().find(|(_, parameter)| parameter.name == name);
            found.map(|(index, parameter)| Symbol::Parameter(index, parameter))
        };
        let (mut code, mut end) = (Vec::new(), 0);
        for line in &theorem.code {
            let offset = self.instruction_offset(end);
            let parsed = self.parse(line.excerpt(), offset, &symbols).map_err(|error| error.at(line))?;
            end = offset + self.form(&parsed.instruction).stride();
            code.push((parsed, offset));
        }
        Ok(code)
    }

    /// A line of the theorem's code, with these values for its parameters.
    pub fn instantiate(&self, theorem: &Theorem, parsed: &Parsed, values: &[u64]) -> Instruction {
        let mut instruction = parsed.instruction.clone();
        for &(field, index) in &parsed.parameters {
            let (parameter, value) = (&theorem.parameters[index], u128::from(values[index]));
            let wide = if parameter.kind == FieldKind::Signed {
                sign_extend(value, parameter.width) as u128
            } else {
                value
            };
            instruction.fields[field] = (wide & mask(self.form(&instruction).fields[field].width)) as u64;
        }
        instruction
    }
}
