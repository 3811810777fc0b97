//! The micro-operations, and a kernel as a program of them.

use std::collections::BTreeMap;

use sassure_lang::FileId;
use sassure_lang::ir::{FloatFormat, FloatOp, Input, Space};

use crate::frame::{Frame, Slot};

pub struct Program {
    pub routines: Vec<Routine>,
    /// The launch convention's work before the first instruction.
    pub start: Option<Routine>,
    /// What a warp starts with: constants and the launch's registers.
    pub frame: Frame,
    /// A register is one bit, or one or two words.
    pub registers: BTreeMap<(FileId, u64), Vec<Slot>>,
    /// Words that tell a warp where it is in the launch.
    pub inputs: Vec<(Input, Slot)>,
    pub uses_local: bool,
}

/// One instruction.
#[derive(Default)]
pub struct Routine {
    pub guard_ops: Vec<Compute>,
    pub guard: Slot,
    /// Runs once, or for an atomic instruction once for each lane.
    pub steps: Vec<Step>,
    /// Writes to registers, and the last of the arithmetic for them.
    pub finish: Vec<Compute>,
    pub is_atomic: bool,
}

/// Arithmetic, and then an effect in the lanes of `when`.
pub struct Step {
    pub ops: Vec<Compute>,
    pub when: Slot,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub struct Compute {
    pub kind: Kind,
    pub into: Slot,
    pub from: [Slot; 3],
}

/// Operands and results are words unless stated. A shift by 32 or more shifts everything out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Add,
    Subtract,
    Multiply,
    MultiplyHigh,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    CountOnes,
    LeadingZeros,
    Reverse,
    /// Single precision, to nearest.
    FloatAdd,
    FloatMultiply,
    FloatMultiplyAdd,
    /// The first operand, from the lane that the second names.
    Gather,
    /// A bit, and two words.
    Select,
    /// A bit's mask, as a word in every lane.
    Broadcast,
    /// These three give a bit.
    Equal,
    Less,
    LessSigned,
    /// These three are on bits.
    BitAnd,
    BitOr,
    BitXor,
    /// Writes the second operand in the active lanes of the first, a bit.
    Write,
    WriteBit,
    /// The same for a register that a warp has once: the highest such lane writes to all.
    WriteAll,
    WriteAllBit,
}

impl Kind {
    pub fn gives_bit(self) -> bool {
        matches!(
            self,
            Kind::Equal | Kind::Less | Kind::LessSigned | Kind::BitAnd | Kind::BitOr | Kind::BitXor
        )
    }
}

/// A value's words, lowest first.
pub type Limbs = Vec<Slot>;

pub enum Effect {
    Load(Access),
    Store(Access),
    Jump(Target),
    Park(Slot),
    Barrier(Slot),
    Yield,
    Exit,
    Trap,
    Push { kind: u8, entry: Limbs },
    Pop { kind: u8, into: Limbs },
    Unsupported(String),
    // The rest only compute, in every lane, what no vector operation does.
    Pushed { kind: u8, into: Slot },
    Divide { dividend: Limbs, divisor: Limbs, quotient: Limbs, remainder: Limbs },
    Float { op: FloatOp, format: FloatFormat, operands: [Limbs; 3], rounding: Slot, into: Limbs },
}

pub struct Access {
    pub space: Space,
    pub address: [Slot; 2],
    pub bytes: u32,
    pub data: Limbs,
}

pub enum Target {
    /// An index among the instructions.
    Known(usize),
    Computed(Limbs),
}
