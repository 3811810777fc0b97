//! Makes the state at the start of any round of a loop, and checks that the round keeps to it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Space, Term};

use super::probe::learn_forks;
use crate::execute::event::Kind;
use crate::execute::executor::{Executor, Halt};
use crate::execute::guesses::{Changes, Invariant, Member};
use crate::execute::product::{Class, Shape, TypicalRound};
use crate::execute::state::State;
use crate::execute::traffic;
use crate::reason::Reason;
use crate::setup::mode::Mode;
use crate::terms::rewrite;
use crate::terms::world::World;

/// One program's part in a typical round.
pub struct Part {
    /// The number of its own loop, and that of the leader's.
    pub number: usize,
    pub of_leader: usize,
    /// How many of its rounds make one of the leader's.
    pub rounds: u32,
    pub entry: State,
    pub start: State,
    /// The members that are functions of the number of rounds, with their values after the round.
    expected: Vec<(Member, Term)>,
    /// How long the log of stores was at the start, and how many guesses had changed.
    log_start: usize,
    changes_before: usize,
}

/// What is known of the members at the start of the round, before the classes are.
pub struct Draft {
    pub values: BTreeMap<Member, Term>,
    /// The members that go into classes, with their values on entry.
    pub others: Vec<(Member, Term)>,
    expected: Vec<(Member, Term)>,
}

