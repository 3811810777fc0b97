//! Finds witnesses without the solver, by changing what a witness gives a few unknowns.

use fastrand::Rng;
use sassure_lang::ir::{Term, mask};

use super::paths::Oracle;
use super::window::Window;
use super::witness::{Abstraction, Witness};
use crate::terms::extremum;
use crate::terms::path::Path;
use crate::terms::values::draw;
use crate::terms::world::World;

const TRIES: usize = 12;
/// How many terms are searched for unknowns, below each that the two values share.
const SEARCH_SIZE: usize = 30;
/// A condition with more terms takes too long to try.
const MAX_SIZE: usize = 300;
const LONG_CHAIN: usize = 16;
/// A step of a multiple of this keeps an address or a stride aligned.
const STEP: u128 = 32;

impl Oracle {
    /// True if it finds a witness on the path in which the two differ, which is then kept.
    pub(super) fn tells_apart(
        &mut self,
        world: &mut World,
        path: &Path,
        window: &Window,
        [a, b]: [Term; 2],
    ) -> bool {
        let mut near: Vec<Term> = window.terms().collect();
        for &shared in window.edge.iter().take(SEARCH_SIZE) {
            near.extend(Window::below(world, shared, SEARCH_SIZE).edge);
        }
        let unknowns = unknowns_among(world, near);
        let witnesses = self.witnesses_on(world, path);
        if unknowns.is_empty() || witnesses.is_empty() {
            return false;
        }

        let rng = &mut Rng::with_seed(a.index() as u64);
        (0..TRIES).any(|nth| {
            let base = self.witness(witnesses[nth % witnesses.len()]);
            let mut changed = mutated(world, base, &unknowns, rng);
            changed.value(world, a) != changed.value(world, b) && self.keeps(world, path, changed)
        })
    }

    /// True if the two have long chains of float arithmetic, and are equal only by what that gives.
    /// Which of many results is the least, for one, is hard to change through the unknowns.
    pub(super) fn differ_in_chains(
        &mut self,
        world: &mut World,
        path: &Path,
        window: &Window,
        pair: [Term; 2],
    ) -> bool {
        let floats = window
            .inside
            .iter()
            .filter(|&&term| world.node(term).is_float_arithmetic());
        // The last step of a lemma may need the identities of floats.
        floats.count() >= LONG_CHAIN
            && self.patience == 1
            && (0..TRIES as u64)
                .any(|seed| self.differ_under(world, path, Abstraction::Arithmetic(seed), pair))
    }

    /// True if the two differ on the path once these operations are other functions.
    pub(super) fn differ_under(
        &mut self,
        world: &mut World,
        path: &Path,
        abstraction: Abstraction,
        [a, b]: [Term; 2],
    ) -> bool {
        let witnesses = self.witnesses_on(world, path);
        witnesses.iter().rev().take(2).any(|&number| {
            let mut witness = self.witness(number).abstracted(abstraction);
            witness.value(world, a) != witness.value(world, b) && witness.is_on(world, path)
        })
    }

    /// True if it finds a witness on the path, which is then kept. `base` is on it but for the `unmet`
    /// conditions. This is for tests of floats, since the solver does not know their arithmetic.
    pub(super) fn reaches_by_chance(
        &mut self,
        world: &World,
        path: &Path,
        base: &Witness,
        unmet: &[Term],
    ) -> bool {
        let is_unknown = |term| world.application(term).is_some() || world.is_crossing(term);
        let window = Window::down_to(world, unmet, is_unknown);
        let has_floats = window
            .inside
            .iter()
            .any(|&term| world.node(term).is_float_arithmetic());
        let unknowns = unknowns_among(world, window.edge);
        if !has_floats || unknowns.is_empty() || window.inside.len() > MAX_SIZE {
            return false;
        }
        let base = &mut base.with([]);
        let rng = &mut Rng::with_seed(world.len() as u64);
        (0..TRIES).any(|_| self.keeps(world, path, mutated(world, base, &unknowns, rng)))
    }
}

fn unknowns_among(world: &World, mut terms: Vec<Term>) -> Vec<Term> {
    terms.retain(|&term| {
        world.application(term).is_some()
            && world.width(term) >= 8
            && !extremum::is_folded(world, term)
    });
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// A copy with other values for some of the unknowns.
fn mutated(world: &World, base: &mut Witness, unknowns: &[Term], rng: &mut Rng) -> Witness {
    let mut changes = Vec::new();
    let rarity = rng.usize(1..=unknowns.len());
    for &unknown in unknowns {
        let width = world.width(unknown);
        let value = match rng.usize(..3 * rarity) {
            0 => draw(rng, width, &[]),
            1 => base
                .value(world, unknown)
                .wrapping_add(STEP * rng.u128(1..8)),
            2 => extreme(rng, width),
            _ => continue,
        };
        changes.push((unknown, value & mask(width)));
    }
    base.with_model(world, &changes, false)
}

/// A number that is likely to be the greatest or the least of any, as a float or as an integer.
fn extreme(rng: &mut Rng, width: u32) -> u128 {
    let top = [0x78, 0xf8, 0x80, 0x00][rng.usize(..4)];
    top << (width - 8) | rng.u128(..) & mask(width - 8)
}
