//! One verification condition, and the whole set of them.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{Space, Term};

use crate::reason::Reason;
use crate::terms::unfold::unfolded;
use crate::terms::world::World;

/// All that has to hold for two runs to agree.
pub struct Problem {
    pub claims: Vec<Claim>,
    /// What is assumed of every run.
    pub context: Term,
    /// True if both runs are followed to their ends, from a start that the user allows.
    pub is_followed: Term,
    /// Values that both programs are likely to compute.
    pub cut_points: FxHashSet<Term>,
    pub addresses: Vec<Term>,
    /// True if other threads may have a part in a result.
    pub has_events: bool,
    /// True if the leader may pass the bound on a loop.
    pub is_bounded: bool,
    /// True if some loop has one round that stands for all.
    pub has_typical_rounds: bool,
    pub assumptions: BTreeSet<String>,
}

/// If `when` holds, `left` and `right` are equal, except in the `open` bits.
#[derive(Clone)]
pub struct Claim {
    pub subject: Subject,
    /// The instructions that a failure is laid to, besides any that the subject names.
    pub places: Vec<String>,
    pub when: Term,
    pub left: Term,
    pub right: Term,
    pub open: Term,
}

/// What a claim is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Register(String),
    /// Memory at the end, at the word with this index.
    Memory(Space, Term),
    Ending,
    /// Something that holds on the way, in words.
    Interim(String),
    /// That what is not modelled has its like in the other program, in words.
    Unpaired(String),
    /// That the run never gets to what cannot be followed.
    Obstacle(Reason),
    /// That no loop passes the bound.
    Bound,
}

impl Problem {
    /// Writes out each choice between floats, so that a model of a claim can be replayed.
    pub fn unfold_extrema(&mut self, world: &mut World) {
        world.folds_extrema = false;
        let done = &mut FxHashMap::default();
        let mut terms = vec![&mut self.context, &mut self.is_followed];
        terms.extend(&mut self.addresses);
        for claim in &mut self.claims {
            terms.extend([
                &mut claim.when,
                &mut claim.left,
                &mut claim.right,
                &mut claim.open,
            ]);
            if let Subject::Memory(_, word) = &mut claim.subject {
                terms.push(word);
            }
        }
        for term in terms {
            *term = unfolded(world, *term, &|_| true, done);
        }
        let points = self.cut_points.iter();
        self.cut_points = points
            .map(|point| *done.get(point).unwrap_or(point))
            .collect();
    }

    pub fn roots(&self) -> impl Iterator<Item = Term> {
        let of_claims = self.claims.iter().flat_map(Claim::roots);
        of_claims.chain([self.context, self.is_followed])
    }
}

impl Claim {
    pub fn roots(&self) -> [Term; 4] {
        [self.when, self.left, self.right, self.open]
    }

    /// The condition that the two sides differ, whether or not `when` holds.
    pub fn differs(&self, world: &mut World) -> Term {
        let fixed = world.not(self.open);
        let left = world.and(self.left, fixed);
        let right = world.and(self.right, fixed);
        world.differ(left, right)
    }

    /// True if its failure could show as a difference between two runs.
    pub fn can_be_shown(&self) -> bool {
        !matches!(self.subject, Subject::Obstacle(_) | Subject::Bound)
    }
}

impl Subject {
    /// Words that follow "it is not proved".
    pub fn describe(&self) -> String {
        match self {
            Subject::Register(name) => format!("that they agree on {name}"),
            Subject::Memory(space, _) => format!("that they agree on {} memory", space.name()),
            Subject::Ending => "that they end in the same way".to_owned(),
            Subject::Interim(claim) | Subject::Unpaired(claim) => format!("that {claim}"),
            Subject::Obstacle(_) | Subject::Bound => "that the runs can be followed".to_owned(),
        }
    }
}
