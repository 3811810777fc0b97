//! Atomic additions of 4 or 8 bytes. In general they are a loop over the lanes, as the updates of
//! `updates.rs` are. Words whose old values nothing reads have shorter ways.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::LANES;

use super::access::{DERIVED, FIRSTS, SPARE, Site};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::registers::Half;
use super::state::Avx512;
use crate::graph::Value;
use crate::native::layout::WORD;
use crate::native::plan::Batch;

#[derive(Clone, Copy, PartialEq)]
enum Addition {
    /// Nothing reads what was in memory.
    Plain,
    Fetching,
    Locked,
}

impl Avx512<'_> {
    pub(super) fn fetch_add(&mut self, batch: &Batch) {
        let site = self.start_update(batch, batch.group.members[0].cells);
        let is_count = site.group.bytes == 4 && !batch.is_fetched;
        if is_count {
            self.add_once_if_alike(&site);
        }
        if site.group.is_exposed() {
            let is_contended = self.new_label();
            x86!(self
                ; cmp DWORD [context + site.group.cache + cached!(is_contended)], 0
                ; jne =>is_contended
            );
            let site = site.clone();
            self.out_of_line(move |this| {
                x86!(this; =>is_contended);
                if is_count {
                    this.swap_if_consecutive(&site);
                }
                this.add_in_each_lane(&site, Addition::Locked);
                x86!(this; jmp =>site.done);
            });
        }
        let addition = if batch.is_fetched {
            Addition::Fetching
        } else {
            Addition::Plain
        };
        if is_count {
            if site.group.is_exposed() {
                self.add_if_consecutive(&site);
            }
            self.count_in_all_lanes(&site, batch.data[0]);
        }
        self.add_in_each_lane(&site, addition);
        x86!(self; =>site.done);
    }

    /// Finishes an addition to words by adding the lanes' sum, if they all have one address.
    fn add_once_if_alike(&mut self, site: &Site) {
        let may_differ = self.new_label();
        let is_contended = self.new_label();
        self.require_one_offset(site, may_differ);
        let cells = site.group.members[0].cells;
        let [sum, other] = DERIVED;
        for half in Half::BOTH {
            let addends = copy(DERIVED[half as usize], in_context(cells + half.offset()));
            self.emit(addends.zero_outside(site.masks[half as usize]));
        }
        self.emit(binary(VPADDD, sum, sum, Register(other)));
        for distance in [8, 4, 2, 1] {
            self.emit(binary(VALIGND, other, sum, Register(sum)).with(distance));
            self.emit(binary(VPADDD, sum, sum, Register(other)));
        }
        self.emit(unary(VMOVD, sum, Register(RCX)).on_128_bits());
        x86!(self
            ; cmp DWORD [context + site.group.cache + cached!(is_contended)], 0
            ; jne =>is_contended
            ; add [r11 + rax], ecx
            ; jmp =>site.done
            ; =>is_contended
            ; lock add [r11 + rax], ecx
            ; jmp =>site.done
            ; =>may_differ
        );
    }

    /// Finishes an addition to words that lie side by side, and that no other thread uses.
    fn add_if_consecutive(&mut self, site: &Site) {
        let is_scattered = self.new_label();
        self.require_consecutive(site, is_scattered);
        for half in Half::BOTH {
            let mask = site.masks[half as usize];
            let words = Memory(Address::at(R11, 0).plus(FIRSTS[half as usize], 1));
            let addends = in_context(site.group.members[0].cells + half.offset());
            self.emit(copy(SPARE, words).zero_outside(mask));
            self.emit(binary(VPADDD, SPARE, SPARE, addends));
            self.emit(unary(STORE, SPARE, words).only_in(mask));
        }
        x86!(self
            ; jmp =>site.done
            ; =>is_scattered
        );
    }

    /// Finishes an addition to words that lie side by side from a multiple of 16, and that other
    /// threads may use. A compare-and-swap of four costs little more than a locked addition of one.
    fn swap_if_consecutive(&mut self, site: &Site) {
        let is_scattered = self.new_label();
        let next = self.new_label();
        let again = self.new_label();
        self.require_consecutive(site, is_scattered);
        // The halves must follow each other, unless one has no lanes.
        x86!(self
            ; sub rcx, 64
            ; test dx, dx
            ; cmovz rax, rcx
            ; test edx, !0xffff
            ; cmovz rcx, rax
            ; cmp rax, rcx
            ; jne =>is_scattered
            ; lea r8, [r11 + rax]
            ; test r8b, 15
            ; jnz =>is_scattered
            ; mov r10d, edx
        );
        let addends = field!(staging);
        for half in Half::BOTH {
            let own = in_context(site.group.members[0].cells + half.offset());
            self.emit(copy(SPARE, own).zero_outside(site.masks[half as usize]));
            self.emit(unary(STORE, SPARE, in_context(addends + half.offset())));
        }
        // `r10d` has the lanes that are left, and `rdi` the offset of the current four.
        x86!(self
            ; =>next
            ; tzcnt edi, r10d
            ; and edi, !3
            ; mov eax, 15
            ; shlx eax, eax, edi
            ; andn r10d, eax, r10d
            ; shl edi, 2
            ; mov rax, [r8 + rdi]
            ; mov rdx, [r8 + rdi + 8]
            ; =>again
        );
        for (old, new, at) in [(RAX, RBX, addends), (RDX, RCX, addends + 8)] {
            x86!(self
                ; mov Rd(new), Rd(old)
                ; add Rd(new), [context + rdi + at]
                ; mov rsi, Rq(old)
                ; shr rsi, 32
                ; add esi, [context + rdi + at + 4]
                ; shl rsi, 32
                ; or Rq(new), rsi
            );
        }
        x86!(self
            ; lock cmpxchg16b [r8 + rdi]
            ; jne =>again
            ; test r10d, r10d
            ; jnz =>next
            ; jmp =>site.done
            ; =>is_scattered
        );
    }

    /// Finishes an addition to words with no loop, if all the lanes take part.
    fn count_in_all_lanes(&mut self, site: &Site, addend: Value) {
        let cells = site.group.members[0].cells;
        let is_partial = self.new_label();
        x86!(self
            ; cmp edx, -1
            ; jne =>is_partial
        );
        for lane in 0..LANES {
            self.next_word(RAX, R9, field!(base), lane);
            if let Value::Constant(addend) = addend {
                x86!(self; add DWORD [r11 + rax], addend as i32);
            } else {
                self.next_word(RCX, RDI, cells, lane);
                x86!(self; add [r11 + rax], ecx);
            }
        }
        x86!(self
            ; jmp =>site.done
            ; =>is_partial
        );
    }

    fn add_in_each_lane(&mut self, site: &Site, addition: Addition) {
        let cells = site.group.members[0].cells;
        let is_pair = site.group.bytes == 8;
        let next = self.start_lane();
        x86!(self; mov ecx, [context + rbx * 4 + cells]);
        if is_pair {
            x86!(self; mov r9d, [context + rbx * 4 + cells + WORD]);
            self.join_high_word();
        }
        match (addition, is_pair) {
            (Addition::Plain, false) => x86!(self; add [r8], ecx),
            (Addition::Plain, true) => x86!(self; add [r8], rcx),
            (Addition::Fetching, false) => x86!(self; xadd [r8], ecx),
            (Addition::Fetching, true) => x86!(self; xadd [r8], rcx),
            (Addition::Locked, false) => x86!(self; lock xadd [r8], ecx),
            (Addition::Locked, true) => x86!(self; lock xadd [r8], rcx),
        }
        if addition != Addition::Plain {
            self.keep_found(site);
        }
        x86!(self
            ; blsr edx, edx
            ; jnz =>next
        );
    }
}
