//! The `.isa` language: text in, an elaborated [`Isa`] out.
//!
//! This crate knows no instruction set, and nothing of how instructions are run or proved.

mod ast;
mod cases;
mod diagnostic;
mod elaborate;
pub mod ir;
mod isa;
mod load;
mod parse;
mod source;
pub mod timing;

pub use cases::{Case, Cases};
pub use diagnostic::{Diagnostic, Diagnostics, Place, did_you_mean, nearest};
pub use isa::*;
pub use load::{Library, Request};
use rayon::prelude::*;
pub use source::{decode_text, read_text};

/// Elaboration recurses over expressions, whose depth is limited but not small.
const STACK_BYTES: usize = 256 << 20;
const MOST_THREADS: usize = 4;

/// Parses and elaborates the ISAs that the request's files declare or extend.
pub fn compile(request: &Request) -> Result<Vec<Isa>, Diagnostics> {
    rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .num_threads(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS))
        .build()
        .map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?
        .install(|| run_passes(request))
}

fn run_passes(request: &Request) -> Result<Vec<Isa>, Diagnostics> {
    let mut sources = source::Sources::default();
    let definitions = load::load(request, &mut sources)?;
    let mut isas = Vec::new();
    let mut errors = Diagnostics::default();
    let is_wanted = |name: &str| request.only.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(name));
    let wanted = definitions.par_iter().filter(|definition| is_wanted(&definition.name.value));
    for outcome in wanted.map(|definition| elaborate::elaborate(definition, &sources)).collect::<Vec<_>>() {
        match outcome {
            Ok(isa) => isas.push(isa),
            Err(problems) => problems.into_iter().for_each(|problem| errors.push(sources.locate(problem))),
        }
    }
    if errors.is_empty() { Ok(isas) } else { Err(errors) }
}
