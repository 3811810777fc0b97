//! The pages that are not about one instruction: the front page, the table of them all, each ISA,
//! and the splitter.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use sassure_lang::{Instr, InstrId, Isa, RegisterFile};

use super::changes::are_comparable;
use super::chrome::{self, inline, instr_link, paragraphs};
use super::instruction::scheduling;
use super::model::{Section, Site};
use super::paths::{changes_path, instr_path, isa_path};
use crate::prose::{blocks, sentence, summary};

/// It leads from an ISA's page to the top of the site.
const ISA_ROOT: &str = "../";

pub fn home(site: &Site) -> String {
    let mut isas: Vec<&Isa> = site.isas().collect();
    // The newest first, and those with no encoding last.
    isas.reverse();
    isas.sort_by_key(|isa| !isa.is_encoded());
    let body = html! {
        h1 { "The instruction set manual" }
        p {
            "Every page here is made from the specification that sassure assembles, runs and "
            "proves with. It is not a vendor's manual: what is inferred or not understood says so."
        }
        div.cards {
            a href="instructions.html" {
                b { "Find an instruction" }
                "Search above for a mnemonic, a line of code or a word of prose, or see which "
                "ISA has what."
            }
            a href="split.html" {
                b { "Split a word" }
                "Paste machine code, and see its text and its fields in every ISA."
            }
            a href="changes.html" {
                b { "Compare two ISAs" }
                "See the instructions, forms and modifiers that only one of them has."
            }
            a href="key.html" {
                b { "Read the key" }
                "It explains the notation, and the evidence behind each form."
            }
        }
        h2 #isas { "Instruction sets" }
        table {
            @for isa in isas {
                @let siblings: Vec<&str> = isa.names().skip(1).collect();
                tr {
                    td { a href=(isa_path(isa)) { (isa.name) } }
                    td {
                        @if let Some(first) = blocks(&isa[isa.doc]).first() { (inline(&first.text)) }
                        @if !siblings.is_empty() {
                            " " span.quiet { "Also for " (siblings.join(", ")) "." }
                        }
                    }
                }
            }
        }
    };
    chrome::page("", "The instruction set manual", None, body)
}

/// The table of which ISA has which instruction. It scrolls under its own headings.
pub fn matrix(site: &Site) -> String {
    let body = html! {
        h1 { "Instructions by ISA" }
        p.quiet { "Each number is a count of forms, and leads to that instruction's page." }
        div.sheet {
            table.matrix #instructions {
                thead { tr { th {} @for isa in site.isas() { th { (isa.name) } } th {} } }
                @for (name, ids) in &site.instrs { (matrix_row(site, name, ids)) }
            }
        }
    };
    chrome::page("", "Instructions by ISA", None, body)
}

pub fn isa(site: &Site, section: &Section) -> String {
    let isa = section.isa;
    let parent = site
        .isas()
        .find(|other| Some(&other.name) == isa.parent.as_ref())
        .filter(|parent| are_comparable(parent, isa));
    let mut instrs: Vec<&Instr> = isa.instrs.iter().collect();
    instrs.sort_by_key(|instr| &instr.name);
    let body = html! {
        h1 { (isa.name) }
        (paragraphs(&isa[isa.doc]))
        @if let Some(parent) = parent {
            @let changes = changes_path(parent, isa);
            p { a href={ (ISA_ROOT) (changes) } { "Compare with " (parent.name) } }
        }
        h2 #instructions { "Instructions" }
        table {
            @for instr in instrs {
                (link_row(&instr_path(isa, &instr.name), &instr.name, &isa[instr.doc]))
            }
        }
        (quirks(isa))
        h2 #registers { "Registers" }
        table { @for file in &isa.files { (register_row(isa, file)) } }
        @if let Some(form) = isa.forms.first() { (scheduling(isa, form)) }
        @if !section.theorems.is_empty() { h2 #theorems { "Theorems" } }
        table {
            @for used in &section.theorems {
                @if let Some(link) = section.theorem_link(used) {
                    (link_row(&link, &used.theorem.name, &isa[used.theorem.doc]))
                }
            }
        }
    };
    chrome::page(ISA_ROOT, &isa.name, Some(&isa.name), body)
}

pub fn splitter(site: &Site) -> String {
    let body = html! {
        h1 { "Split a word" }
        p {
            "Paste lines that " code { "cuobjdump" } " or " code { "nvdisasm" } " printed, or one "
            "hex number, or its two 64-bit halves with the low half first. A word does not say "
            "which ISA it is for, so every reading is shown."
        }
        form #splitter {
            textarea #word rows="3" wrap="off" autocomplete="off" spellcheck="false"
                aria-label="Word" placeholder="0x…" {}
            select #isa aria-label="ISA" {
                option value="" { "every ISA" }
                @for isa in site.isas().filter(|isa| isa.is_encoded()) { option { (isa.name) } }
            }
            select #line aria-label="Which of the pasted instructions" hidden {}
        }
        div #split aria-live="polite" {}
        @for script in ["paste.js", "decode.js", "print.js", "split.js"] {
            script defer src=(script) {}
        }
    };
    chrome::page("", "Split a word", None, body)
}

/// Each quirk of the ISA, with the instructions that can have it.
fn quirks(isa: &Isa) -> Markup {
    let mut quirks: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for form in &isa.forms {
        for quirk in &form.quirks {
            let instrs = quirks.entry(&quirk.message).or_default();
            instrs.insert(&isa[form.instr].name);
        }
    }
    html! {
        @if !quirks.is_empty() { h2 #quirks { "Quirks" } }
        @for (message, instrs) in quirks {
            p {
                (inline(&sentence(message))) br;
                @for name in instrs { (instr_link(ISA_ROOT, isa, name)) " " }
            }
        }
    }
}

fn matrix_row(site: &Site, name: &str, ids: &[Option<InstrId>]) -> Markup {
    html! {
        tr {
            th { code { (name) } }
            @for (isa, id) in site.isas().zip(ids) {
                td {
                    @if let Some(id) = id {
                        a href=(instr_path(isa, name)) { (isa[*id].forms.len()) }
                    }
                }
            }
            td { (inline(&summary(site.doc_of(name)))) }
        }
    }
}

/// A row of an ISA's page, with a name that links to `path` and the summary of its prose.
fn link_row(path: &str, name: &str, doc: &str) -> Markup {
    html! {
        tr {
            td { a href={ (ISA_ROOT) (path) } { code { (name) } } }
            td { (inline(&summary(doc))) }
        }
    }
}

fn register_row(isa: &Isa, file: &RegisterFile) -> Markup {
    let mut names = file.register_name(0);
    if file.prefix.is_some() {
        let last = (1 << file.number_width) - 1;
        names += &format!(" to {}", file.register_name(last));
    }
    html! {
        tr {
            td { code { (names) } }
            td.quiet { (file.width) @if file.width == 1 { " bit" } @else { " bits" } }
            td { (inline(&isa[file.doc])) }
        }
    }
}
