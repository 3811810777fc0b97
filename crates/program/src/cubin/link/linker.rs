//! A static linker for one kernel: it places the sections that the kernel needs, and then applies
//! their relocations.
//!
//! The functions that the kernel can reach follow it in one run of code, so a code address is an
//! offset into that.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use object::LittleEndian as Le;
use object::elf::STT_FUNC;
use object::read::elf::Sym;
use sassure_lang::Diagnostic;

use super::{lines, pointers, reach, shared, stack};
use crate::bytes::within;
use crate::cubin::elf::{Allowance, Elf, damaged};
use crate::cubin::read::jump_tables;
use crate::cubin::relocation::{self, Relocation, Target, Unlinkable};
use crate::cubin::symbols::{Symbol, UNDEFINED, home_of, is_variable};
use crate::cubin::{attributes, info, launch};
use crate::module::{BANK_BYTES, Code, Extent, Kernel, Module, Placement, SourceLine, Variable};

const MAX_GLOBAL_BYTES: u64 = 4 << 30;
const MAX_CONSTANT_ALIGNMENT: u64 = 1024;

/// A module of that one kernel, ready to run. What cannot be linked is the kernel's obstacle.
pub fn link(cubin: &[u8], kernel: &str) -> Result<Module, Diagnostic> {
    link_at(cubin, kernel, Placement::Alone)
}

/// The same, for any placement.
pub fn link_at(cubin: &[u8], kernel: &str, placement: Placement) -> Result<Module, Diagnostic> {
    let elf = Elf::parse(cubin)?;
    let mut linker = Linker::new(&elf, placement)?;
    linker.choose_kernel(kernel)?;
    linker.count_registers()?;
    linker.place_code();
    linker.list_function_pointers();
    linker.place_constants()?;
    linker.name_constants()?;
    linker.place_globals()?;
    linker.place_shared();
    linker.heed_attributes()?;
    linker.kernel.local_bytes = stack::size(&elf, &linker.functions)?;
    linker.fill_code()?;
    linker.fill_data()?;
    linker.kernel.lines = linker.lines().unwrap_or_default();
    Ok(Module {
        kernels: vec![linker.kernel],
        ..linker.module
    })
}

/// The module's variables as they are on a device, with no kernel.
pub fn link_data(cubin: &[u8], globals_offset: u64) -> Result<Module, Diagnostic> {
    let elf = Elf::parse(cubin)?;
    let mut linker = Linker::new(&elf, Placement::OnDevice { globals_offset })?;
    linker.place_constants()?;
    linker.name_constants()?;
    linker.place_globals()?;
    // Each kernel's link fills the same data, and has the obstacle if there is one.
    linker.fill_data()?;
    Ok(linker.module)
}

struct Linker<'a> {
    elf: &'a Elf<'a>,
    symbols: &'a [Symbol],
    /// By the section that they apply to.
    relocations: Vec<Vec<Relocation>>,
    /// The sections of code that are linked, the kernel's first.
    functions: Vec<usize>,
    /// On a device, the symbols of the functions whose addresses are taken.
    pointed_to: BTreeSet<usize>,
    /// Where each section of code or constants starts.
    placed: BTreeMap<usize, Target>,
    /// By section and offset, an index into the module's globals.
    globals: BTreeMap<(usize, u64), usize>,
    /// By symbol, the offsets of shared variables.
    shared: HashMap<usize, u64>,
    /// By symbol, the addresses of functions that the file does not define.
    externs: HashMap<usize, u64>,
    name_allowance: Allowance,
    module: Module,
    kernel: Kernel,
}

impl<'a> Linker<'a> {
    fn new(elf: &'a Elf<'a>, placement: Placement) -> Result<Self, Diagnostic> {
        let mut linker = Linker {
            elf,
            symbols: elf.symbols()?,
            functions: Vec::new(),
            relocations: relocation::by_section(elf)?,
            pointed_to: BTreeSet::new(),
            placed: BTreeMap::new(),
            globals: BTreeMap::new(),
            shared: HashMap::new(),
            externs: HashMap::new(),
            name_allowance: Allowance::new(elf.file, "symbols"),
            module: Module {
                isa: elf.isa(),
                placement,
                ..Module::default()
            },
            kernel: Kernel::default(),
        };
        if placement != Placement::Alone {
            linker.pointed_to = pointers::address_taken(elf, linker.symbols, &linker.relocations);
            // These too have the same addresses in every kernel.
            for index in 0..linker.symbols.len() {
                linker.declare_if_extern(index)?;
            }
        }
        Ok(linker)
    }

