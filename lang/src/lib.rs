//! The `.isa` language: text in, an elaborated [`Isa`] out.
//!
//! This crate knows no instruction set, and nothing of how instructions are run or proved.

mod ast;
mod diagnostic;
mod elaborate;
pub mod ir;
mod isa;
mod load;
mod parse;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, Place, did_you_mean, nearest};
pub use isa::*;
pub use load::{Library, Request};
pub use source::{decode_text, read_text};

/// Elaboration recurses over expressions, whose depth is limited but not small.
const STACK_BYTES: usize = 256 << 20;

/// Parses and elaborates the ISAs that the request's files declare or extend.
pub fn compile(request: &Request) -> Result<Vec<Isa>, Diagnostics> {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || run_passes(request))
            .map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run_passes(request: &Request) -> Result<Vec<Isa>, Diagnostics> {
    let mut sources = source::Sources::default();
    let definitions = load::load(request, &mut sources)?;
    let mut isas = Vec::new();
    let mut errors = Diagnostics::default();
    let is_wanted = |name: &str| request.only.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(name));
    for definition in definitions.iter().filter(|definition| is_wanted(&definition.name.value)) {
        match elaborate::elaborate(definition, &sources) {
            Ok(isa) => isas.push(isa),
            Err(problems) => problems.into_iter().for_each(|problem| errors.push(sources.locate(problem))),
        }
    }
    if errors.is_empty() { Ok(isas) } else { Err(errors) }
}
