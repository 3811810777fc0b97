//! Loads of a whole warp.
//!
//! The lanes of a half mostly lie within a small *window* of memory that starts at the first of
//! them. Then a permutation of the window serves them all. The code tries windows of growing sizes,
//! and at last gathers.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::access::{DERIVED, FIRSTS, OFFSETS, SPARE, Site, WINDOW};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::mover::Mover;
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

    /// Puts the 16 bytes of each lane in the batch's cells, as they lie in memory.
    pub(super) fn load_rows(&mut self, batch: &Batch, rows: u32) {
        let site = self.site(batch);
        self.check(&site, |_, _| unreachable!("rows are in shared memory"));
        self.put_aside(OFFSETS, field!(base));
        x86!(self; mov rsi, r11);
        let mut cells = (batch.group.members[0].cells..).step_by(64);
        for half in Half::BOTH.into_iter().take(rows.div_ceil(16) as usize) {
            self.call_mover(Mover::GatherRows(half));
            for (vector, cell) in WINDOW.into_iter().zip(&mut cells) {
                self.emit(unary(STORE, vector, in_context(cell)));
            }
        }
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
        if site.element_bytes() <= 4 && !site.group.is_exposed() {
            return self.gather_near_words(site);
        }
        self.put_aside(OFFSETS, field!(base));
        for element in elements(site) {
            x86!(self; lea rsi, [r11 + element.distance]);
            if element.words.len() == 1 {
                self.call_mover(Mover::GatherWords);
            }
            for half in Half::BOTH {
                match element.words.len() {
                    1 => self.take_words(site, &element, half, &WINDOW[half as usize..]),
                    2 => {
                        self.call_mover(Mover::GatherPairs(half));
                        let first_words = self.table(|lane| 2 * lane);
                        self.emit(copy(DERIVED[half as usize], first_words));
                        self.pick_words(site, &element, half, 128);
                    }
                    _ => {
                        self.call_mover(Mover::GatherQuads(half));
                        self.take_words(site, &element, half, &WINDOW);
                    }
                }
            }
        }
    }

    /// The processor's own gather is the quicker from a memory that fits in its caches.
    fn gather_near_words(&mut self, site: &Site) {
        for half in Half::BOTH {
            for (number, word) in site.group.words().enumerate() {
                let to = destination(site, number, half);
                let from = Address::at(R11, word.distance).plus(OFFSETS[half as usize], 1);
                self.on_mask(LOAD_MASK, SCRATCH_MASK, Register(site.masks[half as usize]));
                // Otherwise the gather would wait for the register's last value.
                self.emit(clear(to));
                self.emit(unary(VPGATHERDD, to, Memory(from)).only_in(SCRATCH_MASK));
                self.deliver(site, number, word, half);
            }
        }
    }

    /// Takes each word of an element from a vector of its own.
    fn take_words(&mut self, site: &Site, element: &Element, half: Half, vectors: &[Vector]) {
        for (place, (&word, &from)) in element.words.iter().zip(vectors).enumerate() {
            let number = element.first + place;
            self.emit(copy(destination(site, number, half), Register(from)));
            self.deliver(site, number, word, half);
        }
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
