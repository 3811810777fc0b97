//! Runs one block: its warps take turns, round-robin, and its barriers open between turns.

use sassure_lang::ir::{CLUSTER_BARRIER, LANES};
use sassure_runtime::{FaultKind, Registers, Report};

use crate::frame::Frame;
use crate::halt::{Halt, Halted};
use crate::lanes::lanes;
use crate::native::Context;
use crate::relay::Opening;
use crate::runner::{Round, Runner};
use crate::schedule::StepBudget;
use crate::warp::{Arrival, Warp};

impl Runner<'_> {
    /// True if a block that has not halted has any of what [`Runner::finish_block`] reports.
    #[inline]
    pub fn has_report(&self, printed_before: usize) -> bool {
        self.grid.launch.keep_registers || self.interpreter.output.len() > printed_before
    }

    /// All that a block has to report except statistics, once it has ended or been given up.
    /// `printed_before` is how much output there was when it started.
    pub fn finish_block(&mut self, printed_before: usize, halted: Option<Halted>) -> Report {
        let mut report = Report {
            output: self.interpreter.output[printed_before..].to_vec(),
            ..Report::default()
        };
        if let Some(halted) = halted {
            report.stop = Some(self.stop(halted));
        } else if self.grid.launch.keep_registers && self.round.live_warps == 0 {
            report.registers = self
                .warps
                .iter()
                .map(|warp| self.nonzero_registers(warp))
                .collect();
        }
        report
    }

    /// Resets the state for a block, and does the launch convention's work in each warp.
    pub fn start_block(&mut self, number: u64) -> Result<(), Box<Halted>> {
        let grid = self.grid;
        let block = grid.launch.block_index(number);
        self.round = Round {
            block: number,
            live_warps: self.warps.len() as u32,
            ..Round::default()
        };
        self.interpreter.memory.start_block();
        self.barriers.clear();
        self.watcher.start_block(number, block);
        let index_words = grid.program.index_words(block);
        for warp in &mut self.warps {
            warp.reset(&grid.program, &grid.starting_words, &index_words);
            self.interpreter.memory.clear_local(&mut warp.local);
        }
        for (warp, registers) in self.warps[1..].iter_mut().zip(&grid.launch.later_registers) {
            warp.frame
                .preset(grid.isa(), &grid.program.registers, registers);
        }
        if let Some(routine) = &grid.program.start {
            for warp in &mut self.warps {
                warp.frame.set_bit(Frame::RUNNING, warp.control.live);
                self.interpreter
                    .execute(routine, warp)
                    .map_err(|halt| halt.at(warp.number, 0))?;
            }
        }
        Ok(())
    }

    /// Runs a block that is a cluster of its own to its end. It pauses after `steps` instructions,
    /// and it returns after the round in which it has run `slice` of them.
    pub fn go_on(&mut self, steps: u64, slice: u64) -> Result<(), Box<Halted>> {
        self.with_warps(|runner, warps| {
            let mut steps_left = steps;
            while runner.round.live_warps > 0 && runner.grid.wants(runner.round.block) {
                let slice_left = slice.saturating_sub(steps - steps_left);
                runner.run_round(warps, &mut steps_left, slice_left)?;
                if runner.round.pause.is_some() {
                    break;
                }
                if runner.round.cluster_waiters != 0 {
                    runner.open_cluster_barrier(warps, cluster_phases(warps));
                }
                let has_moved = std::mem::take(&mut runner.round.has_moved);
                if !has_moved && let Some(halted) = deadlock(warps) {
                    return Err(halted);
                }
                if steps - steps_left >= slice {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Takes the warps out for a while, so that a turn can borrow one and the runner at once.
    #[inline]
    pub fn with_warps<T>(&mut self, act: impl FnOnce(&mut Self, &mut [Warp]) -> T) -> T {
        let mut warps = std::mem::take(&mut self.warps);
        let outcome = act(self, &mut warps);
        self.warps = warps;
        outcome
    }

    /// Gives each warp a turn, or pauses when no steps are left. It may run several rounds, but
    /// starts no more once it has run `slice` instructions.
    #[inline]
    pub fn run_round(
        &mut self,
        warps: &mut [Warp],
        steps_left: &mut u64,
        slice: u64,
    ) -> Result<(), Box<Halted>> {
        let is_unwatched = self.watcher.is_idle();
        loop {
            if self.context.is_none() && self.interpreter.probe.is_none() {
                let steps_so_far = self.statistics.thread_instructions / LANES as u64;
                self.context = self.grid.native(steps_so_far).map(Context::new);
            }
            let mut opening = None;
            if is_unwatched && self.round.pause.is_none() {
                opening = self.run_in_lockstep(warps, steps_left, slice);
            }
            let index = std::mem::take(&mut self.round.warp);
            if index == warps.len() {
                return Ok(());
            }
            let warp = &warps[index];
            if opening.is_some() || warp.control.live != 0 && !warp.has_arrived {
                self.give_turn(warps, index, steps_left, opening)?;
            }
            if self.round.pause.is_some() {
                self.round.warp = index;
                return Ok(());
            }
            self.round.warp = index + 1;
        }
    }

    /// Gives a warp its turn, or the rest of it.
    #[inline]
    fn give_turn(
        &mut self,
        warps: &mut [Warp],
        index: usize,
        steps_left: &mut u64,
        opening: Option<Opening>,
    ) -> Result<(), Box<Halted>> {
        let warp = &mut warps[index];
        let steps_before = opening.map_or(warp.steps, |opening| opening.began);
        let began = self.round.pause.map_or(steps_before, |pause| pause.began);
        let budget = StepBudget::new(self.grid.launch, began, steps_before, *steps_left);
        self.turn(warp, budget, opening)?;
        if self.round.pause.is_some() {
            return Ok(());
        }
        *steps_left -= warp.steps - steps_before;
        self.round.has_moved |= warp.steps != began;
        self.end_turn(warps, index)
    }

    /// Releases the warps that wait for one of the first `phases` phases of the cluster's barrier.
    pub fn open_cluster_barrier(&mut self, warps: &mut [Warp], phases: u64) {
        for number in lanes(self.round.cluster_waiters) {
            let warp = &mut warps[number];
            if warp.control.cluster_waits <= phases {
                self.round.cluster_waiters &= !(1 << number);
                self.watcher.pass_cluster_barrier(warp);
                warp.leave_barrier();
            }
        }
    }

    #[inline(never)]
    fn meet_cluster(&mut self, warp: &mut Warp, arrival: Arrival) {
        if arrival.waits {
            warp.control.cluster_waits += 1;
            warp.has_arrived = true;
            self.round.cluster_waiters |= 1 << warp.number;
            return;
        }
        warp.control.cluster_arrivals += 1;
        warp.leave_barrier();
        self.watcher.arrive_at_cluster_barrier(warp);
    }

    /// Counts a warp that has ended or come to a barrier, and opens the barriers that are full.
    #[inline(always)]
    fn end_turn(&mut self, warps: &mut [Warp], index: usize) -> Result<(), Box<Halted>> {
        let warp = &mut warps[index];
        if warp.control.live == 0 {
            self.round.live_warps -= 1;
        }
        self.watcher.after_turn(warp)?;
        if let Some(arrival) = warp.whole_arrival() {
            self.round.has_moved = true;
            if arrival.number == CLUSTER_BARRIER {
                self.meet_cluster(warp, arrival);
            } else {
                self.watcher.arrive(warp, arrival)?;
                self.barriers.arrive(warp, arrival);
            }
        }
        while let Some(barrier) = self.barriers.open(warps, self.round.live_warps) {
            self.watcher.open(barrier);
        }
        Ok(())
    }

    fn nonzero_registers(&self, warp: &Warp) -> Registers {
        let mut registers = warp.registers(self.grid.isa(), &self.grid.program, |_| true);
        registers.retain(|_, values| *values != [0; LANES]);
        registers
    }
}

/// How many phases of the cluster's barrier all these warps are done with. One that has ended holds
/// nobody up.
pub fn cluster_phases(warps: &[Warp]) -> u64 {
    let live = warps.iter().filter(|warp| warp.control.live != 0);
    let arrivals = live.map(|warp| warp.control.cluster_arrivals);
    arrivals.min().unwrap_or(u64::MAX)
}

/// Blames a deadlock on the lowest live thread of a block, if it has one.
pub fn deadlock(warps: &[Warp]) -> Option<Box<Halted>> {
    let warp = warps.iter().find(|warp| warp.control.live != 0)?;
    let lane = lanes(warp.control.live).next()?;
    let pc = match warp.first_arrival() {
        Some(arrival) => arrival.pc,
        None => warp.control.place_of(lane)?,
    };
    Some(Halt::Fault(FaultKind::Deadlock, lane).at(warp.number, pc))
}
