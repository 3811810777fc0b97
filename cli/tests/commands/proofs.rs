//! `check` and `prove`

use std::collections::BTreeSet;

use crate::Desk;

/// `.ci/run` checks the other ISAs too.
#[test]
fn check_proves_every_property_and_theorem_of_each_encoding() {
    let isas = ["sm_10", "sm_50", "sm_120", "ptx"];
    let lines = Desk::new().json(&format!("check --timeout 600 --isa {}", isas.join(" --isa ")), 0);
    let distinct = |key: &str| lines.iter().map(|line| line[key].as_str().unwrap()).collect::<BTreeSet<_>>();
    assert_eq!(distinct("status"), ["proved"].into());
    assert_eq!(distinct("isa"), isas.into());
    assert_eq!(distinct("property").len(), 8);
    let theorem = |name: &str| lines.iter().find(|line| line["subject"] == name).unwrap();
    assert_eq!(theorem("three_xmad_multiply")["assumptions"], serde_json::json!([]));
    assert!(
        theorem("multiply_high_signed")["assumptions"][0].as_str().unwrap().contains("`.CSFU` is inferred")
    );
}

#[test]
fn a_users_own_spec_and_theorems_are_proved() {
    let desk = Desk::new();
    assert!(desk.json("check --spec examples/pico", 0).iter().all(|line| line["isa"] == "pico"));
    assert_eq!(desk.json("prove examples/times_ten.isa", 0).len(), 1);
    desk.write("bare.isa", "theorem clear(d: Reg, a: Reg) { code { SUB d, a, a; } ensures d == 0 }");
    assert_eq!(desk.json("prove bare.isa --spec examples/pico", 0).len(), 1);
    desk.refuses("prove bare.isa", "pass --isa");
    desk.refuses("prove bare.isa --isa sm_50", "bare.isa:1:");
    desk.refuses("check --only no_such_thing", "nothing to prove");
}

#[test]
fn a_counterexample_gives_registers_that_break_the_theorem() {
    let desk = Desk::new();
    desk.write(
        "wrong.isa",
        desk.text("examples/times_ten.isa").replace("old(a) * 10", "old(a) * 10 & 0x7fff_ffff"),
    );
    let found = &desk.json("prove wrong.isa", 1)[0]["counterexample"];
    let start = found[found["a"].as_str().unwrap()].as_str().unwrap();
    assert!(u32::from_str_radix(&start[2..], 16).unwrap().wrapping_mul(10) >= 1 << 31);
}

#[test]
fn running_out_of_time_is_undecided() {
    assert_eq!(Desk::new().json("prove examples/times_ten.isa --timeout 0", 3)[0]["status"], "undecided");
}
