//! A lowered kernel: a routine of micro-operations and effects for each instruction.

use std::collections::BTreeMap;

use sassure_lang::ir::{BlockOperands, FloatFormat, FloatOp, Input, Service, Space, Summation};
use sassure_runtime::Launch;
use smallvec::SmallVec;

use crate::frame::{Frame, Key, Limbs, Location, RegisterSlots, Slot};
use crate::ops::{Compute, Kind};
use crate::remark::{Marks, Remark};

pub struct Program {
    /// One routine for each instruction.
    pub routines: Vec<Routine>,
    /// Where each instruction lies in the code.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only compiled code asks")
    )]
    pub offsets: Vec<u64>,
    /// The launch convention's work before the first instruction.
    pub start: Option<Routine>,
    /// The functions that the module calls and the spec supplies.
    pub externs: BTreeMap<String, Routine>,
    /// What a warp starts with: the constants and the launch's registers.
    pub frame: Frame,
    /// What each of the frame's words is for.
    pub word_roles: Vec<Role>,
    /// What each of the frame's bits is for.
    pub bit_roles: Vec<Role>,
    pub registers: RegisterSlots,
    /// The words that tell a warp where it is in the launch, and the launch's dimensions.
    pub inputs: Vec<(Input, Slot)>,
    /// The words that each launch fills from constant memory.
    pub bank_words: Vec<(BankWord, Slot)>,
}

/// Up to four bytes that lie inside a constant bank.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BankWord {
    pub bank: u32,
    pub offset: usize,
    pub bytes: usize,
}

impl BankWord {
    pub fn value_in(self, launch: &Launch) -> u32 {
        let bytes = &launch.constants[&self.bank][self.offset..][..self.bytes];
        bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | u32::from(byte))
    }
}

impl Program {
    pub fn role(&self, location: Location) -> Role {
        match location {
            Location::Word(slot) => self.word_roles[slot as usize],
            Location::Bit(slot) => self.bit_roles[slot as usize],
        }
    }

    /// The slots of the words that hold a block's index, each with its value.
    #[inline]
    pub fn index_words(&self, block: [u32; 3]) -> SmallVec<[(Slot, u32); 3]> {
        let mut words = SmallVec::new();
        for &(input, slot) in &self.inputs {
            if let Input::Block(axis) = input {
                words.push((slot, block[axis]));
            }
        }
        words
    }

    /// The slots of the words that hold registers, in order.
    pub fn register_words(&self) -> impl Iterator<Item = Slot> {
        register_slots(&self.word_roles)
    }

    /// The slots of the bits that hold registers, in order.
    pub fn register_bits(&self) -> impl Iterator<Item = Slot> {
        register_slots(&self.bit_roles)
    }

    /// The routines of the instructions, of the launch convention and of the external functions.
    pub fn all_routines(&self) -> impl Iterator<Item = &Routine> {
        self.routines
            .iter()
            .chain(&self.start)
            .chain(self.externs.values())
    }

    /// True if lowering stopped part of the way.
    pub fn was_cancelled(&self) -> bool {
        let mut steps = self.routines.iter().flat_map(|routine| &routine.steps);
        steps.any(|step| matches!(step.effect, Effect::Cancelled))
    }

    pub fn may_use_local_memory(&self) -> bool {
        let mut steps = self.all_routines().flat_map(|routine| &routine.steps);
        steps.any(|step| step.effect.may_use_local_memory())
    }
}

fn register_slots(roles: &[Role]) -> impl Iterator<Item = Slot> {
    (0..)
        .zip(roles)
        .filter(|(_, role)| matches!(role, Role::Register { .. }))
        .map(|(slot, _)| slot)
}

/// What a slot of the frame is for. A uniform slot has the same value in every lane.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Constant,
    /// It holds a value within one instruction.
    Temporary,
    /// It holds a register, or one word of a register.
    Register {
        is_uniform: bool,
    },
    Input {
        is_uniform: bool,
    },
}

impl Role {
    pub fn is_uniform(self) -> bool {
        match self {
            Role::Constant => true,
            Role::Temporary => false,
            Role::Register { is_uniform } | Role::Input { is_uniform } => is_uniform,
        }
    }
}

