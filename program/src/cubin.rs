//! Cubins: the ELF files that `nvcc -cubin` and `ptxas` write.

use std::collections::HashMap;

use object::elf::{EM_CUDA, FileHeader64, SHT_REL, SHT_RELA, STT_OBJECT};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as Le, SymbolIndex};

use crate::{BANK_BYTES, BANKS, Code, Extent, Kernel, Module, Variable};

type Header = FileHeader64<Le>;

const KPARAM_INFO: u8 = 0x17;
const MIN_STACK_SIZE: u8 = 0x12;
/// From this ELF ABI version on, the architecture is in the second byte of `e_flags`.
const BLACKWELL_ABI: u8 = 8;

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

pub fn read(bytes: &[u8]) -> Result<Module, String> {
    let header = Header::parse(bytes).map_err(|error| format!("it is not a 64-bit cubin: {error}"))?;
    if header.e_machine(Le) != EM_CUDA {
        return Err("it is an ELF file for another processor, not a cubin".to_owned());
    }
    let [old, new, ..] = header.e_flags(Le).0.to_le_bytes();
    let number = if header.e_ident().abi_version >= BLACKWELL_ABI { new } else { old };
    let mut module = Module { isa: format!("sm_{number}"), ..Module::default() };
    let sections = header.sections(Le, bytes).map_err(damaged)?;
    let named = named_sections(&sections, bytes)?;

    let mut by_name: HashMap<&str, usize> = HashMap::new();
    for section in &named {
        if let Some(name) = section.name.strip_prefix(".text.") {
            by_name.insert(name, module.kernels.len());
            let code = Code::Bytes(section.data.to_vec());
            module.kernels.push(Kernel { name: name.to_owned(), code, ..Kernel::default() });
        }
    }
    for section in &named {
        let owned_by = |prefix: &str| by_name.get(section.name.strip_prefix(prefix)?).copied();
        if let Some(kernel) = owned_by(".nv.info.") {
            module.kernels[kernel].parameters = parameters(section.data)?;
        } else if let Some(kernel) = owned_by(".nv.shared.") {
            module.kernels[kernel].shared_bytes = section.header.sh_size(Le);
        } else if let Some((bank, owner)) = bank_of(section.name)? {
            if section.data.len() as u64 > BANK_BYTES {
                return Err(damaged(format!("{} is larger than a constant bank", section.name)));
            }
            match owner.map(|owner| by_name.get(owner)) {
                // The driver fills bank 0 at each launch.
                _ if bank == 0 => None,
                Some(None) => None,
                Some(Some(&kernel)) => module.kernels[kernel].constants.insert(bank, section.data.to_vec()),
                None => module.constants.insert(bank, section.data.to_vec()),
            };
        } else if [SHT_REL, SHT_RELA].contains(&section.header.sh_type(Le)) && !section.data.is_empty() {
            let target = named.get(section.header.sh_info(Le) as usize).map_or("", |target| target.name);
            note_relocations(&mut module, &by_name, target)?;
        }
    }

    let symbols = sections.symbols(Le, bytes, object::elf::SHT_SYMTAB).map_err(damaged)?;
    let name_of = |symbol| symbols.symbol_name(Le, symbol).map(String::from_utf8_lossy).map_err(damaged);
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == STT_OBJECT) {
        let home = symbols.symbol_section(Le, symbol, index).map_err(damaged)?;
        if let Some((bank, None)) =
            bank_of(home.and_then(|home| named.get(home.0)).map_or("", |home| home.name))?
        {
            let extent = Extent { offset: symbol.st_value(Le), size: symbol.st_size(Le) };
            module.variables.push(Variable { name: name_of(symbol)?.into_owned(), bank, extent });
        }
    }
    for section in named.iter().filter(|section| section.name == ".nv.info") {
        for payload in attributes(section.data, MIN_STACK_SIZE)? {
            let symbol = symbols.symbol(SymbolIndex(number_at(payload, 0, 4)? as usize)).map_err(damaged)?;
            if let Some(&kernel) = by_name.get(&*name_of(symbol)?) {
                // All ones means that recursion leaves the size unknown.
                let size = number_at(payload, 4, 4)?;
                module.kernels[kernel].local_bytes = if size == u32::MAX.into() { 0 } else { size };
            }
        }
    }
    Ok(module)
}

