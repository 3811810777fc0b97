//! Listings: code as text that carries every bit. `docs/listings.md` describes the format.

mod read;
mod write;

pub use read::{Assembled, Assembly, assemble, declared_isa};
pub use write::{write_code, write_kernel_header, write_module_header};

/// The format's version, which a listing states with `.listing`.
const VERSION: u64 = 1;
