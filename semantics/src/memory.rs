//! Global memory: separate buffers, with nothing between them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use portable_atomic::AtomicU128;

#[derive(Clone, Debug, Default)]
pub struct Global {
    /// In order of address.
    buffers: Vec<Buffer>,
}

/// Blocks on several host threads share it, so even the widest access is never torn.
#[derive(Debug)]
pub struct Buffer {
    pub address: u64,
    pub size: u64,
    /// They start at the multiple of 16 that is at or below the address.
    cells: Box<[AtomicU128]>,
}

impl Clone for Buffer {
    fn clone(&self) -> Buffer {
        let cells = self.cells.iter().map(|cell| AtomicU128::new(cell.load(Acquire)));
        Buffer { cells: cells.collect(), ..*self }
    }
}

impl Global {
    /// Adds a small buffer where there is none yet.
    pub fn insert(&mut self, address: u64, bytes: &[u8]) {
        self.insert_padded(address, bytes, bytes.len() as u64).expect("there is room for a small buffer");
    }

    /// One of any size, with zeros after the bytes up to `size`.
    pub fn insert_padded(&mut self, address: u64, bytes: &[u8], size: u64) -> Result<(), String> {
        let skew = address as usize % 16;
        let skewed = if skew == 0 { Cow::Borrowed(bytes) } else { [&[0; 16][..skew], bytes].concat().into() };
        let (whole, rest) = skewed.as_chunks();
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        let contents = whole.iter().copied().chain([last]).chain(std::iter::repeat([0; 16]));
        let count = (skew + size as usize + Buffer::SLACK).div_ceil(16);
        let mut cells = Vec::new();
        cells
            .try_reserve_exact(count)
            .map_err(|_| format!("there is not enough memory for a buffer of {size} bytes"))?;
        #[cfg(target_os = "linux")]
        prefer_huge_pages(cells.spare_capacity_mut());
        cells.extend(contents.take(count).map(|cell| AtomicU128::new(u128::from_le_bytes(cell))));
        let index = self.buffers.partition_point(|buffer| buffer.address < address);
        self.buffers.insert(index, Buffer { address, size, cells: cells.into() });
        Ok(())
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// A buffer that has some of these addresses, or that is empty and lies among them.
    pub fn overlapping(&self, addresses: Range<u64>) -> Option<&Buffer> {
        let before_end = self.buffers.partition_point(|buffer| buffer.address < addresses.end);
        self.buffers[..before_end]
            .last()
            .filter(|buffer| buffer.address + buffer.size.max(1) > addresses.start)
    }

    /// The buffer that holds all `size` bytes from `address`, and their offset in it.
    pub fn find(&self, address: u64, size: u64) -> Option<(&Buffer, usize)> {
        let buffer =
            self.buffers[..self.buffers.partition_point(|buffer| buffer.address <= address)].last()?;
        let offset = address - buffer.address;
        (offset.checked_add(size)? <= buffer.size).then_some((buffer, offset as usize))
    }
}

/// An access is of 1 to 16 bytes, at an address that is a multiple of its size.
impl Buffer {
    /// Bytes past the end that no kernel can see, and that vector code may read and write.
    pub const SLACK: usize = 128;

    #[inline]
    pub fn read(&self, offset: usize, bytes: u32) -> u128 {
        let offset = offset + self.skew();
        self.cells[offset / 16].load(Acquire) >> (offset % 16 * 8) & low_bytes(bytes)
    }

    #[inline]
    pub fn write(&self, offset: usize, bytes: u32, value: u128) {
        self.write_if(offset, bytes, value, |_| true);
    }

    /// Writes only if what is there passes the test, with nothing in between.
    #[inline]
    pub fn write_if(&self, offset: usize, bytes: u32, value: u128, test: impl Fn(u128) -> bool) -> bool {
        let offset = offset + self.skew();
        let (shift, mask) = (offset % 16 * 8, low_bytes(bytes));
        let change = |old: u128| test(old >> shift & mask).then_some(old & !(mask << shift) | value << shift);
        self.cells[offset / 16].fetch_update(AcqRel, Acquire, change).is_ok()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(16 * self.cells.len());
        self.cells.iter().for_each(|cell| bytes.extend(cell.load(Acquire).to_le_bytes()));
        bytes.drain(..self.skew());
        bytes.truncate(self.size as usize);
        bytes
    }

    #[inline]
    fn skew(&self) -> usize {
        self.address as usize % 16
    }

    /// How many aligned cells of 16 bytes it reaches into.
    pub fn cell_count(&self) -> usize {
        (self.skew() + self.size as usize).div_ceil(16)
    }

    /// With zeros for bytes outside the buffer. This and `set_cell` are for when no kernel is running.
    #[inline]
    pub fn cell(&self, index: usize) -> u128 {
        let (value, left) = (self.cells[index].load(Relaxed), self.skew() + self.size as usize - 16 * index);
        if left < 16 { value & !(u128::MAX << (8 * left)) } else { value }
    }

    #[inline]
    pub fn set_cell(&self, index: usize, value: u128) {
        self.cells[index].store(value, Relaxed);
    }

    /// Where the first byte is on the host, for generated code.
    pub fn host_address(&self) -> usize {
        self.cells.as_ptr().expose_provenance() + self.skew()
    }
}

/// A warp's lanes reach many pages at once. It is only advice, so it may fail.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(room: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = room.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    if let Some(length @ HUGE_PAGE..) = size_of_val(room).checked_sub(skipped) {
        // SAFETY: a foreign call that changes no contents, on whole pages that lie inside `room`.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast(),
                length / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

#[inline]
fn low_bytes(bytes: u32) -> u128 {
    u128::MAX >> (128 - 8 * bytes)
}
