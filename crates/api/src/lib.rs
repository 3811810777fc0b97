//! The library behind the crate `sassure`, which re-exports all of it and has the overview.

#![deny(missing_docs)]

pub mod analyse;
pub mod asm;
mod cancel;
pub mod check;
pub mod code;
pub mod conform;
pub mod coverage;
pub mod disasm;
pub mod editor;
mod effort;
pub mod equiv;
mod error;
pub mod explain;
pub mod export;
pub mod files;
mod filter;
pub mod format;
pub mod fuzz;
pub mod inject;
mod input;
mod isa;
pub mod lint;
pub mod merge;
mod obligation;
pub mod prove;
pub mod relink;
pub mod report;
pub mod run;
mod spec;
mod status;
mod threads;
mod unit;
pub mod validate;
pub mod vectors;
pub mod view;

pub use cancel::Cancel;
pub use code::Disassembled;
pub use effort::Effort;
pub use error::Error;
pub use filter::Filter;
pub use input::Input;
pub use isa::Isa;
pub use obligation::ProofStatus;
pub use prove::{Proof, prove};
pub use run::{
    Device, Fault, Instruction, Kernel, Launch, Outcome, Profiled, Site, SourceLine, Statistics,
    Unsupported,
};
pub use sassure_lang::{Diagnostic, ErrorKind, Place};
pub use spec::Spec;
pub use status::Status;
pub use unit::{Routine, Unit};
