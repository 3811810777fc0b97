//! The leader's part in a loop that is proved by induction.

use sassure_lang::ir::Term;

use super::history;
use crate::execute::event::{Kind, Request};
use crate::execute::executor::{Executor, Halt, Loops};
use crate::execute::guesses::Invariant;
use crate::execute::product::{Class, Marks, Product, TypicalRound};
use crate::execute::state::State;
use crate::reason::Reason;
use crate::setup::mode::Mode;
use crate::terms::rewrite;
use crate::terms::world::{Unknown, World};

/// The width of the number of rounds. Within 64 bits, it leaves room for the follower's multiples.
const ROUND_BITS: u32 = 56;
const FEW_ROUNDS: &str = "no loop goes round 2^56 times";

impl Executor<'_> {
    pub fn lead_loop(&mut self, number: usize, entry: State) -> Result<(), Halt> {
        let mut invariant = self.guesses.invariant(number).clone();
        let changes = invariant.rounds.entry(self.own_loop(number)).or_default();
        let shape = self.probe(number, &entry, changes)?;
        let changes = changes.clone();
        invariant.is_staggered |= entry.strand.is_staggered() || !changes.forks.is_empty();
        invariant.spaces.extend(&shape.spaces);
        *self.guesses.invariant(number) = invariant.clone();
        self.run.assume(FEW_ROUNDS);

        let spaces: Vec<_> = invariant.spaces.iter().copied().collect();
        let enter = self.run.events.len();
        self.add_loop_event(&entry, Kind::Enter(spaces.clone()));
        let position = self.run.cut_points.len();
        let mut round = TypicalRound {
            marks: Marks::now(self.world),
            count: unknown(
                self.world,
                &invariant,
                Unknown::Rounds(enter),
                ROUND_BITS,
                true,
            ),
            in_round: self.world.per_lane(Unknown::InRound(enter), 1),
            again: self.world.boolean(false),
        };

        let members = shape.variables.iter().map(|variable| variable.member);
        let entries: Vec<Term> = members
            .map(|member| self.member_value(&entry, member))
            .collect();
        let counts = counts(self.world, round, 1);
        let mut draft = self.draft(&shape, &invariant, &entry, &entries, counts);
        let mut classes: Vec<Class> = Vec::new();
        for &(member, value) in &draft.others {
            let label = invariant.labels.get(&member).copied().unwrap_or(0);
            match self.class_of(&classes, &entry, label, value) {
                Some(class) => classes[class].members.push(member),
                None => classes.push(Class {
                    label,
                    entry: value,
                    value,
                    members: vec![member],
                    outcomes: Vec::new(),
                }),
            }
        }
        for (nth, class) in classes.iter_mut().enumerate() {
            let mut members = class.members.iter();
            let is_uniform = members.any(|member| !changes.varying.contains(&member.register));
            let carried = Unknown::Carried {
                in_loop: enter,
                class: nth,
            };
            let width = self.world.width(class.entry);
            class.value = unknown(self.world, &invariant, carried, width, is_uniform);
            self.world.origins.insert(class.value, class.entry);
            draft
                .values
                .extend(class.members.iter().map(|&member| (member, class.value)));
        }

        let part = self.start_round(entry, draft, &changes, [number, number, enter], (round, 1));
        self.assume_stated(&part)?;
        self.assume_small_counters(&shape, &part.start);
        let mut again = self.round(number, vec![part.start.clone()])?;
        if again.len() > 1 {
            let place = self.setting.place(part.start.index);
            return Err(Halt::Failed(Reason::GrowingStack { place }));
        }
        if let Some(again) = again.pop() {
            self.end_round(&part, &again)?;
            for class in &mut classes {
                self.sort_out(
                    &part,
                    &again,
                    (class.label, &class.members),
                    &mut class.outcomes,
                );
            }
            self.add_loop_event(&again, Kind::Again(enter, spaces));
            round.again = again.path.term(self.world);
            let paths = [&part.start.path, &again.path];
            let bounds_orders =
                self.setting.mode != Mode::Validation || self.plan.loops == Loops::SmallCounters;
            for fact in history::facts(self.world, bounds_orders, round, paths) {
                self.oracle
                    .assume_with_remedy(self.world, fact, Some(round.count));
                self.run.loop_facts.push(fact);
            }
        }

        self.run.typical_rounds.push(round);
        let product = Product {
            number,
            shape,
            entries,
            position,
            round,
            classes,
        };
        self.run.products.insert(enter, product);
        Ok(())
    }

    fn add_loop_event(&mut self, state: &State, kind: Kind) {
        let event = self.describe(state, &state.path, Request::new(kind, Vec::new()));
        self.run.events.push(event);
    }
}

/// How many rounds of its own a program has run before the typical round, and after it.
pub fn counts(world: &mut World, round: TypicalRound, rounds: u32) -> [Term; 2] {
    let count = world.resize(round.count, 64);
    let factor = world.constant(rounds.into(), 64);
    let now = rewrite::binary(world, sassure_lang::ir::BinaryOp::Multiply, count, factor);
    [now, rewrite::plus(world, now, rounds.into())]
}

/// Lanes that may be in different rounds agree on nothing.
fn unknown(
    world: &mut World,
    invariant: &Invariant,
    name: Unknown,
    width: u32,
    is_uniform: bool,
) -> Term {
    if is_uniform && !invariant.is_staggered {
        world.per_warp(name, width)
    } else {
        world.per_lane(name, width)
    }
}
