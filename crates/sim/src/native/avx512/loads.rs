//! Loads of a whole warp.
//!
//! The lanes of a half mostly lie within a small *window* of memory that starts at the first of
//! them. Then a permutation of the window serves them all. The code tries windows of growing sizes,
//! and at last gathers.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::access::{DERIVED, FIRSTS, OFFSETS, SPARE, Site, WINDOW};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::registers::{Half, SCRATCH_MASK, Vector};
use super::state::Avx512;
use crate::frame::Sort;
use crate::graph::Value;
use crate::native::group::{GroupWord, LOOK_AHEAD};
use crate::native::plan::Batch;

/// A group with more words than this leaves them in its cells.
const MAX_WORDS_IN_REGISTERS: usize = 4;

/// The words of a lane that lie side by side on the host.
struct Element {
    distance: i32,
    /// The index of the first among the group's words.
    first: usize,
    words: Vec<GroupWord>,
}

impl Avx512<'_> {
    pub(super) fn load(&mut self, batch: &Batch) {
        let mut site = self.site(batch);
        let words: Vec<GroupWord> = site.group.words().collect();
        let mut in_registers = Vec::new();
        for word in &words {
            let value = Value::Cell(word.cell);
            let is_kept =
                words.len() <= MAX_WORDS_IN_REGISTERS && self.registers.uses_left(value) > 0;
            let vectors = is_kept.then(|| Half::BOTH.map(|_| self.spare(Sort::Word)));
            in_registers.extend(vectors.map(|vectors| (value, vectors)));
            site.words.push(vectors);
        }
        self.check(&site, load_checked);
        load_checked(self, &site);
        x86!(self; =>site.done);
        for (value, vectors) in in_registers {
            for half in Half::BOTH {
                self.define(Sort::Word, vectors[half as usize], value, half);
            }
        }
    }

    /// Emits the routine that fills the window's first two vectors with the word at `rsi` plus each
    /// of the offsets in the header. Plain loads overlap their misses better than a gather's do.
    pub fn emit_word_gather(&mut self) {
        let label = self.word_gather;
        x86!(self; =>label);
        for (first, to) in [(0, WINDOW[0]), (16, WINDOW[1])] {
            for quad in 0..4 {
                let part = if quad == 0 { to } else { SPARE };
                for place in [0, 2] {
                    let pair = field!(base) + 4 * (first + 4 * quad + place);
                    x86!(self
                        ; mov rcx, [context + pair]
                        ; mov eax, ecx
                        ; shr rcx, 32
                    );
                    for (place, offset) in [(place, RAX), (place + 1, RCX)] {
                        let from = Memory(Address::at(RSI, 0).plus(offset, 1));
                        let load = match place {
                            0 => unary(LOAD_WORD, part, from),
                            _ => binary(VPINSRD, part, part, from).with(place as u8),
                        };
                        self.emit(load.on_128_bits());
                    }
                }
                if quad > 0 {
                    self.emit(binary(VINSERTI32X4, to, to, Register(part)).with(quad as u8));
                }
            }
        }
        x86!(self; ret);
    }

    /// Emits the routine that fills the window with the 16 bytes at `rsi` plus each of the offsets
    /// in the header. The processor has no gather of such elements.
    pub fn emit_quad_gather(&mut self) {
        let label = self.quad_gather;
        x86!(self; =>label);
        for lane in 0..16 {
            let to = WINDOW[lane / 4];
            let from = Memory(Address::at(RSI, 0).plus(RAX, 1));
            x86!(self; mov eax, [context + field!(base) + 4 * lane as i32]);
            self.emit(match lane as u8 % 4 {
                0 => copy(to, from).on_128_bits(),
                place => binary(VINSERTI32X4, to, to, from).with(place),
            });
        }
        x86!(self; ret);
    }

    /// Loads from a window of this many bytes for each half, or else goes to the label.
    fn load_window(&mut self, site: &Site, window: u32, otherwise: DynamicLabel) {
        let outside = self.constant(!(window - 1));
        self.emit(binary(VPTESTMD, 0, WINDOW[0], outside));
        self.on_mask(KORTESTW, 0, Register(0));
        x86!(self; jnz =>otherwise);

        let element_bytes = site.element_bytes();
        // Another host thread must not get between the words of one value.
        let must_read_once = site.group.is_exposed() && element_bytes > 4;
        for half in Half::BOTH {
            let first = FIRSTS[half as usize];
            let index = DERIVED[half as usize];
            let at = |distance: i32| Memory(Address::at(R11, distance).plus(first, 1));
            if site.group.is_exposed() {
                // Between them, the halves reach the first byte and the last of their windows.
                let skew = if half == Half::Low { 0 } else { 63 };
                for line in (skew..window as i32).step_by(64) {
                    x86!(self; prefetcht0 [r11 + Rq(first) + LOOK_AHEAD + line]);
                }
            }
            if element_bytes < 4 {
                // This is how many bits into its word each lane's value lies.
                self.emit(shift(Shift::Left, OFFSETS[0], Register(index), 30));
                self.emit(shift(Shift::Right, OFFSETS[0], Register(OFFSETS[0]), 27));
            }
            self.emit(shift(Shift::Right, index, Register(index), 2));
            for element in elements(site) {
                if window > 64 || must_read_once {
                    for (part, &to) in WINDOW[..window as usize / 64].iter().enumerate() {
                        self.emit(copy(to, at(element.distance + 64 * part as i32)));
                    }
                    self.pick_words(site, &element, half, window);
                    continue;
                }
                for (number, word) in (element.first..).zip(&element.words) {
                    let to = destination(site, number, half);
                    self.emit(binary(VPERMD, to, index, at(word.distance)));
                    self.extract_narrow(site, to);
                    self.deliver(site, number, *word, half);
                }
            }
        }
    }

    fn load_scattered(&mut self, site: &Site) {
        let element_bytes = site.element_bytes();
        if site.group.is_exposed() && element_bytes <= 4 {
            return self.load_far_words(site);
        }
        for half in Half::BOTH {
            let offsets = OFFSETS[half as usize];
            if element_bytes <= 4 {
                for (number, word) in site.group.words().enumerate() {
                    let to = destination(site, number, half);
                    self.on_mask(LOAD_MASK, SCRATCH_MASK, Register(site.masks[half as usize]));
                    self.gather_from(VPGATHERDD, to, offsets, word.distance);
                    self.deliver(site, number, word, half);
                }
                continue;
            }
            // Picking words overwrites the offsets of both halves.
            let kept = in_context(field!(staging) + half.offset());
            if half == Half::Low {
                self.put_aside(OFFSETS, field!(staging));
            }
            let index = self.table(|lane| lane * element_bytes / 4);
            self.emit(copy(DERIVED[half as usize], index));
            for element in elements(site) {
                self.emit(copy(offsets, kept));
                self.gather_elements(site, half, element.distance);
                self.pick_words(site, &element, half, 16 * element_bytes);
            }
        }
    }

    /// Loads scattered words from a memory that may be larger than the host's caches.
    fn load_far_words(&mut self, site: &Site) {
        self.put_aside(OFFSETS, field!(base));
        let routine = self.word_gather;
        for (number, word) in site.group.words().enumerate() {
            x86!(self
                ; lea rsi, [r11 + word.distance]
                ; call =>routine
            );
            for half in Half::BOTH {
                let to = destination(site, number, half);
                self.emit(copy(to, Register(WINDOW[half as usize])));
                self.deliver(site, number, word, half);
            }
        }
    }

    /// Fills the window with each lane's 8 or 16 bytes, in the order of the lanes.
    fn gather_elements(&mut self, site: &Site, half: Half, distance: i32) {
        let offsets = OFFSETS[half as usize];
        if site.element_bytes() == 16 {
            self.emit(unary(STORE, offsets, in_context(field!(base))));
            let routine = self.quad_gather;
            x86!(self
                ; lea rsi, [r11 + distance]
                ; call =>routine
            );
            return;
        }
        let mask = site.masks[half as usize];
        self.on_mask(LOAD_MASK, SCRATCH_MASK, Register(mask));
        self.gather_from(VPGATHERDQ, WINDOW[0], offsets, distance);
        self.emit(unary(VEXTRACTI64X4, offsets, Register(offsets)).with(1));
        self.shift_mask(SCRATCH_MASK, mask, 8);
        self.gather_from(VPGATHERDQ, WINDOW[1], offsets, distance);
    }

    /// Gathers in the lanes of the scratch mask.
    fn gather_from(&mut self, opcode: Opcode, to: Vector, offsets: Vector, distance: i32) {
        let from = Memory(Address::at(R11, distance).plus(offsets, 1));
        // Otherwise the gather would wait for the register's last value.
        self.emit(clear(to));
        self.emit(unary(opcode, to, from).only_in(SCRATCH_MASK));
    }

    /// Picks each word of an element out of the window's registers. The half's register of
    /// [`DERIVED`] has the index of each lane's first word.
    fn pick_words(&mut self, site: &Site, element: &Element, half: Half, window: u32) {
        let first_index = DERIVED[half as usize];
        if window == 256 {
            let in_upper_half = self.constant(32);
            self.emit(binary(VPTESTMD, SCRATCH_MASK, first_index, in_upper_half));
        }
        for (place, &word) in element.words.iter().enumerate() {
            let number = element.first + place;
            let to = destination(site, number, half);
            let step = self.constant(place as u32);
            self.emit(binary(VPADDD, to, first_index, step));
            match window {
                64 => self.emit(binary(VPERMD, to, to, Register(WINDOW[0]))),
                128 => self.emit(binary(VPERMI2D, to, WINDOW[0], Register(WINDOW[1]))),
                _ => {
                    let upper = OFFSETS[1];
                    self.emit(copy(upper, Register(to)));
                    self.emit(binary(VPERMI2D, to, WINDOW[0], Register(WINDOW[1])));
                    self.emit(binary(VPERMI2D, upper, WINDOW[2], Register(WINDOW[3])));
                    self.emit(copy(to, Register(upper)).only_in(SCRATCH_MASK));
                }
            }
            self.extract_narrow(site, to);
            self.deliver(site, number, word, half);
        }
    }

    /// Shifts a value of less than a word, which came from a window, to the bottom of its word.
    fn extract_narrow(&mut self, site: &Site, word: Vector) {
        if site.group.bytes < 4 {
            self.emit(binary(VPSRLVD, word, word, Register(OFFSETS[0])));
        }
    }

    /// Clears the bytes past a narrow access, and puts the word in its cell if it has no register.
    fn deliver(&mut self, site: &Site, number: usize, word: GroupWord, half: Half) {
        let from = destination(site, number, half);
        if site.group.bytes < 4 {
            let wanted = self.constant((1 << (8 * site.group.bytes)) - 1);
            self.emit(binary(VPANDD, from, from, wanted));
        }
        if site.words[number].is_none() {
            self.emit(unary(STORE, from, in_context(word.cell + half.offset())));
        }
    }
}

