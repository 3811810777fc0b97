//! One instruction on terms.
//!
//! Each effect is modelled, or is an event, or stops the run, so the matches on them have no
//! catch-all.

use sassure_lang::ir::{Action, CLUSTER_BARRIER, Effect, Input, Node, Order, Reach, Space, Term};

use super::control::{Control, Next, Way};
use super::event::{Kind, Request};
use super::executor::Executor;
use super::state::{Ending, State};
use super::step::Step;
use crate::reason::Obstacle;
use crate::setup::flow;
use crate::setup::graph::topmost;
use crate::setup::mode::Mode;
use crate::setup::program::Register;
use crate::terms::path::Path;
use crate::terms::world::MASK_BITS;

const ARRIVED: &str =
    "the lanes that a `.sync` or `.aligned` instruction names all run it together";
const IN_FLIGHT: &str =
    "nothing touches the memory of an asynchronous copy until a wait has covered it";

/// What takes hold at the end of an instruction.
#[derive(Default)]
struct Deferred {
    writes: Vec<Write>,
    /// Each after its condition.
    controls: Vec<(Term, Control)>,
}

struct Write {
    register: Register,
    value: Term,
    path: Path,
}

/// Runs the state's instruction, and gives the states that go on.
pub fn step(executor: &mut Executor, state: State) -> Vec<State> {
    let behaviour = match &executor.setting.flow.behaviours[state.index] {
        Ok(behaviour) => behaviour,
        Err(why) => {
            executor.obstacle(&state.path, state.index, why.clone());
            return Vec::new();
        }
    };
    executor.branches = 0;
    let mut step = Step::new(executor, behaviour, state);
    let guard = step.shared_value(&step.path.clone(), behaviour.guard);
    let Some(path) = step.path.with(step.executor.world, guard, true) else {
        step.state.index += 1;
        return vec![step.state];
    };
    step.know(path.clone());
    step.path = path;

    step.require_partners();
    step.require_convergence();
    step.offer_order();
    let deferred = step.perform(guard);
    step.finish(guard, deferred)
}

impl Step<'_, '_> {
    /// Requires that the instruction need not wait for other lanes, and goes on as if it did not.
    fn require_partners(&mut self) {
        let code = self.executor.setting.program.code;
        let Some(must_wait) = flow::retry_condition(code, self.state.index, self.behaviour) else {
            return;
        };
        let must_wait = self.value(must_wait);
        let executor = &mut *self.executor;
        let Some(known) = self.path.with(executor.world, must_wait, false) else {
            return;
        };
        let here = self.path.term(executor.world);
        let goes_on = executor.world.not(must_wait);
        let holds = executor.world.implies(here, goes_on);
        executor.require(holds, ARRIVED);
        executor.assume_of_first(ARRIVED);

        if flow::only_waits(code, self.state.index, self.behaviour) {
            self.event(
                &self.path.clone(),
                Request::new(Kind::WarpOrder, Vec::new()),
            );
        }
        self.know(known);
    }

    /// Where a compiler cannot tell that a warp is together, it branches to a slow copy of the code
    /// if it is not. That is required never to happen, so the copy is not followed.
    fn require_convergence(&mut self) {
        if !self.executor.other_setting().is_source {
            return;
        }
        let Some((test, if_diverged)) = flow::divergence_test(self.behaviour) else {
            return;
        };
        let jumps = self.value(test);
        let executor = &mut *self.executor;
        let Some(known) = self.known.with(executor.world, jumps, !if_diverged) else {
            return;
        };
        let here = self.path.term(executor.world);
        let is_together = executor.world.equals(jumps, (!if_diverged).into());
        let holds = executor.world.implies(here, is_together);
        executor.require(holds, "the warp is together where a branch tests that");
        // The masks have unknown parts, so the test is not worked out again.
        let outcome = executor.world.boolean(!if_diverged);
        self.know(known);
        self.values.insert(test, outcome);
    }

    /// Lanes that run together are in step, so machine code needs no instruction to order their
    /// accesses. Where the source orders them, the compiler leaves one that does nothing.
    fn offer_order(&mut self) {
        let source = self.executor.other_setting();
        if source.is_source && source.flow.orders_lanes && self.behaviour.effects.is_empty() {
            self.event(
                &self.path.clone(),
                Request::new(Kind::WarpOrder, Vec::new()),
            );
        }
    }

