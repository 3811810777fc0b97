//! Which scoreboards each instruction waits on.

use super::Plan;
use crate::Op;
use crate::hazards::Scoreboards;

/// With more uses of registers than this in flight, an open line waits for them all. Only tangled flow gets there.
const MOST_PENDING: usize = 384;

#[derive(Clone, Default)]
struct State {
    scoreboards: Scoreboards,
    /// Those that may be held at all, and those that an open line took.
    held: u8,
    held_by_open: u8,
    /// Those that the next instruction must wait on, whatever it is.
    owed: u8,
}

impl State {
    fn join(&mut self, other: &State) -> bool {
        let masks = [
            (&mut self.held, other.held),
            (&mut self.held_by_open, other.held_by_open),
            (&mut self.owed, other.owed),
        ];
        let has_grown = masks.map(|(own, its)| std::mem::replace(own, *own | its) != *own);
        self.scoreboards.join(&other.scoreboards) | has_grown.contains(&true)
    }
}

impl Plan<'_> {
    pub(super) fn give_waits(&mut self) {
        let routine = &self.routine;
        let all = ((1u32 << routine.machine.scheduler.scoreboards) - 1) as u8;
        let mut waits = vec![0; self.is_open.len()];
        // Other code may leave results in flight when it calls this, or returns to it.
        for index in (0..waits.len()).filter(|&index| routine.graph.escapes[index]) {
            let entries =
                routine.graph.roots.first().filter(|_| routine.ops[index].is(|class| class.returns));
            let entered = entries
                .map(|&root| routine.graph.nodes[root].index)
                .into_iter()
                .chain(self.successors[index].iter().copied());
            entered.filter(|&next| self.is_open[next]).for_each(|next| waits[next] = all);
        }
        routine.graph.forward(State::join, |state, node| {
            let index = node.index;
            waits[index] |= self.wait(state, index, waits[index]);
            let mut op = routine.ops[index].clone();
            op.control.wait |= waits[index];
            state.scoreboards.await_for(routine, index, &op);
            state.scoreboards.collide(routine, &op, &mut |_, _| {});
            state.scoreboards.issue(routine, index, &op);
            // An open line has the barriers that it needs, and counting others' would multiply the states.
            let own = state.scoreboards.pending.iter_mut().filter(|pending| pending.cause == index);
            own.for_each(|pending| pending.takes_later_holders = !self.is_open[index]);
            let (taken, is_open) = (op.control.taken(), self.is_open[index]);
            state.held = state.held & !op.control.wait | taken;
            state.held_by_open = state.held_by_open & !op.control.wait | if is_open { taken } else { 0 };
            state.owed =
                if op.class.is_none() || is_open && op.is(|class| class.completes) { taken } else { 0 };
            if routine.forgets(index) {
                state.scoreboards = Scoreboards::default();
            }
        });
        for (index, wait) in waits.into_iter().enumerate() {
            let mut control = self.routine.ops[index].control;
            let missing = wait & !control.wait;
            control.wait |= wait;
            if self.is_open[index] && self.admits(index, control) {
                self.routine.ops[index].control = control;
            } else {
                self.leads[index].wait = missing;
            }
        }
    }

    /// What the instruction must wait on, besides `known`.
    fn wait(&self, state: &State, index: usize, known: u8) -> u8 {
        let (routine, is_open) = (&self.routine, self.is_open[index]);
        let op: &Op = &routine.ops[index];
        let mut wait =
            known | op.control.wait | state.owed & if is_open { u8::MAX } else { state.held_by_open };
        if self.is_boundary(index)
            || op.is(|class| class.drains)
            || state.scoreboards.pending.len() > MOST_PENDING
        {
            wait |= if is_open { state.held } else { state.held_by_open };
        }
        let mut left = state.scoreboards.clone();
        left.await_for(routine, index, op);
        // Results first, since a wait for them covers their instructions' sources.
        for is_write in [true, false] {
            for pending in left.pending.iter().filter(|pending| pending.is_write == is_write) {
                let choices = pending.scoreboards();
                // The compiler lets no thread end with a result on its way.
                let is_last_chance = is_write && op.usage.exits && (is_open || self.is_open[pending.cause]);
                if choices & wait == 0 && (is_last_chance || pending.collision(routine, op).is_some()) {
                    let own = routine.ops[pending.cause].control;
                    let own = own
                        .read
                        .filter(|_| !is_write)
                        .or(own.write)
                        .map(|number| 1 << number)
                        .filter(|own| choices & own != 0);
                    wait |= own.unwrap_or(choices & choices.wrapping_neg());
                }
            }
        }
        wait
    }
}
