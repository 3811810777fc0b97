//! Register allocation as the code is emitted: the loads and spills that put values where an
//! operation needs them.

use dynasmrt::DynasmApi;

use crate::frame::{Frame, Slot};
use crate::graph::Value;
use crate::native::emitter::Emitter;
use crate::native::layout::{CELL, bit_offset, word_offset};
use crate::native::registers::{Place, Register};

impl Emitter {
    /// Gives a register for the current operation to do as it likes with.
    pub fn spare(&mut self) -> Register {
        let (register, evicted) = self.registers.take();
        // Any other value can be had again from where it came.
        if let Some(value @ Value::Computed(_)) = evicted {
            self.spill(register, value);
        }
        register
    }

    /// Gives a register that holds the value, and must go on holding it.
    pub fn register(&mut self, value: Value) -> Register {
        let place = self.place(value);
        if let Place::Register(register) = place {
            return register;
        }
        let register = self.spare();
        self.registers.define(register, value);
        vector!(self, vmovdqa, register; place);
        register
    }

    /// Finds a value, in a register or in memory.
    pub fn place(&mut self, value: Value) -> Place {
        if let Some(register) = self.registers.pin(value) {
            return Place::Register(register);
        }
        if let Some(&cell) = self.registers.spilled.get(&value) {
            return Place::Cell(cell);
        }
        match value {
            Value::Constant(constant) => self.constant(constant),
            Value::Bit(Frame::FALSE) => self.constant(0),
            Value::Bit(Frame::TRUE) => self.constant(u32::MAX),
            Value::Bit(slot) => Place::Register(self.spread_bit(slot)),
            Value::Word(slot) => Place::Frame(word_offset(slot)),
            Value::Cell(cell) => Place::Cell(cell),
            Value::Computed(_) => unreachable!("a value is computed before it is read"),
        }
    }

    pub fn constant(&mut self, word: u32) -> Place {
        Place::Cell(self.cells.constant(word))
    }

    /// Puts aside a word of the frame that is about to be overwritten, if it is still to be read.
    /// The register holds a copy of it.
    pub fn rescue(&mut self, slot: Slot, register: Register) {
        if self.registers.next_use(Value::Word(slot)).is_some() {
            self.spill(register, Value::Word(slot));
        }
    }

    fn spill(&mut self, register: Register, value: Value) {
        if !self.registers.spilled.contains_key(&value) {
            let cell = self.cells.scratch(1);
            self.registers.spilled.insert(value, cell);
            x86!(self; vmovdqa [context + cell], Ry(register));
        }
    }

    /// Turns the current quarter of a bit's mask into a vector, by a table. It overwrites `eax`.
    fn spread_bit(&mut self, slot: Slot) -> Register {
        let register = self.spare();
        self.registers.define(register, Value::Bit(slot));
        match slot {
            Frame::RUNNING => x86!(self; shrx eax, running, first_lane),
            _ => x86!(self; shrx eax, [bits + bit_offset(slot)], first_lane),
        }
        x86!(self
            ; movzx eax, al
            ; shl eax, CELL.ilog2() as i8
            ; vmovdqa Ry(register), [context + rax + field!(spread)]
        );
        register
    }
}