impl Executor<'_> {
    /// Gives the variables that are functions of the number of rounds their values. `entries` has
    /// each variable's value on entry.
    pub fn draft(
        &mut self,
        shape: &Shape,
        invariant: &Invariant,
        state: &State,
        entries: &[Term],
        [now, next]: [Term; 2],
    ) -> Draft {
        let is_regular =
            |word: &usize| !invariant.irregular.contains(&shape.variables[*word].member);
        let counters_at = |world: &mut World, count: Term| {
            let mut values = FxHashMap::default();
            for counter in &shape.counters {
                if !counter.words.iter().all(is_regular) {
                    continue;
                }
                let words = counter.words.iter().map(|&word| entries[word]);
                let entry = words.reduce(|low, high| world.concat(high, low));
                let entry = entry.expect("a counter has words");
                let width = world.width(entry);
                let count = rewrite::slice(world, count, 0, width);
                let gain = rewrite::binary(world, BinaryOp::Multiply, count, counter.step);
                let value = rewrite::binary(world, BinaryOp::Add, entry, gain);
                for (nth, &word) in (0..).zip(&counter.words) {
                    let word_value = rewrite::slice(world, value, 32 * nth, width.min(32));
                    values.insert(shape.variables[word].unknown, word_value);
                }
            }
            values
        };
        let minus_one = self.world.constant(u128::MAX, 64);
        let [previous, before_next] =
            [now, next].map(|count| rewrite::plus(self.world, count, u128::MAX));
        let [at_now, at_next, at_previous, at_before_next, at_minus_one] =
            [now, next, previous, before_next, minus_one]
                .map(|count| counters_at(self.world, count));
        let has_all_counters = shape
            .counters
            .iter()
            .flat_map(|one| &one.words)
            .all(is_regular);

        let mut draft = Draft {
            values: BTreeMap::new(),
            others: Vec::new(),
            expected: Vec::new(),
        };
        for (word, variable) in shape.variables.iter().enumerate() {
            let entry = entries[word];
            let (value, after) = if let Some(&value) = at_now.get(&variable.unknown) {
                (value, at_next[&variable.unknown])
            } else if has_all_counters && is_regular(&word) && shape.derived.contains(&word) {
                let [later, after, first] = [&at_previous, &at_before_next, &at_minus_one]
                    .map(|at| rewrite::substitute(self.world, variable.next, &mut at.clone()));
                if self
                    .oracle
                    .proves_equal(self.world, &state.path, first, entry)
                {
                    (later, after)
                } else {
                    let is_first = self.world.equals(now, 0);
                    (self.world.select(is_first, entry, later), after)
                }
            } else {
                self.add_to_classes(&mut draft, variable.member, [entry, variable.next]);
                continue;
            };
            draft.values.insert(variable.member, value);
            draft.expected.push((variable.member, after));
        }
        draft
    }

    /// Adds a member with its values on entry and after a probe, in halves if the guess is so.
    fn add_to_classes(&mut self, draft: &mut Draft, member: Member, [entry, next]: [Term; 2]) {
        if member.width == 16 && !self.guesses.has_halves {
            self.guesses.has_halves = true;
            self.guesses.start_again();
        }
        if member.width != 32 || !self.guesses.has_halves {
            return draft.others.push((member, entry));
        }
        for offset in [0, 16] {
            let half = Member {
                low_bit: member.low_bit + offset,
                width: 16,
                ..member
            };
            let [entry, next] =
                [entry, next].map(|term| rewrite::slice(self.world, term, offset, 16));
            if entry == next && self.world.as_constant(entry).is_some() {
                draft.values.insert(half, entry);
                draft.expected.push((half, entry));
            } else {
                draft.others.push((half, entry));
            }
        }
    }

    /// The number of the class that a member with this label and value on entry belongs in.
    pub fn class_of(
        &mut self,
        classes: &[Class],
        state: &State,
        label: usize,
        entry: Term,
    ) -> Option<usize> {
        let same = classes
            .iter()
            .position(|class| (class.label, class.entry) == (label, entry));
        same.or_else(|| {
            classes.iter().position(|class| {
                class.label == label
                    && self.world.width(class.entry) == self.world.width(entry)
                    && self
                        .oracle
                        .proves_equal(self.world, &state.path, class.entry, entry)
            })
        })
    }

    /// Starts the round from the state that has entered at the leader's event `enter`.
    pub fn start_round(
        &mut self,
        entry: State,
        draft: Draft,
        changes: &Changes,
        [number, of_leader, enter]: [usize; 3],
        (round, rounds): (TypicalRound, u32),
    ) -> Part {
        let mut start = entry.clone();
        let path = start.path.with(self.world, round.in_round, true);
        start.path = path.expect("nothing is known yet of who takes part in the round");
        for &register in &changes.registers {
            let width = self.setting.isa()[register.0].width;
            let of = self.own_loop(number);
            let lowest = Member {
                of,
                register,
                low_bit: 0,
                width: 0,
            };
            let parts = draft.values.range(lowest..);
            let parts = parts.take_while(|(member, _)| member.register == register);
            let whole = parts
                .map(|(_, &value)| value)
                .reduce(|low, high| self.world.concat(high, low));
            // Nothing reads a register that has no members, but it is unknown all the same.
            let whole = match whole.filter(|&whole| self.world.width(whole) == width) {
                Some(whole) => {
                    let whole = self.world.canonical(whole);
                    self.note(&start.path, whole);
                    whole
                }
                None => self.world.havoc(width),
            };
            start.registers.insert(register, whole);
        }
        for &(fork, side) in &changes.forks {
            start.strand.enter(fork, side);
        }

        let spaces: Vec<Space> = self
            .guesses
            .invariant(of_leader)
            .spaces
            .iter()
            .copied()
            .collect();
        let path = start.path.clone();
        self.pass(&mut start, &path, &Kind::Enter(spaces.clone()), enter);
        // Another warp may have stored to shared memory since the last round looked.
        let polled = (self.setting.mode == Mode::Kernels).then_some(Space::Shared);
        for space in spaces
            .into_iter()
            .chain(polled)
            .filter_map(traffic::index_of)
        {
            self.traffic[space].start_round();
        }
        Part {
            number,
            of_leader,
            rounds,
            entry,
            start,
            expected: draft.expected,
            log_start: self.run.memory.log_length(),
            changes_before: self.guesses.changes,
        }
    }

    /// Checks all but the classes, for a state that goes round again.
    pub fn end_round(&mut self, part: &Part, again: &State) -> Result<(), Halt> {
        if again.stack != part.start.stack {
            let place = self.setting.place(again.index);
            return Err(Halt::Failed(Reason::GrowingStack { place }));
        }
        self.prove_stated(again, "after a round of its loop")?;
        let mut invariant = self.guesses.invariant(part.of_leader).clone();
        let before = invariant.clone();
        let memory = &self.run.memory;
        invariant
            .spaces
            .extend(memory.changed(part.log_start..memory.log_length()));
        for &(member, expected) in &part.expected {
            let found = self.member_value(again, member);
            if !self
                .oracle
                .proves_equal(self.world, &again.path, found, expected)
            {
                let low_bit = member.low_bit / 32 * 32;
                let words = self.members(part.number, member.register).into_iter();
                invariant
                    .irregular
                    .extend(words.filter(|word| word.low_bit == low_bit));
                if before.irregular == invariant.irregular {
                    let place = self.setting.place(again.index);
                    return Err(Halt::Failed(Reason::NoPartner { place }));
                }
            }
        }
        if invariant != before {
            self.guesses.start_again();
        }

        let changes = invariant
            .rounds
            .entry(self.own_loop(part.number))
            .or_default();
        let mut has_grown =
            self.learn_registers(part.number, changes, [&part.entry, &part.start, again]);
        // Until an inner loop is right, its exits look like this one's.
        if self.guesses.changes == part.changes_before {
            has_grown |= learn_forks(changes, part.number, &part.start.strand, &again.strand);
        }
        if part.start.strand.is_staggered() && !invariant.is_staggered {
            invariant.is_staggered = true;
            has_grown = true;
        }
        self.guesses.changes += usize::from(has_grown);
        *self.guesses.invariant(part.of_leader) = invariant;
        self.gone_round.push(again.strand.clone());
        Ok(())
    }

    /// Sorts a class's members by their values after the round, and gives a new label to each group
    /// but the first. `outcomes` has the groups so far.
    pub fn sort_out(
        &mut self,
        part: &Part,
        again: &State,
        (label, members): (usize, &[Member]),
        outcomes: &mut Vec<(Term, usize)>,
    ) {
        for &member in members {
            let value = self.member_value(again, member);
            let value = self.share(&again.path, value);
            let same = outcomes.iter().find(|&&(outcome, _)| outcome == value);
            let same = same.or_else(|| {
                let mut groups = outcomes.iter();
                groups.find(|&&(outcome, _)| {
                    self.oracle
                        .proves_equal(self.world, &again.path, outcome, value)
                })
            });
            let own_label = match same {
                Some(&(_, theirs)) => theirs,
                None => {
                    let new = if outcomes.is_empty() {
                        label
                    } else {
                        self.guesses.new_label()
                    };
                    outcomes.push((value, new));
                    new
                }
            };
            if own_label != label {
                self.guesses.changes += 1;
                self.guesses
                    .invariant(part.of_leader)
                    .labels
                    .insert(member, own_label);
            }
        }
    }
}
