//! Finds barriers that the threads of a block do not reach together.

use rustc_hash::FxHashMap;

use crate::frame::Frame;
use crate::lanes::{has_lane, lowest_lane};
use crate::warp::{Arrival, Barrier, Warp};

/// A thread of the block, at an instruction.
#[derive(Clone, Copy)]
pub struct Actor {
    pub warp: usize,
    pub lane: usize,
    pub pc: u32,
}

/// Two threads that do not agree. The report's site is that of the culprit.
pub struct Divergence {
    pub culprit: Actor,
    pub other: Actor,
}

#[derive(Default)]
pub struct DivergenceChecker {
    /// The mask of the warps that may come to a barrier anywhere.
    excused: u32,
    /// By number, the first thread to arrive at a barrier that is for the whole block and is still
    /// shut.
    first_arrivals: FxHashMap<u32, Actor>,
    /// The overtakings so far, by warp and instruction.
    overtakings: FxHashMap<(usize, u32), Overtaking>,
}

/// One thread used memory while another of its warp waited at a barrier.
///
/// If the waiter comes the same way, and the passer has ended, the passer skipped the barrier.
#[derive(Clone, Copy)]
struct Overtaking {
    passer: Actor,
    waiter: Actor,
}

impl DivergenceChecker {
    /// Notes that a warp's running lanes have used memory.
    pub fn note_access(&mut self, warp: &Warp, pc: u32) {
        if let Some(waiting) = warp.arrivals.first() {
            let passer = Actor {
                warp: warp.number,
                lane: lowest_lane(warp.frame.bit(Frame::RUNNING)),
                pc,
            };
            let waiter = lowest_thread(warp, waiting);
            let overtaking = Overtaking { passer, waiter };
            self.overtakings
                .entry((warp.number, pc))
                .or_insert(overtaking);
        }
    }

    pub fn has_overtakings(&self) -> bool {
        !self.overtakings.is_empty()
    }

    pub fn excuse(&mut self, warp: &Warp) {
        self.excused |= 1 << warp.number;
    }

    /// Looks at an instruction that a warp has just run.
    pub fn after(&self, warp: &Warp, pc: u32) -> Result<(), Divergence> {
        let running = warp.frame.bit(Frame::RUNNING);
        if let Some(&Overtaking { passer, waiter }) = self.overtakings.get(&(warp.number, pc))
            && has_lane(running, waiter.lane)
            && !has_lane(warp.control.live, passer.lane)
        {
            return Err(Divergence {
                culprit: waiter,
                other: passer,
            });
        }
        Ok(())
    }

    /// Finds lanes of one warp that wait in two places. They can only have diverged.
    pub fn after_turn(&self, warp: &Warp) -> Result<(), Divergence> {
        if let Some(first) = warp.arrivals.first()
            && !has_lane(self.excused, warp.number)
            && let Some(other) = warp.arrivals.iter().find(|other| other.pc != first.pc)
        {
            return Err(Divergence {
                culprit: lowest_thread(warp, first),
                other: lowest_thread(warp, other),
            });
        }
        Ok(())
    }

    /// Finds warps that come to one barrier at different instructions.
    pub fn arrive(&mut self, warp: &Warp, arrival: Arrival) -> Result<(), Divergence> {
        self.forgive_live_passers(warp);
        let is_excused = has_lane(self.excused, warp.number);
        // A barrier with a count or a name is meant to be met from several places, as by a producer
        // and a consumer.
        if is_excused || arrival.threads != 0 || arrival.number != 0 {
            return Ok(());
        }
        let culprit = lowest_thread(warp, &arrival);
        let other = *self.first_arrivals.entry(arrival.number).or_insert(culprit);
        if other.pc != culprit.pc {
            return Err(Divergence { culprit, other });
        }
        Ok(())
    }

    /// The warp is at a barrier, so a passer that is still live has come there after all.
    pub fn forgive_live_passers(&mut self, warp: &Warp) {
        self.overtakings.retain(|&(number, _), overtaking| {
            number != warp.number || !has_lane(warp.control.live, overtaking.passer.lane)
        });
    }

    pub fn open(&mut self, barrier: Barrier) {
        self.first_arrivals.remove(&barrier.number);
    }
}

/// The lowest thread of an arrival.
fn lowest_thread(warp: &Warp, arrival: &Arrival) -> Actor {
    Actor {
        warp: warp.number,
        lane: lowest_lane(arrival.lanes),
        pc: arrival.pc,
    }
}
