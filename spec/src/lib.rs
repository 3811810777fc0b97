//! The built-in ISAs, elaborated at build time from the files in `isa/`.

use std::ops::Range;

use sassure_lang::{Cases, Isa, Library, is_name_for};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    ELABORATED.iter().map(|(names, _)| names[0])
}

pub fn builtin(name: &str) -> Option<Isa> {
    let (_, bytes) = ELABORATED.iter().find(|(names, _)| names.iter().any(|own| is_name_for(name, own)))?;
    let (mut isa, places): (Isa, Vec<Range<usize>>) =
        postcard::from_bytes(bytes).expect("the build wrote this with the same types");
    for (form, place) in isa.forms.iter_mut().zip(places) {
        form.cases = Cases::from_packed(&BEHAVIOURS[place]);
    }
    Some(isa)
}

/// The files themselves, for specs and theorems that build on them.
pub fn library() -> Library<'static> {
    SOURCES
}
