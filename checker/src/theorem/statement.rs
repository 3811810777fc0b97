//! A theorem with its code assembled.

use rustc_hash::FxHashSet;
use sassure_codec::{Codec, Parsed, instruction_lines};
use sassure_lang::ir::{BinaryOp, Node, Term};
use sassure_lang::{Diagnostic, FieldKind, Theorem};

pub struct Statement<'a> {
    pub codec: &'a Codec,
    pub theorem: &'a Theorem,
    /// Each instruction with its offset.
    pub code: Vec<(Parsed, u64)>,
    /// Each instruction as it is written.
    pub texts: Vec<String>,
}

/// The conjuncts of `requires`.
#[derive(Default)]
pub struct Premises {
    /// These speak only of registers' numbers.
    pub of_numbers: Vec<Term>,
    pub of_values: Vec<Term>,
}

impl<'a> Statement<'a> {
    pub fn new(codec: &'a Codec, theorem: &'a Theorem) -> Result<Self, Diagnostic> {
        let lines = instruction_lines(theorem);
        Ok(Statement {
            codec,
            theorem,
            code: codec.theorem_code(theorem)?,
            texts: lines.iter().map(|line| line.excerpt().to_owned()).collect(),
        })
    }

    /// The index of the instruction at this offset. The end of the code counts as one.
    pub fn index_at(&self, offset: u64) -> Option<usize> {
        let starts = self.code.iter().map(|(_, start)| *start);
        let end = self.codec.theorem_end(&self.code);
        starts.chain([end]).position(|start| start == offset)
    }

    /// True if an instruction holds an offset from the start of the code, so that it cannot move.
    pub fn has_absolute_target(&self) -> bool {
        let forms = self
            .code
            .iter()
            .map(|(parsed, _)| self.codec.form(&parsed.instruction));
        let mut fields = forms.flat_map(|form| &form.fields);
        fields.any(|field| field.kind == FieldKind::Absolute)
    }

    pub fn premises(&self) -> Premises {
        let theorem = self.theorem;
        let is_register =
            |&index: &usize| matches!(theorem.parameters[index].kind, FieldKind::Register(_));
        let mut premises = Premises::default();
        let mut pending = vec![theorem.requires];
        let mut seen = FxHashSet::default();
        while let Some(term) = pending.pop() {
            if !seen.insert(term) {
                continue;
            }
            if let Node::Binary(BinaryOp::And, a, b) = theorem.terms.node(term) {
                pending.extend([a, b]);
                continue;
            }
            match theorem.terms.variables(term) {
                Some(all) if all.iter().all(is_register) => premises.of_numbers.push(term),
                _ => premises.of_values.push(term),
            }
        }
        premises
    }
}
