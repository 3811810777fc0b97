//! Code bytes ⇄ words, for ISAs with mixed lengths and with bundles that share a control word.

use std::ops::Range;

use sassure_lang::ir::mask;
use sassure_lang::{Bundle, Diagnostic};

use crate::codec::Codec;

/// One instruction's place in code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub offset: u64,
    /// The bits that are stored at `offset`.
    pub length: u32,
    /// The stored bits, with their share of the bundle's control word above them. The first of a
    /// bundle also gets, above that, the control word's spare bits. No form has those, so such a
    /// word is unknown and not lost.
    pub word: u128,
}

impl Slot {
    /// The stored word, with as many digits as it is long.
    pub fn hex(&self) -> String {
        let digits = self.length as usize / 4;
        format!("0x{:0digits$x}", self.word & mask(self.length))
    }
}

impl Codec {
    /// Cuts code into words. The last item is an error if the code stops short.
    pub fn slots<'c>(
        &'c self,
        code: &'c [u8],
    ) -> impl Iterator<Item = Result<Slot, Diagnostic>> + 'c {
        Slots::new(self, code)
    }

    /// The same, but the words end silently where the code stops short.
    pub fn whole_slots<'c>(&'c self, code: &'c [u8]) -> impl Iterator<Item = Slot> + 'c {
        WholeSlots(Slots::new(self, code))
    }

    /// Cuts code into stretches of about this many bytes, each of which can be cut into words as if
    /// it stood alone. There is at least one.
    pub fn stretches(&self, code: &[u8], bytes: usize) -> Vec<Range<usize>> {
        let mut starts = vec![0];
        if let [only] = self.isa().lengths[..] {
            let unit = self.bundle_bytes().unwrap_or(u64::from(only.bits / 8));
            let step = bytes.next_multiple_of(unit as usize);
            starts.extend((step..code.len()).step_by(step));
        } else {
            let mut next = bytes;
            for slot in self.whole_slots(code) {
                let offset = slot.offset as usize;
                if offset >= next && self.may_end_at(slot.offset) {
                    starts.push(offset);
                    next = offset + bytes;
                }
            }
        }
        let ends = starts[1..].iter().copied().chain([code.len()]);
        starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| start..end)
            .collect()
    }

    /// Fails as [`Self::slots`] would.
    pub fn check_whole(&self, code: &[u8]) -> Result<(), Diagnostic> {
        if let [only] = self.isa().lengths[..] {
            let unit = self.bundle_bytes().unwrap_or(u64::from(only.bits / 8));
            if (code.len() as u64).is_multiple_of(unit) {
                return Ok(());
            }
        }
        self.slots(code).try_for_each(|slot| slot.map(drop))
    }

    /// The length of the word that starts with these bits, or 0 if the ISA has no encoding.
    #[inline]
    pub fn length_of(&self, start: u128) -> u32 {
        let lengths = &self.isa().lengths;
        let matching = lengths.iter().find(|length| length.when.matches(start));
        matching.or(lengths.last()).map_or(0, |length| length.bits)
    }

    /// True if a word of this length must start at a multiple of its size, and this does not.
    pub fn is_misaligned(&self, slot: &Slot) -> bool {
        let mut lengths = self.isa().lengths.iter();
        let must_align = lengths.any(|length| length.is_aligned && length.bits == slot.length);
        must_align && !slot.offset.is_multiple_of(u64::from(slot.length / 8))
    }

    /// Where the instruction that follows `end` lies, past any control word.
    #[inline]
    pub fn instruction_offset(&self, end: u64) -> u64 {
        if self.starts_bundle(end) {
            return end + u64::from(self.length_of(0) / 8);
        }
        end
    }

    #[inline]
    fn bundle_bytes(&self) -> Option<u64> {
        let words = self.isa().bundle?.slots + 1;
        Some(u64::from(words * self.isa().lengths[0].bits / 8))
    }

    #[inline]
    fn starts_bundle(&self, offset: u64) -> bool {
        self.bundle_bytes()
            .is_some_and(|bytes| offset.is_multiple_of(bytes))
    }

    /// True if code may end at this offset, which it may not inside a bundle.
    fn may_end_at(&self, offset: u64) -> bool {
        self.isa().bundle.is_none() || self.starts_bundle(offset)
    }
}

struct Slots<'c> {
    codec: &'c Codec,
    code: &'c [u8],
    offset: u64,
    /// What is left of the current bundle's control word, with the next instruction's bits lowest.
    control: u128,
    has_failed: bool,
}

impl Iterator for Slots<'_> {
    type Item = Result<Slot, Diagnostic>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let is_at_end = self.offset == self.code.len() as u64;
        if self.has_failed || is_at_end && self.codec.may_end_at(self.offset) {
            return None;
        }
        let slot = self.instruction();
        self.has_failed = slot.is_none();
        Some(slot.ok_or_else(|| self.stops_short()))
    }
}

struct WholeSlots<'c>(Slots<'c>);

impl Iterator for WholeSlots<'_> {
    type Item = Slot;

    #[inline(always)]
    fn next(&mut self) -> Option<Slot> {
        self.0.instruction()
    }
}

