//! The fourth stage: proves the claims. `task.rs` has the order of the work.

mod abstraction;
mod prover;
mod round;
mod split;
pub mod task;
