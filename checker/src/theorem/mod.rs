//! Theorems: for every input, and every choice of registers that `requires` allows.
//!
//! The code is executed symbolically, once for each way in which its registers can alias.

mod execute;
mod image;
mod memory;
mod paths;
mod registers;
mod replay;
mod statement;

pub use paths::prove;
pub use statement::Statement;
