//! Tracks what the vector and the mask registers hold, and when each value is next needed.
//!
//! When none is free, the one whose value is needed furthest ahead is given up. This is Belady's
//! algorithm.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::frame::Sort;
use crate::graph::Value;
use crate::native::layout::Cell;
use crate::native::plan::Op;

pub type Vector = u8;
pub type MaskRegister = u8;

/// The vectors from this one up are never given out. Any operation may overwrite them.
pub const FIRST_SCRATCH: Vector = 23;
/// The same holds for this mask, and for mask 0, which cannot choose lanes.
pub const SCRATCH_MASK: MaskRegister = 7;

/// The first sixteen lanes of a warp, or the last.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

impl Half {
    pub const BOTH: [Half; 2] = [Half::Low, Half::High];

    /// How many bytes into a word its lanes lie.
    pub fn offset(self) -> i32 {
        64 * self as i32
    }
}

/// What one register holds. The low half of a bit is its whole mask, and the high half is that mask
/// shifted down.
#[derive(Clone, Copy)]
pub struct Held {
    pub value: Value,
    pub half: Half,
    /// True if it is nowhere else, and so must be spilled before the register is used again.
    pub is_only_copy: bool,
}

#[derive(Default)]
pub struct Registers {
    /// By [`Sort`] and number.
    holding: [[Option<Held>; FIRST_SCRATCH as usize]; 2],
    /// By sort, the mask of the registers that the current operation has been given.
    taken: [u32; 2],
    /// The indices of the operations that have yet to read each value, with the next one last.
    uses: FxHashMap<Value, SmallVec<[u32; 4]>>,
    /// The cells of what has been put aside.
    pub spilled: FxHashMap<(Value, Half), Cell>,
}

impl Registers {
    /// Starts on a list of operations, with every register empty.
    pub fn start(&mut self, ops: &[Op]) {
        for (index, op) in ops.iter().enumerate().rev() {
            op.for_each_source(|value| self.uses.entry(value).or_default().push(index as u32));
        }
    }

    /// Ends an operation, and frees the registers of the values that it was the last to read.
    pub fn finish(&mut self, op: &Op) {
        self.taken = [0; 2];
        op.for_each_source(|value| self.pass_use(value));
    }

    pub fn define(&mut self, sort: Sort, register: u8, held: Held) {
        self.holding[sort as usize][usize::from(register)] = Some(held);
    }

    /// Finds half of a value in a register, and keeps it there for the current operation.
    pub fn pin(&mut self, sort: Sort, value: Value, half: Half) -> Option<u8> {
        let is_it =
            |held: &Option<Held>| held.is_some_and(|it| it.value == value && it.half == half);
        let register = self.holding[sort as usize].iter().position(is_it)?;
        self.taken[sort as usize] |= 1 << register;
        Some(register as u8)
    }

    /// Takes a register for the current operation. Also gives what it held, if anything.
    pub fn take(&mut self, sort: Sort) -> (u8, Option<Held>) {
        let holding = &self.holding[sort as usize];
        let taken = self.taken[sort as usize];
        let open = || numbers(sort).filter(|register| taken >> register & 1 == 0);
        let distance = |&register: &usize| {
            let next_use = holding[register].and_then(|held| self.uses.get(&held.value)?.last());
            next_use.copied().unwrap_or(u32::MAX)
        };
        let empty = open().find(|&register| holding[register].is_none());
        let chosen = empty.or_else(|| open().max_by_key(distance));
        let chosen = chosen.expect("no operation takes all the registers");
        self.taken[sort as usize] |= 1 << chosen;
        (chosen as u8, self.holding[sort as usize][chosen].take())
    }

    /// How many reads of a value are to come, with those of the current operation.
    pub fn uses_left(&self, value: Value) -> usize {
        self.uses.get(&value).map_or(0, SmallVec::len)
    }

    /// Each register of a sort that holds something.
    pub fn held(&self, sort: Sort) -> impl Iterator<Item = (u8, Held)> + use<> {
        let numbered = (0..).zip(self.holding[sort as usize]);
        numbered.filter_map(|(register, held)| Some((register, held?)))
    }

    /// Notes that all the registers have been overwritten.
    pub fn forget_all(&mut self) {
        self.holding = Default::default();
    }

    fn pass_use(&mut self, value: Value) {
        let Some(uses) = self.uses.get_mut(&value) else {
            return;
        };
        let was_last = uses.pop().is_some() && uses.is_empty();
        if was_last {
            for sort in [Sort::Word, Sort::Bit] {
                for held in &mut self.holding[sort as usize][numbers(sort)] {
                    held.take_if(|held| held.value == value);
                }
            }
        }
    }
}

/// The registers that can be given out.
fn numbers(sort: Sort) -> Range<usize> {
    match sort {
        Sort::Word => 0..FIRST_SCRATCH.into(),
        Sort::Bit => 1..SCRATCH_MASK.into(),
    }
}
