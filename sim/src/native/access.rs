//! Loads and stores of eight lanes. One check holds them all to the region that they used last time.
//!
//! After the check, `r11` points at the region, and each lane has an offset from there: zero if it takes no part.

use dynasmrt::DynamicLabel;
use sassure_lang::ir::{LANES, Rounding, Space};

use super::Emitter;
use super::context::{CELL, Cell, field};
use super::plan::{Batch, Group};
use super::registers::{Place, Register};
use super::segment::Transfer;
use super::slow::{self, Cache, cached};
use crate::lower::graph::Value;
use crate::memory::LOCAL_ROW;

/// The general registers that hold the eight offsets: `rax`, `rcx`, `rdx`, `rsi`, `rdi` and `r8` to `r10`.
const OFFSETS: [u8; 8] = [0, 1, 2, 6, 7, 8, 9, 10];
/// The next warps or blocks mostly use what lies a little further on, which the host cannot tell from so short a stream.
const LOOK_AHEAD: i32 = 256;
/// A group of this many words repays a test for the commonest shapes.
const WORTH_TELLING_APART: usize = 6;
const CONSECUTIVE: [u32; 8] = [0, 4, 8, 12, 16, 20, 24, 28];

#[derive(Clone, Copy)]
struct Checked {
    offsets: Register,
    mask: Register,
    spares: [Register; 4],
    done: DynamicLabel,
}

impl Group {
    fn words(&self) -> i32 {
        self.bytes.div_ceil(4) as i32
    }

    /// For each word of each member, how far it is on the host from the first, and its cell.
    fn each_word(&self) -> impl Iterator<Item = (i32, Cell)> {
        let scale = if self.space == Space::Local { LANES as i32 } else { 1 };
        let of_member = move |distance: i32, cells: Cell| {
            (0..self.words()).map(move |word| ((distance + 4 * word) * scale, cells + word * CELL))
        };
        self.members.iter().flat_map(move |member| of_member(member.distance, member.cells))
    }

    /// Whether other host threads may look, so that a wide value must move whole.
    fn is_exposed(&self) -> bool {
        matches!(self.space, Space::Global | Space::Generic)
    }
}

impl Emitter {
    pub fn access(&mut self, batch: &Batch) {
        let group =
            &Group { cache: self.cells.lasting(size_of::<Cache>() / CELL as usize), ..batch.group.clone() };
        self.round_by(Rounding::Nearest);
        let data: Vec<Register> = batch.data.iter().map(|&word| self.register(word)).collect();
        for (&word, cell) in data.iter().zip((group.members[0].cells..).step_by(CELL as usize)) {
            x86!(self; vmovdqa [context + cell], Ry(word));
        }
        let checked = self.check(batch, group);
        match group.transfer {
            Transfer::Load => self.load(group, &checked),
            Transfer::Store => self.store(group, &checked, &data),
            Transfer::FetchAdd => self.fetch_add(group, &checked, batch.is_fetched),
        }
        x86!(self; =>checked.done);
        self.groups.push(group.clone());
    }

