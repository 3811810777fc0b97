//! The manual's examples are ones that the spec can run, and its keys name kinds of operand.

use arbitrary::Unstructured;
use sassure_codec::Codec;
use sassure_fuzz::generate::{self, Purpose};
use sassure_fuzz::{builtin_codecs, seeded_bytes};
use sassure_lang::FormId;
use sassure_manual::parts::operand_key;
use sassure_manual::{examples, look_up};

const DRAWS: u64 = 20;

#[test]
fn a_form_that_can_be_run_has_an_example_that_can() {
    let mut lacking = Vec::new();
    for codec in builtin_codecs() {
        for form in codec.isa().form_ids() {
            let example = examples::full(codec, form);
            if !codec.has_semantics(&example) && has_runnable_instance(codec, form) {
                let text = codec.text(&example, 0);
                lacking.push(format!(
                    "{} {}: {text}",
                    codec.isa().name,
                    codec.isa()[form].name
                ));
            }
        }
    }
    assert!(lacking.is_empty(), "{}", lacking.join("\n"));
}

fn has_runnable_instance(codec: &Codec, form: FormId) -> bool {
    (0..DRAWS).any(|seed| {
        let bytes = seeded_bytes(seed, 512);
        let mut source = Unstructured::new(&bytes);
        let drawn = generate::instruction(codec, form, Purpose::Execution, &mut source);
        drawn
            .ok()
            .flatten()
            .is_some_and(|drawn| codec.has_semantics(&drawn))
    })
}

#[test]
fn a_key_has_the_kind_of_each_operand() {
    let codecs = builtin_codecs().iter();
    let hopper: Vec<&Codec> = codecs.filter(|codec| codec.isa().name == "sm_90").collect();
    let found = look_up(&hopper, "S2R").unwrap();
    let key = operand_key(found.codec.isa(), found.codec.form(&found.instruction));
    assert_eq!(key, "S2R_R_Special");
    assert!(found.codec.has_semantics(&found.instruction));
    let found = look_up(&hopper, "STG.E [R2.64+UR4], R0").unwrap();
    let key = operand_key(found.codec.isa(), found.codec.form(&found.instruction));
    assert_eq!(key, "STG_[R+UR+I]_R");
}
