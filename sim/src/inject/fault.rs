//! What a fault is: where and when it strikes, and what it does to the bits there.

use fastrand::Rng;
use sassure_lang::FileId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// One that an instruction has just written.
    Register,
    Predicate,
    /// Any register or predicate that the code names.
    RegisterFile,
    Shared,
    Instruction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Bit,
    TwoBits,
    Random,
    Zero,
    StuckAtZero,
    StuckAtOne,
}

impl Target {
    pub const ALL: [Target; 5] =
        [Self::Register, Self::Predicate, Self::RegisterFile, Self::Shared, Self::Instruction];

    pub fn name(self) -> &'static str {
        ["register", "predicate", "register-file", "shared", "instruction"][self as usize]
    }
}

impl Model {
    pub const ALL: [Model; 6] =
        [Self::Bit, Self::TwoBits, Self::Random, Self::Zero, Self::StuckAtZero, Self::StuckAtOne];

    pub fn name(self) -> &'static str {
        ["bit", "two-bits", "random", "zero", "stuck-at-0", "stuck-at-1"][self as usize]
    }

    /// A change to some of these bits, of which there is at least one.
    pub(super) fn draw(self, bits: u128, random: &mut Rng) -> Change {
        let mut one_of = |bits: u128| 1 << nth_one(bits, random.u32(..bits.count_ones()));
        let (cleared, flipped) = match self {
            Model::TwoBits if bits & bits >> 1 != 0 => (0, 3 * one_of(bits & bits >> 1)),
            Model::Bit | Model::TwoBits => (0, one_of(bits)),
            Model::Random => (bits, random.u128(..) & bits),
            Model::Zero => (bits, 0),
            Model::StuckAtZero => (one_of(bits), 0),
            Model::StuckAtOne => [one_of(bits); 2].into(),
        };
        Change { cleared, flipped, is_lasting: matches!(self, Model::StuckAtZero | Model::StuckAtOne) }
    }
}

/// The position of a bit that is set, counted from the lowest.
pub(super) fn nth_one(bits: u128, skipped: u32) -> u32 {
    (0..skipped).fold(bits, |rest, _| rest & (rest - 1)).trailing_zeros()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub cleared: u128,
    /// After the clearing.
    pub flipped: u128,
    /// Whether it holds from the start of its block to the end, whatever is written.
    pub is_lasting: bool,
}

impl Change {
    pub fn apply(self, value: u128) -> u128 {
        value & !self.cleared ^ self.flipped
    }
}

/// A point in a launch on one host thread: when a block has run this many warp instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub block: u64,
    pub clock: u64,
}

impl Moment {
    pub(super) const START: Moment = Moment { block: 0, clock: 0 };
    pub(super) const END: Moment = Moment { block: u64::MAX, clock: 0 };
}

/// A thread that has just run an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Victim {
    pub moment: Moment,
    pub warp: usize,
    pub lane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Register(Victim, FileId, u64),
    /// The 32 bits at this address.
    Shared(Victim, u64),
    /// The instruction's own, for the whole launch.
    Word,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    /// An index among the kernel's.
    pub instruction: usize,
    pub place: Place,
    pub change: Change,
}

impl Fault {
    pub fn victim(&self) -> Option<Victim> {
        match self.place {
            Place::Register(victim, ..) | Place::Shared(victim, _) => Some(victim),
            Place::Word => None,
        }
    }

    /// Until then, the run is the same as with no fault.
    pub(super) fn onset(&self) -> Moment {
        let moment = self.victim().map_or(Moment::START, |victim| victim.moment);
        if self.change.is_lasting { Moment { clock: 0, ..moment } } else { moment }
    }
}
