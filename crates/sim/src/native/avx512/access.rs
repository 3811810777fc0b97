//! The bounds check of a group of accesses, for the whole warp at once.
//!
//! The check holds all the lanes to the region in the group's inline cache, or else calls the slow
//! path. After it, `r11` points at the region, and each lane has an offset from there.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use sassure_lang::ir::Space;

use super::evex::Operand::Register;
use super::evex::*;
use super::registers::{FIRST_SCRATCH, Half, MaskRegister, SCRATCH_MASK, Vector};
use super::state::Avx512;
use crate::frame::Sort;
use crate::graph::{TRUE, Value};
use crate::memory::LOCAL_ROW;
use crate::native::group::{Group, Transfer};
use crate::native::layout::{Cache, Cell, WORD};
use crate::native::plan::Batch;
use crate::native::request::Indices;
use crate::native::segment::RUNNING;
use crate::native::slow;

/// For each half, the lanes' offsets from `r11`. That of a lane which takes no part is in the region.
pub const OFFSETS: [Vector; 2] = [FIRST_SCRATCH, FIRST_SCRATCH + 1];
/// For each half, whatever an access works out from the offsets.
pub const DERIVED: [Vector; 2] = [FIRST_SCRATCH + 2, FIRST_SCRATCH + 3];
/// The bytes that half a warp moves, as they lie in memory.
pub const WINDOW: [Vector; 4] = [
    FIRST_SCRATCH + 4,
    FIRST_SCRATCH + 5,
    FIRST_SCRATCH + 6,
    FIRST_SCRATCH + 7,
];
pub const SPARE: Vector = FIRST_SCRATCH + 8;
/// For each half, the general register that gets the offset of its first lane.
pub const FIRSTS: [u8; 2] = [RAX, RCX];

/// The table of `vpternlogd` that adds to its destination the bits in which the others differ.
const OR_DIFFERENCE: u8 = 0xf6;

/// A group of accesses, with its operands in registers.
#[derive(Clone)]
pub struct Site {
    pub group: Group,
    /// The lanes that take part.
    pub masks: [MaskRegister; 2],
    /// The words that are stored, or those that are loaded straight into registers.
    pub words: Vec<Option<[Vector; 2]>>,
    /// Where the code goes on once the access has been made.
    pub done: DynamicLabel,
    pub trail: Option<Cell>,
    pub indices: Option<(Indices, [Vector; 2])>,
    lows: [Vector; 2],
    /// A constant high word is the one in the cache.
    highs: Option<[Vector; 2]>,
    may_be_idle: bool,
    /// True if all 32 lanes take part.
    is_full: bool,
}

impl Site {
    /// How many of a lane's bytes lie side by side on the host.
    pub fn element_bytes(&self) -> u32 {
        match self.group.space {
            Space::Local => self.group.bytes.min(4),
            _ => self.group.bytes,
        }
    }
}

