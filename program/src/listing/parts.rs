//! A file that holds the listings of several cubins.

use std::ops::Range;

use sassure_lang::Diagnostic;

use super::foreign::{self, Foreign};
use super::read::split_directive;
use crate::lines::{Source, lines};

/// The stretch of a listing that one cubin gave.
#[derive(Default)]
pub struct Part {
    pub isa: Option<String>,
    pub kernels: Vec<String>,
    /// Counted from 0.
    pub(super) lines: Range<usize>,
}

/// A new part starts at each `.listing`, and at each `code for` of `cuobjdump`. There is at least one.
pub fn parts(path: &str, text: &str) -> Result<Vec<Part>, Diagnostic> {
    let (source, mut parts, mut part) = (Source::new(path, text)?, Vec::new(), Part::default());
    for (index, line) in lines(&source.text).map(str::trim).enumerate() {
        let (name, operands) = split_directive(line);
        if (name.eq_ignore_ascii_case(".listing") || line.starts_with("code for ")) && part.isa.is_some() {
            parts.push(std::mem::replace(&mut part, Part { lines: index..index, ..Part::default() }));
        }
        part.lines.end = index + 1;
        match foreign::recognise(line) {
            Some(Foreign::Isa(isa)) => _ = part.isa.get_or_insert(isa),
            Some(Foreign::Kernel(kernel)) => part.kernels.push(kernel.to_owned()),
            _ if name.eq_ignore_ascii_case(".isa") => _ = part.isa.get_or_insert(operands.to_owned()),
            _ if name.eq_ignore_ascii_case(".kernel") => part.kernels.push(operands.to_owned()),
            _ => {}
        }
    }
    parts.push(part);
    Ok(parts)
}
