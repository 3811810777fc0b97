//! A cubin without its code, and putting code back into it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use object::read::elf::SectionHeader;
use object::{LittleEndian as Le, pod};
use sassure_codec::{CodeWriter, Codec};
use sassure_lang::ir::mask;
use sassure_lang::{Field, FieldKind};

use super::elf::Elf;
use super::info::{self, Record};
use super::needs::Needs;
use super::offsets::{Mover, is_foreign, move_all};
use super::{bank_of, home_of};
use crate::listing::{Labels, instruction_label, place_label};
use crate::{Code, Decoded, Kernel, Module};

/// The cubin with the code of the listed kernels blanked out. Each keeps a checksum, which tells if it was edited.
pub fn hollow(cubin: &[u8], is_listed: impl Fn(&str) -> bool) -> Result<Vec<u8>, String> {
    let mut elf = Elf::parse(cubin)?;
    for section in elf.sections.iter_mut().filter(|section| section.code_of().is_some_and(&is_listed)) {
        section.data = blanked(&section.data).into();
    }
    elf.write()
}

fn blanked(code: &[u8]) -> Vec<u8> {
    crc32fast::hash(code).to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(code.len()).collect()
}

/// The cubin with the module's code and constants, and warnings of what could not be kept in step.
pub fn rebuild(
    codec: &Codec,
    hollow: &[u8],
    module: &Module,
    labels: &[Labels],
) -> Result<(Vec<u8>, Vec<String>), String> {
    let (mut elf, original) = (Elf::parse(hollow)?, super::read(hollow)?);
    let by_name: HashMap<&str, usize> =
        elf.sections.iter().enumerate().map(|(index, section)| (section.name, index)).collect();
    let originals: HashMap<&str, &Kernel> =
        original.kernels.iter().map(|kernel| (&*kernel.name, kernel)).collect();
    if module.variables != original.variables || !module.constants.keys().eq(original.constants.keys()) {
        return Err(
            "the variables and the list of constant banks must stay as the container has them".to_owned()
        );
    }
    let mut edits = Edits { codec, kernels: BTreeMap::new(), warnings: BTreeSet::new() };
    let mut listed: HashMap<&str, &Kernel> = HashMap::new();
    for (kernel, labels) in module.kernels.iter().zip(labels) {
        let (name, Code::Bytes(code)) = (&*kernel.name, &kernel.code) else {
            unreachable!("a cubin's ISA has an encoding")
        };
        let before = originals.get(name).ok_or_else(|| format!("the container has no kernel `{name}`"))?;
        let shape = |kernel: &Kernel| {
            (kernel.parameters.clone(), kernel.local_bytes, Vec::from_iter(kernel.constants.keys().copied()))
        };
        if listed.insert(name, kernel).is_some() || shape(kernel) != shape(before) {
            return Err(format!(
                "`{name}` must come once, with the parameters, stack and list of constant banks that the container has"
            ));
        }
        match by_name.get(&*format!(".nv.shared.{name}")) {
            Some(&shared) => elf.sections[shared].header.sh_size.set(Le, kernel.shared_bytes),
            None if kernel.shared_bytes != 0 => {
                return Err(format!("the container has no shared memory for `{name}`"));
            }
            None => {}
        }
        let index = by_name[&*format!(".text.{name}")];
        let section = &mut elf.sections[index];
        if section.data == blanked(code) {
            section.data = code.clone().into();
        } else {
            let code = padded(codec, code, section.header.sh_addralign(Le))?;
            edits.kernels.insert(
                index,
                Edit { name, labels, old_size: section.data.len() as u64, code, has_moved: false },
            );
        }
    }
    let is_blank = |kernel: &&Kernel| matches!(&kernel.code, Code::Bytes(code) if code.len() > 4 && code[4..].iter().all(|&byte| byte == 0));
    if let Some(missing) =
        original.kernels.iter().filter(is_blank).find(|kernel| !listed.contains_key(&*kernel.name))
    {
        return Err(format!("the container needs the kernel `{}`, which the listing lacks", missing.name));
    }
    for section in &mut elf.sections {
        let Some((bank, owner)) = bank_of(section.name)? else { continue };
        let banks =
            owner.map_or(Some(&module.constants), |owner| listed.get(owner).map(|kernel| &kernel.constants));
        if let Some(contents) =
            banks.and_then(|banks| banks.get(&bank)).filter(|contents| **contents != *section.data)
        {
            section.data = contents.clone().into();
        }
    }
    if !edits.kernels.is_empty() {
        follow_edits(&mut elf, &mut edits)?;
    }
    Ok((elf.write()?, edits.warnings.into_iter().collect()))
}

