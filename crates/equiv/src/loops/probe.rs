//! Guesses what a round of a loop does, by running it once with an unknown for each of its
//! variables. Whatever is taken from a probe is checked again by the real round.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Term};

use crate::execute::executor::{Executor, Halt, Loops, Role};
use crate::execute::guesses::{Changes, Guesses, Member, OwnLoop};
use crate::execute::memory::Change;
use crate::execute::product::{Counter, Marks, Shape, Variable};
use crate::execute::run::Run;
use crate::execute::state::{State, Unwritten};
use crate::execute::strand::{Fork, Side, Strand};
use crate::execute::traffic::SPACES;
use crate::oracle::Oracle;
use crate::setup::program::Register;
use crate::terms::rewrite;
use crate::terms::world::World;

/// A short loop has at most this many rounds, and runs at most so many instructions.
const MAX_SHORT_ROUNDS: usize = 20;
const MAX_SHORT_STEPS: usize = 600;

/// What one round has done, away from the run that asked for it.
struct Trial {
    run: Run,
    again: Option<State>,
    shares_memory: bool,
}

impl Executor<'_> {
    pub fn own_loop(&self, number: usize) -> OwnLoop {
        OwnLoop {
            side: self.side,
            number,
        }
    }

    /// The shape of the loop that `entry` is at the header of. `changes` gets all that it changes.
    pub fn probe(
        &mut self,
        number: usize,
        entry: &State,
        changes: &mut Changes,
    ) -> Result<Shape, Halt> {
        let body = self.setting.flow.body(self.setting.program, number);
        changes.registers.extend(&body.written);
        loop {
            let marks = Marks::now(self.world);
            let log_start = self.run.memory.log_length();
            let mut start = entry.clone();
            let mut variables = Vec::new();
            for &register in &changes.registers {
                let value = entry.read(self.world, self.setting, register);
                let is_uniform = !changes.varying.contains(&register) && !self.world.varies(value);
                let mut words = None;
                for member in self.members(number, register) {
                    let unknown = havoc(self.world, member.width, is_uniform);
                    words = Some(words.map_or(unknown, |lower| self.world.concat(unknown, lower)));
                    if !body.dead.contains(&register) {
                        let next = unknown;
                        variables.push(Variable {
                            member,
                            unknown,
                            next,
                        });
                    }
                }
                start.registers.extend(words.map(|whole| (register, whole)));
            }

            let trial = self.try_round(number, start.clone())?;
            let Some(again) = &trial.again else {
                return Ok(Shape::default());
            };
            if self.learn_registers(number, changes, [entry, &start, again]) {
                continue;
            }
            learn_forks(changes, number, &start.strand, &again.strand);

            for variable in &mut variables {
                variable.next = self.member_value(again, variable.member);
            }
            let memory = &trial.run.memory;
            let mut shape = Shape {
                values: trial
                    .run
                    .cut_points
                    .iter()
                    .map(|point| point.term)
                    .collect(),
                results: variables.iter().map(|variable| variable.next).collect(),
                spaces: memory.changed(log_start..memory.log_length()).collect(),
                again: Some(again.path.given(self.world, &entry.path)),
                variables,
                ..Shape::default()
            };
            for entry in memory.since(log_start) {
                if let Change::Store(store) = entry.change {
                    shape.results.push(store.value);
                }
            }
            if trial.shares_memory {
                shape.spaces.extend(SPACES);
            }
            if self.plan.loops != Loops::Classes {
                find_counters(self.world, &mut shape, marks);
            }
            return Ok(shape);
        }
    }

    /// True if the loop ends after a few rounds, whatever the data. A compiler may keep an array in
    /// registers there, which no invariant about memory could follow.
    pub fn is_short(&mut self, number: usize, entry: &State) -> Result<bool, Halt> {
        let nest = &self.setting.flow.graph.nest;
        let nodes = nest.loops[number].nodes.clone();
        if nodes
            .clone()
            .any(|node| nest.child_with(Some(number), node).is_some())
        {
            return Ok(false);
        }
        let mut state = entry.clone();
        for _ in 0..MAX_SHORT_ROUNDS.min(MAX_SHORT_STEPS / nodes.len()) {
            match self.try_round(number, state)?.again {
                None => return Ok(true),
                Some(again) if again.path == entry.path => state = again,
                Some(_) => break,
            }
        }
        Ok(false)
    }

    /// How a probe gets past an inner loop: the first round shows its values, and a round from any
    /// state shows its exits.
    pub fn pass_over(&mut self, number: usize, mut state: State) -> Result<(), Halt> {
        let first = self.try_round(number, state.clone())?;
        self.run.cut_points.extend(first.run.cut_points);
        for &register in &self.setting.flow.body(self.setting.program, number).written {
            let value = state.read(self.world, self.setting, register);
            let width = self.world.width(value);
            let is_uniform = !self.world.varies(value);
            state
                .registers
                .insert(register, havoc(self.world, width, is_uniform));
        }
        self.round(number, vec![state])?;
        Ok(())
    }

    /// The words of a register, the lowest first.
    pub fn members(&self, number: usize, register: Register) -> Vec<Member> {
        let width = self.setting.isa()[register.0].width;
        let member = |low_bit: u32| Member {
            of: self.own_loop(number),
            register,
            low_bit,
            width: (width - low_bit).min(32),
        };
        (0..width).step_by(32).map(member).collect()
    }

    pub fn member_value(&mut self, state: &State, member: Member) -> Term {
        let whole = state.read(self.world, self.setting, member.register);
        let whole = state.path.simplify(self.world, whole);
        rewrite::slice(self.world, whole, member.low_bit, member.width)
    }

    /// Adds the registers that a round has changed, and those that lanes may disagree about. True
    /// if any is new. The states are on entry, at the start of the round, and after it.
    pub fn learn_registers(
        &mut self,
        number: usize,
        changes: &mut Changes,
        [entry, start, again]: [&State; 3],
    ) -> bool {
        let body = self.setting.flow.body(self.setting.program, number);
        let mut has_grown = false;
        for (&register, &value) in &again.registers {
            let before = start.read(self.world, self.setting, register);
            if before == value && !changes.registers.contains(&register) {
                continue;
            }
            let value = again.path.simplify(self.world, value);
            if !changes.registers.contains(&register) {
                let before = again.path.simplify(self.world, before);
                if self
                    .oracle
                    .proves_equal(self.world, &again.path, before, value)
                {
                    continue;
                }
                has_grown |= changes.registers.insert(register);
            }
            let on_entry = entry.read(self.world, self.setting, register);
            if !body.dead.contains(&register)
                && (self.world.varies(value) || self.world.varies(on_entry))
            {
                let was_uniform = !self.world.varies(before);
                has_grown |= changes.varying.insert(register) && was_uniform;
            }
        }
        has_grown
    }

    fn try_round(&mut self, number: usize, start: State) -> Result<Trial, Halt> {
        let mut oracle = Oracle::default();
        let mut guesses = Guesses::default();
        guesses.interference = self.guesses.interference.clone();
        let mut plan = self.plan;
        plan.pairs_exchanges = false;
        let memory = self.run.memory.clone();
        let world = &mut *self.world;
        let mut probe = Executor::new(
            world,
            &mut oracle,
            &mut guesses,
            plan,
            self.side,
            Role::Probe,
            memory,
        );
        // Its forks must not be taken for the run's own.
        probe.steps = self.steps;
        let again = probe.round(number, vec![start])?;
        Ok(Trial {
            again: State::merged(probe.world, probe.setting, again, Unwritten::StaysOpen),
            shares_memory: probe.shares_memory,
            run: probe.run,
        })
    }
}

