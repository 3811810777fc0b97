//! Plants faults in the spec's behaviours, which both executions share, and counts those that the theorems and
//! `conform ptxas` find. It prints `ci/survivors.tsv`, and needs `ptxas` on the PATH.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
use sassure_checker::{Options, Verdict, discharge, theorem_obligations};
use sassure_ci::builtin_codecs;
use sassure_ci::device::judge::state_difference;
use sassure_ci::evidence::digest;
use sassure_ci::evidence::measure::{OPERATIONS_PER_FORM, PROGRAMS};
use sassure_ci::ptxas::trial::Departure;
use sassure_ci::ptxas::{Source, Target, Witness};
use sassure_ci::values::{Values, seed_for};
use sassure_ci::vectors::{Kind, Vector, draw, random};
use sassure_codec::Codec;
use sassure_lang::ir::{Behaviour, BinaryOp, Builder, FloatOp, Node};
use sassure_lang::{Diagnostic, FormId};

const ISAS: [&str; 3] = ["sm_50", "sm_86", "sm_120"];
const FAULTS_PER_ISA: usize = 50;
const VECTORS: usize = 64;

/// A change that some legal instruction and state are known to show.
struct Fault {
    codec: Codec,
    form: FormId,
    change: String,
    shown_by: Vector,
}

fn main() -> Result<(), String> {
    let named =
        |name: &str| builtin_codecs().iter().find(|codec| codec.isa().name == name).ok_or("no such ISA");
    let (source, mut counts) = (Source::new(named(sassure_program::ptx::ISA)?, 0), [0; 3]);
    println!(
        "# Written by the example `spec_faults`. Planted faults that neither a theorem nor `conform ptxas` finds."
    );
    println!("# ISA, form, its digest, what compiled code lacks, the fault, an instruction that shows it.");
    for name in ISAS {
        let codec = named(name)?;
        let target = Target::new(&source, Path::new("ptxas"), codec, OPERATIONS_PER_FORM)?;
        let witnesses = target.witnesses(PROGRAMS);
        // A form that no compiled code runs has no such evidence to lose.
        let run = Vec::from_iter(BTreeSet::from_iter(
            witnesses.iter().flat_map(|witness| &witness.executed).map(|instruction| instruction.form),
        ));
        let values = &mut Values::new(seed_for(0, name));
        let faults = Vec::from_iter(
            std::iter::repeat_with(|| plant(codec, &run, values)).flatten().take(FAULTS_PER_ISA),
        );
        let found: Vec<[bool; 2]> = faults
            .par_iter()
            .map(|fault| [breaks_a_theorem(fault), breaks_a_build(fault, &target, &witnesses)])
            .collect();
        for (fault, [by_theorem, by_build]) in faults.iter().zip(found) {
            counts
                .iter_mut()
                .zip([by_theorem, by_build, by_theorem || by_build])
                .for_each(|(count, is_found)| *count += usize::from(is_found));
            if !by_theorem && !by_build {
                let (form, lack) =
                    (&codec.isa()[fault.form], what_is_lacking(codec, fault, &witnesses, values));
                let (digest, example) =
                    (digest::of_form(codec.isa(), form), codec.text(&fault.shown_by.instruction, 0));
                println!("{name}\t{}\t{digest}\t{lack}\t{}\t{example}", form.name, fault.change);
            }
        }
    }
    let [theorems, builds, either] = counts;
    println!(
        "# Of {} faults, the theorems find {theorems}, `conform ptxas` {builds}, and the two {either}.",
        ISAS.len() * FAULTS_PER_ISA
    );
    Ok(())
}

fn plant(codec: &Codec, forms: &[FormId], values: &mut Values) -> Option<Fault> {
    let (form, mut isa) = (values.pick(forms), codec.isa().clone());
    let mut cases = Vec::from_iter(isa[form].cases.iter().cloned());
    let case = values.random.choice(&mut cases)?;
    let change;
    (case.behaviour, change) = mutated(&case.behaviour, values)?;
    isa.forms[form.0].cases = cases.into();
    let faulty = Codec::new(Arc::new(isa));
    let mut vectors = (0..VECTORS).filter_map(|_| random(codec, form, Kind::Execution, values));
    let shown_by = vectors.find(|vector| differ(codec, &faulty, vector))?;
    Some(Fault { codec: faulty, form, change, shown_by })
}

