//! Finds where two recorded runs differ, and judges whether the spec vouches for that difference.

use std::collections::BTreeSet;

use sassure_lang::ir::{LANES, Space};
use sassure_runtime::{FaultKind, Stop};

use super::difference::Place;
use super::machine::MACHINES;
use super::races::Conflicts;
use super::record::{Record, Stored, Thread, Touch};
use super::replay::Replay;
use crate::claims::safety::CELL_BYTES;
use crate::setup::mode::{Location, Mode};
use crate::setup::setting::Setting;

/// A difference that may come of an inexact result counts only if it is this many times as large as
/// any that other machines make.
const MARGIN: u64 = 1024;

/// What the terms say will differ.
pub enum Evidence {
    Register(String),
    /// These bits of the word at this address.
    Word {
        space: Space,
        address: u64,
        bits: u32,
    },
    Ending,
    /// Anything may, and other threads may have a part in it.
    Indirect,
}

pub enum Outcome {
    /// The first program faults or races, or a run could not be finished.
    Undefined,
    Same,
    /// They differ, but perhaps only in what the spec leaves open.
    Unsure,
    Differs(Located),
}

pub struct Located {
    pub place: Place,
    /// What each program has there.
    pub values: [String; 2],
    pub thread: Thread,
}

pub fn locate(
    replay: &Replay,
    records: &[Record; 2],
    evidence: &Evidence,
    live_out: &[Location],
) -> Outcome {
    let conflicts = Conflicts::of(replay.settings[0].mode, &records[0]);
    // The terms of a listing speak of one lane, whatever the others do.
    let minds_races = !replay.is_listing() || replay.is_trial;
    if (minds_races && conflicts.is_undefined) || !end_by_themselves(records) {
        return Outcome::Undefined;
    }

    let pair = Pair {
        replay,
        records,
        stored: records.each_ref().map(|one| one.stored(replay.thread)),
    };
    let located = match *evidence {
        _ if records.iter().any(|record| record.stop.is_some()) => pair.in_ending(),
        Evidence::Ending => pair.in_ending(),
        Evidence::Register(ref name) => pair.in_register(name, replay.thread.lane()),
        Evidence::Word {
            space,
            address,
            bits,
        } => pair.in_word(space, address, bits),
        Evidence::Indirect => pair.anywhere(live_out),
    };
    // Direct evidence is of bits that have no taint, so the rest of the run may be inexact.
    let has_choice = conflicts.reads_unwritten_local || records.iter().any(|one| one.has_choice);
    let is_inexact = records.iter().any(|record| record.is_inexact);
    match (located, evidence) {
        (None, _) => Outcome::Same,
        (_, Evidence::Indirect) if has_choice => Outcome::Unsure,
        (_, Evidence::Indirect) if is_inexact => pair
            .on_any_machine(live_out)
            .map_or(Outcome::Unsure, Outcome::Differs),
        (Some(located), _) => Outcome::Differs(located),
    }
}

/// The number of the place with these coordinates, where x changes fastest.
pub fn linear([x, y, z]: [u32; 3], sizes: [u32; 3]) -> u64 {
    u64::from(x) + u64::from(sizes[0]) * (u64::from(y) + u64::from(sizes[1]) * u64::from(z))
}

/// Two runs from one start.
struct Pair<'a> {
    replay: &'a Replay<'a>,
    records: &'a [Record; 2],
    stored: [Stored; 2],
}