    fn choose_kernel(&mut self, name: &str) -> Result<(), Diagnostic> {
        let elf = self.elf;
        let entry = elf
            .sections
            .iter()
            .position(|section| section.code_of() == Some(name))
            .ok_or_else(|| Diagnostic::not_found(format!("it has no kernel `{name}`")))?;
        self.kernel.name = name.to_owned();
        self.kernel.virtual_architecture = elf.virtual_architecture();
        if let Some(section) = elf.section(&format!(".nv.info.{name}")) {
            let records = info::read(&section.data)?;
            launch::describe(&mut self.kernel, &records)?;
            // The kernel's own code comes first, so its offsets stay as they are.
            self.kernel.jump_tables = jump_tables(&records)?;
        }
        let pointees = self.pointed_to.iter().map(|&index| &self.symbols[index]);
        let others = pointees.filter(|symbol| elf.home(symbol).is_some());
        let others = others.map(home_of).collect();
        self.functions = reach::functions(elf, &self.relocations, entry, others)?;
        Ok(())
    }

    fn list_function_pointers(&mut self) {
        for &symbol in &self.pointed_to {
            if let Some(Target::Address(offset)) = self.resolve_placed(symbol) {
                let pointer = pointers::pointer_to(symbol);
                self.kernel.function_pointers.insert(pointer, offset);
            }
        }
    }

    fn count_registers(&mut self) -> Result<(), Diagnostic> {
        let counts = launch::register_counts(self.elf)?;
        // `nvlink` counts the callees' registers in the kernel's.
        let counted = if self.elf.is_relocatable() {
            &self.functions[..]
        } else {
            &self.functions[..1]
        };
        let largest = counted.iter().filter_map(|code| counts.get(code)).max();
        self.kernel.bounds.registers = largest.copied().unwrap_or(0);
        Ok(())
    }

    /// The compiler pads each function to whole instructions and bundles, so they need nothing
    /// between them.
    fn place_code(&mut self) {
        let mut end = 0;
        for &function in &self.functions {
            self.placed.insert(function, Target::Address(end));
            end += self.elf.sections[function].data.len() as u64;
        }
    }

    /// The sections of one bank follow each other.
    fn place_constants(&mut self) -> Result<(), Diagnostic> {
        let elf = self.elf;
        let linked: HashSet<&str> = self
            .functions
            .iter()
            .filter_map(|&code| elf.sections[code].code_of())
            .collect();
        for (index, section) in elf.sections.iter().enumerate() {
            let Some(bank) = section.bank()? else {
                continue;
            };
            if bank.owner.is_some_and(|owner| !linked.contains(owner)) {
                continue;
            }
            if !bank.is_drivers() {
                self.place_in_bank(index, bank.number)?;
            } else if !self.relocations[index].is_empty() {
                let name = section.name;
                self.obstruct(format!(
                    "{name} has relocations, as for a texture or surface"
                ));
            }
        }
        Ok(())
    }

    fn place_in_bank(&mut self, index: usize, bank: u32) -> Result<(), Diagnostic> {
        let section = &self.elf.sections[index];
        let name = section.name;
        let alignment = section.alignment().clamp(1, MAX_CONSTANT_ALIGNMENT);
        let contents = self.module.constants.entry(bank).or_default();
        let offset = (contents.len() as u64).next_multiple_of(alignment);
        let end = offset + section.data.len() as u64;
        if end > BANK_BYTES {
            return Err(Diagnostic::limit(format!(
                "{name} does not fit constant bank {bank}"
            )));
        }
        contents.resize(end as usize, 0);
        if offset != 0 && !self.elf.is_relocatable() {
            self.obstruct(format!("{name} is not the only section of its bank"));
        }
        self.placed.insert(index, Target::Constant { bank, offset });
        Ok(())
    }