/// One lowered instruction.
#[derive(Default)]
pub struct Routine {
    /// The arithmetic that computes `guard`.
    pub guard_ops: Vec<Compute>,
    pub guard: Slot,
    /// These run once, or in an atomic instruction once for each lane.
    pub steps: Vec<Step>,
    /// The last of the arithmetic, and then the writes to registers.
    pub finish: Vec<Compute>,
    pub is_atomic: bool,
    pub marks: Marks,
}

impl Routine {
    /// The routine's one step, if it does nothing else.
    #[inline]
    pub fn only_step(&self) -> Option<&Step> {
        match &self.steps[..] {
            [step] if self.finish.is_empty() && !self.is_atomic && !self.marks.is_watched => {
                Some(step)
            }
            _ => None,
        }
    }

    /// The routine's one effect, if every running lane performs it and there is nothing to compute.
    #[inline]
    pub fn plain_effect(&self) -> Option<&Effect> {
        let step = self.only_step()?;
        let is_plain = step.ops.is_empty() && self.guard == Frame::TRUE && step.when == Frame::TRUE;
        is_plain.then_some(&step.effect)
    }

    /// The routine's one step, if that is an access and the sanitizer needs to see nothing else.
    #[inline]
    pub fn watched_access(&self) -> Option<&Step> {
        let marks = self.marks;
        let orders = marks.releases.is_some() || marks.acquires || marks.is_collective;
        let [step] = &self.steps[..] else {
            return None;
        };
        let is_plain = step.effect.access().is_some() && !self.is_atomic && !orders;
        (marks.is_watched && is_plain).then_some(step)
    }

    /// True if it makes one load and changes no memory. No order among its lanes can then show.
    #[inline]
    pub fn only_polls(&self) -> bool {
        matches!(
            &self.steps[..],
            [
                Step {
                    effect: Effect::Load(_),
                    ..
                },
                Step {
                    effect: Effect::EndTurn,
                    ..
                }
            ]
        )
    }

    pub fn ops(&self) -> impl Iterator<Item = &Compute> {
        let in_steps = self.steps.iter().flat_map(|step| &step.ops);
        self.guard_ops.iter().chain(in_steps).chain(&self.finish)
    }

    /// The operations that write registers.
    pub fn writes(&self) -> impl Iterator<Item = &Compute> {
        self.finish.iter().filter(|op| op.kind.is_write())
    }

    /// True if a lane can read a value of another lane, even of one that is not running.
    pub fn gathers(&self) -> bool {
        self.ops().any(|op| op.kind == Kind::Gather)
    }

    /// Calls `visit` with each location that the routine reads.
    pub fn for_each_source(&self, mut visit: impl FnMut(Location)) {
        visit(Location::Bit(self.guard));
        for op in self.ops() {
            for source in op.sources() {
                visit(source);
            }
        }
        for step in &self.steps {
            visit(Location::Bit(step.when));
            step.effect.for_each_source(&mut visit);
        }
    }
}

/// Arithmetic, and then an effect in the lanes where the bit `when` is set.
pub struct Step {
    pub ops: Vec<Compute>,
    pub when: Slot,
    pub effect: Effect,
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
    /// The key's low word is the barrier's number, and its high word is the count of threads.
    Barrier {
        key: Key,
        vote: Slot,
        waits: bool,
    },
    Yield {
        gives_way: bool,
    },
    EndTurn,
    Exit,
    Trap,
    Repeat(Box<Repeat>),
    Misaligned {
        space: Space,
        address: Key,
        bytes: u32,
    },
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
    /// It does nothing but tell the sanitizer.
    Remark {
        remark: Remark,
        operand: Key,
    },
    /// The run was cancelled before the instruction was lowered. The caller may since have cleared
    /// the flag, so this ends the run itself.
    Cancelled,
    /// Gives a writer's value to the inactive lanes that hold in the register what the writer does.
    /// The highest writer wins.
    Share {
        register: Slot,
        value: Slot,
    },

    // The rest only compute, in every lane, what no vector operation does.
    Pushed {
        kind: u8,
        into: Slot,
    },
    Read {
        input: Input,
        into: Limbs,
    },
    Divide(Division),
    Float(SoftFloat),
    BlockProduct(Box<BlockProduct>),
}

