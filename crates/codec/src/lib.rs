//! Bits ⇄ instruction ⇄ text, from an [`Isa`](sassure_lang::Isa) alone.
//!
//! A [`Codec`] does all of it. Its methods are spread over the modules by their jobs: `codec` for
//! words, `stream` for code, `print` and `line` for writing text, and `parse` for reading it.

mod annotation;
pub mod bits;
mod codec;
mod dispatch;
mod evaluator;
mod example;
mod failure;
mod field_text;
mod guess;
mod judge;
mod line;
mod matcher;
mod meaning;
mod modifiers;
mod normal;
mod number;
mod operand;
mod parse;
mod prepared;
mod print;
mod reading;
mod renamed;
mod script;
mod sieve;
mod snippet;
mod stream;
mod theorem;

pub use codec::{Codec, Decoding, Instruction};
pub use failure::ParseError;
pub use field_text::Label;
pub use guess::Guesser;
pub use line::LineLayout;
pub use meaning::NoBehaviour;
pub use normal::{is_word_char, normalise};
pub use number::shows_quietness;
pub use print::{Printed, PrintedPart};
pub use reading::{Parsed, Symbol, Symbols};
pub use renamed::LAST_PRINTS;
pub use stream::{CodeWriter, Slot};
pub use theorem::instruction_lines;
