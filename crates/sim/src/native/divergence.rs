//! The scheduler's rule, that the lowest program counter goes first, in generated code.
//!
//! Lanes that a branch leaves behind go on a sorted stack in the header, and are taken up or joined
//! from there. That covers all that happens below the *wall*, where the lanes stand that Rust has
//! put down. At the wall the code returns, and Rust takes over the stack.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::emitter::Emitter;
use super::layout::{Reason, Waiting, bit_offset};
use crate::frame::Frame;

const ENTRY: i32 = size_of::<Waiting>() as i32;

impl Emitter {
    /// Gives the label for running lanes that come to the basic block at `pc`, and would pass others
    /// in it or have passed them.
    pub fn way_to_others(&mut self, pc: usize) -> DynamicLabel {
        let label = self.new_label();
        self.cold(move |this| {
            x86!(this
                ; =>label
                ; mov ecx, pc as i32
                ; mov rsi, [context + field!(top)]
                ; cmp ecx, [context + rsi + field!(waiting)]
                ; jne =>this.scheduler.overtake
                ; cmp ecx, [context + field!(wall)]
                ; jae =>this.scheduler.overtake
            );
            this.take_up();
            x86!(this; or eax, running);
            this.run_instead();
            this.jump_to_general_version(pc);
        });
        label
    }

    /// Goes on after the branch at `pc`, which only the lanes in `eax` take.
    pub fn split(&mut self, pc: usize, target: usize) {
        let to_rust = self.new_label();
        let later = target.max(pc + 1);
        if later < self.end {
            x86!(self
                ; cmp DWORD [context + field!(bound)], later as i32
                ; jbe =>to_rust
            );
            if target <= pc {
                self.require_leave_to_jump_back(target, to_rust);
            }
            x86!(self
                ; mov DWORD [context + field!(has_diverged)], 1
                ; mov edx, running
                ; xor edx, eax
            );
            if target > pc {
                x86!(self; xchg eax, edx);
            }
            self.run_instead();
            x86!(self
                ; mov ecx, later as i32
                ; call =>self.scheduler.put_down
            );
            self.jump_to_general_version(target.min(pc + 1));
        }
        let leave = self.way_out(Reason::Split, pc, 0);
        x86!(self
            ; =>to_rust
            ; mov [context + field!(taken)], eax
            ; mov DWORD [context + field!(target)], target as i32
            ; jmp =>leave
        );
    }

    /// A jump back is for Rust to make if it passes lanes that wait, or if the turn is over.
    pub fn require_leave_to_jump_back(&mut self, target: usize, otherwise: DynamicLabel) {
        if !self.is_full {
            x86!(self
                ; cmp DWORD [context + field!(floor)], target as i32
                ; ja =>otherwise
            );
        }
        x86!(self
            ; cmp budget, [context + field!(turn_mark)]
            ; jbe =>otherwise
        );
    }

    /// Ends the lanes in `eax`, which exit at `pc`. There is at least one.
    pub fn exit(&mut self, pc: usize, interpret: DynamicLabel) {
        let ended = self.way_out(Reason::Ended, pc, 0);
        let all_exit = self.new_label();
        x86!(self
            ; cmp DWORD [context + field!(bound)], -1
            ; jne =>interpret
            ; xor [bits + bit_offset(Frame::LIVE)], eax
            ; xor eax, running
            ; jz =>all_exit
            ; mov DWORD [context + field!(has_diverged)], 1
        );
        self.run_instead();
        self.jump_to_general_version(pc + 1);
        x86!(self
            ; =>all_exit
            ; mov eax, [context + field!(ceiling)]
            ; cmp eax, [context + field!(wall)]
            ; jb =>self.scheduler.resume
        );
        self.hand_over_at_end(ended);
    }

    pub fn emit_scheduler(&mut self) {
        self.emit_put_down();

        // The running lanes stand before the instruction in `ecx`, and others should go first.
        let to_rust = self.new_label();
        x86!(self
            ; =>self.scheduler.overtake
            ; mov eax, [context + field!(ceiling)]
            ; cmp eax, [context + field!(wall)]
            ; jae =>to_rust
            ; cmp eax, ecx
            ; jae =>to_rust
            ; cmp ecx, [context + field!(bound)]
            ; jae =>to_rust
            ; mov edx, running
            ; call =>self.scheduler.put_down

            ; =>self.scheduler.resume
            ; mov rsi, [context + field!(top)]
            ; mov edx, [context + rsi + field!(waiting)]
        );
        self.take_up();
        self.run_instead();
        x86!(self
            ; mov rax, [context + field!(starts)]
            ; mov eax, [rax + rdx * 4]
            ; add rax, [context + field!(code)]
            ; jmp rax

            ; =>to_rust
            ; mov rax, QWORD Reason::Before.pack(0)
            ; or rax, rcx
            ; jmp =>self.leave
        );
    }

    /// Emits the routine that puts down the lanes in `edx` before the instruction in `ecx`, by one
    /// step of an insertion sort.
    fn emit_put_down(&mut self) {
        x86!(self
            ; =>self.scheduler.put_down
            ; shl rdx, 32
            ; or rdx, rcx
            ; mov rdi, [context + field!(top)]
            ; lea rsi, [rdi + ENTRY]
            ; seek:
            ; sub rsi, ENTRY
            ; cmp ecx, [context + rsi + field!(waiting)]
            ; ja <seek
            ; jne >insert
            ; or [context + rsi + field!(waiting)], rdx
            ; ret

            ; insert:
            ; add QWORD [context + field!(top)], ENTRY
            ; make_room:
            ; cmp rdi, rsi
            ; je >has_room
            ; mov rax, [context + rdi + field!(waiting)]
            ; mov [context + rdi + field!(waiting) + ENTRY], rax
            ; sub rdi, ENTRY
            ; jmp <make_room
            ; has_room:
            ; mov [context + rsi + field!(waiting) + ENTRY], rdx
        );
        self.set_ceiling(field!(ceiling));
        x86!(self; ret);
    }

    /// Pops the stack, whose size is in `rsi`, and leaves the entry's lanes in `eax`.
    fn take_up(&mut self) {
        x86!(self
            ; mov eax, [context + rsi + field!(waiting) + 4]
            ; sub rsi, ENTRY
            ; mov [context + field!(top)], rsi
            ; mov ecx, [context + rsi + field!(waiting)]
        );
        self.set_ceiling(field!(wall));
    }

    /// Makes the ceiling the lesser of `ecx` and a field of the header.
    fn set_ceiling(&mut self, field: i32) {
        x86!(self
            ; cmp ecx, [context + field]
            ; cmova ecx, [context + field]
            ; mov [context + field!(ceiling)], ecx
        );
    }

    /// Makes the lanes in `eax` the running ones. It overwrites `rax` and `rcx`.
    fn run_instead(&mut self) {
        x86!(self
            ; popcnt ecx, running
            ; mov running, eax
            ; popcnt eax, eax
            ; sub rax, rcx
            ; imul rax, budget
            ; add [context + field!(lane_steps)], rax
        );
    }
}
