//! What each effect does, in the lanes of a mask.
//!
//! A change of control only leaves a request, which is granted when the instruction has ended.

use sassure_lang::ir::{Input, Rounding, Service, Space};
use sassure_runtime::FaultKind;

use super::softfloat;
use super::state::{Interpreter, Request, Reservation};
use super::together::Together;
use crate::frame::{Frame, Limbs, Slot};
use crate::halt::Halt;
use crate::lanes::{lanes, lowest_lane, mask_where};
use crate::memory::{AccessKind, AccessRecord, LaneAccess};
use crate::program::{Access, Division, Effect, Routine, SoftFloat, Target};
use crate::schedule::{Departure, Meeting};
use crate::warp::Warp;

impl Interpreter<'_> {
    /// Performs the effect of a routine's step. The `done` lanes have had their atomic passes.
    #[inline]
    pub(super) fn perform(
        &mut self,
        routine: &Routine,
        step: usize,
        warp: &mut Warp,
        mask: u32,
        done: u32,
    ) -> Result<(), Halt> {
        let frame = &warp.frame;
        match routine.steps[step].effect {
            Effect::Jump(Target::Known(index)) => {
                self.requests.push((mask, Request::Jump(index as u32)))
            }
            Effect::Jump(Target::Computed(key)) => {
                for (lanes, target) in frame.group_by(key, mask) {
                    self.requests.push((lanes, Request::JumpToOffset(target)));
                }
            }
            Effect::Park {
                awaited: key,
                is_firm,
            } => {
                for (lanes, awaited) in frame.group_by(key, mask) {
                    let meeting = Meeting {
                        awaited: awaited as u32,
                        source: key.words[0],
                        is_firm,
                    };
                    self.requests.push((lanes, Request::Park(meeting)));
                }
            }
            Effect::Barrier { key, vote, waits } => {
                for (lanes, both) in frame.group_by(key, mask) {
                    let request = Request::Barrier {
                        number: both as u32,
                        threads: (both >> 32) as u32,
                        votes: frame.bit(vote),
                        waits,
                    };
                    self.requests.push((lanes, request));
                }
            }
            Effect::Yield { gives_way } => self.requests.push((mask, Request::Yield { gives_way })),
            Effect::EndTurn => self.requests.push((mask, Request::EndTurn)),
            Effect::Exit => self.requests.push((mask, Request::Exit)),
            _ => return self.perform_at_once(routine, step, warp, mask, done),
        }
        if routine.is_atomic {
            self.reservation = Reservation::Closed;
        }
        Ok(())
    }

    /// Performs an effect that does not change control.
    fn perform_at_once(
        &mut self,
        routine: &Routine,
        step: usize,
        warp: &mut Warp,
        mask: u32,
        done: u32,
    ) -> Result<(), Halt> {
        let first = lowest_lane(mask);
        let frame = &mut warp.frame;
        let stacks = &mut warp.control.stacks;
        match &routine.steps[step].effect {
            Effect::Load(access) | Effect::Store(access) | Effect::FetchAdd { access, .. } => {
                self.access_lanes(routine, step, access, warp, mask)?;
            }
            Effect::Remark { .. } => {}
            Effect::Trap => return Err(Halt::Fault(FaultKind::Trap, first)),
            &Effect::Misaligned {
                space,
                address,
                bytes,
            } => {
                let address = frame.join(&address.words, first) as u64;
                let (space, address) =
                    self.memory
                        .launch
                        .resolve_for(self.memory.rank, space, address);
                return Err(Halt::Fault(
                    FaultKind::Misaligned {
                        space,
                        address,
                        bytes,
                    },
                    first,
                ));
            }
            Effect::Unsupported(reason) => return Err(Halt::Unsupported(reason.clone(), first)),
            Effect::Cancelled => return Err(Halt::Cancelled),
            &Effect::Share { register, value } => {
                share(warp, register, value, mask);
                if warp.control.is_awaited(register) {
                    self.requests.push((mask, Request::Regroup));
                }
            }
            Effect::Push { kind, entry } => {
                self.reservation = Reservation::Closed;
                fault_in(stacks.full() & mask, FaultKind::StackOverflow)?;
                for (lanes, value) in frame.group_by(*entry, mask) {
                    stacks.push(*kind, lanes, value);
                }
            }
            Effect::Pop { kind, into } => {
                self.reservation = Reservation::Closed;
                let empty = stacks.pop(*kind, mask, |lanes, value| {
                    frame.fill(into, lanes, value.into())
                });
                fault_in(empty, FaultKind::StackUnderflow)?;
            }
            Effect::Service {
                service,
                arguments,
                into,
            } => {
                self.reservation = Reservation::Closed;
                self.has_called_out = true;
                self.note_outside_use();
                for lane in lanes(mask) {
                    let outcome = self
                        .serve(*service, arguments, warp, lane)
                        .map_err(|kind| Halt::Fault(kind, lane))?;
                    warp.frame.split(into, lane, outcome.into());
                }
            }
            Effect::Pushed { kind, into } => {
                // Later passes see the stacks as they were before the instruction.
                if done == 0 {
                    frame.set_bit(*into, stacks.holding(*kind));
                }
            }
            Effect::Read { input, into } => {
                let value = match input {
                    Input::Votes => warp.passed.votes.into(),
                    Input::Voters => warp.passed.voters.into(),
                    _ => {
                        self.note_outside_use();
                        warp.steps
                    }
                };
                frame.fill(into, u32::MAX, value.into());
            }
            Effect::Divide(division) => divide(division, visible_lanes(routine, frame), frame),
            Effect::BlockProduct(block) => (self.sum_block)(block, frame),
            Effect::Float(float) => {
                let needed = if routine.is_atomic {
                    mask
                } else {
                    visible_lanes(routine, frame)
                };
                compute_in_software(float, needed, frame);
            }
            Effect::Jump(_)
            | Effect::Park { .. }
            | Effect::Barrier { .. }
            | Effect::Yield { .. }
            | Effect::EndTurn
            | Effect::Exit => {
                unreachable!("a change of control is only requested")
            }
            Effect::Repeat(_) => unreachable!("a pass runs a repeat itself"),
        }
        Ok(())
    }

    #[inline(always)]
    fn access_lanes(
        &mut self,
        routine: &Routine,
        step: usize,
        access: &Access,
        warp: &mut Warp,
        mask: u32,
    ) -> Result<(), Halt> {
        let effect = &routine.steps[step].effect;
        let is_plain = matches!(self.reservation, Reservation::Closed)
            && self.accesses.is_none()
            && self.probe.is_none();
        let together = Together {
            effect,
            access,
            mask,
        };
        if is_plain && together.perform(&mut self.memory, &mut warp.frame) {
            return Ok(());
        }
        for lane in lanes(mask) {
            let base = access.base.map(|slot| warp.frame.word(slot).0[lane]);
            let address = access.offset.after(base);
            let resolved = self
                .memory
                .resolve(access.space, address, access.bytes, lane);
            if let Some(probe) = &mut self.probe {
                let data = warp.frame.join(&access.data, lane);
                probe.note(&self.memory, routine, effect, warp.number, resolved, data);
            }
            let kind = self
                .access_lane(effect, &access.data, resolved, warp)
                .map_err(|kind| Halt::Fault(kind, lane))?;
            if let Some(accesses) = &mut self.accesses {
                accesses.push(AccessRecord {
                    access: resolved,
                    kind: if routine.is_atomic {
                        AccessKind::Atomic
                    } else {
                        kind
                    },
                    step,
                    is_repeated: false,
                });
            }
        }
        Ok(())
    }

    #[inline]
    fn access_lane(
        &mut self,
        effect: &Effect,
        data: &[Slot],
        access: LaneAccess,
        warp: &mut Warp,
    ) -> Result<AccessKind, FaultKind> {
        let lane = access.lane;
        match effect {
            Effect::Load(_) => {
                let value = self.memory.read(access, &warp.local)?;
                warp.frame.split(data, lane, value);
                if !matches!(self.reservation, Reservation::Closed) && access.space == Space::Global
                {
                    self.reservation = Reservation::Held(access, value);
                }
                Ok(AccessKind::Read)
            }
            Effect::FetchAdd { into, .. } => {
                let addend = warp.frame.join(data, lane);
                let old = self.memory.fetch_add(access, addend, &mut warp.local)?;
                warp.frame.split(into, lane, old);
                Ok(AccessKind::Atomic)
            }
            _ => {
                let expected = match self.reservation {
                    Reservation::Held(held, value)
                        if held.address == access.address && held.bytes == access.bytes =>
                    {
                        Some(value)
                    }
                    _ => None,
                };
                let value = warp.frame.join(data, lane);
                let is_stored = self
                    .memory
                    .write(access, value, expected, &mut warp.local)?;
                self.reservation = if is_stored {
                    Reservation::Closed
                } else {
                    Reservation::Lost
                };
                Ok(AccessKind::Write)
            }
        }
    }

    /// Has the host do one lane's call of `printf`, `malloc` or the like.
    fn serve(
        &mut self,
        service: Service,
        arguments: &[Limbs],
        warp: &Warp,
        lane: usize,
    ) -> Result<u64, FaultKind> {
        let values: Vec<u64> = arguments
            .iter()
            .map(|limbs| warp.frame.join(limbs, lane) as u64)
            .collect();
        let read = |address, bytes| {
            let access = self.memory.resolve(Space::Generic, address, bytes, lane);
            Ok(self.memory.read(access, &warp.local)? as u64)
        };
        self.host
            .services
            .serve(service, &values, &read, &mut self.output)
    }
}

