//! Finds the instructions that two ISAs both have, under different names.

use sassure_lang::{FormId, InstrId};

use super::model::Section;
use crate::mnemonic::head;

pub struct Rename<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Why they are taken to be one instruction.
    pub reason: &'static str,
}

/// The pairs of an instruction that only `old` names and one that only `new` names.
pub fn renames<'a>(old: &Section<'a>, new: &Section<'a>) -> Vec<Rename<'a>> {
    let candidates = new.instrs_beyond(old);
    let mut renames = Vec::new();
    for old_id in old.instrs_beyond(new) {
        let readings = readings(old, old_id, new);
        let old_instr = &old.isa[old_id];
        let old_doc = &old.isa[old_instr.doc];
        for &new_id in &candidates {
            let new_instr = &new.isa[new_id];
            let new_doc = &new.isa[new_instr.doc];
            let reason = if readings.contains(&new_id) {
                "The same word decodes as the one or the other, with the same operands."
            } else if replaces(new_doc, &old_instr.name) || replaces(old_doc, &new_instr.name) {
                "The spec says that one replaces the other."
            } else if is_described_alike(old, old_id, new, new_id) {
                "The spec describes the two in the same words."
            } else {
                continue;
            };
            renames.push(Rename {
                old: &old_instr.name,
                new: &new_instr.name,
                reason,
            });
        }
    }
    renames
}

/// The instructions that `new` reads this one's words as, with the same operands.
fn readings(old: &Section, id: InstrId, new: &Section) -> Vec<InstrId> {
    let mut readings = Vec::new();
    if !old.isa.is_encoded() || old.isa.lengths != new.isa.lengths {
        return readings;
    }
    for form in old.isa[id].forms.clone() {
        let example = old.example(FormId(form));
        let Some(read) = new.codec.decode(old.codec.encode(example)) else {
            continue;
        };
        let old_text = old.codec.text(example, 0);
        let new_text = new.codec.text(&read, 0);
        // An opcode may be used again for something else, which then has other operands.
        if !operands(&old_text).is_empty() && operands(&old_text) == operands(&new_text) {
            readings.push(new.codec.form(&read).instr);
        }
    }
    readings
}

fn operands(text: &str) -> &str {
    text.split_once(head(text)).map_or("", |(_, rest)| rest)
}

fn replaces(doc: &str, name: &str) -> bool {
    doc.contains(&format!("replaces `{name}`"))
}

/// Many instructions say only that they are not understood, which makes no two alike.
fn is_described_alike(old: &Section, old_id: InstrId, new: &Section, new_id: InstrId) -> bool {
    let own = &old.outline[old.isa[old_id].name.as_str()].summary;
    let other = &new.outline[new.isa[new_id].name.as_str()].summary;
    own == other && !own.is_empty() && !own.starts_with("Not understood")
}
