//! The [`Codec`], and its conversions between words and instructions.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use sassure_lang::{Form, FormId, Isa, Pattern, Rule};

use crate::bits::{self, Numbers};
use crate::dispatch::Dispatch;
use crate::prepared::Prepared;
use crate::snippet::Tables;

/// A form with a value for each of its fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub form: FormId,
    pub fields: Vec<u64>,
    /// The bits of its word that the form ignores, each in its place.
    pub residue: u128,
}

/// A decoded word, with the values of its form's terms, which printing needs again. Decoding word
/// after word into one of these allocates nothing.
pub struct Decoding {
    pub instruction: Instruction,
    pub values: Vec<u128>,
    /// Room for printing.
    pub(crate) scratch: String,
}

impl Default for Decoding {
    fn default() -> Decoding {
        let instruction = Instruction {
            form: FormId(0),
            fields: Vec::new(),
            residue: 0,
        };
        Decoding {
            instruction,
            values: Vec::new(),
            scratch: String::new(),
        }
    }
}

/// An ISA, with the tables that make decoding and parsing quick.
pub struct Codec {
    isa: Arc<Isa>,
    dispatch: Dispatch,
    /// The fixed bits that all forms with a branch target share.
    branches: Pattern,
    /// One for each form.
    summaries: Vec<Summary>,
    stems: OnceLock<Stems>,
    pub(crate) tables: Tables,
}

/// Each mnemonic up to its first dot, in upper case. With it are the forms that are spelled so,
/// each with the index of that spelling.
type Stems = FxHashMap<String, Vec<(FormId, usize)>>;

/// What every decoding would otherwise work out from the form again.
struct Summary {
    fixed: Pattern,
    ignored: Pattern,
    has_target: bool,
    prepared: OnceLock<Box<Prepared>>,
}

impl Codec {
    pub fn new(isa: Arc<Isa>) -> Codec {
        let mut summaries = Vec::with_capacity(isa.forms.len());
        for id in isa.form_ids() {
            let summary = isa.forms.summary(id);
            summaries.push(Summary {
                fixed: summary.fixed,
                ignored: summary.ignored,
                has_target: summary.has_target,
                prepared: OnceLock::new(),
            });
        }
        let patterns = summaries.iter().map(|form| form.fixed);
        let dispatch = Dispatch::new(patterns.filter(|_| isa.is_encoded()));
        let branches = summaries
            .iter()
            .filter(|form| form.has_target)
            .map(|form| form.fixed)
            .reduce(common_bits);
        Codec {
            summaries,
            branches: branches.unwrap_or_default(),
            dispatch,
            stems: OnceLock::new(),
            tables: Tables::new(&isa),
            isa,
        }
    }

    #[inline]
    pub fn isa(&self) -> &Isa {
        &self.isa
    }

    #[inline]
    pub fn form(&self, instruction: &Instruction) -> &Form {
        &self.isa[instruction.form]
    }

    /// The instruction that `word` is, if the spec defines one. The word must have been cut to its
    /// length, as [`Self::slots`] does.
    pub fn decode(&self, word: u128) -> Option<Instruction> {
        let mut candidates = self.dispatch.candidates(word);
        candidates.find_map(|form| self.decode_as(form, word))
    }

    /// As [`Self::decode`], but returns true and leaves the result in `decoding`.
    pub fn decode_into(&self, word: u128, decoding: &mut Decoding) -> bool {
        let Decoding {
            instruction,
            values,
            ..
        } = decoding;
        self.dispatch.candidates(word).any(|id| {
            if !self.unpack_if_fitting(id, word, instruction) {
                return false;
            }
            self.evaluate(instruction, values);
            first_broken(&self.isa[id].constraints, values).is_none()
        })
    }

    /// The instruction that `word` is, if it is one of this form.
    #[inline]
    pub fn decode_as(&self, id: FormId, word: u128) -> Option<Instruction> {
        if !self.summaries[id.0].fixed.matches(word) {
            return None;
        }
        let mut instruction = Decoding::default().instruction;
        let is_defined = self.unpack_if_fitting(id, word, &mut instruction)
            && self.meets_constraints(&instruction);
        is_defined.then_some(instruction)
    }

    /// The forms whose fixed bits the word has. If it is an instruction, it is of one of them.
    #[inline]
    pub fn possible_forms(&self, word: u128) -> impl Iterator<Item = FormId> {
        self.dispatch.candidates(word)
    }

    /// False if the word is sure to have no branch target. It is much quicker than decoding.
    #[inline]
    pub fn may_branch(&self, word: u128) -> bool {
        let has_target = |form: FormId| self.summaries[form.0].has_target;
        self.branches.matches(word) && self.dispatch.candidates(word).any(has_target)
    }

