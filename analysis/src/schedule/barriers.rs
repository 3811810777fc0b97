//! Which instructions take a scoreboard, and which scoreboard.

use std::collections::VecDeque;

use super::Plan;
use crate::hazards::Scoreboards;
use crate::{Control, Op};

/// The instructions that are searched for one that must wait. Past them, one is taken to come.
const MOST_SEARCHED: usize = 1024;
/// Rough figures, which only guide the choice among scoreboards.
const CYCLES_PER_INSTRUCTION: usize = 2;
const READING_CYCLES: usize = 12;

/// When a scoreboard's holder is likely to finish, and when something first waits for it.
#[derive(Clone, Copy)]
struct Claim {
    ready: usize,
    due: usize,
}

impl Claim {
    /// The cycles that are lost if both are on one scoreboard.
    fn clash(self, other: Claim) -> usize {
        let delay = |a: Claim, b: Claim| b.ready.saturating_sub(a.ready.max(a.due));
        delay(self, other) + delay(other, self)
    }
}

struct Search {
    /// By instruction, the search that last met it.
    seen: Vec<usize>,
    searches: usize,
}

impl Plan<'_> {
    pub(super) fn give_barriers(&mut self) {
        let count = self.routine.machine.scheduler.scoreboards as usize;
        let mut claims: Vec<Vec<Claim>> = vec![Vec::new(); count];
        let mut search = Search { seen: vec![0; self.is_open.len()], searches: 0 };
        let is_reserved = |number: &usize| {
            self.routine.ops.iter().any(|op| op.is(|class| class.holds == Some(*number as u32)))
        };
        let usable = Vec::from_iter((0..count).filter(|number| !is_reserved(number)));
        for index in 0..self.is_open.len() {
            let (op, now) = (self.routine.ops[index].clone(), index * CYCLES_PER_INSTRUCTION);
            let Some((class, latency)) = op.class.and_then(|class| Some((class, class.variable? as usize)))
            else {
                continue;
            };
            claims.iter_mut().for_each(|claims| claims.retain(|claim| claim.due > now));
            let mut control = op.control;
            for (is_write, distance) in [true, false].into_iter().zip(self.waiters(index, &op, &mut search)) {
                let ready = now + if is_write { latency } else { READING_CYCLES };
                let Some(claim) =
                    distance.map(|distance| Claim { ready, due: now + distance * CYCLES_PER_INSTRUCTION })
                else {
                    continue;
                };
                // Of those that cost nothing, one that is in use already leaves the most for later.
                let cost = |&number: &usize| {
                    (
                        claims[number].iter().map(|other| claim.clash(*other)).sum::<usize>(),
                        claims[number].is_empty(),
                    )
                };
                let others =
                    usable.iter().copied().filter(|&number| is_write || control.write != Some(number as u8));
                let best = class
                    .holds
                    .map(|number| number as usize)
                    .or(others.min_by_key(cost))
                    .map(|number| number as u8);
                if self.is_open[index] {
                    control = self.with_barrier(index, control, is_write, best);
                }
                let taken = if is_write { control.write.or(control.read) } else { control.read };
                taken.into_iter().for_each(|number| claims[usize::from(number)].push(claim));
            }
            self.routine.ops[index].control = control;
        }
    }

    /// Either kind of barrier serves an instruction that cannot have the other.
    fn with_barrier(&self, index: usize, control: Control, is_write: bool, number: Option<u8>) -> Control {
        let (writing, reading) = (
            Control { write: control.write.or(number), ..control },
            Control { read: control.read.or(number), ..control },
        );
        let choices = if is_write { [writing, reading] } else { [reading, writing] };
        choices.into_iter().find(|&choice| self.admits(index, choice)).unwrap_or(control)
    }

    /// How many instructions on comes the first that waits for the results, and the first that waits only for the sources.
    fn waiters(&self, index: usize, op: &Op, search: &mut Search) -> [Option<usize>; 2] {
        let (routine, mut state) = (&self.routine, Scoreboards::default());
        state.issue(routine, index, op);
        let collides = |later: &Op, is_write: bool| {
            state.pending.iter().any(|pending| {
                pending.is_write == is_write && pending.unguarded_collision(routine, later).is_some()
            })
        };
        let must_drain =
            |later: usize| self.is_boundary(later) || routine.ops[later].is(|class| class.drains);
        if op.is(|class| class.completes || class.holds.is_some()) {
            return [Some(1), None];
        }
        let has_result = state.pending.iter().any(|pending| pending.is_write);
        let ends_write = |later: usize| {
            has_result
                && (must_drain(later)
                    || routine.ops[later].usage.exits
                    || collides(&routine.ops[later], true))
        };
        let ends_read = |later: usize| must_drain(later) || collides(&routine.ops[later], false);
        let write = has_result
            .then(|| self.nearest(index, search, |later| ends_write(later).then_some(true)))
            .flatten();
        // A wait for the results covers the sources, but one whose guard may exclude this instruction's is left out.
        let is_covered =
            |later: usize| ends_write(later) && !routine.ops[later].usage.excludes(op.usage.guard);
        let has_sources = state.pending.iter().any(|pending| !pending.is_write);
        let read = has_sources.then(|| {
            self.nearest(index, search, |later| {
                if is_covered(later) { Some(false) } else { ends_read(later).then_some(true) }
            })
        });
        [write, read.flatten()]
    }

    /// The distance to the nearest instruction of which `verdict` says true. A path ends where it says false.
    fn nearest(
        &self,
        from: usize,
        search: &mut Search,
        verdict: impl Fn(usize) -> Option<bool>,
    ) -> Option<usize> {
        search.searches += 1;
        let mut pending = VecDeque::from_iter(self.successors[from].iter().map(|&next| (next, 1)));
        for searched in 0.. {
            let (index, distance) = pending.pop_front()?;
            if std::mem::replace(&mut search.seen[index], search.searches) == search.searches {
                continue;
            }
            match verdict(index).or((searched >= MOST_SEARCHED).then_some(true)) {
                Some(true) => return Some(distance),
                Some(false) => {}
                None => pending.extend(self.successors[index].iter().map(|&next| (next, distance + 1))),
            }
        }
        None
    }
}
