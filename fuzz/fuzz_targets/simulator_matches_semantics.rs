#![no_main]

use libfuzzer_sys::fuzz_target;
use sassure_ci::properties::{fuzz, simulator_matches_semantics};

fuzz_target!(|bytes: &[u8]| {
    fuzz(simulator_matches_semantics, bytes);
});
