//! The formatter. As `gofmt` does, it keeps the author's line breaks and decides all other white
//! space, so no comment can move away from what it is about.
//!
//! The text is cut into `tokens`, which are gathered into indented `lines`, whose cells are then
//! put in `columns`.

mod columns;
mod file;
mod lines;
mod tokens;

pub use file::format;