pub(super) fn padded(codec: &Codec, code: &[u8], alignment: u64) -> Result<Vec<u8>, String> {
    let mut writer = CodeWriter::new(codec);
    writer.push(codec.encode(&codec.role("nop")?))?;
    let (nops, size) = (writer.finish()?, code.len().next_multiple_of(alignment.clamp(1, 128) as usize));
    Ok(code.iter().chain(nops.iter().cycle()).take(size).copied().collect())
}

struct Edit<'a> {
    name: &'a str,
    labels: &'a Labels,
    old_size: u64,
    code: Vec<u8>,
    has_moved: bool,
}

struct Edits<'a> {
    codec: &'a Codec,
    /// By the index of the code's section.
    kernels: BTreeMap<usize, Edit<'a>>,
    warnings: BTreeSet<String>,
}

fn follow_edits(elf: &mut Elf, edits: &mut Edits) -> Result<(), String> {
    let (codec, before) = (edits.codec, elf.symbols()?.to_vec());
    move_all(elf, edits)?;
    let symbols = elf.symbols()?.to_vec();
    for (old, new) in before.iter().zip(&symbols).filter(|(old, new)| old.st_value != new.st_value) {
        let pointer = old.st_value.get(Le).to_le_bytes();
        let is_data = |name: &str| name.starts_with(".nv.global") || name.starts_with(".nv.constant");
        for section in elf
            .sections
            .iter()
            .filter(|section| is_data(section.name) && section.data.as_chunks().0.contains(&pointer))
        {
            edits.warn(
                home_of(new),
                &format!("what may be a pointer to one of its functions, in {}", section.name),
            );
        }
    }
    for index in Vec::from_iter(edits.kernels.keys().copied()) {
        let edit = &edits.kernels[&index];
        let has_moved = edit.has_moved || edit.code.len() as u64 != edit.old_size;
        elf.sections[index].data = edit.code.clone().into();
        let code = Decoded::new(codec, &Code::Bytes(edit.code.clone()))?;
        if has_moved && code.entries.iter().any(|entry| entry.instruction.is_err()) {
            edits.warn(index, "any offset inside its `.word`s");
        }
        let Needs { registers, barriers, exits } = Needs::of(&code, elf.architecture())?;
        let (has_new_abi, header) = (elf.has_new_abi(), &mut elf.sections[index].header);
        let flags = u64::from_le_bytes(pod::bytes_of(&header.sh_flags).as_chunks().0[0]);
        let more = u64::from(barriers).saturating_sub(flags >> info::BARRIERS_IN_FLAGS & 0x7f);
        if !has_new_abi {
            pod::bytes_of_mut(&mut header.sh_flags)
                .copy_from_slice(&(flags + (more << info::BARRIERS_IN_FLAGS)).to_le_bytes());
        }
        if let counted @ 1.. = header.sh_info(Le) >> 24 {
            header.sh_info.set(Le, header.sh_info(Le) & 0xff_ffff | counted.max(registers) << 24);
        }
        for section in &mut elf.sections {
            let is_own =
                section.name.starts_with(".nv.info.") && section.header.sh_info(Le) as usize == index;
            if is_own || section.name == ".nv.info" {
                let mut records = info::read(&section.data)?;
                let is_kernel = records
                    .iter()
                    .any(|record| matches!(record.attribute(), info::KPARAM_INFO | info::EXIT_INSTR_OFFSETS));
                if is_own
                    && is_kernel
                    && !exits.is_empty()
                    && records.iter().all(|record| record.attribute() != info::EXIT_INSTR_OFFSETS)
                {
                    records.push(Record::new(info::EXIT_INSTR_OFFSETS));
                }
                if is_own
                    && has_new_abi
                    && barriers != 0
                    && records.iter().all(|record| record.attribute() != info::NUM_BARRIERS)
                {
                    records.push(Record::of_byte(info::NUM_BARRIERS, 0));
                }
                for record in &mut records {
                    match (record.attribute(), &record.words()[..]) {
                        (info::NUM_BARRIERS, _) if is_own => {
                            *record = Record::of_byte(info::NUM_BARRIERS, record.byte().max(barriers as u8))
                        }
                        (info::EXIT_INSTR_OFFSETS, _) if is_own => record.set_words(exits.iter().copied()),
                        (info::REGCOUNT, &[symbol, count])
                            if symbols
                                .get(symbol as usize)
                                .is_some_and(|symbol| home_of(symbol) == index) =>
                        {
                            record.set_words([symbol, count.max(registers)]);
                        }
                        _ => {}
                    }
                }
                section.data = info::write(&records)?.into();
            }
        }
        let is_stale = |name: &str| is_foreign(name) && (has_moved || name.contains("merc."));
        let stale = elf.sections.iter().filter(|section| is_stale(section.name) && !section.data.is_empty());
        let families: BTreeSet<&str> = stale
            .map(|section| {
                if section.name.contains("merc.") {
                    ".nv.merc.* and .nv.capmerc.*"
                } else {
                    "debug information"
                }
            })
            .collect();
        families.into_iter().for_each(|family| edits.warn(index, family));
    }
    Ok(())
}

