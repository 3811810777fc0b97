//! The `.isa` language: text in, an elaborated [`Isa`] out. Start reading at [`compile`].
//!
//! This crate knows no instruction set, and nothing of how instructions are run or proved. Every
//! other crate depends on it, so it also holds what they all share: diagnostics, reading files,
//! line numbers, templates and graph algorithms.

mod ast;
mod cases;
mod compile;
mod diagnostic;
mod elaborate;
mod form;
mod format;
mod forms;
pub mod graph;
mod ids;
mod inherit;
mod input;
pub mod ir;
mod isa;
mod launch;
mod line_index;
mod load;
mod outline;
mod packed;
mod parse;
mod registers;
mod source;
mod suggest;
mod template;
pub mod timing;

pub use cases::{Case, Cases};
pub use compile::compile;
pub use diagnostic::{Diagnostic, Diagnostics, ErrorKind, Place};
pub use form::{
    Direction, Field, FieldKind, Form, Pattern, Piece, Quirk, Radix, RegisterUse, Role, Rule,
    Spelling, Syntax,
};
pub use format::format;
pub use forms::{FormSummary, Forms, PackedForm};
pub use ids::{EnumId, FileId, FormId, InstrId, Prose};
pub use input::{add_input, decode_text, inputs, read_file, read_text, read_within};
pub use isa::{Bundle, Enum, Instr, Isa, Length, Theorem, Variant, is_name_for};
pub use launch::{LaunchConvention, Limits};
pub use line_index::LineIndex;
pub use load::{Library, MAX_FILE_BYTES, Request};
pub use outline::{Declaration, Outline, request_for};
pub use packed::Packed;
pub use registers::{RegisterAlias, RegisterFile, Wired};
pub use suggest::{did_you_mean, nearest};
pub use template::fill;