    fn check(&mut self, batch: &Batch, group: &Group) -> Checked {
        let (low, high, mask) =
            (self.register(batch.base[0]), self.place(batch.base[1]), self.register(batch.mask));
        let (offsets, spares) = (self.spare(), [(); 4].map(|()| self.spare()));
        let ([wrong, other, ..], cache) = (spares, group.cache);
        let (slow, done) = (self.code.new_dynamic_label(), self.code.new_dynamic_label());
        let aligned = self.cells.constant(!(group.bytes - 1));
        x86!(self
            ; mov r11, [context + cache + cached!(host)]
            ; test r11, r11
            ; jz =>slow
            ; vpsubd Ry(offsets), Ry(low), [context + cache + cached!(low)]
            ; vpand Ry(offsets), Ry(offsets), Ry(mask)
            ; vpand Ry(wrong), Ry(offsets), [context + aligned]
            ; vpminud Ry(wrong), Ry(wrong), [context + cache + cached!(limit)]
            ; vpxor Ry(wrong), Ry(wrong), Ry(offsets)
        );
        if !matches!(batch.base[1], Value::Constant(_)) {
            vector!(self, vmovdqa, other; high);
            x86!(self; vpxor Ry(other), Ry(other), [context + cache + cached!(high)]; vpor Ry(wrong), Ry(wrong), Ry(other));
        }
        x86!(self; vptest Ry(wrong), Ry(mask); jnz =>slow);
        if group.space == Space::Local {
            let (within, lanes) = (self.cells.constant(3), self.cells.vector(CONSECUTIVE));
            x86!(self
                ; add r11, [context + field!(local)]
                ; lea r11, [r11 + rbx * 4 - 1]
                ; vpand Ry(other), Ry(offsets), [context + within]
                ; vpsrld Ry(offsets), Ry(offsets), 2
                ; vpslld Ry(offsets), Ry(offsets), LOCAL_ROW.ilog2() as i8
                ; vpor Ry(offsets), Ry(offsets), Ry(other)
                ; vpor Ry(offsets), Ry(offsets), [context + lanes]
            );
        }
        let index = self.groups.len() as i32;
        self.cold.push(Box::new(move |this| {
            x86!(this; =>slow);
            this.signs_to_eax(mask);
            x86!(this; test eax, eax; jz =>done; mov [context + field!(mask)], eax);
            vector!(this, vmovdqa, other; high);
            x86!(this
                ; vmovdqa [context + field!(base)], Ry(low)
                ; vmovdqa [context + field!(base) + CELL], Ry(other)
                ; mov esi, index
                ; call =>this.slow_path
                ; jmp =>done
            );
        }));
        Checked { offsets, mask, spares, done }
    }

    /// Calls [`slow::access`] for the group in `esi`, and keeps the vector registers.
    pub fn slow_path(&mut self) {
        x86!(self; =>self.slow_path);
        (0..16).for_each(|register| x86!(self; vmovdqa [context + field!(saved) + CELL * register], Ry(register as Register)));
        x86!(self
            ; vzeroupper
            ; mov rdi, [context + field!(environment)]
            ; mov edx, first_lane
            ; mov rax, QWORD slow::access as *const () as i64
            ; call rax
        );
        (0..16).for_each(|register| x86!(self; vmovdqa Ry(register as Register), [context + field!(saved) + CELL * register]));
        x86!(self; ret);
    }

    fn unpack_offsets(&mut self, offsets: Register) {
        x86!(self; vmovdqa [context + field!(base)], Ry(offsets));
        for (offset, at) in OFFSETS.into_iter().zip(CONSECUTIVE) {
            x86!(self; mov Rd(offset), [context + field!(base) + at as i32]);
        }
    }

    fn load(&mut self, group: &Group, checked: &Checked) {
        let [word, part, ..] = checked.spares;
        if group.is_exposed() && group.bytes > 4 {
            self.unpack_offsets(checked.offsets);
            return group
                .members
                .iter()
                .for_each(|member| self.load_wide(group.bytes, member.distance, member.cells, checked));
        }
        let scattered = self.code.new_dynamic_label();
        self.load_window(group, checked, scattered);
        x86!(self; jmp =>checked.done; =>scattered);
        self.unpack_offsets(checked.offsets);
        for (distance, cell) in group.each_word() {
            x86!(self; vpbroadcastd Ry(word), [r11 + Rq(OFFSETS[0]) + distance]);
            for (lane, offset) in OFFSETS.into_iter().enumerate().skip(1) {
                x86!(self; vpbroadcastd Ry(part), [r11 + Rq(offset) + distance]);
                self.take_lanes(word, part, 1 << lane);
            }
            self.deliver(group, word, cell);
        }
    }

    /// If all the lanes are within 32 bytes of the first, as they mostly are, one permutation serves them.
    fn load_window(&mut self, group: &Group, checked: &Checked, otherwise: DynamicLabel) {
        let (Checked { offsets, mask, spares: [word, ahead, index, _], .. }, outside) =
            (*checked, self.cells.constant(!31));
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
        if group.bytes >= 4 && group.each_word().count() >= WORTH_TELLING_APART {
            self.load_plain(group, checked, ahead);
        }
        x86!(self; vpsrld Ry(index), Ry(ahead), 2);
        if group.bytes < 4 {
            x86!(self; vpslld Ry(ahead), Ry(ahead), 30; vpsrld Ry(ahead), Ry(ahead), 27);
        }
        for (distance, cell) in group.each_word() {
            x86!(self; vpermd Ry(word), Ry(index), [r11 + distance]);
            if group.bytes < 4 {
                x86!(self; vpsrlvd Ry(word), Ry(word), Ry(ahead));
            }
            self.deliver(group, word, cell);
        }
    }

