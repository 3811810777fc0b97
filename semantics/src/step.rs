//! One instruction on one whole warp, from a state that is given in full. Test vectors are made of these.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::{Action, Behaviour, LANES, Space, Term, mask};
use sassure_lang::{FileId, Isa};
use sassure_program::{BANK_BYTES, BANKS};

use crate::doubt::{self, Doubt};
use crate::evaluate::{Block, Halt, Step, evaluate_fully};
use crate::warp::{Warp, lanes_of};
use crate::{FaultKind, Global, Host, Launch, Registers};

/// What is not here is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub registers: Registers,
    pub memory: BTreeMap<Cell, u8>,
    /// Each lane's control stack, from the bottom.
    pub stack: Vec<(u8, u64)>,
}

/// One byte of memory. Only local memory has a lane, and the space is never generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub space: Space,
    pub lane: Option<usize>,
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// The following instruction.
    On,
    Jump(u64),
    Exit,
}

pub struct Stepped {
    /// The registers that some lane wrote, and the bytes that were stored, as they end.
    pub after: Snapshot,
    pub next: [Next; LANES],
    /// How far the spec vouches for those values.
    pub register_doubts: BTreeMap<(FileId, u64), [Doubt; LANES]>,
    pub memory_doubts: BTreeMap<Cell, u8>,
    /// Every byte that was loaded or stored.
    pub touched: BTreeSet<Cell>,
    /// By term and lane.
    pub values: Vec<[u128; LANES]>,
}

/// The size of shared memory, of each lane's local memory and of each constant bank.
pub const SPACE_BYTES: u64 = BANK_BYTES;

/// The launch that a step is part of.
pub fn lone_warp(isa: &Isa) -> Launch {
    Launch {
        shared: vec![0; SPACE_BYTES as usize],
        local_bytes: SPACE_BYTES as u32,
        windows: isa.launch.as_ref().map_or(Vec::new(), |convention| convention.windows.clone()),
        ..Launch::new([1; 3], [LANES as u32, 1, 1])
    }
}

/// The error is why the step does not end: a fault, or a gap in the spec.
pub fn step(
    isa: &Isa,
    behaviour: &Behaviour,
    fields: &[u64],
    offset: u64,
    before: &Snapshot,
) -> Result<Stepped, String> {
    let (mut launch, mut global) = (lone_warp(isa), Global::default());
    launch.registers = before.registers.clone();
    // Global memory and the banks are made where they turn out to be wanted.
    loop {
        let mut warp = Warp::new(isa, &launch, 0);
        let (host, output, mut shared) = (&Host::new(0..0), &mut Vec::new(), launch.shared.clone());
        warp.threads.iter_mut().for_each(|thread| thread.stack = before.stack.clone());
        warp.steps = 1;
        global.buffers().iter().for_each(|buffer| buffer.write(0, 16, 0));
        for (cell, &byte) in &before.memory {
            match (cell.space, cell.lane, global.find(cell.address, 1)) {
                (Space::Shared, ..) if cell.address < SPACE_BYTES => shared[cell.address as usize] = byte,
                (Space::Local, Some(lane), _) => _ = warp.threads[lane].local.insert(cell.address, byte),
                (Space::Global, _, Some((buffer, at))) => buffer.write(at, 1, byte.into()),
                _ => {}
            }
        }
        let mut block = Block { isa, launch: &launch, global: &global, index: [0; 3], shared, host, output };
        let step = Step { behaviour, fields, offset, running: u32::MAX };
        let (space, address) = match evaluate_fully(&mut block, &mut warp, &step) {
            Ok((evaluated, values)) => {
                let next = evaluated.requests.map(|request| match request.jump {
                    _ if request.exits => Next::Exit,
                    target => target.map_or(Next::On, Next::Jump),
                });
                return Ok(observe(isa, &launch, behaviour, &warp, evaluated.active, next, values));
            }
            Err(Halt::Fault(FaultKind::OutOfBounds { space, address, .. }, _)) => (space, address),
            Err(Halt::Fault(kind, _)) => return Err(kind.describe()),
            Err(Halt::Unsupported(reason, _)) => return Err(reason),
        };
        let bank = (address >> 32) as u32;
        match space {
            Space::Global if address < u64::MAX - 16 && global.find(address, 1).is_none() => {
                global.insert(address & !15, &[0; 16]);
            }
            Space::Constant if bank < BANKS && !launch.constants.contains_key(&bank) => {
                let mut contents = vec![0; SPACE_BYTES as usize];
                let at = |offset: u64| Cell { space, lane: None, address: (u64::from(bank) << 32) + offset };
                for (cell, &byte) in before.memory.range(at(0)..at(SPACE_BYTES)) {
                    contents[cell.address as u32 as usize] = byte;
                }
                launch.constants.insert(bank, contents);
            }
            _ => return Err(format!("it reaches outside {} memory", space.name())),
        }
    }
}

fn observe(
    isa: &Isa,
    launch: &Launch,
    behaviour: &Behaviour,
    warp: &Warp,
    active: u32,
    next: [Next; LANES],
    values: Vec<[u128; LANES]>,
) -> Stepped {
    let doubts = doubt::of_terms(behaviour, &values, active);
    let (mut after, mut touched) = (Snapshot::default(), BTreeSet::new());
    let (mut register_doubts, mut memory_doubts) = (BTreeMap::new(), BTreeMap::new());
    let turns = behaviour.effects.iter().flat_map(|effect| lanes_of(active).map(move |lane| (effect, lane)));
    let mut turns: Vec<_> = turns.filter(|(effect, lane)| values[effect.when.index()][*lane] != 0).collect();
    if behaviour.atomic {
        turns.sort_by_key(|(_, lane)| *lane);
    }
    for (effect, lane) in turns {
        let cells = |space, address: Term, bytes: u32| {
            let (space, first) = launch.resolve(space, values[address.index()][lane] as u64);
            let lane = (space == Space::Local).then_some(lane);
            (0..bytes.into()).map(move |index: u64| Cell { space, lane, address: first + index })
        };
        match effect.action {
            Action::Write { file, number, value } => {
                let register = (file, values[number.index()][lane] as u64);
                if let Some(&lanes) = warp.registers.get(&register) {
                    after.registers.insert(register, lanes);
                    let held: &mut [Doubt; LANES] = register_doubts.entry(register).or_default();
                    let holders = if isa[file].per_warp { 0..LANES } else { lane..lane + 1 };
                    // Which of several lanes wins a register that the warp has once is not defined.
                    let is_race =
                        u128::from(lanes[lane]) != values[value.index()][lane] && isa[file].per_warp;
                    let mut doubt = doubts[value.index()][lane];
                    doubt.bits |= if is_race { mask(isa[file].width) } else { held[lane].bits };
                    held[holders].fill(doubt);
                }
            }
            Action::Load { space, address, bytes } => touched.extend(cells(space, address, bytes)),
            Action::Store { space, address, value } => {
                let bytes = values[value.index()][lane].to_le_bytes();
                let loose = doubts[value.index()][lane].bits.to_le_bytes();
                for (index, cell) in cells(space, address, behaviour.terms.width(value) / 8).enumerate() {
                    // Nor is which of them wins a plain store.
                    let loses = |earlier: &u8| !behaviour.atomic && *earlier != bytes[index];
                    let is_race = after.memory.insert(cell, bytes[index]).as_ref().is_some_and(loses);
                    *memory_doubts.entry(cell).or_default() |= if is_race { u8::MAX } else { loose[index] };
                    touched.insert(cell);
                }
            }
            _ => {}
        }
    }
    Stepped { after, next, register_doubts, memory_doubts, touched, values }
}
