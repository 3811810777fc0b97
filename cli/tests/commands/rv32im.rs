//! The example that shows the language on a processor: register names, bases and signed division.

use std::collections::HashSet;

use serde_json::Value;

use crate::Desk;

const SPEC: &str = "--spec examples/rv32im";

#[test]
fn check_proves_it() {
    let reports = Desk::new().json(&format!("check {SPEC}"), 0);
    let theorems = reports
        .iter()
        .filter(|report| report["property"] == "theorem");
    assert_eq!(theorems.count(), 8);
}

/// The words are those of `llvm-mc -triple=riscv32 -mattr=+m -show-encoding`.
#[test]
fn names_and_distances_are_risc_vs() {
    let desk = Desk::new();
    desk.write(
        "a.s",
        "top: add x1, FP, s10\nbeq s1, x0, top\njal end\nlw s11, -4(x2)\nend: ret\n",
    );
    desk.run(&format!("asm {SPEC} a.s --raw -o a.bin"), 0);
    let listed = desk.json(&format!("disasm {SPEC} a.bin --raw"), 0);
    let expected = [
        ("0x01a400b3", "add ra, s0, s10"),
        ("0xfe048ee3", "beqz s1, 0x0"),
        ("0x008000ef", "jal 0x10"),
        ("0xffc12d83", "lw s11, -4(sp)"),
        ("0x00008067", "ret"),
    ];
    assert_eq!(listed.len(), expected.len());
    for (line, (word, text)) in listed.iter().zip(expected) {
        assert_eq!((&line["word"], &line["text"]), (&word.into(), &text.into()));
    }
    desk.write("b.s", "add s12, a0, a0\n");
    desk.refuses(&format!("asm {SPEC} b.s --raw -o b.bin"), "b.s:1");
}

#[test]
fn an_alias_is_explained_by_its_name_alone() {
    let desk = Desk::new();
    for alias in ["addi", "mv", "not", "ret", "seqz", "jr", "bgtz"] {
        let report = &desk.json(&format!("explain {SPEC} {alias}"), 0)[0];
        assert_eq!(
            report["text"].as_str().unwrap().split(' ').next(),
            Some(alias)
        );
    }
}

#[test]
fn the_simulator_agrees_with_the_evaluator() {
    Desk::new().run(&format!("fuzz {SPEC} --count 300"), 0);
}

#[test]
#[ignore = "needs clang"]
fn clang_agrees_on_10_000_instructions_and_finds_a_wrong_base() {
    let desk = Desk::new();
    let device = "--dut examples/rv32im/clang_device.py";
    let vectors = desk.json(&format!("vectors {SPEC} --kind encoding --count 14700"), 0);
    let words: HashSet<_> = vectors
        .iter()
        .map(|vector| vector["word"].as_str())
        .collect();
    assert!(words.len() >= 10_000);
    let lines: Vec<String> = vectors.iter().map(Value::to_string).collect();
    desk.write("vectors.jsonl", lines.join("\n"));
    let report = desk.run(
        &format!("conform {SPEC} --count 300 {device}~vectors.jsonl"),
        0,
    );
    assert!(
        report
            .stdout
            .contains("49 pass on 14700 comparisons, 0 fail, 0 skipped")
    );

    desk.shell(
        "cp -rL examples/rv32im wrong && sed -i 's/rel21(pc)/rel21/' wrong/parts/control.isa",
    );
    let report = desk.run(&format!("conform --spec wrong --only jal {device}"), 1);
    assert!(report.stdout.contains("differing"));
}

#[test]
#[ignore = "needs clang and lld"]
fn c_programs_give_the_hosts_results_unless_the_spec_is_wrong() {
    let desk = Desk::new();
    assert!(
        desk.shell("examples/rv32im/run_programs.py")
            .contains("5 of 5 programs")
    );
    desk.shell("cp -rL examples/rv32im wrong && sed -i 's/signed(rs1) % signed(rs2)/rs1 % rs2/' wrong/parts/multiply.isa");
    assert!(
        desk.shell("! wrong/run_programs.py wrong/programs/fixed_point.c")
            .contains("0 of 1 programs")
    );
}
