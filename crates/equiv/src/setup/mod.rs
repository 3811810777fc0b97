//! The first stage: the two programs, and what each starts from.

pub mod body;
pub mod flow;
pub mod graph;
pub mod mode;
pub mod nest;
pub mod precondition;
pub mod program;
pub mod setting;
