//! `export json` and `export smt`.

use sassure::internal::isas::Isas;
use sassure_codec::Codec;
use sassure_lang::FileId;
use sassure_lang::ir::Action;
use serde_json::Value;

use crate::Desk;

fn number(value: &Value) -> u128 {
    value
        .as_u64()
        .map_or_else(|| u128::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap(), u128::from)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn the_json_alone_decodes_and_runs_an_instruction() {
    let isa: Value =
        serde_json::from_str(&Desk::new().run("export json --spec examples/pico", 0).stdout).unwrap();
    // `SUB R1, R2, R3`, by the layout in pico.isa.
    let (word, registers) = (0x1000 | 1 | 2 << 3 | 3 << 6, [0, 0, 5, 7]);
    let form = items(&isa["forms"])
        .iter()
        .find(|form| word & number(&form["fixed"]["mask"]) == number(&form["fixed"]["value"]))
        .unwrap();
    assert_eq!(
        (&isa["version"], &isa["instructions"][number(&form["instruction"]) as usize]["name"]),
        (&1.into(), &"SUB".into())
    );
    let field = |place: &Value| {
        let piece = &form["fields"][number(place) as usize]["pieces"][0];
        word >> number(&piece["low"]) & ((1 << number(&piece["width"])) - 1)
    };
    let (behaviour, mut values) = (&form["cases"][0]["behaviour"], Vec::<u128>::new());
    for term in items(&behaviour["terms"]) {
        let operands = Vec::from_iter(items(&term[2]).iter().map(|operand| values[number(operand) as usize]));
        let value = match term[0].as_str().unwrap() {
            "constant" => number(&term[3]),
            "field" => field(&term[3]),
            "register" => registers[operands[0] as usize],
            "subtract" => operands[0].wrapping_sub(operands[1]),
            other => panic!("{other}"),
        };
        values.push(value & ((1 << number(&term[1])) - 1));
    }
    let write = &behaviour["effects"][0];
    assert_eq!(["when", "number", "value"].map(|key| values[number(&write[key]) as usize]), [1, 1, 0xfffe]);
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn the_json_keeps_to_its_schema() {
    let desk = Desk::new();
    desk.run("export schema -o schema.json", 0);
    for name in ["sm_10", "sm_90", "ptx"] {
        let mut isa: Value =
            serde_json::from_str(&desk.run(&format!("export json --isa {name}"), 0).stdout).unwrap();
        // The validator is slow, so it sees a spread of the smaller forms.
        isa["forms"] = items(&isa["forms"])
            .iter()
            .filter(|form| form.to_string().len() < 12_000)
            .step_by(15)
            .cloned()
            .collect();
        desk.write("isa.json", isa.to_string());
        desk.shell("jsonschema -i isa.json schema.json");
        desk.write("isa.json", isa.to_string().replacen("\"kind\":\"write\"", "\"kind\":\"wrote\"", 1));
        desk.shell("! jsonschema -i isa.json schema.json");
    }
}

/// The state before a vector, and the claim that one lane ends as the vector says.
fn query(codec: &Codec, vector: &Value, lane: usize) -> (String, String) {
    let instruction = codec.decode(number(&vector["word"])).unwrap();
    let (isa, form) = (codec.isa(), codec.form(&instruction));
    let bits = |value: u128, width: u32| format!("(_ bv{value} {width})");
    let held = |when: &str, (file, place): (FileId, u64), lane: usize| {
        let all = vector[when]["registers"].get(isa[file].register_name(place));
        bits(all.map_or(0, |all| number(all.get(lane).unwrap_or(all))), isa[file].width)
    };
    let read = |(file, place): (FileId, u64), lane: usize| {
        format!(
            "(read.{} {} {})",
            isa[file].name,
            bits(lane as u128, 5),
            bits(place.into(), isa[file].number_width)
        )
    };
    let fields = String::from_iter(
        form.fields.iter().zip(&instruction.fields).map(|(field, &value)| bits(value.into(), field.width)),
    );
    let case = form
        .cases
        .iter()
        .position(|case| case.pins.iter().all(|&(field, value)| instruction.fields[field] == value))
        .unwrap();
    let call =
        |name: &str, lane: usize| format!("(|{}{name}| {fields} {})", form.name, bits(lane as u128, 5));

    let changed = vector["expect"]["registers"].as_object().into_iter().flatten();
    let changed = Vec::from_iter(changed.map(|(name, _)| isa.register_named(name).unwrap()));
    let special = codec.specialise(&instruction, None).unwrap();
    let mut state = String::new();
    for register in sassure_ci::generate::registers_read(&special).chain(changed.iter().copied()) {
        state.extend(
            (0..32).map(|lane| {
                format!("(assert (= {} {}))", read(register, lane), held("state", register, lane))
            }),
        );
    }
    let mut claims = call(".legal", lane) + &call(&format!("#{case}.applies"), lane);
    for &(file, place) in &changed {
        let mut result = read((file, place), lane);
        for (nth, effect) in form.cases[case].behaviour.effects.iter().enumerate() {
            if matches!(effect.action, Action::Write { file: own, .. } if own == file) {
                let stem = format!("#{case}.{nth}.write.{}", isa[file].name);
                let [when, own, value] =
                    ["", ".number", ".value"].map(|part| call(&format!("{stem}{part}"), lane));
                result = format!(
                    "(ite (and {when} (= {own} {})) {value} {result})",
                    bits(place.into(), isa[file].number_width)
                );
            }
        }
        claims += &format!("(= {result} {})", held("expect", (file, place), lane));
    }
    (state, format!("(and {claims})"))
}

/// For each execution vector, z3 must find that the definitions can give its result, and no other.
#[test]
#[ignore = "needs z3 and cvc5"]
fn the_definitions_give_the_vectors_results() {
    let (desk, only) =
        (Desk::new(), "--isa sm_75 --only IADD3/reg,SHF/reg,LOP3/reg,FMUL/reg,F2I/reg,SHFL/,ISETP/reg");
    let codec = Isas::default().named("sm_75").unwrap();
    desk.run(&format!("export smt {only} -o isa.smt2"), 0);
    let (mut script, mut expected) = (desk.text("isa.smt2") + "(assert canonical)\n", String::new());
    for (nth, vector) in
        desk.run(&format!("vectors {only} --kind execution --count 100"), 0).stdout.lines().enumerate()
    {
        let vector: Value = serde_json::from_str(vector).unwrap();
        // Results that cross lanes depend on which of them are active.
        if !vector["form"].as_str().unwrap().starts_with("SHFL")
            || !vector["text"].as_str().unwrap().starts_with('@')
        {
            let (state, claim) = query(&codec, &vector, nth % 32);
            script += &format!(
                "(push) (assert (= input.active #xffffffff)) {state} (push) (assert {claim}) (check-sat) (pop)\n"
            );
            script += &format!("(assert exact_floats) (assert (not {claim})) (check-sat) (pop)\n");
            expected += "sat\nunsat\n";
        }
    }
    assert!(expected.lines().count() > 120);
    desk.write("queries.smt2", script);
    assert_eq!(desk.shell("z3 -t:20000 queries.smt2 && cvc5 --parse-only isa.smt2"), expected);
}
