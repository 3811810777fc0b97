//! What a launch is, what comes of it, and the reference evaluator: slow, plain and easy to trust.
//!
//! `docs/execution.md` states the rules that this crate and the simulator both follow.

mod arguments;
mod barrier;
mod doubt;
mod evaluate;
pub mod float;
mod host;
mod inspect;
mod launch;
mod mapping;
mod memory;
mod report;
mod run;
pub mod step;
mod values;
mod warp;

pub use arguments::{Argument, Bound, bind, find_variable};
pub use doubt::Doubt;
pub use host::{Host, Reader};
pub use inspect::{evaluate_clauses, evaluate_once};
pub use launch::{Launch, Registers};
pub use mapping::Mapping;
pub use memory::{Buffer, Global};
pub use report::{Counts, Fault, FaultKind, Report, Site, Statistics, Stop, Unsupported};
pub use run::{Change, Observed, run, run_observed};
