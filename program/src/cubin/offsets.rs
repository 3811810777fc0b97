//! Every offset into code that the rest of a cubin holds: in symbols, relocations, `.nv.info` and jump tables.
//!
//! One walk serves both ways. `disasm` notes the offsets, to label them; `asm` replaces each with its label's.

use std::collections::{BTreeSet, HashMap};

use object::elf::{SHT_RELA, Sym64};
use object::read::elf::SectionHeader;
use object::{LittleEndian as Le, pod};

use super::elf::{Elf, damaged};
use super::info::{self, Record};
use super::{bank_of, home_of, relocated};

/// The offsets of one kernel that need labels.
#[derive(Default)]
pub struct Landmarks {
    /// Where control arrives: what is inserted after such a label is run.
    pub places: BTreeSet<u64>,
    /// Particular instructions.
    pub instructions: BTreeSet<u64>,
}

/// Gives the new offset for each old one. `code` is the index of a code section.
pub trait Mover {
    /// Whether the section's offsets are to be looked at.
    fn moves(&self, code: usize) -> bool;
    fn place(&mut self, code: usize, offset: u64) -> Result<u64, String>;
    /// `None` if the instruction is gone.
    fn instruction(&mut self, code: usize, offset: u64) -> Option<u64>;
    /// Mends a branch whose distance back to the start of the code is an operand. False if it uses no table:
    /// on Maxwell, those that go where the control stack says are listed too.
    fn indirect_branch(&mut self, _code: usize, _old: u64, _new: u64) -> bool {
        false
    }
    fn warn(&mut self, _code: usize, _what: &str) {}
}

/// By the name of the kernel.
pub fn landmarks(cubin: &[u8]) -> Result<HashMap<String, Landmarks>, String> {
    let mut elf = Elf::parse(cubin)?;
    let mut noted: Vec<Option<Landmarks>> =
        elf.sections.iter().map(|section| section.code_of().map(|_| Landmarks::default())).collect();
    move_all(&mut elf, &mut noted)?;
    Ok(elf
        .sections
        .iter()
        .zip(noted)
        .filter_map(|(section, noted)| Some((section.code_of()?.to_owned(), noted?)))
        .collect())
}

impl Mover for Vec<Option<Landmarks>> {
    fn moves(&self, code: usize) -> bool {
        self.get(code).is_some_and(Option::is_some)
    }

    fn place(&mut self, code: usize, offset: u64) -> Result<u64, String> {
        self[code].iter_mut().for_each(|noted| _ = noted.places.insert(offset));
        Ok(offset)
    }

    fn instruction(&mut self, code: usize, offset: u64) -> Option<u64> {
        self[code].as_mut()?.instructions.insert(offset);
        Some(offset)
    }
}

pub fn move_all(elf: &mut Elf, mover: &mut impl Mover) -> Result<(), String> {
    let mut symbols = elf.symbols()?.to_vec();
    let mut tables: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, section) in elf.sections.iter().enumerate() {
        if let Some((1.., Some(owner))) = bank_of(section.name)? {
            tables.entry(owner).or_default().push(index);
        }
    }
    for index in 0..elf.sections.len() {
        let (name, code) = (elf.sections[index].name, elf.sections[index].header.sh_info(Le) as usize);
        if let Some(target) = relocated(elf, &elf.sections[index]) {
            move_relocations(elf, index, target, &symbols, mover)?;
        } else if let Some(kernel) = name.strip_prefix(".nv.info.").filter(|_| mover.moves(code)) {
            let (mut records, mut jumps) = (info::read(&elf.sections[index].data)?, Vec::new());
            records.iter_mut().try_for_each(|record| move_record(record, code, mover, &mut jumps))?;
            elf.sections[index].data = info::write(&records)?.into();
            move_jump_tables(elf, tables.get(kernel).map_or(&[], Vec::as_slice), &jumps, code, mover);
        }
    }
    for symbol in &mut symbols {
        let (code, start, size) = (home_of(symbol), symbol.st_value.get(Le), symbol.st_size.get(Le));
        if mover.moves(code) {
            let (start, end) = (mover.place(code, start)?, mover.place(code, start.wrapping_add(size))?);
            symbol.st_value.set(Le, start);
            symbol.st_size.set(Le, end.wrapping_sub(start));
        }
    }
    if let Some(table) = elf.symbol_table() {
        elf.sections[table].data = pod::bytes_of_slice(&symbols).to_vec().into();
    }
    Ok(())
}

/// The targets of one indirect branch, before and after.
type Jumps = (Vec<u32>, Vec<u32>);

