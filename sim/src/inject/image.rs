//! Copies of global memory, which share the pages that have not changed.

use std::sync::Arc;

use sassure_semantics::{Buffer, Global};

const PAGE_CELLS: usize = 256;

/// By buffer, its pages.
#[derive(Default)]
pub struct Image(Vec<Vec<Arc<[u128]>>>);

/// Sixteen bytes that are not as the image has them.
#[derive(Clone, Copy)]
pub struct Cell {
    pub buffer: usize,
    pub index: usize,
    pub address: u64,
    pub expected: u128,
    pub found: u128,
}

impl Image {
    /// Also gives how many bytes it does not share with the `earlier` one.
    pub fn new(global: &Global, earlier: &Image) -> (Image, usize) {
        let mut bytes = 0;
        let pages = |(number, buffer): (usize, &Buffer)| {
            let page = |first: usize| {
                let cells =
                    (first..buffer.cell_count().min(first + PAGE_CELLS)).map(|index| buffer.cell(index));
                let old = earlier.0.get(number).map(|pages| &pages[first / PAGE_CELLS]);
                let same = old.filter(|old| old.iter().copied().eq(cells.clone())).cloned();
                bytes += size_of::<Arc<[u128]>>() + if same.is_none() { 16 * cells.len() } else { 0 };
                same.unwrap_or_else(|| cells.collect())
            };
            (0..buffer.cell_count()).step_by(PAGE_CELLS).map(page).collect()
        };
        (Image(global.buffers().iter().enumerate().map(pages).collect()), bytes)
    }

    pub fn differences<'a>(&'a self, global: &'a Global) -> impl Iterator<Item = Cell> + 'a {
        global.buffers().iter().zip(&self.0).enumerate().flat_map(|(number, (buffer, pages))| {
            pages.iter().flat_map(|page| page.iter()).enumerate().filter_map(move |(index, &expected)| {
                let (found, address) = (buffer.cell(index), (buffer.address & !15) + 16 * index as u64);
                (found != expected).then_some(Cell { buffer: number, index, address, expected, found })
            })
        })
    }

    pub fn restore(&self, global: &Global) {
        self.differences(global)
            .for_each(|cell| global.buffers()[cell.buffer].set_cell(cell.index, cell.expected));
    }
}
