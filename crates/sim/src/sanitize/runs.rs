//! The commonest accesses: ordinary ones to memory that has been written, in one buffer or in the
//! block's shared memory. Neighbouring lanes with consecutive addresses are then one touch.
//!
//! This is only a faster way than going lane by lane.

use sassure_lang::ir::{LANES, Space};
use sassure_runtime::Written;

use super::accesses::Batch;
use super::events::class;
use super::instruction::Instruction;
use super::neighbours::Neighbours;
use super::races::Touch;
use super::shadow::PAGE_BYTES;
use crate::lanes::lanes;

impl Instruction<'_> {
    /// Returns false if it has done nothing. `touches` is room to work in.
    #[inline]
    pub(super) fn access_in_runs(
        &mut self,
        batch: Batch,
        mask: u32,
        touches: &mut Vec<Touch>,
    ) -> bool {
        let is_simple = match batch.access.space {
            Space::Global => true,
            Space::Shared => {
                batch.memory.launch.cluster.is_none()
                    && !self.sanitizer.survey.bounds.are_known(self.pc)
            }
            _ => false,
        };
        if !is_simple || self.owner.is_some() || !self.taint.is_clean() {
            return false;
        }
        let event = self.event(batch);
        let is_store = event.class == class::WRITE;
        if !is_store && event.class != class::READ || self.is_poll(batch, event) {
            return false;
        }
        let skips_repeats = !is_store && self.sanitizer.is_machine_code;
        if !find_runs(batch, mask, skips_repeats, touches) {
            return false;
        }
        // Stores to one place have to be compared.
        if is_store && !touches.is_sorted_by(|a, b| a.end() <= b.address) {
            return false;
        }
        if !self.follow_contents_of_runs(batch, is_store, touches) {
            return false;
        }
        self.check_order(batch, event, touches);
        true
    }

    /// Returns false, with nothing changed, unless all lie in one memory and all that they load has
    /// been written.
    #[inline]
    fn follow_contents_of_runs(&mut self, batch: Batch, is_store: bool, runs: &[Touch]) -> bool {
        let lie_within = |start: u64, size: u64| {
            let is_inside = |run: &Touch| run.address >= start && run.end() - start <= size;
            runs.iter().all(is_inside)
        };
        if batch.space == Space::Shared {
            let written = &mut self.sanitizer.clusters[self.seat.cluster].written;
            return lie_within(0, batch.memory.launch.shared.len() as u64)
                && follow(written, 0, is_store, runs);
        }
        let first = runs[0].address;
        let Some((buffer, _)) = batch.memory.global.find(first, 1) else {
            return false;
        };
        if !lie_within(buffer.address, buffer.size)
            || self.sanitizer.heap.addresses.contains(&first)
        {
            return false;
        }
        let written = buffer.written();
        written.is_none_or(|mut it| follow(&mut it, buffer.address & !15, is_store, runs))
    }
}

/// The record starts at the address `origin`.
#[inline(always)]
fn follow(written: &mut Written, origin: u64, is_store: bool, runs: &[Touch]) -> bool {
    let offsets = |run: &Touch| run.address - origin..run.end() - origin;
    if !is_store {
        return runs.iter().all(|run| written.has_all(offsets(run)));
    }
    for run in runs {
        written.fill(offsets(run), true);
    }
    true
}

/// Makes `runs` those of the access, none of which crosses a page of shadow memory. Returns false
/// if an address is misaligned, or if a run wraps round.
#[inline(always)]
fn find_runs(batch: Batch, mask: u32, skips_repeats: bool, runs: &mut Vec<Touch>) -> bool {
    let access = batch.access;
    let bytes = access.bytes;
    let [lows, highs] = access.base.map(|slot| batch.frame.word(slot));
    let neighbours = Neighbours::new([lows, highs], bytes);
    let has_neighbour = mask & mask << 1;
    let continuing = has_neighbour & neighbours.continuing;
    let mut starts = mask & !continuing;
    if skips_repeats {
        // A lane that others continue from stays, since it is the start of their run.
        starts &= !(has_neighbour & neighbours.repeating & !(continuing >> 1));
    }

    runs.clear();
    for first in lanes(starts) {
        let high = highs.0[first];
        let mut address = access.offset.after([lows.0[first], high]);
        let mut lane = first;
        let end = first + 1 + (continuing >> first >> 1).trailing_ones() as usize;
        let last = access.offset.after([lows.0[end - 1], high]);
        let is_sound = address as u32 & (bytes - 1) == 0
            && last.wrapping_sub(address) == (end - 1 - first) as u64 * u64::from(bytes)
            && address < u64::MAX - 2 * LANES as u64 * u64::from(bytes);
        if !is_sound {
            return false;
        }
        while lane < end {
            let room = (PAGE_BYTES - address % PAGE_BYTES) >> bytes.trailing_zeros();
            let run = Touch {
                address,
                bytes,
                count: room.min((end - lane) as u64) as u32,
                index: lane,
                lane,
                is_duplicated: false,
            };
            address = run.end();
            lane += run.count as usize;
            runs.push(run);
        }
    }
    true
}
