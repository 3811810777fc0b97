//! Properties of generated instructions.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use sassure_codec::bits::{self, Numbers};
use sassure_codec::{Codec, Decoding, Guesser, Instruction, LineLayout};
use sassure_fuzz::generate::{self, Purpose};
use sassure_fuzz::{builtin_codec, builtin_codecs, seeded_bytes};
use sassure_lang::{FormId, Pattern, Role};

use crate::{OFFSET, parse};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_line_of_a_listing_reads_back_exactly((isa, instruction) in instructions()) {
        let codec = &builtin_codecs()[isa];
        let line = codec.line(&instruction, OFFSET);
        prop_assert_eq!(parse(codec, &line), Ok(instruction.clone()), "{}", line);
        let untidy = line.to_lowercase().replace(", ", "\t,");
        prop_assert_eq!(parse(codec, &untidy), Ok(instruction), "{}", untidy);
    }

    #[test]
    fn the_decode_tree_finds_what_trying_every_form_does(
        (isa, instruction) in instructions(),
        flips in vec(0..128u32, 0..3),
    ) {
        let codec = &builtin_codecs()[isa];
        if codec.isa().is_encoded() {
            let mut word = codec.encode(&instruction);
            for bit in flips {
                word ^= 1 << bit;
            }
            let by_trial = codec.isa().form_ids().find_map(|form| codec.decode_as(form, word));
            prop_assert_eq!(codec.decode(word), by_trial);
        }
    }

    #[test]
    fn the_quick_decoder_gives_what_the_proved_one_does(
        (isa, instruction) in instructions(),
        flips in vec(0..128u32, 0..6),
    ) {
        let codec = &builtin_codecs()[isa];
        if codec.isa().is_encoded() {
            let word = flips.iter().fold(codec.encode(&instruction), |word, bit| word ^ 1 << bit);
            let proved = codec.isa().form_ids().find_map(|form| decode_as_proved(codec, form, word));
            let mut decoding = Decoding::default();
            let is_known = codec.decode_into(word, &mut decoding);
            let quick = is_known.then_some((decoding.instruction, decoding.values));
            prop_assert_eq!(quick, proved);
        }
    }

    #[test]
    fn the_quick_encoder_gives_what_the_proved_one_does((isa, instruction) in instructions()) {
        let codec = &builtin_codecs()[isa];
        if codec.isa().is_encoded() {
            let form = codec.form(&instruction);
            let fields: Vec<u128> = instruction.fields.iter().copied().map(u128::from).collect();
            let width = codec.isa().word_width(form);
            let proved = bits::encode(&mut Numbers, form, width, &fields, instruction.residue);
            prop_assert_eq!(codec.encode(&instruction), proved);
        }
    }

    #[test]
    fn the_quick_printer_gives_what_the_plain_one_does(
        (isa, instruction) in instructions(),
        flips in vec(0..128u32, 0..6),
    ) {
        let codec = &builtin_codecs()[isa];
        let mut decoding = Decoding::default();
        let flip = |word: u128, bit: &u32| word ^ 1 << bit;
        if codec.isa().is_encoded()
            && codec.decode_into(flips.iter().fold(codec.encode(&instruction), flip), &mut decoding)
        {
            let mut quick = Vec::new();
            let layout = LineLayout { offset: OFFSET, ..LineLayout::default() };
            codec.write_line(&mut quick, &mut decoding, layout);
            let plain = codec.line(&decoding.instruction, OFFSET);
            prop_assert_eq!(String::from_utf8(quick), Ok(plain));
        }
    }

    #[test]
    fn a_guess_that_passes_is_what_the_parser_gives(
        (isa, instruction) in instructions(),
        flips in vec(0..128u32, 0..3),
    ) {
        let codec = &builtin_codecs()[isa];
        let flip = |word: u128, bit: &u32| word ^ 1 << bit;
        if codec.isa().is_encoded()
            && codec.form(&instruction).target_field().is_none()
            && let Some(other) = codec.decode(flips.iter().fold(codec.encode(&instruction), flip))
        {
            let mut guesser = Guesser::new(codec);
            guesser.learn(&codec.line(&instruction, 0), &instruction);
            let line = codec.line(&other, 0);
            if let Some(guess) = guesser.read(&line) {
                let parsed = parse(codec, &line).map(|read| (read.form, codec.encode(&read)));
                prop_assert_eq!(Ok(guess), parsed, "{}", line);
            }
        }
    }

    #[test]
    fn damaged_text_does_not_panic(
        (isa, instruction) in instructions(),
        at in any::<Index>(),
        junk in any::<char>(),
    ) {
        let codec = &builtin_codecs()[isa];
        let mut line = codec.line(&instruction, OFFSET);
        line.insert(at.index(line.len()), junk);
        if let Ok(read) = parse(codec, &line) {
            prop_assert!(codec.is_defined(&read));
        }
    }
}

