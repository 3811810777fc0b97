//! A group of accesses that differ only in their offsets, and so can share one bounds check.

use sassure_lang::ir::{LANES, Space};

use super::layout::{Cell, word_size};
use crate::program::Offset;
use crate::vectors::Vectors;

/// How many bytes ahead global memory is prefetched. The next warps mostly use what lies a little
/// further on, which the host cannot tell from so short a stream.
pub const LOOK_AHEAD: i32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Load,
    Store,
    FetchAdd,
    /// Each lane in turn loads, computes and stores. Only the interpreter is its slow path.
    Update,
    /// Loads 16 bytes for each of this many lanes, running or not, and leaves them in the cells as
    /// they lie in memory. Only the interpreter is its slow path.
    Rows(u32),
}

/// Only loads have more than one member.
#[derive(Clone)]
pub struct Group {
    pub transfer: Transfer,
    pub space: Space,
    /// The size of each access.
    pub bytes: u32,
    /// The lowest of the members' offsets.
    pub offset: Offset,
    pub members: Vec<Member>,
    /// Where its cache is. It is given out when the group is emitted.
    pub cache: Cell,
    /// A second cache, for generic addresses that lie in local memory.
    pub local_cache: Option<Cell>,
    /// The high word of every base, if the code does not hand that to the slow path.
    pub constant_high: Option<u32>,
    pub vectors: Vectors,
}

#[derive(Clone)]
pub struct Member {
    /// How far its offset is from the group's.
    pub distance: i32,
    /// Where the words that it moves are put aside, one after another.
    pub cells: Cell,
    pub pc: u32,
    /// Its position among the segment's accesses.
    pub order: usize,
}

/// One word of one member.
#[derive(Clone, Copy)]
pub struct GroupWord {
    /// How far it is on the host from the group's first word.
    pub distance: i32,
    pub cell: Cell,
}

impl Group {
    pub fn words_per_member(&self) -> usize {
        self.bytes.div_ceil(4) as usize
    }

    pub fn words(&self) -> impl Iterator<Item = GroupWord> {
        // In local memory, the other lanes' words lie between two words of one lane.
        let scale = if self.space == Space::Local {
            LANES as i32
        } else {
            1
        };
        self.members.iter().flat_map(move |member| {
            (0..self.words_per_member() as i32).map(move |word| GroupWord {
                distance: (member.distance + 4 * word) * scale,
                cell: member.cells + word * word_size(self.vectors),
            })
        })
    }

    /// True if other host threads may see the memory, so that a wide value must move whole.
    pub fn is_exposed(&self) -> bool {
        matches!(self.space, Space::Global | Space::Generic)
    }
}
