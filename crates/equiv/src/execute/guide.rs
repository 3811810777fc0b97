//! The follower's view of the leader's events: which of them come next on a path.
//!
//! An event of the follower's is paired with the leader's first that has not been paired in the
//! same run. So the two have their events in one order, however each has copied its code.

use sassure_lang::ir::Term;

use super::event::{Event, Kind};
use super::run::Run;
use crate::matching::matcher::Memo;
use crate::oracle::Oracle;
use crate::terms::path::Path;
use crate::terms::world::World;

pub struct Guide<'a> {
    pub leader: &'a Run,
    pub memo: Memo,
    /// For each of the leader's events, when it has been paired.
    taken: Vec<Term>,
    /// For each, true if that is whenever it happens.
    is_done: Vec<bool>,
}

/// A path, split by the leader's next event.
pub struct Upcoming {
    pub events: Vec<(usize, Path)>,
    /// The part on which it has none.
    pub rest: Option<Path>,
}

impl<'a> Guide<'a> {
    pub fn new(world: &mut World, leader: &'a Run) -> Guide<'a> {
        Guide {
            leader,
            memo: Memo::new(leader),
            taken: vec![world.boolean(false); leader.events.len()],
            is_done: vec![false; leader.events.len()],
        }
    }

    /// Only the events that are ordered with `kind` count, and not those that `is_passed` accepts.
    pub fn upcoming(
        &self,
        world: &mut World,
        oracle: &mut Oracle,
        path: &Path,
        kind: &Kind,
        mut is_passed: impl FnMut(&mut World, &mut Oracle, &Event, &Path) -> bool,
    ) -> Upcoming {
        let mut events = Vec::new();
        let mut rest = path.clone();
        // No thread of the rest is on these.
        let mut excluded: Vec<&Path> = Vec::new();
        for (number, event) in self.leader.events.iter().enumerate() {
            if self.is_done[number] || !event.request.kind.is_ordered_with(kind) {
                continue;
            }
            // With no solver to tell runs apart, the nth of one goes with the nth of the other.
            if !oracle.is_active() {
                events.push((number, rest));
                return Upcoming { events, rest: None };
            }
            let theirs = &event.moment.path;
            if excluded.iter().any(|path| theirs.is_within(world, path)) {
                continue;
            }

            let taken = self.taken[number];
            let both = rest.and(world, theirs);
            let both = both.and_then(|both| oracle.narrowed(world, &both, taken, false));
            if both
                .as_ref()
                .is_some_and(|on| is_passed(world, oracle, event, on))
            {
                continue;
            }
            if world.is_constant(taken, false) {
                excluded.push(theirs);
            }
            let Some(both) = both else {
                continue;
            };
            let is_next = both.given(world, &rest);
            let Some(others) = oracle.narrowed(world, &rest, is_next, false) else {
                events.push((number, rest));
                return Upcoming { events, rest: None };
            };
            events.push((number, both));
            rest = others;
        }
        let rest = Some(rest);
        Upcoming { events, rest }
    }

    /// Notes that the leader's event of this number is paired on the path.
    pub fn take(&mut self, world: &mut World, oracle: &mut Oracle, number: usize, path: &Path) {
        self.memo.events_passed = self.memo.events_passed.max(number + 1);
        let here = path.term(world);
        self.taken[number] = world.or(self.taken[number], here);
        let theirs = &self.leader.events[number].moment.path;
        self.is_done[number] = !oracle.is_active()
            || theirs.is_within(world, path)
            || oracle
                .narrowed(world, theirs, self.taken[number], false)
                .is_none();
    }

    /// The numbers of the leader's events that may happen, and that nothing has been paired with.
    pub fn untaken(&self, world: &mut World, oracle: &mut Oracle) -> Vec<usize> {
        let mut numbers: Vec<usize> = (0..self.taken.len()).collect();
        numbers.retain(|&number| {
            let path = &self.leader.events[number].moment.path;
            world.is_constant(self.taken[number], false) && oracle.is_possible(world, path)
        });
        numbers
    }
}
