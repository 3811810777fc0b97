//! Runs both programs from a sample on the reference evaluator. Only what differs there is a counterexample.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use sassure_lang::ir::{FloatFormat, Input, LANES, Space};
use sassure_program::{BANK_BYTES, Module};
use sassure_semantics::{Argument, Bound, FaultKind, Global, Launch, Mapping, Stop, bind};

use super::access::MOST_OWN_BYTES;
use super::difference::{Difference, Place, Witness, traces};
use super::record::{Record, Thread};
use super::sample::{Sample, Sampler};
use super::setting::Setting;
use super::table::is_nan;
use super::world::{Unknown, World};
use super::{Location, Mode};

const PAGE_BYTES: u64 = 4096;
const MOST_PAGES: usize = 96;
/// Of a larger launch, only the block in question is run.
const MOST_WARPS: u64 = 128;
const MOST_STEPS: u64 = 40_000;
const PATIENCE: Duration = Duration::from_secs(2);

/// What the terms say will differ.
pub enum Evidence {
    Register(String),
    Word {
        space: Space,
        address: u64,
        bits: u32,
    },
    Ending,
    /// Something differs on the way, and other threads may have a part in what comes of it.
    Indirect,
}

pub struct Replay<'a> {
    world: &'a World,
    settings: &'a [Setting<'a>; 2],
    sampler: &'a Sampler<'a>,
    sample: Sample,
    /// The unknowns that the claims have looked at, with their arguments.
    consulted: Vec<((usize, u128), u128)>,
    launch: Launch,
    thread: Thread,
    /// The memory that has turned out to be wanted: pages, the start of shared memory, and banks.
    pieces: BTreeMap<(Space, u64), Vec<u8>>,
}

