//! What the spec says of a decoded instruction: its registers, its target and its behaviour.

use std::ops::Range;

use sassure_lang::ir::{Behaviour, Input, Node, sign_extend};
use sassure_lang::{Diagnostic, FieldKind, FileId};

use crate::codec::{Codec, Instruction};

/// Why an instruction has no behaviour.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoBehaviour {
    /// It breaks the rule with this message.
    #[error("it is illegal: {0}")]
    Illegal(String),
    #[error("the spec gives it no behaviour")]
    Unspecified,
}

impl From<NoBehaviour> for Diagnostic {
    fn from(reason: NoBehaviour) -> Diagnostic {
        match reason {
            NoBehaviour::Illegal(_) => Diagnostic::malformed(reason.to_string()),
            NoBehaviour::Unspecified => Diagnostic::unsupported(reason.to_string()),
        }
    }
}

impl Codec {
    /// The registers that each operand names, but for the wired ones.
    pub fn registers(
        &self,
        instruction: &Instruction,
    ) -> impl Iterator<Item = (FileId, Range<u64>)> {
        let form = self.form(instruction);
        let values = self.values(instruction);
        form.registers.iter().filter_map(move |used| {
            let FieldKind::Register(file) = form.fields[used.field].kind else {
                return None;
            };
            let first = instruction.fields[used.field];
            let count = values[used.count.index()] as u64;
            let is_wired = self.isa()[file].wired_value(first).is_some();
            (!is_wired).then(|| (file, first..first + count))
        })
    }

    /// The field that holds a branch's target, and the offset that it reaches from `offset`.
    pub fn target(&self, instruction: &Instruction, offset: u64) -> Option<(usize, u64)> {
        let form = self.form(instruction);
        let index = form.target_field()?;
        let field = &form.fields[index];
        let value = instruction.fields[index];
        if field.kind != FieldKind::Relative {
            return Some((index, value));
        }
        let origin = form.origin(field, offset);
        let distance = sign_extend(value.into(), field.width);
        Some((index, origin.wrapping_add(distance as u64)))
    }

    /// The case of the form's behaviour that applies.
    pub fn behaviour(&self, instruction: &Instruction) -> Result<&Behaviour, NoBehaviour> {
        if let Some(rule) = self.illegality(instruction) {
            return Err(NoBehaviour::Illegal(rule.message.clone()));
        }
        let behaviour = self.form(instruction).behaviour(&instruction.fields);
        behaviour.ok_or(NoBehaviour::Unspecified)
    }

    /// The behaviour folded for this instruction's fields, and for its offset if that is given.
    pub fn specialise(
        &self,
        instruction: &Instruction,
        offset: Option<u64>,
    ) -> Result<Behaviour, NoBehaviour> {
        let known = |node| match node {
            Node::Var(field) => Some(instruction.fields[field].into()),
            Node::Input(Input::Pc) => offset.map(u128::from),
            _ => None,
        };
        let general = self.behaviour(instruction)?;
        Ok(general.specialise(&self.isa().files, known))
    }

    /// True if the spec can execute the instruction. Some states may still stop it, as a barrier
    /// that was never set up does.
    pub fn has_semantics(&self, instruction: &Instruction) -> bool {
        // Specialising is slow, and is needed only if some value of the fields meets a gap.
        match self.behaviour(instruction) {
            Err(_) => false,
            Ok(general) if general.gap().is_none() => true,
            Ok(_) => self
                .specialise(instruction, None)
                .is_ok_and(|special| !always_meets_a_gap(&special)),
        }
    }
}

fn always_meets_a_gap(special: &Behaviour) -> bool {
    special.effects.iter().any(|effect| {
        effect.action.gap().is_some() && special.terms.as_constant(effect.when).is_some()
    })
}
