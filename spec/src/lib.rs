//! The built-in ISAs, elaborated at build time from the files in `isa/`.

use sassure_lang::{Isa, Library};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    ELABORATED.iter().map(|(name, _)| *name)
}

pub fn builtin(name: &str) -> Option<Isa> {
    let (_, bytes) = ELABORATED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(postcard::from_bytes(bytes).expect("the build wrote this with the same types"))
}

/// The files themselves, for specs and theorems that build on them.
pub fn library() -> Library<'static> {
    SOURCES
}
