//! Remembers the lines of recent words, in a direct-mapped cache.
//!
//! Unrolled loops and a template's instances say the same words over and over.

/// There are two to the power of this many entries, which fit in a core's own cache.
const INDEX_BITS: u32 = 13;
const ENTRY_BYTES: usize = 128;
/// An entry has the word, the length of its line, and the line.
const LINE_START: usize = size_of::<u128>() + 1;

/// It is for words that print the same wherever they stand.
pub struct Memo {
    /// Zeros cost no memory until they are used, and stand for no line.
    entries: Vec<u8>,
}

impl Memo {
    pub fn new() -> Memo {
        Memo {
            entries: vec![0; ENTRY_BYTES << INDEX_BITS],
        }
    }

    #[inline]
    pub fn get(&self, word: u128) -> Option<&[u8]> {
        let (head, line) = self.entries[place(word)..][..ENTRY_BYTES].split_at(LINE_START);
        let length = usize::from(head[LINE_START - 1]);
        (head.starts_with(&word.to_le_bytes()) && length != 0).then(|| &line[..length])
    }

    /// A line that is too long is not kept.
    #[inline]
    pub fn add(&mut self, word: u128, line: &[u8]) {
        let entry = &mut self.entries[place(word)..][..ENTRY_BYTES];
        if let Some(room) = entry.get_mut(LINE_START..LINE_START + line.len()) {
            room.copy_from_slice(line);
            entry[..LINE_START - 1].copy_from_slice(&word.to_le_bytes());
            entry[LINE_START - 1] = line.len() as u8;
        }
    }
}

/// Where a word's entry starts, by multiplicative hashing.
#[inline]
fn place(word: u128) -> usize {
    const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
    let low = (word as u64).wrapping_mul(FACTOR).rotate_left(32);
    let mixed = (low ^ (word >> 64) as u64).wrapping_mul(FACTOR);
    (mixed >> (u64::BITS - INDEX_BITS)) as usize * ENTRY_BYTES
}
