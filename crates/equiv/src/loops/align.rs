//! Finds from sample runs where the follower joins one of the leader's loops, and how many of its
//! rounds make one of the leader's.
//!
//! Both shapes are run on numbers for a few rounds, whatever their conditions say. A round of the
//! follower's belongs to the part of the leader that computes most of the same values.

use rustc_hash::FxHashSet;
use sassure_lang::ir::{Node, Term, mask};

use crate::execute::executor::Executor;
use crate::execute::product::{Product, Shape};
use crate::execute::state::State;
use crate::oracle::witness::Witness;
use crate::terms::path::Path;
use crate::terms::world::World;

/// One round of the leader's may be at most this many of the follower's.
const MAX_ROUNDS: u32 = 64;
/// How many of the leader's choices on the way to a loop are told apart.
const MAX_CHOICES: u32 = 4;
/// A round may compute nothing new from one sample, so this many are tried.
const MAX_WITNESSES: usize = 4;
/// Small numbers are equal by chance, so a large one counts this many times as much.
const LARGE_WEIGHT: u32 = 8;
/// A load may move into another round, but a result hardly does, so it counts this many times.
const RESULT_WEIGHT: u32 = 3;

/// A word that a round computes.
#[derive(Clone, Copy)]
struct Word {
    value: u32,
    /// True if the round stores it or hands it on.
    is_result: bool,
}

impl Executor<'_> {
    /// The parts of `path` on which the state is where the leader enters the loop, each with how
    /// many rounds make one.
    pub fn alignments(
        &mut self,
        shape: &Shape,
        state: &State,
        path: &Path,
        product: &Product,
    ) -> Vec<(Path, u32)> {
        let cases = self
            .cases(shape, state, path, product, MAX_CHOICES)
            .into_iter();
        cases
            .filter_map(|(path, rounds)| Some((path, rounds?)))
            .collect()
    }

    /// The leader may have done more rounds' work on some ways to its loop than on others. Its
    /// counters show on which.
    fn cases(
        &mut self,
        shape: &Shape,
        state: &State,
        path: &Path,
        product: &Product,
        choices: u32,
    ) -> Vec<(Path, Option<u32>)> {
        let test = (choices > 0)
            .then(|| self.open_choice(path, product))
            .flatten();
        let Some(test) = test else {
            return vec![(
                path.clone(),
                self.sample_rounds(shape, state, path, product),
            )];
        };
        let mut cases = Vec::new();
        for holds in [true, false] {
            if let Some(side) = path.with(self.world, test, holds) {
                cases.extend(self.cases(shape, state, &side, product, choices - 1));
            }
        }
        match cases.first() {
            Some(&(_, rounds)) if cases.iter().all(|case| case.1 == rounds) => {
                vec![(path.clone(), rounds)]
            }
            _ => cases,
        }
    }

    /// A test that the path does not decide, and on which a variable's value on entry depends.
    fn open_choice(&mut self, path: &Path, product: &Product) -> Option<Term> {
        let counters = product
            .shape
            .counters
            .iter()
            .flat_map(|counter| &counter.words);
        let mut pending: Vec<Term> = counters.map(|&word| product.entries[word]).collect();
        if pending.is_empty() {
            pending.clone_from(&product.entries);
        }
        let mut seen = FxHashSet::default();
        while let Some(term) = pending.pop().filter(|_| seen.len() < 200) {
            if !seen.insert(term) || self.world.width(term) == 1 {
                continue;
            }
            match self.world.node(term) {
                Node::Select(test, a, b) => match self.oracle.decides(self.world, path, test) {
                    Some(holds) => pending.push(if holds { a } else { b }),
                    // A choice that the follower has made too cannot set the two apart.
                    None if self.has_value(term) => {}
                    None => return Some(test),
                },
                node if node.is_arithmetic() => node.for_each_operand(|part| pending.push(part)),
                _ => {}
            }
        }
        None
    }

    fn has_value(&mut self, term: Term) -> bool {
        self.matcher()
            .is_some_and(|matcher| matcher.is_shared(term))
    }

    /// `None` unless the state's next round is the first of the leader's loop.
    fn sample_rounds(
        &mut self,
        shape: &Shape,
        state: &State,
        path: &Path,
        product: &Product,
    ) -> Option<u32> {
        let members = shape.variables.iter().map(|variable| variable.member);
        let entries: Vec<Term> = members
            .map(|member| self.member_value(state, member))
            .collect();
        let witnesses = self.oracle.witnesses_on(self.world, path);
        witnesses
            .into_iter()
            .take(MAX_WITNESSES)
            .find_map(|witness| {
                let earlier = self.matcher()?.pieces_in(witness, 32);
                let witness = self.oracle.witness(witness);
                let mut leader =
                    SampleRun::new(self.world, witness, &product.shape, &product.entries);
                let mut own = SampleRun::new(self.world, witness, shape, &entries);
                let theirs = [(); 3].map(|()| {
                    let words = leader.round(self.world);
                    words.iter().map(|word| word.value).collect()
                });
                let is_earlier = |word: u32| {
                    let pieces = earlier.with_value(word.into());
                    is_large(word)
                        && pieces
                            .first()
                            .is_some_and(|piece| piece.position < product.position)
                };
                let [own_steps, their_steps] = [shape, &product.shape].map(|shape| {
                    let steps = shape
                        .counters
                        .iter()
                        .map(|counter| witness.value(self.world, counter.step) as i32);
                    steps
                        .map(i32::unsigned_abs)
                        .filter(|&step| step != 0)
                        .collect::<Vec<u32>>()
                });
                rounds_in_one(
                    || own.round(self.world),
                    &theirs,
                    is_earlier,
                    by_steps(&own_steps, &their_steps),
                )
            })
    }
}

