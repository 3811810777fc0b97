//! One warp's turn: the chosen lanes run together for as long as they can, compiled or interpreted.
//!
//! This is the simulator's dispatch loop.

use sassure_runtime::{FaultKind, Unsupported};

use crate::frame::{Frame, Slot};
use crate::halt::{Halt, Halted, NativeExit};
use crate::inspector::Inspection;
use crate::interpret::Request;
use crate::lanes::{has_lane, lanes, lowest_lane, mask_where};
use crate::program::{Effect, Program, Role, Routine};
use crate::relay::Opening;
use crate::runner::{Pause, Runner};
use crate::schedule::{Choice, Meeting, StepBudget};
use crate::warp::{Arrival, Warp};

/// The last thing that some lanes did before they were put down.
#[derive(Clone, Copy, PartialEq)]
enum LastMove {
    JumpedBack,
    Other,
}

impl LastMove {
    #[inline(always)]
    fn between(pc: u32, next: u32) -> LastMove {
        if next <= pc {
            LastMove::JumpedBack
        } else {
            LastMove::Other
        }
    }
}

impl Runner<'_> {
    /// Runs a warp until none of its lanes can go on, or its turn is over, or it is paused.
    #[inline(never)]
    pub fn turn(
        &mut self,
        warp: &mut Warp,
        mut budget: StepBudget,
        opening: Option<Opening>,
    ) -> Result<(), Box<Halted>> {
        let mut resumed = self.round.pause.take().map(|pause| pause.choice);
        warp.control.is_polling &= resumed.is_some();
        let mut exit = None;
        if let Some(opening) = opening {
            resumed = Some(opening.choice);
            exit = Some(opening.exit);
        }
        while self.round.pause.is_none()
            && let Some(mut choice) = resumed.take().or_else(|| warp.control.choose())
        {
            if warp.control.is_polling {
                budget.turn_ends = 0;
            }
            let outcome = self.run_together(warp, &mut choice, budget, exit.take());
            if warp.overran != 0 {
                return Err(self.overrun(warp));
            }
            // A turn ends only at a jump back, since straight code may keep a value in a register
            // that the warp has once.
            let is_over = warp.control.is_polling || warp.steps >= budget.turn_ends;
            if outcome? == LastMove::JumpedBack && is_over {
                warp.control.deferred |= choice.running;
                break;
            }
        }
        Ok(())
    }

    /// Runs the chosen lanes for as long as they would be chosen again, and puts them down. Compiled
    /// code may go on to later choices, and leaves the last in `choice`. If it has run them
    /// already, `early_exit` says how that ended.
    #[inline]
    fn run_together(
        &mut self,
        warp: &mut Warp,
        choice: &mut Choice,
        budget: StepBudget,
        mut early_exit: Option<NativeExit>,
    ) -> Result<LastMove, Box<Halted>> {
        let grid = self.grid;
        let end = grid.program.routines.len() as u32;
        let mut running = choice.running;
        let mut is_watched = self.watcher.watches(warp.number);
        warp.frame.set_bit(Frame::LIVE, warp.control.live);
        warp.frame.set_bit(Frame::RUNNING, running);

        let mut pc = choice.pc;
        let last_move = loop {
            if early_exit.is_none() && grid.is_cancelled() {
                return Err(Halt::Cancelled.at(warp.number, pc));
            }

            // Compiled code goes as far as it can.
            let mut exit = early_exit.take();
            if exit.is_none() && !is_watched {
                exit = self.run_compiled(warp, pc, choice, budget);
            }
            if let Some(exit) = exit {
                running = choice.running;
                match exit {
                    NativeExit::Ended => return Ok(LastMove::Other),
                    NativeExit::Arrived(arrival) => {
                        self.put_down(warp, running, arrival.pc + 1);
                        if self.is_inside(arrival.pc + 1) {
                            warp.wait_at_barrier(arrival);
                        }
                        return Ok(LastMove::Other);
                    }
                    NativeExit::Before(next) => pc = next,
                    NativeExit::JumpedBack(next) => {
                        pc = next;
                        break LastMove::JumpedBack;
                    }
                    NativeExit::Split { at, taken, target } => {
                        warp.has_diverged |= target != at + 1;
                        self.put_down(warp, taken, target);
                        self.put_down(warp, running & !taken, at + 1);
                        return Ok(LastMove::between(at, target));
                    }
                    NativeExit::Fault => {
                        let context = self.context.as_mut().expect("its code has just run");
                        return Err(context.take_fault(warp.number));
                    }
                }
                if pc >= choice.ceiling.min(end) {
                    break LastMove::Other;
                }
            }

            // The interpreter then runs one instruction.
            if warp.steps == budget.limit {
                self.reach_limit(warp, Choice { pc, ..*choice }, budget)?;
                return Ok(LastMove::Other);
            }
            warp.steps += 1;
            self.statistics.thread_instructions += u64::from(running.count_ones());
            let routine = &grid.program.routines[pc as usize];
            if !is_watched && let Some(request) = plain_request(&grid.program, routine, &warp.frame)
            {
                self.leave_together(warp, pc, running, request);
                return Ok(LastMove::Other);
            }
            let active = if is_watched || routine.marks.is_watched {
                let active = self.execute_watched(routine, warp, pc)?;
                is_watched = self.watcher.watches(warp.number);
                active
            } else {
                self.interpreter
                    .execute(routine, warp)
                    .map_err(|halt| halt.at(warp.number, pc))?
            };
            warp.has_diverged |= active != running && active != 0;
            let next = match self.interpreter.requests[..] {
                [] => pc + 1,
                [(lanes, Request::Jump(target))] if lanes == running => target,
                _ => {
                    return self
                        .part_ways(warp, pc, running)
                        .map_err(|halt| halt.at(warp.number, pc));
                }
            };

            let last_move = LastMove::between(pc, next);
            pc = next;
            let is_back_edge = last_move == LastMove::JumpedBack;
            if pc >= choice.ceiling.min(end)
                || is_back_edge && (pc < choice.floor || warp.steps >= budget.turn_ends)
            {
                break last_move;
            }
        };
        self.put_down(warp, running, pc);
        Ok(last_move)
    }

    /// Runs compiled code from this instruction, if it can be entered there.
    #[inline]
    fn run_compiled(
        &mut self,
        warp: &mut Warp,
        pc: u32,
        choice: &mut Choice,
        budget: StepBudget,
    ) -> Option<NativeExit> {
        let context = self.context.as_mut().filter(|it| it.starts_at(pc))?;
        let number = warp.number;
        // The sanitizer must then see all of an instruction, to tell whether it skips the barrier.
        let are_some_at_barrier = !warp.arrivals.is_empty();
        let mut inspect = |inspection: Inspection| {
            !are_some_at_barrier && self.watcher.inspect(number, inspection)
        };
        choice.pc = pc;
        let memory = &mut self.interpreter.memory;
        let exit = context.run(warp, memory, &mut inspect, choice, budget);
        self.statistics.thread_instructions += context.take_thread_instructions();
        Some(exit)
    }

    /// Pauses the turn, unless the limit that the warp has reached is the launch's own.
    fn reach_limit(
        &mut self,
        warp: &Warp,
        choice: Choice,
        budget: StepBudget,
    ) -> Result<(), Box<Halted>> {
        if budget.limit >= self.grid.launch.max_steps {
            let halt = Halt::Fault(FaultKind::StepLimit, lowest_lane(choice.running));
            return Err(halt.at(warp.number, choice.pc));
        }
        self.round.pause = Some(Pause {
            choice,
            began: budget.began,
        });
        Ok(())
    }

    /// Interprets an instruction and shows it to the watcher. Gives the lanes that passed the
    /// guard.
    #[inline(never)]
    fn execute_watched(
        &mut self,
        routine: &Routine,
        warp: &mut Warp,
        pc: u32,
    ) -> Result<u32, Box<Halted>> {
        self.watcher.before(warp, pc);
        if let Some(accesses) = &mut self.interpreter.accesses {
            accesses.clear();
        }
        let active = self
            .watcher
            .execute(&mut self.interpreter, routine, warp, pc)
            .map_err(|halt| halt.at(warp.number, pc))?;
        let accesses = self.interpreter.accesses.as_deref().unwrap_or_default();
        self.watcher.after(warp, pc, active, accesses)?;
        Ok(active)
    }

    #[cold]
    fn overrun(&self, warp: &mut Warp) -> Box<Halted> {
        let lane = lowest_lane(warp.overran);
        warp.overran = 0;
        let last = self.grid.program.routines.len().saturating_sub(1) as u32;
        Halt::Fault(FaultKind::RanOffEnd, lane).at(warp.number, last)
    }

    /// Puts down lanes before an instruction. Past the end of the code, they are no longer live.
    #[inline]
    fn put_down(&self, warp: &mut Warp, lanes: u32, pc: u32) {
        if self.is_inside(pc) {
            warp.control.place(lanes, pc);
        } else {
            warp.control.live &= !lanes;
            if !self.grid.launch.exits_at_end {
                warp.overran |= lanes;
            }
        }
    }

    #[inline(always)]
    pub fn is_inside(&self, pc: u32) -> bool {
        (pc as usize) < self.grid.program.routines.len()
    }

    /// Grants a request that all the running lanes have made: to exit, or to wait.
    #[inline(always)]
    fn leave_together(&self, warp: &mut Warp, pc: u32, running: u32, request: Request) {
        if let Request::Exit = request {
            warp.control.live &= !running;
            return;
        }
        self.put_down(warp, running, pc + 1);
        if self.is_inside(pc + 1) {
            hold(warp, running, pc, pc + 1, request);
        }
    }

    /// Grants the last instruction's requests in the general case, where each lane may have asked
    /// for anything.
    #[inline(never)]
    fn part_ways(&mut self, warp: &mut Warp, pc: u32, running: u32) -> Result<LastMove, Halt> {
        let mut requests = std::mem::take(&mut self.interpreter.requests);
        let exits = lanes_asking(&requests, Request::Exit);
        self.call_externs(warp, pc, &mut requests, running & !exits)?;
        warp.control.live &= !exits;
        warp.has_diverged |= exits != 0 && exits != running;

        let yields = lanes_asking(&requests, Request::Yield { gives_way: false });
        let gives_way = lanes_asking(&requests, Request::Yield { gives_way: true });
        warp.control.deferred |= yields | gives_way;
        warp.control.has_given_way = gives_way != 0;
        warp.control.is_polling |= lanes_asking(&requests, Request::EndTurn) != 0;

        // Each pass puts down the lanes that asked for just what the lowest one left did.
        let mut left = running & !exits;
        let mut first_next = None;
        let mut last_move = LastMove::Other;
        while let Some(lane) = lanes(left).next() {
            let mut alike = left;
            let jump = last_request(&requests, Request::is_jump, lane, &mut alike);
            let barrier = last_request(&requests, Request::is_barrier, lane, &mut alike);
            let park = last_request(&requests, Request::is_park, lane, &mut alike);
            let next = match jump {
                Some(Request::Jump(target)) => target,
                Some(Request::JumpToOffset(target)) => self.index_of(target, lane)?,
                _ => pc + 1,
            };
            warp.has_diverged |= *first_next.get_or_insert(next) != next;
            self.put_down(warp, alike, next);
            if self.is_inside(next)
                && let Some(wait) = barrier.or(park)
            {
                hold(warp, alike, pc, next, wait);
            }
            if next <= pc {
                last_move = LastMove::JumpedBack;
            }
            left &= !alike;
        }
        self.interpreter.requests = requests;
        Ok(last_move)
    }

    fn index_of(&self, target: u64, lane: usize) -> Result<u32, Halt> {
        match self.grid.code.index_of(target) {
            Some(index) => Ok(index as u32),
            None => Err(Halt::Fault(FaultKind::BadJump { target }, lane)),
        }
    }

    /// Runs at once each function that a lane jumps to and the driver supplies. The lane's jump is
    /// replaced by the one that the function makes.
    fn call_externs(
        &mut self,
        warp: &mut Warp,
        pc: u32,
        requests: &mut Vec<(u32, Request)>,
        callers: u32,
    ) -> Result<(), Halt> {
        let grid = self.grid;
        let callee = |request: Request| match request {
            Request::JumpToOffset(target) => grid.launch.extern_at(target),
            _ => None,
        };
        if requests
            .iter()
            .all(|&(_, request)| callee(request).is_none())
        {
            return Ok(());
        }
        self.interpreter.has_called_out = true;
        for lane in lanes(callers) {
            let jump = requests
                .iter()
                .rfind(|(lanes, request)| has_lane(*lanes, lane) && request.is_jump());
            let Some(name) = jump.and_then(|&(_, request)| callee(request)) else {
                continue;
            };
            let Some(routine) = grid.program.externs.get(name) else {
                return Err(Halt::Unsupported(Unsupported::unknown_function(name), lane));
            };
            warp.frame.set_bit(Frame::RUNNING, 1 << lane);
            self.watcher
                .execute(&mut self.interpreter, routine, warp, pc)?;
            for (lanes, request) in requests.iter_mut() {
                if request.is_jump() {
                    *lanes &= !(1 << lane);
                }
            }
            let returns = self
                .interpreter
                .requests
                .iter()
                .filter(|(_, request)| request.is_jump());
            requests.extend(returns);
        }
        Ok(())
    }
}

