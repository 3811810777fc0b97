//! Containers to kernels: fatbins and host files, cubins, listings, PTX modules and FlexGripPlus's files.
//!
//! This crate knows file formats, and nothing of what an instruction does.

pub mod container;
pub mod cubin;
mod decoded;
pub mod flexgrip;
mod lines;
pub mod listing;
pub mod names;
pub mod ptx;

use std::collections::BTreeMap;

pub use decoded::{Decoded, Entry};
pub use names::demangled;
use sassure_codec::Instruction;
use sassure_lang::Diagnostic;

/// Constant banks are numbered below this.
pub const BANKS: u32 = 32;
/// The size of the largest constant bank, and of the largest parameter list.
pub const BANK_BYTES: u64 = 1 << 16;

/// The kernels of one file, and the data that they share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub isa: String,
    pub kernels: Vec<Kernel>,
    pub constants: Banks,
    pub variables: Vec<Variable>,
    /// `__device__` variables and string literals, at the addresses that the code has for them.
    pub globals: Vec<GlobalVariable>,
    /// Functions that the code calls and does not define, at [`Module::extern_address`].
    pub externs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GlobalVariable {
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// Its first bytes. The rest are zeros.
    pub initial: Vec<u8>,
}

/// The instructions from this offset on, up to the next of these, came from this line. Line 0 is unknown.
/// Inlined code has several at one offset, the outermost call first.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceLine {
    pub offset: u64,
    pub file: String,
    pub line: u64,
}

/// The contents of constant banks, by number.
pub type Banks = BTreeMap<u32, Vec<u8>>;

/// By the offset of an indirect branch, where it may go.
pub type JumpTables = BTreeMap<u64, Vec<u64>>;

/// A `__constant__` variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub bank: u32,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub offset: u64,
    pub size: u64,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    pub name: String,
    pub code: Code,
    /// Offsets count from the first parameter.
    pub parameters: Vec<Extent>,
    /// By their places in that list, those that a listing names.
    pub parameter_names: std::collections::BTreeMap<usize, String>,
    pub shared_bytes: u64,
    /// Shared memory for library code, which comes after the dynamic part.
    pub trailing_shared_bytes: u64,
    pub local_bytes: u64,
    /// Banks that only this kernel sees.
    pub constants: Banks,
    /// In order of offset, if the file has them.
    pub lines: Vec<SourceLine>,
    pub jump_tables: JumpTables,
    /// Why the kernel cannot be run as it was loaded, if it cannot.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    Bytes(Vec<u8>),
    /// For an ISA with no encoding.
    Instructions(Vec<Statement>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Or why it cannot be run, with its place.
    pub instruction: Result<Instruction, String>,
    /// As the file has it, where the instruction has other names for its registers.
    pub written: Option<String>,
}

impl From<Instruction> for Statement {
    fn from(instruction: Instruction) -> Statement {
        Statement { instruction: Ok(instruction), written: None }
    }
}

impl Kernel {
    const UNLINKED: &str = "it has relocations, and no `.container` to link it with";

    /// Whether nothing says what its parameters are.
    pub fn is_bare(&self) -> bool {
        self.name == Module::UNNAMED && self.parameters.is_empty()
    }
}

impl Default for Code {
    fn default() -> Code {
        Code::Bytes(Vec::new())
    }
}

impl Module {
    /// The name of the kernel in code that names none.
    pub const UNNAMED: &str = "main";

    /// Where a function that the module does not define is taken to be: past all code, and within 32 bits.
    pub fn extern_address(index: usize) -> u64 {
        0x7f00_0000 + 0x100 * index as u64
    }

    /// The generic address of a byte of a bank, as the spec's `constant_window` has it. A launch maps a copy of
    /// each bank that holds variables there.
    pub fn constant_address(bank: u32, offset: u64) -> u64 {
        (0x7d03_0000_0000 + u64::from(bank) * BANK_BYTES).wrapping_add(offset)
    }

    /// Adds a variable in global memory, with nothing mapped around it, and gives its address.
    pub fn add_global(&mut self, name: &str, size: u64, initial: Vec<u8>) -> u64 {
        const GAP: u64 = 1 << 16;
        let end = self.globals.last().map_or(0x7e00_0000_0000, |last| last.address + last.size);
        let address = (end + GAP).next_multiple_of(GAP);
        self.globals.push(GlobalVariable { name: name.to_owned(), address, size, initial });
        address
    }

    /// Bare code, as a module of one kernel with no parameters.
    pub fn of_code(isa: &str, bytes: Vec<u8>) -> Module {
        let kernel = Kernel { name: Self::UNNAMED.to_owned(), code: Code::Bytes(bytes), ..Kernel::default() };
        Module { isa: isa.to_owned(), kernels: vec![kernel], ..Module::default() }
    }

    /// The kernel of this name, or with no name the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<&Kernel, Diagnostic> {
        let symbols: Vec<&str> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        Ok(&self.kernels[names::choose(&symbols, name, "kernel")?])
    }
}
