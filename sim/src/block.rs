//! Runs one block at a time: its warps in turns, and its barriers.

use std::sync::Mutex;

use sassure_lang::ir::{Input, LANES};
use sassure_program::Decoded;
use sassure_semantics::{Fault, FaultKind, Global, Launch, Registers, Site, Statistics, Stop, Unsupported};

use crate::effects::{Executor, Halt, Requests, Warp};
use crate::frame::{Frame, Lanes, lanes};
use crate::memory::Memory;
use crate::ops::{Compute, Program};
use crate::schedule::{Choice, Control};

/// One host thread's storage, reused from block to block.
pub struct Runner<'a> {
    code: &'a Decoded<'a>,
    program: &'a Program,
    launch: &'a Launch,
    executor: Executor<'a>,
    warps: Vec<Warp>,
    pub statistics: Statistics,
}

/// A halt, and the instruction that it came from.
type Halted = (usize, Halt);

fn vector_code() -> Option<fn(&[Compute], &mut Frame)> {
    #[cfg(target_arch = "x86_64")]
    return crate::avx2::runner();
    #[cfg(not(target_arch = "x86_64"))]
    None
}

impl<'a> Runner<'a> {
    pub fn new(
        code: &'a Decoded<'a>,
        program: &'a Program,
        launch: &'a Launch,
        global: &'a Global,
        atomics: &'a Mutex<()>,
        vectors: bool,
    ) -> Self {
        let executor = Executor {
            compute: vector_code().filter(|_| vectors).unwrap_or(crate::portable::run),
            memory: Memory::new(launch, global),
            atomics,
            requests: Requests::default(),
            known_target: 0,
            targets: [Ok(0); LANES],
        };
        let local_words =
            if program.uses_local { (launch.local_bytes as usize).div_ceil(4) * LANES } else { 0 };
        let warp = |number: usize| {
            let mut frame = program.frame.clone();
            for &(input, slot) in &program.inputs {
                frame.words[slot as usize] = Lanes::from_fn(|lane| match input {
                    Input::Thread(axis) => launch.thread_index(number, lane)[axis],
                    _ => lane as u32,
                });
            }
            Warp {
                frame,
                control: Control::default(),
                local: vec![0; local_words],
                steps: 0,
                has_diverged: false,
            }
        };
        let warps = (0..launch.warps_per_block()).map(warp).collect();
        Runner { code, program, launch, executor, warps, statistics: Statistics::default() }
    }

    pub fn run(&mut self, number: u64) -> Result<(), Stop> {
        let (block, mut warps) = (self.launch.block_index(number), std::mem::take(&mut self.warps));
        let outcome = self.run_warps(block, &mut warps);
        self.warps = warps;
        outcome.map_err(|(warp, (index, halt))| {
            let site = |lane| Site { index, block, thread: self.launch.thread_index(warp, lane) };
            match halt {
                Halt::Fault(kind, lane) => Stop::Fault(Fault { kind, site: site(lane) }),
                Halt::Unsupported(reason, lane) => {
                    Stop::Unsupported(Unsupported { reason, site: site(lane) })
                }
            }
        })
    }

    fn run_warps(&mut self, block: [u32; 3], warps: &mut [Warp]) -> Result<(), (usize, Halted)> {
        self.executor.memory.start_block();
        for (number, warp) in warps.iter_mut().enumerate() {
            self.start(warp, number, block).map_err(|halt| (number, (0, halt)))?;
        }
        while warps.iter().any(|warp| warp.control.live != 0) {
            let mut all_wait = true;
            for (number, warp) in warps.iter_mut().enumerate() {
                all_wait &= self.turn(warp).map_err(|halted| (number, halted))?;
            }
            if all_wait {
                open_barrier(warps)?;
            }
        }
        Ok(())
    }

    fn start(&mut self, warp: &mut Warp, number: usize, block: [u32; 3]) -> Result<(), Halt> {
        let (program, launched) = (self.program, self.launch.launched(number));
        warp.frame.bits.copy_from_slice(&program.frame.bits);
        for (&(file, _), slots) in &program.registers {
            for &slot in slots.iter().filter(|_| self.code.codec.isa()[file].width > 1) {
                warp.frame.words[slot as usize] = *program.frame.word(slot);
            }
        }
        for &(input, slot) in &program.inputs {
            if let Input::Block(axis) = input {
                warp.frame.words[slot as usize] = Lanes([block[axis]; LANES]);
            }
        }
        warp.frame.bits[Frame::LIVE as usize] = launched;
        warp.control.reset(launched);
        warp.local.fill(0);
        (warp.steps, warp.has_diverged) = (0, false);
        program.start.iter().try_for_each(|routine| self.executor.execute(routine, warp, launched).map(drop))
    }

