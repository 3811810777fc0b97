//! Relocations: reading them, and where each type puts its value. The types have the names that `cuobjdump -elf` gives.

use object::LittleEndian as Le;
use object::elf::SHT_RELA;
use object::read::elf::SectionHeader;

use super::super::elf::{Elf, damaged};
use super::super::relocated;

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    /// Without one, it is what the field already holds.
    pub addend: Option<i64>,
}

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub enum Target {
    /// In code or in global memory.
    Address(u64),
    Constant {
        bank: u32,
        offset: u64,
    },
    Shared(u64),
}

/// For each section, those that apply to it.
pub fn read(elf: &Elf) -> Result<Vec<Vec<Relocation>>, String> {
    let mut all = vec![Vec::new(); elf.sections.len()];
    for section in &elf.sections {
        let Some(target) = relocated(elf, section) else { continue };
        let size = if section.header.sh_type(Le) == SHT_RELA { 24 } else { 16 };
        if !section.data.len().is_multiple_of(size) {
            return Err(damaged(format!("{} is cut short", section.name)));
        }
        all[target].extend(section.data.chunks(size).map(|entry| {
            let word = |index: usize| entry.as_chunks().0.get(index).copied().map(u64::from_le_bytes);
            let (offset, info) = (word(0).unwrap_or(0), word(1).unwrap_or(0));
            let addend = word(2).map(u64::cast_signed);
            Relocation { offset, kind: info as u32, symbol: (info >> 32) as usize, addend }
        }));
    }
    Ok(all)
}

/// Which bits of a value go where.
struct Layout {
    /// The bits of the value that are left out at its low end.
    skipped: u32,
    /// The position and width of each part of the rest, lowest first.
    parts: &'static [(u32, u32)],
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Whole,
    Half,
    /// An address that generic accesses take.
    Generic,
    /// An offset in a constant bank, with the bank's number in the five bits above it.
    Constant,
}

fn layout(kind: u32) -> Option<Layout> {
    let (skipped, parts, kind): (_, &[_], _) = match kind {
        1 => (0, &[(0, 32)], Kind::Whole),             // 32
        2 | 102 => (0, &[(0, 64)], Kind::Whole),       // 64, UNIFIED
        4 => (0, &[(0, 64)], Kind::Generic),           // G64
        42 => (0, &[(20, 32)], Kind::Whole),           // ABS32_20
        43 => (0, &[(20, 32)], Kind::Half),            // ABS32_LO_20
        44 => (32, &[(20, 32)], Kind::Half),           // ABS32_HI_20
        45 => (0, &[(20, 24)], Kind::Whole),           // ABS24_20
        46 => (0, &[(20, 16)], Kind::Whole),           // ABS16_20
        50 => (2, &[(20, 14)], Kind::Constant),        // CONST_FIELD19_20
        54 => (0, &[(20, 16)], Kind::Constant),        // CONST_FIELD21_20
        55 => (0, &[(32, 32)], Kind::Whole),           // ABS32_32
        56 | 112 => (0, &[(32, 32)], Kind::Half),      // ABS32_LO_32, UNIFIED32_LO_32
        57 | 113 => (32, &[(32, 32)], Kind::Half),     // ABS32_HI_32, UNIFIED32_HI_32
        58 => (2, &[(34, 47)], Kind::Whole),           // ABS47_34
        59 => (0, &[(32, 16)], Kind::Whole),           // ABS16_32
        64 => (2, &[(40, 14)], Kind::Constant),        // CONST_FIELD19_40
        66 => (0, &[(38, 16)], Kind::Constant),        // CONST_FIELD21_38
        74 => (0, &[(40, 24)], Kind::Whole),           // ABS24_40
        75 => (2, &[(16, 8), (34, 47)], Kind::Whole),  // ABS55_16_34
        114 => (2, &[(16, 8), (34, 48)], Kind::Whole), // ABS56_16_34
        115 => (0, &[(37, 17)], Kind::Constant),       // CONST_FIELD22_37
        _ => return None,
    };
    Some(Layout { skipped, parts, kind })
}

impl Relocation {
    /// Patches the bytes of the section. An error is the reason that it cannot.
    pub fn apply(&self, section: &mut [u8], target: Target) -> Result<(), String> {
        const BANK_BITS: u32 = 5;
        let Layout { skipped, parts, kind } =
            layout(self.kind).ok_or_else(|| format!("its type, {}, is not known", self.kind))?;
        let end = parts.iter().map(|(position, width)| position + width).max().unwrap_or(0);
        let size = (end + if kind == Kind::Constant { BANK_BITS } else { 0 }).div_ceil(8) as usize;
        let bytes = section.get_mut(self.offset as usize..).and_then(|rest| rest.get_mut(..size));
        let bytes = bytes.ok_or("it lies outside its section")?;
        let mut word = bytes.iter().rev().fold(0u128, |word, &byte| word << 8 | u128::from(byte));
        let ones = |width: u32| (1u128 << width) - 1;

        let held = parts
            .iter()
            .rev()
            .fold(0, |held, &(position, width)| held << width | word >> position & ones(width));
        let addend = self.addend.unwrap_or((held << skipped) as i64);
        let mut put = |position: u32, width: u32, value: u128| {
            word = word & !(ones(width) << position) | (value & ones(width)) << position;
        };
        let base = match (target, &kind) {
            (Target::Constant { bank, offset }, Kind::Generic) => {
                crate::Module::constant_address(bank, offset)
            }
            (Target::Constant { bank, offset }, Kind::Constant) => {
                put(end, BANK_BITS, bank.into());
                offset
            }
            (_, Kind::Constant) | (Target::Shared(_), Kind::Generic) => {
                return Err("the symbol is in the wrong memory for it".to_owned());
            }
            (Target::Address(value) | Target::Shared(value) | Target::Constant { offset: value, .. }, _) => {
                value
            }
        };
        let value = i128::from(base) + i128::from(addend);
        let mut rest = value >> skipped;
        for &(position, width) in parts {
            put(position, width, rest as u128);
            rest >>= width;
        }
        if kind != Kind::Half && (!matches!(rest, 0 | -1) || value as u128 & ones(skipped) != 0) {
            return Err(format!("{value:#x} does not fit its field"));
        }
        bytes.copy_from_slice(&word.to_le_bytes()[..size]);
        Ok(())
    }
}
