//! What code does without running it: control flow, liveness, hazards and scheduling.
//!
//! Reads, writes and latencies all come from the spec. `docs/tuning.md` describes the model.

mod control;
mod graph;
pub mod hazards;
mod machine;
mod routine;
mod usage;

pub use control::Control;
pub use machine::{Machine, Register};
pub use routine::{Op, Routine};
pub use usage::{Access, Usage};
