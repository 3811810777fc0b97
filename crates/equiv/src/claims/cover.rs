//! Finds the first program's accesses that vouch for one of the second's: they are made whenever it
//! is, at a known distance from it.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Node, Term, mask, sign_extend};

use super::builder::Claims;
use crate::execute::access::Access;
use crate::execute::run::Run;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::World;

/// One access is split into at most this many cases, each by at most so many choices.
const MAX_CASES: usize = 12;
const MAX_CHOICES: usize = 3;

/// An access of the first program's that overlaps one of the second's.
pub struct Partner<'a> {
    pub access: &'a Access,
    /// How many bytes after the second's it starts.
    pub offset: i128,
}

impl Claims<'_> {
    /// True if it is proved that, whenever `wanted` is made, so is one of the accesses that overlaps
    /// it and that `serves`.
    pub fn is_covered(
        &mut self,
        wanted: &Access,
        accesses: &[Access],
        serves: impl Fn(&Partner) -> bool,
    ) -> bool {
        let width = self.world.width(wanted.location);
        let fits = |access: &Access, distance: u128| {
            let offset = sign_extend(distance & mask(width), width);
            let overlaps = (1 - i128::from(access.bytes)..wanted.bytes.into()).contains(&offset);
            overlaps && serves(&Partner { access, offset })
        };
        let mut accesses: Vec<&Access> = accesses
            .iter()
            .filter(|access| access.space == wanted.space)
            .collect();
        let mut whens = Vec::new();
        for &access in &accesses {
            let distance = self.world.distance(wanted.location, access.location);
            if distance.is_some_and(|distance| fits(access, distance)) {
                whens.push(access.path.given(self.world, &wanted.path));
            }
        }

        // Which round of a loop has the partner may depend on the way that the other program took.
        let mut is_made = self.world.any(whens);
        // Other loops may go over the same addresses, but that is hard to prove.
        let own = self.world.age(wanted.location).most;
        accesses.sort_by_cached_key(|access| self.world.age(access.location).most.abs_diff(own));
        let mut rest = wanted.path.clone();
        for _ in 0..MAX_CASES {
            let Some(narrower) = self.oracle.narrowed(self.world, &rest, is_made, false) else {
                return true;
            };
            rest = narrower;
            let Some(case) = self.partner_in_a_case(wanted, &rest, &accesses, fits) else {
                return false;
            };
            is_made = case.given(self.world, &rest);
        }
        false
    }

    /// A part of `path` on which one access is proved to be made at a distance that `fits`.
    fn partner_in_a_case(
        &mut self,
        wanted: &Access,
        path: &Path,
        accesses: &[&Access],
        fits: impl Fn(&Access, u128) -> bool,
    ) -> Option<Path> {
        let &witness = self.oracle.witnesses_on(self.world, path).first()?;
        let here = self.oracle.value(self.world, witness, wanted.location);
        let (access, distance) = accesses.iter().find_map(|&access| {
            let witness = self.oracle.witness(witness);
            let distance = witness
                .value(self.world, access.location)
                .wrapping_sub(here);
            (fits(access, distance) && witness.is_on(self.world, &access.path))
                .then_some((access, distance))
        })?;
        let location = rewrite::plus(self.world, wanted.location, distance);
        let mut case = path.and(self.world, &access.path)?;
        // The second's address may be one of several, of which the witness takes one.
        for test in choices_in(self.world, location) {
            if self
                .oracle
                .seem_equal(self.world, &case, location, access.location)
                && self
                    .oracle
                    .proves_equal(self.world, &case, location, access.location)
            {
                return Some(case);
            }
            let holds = self.oracle.value(self.world, witness, test) != 0;
            case = case.with(self.world, test, holds)?;
        }
        let is_there = self
            .oracle
            .proves_equal(self.world, &case, location, access.location);
        is_there.then_some(case)
    }
}

/// The tests of the last few choices that an address is made from, the latest first.
fn choices_in(world: &World, address: Term) -> Vec<Term> {
    let mut tests = Vec::new();
    for part in world.cone([address]).into_iter().rev() {
        if let Node::Select(test, ..) = world.node(part)
            && world.width(part) > 1
            && !tests.contains(&test)
        {
            tests.push(test);
        }
    }
    tests.truncate(MAX_CHOICES);
    tests
}

/// The accesses that the run makes in the first round of a loop, and in the one after the typical
/// round, as far as they are functions of the number of rounds. The other program may have moved a
/// load out of the loop, or into the round before.
pub fn accesses_of_other_rounds(world: &mut World, run: &Run) -> Vec<Access> {
    let mut found: Vec<Access> = Vec::new();
    for round in run.typical_rounds.iter().rev() {
        let count_width = world.width(round.count);
        let first = [
            (round.count, world.constant(0, count_width)),
            (round.in_round, world.boolean(true)),
        ];
        let next = [(round.count, rewrite::plus(world, round.count, 1))];
        let mut instances = Vec::new();
        for access in run.accesses.iter().chain(&found) {
            let is_closed = |term| {
                round
                    .marks
                    .is_closed(world, term, &[round.count, round.in_round])
            };
            if access.path.decides(world, round.in_round) != Some(true)
                || ![access.when, access.address, access.location]
                    .into_iter()
                    .all(is_closed)
            {
                continue;
            }
            let always = world.boolean(true);
            instances.extend(instance(world, access, &first, always));
            instances.extend(instance(world, access, &next, round.again));
        }
        found.extend(instances);
    }
    found
}

/// The access with these values for unknowns, where `condition` holds too.
fn instance(
    world: &mut World,
    access: &Access,
    values: &[(Term, Term)],
    condition: Term,
) -> Option<Access> {
    let mut known: FxHashMap<Term, Term> = values.iter().copied().collect();
    let [when, address, location] = [access.when, access.address, access.location]
        .map(|term| rewrite::substitute(world, term, &mut known));
    let when = world.and(condition, when);
    Some(Access {
        path: Path::default().with(world, when, true)?,
        when,
        address,
        location,
        ..access.clone()
    })
}