    fn perform(&mut self, guard: Term) -> Deferred {
        let behaviour = self.behaviour;
        let is_access =
            |effect: &Effect| matches!(effect.action, Action::Load { .. } | Action::Store { .. });
        let first_access = behaviour.effects.iter().position(is_access);
        let last_access = behaviour.effects.iter().rposition(is_access);
        if first_access.is_some() {
            self.note_descriptors();
        }

        let mut deferred = Deferred::default();
        let mut is_aggregated = false;
        for (number, effect) in behaviour.effects.iter().enumerate() {
            if behaviour.atomic && Some(number) == first_access {
                is_aggregated = self.aggregate().is_some();
                if !is_aggregated {
                    self.start_atomic(&self.path.clone());
                }
            }
            if is_aggregated && is_access(effect) {
                continue;
            }
            let when = self.value(effect.when);
            if let Some(path) = self.path.with(self.executor.world, when, true)
                && let Some(control) = self.act(number, when, &path, &mut deferred.writes)
            {
                let applies = self.executor.world.and(guard, when);
                deferred.controls.push((applies, control));
            }
            if behaviour.atomic && Some(number) == last_access {
                self.end_atomic(&self.path.clone());
            }
        }
        deferred
    }

    /// Does the effect of this number on `path`, and gives its change of control, if it has one.
    fn act(
        &mut self,
        effect: usize,
        when: Term,
        path: &Path,
        writes: &mut Vec<Write>,
    ) -> Option<Control> {
        let action = &self.behaviour.effects[effect].action;
        match *action {
            Action::Write {
                file,
                number,
                value,
            } => writes.push(Write {
                register: (file, self.register_number(number)),
                value: self.value(value),
                path: path.clone(),
            }),
            Action::Load {
                space,
                address,
                bytes,
            } => {
                let address = self.value(address);
                let value = self.load(path, space, address, bytes);
                self.produce(effect, when, value);
            }
            Action::Store {
                space,
                address,
                value,
            } => {
                let value = self.shared_value(path, value);
                let address = self.value(address);
                self.store(path, space, address, value);
            }
            Action::Misaligned { .. } => {
                let here = path.term(self.executor.world);
                let is_avoided = self.executor.world.not(here);
                self.executor
                    .require(is_avoided, "wide accesses are aligned");
            }
            Action::Barrier {
                number,
                threads,
                vote,
                waits,
            } => {
                if self.behaviour.terms.as_constant(number) == Some(CLUSTER_BARRIER.into()) {
                    return Some(Control::Stop(Obstacle::ClusterBarrier));
                }
                let operands = [number, threads, vote].map(|term| self.value(term));
                self.event(path, Request::new(Kind::Barrier { waits }, operands.into()));
                return Some(Control::Wait(self.executor.world.all_lanes()));
            }
            Action::Park { lanes, is_firm } => return Some(self.park(path, lanes, is_firm)),
            Action::Yield { gives_way: true } => {
                self.executor.gave_way.push(self.state.strand.clone());
                self.event(path, Request::new(Kind::GiveWay, Vec::new()));
            }
            // Lanes that are apart may run in any order anyway.
            Action::Yield { gives_way: false } | Action::EndTurn => {}
            Action::Repeat { .. } | Action::EndRepeat => {
                return Some(Control::Stop(Obstacle::Repeat));
            }
            Action::Order(Order::Remark(_), _) => {}
            Action::Order(ref order, operand) => self.order(path, order, operand),
            Action::Published(_) => {}
            Action::Inferred(ref note) => self.executor.run.assume(note),
            Action::Jump(target) => return Some(Control::Jump(self.value(target))),
            Action::Push { kind, value } => return Some(Control::Push(kind, self.value(value))),
            Action::Pop { kind } => {
                if let Some(place) = topmost(&self.state.stack, kind) {
                    self.produce(effect, when, self.state.stack[place].1);
                }
                return Some(Control::Pop(kind));
            }
            Action::Exit => return Some(Control::End(Ending::Exited)),
            Action::Trap => return Some(Control::End(Ending::Trapped)),
            Action::Service(..) => return Some(Control::Stop(Obstacle::HostService)),
            Action::Unknown(_) | Action::Unmatched(_) => {
                let why = action.gap().expect("these are the gaps");
                return Some(Control::Stop(Obstacle::NoBehaviour(why)));
            }
        }
        None
    }

