//! What is true of every ballot. To the solver one is a variable, so it has to be told.

use sassure_lang::ir::{BinaryOp, Node, Term};

use super::paths::Oracle;
use crate::terms::rewrite::nested_ballots;
use crate::terms::world::World;

/// A ballot is related to at most this many earlier ones, the latest.
const MAX_RELATED: usize = 8;

impl Oracle {
    /// States that the ballot has this lane's own vote, and which other ballots it lies within.
    pub fn add_ballot(&mut self, world: &mut World, lanes: Term) {
        let Node::Ballot(test) = world.node(lanes) else {
            return;
        };
        if !self.is_active() || self.ballots.contains(&lanes) {
            return;
        }
        let lane = world.lane;
        let shifted = world.binary(BinaryOp::ShiftRight, lanes, lane);
        let own = world.slice(shifted, 0, 1);
        let has_own_vote = world.equal(own, test);
        self.assume_of_ballots(world, has_own_vote, &[lanes]);

        let earlier = self.ballots.iter().rev();
        let nested = earlier.filter_map(|&other| nested_ballots(world, lanes, other));
        for [narrow, wide] in nested.take(MAX_RELATED).collect::<Vec<_>>() {
            let both = world.and(narrow, wide);
            let lies_within = world.equal(both, narrow);
            self.assume_of_ballots(world, lies_within, &[narrow, wide]);
        }
        self.ballots.push(lanes);
    }
}
