//! `conform --dut`, on the example device and on broken copies of it.

use serde_json::Value;

use crate::Desk;

const COMMAND: &str = "conform --spec examples/pico --only ADD,SUB,HALT";

fn with_change(old: &str, new: &str) -> Desk {
    let desk = Desk::new();
    assert!(desk.text("examples/pico/device.py").contains(old));
    desk.write("device.py", desk.text("examples/pico/device.py").replace(old, new));
    desk
}

fn failures(desk: &Desk, options: &str) -> Vec<Value> {
    let mut cases = desk.json(&format!("{COMMAND} --dut python3~device.py {options}"), 1);
    assert_eq!(cases.len(), 9);
    cases.retain(|case| case["status"] != "pass");
    cases
}

#[test]
fn the_example_conforms_and_what_it_lacks_is_undecided() {
    let desk = Desk::new();
    let cases = desk.json(&format!("{COMMAND} --dut examples/pico/device.py"), 0);
    assert!(cases.len() == 9 && cases.iter().all(|case| case["comparisons"].as_u64() >= Some(8)));
    desk.run("conform --spec examples/pico --dut examples/pico/device.py", 3);
    desk.run("conform --isa sm_50 --dut examples/pico/device.py", 3);
}

#[test]
fn each_planted_mistake_fails_its_own_case() {
    for (old, new, id) in [
        (r#""MOVE", operands[:2]"#, r#""MOV", operands[:2]"#, "pico/SUB/disassemble"),
        (r#"[*operands, "Z"]"#, r#"[*operands, "R0"]"#, "pico/SUB/assemble"),
        ("x + y + carry", "x + y", "pico/ADD/execute"),
        (r#"written["carry"] ="#, "_ =", "pico/ADD/execute"),
        (r#"{"next": "exit"}"#, "{}", "pico/HALT/execute"),
        (r#"{"next": "exit"}"#, r#"{"next": "exit", "registers": {"R3": 1}}"#, "pico/HALT/execute"),
        (
            r#"{"next": "exit"}"#,
            r#"{"next": "exit", "memory": [{"space": "global", "address": 4, "bytes": "01"}]}"#,
            "pico/HALT/execute",
        ),
        (r#"{"next": "exit"}"#, r#"{"next": "exit", "registers": {"R3": [1]}}"#, "pico/HALT/execute"),
    ] {
        assert_eq!(
            Vec::from_iter(failures(&with_change(old, new), "").iter().map(|case| &case["id"])),
            [id],
            "{new}"
        );
    }
}

#[test]
fn a_failure_is_shrunk_and_its_command_reproduces_it() {
    let desk = with_change("total >> 16", "total >> 15 & 1");
    let failure = failures(&desk, "").remove(0);
    let request: Value =
        serde_json::from_str(failure["message"].as_str().unwrap().split_once("the request is ").unwrap().1)
            .unwrap();
    assert_eq!(Vec::from_iter(request["state"]["registers"].as_object().unwrap().values()), ["0x8000"]);
    let words = shlex::split(failure["reproduce"].as_str().unwrap()).unwrap();
    let again = desk.json(&Vec::from_iter(words[1..].iter().map(|word| word.replace(' ', "~"))).join(" "), 1);
    assert!(again.len() == 1 && again[0]["message"] == failure["message"]);
}

#[test]
fn a_crash_a_hang_or_garbage_fails_one_case_and_the_run_goes_on() {
    for (misdeed, told) in [
        ("raise KeyError('out of cheese')", "out of cheese"),
        ("import time; time.sleep(600)", "no answer within 2 s"),
        ("print('<\\x01 & hello')", "not a JSON object"),
        ("while True: print('x' * 9999, end='')", "a line of more than"),
        ("while True: print('x' * 9999, file=sys.stderr)", "no answer within 2 s"),
        ("return {'id': 0}", "another request"),
    ] {
        let desk =
            with_change(r#"        sums = [x - y"#, &format!("        {misdeed}\n        sums = [x - y"));
        let failures = failures(&desk, "--timeout 2 --junit report.xml");
        assert!(
            failures.len() == 1 && failures[0]["message"].as_str().unwrap().contains(told),
            "{failures:?}"
        );
        assert!(!desk.text("report.xml").contains(['\x01']) && !desk.text("report.xml").contains("< &"));
    }
}

#[test]
fn a_device_that_never_answers_is_given_up() {
    let desk = Desk::new();
    for command in ["false", "yes", "cat", "./missing", "sleep~600"] {
        assert_eq!(desk.json(&format!("conform --dut {command} --timeout 1"), 1).len(), 1);
    }
    desk.write("mute.sh", r#"read hello; echo '{"can": ["assemble"]}'; sleep 600"#);
    let cases = desk.json("conform --dut sh~mute.sh --isa sm_50 --timeout 1", 1);
    assert!(cases.last().unwrap()["message"].as_str().unwrap().starts_with("not run"));
}
