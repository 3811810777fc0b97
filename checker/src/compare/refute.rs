//! From values under which a claim fails to a counterexample that has been replayed.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sassure_lang::ir::{BinaryOp, Input, Space, Term};

use super::Location;
use super::attack::Assignment;
use super::claims::{Claim, Problem, Subject};
use super::difference::Difference;
use super::replay::{Evidence, Replay};
use super::sample::{Kind, Sample, Sampler};
use super::setting::Setting;
use super::table::Table;
use super::world::{Unknown, World};

/// Samples are tried until about this many values of terms have been worked out.
const SAMPLING_WORK: usize = 3 << 20;
const MOST_SLOTS: usize = 1536;
const MOST_REPLAYS: usize = 24;
/// How many values of terms may be worked out to make a counterexample simpler.
const SHRINKING_WORK: usize = 2 << 20;

pub struct Refuter<'a> {
    pub settings: &'a [Setting<'a>; 2],
    pub live_out: &'a [Location],
    pub problem: &'a Problem,
    pub sampler: &'a Sampler<'a>,
    pub size: usize,
    /// A loop's typical round need not be one that a run has.
    pub can_replay: bool,
    pub replays: AtomicUsize,
}

/// What random and corner values have shown, short of a counterexample.
#[derive(Default)]
pub struct Sampled {
    /// The claims that fail, whatever is chosen for open results.
    pub failing: Vec<usize>,
    /// Some start meets all that is assumed.
    pub is_possible: bool,
}