/// With one term changed.
fn mutated(behaviour: &Behaviour, values: &mut Values) -> Option<(Behaviour, String)> {
    use BinaryOp::*;
    let (old, victim) = (&behaviour.terms, values.random.choice(Vec::from_iter(behaviour.terms.iter()))?);
    let swaps = [
        (Add, Subtract),
        (And, Or),
        (Or, Xor),
        (Multiply, Add),
        (Less, LessSigned),
        (Equal, Less),
        (ShiftLeft, ShiftRight),
        (ShiftRight, ShiftRightSigned),
    ];
    let (wrong, change) = match old.node(victim) {
        Node::Binary(op, a, b) => {
            let other = values
                .random
                .choice(Vec::from_iter(
                    swaps.into_iter().flat_map(|(x, y)| [(x, y), (y, x)]).filter(|(from, _)| *from == op),
                ))?
                .1;
            (Node::Binary(other, a, b), format!("{other:?} for {op:?}"))
        }
        Node::Select(test, a, b) => (Node::Select(test, b, a), "a choice's arms swapped".to_owned()),
        Node::Slice(of, low @ 1..) => {
            (Node::Slice(of, low - 1), format!("bits from {} for bits from {low}", low - 1))
        }
        Node::Float(FloatOp::Add, format, operands, rounding) => {
            (Node::Float(FloatOp::Multiply, format, operands, rounding), "a product for a sum".to_owned())
        }
        Node::Const(value) if old.width(victim) >= 8 && !is_register_number(behaviour, victim) => {
            let other = value ^ 1 << values.random.u32(..old.width(victim));
            (Node::Const(other), format!("{other:#x} for {value:#x}"))
        }
        _ => return None,
    };
    let (mut terms, mut moved) = (Builder::verbatim(), Vec::new());
    for term in old.iter() {
        let node = if term == victim { wrong } else { old.node(term) };
        moved.push(terms.add(node.map(|operand| moved[operand.index()]), old.width(term)));
    }
    let effects = behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])).collect();
    let guard = moved[behaviour.guard.index()];
    let is_in_guard = old.cone([behaviour.guard]).contains(&victim);
    (!is_in_guard).then(|| {
        (
            Behaviour { terms: terms.finish(), guard, effects, atomic: behaviour.atomic, names: Vec::new() },
            change,
        )
    })
}

/// Such a fault is in which register is meant, and not in what is done with it.
fn is_register_number(behaviour: &Behaviour, term: sassure_lang::ir::Term) -> bool {
    let terms = &behaviour.terms;
    let numbers = terms.iter().filter_map(|other| {
        if let Node::Register(_, number) = terms.node(other) { Some(number) } else { None }
    });
    terms.cone(numbers).contains(&term)
}

fn differ(right: &Codec, faulty: &Codec, vector: &Vector) -> bool {
    let (Ok(expected), Ok(found)) = (vector.run(right), vector.run(faulty)) else { return false };
    expected.next != found.next
        || state_difference(right.isa(), &vector.state, &expected, &found.after).is_some()
}

fn breaks_a_theorem(Fault { codec, form, .. }: &Fault) -> bool {
    let (isa, mut is_refuted) = (codec.isa(), false);
    let users =
        isa.theorems.iter().filter(|theorem| isa[theorem.source].contains(&isa[isa[*form].instr].name));
    let obligations = theorem_obligations(codec, users).unwrap_or_default();
    let options =
        Options { threads: NonZero::<usize>::MIN, time_limit: Duration::from_secs(10), transcript: None };
    let outcome = discharge(&obligations, options, |_, verdict, _| {
        is_refuted |= matches!(verdict, Verdict::Refuted(_));
        Ok::<(), Diagnostic>(())
    });
    outcome.is_ok() && is_refuted
}

fn breaks_a_build(fault: &Fault, target: &Target, witnesses: &[Witness]) -> bool {
    let mut users = witnesses
        .iter()
        .filter(|witness| witness.executed.iter().any(|instruction| instruction.form == fault.form));
    users.any(|witness| {
        let Ok(trial) = target.trial(&witness.program) else { return false };
        witness.builds.iter().any(|build| {
            matches!(trial.hold(&fault.codec, build), Err(Departure::Value { .. } | Departure::Fault(_)))
        })
    })
}

/// `modifiers` if no instruction that the compiler emitted can show the fault on any state tried, and else `values`.
fn what_is_lacking(codec: &Codec, fault: &Fault, witnesses: &[Witness], values: &mut Values) -> &'static str {
    let emitted = witnesses
        .iter()
        .flat_map(|witness| &witness.executed)
        .filter(|instruction| instruction.form == fault.form);
    let mut emitted = Vec::from_iter(emitted);
    values.random.shuffle(&mut emitted);
    let mut vectors = emitted
        .iter()
        .cycle()
        .take(16 * VECTORS)
        .filter_map(|&instruction| draw::with_state(codec, instruction.clone(), values));
    if vectors.any(|vector| differ(codec, &fault.codec, &vector)) { "values" } else { "modifiers" }
}
