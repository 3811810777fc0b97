//! Runs a whole launch: its clusters in order, and each cluster's blocks in turns of one round.
//!
//! With no clusters, each block is one. A cluster that may be waiting for a later one takes turns
//! with those after it.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;

use sassure_program::Decoded;
use sassure_runtime::{
    Global, Host, Launch, Registers, Report, Statistics, Stop, may_wait_for_others,
};

use crate::barrier::{Barriers, open_cluster_barrier};
use crate::block::{Block, Departure};
use crate::run::{Observed, Runner};
use crate::warp::Warp;

pub fn run(code: &Decoded, launch: &Launch, global: &Global) -> Report {
    run_observed(code, launch, global, 0..launch.clusters(), &mut |_| {})
}

/// Runs only these clusters of the launch, and shows each instruction to the observer.
pub fn run_observed(
    code: &Decoded,
    launch: &Launch,
    global: &Global,
    clusters: Range<u64>,
    observer: &mut dyn FnMut(Observed),
) -> Report {
    run_departing(code, launch, global, clusters, observer, None)
}

/// The same, on a machine that may depart from the values that the spec does not vouch for.
pub fn run_departing(
    code: &Decoded,
    launch: &Launch,
    global: &Global,
    clusters: Range<u64>,
    observer: &mut dyn FnMut(Observed),
    departure: Option<Departure>,
) -> Report {
    if code.entries.is_empty() {
        return Report::default();
    }
    let mut grid = Grid {
        code,
        launch,
        global,
        host: &launch.host(),
        departure,
        observer,
        statistics: Statistics::default(),
        unstarted: clusters,
        residents: Vec::new(),
        remains: BTreeMap::new(),
        printed: 0,
        culprit: u64::MAX,
    };
    let stop = grid.run().err();
    while !grid.residents.is_empty() {
        grid.retire(0);
    }
    let mut report = Report {
        stop,
        statistics: grid.statistics,
        ..Report::default()
    };
    for (block, remains) in grid.remains {
        if block <= grid.culprit {
            report.output.extend(remains.output);
            report.registers.extend(remains.registers);
        }
    }
    report
}

struct Grid<'a, 'o> {
    code: &'a Decoded<'a>,
    launch: &'a Launch,
    global: &'a Global,
    host: &'a Host,
    departure: Option<Departure<'a>>,
    observer: &'o mut dyn FnMut(Observed),
    statistics: Statistics,
    unstarted: Range<u64>,
    /// The clusters that are under way, oldest first. Each has its blocks by rank.
    residents: Vec<Vec<Member<'a>>>,
    /// What the blocks that are over have left, by their places.
    remains: BTreeMap<u64, Remains>,
    /// The bytes of output in those.
    printed: usize,
    /// The place of the block that has stopped the run. The report ends with it.
    culprit: u64,
}

/// A block of a cluster.
struct Member<'a> {
    /// Its place in the order of the clusters, and then of the ranks.
    place: u64,
    block: Block<'a>,
    warps: Vec<Warp>,
    barriers: Barriers,
}

struct Remains {
    output: Vec<u8>,
    registers: Vec<Registers>,
}

impl Member<'_> {
    fn first_live_warp(&self) -> Option<usize> {
        self.warps.iter().position(|warp| warp.live() != 0)
    }

    fn is_live(&self) -> bool {
        self.first_live_warp().is_some()
    }
}

