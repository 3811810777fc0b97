//! One instruction on terms.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Action, Behaviour, BinaryOp, Effect, Input, Looseness, Node, Term, UnaryOp};

use super::Mode;
use super::execute::{Ending, Executor, State};
use super::path::Path;
use super::setting::Register;
use super::world::{Epoch, Unknown};

const MOST_TARGETS: usize = 512;
const CONVERGED: &str = "lanes that take the same path run it together";
const ARRIVED: &str = "the lanes that a `.sync` or `.aligned` instruction names all run it together";
const ALONE: &str = "no other thread touches the memory that an atomic instruction reaches";

pub struct Step<'e, 'a> {
    pub executor: &'e mut Executor<'a>,
    pub behaviour: &'a Behaviour,
    pub state: State,
    /// With the guard.
    pub path: Path,
    /// The same, and what is assumed of this instruction.
    known: Path,
    moved: FxHashMap<Term, Term>,
    pub outcomes: FxHashMap<usize, Term>,
}

impl Executor<'_> {
    /// The states that go on.
    pub fn step(&mut self, state: State) -> Vec<State> {
        let behaviour = match &self.setting.flow.behaviours[state.index] {
            Ok(behaviour) => behaviour,
            Err(why) => {
                self.obstacle(&state.path, state.index, why);
                return Vec::new();
            }
        };
        let (path, known, moved, outcomes) =
            (state.path.clone(), state.path.clone(), Default::default(), Default::default());
        let mut step = Step { executor: self, behaviour, state, path, known, moved, outcomes };
        let guard = step.value(behaviour.guard);
        let Some(path) = step.path.with(step.executor.world, guard, true) else {
            return vec![State { index: step.state.index + 1, ..step.state }];
        };
        (step.known, step.path) = (path.clone(), path);
        step.moved.clear();
        step.assume_partners_are_here();
        step.perform(guard)
    }
}

impl Step<'_, '_> {
    /// The spec has a lane wait for its partners by running the instruction again.
    fn assume_partners_are_here(&mut self) {
        let (behaviour, offset) =
            (self.behaviour, self.executor.setting.program.code.entries[self.state.index].offset);
        let waits = |effect: &&Effect| matches!(effect.action, Action::Yield { .. } | Action::Park { .. });
        let retries = |effect: &&Effect| {
            matches!(effect.action, Action::Jump(to) if behaviour.terms.as_constant(to) == Some(offset.into()))
                && behaviour.terms.as_constant(effect.when).is_none()
                && behaviour.effects.iter().filter(waits).any(|wait| wait.when == effect.when)
        };
        let Some(retry) = behaviour.effects.iter().find(retries) else { return };
        let must_wait = self.value(retry.when);
        let executor = &mut *self.executor;
        let Some(known) = self.path.with(executor.world, must_wait, false) else { return };
        let (here, goes) = (self.path.term(executor.world), executor.world.not(must_wait));
        executor.run.facts.push(executor.world.implies(here, goes));
        executor.run.assumptions.insert(ARRIVED.to_owned());
        let has_result = |effect: &Effect| match effect.action {
            Action::Write { file, .. } => executor.setting.isa()[file].prefix.is_some(),
            ref other => matches!(other, Action::Store { .. }),
        };
        if !behaviour.effects.iter().any(has_result) {
            executor.obstacle(
                &self.path,
                self.state.index,
                "what lanes tell each other through memory here is not followed",
            );
        }
        self.known = known;
        self.moved.clear();
    }

    /// One of the behaviour's terms, here.
    pub fn value(&mut self, term: Term) -> Term {
        if let Some(&value) = self.moved.get(&term) {
            return value;
        }
        let (node, width) = (self.behaviour.terms.node(term), self.behaviour.terms.width(term));
        let value = match node {
            Node::Select(test, a, b)
                if let test = self.value(test)
                    && let Some(holds) = self.executor.world.as_constant(test) =>
            {
                self.value(if holds != 0 { a } else { b })
            }
            Node::Register(file, number) => {
                let register = (file, self.number(number));
                self.state.read(self.executor.world, self.executor.setting, register)
            }
            Node::Input(input) => self.input(input),
            Node::Outcome(effect) => {
                self.outcomes.get(&effect).copied().unwrap_or_else(|| self.executor.world.constant(0, width))
            }
            Node::Ballot(test) => {
                let (test, here) = (self.value(test), self.path.term(self.executor.world));
                let both = self.executor.world.and(here, test);
                self.executor.world.ballot(both)
            }
            Node::Gather(value, from) => self.gather(term, value, from),
            Node::Loose(looseness, inner) => self.loose(term, looseness, inner),
            node => {
                let node = node.map(|operand| self.value(operand));
                self.arithmetic(node, width)
            }
        };
        let value = self.known.simplify(self.executor.world, value);
        self.moved.insert(term, value);
        value
    }

