//! Random testing of whole launches on the reference evaluator.
//!
//! It shares nothing with the terms, so it is a check on a proof as well as a way to find a
//! counterexample.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::Instant;

use rustc_hash::FxBuildHasher;
use sassure_lang::ir::{Input, LANES, Space, Term, mask};
use sassure_runtime::Launch;

use super::describe::describe;
use super::difference::Difference;
use super::locate::{Evidence, Outcome, locate};
use super::record::{Record, Thread};
use super::replay::{Replay, Start};
use crate::claims::given;
use crate::sample::sampler::{BUFFER_STEP, BUFFERS_AT, DYNAMIC_SHARED_BYTES};
use crate::setup::body::registers_read;
use crate::setup::mode::Location;
use crate::setup::precondition::Precondition;
use crate::setup::setting::Setting;
use crate::terms::values::MODERATE_FLOATS;
use crate::terms::world::{Unknown, World};

/// The most instructions that each warp may run.
const MAX_STEPS: u64 = 2000;

const TRIALS: [Trial; 4] = [
    Trial {
        grid: [1, 1, 1],
        block: [64, 1, 1],
        count: 64,
        data: Data::Bits,
    },
    Trial {
        grid: [2, 1, 1],
        block: [64, 1, 1],
        count: 100,
        data: Data::ModerateFloats,
    },
    Trial {
        grid: [1, 1, 1],
        block: [80, 1, 1],
        count: 5,
        data: Data::SmallIntegers,
    },
    Trial {
        grid: [1, 2, 1],
        block: [16, 4, 1],
        count: 16,
        data: Data::SmallIntegers,
    },
];

/// What came of all the trials.
pub enum Trials {
    NoDifference,
    /// The programs differed, but only in ways that the spec does not vouch for.
    Unsure,
    Differ(Box<Difference>),
}

/// A launch to try.
struct Trial {
    grid: [u32; 3],
    block: [u32; 3],
    /// What the parameters that are not pointers hold.
    count: u32,
    data: Data,
}

#[derive(Clone, Copy)]
enum Data {
    /// They are fit to be indices, and in a listing addresses.
    SmallIntegers,
    ModerateFloats,
    Bits,
}

/// Offsets among the parameters.
struct Parameters {
    /// Of the values of 64 bits.
    wide: Vec<u64>,
    /// Of those that are taken for pointers.
    pointers: Vec<u64>,
}

pub fn run(
    settings: &[Setting; 2],
    preconditions: &[Precondition],
    live_out: &[Location],
    deadline: Instant,
) -> Trials {
    let first = &settings[0];
    let registers = registers_of(settings);
    let mut parameters = Parameters {
        wide: first.program.wide_parameters().collect(),
        pointers: first.program.wide_parameters().collect(),
    };
    let mut trials = Trials::NoDifference;
    for (seed, trial) in TRIALS.iter().enumerate() {
        if Instant::now() >= deadline {
            break;
        }
        let launch = trial.launch(first);
        let start =
            |unknown: &Unknown, argument, _| trial.value(seed, &parameters, unknown, argument);
        if !are_met(first, preconditions, &launch, &start) {
            continue;
        }
        let thread = Thread {
            block: 0,
            number: seed,
        };
        let mut replay = Replay::new(
            settings,
            &start,
            launch,
            thread,
            registers.clone(),
            deadline,
        );
        replay.is_trial = true;
        for &offset in &parameters.pointers {
            replay.expect_buffer(buffer_of(offset) as u64);
        }
        let Some(records) = replay.records() else {
            continue;
        };

        match locate(&replay, &records, &Evidence::Indirect, live_out) {
            Outcome::Differs(located) => match describe(replay, records, located, &registers) {
                Some(difference) => return Trials::Differ(difference),
                None => trials = Trials::Unsure,
            },
            Outcome::Unsure => trials = Trials::Unsure,
            // A parameter that a long run never followed is more likely a count than a pointer.
            Outcome::Undefined if seed == 0 => {
                parameters.pointers = followed(&parameters.wide, &records[0]);
            }
            Outcome::Undefined | Outcome::Same => {}
        }
    }
    trials
}

impl Trial {
    fn launch(&self, first: &Setting) -> Launch {
        let bounds = first.bounds();
        let mut launch = match (bounds.required_block, bounds.max_threads) {
            _ if first.is_listing() => Launch::new([1; 3], [LANES as u32, 1, 1]),
            (Some(required), _) => Launch::new(self.grid, required),
            (_, Some(limit)) if limit < self.block.iter().product() => {
                Launch::new(self.grid, [limit, 1, 1])
            }
            _ => Launch::new(self.grid, self.block),
        };
        launch.max_steps = MAX_STEPS;
        // Next to variables, dynamic shared memory would hide a run past their end.
        if first.declared_bytes(Space::Shared) == 0 {
            launch.dynamic_shared = DYNAMIC_SHARED_BYTES;
        }
        launch
    }

