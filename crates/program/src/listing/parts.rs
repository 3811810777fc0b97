//! Splits a file that holds the listings of several cubins.

use std::ops::Range;

use sassure_lang::Diagnostic;

use super::foreign::{self, Foreign};
use super::syntax::Directive;
use crate::source::Source;

/// The stretch of a listing that one cubin gave.
#[derive(Default)]
pub struct Part {
    pub isa: Option<String>,
    pub kernels: Vec<String>,
    /// Counted from 0.
    pub(super) lines: Range<usize>,
}

/// A new part starts at each `.listing`, and at each `code for` of `cuobjdump`. There is at least
/// one.
pub fn parts(path: &str, text: &str) -> Result<Vec<Part>, Diagnostic> {
    Ok(parts_of(&Source::new(path, text)?))
}

pub fn parts_of(source: &Source) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut part = Part::default();
    for (index, line) in source.trimmed_lines().enumerate() {
        part.lines.end = index + 1;
        if foreign::is_plainly_instruction(line) {
            continue;
        }
        let directive = Directive::split(if line.starts_with('.') { line } else { "" });
        let starts_part = directive.is(".listing") || line.starts_with("code for ");
        if starts_part && part.isa.is_some() {
            part.lines.end = index;
            parts.push(part);
            part = Part::default();
            part.lines = index..index + 1;
        }
        match foreign::recognise(line) {
            Some(Foreign::Isa(isa)) => {
                part.isa.get_or_insert(isa);
            }
            Some(Foreign::Kernel(kernel)) => part.kernels.push(kernel.to_owned()),
            _ if directive.is(".isa") => {
                part.isa.get_or_insert(directive.operands.to_owned());
            }
            _ if directive.is(".kernel") => part.kernels.push(directive.operands.to_owned()),
            _ => {}
        }
    }
    parts.push(part);
    parts
}
