//! The page of one instruction in one ISA.

use maud::{Markup, html};
use sassure_codec::{Codec, Instruction};
use sassure_lang::{Form, FormId, InstrId, Isa, Role};

use super::chrome::{self, inline, paragraphs};
use super::{Site, diagram, form_anchor, instr_path, isa_path};
use crate::parts::{self, Kind, Part};
use crate::pseudocode::Pseudocode;
use crate::theorems::Use;
use crate::{bits, examples, worked};

const ROOT: &str = "../../";

pub fn page(site: &Site, column: usize, id: InstrId) -> String {
    let codec = &site.codecs[column];
    let (isa, instr) = (codec.isa(), &codec.isa()[id]);
    let (forms, parts) = (&isa.forms[instr.forms.clone()], distinct_parts(isa, id));
    let examples: Vec<Instruction> =
        instr.forms.clone().map(|form| examples::full(codec, FormId(form))).collect();
    let theorems: Vec<&Use> = site.theorems[column].iter().filter(|used| used.has(codec, id)).collect();
    let body = html! {
        h1 { (instr.name) " " a.isa href={ (ROOT) (isa_path(isa)) } { (isa.name) } }
        p.tabs {
            @for (other, _) in site.codecs.iter().zip(&site.instrs[&*instr.name]).filter(|(_, has)| has.is_some()) {
                a href={ (ROOT) (instr_path(other.isa(), &instr.name)) } aria-current=[(other.isa().name == isa.name).then_some("page")] { (other.isa().name) } " "
            }
        }
        (paragraphs(&isa[instr.doc]))
        h2 #forms { "Forms" }
        div.scroll { table {
            thead { tr { th { "Operands" } th { "Example" } } }
            @for (form, example) in forms.iter().zip(&examples) {
                tr { td { a href={ "#" (form_anchor(form)) } { code { (parts::operand_key(isa, form)) } } } td { code { (codec.text(example, 0)) } } }
            }
        } }
        (operands(isa, &parts))
        (modifiers(isa, &parts))
        (aliases(isa, forms))
        h2 #behaviour { "Behaviour" }
        @if instr.source.is_empty() { p { "The spec does not say what this instruction does, so it cannot be run." } }
        @else { p.quiet { "As the spec has it, in " code { (instr.place) } ". Each form below shows it for one example." } }
        @for source in &instr.source { pre { (isa[*source]) } }
        @if !theorems.is_empty() { h2 #theorems { "Theorems" } }
        @for used in theorems { (theorem(codec, used)) }
        h2 #details { "Each form" }
        @if isa.is_encoded() { (diagram::legend()) }
        @for example in &examples { (form(site, codec, example)) }
        (scheduling(isa, &forms[0]))
    };
    chrome::page(ROOT, &format!("{} ({})", instr.name, isa.name), Some(&isa.name), body)
}

pub fn distinct_parts(isa: &Isa, id: InstrId) -> Vec<Part<'_>> {
    let mut all = Vec::new();
    for part in isa.forms[isa[id].forms.clone()].iter().flat_map(|form| parts::parts(isa, form)) {
        all.extend((!all.contains(&part)).then_some(part));
    }
    all
}

fn operands(isa: &Isa, parts: &[Part]) -> Markup {
    let mut operands: Vec<&Part> =
        parts.iter().filter(|part| part.kind == Kind::Operand && part.inside.is_none()).collect();
    let order: Vec<&str> = operands.iter().map(|part| part.name).collect();
    operands.sort_by_key(|part| order.iter().position(|name| *name == part.name));
    html! {
        @if !operands.is_empty() {
            h2 #operands { "Operands" }
            table { @for same in operands.chunk_by(|a, b| a.name == b.name) {
                tr { td { code { (same[0].name) } } td { @for part in same { div { (inline(&isa[part.doc])) } } } }
            } }
        }
    }
}

