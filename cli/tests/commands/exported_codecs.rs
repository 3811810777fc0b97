//! `export rust` and `export c`: each output is built with warnings as errors, and run.

use sassure::internal::isas::Isas;
use sassure_ci::generate::{Purpose, seeded};
use sassure_codec::Codec;
use sassure_lang::ir::sign_extend;
use sassure_lang::{FieldKind, FormId};

use crate::Desk;

const WORDS: usize = 100_000;
const RUSTC: &str = "rustc --edition 2021 -D warnings";
const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";

/// Legal instructions of every form, and as many with bits flipped, which may be another form's, illegal or unknown.
fn words(codec: &Codec) -> Vec<u128> {
    let (mut random, isa) = (fastrand::Rng::with_seed(10), codec.isa());
    let word = |nth: usize| {
        let instruction = seeded(codec, FormId(nth % isa.forms.len()), Purpose::Encoding, &mut random)?;
        let (flips, width) = ([0, 0, 1, 3][random.usize(..4)], isa.word_width(codec.form(&instruction)));
        Some(
            (0..flips)
                .fold(codec.encode(&instruction), |word, _| word ^ 1 << random.u32(..(width + 1).min(128))),
        )
    };
    (0..).filter_map(word).take(WORDS).collect()
}

fn described(codec: &Codec, word: u128) -> String {
    let Some(instruction) = codec.decode(word) else { return codec.length_of(word).to_string() };
    let form = codec.form(&instruction);
    let fields = form.fields.iter().zip(&instruction.fields).map(|(field, &value)| {
        let is_signed = matches!(field.kind, FieldKind::Signed | FieldKind::Relative);
        format!(
            " {}={:x}",
            field.name,
            if is_signed { sign_extend(value.into(), field.width) as u64 } else { value }
        )
    });
    format!(
        "{} {}{} {word:032x} {}",
        codec.length_of(word),
        form.name,
        String::from_iter(fields),
        codec.illegality(&instruction).is_none()
    )
}

/// Leaves `libisa.rlib` and `isa.h`.
fn export(desk: &Desk, options: &str) {
    desk.run(&format!("export rust {options} -o module.rs"), 0);
    desk.run(&format!("export c {options} -o isa.h"), 0);
    desk.write("isa.rs", "#![no_std]\nmod module;\npub use module::*;\n");
    desk.shell(&format!("{RUSTC} --crate-type rlib isa.rs && c++ -x c++ -fsyntax-only {STRICT} isa.h"));
}

fn agree(name: &str, spec: Option<&str>) -> Desk {
    let desk = Desk::new();
    let codec = Isas { spec: spec.map(|path| desk.path(path)) }.named(name).unwrap();
    let words = words(&codec);
    export(&desk, &format!("--isa {name} {}", spec.map(|path| format!("--spec {path}")).unwrap_or_default()));
    desk.write("words.txt", String::from_iter(words.iter().map(|word| format!("{word:032x}\n"))));
    desk.write("codec.rs", include_str!("../devices/codec.rs"));
    desk.write("codec.c", include_str!("../devices/codec.c"));
    let expected = Vec::from_iter(words.iter().map(|&word| described(&codec, word)));
    for build in [
        format!("{RUSTC} --extern isa=libisa.rlib codec.rs"),
        format!("cc -std=c99 -O1 {STRICT} '-DNAME(x)={name}##x' codec.c -o codec"),
    ] {
        let printed = desk.shell(&format!("{build} && ./codec < words.txt"));
        assert_eq!(printed.lines().count(), WORDS);
        printed.lines().zip(&expected).for_each(|(line, expected)| assert_eq!(line, expected, "{build}"));
    }
    desk
}

#[test]
fn mixed_lengths_and_a_users_isa_agree_with_the_spec() {
    agree("sm_10", None);
    agree("pico", Some("examples/pico"));
}

#[test]
fn maxwell_agrees_and_builds_the_compilers_bundle() {
    let desk = agree("sm_50", None);
    // `MOV R1, c[0x0][0x20]` and two `S2R`s, as ptxas starts a kernel.
    let stored = "0x001cfc00e22007f6, 0x4c98078000870001, 0xf0c8000002570002, 0xf0c8000002170000";
    desk.write(
        "typed.rs",
        format!(
            "use isa::*;
            fn main() {{
                let words = unpack([{stored}]);
                assert_eq!(pack(words), [{stored}]);
                let Some(Instruction::S2rNamed(read)) = decode(words[1]) else {{ panic!() }};
                assert_eq!((read.d, read.stall, read.write_barrier), (Reg(2), 1, 0));
                assert_eq!(S2rNamed {{ stall: 16, ..read }}.encode(), Err(Error::Field(\"stall\")));
                assert_eq!(S2rNamed {{ d: Reg::RZ, ..Default::default() }}.encode().map(|word| word as u8), Ok(0xff));
            }}"
        ),
    );
    desk.write(
        "typed.c",
        format!(
            "#include <assert.h>\n#include <string.h>\n#include \"isa.h\"
            int main(void) {{
              uint64_t stored[] = {{ {stored} }}, again[4];
              sm_50_word words[3];
              sm_50_instruction read;
              sm_50_unpack(stored, words), sm_50_pack(words, again);
              assert(!memcmp(stored, again, sizeof again) && sm_50_decode(words[1], &read) && read.form == SM_50_S2R_NAMED);
              assert(!sm_50_set(&read, \"stal\", 1) && sm_50_set(&read, \"stall\", 16) && !strcmp(sm_50_encode(&read, words), \"stall\"));
            }}"
        ),
    );
    desk.shell(&format!(
        "{RUSTC} --extern isa=libisa.rlib typed.rs && ./typed && cc {STRICT} typed.c -o typed && ./typed"
    ));
}

/// Those that `SASSURE_ISAS` lists, or else the newest.
#[test]
#[ignore = "slow"]
fn other_isas_agree_with_the_spec() {
    std::env::var("SASSURE_ISAS")
        .unwrap_or("sm_120".to_owned())
        .split_whitespace()
        .for_each(|name| drop(agree(name, None)));
}

#[test]
fn a_specs_text_stays_text() {
    let desk = Desk::new();
    desk.write(
        "odd.isa",
        r#"isa odd {
          word 16
          registers Error "R": 8 x u16
          /// Ends */ a comment ??/ and {{TABLES}} ``` joins \
          enum Form: 2 { Self = 0 /** x */, self = 1, a_b = 2, A_B = 3 }
          /// "Quoted" */ too \
          instr Instruction "{type} {residue}, {fn_}" {
            fixed 8..16 = 1
            type: Form @ 0..2, residue: Error @ 2..5, fn_: s3 @ 5..8
            legal fn_ != 1 else "a rule ??/ */ \"
          }
        }"#,
    );
    export(&desk, "--spec odd.isa");
    desk.refuses("export rust --isa ptx", "no binary encoding");
}
