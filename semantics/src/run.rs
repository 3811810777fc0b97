//! A whole launch on the reference evaluator: blocks in order, and each block's warps in turns.

use std::ops::Range;

use sassure_lang::FileId;
use sassure_lang::ir::Space;
use sassure_program::Decoded;

use crate::barrier::Barriers;
use crate::evaluate::{Block, Evaluated, Halt, Request, Step, evaluate};
use crate::warp::{State, Warp, lanes_of, mask_of};
use crate::{Fault, FaultKind, Global, Host, Launch, Registers, Report, Site, Statistics, Stop, Unsupported};

/// One instruction that a warp has run.
pub struct Observed<'a> {
    pub index: usize,
    pub warp: usize,
    pub running: u32,
    pub active: u32,
    pub exits: u32,
    pub changes: &'a [Change],
    /// As it left them.
    pub registers: &'a Registers,
}

#[derive(Clone, Copy)]
pub enum Change {
    Written {
        file: FileId,
        number: u64,
        lanes: u32,
    },
    /// A load, or a store of this value.
    Accessed {
        lane: usize,
        space: Space,
        address: u64,
        bytes: u32,
        stored: Option<u128>,
    },
}

pub fn run(code: &Decoded, launch: &Launch, global: &Global) -> Report {
    run_observed(code, launch, global, 0..launch.blocks(), &mut |_| {})
}

/// Runs only these blocks of the launch.
pub fn run_observed(
    code: &Decoded,
    launch: &Launch,
    global: &Global,
    blocks: Range<u64>,
    observer: &mut dyn FnMut(Observed),
) -> Report {
    let (isa, mut report) = (code.codec.isa(), Report::default());
    let host = &Host::new(launch.heap.clone());
    for number in blocks.take_while(|_| !code.entries.is_empty()) {
        let (index, shared) = (launch.block_index(number), launch.shared.clone());
        let block = Block { isa, launch, global, index, shared, host, output: &mut report.output };
        let mut warps: Vec<Warp> =
            (0..launch.warps_per_block()).map(|warp| Warp::new(isa, launch, warp)).collect();
        report.stop =
            Runner { code, block, statistics: &mut report.statistics, observer }.block(&mut warps).err();
        if report.stop.is_some() {
            break;
        }
        if launch.keep_registers {
            report.registers.extend(warps.into_iter().map(Warp::into_registers));
        }
    }
    report
}

struct Runner<'a> {
    code: &'a Decoded<'a>,
    block: Block<'a>,
    statistics: &'a mut Statistics,
    observer: &'a mut dyn FnMut(Observed),
}

