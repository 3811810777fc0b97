//! Effects that other threads can see, or that order memory.
//!
//! They are not modelled. Each must pair with the same event in the other program, in the same runs
//! and in the same order.

use sassure_lang::ir::{Reach, Space, Term};

use super::memory::Moment;

pub struct Event {
    /// The instruction's.
    pub index: usize,
    pub node: usize,
    pub moment: Moment,
    /// How many accesses the run had by then.
    pub accesses: usize,
    pub request: Request,
    /// The instruction's name and modifiers, which stand for a reach that is not understood.
    pub mnemonic: String,
    /// True if the lanes may come to it in several groups.
    pub is_apart: bool,
}

/// What an instruction asks for.
pub struct Request {
    pub kind: Kind,
    pub operands: Vec<Term>,
    pub reach: Reach,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Barrier {
        waits: bool,
    },
    /// Lanes of a warp wait for each other.
    Meeting,
    AtomicStart,
    AtomicEnd,
    /// A volatile access, or another with a scope.
    Coherent {
        bytes: u32,
        is_store: bool,
    },
    Fence(String),
    Signal(String),
    /// An asynchronous copy starts.
    Copy,
    /// The copies so far become a group.
    Commit,
    /// A wait for groups of copies.
    Await,
    /// Lanes that wait may give that up.
    GiveWay,
    /// The accesses of a warp's lanes before this come before those after it.
    WarpOrder,
    /// An access that may reach what another lane has stored.
    Exchange(Space),
    /// A thread enters a loop that is proved by induction, and that may change these spaces.
    Enter(Vec<Space>),
    /// It goes round again, in the loop that it entered at this event.
    Again(usize, Vec<Space>),
}

impl Event {
    /// True if this one, of the second program, does all that the first's does.
    pub fn stands_for(&self, first: &Event) -> bool {
        let reaches = match (self.request.reach, first.request.reach) {
            (Reach::Unclear, Reach::Unclear) => self.mnemonic == first.mnemonic,
            (Reach::Unclear, _) => false,
            (own, wanted) => own >= wanted,
        };
        let counts_alike =
            self.request.kind != Kind::Await || self.request.operands == first.request.operands;
        self.request.kind == first.request.kind && reaches && counts_alike
    }
}

impl Request {
    pub fn new(kind: Kind, operands: Vec<Term>) -> Request {
        Request {
            kind,
            operands,
            reach: Reach::Nowhere,
        }
    }

    pub fn reaching(self, reach: Reach) -> Request {
        Request { reach, ..self }
    }
}

impl Kind {
    /// True if it only restricts what a run may do, so that the second program may have more of
    /// them.
    pub fn is_restriction(&self) -> bool {
        matches!(
            self,
            Kind::Coherent { .. } | Kind::Fence(_) | Kind::Await | Kind::GiveWay | Kind::WarpOrder
        )
    }

    /// The spaces in which both programs must have stored the same by then. Afterwards they may
    /// hold anything.
    pub fn spaces(&self) -> Vec<Space> {
        match self {
            Kind::Copy | Kind::Commit | Kind::GiveWay => Vec::new(),
            Kind::Exchange(space) => vec![*space],
            Kind::Enter(spaces) | Kind::Again(_, spaces) => spaces.clone(),
            Kind::Barrier { .. }
            | Kind::Meeting
            | Kind::AtomicStart
            | Kind::AtomicEnd
            | Kind::Coherent { .. }
            | Kind::Fence(_)
            | Kind::Signal(_)
            | Kind::Await
            | Kind::WarpOrder => vec![Space::Global, Space::Shared],
        }
    }

    pub fn is_of_a_loop(&self) -> bool {
        matches!(self, Kind::Enter(_) | Kind::Again(..))
    }

    /// True if the two must come in the same order in both programs. The exchanges of each space
    /// have an order of their own.
    pub fn is_ordered_with(&self, other: &Kind) -> bool {
        match (self, other) {
            _ if self.is_of_a_loop() || other.is_of_a_loop() => true,
            (Kind::Exchange(_), _) | (_, Kind::Exchange(_)) => self == other,
            _ => true,
        }
    }
}
