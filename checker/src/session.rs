//! What the solvers of one run share: z3 itself, a cache of its answers, and the transcript.

use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use sassure_lang::Diagnostic;

use crate::smt::Script;
use crate::z3::{Checks, Z3};

/// How long z3 may go on after a run has been cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Gets each query that goes to the solver, as a script of SMT-LIB with z3's answer as its status.
pub type Transcript = Arc<dyn Fn(&str) + Send + Sync>;

/// How much a run may spend, and who watches it.
#[derive(Clone)]
pub struct Options {
    pub threads: NonZero<usize>,
    /// The time allowed for each obligation.
    pub time_limit: Duration,
    pub transcript: Option<Transcript>,
    /// Once this is true, solvers have no time left, so what remains is quickly undecided.
    pub is_cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Options {
    pub fn new(threads: NonZero<usize>, time_limit: Duration) -> Options {
        Options {
            threads,
            time_limit,
            transcript: None,
            is_cancelled: None,
        }
    }
}

pub struct Session {
    pub(crate) z3: Z3,
    /// Each value goes with its term's place in the goal's cone.
    pub(crate) bit_vector_answers: Cache<(usize, u128)>,
    pub(crate) integer_answers: Cache<BigInt>,
    pub(crate) checks: Checks,
    options: Options,
}

impl Session {
    /// Fails if z3 cannot be loaded.
    pub fn new(options: &Options) -> Result<Arc<Session>, Diagnostic> {
        let session = Arc::new(Session {
            z3: Z3::load()?,
            bit_vector_answers: Cache::default(),
            integer_answers: Cache::default(),
            checks: Checks::default(),
            options: options.clone(),
        });
        let watched = Arc::downgrade(&session);
        thread::Builder::new()
            .spawn(move || watch(&watched))
            .map_err(|error| Diagnostic::io(format!("cannot start a thread: {error}")))?;
        Ok(session)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.options.is_cancelled.as_ref().is_some_and(|ask| ask())
    }

    pub(crate) fn is_transcribed(&self) -> bool {
        self.options.transcript.is_some()
    }

    /// Adds a query and its answer to the transcript.
    pub(crate) fn transcribe<T, E>(&self, script: &Script, answer: &Result<Option<T>, E>) {
        let Some(transcript) = &self.options.transcript else {
            return;
        };
        let status = match answer {
            Ok(Some(_)) => "sat",
            Ok(None) => "unsat",
            Err(_) => "unknown",
        };
        transcript(&format!(
            "(set-info :status {status})\n(set-logic {})\n{}\n{}\n(check-sat)\n",
            script.logic,
            script.declarations.join("\n"),
            script.assertion,
        ));
    }
}

/// Returns once the session is gone. z3 asks nobody whether to go on, so it has to be told. It can
/// also miss its own timer, and would then search without end.
fn watch(session: &Weak<Session>) {
    loop {
        thread::sleep(CANCEL_POLL);
        let Some(session) = session.upgrade() else {
            return;
        };
        session.checks.interrupt(session.is_cancelled());
    }
}

/// A model's values, or `None` if the query has no model.
type Answer<T> = Option<Vec<T>>;

/// Answers by the digest of their query.
///
/// An ISA inherits most of its forms and theorems, and so most of its queries.
#[derive(Default)]
pub(crate) struct Cache<T>(Mutex<FxHashMap<blake3::Hash, Answer<T>>>);

impl<T: Clone> Cache<T> {
    /// A failure is not kept, since another try may have more time.
    pub fn get_or_ask<E>(
        &self,
        query: &[u8],
        ask: impl FnOnce() -> Result<Answer<T>, E>,
    ) -> Result<Answer<T>, E> {
        let digest = blake3::hash(query);
        if let Some(answer) = self.lock().get(&digest) {
            return Ok(answer.clone());
        }
        let answer = ask()?;
        self.lock().insert(digest, answer.clone());
        Ok(answer)
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<blake3::Hash, Answer<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