impl Pair<'_> {
    fn in_ending(&self) -> Option<Located> {
        let values = self.records.each_ref().map(|record| match record.fault() {
            Some(kind) => format!("faults: {}", kind.describe()),
            None if record.exited && self.replay.is_listing() => "exits".to_owned(),
            None => "runs to its end".to_owned(),
        });
        if values[0] == values[1] || self.records.iter().all(|record| record.stop.is_some()) {
            return None;
        }
        let launch = &self.replay.launch;
        let faulting = self.records.iter().find_map(|record| match &record.stop {
            Some(Stop::Fault(fault)) => Some(Thread {
                block: linear(fault.site.block, launch.grid),
                number: linear(fault.site.thread, launch.block) as usize,
            }),
            _ => None,
        });
        Some(Located {
            place: Place::Ending,
            values,
            thread: faulting.unwrap_or(self.replay.thread),
        })
    }

    fn in_register(&self, name: &str, lane: usize) -> Option<Located> {
        let value = |side: usize| {
            let register = self.replay.settings[side].isa().register_named(name)?;
            let lanes = self.records[side].registers.get(&register);
            Some(lanes.map_or(0, |lanes| lanes[lane]))
        };
        let values = [value(0)?, value(1)?];
        (values[0] != values[1]).then(|| Located {
            place: Place::Register(name.to_owned()),
            values: values.map(|value| format!("{value:#x}")),
            thread: self.replay.thread.in_lane(lane),
        })
    }

    fn in_word(&self, space: Space, address: u64, bits: u32) -> Option<Located> {
        let [first, second] = &self.stored;
        let values = [first, second].map(|stored| self.replay.word(stored, space, address));
        let differing = (values[0] ^ values[1]) & bits;
        if differing == 0 || self.may_be_one_address(values) {
            return None;
        }
        let byte = (space, address + u64::from(differing.trailing_zeros() / 8));
        let &(_, thread) = second.get(&byte).or(first.get(&byte))?;
        Some(Located {
            place: Place::Word(space, address),
            values: values.map(|value| format!("{value:#x}")),
            thread,
        })
    }

    fn anywhere(&self, live_out: &[Location]) -> Option<Located> {
        self.in_live_memory(live_out)
            .or_else(|| self.in_live_registers(live_out))
    }

    /// A word in which two kernels are much further apart than what the spec does not know can move
    /// either. PTX leaves more open than a machine does, so this is not for it.
    fn on_any_machine(&self, live_out: &[Location]) -> Option<Located> {
        let replay = self.replay;
        if replay.settings[0].mode != Mode::Kernels
            || self.records.iter().any(|one| one.stop.is_some())
        {
            return None;
        }
        let mut others: Vec<(usize, Stored)> = Vec::new();
        for machine in MACHINES {
            for (side, setting) in replay.settings.iter().enumerate() {
                let record = replay
                    .record_on(setting, machine)
                    .filter(|one| one.stop.is_none())?;
                others.push((side, record.stored(replay.thread)));
            }
        }
        let is_far = |&(space, address): &(Space, u64)| {
            let word = |stored| replay.word(stored, space, address);
            let usual = self.stored.each_ref().map(word);
            let moves = others
                .iter()
                .map(|(side, stored)| word(stored).abs_diff(usual[*side]));
            let spread = u64::from(moves.max().unwrap_or(0)) + 1;
            u64::from(usual[0].abs_diff(usual[1])) > MARGIN * spread
        };
        let mut words = self.live_words(live_out).into_iter().filter(is_far);
        words.find_map(|(space, address)| self.in_word(space, address, u32::MAX))
    }

    fn in_live_memory(&self, live_out: &[Location]) -> Option<Located> {
        let mut words = self.live_words(live_out).into_iter();
        words.find_map(|(space, address)| self.in_word(space, address, u32::MAX))
    }

    /// The words that either has stored to, and that have to agree.
    fn live_words(&self, live_out: &[Location]) -> BTreeSet<(Space, u64)> {
        let is_live = |space: Space| match live_out {
            [] => self.replay.is_listing() || space == Space::Global,
            _ => live_out.contains(&Location::Memory(space)),
        };
        let bytes = self.stored.iter().flat_map(Stored::keys);
        let live = bytes.filter(|&&(space, _)| is_live(space));
        live.map(|&(space, address)| (space, address & !3))
            .collect()
    }

    fn in_live_registers(&self, live_out: &[Location]) -> Option<Located> {
        let mut names = Vec::new();
        for location in live_out {
            if let Location::Register(name) = location {
                names.push(name.clone());
            }
        }
        if live_out.is_empty() && self.replay.is_listing() {
            for (setting, record) in self.replay.settings.iter().zip(self.records) {
                let registers = record.registers.keys();
                names.extend(registers.map(|&register| setting.register_name(register)));
            }
        }
        let mut lanes = [self.replay.thread.lane()].into_iter().chain(0..LANES);
        lanes.find_map(|lane| names.iter().find_map(|name| self.in_register(name, lane)))
    }

    /// True if the two words may be the address of one variable, which each program places as it
    /// likes.
    fn may_be_one_address(&self, words: [u32; 2]) -> bool {
        let [first, second] = self.replay.settings;
        let is_placed_alike = first.isa().name == second.isa().name
            && first.program.kernel().local_bytes == second.program.kernel().local_bytes;
        if first.is_listing() || is_placed_alike || words[0] % 4 != words[1] % 4 {
            return false;
        }
        [Space::Shared, Space::Local].into_iter().any(|space| {
            self.end_of_variables(first, space) != 0
                && self.points_into(first, space, words[0])
                && self.points_into(second, space, words[1])
        })
    }

    /// True if the word is an address among the program's variables in that space, or either half
    /// of a generic one.
    fn points_into(&self, setting: &Setting, space: Space, word: u32) -> bool {
        let end = self.end_of_variables(setting, space);
        let mut windows = setting.program.windows().iter();
        let window = windows.find(|&&(own, _)| own == space);
        let base = window.map_or(0, |&(_, base)| base);
        let word = u64::from(word);
        word <= end || word.wrapping_sub(base & 0xffff_ffff) <= end || word == base >> 32
    }

    fn end_of_variables(&self, setting: &Setting, space: Space) -> u64 {
        let kernel = setting.program.kernel();
        match space {
            Space::Shared => kernel.shared_bytes + u64::from(self.replay.launch.dynamic_shared),
            _ if kernel.local_bytes == 0 => 0,
            _ => setting.declared_bytes(space),
        }
    }
}

/// True if each run ended as its program says, and not for want of something that the launch should
/// have given. The first may only trap, but most faults of the second are its own.
fn end_by_themselves(records: &[Record; 2]) -> bool {
    let [first, second] = records;
    let ends_or_traps = |record: &Record| {
        record.stop.is_none()
            || matches!(
                record.fault(),
                Some(FaultKind::Trap | FaultKind::Assertion(_))
            )
    };
    let second_is_at_fault = match second.fault() {
        // A GPU lets a load run on to the end of its cell, and reads past a bank with no fault.
        Some(&FaultKind::OutOfBounds { space, address, .. }) => {
            let shares_the_cell = |touch: &Touch| {
                touch.space == space && touch.address / CELL_BYTES == address / CELL_BYTES
            };
            let reached_before =
                |record: &Record| record.touches.iter().rev().skip(1).any(shares_the_cell);
            space != Space::Constant && !records.iter().any(reached_before)
        }
        Some(FaultKind::Deadlock | FaultKind::Misaligned { .. } | FaultKind::BadJump { .. }) => {
            true
        }
        _ => false,
    };
    ends_or_traps(first) && (ends_or_traps(second) || second_is_at_fault)
}
