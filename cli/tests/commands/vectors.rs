//! `vectors`

use serde_json::Value;

use crate::Desk;

fn lane(registers: &Value, name: &str, lane: usize) -> u64 {
    let value = if registers[name].is_array() { &registers[name][lane] } else { &registers[name] };
    value.as_str().map_or(0, |text| u64::from_str_radix(&text[2..], 16).unwrap())
}

#[test]
fn the_count_is_exact_and_the_seed_decides() {
    let desk = Desk::new();
    for isa in ["--spec examples/pico", "--isa sm_50", "--isa ptx", "--isa sm_10"] {
        let [first, again, other] =
            [1, 1, 2].map(|seed| desk.json(&format!("vectors {isa} --count 77 --seed {seed}"), 0));
        assert!(first.len() == 77 && first == again && first != other);
        assert!(first.iter().all(|vector| vector["version"] == 1));
    }
    let many = desk.json("vectors --spec examples/pico --only HALT --kind encoding --count 1200", 0);
    assert_eq!(
        std::collections::BTreeSet::from_iter(many.iter().map(|vector| vector["id"].as_str())).len(),
        1200
    );
}

#[test]
fn expectations_are_those_of_the_arithmetic() {
    let vectors = Desk::new().json("vectors --spec examples/pico --only SUB --kind execution --count 40", 0);
    for vector in &vectors {
        let word = u64::from_str_radix(&vector["word"].as_str().unwrap()[2..], 16).unwrap();
        let [d, a, b] = [0, 3, 6].map(|low| format!("R{}", word >> low & 7));
        for at in (0..32).filter(|_| d != "R7") {
            let [a, b] = [&a, &b].map(|name| lane(&vector["state"]["registers"], name, at) as u16);
            assert_eq!(
                lane(&vector["expect"]["registers"], &d, at),
                u64::from(a.wrapping_sub(b)),
                "{vector}"
            );
        }
    }
}

#[test]
fn a_hidden_field_is_in_the_mask_where_the_text_shows_it() {
    let vectors = Desk::new().json("vectors --isa sm_75 --only STS/register --kind encoding --count 400", 0);
    let strides = std::collections::BTreeSet::from_iter(vectors.iter().map(|vector| {
        let [word, mask] = ["word", "mask"]
            .map(|key| u128::from_str_radix(&vector[key].as_str().unwrap()[2..], 16).unwrap());
        (word >> 24 & 0xff == 0xff, mask >> 78 & 3)
    }));
    assert_eq!(Vec::from_iter(strides), [(false, 3), (true, 0)]);
}

#[test]
fn an_approximation_is_not_expected_exactly() {
    let vectors = Desk::new().json("vectors --isa sm_75 --only MUFU --kind execution --count 60", 0);
    let sines = Vec::from_iter(
        vectors.iter().filter(|vector| vector["text"].as_str().unwrap().contains("MUFU.SIN R")),
    );
    assert!(sines.iter().any(|vector| vector["unchecked"]["registers"].is_object()), "{sines:?}");
}

#[test]
#[cfg(feature = "z3")]
fn z3_finds_the_branch_that_chance_does_not() {
    let desk = Desk::new();
    let needle = "does { d = if a ^ b == 0xbeef && a + b == 0xc333 { 0x7777 } else if a < b && b < a { 1 } else { a - b }; }";
    desk.write(
        "needle.isa",
        desk.text("examples/pico/pico.isa")
            .replace("does { d = a - b; }", &needle.replace("a ^ b", "(a ^ b)").replace("0xc333", "0xc10f")),
    );
    let output = desk.run("vectors --spec needle.isa --only SUB --kind execution", 0);
    assert!(output.stderr.contains("1 impossible and 0 left open"), "{}", output.stderr);
    let is_needle = |line: &str| {
        let vector: Value = serde_json::from_str(line).unwrap();
        let state = &vector["state"]["registers"];
        let values = Vec::from_iter(state.as_object().unwrap().keys().map(|name| lane(state, name, 0)));
        values.iter().any(|a| values.iter().any(|b| a ^ b == 0xbeef && (a + b) & 0xffff == 0xc10f))
    };
    assert!(output.stdout.lines().any(is_needle));
}
