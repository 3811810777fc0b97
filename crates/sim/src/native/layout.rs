//! The memory that generated code and Rust share.
//!
//! Each host thread has a *context*: an array of 32-byte *cells*. In the middle is the header.
//! Scratch cells lie below it, and constants and caches above it.

use bytemuck::{Pod, Zeroable};
use sassure_lang::ir::LANES;

use crate::frame::Slot;
use crate::lanes::Lanes;
use crate::vectors::Vectors;
use crate::warp::MAX_WARPS;

/// One vector: a word for each lane of a quarter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Eight(pub [u32; 8]);

/// The offset of a cell from the header, in bytes.
pub type Cell = i32;

/// The size of a cell, in bytes.
pub const CELL: i32 = size_of::<Eight>() as i32;
/// The size of a word of all lanes, in bytes.
pub const WORD: i32 = size_of::<Lanes>() as i32;

/// Two cells, as a context is allocated. No vector of 64 bytes then lies in two cache lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line([Eight; 2]);

/// Lanes that the code has put down, at the start of a basic block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Waiting {
    pub pc: u32,
    pub lanes: u32,
}

/// What the running lanes ask of a barrier.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BarrierRequest {
    pub number: u32,
    pub threads: u32,
    pub votes: u32,
    pub waits: u32,
}

/// A warp that takes part in a relay, as it is between its turns.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Leg {
    /// The addresses of its frame's words and bits, and of its local memory.
    pub words: usize,
    pub bits: usize,
    pub local: usize,
    /// The address of the code for `pc`.
    pub resume: usize,
    pub budget: u64,
    /// Its count of steps once the budget is spent.
    pub limit: u64,
    /// Its live lanes. The leg after the last has none.
    pub lanes: u32,
    /// Where they stand, or [`Leg::ENDED`].
    pub pc: u32,
    pub has_diverged: u32,
    /// The warp's index in its block.
    pub number: u32,
}

impl Leg {
    pub const ENDED: u32 = u32::MAX;
    /// The offset of [`Header::no_leg`] from the first leg.
    pub const NONE: usize = MAX_WARPS * size_of::<Leg>();
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// How many more instructions the warp may run.
    pub budget: u64,
    /// Once the budget is this or less, a jump back ends the turn.
    pub turn_mark: u64,
    /// The address of the warp's local memory.
    pub local: usize,
    /// The address of the slow path's environment.
    pub environment: usize,
    /// The address of the code, and that of [`Native::starts`](super::Native).
    pub code: usize,
    pub starts: usize,
    /// For each change of the running lanes, the budget times the growth in their number. There
    /// are none before the code is entered and after it has left.
    pub lane_steps: u64,
    /// The size in bytes of the entries of `waiting` after the first.
    pub top: u64,
    /// The offset in `legs` of the one that is running.
    pub leg: usize,
    /// While this is positive, a relay may start another round. Each turn takes its steps off.
    pub relay_steps: i64,
    /// After how many instructions a jump back ends a turn.
    pub turn: u64,
    /// Not zero once a relay has gone past a barrier.
    pub has_passed: u64,
    pub running: u32,
    pub floor: u32,
    /// The lowest instruction above the running lanes at which any others stand.
    pub ceiling: u32,
    /// The same for the lanes that the code has not put down itself.
    pub wall: u32,
    /// The code may put down lanes only before this instruction.
    pub bound: u32,
    pub has_diverged: u32,
    /// The processor's control word for each rounding.
    pub roundings: [u32; 4],
    /// The lanes that take a branch which others do not.
    pub taken: u32,
    /// Where that branch goes.
    pub target: u32,
    /// Not zero once an access has faulted.
    pub has_failed: u32,
    /// For the slow path, the lanes that take part, from the first that the code is working on.
    pub mask: u32,
    pub barrier: BarrierRequest,
    /// The mask registers, while the slow path runs.
    pub saved_masks: [u32; 22],
    /// For the slow path, the low and the high words of those lanes' bases. Accesses also use the
    /// first as scratch.
    pub base: [Lanes; 2],
    /// Room for the data of an access that goes lane by lane.
    pub staging: [Lanes; 4],
    /// A stack with the lowest counter on top. Its first entry lies above every instruction.
    pub waiting: [Waiting; 2 * LANES],
    pub legs: [Leg; MAX_WARPS],
    /// It never has lanes, and is the current leg outside a relay.
    pub no_leg: Leg,
    /// The vector registers, while the slow path runs.
    pub saved: [Eight; 64],
    /// For each mask of eight lanes, the vector that is all ones in those lanes.
    pub spread: [Eight; 256],
}

