//! From values under which a claim fails to a counterexample that has been replayed. The values
//! come from random testing of the terms, or from the solver.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use sassure_lang::ir::{BinaryOp, Input, LANES, Space, Term};
use sassure_runtime::{FaultKind, Launch};

use super::describe::describe;
use super::difference::Difference;
use super::locate::{Outcome, linear, locate};
use super::record::Thread;
use super::replay::{Replay, Start};
use super::shrink::{Failure, shrink, sure_difference};
use crate::claims::claim::Problem;
use crate::sample::sampler::{DYNAMIC_SHARED_BYTES, Key, Kind, Sample, Sampler, Shape};
use crate::sample::table::Table;
use crate::setup::mode::Location;
use crate::setup::setting::Setting;
use crate::terms::world::{Assignment, SIZE_BITS, Unknown, World};

/// Samples are tried until about this many values of terms have been worked out.
const SAMPLING_WORK: usize = 3 << 20;
const MAX_SLOTS: usize = 1536;
/// How many of the addresses that a claim speaks of are tried with a model.
const MAX_PROBED: usize = 64;
const MAX_REPLAYS: usize = 24;
/// A replay in which only the second program runs on and on counts as so many.
const RUNAWAY_COST: usize = 8;
/// The most instructions that a warp of a replay may run, and the most that a block's warps share.
const MAX_STEPS: u64 = 40_000;
const MAX_BLOCK_STEPS: u64 = 2 * MAX_STEPS;
const MAX_THREADS_PER_BLOCK: usize = 1024;

/// Bounds on a launch, from the one that makes the best counterexample to the loosest.
const PREFERRED_SHAPES: [Shape; 5] = [
    Shape {
        block: [1, 1, 1],
        grid: [1, 1, 1],
    },
    Shape {
        block: [32, 1, 1],
        grid: [1, 1, 1],
    },
    Shape {
        block: [256, 1, 1],
        grid: [4, 1, 1],
    },
    Shape {
        block: [16, 16, 4],
        grid: [2, 2, 2],
    },
    Shape {
        block: [1024, 1, 1],
        grid: [1 << 31, 1 << 16, 1 << 16],
    },
];

pub struct Refuter<'a> {
    /// No replay starts after this.
    deadline: Instant,
    /// The unknowns that the problem's world had. A model may come from one that has more.
    unknowns: Vec<Unknown>,
    settings: &'a [Setting<'a>; 2],
    live_out: &'a [Location],
    problem: &'a Problem,
    sampler: &'a Sampler<'a>,
    /// How many terms the problem has.
    size: usize,
    replays: AtomicUsize,
}

/// The launches that a counterexample may have.
#[derive(Clone, Copy, PartialEq)]
pub enum LaunchSize {
    /// Only those that are replayed in full.
    Small,
    Any,
}

