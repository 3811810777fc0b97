//! What code costs to issue, if no scoreboard makes it wait.

use std::collections::BTreeSet;

use crate::hazards::cached_sources;
use crate::{Register, Routine};

impl Routine<'_> {
    pub fn cycles(&self, index: usize) -> u32 {
        self.machine.cycles(self.ops[index].control)
    }

    /// How many instructions there are before the padding at the end, which nothing reaches.
    pub fn unpadded_length(&self) -> usize {
        let first_unreached = self.graph.roots.get(1).map_or(self.graph.nodes.len(), |&root| root);
        let reached =
            self.graph.nodes[..first_unreached].iter().map(|node| node.index + 1).max().unwrap_or(0);
        let does_work = |index: &usize| !self.ops[*index].usage.writes.is_empty();
        (reached..self.ops.len()).rfind(does_work).map_or(reached, |last| {
            (last..self.ops.len())
                .find(|&index| self.ops[index].usage.steers)
                .map_or(self.ops.len(), |end| end + 1)
        })
    }

    /// The sum of the stalls, with each instruction counted once.
    pub fn static_cycles(&self) -> u64 {
        (0..self.unpadded_length()).map(|index| u64::from(self.cycles(index))).sum()
    }

    /// The sources that lie in a register bank from which the instruction takes more than it gives at once.
    pub fn bank_conflicts(&self, index: usize) -> Vec<Register> {
        let scheduler = &self.machine.scheduler;
        if scheduler.banks == 0 || !self.ops[index].is(|class| class.reuses) {
            return Vec::new();
        }
        let kept = Vec::from_iter(index.checked_sub(1).into_iter().flat_map(|last| {
            cached_sources(self, last)
                .into_iter()
                .filter(move |source| self.ops[last].control.reuse & source.flag != 0)
        }));
        let mut sources = cached_sources(self, index);
        sources.retain(|source| !kept.iter().any(|kept| kept.is_like(source)));
        // A wide operand's registers are read one after another, so only their first ones meet.
        let read = BTreeSet::from_iter(sources.iter().filter_map(|source| source.registers.first().copied()));
        let bank = |register: &Register| u32::from(register.number) % scheduler.banks;
        let is_crowded = |own: &&Register| {
            read.iter().filter(|other| bank(other) == bank(own)).count() > scheduler.bank_ports as usize
        };
        read.iter().filter(is_crowded).copied().collect()
    }
}