    fn park(&mut self, path: &Path, lanes: Term, is_firm: bool) -> Control {
        let mask = self.awaited_lanes(lanes, is_firm);
        if is_firm {
            match self.executor.setting.mode {
                // A compiler adds and drops these as it sees fit, so long as they end.
                Mode::Validation if self.executor.setting.is_source => {}
                Mode::Validation => self.require_no_one_elsewhere(path, mask),
                Mode::Kernels | Mode::Listings => {
                    self.event(path, Request::new(Kind::Meeting, vec![mask]));
                }
            }
        }
        Control::Wait(mask)
    }

    /// The mask of a wait, as far as this thread can rely on it to bring lanes together.
    fn awaited_lanes(&mut self, lanes: Term, is_firm: bool) -> Term {
        if self.behaviour.terms.node(lanes) == Node::Input(Input::Live) {
            return self.executor.world.all_lanes();
        }
        let mask = self.value(lanes);
        let executor = &mut *self.executor;
        let may_be_given_up = !is_firm && executor.may_give_up(&self.state.strand);
        if may_be_given_up || executor.spans_rounds(&self.state.strand, mask) {
            return executor.world.havoc(MASK_BITS);
        }
        mask
    }

    fn order(&mut self, path: &Path, order: &Order, operand: Term) {
        let operand = self.value(operand);
        let has_copies = self.executor.setting.flow.copies;
        let request = match order {
            Order::Fence(name) => {
                let bits = self.executor.world.as_constant(operand);
                let reach = bits.map_or(Reach::Unclear, Reach::from_bits);
                Request::new(Kind::Fence(name.clone()), Vec::new()).reaching(reach)
            }
            Order::Signal(name) => Request::new(Kind::Signal(name.clone()), vec![operand]),
            Order::Asynchronous => {
                self.executor.run.assume(IN_FLIGHT);
                Request::new(Kind::Copy, vec![self.location(Space::Shared, operand)])
            }
            Order::Commit if has_copies => Request::new(Kind::Commit, Vec::new()),
            Order::Await if has_copies => Request::new(Kind::Await, vec![operand]),
            // There is nothing to wait for.
            Order::Commit | Order::Await => return,
            // These are marks on the instruction's accesses, which act on them.
            Order::Coherent | Order::Unchanging | Order::Remark(_) => return,
            Order::Background => unreachable!("the flow has made it an obstacle"),
        };
        self.event(path, request);
    }

    /// Sets an effect's outcome, which is zero where the effect does not happen.
    pub fn produce(&mut self, effect: usize, when: Term, value: Term) {
        let world = &mut *self.executor.world;
        let width = world.width(value);
        let zero = world.constant(0, width);
        let outcome = world.select(when, value, zero);
        self.outcomes.insert(effect, outcome);
    }

    /// Applies what was deferred, and gives the states that go on.
    fn finish(mut self, guard: Term, deferred: Deferred) -> Vec<State> {
        for write in deferred.writes {
            self.write(write.register, write.value, &write.path);
        }
        let executor = self.executor;
        let following = self.state.index + 1;
        let mut ways = vec![Way {
            next: Next::Instruction(following),
            state: self.state,
        }];
        for (when, control) in &deferred.controls {
            let branch = |way| executor.branch(way, *when, control);
            ways = ways.into_iter().flat_map(branch).collect();
        }

        // A listing may as well end with a plain exit as without.
        let exit_is_idle = executor.setting.is_listing()
            && following == executor.setting.flow.end()
            && executor.world.is_constant(guard, true);
        let mut going_on = Vec::new();
        for Way { next, state } in ways {
            let index = match next {
                Next::Instruction(index) => index,
                Next::End(Ending::Exited) if exit_is_idle => following,
                Next::End(ending) => {
                    executor.end(ending, state);
                    continue;
                }
            };
            going_on.push(State { index, ..state });
        }
        going_on
    }
}
