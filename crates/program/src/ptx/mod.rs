//! PTX modules. The spec holds each instruction, and this holds the rest: declarations, scopes,
//! literals and calls.
//!
//! `link.rs` calls the passes. A kernel is linked with the functions that it can reach, and only
//! their bodies are read.

mod arguments;
mod body;
mod call_graph;
mod computed;
mod constant;
mod directives;
mod emit;
mod emitter;
mod encode;
mod header;
mod link;
mod long_vectors;
mod operand;
mod parse;
mod passing;
mod print;
mod reader;
mod registers;
mod roles;
mod scope;
mod shape;
mod slices;
mod statements;
mod syntax;
mod target;
mod text;
mod unit;
mod value;

pub use header::architecture;
pub(crate) use link::integer;
pub use link::{ISA, Parsed, is_ptx, kernels, link, link_at, link_data, target, with_parsed};
pub use target::set_architecture;
