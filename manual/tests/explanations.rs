//! Pseudocode and look-up, over every form of the built-in ISAs.

use std::sync::Arc;

use arbitrary::Unstructured;
use sassure_ci::case::Case;
use sassure_ci::generate::{self, Purpose};
use sassure_ci::{builtin_codecs, seeded_bytes};
use sassure_codec::{Codec, Instruction};
use sassure_lang::{Form, Isa, Request, compile};
use sassure_manual::pseudocode::Pseudocode;
use sassure_manual::{Found, explain, look_up};

/// An instruction of each of a few hundred forms. Each ISA starts at another, since they share most.
fn samples(codec: &Codec, is_wanted: impl Fn(&Form) -> bool) -> impl Iterator<Item = Instruction> {
    let forms: Vec<_> = codec.isa().form_ids().filter(|&form| is_wanted(&codec.isa()[form])).collect();
    let (step, seed) = (forms.len().div_ceil(200), codec.isa().name.bytes().map(usize::from).sum::<usize>());
    let seeds = forms
        .into_iter()
        .skip(seed % step)
        .step_by(step)
        .map(move |form| (form, (seed << 32 | form.0) as u64));
    seeds.filter_map(|(form, seed)| {
        generate::instruction(
            codec,
            form,
            Purpose::Execution,
            &mut Unstructured::new(&seeded_bytes(seed, 512)),
        )
        .ok()?
    })
}

/// An ISA whose one instruction does what the lines say, with the same registers as `isa`.
fn compiled(isa: &Isa, code: &Pseudocode) -> Isa {
    let (mut members, mut body) = (String::new(), String::new());
    for line in &code.lines {
        let is_register = |name: &str| {
            isa.files.iter().any(|file| (0..256).any(|number| file.register_name(number) == name))
        };
        match (line.text.strip_prefix("guard "), line.text.split_once(" = ")) {
            (Some(guard), _) => members += &format!("guard {guard}\n"),
            (_, Some(("_", _))) => body += &format!("let {};\n", line.text),
            (_, Some((name, value))) if !name.starts_with("if ") && !is_register(name) => {
                body +=
                    &format!("let {name}: u{} = {value};\n", code.behaviour.terms.width(line.value.unwrap()));
            }
            _ if line.text.contains("{ _ = ") => {
                body += &line.text.replace("{ _ = ", "{ let _ = ").replace(" }", "; }\n")
            }
            _ => body += &format!("{};\n", line.text),
        }
    }
    let how = if code.behaviour.atomic { "atomically" } else { "" };
    let mut text =
        format!("instr IT {{ {members} does {how} {{ {body} }} }} fn zeros(bits) {{ zext(0, bits) }}");
    for file in &isa.files {
        let (name, element, per_warp) =
            (&file.name, format!("u{}", file.width), if file.per_warp { "per warp" } else { "" });
        let element = if file.width == 1 { "bool" } else { &element };
        let declaration = match &file.prefix {
            Some(prefix) => {
                for number in (0..256).rev() {
                    text = replace_word(&text, &format!("{prefix}{number}"), &format!("{name}[{number}]"));
                }
                format!("\nregisters {name} \"{prefix}\": {} x {element} {per_warp}", 1 << file.number_width)
            }
            None => format!("\nstate {name}: {element} {per_warp}"),
        };
        text += &declaration;
    }
    let texts = vec![("pseudocode.isa".to_owned(), format!("isa pseudocode {{ {text} }}"))];
    compile(&Request { texts, ..Request::default() }).unwrap_or_else(|errors| panic!("{errors}")).remove(0)
}

fn replace_word(text: &str, word: &str, with: &str) -> String {
    let is_gap = |c: char| !c.is_alphanumeric() && !"_%".contains(c);
    text.split_inclusive(is_gap)
        .map(|piece| {
            if piece.trim_end_matches(is_gap) == word { piece.replace(word, with) } else { piece.to_owned() }
        })
        .collect()
}

/// The pseudocode is in the spec's own language, so it can be compiled and held to the instruction.
#[test]
fn pseudocode_does_what_its_instruction_does() {
    let mut compared = 0;
    for codec in builtin_codecs() {
        for (seed, instruction) in samples(codec, |form| !form.cases.is_empty()).enumerate() {
            let Ok(code) = Pseudocode::new(codec, &instruction, codec.instruction_offset(0)) else {
                continue;
            };
            // Offsets differ in an ISA with no encoding, and a guard there cannot use the body's names.
            let is_comparable = |line: &sassure_manual::pseudocode::Line| {
                !line.text.contains("jump(") && !line.text.contains("unknown(")
            };
            if code.is_too_long
                || !code.lines.iter().all(is_comparable)
                || code.lines.iter().skip(1).any(|line| line.text.starts_with("guard"))
            {
                continue;
            }
            let shown = Codec::new(Arc::new(compiled(codec.isa(), &code)));
            let mut case =
                Case::with_state(codec.isa(), &mut Unstructured::new(&seeded_bytes(seed as u64, 64)))
                    .unwrap();
            case.launch.follows_convention = false;
            case.launch
                .registers
                .retain(|&(file, number), _| codec.isa()[file].wired_value(number).is_none());
            let [actual, claimed] =
                [(codec, instruction.clone()), (&shown, shown.example(Default::default()))].map(
                    |(codec, instruction)| {
                        let report =
                            Case { program: vec![instruction], ..case.clone() }.compare(codec).unwrap();
                        (report.stop, report.registers)
                    },
                );
            assert!(actual == claimed, "{}: {:?}, {:?}", codec.text(&instruction, 0), actual.0, claimed.0);
            compared += 1;
        }
    }
    assert!(compared > 900, "{compared}");
}

#[test]
fn forms_are_explained_and_found_by_their_modifiers_text_and_word() {
    let (mut tried, mut missed) = (0, Vec::new());
    // The last of each encoding has nearly all that those before it have.
    let is_last = |name: &str| ["sm_10", "sm_61", "sm_120", "ptx"].contains(&name);
    for codec in builtin_codecs().iter().filter(|codec| is_last(&codec.isa().name)) {
        let codecs = std::slice::from_ref(codec);
        for instruction in samples(codec, |_| true) {
            let (text, word) =
                (codec.text(&instruction, 0), codec.isa().is_encoded().then(|| codec.encode(&instruction)));
            let head = |text: &str| text.split(' ').find(|word| !word.starts_with('@')).unwrap().to_owned();
            match look_up(codecs, &head(&text)) {
                Ok(found) if head(&codec.text(&found.instruction, 0)) == head(&text) => {}
                _ => missed.push(text.clone()),
            }
            tried += 1;
            assert_eq!(
                look_up(codecs, &codec.line(&instruction, 0)).unwrap().instruction.form,
                instruction.form
            );
            if let Some(word) = word {
                assert_eq!(look_up(codecs, &format!("{word:#034x}")).unwrap().instruction, instruction);
            }
            assert!(
                explain(&Found { codec, instruction, has_control: true, others: Vec::new() }).contains(&text)
            );
        }
    }
    // The search is local, and can miss a long list of modifiers that depend on each other.
    assert!(missed.len() * 50 < tried, "of {tried}: {missed:#?}");
}
