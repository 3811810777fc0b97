//! Which lanes surely run together, and which may run at the same time: happens-before over the
//! forks of a warp.
//!
//! A branch on a condition that lanes may disagree about forks the warp. Its two sides run in any
//! order, and stay apart even on the same instruction, until all their lanes wait for each other.

use std::collections::{BTreeMap, BTreeSet};

/// A branch in the code. One instruction may have several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    pub node: usize,
    pub nth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fork {
    /// One run of a branch, at this step.
    Once(Branch, usize),
    /// Every run of a branch by which some lanes leave a loop while others go round.
    LoopExit(Branch),
    /// The lanes that start a round of this loop are already apart.
    Rounds(usize),
}

impl Fork {
    fn unseen_exit(header: usize) -> Fork {
        Fork::LoopExit(Branch {
            node: header,
            nth: usize::MAX,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Taken,
    Passed,
    /// Lanes of both sides are here, in separate groups.
    Both,
}

/// The forks that a state's lanes have gone through, and that no wait has undone.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strand(BTreeMap<Fork, Side>);

impl Strand {
    /// True if no other live lane of the warp is anywhere else.
    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    /// True if its lanes may run in several groups.
    pub fn is_apart(&self) -> bool {
        self.0.values().any(|&side| side == Side::Both)
    }

    /// True if the two may run in either order. One that is apart is concurrent with itself.
    pub fn is_concurrent_with(&self, other: &Strand) -> bool {
        self.forks().any(|(fork, side)| match other.0.get(&fork) {
            Some(&theirs) => theirs != side || side == Side::Both,
            None => false,
        })
    }

    pub fn forks(&self) -> impl Iterator<Item = (Fork, Side)> {
        self.0.iter().map(|(&fork, &side)| (fork, side))
    }

    /// Takes in lanes that are on this side of the fork.
    pub fn enter(&mut self, fork: Fork, side: Side) {
        let own = self.0.entry(fork).or_insert(side);
        if *own != side {
            *own = Side::Both;
        }
    }

    /// Takes one side of a branch that lanes may disagree about.
    pub fn split(&mut self, branch: Branch, step: usize, side: Side) {
        let exit = Fork::LoopExit(branch);
        // Those that leave a loop find others there, from earlier rounds.
        if self.0.contains_key(&exit) {
            self.enter(exit, side);
        } else {
            self.enter(Fork::Once(branch, step), side);
        }
    }

    /// Notes that lanes may be in different rounds of the loop with this header, though no branch
    /// of its own has shown it.
    pub fn stagger(&mut self, header: usize) {
        self.enter(Fork::unseen_exit(header), Side::Passed);
    }

    /// Leaves the loop with this header. If it was staggered, others have left in other rounds.
    pub fn leave(&mut self, header: usize) {
        if let Some(side) = self.0.get_mut(&Fork::unseen_exit(header)) {
            *side = Side::Both;
        }
    }

    pub fn join(&mut self, other: &Strand) {
        for (fork, side) in other.forks() {
            self.enter(fork, side);
        }
    }

    /// Notes that all its lanes have waited for each other.
    pub fn reconverge(&mut self) {
        self.0.retain(|_, side| *side != Side::Both);
    }

    /// Drops the forks whose other side is no more.
    pub fn keep_forks_of<'s>(&mut self, others: impl Iterator<Item = &'s Strand>) {
        let open: BTreeSet<&Fork> = others.flat_map(|other| other.0.keys()).collect();
        self.0
            .retain(|fork, _| !matches!(fork, Fork::Once(..)) || open.contains(fork));
    }

    /// The exits of the loops that its lanes are in, and that others may have left.
    pub fn loop_exits(&self) -> BTreeSet<Branch> {
        let exit = |(fork, side)| match (fork, side) {
            (Fork::LoopExit(branch), Side::Taken | Side::Passed) => Some(branch),
            _ => None,
        };
        self.forks().filter_map(exit).collect()
    }

    /// True if the warp's lanes may be in different rounds of a loop.
    pub fn is_staggered(&self) -> bool {
        self.0.keys().any(|fork| !matches!(fork, Fork::Once(..)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(start: &Strand, index: usize, side: Side) -> Strand {
        let mut strand = start.clone();
        strand.split(
            Branch {
                node: index,
                nth: 0,
            },
            index,
            side,
        );
        strand
    }

    #[test]
    fn the_sides_of_a_fork_stay_apart_until_they_wait() {
        let whole = Strand::default();
        let mut taken = after(&whole, 1, Side::Taken);
        let passed = after(&whole, 1, Side::Passed);
        assert!(taken.is_concurrent_with(&passed));
        assert!(!taken.is_concurrent_with(&whole));
        assert!(!taken.is_apart());
        taken.join(&passed);
        assert!(taken.is_apart() && taken.is_concurrent_with(&taken));
        taken.reconverge();
        assert!(taken.is_whole());
    }

    #[test]
    fn lanes_that_escape_a_wait_stay_concurrent() {
        let mut first = after(&Strand::default(), 1, Side::Taken);
        let second = after(&Strand::default(), 1, Side::Passed);
        first.join(&after(&second, 2, Side::Passed));
        first.reconverge();
        assert!(!first.is_apart() && first.is_concurrent_with(&after(&second, 2, Side::Taken)));
    }
}
