//! The control stacks of a warp's lanes, kept as one, since lanes mostly push the same thing together.

use sassure_lang::ir::LANES;
use sassure_semantics::FaultKind;

use crate::frame::{lanes, mask_where};

#[derive(Clone, Default, PartialEq)]
pub struct Stacks {
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    kind: u8,
    /// Those on whose stacks it still is.
    lanes: u32,
    value: u64,
}

impl Stacks {
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn depth(&self, lane: usize) -> usize {
        self.entries.iter().filter(|entry| entry.lanes >> lane & 1 == 1).count()
    }

    /// The lanes that have no room for another entry.
    pub fn full(&self) -> u32 {
        if self.entries.len() < FaultKind::STACK_LIMIT {
            return 0;
        }
        let mut depths = [0; LANES];
        self.entries.iter().flat_map(|entry| lanes(entry.lanes)).for_each(|lane| depths[lane] += 1);
        mask_where(|lane| depths[lane] >= FaultKind::STACK_LIMIT)
    }

    pub fn push(&mut self, kind: u8, lanes: u32, value: u64) {
        self.entries.push(Entry { kind, lanes, value });
    }

    pub fn holding(&self, kind: u8) -> u32 {
        self.entries.iter().filter(|entry| entry.kind == kind).fold(0, |lanes, entry| lanes | entry.lanes)
    }

    /// Hands each set of lanes its nearest entry of this kind, and gives the lanes that have none.
    pub fn pop(&mut self, kind: u8, mut seeking: u32, mut found: impl FnMut(u32, u64)) -> u32 {
        for index in (0..self.entries.len()).rev() {
            let entry = &mut self.entries[index];
            let lanes = entry.lanes & seeking;
            entry.lanes &= !seeking;
            if entry.kind == kind && lanes != 0 {
                found(lanes, entry.value);
                seeking &= !lanes;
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
