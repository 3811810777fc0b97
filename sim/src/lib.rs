//! The fast simulator. Each instruction's behaviour is specialised once and lowered to micro-operations
//! on 32-lane words. These are interpreted, or in a long run compiled for the host's vector unit.
//!
//! It shares no arithmetic and no scheduling with the reference evaluator, only the launch and state types.

mod barrier;
mod block;
mod frame;
mod grid;
pub mod inject;
mod interpret;
mod liveness;
mod lower;
mod memory;
#[cfg_attr(not(target_arch = "x86_64"), path = "native/absent.rs")]
mod native;
mod ops;
mod schedule;
mod stack;
mod threads;
mod turn;
mod warp;
mod watch;

use std::num::NonZero;

pub use grid::run;
pub use interpret::softfloat;
pub use watch::{Event, Focus, Watch};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Host threads. With one, a run is deterministic even if the kernel has races.
    pub threads: NonZero<usize>,
    pub engine: Engine,
    pub watch: Watch<'a>,
}

/// Every engine gives the same results. One that the host lacks gives way to the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Engine {
    /// Interprets in plain Rust.
    Portable,
    /// Interprets with AVX2 and FMA.
    Vector,
    /// Compiles the kernel before it starts.
    Compiled,
    /// Compiles the kernel once the run is long enough to repay that.
    #[default]
    Fastest,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options { threads: NonZero::<usize>::MIN, engine: Engine::default(), watch: Watch::default() }
    }
}
