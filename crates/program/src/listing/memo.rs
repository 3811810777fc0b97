//! Remembers the lines of recent words, in a log with a direct-mapped index.
//!
//! Unrolled loops and a template's instances say the same words over and over, mostly in the same
//! order. So both writing the log and reading it go straight on, as the host's caches like.

const INDEX_BITS: u32 = 15;
const SMALL_INDEX_BITS: u32 = 10;
/// A place in the log has this many bits. When the log is full, it starts again.
const PLACE_BITS: u32 = 21;
const LOG_BYTES: usize = 1 << PLACE_BITS;
/// An entry of the log has the word, the length of its line, and the line.
const LINE_START: usize = size_of::<u128>() + 1;

/// It is for words that print the same wherever they stand.
pub struct Memo {
    /// Each has an entry's place, and above that some more bits of its word's hash. Those spare
    /// most misses a look at the log. Zero stands for no entry.
    index: Vec<u32>,
    log: Vec<u8>,
}

impl Memo {
    pub fn large() -> Memo {
        Memo {
            index: vec![0; 1 << INDEX_BITS],
            log: Vec::with_capacity(LOG_BYTES),
        }
    }

    /// It is for a little code, and quick to make.
    pub fn small() -> Memo {
        Memo {
            index: vec![0; 1 << SMALL_INDEX_BITS],
            log: Vec::new(),
        }
    }

    /// Brings what it knows of some words into the host's cache. These loads overlap, as those of
    /// one line after another cannot.
    #[inline]
    pub fn prefetch(&self, words: impl Iterator<Item = u128>) {
        let place = |(slot, tag): (usize, u32)| (self.index[slot] ^ tag) as usize;
        let places: Vec<usize> = words.map(|word| self.hash(word)).map(place).collect();
        let last = self.log.len().saturating_sub(1);
        let bytes = places
            .iter()
            .filter_map(|&place| self.log.get(place.min(last)));
        std::hint::black_box(bytes.fold(0, |any, byte| any | byte));
    }

    #[inline]
    pub fn get(&self, word: u128) -> Option<&[u8]> {
        let (slot, tag) = self.hash(word);
        let place = (self.index[slot] ^ tag) as usize;
        let (head, rest) = self.log.get(place..)?.split_first_chunk::<LINE_START>()?;
        let [known @ .., length] = *head;
        (known == word.to_le_bytes()).then(|| &rest[..length.into()])
    }

    /// A line that is too long is not kept.
    #[inline]
    pub fn add(&mut self, word: u128, line: &[u8]) {
        let Ok(length) = u8::try_from(line.len()) else {
            return;
        };
        if self.log.len() + LINE_START + line.len() > LOG_BYTES {
            self.log.clear();
            self.index.fill(0);
        }
        let (slot, tag) = self.hash(word);
        self.index[slot] = tag | self.log.len() as u32;
        self.log.extend_from_slice(&word.to_le_bytes());
        self.log.push(length);
        self.log.extend_from_slice(line);
    }

    /// A word's slot in the index and its tag, by multiplicative hashing. A tag is never zero.
    #[inline]
    fn hash(&self, word: u128) -> (usize, u32) {
        const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
        let low = (word as u64).wrapping_mul(FACTOR).rotate_left(32);
        let mixed = (low ^ (word >> 64) as u64).wrapping_mul(FACTOR);
        let tag = ((mixed >> u32::BITS) as u32 | 1) << PLACE_BITS;
        let slot = (mixed >> (u64::BITS - INDEX_BITS)) as usize;
        (slot & (self.index.len() - 1), tag)
    }
}
