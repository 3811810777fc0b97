//! Software prefetching for scattered loads from global memory. A warp's instructions are so long
//! that the host sees few of its misses at once, and does not look as far ahead as in scalar code.
//!
//! Each method comes after a load has found the first offset of each half, and changes no result.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::LANES;

use super::access::{OFFSETS, Site, WINDOW};
use super::evex::Operand::Register;
use super::evex::*;
use super::state::Avx512;

/// The bytes within which the lanes of a half count as walking one stretch of memory.
const STRETCH: i32 = 2048;
/// How many bytes of indices ahead of their load the prefetching stays.
const MAX_LEAD: i32 = 2048;

impl Avx512<'_> {
    /// Lanes that each walk a short row of one stretch of memory leave the next stretch to the next
    /// warp. So each such load prefetches another line of that.
    pub(super) fn prefetch_next_stretch(&mut self, site: &Site) {
        let are_far_apart = self.new_label();
        let outside = self.constant(!(STRETCH as u32 - 1));
        let gathers = site.group.cache + cached!(gathers);
        self.emit(binary(VPTESTMD, 0, WINDOW[0], outside));
        self.on_mask(KORTESTW, 0, Register(0));
        x86!(self
            ; jnz =>are_far_apart
            ; cmp eax, ecx
            ; cmovb eax, ecx
            ; mov rdx, [context + gathers]
            ; add rdx, 64
            ; and edx, STRETCH - 1
            ; mov [context + gathers], rdx
            ; add rdx, rax
            ; prefetcht0 [r11 + rdx + STRETCH / 2]
            ; =>are_far_apart
        );
    }

    /// Notes how far a load of indices has got. It keeps `rax` and `rcx`.
    pub(super) fn leave_trail(&mut self, site: &Site) {
        let Some(trail) = site.trail else { return };
        x86!(self
            ; mov edx, eax
            ; cmp edx, ecx
            ; cmovb edx, ecx
            ; add rdx, r11
            ; mov [context + trail + trailed!(position)], rdx
            ; mov edx, [context + site.group.cache + cached!(limit)]
            ; add rdx, r11
            ; mov [context + trail + trailed!(last)], rdx
        );
    }

    /// Indirect prefetching: for `table[indices[i]]`, it reads a warp's worth of the indices that
    /// are yet to come, and prefetches their elements. The first and the last lane show whether the
    /// load has that shape, and where the table is.
    pub(super) fn prefetch_by_indices(&mut self, site: &Site) {
        let Some((indices, vectors)) = site.indices else {
            return;
        };
        let trail = indices.trail;
        let stride = indices.bytes as i32;
        let scale = site.group.bytes.ilog2() as i8;
        let skip = self.new_label();
        let restart = self.new_label();
        let next = self.new_label();
        x86!(self
            ; mov rsi, [context + trail + trailed!(cursor)]
            ; mov rdx, [context + trail + trailed!(position)]
            // The cursor is never before the position, and so never before the region.
            ; mov rax, rsi
            ; sub rax, rdx
            ; cmp rax, 2 * MAX_LEAD
            ; ja =>restart
            ; cmp rax, MAX_LEAD
            ; ja =>skip
            // Slack follows the region, and has room for a warp's indices.
            ; cmp rsi, [context + trail + trailed!(last)]
            ; jae =>skip
        );
        self.put_aside(OFFSETS, field!(base));
        self.put_aside(vectors, field!(staging));
        self.on_mask(GENERAL_OF_MASK, RDX, Register(site.masks[0]));
        x86!(self
            ; bsf eax, edx
            ; bsr ecx, edx
        );
        for (lane, origin) in [(RAX, RDX), (RCX, R9)] {
            x86!(self
                ; mov Rd(origin), [context + Rq(lane) * 4 + field!(base)]
                ; mov Rd(lane), [context + Rq(lane) * 4 + field!(staging)]
                ; shl Rq(lane), scale
                ; sub Rq(origin), Rq(lane)
            );
        }
        x86!(self
            ; cmp rdx, r9
            ; jne =>skip
            ; add rdx, r11
            ; lea rcx, [rsi + LANES as i32 * stride]
            ; mov [context + trail + trailed!(cursor)], rcx
            ; prefetcht0 [rsi + MAX_LEAD / 2]
            ; prefetcht0 [rsi + MAX_LEAD / 2 + 64]
            ; =>next
        );
        for at in (0..8 * stride).step_by(stride as usize) {
            x86!(self
                ; mov eax, [rsi + at]
                ; shl rax, scale
                ; prefetcht0 [rdx + rax]
            );
        }
        x86!(self
            ; add rsi, 8 * stride
            ; cmp rsi, rcx
            ; jne =>next
            ; jmp =>skip
            ; =>restart
            ; add rdx, MAX_LEAD / 4
            ; mov [context + trail + trailed!(cursor)], rdx
            ; =>skip
        );
    }
}