    fn number(&self, number: Term) -> u64 {
        self.behaviour.terms.as_constant(number).expect("a register's number depends on fields alone") as u64
    }

    /// Nothing is known of a lane that is not here.
    fn gather(&mut self, term: Term, value: Term, from: Term) -> Term {
        let (value, from, active) = (self.value(value), self.value(from), self.input(Input::Active));
        self.executor.run.landmarks.extend([value, from]);
        let (fetched, is_here) =
            (self.executor.world.gather(value, from), self.executor.world.lane_bit(active, from));
        let says_so_itself = self.behaviour.looseness().any(|kind| kind == Looseness::Unspecified);
        if says_so_itself || self.executor.world.as_constant(is_here) == Some(1) {
            return fetched;
        }
        let stray = self.inexact(term, Looseness::Unspecified, fetched);
        self.executor.world.select(is_here, fetched, stray)
    }

    fn input(&mut self, input: Input) -> Term {
        let executor = &mut *self.executor;
        let world = &mut *executor.world;
        let lanes = match input {
            Input::Active => self.path.term(world),
            Input::Running => self.state.path.term(world),
            Input::Live if executor.pending.is_empty() && executor.run.loops.iter().all(Option::is_none) => {
                self.state.path.term(world)
            }
            Input::Live => {
                let ended = Vec::from_iter(executor.run.ends.iter().map(|(_, state)| state.path.term(world)));
                let (launched, is_gone) = (executor.start.term(world), world.any(ended));
                let remains = world.not(is_gone);
                world.and(launched, remains)
            }
            Input::Pushed(kind) => {
                return world.boolean(self.state.stack.iter().any(|(found, _)| *found == kind));
            }
            Input::Clock => {
                let name = format!("the clock at step {} of {}", executor.steps, executor.setting.name);
                return world.common(Unknown::Garbage(name), input.width());
            }
            Input::Votes | Input::Voters => {
                return world
                    .common(Unknown::Tally(Epoch::Event(executor.run.events.len()), input), input.width());
            }
            _ => {
                executor.run.reads_lane |= input == Input::Lane;
                return executor.setting.input(world, input);
            }
        };
        executor.run.landmarks.push(lanes);
        if executor.world.varies(lanes)
            && self
                .behaviour
                .terms
                .iter()
                .any(|term| matches!(self.behaviour.terms.node(term), Node::Gather(..) | Node::Ballot(_)))
        {
            executor.run.assumptions.insert(CONVERGED.to_owned());
        }
        executor.world.ballot(lanes)
    }

    fn perform(mut self, guard: Term) -> Vec<State> {
        let (index, mode, mut writes, mut control) =
            (self.state.index, self.executor.setting.mode, Vec::new(), Vec::new());
        if self.behaviour.atomic && mode == Mode::Listings {
            self.executor.run.assumptions.insert(ALONE.to_owned());
        }
        let is_event = self.behaviour.atomic && mode != Mode::Listings;
        if is_event {
            self.executor.event(&self.path, index, "the start of an atomic", Vec::new());
        }
        for (number, effect) in self.behaviour.effects.iter().enumerate() {
            let when = self.value(effect.when);
            let Some(path) = self.path.with(self.executor.world, when, true) else { continue };
            match effect.action {
                Action::Write { file, number, value } => {
                    writes.push(((file, self.number(number)), self.value(value), path))
                }
                Action::Load { space, address, bytes } => {
                    let value = self.access(&path, space, address, bytes, None);
                    self.produce(number, when, value);
                }
                Action::Store { space, address, value } => {
                    let (bytes, value) = (self.behaviour.terms.width(value) / 8, self.value(value));
                    self.access(&path, space, address, bytes, Some(value));
                }
                Action::Barrier { number, threads, vote, waits } => {
                    let operands = [number, threads, vote].map(|term| self.value(term)).to_vec();
                    self.executor.event(
                        &path,
                        index,
                        if waits { "a barrier" } else { "an arrival" },
                        operands,
                    );
                }
                // A compiler adds and drops these as it sees fit.
                Action::Park { lanes, is_firm: true } if mode != Mode::Validation => {
                    let lanes = self.value(lanes);
                    self.executor.event(&path, index, "a wait for the warp", vec![lanes]);
                }
                Action::Park { .. } | Action::Yield { .. } => {}
                Action::Inferred(ref note) => _ = self.executor.run.assumptions.insert(note.clone()),
                _ => {
                    if let Action::Pop { kind } = effect.action
                        && let Some(&(_, entry)) = self.state.stack.iter().rfind(|(found, _)| *found == kind)
                    {
                        self.produce(number, when, entry);
                    }
                    let effect = effect.map(|term| self.value(term));
                    control.push(Effect { when: self.executor.world.and(guard, when), ..effect });
                }
            }
        }
        if is_event {
            self.executor.event(&self.path, index, "the end of an atomic", Vec::new());
        }
        writes.into_iter().for_each(|(register, value, path)| self.write(register, value, &path));
        let start = (Ok(index + 1), self.state);
        let ways = control.iter().fold(vec![start], |ways, effect| {
            ways.into_iter().flat_map(|way| self.executor.branch(way, effect)).collect()
        });
        let is_last = index + 1 == self.executor.setting.flow.ranks.len();
        let mut going_on = Vec::new();
        for (next, state) in ways {
            self.executor
                .run
                .landmarks
                .extend((!control.is_empty()).then(|| state.path.term(self.executor.world)));
            match next {
                Ok(index) => going_on.push(State { index, ..state }),
                // A listing may as well end with this as without.
                Err(Ending::Exited) if is_last && self.executor.world.as_constant(guard) == Some(1) => {
                    going_on.push(State { index: index + 1, ..state });
                }
                Err(ending) => self.executor.run.ends.push((ending, state)),
            }
        }
        going_on
    }

