//! The bits of a word that an assumed condition makes zero, as an alignment or a limit does.

use sassure_lang::ir::{BinaryOp, Term, mask};

use super::paths::Oracle;
use super::window::Window;
use crate::terms::path::Path;
use crate::terms::world::World;

const WORD_BITS: u32 = 32;
/// How many terms of a condition are searched for words.
const CONDITION_SIZE: usize = 60;

impl Oracle {
    /// Finds how many of the lowest and the highest bits are zero on the path, for each word that the
    /// condition is made of. The condition has been assumed there.
    pub fn learn_zeros(&mut self, world: &mut World, path: &Path, condition: Term) {
        for word in Window::below(world, condition, CONDITION_SIZE).edge {
            if world.width(word) != WORD_BITS
                || self.zeros_of(world, path, word) >> (WORD_BITS - 1) != 0
            {
                continue;
            }
            let mut is_zero = |bits: &u128| {
                let part = world.binary_constant(BinaryOp::And, word, *bits);
                let condition = world.equals(part, 0);
                self.decides(world, path, condition) == Some(true)
            };
            let lowest = (1..WORD_BITS).map(mask);
            let low = lowest.take_while(&mut is_zero).last().unwrap_or(0);
            let highest = (1..WORD_BITS)
                .rev()
                .map(|kept| mask(WORD_BITS) ^ mask(kept));
            let high = highest.take_while(&mut is_zero).last().unwrap_or(0);
            if low | high != 0 {
                self.zeros
                    .entry(word)
                    .or_default()
                    .push((path.clone(), low | high));
            }
        }
    }

    pub(super) fn zeros_of(&self, world: &World, path: &Path, term: Term) -> u128 {
        let known = self.zeros.get(&term).into_iter().flatten();
        let here = known.filter(|(on, _)| path.is_within(world, on));
        here.fold(0, |all, (_, bits)| all | bits)
    }
}
