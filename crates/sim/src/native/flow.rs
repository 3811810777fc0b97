//! Compiles a whole program, as basic blocks and the branches between them.
//!
//! A basic block is one or more segments, and then perhaps an instruction that fits in none. It is
//! entered only at its top, where it counts all its steps at once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::avx512::Avx512;
use super::body::Mask;
use super::compiled::Native;
use super::emitter::Emitter;
use super::layout::{Reason, bit_offset};
use super::segment::Segment;
use super::targets::Targets;
use crate::frame::{Frame, Key};
use crate::graph::{TRUE, Value};
use crate::liveness::Liveness;
use crate::program::{Effect, Program, Role, Routine, Step, Target};
use crate::vectors::Vectors;

/// A segment with more instructions than this would only spill more.
const MAX_SEGMENT_LENGTH: usize = 256;

impl Native {
    /// Compiles for these vectors, or for the narrower ones if the host lacks them. Gives `None` if
    /// it cannot run any such code, or if `cancel` is set meanwhile.
    pub fn compile(
        program: &Program,
        liveness: &Liveness,
        widest: Vectors,
        cancel: &AtomicBool,
    ) -> Option<Native> {
        let vectors = usable_vectors(widest)?;
        let end = program.routines.len();
        let mut compiler = Compiler {
            program,
            liveness,
            cancel,
            is_target: jump_targets(program),
            targets: Targets::new(program),
            segment: Segment::new(program, vectors),
            emitter: Emitter::new(end, vectors),
        };
        compiler.emitter.enter_and_leave();
        let mut entries = vec![0; end];
        let mut starts = vec![0; end];
        let mut pc = 0;
        while pc < end {
            let offset = compiler.emitter.code.offset().0 as u32;
            let block = compiler.basic_block(pc)?;
            starts[pc] = offset;
            compiler.emitter.block_ends.resize(block.end, block.end);
            if block.is_worth_entering {
                entries[pc] = offset;
            }
            pc = block.end;
        }

        let mut emitter = compiler.emitter;
        let finished = emitter.way_out(Reason::Before, end, 0);
        x86!(emitter
            ; =>emitter.labels[end]
            ; jmp =>finished
        );
        emitter.emit_cold_code();
        emitter.emit_scheduler();
        match vectors {
            Vectors::Avx2 => emitter.emit_slow_path(),
            Vectors::Avx512 => {
                let mut back_end = Avx512::new(&mut emitter, None);
                back_end.emit_slow_path();
                back_end.emit_quad_gather();
            }
        }
        Some(Native {
            code: executable(&emitter.code.finalize().ok()?)?,
            starts,
            _targets: compiler.targets,
            entries,
            template: emitter.cells.finish(),
            groups: emitter.groups,
        })
    }
}

fn usable_vectors(widest: Vectors) -> Option<Vectors> {
    let has_avx512 = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl");
    let has_avx2 = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    has_avx2.then_some(if has_avx512 { widest } else { Vectors::Avx2 })
}

fn executable(bytes: &[u8]) -> Option<ExecutableBuffer> {
    let mut buffer = MutableBuffer::new(bytes.len()).ok()?;
    buffer.set_len(bytes.len());
    buffer.copy_from_slice(bytes);
    buffer.make_exec().ok()
}

/// For each instruction and for the end, true if a jump is known to go there.
fn jump_targets(program: &Program) -> Vec<bool> {
    let mut is_target = vec![false; program.routines.len() + 1];
    for step in program.routines.iter().flat_map(|routine| &routine.steps) {
        if let Effect::Jump(Target::Known(target)) = step.effect {
            is_target[target] = true;
        }
    }
    is_target
}

