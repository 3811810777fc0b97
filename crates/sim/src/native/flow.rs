//! Compiles a stretch of a program, as basic blocks and the branches between them.
//!
//! A basic block is one or more segments, and then perhaps an instruction that fits in none. It is
//! entered only at its top, where it counts all its steps at once.
//!
//! For AVX-512 the program is compiled twice. The first version is for a *full* warp, whose 32
//! lanes are all running, so that it needs no masks and its votes are known. It goes over to the
//! general one when lanes part, and that one comes back at the top of a block where all have met.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::body::Mask;
use super::emitter::{Emitter, Piece};
use super::layout::{Reason, bit_offset};
use super::segment::Segment;
use super::targets::Targets;
use crate::frame::Frame;
use crate::graph::{FALSE, TRUE, Value};
use crate::liveness::Liveness;
use crate::program::{Effect, Program, Role, Routine, Step, Target};

/// A basic block is long arithmetic if it has this many instructions, and this many to an access.
const MIN_LONG_BLOCK: usize = 64;
const INSTRUCTIONS_PER_ACCESS: usize = 12;

/// Where control can go in a program.
pub struct Shape {
    /// For each instruction and for the end, true if a known jump goes there or a stretch ends there.
    pub is_target: Vec<bool>,
    pub targets: Arc<Targets>,
}

/// Emits the version of a stretch that the emitter is for. Gives `None` if the run is cancelled.
pub fn compile(
    emitter: Emitter,
    program: &Program,
    liveness: &Liveness,
    shape: &Shape,
    stretch: Range<usize>,
    cancel: &AtomicBool,
) -> Option<Piece> {
    let mut compiler = Compiler {
        program,
        liveness,
        cancel,
        is_target: &shape.is_target,
        targets: &shape.targets,
        segment: Segment::new(program, emitter.vectors, emitter.is_full),
        emitter,
    };
    let is_full = compiler.emitter.is_full;
    let mut entries = Vec::new();
    let mut pc = stretch.start;
    while pc < stretch.end {
        if is_full && let Some(next) = compiler.end_of_long_arithmetic(pc) {
            compiler.emitter.leave_to_general_version(pc);
            pc = next;
            continue;
        }
        let block = compiler.basic_block(pc)?;
        if block.is_worth_entering && !is_full {
            entries.push(pc);
        }
        pc = block.end;
    }
    let mut emitter = compiler.emitter;
    let next = emitter.label_of(stretch.end);
    x86!(emitter; jmp =>next);
    Some(Piece {
        entries,
        ..emitter.finish()
    })
}

struct Compiler<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    cancel: &'a AtomicBool,
    is_target: &'a [bool],
    targets: &'a Targets,
    /// The instructions that have been joined, and not yet emitted.
    segment: Segment<'a>,
    emitter: Emitter,
}

struct BasicBlock {
    /// The index of the instruction after it.
    end: usize,
    /// False if all that it does is hand its one instruction to the interpreter.
    is_worth_entering: bool,
}

/// What the code does about an instruction that fits in no segment.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// It may get past the instruction by itself.
    MayGoOn,
    AlwaysInterpreted,
}

