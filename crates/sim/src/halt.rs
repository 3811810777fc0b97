//! Why lanes stop running: for good, or to leave compiled code.

use sassure_runtime::FaultKind;

use crate::warp::Arrival;

/// Why an instruction could not finish.
pub enum Halt {
    /// A fault in this lane.
    Fault(FaultKind, usize),
    /// What the spec lacks, and the lane that needed it.
    Unsupported(String, usize),
    Cancelled,
}

/// A halt, with the warp and the instruction that it came from.
pub struct Halted {
    pub warp: usize,
    pub pc: u32,
    pub halt: Halt,
}

impl Halt {
    /// The same halt, blamed on another lane.
    pub fn in_lane(self, lane: usize) -> Halt {
        match self {
            Halt::Fault(kind, _) => Halt::Fault(kind, lane),
            Halt::Unsupported(reason, _) => Halt::Unsupported(reason, lane),
            Halt::Cancelled => Halt::Cancelled,
        }
    }

    /// The result is boxed, so that the `Result`s of the hot loops stay small.
    #[cold]
    pub fn at(self, warp: usize, pc: u32) -> Box<Halted> {
        Box::new(Halted {
            warp,
            pc,
            halt: self,
        })
    }
}

/// Why compiled code has returned.
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "no code is compiled for this host")
)]
#[derive(Clone, Copy)]
pub enum NativeExit {
    /// The running lanes stand before this instruction.
    Before(u32),
    /// The running lanes have jumped back to this instruction, and the scheduler may have other
    /// plans.
    JumpedBack(u32),
    /// Only the `taken` lanes took the branch `at`.
    Split { at: u32, taken: u32, target: u32 },
    /// The running lanes have run a barrier instruction, and have yet to be put down after it.
    Arrived(Arrival),
    /// The running lanes have exited.
    Ended,
    /// An access has faulted, as the context can tell.
    Fault,
}
