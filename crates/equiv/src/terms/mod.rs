//! The terms that every stage works on, and operations on them that know nothing of programs.

pub mod bitwise;
mod bounds;
pub mod expand;
pub mod extremum;
pub mod newest;
pub mod open;
pub mod path;
mod polynomial;
pub mod query;
pub mod rewrite;
pub mod ring;
pub mod unfold;
pub mod values;
pub mod world;