    fn value(
        &self,
        seed: usize,
        parameters: &Parameters,
        unknown: &Unknown,
        argument: u128,
    ) -> u64 {
        let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, unknown, argument)));
        match (unknown, self.data) {
            (&Unknown::Parameter(offset), _) => {
                if parameters.pointers.contains(&(offset & !7)) {
                    (buffer_of(offset) >> (8 * (offset % 8))) as u64
                } else if offset % 8 == 4 && parameters.wide.contains(&(offset - 4)) {
                    0
                } else {
                    self.count.into()
                }
            }
            (Unknown::Memory(Space::Local), _) => 0,
            // Each lane has 16 bytes of its own, in one of eight buffers.
            (Unknown::Register(name), Data::SmallIntegers) => {
                let buffer = FxBuildHasher.hash_one((seed, name)) >> 61;
                16 * (argument as u64 + LANES as u64 * buffer)
            }
            (_, Data::SmallIntegers) => rng.u64(..32),
            (_, Data::ModerateFloats) => rng.u64(MODERATE_FLOATS),
            (_, Data::Bits) => rng.u64(..),
        }
    }
}

/// Where the parameter at this offset points.
fn buffer_of(offset: u64) -> u128 {
    BUFFERS_AT + u128::from(offset / 8) * BUFFER_STEP
}

/// Those of the pointers whose buffers the run has touched.
fn followed(pointers: &[u64], record: &Record) -> Vec<u64> {
    let buffers: BTreeSet<u128> = record
        .touches
        .iter()
        .filter(|touch| touch.space == Space::Global)
        .map(|touch| u128::from(touch.address).wrapping_sub(BUFFERS_AT) / BUFFER_STEP)
        .collect();
    let is_followed = |offset: &u64| buffers.contains(&u128::from(offset / 8));
    pointers.iter().copied().filter(is_followed).collect()
}

/// The names of the registers that either listing reads. Kernels have none with starting values.
fn registers_of(settings: &[Setting; 2]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for setting in settings.iter().filter(|setting| setting.is_listing()) {
        let behaviours = setting.flow.behaviours.iter().flatten();
        for register in behaviours.flat_map(registers_read) {
            names.insert(setting.register_name(register));
        }
    }
    names.into_iter().collect()
}

/// True if the preconditions hold for every thread of a launch. False too if they name what it does
/// not give.
fn are_met(first: &Setting, preconditions: &[Precondition], launch: &Launch, start: Start) -> bool {
    if preconditions.is_empty() {
        return true;
    }
    let mut world = World::new();
    let given = given::all(&mut world, first, preconditions);
    let cone = world.cone([given]);
    let holds_for = |thread: Thread| {
        let mut is_known = true;
        let values = world.evaluate(|term, values| {
            let value = starting_value(&world, launch, thread, start, term, values);
            is_known &= value.is_some() || cone.binary_search(&term).is_err();
            u128::from(value.unwrap_or(0)) & mask(world.width(term))
        });
        is_known && values[given.index()] == 1
    };
    (0..launch.blocks()).all(|block| {
        (0..launch.threads_per_block()).all(|number| holds_for(Thread { block, number }))
    })
}

/// What a term that is not arithmetic is for a thread, given the `values` of the terms before it.
fn starting_value(
    world: &World,
    launch: &Launch,
    thread: Thread,
    start: Start,
    term: Term,
    values: &[u128],
) -> Option<u64> {
    let Some(application) = world.application(term) else {
        return Some(0);
    };
    let unknown = world.unknown(application.number);
    Some(match *unknown {
        Unknown::Lane => thread.lane() as u64,
        Unknown::Input(Input::Thread(axis)) => {
            launch.thread_index(thread.number / LANES, thread.lane())[axis].into()
        }
        Unknown::Input(Input::Block(axis)) => launch.block_index(thread.block)[axis].into(),
        Unknown::Input(Input::BlockDim(axis)) => (launch.block[axis] - 1).into(),
        Unknown::Input(Input::GridDim(axis)) => (launch.grid[axis] - 1).into(),
        Unknown::Register(_) | Unknown::Parameter(_) | Unknown::Memory(_) => {
            let argument = application.argument.map_or(0, |of| values[of.index()]);
            start(unknown, argument, world.width(term))
        }
        _ => return None,
    })
}
