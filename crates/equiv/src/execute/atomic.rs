//! Atomics, and those that a compiler aggregates: one lane updates memory for all that run the
//! instruction together.
//!
//! The source allows that, since it is what comes of the lanes' updates one after another.

use sassure_lang::ir::{Action, BinaryOp, LANES, Node, Reach, Space, Term, UnaryOp, mask};

use super::event::{Kind, Request};
use super::executor::Role;
use super::lanes::highest_lane;
use super::step::Step;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::{LANE_BITS, MASK_BITS, World};

/// The updates that are associative.
const UPDATES: [Update; 8] = [
    Update::Plain(BinaryOp::Add),
    Update::Plain(BinaryOp::And),
    Update::Plain(BinaryOp::Or),
    Update::Plain(BinaryOp::Xor),
    Update::Least(BinaryOp::Less),
    Update::Least(BinaryOp::LessSigned),
    Update::Greatest(BinaryOp::Less),
    Update::Greatest(BinaryOp::LessSigned),
];

#[derive(Clone, Copy, PartialEq)]
enum Update {
    Plain(BinaryOp),
    /// By this comparison.
    Least(BinaryOp),
    Greatest(BinaryOp),
}

/// An atomic that loads a value and stores another in its place.
struct Exchange {
    /// The number of the load's effect.
    load: usize,
    space: Space,
    bytes: u32,
    /// The behaviour's terms.
    address: Term,
    stored: Term,
}

impl Step<'_, '_> {
    pub fn start_atomic(&mut self, path: &Path) {
        // An atomic that states no reach holds for all who can see its memory.
        let reach = self.behaviour.coherence().unwrap_or(Reach::System);
        self.event(
            path,
            Request::new(Kind::AtomicStart, Vec::new()).reaching(reach),
        );
    }

    pub fn end_atomic(&mut self, path: &Path) {
        self.event(path, Request::new(Kind::AtomicEnd, Vec::new()));
    }

    /// Makes the source's atomic in one lane, if that is what the leader does. `None` if it does
    /// not, and then nothing has been made.
    pub fn aggregate(&mut self) -> Option<()> {
        let exchange = self.as_exchange()?;
        let path = self.path.clone();
        let theirs = self.leaders_atomic_path()?;
        let address = self.shared_value(&path, exchange.address);
        if self.executor.world.varies(address) {
            return None;
        }
        let (update, operand) = self.as_update(&exchange)?;
        let lanes = self.active_lanes();
        let (elected, on_elected) = self.elected(lanes, &theirs)?;
        let total = self.fold(update, operand, lanes);

        self.start_atomic(&on_elected);
        let old = self.load(&on_elected, exchange.space, address, exchange.bytes);
        let new = update.apply(self.executor.world, old, total);
        let new = self.executor.share(&on_elected, new);
        self.store(&on_elected, exchange.space, address, new);
        self.end_atomic(&on_elected);

        // Each lane finds the updates of the lanes below it.
        let found = self.fetch_from(&on_elected, old, elected);
        let world = &mut *self.executor.world;
        let all = world.all_lanes();
        let lane = world.lane;
        let from_own = world.binary(BinaryOp::ShiftLeft, all, lane);
        let lower = world.not(from_own);
        let below = rewrite::binary(world, BinaryOp::And, lanes, lower);
        let earlier = if update == Update::Plain(BinaryOp::Add) && !world.varies(operand) {
            let below = self.executor.share(&path, below);
            times_count(self.executor.world, operand, below)
        } else {
            self.chain(update, operand, below, false)
        };
        let outcome = update.apply(self.executor.world, found, earlier);
        let always = self.executor.world.boolean(true);
        self.produce(exchange.load, always, outcome);
        Some(())
    }

    fn as_exchange(&self) -> Option<Exchange> {
        let behaviour = self.behaviour;
        let is_access =
            |action: &Action| matches!(action, Action::Load { .. } | Action::Store { .. });
        let effects = behaviour.effects.iter().enumerate();
        let accesses: Vec<_> = effects.filter(|(_, one)| is_access(&one.action)).collect();
        let [(load, first), (_, second)] = accesses[..] else {
            return None;
        };
        let always = |when| behaviour.terms.as_constant(when) == Some(1);
        match (&first.action, &second.action) {
            (
                &Action::Load {
                    space,
                    address,
                    bytes,
                },
                &Action::Store {
                    space: same_space,
                    address: same_address,
                    value: stored,
                },
            ) if (space, address) == (same_space, same_address)
                && always(first.when)
                && always(second.when) =>
            {
                Some(Exchange {
                    load,
                    space,
                    bytes,
                    address,
                    stored,
                })
            }
            _ => None,
        }
    }

    /// Where the leader makes its next atomic, if that is on only a part of the source's path.
    fn leaders_atomic_path(&mut self) -> Option<Path> {
        let executor = &mut *self.executor;
        let Role::Follower(guide) = &executor.role else {
            return None;
        };
        if !executor.setting.is_source || !executor.oracle.is_active() {
            return None;
        }
        let kind = Kind::AtomicStart;
        let upcoming = guide.upcoming(
            executor.world,
            executor.oracle,
            &self.path,
            &kind,
            |_, _, _, _| false,
        );
        let (number, path) = upcoming.events.into_iter().next()?;
        let is_atomic = guide.leader.events[number].request.kind == kind;
        (is_atomic && path != self.path).then_some(path)
    }

