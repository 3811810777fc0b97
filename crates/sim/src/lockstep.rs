//! The commonest turns: all of a warp's live lanes stand together, and compiled code takes them to
//! a barrier or to their end. This is only a faster way than that of `block.rs` and `turn.rs`,
//! which take over as soon as anything else happens.

use sassure_lang::ir::CLUSTER_BARRIER;

use crate::frame::Frame;
use crate::halt::NativeExit;
use crate::runner::Runner;
use crate::schedule::StepBudget;
use crate::turn::Opening;
use crate::warp::Warp;

impl Runner<'_> {
    /// Goes on with a round that is not paused, and that nothing watches, for as long as its turns
    /// are of that kind. It leaves the number of the next warp in `round.warp`, and gives the start
    /// of that one's turn if it has made it.
    #[inline(never)]
    pub fn run_in_lockstep(&mut self, warps: &mut [Warp], steps_left: &mut u64) -> Option<Opening> {
        let grid = self.grid;
        let context = self.context.as_mut().filter(|_| !grid.is_cancelled())?;
        let end = grid.program.routines.len() as u32;
        while let Some(warp) = warps.get_mut(self.round.warp) {
            if warp.control.live == 0 || warp.has_arrived {
                self.round.warp += 1;
                continue;
            }
            let mut choice = warp.control.choose_all(|pc| context.starts_at(pc))?;
            let budget = StepBudget::new(grid.launch, warp.steps, warp.steps, *steps_left);
            warp.frame.set_bit(Frame::LIVE, choice.running);
            let memory = &mut self.interpreter.memory;
            let exit = context.run(warp, memory, &mut |_| false, &mut choice, budget);
            self.statistics.thread_instructions += context.take_thread_instructions();
            match exit {
                NativeExit::Ended if warp.control.live == 0 => self.round.live_warps -= 1,
                NativeExit::Arrived(arrival)
                    if arrival.lanes == warp.control.live
                        && arrival.pc + 1 < end
                        && arrival.number != CLUSTER_BARRIER =>
                {
                    warp.control.place(arrival.lanes, arrival.pc + 1);
                    warp.wait_at_barrier(arrival);
                    self.barriers.count(warp, arrival);
                }
                _ => {
                    return Some(Opening {
                        choice,
                        exit,
                        began: budget.began,
                    });
                }
            }
            *steps_left -= warp.steps - budget.began;
            self.round.has_moved = true;
            self.round.warp += 1;
            while self.barriers.open(warps, self.round.live_warps).is_some() {}
        }
        None
    }
}
