//! The sanitizer: it sees every access of a launch, and finds races, uses of what was never
//! written, and misuse of the heap and of collectives.
//!
//! `docs/sanitizer.md` states its rules. `instruction.rs` follows one instruction, and hands its
//! accesses to `accesses.rs` and `unwritten.rs`. `sync.rs` has what orders threads.

mod accesses;
mod clock;
mod divergence;
mod events;
mod findings;
mod heap;
mod idioms;
mod instruction;
mod meetings;
mod neighbours;
mod races;
mod remarks;
mod runs;
mod sanitizer;
mod shadow;
mod survey;
mod sync;
mod taint;
mod unwritten;
mod variables;

pub use divergence::{Divergence, DivergenceChecker};
pub use instruction::Instruction;
pub use sanitizer::{Sanitizer, Seat, lock};
pub use survey::Survey;
