//! Hands two programs to the prover, and puts what it finds into words.

use std::ops::RangeInclusive;
use std::time::Instant;

use sassure_equiv::{
    Comparison, Difference, Finding, Location, LoopInvariant, Mode, Place, Precondition, Program,
};
use sassure_lang::Diagnostic;

use super::report::{Counterexample, Report, Start, Step, Verdict};
use super::side::Side;
use super::witness::witness;
use crate::cancel::Cancel;
use crate::effort::Effort;
use crate::error::Error;

const UNROLL_RANGE: RangeInclusive<u32> = 2..=1024;

/// How two programs are compared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProofOptions {
    /// Conditions on starting values, such as `R2 < 32` or `param1 & 15 == 0`.
    pub assume: Vec<String>,
    /// Conditions that hold at the head of a loop of the second program, each after the loop's
    /// offset, as in `0x120: R4 < 32`. Each is proved before it is used.
    pub invariants: Vec<String>,
    /// How many rounds of a loop are followed, if it cannot be proved for all: from 2 to
    /// 1024, and by default 8.
    pub unroll: u32,
    /// How much one comparison may spend. Its time limit bounds the whole answer.
    pub effort: Effort,
}

impl Default for ProofOptions {
    fn default() -> ProofOptions {
        ProofOptions {
            assume: Vec::new(),
            invariants: Vec::new(),
            unroll: 8,
            effort: Effort::default(),
        }
    }
}

pub(crate) fn compare(
    sides: &[Side; 2],
    mode: Mode,
    live_out: Vec<Location>,
    options: &ProofOptions,
    cancel: &Cancel,
) -> Result<Report, Error> {
    if !UNROLL_RANGE.contains(&options.unroll) {
        let message = format!(
            "`unroll` is {}, and must be in {UNROLL_RANGE:?}",
            options.unroll
        );
        return Err(Diagnostic::usage(message).into());
    }
    let [first, second] = sides;
    if mode != Mode::Listings && first.kernel().parameters != second.kernel().parameters {
        return Err(second.input.about(Diagnostic::usage(format!(
            "{} has other parameters here than in {}",
            second.kernel().name,
            first.input.name()
        ))));
    }
    let codes = [first.decode()?, second.decode()?];
    let programs = [0, 1].map(|side| Program {
        code: &codes[side],
        module: &sides[side].module,
    });

    let start = Instant::now();
    let precondition = |text: &String| Precondition::new(text, programs[0], mode);
    let preconditions = options.assume.iter().map(precondition);
    let invariant = |text: &String| LoopInvariant::new(text, programs[1], mode);
    let invariants = options.invariants.iter().map(invariant);
    let comparison = Comparison {
        programs,
        mode,
        live_out,
        preconditions: preconditions.collect::<Result<_, _>>()?,
        invariants: invariants.collect::<Result<_, _>>()?,
        unroll: options.unroll,
        runs_trials: true,
    };
    let finding = options
        .effort
        .spend(cancel, |effort| Ok(comparison.decide(&effort)?))?;

    let mut report = Report {
        kernel: (mode != Mode::Listings).then(|| first.kernel().name.clone()),
        verdict: Verdict::Undecided,
        message: message(&finding, mode),
        assumptions: Vec::new(),
        bounded: None,
        counterexample: None,
        names: mode.names(),
        time: start.elapsed(),
    };
    match finding {
        Finding::Proved { assumptions, .. } => {
            report.verdict = Verdict::Proved;
            report.assumptions = assumptions;
        }
        Finding::Bounded {
            rounds,
            assumptions,
            ..
        } => {
            report.bounded = Some(rounds);
            report.assumptions = assumptions;
        }
        Finding::Refuted(difference) => {
            report.verdict = Verdict::Refuted;
            report.counterexample = Some(counterexample(sides, *difference));
        }
        Finding::Undecided(_) => {}
    }
    Ok(report)
}

fn message(finding: &Finding, mode: Mode) -> String {
    let claim = match mode {
        Mode::Validation => "the SASS does what the PTX says",
        Mode::Listings | Mode::Kernels => "they agree",
    };
    match finding {
        Finding::Proved { by_induction, .. } if *by_induction => {
            format!("{claim}, for any number of rounds of each loop")
        }
        Finding::Proved { .. } => claim.to_owned(),
        Finding::Bounded { rounds, reason, .. } => {
            let mut message = format!(
                "bounded: they agree in all runs in which no loop goes round more than {rounds} \
                 times; --unroll raises that"
            );
            if let Some(reason) = reason {
                message += &format!(". For more rounds, {reason}");
            }
            message
        }
        Finding::Undecided(reason) => reason.to_string(),
        Finding::Refuted(difference) => describe(difference, mode),
    }
}

fn describe(difference: &Difference, mode: Mode) -> String {
    let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
    let thread = match mode {
        Mode::Listings => format!("lane {}", difference.lane),
        Mode::Kernels | Mode::Validation => format!(
            "thread {} of block {}",
            triple(difference.thread),
            triple(difference.block)
        ),
    };
    let [a, b] = mode.names();
    let [in_a, in_b] = &difference.values;
    match &difference.place {
        Place::Ending => format!("in {thread}, {a} {in_a}, and {b} {in_b}"),
        place => format!("in {thread}, {place} is {in_a} after {a} and {in_b} after {b}"),
    }
}

fn counterexample(sides: &[Side; 2], difference: Difference) -> Counterexample {
    let start = match &difference.witness {
        Some(launch) => Start::Launch(witness(sides, launch, &difference.place)),
        None => Start::Values(difference.inputs),
    };
    let step = |step: sassure_equiv::Step| Step {
        offset: step.offset,
        text: step.text,
        is_active: step.is_active,
        writes: step.changes,
        is_first_difference: step.is_first_difference,
    };
    Counterexample {
        location: difference.place.to_string(),
        values: difference.values,
        block: difference.block,
        thread: difference.thread,
        lane: difference.lane,
        start,
        traces: difference
            .traces
            .map(|steps| steps.into_iter().map(step).collect()),
    }
}