impl<'a> Grid<'a, '_> {
    fn run(&mut self) -> Result<(), Stop> {
        let code = self.code;
        let may_wait = LazyCell::new(|| may_wait_for_others(code));
        while self.admit()? {
            if self.advance(0, self.launch.patience())? {
                continue;
            }
            if *may_wait {
                self.take_turns()?;
            } else {
                self.advance(0, u64::MAX)?;
            }
        }
        Ok(())
    }

    /// Runs the residents until none is left. The oldest has a turn for each of them, and their
    /// number doubles after a pass in which none has ended.
    fn take_turns(&mut self) -> Result<(), Stop> {
        while !self.residents.is_empty() {
            let before = self.residents.len();
            let mut index = 0;
            for nth in 0..before {
                let turns = if nth == 0 { before as u64 } else { 1 };
                if !self.advance(index, self.launch.turn.saturating_mul(turns))? {
                    index += 1;
                }
            }
            if self.residents.len() == before {
                while self.residents.len() < 2 * before && self.admit()? {}
            }
        }
        Ok(())
    }

    /// Starts one more cluster, and returns true, if there is one and there is room for it.
    fn admit(&mut self) -> Result<bool, Stop> {
        let launch = self.launch;
        if self.residents.len() as u64 >= launch.resident_clusters {
            return Ok(false);
        }
        let Some(cluster) = self.unstarted.next() else {
            return Ok(false);
        };
        let mut members = Vec::new();
        for rank in 0..launch.cluster_blocks() {
            let mut block = Block::first(self.code.codec.isa(), launch, self.global, self.host);
            block.index = launch.block_index(launch.block_of(cluster, rank));
            block.rank = rank;
            block.departure = self.departure;
            let warps = self.runner(&mut block).start()?;
            members.push(Member {
                place: cluster * u64::from(launch.cluster_blocks()) + u64::from(rank),
                block,
                warps,
                barriers: Barriers::default(),
            });
        }
        self.residents.push(members);
        Ok(true)
    }

    /// Runs whole rounds of a resident, until it has run `slice` instructions. Returns true if it
    /// has ended, and so is no longer a resident.
    fn advance(&mut self, index: usize, slice: u64) -> Result<bool, Stop> {
        let began = self.statistics.warp_instructions;
        let mut members = std::mem::take(&mut self.residents[index]);
        let mut outcome = Ok(());
        while outcome.is_ok()
            && members.iter().any(Member::is_live)
            && self.statistics.warp_instructions - began < slice
        {
            outcome = self.round(&mut members);
        }
        let has_ended = !members.iter().any(Member::is_live);
        self.residents[index] = members;
        outcome?;
        if has_ended {
            self.retire(index);
        }
        Ok(has_ended)
    }

    /// Gives each warp of a cluster a turn.
    fn round(&mut self, members: &mut [Member<'a>]) -> Result<(), Stop> {
        let mut has_moved = false;
        for rank in 0..members.len() {
            let outcome = self.round_of_block(members, rank);
            has_moved |= outcome.inspect_err(|_| self.culprit = members[rank].place)?;
        }
        let warps = members.iter_mut().flat_map(|member| &mut member.warps);
        open_cluster_barrier(warps.collect());
        if has_moved {
            return Ok(());
        }
        for member in members {
            if let Some(first) = member.first_live_warp() {
                self.culprit = member.place;
                return Err(self
                    .runner(&mut member.block)
                    .deadlock(&member.warps[first]));
            }
        }
        Ok(())
    }

    /// The block borrows the memories of each other live one for its round.
    fn round_of_block(&mut self, members: &mut [Member<'a>], rank: usize) -> Result<bool, Stop> {
        let mut lent = Vec::new();
        for (other, member) in members.iter_mut().enumerate() {
            let lends = other != rank && member.is_live();
            lent.push(lends.then(|| std::mem::take(&mut member.block.own)));
        }
        let own = &mut members[rank];
        own.block.others = lent;
        let outcome = self
            .runner(&mut own.block)
            .round(&mut own.warps, &mut own.barriers);
        let lent = std::mem::take(&mut own.block.others);
        for (member, memory) in members.iter_mut().zip(lent) {
            if let Some(memory) = memory {
                member.block.own = memory;
            }
        }
        outcome
    }

    fn retire(&mut self, index: usize) {
        for member in self.residents.remove(index) {
            let mut registers = Vec::new();
            if self.launch.keep_registers && !member.is_live() && member.place != self.culprit {
                registers.extend(member.warps.into_iter().map(Warp::into_registers));
            }
            let mut output = member.block.output;
            if self.printed >= Report::OUTPUT_LIMIT {
                output = Vec::new();
            }
            self.printed += output.len();
            if !output.is_empty() || !registers.is_empty() {
                self.remains
                    .insert(member.place, Remains { output, registers });
            }
        }
    }

    fn runner<'r>(&'r mut self, block: &'r mut Block<'a>) -> Runner<'a, 'r> {
        Runner {
            code: self.code,
            block,
            statistics: &mut self.statistics,
            observer: self.observer,
        }
    }
}
