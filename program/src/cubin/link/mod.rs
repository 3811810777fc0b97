//! What the driver and `nvlink` do to a cubin before one of its kernels runs.
//!
//! The functions that the kernel can reach follow it in one run of code, so a code address is an offset into that.

mod lines;
mod relocation;
mod stack;

use std::collections::{BTreeMap, HashMap, HashSet};

use object::LittleEndian as Le;
use object::elf::{STT_FUNC, Sym64};
use object::read::elf::{SectionHeader, Sym};
use relocation::{Relocation, Target};

use super::elf::{Elf, damaged};
use super::{bank_of, home_of, info, is_variable, parameters};
use crate::{BANK_BYTES, Code, Extent, Kernel, Module, SourceLine, Variable};

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
const IS_SHARED: u8 = 0x40;
/// From this architecture on, the shared memory that the system reserves comes first, and the code steps over it.
const FIRST_WITH_LEADING_RESERVE: u32 = 90;
const RESERVED_SHARED_BYTES: u64 = 0x400;
const MAX_GLOBAL_BYTES: u64 = 4 << 30;

/// What is needed to choose among cubins.
pub struct Contents {
    pub isa: String,
    /// Without the device functions.
    pub kernels: Vec<String>,
    /// Whether it is yet to go through `nvlink`.
    pub is_relocatable: bool,
}

pub fn contents(cubin: &[u8]) -> Result<Contents, String> {
    let elf = Elf::parse(cubin)?;
    let mut homes: Vec<usize> =
        elf.symbols()?.iter().filter(|symbol| other_of(symbol) & IS_KERNEL != 0).map(home_of).collect();
    homes.sort_unstable();
    homes.dedup();
    let kernels =
        homes.iter().filter_map(|&home| elf.sections.get(home)?.code_of()).map(str::to_owned).collect();
    Ok(Contents { isa: format!("sm_{}", elf.architecture()), kernels, is_relocatable: elf.is_relocatable() })
}

/// A module of that one kernel, ready to run. What cannot be linked is the kernel's obstacle.
pub fn link(cubin: &[u8], kernel: &str) -> Result<Module, String> {
    let elf = &Elf::parse(cubin)?;
    let entry = elf.sections.iter().position(|section| section.code_of() == Some(kernel));
    let entry = entry.ok_or_else(|| format!("it has no kernel `{kernel}`"))?;
    let mut linker = Linker {
        elf,
        symbols: elf.symbols()?,
        relocations: relocation::read(elf)?,
        sections: BTreeMap::new(),
        variables: BTreeMap::new(),
        shared: HashMap::new(),
        externs: HashMap::new(),
        name_allowance: cubin.len().saturating_mul(4),
        module: Module { isa: format!("sm_{}", elf.architecture()), ..Module::default() },
        kernel: Kernel { name: kernel.to_owned(), ..Kernel::default() },
    };
    if let Some(info) = elf.section(&format!(".nv.info.{kernel}")) {
        linker.kernel.parameters = parameters(&info.data)?;
    }
    let functions = linker.reach(entry)?;
    linker.place_code(&functions);
    linker.place_constants(&functions)?;
    linker.place_globals()?;
    linker.place_shared(&functions);
    linker.reserve_shared()?;
    linker.kernel.local_bytes = stack::size(elf, &functions)?;
    linker.fill(&functions)?;
    linker.kernel.lines = linker.lines().unwrap_or_default();
    Ok(Module { kernels: vec![linker.kernel], ..linker.module })
}

struct Linker<'a> {
    elf: &'a Elf<'a>,
    symbols: &'a [Sym64<Le>],
    /// By the section that they apply to.
    relocations: Vec<Vec<Relocation>>,
    /// Where each section of code or constants starts.
    sections: BTreeMap<usize, Target>,
    /// By section and offset, an index into the module's globals.
    variables: BTreeMap<(usize, u64), usize>,
    /// By symbol, the offsets of shared variables and the addresses of undefined functions.
    shared: HashMap<usize, u64>,
    externs: HashMap<usize, u64>,
    /// Symbols may share a name's bytes, so a small file could otherwise ask for any amount of memory.
    name_allowance: usize,
    module: Module,
    kernel: Kernel,
}

