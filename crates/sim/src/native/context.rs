//! One host thread's context, and the call into generated code.

use super::compiled::Native;
use super::layout::{Eight, Header, Leg, Line, Reason, Waiting};
use super::slow::{Environment, Failure};
use crate::frame::Frame;
use crate::halt::{Halt, Halted, NativeExit};
use crate::inspector::Inspector;
use crate::lanes::lanes;
use crate::memory::Memory;
use crate::relay::{Opening, Relay, RelayEnd};
use crate::schedule::{Choice, StepBudget};
use crate::warp::{Arrival, Warp};

pub struct Context<'a> {
    native: &'a Native,
    code: &'a [u8],
    lines: Vec<Line>,
    thread_instructions: u64,
    fault: Option<Box<Failure>>,
}

/// The function at the start of the code. It sets up the registers, and jumps to `start`.
type Enter =
    unsafe extern "sysv64" fn(header: *mut Eight, words: usize, bits: usize, start: usize) -> u64;

impl<'a> Context<'a> {
    pub fn new(native: &'a Native) -> Self {
        let mut lines = native.template.lines.clone();
        let header = native.header(bytemuck::cast_slice_mut(&mut lines));
        header.code = native.code.as_ptr().expose_provenance();
        header.starts = native.starts.as_ptr().expose_provenance();
        Context {
            native,
            code: &native.code,
            lines,
            thread_instructions: 0,
            fault: None,
        }
    }

    /// True if the code can be entered at this instruction.
    #[inline]
    pub fn starts_at(&self, pc: u32) -> bool {
        self.native.entries[pc as usize] != 0
    }

    /// For each instruction that has run since the last call, the count of its running lanes.
    #[inline(always)]
    pub fn take_thread_instructions(&mut self) -> u64 {
        std::mem::take(&mut self.thread_instructions)
    }

    /// Runs the chosen lanes from an instruction at which the code can be entered. The code may
    /// put down lanes and choose again, so `choice` becomes its last choice.
    ///
    /// The warp and the memory must be those of the program that was compiled, and the memory must
    /// be the same in every call.
    #[inline(always)]
    pub fn run(
        &mut self,
        warp: &mut Warp,
        memory: &mut Memory,
        inspector: Inspector,
        choice: &mut Choice,
        budget: StepBudget,
    ) -> NativeExit {
        let leg = self.leg(warp, *choice, budget.limit);
        let header = self.header();
        header.leg = Leg::NONE;
        header.turn_mark = budget.limit.saturating_sub(budget.turn_ends);
        let result = self.enter(leg, warp, memory, inspector, *choice);
        self.take_exit(result, warp, choice, budget.limit)
    }

    /// Runs a relay, and brings its warps up to date but for what the barrier has to count.
    ///
    /// The same holds of them and of the memory as in [`Context::run`], and none is sanitized.
    #[inline(always)]
    pub fn run_relay(&mut self, warps: &mut [Warp], memory: &mut Memory, relay: Relay) -> RelayEnd {
        let launch = memory.launch;
        let mut count = 0;
        for number in lanes(relay.warps) {
            let warp = &mut warps[number];
            let choice = warp.control.common_choice().expect("it is in the relay");
            let budget = StepBudget::new(launch, warp.steps, warp.steps, relay.steps_for_each);
            warp.frame.set_bit(Frame::LIVE, choice.running);
            self.header().legs[count] = self.leg(warp, choice, budget.limit);
            count += 1;
        }
        let header = self.header();
        let first = header.legs[0];
        if let Some(after_last) = header.legs.get_mut(count) {
            after_last.lanes = 0;
        }
        header.leg = 0;
        header.relay_steps = relay.steps_for_rounds.into();
        header.has_passed = 0;
        header.turn = launch.turn;
        header.turn_mark = first.budget.saturating_sub(launch.turn);
        let mut choice = Choice::of_all(first.lanes, first.pc);
        let warp = &warps[first.number as usize];
        let result = self.enter(first, warp, memory, &mut |_| false, choice);

        let header = self.header();
        let current = header.leg / size_of::<Leg>();
        let mut end = RelayEnd::default();
        let mut moved = current;
        if header.has_passed != 0 {
            moved = count;
            let threads = header.legs[..count]
                .iter()
                .map(|leg| leg.lanes.count_ones());
            end.passed_with = Some(threads.sum());
        }
        for (index, leg) in header.legs[..moved].iter().enumerate() {
            let warp = &mut warps[leg.number as usize];
            let steps = leg.limit - leg.budget;
            end.steps += steps - warp.steps;
            warp.steps = steps;
            warp.has_diverged = leg.has_diverged != 0;
            warp.control.take_all();
            if leg.pc == Leg::ENDED {
                warp.control.live = 0;
            } else {
                warp.control.place(leg.lanes, leg.pc);
            }
            end.finished |= u32::from(index < current) << leg.number;
        }
        if current < count {
            let leg = header.legs[current];
            let warp = &mut warps[leg.number as usize];
            let began = warp.steps;
            warp.control.take_all();
            let exit = self.take_exit(result, warp, &mut choice, leg.limit);
            let opening = Opening {
                choice,
                exit,
                began,
            };
            end.unfinished = Some((warp.number, opening));
        }
        end
    }

