//! Gives out the cells of a context while code is generated, by bump allocation.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;

use super::group::Group;
use super::layout::{CELL, Cell, Eight, Header, Line};

/// The cells as one piece of code sees them.
pub struct Cells {
    shared: Arc<SharedCells>,
    /// The constants that it has asked for before, which need no lock.
    constants: FxHashMap<u32, Cell>,
    /// How many scratch cells the current segment has.
    scratch: i32,
    /// The most that any segment has had.
    max_scratch: i32,
}

/// What the threads that compile a program's pieces build together.
pub struct SharedCells(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// The header, and the cells above it.
    lasting: Vec<Eight>,
    vectors: FxHashMap<[u32; 8], Cell>,
    tables: FxHashMap<[u32; 16], Cell>,
    max_scratch: i32,
    groups: Vec<Group>,
}

/// What a context starts as.
pub struct Template {
    pub lines: Vec<Line>,
    /// The index of the header's first cell.
    pub header: usize,
}

impl Cells {
    pub fn new(shared: Arc<SharedCells>) -> Cells {
        Cells {
            shared,
            constants: FxHashMap::default(),
            scratch: 0,
            max_scratch: 0,
        }
    }

    /// Gives the first of some cells that start as zeros, and keep their values between calls.
    pub fn lasting(&mut self, count: usize) -> Cell {
        let lasting = &mut self.shared.lock().lasting;
        let first = lasting.len();
        lasting.resize(first + count, Eight::zeroed());
        first as i32 * CELL
    }

    /// Sets the first two words that a lasting cell starts with.
    pub fn set(&mut self, cell: Cell, words: [u32; 2]) {
        self.shared.lock().lasting[(cell / CELL) as usize].0[..2].copy_from_slice(&words);
    }

    /// A cell that always holds these words.
    pub fn vector(&mut self, words: [u32; 8]) -> Cell {
        self.shared.vector(words)
    }

    /// A cell that always holds this word in each lane.
    pub fn constant(&mut self, word: u32) -> Cell {
        let known = self.constants.entry(word);
        *known.or_insert_with(|| self.shared.vector([word; 8]))
    }

    /// A line that always holds these words.
    pub fn table(&mut self, words: [u32; 16]) -> Cell {
        let Contents {
            lasting, tables, ..
        } = &mut *self.shared.lock();
        *tables.entry(words).or_insert_with(|| {
            let first = lasting.len().next_multiple_of(2);
            lasting.resize(first, Eight::zeroed());
            lasting.extend(bytemuck::cast::<_, [Eight; 2]>(words));
            first as i32 * CELL
        })
    }

    /// Gives the index by which the slow path finds a group.
    pub fn add_group(&mut self, group: Group) -> i32 {
        let groups = &mut self.shared.lock().groups;
        groups.push(group);
        groups.len() as i32 - 1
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

    /// Asks for the scratch cells that the piece needs.
    pub fn finish(self) {
        let mut contents = self.shared.lock();
        contents.max_scratch = contents.max_scratch.max(self.max_scratch);
    }
}

impl SharedCells {
    pub fn new() -> SharedCells {
        SharedCells(Mutex::new(Contents {
            lasting: bytemuck::cast_slice(&[Header::new()]).to_vec(),
            ..Contents::default()
        }))
    }

    /// All the pieces must be finished. It also gives the groups, by their indices.
    pub fn finish(&self) -> (Template, Vec<Group>) {
        let contents = std::mem::take(&mut *self.lock());
        let header = (contents.max_scratch as usize).next_multiple_of(2);
        let mut lines = vec![Line::zeroed(); (header + contents.lasting.len()).div_ceil(2)];
        let cells: &mut [Eight] = bytemuck::cast_slice_mut(&mut lines);
        cells[header..][..contents.lasting.len()].copy_from_slice(&contents.lasting);
        (Template { lines, header }, contents.groups)
    }

    fn vector(&self, words: [u32; 8]) -> Cell {
        let Contents {
            lasting, vectors, ..
        } = &mut *self.lock();
        *vectors.entry(words).or_insert_with(|| {
            lasting.push(Eight(words));
            (lasting.len() as i32 - 1) * CELL
        })
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
