//! Atomic updates of 4 or 8 bytes, as a loop over the lanes that take part, or where no other host
//! thread can interfere, by gathering and scattering.
//!
//! Where another host thread may reach the memory, an update is a loop round a compare-and-swap.
//! What each lane found goes to the group's cells.
//!
//! In the loop, `edx` has the lanes that are left, `ebx` the current one, and `r8` its address.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::access::{OFFSETS, SPARE, Site};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::registers::{Half, SCRATCH_MASK};
use super::scalar;
use super::state::Avx512;
use crate::graph::Value;
use crate::native::layout::{Cell, WORD};
use crate::native::plan::{Batch, Op};

/// A gather and a scatter cost about as much as the updates of this many lanes.
const MIN_LANES_AT_ONCE: i32 = 4;

impl Avx512<'_> {
    pub(super) fn update(&mut self, batch: &Batch) {
        let cells = batch.group.members[0].cells;
        let is_pair = batch.group.bytes == 8;
        // The lanes' code uses all the registers.
        self.spill_all();
        let site = self.start_update(batch, cells + WORD * batch.group.words_per_member() as i32);
        let next_half = self.new_label();
        let is_on_integers = scalar::is_on_integers(&batch.update);
        if !is_on_integers {
            self.update_in_vectors(&site, &batch.update, next_half);
        }
        let next = self.start_lane();
        let again = self.new_label();
        let stored = self.new_label();
        if is_pair {
            x86!(self; mov rax, [r8]);
        } else {
            x86!(self; mov eax, [r8]);
        }
        x86!(self
            ; =>again
            ; mov rcx, rax
        );
        self.keep_found(&site);
        if is_on_integers {
            self.compute_in_general_registers(&batch.update, cells);
        } else {
            Avx512::new(self, None).operations(&batch.update);
        }
        if is_pair {
            self.join_high_word();
        }
        if site.group.is_exposed() {
            let is_contended = self.new_label();
            x86!(self
                ; cmp DWORD [context + site.group.cache + cached!(is_contended)], 0
                ; jne =>is_contended
            );
            self.out_of_line(move |this| {
                // An update that changes nothing is as good as its load.
                x86!(this
                    ; =>is_contended
                    ; cmp rcx, rax
                    ; je =>stored
                );
                if is_pair {
                    x86!(this; lock cmpxchg [r8], rcx);
                } else {
                    x86!(this; lock cmpxchg [r8], ecx);
                }
                x86!(this
                    ; jne =>again
                    ; jmp =>stored
                );
            });
        }
        if is_pair {
            x86!(self; mov [r8], rcx);
        } else {
            x86!(self; mov [r8], ecx);
        }
        x86!(self
            ; =>stored
            ; blsr edx, edx
            ; jnz =>next
        );
        if !is_on_integers {
            x86!(self
                ; mov edx, r10d
                ; test edx, edx
                ; jnz =>next_half
            );
        }
        x86!(self; =>site.done);
        self.registers.forget_all();
    }

    /// Emits the rounds in which lanes of one half that have different addresses act at once. Of
    /// those that share an address, the lowest goes first. When too few could act, it leaves the
    /// rest of the half in `edx` for the loop over lanes, and the later half in `r10d`.
    fn update_in_vectors(&mut self, site: &Site, ops: &[Op], next_half: DynamicLabel) {
        let one_by_one = self.new_label();
        let next_round = self.new_label();
        x86!(self
            ; xor r10d, r10d
            ; cmp DWORD [context + site.group.cache + cached!(is_contended)], 0
            ; jne =>one_by_one
            ; =>next_half
            ; tzcnt ebx, edx
            ; and ebx, 16
            ; mov eax, 0xffff
            ; shlx eax, eax, ebx
            ; andn r10d, eax, edx
            ; and edx, eax
            ; =>next_round
            ; popcnt eax, edx
            ; cmp eax, MIN_LANES_AT_ONCE
            ; jb =>one_by_one
            ; shrx r9d, edx, ebx
        );
        let [offsets, conflicts] = OFFSETS;
        self.emit(copy(offsets, Memory(from_current_lane(field!(base)))));
        self.emit(unary(VPCONFLICTD, conflicts, Register(offsets)));
        self.emit(unary(BROADCAST_GENERAL, SPARE, Register(R9)));
        self.emit(binary(VPTESTNMD, SCRATCH_MASK, conflicts, Register(SPARE)));
        self.on_mask(GENERAL_OF_MASK, RAX, Register(SCRATCH_MASK));
        x86!(self
            ; and r9d, eax
            ; popcnt eax, r9d
            ; cmp eax, MIN_LANES_AT_ONCE
            ; jb =>one_by_one
        );
        for word in site.group.words() {
            let found = Memory(from_current_lane(word.cell));
            let from = Memory(Address::at(R11, word.distance).plus(offsets, 1));
            self.on_mask(MASK_OF_GENERAL, SCRATCH_MASK, Register(R9));
            self.emit(copy(SPARE, found));
            self.emit(unary(VPGATHERDD, SPARE, from).only_in(SCRATCH_MASK));
            self.emit(unary(STORE, SPARE, found));
        }
        let mut in_half = Avx512::new(self, None);
        in_half.updates_half = true;
        in_half.operations(ops);
        x86!(self
            ; shlx r9d, r9d, ebx
            ; xor edx, r9d
            ; jnz =>next_round
            ; mov edx, r10d
            ; test edx, edx
            ; jnz =>next_half
            ; jmp =>site.done
            ; =>one_by_one
        );
    }

    /// Stores what the lanes of a half that are in `r9d` have computed.
    pub(super) fn store_in_half(&mut self, words: &[Value]) {
        let offsets = OFFSETS[0];
        for (distance, &word) in (0..).step_by(4).zip(words) {
            let vector = self.vector(word, Half::Low);
            let to = Memory(Address::at(R11, distance).plus(offsets, 1));
            self.emit(copy(offsets, Memory(from_current_lane(field!(base)))));
            self.on_mask(MASK_OF_GENERAL, SCRATCH_MASK, Register(R9));
            self.emit(unary(VPSCATTERDD, vector, to).only_in(SCRATCH_MASK));
        }
    }

    /// Puts in `ecx` and `r9d` what one lane's update has computed.
    pub(super) fn propose(&mut self, words: &[Value]) {
        for (&word, general) in words.iter().zip([RCX, R9]) {
            let vector = self.vector(word, Half::Low);
            self.emit(unary(VMOVD, vector, Register(general)).on_128_bits());
        }
    }

    /// Puts the batch's data in the cells from `first` on, makes the check, and readies the loop.
    pub(super) fn start_update(&mut self, batch: &Batch, first: Cell) -> Site {
        for (cell, &word) in (first..).step_by(WORD as usize).zip(&batch.data) {
            let vectors = self.vectors(word);
            self.put_aside(vectors, cell);
        }
        let site = self.site(batch);
        self.check(&site, |_, _| unreachable!("no update is local"));
        self.put_aside(OFFSETS, field!(base));
        self.on_mask(GENERAL_OF_MASK, RDX, Register(site.masks[0]));
        site
    }

    /// Emits the top of the loop, and gives its label.
    pub(super) fn start_lane(&mut self) -> DynamicLabel {
        let next = self.new_label();
        x86!(self
            ; =>next
            ; tzcnt ebx, edx
            ; mov r8d, [context + rbx * 4 + field!(base)]
            ; add r8, r11
        );
        next
    }

    /// Puts `r9d` above `ecx`.
    pub(super) fn join_high_word(&mut self) {
        x86!(self
            ; shl r9, 32
            ; or rcx, r9
        );
    }

    /// Moves what the lane found from `rcx` to its cells.
    pub(super) fn keep_found(&mut self, site: &Site) {
        let cells = site.group.members[0].cells;
        x86!(self; mov [context + rbx * 4 + cells], ecx);
        if site.group.bytes == 8 {
            x86!(self
                ; shr rcx, 32
                ; mov [context + rbx * 4 + cells + WORD], ecx
            );
        }
    }
}
