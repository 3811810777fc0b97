//! The follower's part in the leader's loops. At each visit to its header, a state either joins one
//! of those, or has done what makes one round of it, or just goes round.

use std::collections::BTreeMap;

use sassure_lang::ir::Term;

use super::lead::counts;
use super::probe::havoc;
use super::typical::Part;
use super::unroll::Unrolling;
use crate::execute::event::{Kind, Request};
use crate::execute::executor::{Executor, Halt, Role};
use crate::execute::guesses::{Changes, Member};
use crate::execute::product::{Class, Product, Shape};
use crate::execute::run::Run;
use crate::execute::state::State;
use crate::reason::{Obstacle, Reason};
use crate::terms::path::Path;
use crate::terms::rewrite;

/// Outside the leader's loops, a loop goes round on a new condition at most this often.
const MAX_LOOSE_ROUNDS: u32 = 20;

/// One loop of the follower's, while states are in it.
struct Following<'a> {
    number: usize,
    leader: &'a Run,
    /// Once it has been needed, with what its probe has found to change.
    shape: Option<(Shape, Changes)>,
    visits: Vec<Visit>,
    /// By the leader's event, the states that enter there, and how many rounds make one.
    entering: BTreeMap<usize, (Vec<State>, u32)>,
    joined: Vec<Joined>,
}

/// A state at the header.
struct Visit {
    state: State,
    /// If it is in a typical round, which of `joined` that is, and how many rounds it has done.
    lap: Option<(usize, u32)>,
    unrolling: Unrolling,
    /// From a typical round on, how many it may do: enough for that and for a remainder.
    spare_rounds: Option<u32>,
}

/// One of the leader's loops that the follower has entered.
struct Joined {
    enter: usize,
    part: Part,
    /// The follower's members of each of the leader's classes, and then its own classes.
    classes: Vec<Class>,
}

impl<'a> Executor<'a> {
    pub fn follow_loop(&mut self, number: usize, state: State) -> Result<(), Halt> {
        let Role::Follower(guide) = &self.role else {
            unreachable!("only the follower follows");
        };
        let mut following = Following {
            number,
            leader: guide.leader,
            shape: None,
            visits: vec![Visit {
                state,
                lap: None,
                unrolling: Unrolling::default(),
                spare_rounds: None,
            }],
            entering: BTreeMap::new(),
            joined: Vec::new(),
        };
        loop {
            while let Some(visit) = following.visits.pop() {
                self.visit(&mut following, visit)?;
            }
            let Some((enter, (states, rounds))) = following.entering.pop_first() else {
                return Ok(());
            };
            for state in self.merged_by_stack(states) {
                self.join(&mut following, state, enter, rounds)?;
            }
        }
    }

    fn visit(&mut self, following: &mut Following<'a>, mut visit: Visit) -> Result<(), Halt> {
        let is_in_lap =
            |&(joined, done): &(usize, u32)| done < following.joined[joined].part.rounds;
        let lap = visit.lap.filter(is_in_lap);
        let mut next_loop = None;
        let count_before = visit.unrolling.count;
        if lap.is_none() {
            let Some(state) = self.part_ways(following, visit.state, visit.lap, &mut next_loop)?
            else {
                return Ok(());
            };
            visit.state = state;
            visit.unrolling.start_round(&visit.state.path);
        }

        let state = visit.state;
        if visit.unrolling.count > MAX_LOOSE_ROUNDS
            || visit.spare_rounds == Some(0)
            || self.is_too_long()
        {
            // The leader's loop may be one that ends soon, and that this one has no part in.
            // But one that surely goes on, long after the leader's has ended, has wrapped round.
            let has_wrapped =
                visit.spare_rounds == Some(0) && visit.unrolling.count == count_before;
            if let Some(number) = next_loop.filter(|_| self.guesses.changes == 0 && !has_wrapped) {
                self.guesses.unrolled.insert(number);
                self.guesses.start_again();
            }
            let place = self.setting.place(state.index);
            return Err(Halt::Failed(Reason::NoPartner { place }));
        }
        if let Some((shape, _)) = &following.shape {
            self.assume_small_counters(shape, &state);
        }
        let has_others =
            usize::from(!following.visits.is_empty() || !following.entering.is_empty());
        self.loops_with_states_aside += has_others;
        let again = self.round(following.number, vec![state])?;
        self.loops_with_states_aside -= has_others;
        for state in again {
            following.visits.push(Visit {
                state,
                lap: lap.map(|(joined, done)| (joined, done + 1)),
                unrolling: visit.unrolling.clone(),
                spare_rounds: visit.spare_rounds.map(|spare| spare - 1),
            });
        }
        Ok(())
    }

