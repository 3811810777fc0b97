//! Which bytes of a memory have been written, for the sanitizer.

use std::ops::Range;

/// No access crosses an aligned piece of this many bytes.
const PIECE_BYTES: u64 = 16;

/// A bit for each byte, which grows as needed. At first nothing has been written.
#[derive(Clone, Debug, Default)]
pub struct Written(Vec<u16>);

impl Written {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Marks a stretch of any length as written, or as not.
    #[inline]
    pub fn fill(&mut self, offsets: Range<u64>, is_written: bool) {
        let missing = if is_written { 0 } else { u16::MAX };
        let Stretch { head, whole, tail } = Stretch::new(offsets);
        for part in [head, tail] {
            if !part.is_empty() {
                self.store(part.start, (part.end - part.start) as u32, missing);
            }
        }
        if !whole.is_empty() {
            if whole.end > self.0.len() {
                self.0.resize(whole.end, 0);
            }
            self.0[whole].fill(!missing);
        }
    }

    /// True if all of a stretch of any length has been written.
    #[inline]
    pub fn has_all(&self, offsets: Range<u64>) -> bool {
        let Stretch { head, whole, tail } = Stretch::new(offsets);
        let has_part = |part: Range<u64>| {
            part.is_empty() || self.missing(part.start, (part.end - part.start) as u32) == 0
        };
        let are_full = |pieces: &[u16]| pieces.iter().all(|&piece| piece == u16::MAX);
        has_part(head)
            && has_part(tail)
            && (whole.is_empty() || self.0.get(whole).is_some_and(are_full))
    }

    /// A bit for each byte of an access that has not been written.
    #[inline(always)]
    pub fn missing(&self, offset: u64, bytes: u32) -> u16 {
        let written = self.0.get((offset / PIECE_BYTES) as usize);
        !written.copied().unwrap_or(0) >> (offset % PIECE_BYTES) & all_of(bytes)
    }

    /// A store leaves the `missing` ones of its bytes unwritten, since it only moves what was.
    #[inline(always)]
    pub fn store(&mut self, offset: u64, bytes: u32, missing: u16) {
        let index = (offset / PIECE_BYTES) as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        let shift = offset % PIECE_BYTES;
        let all = all_of(bytes);
        self.0[index] = (self.0[index] | all << shift) & !((missing & all) << shift);
    }
}

/// Some bytes, cut where pieces start. Any of the three parts may be empty.
struct Stretch {
    /// The offsets before the first whole piece.
    head: Range<u64>,
    /// The indices of the whole pieces.
    whole: Range<usize>,
    tail: Range<u64>,
}

impl Stretch {
    #[inline(always)]
    fn new(offsets: Range<u64>) -> Stretch {
        let first = offsets.start.next_multiple_of(PIECE_BYTES).min(offsets.end);
        let last = (offsets.end - offsets.end % PIECE_BYTES).max(first);
        Stretch {
            head: offsets.start..first,
            whole: (first / PIECE_BYTES) as usize..(last / PIECE_BYTES) as usize,
            tail: last..offsets.end,
        }
    }
}

#[inline(always)]
fn all_of(bytes: u32) -> u16 {
    ((1u32 << bytes) - 1) as u16
}
