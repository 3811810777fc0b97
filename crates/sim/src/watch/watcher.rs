//! Passes what a block does on to the focus, the profile and the sanitizer.

use std::sync::Mutex;

use sassure_runtime::{Counts, FaultKind, Site};

use super::profile;
use crate::frame::Frame;
use crate::grid::Grid;
use crate::halt::{Halt, Halted};
use crate::inspector::Inspection;
use crate::interpret::Interpreter;
use crate::memory::AccessRecord;
use crate::options::{Event, Focus};
use crate::program::Routine;
use crate::sanitize::{Divergence, DivergenceChecker, Instruction, Sanitizer, Seat, lock};
use crate::warp::{Arrival, Barrier, Warp};

/// One host thread's view of its current block.
pub struct Watcher<'a> {
    grid: &'a Grid<'a>,
    block: [u32; 3],
    /// The focus, if it is in this block.
    focus: Option<Focus<'a>>,
    sanitizing: Option<Sanitizing<'a>>,
    /// The mask of the warps whose registers hold something unwritten.
    tainted: u32,
    /// The counts of each instruction, or nothing if no profile was asked for.
    pub profile: Vec<Counts>,
}

struct Sanitizing<'a> {
    sanitizer: &'a Mutex<Sanitizer>,
    seat: Seat,
    divergence: DivergenceChecker,
}

impl<'a> Watcher<'a> {
    /// A watcher for the blocks that have this rank in their clusters.
    pub fn new(grid: &'a Grid<'a>, rank: u32) -> Self {
        let watch = grid.options.watch;
        let sanitizing = grid.sanitizer.as_ref().map(|sanitizer| Sanitizing {
            sanitizer,
            seat: lock(sanitizer).seat(rank as usize),
            divergence: DivergenceChecker::default(),
        });
        let profiled = if watch.profile {
            grid.program.routines.len()
        } else {
            0
        };
        Watcher {
            grid,
            block: [0; 3],
            focus: None,
            sanitizing,
            tainted: 0,
            profile: vec![Counts::default(); profiled],
        }
    }

    pub fn start_block(&mut self, number: u64, block: [u32; 3]) {
        self.block = block;
        self.focus = self
            .grid
            .options
            .watch
            .focus
            .filter(|focus| focus.block == block);
        self.tainted = 0;
        if let Some(sanitizing) = &mut self.sanitizing {
            lock(sanitizing.sanitizer).start_block(sanitizing.seat, number);
            sanitizing.divergence = DivergenceChecker::default();
        }
    }

