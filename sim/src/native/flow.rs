//! A whole program as code: runs of instructions that are entered at the top, and the ways from one to the next.

use dynasmrt::{DynamicLabel, DynasmApi};

use super::Emitter;
use super::body::Mask;
use super::context::{Reason, field};
use super::registers::{bit_offset, word_offset};
use super::segment::Segment;
use crate::frame::Frame;
use crate::liveness::Liveness;
use crate::lower::graph::{TRUE, Value};
use crate::ops::{Effect, Program, Step, Target};

/// Longer segments would only spill more.
const MOST_INSTRUCTIONS: usize = 256;

struct Source<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    /// By instruction, whether a jump is known to go there.
    is_target: Vec<bool>,
    segment: Segment<'a>,
}

impl Emitter {
    /// Gives the offset of the code for each instruction at which a run starts.
    pub fn program(&mut self, program: &Program, liveness: &Liveness) -> Vec<u32> {
        let end = program.routines.len();
        let mut source =
            Source { program, liveness, is_target: vec![false; end + 1], segment: Segment::new(program) };
        for step in program.routines.iter().flat_map(|routine| &routine.steps) {
            if let Effect::Jump(Target::Known(target)) = step.effect {
                source.is_target[target] = true;
            }
        }
        self.enter_and_leave();
        let (mut entries, mut pc) = (vec![0; end], 0);
        while pc < end {
            let first = pc;
            entries[first] = self.code.offset().0 as u32;
            let is_compiled;
            (pc, is_compiled) = self.run(&mut source, first);
            entries[first] *= u32::from(is_compiled);
        }
        let finished = self.way_out(Reason::Before, end, 0);
        x86!(self; =>self.labels[end]; jmp =>finished);
        std::mem::take(&mut self.cold).into_iter().for_each(|emit| emit(self));
        self.slow_path();
        entries
    }

    fn enter_and_leave(&mut self) {
        x86!(self
            ; push rbx; push rbp; push r12; push r13; push r14; push r15
            ; mov context, rdi
            ; mov words, rsi
            ; mov bits, rdx
            ; mov running, [context + field!(running)]
            ; mov budget, [context + field!(budget)]
            ; jmp rcx
            ; =>self.leave
            ; mov [context + field!(budget)], budget
            ; vzeroupper
            ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
            ; ret
        );
    }

    /// A label that leaves, and first gives back steps that were counted and not taken.
    pub fn way_out(&mut self, reason: Reason, pc: usize, untaken: i32) -> DynamicLabel {
        let label = self.code.new_dynamic_label();
        self.cold.push(Box::new(move |this| {
            x86!(this; =>label; add budget, untaken; mov rax, QWORD (reason as i64) << 32 | pc as i64; jmp =>this.leave);
        }));
        label
    }

    /// Emits the run that starts here. Gives the next instruction, and whether the run is worth entering.
    fn run(&mut self, source: &mut Source, first: usize) -> (usize, bool) {
        // How long the run is will be known only at its end, so the test reads that from a cell.
        let (limits, refused) = (self.cells.lasting(1), self.way_out(Reason::Before, first, 0));
        x86!(self
            ; =>self.labels[first]
            ; mov eax, [context + limits]
            ; mov ecx, [context + limits + 4]
            ; cmp eax, [context + field!(ceiling)]
            ; ja =>refused
            ; cmp budget, rcx
            ; jb =>refused
            ; sub budget, rcx
        );
        let (routines, mut pc) = (&source.program.routines, first);
        let is_compiled = loop {
            if pc == routines.len() || pc > first && source.is_target[pc] {
                self.flush(source, [pc; 2], None);
                break true;
            }
            if !self.extend(source, pc) {
                let may_go_on = self.last_instruction(source, pc);
                pc += 1;
                break may_go_on || pc > first + 1;
            }
            pc += 1;
        };
        self.cells.set(limits, [pc as u32, (pc - first) as u32]);
        (pc, is_compiled)
    }

