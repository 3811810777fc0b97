//! The code round the segments: the ways in and out, the tops of basic blocks, branches, barriers
//! and calls of the sanitizer.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::body::Mask;
use super::emitter::{Emitter, Symbol};
use super::layout::{Cell, Reason, bit_offset, word_offset};
use super::slow;
use crate::frame::{Frame, Key, Slot};
use crate::program::{Program, Role};
use crate::vectors::Vectors;

impl Emitter {
    /// Emits the function that Rust calls, and the code that returns from it.
    pub fn enter_and_leave(&mut self) {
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
            ; popcnt eax, running
            ; imul rax, budget
            ; mov [context + field!(lane_steps)], rax
            ; jmp rcx

            ; =>self.leave
            ; mov [context + field!(budget)], budget
            ; mov [context + field!(running)], running
            ; popcnt ecx, running
            ; imul rcx, budget
            ; sub [context + field!(lane_steps)], rcx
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

    /// Emits the top of a basic block, which must end within the ceiling and the budget. Its end
    /// and its length are not known yet, so the test reads them from the cell that this gives.
    pub fn start_block(&mut self, first: usize) -> Cell {
        let extent = self.cells.lasting(1);
        let refused = self.way_out(Reason::Before, first, 0);
        let label = self.label_of(first);
        x86!(self; =>label);
        if self.is_full {
            let label = self.symbol(Symbol::OwnFull(first));
            x86!(self; =>label);
        } else {
            if self.vectors == Vectors::Avx512 {
                let is_full = self.symbol(Symbol::OwnFull(first));
                let is_not_full = self.symbol(Symbol::NotFull(first));
                x86!(self
                    ; cmp running, -1
                    ; je =>is_full
                    ; =>is_not_full
                );
            }
            let meets_others = self.way_to_others(first);
            x86!(self
                ; mov eax, [context + extent]
                ; cmp eax, [context + field!(ceiling)]
                ; ja =>meets_others
            );
        }
        x86!(self
            ; mov ecx, [context + extent + 4]
            ; cmp budget, rcx
            ; jb =>refused
            ; sub budget, rcx
        );
        extent
    }

    /// Stands in the version for full warps for a basic block that it does not have.
    pub fn leave_to_general_version(&mut self, first: usize) {
        let label = self.label_of(first);
        x86!(self; =>label);
        self.jump_to_general_version(first);
    }

    /// Emits what follows the last basic block, in either version.
    pub fn emit_end(&mut self) {
        let finished = self.way_out(Reason::Before, self.end, 0);
        let general = self.symbol(Symbol::General(self.end));
        let full = self.symbol(Symbol::Full(self.end));
        x86!(self
            ; =>general
            ; =>full
            ; jmp =>finished
        );
    }

    /// Hands over to the next warp, or else returns to Rust with what the running lanes ask of a
    /// barrier. The key is uniform.
    pub fn arrive(&mut self, program: &Program, pc: usize, key: Key, vote: Slot, waits: bool) {
        let is_zero = |slot: Slot| {
            program.word_roles[slot as usize] == Role::Constant
                && program.frame.word(slot).0[0] == 0
        };
        let is_plain = key.words.into_iter().all(is_zero) && vote == Frame::FALSE && waits;
        if is_plain && pc + 1 < program.routines.len() {
            self.hand_over_at_barrier(pc);
        }
        let fields = [field!(barrier.number), field!(barrier.threads)];
        for (slot, field) in key.words.into_iter().zip(fields) {
            // The warp's own copy of a constant is seldom in the host's cache.
            match program.word_roles[slot as usize] {
                Role::Constant => x86!(self; mov eax, program.frame.word(slot).0[0] as i32),
                _ => x86!(self; mov eax, [words + word_offset(slot)]),
            }
            x86!(self; mov [context + field], eax);
        }
        x86!(self
            ; mov eax, [bits + bit_offset(vote)]
            ; and eax, running
            ; mov [context + field!(barrier.votes)], eax
            ; mov DWORD [context + field!(barrier.waits)], i32::from(waits)
            ; mov rax, QWORD Reason::Arrived.pack(pc)
            ; jmp =>self.leave
        );
    }

    /// Shows the sanitizer the access at `pc`. With no mask, all the running lanes make it.
    pub fn inspect(&mut self, pc: u32, acting: Option<Mask>) {
        let passed = self.new_label();
        let interpret = self.way_to_interpreter(pc);
        x86!(self; mov edx, running);
        if let Some(acting) = acting {
            self.read_mask(acting);
            x86!(self
                ; and edx, eax
                ; jz =>passed
            );
        }
        x86!(self
            ; mov esi, pc as i32
            ; call =>self.inspection
            ; test al, al
            ; jz =>interpret
            ; =>passed
        );
    }

    /// Emits the routine that calls [`slow::inspect`]. Between segments no vector holds a value.
    pub fn emit_inspection(&mut self) {
        x86!(self
            ; =>self.inspection
            ; vzeroupper
            ; mov rdi, [context + field!(environment)]
            ; mov rax, QWORD slow::inspect as *const () as i64
            ; call rax
            ; ret
        );
    }

    /// Goes on only if the running lanes agree on a mask, and all its live lanes are among them.
    pub fn require_all_here(&mut self, awaited: Key, otherwise: DynamicLabel) {
        self.common_word(awaited.words[0], awaited.is_uniform, otherwise);
        x86!(self
            ; andn eax, running, edx
            ; test eax, [bits + bit_offset(Frame::LIVE)]
            ; jnz =>otherwise
        );
    }

    /// Goes on only if all the running lanes take the branch at `pc`. If none does, it goes to the
    /// next instruction, and if they are split the lower counter goes first.
    pub fn require_all_taken(&mut self, pc: usize, target: usize, taken: Mask) {
        if target == pc + 1 {
            return;
        }
        let split = self.new_label();
        let next = self.label_of(pc + 1);
        self.read_mask(taken);
        x86!(self
            ; and eax, running
            ; jz =>next
            ; cmp eax, running
            ; jne =>split
        );
        self.cold(move |this| {
            x86!(this; =>split);
            this.split(pc, target);
        });
    }

    pub fn jump(&mut self, pc: usize, target: usize) {
        if target <= pc {
            let reschedule = self.way_out(Reason::JumpedBack, target, 0);
            self.require_leave_to_jump_back(target, reschedule);
        }
        let label = self.label_of(target);
        x86!(self; jmp =>label);
    }
}
