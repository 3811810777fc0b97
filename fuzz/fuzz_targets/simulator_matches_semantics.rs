#![no_main]

use arbitrary::Unstructured;
use libfuzzer_sys::fuzz_target;
use sassure_ci::case::Case;
use sassure_ci::{builtin_codecs, padded};

fuzz_target!(|bytes: &[u8]| {
    let bytes = padded(bytes);
    let source = &mut Unstructured::new(&bytes);
    if let Ok(codec) = source.choose(builtin_codecs())
        && let Ok(case) = Case::arbitrary(codec, source)
        && case.compare(codec).is_err()
    {
        panic!("{}", case.shrunk(codec).compare(codec).unwrap_err());
    }
});
