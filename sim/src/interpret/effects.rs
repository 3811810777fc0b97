//! What each effect does, for the lanes of a mask.

use sassure_lang::ir::{Input, Rounding, Space};
use sassure_semantics::FaultKind;

use super::{Halt, Interpreter, Request, Reservation, Touched, Use, softfloat};
use crate::frame::{Frame, lanes};
use crate::memory::Touch;
use crate::ops::{Access, Effect, Kind, Routine, Target};
use crate::warp::Warp;

impl Interpreter<'_> {
    /// The `done` lanes of an atomic instruction have had their pass.
    #[inline]
    pub(super) fn perform(
        &mut self,
        routine: &Routine,
        step: usize,
        warp: &mut Warp,
        mask: u32,
        done: u32,
    ) -> Result<(), Halt> {
        let (frame, requests) = (&warp.frame, &mut self.requests);
        match routine.steps[step].effect {
            Effect::Jump(Target::Known(index)) => requests.push((mask, Request::Jump(index as u32))),
            Effect::Jump(Target::Computed(key)) => requests.extend(
                frame.sorted_by(key, mask).map(|(lanes, target)| (lanes, Request::JumpToOffset(target))),
            ),
            Effect::Park { awaited: key, is_firm } => {
                frame.sorted_by(key, mask).for_each(|(lanes, awaited)| {
                    requests.push((lanes, Request::Park { awaited: awaited as u32, is_firm }))
                })
            }
            Effect::Barrier { key, vote, waits } => {
                for (lanes, both) in frame.sorted_by(key, mask) {
                    let (number, threads, votes) = (both as u32, (both >> 32) as u32, frame.bit(vote));
                    requests.push((lanes, Request::Barrier { number, threads, votes, waits }));
                }
            }
            Effect::Yield { gives_way } => requests.push((mask, Request::Yield { gives_way })),
            Effect::Exit => requests.push((mask, Request::Exit)),
            _ => return self.perform_at_once(routine, step, warp, mask, done),
        }
        if routine.is_atomic {
            self.reservation = Reservation::Closed;
        }
        Ok(())
    }

    fn perform_at_once(
        &mut self,
        routine: &Routine,
        step: usize,
        warp: &mut Warp,
        mask: u32,
        done: u32,
    ) -> Result<(), Halt> {
        let (frame, stacks, first) =
            (&mut warp.frame, &mut warp.control.stacks, mask.trailing_zeros() as usize);
        let refuse =
            |culprits: u32, kind| lanes(culprits).next().map_or(Ok(()), |lane| Err(Halt::Fault(kind, lane)));
        let effect = &routine.steps[step].effect;
        if matches!(effect, Effect::Push { .. } | Effect::Pop { .. } | Effect::Service { .. }) {
            self.reservation = Reservation::Closed;
        }
        // Only a gather can see what the lanes that are not active compute.
        let seen = |frame: &Frame| {
            if routine.ops().any(|op| op.kind == Kind::Gather) { u32::MAX } else { frame.bit(Frame::ACTIVE) }
        };
        match effect {
            Effect::Load(access) | Effect::Store(access) | Effect::FetchAdd { access, .. } => {
                for lane in lanes(mask) {
                    let address = access.offset.after(access.base.map(|slot| frame.word(slot).0[lane]));
                    let touch = self.memory.touch(access.space, address, access.bytes, lane);
                    let usage = self
                        .access(effect, access, touch, frame, &mut warp.local)
                        .map_err(|kind| Halt::Fault(kind, lane))?;
                    if let Some(touches) = &mut self.touches {
                        let usage = if routine.is_atomic { Use::Atomic } else { usage };
                        touches.push(Touched { touch, usage, step, value: frame.join(&access.data, lane) });
                    }
                }
            }
            Effect::Trap => return Err(Halt::Fault(FaultKind::Trap, first)),
            Effect::Unsupported(reason) => return Err(Halt::Unsupported(reason.clone(), first)),
            Effect::Push { kind, entry } => {
                refuse(stacks.full() & mask, FaultKind::StackOverflow)?;
                frame.sorted_by(*entry, mask).for_each(|(lanes, value)| stacks.push(*kind, lanes, value));
            }
            Effect::Pop { kind, into } => {
                let empty = stacks.pop(*kind, mask, |popped, value| frame.fill(into, popped, value.into()));
                refuse(empty, FaultKind::StackUnderflow)?;
            }
            Effect::Service { service, arguments, into } => {
                self.has_called_out = true;
                for lane in lanes(mask) {
                    let arguments: Vec<u64> =
                        arguments.iter().map(|limbs| frame.join(limbs, lane) as u64).collect();
                    let touch = |address, bytes| self.memory.touch(Space::Generic, address, bytes, lane);
                    let read =
                        |address, bytes| Ok(self.memory.read(touch(address, bytes), &warp.local)? as u64);
                    let outcome = self.shared.host.serve(*service, &arguments, &read, &mut self.output);
                    frame.split(into, lane, outcome.map_err(|kind| Halt::Fault(kind, lane))?.into());
                }
            }
            Effect::Pushed { kind, into } if done == 0 => frame.bits[*into as usize] = stacks.holding(*kind),
            Effect::Read { input, into } => {
                let value = match input {
                    Input::Votes => warp.passed.votes.into(),
                    Input::Voters => warp.passed.voters.into(),
                    _ => warp.steps,
                };
                frame.fill(into, u32::MAX, value.into());
            }
            Effect::Divide { dividend, divisor, quotient, remainder } => {
                for lane in lanes(seen(frame)) {
                    let (x, y) = (frame.join(dividend, lane), frame.join(divisor, lane));
                    let times = x.checked_div(y).unwrap_or(u128::MAX);
                    frame.split(quotient, lane, times);
                    frame.split(remainder, lane, x - times * y);
                }
            }
            Effect::Float { op, format, operands, rounding, into } => {
                for lane in lanes(if routine.is_atomic { mask } else { seen(frame) }) {
                    let operands = operands.each_ref().map(|limbs| frame.join(limbs, lane) as u64);
                    let rounding = Rounding::from_bits(frame.word(*rounding).0[lane].into());
                    frame.split(into, lane, softfloat::apply(*op, *format, operands, rounding).into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn access(
        &mut self,
        effect: &Effect,
        access: &Access,
        touch: Touch,
        frame: &mut Frame,
        local: &mut [u8],
    ) -> Result<Use, FaultKind> {
        let (data, lane) = (&access.data, touch.lane);
        match (effect, self.reservation) {
            (Effect::Load(_), reservation) => {
                let value = self.memory.read(touch, local)?;
                frame.split(data, lane, value);
                if !matches!(reservation, Reservation::Closed) && touch.space == Space::Global {
                    self.reservation = Reservation::Held(touch, value);
                }
                Ok(Use::Read)
            }
            (Effect::FetchAdd { into, .. }, _) => {
                let old = self.memory.fetch_add(touch, frame.join(data, lane), local)?;
                frame.split(into, lane, old);
                Ok(Use::Atomic)
            }
            (_, reservation) => {
                let expected = match reservation {
                    Reservation::Held(held, value)
                        if (held.address, held.bytes) == (touch.address, touch.bytes) =>
                    {
                        Some(value)
                    }
                    _ => None,
                };
                let is_stored = self.memory.write(touch, frame.join(data, lane), expected, local)?;
                self.reservation = if is_stored { Reservation::Closed } else { Reservation::Lost };
                Ok(Use::Write)
            }
        }
    }
}
