//! Shadow memory: for each piece of a memory, its last ordinary store and the accesses since.
//!
//! A page's pieces are as large as the smallest access that the page has had. So words cost twice
//! their size. Single bytes would cost eight times, so their older pages are run-length encoded.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use sassure_lang::ir::LANES;

use super::events::{EventId, Events, ID_BITS};

const PAGE_BITS: u32 = 8;
pub const PAGE_BYTES: u64 = 1 << PAGE_BITS;
const TABLE_BITS: u32 = 7;
const LANE_BITS: u32 = 5;
/// So many pages of single bytes are kept ready for use.
const MAX_UNPACKED: usize = 1 << 10;
/// A page that has been unpacked this often is in constant use, and stays so.
const MAX_PACKINGS: u8 = 16;
/// Below this many events, none is worth collecting.
const MIN_EVENTS: usize = 1 << 14;
/// More than one instruction can add.
const EVENTS_IN_RESERVE: usize = 1 << 21;

pub struct Shadow {
    pub events: Events,
    pub pages: Pages,
    /// The count of events at which the unused ones are next dropped.
    collect_at: usize,
}

/// A page table of two levels.
#[derive(Default)]
pub struct Pages {
    tables: Vec<Vec<Page>>,
    /// By the high bits of an address.
    indices: FxHashMap<u64, usize>,
    last: Option<(u64, usize)>,
    count: usize,
    /// The pages of single bytes that are not packed, oldest first, by their table and place.
    unpacked: VecDeque<(usize, usize)>,
}

#[derive(Clone, Default)]
pub struct Page {
    /// A cell is for two to the power of this many bytes.
    piece_bits: u32,
    packings: u8,
    cells: Box<[Cell]>,
    /// They stand for the cells while the page is packed.
    runs: Box<[Run]>,
}

/// Cells with the same events, whose lanes go up in equal steps.
#[derive(Clone)]
struct Run {
    first: Cell,
    step: u64,
    count: u64,
}

/// A [`Store`] and a [`Since`], packed.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cell(u64);

#[derive(Clone, Copy)]
pub struct Store {
    pub event: EventId,
    /// `None` if several lanes stored the same.
    pub lane: Option<usize>,
}

/// The reads and the strong accesses since the last store.
#[derive(Clone, Copy)]
pub struct Since {
    pub events: EventId,
    /// Two lanes that made the first event, or the same one twice.
    pub lanes: [usize; 2],
}

/// What becomes of each cell that has certain events, whatever its lanes are.
#[derive(Clone, Copy)]
pub struct Shortcut {
    events: Cell,
    kept: u64,
    set: u64,
    /// A one at the start of each field that gets the lane.
    lane_fields: u64,
}

impl Shortcut {
    /// It is for no cell.
    pub const NONE: Shortcut = Shortcut {
        events: Cell(u64::MAX),
        kept: u64::MAX,
        set: 0,
        lane_fields: 0,
    };

    #[inline(always)]
    pub fn to_keep(like: Cell) -> Shortcut {
        Shortcut {
            events: like.events(),
            ..Shortcut::NONE
        }
    }

    #[inline(always)]
    pub fn to_store(like: Cell, event: EventId) -> Shortcut {
        Shortcut {
            events: like.events(),
            kept: 0,
            set: event.into(),
            lane_fields: 1 << ID_BITS,
        }
    }

    /// The list's first event is the new one.
    #[inline(always)]
    pub fn to_list(like: Cell, list: EventId) -> Shortcut {
        Shortcut {
            events: like.events(),
            kept: (1 << Cell::STORE_BITS) - 1,
            set: u64::from(list) << Cell::STORE_BITS,
            lane_fields: (1 << LANE_BITS | 1) << (Cell::STORE_BITS + ID_BITS),
        }
    }

    #[inline(always)]
    pub fn is_for(self, cell: Cell) -> bool {
        cell.events() == self.events
    }

    #[inline(always)]
    pub fn is_for_all(self, cells: &[Cell]) -> bool {
        let differences = cells
            .iter()
            .fold(0, |any, cell| any | cell.0 ^ self.events.0);
        self.events != Shortcut::NONE.events && Cell(differences).events() == Cell(0)
    }

    /// True if it is for this cell, or for one that differs only in its store.
    #[inline(always)]
    pub fn is_for_list_of(self, cell: Cell) -> bool {
        cell.since().events == self.events.since().events
    }

    #[inline(always)]
    pub fn retarget(&mut self, like: Cell) {
        self.events = like.events();
    }

