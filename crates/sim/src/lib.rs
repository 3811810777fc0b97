//! The fast simulator.
//!
//! Each instruction's behaviour is specialised once, and lowered to micro-operations on 32-lane
//! words. These are interpreted, or in a long run compiled for the host's vector unit. [`run`] runs
//! a whole launch, and [`stepping`] pauses, inspects and resumes one.
//!
//! It shares no arithmetic and no scheduling with the reference evaluator.

mod barrier;
mod block;
mod cache;
mod cluster;
mod compilation;
mod endless;
mod frame;
mod graph;
mod grid;
mod halt;
mod inspector;
mod interpret;
mod job;
mod lanes;
mod liveness;
mod lockstep;
mod lower;
mod memory;
#[cfg_attr(not(target_arch = "x86_64"), path = "native/absent.rs")]
mod native;
mod ops;
mod options;
mod program;
mod relay;
mod remark;
mod residents;
mod run;
mod runner;
mod sanitize;
mod schedule;
mod stack;
pub mod stepping;
mod threads;
mod turn;
mod vectors;
mod warp;
mod watch;

pub use cache::Cache;
pub use interpret::softfloat;
pub use options::{Engine, Event, Focus, Options, Watch};
pub use run::run;
