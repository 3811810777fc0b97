//! The part of an instruction's page that is about one form.

use std::collections::BTreeSet;

use maud::{Markup, html};
use sassure_codec::{Codec, Instruction};
use sassure_lang::{Form, Isa, Role};

use super::chrome::{inline, paragraphs};
use super::diagram::diagram;
use super::model::{Evidence, Site};
use super::paths::{form_anchor, key_anchor};
use crate::parts::operand_key;
use crate::pseudocode::Pseudocode;
use crate::worked::{Named, work};
use crate::{bits, examples, prose};

/// The details of the example's form. `root` leads from the page to the top of the site.
pub fn details(root: &str, site: &Site, codec: &Codec, example: &Instruction) -> Markup {
    let isa = codec.isa();
    let form = codec.form(example);
    let distilled = examples::distilled(codec, example.form);
    let rules = form.constraints.iter().chain(&form.legality);
    let rules: BTreeSet<&str> = rules.map(|rule| &*rule.message).collect();
    let key = operand_key(isa, form);
    let earlier = &isa.forms[isa[form.instr].forms.start..example.form.0];
    let is_first = earlier.iter().all(|other| operand_key(isa, other) != key);
    let anchor = is_first.then(|| key_anchor(&key));
    html! {
        section.form id=(form_anchor(form)) {
            h3 id=[anchor] { code { (key) } " " span.quiet { (form.name) } }
            @for doc in &form.docs { (paragraphs(&isa[*doc])) }
            dl {
                dt { "Distilled" }
                dd { (specimen(root, codec, &distilled)) }
                dt { "Example" }
                dd { (specimen(root, codec, example)) }
                dt { a href="#evidence" { "Evidence" } }
                dd.evidence { (evidence(&(site.evidence_of)(isa, form))) }
            }
            @if isa.is_encoded() { (encoding(isa, form)) }
            (behaviour(codec, example))
            @if !rules.is_empty() {
                details {
                    summary { "Rules" }
                    ul { @for rule in rules { li { (inline(&prose::sentence(rule))) } } }
                }
            }
        }
    }
}

/// An instruction's text, and its word as a link to the splitter.
fn specimen(root: &str, codec: &Codec, instruction: &Instruction) -> Markup {
    let isa = codec.isa();
    html! {
        code { (codec.text(instruction, 0)) }
        @if isa.is_encoded() {
            @let word = bits::hex(codec.form(instruction), codec.encode(instruction));
            " " a.word href={ (root) "split.html#" (isa.name) ":" (word) } { (word) }
        }
    }
}

fn evidence(kinds: &[Evidence]) -> Markup {
    let mut present = Vec::new();
    let mut lacking = Vec::new();
    for kind in kinds {
        if kind.is_present {
            present.push(kind.name);
        } else {
            lacking.push(kind.name);
        }
    }
    html! {
        span { @if present.is_empty() { "none" } @else { (present.join(", ")) } }
        @if !lacking.is_empty() { " " span.quiet { "lacks " (lacking.join(", ")) } }
    }
}

fn encoding(isa: &Isa, form: &Form) -> Markup {
    let fields = form
        .fields
        .iter()
        .filter(|field| field.role != Role::Control);
    html! {
        (diagram(isa, form))
        dl {
            dt { "Fixed" }
            dd { code { (bits::fixed_bits(form)) } }
            dt { "Fields" }
            dd.fields {
                @for field in fields { code { (field.name) " @ " (bits::placement(field)) } " " }
            }
        }
    }
}

/// The example's pseudocode, with the value of each line in a worked example.
fn behaviour(codec: &Codec, example: &Instruction) -> Markup {
    let Ok(code) = Pseudocode::new(codec, example, 0) else {
        return html! {};
    };
    let worked = work(codec.isa(), &code);
    html! {
        @if let Some(worked) = worked.as_ref().filter(|worked| !worked.given.is_empty()) {
            p.quiet {
                "The example, "
                @if let Some(lane) = worked.lane { "in lane " (lane) ", " }
                "with " (list(&worked.given))
                @if code.is_too_long { ", gives " (list(&worked.results)) "." } @else { ":" }
            }
        }
        @if !code.lines.is_empty() {
            div.scroll {
                table.code {
                    @for (index, line) in code.lines.iter().enumerate() {
                        tr {
                            td { (line.text) }
                            td { @if let Some(worked) = &worked { (worked.values[index]) } }
                        }
                    }
                }
            }
        }
        @if code.behaviour.atomic { p.quiet { (Pseudocode::ATOMIC) } }
        @for note in &code.notes { p.inferred[note.is_doubt()] { (note.label) ": " (inline(&note.text)) "." } }
    }
}

fn list(values: &[Named]) -> String {
    let setting = |Named { name, value }: &Named| format!("{name} = {value}");
    let settings: Vec<String> = values.iter().map(setting).collect();
    settings.join(", ")
}
