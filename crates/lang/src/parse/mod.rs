//! Text to syntax tree. `pest` parses by the PEG in `grammar.pest`, and these walk its tree.

mod expr;
mod file;
mod item;
pub mod lex;
mod nesting;
pub mod template;
mod timing;
mod tree;

pub use file::{parse, parse_tree};
pub use tree::{Rule, parse_number};