    /// Lists the module's `__constant__` variables.
    fn name_constants(&mut self) -> Result<(), Diagnostic> {
        for symbol in self.symbols.iter().filter(|symbol| is_variable(symbol)) {
            let home = home_of(symbol);
            if let Some(&Target::Constant { bank, offset }) = self.placed.get(&home)
                && self.elf.sections[home]
                    .bank()?
                    .is_some_and(|bank| bank.owner.is_none())
            {
                let extent = Extent {
                    offset: offset.saturating_add(symbol.st_value(Le)),
                    size: symbol.st_size(Le),
                };
                let name = self.name(symbol)?;
                self.module.variables.push(Variable { name, bank, extent });
            }
        }
        Ok(())
    }

    /// Each variable gets addresses of its own, so that running off it is a fault.
    fn place_globals(&mut self) -> Result<(), Diagnostic> {
        let mut total = 0u64;
        for symbol in self.symbols.iter().filter(|symbol| is_variable(symbol)) {
            if !self.elf.home(symbol).is_some_and(reach::is_global_data) {
                continue;
            }
            let start = (home_of(symbol), symbol.st_value(Le));
            let size = symbol.st_size(Le);
            if let Some(&alias) = self.globals.get(&start)
                && self.module.globals[alias].size >= size
            {
                continue;
            }
            total = total.saturating_add(size);
            if total > MAX_GLOBAL_BYTES {
                return Err(Diagnostic::limit(format!(
                    "its variables take more than the limit of {} GiB",
                    MAX_GLOBAL_BYTES >> 30
                )));
            }
            self.globals.insert(start, self.module.globals.len());
            let name = self.name(symbol)?;
            self.module.add_global(&name, size, Vec::new());
        }
        Ok(())
    }

    fn place_shared(&mut self) {
        let used = self
            .functions
            .iter()
            .flat_map(|&function| &self.relocations[function])
            .map(|relocation| relocation.symbol);
        self.shared = shared::place(self.elf, self.symbols, used, &mut self.kernel);
    }

    /// Goes through the attributes of the module and of every function that was linked.
    fn heed_attributes(&mut self) -> Result<(), Diagnostic> {
        for section in &self.elf.sections {
            let is_linked =
                section.info_of().is_some() && self.placed.contains_key(&section.subject());
            if !is_linked && !section.is_module_info() {
                continue;
            }
            for record in info::read(&section.data)? {
                self.kernel.uses_driver_shared |= record.attribute == info::RESERVED_SMEM_USED;
                if let Some(reason) = attributes::obstacle(record.attribute) {
                    self.obstruct(reason);
                }
            }
        }
        if self.kernel.uses_driver_shared {
            shared::reserve_for_driver(self.elf, &mut self.kernel);
            self.kernel.pair_barrier = shared::pair_barrier(self.elf, self.symbols);
        }
        Ok(())
    }

    fn fill_code(&mut self) -> Result<(), Diagnostic> {
        let mut code = Vec::new();
        for function in self.functions.clone() {
            code.extend(self.relocated(function)?);
        }
        self.kernel.code = Code::Bytes(code);
        Ok(())
    }