    /// The update that the atomic is proved to make, and its operand.
    fn as_update(&mut self, exchange: &Exchange) -> Option<(Update, Term)> {
        let width = 8 * exchange.bytes;
        let old = self.executor.world.havoc(width);
        let new = self.stored_over(exchange, old);
        UPDATES.into_iter().find_map(|update| {
            let identity = update.identity(self.executor.world, width);
            let terms = &self.behaviour.terms;
            let is_source_value = |&term: &Term| {
                terms.width(term) == width
                    && matches!(terms.node(term), Node::Register(..) | Node::Const(_))
            };
            let sources: Vec<Term> = terms
                .cone([exchange.stored])
                .into_iter()
                .filter(is_source_value)
                .collect();
            let operand = match sources[..] {
                [only] => self.value(only),
                _ => self.stored_over(exchange, identity),
            };
            let executor = &mut *self.executor;
            let updated = update.apply(executor.world, old, operand);
            let is_it = executor
                .oracle
                .proves_equal(executor.world, &self.path, new, updated);
            is_it.then(|| (update, executor.share(&self.path, operand)))
        })
    }

    /// What the atomic would store if it found `old`.
    fn stored_over(&mut self, exchange: &Exchange, old: Term) -> Term {
        self.outcomes.insert(exchange.load, old);
        let new = self.value(exchange.stored);
        self.outcomes.remove(&exchange.load);
        self.values.clear();
        new
    }

    /// The highest or the lowest of the lanes, and the path of that lane, if it is `theirs`.
    fn elected(&mut self, lanes: Term, theirs: &Path) -> Option<(Term, Path)> {
        let executor = &mut *self.executor;
        let world = &mut *executor.world;
        let reversed = world.unary(UnaryOp::Reverse, lanes);
        let lowest = world.unary(UnaryOp::LeadingZeros, reversed);
        [highest_lane(world, lanes), lowest]
            .into_iter()
            .find_map(|lane| {
                let lane = world.slice(lane, 0, LANE_BITS);
                let own = world.lane;
                let is_elected = world.equal(lane, own);
                let is_theirs = theirs.given(world, &self.path);
                let is_it = executor
                    .oracle
                    .proves_equal(world, &self.path, is_elected, is_theirs);
                is_it.then(|| (lane, theirs.clone()))
            })
    }

    /// The operands of these lanes, of which there is at least one, as one operand.
    fn fold(&mut self, update: Update, operand: Term, lanes: Term) -> Term {
        let world = &mut *self.executor.world;
        let path = self.path.clone();
        let shortcut = match update {
            _ if world.varies(operand) => None,
            Update::Plain(BinaryOp::Add) => Some(times_count(world, operand, lanes)),
            Update::Plain(BinaryOp::Xor) => None,
            _ => Some(operand),
        };
        let total = shortcut.unwrap_or_else(|| self.chain(update, operand, lanes, true));
        self.executor.share(&path, total)
    }

    /// The same, lane by lane. If `is_shared`, each step is matched with the leader's.
    fn chain(&mut self, update: Update, operand: Term, lanes: Term, is_shared: bool) -> Term {
        let path = self.path.clone();
        let width = self.executor.world.width(operand);
        let mut total = update.identity(self.executor.world, width);
        for lane in 0..LANES as u32 {
            let from = self.executor.world.constant(lane.into(), LANE_BITS);
            let theirs = self.fetch_from(&path, operand, from);
            let world = &mut *self.executor.world;
            let takes_part = rewrite::slice(world, lanes, lane, 1);
            let updated = update.apply(world, total, theirs);
            total = rewrite::integer(world, Node::Select(takes_part, updated, total), width);
            if is_shared {
                total = self.executor.share(&path, total);
            }
        }
        total
    }
}

impl Update {
    fn apply(self, world: &mut World, old: Term, operand: Term) -> Term {
        let is_taken = match self {
            Update::Plain(op) => return rewrite::binary(world, op, old, operand),
            Update::Least(less) => rewrite::binary(world, less, operand, old),
            Update::Greatest(less) => rewrite::binary(world, less, old, operand),
        };
        let width = world.width(old);
        rewrite::integer(world, Node::Select(is_taken, operand, old), width)
    }

    /// The operand that changes nothing.
    fn identity(self, world: &mut World, width: u32) -> Term {
        let bits = match self {
            Update::Plain(BinaryOp::And) | Update::Least(BinaryOp::Less) => mask(width),
            Update::Least(_) => mask(width - 1),
            Update::Greatest(BinaryOp::LessSigned) => 1 << (width - 1),
            Update::Plain(_) | Update::Greatest(_) => 0,
        };
        world.constant(bits, width)
    }
}

fn times_count(world: &mut World, operand: Term, lanes: Term) -> Term {
    let count = rewrite::integer(world, Node::Unary(UnaryOp::CountOnes, lanes), MASK_BITS);
    let width = world.width(operand);
    let count = world.resize(count, width);
    rewrite::binary(world, BinaryOp::Multiply, count, operand)
}
