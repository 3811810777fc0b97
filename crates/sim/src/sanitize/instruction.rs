//! Follows one instruction of one warp, as it is interpreted or just before compiled code runs it.

use sassure_lang::ir::Service;
use sassure_runtime::Site;

use super::clock::{Agent, GROUP};
use super::events::Way;
use super::idioms::Idiom;
use super::sanitizer::{Sanitizer, Seat, WarpState};
use super::sync::WarpOrder;
use super::taint::Taint;
use crate::compilation::Compilation;
use crate::frame::Frame;
use crate::halt::Halt;
use crate::inspector::Inspection;
use crate::interpret::Observer;
use crate::lanes::{lanes, lowest_lane};
use crate::memory::Memory;
use crate::ops::Compute;
use crate::program::{Effect, Repeat, Routine, Step};
use crate::remark::Queue;
use crate::warp::Warp;

pub struct Instruction<'a> {
    pub(super) sanitizer: &'a mut Sanitizer,
    pub(super) seat: Seat,
    pub(super) warp: usize,
    pub(super) routine: &'a Routine,
    pub(super) pc: u32,
    pub(super) live: u32,
    /// The warp's, which is put back at the end.
    pub(super) taint: Taint,
    /// The lane whose repeat is running.
    pub(super) owner: Option<usize>,
    pub(super) background: Option<Background>,
    /// The epoch of a queue that its counts at barriers pass on.
    pub(super) handed_over: Option<(Agent, u32)>,
    pub(super) is_counting: bool,
    /// The barrier that it last counted at.
    pub(super) counted: Option<u64>,
    pub(super) closes: Option<Queue>,
    pub(super) awaits: Option<(Queue, usize)>,
    /// True if others have been told of the warp's current epoch.
    pub(super) has_published: bool,
    pub(super) summary: Summary,
    has_started: bool,
}

/// Who makes the accesses of an instruction that goes on in the background.
#[derive(Clone, Copy)]
pub(super) struct Background {
    pub agent: Agent,
    pub epoch: u32,
    pub way: Way,
    /// True if only its repeats do. What it reads besides is a description of the work.
    pub is_in_repeats: bool,
}

#[derive(Default)]
pub struct Summary {
    /// True if the warp's registers now hold something unwritten.
    pub is_tainted: bool,
    pub uses_memory: bool,
    pub may_meet_anywhere: bool,
}

impl<'a> Instruction<'a> {
    #[inline]
    pub fn begin(
        sanitizer: &'a mut Sanitizer,
        seat: Seat,
        warp: &Warp,
        routine: &'a Routine,
        pc: u32,
    ) -> Result<Self, Halt> {
        if let Some(reason) = sanitizer.obstacle(seat) {
            let lane = lowest_lane(warp.frame.bit(Frame::RUNNING));
            return Err(Halt::Unsupported(reason.to_owned(), lane));
        }
        let taint = std::mem::take(&mut sanitizer.block(seat).warps[warp.number].taint);
        Ok(Instruction {
            taint,
            ..Instruction::new(sanitizer, seat, warp.number, warp.control.live, routine, pc)
        })
    }

    /// Checks a routine that is one access, before compiled code runs it in a warp that holds
    /// nothing unwritten. Returns false if it has to be followed after all. A load may have been
    /// noted by then, but noting it again changes nothing.
    #[inline]
    pub fn inspect(
        sanitizer: &'a mut Sanitizer,
        seat: Seat,
        warp: usize,
        routine: &'a Routine,
        inspection: Inspection,
    ) -> bool {
        let Inspection {
            pc,
            mask,
            frame,
            memory,
        } = inspection;
        let effect = &routine.steps[0].effect;
        let Some(access) = effect
            .access()
            .filter(|_| sanitizer.obstacle(seat).is_none())
        else {
            return false;
        };
        let live = frame.bit(Frame::LIVE);
        let mut instruction = Instruction::new(sanitizer, seat, warp, live, routine, pc);
        instruction.access(routine, effect, access, mask, frame, memory);
        instruction.order_after(mask);
        instruction.taint.is_clean()
    }

    #[inline(always)]
    fn new(
        sanitizer: &'a mut Sanitizer,
        seat: Seat,
        warp: usize,
        live: u32,
        routine: &'a Routine,
        pc: u32,
    ) -> Self {
        Instruction {
            sanitizer,
            seat,
            warp,
            routine,
            pc,
            live,
            taint: Taint::default(),
            owner: None,
            background: None,
            handed_over: None,
            is_counting: false,
            counted: None,
            closes: None,
            awaits: None,
            has_published: false,
            summary: Summary::default(),
            has_started: false,
        }
    }

