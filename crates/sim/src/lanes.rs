//! A word for each lane of a warp, and sets of lanes as bit masks.

use bytemuck::{Pod, Zeroable};
use sassure_lang::ir::LANES;

/// One 32-bit word for each lane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [u32; LANES]);

impl Lanes {
    pub const ZERO: Lanes = Lanes::splat(0);

    /// The same word in every lane.
    #[inline(always)]
    pub const fn splat(word: u32) -> Lanes {
        Lanes([word; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> u32) -> Lanes {
        // `array::from_fn` does not always inline its closure.
        let mut word = Lanes::ZERO;
        for (lane, each) in word.0.iter_mut().enumerate() {
            *each = value(lane);
        }
        word
    }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lane = lowest_lane(mask);
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lowest lane of a mask that is not empty.
#[inline(always)]
pub fn lowest_lane(mask: u32) -> usize {
    mask.trailing_zeros() as usize
}

#[inline(always)]
pub fn has_lane(mask: u32, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

/// How many lanes a mask has. Most have all or none, and not every host has an instruction for it.
#[inline(always)]
pub fn count(mask: u32) -> u32 {
    #[cold]
    fn of_some(mask: u32) -> u32 {
        mask.count_ones()
    }
    match mask {
        0 => 0,
        u32::MAX => LANES as u32,
        _ => of_some(mask),
    }
}

/// True if every lane of `inner` is in `outer`.
#[inline(always)]
pub fn is_subset(inner: u32, outer: u32) -> bool {
    inner & !outer == 0
}

#[inline(always)]
pub fn mask_where(holds: impl Fn(usize) -> bool) -> u32 {
    (0..LANES).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane)
}
