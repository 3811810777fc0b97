//! Code bytes ⇄ words: mixed lengths, and bundles that share a control word.

use sassure_lang::Isa;
use sassure_lang::ir::mask;

use crate::Codec;

/// One instruction's place in code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub offset: u64,
    /// In bits, as stored.
    pub length: u32,
    /// With its share of the bundle's control word above it. The first of a bundle also gets, above
    /// that, the control word's spare bits; no form has those, so such a word is unknown and not lost.
    pub word: u128,
}

impl Slot {
    /// The stored word, with as many digits as it is long.
    pub fn hex(&self) -> String {
        format!("{:#0digits$x}", self.word & mask(self.length), digits = self.length as usize / 4 + 2)
    }
}

impl Codec {
    /// The length of the word that starts with these bits.
    pub fn length_of(&self, start: u128) -> u32 {
        let lengths = &self.isa.lengths;
        lengths
            .iter()
            .find(|length| length.when.matches(start))
            .or(lengths.last())
            .map_or(0, |length| length.bits)
    }

    pub fn is_misaligned(&self, slot: &Slot) -> bool {
        self.isa.lengths.iter().any(|length| length.is_aligned && length.bits == slot.length)
            && !slot.offset.is_multiple_of(u64::from(slot.length / 8))
    }

    /// Cuts code into words. The last item is an error if the code stops short.
    pub fn slots<'c>(&'c self, code: &'c [u8]) -> impl Iterator<Item = Result<Slot, String>> + 'c {
        let (mut offset, mut control) = (0, 0);
        std::iter::from_fn(move || {
            let is_first = starts_bundle(&self.isa, offset);
            let mut take = || {
                let rest = &code[offset as usize..];
                let start = little_endian(rest);
                let length = self.length_of(start);
                let slot = Slot { offset, length, word: start & mask(length) };
                let is_whole = length != 0 && rest.len() >= length as usize / 8;
                offset = if is_whole { offset + u64::from(length / 8) } else { code.len() as u64 };
                (!rest.is_empty() || !self.ends_cleanly(slot.offset)).then(|| {
                    is_whole.then_some(slot).ok_or_else(|| self.stops_short(code.len(), slot.offset))
                })
            };
            if is_first {
                control = match take()? {
                    Ok(slot) => slot.word,
                    error => return Some(error),
                };
            }
            Some(take()?.map(|mut slot| {
                if let Some(bundle) = self.isa.bundle {
                    let spare = if is_first { control >> (bundle.slots * bundle.control_bits) } else { 0 };
                    slot.word |=
                        (control & mask(bundle.control_bits) | spare << bundle.control_bits) << slot.length;
                    control >>= bundle.control_bits;
                }
                slot
            }))
        })
        .scan(false, |failed, item| (!std::mem::replace(failed, item.is_err())).then_some(item))
    }

    fn ends_cleanly(&self, offset: u64) -> bool {
        self.isa.bundle.is_none() || starts_bundle(&self.isa, offset)
    }

    fn stops_short(&self, size: usize, offset: u64) -> String {
        let name = &self.isa.name;
        match bundle_bytes(&self.isa) {
            _ if !self.isa.is_encoded() => format!("{name} has no binary encoding"),
            Some(bytes) => format!("{name} code comes in bundles of {bytes} bytes, and this has {size}"),
            None => format!("the code ends in the middle of the instruction at {offset:#x}"),
        }
    }

    /// Where the instruction that follows `end` lies, past any control word.
    pub fn instruction_offset(&self, end: u64) -> u64 {
        end + if starts_bundle(&self.isa, end) { u64::from(self.length_of(0) / 8) } else { 0 }
    }
}

fn bundle_bytes(isa: &Isa) -> Option<u64> {
    isa.bundle.map(|bundle| u64::from((bundle.slots + 1) * isa.lengths[0].bits / 8))
}

fn starts_bundle(isa: &Isa, offset: u64) -> bool {
    bundle_bytes(isa).is_some_and(|bytes| offset.is_multiple_of(bytes))
}

fn little_endian(bytes: &[u8]) -> u128 {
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
        CodeWriter { codec, bytes: Vec::new() }
    }

    pub fn next_offset(&self) -> u64 {
        self.codec.instruction_offset(self.bytes.len() as u64)
    }

    /// Appends a word as [`Slot::word`] holds it.
    pub fn push(&mut self, word: u128) -> Result<Slot, String> {
        let slot = Slot { offset: self.next_offset(), length: self.codec.length_of(word), word };
        let (size, above) = (slot.length as usize / 8, word.unbounded_shr(slot.length));
        let too_wide = || format!("{word:#x} has more bits than fit in this place");
        match self.codec.isa.bundle.zip(bundle_bytes(&self.codec.isa)) {
            Some((bundle, bundle_size)) => {
                let start = (slot.offset - slot.offset % bundle_size) as usize;
                let index = ((slot.offset as usize - start) / size - 1) as u32;
                let (used, spare) = (bundle.slots * bundle.control_bits, above >> bundle.control_bits);
                if spare > if index == 0 { mask(slot.length - used) } else { 0 } {
                    return Err(too_wide());
                }
                self.bytes.resize(slot.offset as usize, 0);
                let control =
                    (above & mask(bundle.control_bits)) << (index * bundle.control_bits) | spare << used;
                self.bytes[start..start + size]
                    .iter_mut()
                    .zip(control.to_le_bytes())
                    .for_each(|(byte, new)| *byte |= new);
            }
            None if above != 0 => return Err(too_wide()),
            None => {}
        }
        self.bytes.extend(&word.to_le_bytes()[..size]);
        Ok(slot)
    }

    /// The code, with its last bundle filled up with the ISA's `nop`.
    pub fn finish(mut self) -> Result<Vec<u8>, String> {
        while !self.codec.ends_cleanly(self.bytes.len() as u64) {
            self.push(self.codec.encode(&self.codec.role("nop")?))?;
        }
        Ok(self.bytes)
    }
}
