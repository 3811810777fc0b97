//! Listings: code as text that carries every bit. `docs/listings.md` describes the format.

mod assembly;
mod code;
mod foreign;
mod include;
mod names;
mod parts;
mod read;
mod scheduling;
mod write;

pub use assembly::{Assembled, Assembly};
pub use include::with_includes;
pub use parts::{Part, parts};
pub use read::{Options, assemble, assemble_with};
pub use scheduling::{Scheduler, Scheduling, Step};
pub use write::{Style, Writer};

use crate::lines::{bracketed_comment, lines};

/// The format's version, which a listing states with `.listing`.
const VERSION: u64 = 1;

/// A kernel's labels and their offsets.
pub type Labels = std::collections::HashMap<String, u64>;

/// The lines that may be directives. It is a quick look, which takes no notice of comments.
fn directives(text: &str) -> impl Iterator<Item = &str> {
    lines(text)
        .map(str::trim_start)
        .map(|line| line[bracketed_comment(line).flatten().unwrap_or(0)..].trim_start())
        .filter(|line| line.starts_with('.'))
}

fn has_directive(text: &str, names: &[&str]) -> bool {
    directives(text)
        .any(|line| names.iter().any(|name| read::split_directive(line).0.eq_ignore_ascii_case(name)))
}

/// The label of the place that had this offset when it was disassembled.
pub(crate) fn place_label(offset: u64) -> String {
    format!("L_{offset:04x}")
}

/// The label of the very instruction that had this offset.
pub(crate) fn instruction_label(offset: u64) -> String {
    format!("I_{offset:04x}")
}
