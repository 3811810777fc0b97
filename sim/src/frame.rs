//! A warp's storage: registers, constants and temporaries, side by side.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use sassure_lang::ir::LANES;
use sassure_lang::{FileId, Isa};
use sassure_semantics::Registers;

use crate::ops::{Key, Limbs};

/// An index into a frame's words or its bits; the operation says which.
pub type Slot = u32;

/// One 32-bit word for each lane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Lanes(pub [u32; LANES]);

impl Lanes {
    pub const ZERO: Lanes = Lanes([0; LANES]);

    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> u32) -> Lanes {
        Lanes(std::array::from_fn(value))
    }
}

#[derive(Clone)]
pub struct Frame {
    pub words: Vec<Lanes>,
    /// One-bit values, as a mask of the lanes in which they are true.
    pub bits: Vec<u32>,
}

impl Frame {
    /// The bits that every frame starts with.
    pub const FALSE: Slot = 0;
    pub const TRUE: Slot = 1;
    pub const ACTIVE: Slot = 2;
    pub const LIVE: Slot = 3;
    pub const RUNNING: Slot = 4;

    pub fn new() -> Frame {
        Frame { words: Vec::new(), bits: vec![0, u32::MAX, 0, 0, 0] }
    }

    /// Gives these registers their values. `places` says where they are.
    pub fn preset(&mut self, isa: &Isa, places: &BTreeMap<(FileId, u64), Limbs>, registers: &Registers) {
        for (register @ &(file, _), values) in registers {
            let value = |lane: usize| values[if isa[file].per_warp { 0 } else { lane }];
            for (index, &slot) in places.get(register).into_iter().flatten().enumerate() {
                if isa[file].width == 1 {
                    self.bits[slot as usize] = mask_where(|lane| value(lane) != 0);
                } else {
                    self.words[slot as usize] = Lanes::from_fn(|lane| (value(lane) >> (32 * index)) as u32);
                }
            }
        }
    }

    #[inline(always)]
    pub fn word(&self, slot: Slot) -> &Lanes {
        &self.words[slot as usize]
    }

    #[inline(always)]
    pub fn bit(&self, slot: Slot) -> u32 {
        self.bits[slot as usize]
    }

    #[inline]
    pub fn set_running(&mut self, running: u32) {
        self.bits[Self::RUNNING as usize] = running;
    }

    /// The lanes of a mask in sets that have one value of the key, with that value. The lowest lane's comes first.
    #[inline]
    pub fn sorted_by(&self, key: Key, mut mask: u32) -> impl Iterator<Item = (u32, u64)> {
        let [low, high] = key.words.map(|slot| &self.word(slot).0);
        std::iter::from_fn(move || {
            let first = lanes(mask).next()?;
            let is_alike = |lane: usize| (low[lane] == low[first]) & (high[lane] == high[first]);
            let alike = if key.is_uniform { mask } else { mask & mask_where(is_alike) };
            mask &= !alike;
            Some((alike, u64::from(high[first]) << 32 | u64::from(low[first])))
        })
    }

    /// One lane of a value that is held in several words, lowest first.
    #[inline]
    pub fn join(&self, limbs: &[Slot], lane: usize) -> u128 {
        limbs.iter().rev().fold(0, |value, &limb| value << 32 | u128::from(self.word(limb).0[lane]))
    }

    /// Gives these lanes one value.
    pub fn fill(&mut self, limbs: &[Slot], mask: u32, value: u128) {
        for (index, &limb) in limbs.iter().enumerate() {
            let (old, new) = (&mut self.words[limb as usize], (value >> (32 * index)) as u32);
            *old = Lanes::from_fn(|lane| if mask & 1 << lane != 0 { new } else { old.0[lane] });
        }
    }

    #[inline]
    pub fn split(&mut self, limbs: &[Slot], lane: usize, value: u128) {
        for (index, &limb) in limbs.iter().enumerate() {
            self.words[limb as usize].0[lane] = (value >> (32 * index)) as u32;
        }
    }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn mask_where(holds: impl Fn(usize) -> bool) -> u32 {
    (0..LANES).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane)
}