impl Runner<'_> {
    fn block(&mut self, warps: &mut [Warp]) -> Result<(), Stop> {
        if let Some(behaviour) = self.block.launch.start(self.block.isa) {
            for warp in warps.iter_mut() {
                let step = Step { behaviour, fields: &[], offset: 0, running: warp.live() };
                evaluate(&mut self.block, warp, &step).map_err(|halt| self.stop(warp, 0, halt))?;
            }
        }
        let mut barriers = Barriers::default();
        while let Some(first) = warps.iter().position(|warp| warp.live() != 0) {
            let mut is_stuck = true;
            for number in 0..warps.len() {
                is_stuck &= !self.turn(&mut warps[number])?;
                is_stuck &= !barriers.arrive(&mut warps[number]);
                barriers.open_those_that_are_full(warps);
            }
            let (warp, lane) = (&warps[first], warps[first].live().trailing_zeros() as usize);
            if is_stuck && let State::AtBarrier(_, index) = warp.threads[lane].state {
                return Err(self.stop(warp, index, Halt::Fault(FaultKind::Deadlock, lane)));
            }
        }
        Ok(())
    }

    /// Whether the warp ran at all.
    fn turn(&mut self, warp: &mut Warp) -> Result<bool, Stop> {
        let start = warp.steps;
        while let Some((pc, running)) = warp.choose() {
            self.step(warp, pc, running).map_err(|halt| self.stop(warp, pc, halt))?;
            let went_back = lanes_of(running & warp.live()).any(|lane| warp.threads[lane].pc <= pc);
            if went_back && warp.steps - start >= self.block.launch.turn {
                lanes_of(running).for_each(|lane| warp.threads[lane].is_deferred = true);
                break;
            }
        }
        Ok(warp.steps != start)
    }

    fn step(&mut self, warp: &mut Warp, pc: usize, running: u32) -> Result<(), Halt> {
        let (entry, first) = (&self.code.entries[pc], running.trailing_zeros() as usize);
        if warp.steps == self.block.launch.max_steps {
            return Err(Halt::Fault(FaultKind::StepLimit, first));
        }
        warp.steps += 1;
        self.statistics.warp_instructions += 1;
        self.statistics.thread_instructions += u64::from(running.count_ones());
        let unsupported = |reason: String| Halt::Unsupported(reason, first);
        let instruction =
            entry.instruction.as_ref().map_err(|_| unsupported(Unsupported::UNDEFINED.to_owned()))?;
        let behaviour = self.code.codec.behaviour(instruction).map_err(unsupported)?;
        let step = Step { behaviour, fields: &instruction.fields, offset: entry.offset, running };
        let Evaluated { active, mut requests, ref changes } = evaluate(&mut self.block, warp, &step)?;
        let (exits, registers) = (mask_of(|lane| requests[lane].exits), &warp.registers);
        (self.observer)(Observed {
            index: pc,
            warp: warp.number,
            running,
            active,
            exits,
            changes,
            registers,
        });
        self.call_externs(warp, &mut requests)?;

        for lane in lanes_of(running) {
            let (request, thread) = (requests[lane], &mut warp.threads[lane]);
            thread.pc = match request.jump.filter(|_| !request.exits) {
                Some(target) => {
                    self.code.index_of(target).ok_or(Halt::Fault(FaultKind::BadJump { target }, lane))?
                }
                None => pc + 1,
            };
            thread.is_deferred |= request.yields;
            thread.state = match (request.barrier, request.park) {
                _ if request.exits || thread.pc == self.code.entries.len() => State::Gone,
                (Some(arrival), _) => State::AtBarrier(arrival, pc),
                (None, Some(wait)) => State::Parked(wait),
                (None, None) => State::Ready,
            };
        }
        warp.has_given_way = lanes_of(running).any(|lane| requests[lane].gives_way);
        let way = |lane: usize| (requests[lane].exits, warp.threads[lane].pc);
        let is_split =
            active != 0 && active != running || lanes_of(running).any(|lane| way(lane) != way(first));
        if is_split && !warp.has_diverged {
            warp.has_diverged = true;
            self.statistics.divergent_warps += 1;
        }
        Ok(())
    }

    /// A jump to a function that the driver supplies runs it at once, and goes on where that jumps to.
    fn call_externs(&mut self, warp: &mut Warp, requests: &mut [Request]) -> Result<(), Halt> {
        let (isa, launch) = (self.block.isa, self.block.launch);
        for (lane, request) in requests.iter_mut().enumerate().filter(|(_, request)| !request.exits) {
            if let Some(name) = request.jump.and_then(|target| launch.extern_at(target)) {
                let missing = || Halt::Unsupported(Unsupported::unknown_function(name), lane);
                let behaviour = isa.externs.get(name).ok_or_else(missing)?;
                let step = Step { behaviour, fields: &[], offset: 0, running: 1 << lane };
                let returns_to = evaluate(&mut self.block, warp, &step)?.requests[lane].jump;
                request.jump = returns_to;
            }
        }
        Ok(())
    }

    fn stop(&self, warp: &Warp, index: usize, halt: Halt) -> Stop {
        let site = |lane| Site {
            index,
            block: self.block.index,
            thread: self.block.launch.thread_index(warp.number, lane),
        };
        match halt {
            Halt::Fault(kind, lane) => Stop::Fault(Fault { kind, site: site(lane) }),
            Halt::Unsupported(reason, lane) => Stop::Unsupported(Unsupported { reason, site: site(lane) }),
        }
    }
}
