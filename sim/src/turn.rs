//! One warp's turn: its lanes run together for as long as they can, compiled or interpreted.

use sassure_semantics::{FaultKind, Unsupported};

use crate::barrier::Arrival;
use crate::block::{Halted, Runner};
use crate::frame::{Frame, lanes};
use crate::interpret::{Halt, Request};
use crate::native::Left;
use crate::ops::{Effect, Key};
use crate::schedule::Choice;
use crate::warp::Warp;

/// A turn that was stopped before an instruction, to go on later exactly as it would have.
#[derive(Clone, Copy, PartialEq)]
pub struct Pause {
    pub choice: Choice,
    /// The warp's steps when the turn began.
    pub began: u64,
}

impl Runner<'_> {
    /// Pauses once the warp's steps reach `limit`, unless that is the launch's own limit.
    #[inline]
    pub fn turn(&mut self, warp: &mut Warp, began: u64, limit: u64) -> Result<(), Box<Halted>> {
        let turn_ends = began.saturating_add(self.grid.launch.turn);
        let mut resumed = self.round.pause.take().map(|pause| pause.choice);
        while self.round.pause.is_none()
            && let Some(choice) = resumed.take().or_else(|| warp.control.choose())
        {
            let before = warp.steps;
            let outcome = self.run_together(warp, choice, [began, turn_ends, limit]);
            self.statistics.thread_instructions +=
                (warp.steps - before) * u64::from(choice.running.count_ones());
            // Only at a jump back, since straight code may keep a value in a register that the warp has once.
            if outcome? && warp.steps >= turn_ends {
                warp.control.deferred |= choice.running;
                break;
            }
        }
        Ok(())
    }

    /// Runs the chosen lanes for as long as they would be chosen again, and puts them down.
    /// Says whether the last thing that some did was to jump back.
    #[inline]
    fn run_together(
        &mut self,
        warp: &mut Warp,
        choice: Choice,
        [began, turn_ends, limit]: [u64; 3],
    ) -> Result<bool, Box<Halted>> {
        let (Choice { mut pc, running, floor, ceiling }, grid) = (choice, self.grid);
        let (ceiling, number) = (ceiling.min(grid.program.routines.len() as u32), warp.number);
        let halted = |pc, halt| Box::new(Halted { warp: number, pc, halt });
        let is_watched = self.watcher.watches(number);
        warp.frame.bits[Frame::LIVE as usize] = warp.control.live;
        warp.frame.set_running(running);
        let went_back = loop {
            if let Some(context) =
                self.context.as_mut().filter(|context| !is_watched && context.starts_at(pc))
            {
                match context.run(
                    warp,
                    &mut self.interpreter.memory,
                    Choice { pc, ..choice },
                    turn_ends,
                    limit,
                ) {
                    Left::Before(next) => pc = next,
                    Left::JumpedBack(next) => {
                        pc = next;
                        break true;
                    }
                    Left::Split { at, taken, target } => {
                        warp.has_diverged |= target != at + 1;
                        self.put_down(warp, taken, target);
                        self.put_down(warp, running & !taken, at + 1);
                        return Ok(target <= at);
                    }
                    Left::Fault { at, kind, lane } => return Err(halted(at, Halt::Fault(kind, lane))),
                }
                if pc >= ceiling {
                    break false;
                }
            }
            if warp.steps == limit {
                if limit < grid.launch.max_steps {
                    self.round.pause = Some(Pause { choice: Choice { pc, ..choice }, began });
                    return Ok(false);
                }
                return Err(halted(pc, Halt::Fault(FaultKind::StepLimit, running.trailing_zeros() as usize)));
            }
            warp.steps += 1;
            let routine = &grid.program.routines[pc as usize];
            if !is_watched
                && let Some(request) =
                    routine.plain_effect().and_then(|effect| plain_request(effect, &warp.frame))
            {
                self.leave_together(warp, pc, running, request);
                return Ok(false);
            }
            if is_watched {
                self.watcher.before(warp, pc);
                self.interpreter.touches.iter_mut().for_each(Vec::clear);
            }
            let active = self.interpreter.execute(routine, warp).map_err(|halt| halted(pc, halt))?;
            if is_watched {
                self.watcher.after(warp, pc, active, &self.interpreter)?;
            }
            warp.has_diverged |= active != running && active != 0;
            let next = match self.interpreter.requests[..] {
                [] => pc + 1,
                [(lanes, Request::Jump(target))] if lanes == running => target,
                _ => return self.part_ways(warp, pc, running).map_err(|halt| halted(pc, halt)),
            };
            let went_back = next <= std::mem::replace(&mut pc, next);
            if pc >= ceiling || went_back && (pc < floor || warp.steps >= turn_ends) {
                break went_back;
            }
        };
        self.put_down(warp, running, pc);
        Ok(went_back)
    }

    /// Whether the lanes are still live.
    #[inline]
    fn put_down(&self, warp: &mut Warp, lanes: u32, pc: u32) -> bool {
        let is_inside = (pc as usize) < self.grid.program.routines.len();
        if is_inside {
            warp.control.place(lanes, pc)
        } else {
            warp.control.live &= !lanes
        }
        is_inside
    }

    #[inline(always)]
    fn leave_together(&self, warp: &mut Warp, pc: u32, running: u32, request: Request) {
        if let Request::Exit = request {
            warp.control.live &= !running;
        } else if self.put_down(warp, running, pc + 1) {
            hold(warp, running, [pc, pc + 1], request);
        }
    }

    /// The general case, in which each lane may have asked for anything. Says whether some lanes jump back.
    #[inline(never)]
    fn part_ways(&mut self, warp: &mut Warp, pc: u32, running: u32) -> Result<bool, Halt> {
        let mut requests = std::mem::take(&mut self.interpreter.requests);
        let asking = |requests: &[(u32, Request)], wanted| {
            requests.iter().filter(|(_, request)| *request == wanted).fold(0, |all, (lanes, _)| all | lanes)
        };
        let exits = asking(&requests, Request::Exit);
        self.call_externs(warp, &mut requests, running & !exits)?;
        warp.control.live &= !exits;
        let [yields, gives_way] =
            [false, true].map(|gives_way| asking(&requests, Request::Yield { gives_way }));
        warp.control.deferred |= yields | gives_way;
        warp.control.has_given_way = gives_way != 0;
        warp.has_diverged |= exits != 0 && exits != running;
        let (mut left, mut first, mut went_back) = (running & !exits, None, false);
        while let Some(lane) = lanes(left).next() {
            let mut alike = left;
            let mut last_of =
                |is_wanted: fn(&Request) -> bool| last_request(&requests, is_wanted, lane, &mut alike);
            let next = match last_of(is_jump) {
                Some(Request::Jump(target)) => target,
                Some(Request::JumpToOffset(target)) => {
                    self.grid.code.index_of(target).ok_or(Halt::Fault(FaultKind::BadJump { target }, lane))?
                        as u32
                }
                _ => pc + 1,
            };
            let barrier = last_of(|request| matches!(request, Request::Barrier { .. }));
            let wait = barrier.or(last_of(|request| matches!(request, Request::Park { .. })));
            warp.has_diverged |= *first.get_or_insert(next) != next;
            if self.put_down(warp, alike, next)
                && let Some(wait) = wait
            {
                hold(warp, alike, [pc, next], wait);
            }
            (left, went_back) = (left & !alike, went_back || next <= pc);
        }
        self.interpreter.requests = requests;
        Ok(went_back)
    }

    /// A jump to a function that the driver supplies runs it at once, and goes on where that jumps to.
    fn call_externs(
        &mut self,
        warp: &mut Warp,
        requests: &mut Vec<(u32, Request)>,
        callers: u32,
    ) -> Result<(), Halt> {
        let grid = self.grid;
        let callee = |request: Request| {
            if let Request::JumpToOffset(target) = request { grid.launch.extern_at(target) } else { None }
        };
        if !requests.iter().any(|(_, request)| callee(*request).is_some()) {
            return Ok(());
        }
        self.interpreter.has_called_out = true;
        for lane in lanes(callers) {
            let Some(name) = last_request(requests, is_jump, lane, &mut 0).and_then(callee) else { continue };
            let missing = || Halt::Unsupported(Unsupported::unknown_function(name), lane);
            warp.frame.set_running(1 << lane);
            self.interpreter.execute(grid.program.externs.get(name).ok_or_else(missing)?, warp)?;
            requests
                .iter_mut()
                .filter(|(_, request)| is_jump(request))
                .for_each(|(lanes, _)| *lanes &= !(1 << lane));
            requests.extend(self.interpreter.requests.iter().filter(|(_, request)| is_jump(request)));
        }
        Ok(())
    }
}

