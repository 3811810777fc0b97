//! Runs one block at a time: its warps in turns, and its barriers.

use sassure_lang::ir::{LANES, Space};
use sassure_semantics::{Fault, FaultKind, Report, Site, Statistics, Stop, Unsupported};

use crate::Engine;
use crate::barrier::Barriers;
use crate::grid::Grid;
use crate::interpret::{Halt, Interpreter};
use crate::memory::Memory;
use crate::native::Context;
use crate::ops::{Effect, Routine};
use crate::turn::Pause;
use crate::warp::Warp;
use crate::watch::Watcher;

/// One host thread's storage, reused from block to block.
pub struct Runner<'a> {
    pub grid: &'a Grid<'a>,
    pub interpreter: Interpreter<'a>,
    /// For the compiled kernel, once there is one.
    pub context: Option<Context<'a>>,
    pub watcher: Watcher<'a>,
    pub statistics: Statistics,
    pub warps: Vec<Warp>,
    pub barriers: Barriers,
    pub round: Round,
}

/// How far a block has got in giving each warp a turn.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Round {
    pub block: u64,
    /// The warp whose turn it is.
    pub warp: usize,
    pub pause: Option<Pause>,
    live_warps: u32,
    has_moved: bool,
}

/// A halt, and the warp and instruction that it came from.
pub struct Halted {
    pub warp: usize,
    pub pc: u32,
    pub halt: Halt,
}