    /// Whether the warp ran until it could not, rather than until its turn was over.
    fn turn(&mut self, warp: &mut Warp) -> Result<bool, Halted> {
        let turn_ends = warp.steps.saturating_add(self.launch.turn);
        while let Some(choice) = warp.control.choose() {
            let (before, running) = (warp.steps, choice.running);
            let outcome = self.run_together(warp, choice, turn_ends);
            self.statistics.warp_instructions += warp.steps - before;
            self.statistics.thread_instructions += (warp.steps - before) * u64::from(running.count_ones());
            outcome?;
            if warp.steps == turn_ends {
                warp.control.deferred |= running;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the chosen lanes for as long as they would be chosen again.
    fn run_together(&mut self, warp: &mut Warp, choice: Choice, turn_ends: u64) -> Result<(), Halted> {
        let (Choice { mut pc, running, meets_at }, routines) = (choice, &self.program.routines);
        let stops_at = meets_at.min(routines.len());
        warp.frame.bits[Frame::LIVE as usize] = warp.control.live;
        loop {
            if warp.steps == self.launch.max_steps {
                return Err((pc, Halt::Fault(FaultKind::StepLimit, running.trailing_zeros() as usize)));
            }
            warp.steps += 1;
            let active = self.executor.execute(&routines[pc], warp, running).map_err(|halt| (pc, halt))?;
            let (requests, is_split) = (self.executor.requests, active != running && active != 0);
            let next = match requests {
                _ if requests == Requests::default() => pc + 1,
                _ if requests == Requests { known_jumps: warp.control.live, ..Requests::default() } => {
                    self.executor.known_target
                }
                _ => return self.change_control(warp, pc, running, is_split).map_err(|halt| (pc, halt)),
            };
            if is_split {
                self.note_divergence(warp);
            }
            pc = next;
            if pc == stops_at || warp.steps == turn_ends {
                warp.control.place(running, pc);
                warp.control.live &= if pc == routines.len() { !running } else { u32::MAX };
                return Ok(());
            }
        }
    }

    fn change_control(
        &mut self,
        warp: &mut Warp,
        pc: usize,
        running: u32,
        is_split: bool,
    ) -> Result<(), Halt> {
        let (control, requests) = (&mut warp.control, self.executor.requests);
        control.place(running, pc + 1);
        control.place(requests.known_jumps & !requests.exits, self.executor.known_target);
        for lane in lanes(requests.computed_jumps & !requests.exits) {
            let look_up =
                |target| self.code.index_of(target).ok_or(Halt::Fault(FaultKind::BadJump { target }, lane));
            control.pcs[lane] = self.executor.targets[lane].or_else(look_up)? as u32;
        }
        control.live &= !(requests.exits | control.lanes_at(self.program.routines.len() as u32));
        control.at_barrier |= requests.barriers & control.live;
        control.parked |= requests.parks & control.live & !requests.barriers;
        control.deferred |= requests.yields;
        lanes(requests.barriers).for_each(|lane| control.barriers[lane].1 = pc as u32);
        let together = control.lanes_at(control.pcs[running.trailing_zeros() as usize]);
        if is_split || running & !together != 0 || ![0, running].contains(&requests.exits) {
            self.note_divergence(warp);
        }
        Ok(())
    }

    fn note_divergence(&mut self, warp: &mut Warp) {
        self.statistics.divergent_warps += u64::from(!std::mem::replace(&mut warp.has_diverged, true));
    }

    /// Each warp's registers that are not zero.
    pub fn registers(&self) -> Vec<Registers> {
        let of_warp = |warp: &Warp| {
            let values = self.program.registers.iter().map(|(&(file, number), slots)| {
                let value = |lane: usize| match self.code.codec.isa()[file].width {
                    1 => u64::from(warp.frame.bit(slots[0]) >> lane & 1),
                    _ => warp.frame.join(slots, lane) as u64,
                };
                ((file, number), std::array::from_fn(value))
            });
            values.filter(|(_, values)| *values != [0; LANES]).collect()
        };
        self.warps.iter().map(of_warp).collect()
    }
}

/// Every lane that is left waits at a barrier. They go on if it is the same one.
fn open_barrier(warps: &mut [Warp]) -> Result<(), (usize, Halted)> {
    let mut first = None;
    for (index, Warp { control, .. }) in warps.iter_mut().enumerate() {
        for lane in lanes(std::mem::take(&mut control.at_barrier)) {
            let (number, pc) = control.barriers[lane];
            if *first.get_or_insert(number) != number {
                return Err((index, (pc as usize, Halt::Fault(FaultKind::Deadlock, lane))));
            }
        }
    }
    Ok(())
}