    /// Takes off the parts of a state that go round again with the leader, or that enter one of its
    /// loops, and gives the rest. `next_loop` gets a loop that the leader has yet to enter.
    fn part_ways(
        &mut self,
        following: &mut Following<'a>,
        state: State,
        lap: Option<(usize, u32)>,
        next_loop: &mut Option<usize>,
    ) -> Result<Option<State>, Halt> {
        let Role::Follower(guide) = &self.role else {
            unreachable!("only the follower follows");
        };
        let any_loop = Kind::Enter(Vec::new());
        let upcoming = guide.upcoming(
            self.world,
            self.oracle,
            &state.path,
            &any_loop,
            |_, _, _, _| false,
        );
        let mut rest = Some(state.clone());
        for (event, path) in upcoming.events {
            match following.leader.events[event].request.kind {
                Kind::Again(enter, _)
                    if let Some((joined, _)) = lap
                        && following.joined[joined].enter == enter =>
                {
                    if let Some(again) = self.split_off(following.number, &mut rest, &path) {
                        self.go_round_again(&mut following.joined[joined], again, event)?;
                    }
                }
                Kind::Enter(_) => {
                    let product = &following.leader.products[&event];
                    next_loop.get_or_insert(product.number);
                    if following.shape.is_none() {
                        let mut changes = Changes::default();
                        let shape = self.probe(following.number, &state, &mut changes)?;
                        following.shape = Some((shape, changes));
                    }
                    let (shape, _) = following.shape.as_ref().expect("it has been probed");
                    for (path, rounds) in self.alignments(shape, &state, &path, product) {
                        let entering = following
                            .entering
                            .entry(event)
                            .or_insert((Vec::new(), rounds));
                        entering
                            .0
                            .extend(self.split_off(following.number, &mut rest, &path));
                    }
                }
                _ => {}
            }
        }
        Ok(rest)
    }

    /// Takes the part that is on `path` from the state.
    fn split_off(&mut self, number: usize, rest: &mut Option<State>, path: &Path) -> Option<State> {
        let mut state = rest.take()?;
        // Only the conditions that do not follow from the state's own are added.
        let mut narrow = state.path.clone();
        let mut conditions = Vec::new();
        for literal in path.literals() {
            let condition = literal.term(self.world);
            match self.oracle.decides(self.world, &narrow, condition) {
                Some(true) => {}
                None if let Some(narrower) = narrow.with(self.world, condition, true) => {
                    narrow = narrower;
                    conditions.push(condition);
                }
                _ => {
                    *rest = Some(state);
                    return None;
                }
            }
        }
        let is_on_it = self.world.all(conditions);
        let Some(others) = self
            .oracle
            .narrowed(self.world, &state.path, is_on_it, false)
        else {
            return Some(state);
        };

        // Lanes that are together in this program may be in different loops of the leader's.
        if self.world.varies(is_on_it) {
            if self
                .setting
                .flow
                .body(self.setting.program, number)
                .crosses_lanes
            {
                self.obstacle(&state.path, state.index, Obstacle::PartedLanes);
                return None;
            }
            if !self.setting.is_source {
                state.strand.stagger(state.node);
            }
        }
        *rest = Some(State {
            path: others,
            ..state.clone()
        });
        Some(State {
            path: narrow,
            ..state
        })
    }