    fn fill_data(&mut self) -> Result<(), Diagnostic> {
        for (index, section) in self.elf.sections.iter().enumerate() {
            if let Some(&Target::Constant { bank, offset }) = self.placed.get(&index) {
                let bytes = self.relocated(index)?;
                let contents = self.module.constants.entry(bank).or_default();
                contents[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
            } else if section.name == ".nv.global.init" {
                self.fill_globals(index)?;
            }
        }
        Ok(())
    }

    /// Gives the variables of a section their first values.
    fn fill_globals(&mut self, section: usize) -> Result<(), Diagnostic> {
        let bytes = self.relocated(section)?;
        let mut end = 0;
        for (&(_, offset), &index) in self.globals.range((section, 0)..=(section, u64::MAX)) {
            let variable = &mut self.module.globals[index];
            variable.initial = match within(&bytes, offset, variable.size) {
                Some(initial) if offset >= end => initial.to_vec(),
                _ => {
                    return Err(damaged(format!(
                        "`{}` has no room of its own",
                        variable.name
                    )));
                }
            };
            end = offset + variable.size;
        }
        Ok(())
    }

    /// A kernel runs as well without its source lines, so damage here is no error.
    fn lines(&self) -> Option<Vec<SourceLine>> {
        /// An address past all code, for the functions that were not linked.
        const NOWHERE: u64 = 1 << 31;
        let sections = &self.elf.sections;
        let index = sections
            .iter()
            .position(|section| section.name == ".debug_line")?;
        let mut bytes = sections[index].data.to_vec();
        for relocation in &self.relocations[index] {
            let symbol = self.symbols.get(relocation.symbol)?;
            let address = match self.placed.get(&home_of(symbol)) {
                Some(&Target::Address(start)) => start.wrapping_add(symbol.st_value(Le)),
                _ => NOWHERE,
            };
            relocation
                .apply(&mut bytes, Target::Address(address))
                .ok()?;
        }
        lines::read(&bytes, self.kernel.code.bytes()?.len() as u64).ok()
    }

    /// The section's bytes with its relocations applied. The first that fails is an obstacle.
    fn relocated(&mut self, index: usize) -> Result<Vec<u8>, Diagnostic> {
        let section = &self.elf.sections[index];
        let mut bytes = section.data.to_vec();
        for relocation in std::mem::take(&mut self.relocations[index]) {
            if relocation.symbol >= self.symbols.len() {
                return Err(damaged("a relocation names no symbol"));
            }
            self.declare_if_extern(relocation.symbol)?;
            let is_pointer = self.pointed_to.contains(&relocation.symbol)
                && pointers::takes_address(&relocation, section, self.symbols);
            let target = if is_pointer {
                Ok(Target::Address(pointers::pointer_to(relocation.symbol)))
            } else {
                self.resolve(relocation.symbol)
            };
            let outcome = target.and_then(|target| relocation.apply(&mut bytes, target));
            if let Err(cause) = outcome
                && self.kernel.obstacle.is_none()
            {
                let name = self.name(&self.symbols[relocation.symbol])?;
                self.obstruct(format!(
                    "cannot link `{name}` at {:#x} of {}: {cause}",
                    relocation.offset, section.name
                ));
            }
        }
        Ok(bytes)
    }

    /// Gives an address to a function that the file does not define, the first time that it is met.
    fn declare_if_extern(&mut self, index: usize) -> Result<(), Diagnostic> {
        let symbol = &self.symbols[index];
        let is_extern = home_of(symbol) == UNDEFINED && symbol.st_type() == STT_FUNC;
        if is_extern && self.resolve_placed(index).is_none() {
            let name = self.name(symbol)?;
            let address = Module::extern_address(self.module.externs.len());
            self.module.externs.push(name);
            self.externs.insert(index, address);
        }
        Ok(())
    }

    fn resolve(&self, index: usize) -> Result<Target, Unlinkable> {
        if let Some(target) = self.resolve_placed(index) {
            return Ok(target);
        }
        let symbol = &self.symbols[index];
        if home_of(symbol) != UNDEFINED {
            return Err(Unlinkable::UnknownSymbol);
        }
        match self.elf.symbol_names()(symbol) {
            // Function pointers are plain addresses here, as `nvlink` leaves them, and go through
            // no table.
            Some("__UFT_OFFSET") => Ok(Target::Address(0)),
            Some(name) if name.starts_with(".nv.reservedSmem.") => {
                Ok(Target::Shared(symbol.st_value(Le)))
            }
            _ => Err(Unlinkable::Undefined),
        }
    }

    /// What the symbol stands for, if it has been given a place.
    fn resolve_placed(&self, index: usize) -> Option<Target> {
        if let Some(&offset) = self.shared.get(&index) {
            return Some(Target::Shared(offset));
        }
        if let Some(&address) = self.externs.get(&index) {
            return Some(Target::Address(address));
        }
        let symbol = &self.symbols[index];
        let value = symbol.st_value(Le);
        match self.placed.get(&home_of(symbol)) {
            Some(&Target::Address(start)) => Some(Target::Address(start.wrapping_add(value))),
            Some(&Target::Constant { bank, offset }) => Some(Target::Constant {
                bank,
                offset: offset.wrapping_add(value),
            }),
            _ if is_variable(symbol) => {
                let global = *self.globals.get(&(home_of(symbol), value))?;
                Some(Target::Address(self.module.globals[global].address))
            }
            _ => None,
        }
    }

    fn name(&mut self, symbol: &Symbol) -> Result<String, Diagnostic> {
        let name =
            self.elf.symbol_names()(symbol).ok_or_else(|| damaged("a symbol has no name"))?;
        self.name_allowance.spend(name.len() + 1)?;
        Ok(name.to_owned())
    }

    /// Only the first obstacle is kept.
    fn obstruct(&mut self, reason: String) {
        self.kernel.obstacle.get_or_insert(reason);
    }
}
