//! Which immediates are offsets into the code: function pointers, return offsets, and the two from
//! which a return address is worked out with the program counter.
//!
//! Nothing in a cubin marks them, and a plain number may have the same value. The compiler only
//! ever moves such an offset into a register, so each move of a fitting value is judged by what the
//! value is then used for.

mod called;
mod judge;
mod moves;
mod trace;
mod wanted;

pub use called::called_constants;
pub use moves::code_addresses;