    #[inline(always)]
    fn header(&mut self) -> &mut Header {
        self.native
            .header(bytemuck::cast_slice_mut(&mut self.lines))
    }

    /// Describes a warp to the code. `limit` is the count of steps at which it must return.
    #[inline(always)]
    fn leg(&self, warp: &mut Warp, choice: Choice, limit: u64) -> Leg {
        let offset = self.native.entries[choice.pc as usize] as usize;
        Leg {
            words: warp.frame.words.as_mut_ptr().expose_provenance(),
            bits: warp.frame.bits.as_mut_ptr().expose_provenance(),
            local: warp.local.as_mut_ptr().expose_provenance(),
            resume: self.code.as_ptr().expose_provenance() + offset,
            budget: limit - warp.steps,
            limit,
            lanes: choice.running,
            pc: choice.pc,
            has_diverged: warp.has_diverged.into(),
            number: warp.number as u32,
        }
    }

    /// Calls the code for a warp and its leg, and gives the packed reason why it has returned.
    #[inline(always)]
    #[expect(unsafe_code, reason = "it calls generated code")]
    fn enter(
        &mut self,
        leg: Leg,
        warp: &Warp,
        memory: &mut Memory,
        inspector: Inspector,
        choice: Choice,
    ) -> u64 {
        let header = self.header();
        header.budget = leg.budget;
        header.local = leg.local;
        header.running = choice.running;
        header.floor = choice.floor;
        header.ceiling = choice.ceiling;
        header.wall = choice.ceiling;
        // Lanes that come to where others are parked, or that exit, may release those.
        header.bound = if warp.control.has_parked_lanes() {
            choice.ceiling.min(u32::MAX - 1)
        } else {
            u32::MAX
        };
        header.has_diverged = leg.has_diverged;
        header.has_failed = 0;
        // The interpreter may have taken over after an access failed, and reported that itself.
        self.fault = None;

        let native = self.native;
        let cells: *mut [Eight] = bytemuck::cast_slice_mut(&mut self.lines);
        let mut environment = Environment {
            native,
            memory,
            inspector,
            frame: &raw const warp.frame,
            cells,
            local_bytes: warp.local.len(),
            fault: &mut self.fault,
        };
        // SAFETY: the code starts with a function of this type. It uses only the slots that the
        // program has in the legs' frames, its own cells, and addresses that it has checked against
        // the regions which the slow path gave it. Those stay in place while the memory does.
        let result = unsafe {
            let header = cells.cast::<Eight>().add(native.template.header);
            (*header.cast::<Header>()).environment = (&raw mut environment).expose_provenance();
            let enter = std::mem::transmute::<*const u8, Enter>(self.code.as_ptr());
            enter(header, leg.words, leg.bits, leg.resume)
        };
        self.thread_instructions += std::mem::take(&mut self.header().lane_steps);
        result
    }

    /// Brings up to date the warp whose turn the code has returned from.
    #[inline(always)]
    fn take_exit(
        &mut self,
        result: u64,
        warp: &mut Warp,
        choice: &mut Choice,
        limit: u64,
    ) -> NativeExit {
        let header = self.header();
        let count = std::mem::take(&mut header.top) as usize / size_of::<Waiting>();
        for waiting in &header.waiting[1..=count] {
            warp.control.place(waiting.lanes, waiting.pc);
        }
        warp.control.live = warp.frame.bit(Frame::LIVE);
        warp.frame.set_bit(Frame::RUNNING, header.running);
        choice.running = header.running;
        choice.ceiling = header.ceiling;
        warp.steps = limit - header.budget;
        warp.has_diverged = header.has_diverged != 0;
        let (reason, at) = Reason::unpack(result);
        match reason {
            Reason::Before => NativeExit::Before(at),
            Reason::JumpedBack => NativeExit::JumpedBack(at),
            Reason::Split => NativeExit::Split {
                at,
                taken: header.taken,
                target: header.target,
            },
            Reason::Arrived => NativeExit::Arrived(Arrival {
                lanes: header.running,
                pc: at,
                number: header.barrier.number,
                threads: header.barrier.threads,
                votes: header.barrier.votes,
                waits: header.barrier.waits != 0,
            }),
            Reason::Ended => NativeExit::Ended,
            Reason::Fault => NativeExit::Fault,
            Reason::RoundOver => unreachable!("no turn is under way after a round"),
        }
    }

    /// Describes the fault that the code has just returned with.
    #[cold]
    pub fn take_fault(&mut self, warp: usize) -> Box<Halted> {
        let fault = self.fault.take().expect("the slow path has noted it");
        Halt::Fault(fault.kind, fault.lane).at(warp, fault.pc)
    }
}
