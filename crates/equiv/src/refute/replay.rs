//! Runs both programs from one start on the reference evaluator.
//!
//! Memory is paged in on demand: when a run faults for want of a page, the page is made from the
//! start's values, and the program runs again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use sassure_lang::ir::{Space, mask};
use sassure_program::BANK_BYTES;
use sassure_runtime::{Argument, Bound, FaultKind, Global, Launch, Mapping, Registers, bind};

use super::difference::Witness;
use super::machine::Machine;
use super::record::{Record, Stored, Thread};
use crate::claims::safety::MAX_OWN_BYTES;
use crate::setup::setting::Setting;
use crate::terms::world::Unknown;

const PAGE_BYTES: u64 = 4096;
const MAX_PAGES: usize = 96;
/// Of a larger launch, only the block in question is run.
const MAX_WARPS: u64 = 128;
/// No more memory is paged in after this long.
const MAX_PAGING_TIME: Duration = Duration::from_secs(2);
/// How many instructions a warp may run at first, and how many times as many in each later try.
const FIRST_STEPS: u64 = 64;
const STEP_GROWTH: u32 = 6;

/// Gives the value of an unknown, from its argument and its width.
pub type Start<'a> = &'a dyn Fn(&Unknown, u128, u32) -> u64;

/// Bytes of memory, each by its space and its address.
pub type Bytes = BTreeSet<(Space, u64)>;

pub struct Replay<'a> {
    pub settings: &'a [Setting<'a>; 2],
    pub launch: Launch,
    /// The thread that is followed.
    pub thread: Thread,
    /// For listings, the names of the registers that have starting values.
    pub register_names: Vec<String>,
    /// True if the start owes nothing to the terms.
    pub is_trial: bool,
    /// A run that would not end by then is given up.
    deadline: Instant,
    start: Start<'a>,
    /// The memory that has turned out to be wanted, by where it starts: pages of global memory, the
    /// start of shared memory, and banks.
    pages: BTreeMap<(Space, u64), Vec<u8>>,
}

struct Page {
    space: Space,
    address: u64,
    size: u64,
}

