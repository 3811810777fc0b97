//! One checked specification of NVIDIA's SASS, and the tools that come from it.
//!
//! This crate is the whole public interface; the `sassure-*` crates behind it are internal.
//!
//! ```
//! let isa = sassure::Isa::builtin("sm_50")?;
//! let code = isa.assemble("XMAD.PSL.CBCC R0, R1.H1, R2.H1, R0;")?;
//! let first = &isa.disassemble(&code)?[0];
//! assert_eq!(first.text.as_deref(), Some("XMAD.PSL.CBCC R0, R1.H1, R2.H1, R0"));
//! # Ok::<(), sassure::Error>(())
//! ```
//!
//! To run a kernel without a GPU, as in a test, start at [`Kernel`]. To prove a theorem, call `prove`.

#[doc(hidden)]
pub mod internal;
mod kernel;
mod launch;
mod outcome;
mod profile;
#[cfg(feature = "z3")]
mod proof;
mod site;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use kernel::Kernel;
pub use launch::Launch;
pub use outcome::{Fault, Outcome, Statistics, Unsupported};
pub use profile::Profiled;
#[cfg(feature = "z3")]
pub use proof::{Proof, ProofStatus, prove};
use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, Request};
use sassure_program::{Code, listing};
pub use site::{Instruction, Site, SourceLine};

/// An instruction set.
#[derive(Clone)]
pub struct Isa(Arc<Codec>);

/// One instruction of disassembled code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disassembled {
    /// Bytes into the code.
    pub offset: u64,
    /// The word as it is stored, without any bundle's control word.
    pub word: u128,
    /// As NVIDIA's disassembler prints it; `None` if the spec does not define the word.
    pub text: Option<String>,
}

/// Bad input. It displays as the command line would show it, with the place and the cause.
pub struct Error(Diagnostics);

impl Isa {
    /// A built-in ISA, such as `sm_75`.
    pub fn builtin(name: &str) -> Result<Isa, Error> {
        let isa =
            sassure_spec::builtin(name).ok_or_else(|| error(format!("there is no built-in ISA `{name}`")))?;
        Ok(Isa::new(isa))
    }

    /// The ISAs that a `.isa` file, or a folder of them, declares or extends.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Isa>, Error> {
        let request = Request {
            paths: vec![path.as_ref().into()],
            library: sassure_spec::library(),
            ..Request::default()
        };
        Ok(sassure_lang::compile(&request).map_err(Error)?.into_iter().map(Isa::new).collect())
    }

    fn new(isa: sassure_lang::Isa) -> Isa {
        Isa(Arc::new(Codec::new(Arc::new(isa))))
    }

    pub fn name(&self) -> &str {
        &self.0.isa().name
    }

    /// Encodes a listing with one kernel to its code bytes.
    ///
    /// ```
    /// let code = sassure::Isa::builtin("sm_75")?.assemble("EXIT ; {stall=5 yield}")?;
    /// assert_eq!(code, 0x000fea0003800000_000000000000794d_u128.to_le_bytes());
    /// # Ok::<(), sassure::Error>(())
    /// ```
    pub fn assemble(&self, text: &str) -> Result<Vec<u8>, Error> {
        let kernel = || -> Result<Code, Diagnostics> {
            let text = sassure_lang::decode_text("listing", text.as_bytes())?;
            Ok(listing::assemble(&self.0, "listing", &text, None)?.into_module()?.kernel(None)?.code.clone())
        };
        match kernel().map_err(Error)? {
            Code::Bytes(bytes) => Ok(bytes),
            Code::Instructions(_) => Err(error(format!("{} has no binary encoding", self.name()))),
        }
    }

    /// Decodes bare code. It is an error only if the code stops short.
    ///
    /// ```
    /// let word = 0x000fe40000000f00_00000a0000017a02_u128;
    /// let decoded = sassure::Isa::builtin("sm_75")?.disassemble(&word.to_le_bytes())?;
    /// assert_eq!(decoded[0].text.as_deref(), Some("MOV R1, c[0x0][0x28]"));
    /// # Ok::<(), sassure::Error>(())
    /// ```
    pub fn disassemble(&self, code: &[u8]) -> Result<Vec<Disassembled>, Error> {
        let line = |slot: sassure_codec::Slot| Disassembled {
            offset: slot.offset,
            word: slot.word & sassure_lang::ir::mask(slot.length),
            text: self.0.decode(slot.word).map(|instruction| self.0.text(&instruction, slot.offset)),
        };
        self.0.slots(code).map(|slot| slot.map(line).map_err(error)).collect()
    }
}

fn error(message: String) -> Error {
    Error(Diagnostic::new(message).into())
}

#[doc(hidden)]
impl From<Diagnostics> for Error {
    fn from(errors: Diagnostics) -> Error {
        Error(errors)
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Error {
        Error(error.into())
    }
}

impl fmt::Debug for Isa {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Isa").field(&self.name()).finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Error {}