#[test]
fn a_line_is_guessed_from_its_like_unless_a_number_does_not_fit() {
    let codec = builtin_codec("sm_75").unwrap();
    let known = "IADD3 R1, R2, -0x8, R3 ; {stall=2 yield}";
    let mut guesser = Guesser::new(codec);
    guesser.learn(known, &parse(codec, known).unwrap());

    let alike = "IADD3 R10, R200, -0x1234, R7 ;     {stall=12 wait=0x21}";
    let word = codec.encode(&parse(codec, alike).unwrap());
    assert_eq!(guesser.read(alike).map(|(_, word)| word), Some(word));
    for wrong in [
        "IADD3 R300, R2, -0x8, R3 ; {stall=2}",
        "IADD3 R1, R2, -0x100000008, R3 ; {stall=2}",
        "IADD3 R1, R2, -0x8, R3 ; {stall=18}",
    ] {
        assert_eq!(guesser.read(wrong), None, "{wrong}");
    }
}

#[test]
fn the_plain_text_of_every_form_reads_back_as_that_text() {
    // One failure is kept for each instruction, so that one mistake does not hide the others.
    let mut wrong = BTreeMap::new();
    for codec in builtin_codecs() {
        let isa = codec.isa();
        for form in isa.form_ids() {
            let bytes = seeded_bytes(form.0 as u64, 4096);
            let mut source = Unstructured::new(&bytes);
            for instruction in (0..8).filter_map(|_| draw(codec, form, &mut source)) {
                let read = parse(codec, &codec.text(&instruction, OFFSET));
                let again = read.map(|read| text_without_control(codec, read));
                let text = text_without_control(codec, instruction);
                if again.as_ref() != Ok(&text) {
                    let name = &isa[isa[form].instr].name;
                    wrong.insert(name, format!("{}: {text}: {again:?}", isa.name));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The index of a built-in ISA, and a legal instruction of it.
fn instructions() -> impl Strategy<Value = (usize, Instruction)> {
    let choices = (
        0..builtin_codecs().len(),
        any::<Index>(),
        vec(any::<u8>(), 512),
    );
    choices.prop_filter_map("no legal instruction", |(isa, form, bytes)| {
        let codec = &builtin_codecs()[isa];
        let form = FormId(form.index(codec.isa().forms.len()));
        Some((isa, draw(codec, form, &mut Unstructured::new(&bytes))?))
    })
}

/// Decodes with the functions that `check` runs on terms, and gives the values of the form's terms.
fn decode_as_proved(codec: &Codec, id: FormId, word: u128) -> Option<(Instruction, Vec<u128>)> {
    let isa = codec.isa();
    let form = &isa[id];
    if !Pattern::union(&form.fixed).matches(word) || word.unbounded_shr(isa.word_width(form)) != 0 {
        return None;
    }
    let mut fields = Vec::new();
    for field in &form.fields {
        let value = bits::decode_field(&mut Numbers, field, word);
        if bits::admits(&mut Numbers, isa, field, value) == 0 {
            return None;
        }
        fields.push(value as u64);
    }
    let values = form.terms.evaluate_with(&fields);
    let instruction = Instruction {
        form: id,
        fields,
        residue: word & Pattern::union(&form.ignored).mask,
    };
    let mut constraints = form.constraints.iter();
    let is_defined = constraints.all(|rule| values[rule.holds.index()] == 1);
    is_defined.then_some((instruction, values))
}

fn draw(codec: &Codec, form: FormId, source: &mut Unstructured) -> Option<Instruction> {
    generate::instruction(codec, form, Purpose::Encoding, source).ok()?
}

fn text_without_control(codec: &Codec, mut instruction: Instruction) -> String {
    for (index, field) in codec.form(&instruction).fields.iter().enumerate() {
        if field.role == Role::Control {
            instruction.fields[index] = field.default;
        }
    }
    codec.text(&instruction, OFFSET)
}