    /// The cells are those of lanes from `lane` on, each of which has two to the power of `spread`.
    #[inline(always)]
    pub fn apply_after_first(self, cells: &mut [Cell], lane: usize, spread: u32) {
        if spread != 0 {
            for (place, cell) in cells.iter_mut().enumerate().skip(1) {
                *cell = self.apply(*cell, Some(lane + (place >> spread)));
            }
            return;
        }
        // With no shift and no product, this loop is vectorised.
        let mut set = self.set | (lane as u64 * self.lane_fields);
        for cell in &mut cells[1..] {
            set += self.lane_fields;
            cell.0 = cell.0 & self.kept | set;
        }
    }

    /// Only a store can have no lane.
    #[inline(always)]
    pub fn apply(self, cell: Cell, lane: Option<usize>) -> Cell {
        let lane = lane.map_or(1 << LANE_BITS, |lane| lane as u64);
        Cell(cell.0 & self.kept | self.set | (lane * self.lane_fields))
    }
}

impl Cell {
    const STORE_BITS: u32 = ID_BITS + LANE_BITS + 1;

    #[inline(always)]
    pub fn of_store(store: Store) -> Cell {
        let lane = store.lane.map_or(1 << LANE_BITS, |lane| lane as u64);
        Cell(lane << ID_BITS | u64::from(store.event))
    }

    #[inline(always)]
    pub fn with(self, since: Since) -> Cell {
        let lanes = (since.lanes[1] << LANE_BITS | since.lanes[0]) as u64;
        let packed = lanes << ID_BITS | u64::from(since.events);
        Cell(packed << Cell::STORE_BITS | self.field(0, Cell::STORE_BITS))
    }

    #[inline(always)]
    pub fn store(self) -> Store {
        let lane = self.field(ID_BITS, LANE_BITS + 1) as usize;
        Store {
            event: self.field(0, ID_BITS) as EventId,
            lane: (lane >> LANE_BITS == 0).then_some(lane),
        }
    }

    #[inline(always)]
    pub fn since(self) -> Since {
        let lane = |index| self.field(Cell::STORE_BITS + ID_BITS + index * LANE_BITS, LANE_BITS);
        Since {
            events: self.field(Cell::STORE_BITS, ID_BITS) as EventId,
            lanes: [lane(0) as usize, lane(1) as usize],
        }
    }

    /// The cell with no lanes in it.
    #[inline(always)]
    pub fn events(self) -> Cell {
        const ID: u64 = (1 << ID_BITS) - 1;
        Cell(self.0 & (ID << Cell::STORE_BITS | ID))
    }

    #[inline(always)]
    fn field(self, start: u32, width: u32) -> u64 {
        self.0 >> start & ((1 << width) - 1)
    }
}

impl Pages {
    /// The page that has an address, with cells fine enough for accesses of this size.
    #[inline(always)]
    pub fn page(&mut self, address: u64, bytes: u32) -> &mut Page {
        let key = address >> (PAGE_BITS + TABLE_BITS);
        let index = match self.last {
            Some((last, index)) if last == key => index,
            _ => self.table(key),
        };
        let place = (address >> PAGE_BITS) as usize % (1 << TABLE_BITS);
        let page = &self.tables[index][place];
        if page.cells.is_empty() || bytes >> page.piece_bits == 0 {
            self.prepare(index, place, bytes);
        }
        &mut self.tables[index][place]
    }

    /// Brings cells and their lists into the host's cache. These loads overlap, as those of a visit
    /// cannot.
    #[inline(never)]
    pub fn prefetch(&self, events: &Events, addresses: impl Iterator<Item = u64>) {
        let cells = addresses.filter_map(|address| {
            let table = *self.indices.get(&(address >> (PAGE_BITS + TABLE_BITS)))?;
            let page = &self.tables[table][(address >> PAGE_BITS) as usize % (1 << TABLE_BITS)];
            page.cells
                .get((address as usize % (1 << PAGE_BITS)) >> page.piece_bits)
        });
        let mut places = [&Cell(0); LANES];
        for (place, cell) in places.iter_mut().zip(cells) {
            *place = cell;
        }
        let lists = places.map(|cell| cell.since().events);
        std::hint::black_box(lists.map(|list| events.get(list).classes));
    }

    #[inline(never)]
    fn prepare(&mut self, table: usize, place: usize, bytes: u32) {
        let page = &mut self.tables[table][place];
        if page.runs.is_empty() {
            self.count += usize::from(page.cells.is_empty());
            page.refine(bytes.ilog2());
        } else {
            page.unpack();
        }
        if page.piece_bits == 0 && page.packings < MAX_PACKINGS {
            self.unpacked.push_back((table, place));
        }
        if self.unpacked.len() > MAX_UNPACKED
            && let Some((table, place)) = self.unpacked.pop_front()
        {
            self.tables[table][place].pack();
        }
    }

