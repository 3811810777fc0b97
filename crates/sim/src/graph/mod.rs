//! Arithmetic as a graph of micro-operations, with local value numbering and peephole rules.
//!
//! Lowering builds a graph for each instruction, and the compiler builds one for each segment.

mod bitwise;
mod builder;
mod simplify;
mod truth_table;
mod value;

pub use builder::Graph;
#[cfg(target_arch = "x86_64")]
pub use truth_table::Function;
pub use value::{FALSE, Node, ONE, ONES, SIGN, TRUE, Value, ZERO};
