//! Reading and writing files so that none is harmed.
//!
//! The library notes every file that the process reads through it. An [`Output`] or a [`Folder`]
//! refuses to replace one of those, a read-only file or another output, and writes a plain file
//! whole or not at all. The name `-` is stdin or stdout.
//!
//! ```
//! use sassure::files::{self, Output};
//!
//! let cubin = std::path::Path::new("../../cli/tests/kernels/sm_75.cubin");
//! files::read(cubin, files::MAX_PROGRAM_BYTES)?;
//! assert!(Output::claim(cubin).unwrap_err().message().contains("it is the input"));
//! # Ok::<(), sassure::Error>(())
//! ```
#![expect(
    clippy::disallowed_methods,
    reason = "this is what the others must use"
)]

mod folder;
mod guard;
mod location;
mod output;
mod read;

pub use folder::Folder;
pub(crate) use guard::check_for_another;
pub use output::Output;
pub use read::{MAX_PROGRAM_BYTES, is_standard, name, read, read_text};
pub(crate) use read::{about, cannot_read, read_to_update};
