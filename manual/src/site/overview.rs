//! The pages that are not about one instruction: the table of them all, each ISA, and the word splitter.

use maud::html;

use super::chrome::{self, inline, paragraphs};
use super::{Site, changes_path, instr_path, instruction, isa_path};
use crate::prose::summary;

pub fn home(site: &Site) -> String {
    let isas = || site.codecs.iter().map(|codec| codec.isa());
    let body = html! {
        h1 { "Instruction sets" }
        p { "Every page here is made from the specification that sassure assembles, runs and proves with. It is not a vendor's manual: "
            "what is inferred or not understood says so." }
        table { @for isa in isas() {
            tr { td { a href=(isa_path(isa)) { (isa.name) } } td { (inline(&isa[isa.doc])) } }
        } }
        h2 #instructions { "Instructions by ISA" }
        p.quiet { "Each number is a count of forms, and leads to that instruction's page." }
        div.scroll { table.matrix {
            thead { tr { th {} @for isa in isas() { th { (isa.name) } } th {} } }
            @for (name, ids) in &site.instrs {
                tr {
                    th { code { (name) } }
                    @for (isa, id) in isas().zip(ids) {
                        td { @if let Some(id) = id { a href=(instr_path(isa, name)) { (isa[*id].forms.len()) } } }
                    }
                    td { @if let Some(doc) = isas().zip(ids).filter_map(|(isa, id)| Some(&isa[isa[(*id)?].doc])).next_back() { (inline(&summary(doc))) } }
                }
            }
        } }
    };
    chrome::page("", "Instruction sets", None, body)
}

pub fn isa(site: &Site, column: usize) -> String {
    let (codec, root) = (&site.codecs[column], "../");
    let isa = codec.isa();
    let parent =
        site.codecs.iter().map(|codec| codec.isa()).find(|other| Some(&other.name) == isa.parent.as_ref());
    let mut instrs: Vec<_> = isa.instrs.iter().collect();
    instrs.sort_by_key(|instr| &instr.name);
    let body = html! {
        h1 { (isa.name) }
        (paragraphs(&isa[isa.doc]))
        @if let Some(parent) = parent { p { a href={ (root) (changes_path(parent, isa)) } { "What changed since " (parent.name) } } }
        h2 #instructions { "Instructions" }
        table { @for instr in instrs {
            tr { td { a href={ (root) (instr_path(isa, &instr.name)) } { code { (instr.name) } } } td { (inline(&summary(&isa[instr.doc]))) } }
        } }
        h2 #registers { "Registers" }
        table { @for file in &isa.files {
            tr {
                td { code { (file.register_name(0)) @if file.prefix.is_some() { " to " (file.register_name((1 << file.number_width) - 1)) } } }
                td.quiet { (file.width) @if file.width == 1 { " bit" } @else { " bits" } }
                td { (inline(&isa[file.doc])) }
            }
        } }
        @if let Some(form) = isa.forms.first() { (instruction::scheduling(isa, form)) }
        @if !site.theorems[column].is_empty() { h2 #theorems { "Theorems" } }
        table { @for used in &site.theorems[column] { @if let Some(first) = used.instructions().next() {
            @let (name, home) = (&used.theorem.name, instr_path(isa, &isa[codec.form(first).instr].name));
            tr { td { a href={ (root) (home) "#theorem-" (name) } { code { (name) } } } td { (inline(&summary(&isa[used.theorem.doc]))) } }
        } } }
    };
    chrome::page(root, &isa.name, Some(&isa.name), body)
}

pub fn splitter(site: &Site) -> String {
    let body = html! {
        h1 { "Split a word" }
        p { "Paste an instruction as one hex number, or as the two 64-bit halves that " code { "cuobjdump" } " prints, low half first." }
        form #splitter {
            input #word autocomplete="off" spellcheck="false" aria-label="Word" placeholder="0x…";
            select #isa aria-label="ISA" {
                option value="" { "any ISA" }
                @for codec in site.codecs.iter().filter(|codec| codec.isa().is_encoded()) { option { (codec.isa().name) } }
            }
        }
        div #split aria-live="polite" {}
        script defer src="split.js" {}
    };
    chrome::page("", "Split a word", None, body)
}