fn load_checked(this: &mut Avx512, site: &Site) {
    for half in Half::BOTH {
        let offsets = OFFSETS[half as usize];
        let first = WINDOW[half as usize];
        this.first_of(site, half, offsets, first);
        let ahead = binary(VPSUBD, DERIVED[half as usize], offsets, Register(first));
        this.emit(ahead.zero_outside(site.masks[half as usize]));
    }
    this.emit(binary(VPORD, WINDOW[0], DERIVED[0], Register(DERIVED[1])));

    this.leave_trail(site);
    let (likely, other) = match site.element_bytes() {
        16 if site.group.is_exposed() => (256, None),
        16 => (64, Some(256)),
        8 if site.group.is_exposed() => (128, Some(256)),
        _ => (64, Some(128)),
    };
    let is_wider = this.new_label();
    this.load_window(site, likely, is_wider);
    let site = site.clone();
    this.out_of_line(move |this| {
        x86!(this; =>is_wider);
        if let Some(window) = other {
            let is_scattered = this.new_label();
            this.load_window(&site, window, is_scattered);
            x86!(this
                ; jmp =>site.done
                ; =>is_scattered
            );
        }
        if site.group.is_exposed() {
            this.prefetch_next_stretch(&site);
            this.prefetch_by_indices(&site);
        }
        this.load_scattered(&site);
        x86!(this; jmp =>site.done);
    });
}

fn elements(site: &Site) -> Vec<Element> {
    let words: Vec<GroupWord> = site.group.words().collect();
    let size = site.element_bytes().div_ceil(4) as usize;
    let element = |(index, words): (usize, &[GroupWord])| Element {
        distance: words[0].distance,
        first: index * size,
        words: words.to_vec(),
    };
    words.chunks(size).enumerate().map(element).collect()
}

/// The register in which half of one of the group's words is put together.
fn destination(site: &Site, number: usize, half: Half) -> Vector {
    site.words[number].map_or(SPARE, |vectors| vectors[half as usize])
}
