//! The clusters that one host thread has under way.
//!
//! Mostly that is one at a time. But a cluster that runs for long may be waiting for a later one,
//! which a GPU would have started. So, if the code can wait at all, the residents then take turns,
//! and their number doubles after each pass in which none has ended.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use sassure_runtime::Report;

use crate::cluster::Cluster;
use crate::endless::{Cycle, Standstill, confirm_cycle, find_cycle};
use crate::grid::Grid;

/// Between two looks for an endless wait, the time that has passed grows by this factor.
const LOOK_FACTOR: u64 = 4;
/// The first look at residents that take turns comes after this many passes with no change.
const FIRST_LOOK: u64 = 64;

/// A piece of the launch's report.
pub struct Part {
    pub cluster: u64,
    pub report: Report,
}

/// Runs clusters until none is left. Gives a part for each block that has something to report, and
/// some with the statistics and the profile of them all.
pub fn run_clusters(grid: &Grid, standstill: &Standstill) -> Vec<Part> {
    let mut residents = Residents::new(grid, standstill);
    while residents.admit() {
        if residents.advance(0, grid.launch.patience()) {
            continue;
        }
        if grid.may_wait_for_others() {
            residents.take_turns();
        } else {
            residents.run_alone();
        }
    }
    standstill.finish();
    residents.finish()
}

struct Residents<'a> {
    grid: &'a Grid<'a>,
    standstill: &'a Standstill,
    /// The first `count` are under way, oldest first. The rest are kept for reuse.
    clusters: Vec<Cluster<'a>>,
    count: usize,
    /// The clusters that this thread has taken from the queue, and has yet to start.
    taken: Range<u64>,
    parts: Vec<Part>,
}

impl<'a> Residents<'a> {
    fn new(grid: &'a Grid<'a>, standstill: &'a Standstill) -> Self {
        Residents {
            grid,
            standstill,
            clusters: Vec::new(),
            count: 0,
            taken: 0..0,
            parts: Vec::new(),
        }
    }

    /// Starts one more cluster, and returns true, if there is one and there is room for it.
    fn admit(&mut self) -> bool {
        let grid = self.grid;
        if self.count as u64 >= grid.launch.resident_clusters {
            return false;
        }
        if self.taken.is_empty() {
            self.taken = grid.take_clusters();
        }
        let Some(number) = self.taken.next().filter(|&number| grid.wants(number)) else {
            return false;
        };
        if self.count == self.clusters.len() {
            self.clusters.push(Cluster::new(grid));
        }
        self.clusters[self.count].start(number);
        self.count += 1;
        true
    }

    /// Runs the only resident to its end.
    fn run_alone(&mut self) {
        let mut slice = self.grid.launch.patience();
        loop {
            slice = slice.saturating_mul(LOOK_FACTOR);
            if self.advance(0, slice) {
                return;
            }
            match find_cycle(&mut self.clusters[0]) {
                // It waits for another after all, if only with plain loads.
                Some(cycle) if cycle.reads_global => return self.take_turns(),
                Some(cycle) => self.clusters[0].halt(cycle.rank, cycle.halted),
                None => {}
            }
        }
    }

    /// Runs the residents until none is left.
    fn take_turns(&mut self) {
        let turn = self.grid.launch.turn;
        let mut idle_passes = 0;
        let mut next_look = FIRST_LOOK;
        while self.count > 0 {
            let before = self.count;
            let mut index = 0;
            for nth in 0..before {
                // The others may be waiting for the block that has stopped the run.
                if self.grid.has_stopped() {
                    self.retire(index);
                    continue;
                }
                // With half of the time, the oldest comes to the step limit soon if all hang.
                let turns = if nth == 0 { before as u64 } else { 1 };
                if !self.advance(index, turn.saturating_mul(turns)) {
                    index += 1;
                }
            }
            if self.count == before {
                while self.count < 2 * before && self.admit() {}
            }
            idle_passes += 1;
            if self.count != before {
                idle_passes = 0;
                next_look = FIRST_LOOK;
            } else if idle_passes == next_look {
                self.halt_if_endless();
                next_look = next_look.saturating_mul(LOOK_FACTOR);
            }
        }
    }

    /// Gives a resident its fault if its wait can never end. No more residents can be admitted.
    fn halt_if_endless(&mut self) {
        let residents = &mut self.clusters[..self.count];
        let mut cycles: Vec<Option<Cycle>> = residents.iter_mut().map(find_cycle).collect();
        let is_own =
            |cycle: &Option<Cycle>| cycle.as_ref().is_some_and(|cycle| !cycle.reads_global);
        let mut culprit = cycles.iter().position(is_own);
        if culprit.is_none() && cycles.iter().all(Option::is_some) {
            let look = || {
                cycles = residents.iter_mut().map(confirm_cycle).collect();
                cycles.iter().all(Option::is_some) && !self.grid.has_stopped()
            };
            culprit = self.standstill.wait(look).then_some(0);
        }
        if let Some(index) = culprit
            && let Some(cycle) = cycles.swap_remove(index)
        {
            residents[index].halt(cycle.rank, cycle.halted);
        }
    }

    /// Runs a resident for a slice. Returns true if it is over, and so no longer a resident.
    fn advance(&mut self, index: usize, slice: u64) -> bool {
        let is_over = self.clusters[index].go_on(slice);
        if is_over {
            self.retire(index);
        }
        is_over
    }

    fn retire(&mut self, index: usize) {
        let grid = self.grid;
        let cluster = self.clusters[index].number;
        self.clusters[index].finish(|report| {
            if report.stop.is_some() {
                grid.stop_at(cluster);
            }
            if report != Report::default() {
                self.parts.push(Part { cluster, report });
            }
        });
        if let Some(progress) = grid.options.watch.progress {
            progress.fetch_add(grid.launch.cluster_blocks().into(), Relaxed);
        }
        self.clusters[index..self.count].rotate_left(1);
        self.count -= 1;
    }

    fn finish(mut self) -> Vec<Part> {
        for runner in self
            .clusters
            .into_iter()
            .flat_map(|cluster| cluster.members)
        {
            self.parts.push(Part {
                cluster: 0,
                report: runner.finish(),
            });
        }
        self.parts
    }
}
