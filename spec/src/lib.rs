//! The built-in ISAs, elaborated at build time from the files in `isa/`.

use std::ops::Range;

use sassure_lang::{FormSummary, Forms, Isa, Library, Packed, PackedForm, is_name_for};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// One ISA, as the build script wrote it.
struct Elaborated {
    /// Its own name, and then its siblings'.
    names: &'static [&'static str],
    /// The ISA without its forms, its theorems and its prose, and then where each of those lies.
    bytes: &'static [u8],
}

/// A stretch of `PARTS`.
type Place = Range<usize>;

/// A form's summary, where the form lies, and where its cases do.
type FormPlaces = (FormSummary, Place, Place);

/// The names of the built-in ISAs: real architectures from the oldest, and then virtual ones.
pub fn names() -> impl Iterator<Item = &'static str> {
    ELABORATED.iter().map(|isa| isa.names[0])
}

/// The built-in ISA that answers to this name.
pub fn builtin(name: &str) -> Option<Isa> {
    let answers = |isa: &&Elaborated| isa.names.iter().any(|own| is_name_for(name, own));
    let bytes = ELABORATED.iter().find(answers)?.bytes;
    let (isa, forms, theorems, prose): (Isa, Vec<FormPlaces>, Place, Place) =
        postcard::from_bytes(bytes).expect("the build wrote this with the same types");
    let packed =
        |(summary, form, cases): FormPlaces| PackedForm::new(summary, &PARTS[form], &PARTS[cases]);
    Some(Isa {
        forms: Forms::from_packed(forms.into_iter().map(packed).collect()),
        theorems: Packed::from_packed(&PARTS[theorems]),
        prose: Packed::from_packed(&PARTS[prose]),
        ..isa
    })
}

/// The files themselves, for specs and theorems that build on them.
pub fn library() -> Library<'static> {
    SOURCES
}
