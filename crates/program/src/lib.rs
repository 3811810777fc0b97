//! Containers to kernels: fatbins and host files, cubins, listings, PTX modules and FlexGripPlus's
//! files.
//!
//! This crate knows file formats, and nothing of what an instruction does.

pub mod bounds;
mod bytes;
pub mod container;
pub mod cubin;
mod decoded;
pub mod flexgrip;
mod labels;
pub mod listing;
mod module;
pub mod names;
mod parameters;
pub mod ptx;
mod skim;
mod source;

pub use bounds::Bounds;
pub use decoded::{Decoded, Entry, immediates};
pub use module::{
    BANK_BYTES, BANKS, Banks, Code, Extent, Flow, GlobalVariable, JumpTables, Kernel, Module,
    NumberKind, Placement, SharedVariable, SourceLine, Statement, Unreadable, Variable,
};
pub use names::demangled;
pub use skim::{MAX_AFTER_COUNTER, Skimmer};
