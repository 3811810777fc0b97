//! Bits ⇄ instruction ⇄ text, from an [`Isa`] alone.

mod annotation;
pub mod bits;
mod dispatch;
mod example;
mod failure;
mod matcher;
mod number;
mod parse;
mod print;
mod stream;
mod theorem;

use std::ops::Range;
use std::sync::Arc;

pub use failure::ParseError;
pub use parse::{Parsed, Symbol, Symbols};
pub use print::{Printed, PrintedPart, normalise};
use sassure_lang::ir::{Behaviour, sign_extend};
use sassure_lang::{Field, FieldKind, FileId, Form, FormId, Isa, Pattern, Rule};
pub use stream::{CodeWriter, Slot};

/// A form with a value for each of its fields, and its residue: the bits that it ignores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub form: FormId,
    pub fields: Vec<u64>,
    pub residue: u128,
}

pub struct Codec {
    isa: Arc<Isa>,
    dispatch: dispatch::Dispatch,
    /// The fixed bits that all forms with a branch target share.
    branches: Pattern,
    /// By form.
    shortcuts: Vec<Shortcuts>,
    /// Each spelling's mnemonic up to its first dot, in upper case, and the spellings that have it.
    stems: std::collections::BTreeMap<String, Vec<(FormId, usize)>>,
}

/// What every decoding would otherwise work out from the form again.
struct Shortcuts {
    fixed: Pattern,
    ignored: Pattern,
    has_target: bool,
}

impl Codec {
    pub fn new(isa: Arc<Isa>) -> Codec {
        let shortcuts = isa.forms.iter().map(|form| Shortcuts {
            fixed: Pattern::union(&form.fixed),
            ignored: Pattern::union(&form.ignored),
            has_target: form.target_field().is_some(),
        });
        let shortcuts = Vec::from_iter(shortcuts);
        let branches =
            shortcuts.iter().filter(|form| form.has_target).map(|form| form.fixed).reduce(|a, b| {
                let mask = a.mask & b.mask & !(a.value ^ b.value);
                Pattern { mask, value: a.value & mask }
            });
        Codec {
            shortcuts,
            branches: branches.unwrap_or_default(),
            dispatch: dispatch::Dispatch::new(&isa),
            stems: parse::stems(&isa),
            isa,
        }
    }

    pub fn isa(&self) -> &Isa {
        &self.isa
    }

    pub fn form(&self, instruction: &Instruction) -> &Form {
        &self.isa[instruction.form]
    }

    /// The instruction that `word` is, if the spec defines one. Its length must be known: see [`Self::slots`].
    pub fn decode(&self, word: u128) -> Option<Instruction> {
        self.dispatch.candidates(word).iter().find_map(|&form| self.decode_as(form, word))
    }

    /// False if the word is sure to have no branch target. It is much quicker than decoding.
    pub fn may_branch(&self, word: u128) -> bool {
        self.branches.matches(word)
            && self.dispatch.candidates(word).iter().any(|form| self.shortcuts[form.0].has_target)
    }

    /// As [`Self::decode`], with the values of its form's terms, which printing needs again.
    pub fn decode_with_values(&self, word: u128) -> Option<(Instruction, Vec<u128>)> {
        self.dispatch.candidates(word).iter().find_map(|&id| {
            let instruction = self.unpack_if_fitting(id, word)?;
            let values = self.isa[id].terms.evaluate_with(&instruction.fields);
            first_broken(&self.isa[id].constraints, &values).is_none().then_some((instruction, values))
        })
    }

    pub fn decode_as(&self, id: FormId, word: u128) -> Option<Instruction> {
        let form = &self.isa[id];
        self.unpack_if_fitting(id, word).filter(|found| broken(form, &form.constraints, found).is_none())
    }

    /// All of decoding but the form's constraints.
    fn unpack_if_fitting(&self, id: FormId, word: u128) -> Option<Instruction> {
        let form = &self.isa[id];
        if !self.shortcuts[id.0].fixed.matches(word) || word.unbounded_shr(self.isa.word_width(form)) != 0 {
            return None;
        }
        let instruction = self.unpack(id, word);
        self.is_admitted(&instruction).then_some(instruction)
    }

    /// Reads a form's fields from any word.
    pub fn unpack(&self, id: FormId, word: u128) -> Instruction {
        let form = &self.isa[id];
        let fields =
            form.fields.iter().map(|field| bits::decode_field(&mut bits::Numbers, field, word) as u64);
        Instruction { form: id, fields: fields.collect(), residue: word & self.shortcuts[id.0].ignored.mask }
    }

