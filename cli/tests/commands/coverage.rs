//! `coverage`, and the ledgers that it keeps.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Desk;

fn evidence_of<'a>(forms: &'a [Value], isa: &str, name: &str) -> &'a Value {
    let form = forms
        .iter()
        .find(|form| form["isa"] == isa && form["form"] == name);
    &form.unwrap()["evidence"]
}

#[test]
fn the_built_in_ledger_is_up_to_date() {
    let forms = Desk::new().json("coverage", 0);
    let stale: BTreeSet<&str> = forms
        .iter()
        .filter(|form| form["isa"] != "ptx" && form["evidence"][0] != "proved")
        .map(|form| form["isa"].as_str().unwrap())
        .collect();
    assert!(
        stale.is_empty(),
        "run `coverage --measure --ledger ci/evidence.tsv` for {stale:?}"
    );
}

#[test]
fn evidence_is_lost_when_a_form_changes_and_kept_when_its_prose_does() {
    let desk = Desk::new();
    let spec = desk.text("examples/pico/pico.isa");
    desk.write("pico.isa", &spec);
    desk.run("coverage --spec pico.isa --measure --ledger ledger.tsv", 0);
    desk.write(
        "pico.isa",
        spec.replace("a - b", "b - a")
            .replace("Adds two", "Sums two"),
    );

    let forms = desk.json("coverage --spec pico.isa --ledger ledger.tsv", 0);
    assert_eq!(
        evidence_of(&forms, "pico", "ADD"),
        &json!(["proved", "behaviour"])
    );
    assert_eq!(evidence_of(&forms, "pico", "SUB"), &json!(["behaviour"]));
    desk.run("view --spec pico.isa --ledger ledger.tsv -o site", 0);
    assert!(
        desk.text("site/isa/pico/ADD.html")
            .contains(">proved, behaviour<")
    );
    assert!(
        desk.text("site/isa/pico/SUB.html")
            .contains(">lacks proved,")
    );
}

#[test]
fn a_spec_with_no_ledger_is_proved_afresh() {
    let desk = Desk::new();
    let spec = desk.text("examples/pico/pico.isa");
    desk.write("pico.isa", spec.replace("use Opcode(3)", "use Opcode(2)"));
    let forms = desk.json("coverage --spec pico.isa", 0);
    assert_eq!(
        evidence_of(&forms, "pico", "ADD"),
        &json!(["proved", "behaviour"])
    );
    assert_eq!(evidence_of(&forms, "pico", "OUT"), &json!(["behaviour"]));
}

#[test]
fn a_form_in_which_a_fault_survives_has_no_evidence_from_ptxas() {
    let forms = Desk::new().json("coverage", 0);
    let survivors = include_str!("../../../ci/survivors.tsv");
    for line in survivors.lines().filter(|line| !line.starts_with('#')) {
        let columns: Vec<&str> = line.split('\t').collect();
        let evidence = evidence_of(&forms, columns[0], columns[1]);
        assert!(
            !evidence.as_array().unwrap().contains(&json!("ptxas")),
            "{line}"
        );
    }
}