/// The commonest ways for lanes to stop running, which are worth sparing the interpreter.
#[inline]
fn plain_request(effect: &Effect, frame: &Frame) -> Option<Request> {
    let word = |key: Key, limb: usize| frame.word(key.words[limb]).0[0];
    match *effect {
        Effect::Exit => Some(Request::Exit),
        Effect::Park { awaited, is_firm } if awaited.is_uniform => {
            Some(Request::Park { awaited: word(awaited, 0), is_firm })
        }
        Effect::Barrier { key, vote, waits } if key.is_uniform => Some(Request::Barrier {
            number: word(key, 0),
            threads: word(key, 1),
            votes: frame.bit(vote),
            waits,
        }),
        _ => None,
    }
}

fn is_jump(request: &Request) -> bool {
    matches!(request, Request::Jump(_) | Request::JumpToOffset(_))
}

/// A lane's last request of some kind. Leaves in `alike` only the lanes for which it is the same one.
fn last_request(
    requests: &[(u32, Request)],
    is_wanted: fn(&Request) -> bool,
    lane: usize,
    alike: &mut u32,
) -> Option<Request> {
    for &(lanes, request) in requests.iter().rev().filter(|(_, request)| is_wanted(request)) {
        if lanes >> lane & 1 == 1 {
            *alike &= lanes;
            return Some(request);
        }
        *alike &= !lanes;
    }
    None
}

/// Has lanes that ran the instruction at `pc`, and were put down at `next`, wait as they asked.
#[inline(always)]
fn hold(warp: &mut Warp, lanes: u32, [pc, next]: [u32; 2], wait: Request) {
    match wait {
        Request::Park { awaited, is_firm } => warp.control.park(lanes, next, awaited, is_firm),
        Request::Barrier { number, threads, votes, waits } => {
            warp.control.at_barrier |= lanes;
            warp.arrivals.push(Arrival { lanes, pc, number, threads, votes: votes & lanes, waits });
        }
        _ => unreachable!("only these two wait"),
    }
}
