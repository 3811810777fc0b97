//! What a run can be asked to look at as it goes. A warp that is watched is interpreted.

mod barriers;
mod profile;
mod races;

use std::sync::atomic::AtomicU64;

use barriers::BarrierChecker;
use races::RaceChecker;
use sassure_lang::ir::LANES;
use sassure_semantics::{Counts, FaultKind, Registers, Site};

use crate::barrier::{Arrival, Barrier};
use crate::block::Halted;
use crate::frame::Frame;
use crate::grid::Grid;
use crate::interpret::{Halt, Interpreter};
use crate::warp::Warp;

#[derive(Clone, Copy, Default)]
pub struct Watch<'a> {
    /// Looks for races, reads of what was never written, and barriers that threads do not reach together.
    pub sanitize: bool,
    /// Fills the report's profile.
    pub profile: bool,
    pub focus: Option<Focus<'a>>,
    /// Counts the blocks that have ended.
    pub progress: Option<&'a AtomicU64>,
}

/// Some lanes of one warp, and who is told what they do.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub block: [u32; 3],
    pub warp: usize,
    pub lanes: u32,
    pub trace: bool,
    /// Indices among the instructions.
    pub dumps: &'a [usize],
    pub report: &'a (dyn Fn(Event) + Sync),
}

/// Masks hold only the lanes in focus, and `running` is never empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// They are about to run an instruction that has a dump. These are all the registers that the code names.
    Reached { index: usize, running: u32, registers: Registers },
    /// They ran an instruction, in a trace. These are the registers that it can write, as they are now.
    Ran { index: usize, running: u32, active: u32, written: Registers },
}

impl Watch<'_> {
    pub(crate) fn sees_every_access(&self) -> bool {
        self.sanitize || self.profile
    }
}

/// A thread of the block at an instruction.
#[derive(Clone, Copy, Default, PartialEq)]
struct Actor {
    pc: u32,
    thread: u16,
}

impl Actor {
    fn new(warp: usize, lane: usize, pc: u32) -> Actor {
        Actor { pc, thread: (warp * LANES + lane) as u16 }
    }

    fn warp(self) -> usize {
        usize::from(self.thread) / LANES
    }

    fn lane(self) -> usize {
        usize::from(self.thread) % LANES
    }
}

/// What the sanitizer found, and who is at fault.
enum Finding {
    Race { address: u64, culprit: Actor, other: Actor },
    Uninitialized { address: u64, culprit: Actor },
    Divergence { culprit: Actor, other: Actor },
}

/// One host thread's view of its current block.
pub(crate) struct Watcher<'a> {
    grid: &'a Grid<'a>,
    block: [u32; 3],
    focus: Option<Focus<'a>>,
    sanitizer: Option<(RaceChecker, BarrierChecker)>,
    pub profile: Vec<Counts>,
}

impl<'a> Watcher<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let watch = grid.options.watch;
        let sanitizer = watch.sanitize.then(|| (RaceChecker::new(grid), BarrierChecker::default()));
        let profile = vec![Counts::default(); if watch.profile { grid.program.routines.len() } else { 0 }];
        Watcher { grid, block: [0; 3], focus: None, sanitizer, profile }
    }

    pub fn start_block(&mut self, block: [u32; 3]) {
        (self.block, self.focus) =
            (block, self.grid.options.watch.focus.filter(|focus| focus.block == block));
        if let Some((races, barriers)) = &mut self.sanitizer {
            races.start_block();
            *barriers = BarrierChecker::default();
        }
    }

    #[inline]
    pub fn watches(&self, warp: usize) -> bool {
        self.grid.options.watch.sees_every_access() || self.focus.is_some_and(|focus| focus.warp == warp)
    }

    /// The focus and its running lanes, if it has some in this warp.
    fn focus_in(&self, warp: &Warp) -> Option<(Focus<'a>, u32)> {
        let focus = self.focus.filter(|focus| focus.warp == warp.number)?;
        Some((focus, focus.lanes & warp.frame.bit(Frame::RUNNING))).filter(|(_, running)| *running != 0)
    }

    pub fn before(&self, warp: &Warp, pc: u32) {
        let (index, Grid { code, program, .. }) = (pc as usize, self.grid);
        if let Some((focus, running)) = self.focus_in(warp).filter(|(focus, _)| focus.dumps.contains(&index))
        {
            let registers = warp.registers(code.codec.isa(), program, |_, _| true);
            (focus.report)(Event::Reached { index, running, registers });
        }
    }

    pub fn after(
        &mut self,
        warp: &Warp,
        pc: u32,
        active: u32,
        interpreter: &Interpreter,
    ) -> Result<(), Box<Halted>> {
        let (index, Grid { code, program, .. }) = (pc as usize, self.grid);
        if let Some((focus, running)) = self.focus_in(warp).filter(|(focus, _)| focus.trace) {
            let writes = || {
                program.routines[index].finish.iter().filter(|op| op.kind.is_write() && active & running != 0)
            };
            let is_written = |is_bit, slots: &[u32]| {
                writes().any(|op| (op.kind.gives_bit(), op.into) == (is_bit, slots[0]))
            };
            let written = warp.registers(code.codec.isa(), program, is_written);
            (focus.report)(Event::Ran { index, running, active: active & running, written });
        }
        let touches = interpreter.touches.as_deref().unwrap_or_default();
        if let Some(counts) = self.profile.get_mut(index) {
            profile::count(counts, active, touches);
        }
        self.check(|races, barriers| {
            barriers.after(warp, pc, !touches.is_empty())?;
            races.after(warp.number, pc, touches)
        })
    }

    #[inline]
    pub fn after_turn(&mut self, warp: &Warp) -> Result<(), Box<Halted>> {
        self.check(|races, barriers| {
            barriers.after_turn(warp)?;
            if warp.control.live == 0 { races.leave(warp.number) } else { Ok(()) }
        })
    }

    #[inline]
    pub fn arrive(&mut self, warp: &Warp, arrival: Arrival) -> Result<(), Box<Halted>> {
        self.check(|races, barriers| {
            barriers.arrive(warp, arrival)?;
            races.arrive(warp.number, arrival.number)
        })
    }

    #[inline]
    pub fn open(&mut self, barrier: Barrier) {
        if let Some((races, barriers)) = &mut self.sanitizer {
            races.open(barrier);
            barriers.open(barrier);
        }
    }

    #[inline]
    fn check(
        &mut self,
        test: impl FnOnce(&mut RaceChecker, &mut BarrierChecker) -> Result<(), Finding>,
    ) -> Result<(), Box<Halted>> {
        let Some((races, barriers)) = &mut self.sanitizer else { return Ok(()) };
        test(races, barriers).map_err(|finding| self.halted(finding))
    }

    fn halted(&self, finding: Finding) -> Box<Halted> {
        let thread = |actor: Actor| self.grid.launch.thread_index(actor.warp(), actor.lane());
        let site = |actor: Actor| Site { index: actor.pc as usize, block: self.block, thread: thread(actor) };
        let (kind, culprit) = match finding {
            Finding::Race { address, culprit, other } => {
                (FaultKind::Race { address, other: site(other) }, culprit)
            }
            Finding::Uninitialized { address, culprit } => (FaultKind::Uninitialized { address }, culprit),
            Finding::Divergence { culprit, other } => {
                (FaultKind::BarrierDivergence { other: site(other) }, culprit)
            }
        };
        Box::new(Halted { warp: culprit.warp(), pc: culprit.pc, halt: Halt::Fault(kind, culprit.lane()) })
    }
}
