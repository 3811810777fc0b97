//! The simulator against the reference evaluator, on seeded programs and terms.

use std::sync::Arc;

use arbitrary::Unstructured;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sassure_ci::case::Case;
use sassure_ci::{builtin_codecs, terms};
use sassure_codec::Codec;
use sassure_lang::ir::{Action, Behaviour, Builder, Effect, Node};
use sassure_lang::{FileId, FormId, Isa, Request, compile};

fn for_bytes(cases: u32, test: impl Fn(&mut Unstructured) -> Result<(), String>) {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let bytes = prop::collection::vec(any::<u8>(), 1024);
    let outcome = TestRunner::new(config)
        .run(&bytes, |bytes| test(&mut Unstructured::new(&bytes)).map_err(TestCaseError::fail));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn primitives() -> Isa {
    let texts = vec![("primitives.isa".to_owned(), include_str!("primitives.isa").to_owned())];
    compile(&Request { texts, ..Request::default() }).unwrap_or_else(|errors| panic!("{errors}")).remove(0)
}

#[test]
fn programs_run_alike() {
    for codec in builtin_codecs().iter().chain([&Codec::new(Arc::new(primitives()))]) {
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

/// The terms are built with no folding, so this also holds the specialiser's folding to plain evaluation.
#[test]
fn arithmetic_of_any_width_runs_alike() {
    let isa = primitives();
    let (narrow, wide, bit) = (FileId(0), FileId(1), FileId(3));
    for_bytes(3000, |source| {
        let mut builder = Builder::verbatim();
        let (guard, numbers) = (builder.boolean(true), [0, 1, 2].map(|number| builder.constant(number, 3)));
        let mut read =
            |file: FileId, number: usize| builder.add(Node::Register(file, numbers[number]), isa[file].width);
        let (a, w, v, p) = (read(narrow, 0), read(wide, 0), read(wide, 1), read(bit, 0));
        let (leaves, width) = ([a, w, p, builder.concat(w, v)], source.int_in_range(1..=128).unwrap());
        let result = terms::arithmetic(source, &mut builder, &leaves, width, 4).unwrap();
        let result = builder.resize(result, 128);
        let write = |half: usize| {
            let value = builder.slice(result, 64 * half as u32, 64);
            Effect { when: guard, action: Action::Write { file: wide, number: numbers[half + 1], value } }
        };
        let (effects, mut isa) = ([0, 1].map(write).into(), isa.clone());
        let behaviour =
            Behaviour { terms: builder.finish(), guard, effects, atomic: false, names: Vec::new() };
        isa.forms[0].cases = vec![sassure_lang::Case { pins: Vec::new(), behaviour }].into();
        let (mut case, codec) = (Case::with_state(&isa, source).unwrap(), Codec::new(Arc::new(isa)));
        case.program.push(codec.example(FormId(0)));
        case.compare(&codec).map(drop)
    });
}