    /// Reads a form's fields from any word, and checks nothing.
    pub fn unpack(&self, id: FormId, word: u128) -> Instruction {
        let mut instruction = Decoding::default().instruction;
        self.unpack_into(id, word, &mut instruction);
        instruction
    }

    /// The word, with its share of any bundle's control word above it.
    pub fn encode(&self, instruction: &Instruction) -> u128 {
        let Summary { fixed, ignored, .. } = self.summaries[instruction.form.0];
        let blank = fixed.value & !ignored.mask | instruction.residue & ignored.mask;
        self.prepared(instruction.form)
            .write_fields(blank, &instruction.fields)
    }

    /// True if each field holds one of its type's values, and the form's constraints hold.
    pub fn is_defined(&self, instruction: &Instruction) -> bool {
        self.admits(instruction, 0..instruction.fields.len()) && self.meets_constraints(instruction)
    }

    /// The rule that makes a defined instruction illegal, if one does.
    pub fn illegality(&self, instruction: &Instruction) -> Option<&Rule> {
        let rules = &self.form(instruction).legality;
        if rules.is_empty() {
            return None;
        }
        first_broken(rules, &self.values(instruction))
    }

    pub(crate) fn stems(&self) -> &Stems {
        self.stems.get_or_init(|| {
            let mut stems = Stems::default();
            for id in self.isa.form_ids() {
                for (index, stem) in self.isa.forms.summary(id).stems.iter().enumerate() {
                    match stems.get_mut(stem.as_str()) {
                        Some(spellings) => spellings.push((id, index)),
                        None => _ = stems.insert(stem.to_string(), vec![(id, index)]),
                    }
                }
            }
            stems
        })
    }

    /// The values of the terms of the instruction's form.
    pub(crate) fn values(&self, instruction: &Instruction) -> Vec<u128> {
        let mut values = Vec::new();
        self.evaluate(instruction, &mut values);
        values
    }

    #[inline]
    pub(crate) fn prepared(&self, id: FormId) -> &Prepared {
        let prepare = || Box::new(Prepared::new(&self.isa, &self.isa[id]));
        self.summaries[id.0].prepared.get_or_init(prepare)
    }

    /// As [`Form::hidden_source`], but quicker.
    pub fn hidden_source(&self, id: FormId) -> Option<usize> {
        self.prepared(id).hidden_source
    }

    /// The bits that a form ignores, with the values that plain text gives them.
    pub(crate) fn ignored(&self, id: FormId) -> Pattern {
        self.summaries[id.0].ignored
    }

    fn evaluate(&self, instruction: &Instruction, values: &mut Vec<u128>) {
        let evaluator = &self.prepared(instruction.form).evaluator;
        evaluator.evaluate(&self.form(instruction).terms, &instruction.fields, values);
    }

    fn unpack_into(&self, id: FormId, word: u128, instruction: &mut Instruction) {
        instruction.form = id;
        instruction.residue = word & self.ignored(id).mask;
        self.prepared(id)
            .read_fields(&self.isa[id], word, &mut instruction.fields);
    }

    /// All of decoding but the form's constraints. Returns true if the word fits.
    #[inline]
    fn unpack_if_fitting(&self, id: FormId, word: u128, instruction: &mut Instruction) -> bool {
        if !self.summaries[id.0].fixed.matches(word)
            || word.unbounded_shr(self.isa.word_width(&self.isa[id])) != 0
        {
            return false;
        }
        self.unpack_into(id, word, instruction);
        let prepared = self.prepared(id);
        prepared.admits_narrow(&instruction.fields)
            && self.admits(instruction, prepared.choosy.iter().copied())
    }

    /// True if each of these fields holds one of its type's values.
    fn admits(&self, instruction: &Instruction, mut indices: impl Iterator<Item = usize>) -> bool {
        let fields = &self.form(instruction).fields;
        indices.all(|index| {
            let value = instruction.fields[index].into();
            bits::admits(&mut Numbers, &self.isa, &fields[index], value) == 1
        })
    }

    fn meets_constraints(&self, instruction: &Instruction) -> bool {
        let form = self.form(instruction);
        // Most forms have none, and evaluating terms is most of the cost of decoding.
        if form.constraints.is_empty() {
            return true;
        }
        let mut values = Vec::new();
        let gate = &self.prepared(instruction.form).gate;
        gate.evaluate(&form.terms, &instruction.fields, &mut values);
        first_broken(&form.constraints, &values).is_none()
    }
}

/// The first rule that is false, given the values of its form's terms.
pub fn first_broken<'r>(rules: &'r [Rule], values: &[u128]) -> Option<&'r Rule> {
    rules.iter().find(|rule| values[rule.holds.index()] == 0)
}

/// The bits that both patterns fix to the same values.
fn common_bits(a: Pattern, b: Pattern) -> Pattern {
    let mask = a.mask & b.mask & !(a.value ^ b.value);
    let value = a.value & mask;
    Pattern { mask, value }
}
