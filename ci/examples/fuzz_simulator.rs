//! The fuzz target `simulator_matches_semantics` on seeded bytes, for a number of seconds. `tools/simulator_faults.py` runs it.

use std::time::Instant;

use sassure_ci::properties::{fuzz, simulator_matches_semantics};

fn main() {
    let seconds = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(10);
    let start = Instant::now();
    for seed in (0..).take_while(|_| start.elapsed().as_secs() < seconds) {
        fuzz(simulator_matches_semantics, &sassure_ci::seeded_bytes(seed, 1024));
    }
}
