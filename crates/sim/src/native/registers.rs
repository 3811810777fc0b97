//! Tracks what AVX2's sixteen vector registers hold, and when each value is next needed.
//!
//! When none is free, the one whose value is needed furthest ahead is given up. This is Belady's
//! algorithm.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layout::Cell;
use super::plan::Op;
use crate::graph::Value;

pub type Register = u8;

pub const REGISTER_COUNT: Register = 16;

/// Where the current quarter of a value is.
#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    /// At this offset from the current quarter of the frame's first word.
    Frame(i32),
    Cell(Cell),
}

#[derive(Default)]
pub struct Registers {
    holding: [Option<Value>; REGISTER_COUNT as usize],
    /// The mask of the registers that the current operation has been given.
    taken: u16,
    /// The indices of the operations that have yet to read each value, with the next one last.
    uses: FxHashMap<Value, SmallVec<[u32; 4]>>,
    /// The cells of the values that have been put aside.
    pub spilled: FxHashMap<Value, Cell>,
}

impl Registers {
    /// Starts on a list of operations, with every register empty.
    pub fn start(&mut self, ops: &[Op]) {
        self.holding.fill(None);
        self.taken = 0;
        self.uses.clear();
        self.spilled.clear();
        for (index, op) in ops.iter().enumerate().rev() {
            op.for_each_source(|value| self.uses.entry(value).or_default().push(index as u32));
        }
    }

    /// Ends an operation, and frees the registers of the values that it was the last to read.
    pub fn finish(&mut self, op: &Op) {
        self.taken = 0;
        op.for_each_source(|value| self.pass_use(value));
    }

    /// Notes that a register now holds a value.
    pub fn define(&mut self, register: Register, value: Value) {
        self.holding[usize::from(register)] = Some(value);
    }

    /// Finds a value in a register, and keeps it there for the current operation.
    pub fn pin(&mut self, value: Value) -> Option<Register> {
        let register = self.holding.iter().position(|&held| held == Some(value))?;
        self.taken |= 1 << register;
        Some(register as Register)
    }

    /// Takes a register for the current operation. Also gives the value that it held, if any.
    pub fn take(&mut self) -> (Register, Option<Value>) {
        let open = || (0..self.holding.len()).filter(|register| self.taken >> register & 1 == 0);
        let distance = |&register: &usize| {
            let next_use = self.holding[register].and_then(|value| self.next_use(value));
            next_use.unwrap_or(u32::MAX)
        };
        let empty = open().find(|&register| self.holding[register].is_none());
        let chosen = empty.or_else(|| open().max_by_key(distance));
        let chosen = chosen.expect("no operation takes all the registers");
        self.taken |= 1 << chosen;
        (chosen as Register, self.holding[chosen].take())
    }

    /// The index of the next operation that reads a value.
    pub fn next_use(&self, value: Value) -> Option<u32> {
        self.uses.get(&value)?.last().copied()
    }

    fn pass_use(&mut self, value: Value) {
        let Some(uses) = self.uses.get_mut(&value) else {
            return;
        };
        let was_last = uses.pop().is_some() && uses.is_empty();
        if was_last {
            for held in &mut self.holding {
                held.take_if(|held| *held == value);
            }
        }
    }
}
