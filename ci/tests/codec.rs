//! The codec on the built-in ISAs: words from outside, and properties of generated instructions.

use arbitrary::Unstructured;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use sassure_ci::builtin_codecs;
use sassure_ci::generate::{self, Purpose};
use sassure_codec::{Codec, Instruction, normalise};
use sassure_lang::ir::mask;
use sassure_lang::{FormId, Pattern, Role};

fn codec(name: &str) -> &'static Codec {
    builtin_codecs().iter().find(|codec| codec.isa().name == name).unwrap()
}

fn parse(codec: &Codec, line: &str) -> Result<Instruction, String> {
    codec
        .parse(line, OFFSET, &|_| None)
        .map(|parsed| parsed.instruction)
        .map_err(|error| format!("{line}: {}", error.message))
}

const OFFSET: u64 = 0x1000;

fn instructions() -> impl Strategy<Value = (usize, Instruction)> {
    let bytes = prop::collection::vec(any::<u8>(), 512);
    (0..builtin_codecs().len(), any::<Index>(), bytes).prop_filter_map(
        "no legal instruction",
        |(isa, form, bytes)| {
            let codec = &builtin_codecs()[isa];
            let form = FormId(form.index(codec.isa().forms.len()));
            Some((
                isa,
                generate::instruction(codec, form, Purpose::Encoding, &mut Unstructured::new(&bytes))
                    .ok()??,
            ))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_line_of_a_listing_reads_back_exactly((isa, instruction) in instructions()) {
        let codec = &builtin_codecs()[isa];
        let line = codec.line(&instruction, OFFSET);
        prop_assert_eq!(parse(codec, &line), Ok(instruction.clone()));
        prop_assert_eq!(parse(codec, &line.to_lowercase().replace(", ", "\t,")), Ok(instruction));
    }

    #[test]
    fn the_decode_tree_finds_what_trying_every_form_does((isa, instruction) in instructions(), flips in prop::collection::vec(0..128u32, 0..3)) {
        let codec = &builtin_codecs()[isa];
        if codec.isa().is_encoded() {
            let word = flips.iter().fold(codec.encode(&instruction), |word, bit| word ^ 1 << bit);
            prop_assert_eq!(codec.decode(word), codec.isa().form_ids().find_map(|form| codec.decode_as(form, word)));
        }
    }

    #[test]
    fn damaged_text_does_not_panic((isa, instruction) in instructions(), at in any::<Index>(), junk in any::<char>()) {
        let codec = &builtin_codecs()[isa];
        let mut line = codec.line(&instruction, OFFSET);
        line.insert(at.index(line.len()), junk);
        if let Ok(read) = parse(codec, &line) {
            prop_assert!(codec.is_defined(&read));
        }
    }
}

#[test]
fn the_plain_text_of_every_form_reads_back_as_that_text() {
    let mut wrong = std::collections::BTreeMap::new();
    for (codec, form) in
        builtin_codecs().iter().flat_map(|codec| codec.isa().form_ids().map(move |form| (codec, form)))
    {
        let unscheduled = |mut instruction: Instruction| {
            for (field, value) in codec.form(&instruction).fields.iter().zip(&mut instruction.fields) {
                *value = if field.role == Role::Control { field.default } else { *value };
            }
            codec.text(&instruction, OFFSET)
        };
        let bytes = sassure_ci::seeded_bytes(form.0 as u64, 4096);
        let source = &mut Unstructured::new(&bytes);
        for instruction in
            (0..8).filter_map(|_| generate::instruction(codec, form, Purpose::Encoding, source).ok()?)
        {
            let (again, text) =
                (parse(codec, &codec.text(&instruction, OFFSET)).map(unscheduled), unscheduled(instruction));
            if again.as_ref() != Ok(&text) {
                wrong.insert(
                    &codec.isa()[codec.isa()[form].instr].name,
                    format!("{}: {text}: {again:?}", codec.isa().name),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Both ways, apart from the scheduling control that a text does not give.
#[track_caller]
fn check(isa: &str, word: u128, text: &str) {
    let (codec, decoded) = (codec(isa), codec(isa).decode(word).expect(text));
    assert_eq!(normalise(&codec.text(&decoded, OFFSET)), normalise(text));
    let meaningful = codec.form(&decoded).fields.iter().filter(|field| field.role != Role::Control);
    let shown =
        meaningful.fold(Pattern::union(&codec.form(&decoded).fixed).mask, |bits, field| bits | field.mask());
    assert_eq!(codec.encode(&parse(codec, text).unwrap()) & shown, word & shown, "{text}");
}

#[test]
fn ulea_has_the_words_that_nvdisasm_gave() {
    let rows: Vec<Vec<&str>> = include_str!("ulea.tsv")
        .lines()
        .filter(|line| line.starts_with("ULEA"))
        .map(|line| line.split('\t').collect())
        .collect();
    assert_eq!(rows.len(), 8);
    for (text, word) in rows.iter().flat_map(|row| [(row[1], row[2]), (row[5], row[6])]) {
        check("sm_75", u128::from_str_radix(&word[2..], 16).unwrap(), text);
    }
}

/// The words are put together by hand from the G80's field layout.
#[test]
fn sm_10_has_short_and_long_words() {
    let short = 2 << 28 | 9 << 16 | 1 << 15 | 7 << 9 | 33 << 2;
    let long = 1 << 58 | 100 << 46 | 15 << 39 | 2 << 28 | 7 << 9 | 99 << 2 | 1;
    check("sm_10", short, "IADD32 R33, R7, R9");
    check("sm_10", long, "IADD R99, R7, R100");
    let code = [&short.to_le_bytes()[..4], &short.to_le_bytes()[..4], &long.to_le_bytes()[..8]].concat();
    let slots: Vec<_> = codec("sm_10")
        .slots(&code)
        .map(|slot| slot.map(|slot| (slot.offset, slot.word & mask(slot.length))))
        .collect();
    assert_eq!(slots, [Ok((0, short)), Ok((4, short)), Ok((8, long))]);
}

#[test]
fn what_does_not_fit_is_refused_with_the_reason() {
    for (isa, text, reason) in [
        ("sm_75", "MOV R300, R1", "`R300` is not a register"),
        ("sm_75", "IMAD.WIDE R3, R0, R5, c[0x0][0x168]", "must start at an even one"),
        ("sm_75", "MOV R1, c[0x0][0x162]", "not a multiple of 4"),
        ("sm_75", "MOV R1, R2 ; {stall=16}", "`stall` has 4 bits"),
        ("sm_75", "IMAD.MOV R1, R2, R3, R4", "with these operands"),
        ("sm_50", "IADD R1, R2, 0x80000", "does not fit"),
        ("sm_50", "FFMA R1, R2, 0.1, R3", "needs more bits"),
        ("sm_50", "XMDA R1, R2, R3, R4", "has no instruction `XMDA`"),
        ("sm_50", "XMAD.CBCC R1, R2, c[0x0][0x0], R4", "expected"),
        ("sm_10", "IADD32 R64, R1, R2", "no room for so high a register"),
    ] {
        let error = parse(codec(isa), text).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}
