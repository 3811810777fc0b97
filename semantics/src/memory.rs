//! Global memory: separate buffers, with nothing between them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub struct Global {
    /// In order of address.
    buffers: Vec<Buffer>,
}

/// Its words are atomic so that blocks on several host threads can share it.
#[derive(Debug)]
pub struct Buffer {
    pub address: u64,
    pub size: u64,
    pub words: Box<[AtomicU32]>,
}

impl Global {
    /// Adds a buffer at a multiple of 16 where there is none yet.
    pub fn insert(&mut self, address: u64, bytes: &[u8]) {
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let words = bytes.chunks(4).map(|chunk| AtomicU32::new(word(chunk))).collect();
        let index = self.buffers.partition_point(|buffer| buffer.address < address);
        self.buffers.insert(index, Buffer { address, size: bytes.len() as u64, words });
    }

    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The buffer that holds all `size` bytes from `address`, and their offset in it.
    pub fn find(&self, address: u64, size: u64) -> Option<(&Buffer, usize)> {
        let buffer =
            self.buffers[..self.buffers.partition_point(|buffer| buffer.address <= address)].last()?;
        let offset = address - buffer.address;
        (offset.checked_add(size)? <= buffer.size).then_some((buffer, offset as usize))
    }
}

impl Buffer {
    pub fn byte(&self, offset: usize) -> u8 {
        self.words[offset / 4].load(Relaxed).to_le_bytes()[offset % 4]
    }

    pub fn set_byte(&self, offset: usize, byte: u8) {
        let shift = offset % 4 * 8;
        self.words[offset / 4]
            .update(Relaxed, Relaxed, |word| word & !(0xff << shift) | u32::from(byte) << shift);
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).take(self.size as usize).collect()
    }
}