impl Edits<'_> {
    fn edit(&mut self, code: usize) -> (&Labels, &mut bool) {
        let edit = self.kernels.get_mut(&code).expect("only edited code is moved");
        (edit.labels, &mut edit.has_moved)
    }
}

impl Mover for Edits<'_> {
    fn moves(&self, code: usize) -> bool {
        self.kernels.contains_key(&code)
    }

    fn place(&mut self, code: usize, offset: u64) -> Result<u64, String> {
        let edit = &self.kernels[&code];
        if offset == 0 || offset == edit.old_size {
            return Ok(if offset == 0 { 0 } else { edit.code.len() as u64 });
        }
        let (name, label) = (edit.name, place_label(offset));
        let (labels, has_moved) = self.edit(code);
        let new = labels.get(&label).or_else(|| labels.get(&instruction_label(offset)));
        let new = *new.ok_or_else(|| {
            format!("the container needs the label `{label}` of `{name}`, which the listing lacks")
        })?;
        *has_moved |= new != offset;
        Ok(new)
    }

    fn instruction(&mut self, code: usize, offset: u64) -> Option<u64> {
        let (labels, has_moved) = self.edit(code);
        let new = labels.get(&instruction_label(offset)).copied();
        *has_moved |= new != Some(offset);
        new
    }

    fn indirect_branch(&mut self, code: usize, old: u64, new: u64) -> bool {
        let (codec, bytes) =
            (self.codec, &mut self.kernels.get_mut(&code).expect("only edited code is moved").code);
        let slot = codec.slots(bytes).flatten().find(|slot| slot.offset == new);
        let is_wide =
            |field: &Field| matches!(field.kind, FieldKind::Register(file) if codec.isa()[file].width > 1);
        let known = slot.and_then(|slot| codec.decode(slot.word));
        if known.is_some_and(|branch| !codec.form(&branch).fields.iter().any(is_wide)) {
            return false;
        }
        let patched = slot.and_then(|slot| {
            let mut branch = codec.decode(slot.word)?;
            let form = codec.form(&branch);
            let back = |offset: u64, field: usize| {
                (offset + form.stride()).wrapping_neg() & mask(form.fields[field].width) as u64
            };
            let is_distance = |&field: &usize| {
                form.fields[field].kind == FieldKind::Signed
                    && [old, new].iter().any(|&at| branch.fields[field] == back(at, field))
            };
            let field = (0..form.fields.len()).find(is_distance)?;
            branch.fields[field] = back(new, field);
            Some((codec.encode(&branch), slot.length as usize / 8))
        });
        match patched {
            Some((word, size)) => bytes[new as usize..][..size].copy_from_slice(&word.to_le_bytes()[..size]),
            None if old != new => self.warn(code, &format!("the indirect branch at {new:#x}")),
            None => {}
        }
        true
    }

    fn warn(&mut self, code: usize, what: &str) {
        self.warnings.insert(format!(
            "`{}` was edited, and this was not kept in step: {what}",
            self.kernels[&code].name
        ));
    }
}