fn other_of(symbol: &Sym64<Le>) -> u8 {
    symbol.st_other.0
}

fn is_global_data(section: &str) -> bool {
    matches!(section, ".nv.global" | ".nv.global.init")
}

impl Linker<'_> {
    fn name(&mut self, symbol: &Sym64<Le>) -> Result<String, String> {
        let name = self.elf.symbol_names()(symbol).ok_or_else(|| damaged("a symbol has no name"))?;
        self.name_allowance =
            self.name_allowance.checked_sub(name.len() + 1).ok_or_else(|| damaged("its symbols overlap"))?;
        Ok(name.to_owned())
    }

    fn alignment(&self, section: usize) -> usize {
        self.elf.sections[section].header.sh_addralign(Le).clamp(1, 1024) as usize
    }

    /// The sections of the kernel, and of every function that its code or the module's data refers to.
    fn reach(&self, entry: usize) -> Result<Vec<usize>, String> {
        let sections = &self.elf.sections;
        let (mut pending, mut banks) = (Vec::new(), HashMap::<&str, Vec<usize>>::new());
        for (index, section) in sections.iter().enumerate() {
            match bank_of(section.name)? {
                Some((_, Some(owner))) => banks.entry(owner).or_default().push(index),
                Some((_, None)) => pending.push(index),
                None if is_global_data(section.name) => pending.push(index),
                None => {}
            }
        }
        pending.push(entry);
        let (mut functions, mut is_seen) = (Vec::new(), vec![false; sections.len()]);
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut is_seen[index], true) {
                continue;
            }
            if let Some(name) = sections[index].code_of() {
                functions.push(index);
                pending.extend(banks.remove(name).unwrap_or_default());
            }
            for relocation in &self.relocations[index] {
                let symbol = self.symbols.get(relocation.symbol);
                let home = home_of(symbol.ok_or_else(|| damaged("a relocation names no symbol"))?);
                pending.extend(sections.get(home).and_then(|section| section.code_of()).map(|_| home));
            }
        }
        Ok(functions)
    }

    /// The compiler pads each function to whole instructions and bundles, so they need nothing between them.
    fn place_code(&mut self, functions: &[usize]) {
        let mut end = 0;
        for &function in functions {
            self.sections.insert(function, Target::Address(end));
            end += self.elf.sections[function].data.len() as u64;
        }
    }

    /// The sections of one bank follow each other.
    fn place_constants(&mut self, functions: &[usize]) -> Result<(), String> {
        let elf = self.elf;
        let owners: HashSet<_> = functions.iter().map(|&code| elf.sections[code].code_of()).collect();
        for (index, section) in elf.sections.iter().enumerate() {
            let Some((bank, owner)) = bank_of(section.name)? else { continue };
            if owner.is_some() && !owners.contains(&owner) {
                continue;
            }
            // The driver fills bank 0 at each launch.
            if bank == 0 {
                if !self.relocations[index].is_empty() {
                    self.obstruct(format!("{} has relocations, as for a texture or surface", section.name));
                }
                continue;
            }
            let alignment = self.alignment(index);
            let contents = self.module.constants.entry(bank).or_default();
            let offset = contents.len().next_multiple_of(alignment);
            if (offset + section.data.len()) as u64 > BANK_BYTES {
                return Err(format!("{} does not fit constant bank {bank}", section.name));
            }
            contents.resize(offset + section.data.len(), 0);
            if offset != 0 && !elf.is_relocatable() {
                self.obstruct(format!("{} is not the only section of its bank", section.name));
            }
            self.sections.insert(index, Target::Constant { bank, offset: offset as u64 });
        }
        for symbol in self.symbols.iter().filter(|symbol| is_variable(symbol)) {
            if let Some(&Target::Constant { bank, offset }) = self.sections.get(&home_of(symbol))
                && matches!(bank_of(elf.sections[home_of(symbol)].name)?, Some((_, None)))
            {
                let extent =
                    Extent { offset: offset.saturating_add(symbol.st_value(Le)), size: symbol.st_size(Le) };
                let name = self.name(symbol)?;
                self.module.variables.push(Variable { name, bank, extent });
            }
        }
        Ok(())
    }

    /// Each variable gets addresses of its own, so that running off it is a fault.
    fn place_globals(&mut self) -> Result<(), String> {
        let mut total = 0u64;
        for symbol in self.symbols.iter().filter(|symbol| is_variable(symbol)) {
            let (key, size) = ((home_of(symbol), symbol.st_value(Le)), symbol.st_size(Le));
            let is_global = self.elf.sections.get(key.0).is_some_and(|home| is_global_data(home.name));
            let known = self.variables.get(&key).map(|&known| self.module.globals[known].size);
            if !is_global || known.is_some_and(|known| known >= size) {
                continue;
            }
            total = total.saturating_add(size);
            if total > MAX_GLOBAL_BYTES {
                return Err(format!(
                    "its variables take more than the limit of {} GiB",
                    MAX_GLOBAL_BYTES >> 30
                ));
            }
            self.variables.insert(key, self.module.globals.len());
            let name = self.name(symbol)?;
            self.module.add_global(&name, size, Vec::new());
        }
        Ok(())
    }

    /// Before `nvlink`, a shared variable has its alignment in place of an offset, and the dynamic ones are undefined.
    fn place_shared(&mut self, functions: &[usize]) {
        if !self.elf.is_relocatable() {
            let section = self.elf.section(&format!(".nv.shared.{}", self.kernel.name));
            self.kernel.shared_bytes = section.map_or(0, |section| section.header.sh_size(Le));
            return;
        }
        let used = functions.iter().flat_map(|&function| &self.relocations[function]);
        let mut used: Vec<usize> = used.map(|relocation| relocation.symbol).collect();
        used.retain(|&index| other_of(&self.symbols[index]) & IS_SHARED != 0);
        used.sort_unstable();
        used.dedup();
        let (dynamic, fixed): (Vec<usize>, _) =
            used.iter().partition(|&&index| home_of(&self.symbols[index]) == 0);
        let alignment = |index: usize| self.symbols[index].st_value(Le).clamp(1, 1 << 16);
        let mut end = 0u64;
        for index in fixed {
            end = end.next_multiple_of(alignment(index));
            self.shared.insert(index, end);
            end += self.symbols[index].st_size(Le).min(u32::MAX.into());
        }
        if let Some(widest) = dynamic.iter().map(|&index| alignment(index)).max() {
            end = end.next_multiple_of(widest.max(16));
            self.shared.extend(dynamic.iter().map(|&index| (index, end)));
        }
        let has_reserved = self.elf.architecture() >= FIRST_WITH_LEADING_RESERVE && !used.is_empty();
        self.kernel.shared_bytes = end + if has_reserved { RESERVED_SHARED_BYTES } else { 0 };
    }

    /// Library code may use the reserved bytes, even in a kernel that has no shared variable.
    fn reserve_shared(&mut self) -> Result<(), String> {
        let is_linked = |owner: u32| self.sections.contains_key(&(owner as usize));
        let mut is_used = false;
        for section in self.elf.sections.iter().filter(|section| section.name.starts_with(".nv.info.")) {
            is_used |= is_linked(section.header.sh_info(Le))
                && info::read(&section.data)?
                    .iter()
                    .any(|record| record.attribute() == info::RESERVED_SMEM_USED);
        }
        if is_used && self.elf.architecture() >= FIRST_WITH_LEADING_RESERVE {
            self.kernel.shared_bytes = self.kernel.shared_bytes.max(RESERVED_SHARED_BYTES);
        } else if is_used {
            self.kernel.trailing_shared_bytes = RESERVED_SHARED_BYTES;
        }
        Ok(())
    }

    /// Puts the relocated bytes of each section in their place.
    fn fill(&mut self, functions: &[usize]) -> Result<(), String> {
        let mut code = Vec::new();
        for &function in functions {
            code.extend(self.relocated(function)?);
        }
        self.kernel.code = Code::Bytes(code);
        for index in 0..self.elf.sections.len() {
            if let Some(&Target::Constant { bank, offset }) = self.sections.get(&index) {
                let bytes = self.relocated(index)?;
                let contents = self.module.constants.entry(bank).or_default();
                contents[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
            } else if self.elf.sections[index].name == ".nv.global.init" {
                let (bytes, mut end) = (self.relocated(index)?, 0);
                for (&(_, offset), &global) in self.variables.range((index, 0)..=(index, u64::MAX)) {
                    let variable = &mut self.module.globals[global];
                    let initial =
                        bytes.get(offset as usize..).and_then(|rest| rest.get(..variable.size as usize));
                    let misplaced = || damaged(format!("`{}` has no room of its own", variable.name));
                    variable.initial = initial.filter(|_| offset >= end).ok_or_else(misplaced)?.to_vec();
                    end = offset + variable.size;
                }
            }
        }
        Ok(())
    }

    /// A kernel runs as well without them, so damage here is no error.
    fn lines(&self) -> Option<Vec<SourceLine>> {
        /// Past all code, for the functions that were not linked.
        const NOWHERE: u64 = 1 << 31;
        let index = self.elf.sections.iter().position(|section| section.name == ".debug_line")?;
        let mut bytes = self.elf.sections[index].data.to_vec();
        for relocation in &self.relocations[index] {
            let symbol = self.symbols.get(relocation.symbol)?;
            let address = match self.sections.get(&home_of(symbol)) {
                Some(&Target::Address(start)) => start.wrapping_add(symbol.st_value(Le)),
                _ => NOWHERE,
            };
            relocation.apply(&mut bytes, Target::Address(address)).ok()?;
        }
        let Code::Bytes(code) = &self.kernel.code else { return None };
        lines::read(&bytes, code.len() as u64).ok()
    }

    fn relocated(&mut self, index: usize) -> Result<Vec<u8>, String> {
        let section = &self.elf.sections[index];
        let mut bytes = section.data.to_vec();
        for relocation in std::mem::take(&mut self.relocations[index]) {
            let outcome =
                self.resolve(relocation.symbol)?.and_then(|target| relocation.apply(&mut bytes, target));
            if let (Err(cause), None) = (outcome, &self.kernel.obstacle) {
                let (name, offset) = (self.name(&self.symbols[relocation.symbol])?, relocation.offset);
                self.obstruct(format!("cannot link `{name}` at {offset:#x} of {}: {cause}", section.name));
            }
        }
        Ok(bytes)
    }

    /// The inner error is an obstacle.
    fn resolve(&mut self, index: usize) -> Result<Result<Target, String>, String> {
        let symbol = &self.symbols[index];
        let (home, value) = (home_of(symbol), symbol.st_value(Le));
        Ok(Ok(match (self.sections.get(&home), self.variables.get(&(home, value))) {
            _ if let Some(&offset) = self.shared.get(&index) => Target::Shared(offset),
            _ if let Some(&address) = self.externs.get(&index) => Target::Address(address),
            (Some(&Target::Address(start)), _) => Target::Address(start.wrapping_add(value)),
            (Some(&Target::Constant { bank, offset }), _) => {
                Target::Constant { bank, offset: offset.wrapping_add(value) }
            }
            (_, Some(&global)) if is_variable(symbol) => Target::Address(self.module.globals[global].address),
            _ if home != 0 => return Ok(Err("the symbol is of a kind that is not known".to_owned())),
            _ if symbol.st_type() == STT_FUNC => {
                let (name, address) = (self.name(symbol)?, Module::extern_address(self.module.externs.len()));
                self.module.externs.push(name);
                self.externs.insert(index, address);
                Target::Address(address)
            }
            _ => match self.elf.symbol_names()(symbol) {
                // Function pointers are plain addresses here, as `nvlink` leaves them, and go through no table.
                Some("__UFT_OFFSET") => Target::Address(0),
                Some(name) if name.starts_with(".nv.reservedSmem.") => Target::Shared(value),
                _ => return Ok(Err("the file does not define it; link it with nvlink first".to_owned())),
            },
        }))
    }

    fn obstruct(&mut self, reason: String) {
        self.kernel.obstacle.get_or_insert(reason);
    }
}
