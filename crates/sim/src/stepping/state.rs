//! Saves, restores and compares the state of a paused block.

use std::ops::Range;

use super::machine::Machine;
use super::simulation::Simulation;
use crate::barrier::Barriers;
use crate::lanes::{Lanes, mask_where};
use crate::memory::local_rows;
use crate::runner::Round;
use crate::schedule::Control;
use crate::warp::{Arrival, Barrier, Warp};

/// All of a paused block. Global memory, the heap and what has been printed are not in it.
///
/// It suits any machine whose simulation has the same code and launch, the step limit aside.
pub struct BlockState {
    round: Round,
    barriers: Barriers,
    warps: Vec<WarpState>,
    shared: Vec<u8>,
    tensor: Vec<u8>,
    used_local: Range<u64>,
}

struct WarpState {
    /// The parts of the registers, in the simulation's order.
    words: Vec<Lanes>,
    bits: Vec<u32>,
    /// The rows of local memory that had been used.
    local: Vec<u8>,
    control: Control,
    arrivals: Vec<Arrival>,
    steps: u64,
    has_arrived: bool,
    passed: Barrier,
}

/// A set of the places in a block's registers and shared memory.
#[derive(Clone, Default)]
pub struct StateMask {
    /// A mask of lanes for each part of the first warp, then of the second, and so on.
    pub registers: Vec<u32>,
    /// A mask of bytes for each 32 bytes of shared memory.
    pub shared: Vec<u32>,
}

impl StateMask {
    pub fn empty(simulation: &Simulation) -> StateMask {
        let launch = simulation.launch();
        StateMask {
            registers: vec![0; launch.warps_per_block() * simulation.part_count()],
            shared: vec![0; launch.shared.len().div_ceil(32)],
        }
    }
}

impl BlockState {
    /// About how many bytes the copy takes.
    pub fn bytes(&self) -> usize {
        let of_warp = |warp: &WarpState| size_of_val(&warp.words[..]) + warp.local.len();
        self.shared.len() + self.tensor.len() + self.warps.iter().map(of_warp).sum::<usize>()
    }
}

impl Machine<'_> {
    /// Copies the state of the paused block.
    pub fn save(&self) -> BlockState {
        let memory = &self.runner.interpreter.memory;
        let rows = local_rows(&memory.used_local);
        let save_warp = |warp: &Warp| WarpState {
            words: self
                .simulation
                .words
                .iter()
                .map(|&slot| *warp.frame.word(slot))
                .collect(),
            bits: self
                .simulation
                .bits
                .iter()
                .map(|&slot| warp.frame.bit(slot))
                .collect(),
            local: warp.local[rows.clone()].to_vec(),
            control: warp.control.clone(),
            arrivals: warp.arrivals.clone(),
            steps: warp.steps,
            has_arrived: warp.has_arrived,
            passed: warp.passed,
        };
        BlockState {
            round: self.runner.round,
            barriers: self.runner.barriers.clone(),
            warps: self.runner.warps.iter().map(save_warp).collect(),
            shared: memory.shared().to_vec(),
            tensor: memory.tensor.clone(),
            used_local: memory.used_local.clone(),
        }
    }

    /// Goes back, or forward, to a saved state.
    pub fn restore(&mut self, state: &BlockState) {
        let grid = self.runner.grid;
        let block = grid.launch.block_index(state.round.block);
        let memory = &mut self.runner.interpreter.memory;
        memory.shared_mut().copy_from_slice(&state.shared);
        memory.tensor.clone_from(&state.tensor);
        memory.count_as_used(state.used_local.clone());
        for (warp, saved) in self.runner.warps.iter_mut().zip(&state.warps) {
            warp.reset(&grid.program, &[], &grid.program.index_words(block));
            for (&slot, &word) in self.simulation.words.iter().zip(&saved.words) {
                warp.frame.set_word(slot, word);
            }
            for (&slot, &bit) in self.simulation.bits.iter().zip(&saved.bits) {
                warp.frame.set_bit(slot, bit);
            }
            memory.clear_local(&mut warp.local);
            warp.local[local_rows(&state.used_local)].copy_from_slice(&saved.local);
            warp.control = saved.control.clone();
            warp.arrivals = saved.arrivals.clone();
            warp.steps = saved.steps;
            warp.has_arrived = saved.has_arrived;
            warp.passed = saved.passed;
        }
        self.runner.round = state.round;
        self.runner.barriers = state.barriers.clone();
        self.next_block = state.round.block + 1;
    }

    /// True if the block is in a saved state. Registers and shared memory count only where `live`
    /// says so.
    pub fn matches(&self, state: &BlockState, live: &StateMask) -> bool {
        let runner = &self.runner;
        let is_same_warp = |(warp, saved): (&Warp, &WarpState)| {
            has_same_control(warp, saved)
                && self.has_same_registers(warp, saved, live)
                && self.has_same_local(warp, saved, &state.used_local)
        };
        runner.round == state.round
            && runner.barriers == state.barriers
            && runner.warps.iter().zip(&state.warps).all(is_same_warp)
            && runner.interpreter.memory.tensor == state.tensor
            && has_same_bytes(
                runner.interpreter.memory.shared(),
                &state.shared,
                &live.shared,
            )
    }

    fn has_same_registers(&self, warp: &Warp, saved: &WarpState, live: &StateMask) -> bool {
        let Simulation { words, bits, .. } = self.simulation;
        let count = self.simulation.part_count();
        let of_warp = &live.registers[warp.number * count..][..count];
        let (live_words, live_bits) = of_warp.split_at(words.len());
        for ((&slot, old), &lanes) in words.iter().zip(&saved.words).zip(live_words) {
            let new = warp.frame.word(slot);
            if lanes != 0 && mask_where(|lane| new.0[lane] != old.0[lane]) & lanes != 0 {
                return false;
            }
        }
        for ((&slot, old), &lanes) in bits.iter().zip(&saved.bits).zip(live_bits) {
            if (warp.frame.bit(slot) ^ old) & lanes != 0 {
                return false;
            }
        }
        true
    }

    /// Local memory that had not been used when the state was saved must still be zero.
    fn has_same_local(&self, warp: &Warp, saved: &WarpState, saved_used: &Range<u64>) -> bool {
        let saved_rows = local_rows(saved_used);
        let mut own_rows = local_rows(&self.runner.interpreter.memory.used_local);
        warp.local[saved_rows.clone()] == saved.local
            && own_rows.all(|at| saved_rows.contains(&at) || warp.local[at] == 0)
    }
}

fn has_same_control(warp: &Warp, saved: &WarpState) -> bool {
    warp.steps == saved.steps
        && warp.has_arrived == saved.has_arrived
        && warp.passed == saved.passed
        && warp.control == saved.control
        && warp.arrivals == saved.arrivals
}

/// Compares the bytes that are in `live`, which has a mask for each 32.
fn has_same_bytes(own: &[u8], saved: &[u8], live: &[u32]) -> bool {
    let mut chunks = own.chunks(32).zip(saved.chunks(32)).zip(live);
    chunks.all(|((own, saved), &live)| {
        live == 0 || own == saved || mask_where(|byte| own.get(byte) != saved.get(byte)) & live == 0
    })
}
