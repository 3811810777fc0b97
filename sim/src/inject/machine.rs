//! A launch on one host thread, which can be stopped at any moment and given a fault.

use sassure_lang::ir::LANES;
use sassure_semantics::{Report, Stop};

use super::{Fault, Moment, Place};
use crate::block::{Halted, Runner};
use crate::frame::Frame;
use crate::grid::Grid;

pub struct Machine<'a> {
    pub runner: Runner<'a>,
    /// The block after the runner's, which is under way if it is paused.
    pub next_block: u64,
}

/// What one warp instruction was.
pub struct Stepped {
    /// Just after it.
    pub moment: Moment,
    pub warp: usize,
    pub pc: usize,
    pub running: u32,
    pub active: u32,
}

impl<'a> Machine<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        Machine { runner: Runner::new(grid), next_block: 0 }
    }

    /// `None` between blocks.
    pub fn moment(&self) -> Option<Moment> {
        self.runner.round.pause.map(|_| Moment { block: self.runner.round.block, clock: self.runner.clock() })
    }

    /// Stops sooner only if that block has ended. It does nothing if the moment has passed.
    pub fn run_to(&mut self, goal: Moment) -> Result<(), Stop> {
        self.advance(goal).map_err(|halted| {
            self.runner.count_block();
            self.runner.stop(*halted)
        })
    }

    fn advance(&mut self, goal: Moment) -> Result<(), Box<Halted>> {
        let (blocks, runner) = (self.runner.grid.launch.blocks(), &mut self.runner);
        loop {
            if runner.round.pause.is_none() {
                if self.next_block > goal.block || self.next_block == blocks {
                    return Ok(());
                }
                self.next_block += 1;
                runner.start(self.next_block - 1)?;
            }
            let is_early = runner.round.block < goal.block;
            let clock = if runner.round.block == goal.block { goal.clock } else { 0 };
            runner.go_on(if is_early { u64::MAX } else { clock.saturating_sub(runner.clock()) })?;
            if runner.round.pause.is_some() {
                return Ok(());
            }
            runner.count_block();
        }
    }

    /// Runs one instruction of a paused block, if there is such a block. The engine must be an interpreter.
    pub fn step(&mut self) -> Result<Option<Stepped>, Stop> {
        let (Some(before), Some(pause)) = (self.moment(), self.runner.round.pause) else { return Ok(None) };
        let (moment, warp) = (Moment { clock: before.clock + 1, ..before }, self.runner.round.warp);
        let (pc, running) = (pause.choice.pc as usize, pause.choice.running);
        // The interpreter leaves this as it is where it has nothing to compute.
        let is_plain = self.runner.grid.program.routines[pc].plain_effect().is_some();
        self.runner.warps[warp].frame.bits[Frame::ACTIVE as usize] = if is_plain { running } else { 0 };
        self.run_to(moment)?;
        Ok(Some(Stepped {
            moment,
            warp,
            pc,
            running,
            active: self.runner.warps[warp].frame.bit(Frame::ACTIVE),
        }))
    }

    /// Runs on until the fault has done all that it does itself.
    pub fn inject(&mut self, fault: &Fault) -> Result<(), Stop> {
        self.run_to(fault.onset())?;
        self.strike(fault);
        while let Some(now) = self.moment().filter(|_| fault.change.is_lasting && fault.place != Place::Word)
        {
            self.run_to(Moment { clock: now.clock + 1, ..now })?;
            self.strike(fault);
        }
        Ok(())
    }

    fn strike(&mut self, &Fault { place, change, .. }: &Fault) {
        let Grid { code, program, .. } = self.runner.grid;
        match place {
            Place::Register(victim, file, number) => {
                let (frame, slots) =
                    (&mut self.runner.warps[victim.warp].frame, &program.registers[&(file, number)]);
                let file = &code.codec.isa()[file];
                for lane in if file.per_warp { 0..LANES } else { victim.lane..victim.lane + 1 } {
                    if file.width == 1 {
                        let bits = &mut frame.bits[slots[0] as usize];
                        *bits =
                            *bits & !(1 << lane) | (change.apply((*bits >> lane & 1).into()) as u32) << lane;
                    } else {
                        frame.split(slots, lane, change.apply(frame.join(slots, lane)));
                    }
                }
            }
            Place::Shared(_, address) => {
                let word = self.runner.interpreter.memory.shared()[address as usize..].first_chunk_mut();
                let word = word.expect("only whole words are drawn");
                *word = (change.apply(u32::from_le_bytes(*word).into()) as u32).to_le_bytes();
            }
            Place::Word => {}
        }
    }

    pub fn into_report(mut self, stop: Option<Stop>) -> Report {
        let output = std::mem::take(&mut self.runner.interpreter.output);
        Report { stop, output, ..self.runner.finish() }
    }
}