/// The counts of rounds that bring the most of the follower's counters in step with the leader's.
fn by_steps(own: &[u32], theirs: &[u32]) -> Vec<u32> {
    let in_step = |rounds: u32| {
        own.iter()
            .filter(|step| theirs.contains(&step.wrapping_mul(rounds)))
            .count()
    };
    let most = (1..=MAX_ROUNDS).map(in_step).max().unwrap_or(0).max(1);
    (1..=MAX_ROUNDS)
        .filter(|&rounds| in_step(rounds) == most)
        .collect()
}

/// `next_round` gives the follower's rounds in turn, and `theirs` has the words of the leader's first
/// three. `is_earlier` tells the words that the leader has computed before its loop. The
/// counters suggest the counts that are `likely`.
fn rounds_in_one(
    mut next_round: impl FnMut() -> Vec<Word>,
    theirs: &[FxHashSet<u32>; 3],
    is_earlier: impl Fn(u32) -> bool,
    likely: Vec<u32>,
) -> Option<u32> {
    let mut rounds = vec![next_round(), next_round(), next_round()];
    // A compiler may shift a counter by some rounds, so other words are trusted if there are any.
    let is_counter = |nth: usize| {
        let [a, b, c] = [0, 1, 2].map(|round| rounds[round][nth].value);
        b.wrapping_sub(a) == c.wrapping_sub(b)
    };
    let mut places: Vec<usize> = (0..rounds[0].len()).collect();
    let is_data = |&nth: &usize| !is_counter(nth) && is_large(rounds[1][nth].value);
    if places.iter().any(is_data) {
        places.retain(is_data);
    }

    // What a round has in common with the next says nothing of which round it is.
    let mut weight = |round: u32, is_counted: &dyn Fn(u32) -> bool| -> u32 {
        rounds.resize_with(rounds.len().max(round as usize + 2), &mut next_round);
        let pairs = places.iter().map(|&nth| {
            (
                &rounds[round as usize][nth],
                &rounds[round as usize + 1][nth],
            )
        });
        let varying = pairs.filter(|(now, then)| now.value != then.value && is_counted(now.value));
        varying.map(|(word, _)| word.weight()).sum()
    };
    let in_loop = weight(0, &|word| theirs[0].contains(&word) && !is_earlier(word));
    let before = weight(0, &|word| !theirs[0].contains(&word) && is_earlier(word));
    let total = weight(0, &|_| true);
    // Rounds that compute nothing new, such as those of a wait, can only go in step.
    let is_idle = theirs[0] == theirs[1];
    if total == 0 && is_idle {
        return Some(1);
    }
    if in_loop <= before || 8 * in_loop < total {
        return None;
    }

    let mut starts = |round: u32, of_leader: usize| {
        let [old, new] = [&theirs[of_leader - 1], &theirs[of_leader]];
        let in_new = weight(round, &|word| new.contains(&word) && !old.contains(&word));
        in_new > weight(round, &|word| old.contains(&word) && !new.contains(&word))
    };
    if let Some(&rounds) = likely
        .iter()
        .find(|&&rounds| starts(rounds, 1) && !starts(rounds - 1, 1))
    {
        return Some(rounds);
    }
    let Some(rounds) = (1..=MAX_ROUNDS).find(|&rounds| starts(rounds, 1)) else {
        return (theirs[1] == theirs[2]).then_some(1);
    };
    // If the follower is a round behind, it seems to need one more at first, and then does not.
    let is_steady = theirs[1] == theirs[2] || (starts(2 * rounds, 2) && !starts(2 * rounds - 1, 2));
    // A round that computes little is easily taken for its neighbour.
    let by_counters = likely
        .into_iter()
        .min_by_key(|count| count.abs_diff(rounds));
    (is_steady || rounds == 1).then_some(by_counters.unwrap_or(rounds))
}

impl Word {
    fn weight(self) -> u32 {
        let size = if is_large(self.value) {
            LARGE_WEIGHT
        } else {
            1
        };
        if self.is_result {
            RESULT_WEIGHT * size
        } else {
            size
        }
    }
}

fn is_large(word: u32) -> bool {
    (word as i32).unsigned_abs() >= 1 << 12
}

/// A shape, run on numbers.
struct SampleRun<'a> {
    shape: &'a Shape,
    witness: Witness,
    values: Vec<u128>,
}

impl<'a> SampleRun<'a> {
    fn new(world: &World, witness: &mut Witness, shape: &'a Shape, entries: &[Term]) -> Self {
        SampleRun {
            shape,
            values: entries
                .iter()
                .map(|&entry| witness.value(world, entry))
                .collect(),
            witness: witness.with([]).without_noise(),
        }
    }

    fn round(&mut self, world: &World) -> Vec<Word> {
        let variables = &self.shape.variables;
        let unknowns = variables.iter().map(|variable| variable.unknown);
        let mut witness = self.witness.with(unknowns.zip(self.values.iter().copied()));
        let mut words = Vec::new();
        for (terms, is_result) in [(&self.shape.values, false), (&self.shape.results, true)] {
            for &term in terms.iter().filter(|&&term| world.width(term) > 1) {
                let value = witness.value(world, term);
                for low_bit in (0..world.width(term)).step_by(32) {
                    let value = (value >> low_bit & mask(32)) as u32;
                    words.push(Word { value, is_result });
                }
            }
        }
        self.values = variables
            .iter()
            .map(|one| witness.value(world, one.next))
            .collect();
        words
    }
}
