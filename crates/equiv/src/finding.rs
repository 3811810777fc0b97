//! What comes of a comparison.

use crate::reason::Reason;
use crate::refute::difference::Difference;

pub enum Finding {
    Proved {
        assumptions: Vec<String>,
        /// True if loops were proved for any number of rounds.
        by_induction: bool,
    },
    Refuted(Box<Difference>),
    /// They agree in every run whose loops keep to the bound, and nothing is known of the others.
    Bounded {
        rounds: u32,
        /// Why induction has failed.
        reason: Option<Reason>,
        assumptions: Vec<String>,
    },
    Undecided(Reason),
}
