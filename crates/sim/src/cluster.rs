//! Runs one cluster on one host thread: its blocks take turns, one round each.
//!
//! For its round, a block borrows the memories of the others, so no access needs a lock.

use sassure_runtime::Report;

use crate::block::{cluster_phases, deadlock};
use crate::grid::Grid;
use crate::halt::Halted;
use crate::runner::Runner;

/// The state of a cluster that is under way, which is reused from cluster to cluster.
pub struct Cluster<'a> {
    grid: &'a Grid<'a>,
    pub number: u64,
    /// By rank.
    pub members: Vec<Runner<'a>>,
    /// By rank, how much had been printed when the cluster started.
    printed_before: Vec<usize>,
    /// What has stopped it, after the rank of the block that it happened in.
    halted: Option<(usize, Box<Halted>)>,
}

impl<'a> Cluster<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let ranks = 0..grid.launch.cluster_blocks();
        Cluster {
            grid,
            number: 0,
            members: ranks.map(|rank| Runner::new(grid, rank)).collect(),
            printed_before: Vec::new(),
            halted: None,
        }
    }

    pub fn start(&mut self, number: u64) {
        self.number = number;
        self.printed_before.clear();
        for (rank, member) in self.members.iter_mut().enumerate() {
            self.printed_before.push(member.interpreter.output.len());
            let block = self.grid.launch.block_of(number, rank as u32);
            if let Err(halted) = member.start_block(block) {
                self.halted.get_or_insert((rank, halted));
            }
        }
    }

    /// Runs whole rounds until it has run `slice` instructions. Returns true if it is over.
    pub fn go_on(&mut self, slice: u64) -> bool {
        if self.halted.is_none() {
            let outcome = match &mut self.members[..] {
                [only] => only.go_on(u64::MAX, slice).map_err(|halted| (0, halted)),
                _ => self.run_rounds(slice),
            };
            self.halted = outcome.err();
        }
        self.halted.is_some() || !self.is_wanted()
    }

    /// Ends it with a fault of the block that has this rank.
    pub fn halt(&mut self, rank: usize, halted: Box<Halted>) {
        self.halted = Some((rank, halted));
    }

    /// Counts each block and hands over any report that it has, even if the cluster is not over.
    pub fn finish(&mut self, mut take: impl FnMut(Report)) {
        for (rank, member) in self.members.iter_mut().enumerate() {
            let halted = self.halted.take_if(|(culprit, _)| *culprit == rank);
            let printed_before = self.printed_before[rank];
            member.count_block();
            if halted.is_some() || member.has_report(printed_before) {
                take(member.finish_block(printed_before, halted.map(|(_, halted)| *halted)));
            }
        }
    }

    fn is_wanted(&self) -> bool {
        self.members.iter().any(is_live) && self.grid.wants(self.number)
    }

    fn run_rounds(&mut self, slice: u64) -> Result<(), (usize, Box<Halted>)> {
        let mut steps_left = u64::MAX;
        while self.is_wanted() && u64::MAX - steps_left < slice {
            let mut has_moved = false;
            for rank in 0..self.members.len() {
                if is_live(&self.members[rank]) {
                    self.run_round(rank, &mut steps_left)
                        .map_err(|halted| (rank, halted))?;
                    has_moved |= std::mem::take(&mut self.members[rank].round.has_moved);
                }
            }
            self.open_barrier();
            if !has_moved && let Some(rank) = self.members.iter().position(is_live) {
                let halted = deadlock(&self.members[rank].warps);
                return Err((rank, halted.expect("a live block has a live thread")));
            }
        }
        Ok(())
    }

    fn run_round(&mut self, rank: usize, steps_left: &mut u64) -> Result<(), Box<Halted>> {
        self.swap_memories(rank);
        let member = &mut self.members[rank];
        let outcome = member.with_warps(|runner, warps| runner.run_round(warps, steps_left, 0));
        self.swap_memories(rank);
        outcome
    }

    /// Lends the block of this rank the memories of each other live one, or takes them back.
    fn swap_memories(&mut self, rank: usize) {
        let (before, rest) = self.members.split_at_mut(rank);
        let (own, after) = rest.split_first_mut().expect("the rank is a member's");
        for other in before.iter_mut().chain(after) {
            if is_live(other) {
                own.interpreter
                    .memory
                    .swap_with(&mut other.interpreter.memory);
            }
        }
    }

    fn open_barrier(&mut self) {
        let members = &mut self.members;
        if members
            .iter()
            .all(|member| member.round.cluster_waiters == 0)
        {
            return;
        }
        let phases = members.iter().map(|member| cluster_phases(&member.warps));
        let phases = phases.min().unwrap_or(0);
        for member in members {
            member.with_warps(|runner, warps| runner.open_cluster_barrier(warps, phases));
        }
    }
}

fn is_live(member: &Runner) -> bool {
    member.round.live_warps > 0
}