impl Header {
    pub const CELLS: usize = size_of::<Header>() / size_of::<Eight>();

    pub fn new() -> Header {
        let spread = |mask: usize| {
            Eight(std::array::from_fn(|lane| {
                (mask as u32 >> lane & 1).wrapping_neg()
            }))
        };
        Header {
            // MXCSR with every exception masked, rounding to nearest, down, up and toward zero.
            roundings: [0x1f80, 0x3f80, 0x5f80, 0x7f80],
            spread: std::array::from_fn(spread),
            waiting: [Waiting {
                pc: u32::MAX,
                lanes: 0,
            }; 2 * LANES],
            ..Header::zeroed()
        }
    }
}

/// The region that a group of accesses used last: an inline cache.
///
/// Bases with the word `high`, and a low word from `low` to `low + limit`, keep all of the group in
/// that region.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cache {
    pub low: Eight,
    pub high: Eight,
    pub limit: Eight,
    /// The offset from `host` of a place where anything may be written.
    pub slack: Eight,
    /// The host's address for the base `low`, or zero if no region is known.
    pub host: usize,
    /// Not zero if another thread of the host may use the region meanwhile.
    pub is_contended: usize,
    /// Counts the scattered loads, to vary what they prefetch.
    pub gathers: usize,
    pub padding: usize,
}

impl Cache {
    pub const CELLS: usize = size_of::<Cache>() / size_of::<Eight>();
}

/// How far a load of indices has got, in addresses of the host. They are zero until it has run.
#[repr(C)]
pub struct Trail {
    pub position: usize,
    /// The last place in its region.
    pub last: usize,
    /// What the indices before this one point to has been prefetched.
    pub cursor: usize,
}

/// Why generated code returns. The result has this in its high half, and an instruction's index in
/// its low half.
#[derive(Clone, Copy)]
pub enum Reason {
    Before,
    JumpedBack,
    Split,
    Fault,
    Ended,
    Arrived,
    /// Every leg of a relay has had its turn.
    RoundOver,
}

impl Reason {
    const ALL: [Reason; 7] = [
        Reason::Before,
        Reason::JumpedBack,
        Reason::Split,
        Reason::Fault,
        Reason::Ended,
        Reason::Arrived,
        Reason::RoundOver,
    ];

    pub fn pack(self, pc: usize) -> i64 {
        (self as i64) << 32 | pc as i64
    }

    #[inline(always)]
    pub fn unpack(result: u64) -> (Reason, u32) {
        (Reason::ALL[(result >> 32) as usize], result as u32)
    }
}

/// How many bytes it takes to put a word aside, for the lanes that the code works on at once.
pub fn word_size(vectors: Vectors) -> i32 {
    match vectors {
        Vectors::Avx2 => CELL,
        Vectors::Avx512 => WORD,
    }
}

/// The offset of a word from the frame's first.
pub fn word_offset(slot: Slot) -> i32 {
    slot as i32 * size_of::<Lanes>() as i32
}

/// The offset of a bit's mask from the frame's first.
pub fn bit_offset(slot: Slot) -> i32 {
    slot as i32 * size_of::<u32>() as i32
}
