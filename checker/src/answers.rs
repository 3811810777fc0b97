//! What z3 has answered so far, kept for reuse and for a transcript.

use std::sync::{Arc, Mutex, PoisonError};

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use crate::verdict::Unproved;
use crate::{Options, Transcript};

/// What the solvers of all threads share.
#[derive(Clone, Default)]
pub struct Answers {
    /// Each value goes with its term's place in the goal's cone.
    pub bits: Known<(usize, u128)>,
    pub integers: Known<BigInt>,
    transcript: Option<Transcript>,
}

/// Answers by the digest of their query. An ISA inherits most of its forms and theorems, and so most of its queries.
#[derive(Clone, Default)]
pub struct Known<T>(Arc<Mutex<FxHashMap<blake3::Hash, Option<Vec<T>>>>>);

impl<T: Clone> Known<T> {
    pub fn or_ask(
        &self,
        query: &[u8],
        ask: impl FnOnce() -> Result<Option<Vec<T>>, Unproved>,
    ) -> Result<Option<Vec<T>>, Unproved> {
        let (digest, known) = (blake3::hash(query), || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(answer) = known().get(&digest) {
            return Ok(answer.clone());
        }
        let answer = ask()?;
        known().insert(digest, answer.clone());
        Ok(answer)
    }
}

impl Answers {
    pub fn new(options: &Options) -> Answers {
        Answers { transcript: options.transcript.clone(), ..Answers::default() }
    }

    pub fn note<T>(
        &self,
        logic: &str,
        declarations: &[String],
        assertion: &str,
        answer: &Result<Option<T>, Unproved>,
    ) {
        let Some(transcript) = &self.transcript else { return };
        let status = answer.as_ref().map_or("unknown", |model| if model.is_some() { "sat" } else { "unsat" });
        let declarations = declarations.join("\n");
        transcript(&format!(
            "(set-info :status {status})\n(set-logic {logic})\n{declarations}\n{assertion}\n(check-sat)\n"
        ));
    }
}
