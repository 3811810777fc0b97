//! Runs one program on terms, by symbolic execution with path merging.
//!
//! The state at the lowest node goes first, so states meet where their branches do, and are merged
//! there. The states that come to a loop are handed to `loops`, which runs its rounds through here.

use std::time::Instant;

use super::effects;
use super::executor::{Executor, Frame, Halt};
use super::state::{Ending, State};
use crate::reason::{Obstacle, Reason};
use crate::terms::path::Path;

/// Loops whose conditions are constant run on past the bound, up to this many instructions in all.
pub const MAX_STEPS: usize = 30_000;

impl Executor<'_> {
    /// Runs the program from its start.
    pub fn walk_all(&mut self) -> Result<(), Halt> {
        let start = State {
            path: self.start.clone(),
            ..State::default()
        };
        match self.setting.flow.graph.entry {
            Some(node) => self.frames[0].pending.push(State { node, ..start }),
            None => self.run_off_the_end(None, start),
        }
        self.walk()
    }

    /// Runs these states, which are in the loop, until they leave it or come to its header. It gives
    /// those that do the latter.
    pub fn round(&mut self, number: usize, states: Vec<State>) -> Result<Vec<State>, Halt> {
        self.frames.push(Frame {
            of_loop: Some(number),
            pending: states,
            again: Vec::new(),
        });
        self.walk()?;
        let again = self.frames.pop().map(|frame| frame.again);
        Ok(self.merged_by_stack(again.unwrap_or_default()))
    }

    /// One state for each control stack among states that are at one node.
    pub fn merged_by_stack(&mut self, mut states: Vec<State>) -> Vec<State> {
        let mut merged = Vec::new();
        while let Some(first) = states.first() {
            let stack = first.stack.clone();
            let met = states
                .extract_if(.., |state| state.stack == stack)
                .collect();
            merged.extend(self.merged(met, &states));
        }
        merged
    }

    /// Runs the innermost frame's states.
    fn walk(&mut self) -> Result<(), Halt> {
        let nest = &self.setting.flow.graph.nest;
        loop {
            self.check_limits()?;
            let frame = self.frames.last_mut().expect("there is an outermost frame");
            let Some(first) = frame.pending.iter().min_by_key(|state| state.node) else {
                return Ok(());
            };
            let node = first.node;
            if let Some(number) = nest.child_with(frame.of_loop, node) {
                self.enter(number)?;
                continue;
            }

            let stack = first.stack.clone();
            let is_here = |state: &mut State| state.node == node && state.stack == stack;
            let met = frame.pending.extract_if(.., is_here).collect();
            let Some(state) = self.merged(met, &[]) else {
                continue;
            };
            self.steps += 1;
            for next in effects::step(self, state) {
                self.go_on(next);
            }
        }
    }

    fn check_limits(&self) -> Result<(), Halt> {
        if self.guesses.is_stale {
            return Err(Halt::Stale);
        }
        if self.world.len() > self.plan.max_terms {
            let program = self.setting.name;
            return Err(Halt::Failed(Reason::TooLarge { program }));
        }
        if Instant::now() >= self.plan.deadline {
            let next = self.waiting().map(|state| state.index).last();
            let place = next.map(|index| self.setting.place(index));
            return Err(Halt::Failed(Reason::OutOfTime { place }));
        }
        Ok(())
    }

    /// Runs the innermost frame's states that are in this loop, until all have left it.
    fn enter(&mut self, number: usize) -> Result<(), Halt> {
        let nodes = self.setting.flow.graph.nest.loops[number].nodes.clone();
        let depth = self.frames.len() - 1;
        let is_midway =
            |state: &mut State| nodes.contains(&state.node) && state.node != nodes.start;
        let midway: Vec<State> = self.frames[depth]
            .pending
            .extract_if(.., is_midway)
            .collect();
        if !midway.is_empty() {
            let at_header = self.round(number, midway)?;
            self.frames[depth].pending.extend(at_header);
        }

        let pending = &mut self.frames[depth].pending;
        let Some(first) = pending.iter().find(|state| state.node == nodes.start) else {
            return Ok(());
        };
        let stack = first.stack.clone();
        let is_here = |state: &mut State| state.node == nodes.start && state.stack == stack;
        let met = pending.extract_if(.., is_here).collect();
        match self.merged(met, &[]) {
            Some(state) => self.run_loop(number, state),
            None => Ok(()),
        }
    }

    /// One state for several that have met. The `others` are in no frame, and have not.
    fn merged(&mut self, met: Vec<State>, others: &[State]) -> Option<State> {
        let is_join = met.len() > 1;
        let all_wait = self.setting.is_source || met.iter().all(|state| state.awaits.is_some());
        let known: Vec<Path> = met.iter().take(1).map(|state| state.path.clone()).collect();
        let unwritten = self.unwritten();
        let mut state = State::merged(self.world, self.setting, met, unwritten)?;
        let strand = &mut state.strand;
        if all_wait && !strand.is_whole() && !strand.is_apart() && self.loops_with_states_aside == 0
        {
            let ended = self.run.ends.iter().map(|(_, end)| end);
            let states = self.waiting().chain(others).chain(ended);
            strand.keep_forks_of(states.map(|other| &other.strand).chain(&self.gone_round));
        }
        if !is_join {
            return Some(state);
        }

        // A path that says which of several ways a thread came by is best had in the leader's words.
        if !known[0].has_literals_of(&state.path) {
            match self.matcher() {
                Some(mut matcher) => state.path = matcher.path(&state.path).unwrap_or(state.path),
                None => self.run.joins.push(state.path.clone()),
            }
        }
        for &value in state.registers.values() {
            self.note(&state.path, value);
        }
        Some(state)
    }

    /// Queues a state that still has the node that it has come from, unless its run ends there.
    fn go_on(&mut self, mut state: State) {
        let graph = &self.setting.flow.graph;
        let from = state.node;
        if state.index == self.setting.flow.end() {
            return self.run_off_the_end(Some(graph.nodes[from].index), state);
        }
        if let Some(node) = graph.follow(from, state.index) {
            state.node = node;
        } else {
            if !self.oracle.is_possible(self.world, &state.path) {
                return;
            }
            state.node = graph.nearest(from, state.index);
            state.strays += u32::from(state.node <= from);
            if state.strays >= self.plan.bound || self.steps > MAX_STEPS {
                return self.pass_the_bound(&state);
            }
        }

        for frame in self.frames.iter_mut().rev() {
            match frame.of_loop.map(|number| &graph.nest.loops[number].nodes) {
                Some(nodes) if nodes.start == state.node => return frame.again.push(state),
                Some(nodes) if !nodes.contains(&state.node) => state.strand.leave(nodes.start),
                _ => return frame.pending.push(state),
            }
        }
    }

    pub fn pass_the_bound(&mut self, state: &State) {
        let when = state.path.term(self.world);
        self.run.past_bound.push((when, state.index));
    }

    fn run_off_the_end(&mut self, from: Option<usize>, state: State) {
        if self.setting.is_listing() {
            self.end(Ending::RanOut, state);
        } else if let Some(from) = from
            && !self.setting.is_source
        {
            self.obstacle(&state.path, from, Obstacle::RunsOffTheEnd);
        } else {
            self.end(Ending::Exited, state);
        }
    }
}
