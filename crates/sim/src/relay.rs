//! What is asked of a *relay*, in which compiled code goes from one warp's turn to the next, and
//! what comes of it.

use crate::halt::NativeExit;
use crate::schedule::Choice;

#[derive(Clone, Copy)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "no code is compiled for this host")
)]
pub struct Relay {
    /// The mask of its warps. Each has all its live lanes ready where the code can be entered.
    pub warps: u32,
    /// How many instructions one warp may run.
    pub steps_for_each: u64,
    /// It starts another round only while its warps have run fewer than this many in all.
    pub steps_for_rounds: u32,
}

#[derive(Default)]
pub struct RelayEnd {
    /// If the warps have been past the plain barrier, how many threads they then had.
    pub passed_with: Option<u32>,
    /// The mask of those that have since ended, or have been put down after that barrier.
    pub finished: u32,
    /// The instructions of the turns that are over.
    pub steps: u64,
    /// The warp whose turn is under way.
    pub unfinished: Option<(usize, Opening)>,
}

/// What compiled code has done already, at the start of a turn.
#[derive(Clone, Copy)]
pub struct Opening {
    pub choice: Choice,
    pub exit: NativeExit,
    /// The warp's count of steps before that.
    pub began: u64,
}
