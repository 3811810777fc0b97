//! Chooses how a loop is run, and unrolls it.

use crate::execute::executor::{Executor, Halt, Loops, Role};
use crate::execute::state::State;
use crate::execute::walk::MAX_STEPS;
use crate::reason::{Obstacle, Reason};
use crate::terms::path::Path;

/// How far a loop has been unrolled.
#[derive(Clone, Default)]
pub struct Unrolling {
    /// How many rounds have started on a new condition.
    pub count: u32,
    last_path: Option<Path>,
}

impl Unrolling {
    pub fn start_round(&mut self, path: &Path) {
        if self.last_path.as_ref() != Some(path) {
            self.count += 1;
            self.last_path = Some(path.clone());
        }
    }
}

impl Executor<'_> {
    /// Runs a state that is at the loop's header, until it has left the loop.
    pub fn run_loop(&mut self, number: usize, state: State) -> Result<(), Halt> {
        match self.role {
            Role::Probe => self.pass_over(number, state),
            _ if self.plan.loops == Loops::Unrolled => self.unroll(number, state),
            Role::Leader => {
                if self.guesses.unrolled.contains(&number) || self.is_short(number, &state)? {
                    self.unroll(number, state)
                } else {
                    self.lead_loop(number, state)
                }
            }
            Role::Follower(_) => self.follow_loop(number, state),
        }
    }

    /// True if the run has grown too large for another round.
    pub fn is_too_long(&self) -> bool {
        // The leader leaves room for the follower, and both for the proof.
        let share = if matches!(self.role, Role::Leader) {
            4
        } else {
            2
        };
        self.steps > MAX_STEPS || self.world.len() > self.plan.max_terms / share
    }

    fn unroll(&mut self, number: usize, state: State) -> Result<(), Halt> {
        let mut pending = vec![(state, Unrolling::default())];
        while let Some((state, mut unrolling)) = pending.pop() {
            unrolling.start_round(&state.path);
            if !self.oracle.is_possible(self.world, &state.path) {
                continue;
            }
            if unrolling.count > self.plan.bound {
                if self.plan.loops != Loops::Unrolled {
                    let place = self.setting.place(state.index);
                    return Err(Halt::Failed(Reason::NoPartner { place }));
                }
                self.pass_the_bound(&state);
            } else if self.is_too_long() {
                self.obstacle(&state.path, state.index, Obstacle::LongLoop);
            } else {
                let has_others = usize::from(!pending.is_empty());
                self.loops_with_states_aside += has_others;
                let again = self.round(number, vec![state])?;
                self.loops_with_states_aside -= has_others;
                pending.extend(again.into_iter().map(|state| (state, unrolling.clone())));
            }
        }
        Ok(())
    }
}
