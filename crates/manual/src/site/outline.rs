//! An ISA's instructions, in terms that can be compared with another's.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use sassure_lang::{FieldKind, Form, InstrId, Isa, Pattern, Role};

use crate::parts::{Part, distinct_parts, operand_key};
use crate::prose::summary;

/// The features of each instruction, by its name.
pub type Outline<'a> = BTreeMap<&'a str, Features<'a>>;

pub struct Features<'a> {
    pub id: InstrId,
    pub summary: String,
    /// The operand key of each form.
    pub keys: BTreeSet<String>,
    pub modifiers: BTreeSet<String>,
    /// A digest of each form's bits, by the form's name.
    encodings: BTreeMap<&'a str, u64>,
    /// The text of its behaviour.
    pub behaviour: Vec<&'a str>,
}

impl Features<'_> {
    /// True if the two have forms in common, and each of those has the same bits in both.
    pub fn is_encoded_like(&self, other: &Features) -> bool {
        let mut has_common_form = false;
        for (name, digest) in &self.encodings {
            match other.encodings.get(name) {
                Some(other_digest) if other_digest != digest => return false,
                Some(_) => has_common_form = true,
                None => {}
            }
        }
        has_common_form
    }
}

pub fn outline(isa: &Isa) -> Outline<'_> {
    let ids = (0..isa.instrs.len()).map(InstrId);
    ids.map(|id| (&*isa[id].name, features(isa, id))).collect()
}

fn features(isa: &Isa, id: InstrId) -> Features<'_> {
    let instr = &isa[id];
    let forms = &isa.forms[instr.forms.clone()];
    let parts = distinct_parts(isa, id);
    let modifiers = parts.iter().flat_map(Part::spellings);
    let encodings = forms.iter().map(|form| (&*form.name, digest(isa, form)));
    Features {
        id,
        summary: summary(&isa[instr.doc]),
        keys: forms.iter().map(|form| operand_key(isa, form)).collect(),
        modifiers: modifiers.map(str::to_owned).collect(),
        encodings: encodings.collect(),
        behaviour: instr.source.iter().map(|&source| &*isa[source]).collect(),
    }
}

fn digest(isa: &Isa, form: &Form) -> u64 {
    let mut hasher = DefaultHasher::new();
    (form.length, Pattern::union(&form.fixed)).hash(&mut hasher);
    for field in &form.fields {
        if field.role == Role::Control {
            continue;
        }
        (&field.pieces, field.shift).hash(&mut hasher);
        if let FieldKind::Enum(id) = field.kind {
            for variant in &isa[id].variants {
                (variant.value, &variant.spelling).hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}
