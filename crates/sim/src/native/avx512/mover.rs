//! The kinds of routine that `lane_by_lane.rs` emits.

use super::registers::Half;

#[derive(Clone, Copy, PartialEq)]
pub enum Mover {
    /// Fills the window's first two vectors with a word for each lane.
    GatherWords,
    /// Does the same with two words for each lane of a half, side by side.
    GatherPairs(Half),
    /// Fills the whole window with four.
    GatherRows(Half),
    /// Fills the window's vectors with the first to the fourth of those.
    GatherQuads(Half),
    /// Stores the words that the window's vectors have for each lane of a half, side by side.
    ScatterQuads(Half),
    /// Stores elements of this size for the lanes in `edx`, from the lowest up. They lie side by
    /// side in the header's `staging`, where each takes at least a word.
    ScatterStaged(u32),
}
