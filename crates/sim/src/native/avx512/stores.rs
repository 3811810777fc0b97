//! Stores of a whole warp: masked ones where each half's lanes are consecutive, and else scatters.
//!
//! A scatter writes its lanes from the lowest up, so the highest that has an address wins.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::access::{DERIVED, FIRSTS, OFFSETS, SPARE, Site, WINDOW};
use super::evex::Operand::{Memory, Register};
use super::evex::*;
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

    /// The half's register of [`FIRSTS`] has the offset that its lowest lane would store to.
    fn store_consecutive(&mut self, site: &Site, half: Half) {
        let first = FIRSTS[half as usize];
        let mask = site.masks[half as usize];
        let at = |distance: i32| Memory(Address::at(R11, distance).plus(first, 1));
        x86!(self; movsxd Rq(first), Rd(first));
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

    /// The processor has no scatter of elements with 1, 2 or 16 bytes.
    fn store_one_by_one(&mut self, site: &Site) {
        let bytes = site.element_bytes();
        self.put_aside(OFFSETS, field!(base));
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
        let next = self.new_label();
        self.on_mask(GENERAL_OF_MASK, RDX, Register(site.masks[0]));
        x86!(self
            ; =>next
            ; tzcnt esi, edx
            ; mov eax, [context + rsi * 4 + field!(base)]
        );
        if bytes == 16 {
            let staged = Address::at(CONTEXT, field!(staging)).plus(RSI, 8);
            x86!(self; add esi, esi);
            self.emit(copy(SPARE, Memory(staged)).on_128_bits());
            let address = Address::at(R11, 0).plus(RAX, 1);
            self.emit(unary(STORE, SPARE, Memory(address)).on_128_bits());
        } else {
            x86!(self; mov ecx, [context + rsi * 4 + field!(staging)]);
            match bytes {
                1 => x86!(self; mov [r11 + rax], cl),
                _ => x86!(self; mov [r11 + rax], cx),
            }
        }
        x86!(self
            ; blsr edx, edx
            ; jnz =>next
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
    let bytes = site.element_bytes();
    let consecutive = this.table(|lane| lane * bytes);
    for (half, strays) in Half::BOTH.into_iter().zip([0, SCRATCH_MASK]) {
        let starts = DERIVED[half as usize];
        let first = WINDOW[half as usize];
        this.emit(binary(VPSUBD, starts, OFFSETS[half as usize], consecutive));
        this.first_of(site, half, starts, first);
        let differ = binary(VPCMPD, strays, starts, Register(first)).with(Test::Unequal as u8);
        this.emit(differ.only_in(site.masks[half as usize]));
    }
    let is_scattered = this.new_label();
    this.on_mask(KORTESTW, 0, Register(SCRATCH_MASK));
    x86!(this; jnz =>is_scattered);
    for half in Half::BOTH {
        this.store_consecutive(site, half);
    }

    let site = site.clone();
    this.out_of_line(move |this| {
        x86!(this; =>is_scattered);
        if let 4 | 8 = bytes {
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
