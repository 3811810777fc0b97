//! What goes into reading a line, and what comes out of it.

use std::ops::Range;

use sassure_lang::Field;
use sassure_lang::ir::Term;

use crate::codec::Instruction;

/// What a name in an operand's place stands for.
pub enum Symbol<'a> {
    /// A label, at this offset.
    Offset(u64),
    /// A theorem's parameter, with its index. Only the codec's reader of theorems gives one.
    Parameter(usize, &'a Field),
}

/// Looks up a name.
pub type Symbols<'a> = &'a dyn Fn(&str) -> Option<Symbol<'a>>;

/// A line that has been read.
pub struct Parsed {
    /// Fields that a parameter stands for hold their defaults, and their rules are not checked.
    pub instruction: Instruction,
    /// Each such field, and the index of its parameter.
    pub parameters: Vec<(usize, usize)>,
    /// True if its annotation names any control.
    pub is_scheduled: bool,
}

/// One reading of a text as one form, so far.
#[derive(Default)]
pub struct Reading {
    /// What each field has been given.
    pub values: Vec<Option<Assigned>>,
    /// Where the normalised text gives each field.
    pub columns: Vec<Option<Range<usize>>>,
    /// The `if`s and derived numbers of the syntax, and the value that the text gives each.
    pub conditions: Vec<(Term, u128)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Assigned {
    Value(u64),
    /// The theorem's parameter with this index.
    Parameter(usize),
}
