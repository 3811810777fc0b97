//! What the command and the library share. It is no part of the public interface, and may change in any release.

mod bytes;
pub mod files;
pub mod input;
pub mod isas;
pub mod tracing;

pub use bytes::Bytes;
use sassure_lang::Diagnostics;

/// The errors inside, which the command shows in colour.
pub fn diagnostics(error: crate::Error) -> Diagnostics {
    error.0
}
