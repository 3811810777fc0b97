//! How well one instruction's accesses suit a GPU's memory.

use sassure_lang::ir::Space;
use sassure_semantics::Counts;

use crate::interpret::{Touched, Use};

/// Global memory moves in sectors of this many bytes.
const SECTOR: u64 = 32;
/// Shared memory has this many banks, each of which serves one four-byte word at a time.
const BANKS: u64 = 32;

pub fn count(counts: &mut Counts, active: u32, touches: &[Touched]) {
    counts.runs += 1;
    counts.active_lanes += u64::from(active.count_ones());
    let mut steps: Vec<usize> = touches.iter().map(|touched| touched.step).collect();
    steps.sort_unstable();
    steps.dedup();
    // An atomic's load and store are one access.
    steps.truncate(if touches.iter().any(|touched| touched.usage == Use::Atomic) { 1 } else { steps.len() });
    for step in steps {
        let units = |space: Space, size: u64| {
            let own = touches.iter().filter(|touched| touched.step == step && touched.touch.space == space);
            let spans = own.map(|Touched { touch, .. }| {
                touch.address / size..=(touch.address + u64::from(touch.bytes) - 1) / size
            });
            let mut units: Vec<u64> = spans.flatten().collect();
            units.sort_unstable();
            units.dedup();
            units
        };
        counts.sectors += units(Space::Global, SECTOR).len() as u64;
        counts.ideal_sectors += (units(Space::Global, 1).len() as u64).div_ceil(SECTOR);
        let (words, mut loads) = (units(Space::Shared, 4), [0; BANKS as usize]);
        words.iter().for_each(|word| loads[(word % BANKS) as usize] += 1);
        counts.wavefronts += loads.into_iter().max().unwrap_or(0);
        counts.ideal_wavefronts += (words.len() as u64).div_ceil(BANKS);
    }
}
