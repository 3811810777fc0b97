//! The manual as a static site that works from disk. `maud` escapes every text in a page.

mod build;
mod changes;
mod chrome;
mod decoder;
mod diagram;
mod form;
mod instruction;
mod key;
mod model;
mod outline;
mod overview;
mod paths;
mod printer;
mod relatives;
mod renames;
mod search;

pub use build::build;
pub use model::{Evidence, EvidenceOf};
