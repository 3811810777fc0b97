//! Listings: code as text that carries every bit. `docs/listings.md` describes the format.
//!
//! `assemble.rs` calls the passes that read one, and `write.rs` writes one.

mod assemble;
mod assembler;
mod assembly;
mod body;
mod descriptors;
mod foreign;
mod include;
mod labelling;
mod memo;
mod names;
mod packed;
mod parsed;
mod parts;
mod pipeline;
mod read;
mod scheduling;
mod syntax;
mod write;

pub use assemble::{Options, assemble, assemble_source, assemble_with};
pub use assembly::{Assembled, Assembly};
pub use descriptors::Analyst;
pub use include::with_includes;
pub use parts::{Part, parts, parts_of};
pub use scheduling::{Scheduler, Scheduling, Step};
pub use write::{Style, Writer};

pub use crate::labels::Labels;
pub use crate::source::Source;
