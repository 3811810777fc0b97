//! Gives out the cells of a context while code is generated, by bump allocation.

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;

use super::layout::{CELL, Cell, Eight, Header, Line};

pub struct Cells {
    /// The header, and the cells above it.
    lasting: Vec<Eight>,
    constants: FxHashMap<[u32; 8], Cell>,
    tables: FxHashMap<[u32; 16], Cell>,
    /// How many scratch cells the current segment has.
    scratch: i32,
    /// The most that any segment has had.
    max_scratch: i32,
}

/// What a context starts as.
pub struct Template {
    pub lines: Vec<Line>,
    /// The index of the header's first cell.
    pub header: usize,
}

impl Cells {
    pub fn new() -> Cells {
        Cells {
            lasting: bytemuck::cast_slice(&[Header::new()]).to_vec(),
            constants: FxHashMap::default(),
            tables: FxHashMap::default(),
            scratch: 0,
            max_scratch: 0,
        }
    }

    /// Gives the first of some cells that start as zeros, and keep their values between calls.
    pub fn lasting(&mut self, count: usize) -> Cell {
        let first = self.lasting.len();
        self.lasting.resize(first + count, Eight::zeroed());
        first as i32 * CELL
    }

    /// Sets the first two words that a lasting cell starts with.
    pub fn set(&mut self, cell: Cell, words: [u32; 2]) {
        self.lasting[(cell / CELL) as usize].0[..2].copy_from_slice(&words);
    }

    /// A cell that always holds these words.
    pub fn vector(&mut self, words: [u32; 8]) -> Cell {
        *self.constants.entry(words).or_insert_with(|| {
            let cell = self.lasting.len() as i32 * CELL;
            self.lasting.push(Eight(words));
            cell
        })
    }

    /// A cell that always holds this word in each lane.
    pub fn constant(&mut self, word: u32) -> Cell {
        self.vector([word; 8])
    }

    /// A line that always holds these words.
    pub fn table(&mut self, words: [u32; 16]) -> Cell {
        *self.tables.entry(words).or_insert_with(|| {
            let first = self.lasting.len().next_multiple_of(2);
            self.lasting.resize(first, Eight::zeroed());
            self.lasting.extend(bytemuck::cast::<_, [Eight; 2]>(words));
            first as i32 * CELL
        })
    }

    /// Gives the first of some cells that last until the next segment starts. Several start a line.
    pub fn scratch(&mut self, count: usize) -> Cell {
        self.scratch += count as i32;
        if count > 1 {
            self.scratch += self.scratch % 2;
        }
        self.max_scratch = self.max_scratch.max(self.scratch);
        -self.scratch * CELL
    }

    pub fn start_segment(&mut self) {
        self.scratch = 0;
    }

    pub fn finish(self) -> Template {
        let header = (self.max_scratch as usize).next_multiple_of(2);
        let mut lines = vec![Line::zeroed(); (header + self.lasting.len()).div_ceil(2)];
        let cells: &mut [Eight] = bytemuck::cast_slice_mut(&mut lines);
        cells[header..][..self.lasting.len()].copy_from_slice(&self.lasting);
        Template { lines, header }
    }
}
