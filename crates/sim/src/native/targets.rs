//! Jumps to an offset that the running lanes compute alike, such as a return.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::emitter::Emitter;
use super::layout::{CELL, Reason, word_offset};
use crate::frame::{Key, Slot};
use crate::program::Program;

/// A table from the offsets in the code to the indices of its instructions.
pub struct Targets {
    /// Every offset is a multiple of two to this power.
    shift: u32,
    /// Where no instruction starts, it has all ones.
    indices: Box<[u32]>,
}

impl Targets {
    pub fn new(program: &Program) -> Targets {
        let offsets = &program.offsets;
        let shift = offsets
            .iter()
            .fold(16, |all, offset| all | offset)
            .trailing_zeros();
        let count = offsets.last().map_or(0, |last| (last >> shift) + 1);
        let mut indices = vec![u32::MAX; count as usize].into_boxed_slice();
        for (index, offset) in (0..).zip(offsets) {
            indices[(offset >> shift) as usize] = index;
        }
        Targets { shift, indices }
    }
}

impl Emitter {
    /// Makes the jump at `pc`, whose target is in the frame. It is left to the interpreter unless
    /// all the running lanes go to one basic block. The code must not outlive the table.
    pub fn jump_anywhere(
        &mut self,
        pc: usize,
        key: Key,
        targets: &Targets,
        interpret: DynamicLabel,
    ) {
        let [low, high] = key.words;
        self.common_word(high, key.is_uniform, interpret);
        x86!(self
            ; test edx, edx
            ; jnz =>interpret
        );
        self.common_word(low, key.is_uniform, interpret);
        let goes_on = self.new_label();
        let reschedule = self.new_label();
        x86!(self
            ; ror edx, targets.shift as i8
            ; cmp edx, targets.indices.len() as i32
            ; jae =>interpret
            ; mov rax, QWORD targets.indices.as_ptr().expose_provenance() as i64
            ; mov ecx, [rax + rdx * 4]
            ; cmp ecx, -1
            ; je =>interpret
            ; mov rax, [context + field!(starts)]
            ; mov eax, [rax + rcx * 4]
            ; test eax, eax
            ; jz =>interpret
            ; cmp ecx, pc as i32
            ; ja =>goes_on
            ; cmp [context + field!(floor)], ecx
            ; ja =>reschedule
            ; cmp budget, [context + field!(turn_mark)]
            ; jbe =>reschedule
            ; =>goes_on
            ; add rax, [context + field!(code)]
            ; jmp rax

            ; =>reschedule
            ; mov rax, QWORD Reason::JumpedBack.pack(0)
            ; or rax, rcx
            ; jmp =>self.leave
        );
    }

    /// Puts in `edx` the word that the running lanes have in a slot, or goes to the label if they
    /// do not agree.
    pub fn common_word(&mut self, slot: Slot, is_uniform: bool, otherwise: DynamicLabel) {
        let at = word_offset(slot);
        x86!(self
            ; tzcnt ecx, running
            ; mov edx, [words + rcx * 4 + at]
        );
        if is_uniform {
            return;
        }
        // `ecx` collects the lanes that have the same word as the lowest running one.
        x86!(self
            ; vpbroadcastd ymm0, [words + rcx * 4 + at]
            ; xor ecx, ecx
        );
        for quarter in (0..4).rev() {
            let part = at + quarter * CELL;
            x86!(self; vpcmpeqd ymm1, ymm0, [words + part]);
            self.signs_to_eax(1);
            x86!(self
                ; shl ecx, 8
                ; or ecx, eax
            );
        }
        x86!(self
            ; andn eax, ecx, running
            ; jnz =>otherwise
        );
    }
}
