//! Everything that talks to z3: the properties of a spec's forms, its theorems, and comparisons of programs.
//!
//! Only `unsat` proves. A model is a candidate until it has been replayed on the codec or the reference
//! evaluator. `docs/proofs.md` lists what the proofs trust.

mod answers;
mod behaved;
pub mod compare;
mod decide;
mod encoding;
pub mod inputs;
mod integer;
mod smt;
mod solver;
mod symbolic;
#[cfg(test)]
mod testing;
mod text;
mod theorem;
mod verdict;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, FormId, Theorem};
use solver::Solver;
pub use solver::check_version;
pub use verdict::{Counterexample, Verdict};

/// Comparing texts recurses once for each token.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    Inhabited,
    Accounted,
    Injective,
    RoundTrip,
    Unambiguous,
    DistinctText,
    WellBehaved,
    Theorem,
}

impl Property {
    pub const ALL: [Property; 8] = {
        use Property::*;
        [Inhabited, Accounted, Injective, RoundTrip, Unambiguous, DistinctText, WellBehaved, Theorem]
    };

    pub fn name(self) -> &'static str {
        [
            "inhabited",
            "accounted",
            "injective",
            "round_trip",
            "unambiguous",
            "distinct_text",
            "well_behaved",
            "theorem",
        ][self as usize]
    }
}

/// One thing to prove.
pub struct Obligation<'a> {
    pub codec: &'a Codec,
    pub property: Property,
    /// The name of the form or theorem.
    pub subject: &'a str,
    goal: Goal<'a>,
}

enum Goal<'a> {
    Form(FormId, Arc<Rivals>),
    Theorem(theorem::Statement<'a>),
}

/// What tells an ISA's forms apart.
struct Rivals {
    bits: encoding::FixedBits,
    texts: text::Texts,
}

/// Every property that applies to each of the ISA's forms.
pub fn form_obligations(codec: &Codec) -> Vec<Obligation<'_>> {
    let (isa, mut obligations) = (codec.isa(), Vec::new());
    let rivals = Arc::new(Rivals { bits: encoding::FixedBits::new(isa), texts: text::Texts::new(isa) });
    for id in isa.form_ids() {
        for property in Property::ALL {
            let applies = match property {
                Property::Inhabited | Property::DistinctText => true,
                Property::WellBehaved => !isa[id].cases.is_empty(),
                Property::Theorem => false,
                _ => isa.is_encoded(),
            };
            if applies {
                let goal = Goal::Form(id, rivals.clone());
                obligations.push(Obligation { codec, property, subject: &isa[id].name, goal });
            }
        }
    }
    obligations
}

/// It is an error if a theorem's code does not assemble.
pub fn theorem_obligations<'a>(
    codec: &'a Codec,
    theorems: impl IntoIterator<Item = &'a Theorem>,
) -> Result<Vec<Obligation<'a>>, Diagnostics> {
    let (mut obligations, mut errors) = (Vec::new(), Diagnostics::default());
    for theorem in theorems {
        match theorem::Statement::new(codec, theorem).map(Goal::Theorem) {
            Ok(goal) => obligations.push(Obligation {
                codec,
                property: Property::Theorem,
                subject: &theorem.name,
                goal,
            }),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(obligations) } else { Err(errors) }
}

/// Gets each query that goes to the solver, as a script of SMT-LIB with z3's answer as its status.
pub type Transcript = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub threads: NonZero<usize>,
    /// For each obligation.
    pub time_limit: Duration,
    pub transcript: Option<Transcript>,
}

/// Decides the obligations in parallel, and reports each in order with the time that it took.
pub fn discharge<'a, E: From<Diagnostic>>(
    obligations: &[Obligation<'a>],
    options: Options,
    mut report: impl FnMut(&Obligation<'a>, Verdict, Duration) -> Result<(), E>,
) -> Result<(), E> {
    solver::check_version().map_err(Diagnostic::new)?;
    let (next, answers) = (&AtomicUsize::new(0), &answers::Answers::new(&options));
    let time_limit = options.time_limit;
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..options.threads.get().min(obligations.len()) {
            let sender = sender.clone();
            let work = move || {
                let mut solver = Solver::new(answers.clone());
                loop {
                    let (index, start) = (next.fetch_add(1, Relaxed), Instant::now());
                    let Some(obligation) = obligations.get(index) else { break };
                    solver.deadline = start + time_limit;
                    if sender.send((index, (obligation.decide(&mut solver), start.elapsed()))).is_err() {
                        break;
                    }
                }
            };
            let spawned = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            spawned.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        }
        drop(sender);
        let (mut early, mut reported) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            early.insert(index, result);
            while let Some((verdict, time)) = early.remove(&reported) {
                report(&obligations[reported], verdict, time)?;
                reported += 1;
            }
        }
        Ok(())
    })
}

impl Obligation<'_> {
    fn decide(&self, solver: &mut Solver) -> Verdict {
        let codec = self.codec;
        let (form, rivals) = match &self.goal {
            Goal::Theorem(statement) => return statement.prove(solver),
            Goal::Form(form, rivals) => (*form, rivals),
        };
        let proof = match self.property {
            Property::Inhabited => encoding::inhabited(codec, form, solver),
            Property::Accounted => encoding::accounted(codec, form, solver),
            Property::Injective => encoding::injective(codec, &rivals.bits, form, solver),
            Property::RoundTrip => encoding::round_trip(codec, form, solver),
            Property::Unambiguous => encoding::unambiguous(codec, &rivals.bits, form, solver),
            Property::DistinctText => rivals.texts.distinct(codec, form, solver),
            Property::WellBehaved => behaved::well_behaved(codec, form, solver),
            Property::Theorem => unreachable!("a theorem is not about a form"),
        };
        proof.err().map_or(Verdict::Proved { assumptions: Vec::new() }, Verdict::from)
    }
}
