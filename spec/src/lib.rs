//! The built-in ISAs, elaborated at build time from the files in `isa/`.

use std::ops::Range;

use sassure_lang::{FormSummary, Forms, Isa, Library, Packed, PackedForm, is_name_for};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// A stretch of `PARTS`.
type Place = Range<usize>;

/// A form's summary, where the form lies, and where its cases do.
type FormPlaces = (FormSummary, Place, Place);

/// The names of the built-in ISAs: real architectures from the oldest, and then virtual ones.
pub fn names() -> impl Iterator<Item = &'static str> {
    NAMES.lines().filter_map(|names| names.split(' ').next())
}

/// The built-in ISA that answers to this name.
pub fn builtin(name: &str) -> Option<Isa> {
    const WRITTEN: &str = "the build wrote this with the same types";
    let answers = |names: &str| names.split(' ').any(|own| is_name_for(name, own));
    let bytes = ELABORATED[NAMES.lines().position(answers)?];
    // The ISA lacks its theorems, its prose and its forms. After it comes where each of those lies.
    let (head, mut rest) = postcard::take_from_bytes(bytes).expect(WRITTEN);
    let (isa, theorems, prose, count): (Isa, Place, Place, usize) = head;
    let mut forms = Vec::with_capacity(count);
    for _ in 0..count {
        let places: FormPlaces;
        (places, rest) = postcard::take_from_bytes(rest).expect(WRITTEN);
        let (summary, form, cases) = places;
        forms.push(PackedForm::new(summary, &PARTS[form], &PARTS[cases]));
    }
    Some(Isa {
        forms: Forms::from_packed(forms),
        theorems: Packed::from_packed(&PARTS[theorems]),
        prose: Packed::from_packed(&PARTS[prose]),
        ..isa
    })
}

/// The files themselves, for specs and theorems that build on them.
pub fn library() -> Library<'static> {
    SOURCES
}