/// Adds the forks that a round leaves open. True if there were any.
pub fn learn_forks(changes: &mut Changes, number: usize, start: &Strand, again: &Strand) -> bool {
    let mut has_grown = false;
    let is_new = |opened: &(Fork, Side)| start.forks().all(|fork| fork != *opened);
    for opened in again.forks().filter(is_new) {
        let in_every_round = match opened {
            (_, Side::Both) | (Fork::Rounds(_), _) => (Fork::Rounds(number), Side::Both),
            (Fork::Once(branch, _) | Fork::LoopExit(branch), stays) => {
                (Fork::LoopExit(branch), stays)
            }
        };
        has_grown |= changes.forks.insert(in_every_round);
    }
    has_grown
}

pub fn havoc(world: &mut World, width: u32, is_uniform: bool) -> Term {
    if is_uniform {
        world.uniform_havoc(width)
    } else {
        world.havoc(width)
    }
}

/// Finds the variables that count, in one word or in two, and those that are worked out from them.
fn find_counters(world: &mut World, shape: &mut Shape, marks: Marks) {
    let variables = &shape.variables;
    let mut narrow: Vec<Counter> = Vec::new();
    let mut others = Vec::new();
    for (number, variable) in variables.iter().enumerate() {
        match step_of(world, variables, &[number], marks) {
            Some(counter) if variable.member.width > 1 => narrow.push(counter),
            _ => others.push(number),
        }
    }

    others.retain(|&high| {
        let cone = world.cone([variables[high].next]);
        let wide = narrow.iter().enumerate().find_map(|(place, counter)| {
            let low = counter.words[0];
            let may_carry = cone.binary_search(&variables[low].unknown).is_ok()
                && [low, high].map(|word| variables[word].member.width) == [32; 2];
            let wide = may_carry.then(|| step_of(world, variables, &[low, high], marks))??;
            Some((place, wide))
        });
        let Some((place, wide)) = wide else {
            return true;
        };
        narrow.remove(place);
        shape.counters.push(wide);
        false
    });
    shape.counters.extend(narrow);

    let words = shape.counters.iter().flat_map(|counter| &counter.words);
    let counting: Vec<Term> = words.map(|&word| variables[word].unknown).collect();
    others.retain(|&number| marks.is_closed(world, variables[number].next, &counting));
    shape.derived = others;
}

/// The counter that these variables make, if a round adds the same to them whatever they are.
fn step_of(
    world: &mut World,
    variables: &[Variable],
    words: &[usize],
    marks: Marks,
) -> Option<Counter> {
    let mut zeros = FxHashMap::default();
    let mut value = None;
    let mut next = None;
    for &word in words {
        let variable = &variables[word];
        zeros.insert(variable.unknown, world.constant(0, variable.member.width));
        value = Some(value.map_or(variable.unknown, |low| world.concat(variable.unknown, low)));
        next = Some(next.map_or(variable.next, |low| world.concat(variable.next, low)));
    }
    let value = value?;
    let next = next?;
    // Most variables are ruled out without building anything.
    let unknowns: Vec<Term> = zeros.keys().copied().collect();
    if !marks.is_closed(world, next, &unknowns) {
        let gain = rewrite::binary(world, BinaryOp::Subtract, next, value);
        let step = world.as_constant(gain).map(|_| gain)?;
        let words = words.to_vec();
        return Some(Counter { words, step });
    }
    let step = rewrite::substitute(world, next, &mut zeros);
    let step = world.canonical(step);
    let expected = rewrite::binary(world, BinaryOp::Add, value, step);
    let words = words.to_vec();
    (world.distance(expected, next) == Some(0)).then_some(Counter { words, step })
}
