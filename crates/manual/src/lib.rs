//! The manual, made from a spec alone: [`explain`] for a terminal, and a static [`site`].
//!
//! Those two only lay things out. The other modules work out what there is to say.

pub mod bits;
mod complete;
pub mod examples;
mod explain;
mod lookup;
mod mnemonic;
pub mod parts;
mod prose;
pub mod pseudocode;
mod runnable;
pub mod site;
mod terminal;
mod test_values;
mod theorems;
mod worked;

pub use explain::{explain, gloss};
pub use lookup::{Found, look_up};
pub use terminal::Headings;
