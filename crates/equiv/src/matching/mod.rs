//! Puts the following program's values in the terms of the leading one, as it runs. This is SAT
//! sweeping: a value that test values cannot tell from one of the leader's is proved equal to it on
//! its path, and is then replaced. Later proofs see only what has happened since.
//!
//! | Files | Their job |
//! |---|---|
//! | `index`, `matcher` | Find the leader's value that a value equals |
//! | `choose` | Makes the source's open choices as the compiler seems to have made them |
//! | `lemmas`, `expand` | Write an operation of the source as the sequence that compilers make of it |

mod choose;
mod expand;
mod index;
pub mod lemmas;
pub mod matcher;
