//! `conform gpu`, on a mock driver that runs kernels on the simulator. So these test the harness, and not the spec.

use std::process::Command;

use crate::Desk;
use crate::ptxas::WRONG_POPC;

fn with_driver() -> Desk {
    let desk = Desk::new();
    let flags = ["-shared", "-fPIC", "-std=gnu2x", "-Wall", "-Werror", "tests/devices/driver.c", "-o"];
    assert!(Command::new("cc").args(flags).arg(desk.path("mock.so")).status().unwrap().success());
    desk
}

#[test]
fn with_no_gpu_it_says_so() {
    let desk = with_driver();
    assert!(desk.run("conform gpu --driver ./missing.so", 3).stderr.contains("there is no GPU"));
    assert!(
        desk.run("conform gpu --driver ./mock.so", 3).stderr.contains("cuInit gave CUDA_ERROR_NO_DEVICE")
    );
    assert!(desk.run("CAPABILITY=35 conform gpu --driver ./mock.so", 3).stderr.contains("runs sm_35 code"));
}

#[test]
fn a_recording_needs_no_gpu_and_no_compiler() {
    let desk = Desk::new();
    let record = |count: &str| {
        let found = format!(r#"{{"registers": {{"R16": "{count}", "R17": "0xf0"}}}}"#);
        let seen = format!(
            r#"{{"kind": "instruction", "text": "POPC R16, R17", "word": "0xfde00000000000000001100107309", "state": {{"registers": {{"R17": "0xf0"}}}}, "found": {found}}}"#
        );
        desk.write(
            "seen.jsonl",
            format!(
                r#"{{"version": 1, "id": "sm_75/POPC", "isa": "sm_75", "gpu": "none", "seen": [{seen}]}}"#
            ),
        );
    };
    let has_evidence = || {
        desk.run("coverage --isa sm_75 --only POPC --replay seen.jsonl --json", 0).stdout.contains("silicon")
    };
    record("0x4");
    assert_eq!(desk.json("conform gpu --replay seen.jsonl", 0)[0]["comparisons"], 1);
    assert!(has_evidence());
    record("0x5");
    assert!(desk.run("conform gpu --replay seen.jsonl", 1).stdout.contains("R16 should be 0x4 and is 0x5"));
    assert!(!has_evidence());
    desk.write("seen.jsonl", "\n{}");
    desk.refuses("conform gpu --replay seen.jsonl", "seen.jsonl:2: ");
}

#[test]
#[ignore = "needs ptxas"]
fn instructions_and_kernels_run_and_replay() {
    let desk = with_driver();
    for capability in [52, 86, 120] {
        let live = format!(
            "CAPABILITY={capability} conform gpu --driver ./mock.so --only POPC,ISETP/ --count 1 --programs 1 --record seen.jsonl"
        );
        let verdicts = |command: &str| {
            Vec::from_iter(
                desk.json(command, 0)
                    .into_iter()
                    .map(|case| (case["id"].clone(), case["comparisons"].clone())),
            )
        };
        let seen = verdicts(&live);
        assert!(seen.len() > 3 && seen == verdicts("conform gpu --replay seen.jsonl"));
    }
}

#[test]
#[ignore = "needs ptxas"]
fn a_wrong_spec_and_a_fault_on_the_gpu_fail() {
    let (desk, command) =
        (with_driver(), "CAPABILITY=75 conform gpu --driver ./mock.so --only POPC/register --count 3");
    desk.write("wrong.isa", WRONG_POPC);
    assert!(desk.run(&format!("{command} --spec wrong.isa"), 1).stdout.contains("should be 0x21"));
    assert!(desk.run(&format!("FAULTS=1 {command}"), 1).stdout.contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
}