    fn produce(&mut self, effect: usize, when: Term, value: Term) {
        let world = &mut *self.executor.world;
        let width = world.width(value);
        let zero = world.constant(0, width);
        self.outcomes.insert(effect, world.select(when, value, zero));
    }

    fn write(&mut self, register: Register, mut value: Term, path: &Path) {
        let Executor { world, setting, pending, run, .. } = &mut *self.executor;
        let mut when = path.given(world, &self.state.path);
        if setting.isa()[register.0].per_warp {
            let here = path.term(world);
            let lanes = world.ballot(here);
            let (is_empty, above) = (world.equals(lanes, 0), world.unary(UnaryOp::LeadingZeros, lanes));
            let (by_some_lane, highest) =
                (world.not(is_empty), world.binary_constant(BinaryOp::Xor, above, 31));
            value = world.gather(value, highest);
            when = if world.varies(when) { by_some_lane } else { when };
            for other in pending.iter_mut() {
                if !path.parts_whole_warps_from(world, &other.path) {
                    let old = other.read(world, setting, register);
                    other.registers.insert(register, world.select(by_some_lane, value, old));
                }
            }
        }
        let old = self.state.read(world, setting, register);
        let new = world.select(when, value, old);
        run.landmarks.extend([value, new]);
        self.state.registers.insert(register, new);
    }
}

/// Where a state goes after its instruction.
type Way = (Result<usize, Ending>, State);

impl Executor<'_> {
    fn branch(&mut self, (next, mut state): Way, effect: &Effect) -> Vec<Way> {
        if next.is_err() {
            return vec![(next, state)];
        }
        let [taken, passed] = [true, false].map(|holds| state.path.with(self.world, effect.when, holds));
        let mut ways = Vec::from_iter(passed.map(|path| (next, State { path, ..state.clone() })));
        let Some(path) = taken else { return ways };
        state.path = path;
        match effect.action {
            Action::Exit => ways.push((Err(Ending::Exited), state)),
            Action::Trap => ways.push((Err(Ending::Trapped), state)),
            Action::Push { kind, value } => {
                state.stack.push((kind, value));
                ways.push((next, state));
            }
            Action::Pop { kind } => match state.stack.iter().rposition(|(found, _)| *found == kind) {
                Some(place) => {
                    state.stack.truncate(place);
                    ways.push((next, state));
                }
                None => self.obstacle(&state.path, state.index, "the control stack has no entry for it"),
            },
            Action::Jump(target) => self.jump(state, target, &mut ways),
            ref other => {
                let why = other.gap().unwrap_or("what the host does is not followed".to_owned());
                self.obstacle(&state.path, state.index, &why);
            }
        }
        ways
    }

    /// Splits cases on the choices in the target, until it is constant.
    fn jump(&mut self, state: State, target: Term, ways: &mut Vec<Way>) {
        let (mut cases, mut tries) = (vec![(state.path.clone(), target)], 0..MOST_TARGETS);
        while let Some((path, target)) = cases.pop() {
            if let Some(address) = self.world.as_constant(target) {
                match self.setting.program.code.index_of(address as u64) {
                    Some(index) => ways.push((Ok(index), State { path, ..state.clone() })),
                    None => self.obstacle(&path, state.index, "it goes outside the code"),
                }
                continue;
            }
            let test = |term: Term| {
                if let Node::Select(test, ..) = self.world.node(term) { Some(test) } else { None }
            };
            let Some(test) =
                tries.next().and_then(|_| self.world.cone([target]).into_iter().rev().find_map(test))
            else {
                self.obstacle(&path, state.index, "its target is not known");
                continue;
            };
            for holds in [true, false] {
                let known = &mut FxHashMap::from_iter([(test, self.world.boolean(holds))]);
                cases.extend(
                    path.with(self.world, test, holds)
                        .map(|path| (path, self.world.substitute(target, known))),
                );
            }
        }
    }
}
