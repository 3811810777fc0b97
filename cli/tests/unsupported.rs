//! Keeps `docs/unsupported.md` equal to what the built-in ISAs say. `SASSURE_BLESS=1` rewrites it.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::Form;
use sassure_lang::ir::Behaviour;

const PAGE: &str = "../docs/unsupported.md";
const INTRODUCTION: &str = "# Instructions with no behaviour

The spec can decode, print and assemble these, but says for none of their forms what it does. A kernel that reaches one ends
as `unsupported`, with status 3. Other instructions may lack behaviour under some modifiers: `disasm --json` gives `semantics`
for each instruction of a file. A PTX instruction that the spec does not have at all is not listed.

This page comes from the spec. To write it again: `SASSURE_BLESS=1 cargo test -p sassure --test unsupported`.

| ISAs | Instructions |
|---|---|
";

#[test]
fn the_page_lists_what_the_spec_cannot_run() {
    let isas: Vec<&str> = sassure_spec::names().collect();
    let mut lacking: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, isa) in isas.iter().map(|name| sassure_spec::builtin(name).unwrap()).enumerate() {
        let mnemonic = |form: &Form| form.spellings.last().unwrap().mnemonic.clone();
        let running: BTreeSet<String> = isa.forms.iter().filter(|form| can_run(form)).map(mnemonic).collect();
        for name in isa.forms.iter().map(mnemonic).collect::<BTreeSet<_>>().difference(&running) {
            lacking.entry(name.clone()).or_default().push(index);
        }
    }
    let mut groups: BTreeMap<Vec<usize>, Vec<String>> = BTreeMap::new();
    for (name, indices) in lacking {
        groups.entry(indices).or_default().push(format!("`{name}`"));
    }
    let row = |(indices, names): (Vec<usize>, Vec<String>)| {
        format!("| {} | {} |\n", spans(&isas, &indices), names.join(" "))
    };
    let page = INTRODUCTION.to_owned() + &groups.into_iter().map(row).collect::<String>();
    if std::env::var_os("SASSURE_BLESS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page,
        "{PAGE} is out of date; run this test with SASSURE_BLESS=1"
    );
}

fn can_run(form: &Form) -> bool {
    let always_stops = |behaviour: &Behaviour| {
        let is_certain = |when| behaviour.terms.as_constant(when) == Some(1);
        behaviour.effects.iter().any(|effect| effect.action.gap().is_some() && is_certain(effect.when))
    };
    form.cases.iter().any(|case| !always_stops(&case.behaviour))
}

/// Such as "sm_50 to sm_61, sm_90".
fn spans(isas: &[&str], indices: &[usize]) -> String {
    let span = |run: &[usize]| match *run {
        [first, _, .., last] => format!("{} to {}", isas[first], isas[last]),
        _ => run.iter().map(|&index| isas[index]).collect::<Vec<_>>().join(", "),
    };
    indices.chunk_by(|&before, &after| after == before + 1).map(span).collect::<Vec<_>>().join(", ")
}
