//! What each instruction did in a whole run.

use sassure_program::Decoded;
use sassure_semantics::Counts;

use crate::Instruction;

/// One instruction's line of a [profile](crate::Launch::profile). Each count is summed over its runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profiled {
    pub instruction: Instruction,
    /// How often a warp ran it.
    pub runs: u64,
    /// The lanes that passed its guard.
    pub active_lanes: u64,
    /// The 32-byte sectors of global memory that it used.
    pub sectors: u64,
    /// The fewest sectors that could hold as many bytes.
    pub ideal_sectors: u64,
    /// The passes through shared memory's banks that it needed.
    pub wavefronts: u64,
    /// Those of the passes that bank conflicts caused.
    pub bank_conflicts: u64,
}

pub(crate) fn rows(kernel: &sassure_program::Kernel, code: &Decoded, profile: &[Counts]) -> Vec<Profiled> {
    let row = |(index, counts): (usize, &Counts)| Profiled {
        instruction: Instruction::new(kernel, code, index),
        runs: counts.runs,
        active_lanes: counts.active_lanes,
        sectors: counts.sectors,
        ideal_sectors: counts.ideal_sectors,
        wavefronts: counts.wavefronts,
        bank_conflicts: counts.wavefronts.saturating_sub(counts.ideal_wavefronts),
    };
    profile
        .iter()
        .take(code.entries.len())
        .enumerate()
        .filter(|(_, counts)| counts.runs != 0)
        .map(row)
        .collect()
}
