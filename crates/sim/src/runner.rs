//! The state of a block that is under way, which is reused from block to block.
//!
//! `block.rs` runs a block on it, and `turn.rs` runs one warp's turn.

use sassure_runtime::{Report, Site, Statistics, Stop, Unsupported};

use crate::barrier::Barriers;
use crate::grid::Grid;
use crate::halt::{Halt, Halted};
use crate::interpret::Interpreter;
use crate::memory::Memory;
use crate::native::Context;
use crate::options::Engine;
use crate::schedule::Choice;
use crate::warp::Warp;
use crate::watch::Watcher;

pub struct Runner<'a> {
    pub grid: &'a Grid<'a>,
    pub interpreter: Interpreter<'a>,
    /// The memory that the compiled kernel works in, once there is such a kernel.
    pub context: Option<Context<'a>>,
    pub watcher: Watcher<'a>,
    pub statistics: Statistics,
    pub warps: Vec<Warp>,
    pub barriers: Barriers,
    pub round: Round,
}

/// How far a block has got in giving each of its warps a turn.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Round {
    pub block: u64,
    /// The warp whose turn comes next, or is paused. Between rounds it is zero.
    pub warp: usize,
    pub pause: Option<Pause>,
    pub live_warps: u32,
    /// The mask of the warps that wait at the cluster's barrier.
    pub cluster_waiters: u32,
    /// True if some warp has run or arrived at a barrier in this round.
    pub has_moved: bool,
}

/// A turn that was stopped before an instruction, to go on later exactly as it would have.
#[derive(Clone, Copy, PartialEq)]
pub struct Pause {
    pub choice: Choice,
    /// The warp's count of steps when the turn began.
    pub began: u64,
}

impl<'a> Runner<'a> {
    /// A runner for the blocks that have this rank in their clusters.
    pub fn new(grid: &'a Grid<'a>, rank: u32) -> Self {
        let mut memory = Memory::new(grid.launch, grid.global, rank);
        memory.is_alone = grid.options.threads.get() == 1
            || grid.launch.clusters() == 1
            || grid.sanitizer.is_some();
        let uses_local = grid.compilation.may_use_local_memory;
        let new_warp = |number| {
            let local = if uses_local {
                memory.new_local()
            } else {
                Vec::new()
            };
            Warp::new(&grid.program, grid.launch, rank, number, local)
        };
        let warps = (0..grid.launch.warps_per_block()).map(new_warp).collect();

        let mut interpreter = Interpreter::new(memory, &grid.host);
        if grid.options.engine != Engine::Portable {
            interpreter.use_vector_unit();
        }
        if grid.options.watch.profile {
            interpreter.accesses = Some(Vec::new());
        }
        Runner {
            grid,
            interpreter,
            context: None,
            watcher: Watcher::new(grid, rank),
            statistics: Statistics::default(),
            warps,
            barriers: Barriers::default(),
            round: Round::default(),
        }
    }

    /// How many instructions the block's warps have run in all.
    #[inline]
    pub fn clock(&self) -> u64 {
        self.warps.iter().map(|warp| warp.steps).sum()
    }

    /// Adds a block that has ended to the statistics.
    pub fn count_block(&mut self) {
        let diverged = self.warps.iter().filter(|warp| warp.has_diverged).count();
        self.statistics.warp_instructions += self.clock();
        self.statistics.divergent_warps += diverged as u64;
    }

    /// Describes a halt of the current block for the report.
    pub fn stop(&self, halted: Halted) -> Stop {
        let launch = self.grid.launch;
        let site = |lane| Site {
            index: halted.pc as usize,
            block: launch.block_index(self.round.block),
            thread: launch.thread_index(halted.warp, lane),
        };
        match halted.halt {
            Halt::Fault(kind, lane) => Stop::new(kind, site(lane)),
            Halt::Unsupported(reason, lane) => Stop::Unsupported(Unsupported {
                reason,
                site: site(lane),
            }),
            Halt::Cancelled => Stop::Cancelled,
        }
    }

    /// Gives the statistics and the profile of all the blocks that have run here.
    pub fn finish(self) -> Report {
        Report {
            statistics: self.statistics,
            profile: self.watcher.profile,
            ..Report::default()
        }
    }
}