impl<'c> Slots<'c> {
    fn new(codec: &'c Codec, code: &'c [u8]) -> Self {
        Slots {
            codec,
            code,
            offset: 0,
            control: 0,
            has_failed: false,
        }
    }

    #[inline(always)]
    fn instruction(&mut self) -> Option<Slot> {
        let Some(bundle) = self.codec.isa().bundle else {
            return self.stored_word();
        };
        let mut spare = 0;
        if self.codec.starts_bundle(self.offset) {
            self.control = self.stored_word()?.word;
            spare = self.control >> (bundle.slots * bundle.control_bits);
        }
        let mut slot = self.stored_word()?;
        let share = self.control & mask(bundle.control_bits);
        self.control >>= bundle.control_bits;
        slot.word |= (spare << bundle.control_bits | share) << slot.length;
        Some(slot)
    }

    /// Takes the next word, if the code has all of it.
    #[inline(always)]
    fn stored_word(&mut self) -> Option<Slot> {
        let rest = &self.code[self.offset as usize..];
        let start = little_endian(rest);
        let length = self.codec.length_of(start);
        if length == 0 || rest.len() < length as usize / 8 {
            return None;
        }
        let slot = Slot {
            offset: self.offset,
            length,
            word: start & mask(length),
        };
        self.offset += u64::from(length / 8);
        Some(slot)
    }

    #[cold]
    fn stops_short(&self) -> Diagnostic {
        let name = &self.codec.isa().name;
        if !self.codec.isa().is_encoded() {
            return Diagnostic::usage(format!("{name} has no binary encoding"));
        }
        let size = self.code.len();
        let offset = self.offset;
        Diagnostic::malformed(match self.codec.bundle_bytes() {
            Some(bytes) => {
                format!("{name} code comes in bundles of {bytes} bytes, and this has {size}")
            }
            None => format!("the code ends in the middle of the instruction at {offset:#x}"),
        })
    }
}

/// The first 16 bytes as a number, with zeros for any that are missing.
#[inline]
fn little_endian(bytes: &[u8]) -> u128 {
    if let Some(&whole) = bytes.first_chunk() {
        return u128::from_le_bytes(whole);
    }
    let mut padded = [0; 16];
    let count = bytes.len().min(16);
    padded[..count].copy_from_slice(&bytes[..count]);
    u128::from_le_bytes(padded)
}

/// Lays words out as code.
pub struct CodeWriter<'c> {
    codec: &'c Codec,
    bytes: Vec<u8>,
}

impl<'c> CodeWriter<'c> {
    pub fn new(codec: &'c Codec) -> Self {
        CodeWriter {
            codec,
            bytes: Vec::new(),
        }
    }

    /// Where the next word will lie.
    pub fn next_offset(&self) -> u64 {
        self.codec.instruction_offset(self.bytes.len() as u64)
    }

    /// Appends a word as [`Slot::word`] holds it.
    pub fn push(&mut self, word: u128) -> Result<Slot, Diagnostic> {
        let slot = Slot {
            offset: self.next_offset(),
            length: self.codec.length_of(word),
            word,
        };
        match self.codec.isa().bundle {
            Some(bundle) => self.merge_control(bundle, slot)?,
            None if word.unbounded_shr(slot.length) != 0 => return Err(too_wide(word)),
            None => {}
        }
        let size = slot.length as usize / 8;
        self.bytes.extend(&word.to_le_bytes()[..size]);
        Ok(slot)
    }

    /// The code, with its last bundle filled up with the ISA's `nop`.
    pub fn finish(mut self) -> Result<Vec<u8>, Diagnostic> {
        while !self.codec.may_end_at(self.bytes.len() as u64) {
            let nop = self.codec.role("nop")?;
            self.push(self.codec.encode(&nop))?;
        }
        Ok(self.bytes)
    }

    /// Puts the bits above a slot's stored word into its bundle's control word.
    fn merge_control(&mut self, bundle: Bundle, slot: Slot) -> Result<(), Diagnostic> {
        let size = slot.length as usize / 8;
        let offset = slot.offset as usize;
        let within_bundle = offset % ((bundle.slots as usize + 1) * size);
        let index = (within_bundle / size - 1) as u32;
        let above = slot.word >> slot.length;
        let share = above & mask(bundle.control_bits);
        let spare = above >> bundle.control_bits;
        let used_bits = bundle.slots * bundle.control_bits;
        let spare_bits = if index == 0 {
            slot.length - used_bits
        } else {
            0
        };
        if spare > mask(spare_bits) {
            return Err(too_wide(slot.word));
        }
        // This makes the control word, for the first of a bundle.
        self.bytes.resize(offset, 0);
        let control = share << (index * bundle.control_bits) | spare << used_bits;
        let stored = &mut self.bytes[offset - within_bundle..][..size];
        for (byte, new) in stored.iter_mut().zip(control.to_le_bytes()) {
            *byte |= new;
        }
        Ok(())
    }
}

fn too_wide(word: u128) -> Diagnostic {
    Diagnostic::malformed(format!("{word:#x} has more bits than fit in this place"))
}