impl<'a> Runner<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let (program, memory) = (&grid.program, Memory::new(grid.launch, grid.global));
        let mut routines = program.routines.iter().chain(&program.start).chain(program.externs.values());
        let uses_local = routines.any(may_use_local);
        let local = || if uses_local { memory.new_local() } else { Vec::new() };
        let warps = (0..grid.launch.warps_per_block())
            .map(|number| Warp::new(program, grid.launch, number, local()))
            .collect();
        let mut interpreter = Interpreter::new(memory, &grid.shared, grid.options.engine != Engine::Portable);
        interpreter.touches = grid.options.watch.sees_every_access().then(Vec::new);
        let (watcher, barriers) = (Watcher::new(grid), Barriers::default());
        Runner {
            grid,
            interpreter,
            context: None,
            watcher,
            statistics: Statistics::default(),
            warps,
            barriers,
            round: Round::default(),
        }
    }

    /// Gives all that a block has to report, but for statistics.
    pub fn run(&mut self, number: u64) -> Report {
        let printed = self.interpreter.output.len();
        let stop =
            self.start(number).and_then(|()| self.go_on(u64::MAX)).err().map(|halted| self.stop(*halted));
        self.count_block();
        let Runner { grid, warps, .. } = self;
        let kept = warps.iter().filter(|_| grid.launch.keep_registers && stop.is_none());
        let registers = kept.map(|warp| {
            let mut registers = warp.registers(grid.code.codec.isa(), &grid.program, |_, _| true);
            registers.retain(|_, values| *values != [0; LANES]);
            registers
        });
        let (registers, output) = (registers.collect(), self.interpreter.output[printed..].to_vec());
        Report { stop, registers, output, ..Report::default() }
    }

    pub fn stop(&self, Halted { warp, pc, halt }: Halted) -> Stop {
        let (launch, block) = (self.grid.launch, self.grid.launch.block_index(self.round.block));
        let site = |lane| Site { index: pc as usize, block, thread: launch.thread_index(warp, lane) };
        match halt {
            Halt::Fault(kind, lane) => Stop::Fault(Fault { kind, site: site(lane) }),
            Halt::Unsupported(reason, lane) => Stop::Unsupported(Unsupported { reason, site: site(lane) }),
        }
    }

    /// The instructions that the block's warps have run.
    pub fn clock(&self) -> u64 {
        self.warps.iter().map(|warp| warp.steps).sum()
    }

    pub fn count_block(&mut self) {
        self.statistics.warp_instructions += self.clock();
        self.statistics.divergent_warps += self.warps.iter().filter(|warp| warp.has_diverged).count() as u64;
    }

    pub fn finish(self) -> Report {
        Report { statistics: self.statistics, profile: self.watcher.profile, ..Report::default() }
    }

    /// Runs the block to its end, or pauses after this many instructions.
    pub fn go_on(&mut self, steps: u64) -> Result<(), Box<Halted>> {
        let mut warps = std::mem::take(&mut self.warps);
        let outcome = self.run_warps(&mut warps, steps);
        self.warps = warps;
        outcome
    }

    fn run_warps(&mut self, warps: &mut [Warp], mut steps_left: u64) -> Result<(), Box<Halted>> {
        while self.round.live_warps > 0 && self.grid.wants(self.round.block) {
            if self.context.is_none() {
                let steps = self.statistics.thread_instructions / LANES as u64;
                self.context = self.grid.native(steps).map(Context::new);
            }
            for index in std::mem::take(&mut self.round.warp)..warps.len() {
                let warp = &mut warps[index];
                if warp.control.live == 0 || warp.has_arrived {
                    continue;
                }
                let steps = warp.steps;
                let began = self.round.pause.map_or(steps, |pause| pause.began);
                self.turn(warp, began, steps.saturating_add(steps_left).min(self.grid.launch.max_steps))?;
                if self.round.pause.is_some() {
                    self.round.warp = index;
                    return Ok(());
                }
                steps_left -= warp.steps - steps;
                self.round.has_moved |= warp.steps != began;
                self.round.live_warps -= u32::from(warp.control.live == 0);
                self.watcher.after_turn(warp)?;
                if let Some(arrival) = warp.whole_arrival() {
                    self.round.has_moved = true;
                    self.watcher.arrive(warp, arrival)?;
                    self.barriers.arrive(warp, arrival);
                }
                while let Some(barrier) = self.barriers.open(warps, self.round.live_warps) {
                    self.watcher.open(barrier);
                }
            }
            let is_stuck = !std::mem::take(&mut self.round.has_moved);
            let waiting =
                warps.iter().find_map(|warp| Some((warp, warp.first_arrival().filter(|_| is_stuck)?.pc)));
            if let Some((warp, pc)) = waiting {
                let halt = Halt::Fault(FaultKind::Deadlock, warp.control.live.trailing_zeros() as usize);
                return Err(Box::new(Halted { warp: warp.number, pc, halt }));
            }
        }
        Ok(())
    }

    pub fn start(&mut self, number: u64) -> Result<(), Box<Halted>> {
        let Grid { program, launch, starting_words, .. } = self.grid;
        let (block, warps) = (launch.block_index(number), &mut self.warps);
        self.round = Round { block: number, live_warps: warps.len() as u32, ..Round::default() };
        self.interpreter.memory.start_block();
        self.barriers.clear();
        self.watcher.start_block(block);
        for warp in warps.iter_mut() {
            warp.reset(program, starting_words, block, launch.launched(warp.number));
            self.interpreter.memory.clear_local(&mut warp.local);
        }
        for (warp, registers) in warps[1..].iter_mut().zip(&launch.later_registers) {
            warp.frame.preset(self.grid.code.codec.isa(), &program.registers, registers);
        }
        for (routine, warp) in program.start.iter().flat_map(std::iter::repeat).zip(warps) {
            warp.frame.set_running(warp.control.live);
            self.interpreter.execute(routine, warp).map_err(|halt| Halted {
                warp: warp.number,
                pc: 0,
                halt,
            })?;
        }
        Ok(())
    }
}

fn may_use_local(routine: &Routine) -> bool {
    routine.steps.iter().any(|step| match &step.effect {
        Effect::Load(access) | Effect::Store(access) | Effect::FetchAdd { access, .. } => {
            matches!(access.space, Space::Local | Space::Generic)
        }
        effect => matches!(effect, Effect::Service { .. }),
    })
}
