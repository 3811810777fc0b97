//! The micro-operations, and a kernel as a program of them.

use std::collections::BTreeMap;

use sassure_lang::FileId;
use sassure_lang::ir::{FloatFormat, FloatOp, Input, Rounding, Service, Space};

use crate::frame::{Frame, Slot};

pub struct Program {
    pub routines: Vec<Routine>,
    /// The launch convention's work before the first instruction.
    pub start: Option<Routine>,
    /// The functions that the module calls and the spec supplies.
    pub externs: BTreeMap<String, Routine>,
    /// What a warp starts with: constants and the launch's registers.
    pub frame: Frame,
    /// What each of the frame's words and bits is for.
    pub word_roles: Vec<Role>,
    pub bit_roles: Vec<Role>,
    /// A register is one bit, or one or two words.
    pub registers: BTreeMap<(FileId, u64), Limbs>,
    /// Words that tell a warp where it is in the launch.
    pub inputs: Vec<(Input, Slot)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Constant,
    /// Holds a value within one instruction.
    Temporary,
    /// A register, or part of one. It is uniform if the warp has it once.
    Register {
        is_uniform: bool,
    },
    Input {
        is_uniform: bool,
    },
}

impl Role {
    pub fn is_uniform(self) -> bool {
        matches!(
            self,
            Role::Constant | Role::Register { is_uniform: true } | Role::Input { is_uniform: true }
        )
    }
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

impl Routine {
    /// Its one step, if it does nothing else.
    #[inline]
    pub fn only_step(&self) -> Option<&Step> {
        self.steps.first().filter(|_| self.steps.len() == 1 && self.finish.is_empty() && !self.is_atomic)
    }

    /// Its effect, if that is all it does, in every running lane, with nothing to compute.
    #[inline]
    pub fn plain_effect(&self) -> Option<&Effect> {
        let step = self
            .only_step()
            .filter(|step| step.ops.is_empty() && [self.guard, step.when] == [Frame::TRUE; 2]);
        step.map(|step| &step.effect)
    }

    pub fn ops(&self) -> impl Iterator<Item = &Compute> {
        self.guard_ops.iter().chain(self.steps.iter().flat_map(|step| &step.ops)).chain(&self.finish)
    }

    /// Calls `visit` with each slot that it reads, and whether that is a bit.
    pub fn for_each_source(&self, mut visit: impl FnMut(bool, Slot)) {
        visit(true, self.guard);
        for op in self.ops() {
            op.kind.operands().iter().zip(op.from).for_each(|(&is_bit, slot)| visit(is_bit, slot));
        }
        for step in &self.steps {
            visit(true, step.when);
            step.effect.for_each_source(|&slot| visit(false, slot));
            if let Effect::Barrier { vote, .. } = step.effect {
                visit(true, vote);
            }
        }
    }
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
    MultiplyHighSigned,
    And,
    /// The second operand, without the bits of the first.
    AndNot,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Single(Float, Rounding),
    /// On pairs of neighbouring words, low word first.
    Double(Float, Rounding),
    /// Of each four lanes, the first two or the last two, with the operands' words in turn: pairs for `Double`.
    PairFirst,
    PairLast,
    /// These undo the two above: the low or the high words of the pairs in the two operands.
    Lows,
    Highs,
    /// The first operand, from the lane that the second names.
    Gather,
    /// A bit, and two words.
    Select,
    /// A bit, as a word of all ones or all zeros.
    Spread,
    /// A bit's mask, as a word in every lane.
    Broadcast,
    /// These five give a bit.
    Equal,
    Less,
    LessSigned,
    SingleEqual,
    SingleLess,
    /// These four are on bits.
    BitAnd,
    BitAndNot,
    BitOr,
    BitXor,
    /// Writes the second operand in the active lanes of the first, a bit.
    Write,
    WriteBit,
    /// The same for a register that a warp has once: the highest such lane writes to all.
    WriteAll,
    WriteAllBit,
}

/// A result that is a NaN may be any NaN, until it has been through `Canonical`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Add,
    Multiply,
    MultiplyAdd,
    Divide,
    SquareRoot,
    Round,
    Canonical,
    /// From and to the format of half the width, in the low half. The high half is zero.
    Widen,
    Narrow,
    /// From and to a signed 32-bit integer, in the low word. What does not fit gives any value.
    FromInteger,
    Truncate,
    /// Only doubles have these. They give all ones or all zeros.
    Less,
    Equal,
}

impl Kind {
    pub fn gives_bit(self) -> bool {
        use Kind::*;
        matches!(self, Equal | Less | LessSigned | SingleEqual | SingleLess | WriteBit | WriteAllBit)
            || self.is_on_bits()
    }

