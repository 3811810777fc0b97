//! `export json` and `export smt`.

use sassure::internal::isas::Isas;
use sassure_lang::ir::{Action, Node};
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

/// For each execution vector, z3 must find that the definitions write no other value, and that they can write that one.
#[test]
#[ignore = "needs z3 and cvc5"]
fn the_definitions_give_the_vectors_results() {
    let (desk, only) = (Desk::new(), "--isa sm_75 --only IADD3/,SHF/,LOP3/,FMUL/,F2I/,SHFL/,VOTE,ISETP/");
    let codec = Isas::default().named("sm_75").unwrap();
    desk.run(&format!("export smt {only} -o isa.smt2"), 0);
    let (mut script, mut expected) = (desk.text("isa.smt2") + "(assert canonical)\n", String::new());
    for vector in desk.run(&format!("vectors {only} --kind execution --count 120"), 0).stdout.lines() {
        let vector: Value = serde_json::from_str(vector).unwrap();
        let instruction = codec.decode(number(&vector["word"])).unwrap();
        let (isa, form) = (codec.isa(), codec.form(&instruction));
        let special = codec.specialise(&instruction, None).unwrap();
        let in_lane = |registers: &Value, name: &str, lane: usize| {
            registers.get(name).map(|all| number(all.get(lane).unwrap_or(all)))
        };
        if special.terms.as_constant(special.guard) != Some(1)
            || special.terms.iter().any(|term| matches!(special.terms.node(term), Node::Outcome(_)))
        {
            continue;
        }
        let mut state = "(assert (= input.active #xffffffff))".to_owned();
        for (file, number) in sassure_ci::generate::registers_read(&special) {
            for lane in 0..32 {
                let value = in_lane(&vector["state"]["registers"], &isa[file].register_name(number), lane)
                    .unwrap_or(0);
                state += &format!(
                    "(assert (= (read.{} (_ bv{lane} 5) (_ bv{number} {})) (_ bv{value} {})))",
                    isa[file].name, isa[file].number_width, isa[file].width
                );
            }
        }
        let fields = String::from_iter(
            form.fields
                .iter()
                .zip(&instruction.fields)
                .map(|(field, value)| format!("(_ bv{value} {}) ", field.width)),
        );
        let case = form
            .cases
            .iter()
            .position(|case| case.pins.iter().all(|&(field, value)| instruction.fields[field] == value))
            .unwrap();
        let mut claims =
            format!("(|{0}.legal| {fields} #b00111) (|{0}#{case}.applies| {fields} #b00111)", form.name);
        for (name, _) in vector["expect"]["registers"].as_object().into_iter().flatten() {
            let (file, number) = isa.register_named(name).unwrap();
            let mut result =
                format!("(read.{} #b00111 (_ bv{number} {}))", isa[file].name, isa[file].number_width);
            for (nth, _) in
                form.cases[case].behaviour.effects.iter().enumerate().filter(
                    |(_, effect)| matches!(effect.action, Action::Write { file: own, .. } if own == file),
                )
            {
                let [when, place, value] = ["", ".number", ".value"].map(|part| {
                    format!("(|{}#{case}.{nth}.write.{}{part}| {fields} #b00111)", form.name, isa[file].name)
                });
                result = format!(
                    "(ite (and {when} (= {place} (_ bv{number} {}))) {value} {result})",
                    isa[file].number_width
                );
            }
            if !result.ends_with("))")
                || special.effects.iter().any(|effect| special.terms.as_constant(effect.when).is_none())
            {
                continue;
            }
            claims += &format!(
                " (= {result} (_ bv{} {}))",
                in_lane(&vector["expect"]["registers"], name, 7).unwrap(),
                isa[file].width
            );
        }
        script += &format!(
            "(push) {state} (check-sat-assuming ((and {claims}))) (assert exact_floats) (assert (not (and {claims}))) (check-sat) (pop)\n"
        );
        expected += "sat\nunsat\n";
    }
    assert!(expected.len() > 400);
    desk.write("queries.smt2", script);
    assert_eq!(desk.shell("z3 -t:20000 queries.smt2 && cvc5 --parse-only isa.smt2"), expected);
}
