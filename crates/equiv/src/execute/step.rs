//! What one instruction keeps while it runs on terms.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Behaviour, Term};

use super::event::Request;
use super::executor::Executor;
use super::state::State;
use crate::terms::path::Path;

pub struct Step<'e, 'a> {
    pub executor: &'e mut Executor<'a>,
    pub behaviour: &'a Behaviour,
    pub state: State,
    /// The state's path, with the guard once that is known.
    pub path: Path,
    /// The same, with what is assumed of this instruction. Values are simplified on it.
    pub known: Path,
    /// The world's term for each of the behaviour's that has been asked for.
    pub values: FxHashMap<Term, Term>,
    /// What each load and pop has produced, by the index of its effect.
    pub outcomes: FxHashMap<usize, Term>,
    /// If the state is apart, the unknown lanes that run the instruction with this one.
    pub group: Option<Term>,
    /// True while the spec's value for an approximate result is being worked out.
    pub is_in_estimate: bool,
}

impl<'e, 'a> Step<'e, 'a> {
    pub fn new(executor: &'e mut Executor<'a>, behaviour: &'a Behaviour, state: State) -> Self {
        Step {
            executor,
            behaviour,
            path: state.path.clone(),
            known: state.path.clone(),
            state,
            values: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            group: None,
            is_in_estimate: false,
        }
    }

    /// Values are worked out anew on this path, where they may be simpler.
    pub fn know(&mut self, known: Path) {
        self.known = known;
        self.values.clear();
    }

    /// The number that one of the behaviour's terms gives a register.
    pub fn register_number(&self, number: Term) -> u64 {
        let number = self.behaviour.terms.as_constant(number);
        number.expect("a register's number depends on fields alone") as u64
    }

    /// The value of one of the behaviour's terms, which the other program is likely to compute too.
    pub fn shared_value(&mut self, path: &Path, term: Term) -> Term {
        let value = self.value(term);
        self.executor.share(path, value)
    }

    pub fn event(&mut self, path: &Path, request: Request) {
        self.executor.event(&mut self.state, path, request);
    }
}
