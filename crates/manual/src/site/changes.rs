//! The pages that compare the specs of two ISAs.
//!
//! What a spec lacks may be missing from the chip or only from the spec, and nothing here can tell
//! which. So the pages say what each spec has, and never that something was added or removed.

use std::collections::BTreeSet;

use maud::{Markup, html};
use sassure_lang::{FormId, InstrId, Isa};

use super::chrome::{self, inline, instr_link};
use super::model::{Section, Site};
use super::paths::changes_path;
use super::renames::{Rename, renames};
use crate::mnemonic::stem;
use crate::parts::operand_key;

const ROOT: &str = "../";

/// Machine code has nothing in common with a virtual ISA.
pub fn are_comparable(from: &Isa, to: &Isa) -> bool {
    from.name != to.name && from.is_encoded() == to.is_encoded()
}

/// The table that leads to the page for each pair.
pub fn menu(site: &Site) -> String {
    let has_partner = |isa: &&Isa| site.isas().any(|other| are_comparable(isa, other));
    let isas: Vec<&Isa> = site.isas().filter(has_partner).collect();
    let cell = |from: &Isa, to: &Isa| {
        html! {
            @if are_comparable(from, to) {
                a href=(changes_path(from, to)) aria-label={ (from.name) " to " (to.name) } { "→" }
            }
        }
    };
    let body = html! {
        h1 { "Compare two ISAs" }
        p { "Choose the row of one ISA and the column of another." }
        (caution())
        div.sheet {
            table.matrix {
                thead {
                    tr {
                        th { "from \\ to" }
                        @for isa in &isas { th { (isa.name) } }
                    }
                }
                @for from in &isas {
                    tr {
                        th { (from.name) }
                        @for to in &isas { td { (cell(from, to)) } }
                    }
                }
            }
        }
    };
    chrome::page("", "Compare two ISAs", None, body)
}

pub fn page<'a>(old: &Section<'a>, new: &Section<'a>) -> String {
    let renames = renames(old, new);
    let mut same = Vec::new();
    let mut changed = Vec::new();
    for &name in new.outline.keys() {
        if !old.outline.contains_key(name) {
            continue;
        }
        let differences = differences(old, new, name);
        if differences.is_empty() {
            same.push(name);
        } else {
            changed.push((name, differences));
        }
    }
    let renamed: BTreeSet<&str> = renames
        .iter()
        .flat_map(|pair| [pair.old, pair.new])
        .collect();
    let title = format!("From {} to {}", old.isa.name, new.isa.name);
    let body = html! {
        h1 { (title) }
        (caution())
        (only_in("added", new, old, &renamed))
        (only_in("removed", old, new, &renamed))
        (rename_table(old.isa, new.isa, &renames))
        h2 #changed { "Specified differently (" (changed.len()) ")" }
        table {
            @for (name, differences) in changed {
                tr {
                    td { (instr_link(ROOT, new.isa, name)) }
                    td { @for line in differences { div { (line) } } }
                }
            }
        }
        h2 #same { "Specified alike (" (same.len()) ")" }
        p { @for name in same { (instr_link(ROOT, new.isa, name)) " " } }
    };
    chrome::page(ROOT, &title, Some(&new.isa.name), body)
}

fn caution() -> Markup {
    html! {
        p.inferred {
            "This compares specifications, and not chips. What only one spec has may be missing "
            "from the other chip, or may just not be specified for it."
        }
    }
}

/// The instructions that `own` has and `other` has under no name, with a heading.
fn only_in(anchor: &str, own: &Section, other: &Section, renamed: &BTreeSet<&str>) -> Markup {
    let mut rows: Vec<_> = own.outline.iter().collect();
    rows.retain(|(name, _)| !other.outline.contains_key(*name) && !renamed.contains(*name));
    let namesakes = |name: &str| -> Vec<&str> {
        let names = other.outline.keys().copied();
        names.filter(|known| stem(known) == stem(name)).collect()
    };
    html! {
        h2 id=(anchor) { "Only in the spec of " (own.isa.name) " (" (rows.len()) ")" }
        table {
            @for (name, features) in rows {
                @let namesakes = namesakes(name);
                tr {
                    td { (instr_link(ROOT, own.isa, name)) }
                    td {
                        (inline(&features.summary))
                        @if !namesakes.is_empty() {
                            div.quiet {
                                (other.isa.name) " has "
                                @for known in namesakes { (instr_link(ROOT, other.isa, known)) " " }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn rename_table(old: &Isa, new: &Isa, renames: &[Rename]) -> Markup {
    html! {
        h2 #renamed { "Under another name (" (renames.len()) ")" }
        table {
            @for rename in renames {
                tr {
                    td {
                        (instr_link(ROOT, old, rename.old)) " → " (instr_link(ROOT, new, rename.new))
                    }
                    td { (rename.reason) }
                }
            }
        }
    }
}

fn differences(old: &Section, new: &Section, name: &str) -> Vec<Markup> {
    let before = &old.outline[name];
    let after = &new.outline[name];
    let mut lines = Vec::new();
    for (own, other) in [(new, old), (old, new)] {
        let features = &own.outline[name];
        let forms = forms_beyond(own, features.id, other);
        lines.extend(surplus("Forms", own.isa, &forms));
        let modifiers = &features.modifiers - &other.outline[name].modifiers;
        lines.extend(surplus("Modifiers", own.isa, &modifiers));
    }
    if old.isa.is_encoded() && !after.is_encoded_like(before) {
        lines.push(html! { "Its encoding differs." });
    }
    match (before.behaviour.is_empty(), after.behaviour.is_empty()) {
        (true, false) => lines.push(html! { "Only the spec of " (new.isa.name) " can run it." }),
        (false, true) => lines.push(html! { "Only the spec of " (old.isa.name) " can run it." }),
        _ if before.behaviour != after.behaviour => {
            lines.push(html! { "Its behaviour is written differently, and may be the same." });
        }
        _ => {}
    }
    lines
}

/// The keys of the instruction's forms that `other` lacks. A key also changes when a form gains an
/// optional operand, so a form whose example still assembles there is not counted.
fn forms_beyond(own: &Section, id: InstrId, other: &Section) -> BTreeSet<String> {
    let known = &other.outline[own.isa[id].name.as_str()].keys;
    let mut keys = BTreeSet::new();
    for form in own.isa[id].forms.clone().map(FormId) {
        let key = operand_key(own.isa, &own.isa[form]);
        if known.contains(&key) || keys.contains(&key) {
            continue;
        }
        let text = own.codec.text(own.example(form), 0);
        if other.codec.parse(&text, 0, &|_| None).is_err() {
            keys.insert(key);
        }
    }
    keys
}

/// A line with what only this ISA has, if there is any.
fn surplus(kind: &str, isa: &Isa, items: &BTreeSet<String>) -> Option<Markup> {
    if items.is_empty() {
        return None;
    }
    Some(html! { (kind) " only in " (isa.name) ": " @for item in items { code { (item) } " " } })
}
