//! Runs one program on terms, along all its paths at once. Paths are merged where they meet.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::{Looseness, Space, Term};

use super::induction::{Invariant, Loop};
use super::memory::{Memory, Moment};
use super::path::Path;
use super::setting::{Register, Setting};
use super::world::{Epoch, Unknown, World};
use super::{MOST_TERMS, Mode};

/// Loops whose conditions are constant run on past the bound, up to this many instructions in all.
const MOST_STEPS: usize = 30_000;

#[derive(Clone, Default)]
pub struct State {
    pub index: usize,
    pub path: Path,
    /// Those that have been written.
    pub registers: BTreeMap<Register, Term>,
    pub stack: Vec<(u8, Term)>,
    /// By the place that a loop goes back to: how often it has on a new condition, and its last path.
    pub rounds: BTreeMap<usize, (u32, Path)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    RanOut,
    Exited,
    Trapped,
}

pub struct Access {
    pub when: Term,
    pub space: Space,
    pub address: Term,
    pub bytes: u32,
    pub is_store: bool,
    /// The program promises that nothing stores there.
    pub is_unchanging: bool,
}

/// A point at which other threads may see this one's stores, and it theirs.
pub struct Event {
    pub index: usize,
    pub moment: Moment,
    pub kind: &'static str,
    pub operands: Vec<Term>,
}

#[derive(Clone, Copy)]
pub enum Loops<'a> {
    Unrolled(u32),
    /// One round of each, from any state that meets its invariant.
    Inductive(&'a [Invariant]),
}

pub struct Run {
    pub memory: Memory,
    pub ends: Vec<(Ending, State)>,
    pub accesses: Vec<Access>,
    pub events: Vec<Event>,
    /// In the order of their headers.
    pub loops: Vec<Option<Loop>>,
    /// When the run cannot be followed, and why.
    pub obstacles: Vec<(Term, String)>,
    /// When a loop passes its bound.
    pub cut: Vec<Term>,
    pub reads_lane: bool,
    /// What is assumed to hold, besides sound accesses.
    pub facts: Vec<Term>,
    pub assumptions: BTreeSet<String>,
    /// Values that the other program is likely to compute too.
    pub landmarks: Vec<Term>,
    /// What the spec gives for each inexact result, and what stands for the hardware's.
    pub inexact: Vec<(Looseness, Term, Term)>,
}

pub struct Executor<'a> {
    pub world: &'a mut World,
    pub setting: &'a Setting<'a>,
    pub side: usize,
    pub run: Run,
    pub pending: Vec<State>,
    pub steps: usize,
    /// The lanes that hold threads.
    pub start: Path,
    loops: Loops<'a>,
}

/// The error is why the program cannot be run in this way.
pub fn run(world: &mut World, setting: &Setting, side: usize, loops: Loops) -> Result<Run, String> {
    let run = Run {
        memory: Memory::new(setting.constants(world), setting.name),
        ends: Vec::new(),
        accesses: Vec::new(),
        events: Vec::new(),
        loops: setting.flow.headers.iter().map(|_| None).collect(),
        obstacles: Vec::new(),
        cut: Vec::new(),
        reads_lane: false,
        facts: Vec::new(),
        assumptions: BTreeSet::new(),
        landmarks: Vec::new(),
        inexact: Vec::new(),
    };
    let launched = match setting.mode {
        Mode::Listings => world.boolean(true),
        _ => world.own(Unknown::Launched, 1),
    };
    let start = Path::default().with(world, launched, true).unwrap_or_default();
    let first = State { path: start.clone(), ..State::default() };
    let mut executor = Executor { world, setting, side, run, pending: Vec::new(), steps: 0, start, loops };
    executor.go_to(None, first)?;
    while let Some(mut state) = executor.next() {
        if let Some((number, invariant)) = executor.invariant_at(state.index) {
            executor.enter_loop(number, invariant, &mut state)?;
        }
        executor.steps += 1;
        let from = state.index;
        executor.step(state).into_iter().try_for_each(|next| executor.go_to(Some(from), next))?;
        if executor.world.len() > MOST_TERMS {
            return Err(format!("{} is too large: it takes over {MOST_TERMS} terms", setting.name));
        }
    }
    Ok(executor.run)
}

impl<'a> Executor<'a> {
    fn invariant_at(&self, index: usize) -> Option<(usize, &'a Invariant)> {
        let Loops::Inductive(invariants) = self.loops else { return None };
        let number = self.setting.flow.headers.iter().position(|&header| header == index)?;
        Some((number, &invariants[number]))
    }