    /// The word, with its share of any bundle's control word above it.
    pub fn encode(&self, instruction: &Instruction) -> u128 {
        let form = self.form(instruction);
        let fields: Vec<u128> = instruction.fields.iter().map(|&value| value.into()).collect();
        bits::encode(&mut bits::Numbers, form, self.isa.word_width(form), &fields, instruction.residue)
    }

    /// Whether each field holds one of its type's values, and the form's constraints hold.
    pub fn is_defined(&self, instruction: &Instruction) -> bool {
        let form = self.form(instruction);
        self.is_admitted(instruction) && broken(form, &form.constraints, instruction).is_none()
    }

    fn is_admitted(&self, instruction: &Instruction) -> bool {
        let admitted =
            |(field, &value)| bits::admits(&mut bits::Numbers, &self.isa, field, u128::from(value)) == 1;
        self.form(instruction).fields.iter().zip(&instruction.fields).all(admitted)
    }

    /// The rule that makes a defined instruction illegal, if one does.
    pub fn illegality(&self, instruction: &Instruction) -> Option<&Rule> {
        let form = self.form(instruction);
        broken(form, &form.legality, instruction)
    }

    /// The registers that each operand names, but for the wired ones.
    pub fn registers(&self, instruction: &Instruction) -> impl Iterator<Item = (FileId, Range<u64>)> {
        let form = self.form(instruction);
        let values = form.terms.evaluate_with(&instruction.fields);
        form.registers.iter().filter_map(move |used| {
            let (FieldKind::Register(file), first) =
                (form.fields[used.field].kind, instruction.fields[used.field])
            else {
                return None;
            };
            self.isa[file]
                .wired_value(first)
                .is_none()
                .then(|| (file, first..first + values[used.count.index()] as u64))
        })
    }

    /// The field that holds a branch's target, and the offset that it reaches from `offset`.
    pub fn target(&self, instruction: &Instruction, offset: u64) -> Option<(usize, u64)> {
        let form = self.form(instruction);
        let field = form.target_field()?;
        let (held, Field { kind, width, .. }) = (instruction.fields[field], &form.fields[field]);
        let reached = (offset + form.stride()).wrapping_add(sign_extend(held.into(), *width) as u64);
        Some((field, if *kind == FieldKind::Relative { reached } else { held }))
    }

    /// The case of the form's behaviour that applies, or why none does.
    pub fn behaviour(&self, instruction: &Instruction) -> Result<&Behaviour, String> {
        if let Some(rule) = self.illegality(instruction) {
            return Err(format!("it is illegal: {}", rule.message));
        }
        self.form(instruction)
            .behaviour(&instruction.fields)
            .ok_or_else(|| "the spec gives it no behaviour".to_owned())
    }

    /// The behaviour folded for this instruction's fields, and for its offset if that is given.
    pub fn specialise(&self, instruction: &Instruction, offset: Option<u64>) -> Result<Behaviour, String> {
        use sassure_lang::ir::{Input, Node};
        Ok(self.behaviour(instruction)?.specialise(&self.isa.files, |node| match node {
            Node::Var(field) => Some(instruction.fields[field].into()),
            Node::Input(Input::Pc) => offset.map(u128::from),
            _ => None,
        }))
    }

    /// Whether the spec can execute the instruction, whatever the state.
    pub fn has_semantics(&self, instruction: &Instruction) -> bool {
        let is_certain = |behaviour: &Behaviour| behaviour.gap().is_none();
        self.behaviour(instruction).is_ok_and(is_certain)
            || self.specialise(instruction, None).is_ok_and(|special| is_certain(&special))
    }

    /// The instruction that plays a role, such as `nop` or `exit`.
    pub fn role(&self, role: &str) -> Result<Instruction, String> {
        let name = &self.isa.name;
        let text = self.isa.roles.get(role).ok_or_else(|| format!("{name} declares no `role {role}`"))?;
        let parsed = self.parse(text, 0, &|_| None);
        parsed
            .map(|parsed| parsed.instruction)
            .map_err(|error| format!("`role {role}` of {name}: {}", error.message))
    }
}

fn broken<'f>(form: &Form, rules: &'f [Rule], instruction: &Instruction) -> Option<&'f Rule> {
    if rules.is_empty() {
        return None;
    }
    first_broken(rules, &form.terms.evaluate_with(&instruction.fields))
}

fn first_broken<'f>(rules: &'f [Rule], values: &[u128]) -> Option<&'f Rule> {
    rules.iter().find(|rule| values[rule.holds.index()] == 0)
}
