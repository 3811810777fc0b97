//! One routine on one warp: its guard, its effects and its writes.

use std::sync::Mutex;

use sassure_lang::ir::{LANES, Rounding};
use sassure_semantics::FaultKind;

use crate::frame::{Frame, Lanes, lanes, mask_where};
use crate::memory::Memory;
use crate::ops::{Access, Compute, Effect, Routine, Target};
use crate::schedule::Control;
use crate::softfloat;

pub struct Warp {
    pub frame: Frame,
    pub control: Control,
    pub local: Vec<u32>,
    pub steps: u64,
    pub has_diverged: bool,
}

/// Why an instruction could not finish, and in which lane.
pub enum Halt {
    Fault(FaultKind, usize),
    Unsupported(String, usize),
}

/// The changes of control that an instruction asks for, as masks of lanes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Requests {
    /// To [`Executor::known_target`].
    pub known_jumps: u32,
    /// To [`Executor::targets`].
    pub computed_jumps: u32,
    pub parks: u32,
    pub barriers: u32,
    pub yields: u32,
    pub exits: u32,
}

pub struct Executor<'a> {
    pub compute: fn(&[Compute], &mut Frame),
    pub memory: Memory<'a>,
    /// Held by whichever host thread is in an atomic instruction.
    pub atomics: &'a Mutex<()>,
    pub requests: Requests,
    pub known_target: usize,
    /// An index among the instructions, or an offset that is still to be looked up.
    pub targets: [Result<usize, u64>; LANES],
}

impl Executor<'_> {
    /// Gives the lanes that passed the guard.
    #[inline]
    pub fn execute(&mut self, routine: &Routine, warp: &mut Warp, running: u32) -> Result<u32, Halt> {
        self.requests = Requests::default();
        self.run(&routine.guard_ops, warp);
        let active = running & warp.frame.bit(routine.guard);
        if active == 0 {
            return Ok(0);
        }
        warp.frame.bits[Frame::ACTIVE as usize] = active;
        if routine.is_atomic {
            let _exclusive = self.atomics.lock();
            lanes(active)
                .try_for_each(|lane| self.pass(routine, warp, 1 << lane, active & ((1 << lane) - 1)))?;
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

    /// Has the `acting` lanes perform the effects. The `done` lanes have had their pass and keep its outcomes.
    #[inline]
    fn pass(&mut self, routine: &Routine, warp: &mut Warp, acting: u32, done: u32) -> Result<(), Halt> {
        for step in &routine.steps {
            self.run(&step.ops, warp);
            let mask = acting & warp.frame.bit(step.when);
            if let Effect::Load(Access { data: into, .. }) | Effect::Pop { into, .. } = &step.effect
                && mask != u32::MAX
            {
                for &limb in into {
                    let old = &mut warp.frame.words[limb as usize];
                    *old = Lanes::from_fn(|lane| if done >> lane & 1 == 1 { old.0[lane] } else { 0 });
                }
            }
            if mask != 0 {
                self.perform(&step.effect, warp, mask, done)?;
            }
        }
        Ok(())
    }

    fn perform(&mut self, effect: &Effect, warp: &mut Warp, mask: u32, done: u32) -> Result<(), Halt> {
        let (frame, control, first) = (&mut warp.frame, &mut warp.control, mask.trailing_zeros() as usize);
        let fault = |(kind, lane)| Halt::Fault(kind, lane);
        match effect {
            Effect::Load(access) => self.memory.load(access, mask, frame, &warp.local).map_err(fault)?,
            Effect::Store(access) => {
                self.memory.store(access, mask, frame, &mut warp.local).map_err(fault)?
            }
            Effect::Jump(Target::Known(index))
                if self.requests.known_jumps | self.requests.computed_jumps == 0 =>
            {
                (self.requests.known_jumps, self.known_target) = (mask, *index);
            }
            Effect::Jump(target) => {
                self.requests.known_jumps &= !mask;
                self.requests.computed_jumps |= mask;
                for lane in lanes(mask) {
                    self.targets[lane] = match target {
                        Target::Known(index) => Ok(*index),
                        Target::Computed(limbs) => Err(frame.join(limbs, lane) as u64),
                    };
                }
            }
            Effect::Park(awaited) => {
                self.requests.parks |= mask;
                lanes(mask).for_each(|lane| control.awaited[lane] = frame.word(*awaited).0[lane]);
            }
            Effect::Barrier(number) => {
                self.requests.barriers |= mask;
                lanes(mask).for_each(|lane| control.barriers[lane].0 = frame.word(*number).0[lane]);
            }
            Effect::Yield => self.requests.yields |= mask,
            Effect::Exit => self.requests.exits |= mask,
            Effect::Trap => return Err(Halt::Fault(FaultKind::Trap, first)),
            Effect::Unsupported(reason) => return Err(Halt::Unsupported(reason.clone(), first)),
            Effect::Push { kind, entry } => {
                for lane in lanes(mask) {
                    if control.stacks[lane].len() >= FaultKind::STACK_LIMIT {
                        return Err(Halt::Fault(FaultKind::StackOverflow, lane));
                    }
                    control.stacks[lane].push((*kind, frame.join(entry, lane) as u64));
                }
            }
            Effect::Pop { kind, into } => {
                for lane in lanes(mask) {
                    let stack = &mut control.stacks[lane];
                    let found = stack.iter().rposition(|(other, _)| other == kind);
                    let found = found.ok_or(Halt::Fault(FaultKind::StackUnderflow, lane))?;
                    frame.split(into, lane, stack[found].1.into());
                    stack.truncate(found);
                }
            }
            Effect::Pushed { kind, into } if done == 0 => {
                frame.bits[*into as usize] =
                    mask_where(|lane| control.stacks[lane].iter().any(|(other, _)| other == kind));
            }
            Effect::Pushed { .. } => {}
            Effect::Divide { dividend, divisor, quotient, remainder } => {
                for lane in 0..LANES {
                    let (x, y) = (frame.join(dividend, lane), frame.join(divisor, lane));
                    let times = x.checked_div(y).unwrap_or(u128::MAX);
                    frame.split(quotient, lane, times);
                    frame.split(remainder, lane, x - times * y);
                }
            }
            Effect::Float { op, format, operands, rounding, into } => {
                for lane in 0..LANES {
                    let operands = operands.each_ref().map(|limbs| frame.join(limbs, lane) as u64);
                    let rounding = Rounding::from_bits(frame.word(*rounding).0[lane].into());
                    frame.split(into, lane, softfloat::apply(*op, *format, operands, rounding).into());
                }
            }
        }
        Ok(())
    }
}