impl Avx512<'_> {
    /// Brings a batch's base and mask into registers.
    pub(super) fn site(&mut self, batch: &Batch) -> Site {
        let [low, high] = batch.base;
        let mut group = batch.group.clone();
        group.cache = self.cells.lasting(Cache::CELLS);
        let is_plain = matches!(group.transfer, Transfer::Load | Transfer::Store);
        if group.space == Space::Generic && is_plain {
            group.local_cache = Some(self.cells.lasting(Cache::CELLS));
        }
        group.constant_high = match high {
            Value::Constant(constant) => Some(constant),
            _ => None,
        };
        Site {
            masks: match group.transfer {
                Transfer::Rows(count) => self.first_lanes(count),
                _ => self.masks(batch.mask),
            },
            words: Vec::new(),
            done: self.new_label(),
            trail: batch.trail,
            indices: batch.indices.map(|it| (it, self.vectors(it.value))),
            lows: self.vectors(low),
            highs: group.constant_high.is_none().then(|| self.vectors(high)),
            may_be_idle: batch.mask != RUNNING && batch.mask != TRUE,
            is_full: batch.mask == TRUE,
            group,
        }
    }

    /// Emits the check, and out of line all that follows if it fails. `transfer` emits the access
    /// of a site whose check has passed, which the caller does for this one.
    pub(super) fn check(&mut self, site: &Site, transfer: fn(&mut Avx512, &Site)) {
        let again = self.new_label();
        let missed = self.new_label();
        if site.may_be_idle {
            self.on_mask(KORTESTD, site.masks[0], Register(site.masks[0]));
            x86!(self; jz =>site.done);
        }
        x86!(self; =>again);
        self.check_cache(site, missed);

        let index = self.cells.add_group(site.group.clone());
        let site = site.clone();
        self.out_of_line(move |this| {
            x86!(this; =>missed);
            // Local memory is laid out in its own way, so a generic access has code for that too.
            if let Some(cache) = site.group.local_cache {
                let mut local = site.clone();
                local.group.space = Space::Local;
                local.group.cache = cache;
                let missed_both = this.new_label();
                this.check_cache(&local, missed_both);
                transfer(this, &local);
                x86!(this
                    ; jmp =>site.done
                    ; =>missed_both
                );
            }
            this.miss(&site, index, again);
        });
    }

    /// Emits the routine that calls [`slow::access`] for the group whose index is in `esi`. It
    /// keeps the registers that can hold values.
    pub fn emit_slow_path(&mut self) {
        let vector_at = |register: Vector| in_context(field!(saved) + 64 * i32::from(register));
        let mask_at = |register: u8| in_context(field!(saved_masks) + 4 * i32::from(register));
        let slow_path = self.slow_path;
        x86!(self; =>slow_path);
        for register in 0..FIRST_SCRATCH {
            self.emit(unary(STORE, register, vector_at(register)));
        }
        for register in 1..SCRATCH_MASK {
            self.on_mask(STORE_MASK, register, mask_at(register));
        }
        x86!(self
            ; vzeroupper
            ; mov rdi, [context + field!(environment)]
            ; xor edx, edx
            ; mov rax, QWORD slow::access as *const () as i64
            ; call rax
        );
        for register in 0..FIRST_SCRATCH {
            self.emit(copy(register, vector_at(register)));
        }
        for register in 1..SCRATCH_MASK {
            self.on_mask(LOAD_MASK, register, mask_at(register));
        }
        x86!(self; ret);
    }

    /// Puts a word of all lanes in the context.
    pub(super) fn put_aside(&mut self, vectors: [Vector; 2], cell: Cell) {
        for half in Half::BOTH {
            let place = in_context(cell + half.offset());
            self.emit(unary(STORE, vectors[half as usize], place));
        }
    }

    /// Gives every lane of `to`, and the half's register of [`FIRSTS`], the word that the half's
    /// first lane which takes part has in `from`. If there is none, the word is zero.
    pub(super) fn first_of(&mut self, site: &Site, half: Half, from: Vector, to: Vector) {
        let mut packed = from;
        if !site.is_full {
            packed = to;
            self.emit(clear(to));
            self.emit(unary(VPCOMPRESSD, from, Register(to)).only_in(site.masks[half as usize]));
        }
        self.emit(unary(VMOVD, packed, Register(FIRSTS[half as usize])).on_128_bits());
        self.emit(unary(VPBROADCASTD, to, Register(packed)));
    }

    /// Goes on only if the elements of each half lie side by side. The half's register of [`FIRSTS`]
    /// then has the offset that its lowest lane would have.
    pub(super) fn require_consecutive(&mut self, site: &Site, otherwise: DynamicLabel) {
        let consecutive = self.table(|lane| lane * site.element_bytes());
        for (half, strays) in Half::BOTH.into_iter().zip([0, SCRATCH_MASK]) {
            let starts = DERIVED[half as usize];
            let first = WINDOW[half as usize];
            self.emit(binary(VPSUBD, starts, OFFSETS[half as usize], consecutive));
            self.first_of(site, half, starts, first);
            let differ = binary(VPCMPD, strays, starts, Register(first)).with(Test::Unequal as u8);
            self.emit(differ.only_in(site.masks[half as usize]));
        }
        self.on_mask(KORTESTW, 0, Register(SCRATCH_MASK));
        x86!(self; jnz =>otherwise);
        for first in FIRSTS {
            x86!(self; movsxd Rq(first), Rd(first));
        }
    }

    /// Goes on only if the lanes in `edx`, which are the site's, all have one offset. The offsets
    /// have been put aside in the header, and that one is left in `eax`.
    pub(super) fn require_one_offset(&mut self, site: &Site, otherwise: DynamicLabel) {
        if site.is_full {
            self.first_of(site, Half::Low, OFFSETS[0], SPARE);
        } else {
            x86!(self
                ; tzcnt eax, edx
                ; mov eax, [context + rax * 4 + field!(base)]
            );
            self.emit(unary(BROADCAST_GENERAL, SPARE, Register(RAX)));
        }
        for (half, strays) in [0, SCRATCH_MASK].into_iter().enumerate() {
            let differ = binary(VPCMPD, strays, OFFSETS[half], Register(SPARE));
            self.emit(differ.with(Test::Unequal as u8).only_in(site.masks[half]));
        }
        self.on_mask(KORTESTW, 0, Register(SCRATCH_MASK));
        x86!(self; jnz =>otherwise);
    }

    /// Gives registers that hold the first `count` lanes, for each half.
    fn first_lanes(&mut self, count: u32) -> [MaskRegister; 2] {
        let lanes = u32::MAX >> (u32::BITS - count);
        [lanes, lanes >> 16].map(|lanes| {
            let register = self.spare(Sort::Bit);
            x86!(self; mov eax, lanes as i32);
            self.on_mask(MASK_OF_GENERAL, register, Register(RAX));
            register
        })
    }

    fn check_cache(&mut self, site: &Site, missed: DynamicLabel) {
        let cache = site.group.cache;
        let [low, high] = OFFSETS;
        x86!(self
            ; mov r11, [context + cache + cached!(host)]
            ; test r11, r11
            ; jz =>missed
        );
        for (half, to) in OFFSETS.into_iter().enumerate() {
            let start = element_of(cache + cached!(low));
            let offset = binary(VPSUBD, to, site.lows[half], start);
            self.emit(offset.zero_outside(site.masks[half]));
        }
        self.emit(binary(VPMAXUD, SPARE, low, Register(high)));
        let limit = element_of(cache + cached!(limit));
        self.emit(binary(VPCMPUD, 0, SPARE, limit).with(Test::Greater as u8));

        let mut wrong_bits = self.constant(site.group.bytes - 1);
        self.emit(binary(VPORD, SPARE, low, Register(high)));
        if let Some(highs) = site.highs {
            self.emit(binary(VPANDD, SPARE, SPARE, wrong_bits));
            for (high, mask) in highs.into_iter().zip(site.masks) {
                let differ = binary(VPTERNLOGD, SPARE, high, element_of(cache + cached!(high)));
                self.emit(differ.with(OR_DIFFERENCE).only_in(mask));
            }
            wrong_bits = Register(SPARE);
        }
        self.emit(binary(VPTESTMD, SCRATCH_MASK, SPARE, wrong_bits));
        self.on_mask(KORTESTW, 0, Register(SCRATCH_MASK));
        x86!(self; jnz =>missed);
        if site.group.space == Space::Local {
            self.interleave_offsets(site.group.bytes);
        }
    }

    /// Turns offsets into those of local memory, where each word has a row with the lanes side by
    /// side. It also points `r11` at this warp's rows.
    fn interleave_offsets(&mut self, bytes: u32) {
        // The cache has a local region as if the warp's memory were at address 1.
        x86!(self
            ; add r11, [context + field!(local)]
            ; dec r11
        );
        let to_rows = (LOCAL_ROW / 4).ilog2() as u8;
        for half in Half::BOTH {
            let offsets = OFFSETS[half as usize];
            let mut in_row = self.table(|lane| 4 * lane + half.offset() as u32);
            if bytes < 4 {
                let within_word = self.constant(3);
                self.emit(binary(VPANDD, SPARE, offsets, within_word));
                self.emit(binary(VPXORD, offsets, offsets, Register(SPARE)));
                self.emit(binary(VPORD, SPARE, SPARE, in_row));
                in_row = Register(SPARE);
            }
            self.emit(shift(Shift::Left, offsets, Register(offsets), to_rows));
            self.emit(binary(VPORD, offsets, offsets, in_row));
        }
    }

    /// Hands the lanes that take part, and their bases, to the slow path. That either fills the
    /// cache, or makes the accesses itself.
    fn miss(&mut self, site: &Site, group: i32, again: DynamicLabel) {
        self.on_mask(STORE_MASK, site.masks[0], in_context(field!(mask)));
        self.put_aside(site.lows, field!(base));
        if let Some(highs) = site.highs {
            self.put_aside(highs, field!(base) + WORD);
        }
        let cells = site.group.words().map(|word| word.cell);
        let in_registers: Vec<(Cell, [Vector; 2])> = cells
            .zip(&site.words)
            .filter_map(|(cell, &vectors)| Some((cell, vectors?)))
            .collect();
        if site.group.transfer == Transfer::Store {
            for &(cell, vectors) in &in_registers {
                self.put_aside(vectors, cell);
            }
        }
        let slow_path = self.slow_path;
        x86!(self
            ; mov esi, group
            ; call =>slow_path
            ; test al, al
            ; jnz =>again
        );
        let mut next = site.done;
        match site.group.transfer {
            Transfer::Load => {
                for (cell, vectors) in in_registers {
                    for half in Half::BOTH {
                        let loaded = in_context(cell + half.offset());
                        self.emit(copy(vectors[half as usize], loaded));
                    }
                }
            }
            Transfer::Update | Transfer::Rows(_) => {
                next = self.way_to_interpreter(site.group.members[0].pc)
            }
            Transfer::Store | Transfer::FetchAdd => {}
        }
        x86!(self; jmp =>next);
    }
}
