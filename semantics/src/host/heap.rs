//! The device's `malloc` and `free`. The books are kept outside the heap, where no kernel can spoil them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ALIGNMENT: u64 = 16;

#[derive(Default)]
pub struct Heap {
    /// Sizes, by address.
    used: BTreeMap<u64, u64>,
    gaps: BTreeMap<u64, u64>,
    /// The same gaps, as size and address.
    by_size: BTreeSet<(u64, u64)>,
}

impl Heap {
    pub fn new(addresses: Range<u64>) -> Heap {
        let mut heap = Heap::default();
        heap.add_gap(addresses.start, addresses.end - addresses.start);
        heap
    }

    /// Takes from the smallest gap that is large enough.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let size = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let &(room, address) = self.by_size.range((size, 0)..).next()?;
        self.take_gap(address);
        self.add_gap(address + size, room - size);
        self.used.insert(address, size);
        Some(address)
    }

    /// False if nothing is allocated at the address.
    pub fn free(&mut self, address: u64) -> bool {
        let Some(size) = self.used.remove(&address) else { return false };
        let before = self.gaps.range(..address).next_back().filter(|&(start, size)| start + size == address);
        let start = before.map_or(address, |(&start, _)| start);
        let size = self.take_gap(start) + size + self.take_gap(address + size);
        self.add_gap(start, size);
        true
    }

    fn add_gap(&mut self, address: u64, size: u64) {
        if size != 0 {
            self.gaps.insert(address, size);
            self.by_size.insert((size, address));
        }
    }

    /// Gives the size of the gap that started there, or zero.
    fn take_gap(&mut self, address: u64) -> u64 {
        let size = self.gaps.remove(&address).unwrap_or(0);
        self.by_size.remove(&(size, address));
        size
    }
}
