//! What comes of a run.

use std::ops::AddAssign;

use sassure_lang::ir::Space;

use crate::Registers;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Why the run ended early, if it did.
    pub stop: Option<Stop>,
    pub statistics: Statistics,
    /// If the launch asked for them, the registers that are not zero, for each warp of each block that ended.
    pub registers: Vec<Registers>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    pub warp_instructions: u64,
    /// Threads count also where their guard is false.
    pub thread_instructions: u64,
    /// Warps in which some guard or branch split the running threads.
    pub divergent_warps: u64,
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Statistics) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
        self.divergent_warps += other.divergent_warps;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Fault(Fault),
    Unsupported(Unsupported),
}

/// A mistake of the kernel's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub site: Site,
}

/// The kernel reached an instruction that the spec cannot run.
#[derive(Clone, Debug, PartialEq)]
pub struct Unsupported {
    pub reason: String,
    pub site: Site,
}

impl Unsupported {
    pub const UNDEFINED: &str = "the spec does not define this word";
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    /// Among the kernel's instructions.
    pub index: usize,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    OutOfBounds { space: Space, address: u64, bytes: u32 },
    Misaligned { space: Space, address: u64, bytes: u32 },
    BadJump { target: u64 },
    StackOverflow,
    StackUnderflow,
    Trap,
    StepLimit,
    Deadlock,
}

impl FaultKind {
    /// The most entries that a lane's control stack holds.
    pub const STACK_LIMIT: usize = 4096;

    /// The `kind` in JSON.
    pub fn name(self) -> &'static str {
        match self {
            FaultKind::OutOfBounds { .. } | FaultKind::BadJump { .. } => "out_of_bounds",
            FaultKind::Misaligned { .. } => "misaligned",
            FaultKind::StackOverflow | FaultKind::StackUnderflow | FaultKind::Trap => "trap",
            FaultKind::StepLimit => "step_limit",
            FaultKind::Deadlock => "deadlock",
        }
    }

    pub fn describe(self) -> String {
        let access = |space: Space, address: u64, bytes: u32| match space {
            Space::Constant => format!("{bytes} bytes at c[{:#x}][{:#x}]", address >> 32, address as u32),
            _ => format!("{bytes} bytes of {} memory at {address:#x}", space.name()),
        };
        match self {
            FaultKind::OutOfBounds { space, address, bytes } => {
                format!("the access to {} is out of bounds", access(space, address, bytes))
            }
            FaultKind::Misaligned { space, address, bytes } => {
                format!("the access to {} is not aligned to its size", access(space, address, bytes))
            }
            FaultKind::BadJump { target } => format!("there is no instruction at {target:#x} to jump to"),
            FaultKind::StackOverflow => format!("the control stack has over {} entries", Self::STACK_LIMIT),
            FaultKind::StackUnderflow => "the control stack has no entry to return to".to_owned(),
            FaultKind::Trap => "the kernel trapped".to_owned(),
            FaultKind::StepLimit => "the warp has run its limit of instructions".to_owned(),
            FaultKind::Deadlock => "threads of the block wait at different barriers".to_owned(),
        }
    }
}
