//! `conform nvdisasm`, shards and baselines. The tests that need NVIDIA's tools are ignored unless `.ci/run` asks for them.

use serde_json::Value;

use crate::Desk;

/// A disassembler that prints nothing, and so fails every case.
const SILENT: &str = "conform nvdisasm --tool true --isa sm_50 --count 5";

#[test]
fn a_missing_tool_is_undecided_and_a_silent_one_fails() {
    let desk = Desk::new();
    assert!(desk.run("conform nvdisasm --tool ./missing", 3).stderr.contains("cannot run ./missing"));
    assert!(desk.json(SILENT, 1).iter().all(|case| case["status"] == "fail"));
    desk.refuses("conform nvdisasm --spec examples/pico", "role nvdisasm");
    desk.refuses("conform nvdisasm --tool true --only nothing_at_all", "no such case");
}

/// Leaves the shards in `1.jsonl` to `4.jsonl`.
pub fn assert_shards_merge(desk: &Desk, command: &str, code: i32) {
    let timeless = |mut lines: Vec<Value>| {
        lines.iter_mut().for_each(|line| line["seconds"] = Value::Null);
        lines
    };
    let whole = timeless(desk.json(&format!("{command} --junit whole.xml"), code));
    for shard in 1..=4 {
        desk.write(
            &format!("{shard}.jsonl"),
            desk.try_run(&format!("{command} --json --shard {shard}/4")).stdout,
        );
        assert!(!desk.read(&format!("{shard}.jsonl")).is_empty());
    }
    assert_eq!(timeless(desk.json("merge 3.jsonl 1.jsonl 4.jsonl 2.jsonl --junit merged.xml", code)), whole);
    assert_eq!(desk.text("merged.xml"), desk.text("whole.xml"));
    desk.refuses("merge 1.jsonl 2.jsonl 4.jsonl", "missing");
    desk.refuses("merge 1.jsonl 2.jsonl 3.jsonl 4.jsonl 2.jsonl", "2.jsonl:1: this line has come before");
}

#[test]
fn four_shards_merge_into_the_report_of_one_run() {
    let desk = Desk::new();
    #[cfg(feature = "z3")]
    assert_shards_merge(&desk, "check --spec examples/pico", 0);
    assert_shards_merge(&desk, "fuzz --spec examples/pico --count 30", 0);
    assert_shards_merge(&desk, "conform --spec examples/pico --dut examples/pico/device.py", 3);
    assert_shards_merge(&desk, SILENT, 1);
    assert_eq!(desk.run("merge 1.jsonl 2.jsonl 3.jsonl 4.jsonl", 1).stdout, desk.run(SILENT, 1).stdout);

    desk.write("saved.jsonl", format!("\u{feff}\r\n{}", desk.text("1.jsonl").replace('\n', "\r\n\r\n")));
    desk.run("merge saved.jsonl 2.jsonl 3.jsonl 4.jsonl", 1);
    desk.write("4.jsonl", desk.run(&format!("{SILENT} --json --shard 4/4 --seed 1"), 1).stdout);
    desk.refuses("merge 1.jsonl 2.jsonl 3.jsonl 4.jsonl", "4.jsonl:1: this is of another run");
    desk.write("4.jsonl", desk.text("4.jsonl").replace(r#""version":1"#, r#""version":2"#));
    desk.refuses("merge 4.jsonl", "needs a newer sassure");
}

#[test]
fn a_baseline_excuses_only_what_it_names() {
    let (desk, command) = (Desk::new(), format!("{SILENT} --baseline known.txt"));
    desk.refuses(&command, "cannot read known.txt");
    desk.run(&format!("{command} --only POPC --update-baseline"), 0);
    assert!(desk.json(&format!("{command} --only POPC"), 0).iter().all(|case| case["known"] == true));
    desk.run(&format!("{command} --only POPC,FLO"), 1);

    desk.write("known.txt", "\u{feff}# Ours.\r\n\r\n\tFAIL\tSM_50/popc*\r\nskip sm_50/FLO*\r\n");
    desk.run(&format!("{command} --only POPC --junit report.xml"), 0);
    assert!(desk.text("report.xml").contains(r#"failures="0""#));
    desk.run(&format!("{command} --only FLO"), 1);
    desk.write("known.txt", "# Ours.\nsm_50/FLO\n");
    desk.refuses(&command, "known.txt:2: expected `fail` or `skip`");
}

#[test]
fn an_update_drops_what_passes_and_keeps_the_rest() {
    let desk = Desk::new();
    let command =
        "conform --spec examples/pico --dut examples/pico/device.py --only ADD --baseline known.txt";
    desk.write("known.txt", "# Ours.\nfail pico/ADD/execute\nfail pico/SUB/execute\n");
    assert!(desk.run(command, 0).stderr.contains("`fail pico/ADD/execute`, which now passes"));
    desk.run(&format!("{command} --update-baseline"), 0);
    assert_eq!(desk.text("known.txt"), "# sassure baseline 1\n# Ours.\nfail pico/SUB/execute\n");
}

#[test]
#[ignore = "needs GNU parallel"]
fn the_recipe_for_parallel_in_the_docs_works() {
    let (desk, docs) = (Desk::new(), include_str!("../../../docs/conformance.md"));
    let recipe = docs
        .split("```sh\n")
        .find(|block| block.starts_with("parallel"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_sassure"), desk.path("sassure")).unwrap();
    let path = format!("{}:{}", desk.path("").display(), std::env::var("PATH").unwrap());
    let output = std::process::Command::new("sh")
        .args(["-ec", recipe])
        .env("PATH", path)
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        desk.run("conform nvdisasm --isa sm_75 --count 20", 0).stdout
    );
}

#[test]
#[ignore = "needs nvdisasm"]
fn a_planted_mistake_fails_its_own_form_and_no_other() {
    let desk = Desk::new();
    desk.write(
        "wrong.isa",
        r#"isa wrong: sm_75 { extend instr SHF "{direction}{type}{wrap}{high} {d}, {a}, {b}, {c}" {} }"#,
    );
    let cases = desk.json("conform nvdisasm --spec wrong.isa --count 50 --junit report.xml", 1);
    for case in &cases {
        assert_eq!(
            case["status"] == "fail",
            case["id"].as_str().unwrap().starts_with("wrong/SHF/"),
            "{case}"
        );
    }
    assert_eq!(desk.text("report.xml").matches("<testcase").count(), cases.len());
}
