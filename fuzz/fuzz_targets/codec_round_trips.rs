#![no_main]

use libfuzzer_sys::fuzz_target;
use sassure_ci::properties::{codec_round_trips, fuzz};

fuzz_target!(|bytes: &[u8]| {
    fuzz(codec_round_trips, bytes);
});