impl<'a> Replay<'a> {
    /// `None` if there is no such launch.
    pub fn new(
        world: &'a World,
        settings: &'a [Setting<'a>; 2],
        sampler: &'a Sampler<'a>,
        sample: Sample,
        consulted: Vec<((usize, u128), u128)>,
    ) -> Option<Self> {
        let (launch, thread, pieces) = (Launch::new([1; 3], [1; 3]), (0, sample.lane), BTreeMap::new());
        let mut replay = Replay { world, settings, sampler, sample, consulted, launch, thread, pieces };
        let (is_listing, lane) = (settings[0].mode == Mode::Listings, replay.sample.lane as u128);
        let axes = |input: fn(usize) -> Input, argument| {
            [0, 1, 2].map(|axis| replay.value(&Unknown::Input(input(axis)), argument, 31))
        };
        let [block, grid] =
            [Input::BlockDim, Input::GridDim].map(|input| axes(input, 0).map(|less_one| less_one as u32 + 1));
        let linear =
            |[x, y, z]: [u64; 3], sizes: [u32; 3]| x + u64::from(sizes[0]) * (y + u64::from(sizes[1]) * z);
        let has_launch = world.number_of(&Unknown::Input(Input::Thread(2))).is_some();
        replay.thread = match has_launch {
            true => (linear(axes(Input::Block, 0), grid), linear(axes(Input::Thread, lane), block) as usize),
            false => (0, lane as usize),
        };
        replay.launch =
            Launch::new(grid, if has_launch || !is_listing { block } else { [LANES as u32, 1, 1] });
        replay.launch.max_steps = MOST_STEPS;
        // With no variables to run into, shared memory can only be the dynamic part.
        if settings[0].program.kernel().shared_bytes == 0
            && world.number_of(&Unknown::Memory(Space::Shared)).is_some()
        {
            replay.launch.dynamic_shared = 16 << 10;
        }
        let size = Unknown::Input(Input::DynamicShared);
        if replay.consulted.iter().any(|((number, _), _)| *world.unknown(*number) == size) {
            replay.launch.dynamic_shared = replay.value(&size, 0, 20) as u32;
        }
        let threads = replay.launch.threads_per_block();
        (threads <= 1024
            && replay.thread.1 < threads
            && replay.thread.0 < replay.launch.blocks()
            && (!is_listing || threads.is_multiple_of(LANES)))
        .then_some(replay)
    }

    pub fn is_small(&self) -> bool {
        self.launch.blocks().saturating_mul(self.launch.warps_per_block() as u64) <= MOST_WARPS
    }

    fn value(&self, unknown: &Unknown, argument: u128, width: u32) -> u64 {
        let number = self.world.number_of(unknown);
        number
            .map_or(0, |number| self.sampler.value(self.world, &self.sample, number, argument, width) as u64)
    }

    /// As it starts.
    fn memory(&self, space: Space, address: u64, size: u64) -> Vec<u8> {
        let Some(number) = self.world.number_of(&Unknown::Memory(space)) else {
            return vec![0; size as usize];
        };
        let word = |index: u64| {
            (self.sampler.value(self.world, &self.sample, number, index.into(), 32) as u32).to_le_bytes()
        };
        (address / 4..(address + size).div_ceil(4))
            .flat_map(word)
            .skip(address as usize % 4)
            .take(size as usize)
            .collect()
    }

    fn registers(&self, setting: &Setting) -> sassure_semantics::Registers {
        let isa = setting.isa();
        let starts = self.world.unknowns().filter_map(|unknown| {
            let Unknown::Register(name) = unknown else { return None };
            let register = isa.register_named(name)?;
            let file = &isa[register.0];
            Some((
                register,
                std::array::from_fn(|lane| {
                    self.value(unknown, if file.per_warp { 0 } else { lane as u128 }, file.width)
                }),
            ))
        });
        starts.collect()
    }

    /// With only the memory in `kept`, if that is given.
    fn witness(&self, kept: Option<&BTreeSet<(Space, u64)>>) -> Witness {
        let (program, launch) = (self.settings[0].program, &self.launch);
        let end = program.kernel().parameters.last().map_or(0, |last| last.end());
        let words = (0..end)
            .step_by(4)
            .flat_map(|offset| (self.value(&Unknown::Parameter(offset), 0, 32) as u32).to_le_bytes());
        let parameters = Vec::from_iter(words);
        let trim = |space: Space, start: u64, mut bytes: Vec<u8>| {
            let Some(kept) = kept else { return (0, bytes) };
            (start..)
                .zip(&mut bytes)
                .filter(|(at, _)| !kept.contains(&(space, *at)))
                .for_each(|(_, byte)| *byte = 0);
            let mut used =
                kept.range((space, start)..(space, start + bytes.len() as u64)).map(|(_, at)| at - start);
            let (first, last) = (used.next(), used.next_back());
            bytes.truncate(last.or(first).map_or(0, |last| last as usize + 1));
            (first.unwrap_or(0) & !15, bytes)
        };
        let pages = self.pieces.iter().filter(|((space, _), _)| *space == Space::Global).map(
            |(&(space, start), bytes)| {
                let (first, mut bytes) = trim(space, start, bytes.clone());
                bytes.resize(bytes.len().next_multiple_of(4), 0);
                Mapping { bank: None, address: start + first, bytes: bytes.split_off(first as usize) }
            },
        );
        let constants = program.module.variables.iter().map(|one| {
            (&one.name, Space::Constant, u64::from(one.bank) << 32 | one.extent.offset, one.extent.size)
        });
        let globals =
            program.module.globals.iter().map(|one| (&one.name, Space::Global, one.address, one.size));
        let symbols = constants.chain(globals).map(|(name, space, start, size)| {
            (name.clone(), trim(space, start, self.memory(space, start, size.min(BANK_BYTES))).1)
        });
        Witness {
            grid: launch.grid,
            block: launch.block,
            dynamic_shared: launch.dynamic_shared,
            arguments: program
                .kernel()
                .parameters
                .iter()
                .map(|one| parameters[one.offset as usize..one.end() as usize].to_vec())
                .collect(),
            mappings: pages.filter(|page| !page.bytes.is_empty()).collect(),
            symbols: symbols.filter(|(_, bytes)| !bytes.is_empty()).collect(),
            is_whole: self.is_small(),
        }
    }

    fn bound(&self, setting: &Setting) -> Option<Bound> {
        let (module, kernel): (&Module, _) = (setting.program.module, setting.program.kernel());
        if setting.mode != Mode::Listings {
            let Witness { arguments, mappings, symbols, .. } = self.witness(None);
            let arguments = arguments.into_iter().map(Argument::Value).collect();
            return bind(setting.isa(), module, kernel, self.launch.clone(), arguments, &symbols, &mappings)
                .ok();
        }
        let (mut launch, mut global) = (self.launch.clone(), Global::default());
        (launch.registers, launch.windows) = (self.registers(setting), setting.program.windows().to_vec());
        launch.local_bytes = MOST_OWN_BYTES as u32;
        for (&(space, start), bytes) in &self.pieces {
            match space {
                Space::Shared => launch.shared = bytes.clone(),
                Space::Constant => {
                    let (bank, mut contents) = ((start >> 32) as u32, bytes.clone());
                    let known =
                        kernel.constants.get(&bank).or(module.constants.get(&bank)).filter(|_| bank != 0);
                    let is_fixed =
                        |(at, _): &(u64, _)| !super::setting::is_variable(module, (start + at) & !3);
                    (0..BANK_BYTES)
                        .zip(known.into_iter().flatten())
                        .filter(is_fixed)
                        .for_each(|(at, &byte)| contents[at as usize] = byte);
                    launch.constants.insert(bank, contents);
                }
                _ => global.insert(start, bytes),
            }
        }
        Some(Bound { launch, global, addresses: Vec::new() })
    }

    /// Memory is made where it turns out to be wanted.
    fn records(&mut self) -> Option<[Record; 2]> {
        let (start, mut records, is_listing) =
            (Instant::now(), Vec::new(), self.settings[0].mode == Mode::Listings);
        while let Some(setting) = self.settings.get(records.len()) {
            let blocks = if self.is_small() && !is_listing {
                0..self.launch.blocks()
            } else {
                self.thread.0..self.thread.0 + 1
            };
            let record = Record::of(setting, &self.bound(setting)?, blocks, self.thread);
            let wanted = match record.stop.as_ref().and_then(fault_kind) {
                Some(&FaultKind::OutOfBounds { space, address, .. }) => match space {
                    Space::Global if address < u64::MAX >> 1 => {
                        Some((space, address & !(PAGE_BYTES - 1), PAGE_BYTES))
                    }
                    Space::Shared if is_listing && address < MOST_OWN_BYTES => {
                        Some((space, 0, (address + 1).next_multiple_of(PAGE_BYTES)))
                    }
                    Space::Constant if is_listing && (address as u32 as u64) < BANK_BYTES => {
                        Some((space, address >> 32 << 32, BANK_BYTES))
                    }
                    _ => None,
                },
                _ => None,
            };
            match wanted {
                Some((space, at, size)) => {
                    (self.pieces.len() < MOST_PAGES && start.elapsed() < PATIENCE).then_some(())?;
                    self.pieces.insert((space, at), self.memory(space, at, size));
                }
                None => records.push(record),
            }
        }
        records.try_into().ok()
    }

    pub fn difference(mut self, evidence: &Evidence, live_out: &[Location]) -> Option<Difference> {
        let mut records = self.records()?;
        let (place, values, thread) = self.locate(&records, evidence, live_out)?;
        if thread != self.thread {
            self.thread = thread;
            records = self.records()?;
        }
        let touched = records.iter().flat_map(|record| &record.touches);
        let kept =
            BTreeSet::from_iter(touched.flat_map(|touch| touch.bytes().map(|(at, _)| (touch.space, at))));
        let (is_listing, index) =
            (self.settings[0].mode == Mode::Listings, |number: u64, sizes: [u32; 3]| {
                let [x, y, _] = sizes.map(u64::from);
                [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
            });
        Some(Difference {
            traces: traces(self.settings, &records, &place),
            inputs: if is_listing { self.inputs(&records) } else { Vec::new() },
            witness: (!is_listing).then(|| self.witness(Some(&kept))),
            block: index(thread.0, self.launch.grid),
            thread: index(thread.1 as u64, self.launch.block),
            lane: thread.1 % LANES,
            place,
            values,
        })
    }

    /// A listing's starting values: the registers that matter, and the memory that the thread reaches.
    fn inputs(&self, records: &[Record; 2]) -> Vec<(String, Vec<u64>)> {
        let (mut inputs, numbers) =
            (Vec::new(), BTreeSet::from_iter(self.consulted.iter().map(|((number, _), _)| *number)));
        let registers = self.settings.each_ref().map(|setting| (setting.isa(), self.registers(setting)));
        let mut named = Vec::from_iter(numbers.into_iter().filter_map(|number| {
            let Unknown::Register(name) = self.world.unknown(number) else { return None };
            registers.iter().find_map(|(isa, values)| {
                isa.register_named(name).map(|register| (register, name.clone(), values[&register]))
            })
        }));
        named.sort();
        for (_, name, lanes) in named {
            inputs.push((name, if lanes == [lanes[0]; LANES] { vec![lanes[0]] } else { lanes.to_vec() }));
        }
        let touches = records
            .iter()
            .flat_map(|record| &record.touches)
            .filter(|touch| touch.thread == self.thread && touch.space != Space::Local);
        for (space, address) in
            BTreeSet::from_iter(touches.flat_map(|touch| touch.bytes().map(|(at, _)| (touch.space, at & !3))))
        {
            inputs.push((
                Place::Word(space, address).to_string(),
                vec![self.word(&BTreeMap::new(), space, address).into()],
            ));
        }
        inputs
    }

    fn word(&self, stored: &BTreeMap<(Space, u64), (u8, Thread)>, space: Space, address: u64) -> u32 {
        let initial = self.memory(space, address, 4);
        u32::from_le_bytes(std::array::from_fn(|nth| {
            stored.get(&(space, address + nth as u64)).map_or(initial[nth], |(byte, _)| *byte)
        }))
    }

    /// Where the two differ, what each has there, and the thread to show.
    fn locate(
        &self,
        records: &[Record; 2],
        evidence: &Evidence,
        live_out: &[Location],
    ) -> Option<(Place, [String; 2], Thread)> {
        let mode = self.settings[0].mode;
        let faults = records.each_ref().map(|record| record.stop.as_ref().map(fault_kind));
        let is_own_fault = |side: usize, kind: &FaultKind| match kind {
            FaultKind::Trap | FaultKind::Assertion(_) => true,
            FaultKind::Deadlock => side == 1,
            FaultKind::Misaligned { .. } | FaultKind::OutOfBounds { .. } | FaultKind::BadJump { .. } => {
                side == 1 && mode == Mode::Validation
            }
            _ => false,
        };
        let is_sound =
            |side: usize| faults[side].is_none_or(|kind| kind.is_some_and(|kind| is_own_fault(side, kind)));
        let is_indirect = matches!(evidence, Evidence::Indirect);
        let has_choices = self.world.unknowns().any(|unknown| matches!(unknown, Unknown::Fused(_)));
        let must_be_ordered = &records[..[0, 2, 1][mode as usize]];
        if !is_sound(0)
            || !is_sound(1)
            || must_be_ordered.iter().any(Record::is_racy)
            || is_indirect && (has_choices || records.iter().any(|record| record.is_inexact))
        {
            return None;
        }
        let endings = [0, 1].map(|side| match faults[side].flatten() {
            Some(kind) => format!("faults: {}", kind.describe()),
            None if records[side].exited && mode == Mode::Listings => "exits".to_owned(),
            None => "runs to its end".to_owned(),
        });
        if faults.iter().any(Option::is_some) || matches!(evidence, Evidence::Ending) {
            let site = records.iter().find_map(|record| {
                if let Some(Stop::Fault(fault)) = &record.stop { Some(fault.site) } else { None }
            });
            let linear = |[x, y, z]: [u32; 3], sizes: [u32; 3]| {
                u64::from(x) + u64::from(sizes[0]) * (u64::from(y) + u64::from(sizes[1]) * u64::from(z))
            };
            let thread = site.map_or(self.thread, |site| {
                (linear(site.block, self.launch.grid), linear(site.thread, self.launch.block) as usize)
            });
            return (endings[0] != endings[1] && faults.iter().any(Option::is_none)).then_some((
                Place::Ending,
                endings,
                thread,
            ));
        }
        let in_register = |name: &String| {
            let values = [0, 1].map(|side| {
                let register = self.settings[side].isa().register_named(name);
                register
                    .and_then(|register| records[side].registers.get(&register))
                    .map_or(0, |lanes| lanes[self.thread.1 % LANES])
            });
            (values[0] != values[1]).then(|| {
                (Place::Register(name.clone()), values.map(|value| format!("{value:#x}")), self.thread)
            })
        };
        let stored = records.each_ref().map(Record::stored);
        let in_word = |space: Space, address: u64, bits: u32| {
            let values = stored.each_ref().map(|stored| self.word(stored, space, address));
            let byte =
                (Some((values[0] ^ values[1]) & bits).filter(|&bits| bits != 0)?.trailing_zeros() / 8) as u64;
            let thread = stored.iter().rev().find_map(|stored| stored.get(&(space, address + byte)))?.1;
            Some((Place::Word(space, address), values.map(|value| format!("{value:#x}")), thread))
        };
        let is_live = |space: Space| {
            live_out.contains(&Location::Memory(space))
                || live_out.is_empty()
                    && (space == Space::Global || space == Space::Shared && mode == Mode::Listings)
        };
        // The compiler may choose which NaN a float is, and it is not known which words are floats.
        let may_be_nan = |space: Space, address: u64| {
            let [word, upper] = [address, address | 4].map(|at| u128::from(self.word(&stored[0], space, at)));
            let formats = [
                (FloatFormat::F32, word),
                (FloatFormat::F16, word),
                (FloatFormat::F16, word >> 16),
                (FloatFormat::Bf16, word),
                (FloatFormat::F64, upper << 32 | 1),
            ];
            self.world.has_loose_nans && formats.iter().any(|&(format, bits)| is_nan(format, bits))
        };
        match evidence {
            Evidence::Register(name) => in_register(name),
            &Evidence::Word { space, address, bits } => in_word(space, address, bits),
            _ => {
                let words =
                    stored.iter().flat_map(BTreeMap::keys).map(|&(space, address)| (space, address & !3));
                let in_memory = words
                    .filter(|&(space, at)| is_live(space) && !may_be_nan(space, at))
                    .find_map(|(space, at)| in_word(space, at, u32::MAX));
                let mut names = live_out.iter().filter_map(|location| {
                    if let Location::Register(name) = location { Some(name) } else { None }
                });
                in_memory.or_else(|| names.find_map(in_register))
            }
        }
    }
}

fn fault_kind(stop: &Stop) -> Option<&FaultKind> {
    if let Stop::Fault(fault) = stop { Some(&fault.kind) } else { None }
}
