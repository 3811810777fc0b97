//! Keeps values in the sixteen vector registers, and gives up those that are needed furthest ahead.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Emitter;
use super::context::{Cell, field};
use super::plan::Op;
use crate::frame::{Frame, Lanes, Slot};
use crate::lower::graph::Value;

pub type Register = u8;

/// Where a quarter of a value is.
#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    /// From the current quarter of the frame's first word.
    Frame(i32),
    Cell(Cell),
}

#[derive(Default)]
pub struct Registers {
    holding: [Option<Value>; 16],
    /// Those that the current operation has been given.
    taken: u16,
    /// The operations that have yet to read each value, last first.
    uses: FxHashMap<Value, SmallVec<[u32; 4]>>,
    spilled: FxHashMap<Value, Cell>,
}

pub fn word_offset(slot: Slot) -> i32 {
    slot as i32 * size_of::<Lanes>() as i32
}

pub fn bit_offset(slot: Slot) -> i32 {
    slot as i32 * 4
}

impl Registers {
    pub fn start(&mut self, ops: &[Op]) {
        (self.holding, self.taken) = ([None; 16], 0);
        self.uses.clear();
        self.spilled.clear();
        for (index, op) in ops.iter().enumerate().rev() {
            op.for_each_source(|value| self.uses.entry(value).or_default().push(index as u32));
        }
    }

    /// Frees the registers of the values that this operation was the last to read.
    pub fn finish(&mut self, op: &Op) {
        self.taken = 0;
        op.for_each_source(|value| {
            if self.uses.get_mut(&value).is_some_and(|uses| uses.pop().is_some() && uses.is_empty()) {
                self.holding.iter_mut().for_each(|held| *held = held.filter(|&held| held != value));
            }
        });
    }

    /// Notes that a register from [`Emitter::spare`] now holds a value.
    pub fn define(&mut self, register: Register, value: Value) {
        self.holding[usize::from(register)] = Some(value);
    }

    fn next_use(&self, value: Value) -> Option<u32> {
        self.uses.get(&value)?.last().copied()
    }
}

impl Emitter {
    /// A register for the current operation to do as it likes with.
    pub fn spare(&mut self) -> Register {
        let registers = &self.registers;
        let open = || (0..16).filter(|register| registers.taken >> register & 1 == 0);
        let distance = |&register: &usize| {
            registers.holding[register].and_then(|value| registers.next_use(value)).unwrap_or(u32::MAX)
        };
        let empty = open().find(|&register| registers.holding[register].is_none());
        let chosen =
            empty.or_else(|| open().max_by_key(distance)).expect("no operation takes all the registers");
        self.registers.taken |= 1 << chosen;
        if let Some(value @ Value::Computed(_)) = self.registers.holding[chosen].take() {
            self.spill(chosen as Register, value);
        }
        chosen as Register
    }

    fn spill(&mut self, register: Register, value: Value) {
        if !self.registers.spilled.contains_key(&value) {
            let cell = self.cells.scratch(1);
            self.registers.spilled.insert(value, cell);
            x86!(self; vmovdqa [context + cell], Ry(register));
        }
    }

    /// Keeps what a word of the frame holds, which is also in this register, if it is read after being overwritten.
    pub fn rescue(&mut self, slot: Slot, register: Register) {
        if self.registers.next_use(Value::Word(slot)).is_some() {
            self.spill(register, Value::Word(slot));
        }
    }

    pub fn place(&mut self, value: Value) -> Place {
        if let Some(register) = self.registers.holding.iter().position(|&held| held == Some(value)) {
            self.registers.taken |= 1 << register;
            return Place::Register(register as Register);
        }
        match value {
            _ if let Some(&cell) = self.registers.spilled.get(&value) => Place::Cell(cell),
            Value::Constant(constant) => Place::Cell(self.cells.constant(constant)),
            Value::Bit(slot @ (Frame::FALSE | Frame::TRUE)) => {
                Place::Cell(self.cells.constant(slot.wrapping_neg()))
            }
            Value::Word(slot) => Place::Frame(word_offset(slot)),
            Value::Cell(cell) => Place::Cell(cell),
            Value::Bit(slot) => {
                let register = self.spare();
                self.registers.define(register, value);
                match slot {
                    Frame::RUNNING => x86!(self; shrx eax, running, first_lane),
                    _ => x86!(self; shrx eax, [bits + bit_offset(slot)], first_lane),
                }
                x86!(self; movzx eax, al; shl eax, 5; vmovdqa Ry(register), [context + rax + field!(spread)]);
                Place::Register(register)
            }
            Value::Computed(_) => unreachable!("a value is computed before it is read"),
        }
    }

    /// A register that holds the value, and must go on holding it.
    pub fn register(&mut self, value: Value) -> Register {
        match self.place(value) {
            Place::Register(register) => register,
            place => {
                let register = self.spare();
                self.registers.define(register, value);
                vector!(self, vmovdqa, register; place);
                register
            }
        }
    }

    pub fn constant(&mut self, word: u32) -> Place {
        Place::Cell(self.cells.constant(word))
    }
}
