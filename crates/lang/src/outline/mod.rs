//! What a spec's text says, with inheritance applied and nothing evaluated: where a name is
//! declared, and an instruction with its layouts written out. So it also serves a spec whose widths
//! or names still have mistakes.

mod definitions;
mod expand;
mod locals;
mod navigate;
mod project;
mod quote;
mod whole;

pub use definitions::Outline;
pub use navigate::Declaration;
pub use project::request_for;
