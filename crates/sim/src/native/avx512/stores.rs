//! Stores of a whole warp: masked ones where each half's lanes are consecutive, and else scatters.
//!
//! A scatter writes its lanes from the lowest up, so the highest that has an address wins.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::Space;

use super::access::{FIRSTS, OFFSETS, SPARE, Site, WINDOW};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::mover::Mover;
use super::registers::{Half, SCRATCH_MASK, Vector};
use super::state::Avx512;
use crate::native::group::LOOK_AHEAD;
use crate::native::plan::Batch;

impl Avx512<'_> {
    pub(super) fn store(&mut self, batch: &Batch) {
        let mut site = self.site(batch);
        for &word in &batch.data {
            site.words.push(Some(self.vectors(word)));
        }
        self.check(&site, store_checked);
        store_checked(self, &site);
        x86!(self; =>site.done);
    }

    fn store_consecutive(&mut self, site: &Site, half: Half) {
        let first = FIRSTS[half as usize];
        let mask = site.masks[half as usize];
        let at = |distance: i32| Memory(Address::at(R11, distance).plus(first, 1));
        if site.group.is_exposed() {
            x86!(self; prefetcht0 [r11 + Rq(first) + LOOK_AHEAD]);
        }
        let opcode = match site.element_bytes() {
            1 => VPMOVDB,
            2 => VPMOVDW,
            4 => STORE,
            bytes => {
                self.interleave_words(site, half);
                self.on_mask(GENERAL_OF_MASK, RDX, Register(mask));
                if bytes == 16 {
                    // Each lane has two of the mask's bits.
                    x86!(self
                        ; mov esi, 0x5555_5555
                        ; pdep edx, edx, esi
                        ; lea edx, [rdx + rdx * 2]
                    );
                }
                for (part, &vector) in WINDOW[..bytes as usize / 4].iter().enumerate() {
                    self.on_mask(MASK_OF_GENERAL, SCRATCH_MASK, Register(RDX));
                    let store = unary(STORE_QUADWORDS, vector, at(64 * part as i32));
                    self.emit(store.only_in(SCRATCH_MASK));
                    x86!(self; shr edx, 8);
                }
                return;
            }
        };
        for (word, vector) in site.group.words().zip(data(site, half)) {
            self.emit(unary(opcode, vector, at(word.distance)).only_in(mask));
        }
    }

    fn scatter(&mut self, site: &Site, half: Half) {
        let offsets = OFFSETS[half as usize];
        let mask = site.masks[half as usize];
        let at = |distance: i32| Memory(Address::at(R11, distance).plus(offsets, 1));
        if site.element_bytes() == 4 {
            for (word, vector) in site.group.words().zip(data(site, half)) {
                self.on_mask(LOAD_MASK, SCRATCH_MASK, Register(mask));
                self.emit(unary(VPSCATTERDD, vector, at(word.distance)).only_in(SCRATCH_MASK));
            }
            return;
        }
        self.interleave_words(site, half);
        self.on_mask(LOAD_MASK, SCRATCH_MASK, Register(mask));
        self.emit(unary(VPSCATTERDQ, WINDOW[0], at(0)).only_in(SCRATCH_MASK));
        self.emit(unary(VEXTRACTI64X4, offsets, Register(offsets)).with(1));
        self.shift_mask(SCRATCH_MASK, mask, 8);
        self.emit(unary(VPSCATTERDQ, WINDOW[1], at(0)).only_in(SCRATCH_MASK));
    }

    /// Finishes a store if its lanes all have one address, so that only the highest need make it.
    fn store_once_if_alike(&mut self, site: &Site) {
        let may_differ = self.new_label();
        self.require_one_offset(site, may_differ);
        x86!(self; bsr ecx, edx);
        for (&[low, high], to) in site.words.iter().flatten().zip(WINDOW) {
            self.emit(unary(BROADCAST_GENERAL, to, Register(RCX)));
            self.emit(binary(VPERMI2D, to, low, Register(high)));
        }
        let [first, second, third, fourth] = WINDOW;
        let bytes = site.element_bytes();
        if bytes >= 8 {
            self.emit(binary(VPUNPCKLDQ, first, first, Register(second)));
        }
        if bytes == 16 {
            self.emit(binary(VPUNPCKLDQ, third, third, Register(fourth)));
            self.emit(binary(VPUNPCKLQDQ, first, first, Register(third)));
        }
        let to = Memory(Address::at(R11, 0).plus(RAX, 1));
        let store = match bytes {
            1 => unary(VPEXTRB, first, to).with(0),
            2 => unary(VPEXTRW, first, to).with(0),
            4 => unary(VMOVD, first, to),
            8 => unary(STORE_PAIR, first, to),
            _ => unary(STORE, first, to),
        };
        self.emit(store.on_128_bits());
        x86!(self
            ; jmp =>site.done
            ; =>may_differ
        );
    }

    /// The processor has no scatter of elements with 1, 2 or 16 bytes. The lanes are in `edx`, and
    /// their offsets have been put aside.
    fn store_one_by_one(&mut self, site: &Site) {
        let bytes = site.element_bytes();
        x86!(self; mov rsi, r11);
        if bytes == 16 {
            self.store_quads_if_full(site);
        }
        for half in Half::BOTH {
            let mut vectors: Vec<Vector> = data(site, half).collect();
            if bytes == 16 {
                self.interleave_words(site, half);
                vectors = WINDOW.to_vec();
            }
            let start = field!(staging) + half.offset() * vectors.len() as i32;
            for (place, vector) in (start..).step_by(64).zip(vectors) {
                self.emit(unary(STORE, vector, in_context(place)));
            }
        }
        self.call_mover(Mover::ScatterStaged(bytes));
    }

    /// Finishes a store of 16 bytes, if `edx` has all the lanes.
    fn store_quads_if_full(&mut self, site: &Site) {
        let is_partial = self.new_label();
        x86!(self
            ; cmp edx, -1
            ; jne =>is_partial
        );
        for half in Half::BOTH {
            for (to, from) in WINDOW.into_iter().zip(data(site, half)) {
                self.emit(copy(to, Register(from)));
            }
            self.call_mover(Mover::ScatterQuads(half));
        }
        x86!(self
            ; jmp =>site.done
            ; =>is_partial
        );
    }

    /// Fills the window with the two or four words of each lane of a half, side by side.
    fn interleave_words(&mut self, site: &Site, half: Half) {
        let words: Vec<Vector> = data(site, half).collect();
        let count = words.len() as u32;
        for (part, &to) in (0..count).zip(&WINDOW) {
            // Even places take from the first of two words, and odd ones from the second.
            let places = self.table(|place| (16 * part + place) / count + place % 2 * 16);
            self.emit(copy(to, places));
            self.emit(binary(VPERMI2D, to, words[0], Register(words[1])));
            if let [_, _, third, fourth] = words[..] {
                self.emit(copy(SPARE, places));
                self.emit(binary(VPERMI2D, SPARE, third, Register(fourth)));
                self.emit(binary(VSHUFPS, to, to, Register(SPARE)).with(0x44));
            }
        }
    }
}

fn store_checked(this: &mut Avx512, site: &Site) {
    let is_scattered = this.new_label();
    this.require_consecutive(site, is_scattered);
    for half in Half::BOTH {
        this.store_consecutive(site, half);
    }

    let site = site.clone();
    this.out_of_line(move |this| {
        x86!(this; =>is_scattered);
        this.put_aside(OFFSETS, field!(base));
        this.on_mask(GENERAL_OF_MASK, RDX, Register(site.masks[0]));
        // No two lanes share a place in local memory.
        if site.group.space != Space::Local {
            this.store_once_if_alike(&site);
        }
        if let 4 | 8 = site.element_bytes() {
            for half in Half::BOTH {
                this.scatter(&site, half);
            }
        } else {
            this.store_one_by_one(&site);
        }
        x86!(this; jmp =>site.done);
    });
}

/// One half of each word that is stored.
fn data(site: &Site, half: Half) -> impl Iterator<Item = Vector> {
    let words = site.words.iter().flatten();
    words.map(move |vectors| vectors[half as usize])
}
