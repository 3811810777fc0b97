//! Runs the leader and then the follower.

use super::event::Kind;
use super::executor::{Executor, Halt, Plan, Role};
use super::guesses::Guesses;
use super::guide::Guide;
use super::memory::Memory;
use super::run::Run;
use crate::oracle::Oracle;
use crate::terms::world::World;

/// The runs of the first program and of the second. They are `Stale` if any guess has changed.
pub fn run_both(
    world: &mut World,
    oracle: &mut Oracle,
    guesses: &mut Guesses,
    plan: Plan,
) -> Result<[Run; 2], Halt> {
    guesses.changes = 0;
    guesses.is_stale = false;
    let labels = guesses.labels();
    let runs = run_in_turn(world, oracle, guesses, plan);
    // The follower finds its part of a class only in the run that splits the leader's.
    if guesses.is_stale {
        guesses.restore_labels(labels);
    }
    runs
}

fn run_in_turn(
    world: &mut World,
    oracle: &mut Oracle,
    guesses: &mut Guesses,
    plan: Plan,
) -> Result<[Run; 2], Halt> {
    let leader = run(world, oracle, guesses, plan, None)?;
    // Nothing is claimed of the runs in which the leader passes the bound.
    for &(when, _) in &leader.past_bound {
        let keeps_to_it = world.not(when);
        oracle.assume(world, keeps_to_it);
    }
    let follower = run(world, oracle, guesses, plan, Some(&leader))?;
    if guesses.changes > 0 {
        return Err(Halt::Stale);
    }
    Ok(if plan.leader == 0 {
        [leader, follower]
    } else {
        [follower, leader]
    })
}

fn run(
    world: &mut World,
    oracle: &mut Oracle,
    guesses: &mut Guesses,
    plan: Plan,
    leader: Option<&Run>,
) -> Result<Run, Halt> {
    let (side, role) = match leader {
        None => (plan.leader, Role::Leader),
        Some(leader) => {
            let guide = Guide::new(world, leader);
            (1 - plan.leader, Role::Follower(Box::new(guide)))
        }
    };
    let memory = Memory::new(world, &plan.settings[side]);
    let mut executor = Executor::new(world, oracle, guesses, plan, side, role, memory);
    let walked = executor.walk_all();
    // A failure under guesses that were wrong says nothing.
    if executor.guesses.changes > 0 && walked.is_err() {
        return Err(Halt::Stale);
    }
    walked?;

    if executor.guesses.interference[side].grow(executor.world, &executor.log) {
        executor.guesses.start_again();
        return Err(Halt::Stale);
    }
    executor.drop_what_is_unpaired();
    if let Role::Follower(guide) = executor.role {
        executor.run.assumptions.extend(guide.memo.assumptions);
    }
    Ok(executor.run)
}

impl Executor<'_> {
    /// Guesses that the leader's first loop that the follower never entered has no counterpart, and
    /// that restrictions which it never met are the second program's own.
    fn drop_what_is_unpaired(&mut self) {
        let Role::Follower(guide) = &self.role else {
            return;
        };
        if self.guesses.changes > 0 || !self.oracle.is_active() {
            return;
        }
        for number in guide.untaken(self.world, self.oracle) {
            let event = &guide.leader.events[number];
            match &event.request.kind {
                Kind::Enter(_) => {
                    let product = &guide.leader.products[&number];
                    self.guesses.unrolled.insert(product.number);
                    return self.guesses.start_again();
                }
                kind if kind.is_restriction() && self.side == 0 => {
                    self.guesses.extra_events.insert(event.node);
                    self.guesses.start_again();
                }
                _ => {}
            }
        }
    }
}
