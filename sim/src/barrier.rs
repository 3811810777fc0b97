//! A block's barriers, which count whole warps.

use sassure_lang::ir::LANES;

use crate::frame::lanes;
use crate::warp::Warp;

/// Lanes that asked the same of a barrier, at one instruction.
#[derive(Clone, Copy, PartialEq)]
pub struct Arrival {
    pub lanes: u32,
    pub pc: u32,
    pub number: u32,
    pub threads: u32,
    pub votes: u32,
    pub waits: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Barrier {
    pub number: u32,
    /// What the last warp to arrive asked for.
    pub threads: u32,
    warps: u32,
    /// A mask of warps.
    pub waiting: u32,
    pub votes: u32,
    pub voters: u32,
}

/// Those that some warp has arrived at.
#[derive(Clone, Default, PartialEq)]
pub struct Barriers(Vec<Barrier>);

impl Warp {
    /// What its lowest lane asked for, if that is at a barrier.
    pub fn first_arrival(&self) -> Option<&Arrival> {
        let lowest = self.control.live & self.control.live.wrapping_neg();
        self.arrivals.iter().find(|arrival| arrival.lanes & lowest != 0)
    }

    /// The same, if all its live lanes are at one barrier that has not counted them.
    #[inline]
    pub fn whole_arrival(&self) -> Option<Arrival> {
        let first = *self
            .first_arrival()
            .filter(|_| self.control.at_barrier == self.control.live && !self.has_arrived)?;
        self.arrivals.iter().all(|arrival| arrival.number == first.number).then_some(first)
    }

    fn leave_barrier(&mut self) {
        (self.control.at_barrier, self.has_arrived) = (0, false);
        self.arrivals.clear();
    }
}

impl Barriers {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn arrive(&mut self, warp: &mut Warp, Arrival { number, threads, waits, .. }: Arrival) {
        let at = self.0.iter().position(|barrier| barrier.number == number).unwrap_or_else(|| {
            self.0.push(Barrier { number, ..Barrier::default() });
            self.0.len() - 1
        });
        let barrier = &mut self.0[at];
        barrier.threads = threads;
        barrier.warps += 1;
        barrier.votes += warp.arrivals.iter().fold(0, |votes, arrival| votes | arrival.votes).count_ones();
        barrier.voters += warp.control.live.count_ones();
        if waits {
            barrier.waiting |= 1 << warp.number;
            warp.has_arrived = true;
        } else {
            warp.leave_barrier();
        }
    }

    /// Opens a barrier that is full, if there is one.
    #[inline]
    pub fn open(&mut self, warps: &mut [Warp], live_warps: u32) -> Option<Barrier> {
        let is_full = |barrier: &Barrier| match barrier.threads {
            0 => barrier.warps >= live_warps,
            threads => barrier.warps * LANES as u32 >= threads,
        };
        let barrier = self.0.swap_remove(self.0.iter().position(is_full)?);
        for number in lanes(barrier.waiting) {
            warps[number].passed = barrier;
            warps[number].leave_barrier();
        }
        Some(barrier)
    }
}
