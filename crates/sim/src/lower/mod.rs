//! Lowers each instruction to a routine of micro-operations.
//!
//! The behaviour is partially evaluated for the instruction's fields and the launch's sizes. Its
//! terms become a graph on 32-bit limbs, and only the nodes that an effect needs are emitted.
//! Operations are fused by the shape of terms, never by mnemonic.

mod demand;
mod effects;
mod floats;
mod kernel;
mod layout;
mod limbs;
mod lowering;
mod marks;
mod repeat;
mod routine;
mod slots;
mod terms;

pub use kernel::KernelLowering;
pub use lowering::{Folding, Recipe};
