//! A block's barriers, which count whole warps.

use std::collections::BTreeMap;

use sassure_lang::ir::LANES;

use crate::warp::{State, Warp, lanes_of};

/// What a thread asks of a barrier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    pub number: u32,
    pub threads: u32,
    pub vote: bool,
    pub waits: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub votes: u32,
    pub voters: u32,
}

#[derive(Default)]
struct Barrier {
    /// What the last warp to arrive asked for.
    threads: u32,
    warps: u32,
    waiting: Vec<usize>,
    tally: Tally,
}

#[derive(Default)]
pub struct Barriers(BTreeMap<u32, Barrier>);

impl Barriers {
    /// Counts the warp if all its live threads are at one barrier, and says whether it did.
    pub fn arrive(&mut self, warp: &mut Warp) -> bool {
        let arrivals = lanes_of(warp.live()).map(|lane| match warp.threads[lane].state {
            State::AtBarrier(arrival, _) => Some(arrival),
            _ => None,
        });
        let arrivals = arrivals.collect::<Option<Vec<Arrival>>>().unwrap_or_default();
        let Some(first) = arrivals.first() else { return false };
        if warp.has_arrived || arrivals.iter().any(|arrival| arrival.number != first.number) {
            return false;
        }
        let barrier = self.0.entry(first.number).or_default();
        barrier.threads = first.threads;
        barrier.warps += 1;
        barrier.tally.votes += arrivals.iter().filter(|arrival| arrival.vote).count() as u32;
        barrier.tally.voters += arrivals.len() as u32;
        if first.waits {
            barrier.waiting.push(warp.number);
            warp.has_arrived = true;
        } else {
            release(warp);
        }
        true
    }

    pub fn open_those_that_are_full(&mut self, warps: &mut [Warp]) {
        let live = warps.iter().filter(|warp| warp.live() != 0).count() as u32;
        let is_full = |_: &u32, barrier: &mut Barrier| match barrier.threads {
            0 => barrier.warps >= live,
            threads => barrier.warps * LANES as u32 >= threads,
        };
        for (_, barrier) in self.0.extract_if(.., is_full) {
            for number in barrier.waiting {
                warps[number].tally = barrier.tally;
                release(&mut warps[number]);
            }
        }
    }
}

fn release(warp: &mut Warp) {
    warp.has_arrived = false;
    lanes_of(warp.live()).for_each(|lane| warp.threads[lane].state = State::Ready);
}
