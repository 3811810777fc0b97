//! Pairs of short listings for sm_75, whose verdicts follow from arithmetic alone.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use sassure_checker::Options;
use sassure_codec::Codec;
use sassure_equiv::{Comparison, Finding, Location, LoopInvariant, Mode, Precondition, Program};
use sassure_lang::Diagnostic;
use sassure_program::{Decoded, Module, listing};

static CODEC: LazyLock<Codec> =
    LazyLock::new(|| Codec::new(Arc::new(sassure_spec::builtin("sm_75").unwrap())));

/// What is asked of two listings. Each has its instructions on one line.
#[derive(Default)]
struct Question<'a> {
    listings: [&'a str; 2],
    live_out: &'a [&'a str],
    assume: &'a [&'a str],
    invariants: &'a [&'a str],
}

impl Question<'_> {
    fn decide(&self) -> Result<Finding, Diagnostic> {
        let modules = self.listings.map(assemble);
        let codes = modules
            .each_ref()
            .map(|module| Decoded::new(&CODEC, &module.kernels[0].code).unwrap());
        let programs = [0, 1].map(|side| Program {
            code: &codes[side],
            module: &modules[side],
        });
        let precondition = |text: &&str| Precondition::new(text, programs[0], Mode::Listings);
        let invariant = |text: &&str| LoopInvariant::new(text, programs[1], Mode::Listings);
        let register = |name: &&str| Location::Register((*name).to_owned());
        let comparison = Comparison {
            programs,
            mode: Mode::Listings,
            live_out: self.live_out.iter().map(register).collect(),
            preconditions: self
                .assume
                .iter()
                .map(precondition)
                .collect::<Result<_, _>>()?,
            invariants: self
                .invariants
                .iter()
                .map(invariant)
                .collect::<Result<_, _>>()?,
            unroll: 4,
            // The proof has to stand without them.
            runs_trials: false,
        };
        comparison.decide(&Options::new(
            NonZero::<usize>::MIN,
            Duration::from_secs(120),
        ))
    }

    fn verdict(&self) -> String {
        match self.decide() {
            Ok(Finding::Proved { by_induction, .. }) if by_induction => {
                "proved by induction".into()
            }
            Ok(Finding::Proved { .. }) => "proved".into(),
            Ok(Finding::Bounded { .. }) => "bounded".into(),
            Ok(Finding::Refuted(difference)) => format!("refuted at {}", difference.place),
            Ok(Finding::Undecided(reason)) => format!("undecided: {reason}"),
            Err(error) => format!("error: {error}"),
        }
    }
}

fn assemble(code: &str) -> Module {
    let text = code.replace(';', ";\n").replace(": ", ":\n");
    let assembly = listing::assemble(&CODEC, "test.sass", &text, None).unwrap();
    assembly.into_module().unwrap()
}

fn question<'a>(first: &'a str, second: &'a str) -> Question<'a> {
    Question {
        listings: [first, second],
        ..Question::default()
    }
}

#[track_caller]
fn check(first: &str, second: &str, expected: &str) {
    assert_eq!(question(first, second).verdict(), expected);
}

#[test]
fn equal_arithmetic_is_proved() {
    check("IMAD R0, R1, 0x5, RZ;", "LEA R0, R1, R1, 0x2;", "proved");
    check("IMAD R0, R1, R2, R3;", "IMAD R0, R2, R1, R3;", "proved");
    check("FADD R0, R1, R2;", "FADD R0, R2, R1;", "proved");
}

#[test]
fn a_counterexample_has_inputs_that_show_it() {
    let finding = question("IMAD R0, R1, 0x5, RZ;", "LEA R0, R1, R1, 0x3;").decide();
    let Ok(Finding::Refuted(difference)) = finding else {
        panic!("five times is not nine times");
    };
    let (name, values) = &difference.inputs[0];
    let times = |factor: u32| format!("{:#x}", (values[0] as u32).wrapping_mul(factor));
    assert_eq!(name, "R1");
    assert_eq!(difference.values, [times(5), times(9)]);
}

#[test]
fn only_what_is_live_has_to_agree() {
    let mut with_scratch = question("MOV R0, R1;", "MOV R2, R1; MOV R0, R2;");
    assert_eq!(with_scratch.verdict(), "refuted at R2");
    with_scratch.live_out = &["R0"];
    assert_eq!(with_scratch.verdict(), "proved");
}

