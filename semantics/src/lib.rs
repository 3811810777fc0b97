//! The reference evaluator: a slow, plain interpreter of behaviours, which is easy to trust.
//!
//! It keeps each thread apart, and computes each term in each lane with nothing specialised.
//! `docs/execution.md` states the rules that it and the simulator both follow.

mod barrier;
mod block;
pub mod block_product;
mod evaluate;
pub mod float;
mod grid;
mod inspect;
mod lanes;
mod run;
mod schedule;
pub mod step;
mod taint;
mod warp;

pub use block::Departure;
pub use evaluate::Change;
pub use grid::{run, run_departing, run_observed};
pub use inspect::{evaluate_clauses, evaluate_clauses_on, evaluate_once};
pub use run::Observed;
pub use taint::Taint;
