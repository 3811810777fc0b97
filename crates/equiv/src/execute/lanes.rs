//! The parts of an instruction that depend on other lanes: masks, ballots, gathers and the warp's
//! own registers.

use sassure_lang::ir::{Action, BinaryOp, Effect, Node, Term, UnaryOp};

use super::executor::Executor;
use super::fusion;
use super::step::Step;
use crate::setup::program::Register;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::{LANE_BITS, MASK_BITS, World};

const CONVERGED: &str = "a warp parts only at a branch on which its lanes disagree";

impl Step<'_, '_> {
    /// One bit for each lane that runs this instruction together with this one, and in which `test`
    /// holds.
    pub fn ballot(&mut self, test: Term) -> Term {
        let executor = &mut *self.executor;
        let strand = &self.state.strand;
        executor.run.assume(CONVERGED);
        if executor.spans_rounds(strand, test) {
            return executor.world.havoc(MASK_BITS);
        }
        let theirs = executor.matcher().and_then(|mut matcher| {
            let chosen = matcher.make_choices(&self.path, test);
            matcher.ballot_test(chosen).or(Some(chosen))
        });
        let lanes = executor.ballot(&self.path, theirs.unwrap_or(test));
        executor.note_round(strand, lanes);
        if executor.setting.is_source {
            return lanes;
        }

        executor.log.cross(strand, self.state.index);
        let interference = &executor.guesses.interference[executor.side];
        if !strand.is_apart() && !interference.crossings.contains(&self.state.index) {
            return lanes;
        }
        let group = *self.group.get_or_insert_with(|| any_group(executor.world));
        executor.world.and(group, lanes)
    }

    /// The lanes that run this instruction and are on the path.
    pub fn lanes_on(&mut self, path: &Path) -> Term {
        let here = path.term(self.executor.world);
        self.ballot(here)
    }

    /// The lanes that run this instruction and pass its guard.
    pub fn active_lanes(&mut self) -> Term {
        let here = self.path.term(self.executor.world);
        self.ballot(here)
    }

    /// The lanes that run this instruction, whatever its guard.
    pub fn running_lanes(&mut self) -> Term {
        let here = self.state.path.term(self.executor.world);
        self.ballot(here)
    }

    /// The lanes that were launched and have not exited.
    pub fn live_lanes(&mut self) -> Term {
        let running = self.running_lanes();
        if self.state.strand.is_whole() {
            return running;
        }
        let executor = &mut *self.executor;
        let world = &mut *executor.world;
        let is_source = executor.setting.is_source;
        let strand = &self.state.strand;
        let ends = executor.run.ends.iter().map(|(_, end)| end);
        let earlier = ends.filter(|end| is_source || !end.strand.is_concurrent_with(strand));
        let ended: Vec<Term> = earlier.map(|end| end.path.term(world)).collect();
        let is_gone = world.any(ended);
        let remains = world.not(is_gone);
        let launched = executor.start.term(world);
        let may_be_live = world.and(launched, remains);
        if is_source {
            return self.ballot(may_be_live);
        }

        // Lanes that are elsewhere may or may not have exited yet.
        let some = if strand.is_apart() || strand.is_staggered() {
            world.havoc(MASK_BITS)
        } else {
            world.uniform_havoc(MASK_BITS)
        };
        if executor.spans_rounds(strand, may_be_live) {
            return executor.world.or(running, some);
        }
        let possible = executor.ballot(&self.path, may_be_live);
        let others = executor.world.and(some, possible);
        executor.world.or(running, others)
    }

    /// `value` as the lane `from` has it, if that lane is here.
    pub fn fetch(&mut self, value: Term, from: Term) -> Term {
        self.fetch_from(&self.path.clone(), value, from)
    }

    /// The same, if that lane is on `source`.
    pub fn fetch_from(&mut self, source: &Path, value: Term, from: Term) -> Term {
        // Of a word that has been widened, only the word is handed over.
        let world = &mut *self.executor.world;
        if let Some(rest) = world.width(value).checked_sub(32).filter(|&rest| rest > 0)
            && let upper = rewrite::slice(world, value, 32, rest)
            && world.as_constant(upper).is_some()
        {
            let word = rewrite::slice(world, value, 0, 32);
            let fetched = self.fetch_from(source, word, from);
            return self.executor.world.concat(upper, fetched);
        }
        let executor = &mut *self.executor;
        let from = executor.world.resize(from, LANE_BITS);
        let from = executor.world.canonical(from);
        let from = executor.share(&self.path, from);
        let value = executor.share(source, value);
        if executor.spans_rounds(&self.state.strand, value) {
            let width = executor.world.width(value);
            return executor.world.havoc(width);
        }
        let mut fetched = executor.world.gather(value, from);
        if let Some(mut matcher) = executor.matcher()
            && !matcher.is_settled(fetched)
            && let Some(theirs) = matcher.gather(&self.path, source, value, from)
        {
            fetched = theirs;
        }
        executor.note(&self.path, fetched);
        if fetched != value {
            executor.note_round(&self.state.strand, fetched);
        }
        fetched
    }