fn move_record(
    record: &mut Record,
    code: usize,
    mover: &mut impl Mover,
    jumps: &mut Vec<Jumps>,
) -> Result<(), String> {
    let (words, mut moved) = (record.words(), Vec::new());
    if let Some(size) = record.words_per_instruction() {
        for entry in words.chunks(size) {
            match mover.instruction(code, entry[0].into()) {
                Some(offset) => moved.extend([offset as u32].iter().chain(&entry[1..])),
                None if record.attribute() == info::COOP_GROUP_INSTR_OFFSETS => {
                    mover.warn(code, "COOP_GROUP_MASK_REGIDS in .nv.info")
                }
                None => {}
            }
        }
    } else if record.attribute() == info::INDIRECT_BRANCH_TARGETS {
        for (branch, flags, old) in record.indirect_branches()? {
            let Some(offset) = mover.instruction(code, branch.into()) else { continue };
            let has_table = mover.indirect_branch(code, branch.into(), offset);
            let new: Vec<u32> = old
                .iter()
                .map(|&target| Ok(mover.place(code, target.into())? as u32))
                .collect::<Result<_, String>>()?;
            moved.extend([offset as u32, flags, old.len() as u32].iter().chain(&new));
            jumps.extend(has_table.then_some((old, new)));
        }
    } else {
        if record.attribute() == info::ANNOTATIONS {
            mover.warn(code, "ANNOTATIONS in .nv.info");
        }
        return Ok(());
    }
    record.set_words(moved);
    Ok(())
}

/// Nothing says where a table lies, so it is found by its contents in the kernel's own constants.
fn move_jump_tables(elf: &mut Elf, banks: &[usize], jumps: &[Jumps], code: usize, mover: &mut impl Mover) {
    let originals: Vec<Vec<u8>> = banks.iter().map(|&bank| elf.sections[bank].data.to_vec()).collect();
    for (old, new) in jumps.iter().filter(|(old, new)| old != new) {
        let [old, new] = [old, new]
            .map(|targets| targets.iter().flat_map(|target| target.to_le_bytes()).collect::<Vec<u8>>());
        let mut is_found = false;
        for (&bank, original) in banks.iter().zip(&originals) {
            for at in (0..original.len()).step_by(4).filter(|&at| original[at..].starts_with(&old)) {
                elf.sections[bank].data.to_mut()[at..at + new.len()].copy_from_slice(&new);
                is_found = true;
            }
        }
        if !is_found {
            mover.warn(code, "a jump table that is not among its constants");
        }
    }
}

fn move_relocations(
    elf: &mut Elf,
    index: usize,
    target: usize,
    symbols: &[Sym64<Le>],
    mover: &mut impl Mover,
) -> Result<(), String> {
    const DATA_32: u32 = 1;
    const DATA_64: u32 = 2;
    if is_foreign(elf.sections[target].name) {
        return Ok(());
    }
    let size = if elf.sections[index].header.sh_type(Le) == SHT_RELA { 3 } else { 2 };
    let mut words: Vec<u64> =
        elf.sections[index].data.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let mut kept = Vec::new();
    for entry in words.chunks_exact_mut(size) {
        if mover.moves(target) {
            let Some(offset) = mover.instruction(target, entry[0]) else { continue };
            entry[0] = offset;
        }
        let symbol =
            symbols.get((entry[1] >> 32) as usize).ok_or_else(|| damaged("a relocation has no symbol"))?;
        let (code, base) = (home_of(symbol), symbol.st_value.get(Le));
        if mover.moves(code) {
            let mut moved = |addend: u64| {
                Ok::<_, String>(
                    mover.place(code, base.wrapping_add(addend))?.wrapping_sub(mover.place(code, base)?),
                )
            };
            if let Some(addend) = entry.get_mut(2) {
                *addend = moved(*addend)?;
            } else if [DATA_32, DATA_64].contains(&(entry[1] as u32)) {
                let stored = elf.sections[target]
                    .data
                    .to_mut()
                    .get_mut(entry[0] as usize..)
                    .and_then(|rest| rest.first_chunk_mut());
                let stored = stored.ok_or_else(|| damaged("a relocation lies outside its section"))?;
                *stored = (moved(u32::from_le_bytes(*stored).into())? as u32).to_le_bytes();
            }
        }
        kept.extend(entry.iter().flat_map(|word| word.to_le_bytes()));
    }
    elf.sections[index].data = kept.into();
    Ok(())
}

/// Debug information, and Blackwell's second copy of the program, describe code in ways that are not followed.
pub fn is_foreign(section: &str) -> bool {
    [".debug_", ".nv_debug_", ".nv.merc.", ".nv.capmerc."].iter().any(|prefix| section.starts_with(prefix))
}
