//! Basic blocks: runs of instructions that control enters only at the top, and leaves only at the bottom.

use std::ops::Range;

use crate::Routine;

pub struct Block {
    pub instructions: Range<usize>,
    /// The first instruction of each block that may come next.
    pub successors: Vec<usize>,
    /// Whether control may also go to code that is not here.
    pub escapes: bool,
}

impl Routine<'_> {
    pub fn blocks(&self) -> Vec<Block> {
        let (successors, is_entered, length) =
            (self.graph.successors(), self.graph.entered(), self.unpadded_length());
        let jumps = |index: usize| successors[index][..] != [index + 1] || self.graph.escapes[index];
        let mut blocks = Vec::<Block>::new();
        for index in (0..length).filter(|&index| index + 1 == length || is_entered[index + 1] || jumps(index))
        {
            blocks.push(Block {
                instructions: blocks.last().map_or(0, |last| last.instructions.end)..index + 1,
                successors: successors[index].iter().copied().filter(|&next| next < length).collect(),
                escapes: self.graph.escapes[index],
            });
        }
        blocks
    }
}