    fn go_to(&mut self, from: Option<usize>, mut state: State) -> Result<(), String> {
        let ranks = &self.setting.flow.ranks;
        if state.index == ranks.len() {
            let ending = if self.setting.mode == Mode::Listings { Ending::RanOut } else { Ending::Exited };
            self.run.ends.push((ending, state));
            return Ok(());
        }
        let goes_back = from.is_some_and(|from| ranks[state.index] <= ranks[from]);
        let header = self.invariant_at(state.index).map(|(number, _)| number);
        match (header.and_then(|number| self.run.loops[number].as_mut()), self.loops) {
            (Some(entered), _) if goes_back => {
                entered.again.push(state);
                entered.last_entry = self.run.memory.now(&self.start).entries;
                return Ok(());
            }
            (Some(_), _) => return Err("a loop is entered in two ways".to_owned()),
            (None, Loops::Inductive(_)) if self.steps > MOST_STEPS / 4 => {
                return Err("it has a hidden loop".to_owned());
            }
            (None, Loops::Unrolled(bound)) if goes_back => {
                // An inner loop gets its whole bound again in each round of an outer one.
                state.rounds.retain(|&inner, _| ranks[inner] <= ranks[state.index]);
                let (rounds, last) = state.rounds.entry(state.index).or_default();
                *rounds += u32::from(std::mem::replace(last, state.path.clone()) != state.path);
                if *rounds >= bound {
                    self.run.cut.push(state.path.term(self.world));
                    return Ok(());
                }
                if self.steps > MOST_STEPS || self.world.len() > MOST_TERMS * (1 + self.side) / 4 {
                    self.obstacle(
                        &state.path,
                        state.index,
                        "the loop that starts here is too long to unroll",
                    );
                    return Ok(());
                }
            }
            (None, _) => {}
        }
        self.pending.push(state);
        Ok(())
    }

    fn next(&mut self) -> Option<State> {
        let first = self.pending.iter().min_by_key(|state| self.setting.flow.ranks[state.index])?;
        let (index, stack) = (first.index, first.stack.clone());
        let met =
            Vec::from_iter(self.pending.extract_if(.., |state| state.index == index && state.stack == stack));
        let is_join = met.len() > 1;
        let state = merged(self.world, self.setting, met)?;
        if is_join {
            self.run.landmarks.extend(state.registers.values());
        }
        Some(state)
    }

    pub fn obstacle(&mut self, path: &Path, index: usize, why: &str) {
        let (code, when) = (self.setting.program.code, path.term(self.world));
        let text = code.text(index);
        self.run
            .obstacles
            .push((when, format!("`{}` in {}: {why}", text.trim_end_matches([' ', ';']), self.setting.name)));
    }

    pub fn event(&mut self, path: &Path, index: usize, kind: &'static str, operands: Vec<Term>) {
        let epoch = Epoch::Event(self.run.events.len());
        self.run.landmarks.extend(&operands);
        self.run.events.push(Event { index, moment: self.run.memory.now(path), kind, operands });
        [Space::Global, Space::Shared]
            .into_iter()
            .for_each(|space| self.run.memory.forget(path, space, epoch));
    }
}

impl State {
    pub fn read(&self, world: &mut World, setting: &Setting, register: Register) -> Term {
        let file = &setting.isa()[register.0];
        match (file.wired_value(register.1), self.registers.get(&register)) {
            (Some(value), _) => world.constant(value.into(), file.width),
            (_, Some(&value)) => value,
            _ => setting.starting_value(world, register),
        }
    }
}

/// One state for several whose paths exclude each other. Those that parted last are merged first.
pub fn merged(world: &mut World, setting: &Setting, mut states: Vec<State>) -> Option<State> {
    while states.len() > 1 {
        let last = states.len() - 1;
        let pairs = (last.saturating_sub(16)..=last)
            .flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let (earlier, later) = pairs.max_by_key(|&(a, b)| states[a].path.in_common(&states[b].path))?;
        let (other, state) = (states.remove(later), &mut states[earlier]);
        let (path, is_first) = state.path.join(world, &other.path);
        let written: BTreeSet<Register> =
            state.registers.keys().chain(other.registers.keys()).copied().collect();
        for register in written {
            let [a, b] = [&*state, &other].map(|of| of.read(world, setting, register));
            if a != b {
                let (a, b) = (state.path.simplify(world, a), other.path.simplify(world, b));
                state.registers.insert(register, world.select(is_first, a, b));
            }
        }
        for (header, (rounds, last)) in other.rounds {
            let own = state.rounds.entry(header).or_insert((0, last));
            own.0 = own.0.max(rounds);
        }
        state.path = path;
    }
    states.pop()
}
