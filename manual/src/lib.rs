//! The manual, made from a spec alone: `explain` for a terminal, and a static site.
//!
//! The modules here work out what there is to say of an instruction; `explain` and `site` only lay it out.

pub mod bits;
mod examples;
mod explain;
mod lookup;
pub mod parts;
mod prose;
pub mod pseudocode;
pub mod site;
mod theorems;
mod worked;

pub use explain::{explain, gloss};
pub use lookup::{Found, look_up};
