//! `coverage`

use serde_json::json;

use crate::Desk;

#[cfg(feature = "z3")]
fn evidence_of(forms: &[serde_json::Value], name: &str) -> serde_json::Value {
    forms.iter().find(|form| form["form"] == name).unwrap()["evidence"].clone()
}

#[test]
fn the_built_in_ledger_is_up_to_date() {
    let forms = Desk::new().json("coverage", 0);
    let stale = forms.iter().filter(|form| form["isa"] != "ptx" && form["evidence"][0] != "proved");
    let stale = std::collections::BTreeSet::from_iter(stale.map(|form| form["isa"].as_str().unwrap()));
    assert!(stale.is_empty(), "run `coverage --measure --ledger ci/evidence.tsv` for {stale:?}");
}

#[test]
#[cfg(feature = "z3")]
fn evidence_is_measured_and_lost_when_a_form_changes() {
    let desk = Desk::new();
    let spec = desk.text("examples/pico/pico.isa");
    desk.write("pico.isa", &spec);
    desk.run("coverage --spec pico.isa --measure --ledger ledger.tsv", 0);
    desk.write("pico.isa", spec.replace("a - b", "b - a").replace("Adds two", "Sums two"));
    let forms = desk.json("coverage --spec pico.isa --ledger ledger.tsv", 0);
    assert_eq!(
        [evidence_of(&forms, "ADD"), evidence_of(&forms, "SUB")],
        [json!(["proved", "behaviour"]), json!(["behaviour"])]
    );
    desk.run("view --spec pico.isa --ledger ledger.tsv -o site", 0);
    assert!(
        desk.text("site/isa/pico/ADD.html").contains(">proved<")
            && desk.text("site/isa/pico/SUB.html").contains("(not: proved")
    );

    desk.write("pico.isa", spec.replace("use Opcode(3)", "use Opcode(2)"));
    let forms = desk.json("coverage --spec pico.isa", 0);
    assert_eq!(
        [evidence_of(&forms, "ADD"), evidence_of(&forms, "OUT")],
        [json!(["proved", "behaviour"]), json!(["behaviour"])]
    );
}

#[test]
fn a_form_in_which_a_fault_survives_has_no_evidence_from_ptxas() {
    let forms = Desk::new().json("coverage", 0);
    for line in include_str!("../../../ci/survivors.tsv").lines().filter(|line| !line.starts_with('#')) {
        let columns = Vec::from_iter(line.split('\t'));
        let form = forms.iter().find(|form| form["isa"] == columns[0] && form["form"] == columns[1]).unwrap();
        assert!(!form["evidence"].as_array().unwrap().contains(&json!("ptxas")), "{form}");
    }
}