impl Effect {
    /// The words that the effect produces. They are zero in the lanes that do not perform it.
    pub fn outcome(&self) -> &[Slot] {
        match self {
            Effect::Load(Access { data: into, .. })
            | Effect::FetchAdd { into, .. }
            | Effect::Pop { into, .. }
            | Effect::Service { into, .. } => into,
            _ => &[],
        }
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Effect::Load(access) | Effect::Store(access) | Effect::FetchAdd { access, .. } => {
                Some(access)
            }
            _ => None,
        }
    }

    fn may_use_local_memory(&self) -> bool {
        match self.access() {
            Some(access) => matches!(access.space, Space::Local | Space::Generic),
            None => matches!(self, Effect::Service { .. }),
        }
    }

    pub fn for_each_source(&self, visit: &mut impl FnMut(Location)) {
        let mut words = |slots: &[Slot]| {
            for &slot in slots {
                visit(Location::Word(slot));
            }
        };
        match self {
            Effect::Load(access) => words(&access.base),
            Effect::Store(access) | Effect::FetchAdd { access, .. } => {
                words(&access.base);
                words(&access.data);
            }
            Effect::Jump(Target::Computed(key))
            | Effect::Park { awaited: key, .. }
            | Effect::Misaligned { address: key, .. }
            | Effect::Remark { operand: key, .. }
            | Effect::Push { entry: key, .. } => words(&key.words),
            Effect::Barrier { key, vote, .. } => {
                words(&key.words);
                visit(Location::Bit(*vote));
            }
            Effect::Repeat(repeat) => {
                words(&[repeat.count]);
                for capture in &repeat.captures {
                    visit(capture.outside);
                }
            }
            Effect::Share { register, value } => words(&[*register, *value]),
            Effect::Service { arguments, .. } => {
                for argument in arguments {
                    words(argument);
                }
            }
            Effect::Divide(division) => {
                words(&division.dividend);
                words(&division.divisor);
            }
            Effect::Float(float) => {
                for operand in &float.operands {
                    words(operand);
                }
                words(&[float.rounding]);
            }
            Effect::BlockProduct(block) => {
                for operand in block.operands.clone().into_array() {
                    words(&operand);
                }
            }
            Effect::Jump(Target::Known(_))
            | Effect::Yield { .. }
            | Effect::EndTurn
            | Effect::Exit
            | Effect::Trap
            | Effect::Pop { .. }
            | Effect::Unsupported(_)
            | Effect::Cancelled
            | Effect::Pushed { .. }
            | Effect::Read { .. } => {}
        }
    }
}

/// A loop that each lane runs in turn, with 32 indices at a time in the lanes of the frame.
pub struct Repeat {
    pub count: Slot,
    /// Where the body finds its indices.
    pub index: Slot,
    pub captures: Vec<Capture>,
    /// It has only steps, which read nothing but temporaries and constants.
    pub body: Routine,
}

/// A value from outside a repeat, and the temporary in which every lane of the body finds it.
pub struct Capture {
    pub outside: Location,
    pub inside: Slot,
}

/// A load, a store or a fetch-and-add, at `base` plus `offset`.
pub struct Access {
    pub space: Space,
    /// The low and the high word of the base.
    pub base: [Slot; 2],
    pub offset: Offset,
    pub bytes: u32,
    /// Where a load puts its value, or where the others find theirs.
    pub data: Limbs,
}

/// What an access adds to its base. Accesses that differ only in this can share one bounds check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offset {
    pub bytes: i32,
    /// True if the sum carries into the high word.
    pub carries: bool,
}

impl Offset {
    /// The address that this offset makes of a base.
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
    /// The index of an instruction.
    Known(usize),
    /// An offset in the code, which may differ from lane to lane.
    Computed(Key),
}

/// An unsigned division of more than 32 bits.
pub struct Division {
    pub dividend: Limbs,
    pub divisor: Limbs,
    pub quotient: Limbs,
    pub remainder: Limbs,
}

/// A floating-point operation that the vector unit cannot do.
pub struct SoftFloat {
    pub op: FloatOp,
    pub format: FloatFormat,
    pub operands: [Limbs; 3],
    pub rounding: Slot,
    pub into: Limbs,
}

/// A block of products and an addend, summed at once.
pub struct BlockProduct {
    pub how: Summation,
    /// The width of half a factor.
    pub half_width: u32,
    pub operands: BlockOperands<Limbs>,
    pub into: Slot,
}
