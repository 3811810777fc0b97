#![no_main]

use libfuzzer_sys::fuzz_target;
use sassure_ci::properties::{fuzz, semantics_match_z3};

fuzz_target!(|bytes: &[u8]| {
    fuzz(semantics_match_z3, bytes);
});
