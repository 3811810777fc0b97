//! Everything that talks to z3: the solver, the properties of a spec's forms, and its theorems.
//!
//! Only `unsat` proves. A model is a candidate until it has been replayed on the codec or the
//! reference evaluator. `docs/proofs.md` lists what the proofs trust.
//!
//! | Modules | Their job |
//! |---|---|
//! | `obligation`, `discharge` | List what has to be proved, and prove it on several threads |
//! | `encoding`, `text`, `behaviour`, `theorem` | Turn each kind of obligation into goals |
//! | `strategy`, `integer` | Decide a goal that is too hard for bit-blasting alone |
//! | `solver`, `session`, `smt`, `z3` | Put a goal to z3 |
//! | `blast` | Answers a small goal without z3, for the comparison of programs |
//! | `inputs` | Ask z3 for test inputs |

mod behaviour;
mod blast;
mod discharge;
mod encoding;
pub mod inputs;
pub mod integer;
mod model;
mod obligation;
mod parts;
mod session;
mod smt;
mod solver;
mod strategy;
mod symbolic;
#[cfg(test)]
mod testing;
mod text;
mod theorem;
mod verdict;
mod z3;

pub use discharge::{STACK_BYTES, discharge};
pub use model::{Model, float_value};
pub use obligation::{Obligation, Property, form_obligations, theorem_obligations};
pub use session::{Options, Session, Transcript};
pub use smt::Floats;
pub use solver::Solver;
pub use strategy::{corner_value, is_nonlinear};
pub use verdict::{Counterexample, Reason, Verdict};
pub use z3::{Failure, Z3};
