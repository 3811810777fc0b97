//! What changed between two ISAs.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, html};
use sassure_lang::{FieldKind, Form, InstrId, Isa, Pattern, Role};

use super::chrome::{self, inline};
use super::{Site, changes_path, instr_path, instruction};
use crate::parts::operand_key;
use crate::prose::summary;

/// An ISA's instructions by name, in terms that can be compared with another's.
pub type Outline<'a> = BTreeMap<&'a str, Features<'a>>;

pub struct Features<'a> {
    summary: String,
    keys: BTreeSet<String>,
    modifiers: BTreeSet<String>,
    /// A digest of each form's bits, by the form's name.
    encodings: BTreeMap<&'a str, u64>,
    behaviour: Vec<&'a str>,
}

pub fn outline(isa: &Isa) -> Outline<'_> {
    let features = |id: InstrId| {
        let (instr, parts) = (&isa[id], instruction::distinct_parts(isa, id));
        let forms = &isa.forms[instr.forms.clone()];
        let features = Features {
            summary: summary(&isa[instr.doc]),
            keys: forms.iter().map(|form| operand_key(isa, form)).collect(),
            modifiers: parts.iter().flat_map(|part| part.spellings()).map(str::to_owned).collect(),
            encodings: forms.iter().map(|form| (&*form.name, digest(isa, form))).collect(),
            behaviour: instr.source.iter().map(|source| &*isa[*source]).collect(),
        };
        (&*instr.name, features)
    };
    (0..isa.instrs.len()).map(InstrId).map(features).collect()
}

fn digest(isa: &Isa, form: &Form) -> u64 {
    let mut hasher = DefaultHasher::new();
    (form.length, Pattern::union(&form.fixed)).hash(&mut hasher);
    for field in form.fields.iter().filter(|field| field.role != Role::Control) {
        (&field.pieces, field.shift).hash(&mut hasher);
        if let FieldKind::Enum(id) = field.kind {
            isa[id].variants.iter().for_each(|variant| (variant.value, &variant.spelling).hash(&mut hasher));
        }
    }
    hasher.finish()
}

pub fn menu(site: &Site) -> String {
    let isas = || site.codecs.iter().map(|codec| codec.isa());
    let body = html! {
        h1 { "What changed" }
        p { "Choose the row of one ISA and the column of another. The pages compare their specifications, so an instruction that "
            "is not yet specified for one counts as missing from it." }
        div.scroll { table.matrix {
            thead { tr { th { "from \\ to" } @for isa in isas() { th { (isa.name) } } } }
            @for from in isas() {
                tr { th { (from.name) } @for to in isas() {
                    td { @if from.name != to.name { a href=(changes_path(from, to)) aria-label={ (from.name) " to " (to.name) } { "→" } } }
                } }
            }
        } }
    };
    chrome::page("", "What changed", None, body)
}

pub fn page(site: &Site, from: usize, to: usize) -> String {
    let ([old, new], [old_isa, new_isa]) =
        ([from, to].map(|side| &site.outlines[side]), [from, to].map(|side| site.codecs[side].isa()));
    let link = |isa: &Isa, name: &str| html! { a href={ "../" (instr_path(isa, name)) } { code { (name) } } };
    let only_in = |id: &str, title: &str, isa: &Isa, own: &Outline, other: &Outline| {
        let rows: Vec<_> = own.iter().filter(|(name, _)| !other.contains_key(*name)).collect();
        html! {
            h2 id=(id) { (title) " (" (rows.len()) ")" }
            table { @for (name, features) in rows { tr { td { (link(isa, name)) } td { (inline(&features.summary)) } } } }
        }
    };
    let common =
        new.iter().filter_map(|(name, features)| Some((name, differences(old.get(name)?, features))));
    let (same, changed): (Vec<_>, Vec<_>) = common.partition(|(_, differences)| differences.is_empty());
    let title = format!("From {} to {}", old_isa.name, new_isa.name);
    let body = html! {
        h1 { (title) }
        (only_in("added", "Added", new_isa, new, old))
        (only_in("removed", "Removed", old_isa, old, new))
        h2 #changed { "Changed (" (changed.len()) ")" }
        table { @for (name, differences) in changed { tr { td { (link(new_isa, name)) } td { @for line in differences { div { (line) } } } } } }
        h2 #same { "The same (" (same.len()) ")" }
        p { @for (name, _) in same { (link(new_isa, name)) " " } }
    };
    chrome::page("../", &title, Some(&new_isa.name), body)
}

fn differences(old: &Features, new: &Features) -> Vec<Markup> {
    let lists = [
        ("New forms: ", &new.keys, &old.keys),
        ("Lost forms: ", &old.keys, &new.keys),
        ("New modifiers: ", &new.modifiers, &old.modifiers),
        ("Lost modifiers: ", &old.modifiers, &new.modifiers),
    ];
    let lists = lists.into_iter().filter(|(_, own, other)| !own.is_subset(other));
    let mut lines: Vec<Markup> = lists.map(|(title, own, other)| html! { (title) @for item in own.difference(other) { code { (item) } " " } }).collect();
    let mut shared =
        new.encodings.iter().filter_map(|(name, digest)| Some(old.encodings.get(name)? == digest)).peekable();
    if shared.peek().is_none() || !shared.all(|is_same| is_same) {
        lines.push(html! { "Its encoding differs." });
    }
    lines.extend((old.behaviour != new.behaviour).then(|| html! { "Its behaviour is written differently." }));
    lines
}