impl<'a> Refuter<'a> {
    pub fn new(
        world: &World,
        settings: &'a [Setting<'a>; 2],
        live_out: &'a [Location],
        problem: &'a Problem,
        sampler: &'a Sampler<'a>,
        deadline: Instant,
    ) -> Self {
        Refuter {
            deadline,
            unknowns: world.unknowns().cloned().collect(),
            settings,
            live_out,
            problem,
            sampler,
            size: world.cone(problem.roots()).len(),
            replays: AtomicUsize::new(0),
        }
    }

    /// Tests the claims on batches of samples. True if one meets all that is assumed. The error is a difference that has been replayed.
    pub fn sample(&self, world: &World) -> Result<bool, Box<Difference>> {
        let slots_per_batch = (SAMPLING_WORK / self.size).clamp(8, 96);
        let mut has_start = false;
        let mut slots = 0;
        let mut tries_left = MAX_REPLAYS / 2;
        for batch in 0.. {
            let mut table = Table::drawn(self.sampler, Kind::Tame, batch, slots_per_batch);
            let failures = self.test(world, &mut table, &mut has_start);
            for sample in most_promising(failures).take(tries_left) {
                tries_left -= 1;
                if let Some(difference) = self.confirm(world, sample, LaunchSize::Small) {
                    return Err(difference);
                }
            }
            slots += table.slots();
            if slots >= MAX_SLOTS
                || slots * self.size >= SAMPLING_WORK
                || tries_left == 0
                || Instant::now() >= self.deadline
            {
                break;
            }
        }
        Ok(has_start)
    }

    /// Replays a solver's model. Its data is tried in the least launch first, then in its own
    /// launch with sound pointers, and last as it is.
    pub fn confirm_model(
        &self,
        world: &World,
        model: &Assignment,
        size: LaunchSize,
    ) -> Option<Box<Difference>> {
        let without = |is_left_out: fn(&Sampler<'a>, &Unknown) -> bool| {
            let mut values = model.clone();
            values.retain(|&(term, _)| {
                let unknown = world.unknown_of(term);
                !unknown.is_some_and(|unknown| is_left_out(self.sampler, unknown))
            });
            values
        };
        let mut choices = vec![
            without(Sampler::is_placement),
            without(Sampler::is_pointer),
            model.clone(),
        ];
        choices.dedup();
        let mut samples = choices.iter().map(|values| self.sample_of(world, values));
        samples.find_map(|sample| self.confirm(world, self.with_probes(world, sample)?, size))
    }

    /// The sample with the first choice of addresses at which a claim fails. A model has made that
    /// choice among other terms than the problem has.
    fn with_probes(&self, world: &World, mut sample: Sample) -> Option<Sample> {
        let numbers = 0..self.unknowns.len();
        let probes: Vec<usize> = numbers
            .filter(|&number| matches!(self.unknowns[number], Unknown::Probe(_)))
            .collect();
        let choices = (SAMPLING_WORK / 8 / self.size).clamp(1, MAX_PROBED);
        for choice in 0..if probes.is_empty() { 1 } else { choices } {
            for &number in &probes {
                sample.fixed.insert(
                    Key {
                        number,
                        argument: 0,
                    },
                    choice as u128,
                );
            }
            if Instant::now() >= self.deadline {
                break;
            }
            if Failure::find(world, self.problem, self.sampler, &sample).is_some() {
                return Some(sample);
            }
        }
        None
    }

    /// Conditions that would make a model of `goal` one that can be replayed, and a small one. The
    /// most wanted comes first.
    pub fn preferences(&self, world: &mut World, goal: Term) -> Vec<Term> {
        let mut hidden = world.cone([goal]);
        hidden.retain(|&term| self.is_hidden(world, term));
        let zeros: Vec<Term> = hidden.iter().map(|&term| world.equals(term, 0)).collect();
        let hidden_are_zero = world.all(zeros);

        let required = self.settings[0].bounds().required_block;
        let mut preferences = Vec::new();
        for Shape { block, grid } in PREFERRED_SHAPES {
            let block = required.map_or(block, |required| required.map(u128::from));
            let mut conditions = Vec::new();
            for axis in 0..3 {
                conditions.push(is_at_most(world, Input::BlockDim(axis), block[axis]));
                conditions.push(is_at_most(world, Input::GridDim(axis), grid[axis]));
            }
            conditions.push(hidden_are_zero);
            preferences.push(world.all(conditions));
        }
        preferences
    }

    /// Notes what one batch shows. It gives the samples in which a claim fails that can be shown.
    fn test(&self, world: &World, table: &mut Table, has_start: &mut bool) -> Vec<Sample> {
        let context = table.values(world, self.problem.context);
        let is_followed = table.values(world, self.problem.is_followed);
        let mut slots: Vec<usize> = (0..table.slots()).collect();
        slots.retain(|&slot| context[slot] != 0);
        *has_start |= slots.iter().any(|&slot| is_followed[slot] != 0);

        let mut failures = BTreeSet::new();
        for claim in self
            .problem
            .claims
            .iter()
            .filter(|claim| claim.can_be_shown())
        {
            let when = table.values(world, claim.when);
            let left = table.values(world, claim.left);
            let right = table.values(world, claim.right);
            for &slot in &slots {
                let may_fail = when[slot] != 0 && left[slot] != right[slot];
                if may_fail && sure_difference(world, table, claim, slot) != 0 {
                    failures.insert(slot);
                }
            }
        }
        let mut samples: Vec<Sample> = failures.iter().map(|&slot| table.sample_at(slot)).collect();
        samples.dedup_by_key(|sample| sample.seed);
        samples
    }

    /// True if the term is an unknown for which a replay surely has zero.
    fn is_hidden(&self, world: &World, term: Term) -> bool {
        let Some(application) = world.application(term) else {
            return false;
        };
        let unknown = world.unknown(application.number);
        match application.argument.and_then(|of| world.as_constant(of)) {
            Some(argument) => self.sampler.is_hidden(unknown, argument),
            // The word may be a variable's.
            None if *unknown == Unknown::Memory(Space::Constant) => false,
            None => self.sampler.is_hidden(unknown, 0),
        }
    }

    /// A plain sample with these values fixed.
    fn sample_of(&self, world: &World, values: &Assignment) -> Sample {
        let mut sample = self.sampler.sample(Kind::Plain, 0);
        if let Some(&(_, lane)) = values.iter().find(|&&(term, _)| term == world.lane) {
            sample.lane = lane as usize;
        }
        // Operands come first, so each argument is worked out from values that are already fixed.
        let mut table = Table::new(self.sampler, vec![sample]);
        let slot = table.own_slot();
        for &(term, value) in values {
            let Some(application) = world.application(term).filter(|_| term != world.lane) else {
                continue;
            };
            let argument = application.argument;
            let argument = argument.map_or(0, |of| table.values(world, of)[slot]);
            let key = self.sampler.key(world, application.number, argument);
            table.samples[0].fixed.entry(key).or_insert(value);
        }
        table.samples.swap_remove(0)
    }

    /// Replays a simpler sample if there is one, and otherwise this one.
    fn confirm(&self, world: &World, sample: Sample, size: LaunchSize) -> Option<Box<Difference>> {
        if Instant::now() >= self.deadline {
            return None;
        }
        let find = |sample: &Sample| Failure::find(world, self.problem, self.sampler, sample);
        let failure = find(&sample)?;
        if failure.is_direct()
            && let Some(simpler) = find(&shrink(
                world,
                self.problem,
                self.sampler,
                &failure,
                self.size,
            ))
            && let Some(difference) = self.replay(world, &simpler, size)
        {
            return Some(difference);
        }
        self.replay(world, &failure, size)
    }

    fn replay(
        &self,
        world: &World,
        failure: &Failure,
        size: LaunchSize,
    ) -> Option<Box<Difference>> {
        let sample = &failure.table.samples[0];
        let number_of = |unknown: &Unknown| self.unknowns.iter().position(|own| own == unknown);
        let start = |unknown: &Unknown, argument, width| match number_of(unknown) {
            Some(number) => self.sampler.value(world, sample, number, argument, width) as u64,
            None => 0,
        };
        let consulted = failure.table.consulted(world);
        let numbers: BTreeSet<usize> = consulted.iter().map(|(key, _)| key.number).collect();
        let consulted: Vec<&Unknown> = numbers.iter().map(|&one| world.unknown(one)).collect();

        let (launch, thread) = self.launch(&start, failure.lane, &consulted)?;
        let registers = register_names(self.unknowns.iter());
        let mut replay = Replay::new(
            self.settings,
            &start,
            launch,
            thread,
            registers,
            self.deadline,
        );
        if size == LaunchSize::Small && !replay.is_small() {
            return None;
        }
        if self.replays.fetch_add(1, Relaxed) >= MAX_REPLAYS {
            return None;
        }
        let records = replay.records()?;
        if records[0].stop.is_none() && records[1].fault() == Some(&FaultKind::StepLimit) {
            self.replays.fetch_add(RUNAWAY_COST - 1, Relaxed);
        }
        match locate(&replay, &records, &failure.evidence, self.live_out) {
            Outcome::Differs(located) => {
                let shown = register_names(consulted.into_iter());
                describe(replay, records, located, &shown)
            }
            Outcome::Undefined | Outcome::Same | Outcome::Unsure => None,
        }
    }

    /// The launch that a start has, and the thread in that lane. `None` if there is no such launch.
    fn launch(
        &self,
        start: Start,
        lane: usize,
        consulted: &[&Unknown],
    ) -> Option<(Launch, Thread)> {
        let first = &self.settings[0];
        let axes = |input: fn(usize) -> Input, argument| {
            [0, 1, 2].map(|axis| start(&Unknown::Input(input(axis)), argument, 31) as u32)
        };
        let grid = axes(Input::GridDim, 0).map(|less_one| less_one + 1);
        let mut block = axes(Input::BlockDim, 0).map(|less_one| less_one + 1);
        let mut thread = Thread {
            block: 0,
            number: lane,
        };
        let has_launch = self.unknowns.contains(&Unknown::Input(Input::Thread(2)));
        if has_launch {
            thread.block = linear(axes(Input::Block, 0), grid);
            thread.number = linear(axes(Input::Thread, lane as u128), block) as usize;
        } else if first.is_listing() {
            block = [LANES as u32, 1, 1];
        }

        let mut launch = Launch::new(grid, block);
        launch.max_steps = MAX_STEPS.min(MAX_BLOCK_STEPS / launch.warps_per_block().max(1) as u64);
        let dynamic_shared = Unknown::Input(Input::DynamicShared);
        let uses_shared = self.unknowns.contains(&Unknown::Memory(Space::Shared));
        if consulted.contains(&&dynamic_shared) {
            launch.dynamic_shared = start(&dynamic_shared, 0, SIZE_BITS) as u32;
        } else if uses_shared && first.program.kernel().shared_bytes == 0 {
            // With no variables to run into, shared memory can only be the dynamic part.
            launch.dynamic_shared = DYNAMIC_SHARED_BYTES;
        }

        let threads = launch.threads_per_block();
        let is_legal = threads <= MAX_THREADS_PER_BLOCK
            && thread.number < threads
            && thread.block < launch.blocks()
            && (!first.is_listing() || threads.is_multiple_of(LANES));
        is_legal.then_some((launch, thread))
    }
}

/// One thread makes the best counterexample, but other threads may be needed for any.
fn most_promising(samples: Vec<Sample>) -> impl Iterator<Item = Sample> {
    let (alone, among_others): (Vec<_>, _) =
        samples.into_iter().partition(|sample| sample.seed % 2 == 0);
    let alone = alone.into_iter().take(3);
    alone.chain(among_others.into_iter().take(9))
}

fn is_at_most(world: &mut World, input: Input, limit: u128) -> Term {
    let size = world.input(input);
    world.binary_constant(BinaryOp::Less, size, limit + 1)
}

fn register_names<'w>(unknowns: impl Iterator<Item = &'w Unknown>) -> Vec<String> {
    let name = |unknown: &Unknown| match unknown {
        Unknown::Register(name) => Some(name.clone()),
        _ => None,
    };
    unknowns.filter_map(name).collect()
}