    /// The `active` lanes have run it.
    #[inline]
    pub fn end(mut self, active: u32, frame: &Frame, compilation: &Compilation) -> Summary {
        if active != 0 {
            self.start(active);
            self.order_after(active);
        }
        if !self.taint.is_clean() {
            self.check_guard(frame);
            // Liveness speaks only for the lanes that are here, and only if they go straight on.
            let may_jump = |step: &Step| matches!(step.effect, Effect::Jump(_));
            let is_known =
                frame.bit(Frame::RUNNING) == self.live && !self.routine.steps.iter().any(may_jump);
            let next = self.pc as usize + 1;
            let is_live = |location| !is_known || compilation.liveness.is_live(next, location);
            self.taint.end_instruction(&compilation.program, is_live);
            self.summary.is_tainted = !self.taint.is_clean();
            self.state().taint = std::mem::take(&mut self.taint);
        }
        self.summary
    }

    #[inline]
    pub(super) fn state(&mut self) -> &mut WarpState {
        &mut self.sanitizer.block(self.seat).warps[self.warp]
    }

    #[inline]
    pub(super) fn order(&mut self) -> &mut WarpOrder {
        &mut self.state().order
    }

    #[inline]
    pub(super) fn idiom(&self) -> Idiom {
        self.sanitizer.survey.idioms[self.pc as usize]
    }

    /// The thread that acts in this place of the frame.
    #[inline(always)]
    pub(super) fn lane_at(&self, index: usize) -> usize {
        self.owner.unwrap_or(index)
    }

    pub(super) fn site(&self, lane: usize, pc: u32) -> Site {
        let group = self.sanitizer.clusters[self.seat.cluster].blocks[self.seat.rank].group;
        self.sanitizer
            .site(group * GROUP + self.warp as u32, lane, pc)
    }

    /// Does what comes before the accesses, once.
    #[inline]
    fn start(&mut self, active: u32) {
        if std::mem::replace(&mut self.has_started, true) {
            return;
        }
        let marks = self.routine.marks;
        let live = self.live;
        if marks.is_collective {
            self.order().meet(active, live);
        }
        if let Some(reach) = marks.releases {
            self.order().release_fence(reach);
        }
    }

    #[inline]
    fn order_after(&mut self, active: u32) {
        let marks = self.routine.marks;
        let live = self.live;
        if let Some(queue) = self.closes {
            self.order().queue(queue).close_group();
        }
        if let Some((queue, pending)) = self.awaits {
            self.order().await_groups(queue, pending);
        }
        if marks.acquires {
            self.order().acquire_fence();
        }
        if marks.is_collective && self.summary.uses_memory {
            self.order().meet(active, live);
        }
        if self.has_published {
            self.order().tick();
        }
    }

    fn note_service(&mut self, service: Service, argument: u64, outcome: u64, lane: usize) {
        match service {
            Service::Allocate if outcome != 0 => {
                let end = outcome + argument;
                self.sanitizer.heap.allocate(outcome..end, false);
                self.sanitizer
                    .global
                    .shadow
                    .forget(outcome..end.next_multiple_of(16));
            }
            Service::Free => {
                let site = self.site(lane, self.pc);
                self.sanitizer.heap.free(argument, site);
            }
            _ => {}
        }
    }
}

impl Observer for Instruction<'_> {
    #[inline(always)]
    fn follows_values(&self) -> bool {
        !self.taint.is_clean()
    }

    fn computed(&mut self, ops: &[Compute], frame: &Frame) {
        self.taint.follow(ops, frame, self.routine.guard);
    }

    #[inline]
    fn before_step(
        &mut self,
        routine: &Routine,
        step: &Step,
        mask: u32,
        frame: &Frame,
        memory: &Memory,
    ) {
        self.start(frame.bit(Frame::ACTIVE));
        if !self.taint.is_clean() {
            self.follow_step(routine, step, mask, frame);
        }
        if mask == 0 {
            return;
        }
        if let Effect::Remark { remark, operand } = step.effect {
            for (alike, operand) in frame.group_by(operand, mask) {
                self.take_remark(remark, operand, alike);
            }
        } else if let Some(access) = step.effect.access() {
            self.access(routine, &step.effect, access, mask, frame, memory);
        }
    }

    #[inline]
    fn after_step(&mut self, step: &Step, mask: u32, frame: &Frame) {
        if let Effect::Service {
            service,
            arguments,
            into,
        } = &step.effect
        {
            for lane in lanes(mask) {
                let argument = frame.join(&arguments[0], lane) as u64;
                self.note_service(*service, argument, frame.join(into, lane) as u64, lane);
            }
        }
    }

    fn enter_repeat(&mut self, repeat: &Repeat, owner: usize) {
        self.owner = Some(owner);
        if !self.taint.is_clean() {
            self.taint.capture(repeat, owner);
        }
    }

    fn leave_repeat(&mut self) {
        self.owner = None;
    }
}