    fn flush(&mut self, source: &mut Source, successors: [usize; 2], wanted: Option<Value>) -> Option<Mask> {
        let Source { liveness, segment, .. } = source;
        let is_live = |register| match register {
            Value::Word(slot) => successors.iter().any(|&pc| liveness.is_live(pc, false, slot)),
            Value::Bit(slot) => successors.iter().any(|&pc| liveness.is_live(pc, true, slot)),
            _ => true,
        };
        self.segment(segment, is_live, wanted)
    }

    /// Adds an instruction to the current segment or a new one, if it can be part of any.
    fn extend(&mut self, source: &mut Source, pc: usize) -> bool {
        let routine = &source.program.routines[pc];
        let is_access =
            |step: &Step| matches!(step.effect, Effect::Load(_) | Effect::Store(_) | Effect::FetchAdd { .. });
        if routine.is_atomic || !routine.steps.iter().all(is_access) {
            return false;
        }
        if source.segment.length < MOST_INSTRUCTIONS
            && source.segment.add(routine, pc as u32, &mut self.cells).is_some()
        {
            return true;
        }
        let was_empty = source.segment.length == 0;
        self.flush(source, [pc; 2], None);
        !was_empty && source.segment.add(routine, pc as u32, &mut self.cells).is_some()
    }

    /// Ends a run with an instruction that is no part of a segment. Says whether the code can get past it.
    fn last_instruction(&mut self, source: &mut Source, pc: usize) -> bool {
        let (routine, next) = (&source.program.routines[pc], self.labels[pc + 1]);
        if let Some(step @ &Step { effect: Effect::Jump(Target::Known(target)), .. }) = routine.only_step() {
            for _ in 0..2 {
                let guard = source.segment.guard_of(routine, &mut self.cells);
                if let Some(taken) = guard.and_then(|_| source.segment.when(step, &mut self.cells)) {
                    // If the guard alone decides, a split is noted where it is dealt with.
                    if guard != Some(taken) || target == pc + 1 {
                        source.segment.note_guard();
                    }
                    let taken = Some(taken).filter(|&taken| taken != TRUE);
                    let taken =
                        self.flush(source, [if taken.is_some() { pc + 1 } else { target }, target], taken);
                    self.branch(pc, target, taken);
                    return true;
                }
                self.flush(source, [pc; 2], None);
            }
        }
        let guard = source.segment.guard_of(routine, &mut self.cells).filter(|&guard| guard != TRUE);
        let (guard, interpret) = (self.flush(source, [pc; 2], guard), self.way_out(Reason::Before, pc, 1));
        if let Some(guard) = guard {
            self.read_mask(guard);
            x86!(self; test eax, running; jz =>next);
        }
        let live = bit_offset(Frame::LIVE);
        match routine.plain_effect() {
            // These two do nothing if there is nobody to wait for, or to yield to.
            Some(Effect::Park { awaited, .. }) if awaited.is_uniform => {
                x86!(self; andn eax, running, [words + word_offset(awaited.words[0])]; test eax, [bits + live]; jnz =>interpret);
            }
            Some(Effect::Yield { .. }) => {
                x86!(self; cmp running, [bits + live]; jne =>interpret)
            }
            _ => {
                x86!(self; jmp =>interpret);
                return guard.is_some();
            }
        }
        true
    }

    /// With no mask, all take it.
    fn branch(&mut self, pc: usize, target: usize, taken: Option<Mask>) {
        if let Some(taken) = taken {
            let (split, leaves) = (self.code.new_dynamic_label(), self.way_out(Reason::Split, pc, 0));
            self.read_mask(taken);
            x86!(self; and eax, running; jz =>self.labels[pc + 1]; cmp eax, running; jne =>split);
            self.cold.push(Box::new(move |this| {
                x86!(this; =>split; mov [context + field!(taken)], eax; mov DWORD [context + field!(target)], target as i32; jmp =>leaves);
            }));
        }
        if target <= pc {
            let pause = self.way_out(Reason::JumpedBack, target, 0);
            x86!(self
                ; cmp DWORD [context + field!(floor)], target as i32
                ; ja =>pause
                ; cmp budget, [context + field!(turn_mark)]
                ; jbe =>pause
            );
        }
        x86!(self; jmp =>self.labels[target]);
    }
}
