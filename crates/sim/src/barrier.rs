//! A block's barriers, which count whole warps.

use sassure_lang::ir::LANES;

use crate::lanes::{count, lanes};
use crate::warp::{Arrival, Barrier, Warp};

/// The barriers that some warp has arrived at, and that have yet to open.
#[derive(Clone, Default, PartialEq)]
pub struct Barriers(Vec<Barrier>);

impl Barriers {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts a warp whose live lanes are all at one barrier.
    #[inline]
    pub fn arrive(&mut self, warp: &mut Warp, arrival: Arrival) {
        let votes = warp
            .arrivals
            .iter()
            .fold(0, |votes, arrival| votes | arrival.votes);
        self.count(warp, Arrival { votes, ..arrival });
    }

    /// The same, if the arrival has the votes of all the lanes.
    #[inline(always)]
    pub fn count(&mut self, warp: &mut Warp, arrival: Arrival) {
        let barrier = self.get_or_insert(arrival.number);
        barrier.threads = arrival.threads;
        barrier.warps += 1;
        barrier.votes += count(arrival.votes);
        barrier.voters += count(warp.control.live);
        if arrival.waits {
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
        let index = self.0.iter().position(is_full)?;
        let barrier = self.0.swap_remove(index);
        for number in lanes(barrier.waiting) {
            warps[number].passed = barrier;
            warps[number].leave_barrier();
        }
        Some(barrier)
    }

    #[inline]
    fn get_or_insert(&mut self, number: u32) -> &mut Barrier {
        match self.0.iter().position(|barrier| barrier.number == number) {
            Some(index) => &mut self.0[index],
            None => self.0.push_mut(Barrier {
                number,
                ..Barrier::default()
            }),
        }
    }
}
