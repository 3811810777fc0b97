//! Where a state goes after its instruction: jumps, exits, the control stack and waits.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Node, Term};

use super::executor::{Executor, Role};
use super::state::{Ending, State};
use super::strand::{Branch, Side};
use crate::reason::Obstacle;
use crate::setup::graph::topmost;
use crate::terms::rewrite;
use crate::terms::world::World;

/// An indirect jump is split into at most this many cases.
const MAX_TARGETS: usize = 512;

pub enum Control {
    Jump(Term),
    End(Ending),
    Push(u8, Term),
    Pop(u8),
    /// Waits for the lanes of this mask, at the next instruction.
    Wait(Term),
    /// The run cannot be followed.
    Stop(Obstacle),
}

/// A state, and where it is going.
pub struct Way {
    pub next: Next,
    pub state: State,
}

#[derive(Clone, Copy)]
pub enum Next {
    Instruction(usize),
    End(Ending),
}

/// A state on each side of a test, unless that side is plainly impossible.
struct Sides {
    taken: Option<State>,
    passed: Option<State>,
}

impl Executor<'_> {
    /// The ways that come of one, when `control` applies in the lanes where `when` holds.
    pub fn branch(&mut self, mut way: Way, when: Term, control: &Control) -> Vec<Way> {
        let next = way.next;
        if let Next::End(_) = next {
            return vec![way];
        }
        if let Control::Wait(mask) = *control {
            self.wait(&mut way.state, when, mask);
            return vec![way];
        }

        // Lanes that end here leave the others together.
        let forks = !matches!(control, Control::End(_) | Control::Stop(_));
        let when = self.share(&way.state.path, when);
        let Sides { taken, passed } = self.sides(&way.state, when, forks);
        let mut ways = Vec::new();
        if let Some(state) = passed {
            ways.push(Way { next, state });
        }
        let Some(mut state) = taken else {
            return ways;
        };
        match *control {
            Control::End(ending) => {
                let next = Next::End(ending);
                ways.push(Way { next, state });
            }
            Control::Push(kind, value) => {
                state.stack.push((kind, value));
                ways.push(Way { next, state });
            }
            Control::Pop(kind) => match topmost(&state.stack, kind) {
                Some(place) => {
                    state.stack.truncate(place);
                    ways.push(Way { next, state });
                }
                None => self.obstacle(&state.path, state.index, Obstacle::NoStackEntry),
            },
            Control::Jump(target) => self.jump(state, target, &mut ways),
            Control::Stop(ref why) => self.obstacle(&state.path, state.index, why.clone()),
            Control::Wait(_) => unreachable!("a wait does not branch"),
        }
        ways
    }

    /// A wait brings a state's lanes together only if all of them plainly wait for all the others.
    fn wait(&mut self, state: &mut State, when: Term, mask: Term) {
        if state.path.implies(self.world, when) && state.path.is_covered_by(self.world, mask) {
            state.awaits = Some(mask);
            // After the wait, nothing shows any more that its groups were apart.
            if state.strand.is_apart() {
                self.read_all(state);
            }
        }
    }

    /// If the test `forks`, the warp parts there wherever its lanes may disagree.
    fn sides(&mut self, state: &State, test: Term, forks: bool) -> Sides {
        // The leader's impossible paths only cost terms, but the follower's would need partners.
        let test = match self.role {
            Role::Follower(_)
                if let Some(holds) = self.oracle.decides(self.world, &state.path, test) =>
            {
                self.world.boolean(holds)
            }
            _ => test,
        };
        let side = |holds| {
            let path = state.path.with(self.world, test, holds)?;
            Some(State {
                path,
                ..state.clone()
            })
        };
        let mut taken = side(true);
        let mut passed = side(false);
        if let Some(taken) = &mut taken
            && let Some(passed) = &mut passed
        {
            let branch = Branch {
                node: state.node,
                nth: self.branches,
            };
            self.branches += 1;
            if forks && self.world.varies(test) {
                taken.strand.split(branch, self.steps, Side::Taken);
                passed.strand.split(branch, self.steps, Side::Passed);
            }
        }
        Sides { taken, passed }
    }

    /// Splits cases on the choices in the target, until it is constant.
    fn jump(&mut self, state: State, target: Term, ways: &mut Vec<Way>) {
        let mut cases = vec![(state, target)];
        let mut splits = 0;
        while let Some((state, target)) = cases.pop() {
            if let Some(address) = self.world.as_constant(target) {
                match self.setting.program.code.index_of(address as u64) {
                    Some(index) => {
                        let next = Next::Instruction(index);
                        ways.push(Way { next, state });
                    }
                    None => self.obstacle(&state.path, state.index, Obstacle::TargetOutsideCode),
                }
                continue;
            }

            splits += 1;
            let test = last_test(self.world, target).filter(|_| splits <= MAX_TARGETS);
            let Some(test) = test else {
                self.obstacle(&state.path, state.index, Obstacle::UnknownTarget);
                continue;
            };
            let sides = match self.oracle.decides(self.world, &state.path, test) {
                Some(holds) => Sides {
                    taken: holds.then(|| state.clone()),
                    passed: (!holds).then(|| state.clone()),
                },
                None => self.sides(&state, test, true),
            };
            for (side, holds) in [(sides.taken, true), (sides.passed, false)] {
                if let Some(state) = side {
                    let mut known = FxHashMap::default();
                    known.insert(test, self.world.boolean(holds));
                    cases.push((state, rewrite::substitute(self.world, target, &mut known)));
                }
            }
        }
    }
}

/// The test of the latest select that goes into the term.
fn last_test(world: &World, term: Term) -> Option<Term> {
    let mut latest_first = world.cone([term]).into_iter().rev();
    latest_first.find_map(|part| match world.node(part) {
        Node::Select(test, ..) => Some(test),
        _ => None,
    })
}
