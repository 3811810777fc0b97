//! What a kernel does on the reference evaluator, as far as a proof speaks of it.

use std::collections::BTreeMap;

use sassure_lang::ir::{LANES, Space};
use sassure_program::{Decoded, Module};
use sassure_runtime::{Argument, Launch, Stop, bind};
use sassure_semantics::{Change, Observed, run_observed};

use super::fragments::library;
use crate::values::seeded_bytes;

const BUFFER_BYTES: usize = 4096;
/// Right code takes under 4,000 steps. A mutant that does the same may run each lane alone, with
/// repeated lines.
const MAX_STEPS: u64 = 2 * 32 * 4000;

#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub threads: u32,
    pub blocks: u32,
    /// The kernel's third parameter.
    pub number: u32,
}

pub struct Observation {
    stop: Option<Stop>,
    /// All of the global buffers, and the bytes of other spaces that are no longer zero.
    memory: BTreeMap<Byte, u8>,
    /// For each thread, the instructions that order memory, by their mnemonics.
    ordering: BTreeMap<usize, Vec<String>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Byte {
    space: Space,
    /// The thread that owns it, if it is in local memory.
    owner: Option<usize>,
    address: u64,
}

/// Runs the kernel, and observes global memory and `spaces`. `None` if it cannot be launched.
pub fn observe(
    code: &Decoded,
    module: &Module,
    start: Start,
    spaces: &[Space],
) -> Option<Observation> {
    let mut launch = Launch::new([start.blocks, 1, 1], [start.threads, 1, 1]);
    launch.max_steps = MAX_STEPS;
    let arguments = vec![
        Argument::Buffer(seeded_bytes(1, BUFFER_BYTES)),
        Argument::Buffer(seeded_bytes(2, BUFFER_BYTES)),
        Argument::Value(start.number.to_le_bytes().to_vec()),
    ];
    let bound = bind(
        code.codec.isa(),
        module,
        &module.kernels[0],
        launch,
        arguments,
        &[],
        &[],
    )
    .ok()?;
    let mut seen = Observation {
        stop: None,
        memory: BTreeMap::new(),
        ordering: BTreeMap::new(),
    };
    for block in 0..start.blocks {
        let mut observer = |step: Observed| {
            let first_thread = (block * start.threads) as usize + step.warp * LANES;
            seen.note_ordering(&code.text(step.index), first_thread, step.active);
            seen.note_stores(step.changes, first_thread);
        };
        let blocks = block.into()..u64::from(block) + 1;
        let stop = run_observed(code, &bound.launch, &bound.global, blocks, &mut observer).stop;
        seen.stop = seen.stop.or(stop);
    }
    seen.memory
        .retain(|byte, _| byte.space != Space::Global && spaces.contains(&byte.space));
    for &first in bound.addresses.iter().flatten() {
        let (buffer, _) = bound.global.find(first, 1)?;
        for offset in 0..BUFFER_BYTES {
            let byte = Byte {
                space: Space::Global,
                owner: None,
                address: first + offset as u64,
            };
            seen.memory.insert(byte, buffer.read(offset, 1) as u8);
        }
    }
    Some(seen)
}

impl Observation {
    fn note_ordering(&mut self, text: &str, first_thread: usize, lanes: u32) {
        let mut words = text.split(' ').filter(|word| !word.starts_with('@'));
        let mnemonic = words.next().unwrap_or_default();
        let Some(part) = library()
            .ordering
            .iter()
            .find_map(|part| mnemonic.find(part))
        else {
            return;
        };
        // An access is known by its ordering, and the others by their operands too.
        let is_access = text.contains('[');
        let name = if is_access {
            mnemonic[part..].to_owned()
        } else {
            text.to_owned()
        };
        for lane in (0..LANES).filter(|lane| lanes >> lane & 1 == 1) {
            self.ordering
                .entry(first_thread + lane)
                .or_default()
                .push(name.clone());
        }
    }

    fn note_stores(&mut self, changes: &[Change], first_thread: usize) {
        for change in changes {
            let Change::Accessed {
                lane,
                space,
                address,
                bytes,
                stored: Some(value),
            } = *change
            else {
                continue;
            };
            let owner = (space == Space::Local).then_some(first_thread + lane);
            for (address, byte) in (address..).zip(value.to_le_bytes()).take(bytes as usize) {
                self.memory.insert(
                    Byte {
                        space,
                        owner,
                        address,
                    },
                    byte,
                );
            }
        }
        self.memory.retain(|_, byte| *byte != 0);
    }

    /// True if it ran to its end.
    pub fn is_whole(&self) -> bool {
        self.stop.is_none()
    }

    /// How the other run falls short of this one, if it does.
    pub fn difference(&self, other: &Observation) -> Option<String> {
        if let Some(stop) = &other.stop {
            return Some(format!("the mutant stops: {stop:?}"));
        }
        for byte in self.memory.keys().chain(other.memory.keys()) {
            if self.memory.get(byte) != other.memory.get(byte) {
                return Some(format!(
                    "{} memory differs at {:#x}",
                    byte.space.name(),
                    byte.address
                ));
            }
        }
        // The mutant may run more of them, so the test is for a subsequence.
        for (thread, wanted) in &self.ordering {
            let mut found = other.ordering.get(thread).into_iter().flatten();
            if let Some(lost) = wanted.iter().find(|name| !found.any(|own| own == *name)) {
                return Some(format!(
                    "thread {thread} of the mutant does not run `{lost}`"
                ));
            }
        }
        None
    }
}
