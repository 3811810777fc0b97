//! The last stage: runs both programs from one start on the reference evaluator. Only what differs
//! there is a counterexample.
//!
//! | Files | Their job |
//! |---|---|
//! | `refuter`, `shrink` | Starts from values under which a claim fails |
//! | `trial` | Starts from random testing |
//! | `replay`, `record` | Run both programs, and keep what they did |
//! | `locate`, `races`, `machine` | Judge whether a difference counts |
//! | `describe`, `trace`, `difference` | Show it |

mod describe;
pub mod difference;
mod locate;
mod machine;
mod races;
mod record;
pub mod refuter;
mod replay;
mod shrink;
mod trace;
pub mod trial;
