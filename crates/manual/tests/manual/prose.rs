//! Every instruction, operand and modifier has real prose, or says that it is not understood.

use std::collections::BTreeSet;

use sassure_lang::{Isa, Prose, Role};
use sassure_manual::parts::{Kind, parts};

use crate::compiled;

#[test]
fn the_spec_explains_everything() {
    let codecs = sassure_fuzz::builtin_codecs().iter();
    let missing: BTreeSet<String> = codecs.flat_map(|codec| undocumented(codec.isa())).collect();
    assert_eq!(missing, BTreeSet::new());
}

/// A rule with no `else` is shown as its source, which means nothing to a reader.
#[test]
fn every_rule_says_why() {
    let mut raw = BTreeSet::new();
    for codec in sassure_fuzz::builtin_codecs() {
        for form in &codec.isa().forms {
            let messages = form.constraints.iter().chain(&form.legality);
            let messages = messages.map(|rule| rule.message.as_str());
            raw.extend(messages.filter(|message| message.starts_with("the spec requires")));
        }
    }
    assert_eq!(raw, BTreeSet::new());
}

#[test]
fn counterparts_name_instructions_that_exist() {
    let codecs = sassure_fuzz::builtin_codecs().iter();
    let instrs = codecs.clone().flat_map(|codec| &codec.isa().instrs);
    let names: BTreeSet<String> = instrs.map(|instr| instr.name.replace('.', "_")).collect();
    let mut named = Vec::new();
    for (role, counterparts) in codecs.flat_map(|codec| &codec.isa().roles) {
        if let Some(own) = role.strip_prefix("becomes_") {
            named.push(own.to_owned());
            named.extend(counterparts.split(' ').map(|name| name.replace('.', "_")));
        }
    }
    assert!(named.len() > 100);
    named.retain(|name| !names.contains(name));
    assert_eq!(named, [""; 0]);
}

#[test]
fn missing_prose_is_noticed() {
    let text = r#"
        /// A test.
        isa mute {
          /// Some way.
          enum Way {
            UP = 0     /// Not understood.
            DOWN = 1
          }
          operand Marked "{n}{mark}" { n: u4,  mark: "!" }
          /// TODO: write this.
          instr GO "{way}{fast} {a}" {
            way: Way
            fast: ".FAST"
            a: Marked   /// How far.
          }
        }"#;
    let missing: Vec<String> = undocumented(&compiled(text)).into_iter().collect();
    assert_eq!(missing, ["GO", "GO DOWN", "GO a.mark", "GO fast"]);
}

/// The names of what has no prose, or only a placeholder.
fn undocumented(isa: &Isa) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    let mut check = |what: &str, doc: Prose| {
        if !is_real_prose(&isa[doc]) {
            missing.insert(what.to_owned());
        }
    };
    check(&isa.name, isa.doc);
    for file in &isa.files {
        check(&file.name, file.doc);
    }
    for theorem in &isa.theorems {
        check(&theorem.name, theorem.doc);
    }
    for form in &isa.forms {
        let name = &isa[form.instr].name;
        check(name, isa[form.instr].doc);
        let (_plain, aliases) = form.spellings.split_last().unwrap();
        for alias in aliases {
            check(&alias.mnemonic, alias.doc);
        }
        for field in form
            .fields
            .iter()
            .filter(|field| field.role == Role::Control)
        {
            check(&field.name, field.doc);
        }
        for part in parts(isa, form) {
            check(&format!("{name} {}", part.name), part.doc);
            if let Kind::Choice(variants) = part.kind {
                for variant in variants {
                    check(&format!("{name} {}", variant.name), variant.doc);
                }
            }
        }
    }
    missing
}

fn is_real_prose(text: &str) -> bool {
    let text = text.to_lowercase();
    let is_placeholder = ["todo", "tbd", "fixme"]
        .iter()
        .any(|word| text.contains(word));
    text.ends_with('.') && text.split_whitespace().count() >= 2 && !is_placeholder
}
