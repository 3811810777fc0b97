//! Following one thread or warp through a run.

use std::sync::{Mutex, PoisonError};

use sassure_lang::FileId;
use sassure_lang::ir::LANES;
use sassure_program::{Decoded, Kernel};
use sassure_semantics::{Launch, Registers};
use sassure_sim::Event;

use crate::Instruction;

#[derive(Clone)]
pub struct Request {
    pub block: [u32; 3],
    pub subject: Subject,
    pub traces: bool,
    /// Offsets.
    pub dumps: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Thread([u32; 3]),
    Warp(usize),
}

#[derive(Default)]
pub struct Trace {
    /// The lanes that were followed.
    pub lanes: u32,
    /// All of the kernel's, by index.
    pub instructions: Vec<Instruction>,
    /// In the order that they happened.
    pub steps: Vec<Step>,
    pub is_cut: bool,
}

pub struct Step {
    pub index: usize,
    pub running: u32,
    /// The running lanes that passed the guard; `None` in a dump, which comes before the instruction.
    pub active: Option<u32>,
    pub registers: Vec<Register>,
}

pub struct Register {
    pub name: String,
    pub width: u32,
    /// One for each lane that is followed, or one for all if the warp has the register once.
    pub values: Vec<u64>,
}

impl Trace {
    pub const MOST_STEPS: usize = 100_000;
    pub const MOST_DUMPS: usize = 1000;
}

/// Keeps what the simulator reports, so that nothing is written while the run is timed.
pub(crate) struct Recorder<'a> {
    request: &'a Request,
    code: &'a Decoded<'a>,
    warp: usize,
    lanes: u32,
    dumps: Vec<usize>,
    /// With the number of dumps in it.
    trace: Mutex<(Trace, usize)>,
}

impl<'a> Recorder<'a> {
    pub fn new(request: &'a Request, code: &'a Decoded, launch: &Launch) -> Result<Self, String> {
        let is_inside =
            |index: [u32; 3], sizes: [u32; 3]| index.iter().zip(&sizes).all(|(index, size)| index < size);
        if !is_inside(request.block, launch.grid) {
            return Err(format!("a grid of {:?} has no block {:?}", launch.grid, request.block));
        }
        let (warp, lanes) = match request.subject {
            Subject::Warp(warp) if warp < launch.warps_per_block() => (warp, launch.launched(warp)),
            Subject::Warp(warp) => return Err(format!("a block of {:?} has no warp {warp}", launch.block)),
            Subject::Thread(thread @ [x, y, z]) if is_inside(thread, launch.block) => {
                let number = (x + launch.block[0] * (y + launch.block[1] * z)) as usize;
                (number / LANES, 1 << (number % LANES))
            }
            Subject::Thread(thread) => {
                return Err(format!("a block of {:?} has no thread {thread:?}", launch.block));
            }
        };
        let index = |&offset: &u64| {
            let found = code.entries.binary_search_by_key(&offset, |entry| entry.offset);
            found.map_err(|_| format!("the kernel has no instruction at {offset:#x} to dump at"))
        };
        let dumps = request.dumps.iter().map(index).collect::<Result<_, _>>()?;
        Ok(Recorder { request, code, warp, lanes, dumps, trace: Mutex::default() })
    }

    pub fn focus<'f>(&'f self, report: &'f (dyn Fn(Event) + Sync)) -> sassure_sim::Focus<'f> {
        let Recorder { request, warp, lanes, ref dumps, .. } = *self;
        sassure_sim::Focus { block: request.block, warp, lanes, trace: request.traces, dumps, report }
    }

    pub fn record(&self, event: Event) {
        let (trace, dumps) = &mut *self.trace.lock().unwrap_or_else(PoisonError::into_inner);
        let (index, running, active, registers) = match event {
            Event::Reached { index, running, registers } if *dumps < Trace::MOST_DUMPS => {
                *dumps += 1;
                (index, running, None, registers)
            }
            Event::Ran { index, running, active, written }
                if trace.steps.len() - *dumps < Trace::MOST_STEPS =>
            {
                (index, running, Some(active), written)
            }
            _ => return trace.is_cut = true,
        };
        trace.steps.push(Step { index, running, active, registers: self.named(&registers) });
    }

    fn named(&self, registers: &Registers) -> Vec<Register> {
        let register = |(&(file, number), values): (&(FileId, u64), &[u64; LANES])| {
            let file = &self.code.codec.isa()[file];
            let followed = (0..LANES).filter(|lane| self.lanes >> lane & 1 != 0).map(|lane| values[lane]);
            let values = followed.take(if file.per_warp { 1 } else { LANES }).collect();
            Register { name: file.register_name(number), width: file.width, values }
        };
        registers.iter().map(register).collect()
    }

    pub fn finish(self, kernel: &Kernel) -> Trace {
        let (trace, _) = self.trace.into_inner().unwrap_or_else(PoisonError::into_inner);
        let instructions =
            (0..self.code.entries.len()).map(|index| Instruction::new(kernel, self.code, index));
        Trace { lanes: self.lanes, instructions: instructions.collect(), ..trace }
    }
}
