//! `equiv` and `validate`: proves that one program may replace another, or finds a start from which
//! they differ.
//!
//! Both programs are run on terms, with paths merged. One of them leads, and each value of the other
//! is written in the leader's terms as soon as it is proved equal to one. So queries stay small
//! however long the code is. `pipeline.rs` calls the stages in order:
//!
//! | Stage | Its job |
//! |---|---|
//! | `setup` | What each program starts from, and its loops and calls |
//! | `execute` | Runs each program on terms, and pairs their events |
//! | `loops` | Takes both through one typical round of a loop, or unrolls it |
//! | `matching` | Finds the leader's term for a value, and makes the choices that PTX leaves open |
//! | `oracle` | Answers small questions during a run: is a path possible, are two values equal |
//! | `claims` | What is left to hold for the two runs to agree |
//! | `sample` | Evaluates terms on test values |
//! | `decide` | Proves the claims |
//! | `refute` | Runs both programs on the reference evaluator, and judges a difference |
//!
//! `docs/equivalence.md` says what a proof accounts for, and what it assumes.

mod attempt;
mod claims;
mod decide;
mod execute;
mod finding;
mod loops;
mod matching;
mod oracle;
mod pipeline;
mod reason;
mod refute;
mod sample;
mod setup;
mod terms;

pub use finding::Finding;
pub use pipeline::Comparison;
pub use reason::{Obstacle, Reason, Unsettled};
pub use refute::difference::{Difference, Place, Step, Witness};
pub use setup::mode::{Location, Mode};
pub use setup::precondition::{LoopInvariant, Precondition};
pub use setup::program::Program;