impl Refuter<'_> {
    pub fn sample(&self, world: &World) -> Result<Sampled, Box<Difference>> {
        let (mut sampled, mut spent, mut tries) = (Sampled::default(), 0, 0..MOST_REPLAYS / 2);
        for batch in 0.. {
            let table =
                &mut Table::drawn(self.sampler, Kind::Tame, batch, (SAMPLING_WORK / self.size).clamp(8, 96));
            let [context, is_followed] =
                [self.problem.context, self.problem.is_followed].map(|term| table.values(world, term));
            sampled.is_possible |= context.iter().zip(&*is_followed).any(|(a, b)| a & b != 0);
            let mut failures = Vec::new();
            for (index, claim) in self.problem.claims.iter().enumerate() {
                let slots = Vec::from_iter((0..table.slots()).filter(|&slot| context[slot] != 0));
                let [when, left, right, _] = claim.roots().map(|term| table.values(world, term));
                let differing =
                    slots.into_iter().filter(|&slot| when[slot] != 0 && left[slot] != right[slot]);
                let slots =
                    Vec::from_iter(differing.filter(|&slot| sure_difference(world, table, claim, slot) != 0));
                sampled
                    .failing
                    .extend((!slots.is_empty() && !sampled.failing.contains(&index)).then_some(index));
                failures.extend(slots.into_iter().filter(|_| can_be_shown(claim)));
            }
            failures.sort_unstable();
            let mut samples = Vec::from_iter(failures.into_iter().map(|slot| table.sample_at(slot)));
            samples.dedup_by_key(|sample| sample.seed);
            // One thread makes the best counterexample, and other threads may be needed for any.
            let (alone, among_others): (Vec<_>, _) =
                samples.into_iter().partition(|sample| sample.seed % 2 == 0);
            for (sample, _) in
                alone.into_iter().take(3).chain(among_others.into_iter().take(9)).zip(&mut tries)
            {
                self.confirm(world, sample, false).map_or(Ok(()), Err)?;
            }
            spent += table.slots();
            if spent >= MOST_SLOTS || spent * self.size >= SAMPLING_WORK || tries.is_empty() {
                break;
            }
        }
        Ok(sampled)
    }

    /// Tries the model's data in the least launch first. A large launch is taken only if it `may_be_large`.
    pub fn confirm_model(
        &self,
        world: &World,
        model: &Assignment,
        may_be_large: bool,
    ) -> Option<Box<Difference>> {
        let is_placement =
            |term: Term| world.unknown_of(term).is_some_and(|unknown| self.sampler.is_placement(unknown));
        let is_pointer =
            |term: Term| is_placement(term) && matches!(world.unknown_of(term), Some(Unknown::Parameter(_)));
        let filters: [&dyn Fn(Term) -> bool; 3] = [&is_placement, &is_pointer, &|_| false];
        let mut choices = filters
            .map(|is_left| Vec::from_iter(model.iter().copied().filter(|(term, _)| !is_left(*term))))
            .to_vec();
        choices.dedup();
        choices
            .into_iter()
            .filter(|_| self.can_replay)
            .find_map(|values| self.confirm(world, self.lifted(world, &values), may_be_large))
    }

    fn lifted(&self, world: &World, values: &Assignment) -> Sample {
        let mut sample = self.sampler.sample(Kind::Plain, 0);
        sample.lane =
            values.iter().find(|(term, _)| *term == world.lane).map_or(0, |(_, lane)| *lane as usize);
        let mut table = Table::new(self.sampler, vec![sample]);
        for &(term, value) in values.iter().filter(|(term, _)| *term != world.lane) {
            let Some((number, argument)) = world.application(term) else { continue };
            let argument = argument.map_or(0, |of| table.values(world, of)[table.own_slot()]);
            table.samples[0].fixed.entry(self.sampler.key(world, number, argument)).or_insert(value);
        }
        table.samples.swap_remove(0)
    }

    /// What would make a model one that can be replayed, and then a small one; the most wanted first.
    pub fn preferences(&self, world: &mut World, goal: Term) -> Vec<Term> {
        let is_hidden = |world: &World, term: Term| {
            let argument = world.application(term).and_then(|(_, of)| world.as_constant(of?));
            world.unknown_of(term).is_some_and(|unknown| {
                self.sampler.is_hidden(unknown, argument.unwrap_or(0))
                    && (argument.is_some() || !matches!(unknown, Unknown::Memory(Space::Constant)))
            })
        };
        let hidden = Vec::from_iter(world.cone([goal]).into_iter().filter(|&term| is_hidden(world, term)));
        let zeros = Vec::from_iter(hidden.into_iter().map(|term| world.equals(term, 0)));
        let is_quiet = world.all(zeros);
        let launches = [
            [[1, 1, 1], [1, 1, 1]],
            [[32, 1, 1], [1, 1, 1]],
            [[256, 1, 1], [4, 1, 1]],
            [[16, 16, 4], [2, 2, 2]],
            [[1024, 1, 1], [1 << 31, 1 << 16, 1 << 16]],
        ];
        Vec::from_iter(launches.into_iter().map(|[block, grid]: [[u128; 3]; 2]| {
            let limits = (0..3)
                .flat_map(|axis| [(Input::BlockDim(axis), block[axis]), (Input::GridDim(axis), grid[axis])]);
            let fits = Vec::from_iter(limits.map(|(input, most)| {
                let size = world.input(input);
                world.binary_constant(BinaryOp::Less, size, most + 1)
            }));
            world.all(fits.into_iter().chain([is_quiet]))
        }))
    }

    /// The first claim that surely fails in the sample's lane, or in another, and what a replay should then show.
    fn evidence<'t>(&'t self, world: &World, sample: &Sample) -> Option<(Evidence, usize, Table<'t>)> {
        let mut table = Table::new(self.sampler, vec![sample.clone()]);
        let (own, context) = (table.own_slot(), table.values(world, self.problem.context));
        let slots =
            Vec::from_iter([own].into_iter().chain(0..table.slots()).filter(|&slot| context[slot] != 0));
        let claims = self.problem.claims.iter().filter(|claim| can_be_shown(claim));
        let (claim, slot, bits) = claims
            .flat_map(|claim| slots.iter().map(move |&slot| (claim, slot)))
            .find_map(|(claim, slot)| {
                Some((claim, slot, sure_difference(world, &mut table, claim, slot)))
                    .filter(|(.., bits)| *bits != 0)
            })?;
        let evidence = match &claim.subject {
            _ if self.problem.has_events => Evidence::Indirect,
            Subject::Register(name) => Evidence::Register(name.clone()),
            &Subject::Memory(space, word) => Evidence::Word {
                space,
                address: 4 * table.values(world, word)[slot] as u64,
                bits: bits as u32,
            },
            Subject::Ending => Evidence::Ending,
            _ => Evidence::Indirect,
        };
        Some((evidence, table.lane_at(slot), table))
    }

    fn confirm(&self, world: &World, sample: Sample, may_be_large: bool) -> Option<Box<Difference>> {
        self.can_replay.then_some(())?;
        let (evidence, ..) = self.evidence(world, &sample)?;
        let simpler =
            (!matches!(evidence, Evidence::Indirect)).then(|| self.shrunk(world, &sample)).flatten();
        simpler.into_iter().chain([sample]).find_map(|sample| {
            let (evidence, lane, table) = self.evidence(world, &sample)?;
            let replay = Replay::new(
                world,
                self.settings,
                self.sampler,
                Sample { lane, ..sample },
                table.consulted(world),
            )?;
            ((may_be_large || replay.is_small()) && self.replays.fetch_add(1, Relaxed) < MOST_REPLAYS)
                .then_some(())?;
            replay.difference(&evidence, self.live_out).map(Box::new)
        })
    }

    /// With as many of its values zero as can be.
    fn shrunk(&self, world: &World, sample: &Sample) -> Option<Sample> {
        let (_, lane, table) = self.evidence(world, sample)?;
        let mut values = table.consulted(world);
        let launch = (0..3).flat_map(|axis| {
            [Input::BlockDim(axis), Input::GridDim(axis), Input::Block(axis), Input::Thread(axis)]
        });
        for number in launch.filter_map(|input| world.number_of(&Unknown::Input(input))) {
            let arguments = [0, lane as u128].map(|argument| {
                ((number, argument), self.sampler.value(world, sample, number, argument, 32))
            });
            values.extend(arguments);
        }
        let mut best =
            Sample { kind: Kind::Plain, lane, fixed: values.iter().rev().copied().collect(), ..*sample };
        let mut numbers = Vec::from_iter(values.iter().map(|((number, _), _)| *number));
        numbers.dedup();
        let is_data = |number: &usize| {
            !self.sampler.is_placement(world.unknown(*number))
                && !matches!(world.unknown(*number), Unknown::Probe(_))
        };
        let wholes = numbers.into_iter().filter(is_data).map(|number| (number, None));
        let words =
            values.iter().filter(|((number, _), _)| matches!(world.unknown(*number), Unknown::Memory(_)));
        let changes = wholes.chain(words.map(|&((number, argument), _)| (number, Some(argument))));
        for (number, only) in changes.take(SHRINKING_WORK / self.size / table.slots() / 8) {
            let mut trial = best.clone();
            trial
                .fixed
                .retain(|&(own, argument), _| own != number || only.is_some_and(|only| only != argument));
            if self
                .evidence(world, &trial)
                .is_some_and(|(evidence, ..)| !matches!(evidence, Evidence::Indirect))
            {
                best = trial;
            }
        }
        Some(best)
    }
}

fn can_be_shown(claim: &Claim) -> bool {
    !matches!(claim.subject, Subject::Obstacle(_) | Subject::Bound)
}

/// The bits in which the two sides differ whatever is chosen for open results, if the claim surely applies.
fn sure_difference(world: &World, table: &mut Table, claim: &Claim, slot: usize) -> u128 {
    let [when, left, right] =
        [claim.when, claim.left, claim.right].map(|term| table.values(world, term)[slot]);
    if when == 0 || left == right || table.doubt_at(world, claim.when, slot) != 0 {
        return 0;
    }
    (left ^ right) & !table.doubt_at(world, claim.left, slot) & !table.doubt_at(world, claim.right, slot)
}
