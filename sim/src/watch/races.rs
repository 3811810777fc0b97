//! Finds races on shared memory, and reads of what the block has not written.
//!
//! Each warp has a vector clock, which barriers and atomics pass on. The lanes of a warp are taken to be in
//! step, since the compiler leaves out a `__syncwarp()` that it does not need.

use rustc_hash::FxHashMap;
use sassure_lang::ir::Space;

use super::{Actor, Finding};
use crate::barrier::Barrier;
use crate::frame::lanes;
use crate::grid::Grid;
use crate::interpret::{Touched, Use};

/// For each warp of the block, the last of its epochs that is known to have ended, or its own current one.
type Clock = [u32; 32];

#[derive(Clone, Copy)]
struct Record {
    actor: Actor,
    epoch: u32,
    usage: Use,
    /// Which bytes of the word.
    bytes: u8,
}

#[derive(Clone, Default)]
struct Word {
    /// The bytes that have been written.
    written: u8,
    /// The accesses that a later one could race with.
    records: Vec<Record>,
}

pub struct RaceChecker {
    words: Vec<Word>,
    /// The launch itself writes this many bytes, as parameters.
    preset: usize,
    clocks: [Clock; 32],
    /// What those who arrived have passed on, by barrier; and those who used a word atomically, by word.
    barriers: FxHashMap<u32, Clock>,
    atomics: FxHashMap<usize, Clock>,
    /// What warps that have ended pass on to the next barrier, which opens for their going.
    departed: Clock,
    /// By warp and word, plain reads that met an atomic. They are no race if an atomic follows, as in a compare-and-swap loop.
    suspects: FxHashMap<(usize, usize), [Actor; 2]>,
    /// The warps that have done nothing since they came to a barrier or ended.
    halted: u32,
}

fn join(clock: &mut Clock, other: &Clock) {
    clock.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
}

impl RaceChecker {
    pub fn new(grid: &Grid) -> RaceChecker {
        let takes_parameters =
            grid.code.codec.isa().launch.as_ref().is_some_and(|launch| launch.parameters.0 == Space::Shared);
        RaceChecker {
            words: vec![Word::default(); grid.launch.shared.len().div_ceil(4)],
            preset: if takes_parameters { grid.launch.shared.len() } else { 0 },
            clocks: [[0; 32]; 32],
            barriers: FxHashMap::default(),
            atomics: FxHashMap::default(),
            departed: [0; 32],
            suspects: FxHashMap::default(),
            halted: 0,
        }
    }

    pub fn start_block(&mut self) {
        for (index, word) in self.words.iter_mut().enumerate() {
            word.written = if 4 * index < self.preset { 0xf } else { 0 };
            word.records.clear();
        }
        self.clocks = std::array::from_fn(|warp| std::array::from_fn(|other| u32::from(warp == other)));
        (self.departed, self.halted) = ([0; 32], 0);
        self.barriers.clear();
        self.atomics.clear();
        self.suspects.clear();
    }

    pub(super) fn after(&mut self, warp: usize, pc: u32, touches: &[Touched]) -> Result<(), Finding> {
        self.halted &= !(1 << warp);
        let shared = || touches.iter().filter(|touched| touched.touch.space == Space::Shared);
        for (index, &Touched { touch, usage, step, value }) in shared().enumerate() {
            let (address, actor) = (touch.address, Actor::new(warp, touch.lane, pc));
            let clashes = |other: &&Touched| {
                (other.step, other.touch.address) == (step, address) && other.value != value
            };
            if usage == Use::Write
                && let Some(other) = shared().take(index).find(clashes)
            {
                return Err(Finding::Race {
                    address,
                    culprit: actor,
                    other: Actor::new(warp, other.touch.lane, pc),
                });
            }
            let bytes = (((1u32 << touch.bytes.min(4)) - 1) << (address % 4)) as u8;
            for word in (address as usize / 4..).take(touch.bytes.div_ceil(4) as usize) {
                self.access(word, Record { actor, epoch: self.clocks[warp][warp], usage, bytes })?;
            }
        }
        if shared().any(|touched| touched.usage == Use::Atomic) {
            self.clocks[warp][warp] += 1;
        }
        Ok(())
    }

    fn access(&mut self, index: usize, new: Record) -> Result<(), Finding> {
        let (warp, culprit) = (new.actor.warp(), new.actor);
        let (word, clock) = (&mut self.words[index], &mut self.clocks[warp]);
        let address = 4 * index as u64 + u64::from(new.bytes.trailing_zeros());
        if new.usage == Use::Atomic {
            let passed_on = self.atomics.entry(index).or_insert([0; 32]);
            join(clock, passed_on);
            *passed_on = *clock;
            self.suspects.remove(&(warp, index));
        }
        let is_earlier = |old: &Record| old.epoch <= clock[old.actor.warp()];
        for old in word.records.iter().filter(|old| old.bytes & new.bytes != 0 && !is_earlier(old)) {
            match (old.usage, new.usage) {
                (Use::Read, Use::Read) | (Use::Atomic, Use::Atomic) => {}
                (Use::Atomic, Use::Read) => _ = self.suspects.insert((warp, index), [culprit, old.actor]),
                (Use::Read, Use::Atomic) => {
                    _ = self.suspects.insert((old.actor.warp(), index), [culprit, old.actor])
                }
                _ => return Err(Finding::Race { address, culprit, other: old.actor }),
            }
        }
        if new.usage != Use::Write && word.written & new.bytes == 0 {
            return Err(Finding::Uninitialized { address, culprit });
        }
        word.written |= if new.usage == Use::Read { 0 } else { new.bytes };
        // Whatever would race with one that goes races with the new one too.
        let is_covered = |old: &Record| new.usage == Use::Write || old.usage == new.usage && is_earlier(old);
        word.records.retain(|old| old.bytes & !new.bytes != 0 || !is_covered(old));
        word.records.push(new);
        Ok(())
    }

    pub(super) fn arrive(&mut self, warp: usize, number: u32) -> Result<(), Finding> {
        join(self.barriers.entry(number).or_insert([0; 32]), &self.clocks[warp]);
        self.clocks[warp][warp] += 1;
        self.halt(warp)
    }

    pub(super) fn leave(&mut self, warp: usize) -> Result<(), Finding> {
        join(&mut self.departed, &self.clocks[warp]);
        self.halt(warp)
    }

    /// A warp that has halted can no longer follow a plain read with an atomic.
    fn halt(&mut self, warp: usize) -> Result<(), Finding> {
        self.halted |= 1 << warp;
        let due = self
            .suspects
            .iter()
            .filter(|((reader, _), _)| self.halted >> reader & 1 == 1)
            .min_by_key(|(key, _)| **key);
        due.map_or(Ok(()), |(&(_, word), &[culprit, other])| {
            Err(Finding::Race { address: 4 * word as u64, culprit, other })
        })
    }

    pub(super) fn open(&mut self, barrier: Barrier) {
        let mut passed_on = self.barriers.remove(&barrier.number).unwrap_or_default();
        if barrier.threads == 0 {
            join(&mut passed_on, &self.departed);
        }
        lanes(barrier.waiting).for_each(|warp| join(&mut self.clocks[warp], &passed_on));
    }
}
