//! Each file in `cases/` is a spec with a planted fault. Its `// expect:` lines give, for every obligation
//! that is not simply proved, the start of what must be reported.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use sassure_checker::{Options, Verdict, discharge, form_obligations, theorem_obligations};
use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Request, compile};

/// Of the file's own ISA, or of its theorems if it extends a built-in one.
fn findings(text: &str) -> Vec<String> {
    let texts = vec![("case.isa".to_owned(), text.to_owned())];
    let isas = compile(&Request { texts, library: sassure_spec::library(), ..Request::default() });
    let codec = Codec::new(Arc::new(isas.unwrap_or_else(|errors| panic!("{errors}")).remove(0)));
    let mut obligations = if text.contains("extend isa") { Vec::new() } else { form_obligations(&codec) };
    let theorems = codec.isa().theorems.iter().filter(|theorem| theorem.requested);
    obligations.extend(theorem_obligations(&codec, theorems).unwrap_or_else(|errors| panic!("{errors}")));
    assert!(!obligations.is_empty());
    let (options, mut found) = (
        Options { threads: NonZero::<usize>::MIN, time_limit: Duration::from_secs(300), transcript: None },
        Vec::new(),
    );
    let outcome = discharge::<Diagnostic>(&obligations, options, |obligation, verdict, _| {
        let detail = match &verdict {
            Verdict::Proved { assumptions } => assumptions.join("; "),
            Verdict::Refuted(counterexample) => counterexample.summary.clone(),
            Verdict::Undecided(reason) => reason.clone(),
        };
        if !detail.is_empty() {
            found.push(format!(
                "{} {} {}: {detail}",
                verdict.status(),
                obligation.property.name(),
                obligation.subject
            ));
        }
        Ok(())
    });
    outcome.unwrap();
    found
}

#[test]
fn each_planted_fault_is_found_and_nothing_else() {
    let mut wrong = Vec::new();
    for entry in std::fs::read_dir("tests/cases").unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let expected: Vec<&str> =
            text.lines().filter_map(|line| line.trim().strip_prefix("// expect: ")).collect();
        let found = findings(&text);
        if found.len() != expected.len()
            || !found.iter().zip(&expected).all(|(found, start)| found.starts_with(start))
        {
            wrong.push(format!("{} gave\n{}", path.display(), found.join("\n")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

/// The spec's own theorem, with one edit.
fn edited(isa: &str, name: &str, from: &str, to: &str) -> Vec<String> {
    let spec = sassure_spec::builtin(isa).unwrap();
    let source = &spec[spec.theorems.iter().find(|theorem| theorem.name == name).unwrap().source];
    assert!(source.contains(from), "{from} is not in {source}");
    findings(&format!("extend isa {isa} {{ {} }}", source.replacen(name, "edited", 1).replacen(from, to, 1)))
}

#[test]
fn the_three_xmad_multiply_needs_every_part() {
    let three_xmads = |from, to| edited("sm_50", "three_xmad_multiply", from, to);
    assert_eq!(three_xmads("XMAD", "XMAD"), [""; 0]);
    for (from, to) in [
        (".CBCC", ""),
        (".MRG", ""),
        (".PSL", ""),
        ("b.H1", "b"),
        ("a.H1", "a"),
        ("x.H1", "x"),
        ("d not in [a, RZ]", "d != RZ"),
        ("d not in [a, RZ]", "d != a"),
        ("[a, b, c, d, RZ]", "[a, b, d, RZ]"),
        ("[a, b, c, d, RZ]", "[a, b, c, d]"),
    ] {
        let found = three_xmads(from, to);
        assert!(found[0].starts_with("refuted theorem edited: `ensures` does not hold"), "{from}: {found:?}");
    }
}

#[test]
fn the_other_theorems_are_refuted_when_broken() {
    for (isa, name, from, to) in [
        ("sm_50", "xmad_32x16", "a.H1, b,", "a, b.H1,"),
        ("sm_50", "multiply_high_unsigned", "XMAD.CHI", "XMAD.CLO"),
        ("sm_50", "multiply_high_signed", ".CSFU", ""),
        ("sm_50", "multiply_high_signed", "XMAD.U16.S16", "XMAD"),
        ("sm_75", "ulea_shift_and_add", "shift, carry;", "shift, !UPT;"),
        ("sm_75", "subtract_64", " && borrow != PT", ""),
    ] {
        let found = edited(isa, name, from, to);
        assert!(found[0].starts_with("refuted theorem"), "{name} without {from}: {found:?}");
    }
}