    pub fn is_on_bits(self) -> bool {
        matches!(self, Kind::BitAnd | Kind::BitAndNot | Kind::BitOr | Kind::BitXor)
    }

    pub fn is_write(self) -> bool {
        matches!(self, Kind::Write | Kind::WriteBit | Kind::WriteAll | Kind::WriteAllBit)
    }

    /// For each operand, whether it is a bit.
    pub fn operands(self) -> &'static [bool] {
        match self {
            Kind::Single(op, _) | Kind::Double(op, _) => match op {
                Float::MultiplyAdd => &[false; 3],
                Float::Add | Float::Multiply | Float::Divide | Float::Less | Float::Equal => &[false; 2],
                _ => &[false],
            },
            Kind::Select => &[true, false, false],
            Kind::Spread | Kind::Broadcast => &[true],
            Kind::Write | Kind::WriteAll => &[true, false],
            _ if self.is_on_bits() || self.is_write() => &[true; 2],
            _ => &[false; 2],
        }
    }
}

/// A value's words, lowest first.
pub type Limbs = smallvec::SmallVec<[Slot; 4]>;

/// A value of up to 64 bits that lanes are sorted by.
#[derive(Clone, Copy)]
pub struct Key {
    pub words: [Slot; 2],
    pub is_uniform: bool,
}

pub enum Effect {
    Load(Access),
    Store(Access),
    /// Each lane in turn adds its data to memory, and gets what was there.
    FetchAdd {
        access: Access,
        into: Limbs,
    },
    Jump(Target),
    Park {
        awaited: Key,
        is_firm: bool,
    },
    /// The key is the barrier's number below its count of threads.
    Barrier {
        key: Key,
        vote: Slot,
        waits: bool,
    },
    Yield {
        gives_way: bool,
    },
    Exit,
    Trap,
    Push {
        kind: u8,
        entry: Key,
    },
    Pop {
        kind: u8,
        into: Limbs,
    },
    Service {
        service: Service,
        arguments: Vec<Limbs>,
        into: Limbs,
    },
    Unsupported(String),
    // The rest only compute, in every lane, what no vector operation does.
    Pushed {
        kind: u8,
        into: Slot,
    },
    Read {
        input: Input,
        into: Limbs,
    },
    Divide {
        dividend: Limbs,
        divisor: Limbs,
        quotient: Limbs,
        remainder: Limbs,
    },
    Float {
        op: FloatOp,
        format: FloatFormat,
        operands: [Limbs; 3],
        rounding: Slot,
        into: Limbs,
    },
}

impl Effect {
    /// The words that it produces, which are zero in the lanes that do not perform it.
    pub fn outcome(&self) -> &[Slot] {
        match self {
            Effect::Load(Access { data: into, .. })
            | Effect::FetchAdd { into, .. }
            | Effect::Pop { into, .. }
            | Effect::Service { into, .. } => into,
            _ => &[],
        }
    }

    /// Calls `visit` with each word that it reads. A barrier also reads its vote.
    pub fn for_each_source(&self, visit: impl FnMut(&Slot)) {
        match self {
            Effect::Load(access) => access.base.iter().for_each(visit),
            Effect::Store(access) | Effect::FetchAdd { access, .. } => {
                access.base.iter().chain(&access.data).for_each(visit)
            }
            Effect::Jump(Target::Computed(key))
            | Effect::Park { awaited: key, .. }
            | Effect::Barrier { key, .. }
            | Effect::Push { entry: key, .. } => key.words.iter().for_each(visit),
            Effect::Service { arguments, .. } => arguments.iter().flatten().for_each(visit),
            Effect::Divide { dividend, divisor, .. } => dividend.iter().chain(divisor).for_each(visit),
            Effect::Float { operands, rounding, .. } => {
                operands.iter().flatten().chain([rounding]).for_each(visit)
            }
            _ => {}
        }
    }
}

pub struct Access {
    pub space: Space,
    pub base: [Slot; 2],
    pub offset: Offset,
    pub bytes: u32,
    pub data: Limbs,
}

/// What an access adds to its base. Accesses that differ only in this can share one check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offset {
    pub bytes: i32,
    /// Whether the sum reaches the high word.
    pub carries: bool,
}

impl Offset {
    #[inline]
    pub fn after(self, [low, high]: [u32; 2]) -> u64 {
        if self.carries {
            (u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(self.bytes.into())
        } else {
            u64::from(high) << 32 | u64::from(low.wrapping_add_signed(self.bytes))
        }
    }
}

pub enum Target {
    /// An index among the instructions.
    Known(usize),
    Computed(Key),
}
