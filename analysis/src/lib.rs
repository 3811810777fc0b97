//! What code does without running it: control flow, liveness, hazards and scheduling.
//!
//! Reads, writes and latencies all come from the spec. `docs/tuning.md` describes the model.

mod blocks;
mod constants;
mod control;
mod costs;
mod graph;
pub mod hazards;
mod liveness;
mod machine;
mod routine;
mod schedule;
mod usage;

pub use blocks::Block;
pub use control::Control;
pub use liveness::Liveness;
pub use machine::{Machine, Register};
pub use routine::{Op, Routine};
pub use schedule::Planner;
pub use usage::{Access, Usage};
