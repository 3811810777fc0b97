//! The code that hands over from one warp to the next in a [relay](crate::lockstep).
//!
//! The header has a *leg* for each warp. When all the lanes that a leg began with have ended, or
//! have come to the plain barrier, its state is put down and the next one's is taken up.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::emitter::Emitter;
use super::layout::{Leg, Reason};

impl Emitter {
    /// Hands over after the plain barrier at `pc`. It goes on instead if there is no relay, or if
    /// some of the leg's lanes are not here.
    pub fn hand_over_at_barrier(&mut self, pc: usize) {
        let is_apart = self.new_label();
        let next = self.label_of(pc + 1);
        x86!(self
            ; mov rdi, [context + field!(leg)]
            ; cmp running, [context + rdi + of_leg!(lanes)]
            ; jne =>is_apart
            ; lea rax, [=>next]
            ; mov [context + rdi + of_leg!(resume)], rax
            ; mov DWORD [context + rdi + of_leg!(pc)], pc as i32 + 1
            ; jmp =>self.next_leg
            ; =>is_apart
        );
    }

    /// Hands over once the last lanes have exited, or with no relay goes to the label.
    pub fn hand_over_at_end(&mut self, otherwise: DynamicLabel) {
        x86!(self
            ; mov rdi, [context + field!(leg)]
            ; cmp rdi, Leg::NONE as i32
            ; je =>otherwise
            ; mov DWORD [context + rdi + of_leg!(pc)], Leg::ENDED as i32
            ; mov QWORD [context + field!(relay_steps)], 0
            ; jmp =>self.next_leg
        );
    }

    /// Emits the routine that goes on from the leg whose offset is in `rdi`.
    pub fn emit_next_leg(&mut self) {
        let take_up = self.new_label();
        let is_over = self.new_label();
        x86!(self
            ; =>self.next_leg
            ; mov rax, budget
            ; sub rax, [context + rdi + of_leg!(budget)]
            ; add rax, [context + field!(relay_steps)]
            ; mov [context + field!(relay_steps)], rax
            ; mov [context + rdi + of_leg!(budget)], budget
            ; mov ecx, [context + field!(has_diverged)]
            ; mov [context + rdi + of_leg!(has_diverged)], ecx
            ; add rdi, size_of::<Leg>() as i32
            ; cmp DWORD [context + rdi + of_leg!(lanes)], 0
            ; jne =>take_up
            ; test rax, rax
            ; jle =>is_over
            ; xor edi, edi
            ; mov QWORD [context + field!(has_passed)], 1

            ; =>take_up
            ; mov [context + field!(leg)], rdi
            ; popcnt ecx, running
            ; imul rcx, budget
            ; mov running, [context + rdi + of_leg!(lanes)]
            ; mov budget, [context + rdi + of_leg!(budget)]
            ; popcnt eax, running
            ; imul rax, budget
            ; sub rax, rcx
            ; add [context + field!(lane_steps)], rax
            ; mov words, [context + rdi + of_leg!(words)]
            ; mov bits, [context + rdi + of_leg!(bits)]
            ; mov rax, [context + rdi + of_leg!(local)]
            ; mov [context + field!(local)], rax
            ; mov eax, [context + rdi + of_leg!(has_diverged)]
            ; mov [context + field!(has_diverged)], eax
            ; xor eax, eax
            ; mov rcx, budget
            ; sub rcx, [context + field!(turn)]
            ; cmovb rcx, rax
            ; mov [context + field!(turn_mark)], rcx
            ; jmp QWORD [context + rdi + of_leg!(resume)]

            ; =>is_over
            ; mov [context + field!(leg)], rdi
            ; mov rax, QWORD Reason::RoundOver.pack(0)
            ; jmp =>self.leave
        );
    }
}
