//! Every instruction, operand and modifier has real prose, or says that it is not understood.

use std::collections::BTreeSet;

use sassure_lang::{Isa, Prose, Request, Role, compile};
use sassure_manual::parts::{Kind, parts};

fn undocumented(isa: &Isa) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    let mut check = |what: String, doc: Prose| {
        let text = isa[doc].to_lowercase();
        let is_placeholder = ["todo", "tbd", "fixme"].iter().any(|word| text.contains(word));
        if !text.ends_with('.') || text.split_whitespace().count() < 2 || is_placeholder {
            missing.insert(what);
        }
    };
    check(isa.name.clone(), isa.doc);
    isa.files.iter().for_each(|file| check(file.name.clone(), file.doc));
    isa.theorems.iter().for_each(|theorem| check(theorem.name.clone(), theorem.doc));
    for form in &isa.forms {
        let name = &isa[form.instr].name;
        check(name.clone(), isa[form.instr].doc);
        form.spellings.iter().rev().skip(1).for_each(|alias| check(alias.mnemonic.clone(), alias.doc));
        form.fields
            .iter()
            .filter(|field| field.role == Role::Control)
            .for_each(|field| check(field.name.clone(), field.doc));
        for part in parts(isa, form) {
            check(format!("{name} {}", part.name), part.doc);
            if let Kind::Choice(variants) = part.kind {
                variants.iter().for_each(|variant| check(format!("{name} {}", variant.name), variant.doc));
            }
        }
    }
    missing
}

#[test]
fn the_spec_explains_everything() {
    let missing = sassure_ci::builtin_codecs().iter().flat_map(|codec| undocumented(codec.isa()));
    assert_eq!(missing.collect::<BTreeSet<_>>(), BTreeSet::new());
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
    let isas =
        compile(&Request { texts: vec![("mute.isa".to_owned(), text.to_owned())], ..Request::default() })
            .unwrap();
    assert_eq!(Vec::from_iter(undocumented(&isas[0])), ["GO", "GO DOWN", "GO a.mark", "GO fast"]);
}