#[test]
fn a_precondition_narrows_the_starts() {
    let mut masked = question("LOP3.LUT R0, R1, 0x1f, RZ, 0xc0, !PT;", "MOV R0, R1;");
    assert_eq!(masked.verdict(), "refuted at R0");
    masked.assume = &["R1 < 32"];
    assert_eq!(masked.verdict(), "proved");
    masked.assume = &["R1 < 32", "R1 > 40"];
    insta::assert_snapshot!(masked.verdict(), @"undecided: no start meets all that is assumed, so there is nothing to compare");
    masked.assume = &["param0 == 1 }"];
    insta::assert_snapshot!(masked.verdict(), @"error: --assume `param0 == 1 }`: `}` has no place in it");
}

#[test]
fn the_second_may_drop_a_load_but_not_add_one() {
    let loads = "LDG.E.SYS R0, [R2]; MOV R0, RZ;";
    check(loads, "MOV R0, RZ;", "proved");
    assert_ne!(question("MOV R0, RZ;", loads).verdict(), "proved");
}

#[test]
fn a_fence_has_to_be_kept() {
    check("NOP;", "MEMBAR.SC.GPU;", "proved");
    let dropped = question("MEMBAR.SC.GPU;", "NOP;").verdict();
    assert!(
        dropped.contains("has a counterpart of `MEMBAR"),
        "{dropped}"
    );
}

#[test]
fn loops_go_round_in_lockstep() {
    let looping = |body: &str| {
        format!("top: {body} IADD3 R1, R1, -0x1, RZ; ISETP.NE.AND P0, PT, R1, RZ, PT; @P0 BRA top;")
    };
    let doubles = looping("IADD3 R0, R0, R0, RZ;");
    let shifts = looping("SHF.L.U32 R0, R0, 0x1, RZ;");
    check(&doubles, &shifts, "proved by induction");
    check(&doubles, &looping("IADD3 R0, R0, R0, R0;"), "refuted at R0");
}

#[test]
fn a_loop_is_proved_against_itself_unrolled() {
    let round = "IMAD R0, R0, 0x3, R1; IADD3 R1, R1, 0x1, RZ;";
    let test = "ISETP.NE.AND P0, PT, R1, R2, PT;";
    let rolled = format!("MOV R1, RZ; top: {round} {test} @P0 BRA top;");
    let unrolled = format!("MOV R1, RZ; top: {round} {round} {test} @P0 BRA top;");
    let mut pair = question(&rolled, &unrolled);
    pair.assume = &["R2 & 1 == 0"];
    assert_eq!(pair.verdict(), "proved by induction");
    // With an odd count, the second never ends.
    pair.assume = &[];
    assert!(!pair.verdict().starts_with("proved"));
}

#[test]
fn a_difference_in_a_late_round_is_never_proved() {
    let looping = |mask: &str| {
        format!(
            "MOV R1, RZ; top: LOP3.LUT R3, R1, {mask}, RZ, 0xc0, !PT; IADD3 R0, R0, R3, RZ;
             IADD3 R1, R1, 0x1, RZ; ISETP.NE.AND P0, PT, R1, R2, PT; @P0 BRA top;"
        )
    };
    let verdict = question(&looping("0xffffff"), &looping("0xfffff")).verdict();
    assert!(!verdict.starts_with("proved"), "{verdict}");
}

#[test]
fn a_stated_invariant_is_proved_and_then_used() {
    let looping = |masked: &str| {
        format!(
            "MOV R1, 0x1; top: {masked} IADD3 R0, R0, R3, RZ; IMAD R1, R1, R1, R4; LOP3.LUT R1, R1, 0x1f, RZ, 0xc0, !PT;
             IADD3 R2, R2, -0x1, RZ; ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 BRA top;"
        )
    };
    let masks = looping("LOP3.LUT R3, R1, 0x1f, RZ, 0xc0, !PT;");
    let copies = looping("MOV R3, R1;");
    let with = |invariant: &str| {
        let invariants = &[invariant];
        Question {
            invariants,
            ..question(&masks, &copies)
        }
        .verdict()
    };
    assert_eq!(with("0x10: R1 < 32"), "proved by induction");
    assert!(!with("0x10: R1 == 1").starts_with("proved"));
    assert!(!with("0x10: R1 == 2").starts_with("proved"));
    assert!(with("0x20: R1 < 32").contains("no loop of B starts at 0x20"));
    assert!(with("R1 < 32").contains("starts with the offset of a loop"));
}
