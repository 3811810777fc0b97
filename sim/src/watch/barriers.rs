//! Finds barriers that the threads of a block do not reach together.

use rustc_hash::FxHashMap;

use super::{Actor, Finding};
use crate::barrier::{Arrival, Barrier};
use crate::frame::Frame;
use crate::warp::Warp;

#[derive(Default)]
pub struct BarrierChecker {
    /// By number, the first to arrive at a barrier for the whole block that is still shut.
    firsts: FxHashMap<u32, Actor>,
    /// By warp and instruction: a thread that used memory there while another of its warp waited at a barrier,
    /// and that other. If the one that waited comes this way too, and the first has gone, it skipped the barrier.
    passers: FxHashMap<(usize, u32), [Actor; 2]>,
}

fn lowest(warp: &Warp, lanes: u32, pc: u32) -> Actor {
    Actor::new(warp.number, lanes.trailing_zeros() as usize, pc)
}

impl BarrierChecker {
    pub(super) fn after(&mut self, warp: &Warp, pc: u32, uses_memory: bool) -> Result<(), Finding> {
        let running = warp.frame.bit(Frame::RUNNING);
        if let Some(waiting) = warp.arrivals.first().filter(|_| uses_memory) {
            let pair = [lowest(warp, running, pc), lowest(warp, waiting.lanes, waiting.pc)];
            self.passers.entry((warp.number, pc)).or_insert(pair);
        }
        match self.passers.get(&(warp.number, pc)) {
            Some(&[passer, waiter])
                if running >> waiter.lane() & 1 == 1 && warp.control.live >> passer.lane() & 1 == 0 =>
            {
                Err(Finding::Divergence { culprit: waiter, other: passer })
            }
            _ => Ok(()),
        }
    }

    /// Lanes of one warp that wait in two places can only have parted.
    pub(super) fn after_turn(&self, warp: &Warp) -> Result<(), Finding> {
        let Some(first) = warp.arrivals.first() else { return Ok(()) };
        warp.arrivals.iter().find(|other| other.pc != first.pc).map_or(Ok(()), |other| {
            let [culprit, other] = [first, other].map(|arrival| lowest(warp, arrival.lanes, arrival.pc));
            Err(Finding::Divergence { culprit, other })
        })
    }

    /// A barrier with a count is meant to be met from several places, as by a producer and a consumer.
    pub(super) fn arrive(&mut self, warp: &Warp, arrival: Arrival) -> Result<(), Finding> {
        self.passers.retain(|(number, _), [passer, _]| {
            *number != warp.number || warp.control.live >> passer.lane() & 1 == 0
        });
        if arrival.threads != 0 {
            return Ok(());
        }
        let culprit = lowest(warp, arrival.lanes, arrival.pc);
        let other = *self.firsts.entry(arrival.number).or_insert(culprit);
        if other.pc == culprit.pc { Ok(()) } else { Err(Finding::Divergence { culprit, other }) }
    }

    pub(super) fn open(&mut self, barrier: Barrier) {
        self.firsts.remove(&barrier.number);
    }
}
