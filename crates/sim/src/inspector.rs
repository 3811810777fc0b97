//! How compiled code shows the sanitizer an access, just before it makes it.

use crate::frame::Frame;
use crate::memory::Memory;

/// An instruction's one access. The frame holds its operands.
pub struct Inspection<'i, 'm> {
    pub pc: u32,
    /// The lanes that make it. There is at least one.
    pub mask: u32,
    pub frame: &'i Frame,
    pub memory: &'i Memory<'m>,
}

/// Returns true if the code may go on. Otherwise the interpreter runs the instruction.
pub type Inspector<'a> = &'a mut dyn FnMut(Inspection) -> bool;
