//! Interprets one routine on one warp: its guard, its effects and its writes.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod effects;
pub mod portable;
pub mod softfloat;

use std::sync::Mutex;

use sassure_semantics::{FaultKind, Host};

use crate::frame::{Frame, Lanes, lanes};
use crate::memory::{Memory, Touch};
use crate::ops::{Compute, Effect, Routine};
use crate::warp::Warp;

/// Why an instruction could not finish, and in which lane.
pub enum Halt {
    Fault(FaultKind, usize),
    Unsupported(String, usize),
}

/// A change of control that some lanes ask for.
#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    /// To an index among the instructions.
    Jump(u32),
    JumpToOffset(u64),
    Park {
        awaited: u32,
        is_firm: bool,
    },
    Barrier {
        number: u32,
        threads: u32,
        votes: u32,
        waits: bool,
    },
    Yield {
        gives_way: bool,
    },
    Exit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    Atomic,
}

/// An access, and which step of its routine made it.
#[derive(Clone, Copy)]
pub struct Touched {
    pub touch: Touch,
    pub usage: Use,
    pub step: usize,
    /// What was read or written.
    pub value: u128,
}

/// What the interpreters of all host threads share.
pub struct Shared {
    pub host: Host,
    /// Held in an atomic instruction that stores more than once. One store needs no lock.
    pub lock: Mutex<()>,
}

pub struct Interpreter<'a> {
    compute: fn(&[Compute], &mut Frame),
    pub memory: Memory<'a>,
    shared: &'a Shared,
    pub output: Vec<u8>,
    /// Whether the kernel has called the driver or the host, whose doings are not among its accesses.
    pub has_called_out: bool,
    /// Those of the last instruction, each with its lanes. A later one outranks an earlier one of its kind.
    pub requests: Vec<(u32, Request)>,
    /// The last instruction's accesses, if they are being watched.
    pub touches: Option<Vec<Touched>>,
    /// In one lane's pass of an atomic instruction, what it has loaded, until it does anything that cannot be repeated.
    reservation: Reservation,
}

#[derive(Clone, Copy)]
enum Reservation {
    Open,
    Held(Touch, u128),
    Closed,
    /// Another host thread got in between, and the pass must start again.
    Lost,
}

impl<'a> Interpreter<'a> {
    pub fn new(memory: Memory<'a>, shared: &'a Shared, uses_vectors: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let vector_code = avx2::runner();
        #[cfg(not(target_arch = "x86_64"))]
        let vector_code = None;
        let compute = vector_code.filter(|_| uses_vectors).unwrap_or(portable::run);
        let reservation = Reservation::Closed;
        Interpreter {
            compute,
            memory,
            shared,
            output: Vec::new(),
            has_called_out: false,
            requests: Vec::new(),
            touches: None,
            reservation,
        }
    }

    /// Gives the lanes that passed the guard.
    #[inline]
    pub fn execute(&mut self, routine: &Routine, warp: &mut Warp) -> Result<u32, Halt> {
        self.requests.clear();
        self.run(&routine.guard_ops, warp);
        let active = warp.frame.bit(Frame::RUNNING) & warp.frame.bit(routine.guard);
        if active == 0 {
            return Ok(0);
        }
        warp.frame.bits[Frame::ACTIVE as usize] = active;
        if routine.is_atomic {
            self.passes(routine, warp, active)?;
        } else {
            self.pass(routine, warp, active, 0)?;
        }
        self.run(&routine.finish, warp);
        Ok(active)
    }

    #[inline]
    fn run(&self, ops: &[Compute], warp: &mut Warp) {
        if !ops.is_empty() {
            (self.compute)(ops, &mut warp.frame);
        }
    }

    fn passes(&mut self, routine: &Routine, warp: &mut Warp, active: u32) -> Result<(), Halt> {
        let stores = routine.steps.iter().filter(|step| matches!(step.effect, Effect::Store(_))).count();
        let _exclusive = (stores > 1).then(|| self.shared.lock.lock());
        let outcome = lanes(active).try_for_each(|lane| {
            self.reservation = Reservation::Lost;
            while let Reservation::Lost = self.reservation {
                self.reservation = Reservation::Open;
                self.pass(routine, warp, 1 << lane, active & ((1 << lane) - 1))?;
            }
            Ok(())
        });
        self.reservation = Reservation::Closed;
        outcome
    }

    /// Has the `acting` lanes perform the effects. The `done` lanes have had their pass and keep its outcomes.
    #[inline]
    fn pass(&mut self, routine: &Routine, warp: &mut Warp, acting: u32, done: u32) -> Result<(), Halt> {
        for (index, step) in routine.steps.iter().enumerate() {
            self.run(&step.ops, warp);
            let mask = acting & warp.frame.bit(step.when);
            for &limb in step.effect.outcome().iter().filter(|_| mask != u32::MAX) {
                let old = &mut warp.frame.words[limb as usize];
                *old = Lanes::from_fn(|lane| if done >> lane & 1 == 1 { old.0[lane] } else { 0 });
            }
            if mask != 0 {
                self.perform(routine, index, warp, mask, done)?;
                if let Reservation::Lost = self.reservation {
                    break;
                }
            }
        }
        Ok(())
    }
}
