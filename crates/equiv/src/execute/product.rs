//! What the leader's run tells the follower's of a loop that they are to go round together.

use std::collections::BTreeSet;

use sassure_lang::ir::{Space, Term};

use super::guesses::Member;
use crate::terms::world::{Unknown, World};

pub struct Product {
    /// The leader's number for the loop.
    pub number: usize,
    pub shape: Shape,
    /// The value of each of the shape's variables on entry.
    pub entries: Vec<Term>,
    /// How many cut points the leader had by then.
    pub position: usize,
    pub round: TypicalRound,
    pub classes: Vec<Class>,
}

/// The one round of a loop that stands for all.
#[derive(Clone, Copy)]
pub struct TypicalRound {
    /// How many of the leader's rounds came before it.
    pub count: Term,
    /// True if a lane takes part in it.
    pub in_round: Term,
    /// When a lane goes round again after it.
    pub again: Term,
    pub marks: Marks,
}

/// How many unknowns and terms the world had at some time.
#[derive(Clone, Copy)]
pub struct Marks {
    unknowns: usize,
    terms: usize,
}

/// Loop variables that are equal at the start of each round.
pub struct Class {
    pub label: usize,
    pub entry: Term,
    pub value: Term,
    pub members: Vec<Member>,
    /// What its members are after the round, with the label of those that have each value.
    pub outcomes: Vec<(Term, usize)>,
}

/// What one round of a loop seems to do, as a function of its variables. It is only a guess.
#[derive(Default)]
pub struct Shape {
    pub variables: Vec<Variable>,
    pub counters: Vec<Counter>,
    /// The variables that a round works out anew from the counters, as a load for the next round is.
    pub derived: Vec<usize>,
    /// The values that a round computes, and that another program's round may compute too.
    pub values: Vec<Term>,
    /// Those of them that it stores or hands on.
    pub results: Vec<Term>,
    pub spaces: BTreeSet<Space>,
    /// When it goes round again.
    pub again: Option<Term>,
}

/// A word of a register that one round writes and a later one may read.
pub struct Variable {
    pub member: Member,
    /// What stands for it in the shape's terms.
    pub unknown: Term,
    pub next: Term,
}

/// A number that each round adds the same step to.
pub struct Counter {
    /// The variables that hold it, the lowest word first.
    pub words: Vec<usize>,
    pub step: Term,
}

impl Marks {
    pub fn now(world: &World) -> Marks {
        Marks {
            unknowns: world.unknown_count(),
            terms: world.len(),
        }
    }

    /// True if the term depends on nothing that has come to be since the marks, but for `allowed`.
    pub fn is_closed(self, world: &World, term: Term, allowed: &[Term]) -> bool {
        world.cone([term]).into_iter().all(|part| {
            let Some(application) = world.application(part) else {
                return !world.is_crossing(part) || part.index() < self.terms;
            };
            let is_fixed = !matches!(
                world.unknown(application.number),
                Unknown::Havoc(_)
                    | Unknown::Left(..)
                    | Unknown::Tally(_)
                    | Unknown::Carried { .. }
                    | Unknown::InRound(_)
                    | Unknown::Rounds(_)
            );
            is_fixed || application.number < self.unknowns || allowed.contains(&part)
        })
    }
}