impl<'a> Replay<'a> {
    pub fn new(
        settings: &'a [Setting<'a>; 2],
        start: Start<'a>,
        launch: Launch,
        thread: Thread,
        register_names: Vec<String>,
        deadline: Instant,
    ) -> Self {
        Replay {
            settings,
            launch,
            thread,
            register_names,
            is_trial: false,
            deadline,
            start,
            pages: BTreeMap::new(),
        }
    }

    pub fn is_listing(&self) -> bool {
        self.settings[0].is_listing()
    }

    /// True if the whole launch is quick to run.
    pub fn is_small(&self) -> bool {
        let warps_per_block = self.launch.warps_per_block() as u64;
        self.launch.blocks().saturating_mul(warps_per_block) <= MAX_WARPS
    }

    /// Makes the first pages of a buffer now, which saves a run for each.
    pub fn expect_buffer(&mut self, address: u64) {
        for address in [address, address + PAGE_BYTES] {
            if self.pages.len() < MAX_PAGES / 2 {
                self.add_page(Page {
                    space: Space::Global,
                    address,
                    size: PAGE_BYTES,
                });
            }
        }
    }

    /// Runs both programs. `None` if one cannot be launched, or wants too much memory.
    pub fn records(&mut self) -> Option<[Record; 2]> {
        let deadline = self.deadline.min(Instant::now() + MAX_PAGING_TIME);
        let [first, second] = self.settings;
        Some([
            self.record(first, deadline)?,
            self.record(second, deadline)?,
        ])
    }

    /// A word as it starts, with these stores over it.
    pub fn word(&self, stored: &Stored, space: Space, address: u64) -> u32 {
        let initial = self.memory(space, address, 4);
        let byte = |nth: usize| match stored.get(&(space, address + nth as u64)) {
            Some(&(byte, _)) => byte,
            None => initial[nth],
        };
        u32::from_le_bytes(std::array::from_fn(byte))
    }

    /// What a listing's registers start with.
    pub fn registers(&self, setting: &Setting) -> Registers {
        let mut registers = Registers::new();
        for name in &self.register_names {
            let Some(register) = setting.isa().register_named(name) else {
                continue;
            };
            let file = &setting.isa()[register.0];
            let unknown = Unknown::Register(name.clone());
            let in_lane = |lane: usize| {
                let argument = if file.per_warp { 0 } else { lane as u128 };
                self.value(&unknown, argument, file.width)
            };
            registers.insert(register, std::array::from_fn(in_lane));
        }
        registers
    }

    /// A kernel's launch. If `kept` is given, all other memory is left out or made zero.
    pub fn witness(&self, kept: Option<&Bytes>) -> Witness {
        Witness {
            grid: self.launch.grid,
            block: self.launch.block,
            dynamic_shared: self.launch.dynamic_shared,
            arguments: self.arguments(),
            mappings: self.mappings(kept),
            symbols: self.symbols(kept),
            is_whole: self.is_small(),
        }
    }

    /// Runs a kernel again on another machine, in the memory that it has turned out to want.
    pub fn record_on(&self, setting: &Setting, machine: Machine) -> Option<Record> {
        let mut bound = self
            .bind_kernel(setting)
            .filter(|_| Instant::now() < self.deadline)?;
        bound.launch.registers = machine.registers(setting);
        let depart = |kind, value, width| machine.result(kind, value, width);
        Some(Record::of(
            setting,
            &bound,
            self.blocks(),
            self.thread,
            Some(&depart),
        ))
    }

    fn blocks(&self) -> Range<u64> {
        if self.is_small() && !self.is_listing() {
            0..self.launch.blocks()
        } else {
            self.thread.block..self.thread.block + 1
        }
    }

    fn record(&mut self, setting: &Setting, deadline: Instant) -> Option<Record> {
        // A run cannot be stopped midway, so it gets more steps only while they seem to fit in.
        let mut steps = FIRST_STEPS;
        loop {
            let started = Instant::now();
            let mut bound = if self.is_listing() {
                self.bind_listing(setting)
            } else {
                self.bind_kernel(setting)?
            };
            bound.launch.max_steps = steps.min(self.launch.max_steps);
            let record = Record::of(setting, &bound, self.blocks(), self.thread, None);
            if record.fault() == Some(&FaultKind::StepLimit) && steps < self.launch.max_steps {
                if Instant::now() + started.elapsed() * STEP_GROWTH >= self.deadline {
                    return None;
                }
                steps *= u64::from(STEP_GROWTH);
                continue;
            }
            let Some(page) = self.missing_page(&record) else {
                return Some(record);
            };
            if self.pages.len() >= MAX_PAGES || Instant::now() >= deadline {
                return None;
            }
            self.add_page(page);
        }
    }

    /// The memory for want of which the run faulted, if a start could have had it.
    fn missing_page(&self, record: &Record) -> Option<Page> {
        let FaultKind::OutOfBounds { space, address, .. } = *record.fault()? else {
            return None;
        };
        let page = |address, size| Page {
            space,
            address,
            size,
        };
        match space {
            Space::Global if address < u64::MAX >> 1 => {
                Some(page(address & !(PAGE_BYTES - 1), PAGE_BYTES))
            }
            Space::Shared if self.is_listing() && address < MAX_OWN_BYTES => {
                Some(page(0, (address + 1).next_multiple_of(PAGE_BYTES)))
            }
            Space::Constant if self.is_listing() && address & 0xffff_ffff < BANK_BYTES => {
                Some(page(address & !0xffff_ffff, BANK_BYTES))
            }
            _ => None,
        }
    }

    fn add_page(&mut self, page: Page) {
        let bytes = self.memory(page.space, page.address, page.size);
        self.pages.insert((page.space, page.address), bytes);
    }

    fn bind_kernel(&self, setting: &Setting) -> Option<Bound> {
        let program = setting.program;
        let witness = self.witness(None);
        let launch = Launch {
            local_bytes: setting.declared_bytes(Space::Local) as u32,
            ..self.launch.clone()
        };
        let bound = bind(
            program.isa(),
            program.module,
            program.kernel(),
            launch,
            witness.arguments.into_iter().map(Argument::Value).collect(),
            &witness.symbols,
            &witness.mappings,
        );
        bound.ok()
    }

    fn bind_listing(&self, setting: &Setting) -> Bound {
        let mut launch = Launch {
            registers: self.registers(setting),
            windows: setting.program.windows().to_vec(),
            local_bytes: MAX_OWN_BYTES as u32,
            ..self.launch.clone()
        };
        let mut global = Global::default();
        for (&(space, address), bytes) in &self.pages {
            match space {
                Space::Shared => launch.shared = bytes.clone(),
                Space::Constant => {
                    let bank = (address >> 32) as u32;
                    let contents = with_compiled_constants(setting, bank, bytes.clone());
                    launch.constants.insert(bank, contents);
                }
                _ => global.insert(address, bytes),
            }
        }
        Bound {
            launch,
            global,
            addresses: Vec::new(),
        }
    }

    fn arguments(&self) -> Vec<Vec<u8>> {
        let program = self.settings[0].program;
        let word = |offset| self.value(&Unknown::Parameter(offset), 0, 32) as u32;
        let offsets = (0..program.parameter_bytes()).step_by(4);
        let bytes: Vec<u8> = offsets.map(word).flat_map(u32::to_le_bytes).collect();
        let parameters = program.kernel().parameters.iter();
        parameters
            .map(|parameter| bytes[parameter.offset as usize..parameter.end() as usize].to_vec())
            .collect()
    }

    fn mappings(&self, kept: Option<&Bytes>) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for (&(space, address), bytes) in &self.pages {
            if space != Space::Global {
                continue;
            }
            let mut bytes = bytes.clone();
            let first = kept.map_or(0, |kept| keep_only(kept, space, address, &mut bytes));
            let skipped = first & !15;
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            bytes.drain(..skipped);
            if !bytes.is_empty() {
                mappings.push(Mapping {
                    bank: None,
                    address: address + skipped as u64,
                    bytes,
                });
            }
        }
        mappings
    }

    fn symbols(&self, kept: Option<&Bytes>) -> Vec<(String, Vec<u8>)> {
        let module = self.settings[0].program.module;
        let mut symbols = Vec::new();
        let mut add = |name: &String, space: Space, address: u64, size: u64| {
            let mut bytes = self.memory(space, address, size.min(BANK_BYTES));
            if let Some(kept) = kept {
                keep_only(kept, space, address, &mut bytes);
            }
            if !bytes.is_empty() {
                symbols.push((name.clone(), bytes));
            }
        };
        for variable in &module.variables {
            let address = u64::from(variable.bank) << 32 | variable.extent.offset;
            add(
                &variable.name,
                Space::Constant,
                address,
                variable.extent.size,
            );
        }
        for global in &module.globals {
            add(&global.name, Space::Global, global.address, global.size);
        }
        symbols
    }

    /// Memory as it starts.
    fn memory(&self, space: Space, address: u64, size: u64) -> Vec<u8> {
        let unknown = Unknown::Memory(space);
        let word = |index: u64| self.value(&unknown, index.into(), 32) as u32;
        (address / 4..(address + size).div_ceil(4))
            .map(word)
            .flat_map(u32::to_le_bytes)
            .skip(address as usize % 4)
            .take(size as usize)
            .collect()
    }

    fn value(&self, unknown: &Unknown, argument: u128, width: u32) -> u64 {
        (self.start)(unknown, argument, width) & mask(width) as u64
    }
}

/// Puts what the listing's file has for a bank over its contents, except in variables.
fn with_compiled_constants(setting: &Setting, bank: u32, mut contents: Vec<u8>) -> Vec<u8> {
    let program = setting.program;
    let of_kernel = program.kernel().constants.get(&bank);
    let compiled = of_kernel.or(program.module.constants.get(&bank));
    let Some(compiled) = compiled.filter(|_| bank != 0) else {
        return contents;
    };
    for (offset, (byte, &fixed)) in (0..).zip(contents.iter_mut().zip(compiled)) {
        if !program.has_variable_at(u64::from(bank) << 32 | (offset & !3)) {
            *byte = fixed;
        }
    }
    contents
}

/// Clears the bytes from `address` that are not kept, and drops those after the last that is. It
/// gives the index of the first that is kept, or zero.
fn keep_only(kept: &Bytes, space: Space, address: u64, bytes: &mut Vec<u8>) -> usize {
    let mut first = None;
    let mut end = 0;
    for (index, byte) in bytes.iter_mut().enumerate() {
        if kept.contains(&(space, address + index as u64)) {
            first.get_or_insert(index);
            end = index + 1;
        } else {
            *byte = 0;
        }
    }
    bytes.truncate(end);
    first.unwrap_or(0)
}
