//! Makes an access in all its lanes at once, when they all lie in one memory that no other host
//! thread uses. This is only a faster way than going lane by lane.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sassure_lang::ir::{LANES, Space};

use crate::frame::Frame;
use crate::lanes::{Lanes, lanes, lowest_lane};
use crate::memory::Memory;
use crate::program::{Access, Effect};

/// Memory as words, with slack after its end.
trait Words {
    fn get(&self, index: usize) -> u32;
    fn set(&mut self, index: usize, word: u32);
}

impl Words for &mut [[u8; 4]] {
    #[inline(always)]
    fn get(&self, index: usize) -> u32 {
        u32::from_le_bytes(self[index])
    }

    #[inline(always)]
    fn set(&mut self, index: usize, word: u32) {
        self[index] = word.to_le_bytes();
    }
}

impl Words for &[AtomicU32] {
    #[inline(always)]
    fn get(&self, index: usize) -> u32 {
        self[index].load(Relaxed)
    }

    #[inline(always)]
    fn set(&mut self, index: usize, word: u32) {
        self[index].store(word, Relaxed);
    }
}

/// One step's access, in the lanes of a mask.
pub(super) struct Together<'a> {
    pub effect: &'a Effect,
    pub access: &'a Access,
    pub mask: u32,
}

impl Together<'_> {
    /// Returns false if it has done nothing.
    #[inline(never)]
    pub fn perform(&self, memory: &mut Memory, frame: &mut Frame) -> bool {
        match self.access.space {
            Space::Shared => {
                let addresses = 0..memory.shared().len() as u64;
                self.perform_in(memory.shared_words(), addresses, frame)
            }
            Space::Global => {
                let lane = lowest_lane(self.mask);
                let base = self.access.base.map(|slot| frame.word(slot).0[lane]);
                let found = memory.own_words(self.access.offset.after(base));
                found.is_some_and(|(words, addresses)| self.perform_in(words, addresses, frame))
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn perform_in(&self, mut words: impl Words, addresses: Range<u64>, frame: &mut Frame) -> bool {
        let Access { bytes, data, .. } = self.access;
        let chosen = Lanes::from_fn(|lane| u32::from(self.mask & 1 << lane != 0).wrapping_neg());
        let Some(offsets) = self.offsets(addresses, &chosen, frame) else {
            return false;
        };
        if data.len() != bytes.div_ceil(4) as usize {
            return false;
        }
        let index = |lane: usize| offsets.0[lane] as usize / 4;
        let shift = |lane: usize| offsets.0[lane] % 4 * 8;
        let kept = u32::MAX >> (32 - 8 * bytes.min(&4));
        match self.effect {
            Effect::Load(_) => {
                let first = offsets.0[0];
                let is_uniform = offsets.0.iter().fold(0, |any, each| any | each ^ first) == 0;
                for (limb, &slot) in data.iter().enumerate() {
                    let new = if *bytes < 4 {
                        Lanes::from_fn(|lane| words.get(index(lane)) >> shift(lane) & kept)
                    } else if is_uniform {
                        Lanes::splat(words.get(index(0) + limb))
                    } else {
                        Lanes::from_fn(|lane| words.get(index(lane) + limb))
                    };
                    let old = frame.word(slot);
                    let merged =
                        |lane: usize| new.0[lane] & chosen.0[lane] | old.0[lane] & !chosen.0[lane];
                    frame.set_word(slot, Lanes::from_fn(merged));
                }
            }
            Effect::Store(_) if *bytes < 4 => {
                let values = frame.word(data[0]);
                for lane in lanes(self.mask) {
                    let others = words.get(index(lane)) & !(kept << shift(lane));
                    words.set(index(lane), others | (values.0[lane] & kept) << shift(lane));
                }
            }
            // Aligned accesses of one size overlap wholly or not at all, so the last lane wins.
            Effect::Store(_) => {
                for (limb, &slot) in data.iter().enumerate() {
                    let values = frame.word(slot);
                    for lane in lanes(self.mask) {
                        words.set(index(lane) + limb, values.0[lane]);
                    }
                }
            }
            Effect::FetchAdd { into, .. } if *bytes == 4 => {
                for lane in lanes(self.mask) {
                    let old = words.get(index(lane));
                    words.set(index(lane), old.wrapping_add(frame.word(data[0]).0[lane]));
                    frame.split(into, lane, old.into());
                }
            }
            _ => return false,
        }
        true
    }

    /// Each lane's offset from the start, which is zero in the lanes that are not chosen. There is
    /// none if a chosen lane is misaligned or outside. The start is a multiple of 16.
    #[inline(always)]
    fn offsets(&self, addresses: Range<u64>, chosen: &Lanes, frame: &Frame) -> Option<Lanes> {
        let Access { offset, bytes, .. } = *self.access;
        let size = u32::try_from(addresses.end - addresses.start).ok()?;
        let last = size.checked_sub(bytes)?;
        let (added, origin) = match offset.carries {
            true => (0, addresses.start.wrapping_sub(offset.bytes as u64)),
            false => (offset.bytes as u32, addresses.start),
        };
        let [lows, highs] = self.access.base.map(|slot| frame.word(slot));
        let mut offsets = Lanes::splat(0);
        let mut wrong = 0;
        // This subtracts in halves, so that it is vectorised.
        for lane in 0..LANES {
            let low = lows.0[lane].wrapping_add(added);
            let from_start = low.wrapping_sub(origin as u32);
            let high = ((origin >> 32) as u32).wrapping_add(u32::from(low < origin as u32));
            let faults =
                highs.0[lane] ^ high | u32::from(from_start > last) | from_start & (bytes - 1);
            wrong |= faults & chosen.0[lane];
            offsets.0[lane] = from_start & chosen.0[lane];
        }
        (wrong == 0).then_some(offsets)
    }
}