struct Section<'f> {
    name: &'f str,
    header: &'f <Header as FileHeader>::SectionHeader,
    data: &'f [u8],
}

fn named_sections<'f>(
    sections: &SectionTable<'f, Header>,
    bytes: &'f [u8],
) -> Result<Vec<Section<'f>>, String> {
    // Sections may share bytes, so a small file could otherwise ask for any amount of memory.
    let mut allowance = bytes.len().saturating_mul(4);
    let read = |header: &'f _| {
        let name = str::from_utf8(sections.section_name(Le, header).map_err(damaged)?).map_err(damaged)?;
        let data = header.data(Le, bytes).map_err(|error| damaged(format!("{name}: {error}")))?;
        allowance = allowance.checked_sub(data.len()).ok_or_else(|| damaged("its sections overlap"))?;
        Ok(Section { name, header, data })
    };
    sections.iter().map(read).collect()
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the cubin is damaged: {cause}")
}

/// The bank that a section such as `.nv.constant2.saxpy` holds, and the kernel that owns it.
fn bank_of(section: &str) -> Result<Option<(u32, Option<&str>)>, String> {
    let Some(rest) = section.strip_prefix(".nv.constant") else { return Ok(None) };
    let (digits, owner) = rest.split_once('.').map_or((rest, None), |(digits, owner)| (digits, Some(owner)));
    match digits.parse() {
        Ok(bank) if bank >= BANKS => Err(damaged(format!("{section} names no constant bank"))),
        parsed => Ok(parsed.ok().map(|bank| (bank, owner))),
    }
}

fn note_relocations(module: &mut Module, by_name: &HashMap<&str, usize>, target: &str) -> Result<(), String> {
    let owner = match (target.strip_prefix(".text."), bank_of(target)?) {
        (Some(kernel), _) => Some(kernel),
        (None, Some((_, owner))) => owner,
        (None, None) => return Ok(()),
    };
    let affected = match owner {
        Some(owner) => by_name.get(owner).map_or(0..0, |&kernel| kernel..kernel + 1),
        None => 0..module.kernels.len(),
    };
    for kernel in &mut module.kernels[affected] {
        kernel.obstacle.get_or_insert_with(|| format!("{target} has relocations, which are not applied"));
    }
    Ok(())
}

fn parameters(info: &[u8]) -> Result<Vec<Extent>, String> {
    let mut numbered = Vec::new();
    for payload in attributes(info, KPARAM_INFO)? {
        let extent = Extent { offset: number_at(payload, 6, 2)?, size: number_at(payload, 8, 4)? >> 18 };
        numbered.push((number_at(payload, 4, 2)?, extent));
    }
    numbered.sort_by_key(|(ordinal, _)| *ordinal);
    Ok(numbered.into_iter().map(|(_, extent)| extent).collect())
}

/// The payload of each record of `.nv.info` that has this attribute.
fn attributes(mut info: &[u8], wanted: u8) -> Result<Vec<&[u8]>, String> {
    const WITH_PAYLOAD: u8 = 4;
    let mut payloads = Vec::new();
    while let [format, attribute, low, high, rest @ ..] = info {
        let length = if *format == WITH_PAYLOAD { u16::from_le_bytes([*low, *high]).into() } else { 0 };
        let (payload, rest) = rest.split_at_checked(length).ok_or_else(cut_short)?;
        payloads.extend((*attribute == wanted).then_some(payload));
        info = rest;
    }
    Ok(payloads)
}

fn number_at(payload: &[u8], offset: usize, size: usize) -> Result<u64, String> {
    let bytes = payload.get(offset..offset + size).ok_or_else(cut_short)?;
    Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

fn cut_short() -> String {
    damaged("a record of .nv.info is cut short")
}