/// The request that all the running lanes make, if the routine is one of the commonest ways for
/// lanes to stop running. These are worth sparing the interpreter.
#[inline]
fn plain_request(program: &Program, routine: &Routine, frame: &Frame) -> Option<Request> {
    // The warp's own copy of a constant is seldom in the host's cache.
    let uniform = |slot: Slot| match program.word_roles[slot as usize] {
        Role::Constant => program.frame.word(slot).0[0],
        _ => frame.word(slot).0[0],
    };
    match *routine.plain_effect()? {
        Effect::Exit => Some(Request::Exit),
        Effect::Park {
            awaited: key,
            is_firm,
        } => {
            let running = frame.bit(Frame::RUNNING);
            let source = key.words[0];
            let masks = &frame.word(source).0;
            let awaited = masks[lowest_lane(running)];
            let agree = key.is_uniform || running & mask_where(|lane| masks[lane] != awaited) == 0;
            agree.then_some(Request::Park(Meeting {
                awaited,
                source,
                is_firm,
            }))
        }
        Effect::Barrier { key, vote, waits } if key.is_uniform => Some(Request::Barrier {
            number: uniform(key.words[0]),
            threads: uniform(key.words[1]),
            votes: frame.bit(vote),
            waits,
        }),
        _ => None,
    }
}

