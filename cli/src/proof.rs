//! Proving theorems about short code.

use std::num::NonZero;
use std::time::Duration;

use sassure_checker::{Options, Verdict};
use sassure_lang::{Diagnostics, Request, decode_text};

use crate::internal::isas::{Isas, codec};
use crate::{Error, error};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What came of one theorem.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    pub theorem: String,
    pub status: ProofStatus,
}

/// Only `Proved` means that a theorem holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProofStatus {
    /// For every starting state and allocation of registers, given these inferences of the spec.
    #[non_exhaustive]
    Proved { assumptions: Vec<String> },
    /// With parameters and registers, and the values that they start from. It has been replayed.
    #[non_exhaustive]
    Refuted { message: String, counterexample: Vec<(String, String)> },
    #[non_exhaustive]
    Undecided { reason: String },
}

/// Proves theorems in the specification language about a built-in ISA, with a minute for each. It needs the `z3` feature.
///
/// ```
/// use sassure::ProofStatus;
///
/// let theorem = |factor: u32| format!(
///     "theorem scale(d: Reg, a: Reg) {{
///        requires d != RZ
///        code {{ LEA d, a, a, 0x2; }}
///        ensures d == old(a) * {factor}
///      }}"
/// );
/// assert!(matches!(sassure::prove("sm_75", &theorem(5))?[0].status, ProofStatus::Proved { .. }));
/// assert!(matches!(sassure::prove("sm_75", &theorem(4))?[0].status, ProofStatus::Refuted { .. }));
/// # Ok::<(), sassure::Error>(())
/// ```
pub fn prove(isa: &str, theorems: &str) -> Result<Vec<Proof>, Error> {
    let (isas, name) = (Isas::default(), "theorems".to_owned());
    let text = decode_text(&name, theorems.as_bytes())?;
    let request = Request {
        texts: vec![(name, text)],
        default_isa: Some(isas.named(isa)?.isa().name.clone()),
        ..Request::default()
    };
    let mut proofs = Vec::new();
    for codec in isas.compile_with(request)?.into_iter().map(codec) {
        let obligations = sassure_checker::theorem_obligations(
            &codec,
            codec.isa().theorems.iter().filter(|theorem| theorem.requested),
        )?;
        let threads = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        sassure_checker::discharge(
            &obligations,
            Options { threads, time_limit: TIME_LIMIT, transcript: None },
            |obligation, verdict, _| {
                proofs.push(Proof { theorem: obligation.subject.to_owned(), status: status(verdict) });
                Ok::<(), Diagnostics>(())
            },
        )?;
    }
    if proofs.is_empty() { Err(error("there is nothing to prove".to_owned())) } else { Ok(proofs) }
}

fn status(verdict: Verdict) -> ProofStatus {
    match verdict {
        Verdict::Proved { assumptions } => ProofStatus::Proved { assumptions },
        Verdict::Refuted(found) => {
            ProofStatus::Refuted { message: found.summary, counterexample: found.values }
        }
        Verdict::Undecided(reason) => ProofStatus::Undecided { reason },
    }
}
