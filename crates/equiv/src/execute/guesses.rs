//! What a pair of runs takes for granted, and finds out as it goes. A run that changes any of it
//! proves nothing, and is made again.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::Space;

use super::interference::Interference;
use super::strand::{Fork, Side};
use super::traffic::Pairings;
use crate::setup::program::Register;

#[derive(Default)]
pub struct Guesses {
    /// How many changes have been made.
    pub changes: usize,
    /// True if one of them leaves nothing to learn from the rest of the run.
    pub is_stale: bool,
    pub pairings: Pairings,
    pub interference: [Interference; 2],
    /// The nodes of the leader's restrictions that the first program does not have.
    pub extra_events: BTreeSet<usize>,
    /// The leader's loops that have no counterpart.
    pub unrolled: BTreeSet<usize>,
    /// By the leader's loop.
    pub invariants: BTreeMap<usize, Invariant>,
    /// True if loop variables are compared 16 bits at a time.
    pub has_halves: bool,
    last_label: usize,
}

/// What is taken to hold at the start of each round of a loop that both programs go round.
#[derive(Clone, Default, PartialEq)]
pub struct Invariant {
    /// Members with one label that are equal on entry stay equal. One that has none here has 0.
    pub labels: Labels,
    /// The members that are no function of the number of rounds, though they seemed to be.
    pub irregular: BTreeSet<Member>,
    /// The spaces that a round may change.
    pub spaces: BTreeSet<Space>,
    /// True if a warp's lanes may be in different rounds, of this loop or of one around it.
    pub is_staggered: bool,
    /// By each program's own loop.
    pub rounds: BTreeMap<OwnLoop, Changes>,
}

pub type Labels = BTreeMap<Member, usize>;

/// One program's loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnLoop {
    pub side: usize,
    pub number: usize,
}

/// What a round of one program's loop changes.
#[derive(Clone, Default, PartialEq)]
pub struct Changes {
    pub registers: BTreeSet<Register>,
    /// Those of them that lanes may disagree about.
    pub varying: BTreeSet<Register>,
    /// The forks that a round starts in, besides those from before the loop.
    pub forks: BTreeSet<(Fork, Side)>,
}

/// Some bits of a register that a loop changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub of: OwnLoop,
    pub register: Register,
    pub low_bit: u32,
    pub width: u32,
}

impl Guesses {
    /// Notes a change after which the run may as well stop.
    pub fn start_again(&mut self) {
        self.changes += 1;
        self.is_stale = true;
    }

    pub fn new_label(&mut self) -> usize {
        self.changes += 1;
        self.last_label += 1;
        self.last_label
    }

    /// By the leader's loop.
    pub fn labels(&self) -> BTreeMap<usize, Labels> {
        let invariants = self.invariants.iter();
        invariants
            .map(|(&number, one)| (number, one.labels.clone()))
            .collect()
    }

    pub fn restore_labels(&mut self, mut labels: BTreeMap<usize, Labels>) {
        for (number, invariant) in &mut self.invariants {
            invariant.labels = labels.remove(number).unwrap_or_default();
        }
    }

    pub fn invariant(&mut self, of_leader: usize) -> &mut Invariant {
        self.invariants.entry(of_leader).or_default()
    }
}
