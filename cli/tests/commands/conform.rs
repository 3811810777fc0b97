//! `conform nvdisasm`. The tests that need NVIDIA's tools are ignored unless `.ci/run` asks for them.

use crate::Desk;

#[test]
fn a_missing_tool_is_undecided_and_a_silent_one_fails() {
    let desk = Desk::new();
    assert!(desk.run("conform nvdisasm --tool ./missing", 3).stderr.contains("cannot run ./missing"));
    let all = desk.json("conform nvdisasm --tool true --isa sm_50 --count 5", 1);
    let shards = ["1/2", "2/2"].map(|shard| {
        desk.json(&format!("conform nvdisasm --tool true --isa sm_50 --count 5 --shard {shard}"), 1)
    });
    for case in all {
        assert_eq!(case["status"], "fail");
        assert_eq!(shards.iter().flatten().filter(|other| other["id"] == case["id"]).count(), 1);
    }
    desk.refuses("conform nvdisasm --spec examples/pico", "role nvdisasm");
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