    /// Enters the leader's loop, and queues the state at the start of its typical round.
    fn join(
        &mut self,
        following: &mut Following<'a>,
        entry: State,
        enter: usize,
        rounds: u32,
    ) -> Result<(), Halt> {
        let product = &following.leader.products[&enter];
        let (shape, probed) = following.shape.as_ref().expect("it has been probed");
        let own_loop = self.own_loop(following.number);
        let invariant = self.guesses.invariant(product.number);
        let changes = invariant.rounds.entry(own_loop).or_default();
        changes.registers.extend(&probed.registers);
        changes.varying.extend(&probed.varying);
        if invariant.is_staggered {
            changes.forks.extend(&probed.forks);
        }
        let changes = changes.clone();
        let has_new_spaces = !shape.spaces.is_subset(&invariant.spaces);
        invariant.spaces.extend(&shape.spaces);
        let invariant = invariant.clone();
        if has_new_spaces {
            self.guesses.start_again();
        }

        let kind = following.leader.events[enter].request.kind.clone();
        let event = self.describe(&entry, &entry.path, Request::new(kind, Vec::new()));
        self.pair_with(event, enter);
        let members = shape.variables.iter().map(|variable| variable.member);
        let entries: Vec<Term> = members
            .map(|member| self.entry_value(&entry, member, product))
            .collect();
        let counts = counts(self.world, product.round, rounds);
        let mut draft = self.draft(shape, &invariant, &entry, &entries, counts);

        let copy = |class: &Class| Class {
            members: Vec::new(),
            outcomes: class.outcomes.clone(),
            ..*class
        };
        let mut classes: Vec<Class> = product.classes.iter().map(copy).collect();
        for &(member, value) in &draft.others {
            let label = invariant.labels.get(&member).copied().unwrap_or(0);
            let class = self
                .class_of(&classes, &entry, label, value)
                .unwrap_or_else(|| {
                    let is_uniform = !invariant.is_staggered
                        && !changes.varying.contains(&member.register)
                        && !self.world.varies(value);
                    let unknown = havoc(self.world, member.width, is_uniform);
                    self.world.origins.insert(unknown, value);
                    classes.push(Class {
                        label,
                        entry: value,
                        value: unknown,
                        members: Vec::new(),
                        outcomes: Vec::new(),
                    });
                    classes.len() - 1
                });
            classes[class].members.push(member);
            draft.values.insert(member, classes[class].value);
        }

        let numbers = [following.number, product.number, enter];
        let part = self.start_round(entry, draft, &changes, numbers, (product.round, rounds));
        self.assume_stated(&part)?;
        following.visits.push(Visit {
            state: part.start.clone(),
            lap: Some((following.joined.len(), 0)),
            unrolling: Unrolling::default(),
            spare_rounds: Some(3 * rounds + 2),
        });
        following.joined.push(Joined {
            enter,
            part,
            classes,
        });
        self.run.typical_rounds.push(product.round);
        Ok(())
    }

    /// A member's value on entry: in the leader's terms if it has it, or one that is a constant away.
    fn entry_value(&mut self, entry: &State, member: Member, product: &Product) -> Term {
        let value = self.member_value(entry, member);
        let value = self.share(&entry.path, value);
        let is_settled = self
            .matcher()
            .is_some_and(|matcher| matcher.is_settled(value));
        let witnesses = self.oracle.witnesses_on(self.world, &entry.path);
        let Some(&witness) = witnesses.first().filter(|_| !is_settled) else {
            return value;
        };
        for &theirs in &product.entries {
            if self.world.width(theirs) != member.width
                || self.world.distance(theirs, value).is_some()
            {
                continue;
            }
            let [from, to] =
                [theirs, value].map(|term| self.oracle.value(self.world, witness, term));
            let offset = to.wrapping_sub(from);
            let shifted = rewrite::plus(self.world, theirs, offset);
            let is_near = (offset as i32).unsigned_abs() < 1 << 16;
            if is_near
                && self
                    .oracle
                    .proves_equal(self.world, &entry.path, value, shifted)
            {
                return shifted;
            }
        }
        value
    }

    fn go_round_again(
        &mut self,
        joined: &mut Joined,
        again: State,
        event: usize,
    ) -> Result<(), Halt> {
        self.end_round(&joined.part, &again)?;
        let Role::Follower(guide) = &self.role else {
            unreachable!("only the follower follows");
        };
        let leader = guide.leader;
        let leaders_classes = leader.products[&joined.enter].classes.len();
        for (nth, class) in joined.classes.iter_mut().enumerate() {
            // What a class of the follower's own is after the round depends on the way that it took.
            if nth >= leaders_classes {
                class.outcomes.clear();
            }
            self.sort_out(
                &joined.part,
                &again,
                (class.label, &class.members),
                &mut class.outcomes,
            );
        }
        let kind = leader.events[event].request.kind.clone();
        let own = self.describe(&again, &again.path, Request::new(kind, Vec::new()));
        self.pair_with(own, event);
        Ok(())
    }
}
