//! Stores and fetch-and-adds of eight lanes, once their check has passed.
//!
//! The data is in the group's cells, a word to a cell. Lanes that take no part write to the
//! region's slack, which spares a branch for each lane.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::Space;

use super::access::{CONSECUTIVE, Checked, OFFSETS};
use crate::native::emitter::Emitter;
use crate::native::group::{Group, GroupWord, LOOK_AHEAD};
use crate::native::layout::{CELL, Cell};
use crate::native::registers::Register;

impl Emitter {
    /// `data` holds the same words as the cells.
    pub fn store(&mut self, group: &Group, checked: &Checked, data: &[Register]) {
        let is_local = group.space == Space::Local;
        self.divert_idle_lanes(group, checked);
        if group.bytes == 4 || group.bytes > 4 && is_local {
            self.store_consecutive(group, checked, data);
        }

        self.unpack_offsets(checked.offsets);
        let places = self.join_words(group, checked, data);
        // Local memory takes a wide value word by word, and any other takes it whole.
        let bytes = if is_local {
            group.bytes.min(4)
        } else {
            group.bytes
        };
        let parts = if is_local { data.len() } else { 1 };
        for GroupWord { distance, cell } in group.words().take(parts) {
            for (offset, place) in OFFSETS.into_iter().zip(places) {
                self.copy(bytes, cell + place, offset, distance, checked.spares[0]);
            }
        }
    }

    /// With `is_fetched`, the cell gets what was in memory.
    pub fn fetch_add(&mut self, group: &Group, checked: &Checked, is_fetched: bool) {
        let cell = group.members[0].cells;
        if group.is_exposed() {
            self.locked_fetch_add(cell, checked);
            return;
        }
        self.divert_idle_lanes(group, checked);
        x86!(self; vmovdqa [context + field!(base)], Ry(checked.offsets));
        for at in CONSECUTIVE.map(|at| at as i32) {
            x86!(self
                ; mov eax, [context + field!(base) + at]
                ; mov ecx, [context + cell + at]
            );
            if is_fetched {
                x86!(self
                    ; xadd [r11 + rax], ecx
                    ; mov [context + cell + at], ecx
                );
            } else {
                x86!(self; add [r11 + rax], ecx);
            }
        }
    }

    /// A locked addition is slow, so this loops over only the lanes that take part.
    fn locked_fetch_add(&mut self, cell: Cell, checked: &Checked) {
        self.signs_to_eax(checked.mask);
        x86!(self
            ; mov edx, eax
            ; vmovdqa [context + field!(base)], Ry(checked.offsets)
            ; next:
            ; tzcnt esi, edx
            ; jc =>checked.done
            ; mov eax, [context + rsi * 4 + field!(base)]
            ; mov ecx, [context + rsi * 4 + cell]
            ; lock xadd [r11 + rax], ecx
            ; mov [context + rsi * 4 + cell], ecx
            ; blsr edx, edx
            ; jmp <next
        );
    }

    /// Points the lanes that take no part at the slack. If none takes part, the access is done.
    fn divert_idle_lanes(&mut self, group: &Group, checked: &Checked) {
        let Checked {
            offsets,
            mask,
            spares: [slack, ..],
            done,
        } = *checked;
        x86!(self
            ; vtestps Ry(mask), Ry(mask)
            ; jz =>done
            ; vmovdqa Ry(slack), [context + group.cache + cached!(slack)]
            ; vblendvps Ry(offsets), Ry(slack), Ry(offsets), Ry(mask)
        );
    }

    /// Finishes the store if the lanes are at consecutive words, and else goes on.
    fn store_consecutive(&mut self, group: &Group, checked: &Checked, data: &[Register]) {
        let Checked {
            offsets,
            spares: [spare, ..],
            done,
            ..
        } = *checked;
        let scattered = self.new_label();
        let consecutive = self.cells.vector(CONSECUTIVE);
        x86!(self
            ; vpbroadcastd Ry(spare), Rx(offsets)
            ; vpsubd Ry(spare), Ry(offsets), Ry(spare)
            ; vpxor Ry(spare), Ry(spare), [context + consecutive]
            ; vptest Ry(spare), Ry(spare)
            ; jnz =>scattered
            ; vmovd eax, Rx(offsets)
        );
        if group.is_exposed() {
            x86!(self; prefetcht0 [r11 + rax + LOOK_AHEAD]);
        }
        for (&word, GroupWord { distance, .. }) in data.iter().zip(group.words()) {
            x86!(self; vmovdqu [r11 + rax + distance], Ry(word));
        }
        x86!(self
            ; jmp =>done
            ; =>scattered
        );
    }

    /// Rearranges the cells so that the bytes which a lane stores at once lie side by side. Gives
    /// the offset of each lane's from the first cell.
    fn join_words(&mut self, group: &Group, checked: &Checked, data: &[Register]) -> [i32; 8] {
        let cells = group.members[0].cells;
        let spare = checked.spares[0];
        match (data, group.space) {
            (_, Space::Local) | ([_], _) => CONSECUTIVE.map(|at| at as i32),
            (&[low, high], _) => {
                x86!(self
                    ; vpunpckldq Ry(spare), Ry(low), Ry(high)
                    ; vmovdqa [context + cells], Ry(spare)
                    ; vpunpckhdq Ry(spare), Ry(low), Ry(high)
                    ; vmovdqa [context + cells + CELL], Ry(spare)
                );
                [0, 8, 32, 40, 16, 24, 48, 56]
            }
            _ => {
                self.transpose([data[0], data[1], data[2], data[3]], checked, cells);
                [0, 32, 64, 96, 16, 48, 80, 112]
            }
        }
    }

    /// Copies one lane's bytes from the context to `r11`, plus the general register `offset`, plus
    /// `distance`.
    fn copy(&mut self, bytes: u32, from: Cell, offset: u8, distance: i32, spare: Register) {
        match bytes {
            1 => x86!(self
                ; vmovd Rx(spare), [context + from]
                ; vpextrb [r11 + Rq(offset) + distance], Rx(spare), 0
            ),
            2 => x86!(self
                ; vmovd Rx(spare), [context + from]
                ; vpextrw [r11 + Rq(offset) + distance], Rx(spare), 0
            ),
            4 => x86!(self
                ; vmovd Rx(spare), [context + from]
                ; vmovd [r11 + Rq(offset) + distance], Rx(spare)
            ),
            8 => x86!(self
                ; vmovq Rx(spare), QWORD [context + from]
                ; vmovq QWORD [r11 + Rq(offset) + distance], Rx(spare)
            ),
            _ => x86!(self
                ; vmovdqa Rx(spare), [context + from]
                ; vmovdqu [r11 + Rq(offset) + distance], Rx(spare)
            ),
        }
    }
}