impl Compiler<'_> {
    /// If the basic block at `first` is long and has few accesses, gives the index after it. It
    /// would gain little from a version for full warps, and would take long to compile again.
    fn end_of_long_arithmetic(&self, first: usize) -> Option<usize> {
        let routines = &self.program.routines;
        let mut accesses = 0;
        let mut pc = first;
        while pc == first || !self.is_target[pc] {
            let routine = &routines[pc];
            pc += 1;
            if !self.segment.may_take(routine) {
                break;
            }
            accesses += routine.steps.len();
        }
        let length = pc - first;
        (length >= MIN_LONG_BLOCK && length >= INSTRUCTIONS_PER_ACCESS * accesses).then_some(pc)
    }

    /// Emits the basic block that starts at an instruction. Gives `None` if the run is cancelled.
    fn basic_block(&mut self, first: usize) -> Option<BasicBlock> {
        let extent = self.emitter.start_block(first);
        let mut pc = first;
        let block = loop {
            if self.cancel.load(Relaxed) {
                return None;
            }
            if pc > first && self.is_target[pc] {
                self.flush(&[pc], None);
                break BasicBlock {
                    end: pc,
                    is_worth_entering: true,
                };
            }
            if !self.try_to_join(pc) {
                let ending = self.last_instruction(pc);
                let is_worth_entering = ending == Ending::MayGoOn || pc > first;
                break BasicBlock {
                    end: pc + 1,
                    is_worth_entering,
                };
            }
            pc += 1;
        };
        self.emitter.block_ends.push(block.end);
        self.emitter
            .cells
            .set(extent, [block.end as u32, (block.end - first) as u32]);
        Some(block)
    }

    /// Emits the current segment, after which lanes go on to these instructions. Gives the mask of
    /// the bit `wanted`.
    fn flush(&mut self, successors: &[usize], wanted: Option<Value>) -> Option<Mask> {
        let is_live_at = if self.emitter.is_full {
            Liveness::is_live_in_step
        } else {
            Liveness::is_live
        };
        let is_live = |register| {
            self.program.role(register) == Role::Temporary
                || successors
                    .iter()
                    .any(|&pc| is_live_at(self.liveness, pc, register))
        };
        self.emitter.segment(&mut self.segment, is_live, wanted)
    }

    /// Adds an instruction to the current segment or to a new one. Returns false if it fits in
    /// none.
    fn try_to_join(&mut self, pc: usize) -> bool {
        let routine = &self.program.routines[pc];
        // A yield does nothing if there is nobody to yield to.
        if self.emitter.is_full && matches!(routine.plain_effect(), Some(Effect::Yield { .. })) {
            return true;
        }
        if !self.segment.may_take(routine) {
            return false;
        }
        if routine.marks.is_watched {
            return self.try_to_join_watched(routine, pc).is_some();
        }
        let length = self.segment.length;
        if self
            .segment
            .try_add(routine, pc as u32, &mut self.emitter.cells)
        {
            return true;
        }
        self.flush(&[pc], None);
        length > 0
            && self
                .segment
                .try_add(routine, pc as u32, &mut self.emitter.cells)
    }

    /// Starts a new segment with an access, and has the sanitizer look at it first.
    fn try_to_join_watched(&mut self, routine: &Routine, pc: usize) -> Option<()> {
        let step = routine.watched_access()?;
        self.segment.guard_of(routine, &mut self.emitter.cells)?;
        let acting = self.segment.when(step, &mut self.emitter.cells)?;
        self.segment.keep_operands(&step.effect);
        let acting = self.flush(&[pc], Some(acting).filter(|&acting| acting != TRUE));
        // This emits nothing yet, so the inspection comes before the access.
        let emitter = &mut self.emitter;
        if !self.segment.try_add(routine, pc as u32, &mut emitter.cells) {
            return None;
        }
        emitter.inspect(pc as u32, acting);
        Some(())
    }

    /// Ends a basic block with an instruction that fits in no segment.
    fn last_instruction(&mut self, pc: usize) -> Ending {
        let routine = &self.program.routines[pc];
        if let Some(step) = routine.only_step()
            && let Effect::Jump(Target::Known(target)) = step.effect
        {
            // A condition that does not fit in the current segment may fit in an empty one.
            for _attempt in 0..2 {
                if self.try_to_jump(routine, step, pc, target) {
                    return Ending::MayGoOn;
                }
                self.flush(&[pc], None);
            }
        }

        if let Some(step) = routine.only_step()
            && let Effect::Exit | Effect::Jump(Target::Computed(_)) | Effect::Park { .. } =
                step.effect
            && self.try_to_leave(routine, step, pc)
        {
            return Ending::MayGoOn;
        }

        if let Some(&Effect::Barrier { key, vote, waits }) = routine.plain_effect()
            && key.is_uniform
        {
            self.flush(&[pc], None);
            self.emitter.arrive(self.program, pc, key, vote, waits);
            return Ending::MayGoOn;
        }

        let guard = self.segment.guard_of(routine, &mut self.emitter.cells);
        let guard = self.flush(&[pc], guard.filter(|&guard| guard != TRUE));
        let emitter = &mut self.emitter;
        let interpret = emitter.way_out(Reason::Before, pc, 1);
        let next = emitter.label_of(pc + 1);
        if let Some(guard) = guard {
            emitter.read_mask(guard);
            x86!(emitter
                ; test eax, running
                ; jz =>next
            );
        }
        if let Some(Effect::Yield { .. }) = routine.plain_effect() {
            x86!(emitter
                ; cmp running, [bits + bit_offset(Frame::LIVE)]
                ; jne =>interpret
            );
            return Ending::MayGoOn;
        }
        x86!(emitter; jmp =>interpret);
        match guard {
            Some(_) => Ending::MayGoOn,
            None => Ending::AlwaysInterpreted,
        }
    }

    /// Emits the current segment, and after it an exit, a park or a computed jump. Returns false,
    /// with nothing emitted, if what that computes does not fit in the segment.
    fn try_to_leave(&mut self, routine: &Routine, step: &Step, pc: usize) -> bool {
        let cells = &mut self.emitter.cells;
        let Some(guard) = self.segment.guard_of(routine, cells) else {
            return false;
        };
        let Some(acting) = self.segment.when(step, cells) else {
            return false;
        };
        if guard != acting {
            self.segment.note_guard();
        }
        self.segment.keep_operands(&step.effect);
        // The interpreter may have to do it after all.
        let acting = self.flush(&[pc], Some(acting).filter(|&acting| acting != TRUE));
        let emitter = &mut self.emitter;
        let interpret = emitter.way_out(Reason::Before, pc, 1);
        let next = emitter.label_of(pc + 1);
        match acting {
            Some(acting) => {
                emitter.read_mask(acting);
                x86!(emitter
                    ; and eax, running
                    ; jz =>next
                );
            }
            None => x86!(emitter; mov eax, running),
        }
        if let Effect::Exit = step.effect {
            emitter.exit(pc, interpret);
            return true;
        }
        if acting.is_some() {
            x86!(emitter
                ; cmp eax, running
                ; jne =>interpret
            );
        }
        match step.effect {
            // A park does nothing if there is nobody to wait for.
            Effect::Park { awaited, .. } => emitter.require_all_here(awaited, interpret),
            Effect::Jump(Target::Computed(key)) => {
                emitter.jump_anywhere(pc, key, self.targets, interpret)
            }
            _ => unreachable!("no other effect is tried here"),
        }
        true
    }

    /// Emits the current segment and a jump after it. Returns false, with nothing emitted, if the
    /// jump's condition does not fit in the segment.
    fn try_to_jump(&mut self, routine: &Routine, step: &Step, pc: usize, target: usize) -> bool {
        let cells = &mut self.emitter.cells;
        let Some(guard) = self.segment.guard_of(routine, cells) else {
            return false;
        };
        let Some(taken) = self.segment.when(step, cells) else {
            return false;
        };
        // If the guard alone decides, a split is noted where it is dealt with.
        if guard != taken || target == pc + 1 {
            self.segment.note_guard();
        }
        if taken == TRUE {
            self.flush(&[target], None);
        } else if taken == FALSE {
            self.flush(&[pc + 1], None);
            return true;
        } else if let Some(taken) = self.flush(&[pc + 1, target], Some(taken)) {
            self.emitter.require_all_taken(pc, target, taken);
        }
        self.emitter.jump(pc, target);
        true
    }
}