    /// Needs no permutation if the lanes are all at one word, or at consecutive ones.
    fn load_plain(
        &mut self,
        group: &Group,
        &Checked { mask, spares: [word, ..], done, .. }: &Checked,
        ahead: Register,
    ) {
        let (apart, mixed) = (self.code.new_dynamic_label(), self.code.new_dynamic_label());
        x86!(self; vptest Ry(ahead), Ry(ahead); jnz =>apart);
        for (distance, cell) in group.each_word() {
            x86!(self; vpbroadcastd Ry(word), [r11 + distance]; vmovdqa [context + cell], Ry(word));
        }
        let consecutive = self.cells.vector(CONSECUTIVE);
        x86!(self; jmp =>done; =>apart; vpxor Ry(word), Ry(ahead), [context + consecutive]; vptest Ry(word), Ry(mask); jnz =>mixed);
        for (distance, cell) in group.each_word() {
            x86!(self; vmovdqu Ry(word), [r11 + distance]; vmovdqa [context + cell], Ry(word));
        }
        x86!(self; jmp =>done; =>mixed);
    }

    fn deliver(&mut self, group: &Group, word: Register, cell: Cell) {
        if group.bytes < 4 {
            let wanted = self.constant((1 << (8 * group.bytes)) - 1);
            vector!(self, vpand, word, word; wanted);
        }
        x86!(self; vmovdqa [context + cell], Ry(word));
    }

    fn load_wide(&mut self, bytes: u32, distance: i32, cells: Cell, checked: &Checked) {
        let rows @ [first, last, part, _] = checked.spares;
        if bytes == 8 {
            for (pairs, lanes) in [(first, [0, 1, 4, 5]), (last, [2, 3, 6, 7])] {
                x86!(self; vpbroadcastq Ry(pairs), [r11 + Rq(OFFSETS[lanes[0]]) + distance]);
                for (place, lane) in lanes.into_iter().enumerate().skip(1) {
                    x86!(self; vpbroadcastq Ry(part), [r11 + Rq(OFFSETS[lane]) + distance]);
                    self.take_lanes(pairs, part, 3 << (2 * place));
                }
            }
            for (cell, takes_high) in [(cells, false), (cells + CELL, true)] {
                self.words_of_pairs(part, [first, last], takes_high);
                x86!(self; vmovdqa [context + cell], Ry(part));
            }
            return;
        }
        for (lane, row) in rows.into_iter().enumerate() {
            x86!(self
                ; vmovdqa Rx(row), [r11 + Rq(OFFSETS[lane]) + distance]
                ; vinserti128 Ry(row), Ry(row), [r11 + Rq(OFFSETS[lane + 4]) + distance], 1
            );
        }
        self.transpose(rows, checked, cells);
    }

    /// Transposes each half of four vectors into four cells. It uses up the spare registers and the offsets.
    fn transpose(&mut self, [a, b, c, d]: [Register; 4], checked: &Checked, cells: Cell) {
        let (low, [high, next_low, next_high, row]) = (checked.offsets, checked.spares);
        x86!(self
            ; vunpcklps Ry(low), Ry(a), Ry(b)
            ; vunpckhps Ry(high), Ry(a), Ry(b)
            ; vunpcklps Ry(next_low), Ry(c), Ry(d)
            ; vunpckhps Ry(next_high), Ry(c), Ry(d)
        );
        for (x, y, cell) in [(low, next_low, cells), (high, next_high, cells + 2 * CELL)] {
            x86!(self
                ; vunpcklpd Ry(row), Ry(x), Ry(y)
                ; vmovdqa [context + cell], Ry(row)
                ; vunpckhpd Ry(row), Ry(x), Ry(y)
                ; vmovdqa [context + cell + CELL], Ry(row)
            );
        }
    }

