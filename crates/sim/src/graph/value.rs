//! The operands and the nodes of a graph.

use crate::frame::{Frame, Location, Slot};
use crate::ops::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Constant(u32),
    /// A word of the frame.
    Word(Slot),
    /// A bit of the frame.
    Bit(Slot),
    /// Lanes that generated code has put aside, at this offset of its context.
    Cell(i32),
    /// The result of the node with this index.
    Computed(u32),
}

pub const ZERO: Value = Value::Constant(0);
pub const ONE: Value = Value::Constant(1);
pub const ONES: Value = Value::Constant(u32::MAX);
pub const FALSE: Value = Value::Bit(Frame::FALSE);
pub const TRUE: Value = Value::Bit(Frame::TRUE);

/// The top bit of a word.
pub const SIGN: u32 = 1 << 31;

/// An operation and its operands. Those that it does not take are zero.
pub type Node = (Kind, [Value; 3]);

impl Value {
    pub fn of_bool(is_true: bool) -> Value {
        if is_true { TRUE } else { FALSE }
    }
}

impl From<Location> for Value {
    fn from(location: Location) -> Value {
        match location {
            Location::Word(slot) => Value::Word(slot),
            Location::Bit(slot) => Value::Bit(slot),
        }
    }
}
