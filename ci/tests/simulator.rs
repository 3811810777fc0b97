//! The simulator against the reference evaluator, on seeded programs and terms.

use arbitrary::Unstructured;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sassure_ci::case::Case;
use sassure_ci::generate::{self, Purpose};
use sassure_ci::{builtin_codecs, primitives, seeded_bytes, terms};
use sassure_codec::Codec;
use sassure_lang::FormId;
use sassure_lang::ir::Behaviour;
use sassure_semantics::{Fault, FaultKind, Stop};

fn for_bytes(cases: u32, test: impl Fn(&mut Unstructured) -> Result<(), String>) {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let bytes = prop::collection::vec(any::<u8>(), 1024);
    let outcome = TestRunner::new(config)
        .run(&bytes, |bytes| test(&mut Unstructured::new(&bytes)).map_err(TestCaseError::fail));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn programs_run_alike() {
    for codec in builtin_codecs().iter().chain([primitives()]) {
        let finished = std::cell::Cell::new(0);
        for_bytes(600, |source| {
            let report = Case::arbitrary(codec, source).unwrap().compare(codec)?;
            finished.set(finished.get() + usize::from(report.stop.is_none()));
            Ok(())
        });
        // Registers are compared only after a run that ends well.
        assert!(finished.get() > 60, "{}: only {} programs finished", codec.isa().name, finished.get());
    }
}

/// Random programs reach rare forms only by luck, and a run that faults shows no results. So each form is run
/// alone until it has ended well with its guard passed, or for one that always faults, until the tries are spent.
#[test]
fn every_instruction_with_behaviour_runs_alike() {
    let mut unseen = Vec::new();
    for codec in builtin_codecs() {
        for instr in &codec.isa().instrs {
            let outcomes: Vec<Seen> =
                instr.forms.clone().map(|form| run_alone(codec, FormId(form))).collect();
            if outcomes.contains(&Seen::OnlyAccessFaults) && !outcomes.contains(&Seen::Results) {
                unseen.push(format!("{} {}", codec.isa().name, instr.name));
            }
        }
    }
    assert!(unseen.is_empty(), "the results of these were never compared: {unseen:?}");
}

#[derive(PartialEq)]
enum Seen {
    NoBehaviour,
    OnlyAccessFaults,
    Results,
}

fn run_alone(codec: &Codec, form: FormId) -> Seen {
    let mut seen = Seen::NoBehaviour;
    for seed in (0..60).take_while(|_| !codec.isa()[form].cases.is_empty()) {
        let bytes = seeded_bytes(1000 * form.0 as u64 + seed, 512);
        let mut source = Unstructured::new(&bytes);
        let drawn = generate::instruction(codec, form, Purpose::Execution, &mut source).unwrap();
        let always_runs = |special: Behaviour| {
            special.gap().is_none() && special.terms.as_constant(special.guard) != Some(0)
        };
        let Some(instruction) = drawn.filter(|drawn| codec.specialise(drawn, None).is_ok_and(always_runs))
        else {
            continue;
        };
        let mut case = Case::with_state(codec.isa(), &mut source).unwrap();
        case.program.push(instruction);
        if seed % 2 == 1 {
            case.make_addresses(codec.isa());
        }
        match case.compare(codec).unwrap_or_else(|difference| panic!("{difference}")).stop {
            Some(Stop::Fault(Fault {
                kind: FaultKind::OutOfBounds { .. } | FaultKind::Misaligned { .. },
                ..
            })) => {
                seen = Seen::OnlyAccessFaults;
            }
            _ => return Seen::Results,
        }
    }
    seen
}

#[test]
fn arithmetic_of_any_width_runs_alike() {
    for_bytes(3000, |source| {
        let (codec, case) = terms::as_program(source).unwrap();
        case.compare(&codec).map(drop)
    });
}
