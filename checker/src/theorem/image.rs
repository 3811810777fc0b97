//! The memory of a candidate counterexample, and a launch that starts with it.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::Space;
use sassure_program::{BANK_BYTES, BANKS};
use sassure_runtime::{Global, Launch};
use sassure_semantics::Change;

use super::execute::Start;

/// Global memory is made in aligned pieces of this size, which hold the widest access.
const PIECE_BYTES: u64 = 16;

/// Bytes by their space and address. All others are zero.
#[derive(Clone, Default)]
pub struct Image(BTreeMap<(Space, u64), u8>);

impl Image {
    /// What `values` gives the bytes that are read. A run's local memory always starts as zeros.
    pub fn before(start: &Start, values: &[u128]) -> Image {
        let mut image = Image::default();
        for byte in start.bytes.iter().filter(|byte| byte.space != Space::Local) {
            let address = values[byte.address.index()] as u64;
            image
                .0
                .insert((byte.space, address), values[byte.value.index()] as u8);
        }
        image
    }

    pub fn byte(&self, space: Space, address: u64) -> u8 {
        self.0.get(&(space, address)).copied().unwrap_or(0)
    }

    /// Takes in what an instruction has stored.
    pub fn follow(&mut self, changes: &[Change]) {
        for change in changes {
            if let Change::Accessed {
                space,
                address,
                bytes,
                stored: Some(value),
                ..
            } = *change
            {
                for (index, byte) in (0..u64::from(bytes)).zip(value.to_le_bytes()) {
                    self.0.insert((space, address + index), byte);
                }
            }
        }
    }

    /// Makes the memory around each access. One that no memory can hold is left to fault.
    pub fn map(&self, accesses: &[(Space, u64)], launch: &mut Launch) -> Global {
        let mut global = Global::default();
        let pieces: BTreeSet<(Space, u64)> = accesses
            .iter()
            .map(|&(space, address)| (space, address / PIECE_BYTES * PIECE_BYTES))
            .collect();
        for (space, start) in pieces {
            let Some(end) = start.checked_add(PIECE_BYTES) else {
                continue;
            };
            let bytes: Vec<u8> = (start..end)
                .map(|address| self.byte(space, address))
                .collect();
            let bank = (start >> 32) as u32;
            let offset = start as u32 as usize;
            match space {
                Space::Global => global.insert(start, &bytes),
                Space::Shared if end <= Space::WINDOW_BYTES => {
                    place(&mut launch.shared, offset, &bytes)
                }
                Space::Constant if bank < BANKS && (offset as u64) < BANK_BYTES => {
                    place(launch.constants.entry(bank).or_default(), offset, &bytes);
                }
                Space::Local => launch.local_bytes = u32::MAX,
                _ => {}
            }
        }
        global
    }

    /// Each run of neighbouring bytes, as a name such as `global[0x10]` and the bytes from there.
    pub fn named_runs(&self) -> Vec<(String, String)> {
        let mut runs: Vec<(String, String)> = Vec::new();
        let mut next = None;
        for (&(space, address), byte) in &self.0 {
            match runs.last_mut() {
                Some((_, bytes)) if next == Some((space, address)) => {
                    *bytes += &format!(" {byte:02x}")
                }
                _ => runs.push((
                    format!("{}[{address:#x}]", space.name()),
                    format!("{byte:02x}"),
                )),
            }
            next = Some((space, address.wrapping_add(1)));
        }
        runs
    }
}

fn place(memory: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    memory.resize(end.max(memory.len()), 0);
    memory[offset..end].copy_from_slice(bytes);
}
