//! Loads of eight lanes into a group's cells, once their check has passed.
//!
//! The code tests at run time for the cheap shapes: one word for all, consecutive words, or any
//! within 32 bytes. Otherwise it gathers lane by lane.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::access::{CONSECUTIVE, Checked, OFFSETS};
use crate::native::emitter::Emitter;
use crate::native::group::{Group, GroupWord, LOOK_AHEAD, Member};
use crate::native::layout::{CELL, Cell};
use crate::native::registers::Register;
use crate::ops::Kind;

/// A group of this many words repays the tests for shapes that need no permutation.
const MIN_WORDS_FOR_SHAPES: usize = 6;

impl Emitter {
    pub fn load(&mut self, group: &Group, checked: &Checked) {
        if group.is_exposed() && group.bytes > 4 {
            self.unpack_offsets(checked.offsets);
            for member in &group.members {
                match group.bytes {
                    8 => self.load_pairs(member, checked),
                    _ => self.load_quads(member, checked),
                }
            }
            return;
        }
        let scattered = self.new_label();
        self.load_window(group, checked, scattered);
        x86!(self
            ; jmp =>checked.done
            ; =>scattered
        );
        self.load_scattered(group, checked);
    }

    /// If all the lanes are within 32 bytes of the first, as they mostly are, one permutation
    /// serves them.
    fn load_window(&mut self, group: &Group, checked: &Checked, otherwise: DynamicLabel) {
        let Checked {
            offsets,
            mask,
            spares: [word, ahead, index, _],
            ..
        } = *checked;
        let outside = self.cells.constant(!31);
        x86!(self
            ; vpbroadcastd Ry(ahead), Rx(offsets)
            ; vpsubd Ry(ahead), Ry(offsets), Ry(ahead)
            ; vpand Ry(ahead), Ry(ahead), Ry(mask)
            ; vptest Ry(ahead), [context + outside]
            ; jnz =>otherwise
            ; vmovd eax, Rx(offsets)
            ; add r11, rax
        );
        if group.is_exposed() {
            x86!(self; prefetcht0 [r11 + LOOK_AHEAD]);
        }
        if group.bytes >= 4 && group.words().count() >= MIN_WORDS_FOR_SHAPES {
            self.load_unpermuted(group, checked, ahead);
        }
        x86!(self; vpsrld Ry(index), Ry(ahead), 2);
        if group.bytes < 4 {
            // From here on, `ahead` is how many bits into its word each lane's value lies.
            x86!(self
                ; vpslld Ry(ahead), Ry(ahead), 30
                ; vpsrld Ry(ahead), Ry(ahead), 27
            );
        }
        for GroupWord { distance, cell } in group.words() {
            x86!(self; vpermd Ry(word), Ry(index), [r11 + distance]);
            if group.bytes < 4 {
                x86!(self; vpsrlvd Ry(word), Ry(word), Ry(ahead));
            }
            self.deliver(group, word, cell);
        }
    }

    /// Finishes the load if the lanes are all at one word or at consecutive ones, and else goes on.
    /// `ahead` holds how far each lane is from the first.
    fn load_unpermuted(&mut self, group: &Group, checked: &Checked, ahead: Register) {
        let Checked {
            mask,
            spares: [word, ..],
            done,
            ..
        } = *checked;
        let apart = self.new_label();
        let mixed = self.new_label();
        x86!(self
            ; vptest Ry(ahead), Ry(ahead)
            ; jnz =>apart
        );
        for GroupWord { distance, cell } in group.words() {
            x86!(self
                ; vpbroadcastd Ry(word), [r11 + distance]
                ; vmovdqa [context + cell], Ry(word)
            );
        }
        let consecutive = self.cells.vector(CONSECUTIVE);
        x86!(self
            ; jmp =>done
            ; =>apart
            ; vpxor Ry(word), Ry(ahead), [context + consecutive]
            ; vptest Ry(word), Ry(mask)
            ; jnz =>mixed
        );
        for GroupWord { distance, cell } in group.words() {
            x86!(self
                ; vmovdqu Ry(word), [r11 + distance]
                ; vmovdqa [context + cell], Ry(word)
            );
        }
        x86!(self
            ; jmp =>done
            ; =>mixed
        );
    }

    fn load_scattered(&mut self, group: &Group, checked: &Checked) {
        let [word, part, ..] = checked.spares;
        self.unpack_offsets(checked.offsets);
        for GroupWord { distance, cell } in group.words() {
            x86!(self; vpbroadcastd Ry(word), [r11 + Rq(OFFSETS[0]) + distance]);
            for (lane, offset) in OFFSETS.into_iter().enumerate().skip(1) {
                x86!(self; vpbroadcastd Ry(part), [r11 + Rq(offset) + distance]);
                self.take_lanes(word, part, 1 << lane);
            }
            self.deliver(group, word, cell);
        }
    }

    /// Puts a loaded word in its cell, without the bytes that lie past a narrow access.
    fn deliver(&mut self, group: &Group, word: Register, cell: Cell) {
        if group.bytes < 4 {
            let wanted = self.constant((1 << (8 * group.bytes)) - 1);
            vector!(self, vpand, word, word; wanted);
        }
        x86!(self; vmovdqa [context + cell], Ry(word));
    }

    /// Loads each lane's 8 bytes whole, and then parts the low words from the high ones.
    fn load_pairs(&mut self, member: &Member, checked: &Checked) {
        let Member {
            distance, cells, ..
        } = *member;
        let [first, last, part, _] = checked.spares;
        for (pairs, lanes) in [(first, [0, 1, 4, 5]), (last, [2, 3, 6, 7])] {
            x86!(self; vpbroadcastq Ry(pairs), [r11 + Rq(OFFSETS[lanes[0]]) + distance]);
            for (place, lane) in lanes.into_iter().enumerate().skip(1) {
                x86!(self; vpbroadcastq Ry(part), [r11 + Rq(OFFSETS[lane]) + distance]);
                self.take_lanes(pairs, part, 0b11 << (2 * place));
            }
        }
        for (kind, cell) in [(Kind::Lows, cells), (Kind::Highs, cells + CELL)] {
            self.words_of_pairs(kind, part, first, last);
            x86!(self; vmovdqa [context + cell], Ry(part));
        }
    }

    /// Loads each lane's 16 bytes whole, and then transposes them.
    fn load_quads(&mut self, member: &Member, checked: &Checked) {
        let Member {
            distance, cells, ..
        } = *member;
        let rows = checked.spares;
        for (lane, row) in rows.into_iter().enumerate() {
            x86!(self
                ; vmovdqa Rx(row), [r11 + Rq(OFFSETS[lane]) + distance]
                ; vinserti128 Ry(row), Ry(row), [r11 + Rq(OFFSETS[lane + 4]) + distance], 1
            );
        }
        self.transpose(rows, checked, cells);
    }
}
