//! A just-in-time compiler from micro-operations to x86-64, with AVX-512 or with AVX2 and FMA.
//!
//! Straight code is joined into *segments*, whose values stay in vector registers. Branches, exits
//! and most divergence stay inside the generated code. For anything else the code returns, and the
//! interpreter goes on.
//!
//! `pieces.rs` cuts up the program, `flow.rs` walks a piece, `segment/` joins instructions,
//! `plan.rs` orders a segment's work, and `body.rs` has a back end emit it. `control.rs` emits what
//! lies between segments, and `context.rs` calls the result.

#![expect(
    clippy::useless_conversion,
    reason = "`dynasm!` converts every register number"
)]

#[macro_use]
mod macros;

mod avx2;
mod avx512;
mod body;
mod cells;
mod compiled;
mod context;
mod control;
mod divergence;
mod emitter;
mod flow;
mod group;
mod layout;
mod pieces;
mod plan;
mod registers;
mod relay;
mod request;
mod segment;
mod slow;
mod targets;
mod update;

pub use compiled::Native;
pub use context::Context;
pub use pieces::{Compiled, Compiling};
