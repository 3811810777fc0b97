//! What code does without running it: control flow, liveness, hazards and scheduling.
//!
//! A [`Machine`] indexes an ISA, and a [`Routine`] is one function's code with its graph. Every
//! analysis starts from those. Reads, writes and latencies all come from the spec, and
//! `docs/tuning.md` describes the model.

mod addresses;
mod blocks;
mod cached;
mod constants;
mod control;
mod copies;
mod costs;
mod descriptors;
mod graph;
pub mod hazards;
mod liveness;
mod machine;
mod op;
mod operands;
pub mod quirks;
mod routine;
mod schedule;
mod timing;
mod usage;

pub use addresses::{called_constants, code_addresses};
pub use blocks::Block;
pub use control::Control;
pub use liveness::Liveness;
pub use machine::Machine;
pub use op::Op;
pub use routine::Routine;
pub use schedule::Planner;
pub use usage::{Access, Guard, Register, Usage};
