//! Memory in a theorem's clauses, where each space is a function from addresses to bytes.

use super::effect::Space;

/// What a theorem's [`Node::Apply`](super::Node::Apply) reads a byte of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recall {
    pub space: Space,
    /// True for memory as it is after the code, and false for before it.
    pub is_final: bool,
}

impl Recall {
    /// The number of the function that stands for it.
    pub fn function(self) -> usize {
        2 * self.space as usize + usize::from(self.is_final)
    }

    pub fn of_function(function: usize) -> Recall {
        Recall {
            space: Space::ALL[function / 2],
            is_final: function % 2 == 1,
        }
    }
}