    /// True if it needs to see nothing of this block.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.sanitizing.is_none() && self.focus.is_none() && !self.grid.options.watch.profile
    }

    /// True if all this warp's instructions must be shown to the watcher, and not only those that
    /// are marked.
    #[inline]
    pub fn watches(&self, warp: usize) -> bool {
        self.grid.options.watch.profile
            || self.tainted >> warp & 1 != 0
            || self.focus.is_some_and(|focus| focus.warp == warp)
    }

    /// Interprets a routine, with the sanitizer following it if that is on.
    pub fn execute(
        &mut self,
        interpreter: &mut Interpreter,
        routine: &Routine,
        warp: &mut Warp,
        pc: u32,
    ) -> Result<u32, Halt> {
        let Some(sanitizing) = &mut self.sanitizing else {
            return interpreter.execute(routine, warp);
        };
        let mut sanitizer = lock(sanitizing.sanitizer);
        let mut instruction =
            Instruction::begin(&mut sanitizer, sanitizing.seat, warp, routine, pc)?;
        let active = interpreter.execute_observed(routine, warp, &mut instruction)?;
        let summary = instruction.end(active, &warp.frame, &self.grid.compilation);
        self.tainted =
            self.tainted & !(1 << warp.number) | u32::from(summary.is_tainted) << warp.number;
        if summary.uses_memory {
            sanitizing.divergence.note_access(warp, pc);
        }
        if summary.may_meet_anywhere {
            sanitizing.divergence.excuse(warp);
        }
        Ok(active)
    }

    /// Has the sanitizer check an access that compiled code is about to make. Returns false if it
    /// needs to follow the instruction on the interpreter.
    pub fn inspect(&self, warp: usize, inspection: Inspection) -> bool {
        let Some(sanitizing) = &self.sanitizing else {
            return true;
        };
        if sanitizing.divergence.has_overtakings() {
            return false;
        }
        let routine = &self.grid.program.routines[inspection.pc as usize];
        let sanitizer = &mut lock(sanitizing.sanitizer);
        Instruction::inspect(sanitizer, sanitizing.seat, warp, routine, inspection)
    }

    /// Looks at a warp that is about to run an instruction.
    pub fn before(&self, warp: &Warp, pc: u32) {
        let index = pc as usize;
        if let Some((focus, running)) = self.focus_in(warp)
            && focus.dumps.contains(&index)
        {
            let registers = warp.registers(self.grid.isa(), &self.grid.program, |_| true);
            (focus.report)(Event::Reached {
                index,
                running,
                registers,
            });
        }
    }

    /// Looks at a warp that has just run an instruction.
    pub fn after(
        &mut self,
        warp: &Warp,
        pc: u32,
        active: u32,
        records: &[AccessRecord],
    ) -> Result<(), Box<Halted>> {
        self.trace(warp, pc as usize, active);
        if let Some(counts) = self.profile.get_mut(pc as usize) {
            profile::count(counts, active, records);
        }
        self.check(|sanitizing| sanitizing.divergence.after(warp, pc))
    }

    #[inline]
    pub fn after_turn(&mut self, warp: &Warp) -> Result<(), Box<Halted>> {
        self.check(|sanitizing| {
            if warp.control.live == 0 {
                lock(sanitizing.sanitizer).leave(sanitizing.seat, warp.number);
            }
            sanitizing.divergence.after_turn(warp)
        })
    }

    #[inline]
    pub fn arrive(&mut self, warp: &Warp, arrival: Arrival) -> Result<(), Box<Halted>> {
        self.check(|sanitizing| {
            lock(sanitizing.sanitizer).arrive(sanitizing.seat, warp.number, arrival.number);
            sanitizing.divergence.arrive(warp, arrival)
        })
    }

    #[inline]
    pub fn open(&mut self, barrier: Barrier) {
        if let Some(sanitizing) = &mut self.sanitizing {
            lock(sanitizing.sanitizer).open(sanitizing.seat, barrier);
            sanitizing.divergence.open(barrier);
        }
    }

    pub fn arrive_at_cluster_barrier(&mut self, warp: &Warp) {
        if let Some(sanitizing) = &mut self.sanitizing {
            let phase = warp.control.cluster_arrivals;
            sanitizing.divergence.forgive_live_passers(warp);
            lock(sanitizing.sanitizer).arrive_in_cluster(sanitizing.seat, warp.number, phase);
        }
    }

    pub fn pass_cluster_barrier(&mut self, warp: &Warp) {
        if let Some(sanitizing) = &mut self.sanitizing {
            let phase = warp.control.cluster_waits;
            sanitizing.divergence.forgive_live_passers(warp);
            lock(sanitizing.sanitizer).pass_in_cluster(sanitizing.seat, warp.number, phase);
        }
    }

    /// The focus and its running lanes, if it has some in this warp.
    fn focus_in(&self, warp: &Warp) -> Option<(Focus<'a>, u32)> {
        let focus = self.focus.filter(|focus| focus.warp == warp.number)?;
        let running = focus.lanes & warp.frame.bit(Frame::RUNNING);
        (running != 0).then_some((focus, running))
    }

    fn trace(&self, warp: &Warp, index: usize, active: u32) {
        let Some((focus, running)) = self.focus_in(warp).filter(|(focus, _)| focus.trace) else {
            return;
        };
        let active = active & running;
        let program = &self.grid.program;
        let routine = &program.routines[index];
        let is_written =
            |location| active != 0 && routine.writes().any(|op| op.destination() == location);
        let written = warp.registers(self.grid.isa(), program, is_written);
        (focus.report)(Event::Ran {
            index,
            running,
            active,
            written,
        });
    }

    /// Runs a test if the sanitizer is on, and turns a divergence that it finds into a fault.
    #[inline]
    fn check(
        &mut self,
        test: impl FnOnce(&mut Sanitizing) -> Result<(), Divergence>,
    ) -> Result<(), Box<Halted>> {
        let Some(sanitizing) = &mut self.sanitizing else {
            return Ok(());
        };
        test(sanitizing).map_err(|Divergence { culprit, other }| {
            let other = Site {
                index: other.pc as usize,
                block: self.block,
                thread: self.grid.launch.thread_index(other.warp, other.lane),
            };
            let kind = FaultKind::BarrierDivergence { other };
            Halt::Fault(kind, culprit.lane).at(culprit.warp, culprit.pc)
        })
    }
}
