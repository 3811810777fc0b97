//! What the pages are made from, worked out once for all of them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use sassure_codec::{Codec, Instruction};
use sassure_lang::{Form, FormId, InstrId, Isa};

use super::outline::{Outline, outline};
use super::paths::{instr_path, theorem_anchor};
use crate::examples;
use crate::theorems::{self, Use};

/// One kind of evidence that a form is specified rightly.
pub struct Evidence {
    pub name: &'static str,
    pub meaning: &'static str,
    /// True if the form has it.
    pub is_present: bool,
}

/// Gives each kind of evidence, for a form.
pub type EvidenceOf<'a> = &'a (dyn Fn(&Isa, &Form) -> Vec<Evidence> + Sync);

pub struct Site<'a> {
    pub sections: Vec<Section<'a>>,
    /// For each name of an instruction, the instruction of that name in each section.
    pub instrs: BTreeMap<&'a str, Vec<Option<InstrId>>>,
    pub evidence_of: EvidenceOf<'a>,
}

/// The part of the site that is about one ISA.
pub struct Section<'a> {
    pub codec: &'a Codec,
    pub isa: &'a Isa,
    pub theorems: Vec<Use<'a>>,
    pub outline: Outline<'a>,
    /// Each form's example, made by the first page that wants it.
    examples: Vec<OnceLock<Instruction>>,
}

impl<'a> Site<'a> {
    pub fn new(codecs: &[&'a Codec], evidence_of: EvidenceOf<'a>) -> Site<'a> {
        let mut sections = Vec::new();
        let mut instrs = BTreeMap::new();
        for (column, &codec) in codecs.iter().enumerate() {
            let isa = codec.isa();
            for (id, instr) in isa.instrs.iter().enumerate() {
                let row = instrs.entry(instr.name.as_str());
                let row = row.or_insert_with(|| vec![None; codecs.len()]);
                row[column] = Some(InstrId(id));
            }
            sections.push(Section {
                codec,
                isa,
                theorems: theorems::uses(codec),
                outline: outline(isa),
                examples: vec![OnceLock::new(); isa.forms.len()],
            });
        }
        Site {
            sections,
            instrs,
            evidence_of,
        }
    }

    pub fn isas(&self) -> impl Iterator<Item = &'a Isa> {
        self.sections.iter().map(|section| section.isa)
    }

    /// Each ISA that has an instruction of this name, and that instruction.
    pub fn homes_of(&self, name: &str) -> impl Iterator<Item = (&'a Isa, InstrId)> {
        let ids = self.isas().zip(self.instrs.get(name).into_iter().flatten());
        ids.filter_map(|(isa, id)| Some((isa, (*id)?)))
    }

    /// The prose of the instruction of this name, in the last ISA that has it.
    pub fn doc_of(&self, name: &str) -> &'a str {
        match self.homes_of(name).last() {
            Some((isa, id)) => &isa[isa[id].doc],
            None => "",
        }
    }
}

impl Section<'_> {
    pub fn example(&self, form: FormId) -> &Instruction {
        self.examples[form.0].get_or_init(|| examples::full(self.codec, form))
    }

    /// The instructions whose names the other ISA does not have.
    pub fn instrs_beyond(&self, other: &Section) -> Vec<InstrId> {
        let own = self.outline.iter();
        let beyond = own.filter(|(name, _)| !other.outline.contains_key(*name));
        beyond.map(|(_, features)| features.id).collect()
    }

    /// A theorem is linked to on the page of its first instruction.
    pub fn theorem_link(&self, used: &Use) -> Option<String> {
        let first = self.codec.form(used.instructions().next()?);
        let page = instr_path(self.isa, &self.isa[first.instr].name);
        Some(format!("{page}#{}", theorem_anchor(&used.theorem.name)))
    }
}
