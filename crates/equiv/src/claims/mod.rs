//! The third stage: the verification conditions. `problem.rs` gathers them from the other files.

pub mod builder;
pub mod claim;
mod cover;
mod ends;
pub mod given;
pub mod launch;
mod memory;
mod pairing;
pub mod problem;
pub mod safety;
