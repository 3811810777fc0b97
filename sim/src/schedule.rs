//! Which of a warp's lanes run next, kept as masks.

use std::cmp::Reverse;

use sassure_lang::ir::LANES;

use crate::frame::{lanes, mask_where};

#[derive(Clone, Default)]
pub struct Control {
    /// Indices among the instructions. Those of the lanes that are running are stale until they stop.
    pub pcs: [u32; LANES],
    pub live: u32,
    pub parked: u32,
    pub at_barrier: u32,
    pub deferred: u32,
    /// For a parked lane, whom it waits for.
    pub awaited: [u32; LANES],
    /// For a lane at a barrier, its number and the instruction that named it.
    pub barriers: [(u32, u32); LANES],
    pub stacks: [Vec<(u8, u64)>; LANES],
}

pub struct Choice {
    pub pc: usize,
    pub running: u32,
    /// The next instruction at which other lanes stand. Until there, only a change of control changes the choice.
    pub meets_at: usize,
}

impl Control {
    pub fn reset(&mut self, launched: u32) {
        (self.pcs, self.live, self.parked, self.at_barrier, self.deferred) = ([0; LANES], launched, 0, 0, 0);
        self.stacks.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub fn lanes_at(&self, pc: u32) -> u32 {
        mask_where(|lane| self.pcs[lane] == pc)
    }

    pub fn place(&mut self, mask: u32, pc: usize) {
        for (lane, own) in self.pcs.iter_mut().enumerate() {
            *own = if mask >> lane & 1 == 1 { pc as u32 } else { *own };
        }
    }

    pub fn choose(&mut self) -> Option<Choice> {
        self.release();
        let ready = self.live & !(self.parked | self.at_barrier);
        if ready & !self.deferred == 0 {
            self.deferred = 0;
        }
        let pc = lanes(ready & !self.deferred).map(|lane| self.pcs[lane]).min()?;
        let running = ready & self.lanes_at(pc);
        self.deferred &= !running;
        let ahead = lanes(self.live & !running).map(|lane| self.pcs[lane]).filter(|&other| other > pc);
        Some(Choice { pc: pc as usize, running, meets_at: ahead.min().unwrap_or(u32::MAX) as usize })
    }

    fn release(&mut self) {
        let mut unseen = self.parked;
        while let Some(first) = lanes(unseen).next() {
            let here = self.lanes_at(self.pcs[first]);
            for lane in lanes(unseen & here) {
                if self.awaited[lane] & self.live & !here == 0 {
                    self.parked &= !(self.awaited[lane] | 1 << lane);
                }
            }
            unseen &= !here;
        }
        if self.live & !(self.parked | self.at_barrier) == 0 {
            let nesting = |lane: usize| {
                (Reverse(self.stacks[lane].len()), self.awaited[lane].count_ones(), self.pcs[lane])
            };
            if let Some((_, _, pc)) = lanes(self.parked).map(nesting).min() {
                self.parked &= !self.lanes_at(pc);
            }
        }
    }
}