    /// Points the lanes that take no part at the region's slack, so that all eight can write.
    fn divert(&mut self, group: &Group, &Checked { offsets, mask, spares: [slack, ..], done }: &Checked) {
        x86!(self
            ; vtestps Ry(mask), Ry(mask)
            ; jz =>done
            ; vmovdqa Ry(slack), [context + group.cache + cached!(slack)]
            ; vblendvps Ry(offsets), Ry(slack), Ry(offsets), Ry(mask)
        );
    }

    fn store(&mut self, group: &Group, checked: &Checked, data: &[Register]) {
        let (Checked { offsets, spares: [spare, ..], done, .. }, cells) = (*checked, group.members[0].cells);
        self.divert(group, checked);
        if group.bytes == 4 || group.bytes > 4 && group.space == Space::Local {
            let (scattered, consecutive) =
                (self.code.new_dynamic_label(), Place::Cell(self.cells.vector(CONSECUTIVE)));
            x86!(self; vpbroadcastd Ry(spare), Rx(offsets); vpsubd Ry(spare), Ry(offsets), Ry(spare));
            vector!(self, vpxor, spare, spare; consecutive);
            x86!(self; vptest Ry(spare), Ry(spare); jnz =>scattered; vmovd eax, Rx(offsets));
            if group.is_exposed() {
                x86!(self; prefetcht0 [r11 + rax + LOOK_AHEAD]);
            }
            for (&word, (distance, _)) in data.iter().zip(group.each_word()) {
                x86!(self; vmovdqu [r11 + rax + distance], Ry(word));
            }
            x86!(self; jmp =>done; =>scattered);
        }
        self.unpack_offsets(offsets);
        // Each lane's bytes are put side by side in the cells.
        let places: [i32; 8] = match (data, group.space) {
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
        };
        let (bytes, parts) =
            if group.space == Space::Local { (group.bytes.min(4), data.len()) } else { (group.bytes, 1) };
        for (distance, cell) in group.each_word().take(parts) {
            for (offset, place) in OFFSETS.into_iter().zip(places) {
                self.copy(bytes, cell + place, offset, distance, spare);
            }
        }
    }

    fn copy(&mut self, bytes: u32, from: Cell, offset: u8, distance: i32, spare: Register) {
        match bytes {
            1 => {
                x86!(self; vmovd Rx(spare), [context + from]; vpextrb [r11 + Rq(offset) + distance], Rx(spare), 0)
            }
            2 => {
                x86!(self; vmovd Rx(spare), [context + from]; vpextrw [r11 + Rq(offset) + distance], Rx(spare), 0)
            }
            4 => {
                x86!(self; vmovd Rx(spare), [context + from]; vmovd [r11 + Rq(offset) + distance], Rx(spare))
            }
            8 => {
                x86!(self; vmovq Rx(spare), QWORD [context + from]; vmovq QWORD [r11 + Rq(offset) + distance], Rx(spare))
            }
            _ => {
                x86!(self; vmovdqa Rx(spare), [context + from]; vmovdqu [r11 + Rq(offset) + distance], Rx(spare))
            }
        }
    }

    fn fetch_add(&mut self, group: &Group, checked: &Checked, is_fetched: bool) {
        let cells = group.members[0].cells;
        if group.is_exposed() {
            self.signs_to_eax(checked.mask);
            return x86!(self
                ; mov edx, eax
                ; vmovdqa [context + field!(base)], Ry(checked.offsets)
                ; next:
                ; tzcnt esi, edx
                ; jc =>checked.done
                ; mov eax, [context + rsi * 4 + field!(base)]
                ; mov ecx, [context + rsi * 4 + cells]
                ; lock xadd [r11 + rax], ecx
                ; mov [context + rsi * 4 + cells], ecx
                ; blsr edx, edx
                ; jmp <next
            );
        }
        self.divert(group, checked);
        x86!(self; vmovdqa [context + field!(base)], Ry(checked.offsets));
        for at in CONSECUTIVE.map(|at| at as i32) {
            x86!(self; mov eax, [context + field!(base) + at]; mov ecx, [context + cells + at]);
            if is_fetched {
                x86!(self; xadd [r11 + rax], ecx; mov [context + cells + at], ecx);
            } else {
                x86!(self; add [r11 + rax], ecx);
            }
        }
    }
}