struct Compiler<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    cancel: &'a AtomicBool,
    is_target: Vec<bool>,
    targets: Targets,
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
    /// Emits the basic block that starts at an instruction. Gives `None` if the run is cancelled.
    fn basic_block(&mut self, first: usize) -> Option<BasicBlock> {
        // The block must end within the ceiling and the budget. Its end and its length are not
        // known yet, so the test reads them from a cell.
        let emitter = &mut self.emitter;
        let extent = emitter.cells.lasting(1);
        let refused = emitter.way_out(Reason::Before, first, 0);
        let meets_others = emitter.way_to_others(first);
        x86!(emitter
            ; =>emitter.labels[first]
            ; mov eax, [context + extent]
            ; mov ecx, [context + extent + 4]
            ; cmp eax, [context + field!(ceiling)]
            ; ja =>meets_others
            ; cmp budget, rcx
            ; jb =>refused
            ; sub budget, rcx
        );

        let mut pc = first;
        let block = loop {
            if self.cancel.load(Relaxed) {
                return None;
            }
            if pc == self.program.routines.len() || (pc > first && self.is_target[pc]) {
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
        self.emitter
            .cells
            .set(extent, [block.end as u32, (block.end - first) as u32]);
        Some(block)
    }

    /// Emits the current segment, after which lanes go on to these instructions. Gives the mask of
    /// the bit `wanted`.
    fn flush(&mut self, successors: &[usize], wanted: Option<Value>) -> Option<Mask> {
        let is_live = |register| {
            self.program.role(register) == Role::Temporary
                || successors
                    .iter()
                    .any(|&pc| self.liveness.is_live(pc, register))
        };
        self.emitter.segment(&mut self.segment, is_live, wanted)
    }

    /// Adds an instruction to the current segment or to a new one. Returns false if it fits in
    /// none.
    fn try_to_join(&mut self, pc: usize) -> bool {
        let routine = &self.program.routines[pc];
        if !self.segment.may_take(routine) {
            return false;
        }
        let length = self.segment.length;
        if length < MAX_SEGMENT_LENGTH
            && self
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

        let guard = self.segment.guard_of(routine, &mut self.emitter.cells);
        let guard = self.flush(&[pc], guard.filter(|&guard| guard != TRUE));
        let emitter = &mut self.emitter;
        let interpret = emitter.way_out(Reason::Before, pc, 1);
        if let Some(guard) = guard {
            emitter.read_mask(guard);
            x86!(emitter
                ; test eax, running
                ; jz =>emitter.labels[pc + 1]
            );
        }
        // A yield does nothing if there is nobody to yield to.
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
        match acting {
            Some(acting) => {
                emitter.read_mask(acting);
                x86!(emitter
                    ; and eax, running
                    ; jz =>emitter.labels[pc + 1]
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
                emitter.jump_anywhere(pc, key, &self.targets, interpret)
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
        } else if let Some(taken) = self.flush(&[pc + 1, target], Some(taken)) {
            self.emitter.require_all_taken(pc, target, taken);
        }
        self.emitter.jump(pc, target);
        true
    }
}

impl Emitter {
    /// Emits the function that Rust calls, and the code that returns from it.
    fn enter_and_leave(&mut self) {
        x86!(self
            ; push rbx
            ; push rbp
            ; push r12
            ; push r13
            ; push r14
            ; push r15
            ; mov context, rdi
            ; mov words, rsi
            ; mov bits, rdx
            ; mov running, [context + field!(running)]
            ; mov budget, [context + field!(budget)]
            ; jmp rcx

            ; =>self.leave
            ; mov [context + field!(budget)], budget
            ; mov [context + field!(running)], running
            ; vzeroupper
            ; pop r15
            ; pop r14
            ; pop r13
            ; pop r12
            ; pop rbp
            ; pop rbx
            ; ret
        );
    }

    /// Goes on only if the running lanes agree on a mask, and all its live lanes are among them.
    fn require_all_here(&mut self, awaited: Key, otherwise: DynamicLabel) {
        self.common_word(awaited.words[0], awaited.is_uniform, otherwise);
        x86!(self
            ; andn eax, running, edx
            ; test eax, [bits + bit_offset(Frame::LIVE)]
            ; jnz =>otherwise
        );
    }

    /// Goes on only if all the running lanes take the branch at `pc`. If none does, it goes to the
    /// next instruction, and if they are split the lower counter goes first.
    fn require_all_taken(&mut self, pc: usize, target: usize, taken: Mask) {
        if target == pc + 1 {
            return;
        }
        let split = self.new_label();
        self.read_mask(taken);
        x86!(self
            ; and eax, running
            ; jz =>self.labels[pc + 1]
            ; cmp eax, running
            ; jne =>split
        );
        self.cold(move |this| {
            x86!(this; =>split);
            this.split(pc, target);
        });
    }

    fn jump(&mut self, pc: usize, target: usize) {
        if target <= pc {
            let reschedule = self.way_out(Reason::JumpedBack, target, 0);
            self.require_leave_to_jump_back(target, reschedule);
        }
        x86!(self; jmp =>self.labels[target]);
    }
}
