//! What the fuzz targets check, on seeded bytes.

use arbitrary::{Result, Unstructured};
use sassure_ci::properties::{self, Finding};
use sassure_ci::seeded_bytes;

fn holds(property: fn(&mut Unstructured) -> Result<Finding>, count: u64) {
    let checked =
        (0..count).filter(|&seed| properties::fuzz(property, &seeded_bytes(seed, 64))).count() as u64;
    assert!(checked > count / 3, "only {checked} of {count} inputs made something to check");
}

#[test]
fn the_codec_round_trips() {
    holds(properties::codec_round_trips, 5000);
}

#[test]
#[cfg(feature = "z3")]
fn the_semantics_match_z3() {
    holds(properties::semantics_match_z3, 400);
}