    #[inline(never)]
    fn table(&mut self, key: u64) -> usize {
        let index = *self.indices.entry(key).or_insert_with(|| {
            self.tables.push(vec![Page::default(); 1 << TABLE_BITS]);
            self.tables.len() - 1
        });
        self.last = Some((key, index));
        index
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Cell> {
        let pages = self.tables.iter_mut().flatten();
        pages.flat_map(|page| {
            let firsts = page.runs.iter_mut().map(|run| &mut run.first);
            page.cells.iter_mut().chain(firsts)
        })
    }
}

impl Page {
    #[inline(always)]
    pub fn is_same(a: u64, b: u64) -> bool {
        (a ^ b) >> PAGE_BITS == 0
    }

    /// The cells of some bytes, which start and end where cells do.
    #[inline(always)]
    pub fn cells(&mut self, address: u64, bytes: u32) -> &mut [Cell] {
        let first = (address as usize % (1 << PAGE_BITS)) >> self.piece_bits;
        &mut self.cells[first..first + (bytes >> self.piece_bits) as usize]
    }

    /// An access of this size has two to the power of this many cells.
    #[inline(always)]
    pub fn spread(&self, bytes: u32) -> u32 {
        bytes.trailing_zeros() - self.piece_bits
    }

    /// Leaves the page as it is, if its runs would be no smaller.
    fn pack(&mut self) {
        let mut runs: Vec<Run> = Vec::new();
        for &cell in &self.cells {
            match runs
                .last_mut()
                .filter(|run| run.first.events() == cell.events())
            {
                Some(run) if run.count == 1 => {
                    run.step = cell.0.wrapping_sub(run.first.0);
                    run.count = 2;
                }
                Some(run) if run.cell(run.count) == cell => run.count += 1,
                _ => runs.push(Run {
                    first: cell,
                    step: 0,
                    count: 1,
                }),
            }
        }
        if size_of_val(&runs[..]) < size_of_val(&self.cells[..]) {
            self.runs = runs.into();
            self.cells = Box::default();
            self.packings += 1;
        }
    }

    fn unpack(&mut self) {
        let runs = std::mem::take(&mut self.runs);
        let cells = runs
            .iter()
            .flat_map(|run| (0..run.count).map(|index| run.cell(index)));
        self.cells = cells.collect();
    }

    fn refine(&mut self, piece_bits: u32) {
        let count = 1 << (PAGE_BITS - piece_bits);
        self.cells = if self.cells.is_empty() {
            vec![Cell::default(); count].into()
        } else {
            let split = self.piece_bits - piece_bits;
            (0..count).map(|index| self.cells[index >> split]).collect()
        };
        self.piece_bits = piece_bits;
    }
}

impl Run {
    fn cell(&self, index: u64) -> Cell {
        Cell(self.first.0.wrapping_add(self.step.wrapping_mul(index)))
    }
}

impl Shadow {
    pub fn new() -> Shadow {
        Shadow {
            events: Events::new(),
            pages: Pages::default(),
            collect_at: MIN_EVENTS,
        }
    }

    /// Forgets every access, and keeps the pages for the next block.
    pub fn clear(&mut self) {
        self.events.clear();
        for page in self.pages.tables.iter_mut().flatten() {
            page.cells.fill(Cell::default());
            page.runs = Box::default();
        }
    }

    /// Forgets the accesses to some bytes, which start and end at multiples of 16.
    pub fn forget(&mut self, addresses: std::ops::Range<u64>) {
        for address in addresses.step_by(16) {
            self.pages
                .page(address, 16)
                .cells(address, 16)
                .fill(Cell::default());
        }
    }

    /// Makes room for an instruction's events, by mark and compact. Returns false if there is none.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        self.events.len() < self.collect_at || self.collect()
    }

    fn collect(&mut self) -> bool {
        let mut is_marked = vec![false; self.events.len()];
        for cell in self.pages.all() {
            is_marked[cell.store().event as usize] = true;
            is_marked[cell.since().events as usize] = true;
        }
        let new_ids = self.events.compact(is_marked);
        for cell in self.pages.all() {
            let mut store = cell.store();
            let mut since = cell.since();
            store.event = new_ids[store.event as usize];
            since.events = new_ids[since.events as usize];
            *cell = Cell::of_store(store).with(since);
        }
        // A collection visits every cell, so it waits until the events have grown in proportion.
        let limit = (1 << ID_BITS) - EVENTS_IN_RESERVE;
        let wanted = MIN_EVENTS + 2 * self.events.len() + 8 * self.pages.count;
        self.collect_at = wanted.min(limit);
        self.events.len() + EVENTS_IN_RESERVE < limit
    }
}
