//! All that symbolic execution finds out about one program.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::{Looseness, Term};

use super::access::Access;
use super::event::Event;
use super::memory::Memory;
use super::product::{Product, TypicalRound};
use super::state::{Ending, State};
use super::traffic::Pairings;
use crate::reason::Reason;
use crate::terms::path::Path;

pub struct Run {
    pub memory: Memory,
    pub ends: Vec<(Ending, State)>,
    pub accesses: Vec<Access>,
    pub descriptors: Vec<Descriptor>,
    pub events: Vec<Event>,
    /// For the follower, which of the leader's events each of its own is.
    pub pairs: Vec<Pair>,
    /// The least pairings that account for what its lanes may tell each other.
    pub pairings: Pairings,
    /// For the leader, the loops that are proved by induction, by the event of entering them.
    pub products: BTreeMap<usize, Product>,
    /// The rounds that stand for all, an inner loop's before an outer one's.
    pub typical_rounds: Vec<TypicalRound>,
    /// When the run cannot be followed, and why.
    pub obstacles: Vec<(Term, Reason)>,
    /// When a loop passes its bound, and the index of its header.
    pub past_bound: Vec<(Term, usize)>,
    pub reads_lane: bool,
    /// What is assumed to hold if it is the first program, and follows for the second.
    pub facts: Vec<Term>,
    /// What holds of the rounds of its loops before the typical one.
    pub loop_facts: Vec<Term>,
    /// What is assumed of the first program and has to be proved of the second, each with its
    /// words.
    pub requirements: Vec<(Term, &'static str)>,
    pub assumptions: BTreeSet<String>,
    /// Values that the other program is likely to compute too.
    pub cut_points: Vec<CutPoint>,
    /// Those of them that are gathers and ballots.
    pub crossings: Vec<CutPoint>,
    /// The paths on which states have met.
    pub joins: Vec<Path>,
    pub inexact: Vec<Inexact>,
}

pub struct CutPoint {
    pub term: Term,
    /// Where it is computed.
    pub path: Path,
}

/// An event of the follower's on a path, and what the leader does next on that path.
pub struct Pair {
    pub own: usize,
    /// `None` if the leader has no more events there.
    pub leaders: Option<usize>,
    pub path: Path,
    /// True if the two are of one kind.
    pub fits: bool,
}

/// A value that an access is given, and whose part in it the spec does not know.
pub struct Descriptor {
    /// The instruction's.
    pub index: usize,
    pub when: Term,
    pub value: Term,
}

/// A result that the hardware may not give exactly.
pub struct Inexact {
    pub path: Path,
    pub looseness: Looseness,
    /// What the spec gives.
    pub nominal: Term,
    /// What stands for the hardware's result.
    pub actual: Term,
}

impl Run {
    pub fn new(memory: Memory) -> Run {
        Run {
            memory,
            ends: Vec::new(),
            accesses: Vec::new(),
            descriptors: Vec::new(),
            events: Vec::new(),
            pairs: Vec::new(),
            pairings: Pairings::default(),
            products: BTreeMap::new(),
            typical_rounds: Vec::new(),
            obstacles: Vec::new(),
            past_bound: Vec::new(),
            reads_lane: false,
            facts: Vec::new(),
            loop_facts: Vec::new(),
            requirements: Vec::new(),
            assumptions: BTreeSet::new(),
            cut_points: Vec::new(),
            crossings: Vec::new(),
            joins: Vec::new(),
            inexact: Vec::new(),
        }
    }

    pub fn assume(&mut self, assumption: &str) {
        self.assumptions.insert(assumption.to_owned());
    }
}