    pub fn read(&mut self, register: Register) -> Term {
        let setting = self.executor.setting;
        let file = &setting.isa()[register.0];
        // Other groups update such a register, but never this lane's own bit, which is all that a
        // wait needs. A copy to another file would show the other bits.
        let copies_out = |effect: &Effect| matches!(effect.action, Action::Write { file, .. } if file != register.0);
        if file.per_group
            && setting.flow.updates_groups
            && self.behaviour.effects.iter().any(copies_out)
        {
            return self.executor.world.havoc(file.width);
        }
        let value = self.executor.read(&self.state, register);
        // A value that states have merged is matched only once it is needed.
        let is_plain = !file.is_uniform() && !fusion::is_pending(self.executor.world, value);
        let Some(mut matcher) = self.executor.matcher() else {
            return value;
        };
        if !is_plain && !file.is_uniform() {
            return value;
        }
        let simple = self.state.path.simplify(matcher.world, value);
        let found = matcher.find(&self.state.path, simple);
        if is_plain && let Some(held) = self.state.registers.get_mut(&register) {
            *held = found;
        }
        found
    }

    /// Writes a register on `path`.
    pub fn write(&mut self, register: Register, mut value: Term, path: &Path) {
        let setting = self.executor.setting;
        let per_warp = setting.isa()[register.0].per_warp;
        // A product is kept as it is, since a sum may yet be fused with it.
        if !fusion::is_pending(self.executor.world, value) {
            let shared = self.executor.share(path, value);
            if !per_warp || !self.executor.world.varies(shared) {
                value = shared;
            }
        }
        let mut when = path.given(self.executor.world, &self.state.path);
        // A warp's register takes the value of the highest lane that writes, if any does.
        if per_warp && self.executor.world.varies(value) && self.reads_a_lane() {
            let lanes = self.lanes_on(path);
            let highest = highest_lane(self.executor.world, lanes);
            value = self.fetch(value, highest);
        }
        if per_warp && self.executor.world.varies(when) {
            let lanes = self.lanes_on(path);
            let is_empty = self.executor.world.equals(lanes, 0);
            when = self.executor.world.not(is_empty);
        }

        let executor = &mut *self.executor;
        if setting.is_shared_by_strands(register) {
            executor.log.write(&self.state.strand, register, value);
        }
        let old = self.state.read(executor.world, setting, register);
        let is_unwritten = !self.state.registers.contains_key(&register);
        let new = if is_unwritten && executor.unwritten().adopts(setting, register) {
            value
        } else {
            let width = executor.world.width(value);
            rewrite::integer(executor.world, Node::Select(when, value, old), width)
        };
        executor.note(&self.state.path, new);
        self.state.registers.insert(register, new);
    }

    /// False if the instruction works on the warp's registers alone, so that each lane that runs it
    /// gets the same.
    fn reads_a_lane(&self) -> bool {
        let terms = &self.behaviour.terms;
        terms.iter().any(|term| match terms.node(term) {
            Node::Register(file, _) => !self.executor.setting.isa()[file].per_warp,
            node => !node.is_arithmetic(),
        })
    }

    /// Requires that a wait on `path` names no lane that has gone another way, and has yet to end.
    pub fn require_no_one_elsewhere(&mut self, path: &Path, mask: Term) {
        let executor = &mut *self.executor;
        let waiting = executor.waiting();
        let others = waiting.filter(|other| other.strand.is_concurrent_with(&self.state.strand));
        let others: Vec<Path> = others.map(|other| other.path.clone()).collect();
        if others.is_empty() {
            return;
        }
        let world = &mut *executor.world;
        let others: Vec<Term> = others.iter().map(|other| other.term(world)).collect();
        let is_elsewhere = world.any(others);
        let here = path.term(world);
        let is_broken = if world.varies(mask) {
            let elsewhere = world.ballot(is_elsewhere);
            let named = world.and(mask, elsewhere);
            let names_none = world.equals(named, 0);
            let names_one = world.not(names_none);
            world.and(here, names_one)
        } else {
            // Seen from a lane that is elsewhere, which has the same mask.
            let waiters = executor.ballot(&Path::default(), here);
            let world = &mut *executor.world;
            let no_one_waits = world.equals(waiters, 0);
            let someone_waits = world.not(no_one_waits);
            let lane = world.lane;
            let is_named = world.lane_bit(mask, lane);
            world.all([is_elsewhere, someone_waits, is_named])
        };
        let holds = executor.world.not(is_broken);
        executor.require(holds, "a wait names only lanes that come to it");
    }
}

impl Executor<'_> {
    /// One bit for each lane in which the test holds, wherever that lane is.
    fn ballot(&mut self, path: &Path, test: Term) -> Term {
        let lanes = self.world.ballot(test);
        if self.world.is_crossing(lanes) {
            self.oracle.add_ballot(self.world, lanes);
            self.note(path, lanes);
        }
        lanes
    }
}

/// An unknown set of lanes that has this one in it.
fn any_group(world: &mut World) -> Term {
    let others = world.havoc(MASK_BITS);
    let one = world.constant(1, MASK_BITS);
    let lane = world.lane;
    let own = world.binary(BinaryOp::ShiftLeft, one, lane);
    world.or(others, own)
}

pub fn highest_lane(world: &mut World, lanes: Term) -> Term {
    let above = world.unary(UnaryOp::LeadingZeros, lanes);
    world.binary_constant(BinaryOp::Xor, above, (MASK_BITS - 1).into())
}
