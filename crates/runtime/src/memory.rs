//! Global memory: separate buffers, with nothing between them.
//!
//! A buffer is an array of atomic 16-byte cells, so blocks on several host threads can share it and
//! even the widest access is never torn.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sassure_lang::Diagnostic;

use crate::cells::Cells;
use crate::written::Written;

const CELL_BYTES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Global {
    /// In order of address.
    buffers: Vec<Buffer>,
}

#[derive(Debug)]
pub struct Buffer {
    pub address: u64,
    pub size: u64,
    /// They start at the multiple of 16 that is at or below the address.
    cells: Cells,
    /// True if it is a device's, and outlives a launch.
    is_kept: bool,
    /// What has been written, unless it all counts as written.
    written: Option<Mutex<Written>>,
}

impl Global {
    /// Adds a small buffer where there is none yet.
    pub fn insert(&mut self, address: u64, bytes: &[u8]) {
        self.insert_padded(address, bytes, bytes.len() as u64)
            .expect("there is room for a small buffer");
    }

    /// Adds one of any size, with zeros after the bytes up to `size`.
    pub fn insert_padded(
        &mut self,
        address: u64,
        bytes: &[u8],
        size: u64,
    ) -> Result<(), Diagnostic> {
        let buffer = Buffer::new(address, bytes, size)?;
        let index = self
            .buffers
            .partition_point(|buffer| buffer.address < address);
        self.buffers.insert(index, buffer);
        Ok(())
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// A buffer that has some of these addresses, or that is empty and lies among them.
    pub fn overlapping(&self, addresses: Range<u64>) -> Option<&Buffer> {
        let before_end = self
            .buffers
            .partition_point(|buffer| buffer.address < addresses.end);
        let last = self.buffers[..before_end].last()?;
        (last.address + last.size.max(1) > addresses.start).then_some(last)
    }

    /// The buffer that holds all `size` bytes from `address`, and their offset in it.
    pub fn find(&self, address: u64, size: u64) -> Option<(&Buffer, usize)> {
        let at_or_below = self
            .buffers
            .partition_point(|buffer| buffer.address <= address);
        let buffer = self.buffers[..at_or_below].last()?;
        let offset = address - buffer.address;
        (offset.checked_add(size)? <= buffer.size).then_some((buffer, offset as usize))
    }

    /// Marks the buffer that starts here as one that outlives a launch.
    pub(crate) fn keep(&mut self, address: u64) {
        if let Some(index) = self.index_of(address) {
            self.buffers[index].is_kept = true;
        }
    }

    /// Makes the buffer that starts here count as not written.
    pub(crate) fn forget_contents(&mut self, address: u64) {
        if let Some(index) = self.index_of(address) {
            self.buffers[index].written = Some(Mutex::default());
        }
    }

    /// Takes out the buffer that starts here.
    pub(crate) fn remove(&mut self, address: u64) {
        if let Some(index) = self.index_of(address) {
            self.buffers.remove(index);
        }
    }

    /// Takes out the buffers that do not outlive a launch.
    pub(crate) fn take_unkept(&mut self) -> Global {
        let unkept = self.buffers.extract_if(.., |buffer| !buffer.is_kept);
        Global {
            buffers: unkept.collect(),
        }
    }

    /// Moves the buffer that starts here into a file, whose other users then share it.
    pub(crate) fn move_to_file(&mut self, address: u64, file: &File) -> Result<(), Diagnostic> {
        let index = self
            .index_of(address)
            .ok_or_else(|| Diagnostic::usage(format!("no buffer starts at {address:#x}")))?;
        let buffer = &mut self.buffers[index];
        let cells = Cells::in_file(file, buffer.cells.len())
            .map_err(|cause| Diagnostic::io(format!("cannot map a buffer's file: {cause}")))?;
        buffer.copy_cells_to(&cells);
        buffer.cells = cells;
        // What the file's other users write cannot be seen.
        buffer.written = None;
        Ok(())
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        self.buffers
            .binary_search_by_key(&address, |buffer| buffer.address)
            .ok()
    }
}

impl Buffer {
    /// Bytes past the end that no kernel can see, and that vector code may read and write.
    pub const SLACK: usize = 256;

    fn new(address: u64, bytes: &[u8], size: u64) -> Result<Buffer, Diagnostic> {
        let skew = address as usize % CELL_BYTES;
        let count = (skew + size as usize + Buffer::SLACK).div_ceil(CELL_BYTES);
        let cells = Cells::zeroed(count).map_err(|_| {
            Diagnostic::io(format!(
                "there is not enough memory for a buffer of {size} bytes"
            ))
        })?;
        let buffer = Buffer {
            address,
            size,
            cells,
            is_kept: false,
            written: None,
        };
        buffer.copy_in(0, &bytes[..bytes.len().min(size as usize)]);
        Ok(buffer)
    }

    /// True if it lies in a file, which another process may map and write.
    pub fn is_in_file(&self) -> bool {
        self.cells.is_in_file()
    }

    /// Reads 1 to 16 bytes, at an address that is a multiple of their number.
    #[inline]
    pub fn read(&self, offset: usize, bytes: u32) -> u128 {
        let offset = offset + self.skew();
        let cell = self.cells[offset / CELL_BYTES].load(Acquire);
        cell >> (offset % CELL_BYTES * 8) & low_bytes(bytes)
    }

