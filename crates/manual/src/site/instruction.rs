//! The page of one instruction in one ISA.

use std::collections::BTreeSet;

use maud::{Markup, html};
use sassure_codec::{Codec, Instruction};
use sassure_lang::{Field, Form, FormId, Instr, InstrId, Isa, Role, Variant};

use super::chrome::{self, inline, instr_link, paragraphs};
use super::model::{Section, Site};
use super::paths::{form_anchor, instr_path, isa_path, theorem_anchor};
use super::relatives::{machine_counterparts, relatives, virtual_counterparts};
use super::{diagram, form, key};
use crate::parts::{Kind, Part, distinct_parts, operand_key};
use crate::theorems::Use;
use crate::{bits, prose};

const ROOT: &str = "../../";

pub fn page(site: &Site, section: &Section, id: InstrId) -> String {
    let Section { codec, isa, .. } = *section;
    let instr = &isa[id];
    let forms = &isa.forms[instr.forms.clone()];
    let parts = distinct_parts(isa, id);
    let example = |form| section.example(FormId(form));
    let examples: Vec<&Instruction> = instr.forms.clone().map(example).collect();
    let theorems = section.theorems.iter().filter(|used| used.has(codec, id));
    let theorems: Vec<&Use> = theorems.collect();
    let body = html! {
        h1 { (instr.name) " " a.isa href={ (ROOT) (isa_path(isa)) } { (isa.name) } }
        (tabs(site, isa, &instr.name))
        (paragraphs(&isa[instr.doc]))
        (links(site, isa, instr))
        (quirks(forms))
        (form_table(codec, &examples))
        (operands(isa, &parts))
        (modifiers(isa, &parts))
        (aliases(isa, forms))
        (behaviour(isa, instr))
        @if !theorems.is_empty() { h2 #theorems { "Theorems" } }
        @for used in theorems { (theorem(codec, used)) }
        h2 #details { "Each form" }
        @if isa.is_encoded() { (diagram::legend()) }
        p.quiet { a href={ (ROOT) "key.html" } { "The key" } " explains the notation." }
        @for example in &examples { (form::details(ROOT, site, codec, example)) }
        (scheduling(isa, &forms[0]))
        (key::evidence(&(site.evidence_of)(isa, &forms[0])))
    };
    let title = format!("{} ({})", instr.name, isa.name);
    chrome::page(ROOT, &title, Some(&isa.name), body)
}

/// The control that every instruction of the ISA has.
pub fn scheduling(isa: &Isa, form: &Form) -> Markup {
    let is_general = |field: &&Field| field.role == Role::Control && !field.name.contains('.');
    let fields: Vec<&Field> = form.fields.iter().filter(is_general).collect();
    if fields.is_empty() {
        return html! {};
    }
    html! {
        h2 #scheduling { "Scheduling" }
        @if let Some(bundle) = isa.bundle {
            p {
                "A control word comes before each " (bundle.slots) " instructions, and gives each "
                "of them " (bundle.control_bits) " bits, the first lowest. They are shown here as "
                "bits " (form.length) " and up."
            }
        }
        table {
            @for field in fields {
                tr {
                    td { code { (field.name) } }
                    td.quiet { (bits::placement(field)) }
                    td { (inline(&isa[field.doc])) }
                }
            }
        }
    }
}

/// A link to the instruction's page in each ISA that has it.
fn tabs(site: &Site, current: &Isa, instr: &str) -> Markup {
    html! {
        p.tabs {
            @for (isa, _) in site.homes_of(instr) {
                @let mark = (isa.name == current.name).then_some("page");
                a href={ (ROOT) (instr_path(isa, instr)) } aria-current=[mark] { (isa.name) } " "
            }
        }
    }
}

/// Links to its relatives, and to its counterparts in virtual or in machine code.
fn links<'a>(site: &Site<'a>, isa: &'a Isa, instr: &Instr) -> Markup {
    let relatives = relatives(isa, instr);
    let machine = machine_counterparts(site, isa, instr);
    html! {
        dl.links {
            @if isa.is_encoded() {
                @for (home, names) in virtual_counterparts(site, &instr.name) {
                    dt { "In " (home.name) }
                    dd #counterparts { @for name in names { (instr_link(ROOT, home, name)) " " } }
                }
            } @else if !machine.is_empty() {
                dt { "Becomes" }
                dd #counterparts {
                    @for (home, name) in machine { (instr_link(ROOT, home, name)) " " }
                }
            }
            @if !relatives.is_empty() {
                dt { "Relatives" }
                dd #relatives { @for name in relatives { (instr_link(ROOT, isa, name)) " " } }
            }
        }
    }
}

fn quirks(forms: &[Form]) -> Markup {
    let quirks = forms.iter().flat_map(|form| &form.quirks);
    let messages: BTreeSet<&str> = quirks.map(|quirk| quirk.message.as_str()).collect();
    html! {
        @if !messages.is_empty() {
            h2 #quirks { "Quirks" }
            ul { @for message in messages { li { (inline(&prose::sentence(message))) } } }
        }
    }
}

