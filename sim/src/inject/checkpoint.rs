//! All of a paused launch, to go back to or to compare with.

use std::ops::Range;

use super::Moment;
use super::image::Image;
use super::machine::Machine;
use super::usage::Masks;
use crate::barrier::{Arrival, Barrier, Barriers};
use crate::block::Round;
use crate::frame::{Lanes, Slot, mask_where};
use crate::memory::local_rows;
use crate::schedule::Control;
use crate::warp::Warp;

pub struct Checkpoint {
    pub moment: Moment,
    pub memory: Image,
    /// What the run with no fault will read before it writes it.
    pub live: Masks,
    round: Round,
    barriers: Barriers,
    warps: Vec<SavedWarp>,
    shared: Vec<u8>,
    used_local: Range<u64>,
}

struct SavedWarp {
    /// The register slots in order, which has words before bits.
    words: Vec<Lanes>,
    bits: Vec<u32>,
    /// The rows that had been used.
    local: Vec<u8>,
    control: Control,
    arrivals: Vec<Arrival>,
    counters: (u64, bool, Barrier),
}

fn counters(warp: &Warp) -> (u64, bool, Barrier) {
    (warp.steps, warp.has_arrived, warp.passed)
}

impl Checkpoint {
    /// `slots` are those of the registers. Also gives about how many bytes it takes.
    pub fn new(machine: &mut Machine, slots: &[(bool, Slot)], earlier: &Image) -> (Checkpoint, usize) {
        let (moment, runner) = (machine.moment().expect("it is paused"), &mut machine.runner);
        let (memory, memory_bytes) = Image::new(runner.grid.global, earlier);
        let (shared, used_local) =
            (runner.interpreter.memory.shared().to_vec(), runner.interpreter.memory.used_local.clone());
        let (words, bits) = slots.split_at(slots.partition_point(|(is_bit, _)| !is_bit));
        let warps = Vec::from_iter(runner.warps.iter().map(|warp| SavedWarp {
            words: words.iter().map(|&(_, slot)| *warp.frame.word(slot)).collect(),
            bits: bits.iter().map(|&(_, slot)| warp.frame.bit(slot)).collect(),
            local: warp.local[local_rows(&used_local)].to_vec(),
            control: warp.control.clone(),
            arrivals: warp.arrivals.clone(),
            counters: counters(warp),
        }));
        let bytes = memory_bytes
            + shared.len()
            + warps.len() * (size_of_val(&*warps[0].words) + warps[0].local.len());
        let (round, barriers) = (runner.round, runner.barriers.clone());
        (Checkpoint { moment, memory, live: Masks::new(), round, barriers, warps, shared, used_local }, bytes)
    }

    pub fn restore(&self, machine: &mut Machine, slots: &[(bool, Slot)]) {
        let (runner, block) = (&mut machine.runner, self.moment.block);
        let (grid, memory) = (runner.grid, &mut runner.interpreter.memory);
        self.memory.restore(grid.global);
        memory.shared().copy_from_slice(&self.shared);
        memory.count_as_used(self.used_local.clone());
        for (warp, saved) in runner.warps.iter_mut().zip(&self.warps) {
            warp.reset(&grid.program, &[], grid.launch.block_index(block), 0);
            let (words, bits) = slots.split_at(saved.words.len());
            words
                .iter()
                .zip(&saved.words)
                .for_each(|(&(_, slot), word)| warp.frame.words[slot as usize] = *word);
            bits.iter().zip(&saved.bits).for_each(|(&(_, slot), bit)| warp.frame.bits[slot as usize] = *bit);
            memory.clear_local(&mut warp.local);
            warp.local[local_rows(&self.used_local)].copy_from_slice(&saved.local);
            (warp.control, warp.arrivals) = (saved.control.clone(), saved.arrivals.clone());
            (warp.steps, warp.has_arrived, warp.passed) = saved.counters;
        }
        (runner.round, runner.barriers, machine.next_block) = (self.round, self.barriers.clone(), block + 1);
    }

    /// Whether the block will go on as it did from here, if it finds the same in global memory.
    pub fn matches(&self, machine: &mut Machine, slots: &[(bool, Slot)]) -> bool {
        let (runner, (registers, shared)) =
            (&mut machine.runner, self.live.split_at(self.warps.len() * slots.len()));
        let (rows, own_rows) =
            (local_rows(&self.used_local), local_rows(&runner.interpreter.memory.used_local));
        let is_same_warp = |(warp, saved): (&Warp, &SavedWarp)| {
            let differing = |index: usize| match slots[index] {
                (false, slot) => {
                    mask_where(|lane| warp.frame.word(slot).0[lane] != saved.words[index].0[lane])
                }
                (true, slot) => warp.frame.bit(slot) ^ saved.bits[index - saved.words.len()],
            };
            let live = registers[warp.number * slots.len()..][..slots.len()].iter().enumerate();
            (counters(warp), &warp.control, &warp.arrivals)
                == (saved.counters, &saved.control, &saved.arrivals)
                && live.filter(|(_, lanes)| **lanes != 0).all(|(index, lanes)| differing(index) & lanes == 0)
                && warp.local[rows.clone()] == saved.local
                && own_rows.clone().all(|at| rows.contains(&at) || warp.local[at] == 0)
        };
        let is_same_shared = |((own, saved), &live): ((&[u8], &[u8]), &u32)| {
            live == 0 || own == saved || mask_where(|byte| own.get(byte) != saved.get(byte)) & live == 0
        };
        (runner.round, &runner.barriers) == (self.round, &self.barriers)
            && runner.warps.iter().zip(&self.warps).all(is_same_warp)
            && runner
                .interpreter
                .memory
                .shared()
                .chunks(32)
                .zip(self.shared.chunks(32))
                .zip(shared)
                .all(is_same_shared)
    }
}