    /// Writes 1 to 16 bytes, at an address that is a multiple of their number.
    #[inline]
    pub fn write(&self, offset: usize, bytes: u32, value: u128) {
        self.write_if(offset, bytes, value, |_| true);
    }

    /// Writes only if what is there passes the test, with nothing in between.
    #[inline]
    pub fn write_if(
        &self,
        offset: usize,
        bytes: u32,
        value: u128,
        test: impl Fn(u128) -> bool,
    ) -> bool {
        let offset = offset + self.skew();
        let shift = offset % CELL_BYTES * 8;
        let mask = low_bytes(bytes);
        let change = |old: u128| {
            test(old >> shift & mask).then_some(old & !(mask << shift) | value << shift)
        };
        self.cells[offset / CELL_BYTES]
            .fetch_update(AcqRel, Acquire, change)
            .is_ok()
    }

    /// Fills `room` with the bytes from `offset` on, which must all be in the buffer.
    pub fn copy_out(&self, offset: usize, room: &mut [u8]) {
        let (head, rest) = room.split_at_mut(self.before_next_cell(offset, room.len()));
        let (whole, tail) = rest.as_chunks_mut::<CELL_BYTES>();
        let first = (self.skew() + offset + head.len()) / CELL_BYTES;
        let tail_offset = offset + head.len() + whole.len() * CELL_BYTES;
        for (chunk, cell) in whole.iter_mut().zip(&self.cells[first..]) {
            *chunk = cell.load(Acquire).to_le_bytes();
        }
        for (at, byte) in (offset..).zip(head).chain((tail_offset..).zip(tail)) {
            *byte = self.read(at, 1) as u8;
        }
    }

    /// Writes bytes from `offset` on, which must all fit in the buffer. It is for when no kernel is
    /// running.
    pub fn copy_in(&self, offset: usize, bytes: &[u8]) {
        if let Some(mut written) = self.written() {
            let start = (self.skew() + offset) as u64;
            written.fill(start..start + bytes.len() as u64, true);
        }
        let (head, rest) = bytes.split_at(self.before_next_cell(offset, bytes.len()));
        let (whole, tail) = rest.as_chunks::<CELL_BYTES>();
        let first = (self.skew() + offset + head.len()) / CELL_BYTES;
        let tail_offset = offset + head.len() + whole.len() * CELL_BYTES;
        for (chunk, cell) in whole.iter().zip(&self.cells[first..]) {
            cell.store(u128::from_le_bytes(*chunk), Relaxed);
        }
        for (at, &byte) in (offset..).zip(head).chain((tail_offset..).zip(tail)) {
            self.write(at, 1, byte.into());
        }
    }

    /// What has been written, counted from the start of the first cell, if that is being tracked.
    pub fn written(&self) -> Option<MutexGuard<'_, Written>> {
        let written = self.written.as_ref()?;
        Some(written.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(CELL_BYTES * self.cells.len());
        for cell in self.cells.iter() {
            bytes.extend(cell.load(Acquire).to_le_bytes());
        }
        bytes.drain(..self.skew());
        bytes.truncate(self.size as usize);
        bytes
    }

    /// How many aligned cells of 16 bytes it reaches into.
    pub fn cell_count(&self) -> usize {
        (self.skew() + self.size as usize).div_ceil(CELL_BYTES)
    }

    /// A cell, with zeros for bytes past the buffer. It is for when no kernel is running.
    #[inline]
    pub fn cell(&self, index: usize) -> u128 {
        let value = self.cells[index].load(Relaxed);
        let left = self.skew() + self.size as usize - CELL_BYTES * index;
        if left < CELL_BYTES {
            value & !(u128::MAX << (8 * left))
        } else {
            value
        }
    }

    /// Writes a cell. It is for when no kernel is running.
    #[inline]
    pub fn set_cell(&self, index: usize, value: u128) {
        self.cells[index].store(value, Relaxed);
    }

    /// Where the first byte is on the host, for generated code.
    pub fn host_address(&self) -> usize {
        self.cells.as_ptr().expose_provenance() + self.skew()
    }

    /// How far into its cell the first byte is.
    #[inline]
    fn skew(&self) -> usize {
        self.address as usize % CELL_BYTES
    }

    /// How many of `length` bytes from `offset` on come before the start of a cell.
    fn before_next_cell(&self, offset: usize, length: usize) -> usize {
        ((self.skew() + offset).wrapping_neg() % CELL_BYTES).min(length)
    }

    /// The new cells are zeros. Skipping those leaves unused pages unused.
    fn copy_cells_to(&self, cells: &Cells) {
        for (new, old) in cells.iter().zip(self.cells.iter()) {
            let value = old.load(Acquire);
            if value != 0 {
                new.store(value, Relaxed);
            }
        }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Buffer {
        let cells = Cells::zeroed(self.cells.len()).expect("there is memory for a copy");
        self.copy_cells_to(&cells);
        let written = self.written().map(|written| Mutex::new(written.clone()));
        Buffer {
            cells,
            written,
            ..*self
        }
    }
}

#[inline]
fn low_bytes(bytes: u32) -> u128 {
    u128::MAX >> (128 - 8 * bytes)
}
