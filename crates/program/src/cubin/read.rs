//! Reads a cubin as it is stored, for listing it.

use std::collections::{HashMap, HashSet};

use object::LittleEndian as Le;
use object::elf::STT_OBJECT;
use object::read::elf::Sym;
use sassure_lang::Diagnostic;

use super::data::Data;
use super::elf::{Allowance, Bank, Elf, Section, damaged};
use super::info::{self, Record};
use super::{functions, launch};
use crate::module::{BANK_BYTES, Code, Extent, JumpTables, Kernel, Module, Variable};

/// Every function as a kernel, with no relocation applied. To run one, see [`link`](super::link()).
pub fn read(bytes: &[u8]) -> Result<Module, Diagnostic> {
    let elf = Elf::parse(bytes)?;
    let mut reader = Reader {
        elf: &elf,
        module: Module {
            isa: elf.target(),
            ..Module::default()
        },
        kernel_numbers: HashMap::new(),
        banks: HashSet::new(),
        has_relocated_constants: false,
    };
    reader.read_code()?;
    for section in &elf.sections {
        reader.read_section(section)?;
    }
    reader.find_address_taken()?;
    reader.read_variables()?;
    reader.read_stack_sizes()?;
    if reader.has_relocated_constants {
        for kernel in &mut reader.module.kernels {
            kernel.mark_as_unlinked();
        }
    }
    Ok(reader.module)
}

struct Reader<'a> {
    elf: &'a Elf<'a>,
    module: Module,
    /// Each kernel's place in the module, by name.
    kernel_numbers: HashMap<&'a str, usize>,
    /// The banks that have been read.
    banks: HashSet<Bank<'a>>,
    /// True if a bank of the whole module has relocations.
    has_relocated_constants: bool,
}

impl<'a> Reader<'a> {
    fn kernel(&mut self, name: Option<&str>) -> Option<&mut Kernel> {
        let number = *self.kernel_numbers.get(name?)?;
        Some(&mut self.module.kernels[number])
    }

    fn read_code(&mut self) -> Result<(), Diagnostic> {
        let elf = self.elf;
        for (section, functions) in elf.sections.iter().zip(functions::starts(elf)?) {
            let Some(name) = section.code_of() else {
                continue;
            };
            let number = self.module.kernels.len();
            if self.kernel_numbers.insert(name, number).is_some() {
                return Err(repeated(section));
            }
            self.module.kernels.push(Kernel {
                name: name.to_owned(),
                code: Code::Bytes(section.data.to_vec()),
                functions,
                ..Kernel::default()
            });
        }
        for (index, registers) in launch::register_counts(elf)? {
            if let Some(kernel) = self.kernel(elf.sections[index].code_of()) {
                kernel.bounds.registers = registers;
            }
        }
        Ok(())
    }

    fn read_section(&mut self, section: &Section<'a>) -> Result<(), Diagnostic> {
        if let Some(kernel) = self.kernel(section.info_of()) {
            let records = info::read(&section.data)?;
            launch::describe(kernel, &records)?;
            // A listing counts `.parameter` from the spec's offset, so it leaves these to its
            // container.
            if launch::has_long_list(&records) {
                kernel.parameters.clear();
            }
            kernel.jump_tables = jump_tables(&records)?;
        } else if let Some(kernel) = self.kernel(section.name.strip_prefix(".nv.shared.")) {
            kernel.shared_bytes = section.size();
        } else if let Some(bank) = section.bank()? {
            self.read_bank(section, bank)?;
        } else if let Some(target) = self.elf.relocated_by(section) {
            self.note_relocations(&self.elf.sections[target])?;
        }
        Ok(())
    }

    fn read_bank(&mut self, section: &Section, bank: Bank<'a>) -> Result<(), Diagnostic> {
        if section.data.len() as u64 > BANK_BYTES {
            return Err(damaged(format!(
                "{} is larger than a constant bank",
                section.name
            )));
        }
        // A listing holds one copy of each bank, and could not give two back.
        if !self.banks.insert(bank) {
            return Err(repeated(section));
        }
        if bank.is_drivers() {
            return Ok(());
        }
        if bank.owner.is_none() {
            self.module
                .constants
                .insert(bank.number, section.data.to_vec());
        } else if let Some(kernel) = self.kernel(bank.owner) {
            kernel.constants.insert(bank.number, section.data.to_vec());
        }
        Ok(())
    }

    /// A kernel cannot run unlinked if its code, or a bank that it sees, has relocations.
    fn note_relocations(&mut self, target: &Section) -> Result<(), Diagnostic> {
        let owner = match target.bank()? {
            Some(bank) => {
                self.has_relocated_constants |= bank.owner.is_none();
                bank.owner
            }
            None => target.code_of(),
        };
        if let Some(kernel) = self.kernel(owner) {
            kernel.mark_as_unlinked();
        }
        Ok(())
    }

    fn find_address_taken(&mut self) -> Result<(), Diagnostic> {
        let kernels = &mut self.module.kernels;
        let starts = kernels.iter().flat_map(|kernel| &kernel.functions);
        let data = Data::read(self.elf, &starts.copied().collect())?;
        for kernel in kernels {
            let in_table: Vec<u64> = kernel
                .constants
                .values()
                .flat_map(|bank| functions::table(bank, &kernel.functions))
                .map(|entry| entry.start)
                .collect();
            kernel.has_function_table = !in_table.is_empty();
            kernel.address_taken = if kernel.has_function_table {
                in_table
            } else {
                let starts = kernel.functions.iter().copied();
                starts.filter(|&start| data.has(start)).collect()
            };
        }
        Ok(())
    }

    fn read_variables(&mut self) -> Result<(), Diagnostic> {
        let name_of = self.elf.symbol_names();
        let mut allowance = Allowance::new(self.elf.file, "symbols");
        for symbol in self.elf.symbols()? {
            if symbol.st_type() == STT_OBJECT
                && let Some(home) = self.elf.home(symbol)
                && let Some(bank) = home.bank()?
                && bank.owner.is_none()
            {
                let name = name_of(symbol).ok_or_else(|| damaged("a symbol has no name"))?;
                allowance.spend(name.len())?;
                self.module.variables.push(Variable {
                    name: name.to_owned(),
                    bank: bank.number,
                    extent: Extent {
                        offset: symbol.st_value(Le),
                        size: symbol.st_size(Le),
                    },
                });
            }
        }
        Ok(())
    }

    fn read_stack_sizes(&mut self) -> Result<(), Diagnostic> {
        let elf = self.elf;
        for (function, size) in info::of_functions(elf, info::MIN_STACK_SIZE)? {
            if let Some(kernel) = self.kernel(elf.home(function).and_then(Section::code_of)) {
                kernel.local_bytes = match size {
                    info::UNKNOWN_STACK_SIZE => 0,
                    _ => size.into(),
                };
            }
        }
        Ok(())
    }
}

fn repeated(section: &Section) -> Diagnostic {
    damaged(format!("it has two sections called {}", section.name))
}

pub(super) fn jump_tables(records: &[Record]) -> Result<JumpTables, Diagnostic> {
    let mut tables = JumpTables::new();
    for record in records {
        if record.attribute == info::INDIRECT_BRANCH_TARGETS {
            for branch in record.indirect_branches()? {
                let targets = branch.targets.into_iter().map(u64::from).collect();
                tables.insert(branch.offset.into(), targets);
            }
        }
    }
    Ok(tables)
}
