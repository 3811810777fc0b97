//! Register allocation as the code is emitted: the loads and spills that put values where an
//! operation needs them.

use super::evex::Operand::{Element, Memory, Register};
use super::evex::*;
use super::registers::{Half, Held, MaskRegister, Vector};
use super::state::Avx512;
use crate::frame::{Frame, Slot, Sort};
use crate::graph::{Value, ZERO};
use crate::native::layout::{bit_offset, word_offset};

impl Avx512<'_> {
    /// Gives a register for the current operation to do as it likes with.
    pub(super) fn spare(&mut self, sort: Sort) -> u8 {
        let (register, evicted) = self.registers.take(sort);
        if let Some(held) = evicted {
            self.spill(sort, register, held);
        }
        register
    }

    /// Notes that a register has just been given half of a result.
    pub(super) fn define(&mut self, sort: Sort, register: u8, value: Value, half: Half) {
        let held = Held {
            value,
            half,
            // The high half of a bit can be had again from the low one.
            is_only_copy: sort == Sort::Word || half == Half::Low,
        };
        self.registers.define(sort, register, held);
    }

    /// Finds half of a word, in a register or in memory.
    pub(super) fn operand(&mut self, value: Value, half: Half) -> Operand {
        let half = self.kept_half(value, half);
        if let Some(register) = self.registers.pin(Sort::Word, value, half) {
            return Register(register);
        }
        if let Some(&cell) = self.registers.spilled.get(&(value, half)) {
            return in_context(cell);
        }
        match value {
            Value::Constant(constant) => self.constant(constant),
            Value::Word(slot) => Memory(Address::at(WORDS, word_offset(slot) + half.offset())),
            Value::Cell(cell) if self.updates_half => Memory(from_current_lane(cell)),
            Value::Cell(cell) if self.segment.is_none() => Element(from_current_lane(cell)),
            Value::Cell(cell) => in_context(cell + half.offset()),
            Value::Bit(_) | Value::Computed(_) => unreachable!("{value:?} is no word that is kept"),
        }
    }

    /// Gives a register that holds half of a word, and must go on holding it.
    pub(super) fn vector(&mut self, value: Value, half: Half) -> Vector {
        let operand = self.operand(value, half);
        if let Register(register) = operand {
            return register;
        }
        let register = self.spare(Sort::Word);
        self.emit(match value {
            ZERO => clear(register),
            _ => copy(register, operand),
        });
        self.note_copy(Sort::Word, register, value, half);
        register
    }

    pub(super) fn vectors(&mut self, value: Value) -> [Vector; 2] {
        Half::BOTH.map(|half| self.vector(value, half))
    }

    /// Gives a register that starts as half of an operand, and that is to get that half of `result`.
    pub(super) fn overwritable(&mut self, value: Value, half: Half, result: Value) -> Vector {
        let operand = self.operand(value, half);
        let serves_other_half = self.is_uniform(value) && !self.is_uniform(result);
        if let Register(register) = operand
            && self.registers.uses_left(value) == 1
            && !serves_other_half
        {
            return register;
        }
        let register = self.spare(Sort::Word);
        self.emit(copy(register, operand));
        register
    }

    /// Gives a register whose low 16 bits are half of a bit. For the low half, it has all 32.
    pub(super) fn mask(&mut self, bit: Value, half: Half) -> MaskRegister {
        let half = self.kept_half(bit, half);
        if let Some(register) = self.registers.pin(Sort::Bit, bit, half) {
            return register;
        }
        if half == Half::High {
            let whole = self.mask(bit, Half::Low);
            let register = self.spare(Sort::Bit);
            self.shift_mask(register, whole, 16);
            self.note_copy(Sort::Bit, register, bit, half);
            return register;
        }
        let register = self.spare(Sort::Bit);
        match (self.registers.spilled.get(&(bit, half)), bit) {
            (Some(&cell), _) => self.on_mask(LOAD_MASK, register, in_context(cell)),
            (None, Value::Bit(Frame::RUNNING)) => {
                self.on_mask(MASK_OF_GENERAL, register, Register(RUNNING_LANES))
            }
            (None, Value::Bit(slot)) => {
                let address = Address::at(BITS, bit_offset(slot));
                self.on_mask(LOAD_MASK, register, Memory(address));
            }
            _ => unreachable!("{bit:?} is no bit that is kept"),
        }
        self.note_copy(Sort::Bit, register, bit, half);
        register
    }

    pub(super) fn masks(&mut self, bit: Value) -> [MaskRegister; 2] {
        Half::BOTH.map(|half| self.mask(bit, half))
    }

    pub(super) fn constant(&mut self, word: u32) -> Operand {
        element_of(self.cells.constant(word))
    }

    /// A constant vector, with a word for each of its lanes.
    pub(super) fn table(&mut self, word: impl Fn(u32) -> u32) -> Operand {
        let words = std::array::from_fn(|lane| word(lane as u32));
        in_context(self.cells.table(words))
    }

    /// Keeps a word of the frame that is about to be overwritten, if it is still to be read.
    pub(super) fn rescue(&mut self, slot: Slot) {
        let old = Value::Word(slot);
        if self.registers.uses_left(old) > 0 {
            for &half in self.halves(old) {
                let register = self.vector(old, half);
                self.define(Sort::Word, register, old, half);
            }
        }
    }

    /// Gives every value that is in a register a place in memory as well.
    pub(super) fn spill_all(&mut self) {
        for sort in [Sort::Word, Sort::Bit] {
            for (register, held) in self.registers.held(sort) {
                self.spill(sort, register, held);
            }
        }
    }

    fn note_copy(&mut self, sort: Sort, register: u8, value: Value, half: Half) {
        let held = Held {
            value,
            half: self.kept_half(value, half),
            is_only_copy: false,
        };
        self.registers.define(sort, register, held);
    }

    fn spill(&mut self, sort: Sort, register: u8, held: Held) {
        let key = (held.value, held.half);
        if !held.is_only_copy || self.registers.spilled.contains_key(&key) {
            return;
        }
        let cell = match sort {
            Sort::Word => self.cells.scratch(2),
            Sort::Bit => self.cells.scratch(1),
        };
        self.registers.spilled.insert(key, cell);
        match sort {
            Sort::Word => self.emit(unary(STORE, register, in_context(cell))),
            Sort::Bit => self.on_mask(STORE_MASK, register, in_context(cell)),
        }
    }
}
