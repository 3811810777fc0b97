//! Answers small questions about a path while a program is being run on terms: whether a thread can
//! be on it, and whether two values are equal there.
//!
//! Test values say no quickly, and only the normal form or the solver says yes.
//!
//! | Files | Their job |
//! |---|---|
//! | `paths` | The facts so far, and whether a path is possible |
//! | `equality` | Whether two values are equal |
//! | `ballots` | What is true of every ballot |
//! | `witness` | One set of test values |
//! | `mutation` | Changes those, to tell two values apart |
//! | `window` | Which terms a query looks into |

mod ballots;
mod equality;
mod local;
mod mutation;
mod paths;
mod window;
pub mod witness;
mod zeros;

pub use paths::Oracle;
pub use window::{is_high_product, is_made_from, is_product, tests_arithmetic};