fn form_table(codec: &Codec, examples: &[&Instruction]) -> Markup {
    html! {
        h2 #forms { "Forms" }
        div.scroll {
            table {
                thead { tr { th { "Operands" } th { "Example" } } }
                @for example in examples {
                    @let form = codec.form(example);
                    @let key = operand_key(codec.isa(), form);
                    tr {
                        td { a href={ "#" (form_anchor(form)) } { code { (key) } } }
                        td {
                            code { (codec.text(example, 0)) }
                            @if !codec.has_semantics(example) { " " span.quiet { "cannot be run" } }
                        }
                    }
                }
            }
        }
    }
}

/// A row for each operand's name, with what it means in each form that says something else.
fn operands(isa: &Isa, parts: &[Part]) -> Markup {
    let mut rows: Vec<(&str, Vec<&str>)> = Vec::new();
    for part in parts {
        if part.kind != Kind::Operand || part.inside.is_some() {
            continue;
        }
        let doc = isa[part.doc].as_str();
        match rows.iter_mut().find(|(name, _)| *name == part.name) {
            Some((_, docs)) => docs.push(doc),
            None => rows.push((part.name, vec![doc])),
        }
    }
    html! {
        @if !rows.is_empty() {
            h2 #operands { "Operands" }
            table {
                @for (name, docs) in rows {
                    tr {
                        td { code { (name) } }
                        td { @for doc in docs { div { (inline(doc)) } } }
                    }
                }
            }
        }
    }
}

fn modifiers(isa: &Isa, parts: &[Part]) -> Markup {
    let modifiers = merge_modifiers(parts);
    let place = |owners: &[&str]| {
        html! { @if !owners.is_empty() { span.quiet { " on " (owners.join(", ")) } } }
    };
    html! {
        @if !modifiers.is_empty() { h2 #modifiers { "Modifiers" } }
        table {
            @for (part, owners) in &modifiers {
                @if let Kind::Switch(text) = &part.kind {
                    tr {
                        td { code { (text) } (place(owners)) }
                        td { (inline(&isa[part.doc])) }
                    }
                }
            }
        }
        @for (part, owners) in &modifiers {
            @if let Kind::Choice(variants) = &part.kind {
                h3 { code { (part.name) } (place(owners)) }
                (paragraphs(&isa[part.doc]))
                table { @for variant in *variants { (variant_row(isa, variant)) } }
            }
        }
    }
}

/// Each modifier once, with the operands that it can be on.
fn merge_modifiers<'p, 'a>(parts: &'p [Part<'a>]) -> Vec<(&'p Part<'a>, Vec<&'a str>)> {
    let mut merged: Vec<(&Part, Vec<&str>)> = Vec::new();
    for part in parts.iter().filter(|part| part.kind != Kind::Operand) {
        let is_same = |known: &Part| known.kind == part.kind && known.doc == part.doc;
        let Some((_, owners)) = merged.iter_mut().find(|(known, _)| is_same(known)) else {
            merged.push((part, part.inside.into_iter().collect()));
            continue;
        };
        if let Some(owner) = part.inside
            && !owners.contains(&owner)
        {
            owners.push(owner);
        }
    }
    merged
}

fn variant_row(isa: &Isa, variant: &Variant) -> Markup {
    html! {
        tr {
            td.quiet { (variant.value) }
            td {
                @if variant.spelling.is_empty() {
                    span.quiet { "nothing" }
                } @else {
                    code { (variant.spelling) }
                }
            }
            td { (inline(&isa[variant.doc])) }
        }
    }
}

fn aliases(isa: &Isa, forms: &[Form]) -> Markup {
    // The last spelling of each form is the plain one.
    let aliases: BTreeSet<(&str, &str)> = forms
        .iter()
        .flat_map(|form| &form.spellings[..form.spellings.len() - 1])
        .map(|alias| (&*alias.mnemonic, &*isa[alias.doc]))
        .collect();
    html! {
        @if !aliases.is_empty() {
            h2 #aliases { "Aliases" }
            table {
                @for (mnemonic, doc) in aliases {
                    tr {
                        td { code { (mnemonic) } }
                        td { (inline(doc)) }
                    }
                }
            }
        }
    }
}

fn behaviour(isa: &Isa, instr: &Instr) -> Markup {
    html! {
        h2 #behaviour { "Behaviour" }
        @if instr.source.is_empty() {
            p { "The spec does not say what this instruction does, so it cannot be run." }
        } @else {
            p.quiet {
                "As the spec has it, in " code { (instr.place) }
                ". Each form below shows it for one example."
            }
        }
        @for source in &instr.source { pre { (isa[*source]) } }
    }
}

fn theorem(codec: &Codec, used: &Use) -> Markup {
    let isa = codec.isa();
    let theorem = used.theorem;
    html! {
        h3 id=(theorem_anchor(&theorem.name)) { code { (theorem.name) } }
        (paragraphs(&isa[theorem.doc]))
        pre { (isa[theorem.source]) }
        @if let Some(run) = used.run(codec) {
            p.quiet { (run.introduction) }
            div.scroll {
                table.code {
                    @for step in run.steps { tr { td { (step.text) } td { (step.changes) } } }
                }
            }
        }
    }
}
