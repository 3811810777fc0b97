//! The control stacks of a warp's lanes.
//!
//! Lanes mostly push the same thing together, so there is one stack, and each entry has a mask.

use sassure_lang::ir::LANES;
use sassure_runtime::FaultKind;

use crate::lanes::{has_lane, lanes, mask_where};

#[derive(Clone, Default, PartialEq)]
pub struct Stacks {
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    kind: u8,
    /// The lanes that still have the entry on their stacks.
    lanes: u32,
    value: u64,
}

impl Stacks {
    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn depth(&self, lane: usize) -> usize {
        self.entries
            .iter()
            .filter(|entry| has_lane(entry.lanes, lane))
            .count()
    }

    /// The lanes that have no room for another entry.
    pub fn full(&self) -> u32 {
        if self.entries.len() < FaultKind::STACK_LIMIT {
            return 0;
        }
        let mut depths = [0; LANES];
        for entry in &self.entries {
            for lane in lanes(entry.lanes) {
                depths[lane] += 1;
            }
        }
        mask_where(|lane| depths[lane] >= FaultKind::STACK_LIMIT)
    }

    pub fn push(&mut self, kind: u8, lanes: u32, value: u64) {
        self.entries.push(Entry { kind, lanes, value });
    }

    /// The lanes that have an entry of this kind.
    pub fn holding(&self, kind: u8) -> u32 {
        let of_kind = self.entries.iter().filter(|entry| entry.kind == kind);
        of_kind.fold(0, |lanes, entry| lanes | entry.lanes)
    }

    /// Pops each of the `seeking` lanes down to its nearest entry of this kind, and calls `found`
    /// with each such entry's lanes and value. Returns the lanes that have none.
    pub fn pop(&mut self, kind: u8, mut seeking: u32, mut found: impl FnMut(u32, u64)) -> u32 {
        for index in (0..self.entries.len()).rev() {
            let entry = &mut self.entries[index];
            let popped = entry.lanes & seeking;
            entry.lanes &= !seeking;
            if entry.kind == kind && popped != 0 {
                found(popped, entry.value);
                seeking &= !popped;
            }
            if entry.lanes == 0 {
                self.entries.remove(index);
            }
            if seeking == 0 {
                break;
            }
        }
        seeking
    }
}
