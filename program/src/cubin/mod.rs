//! Cubins: the ELF files that `nvcc -cubin` and `ptxas` write.

mod elf;
mod fresh;
mod image;
mod info;
mod link;
mod needs;
mod offsets;
mod rebuild;

use std::collections::{HashMap, HashSet};

pub use elf::is_cubin;
use elf::{Elf, Section, damaged};
pub use fresh::fresh;
pub use link::{Contents, contents, link};
use object::LittleEndian as Le;
use object::elf::{SHT_REL, SHT_RELA, STT_OBJECT};
use object::read::elf::{SectionHeader, Sym};
pub use offsets::{Landmarks, landmarks};
pub use rebuild::{hollow, rebuild};

use crate::{BANK_BYTES, BANKS, Code, Extent, JumpTables, Kernel, Module, Variable};

/// Every function as a kernel, with its bytes as they are stored. To run one, see [`link`].
pub fn read(bytes: &[u8]) -> Result<Module, String> {
    let elf = Elf::parse(bytes)?;
    let mut module = Module { isa: format!("sm_{}", elf.architecture()), ..Module::default() };
    let mut by_name: HashMap<&str, usize> = HashMap::new();
    for (name, section) in elf.sections.iter().filter_map(|section| Some((section.code_of()?, section))) {
        if by_name.insert(name, module.kernels.len()).is_some() {
            return Err(repeated(section));
        }
        module.kernels.push(Kernel {
            name: name.to_owned(),
            code: Code::Bytes(section.data.to_vec()),
            ..Kernel::default()
        });
    }
    let (mut is_unlinked, mut banks) = (false, HashSet::new());
    for section in &elf.sections {
        let owned_by = |prefix: &str| by_name.get(section.name.strip_prefix(prefix)?).copied();
        if let Some(kernel) = owned_by(".nv.info.") {
            module.kernels[kernel].parameters = parameters(&section.data)?;
            module.kernels[kernel].jump_tables = jump_tables(&section.data)?;
        } else if let Some(kernel) = owned_by(".nv.shared.") {
            module.kernels[kernel].shared_bytes = section.header.sh_size(Le);
        } else if let Some((bank, owner)) = bank_of(section.name)? {
            if section.data.len() as u64 > BANK_BYTES {
                return Err(damaged(format!("{} is larger than a constant bank", section.name)));
            }
            // A listing holds one copy of each bank, and could not give two back.
            if !banks.insert((bank, owner)) {
                return Err(repeated(section));
            }
            match owner.map(|owner| by_name.get(owner)) {
                // The driver fills bank 0 at each launch.
                _ if bank == 0 => None,
                Some(None) => None,
                Some(Some(&kernel)) => module.kernels[kernel].constants.insert(bank, section.data.to_vec()),
                None => module.constants.insert(bank, section.data.to_vec()),
            };
        } else if let Some(target) = relocated(&elf, section).map(|target| &elf.sections[target]) {
            match target.code_of().map(Some).or(bank_of(target.name)?.map(|(_, owner)| owner)) {
                Some(Some(owner)) if let Some(&kernel) = by_name.get(owner) => {
                    module.kernels[kernel].obstacle = Some(Kernel::UNLINKED.to_owned())
                }
                Some(None) => is_unlinked = true,
                _ => {}
            }
        }
    }
    for kernel in module.kernels.iter_mut().filter(|_| is_unlinked) {
        kernel.obstacle = Some(Kernel::UNLINKED.to_owned());
    }

    let (symbols, name_of) = (elf.symbols()?, elf.symbol_names());
    let mut name_allowance = bytes.len().saturating_mul(4);
    for symbol in symbols.iter().filter(|symbol| symbol.st_type() == STT_OBJECT) {
        let home = elf.sections.get(home_of(symbol)).map_or("", |home| home.name);
        if let Some((bank, None)) = bank_of(home)? {
            let name = name_of(symbol).ok_or_else(|| damaged("a symbol has no name"))?;
            name_allowance =
                name_allowance.checked_sub(name.len()).ok_or_else(|| damaged("its symbols overlap"))?;
            let extent = Extent { offset: symbol.st_value(Le), size: symbol.st_size(Le) };
            module.variables.push(Variable { name: name.to_owned(), bank, extent });
        }
    }
    for section in elf.sections.iter().filter(|section| section.name == ".nv.info") {
        for record in
            info::read(&section.data)?.iter().filter(|record| record.attribute() == info::MIN_STACK_SIZE)
        {
            let [symbol, size] = record.words()[..] else { return Err(info::cut_short()) };
            let home =
                symbols.get(symbol as usize).and_then(|symbol| elf.sections.get(home_of(symbol))?.code_of());
            if let Some(&kernel) = home.and_then(|name| by_name.get(name)) {
                // All ones means that recursion leaves the size unknown.
                module.kernels[kernel].local_bytes = if size == u32::MAX { 0 } else { size.into() };
            }
        }
    }
    Ok(module)
}

fn repeated(section: &Section) -> String {
    damaged(format!("it has two sections called {}", section.name))
}

/// The index of the symbol's section.
fn home_of(symbol: &object::elf::Sym64<Le>) -> usize {
    let bytes = object::pod::bytes_of(&symbol.st_shndx);
    u16::from_le_bytes([bytes[0], bytes[1]]).into()
}

fn is_variable(symbol: &object::elf::Sym64<Le>) -> bool {
    /// The type that a variable has before `nvlink`.
    const CUDA_OBJECT: u8 = 13;
    symbol.st_type() == STT_OBJECT || symbol.st_info.0 & 0xf == CUDA_OBJECT
}

/// If the section holds relocations, the index of the one that they apply to.
fn relocated(elf: &Elf, section: &Section) -> Option<usize> {
    let has_some = [SHT_REL, SHT_RELA].contains(&section.header.sh_type(Le)) && !section.data.is_empty();
    Some(section.header.sh_info(Le) as usize).filter(|&target| has_some && target < elf.sections.len())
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

fn jump_tables(info: &[u8]) -> Result<JumpTables, String> {
    let mut tables = JumpTables::new();
    for record in
        info::read(info)?.iter().filter(|record| record.attribute() == info::INDIRECT_BRANCH_TARGETS)
    {
        for (branch, _, targets) in record.indirect_branches()? {
            tables.insert(branch.into(), targets.into_iter().map(u64::from).collect());
        }
    }
    Ok(tables)
}

fn parameters(info: &[u8]) -> Result<Vec<Extent>, String> {
    let mut numbered = Vec::new();
    for record in info::read(info)?.iter().filter(|record| record.attribute() == info::KPARAM_INFO) {
        let [_, place, size] = record.words()[..] else { return Err(info::cut_short()) };
        numbered.push((place & 0xffff, Extent { offset: (place >> 16).into(), size: (size >> 18).into() }));
    }
    numbered.sort_by_key(|(ordinal, _)| *ordinal);
    Ok(numbered.into_iter().map(|(_, extent)| extent).collect())
}
