//! Proves that a form's texts are its own. An index of how texts start keeps most pairs of forms
//! from being compared at all.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_codec::{Codec, Instruction, normalise};
use sassure_lang::ir::{Builder, Term};
use sassure_lang::{FieldKind, FormId, Isa, Role};

use super::automaton::Automaton;
use super::build;
use super::condition::{same_text, without_payload};
use super::product::could_meet;
use crate::parts;
use crate::solver::Solver;
use crate::symbolic::{Symbolic, describe, fresh};
use crate::verdict::{Counterexample, Proof};

/// The width of the offset at which an instruction is printed.
const OFFSET_WIDTH: u32 = 48;

/// The texts of all of an ISA's forms.
#[derive(Default)]
pub struct Texts {
    automata: Vec<Automaton>,
    /// For each form, how its texts can start. It is `None` if they can in too many ways.
    starts: Vec<Option<FxHashSet<String>>>,
    by_start: FxHashMap<String, Vec<FormId>>,
    /// The forms that are not in that index, and so are every form's rivals.
    unindexed: Vec<FormId>,
}

impl Texts {
    pub fn new(isa: &Isa) -> Texts {
        let mut texts = Texts::default();
        for id in isa.form_ids() {
            let automaton = build::automaton(isa, &isa[id]);
            let starts = automaton.starts();
            if starts.is_none() {
                texts.unindexed.push(id);
            }
            for start in starts.iter().flatten() {
                texts.by_start.entry(start.clone()).or_default().push(id);
            }
            texts.automata.push(automaton);
            texts.starts.push(starts);
        }
        texts
    }

    pub fn distinct(&self, codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
        for rival in self.rivals(id) {
            // In this order, both forms of a pair ask the same question, and the cache has its
            // answer.
            self.differ(codec, [id.min(rival), id.max(rival)], solver)?;
        }
        Ok(())
    }

    /// The forms whose texts can start as one of this form's does, itself among them.
    fn rivals(&self, id: FormId) -> BTreeSet<FormId> {
        let Some(starts) = &self.starts[id.0] else {
            return (0..self.automata.len()).map(FormId).collect();
        };
        let indexed = starts.iter().flat_map(|start| &self.by_start[start]);
        indexed.chain(&self.unindexed).copied().collect()
    }

    fn differ(&self, codec: &Codec, forms: [FormId; 2], solver: &mut Solver) -> Proof {
        let automata = forms.map(|form| &self.automata[form.0]);
        if !could_meet(automata) {
            return Ok(());
        }
        let terms = &mut Builder::default();
        let sides = forms.map(|form| Symbolic::any(terms, codec.isa(), form));
        let offset = fresh(terms, OFFSET_WIDTH);
        let print_alike = same_text(terms, automata, &sides, offset);
        let differ = if forms[0] == forms[1] {
            must_be_told_apart(terms, &sides)
        } else {
            terms.boolean(true)
        };
        let [first_is_defined, second_is_defined] =
            sides.each_ref().map(|one| one.is_defined(terms));
        let bad = terms.all([first_is_defined, second_is_defined, print_alike, differ]);

        parts::rule_out(solver, terms, bad, |values| {
            let [first, second] = sides.each_ref().map(|side| side.concrete(values));
            let offset = values[offset.index()] as u64;
            let text = |instruction| normalise(&codec.text(instruction, offset));
            text(&first).eq_ignore_ascii_case(&text(&second)).then(|| {
                Counterexample::new("two instructions print the same text")
                    .with("first", describe_beside(codec, &first, &second, offset))
                    .with("second", describe_beside(codec, &second, &first, offset))
            })
        })
    }
}

/// The condition that two of one form differ in a shown field, and in no hidden one that a listing
/// would spell out.
fn must_be_told_apart(terms: &mut Builder, sides: &[Symbolic; 2]) -> Term {
    let mut shown_agree = Vec::new();
    let mut conditions = Vec::new();
    for (index, field) in sides[0].form.fields.iter().enumerate() {
        let [a, b] = sides.each_ref().map(|side| match field.kind {
            FieldKind::Float(format) => {
                without_payload(terms, side.isa, side.fields[index], format)
            }
            _ => side.fields[index],
        });
        match field.role {
            Role::Shown => shown_agree.push(terms.equal(a, b)),
            Role::Hidden => conditions.push(terms.equal(a, b)),
            Role::Control => {}
        }
    }
    let all_shown_agree = terms.all(shown_agree);
    conditions.push(terms.not(all_shown_agree));
    terms.all(conditions)
}

/// An instruction, with the shown fields in which another of its form differs from it.
fn describe_beside(codec: &Codec, own: &Instruction, other: &Instruction, offset: u64) -> String {
    let mut text = describe(codec, own, offset);
    if own.form != other.form {
        return text;
    }
    for (index, field) in codec.form(own).fields.iter().enumerate() {
        let value = own.fields[index];
        if field.role == Role::Shown && value != other.fields[index] {
            text += &format!(" {}={value:#x}", field.name);
        }
    }
    text
}