fn modifiers(isa: &Isa, parts: &[Part]) -> Markup {
    let mut merged: Vec<(&Part, Vec<&str>)> = Vec::new();
    for part in parts.iter().filter(|part| part.kind != Kind::Operand) {
        match merged.iter_mut().find(|(known, _)| (&known.kind, known.doc) == (&part.kind, part.doc)) {
            Some((_, owners)) => owners.extend(part.inside.filter(|owner| !owners.contains(owner))),
            None => merged.push((part, Vec::from_iter(part.inside))),
        }
    }
    let place =
        |owners: &[&str]| html! { @if !owners.is_empty() { span.quiet { " on " (owners.join(", ")) } } };
    html! {
        @if !merged.is_empty() { h2 #modifiers { "Modifiers" } }
        table { @for (part, owners) in &merged { @if let Kind::Switch(text) = &part.kind {
            tr { td { code { (text) } (place(owners)) } td { (inline(&isa[part.doc])) } }
        } } }
        @for (part, owners) in &merged { @if let Kind::Choice(variants) = &part.kind {
            h3 { code { (part.name) } (place(owners)) }
            (paragraphs(&isa[part.doc]))
            table { @for variant in *variants {
                tr {
                    td.quiet { (variant.value) }
                    td { @if variant.spelling.is_empty() { span.quiet { "nothing" } } @else { code { (variant.spelling) } } }
                    td { (inline(&isa[variant.doc])) }
                }
            } }
        } }
    }
}

fn aliases(isa: &Isa, forms: &[Form]) -> Markup {
    let mut aliases: Vec<(&str, &str)> = forms
        .iter()
        .flat_map(|form| &form.spellings[..form.spellings.len() - 1])
        .map(|alias| (&*alias.mnemonic, &*isa[alias.doc]))
        .collect();
    aliases.sort_unstable();
    aliases.dedup();
    html! {
        @if !aliases.is_empty() {
            h2 #aliases { "Aliases" }
            table { @for (mnemonic, doc) in aliases { tr { td { code { (mnemonic) } } td { (inline(doc)) } } } }
        }
    }
}

fn theorem(codec: &Codec, used: &Use) -> Markup {
    let (isa, theorem) = (codec.isa(), used.theorem);
    html! {
        h3 id={ "theorem-" (theorem.name) } { code { (theorem.name) } }
        (paragraphs(&isa[theorem.doc]))
        pre { (isa[theorem.source]) }
        @if let Some(run) = used.run(codec) {
            p.quiet { "For example, if " (run.given.join(", ")) ":" }
            div.scroll { table.code { @for (text, changes) in run.steps { tr { td { (text) } td { (changes) } } } } }
        }
    }
}

fn form(site: &Site, codec: &Codec, example: &Instruction) -> Markup {
    let (isa, form, distilled) = (codec.isa(), codec.form(example), examples::distilled(codec, example.form));
    let mut rules: Vec<&str> =
        form.constraints.iter().chain(&form.legality).map(|rule| &*rule.message).collect();
    rules.sort_unstable();
    rules.dedup();
    let specimen = |name: &str, instruction: &Instruction| {
        let word = isa.is_encoded().then(|| bits::hex(form, codec.encode(instruction)));
        html! {
            dt { (name) }
            dd { code { (codec.text(instruction, 0)) } @if let Some(word) = word {
                " " a.word href={ (ROOT) "split.html#" (isa.name) ":" (word) } { (word) }
            } }
        }
    };
    html! {
        section.form id=(form_anchor(form)) {
            h3 { code { (parts::operand_key(isa, form)) } " " span.quiet { (form.name) } }
            @for doc in &form.docs { (paragraphs(&isa[*doc])) }
            dl { (specimen("Distilled", &distilled)) (specimen("Example", example)) (evidence(site, isa, form)) }
            @if isa.is_encoded() {
                (diagram::diagram(isa, form))
                dl {
                    dt { "Fixed" } dd { code { (bits::fixed_bits(form)) } }
                    dt { "Fields" }
                    dd.fields { @for field in form.fields.iter().filter(|field| field.role != Role::Control) {
                        code { (field.name) " @ " (bits::placement(field)) } " "
                    } }
                }
            }
            (behaviour(codec, example))
            @if !rules.is_empty() {
                details { summary { "Rules" } ul { @for rule in rules { li { (inline(rule)) } } } }
            }
        }
    }
}

fn evidence(site: &Site, isa: &Isa, form: &Form) -> Markup {
    let (had, lacked): (Vec<_>, Vec<_>) =
        (site.evidence)(isa, form).into_iter().partition(|(.., has_it)| *has_it);
    html! {
        dt { "Evidence" }
        dd.evidence {
            @for (name, meaning, _) in had { abbr title=(meaning) { (name) } " " }
            @if !lacked.is_empty() { span.quiet { "(not: " (Vec::from_iter(lacked.iter().map(|(name, ..)| *name)).join(", ")) ")" } }
        }
    }
}

fn behaviour(codec: &Codec, example: &Instruction) -> Markup {
    let Ok(code) = Pseudocode::new(codec, example, 0) else { return html! {} };
    let worked = worked::work(codec.isa(), &code);
    let list = |pairs: &[(String, String)]| {
        pairs.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
    };
    html! {
        @if let Some(worked) = worked.as_ref().filter(|worked| !worked.given.is_empty()) {
            p.quiet {
                "The example, " @if let Some(lane) = worked.lane { "in lane " (lane) ", " } "with " (list(&worked.given))
                @if code.is_too_long { ", gives " (list(&worked.results)) "." } @else { ":" }
            }
        }
        @if !code.lines.is_empty() {
            div.scroll { table.code { @for (index, line) in code.lines.iter().enumerate() {
                tr { td { (line.text) } td { @if let Some(worked) = &worked { (worked.values[index]) } } }
            } } }
        }
        @if code.behaviour.atomic { p.quiet { (Pseudocode::ATOMIC) } }
        @for note in &code.notes { p.inferred { "Inferred: " (inline(note)) "." } }
    }
}

/// The control that every instruction of the ISA has.
pub fn scheduling(isa: &Isa, form: &Form) -> Markup {
    let fields: Vec<_> =
        form.fields.iter().filter(|field| field.role == Role::Control && !field.name.contains('.')).collect();
    html! {
        @if !fields.is_empty() {
            h2 #scheduling { "Scheduling" }
            @if let Some(bundle) = isa.bundle {
                p { "A control word comes before each " (bundle.slots) " instructions, and gives each of them " (bundle.control_bits)
                    " bits, the first lowest. They are shown here as bits " (form.length) " and up." }
            }
            table { @for field in fields {
                tr { td { code { (field.name) } } td.quiet { (bits::placement(field)) } td { (inline(&isa[field.doc])) } }
            } }
        }
    }
}