fn lanes_asking(requests: &[(u32, Request)], wanted: Request) -> u32 {
    let matching = requests.iter().filter(|(_, request)| *request == wanted);
    matching.fold(0, |all, (lanes, _)| all | lanes)
}

/// Finds a lane's last request of some kind, and keeps in `alike` only the lanes that share it, or
/// that also have none.
fn last_request(
    requests: &[(u32, Request)],
    is_wanted: impl Fn(&Request) -> bool,
    lane: usize,
    alike: &mut u32,
) -> Option<Request> {
    for &(lanes, request) in requests.iter().rev() {
        if !is_wanted(&request) {
            continue;
        }
        if has_lane(lanes, lane) {
            *alike &= lanes;
            return Some(request);
        }
        *alike &= !lanes;
    }
    None
}

/// Makes lanes wait as they asked. They ran the instruction at `pc`, and were put down at `next`.
#[inline(always)]
fn hold(warp: &mut Warp, lanes: u32, pc: u32, next: u32, wait: Request) {
    match wait {
        Request::Park(meeting) => warp.control.park(lanes, next, meeting),
        Request::Barrier {
            number,
            threads,
            votes,
            waits,
        } => {
            warp.wait_at_barrier(Arrival {
                lanes,
                pc,
                number,
                threads,
                votes: votes & lanes,
                waits,
            });
        }
        _ => unreachable!("only a park and a barrier make lanes wait"),
    }
}
