//! Joins instructions into one graph, by symbolic execution of their routines.
//!
//! Lanes see each other only through memory, gathers, ballots and the warp's own registers. Where
//! the code runs a quarter of the warp at a time, a segment ends before any of those would see
//! another quarter too early or too late. A method here gives `None` where that would happen.
//!
//! Code for a whole warp also takes instructions that it can run only in the usual case. Such an
//! instruction starts a segment, so that the interpreter finds the frame up to date.

mod accesses;
mod joining;
mod rows;

pub use joining::{Prelude, RUNNING, Segment, Timed};
