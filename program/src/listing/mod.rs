//! Listings: code as text that carries every bit. `docs/listings.md` describes the format.

mod code;
mod foreign;
mod read;
mod write;

pub use read::{Assembled, Assembly, Part, assemble, parts};
pub use write::{Style, Writer};

/// The format's version, which a listing states with `.listing`.
const VERSION: u64 = 1;

/// A kernel's labels and their offsets.
pub type Labels = std::collections::HashMap<String, u64>;

/// The label of the place that had this offset when it was disassembled.
pub(crate) fn place_label(offset: u64) -> String {
    format!("L_{offset:04x}")
}

/// The label of the very instruction that had this offset.
pub(crate) fn instruction_label(offset: u64) -> String {
    format!("I_{offset:04x}")
}