/// Faults in the lowest of these lanes, if there is one.
#[inline]
fn fault_in(culprits: u32, kind: FaultKind) -> Result<(), Halt> {
    match lanes(culprits).next() {
        Some(lane) => Err(Halt::Fault(kind, lane)),
        None => Ok(()),
    }
}

/// The lanes whose values can matter. Only a gather sees what inactive lanes compute.
fn visible_lanes(routine: &Routine, frame: &Frame) -> u32 {
    if routine.gathers() {
        u32::MAX
    } else {
        frame.bit(Frame::ACTIVE)
    }
}

fn divide(division: &Division, mask: u32, frame: &mut Frame) {
    for lane in lanes(mask) {
        let dividend = frame.join(&division.dividend, lane);
        let divisor = frame.join(&division.divisor, lane);
        let quotient = dividend.checked_div(divisor).unwrap_or(u128::MAX);
        frame.split(&division.quotient, lane, quotient);
        frame.split(&division.remainder, lane, dividend - quotient * divisor);
    }
}

fn compute_in_software(float: &SoftFloat, mask: u32, frame: &mut Frame) {
    for lane in lanes(mask) {
        let operands = float
            .operands
            .each_ref()
            .map(|limbs| frame.join(limbs, lane) as u64);
        let rounding = Rounding::from_bits(frame.word(float.rounding).0[lane].into());
        let result = softfloat::apply(float.op, float.format, operands, rounding);
        frame.split(&float.into, lane, result.into());
    }
}

/// Passes an update of a meeting's mask on to the inactive lanes that hold what a writer does.
fn share(warp: &mut Warp, register: Slot, value: Slot, mut writers: u32) {
    let held = *warp.frame.word(register);
    let active = warp.frame.bit(Frame::ACTIVE);
    while let Some(writer) = writers.checked_ilog2() {
        let old = held.0[writer as usize];
        let alike = mask_where(|lane| held.0[lane] == old);
        // Active lanes that hold another value speak for another meeting.
        let strangers = active & !alike;
        let written = warp.frame.word(value).0[writer as usize];
        let new = written & !strangers | old & strangers;
        warp.frame.fill(&[register], alike & !active, new.into());
        let untold = old & warp.control.live & !alike;
        if untold != 0 {
            warp.control.note(Departure {
                register,
                from: old,
                leavers: old & !new,
            });
        }
        writers &= !alike;
    }
    warp.control.refresh(register, warp.frame.word(register));
}
