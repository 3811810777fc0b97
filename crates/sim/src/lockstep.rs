//! The commonest turns: all of a warp's live lanes stand together, and compiled code takes them to
//! a barrier or to their end. This is only a faster way than that of `block.rs` and `turn.rs`,
//! which take over as soon as anything else happens.
//!
//! Such warps run as a *relay*, in which the code itself goes from one turn to the next. If all of
//! a block's warps take part, it also opens the *plain* barrier, which is that of `__syncthreads`.

use crate::lanes::{count, lanes};
use crate::native::Context;
use crate::relay::{Opening, Relay, RelayEnd};
use crate::runner::Runner;
use crate::warp::{Arrival, Barrier, MAX_WARPS, Warp};

/// After this many instructions a relay starts no more rounds, so that a run can be cancelled.
const MAX_RELAY_STEPS: u64 = 1 << 16;

impl Runner<'_> {
    /// Goes on with a round that is not paused, and that nothing watches, for as long as its turns
    /// are of that kind. It leaves the number of the next warp in `round.warp`, and gives the start
    /// of that one's turn if it has made it.
    ///
    /// From the start of a round, it may go on into later ones until it has run `slice` steps.
    #[inline(never)]
    pub fn run_in_lockstep(
        &mut self,
        warps: &mut [Warp],
        steps_left: &mut u64,
        slice: u64,
    ) -> Option<Opening> {
        while self.round.warp < warps.len() && !self.grid.is_cancelled() {
            let context = self.context.as_mut()?;
            let first = self.round.warp;
            // Once a relay has broken off, a long one would likely be set up in vain.
            let end = if first == 0 { warps.len() } else { first + 1 };
            let (members, end) = ready_warps(context, &warps[first..end]);
            self.round.warp = end;
            if end == first {
                return None;
            }
            if members == 0 {
                continue;
            }
            let may_go_round = first == 0 && end == warps.len() && self.barriers.is_empty();
            let relay = Relay {
                warps: members,
                steps_for_each: *steps_left / MAX_WARPS as u64,
                steps_for_rounds: if may_go_round {
                    slice.min(MAX_RELAY_STEPS) as u32
                } else {
                    0
                },
            };
            let outcome = context.run_relay(warps, &mut self.interpreter.memory, relay);
            self.statistics.thread_instructions += context.take_thread_instructions();
            *steps_left -= outcome.steps;
            self.count_relay(warps, relay, &outcome);
            if let Some((number, opening)) = outcome.unfinished {
                self.round.warp = number;
                return Some(opening);
            }
        }
        None
    }

    /// Tells the barriers what has happened in a relay.
    #[inline(always)]
    fn count_relay(&mut self, warps: &mut [Warp], relay: Relay, end: &RelayEnd) {
        if let Some(voters) = end.passed_with {
            let passed = Barrier {
                warps: count(relay.warps),
                waiting: relay.warps,
                voters,
                ..Barrier::default()
            };
            for number in lanes(relay.warps) {
                warps[number].passed = passed;
            }
        }
        for number in lanes(end.finished) {
            let warp = &mut warps[number];
            if let Some(choice) = warp.control.common_choice() {
                let arrival = Arrival {
                    lanes: choice.running,
                    pc: choice.pc - 1,
                    number: 0,
                    threads: 0,
                    votes: 0,
                    waits: true,
                };
                warp.wait_at_barrier(arrival);
                self.barriers.count(warp, arrival);
            } else {
                self.round.live_warps -= 1;
            }
            self.round.has_moved = true;
            while self.barriers.open(warps, self.round.live_warps).is_some() {}
        }
    }
}

/// Of some warps, the mask of those that can run as a relay, and the index of the first live one
/// that cannot, or else of the one after them all.
#[inline(always)]
fn ready_warps(context: &Context, warps: &[Warp]) -> (u32, usize) {
    let mut ready = 0;
    let mut end = 0;
    for warp in warps {
        if warp.control.live != 0 {
            let choice = warp.control.common_choice();
            if !choice.is_some_and(|choice| context.starts_at(choice.pc)) {
                return (ready, warp.number);
            }
            ready |= 1 << warp.number;
        }
        end = warp.number + 1;
    }
    (ready, end)
}
