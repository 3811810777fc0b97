//! Routines that make a scattered access with one plain load or store for each lane. Plain loads
//! overlap better than those of a gather, and no scatter takes elements of 1, 2 or 16 bytes.
//!
//! Each takes the address in `rsi`, and the lanes' offsets from there in the header's `base`.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::LANES;

use super::access::{SPARE, WINDOW};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::mover::Mover;
use super::registers::{Half, Vector};
use super::state::Avx512;
use crate::native::layout::Cell;

impl Avx512<'_> {
    /// Calls a routine, which is emitted when it is first needed.
    pub(super) fn call_mover(&mut self, mover: Mover) {
        let known = self.movers.iter().find(|(known, _)| *known == mover);
        let label = match known {
            Some(&(_, label)) => label,
            None => {
                let label = self.new_label();
                self.movers.push((mover, label));
                self.out_of_line(move |this| {
                    x86!(this; =>label);
                    this.emit_mover(mover);
                    x86!(this; ret);
                });
                label
            }
        };
        x86!(self; call =>label);
    }

    fn emit_mover(&mut self, mover: Mover) {
        match mover {
            Mover::GatherWords => self.gather_words(),
            Mover::GatherPairs(half) => self.gather_pairs(half),
            Mover::GatherRows(half) => self.gather_rows(half, |lane| (lane / 4, lane % 4)),
            Mover::GatherQuads(half) => {
                self.gather_rows(half, |lane| (lane % 4, lane / 4));
                self.transpose_window();
            }
            Mover::ScatterQuads(half) => self.scatter_quads(half),
            Mover::ScatterStaged(bytes) => self.scatter_staged(bytes),
        }
    }

    fn gather_words(&mut self) {
        for half in Half::BOTH {
            let to = WINDOW[half as usize];
            for lane in 0..LANES / 2 {
                let part = if lane < 4 { to } else { SPARE };
                let from = self.address_of(half, lane);
                let load = match lane % 4 {
                    0 => unary(LOAD_WORD, part, from),
                    place => binary(VPINSRD, part, part, from).with(place as u8),
                };
                self.emit(load.on_128_bits());
                if part == SPARE && lane % 4 == 3 {
                    self.emit(binary(VINSERTI32X4, to, to, Register(part)).with(lane as u8 / 4));
                }
            }
        }
    }

    fn gather_pairs(&mut self, half: Half) {
        for lane in 0..LANES / 2 {
            let to = WINDOW[lane / 8];
            let quarter = lane as u8 / 2 % 4;
            let part = if quarter == 0 { to } else { SPARE };
            let from = self.address_of(half, lane);
            if lane % 2 == 0 {
                self.emit(unary(LOAD_PAIR, part, from).on_128_bits());
                continue;
            }
            self.emit(binary(VMOVHPS, part, part, from).on_128_bits());
            if part == SPARE {
                self.emit(binary(VINSERTI32X4, to, to, Register(part)).with(quarter));
            }
        }
    }

    /// `place` gives the vector of the window that a lane's bytes go to, and the quarter of it.
    fn gather_rows(&mut self, half: Half, place: fn(usize) -> (usize, usize)) {
        for lane in 0..LANES / 2 {
            let (vector, quarter) = place(lane);
            let to = WINDOW[vector];
            let from = self.address_of(half, lane);
            self.emit(match quarter {
                0 => copy(to, from).on_128_bits(),
                _ => binary(VINSERTI32X4, to, to, from).with(quarter as u8),
            });
        }
    }

    fn scatter_quads(&mut self, half: Half) {
        self.transpose_window();
        for lane in 0..LANES / 2 {
            let from = WINDOW[lane % 4];
            let to = self.address_of(half, lane);
            self.emit(match lane / 4 {
                0 => unary(STORE, from, to).on_128_bits(),
                quarter => unary(VEXTRACTI32X4, from, to).with(quarter as u8),
            });
        }
    }

    /// The lanes must be asked for in order.
    fn address_of(&mut self, half: Half, lane: usize) -> Operand {
        self.next_word(RAX, R9, field!(base) + half.offset(), lane);
        Memory(Address::at(RSI, 0).plus(RAX, 1))
    }

    /// Puts in a general register a lane's word of those that have been put aside in a cell. The
    /// lanes must be asked for in order, and `spare` be left alone between them.
    ///
    /// It loads two at a time, since loads of what has just been stored are half as quick as others.
    pub(super) fn next_word(&mut self, to: u8, spare: u8, cell: Cell, lane: usize) {
        if lane.is_multiple_of(2) {
            x86!(self
                ; mov Rq(spare), [context + cell + 4 * lane as i32]
                ; mov Rd(to), Rd(spare)
            );
        } else {
            x86!(self
                ; shr Rq(spare), 32
                ; mov Rd(to), Rd(spare)
            );
        }
    }

    /// In each quarter of the window's vectors, transposes the four words of the four.
    fn transpose_window(&mut self) {
        let [a, b, c, d] = WINDOW;
        let steps: [(Opcode, Vector, Vector, Vector); 8] = [
            (VPUNPCKLDQ, SPARE, a, b),
            (VPUNPCKHDQ, b, a, b),
            (VPUNPCKLDQ, a, c, d),
            (VPUNPCKHDQ, d, c, d),
            (VPUNPCKLQDQ, c, b, d),
            (VPUNPCKHQDQ, d, b, d),
            (VPUNPCKHQDQ, b, SPARE, a),
            (VPUNPCKLQDQ, a, SPARE, a),
        ];
        for (opcode, to, x, y) in steps {
            self.emit(binary(opcode, to, x, Register(y)));
        }
    }

    fn scatter_staged(&mut self, bytes: u32) {
        let next = self.new_label();
        if bytes < 4 {
            x86!(self
                ; cmp edx, -1
                ; jne =>next
            );
            for lane in 0..LANES {
                self.next_word(RAX, R9, field!(base), lane);
                self.next_word(RCX, RDI, field!(staging), lane);
                self.store_narrow(bytes);
            }
            x86!(self; ret);
        }
        x86!(self
            ; =>next
            ; tzcnt edi, edx
            ; mov eax, [context + rdi * 4 + field!(base)]
        );
        if bytes < 4 {
            x86!(self; mov ecx, [context + rdi * 4 + field!(staging)]);
            self.store_narrow(bytes);
        } else {
            let from = Address::at(CONTEXT, field!(staging)).plus(RDI, 8);
            let to = Address::at(RSI, 0).plus(RAX, 1);
            x86!(self; add edi, edi);
            self.emit(copy(SPARE, Memory(from)).on_128_bits());
            self.emit(unary(STORE, SPARE, Memory(to)).on_128_bits());
        }
        x86!(self
            ; blsr edx, edx
            ; jnz =>next
        );
    }

    fn store_narrow(&mut self, bytes: u32) {
        match bytes {
            1 => x86!(self; mov [rsi + rax], cl),
            _ => x86!(self; mov [rsi + rax], cx),
        }
    }
}
