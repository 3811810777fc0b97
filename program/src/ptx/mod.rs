//! PTX modules. The spec holds each instruction; this holds the rest: declarations, scopes, literals and calls.
//!
//! A kernel is linked with the functions that it can reach, and only their bodies are read.

mod body;
mod calls;
mod constant;
mod emit;
mod encode;
mod operand;
mod parse;
mod registers;
mod scope;
mod syntax;
mod text;
mod unit;
mod variables;

use sassure_codec::Codec;
use sassure_lang::Diagnostic;

use crate::{Module, names};

pub const ISA: &str = "ptx";

/// Whether the text is a PTX module, which starts with its version.
pub fn is_ptx(text: &str) -> bool {
    text::after_comments(text).starts_with(".version")
}

/// The value of an expression of integers, as PTX and C write one.
pub(crate) fn integer(text: &str) -> Option<i64> {
    let source = text::without_comments("", text).ok()?;
    constant::count(&parse::constant(&source)?).ok().map(|bits| bits as i64)
}

/// The names of the kernels that a module defines.
pub fn kernels(path: &str, text: &str) -> Result<Vec<String>, Diagnostic> {
    let source = text::without_comments(path, text)?;
    Ok(parse::module(&source)?.kernels().map(|kernel| kernel.name.to_owned()).collect())
}

/// The kernel of this name, or with no name the only one, as a module of its own.
///
/// A statement that the spec or this reader lacks is no error here. It stops a run that reaches it.
pub fn link(codec: &Codec, path: &str, text: &str, kernel: Option<&str>) -> Result<Module, Diagnostic> {
    let source = text::without_comments(path, text)?;
    let file = parse::module(&source)?;
    let symbols: Vec<&str> = file.kernels().map(|kernel| kernel.name).collect();
    let about_file =
        |error: Diagnostic| Diagnostic { message: format!("{path}: {}", error.message), ..error };
    let kernel = symbols[names::choose(&symbols, kernel, "kernel").map_err(about_file)?];

    let mut unit = unit::Unit::new(codec.isa(), &source, &file)?;
    let bodies = calls::reachable(&mut unit, kernel)?;
    let plan = calls::Plan::new(&unit, &bodies)?;
    emit::module(codec, unit, &bodies, &plan)
}
