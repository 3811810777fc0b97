//! One host thread's context, and the call into generated code.

use super::compiled::Native;
use super::layout::{Eight, Header, Line, Reason, Waiting};
use super::slow::{Environment, Failure};
use crate::frame::Frame;
use crate::halt::{Halt, Halted, NativeExit};
use crate::inspector::Inspector;
use crate::memory::Memory;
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
type Enter = unsafe extern "sysv64" fn(
    header: *mut Eight,
    words: *mut u8,
    bits: *mut u32,
    start: *const u8,
) -> u64;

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
    #[expect(unsafe_code, reason = "it calls generated code")]
    pub fn run(
        &mut self,
        warp: &mut Warp,
        memory: &mut Memory,
        inspector: Inspector,
        choice: &mut Choice,
        budget: StepBudget,
    ) -> NativeExit {
        let native = self.native;
        let cells: &mut [Eight] = bytemuck::cast_slice_mut(&mut self.lines);
        let header = native.header(cells);
        header.budget = budget.limit - warp.steps;
        header.turn_mark = budget.limit.saturating_sub(budget.turn_ends);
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
        header.has_diverged = warp.has_diverged.into();
        header.has_failed = 0;

        let words = warp.frame.words.as_mut_ptr().cast();
        let bits = warp.frame.bits.as_mut_ptr();
        let cells = &raw mut *cells;
        let local = &raw mut *warp.local;
        let mut environment = Environment {
            native,
            memory,
            inspector,
            frame: &raw const warp.frame,
            cells,
            local,
            fault: &mut self.fault,
        };
        let start = self
            .code
            .as_ptr()
            .wrapping_add(native.entries[choice.pc as usize] as usize);
        // SAFETY: the code starts with a function of this type. It uses only the frame's slots that
        // the program has, its own cells, and addresses that it has checked against the regions
        // which the slow path gave it. Those stay in place for as long as the memory does.
        let result = unsafe {
            let header = cells.cast::<Eight>().add(native.template.header);
            (*header.cast::<Header>()).local = local.expose_provenance();
            (*header.cast::<Header>()).environment = (&raw mut environment).expose_provenance();
            let enter = std::mem::transmute::<*const u8, Enter>(self.code.as_ptr());
            enter(header, words, bits, start)
        };

        let header = native.header(bytemuck::cast_slice_mut(&mut self.lines));
        self.thread_instructions += std::mem::take(&mut header.lane_steps);
        let count = std::mem::take(&mut header.top) as usize / size_of::<Waiting>();
        for waiting in &header.waiting[1..=count] {
            warp.control.place(waiting.lanes, waiting.pc);
        }
        warp.control.live = warp.frame.bit(Frame::LIVE);
        warp.frame.set_bit(Frame::RUNNING, header.running);
        choice.running = header.running;
        choice.ceiling = header.ceiling;
        warp.steps = budget.limit - header.budget;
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
        }
    }

    /// Describes the fault that the code has just returned with.
    #[cold]
    pub fn take_fault(&mut self, warp: usize) -> Box<Halted> {
        let fault = self.fault.take().expect("the slow path has noted it");
        Halt::Fault(fault.kind, fault.lane).at(warp, fault.pc)
    }
}
