//! The bounds check of a group of accesses, for eight lanes at once.
//!
//! The check holds all the lanes to the region in the group's inline cache, or else calls the slow
//! path. After it, `r11` points at the region, and each lane has an offset from there.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use sassure_lang::ir::Space;

use crate::graph::Value;
use crate::memory::LOCAL_ROW;
use crate::native::emitter::Emitter;
use crate::native::group::Group;
use crate::native::layout::{CELL, Cell, WORD};
use crate::native::plan::Batch;
use crate::native::registers::{Place, REGISTER_COUNT, Register};
use crate::native::slow;

/// The general registers that can hold the eight lanes' offsets: `rax`, `rcx`, `rdx`, `rsi`, `rdi`
/// and `r8` to `r10`.
pub const OFFSETS: [u8; 8] = [0, 1, 2, 6, 7, 8, 9, 10];
/// The offsets of eight consecutive words.
pub const CONSECUTIVE: [u32; 8] = [0, 4, 8, 12, 16, 20, 24, 28];

/// What a check that has passed leaves in registers.
#[derive(Clone, Copy)]
pub struct Checked {
    /// Each lane's offset from `r11`. It is zero in a lane that takes no part.
    pub offsets: Register,
    /// The lanes that take part.
    pub mask: Register,
    pub spares: [Register; 4],
    /// The end of the access, where the slow path comes back.
    pub done: DynamicLabel,
}

impl Emitter {
    /// Emits the check of a batch, whose group will have the next index.
    pub fn check(&mut self, batch: &Batch, group: &Group) -> Checked {
        let low = self.register(batch.base[0]);
        let high = self.place(batch.base[1]);
        let mask = self.register(batch.mask);
        let checked = Checked {
            offsets: self.spare(),
            mask,
            spares: std::array::from_fn(|_| self.spare()),
            done: self.new_label(),
        };
        let Checked {
            offsets,
            spares: [wrong, other, ..],
            ..
        } = checked;
        let cache = group.cache;
        let missed = self.new_label();

        // An offset is right if aligning it and capping it at the limit leave it as it is.
        let aligned = self.cells.constant(!(group.bytes - 1));
        x86!(self
            ; mov r11, [context + cache + cached!(host)]
            ; test r11, r11
            ; jz =>missed
            ; vpsubd Ry(offsets), Ry(low), [context + cache + cached!(low)]
            ; vpand Ry(offsets), Ry(offsets), Ry(mask)
            ; vpand Ry(wrong), Ry(offsets), [context + aligned]
            ; vpminud Ry(wrong), Ry(wrong), [context + cache + cached!(limit)]
            ; vpxor Ry(wrong), Ry(wrong), Ry(offsets)
        );
        if !matches!(batch.base[1], Value::Constant(_)) {
            vector!(self, vmovdqa, other; high);
            x86!(self
                ; vpxor Ry(other), Ry(other), [context + cache + cached!(high)]
                ; vpor Ry(wrong), Ry(wrong), Ry(other)
            );
        }
        x86!(self
            ; vptest Ry(wrong), Ry(mask)
            ; jnz =>missed
        );
        if group.space == Space::Local {
            self.interleave_offsets(offsets, other);
        }

        let index = self.cells.add_group(group.clone());
        self.cold(move |this| {
            x86!(this; =>missed);
            this.miss(index, low, high, checked);
        });
        checked
    }

    /// Emits the routine that calls [`slow::access`] for the group whose index is in `esi`. It
    /// keeps the vector registers.
    pub fn emit_slow_path(&mut self) {
        let saved = |register: Register| field!(saved) + CELL * i32::from(register);
        x86!(self; =>self.slow_path);
        for register in 0..REGISTER_COUNT {
            x86!(self; vmovdqa [context + saved(register)], Ry(register));
        }
        x86!(self
            ; vzeroupper
            ; mov rdi, [context + field!(environment)]
            ; mov edx, first_lane
            ; mov rax, QWORD slow::access as *const () as i64
            ; call rax
        );
        for register in 0..REGISTER_COUNT {
            x86!(self; vmovdqa Ry(register), [context + saved(register)]);
        }
        x86!(self; ret);
    }

    /// Moves the lanes' offsets into the general registers of [`OFFSETS`].
    pub fn unpack_offsets(&mut self, offsets: Register) {
        x86!(self; vmovdqa [context + field!(base)], Ry(offsets));
        for (offset, at) in OFFSETS.into_iter().zip(CONSECUTIVE) {
            x86!(self; mov Rd(offset), [context + field!(base) + at as i32]);
        }
    }

    /// Transposes each half of four vectors as a 4 by 4 matrix, into four cells. It overwrites the
    /// spare registers and the offsets.
    pub fn transpose(&mut self, [a, b, c, d]: [Register; 4], checked: &Checked, cells: Cell) {
        let low = checked.offsets;
        let [high, next_low, next_high, row] = checked.spares;
        x86!(self
            ; vunpcklps Ry(low), Ry(a), Ry(b)
            ; vunpckhps Ry(high), Ry(a), Ry(b)
            ; vunpcklps Ry(next_low), Ry(c), Ry(d)
            ; vunpckhps Ry(next_high), Ry(c), Ry(d)
        );
        for ([x, y], cell) in [
            ([low, next_low], cells),
            ([high, next_high], cells + 2 * CELL),
        ] {
            x86!(self
                ; vunpcklpd Ry(row), Ry(x), Ry(y)
                ; vmovdqa [context + cell], Ry(row)
                ; vunpckhpd Ry(row), Ry(x), Ry(y)
                ; vmovdqa [context + cell + CELL], Ry(row)
            );
        }
    }

    /// Turns offsets into those of local memory, where each word has a row with the lanes side by
    /// side. It also points `r11` at the current quarter of this warp's rows.
    fn interleave_offsets(&mut self, offsets: Register, spare: Register) {
        let within_word = self.cells.constant(3);
        let lanes = self.cells.vector(CONSECUTIVE);
        // The cache has a local region as if the warp's memory were at address 1.
        x86!(self
            ; add r11, [context + field!(local)]
            ; lea r11, [r11 + rbx * 4 - 1]
            ; vpand Ry(spare), Ry(offsets), [context + within_word]
            ; vpsrld Ry(offsets), Ry(offsets), 2
            ; vpslld Ry(offsets), Ry(offsets), LOCAL_ROW.ilog2() as i8
            ; vpor Ry(offsets), Ry(offsets), Ry(spare)
            ; vpor Ry(offsets), Ry(offsets), [context + lanes]
        );
    }

    /// Hands the lanes that take part, and their bases, to the slow path.
    fn miss(&mut self, group: i32, low: Register, high: Place, checked: Checked) {
        let Checked {
            mask,
            spares: [_, spare, ..],
            done,
            ..
        } = checked;
        self.signs_to_eax(mask);
        x86!(self
            ; test eax, eax
            ; jz =>done
            ; mov [context + field!(mask)], eax
        );
        vector!(self, vmovdqa, spare; high);
        x86!(self
            ; vmovdqa [context + field!(base)], Ry(low)
            ; vmovdqa [context + field!(base) + WORD], Ry(spare)
            ; mov esi, group
            ; call =>self.slow_path
            ; jmp =>done
        );
    }
}
