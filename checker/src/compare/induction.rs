//! Loops in lockstep. Both programs' loop variables are put into classes that are equal at the start of each
//! round. The classes begin as large as can be, and are split until one round keeps them.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::{Space, Term};

use super::claims::{Claims, Subject};
use super::execute::{Executor, Run, State, merged};
use super::memory::Moment;
use super::sample::{Kind, Sampler};
use super::setting::{Register, Setting};
use super::table::Table;
use super::world::{Epoch, Unknown, World};

/// A word of a register of one of the programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    side: usize,
    register: Register,
    low: u32,
    width: u32,
    per_warp: bool,
}

#[derive(Clone, Default)]
pub struct Invariant {
    /// Of all that a round may change.
    classes: BTreeMap<Member, usize>,
    spaces: BTreeSet<Space>,
}

pub struct Loop {
    entry: State,
    entered: Moment,
    /// At the start of the round that stands for all.
    start: State,
    first_entry: usize,
    /// The states that go back to the header, and how long the log of stores was then.
    pub again: Vec<State>,
    pub last_entry: usize,
}

impl Executor<'_> {
    pub fn enter_loop(
        &mut self,
        number: usize,
        invariant: &Invariant,
        state: &mut State,
    ) -> Result<(), String> {
        let (world, memory) = (&mut *self.world, &mut self.run.memory);
        if self.run.loops[number].is_some() {
            return Err("a loop is entered in two ways".to_owned());
        }
        let (entry, entered) = (state.clone(), memory.now(&state.path));
        for (member, &class) in invariant.classes.iter().filter(|(member, _)| member.side == self.side) {
            let is_common = invariant.classes.iter().any(|(other, &its)| its == class && other.per_warp);
            let unknown = Unknown::Carried(number, class);
            let word = if is_common {
                world.common(unknown, member.width)
            } else {
                world.own(unknown, member.width)
            };
            let value =
                if member.low == 0 { word } else { world.concat(word, state.registers[&member.register]) };
            state.registers.insert(member.register, value);
        }
        let in_round = world.own(Unknown::InRound(number), 1);
        state.path = state.path.with(world, in_round, true).ok_or("a loop cannot be entered")?;
        invariant.spaces.iter().for_each(|&space| memory.forget(&state.path, space, Epoch::Loop(number)));
        let first_entry = memory.now(&state.path).entries;
        let start = state.clone();
        self.run.loops[number] =
            Some(Loop { entry, entered, start, first_entry, again: Vec::new(), last_entry: first_entry });
        Ok(())
    }
}

impl Member {
    fn value(self, world: &mut World, settings: &[Setting; 2], state: &State) -> Term {
        let whole = state.read(world, &settings[self.side], self.register);
        let whole = state.path.simplify(world, whole);
        world.slice(whole, self.low, self.width)
    }
}

/// The two programs' states as they enter a loop, and as they go round again.
struct Points {
    states: [[State; 2]; 2],
    moments: [[Moment; 2]; 2],
}

impl Points {
    fn of(world: &mut World, settings: &[Setting; 2], runs: &[Run; 2], number: usize) -> Option<Points> {
        let loops = [runs[0].loops[number].as_ref()?, runs[1].loops[number].as_ref()?];
        let [first, second] = [0, 1].map(|side| merged(world, &settings[side], loops[side].again.clone()));
        let again = [first?, second?];
        let later =
            [0, 1].map(|side| Moment { path: again[side].path.clone(), entries: loops[side].last_entry });
        Some(Points {
            states: [loops.map(|one| one.entry.clone()), again],
            moments: [loops.map(|one| one.entered.clone()), later],
        })
    }
}

impl Invariant {
    /// Adds what the round has changed, each in a class of its own, and says whether there was any.
    pub fn grow(
        &mut self,
        world: &mut World,
        settings: &[Setting; 2],
        runs: &[Run; 2],
        number: usize,
    ) -> bool {
        let before = (self.classes.len(), self.spaces.len());
        for (side, (setting, run)) in settings.iter().zip(runs).enumerate() {
            let Some(one) = &run.loops[number] else { continue };
            self.spaces.extend(run.memory.changed(one.first_entry, one.last_entry));
            for (&register, &value) in one.again.iter().flat_map(|state| &state.registers) {
                let file = &setting.isa()[register.0];
                let is_changed = value != one.start.read(world, setting, register);
                for low in (0..file.width).step_by(32).filter(|_| is_changed) {
                    let member = Member {
                        side,
                        register,
                        low,
                        width: (file.width - low).min(32),
                        per_warp: file.per_warp,
                    };
                    let fresh = self.fresh_class();
                    self.classes.entry(member).or_insert(fresh);
                }
            }
        }
        before != (self.classes.len(), self.spaces.len())
    }

    fn fresh_class(&self) -> usize {
        self.classes.values().max().map_or(0, |most| most + 1)
    }

    pub fn hope_for_the_most(&mut self) {
        self.classes.iter_mut().for_each(|(member, class)| *class = member.width as usize);
    }

    /// Parts the members that random values tell apart, and says whether there were any.
    pub fn split(
        &mut self,
        world: &mut World,
        settings: &[Setting; 2],
        runs: &[Run; 2],
        number: usize,
    ) -> bool {
        let Some(points) = Points::of(world, settings, runs, number) else { return false };
        let values = Vec::from_iter(self.classes.keys().map(|member| {
            points.states.each_ref().map(|at| member.value(world, settings, &at[member.side]))
        }));
        let sampler = Sampler::new(world, &settings[0], values.iter().flatten().copied(), &[]);
        let (mut table, mut numbers) =
            (Table::drawn(&sampler, Kind::Wild { is_noisy: false }, 0, 128), BTreeMap::new());
        let before = BTreeSet::from_iter(self.classes.values()).len();
        for (class, values) in self.classes.values_mut().zip(values) {
            let (key, next) = ((*class, values.map(|value| table.signature(world, value))), numbers.len());
            *class = *numbers.entry(key).or_insert(next);
        }
        numbers.len() != before
    }

    /// Members of one class that fail together may still be equal to each other.
    pub fn separate(&mut self, members: &BTreeSet<Member>) {
        let fresh = self.fresh_class();
        self.classes
            .iter_mut()
            .filter(|(member, _)| members.contains(member))
            .for_each(|(_, class)| *class += fresh);
    }

    pub fn claim(&self, claims: &mut Claims, number: usize) -> Result<(), String> {
        let (settings, runs) = (claims.settings, claims.runs);
        let loops = Vec::from_iter(runs.iter().filter_map(|run| run.loops[number].as_ref()));
        if loops.is_empty() {
            return Ok(());
        }
        let points = Points::of(claims.world, settings, runs, number).ok_or("a loop has no counterpart")?;
        if loops.iter().any(|one| one.again.iter().any(|state| state.stack != one.start.stack)) {
            return Err("a round changes the control stack".to_owned());
        }
        for (states, moments) in points.states.iter().zip(&points.moments) {
            let place = format!("the top of loop {}", number + 1);
            let (when, mut firsts) = (claims.together(&place, moments.each_ref()), BTreeMap::new());
            for (&member, class) in &self.classes {
                let value = member.value(claims.world, settings, &states[member.side]);
                let first = *firsts.entry(class).or_insert(value);
                claims.agree(Subject::Invariant(number, member), when, [first, value]);
            }
            self.spaces
                .iter()
                .for_each(|&space| claims.same_memory(space, moments.each_ref(), when, Some(&place)));
        }
        Ok(())
    }
}
