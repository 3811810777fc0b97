//! Tries one fault after another, on one host thread.

use rustc_hash::FxHashMap;
use sassure_semantics::Stop;

use super::image::Cell;
use super::machine::Machine;
use super::usage::register_slots;
use super::{Campaign, Change, Fault, Moment, Place, Verdict, faulty_code, judge, words};
use crate::Options;
use crate::frame::Slot;
use crate::grid::Grid;

/// Each comparison that fails doubles the wait for the next, up to this many checkpoints.
const LONGEST_STRIDE: usize = 16;

pub struct Trials<'a> {
    campaign: &'a Campaign<'a>,
    machine: Machine<'a>,
    slots: Vec<(bool, Slot)>,
    has_shortcuts: bool,
    /// A kernel has few words, so the same fault is often drawn again.
    known_words: FxHashMap<(usize, Change), Verdict>,
}

impl<'a> Trials<'a> {
    pub fn new(campaign: &'a Campaign<'a>, grid: &'a Grid<'a>, has_shortcuts: bool) -> Self {
        let (machine, slots) = (Machine::new(grid), register_slots(&grid.program));
        Trials { campaign, machine, slots, has_shortcuts, known_words: FxHashMap::default() }
    }

    pub fn verdict(&mut self, fault: &Fault) -> Verdict {
        match fault.place {
            Place::Word if self.has_shortcuts => {
                let key = (fault.instruction, fault.change);
                let known = self.known_words.get(&key).copied().or_else(|| self.word_at_a_glance(fault));
                let verdict = known.unwrap_or_else(|| self.word_in_full(fault));
                self.known_words.insert(key, verdict);
                verdict
            }
            Place::Word => self.word_in_full(fault),
            _ => self.in_state(fault).unwrap_or_else(|stop| self.at_end(Some(&stop))),
        }
    }

    /// Only words that run are struck, and the run is the same until it gets there.
    fn word_at_a_glance(&self, fault: &Fault) -> Option<Verdict> {
        let code = self.campaign.code;
        let entry = &code.entries[fault.instruction];
        let behaviour = |instruction| code.codec.specialise(instruction, Some(entry.offset)).ok();
        let changed = words::changed(code, fault);
        match changed.as_ref().ok().and_then(behaviour) {
            None => Some(Verdict::Undecided),
            new => (new == entry.instruction.as_ref().ok().and_then(behaviour)).then_some(Verdict::Masked),
        }
    }

    fn word_in_full(&mut self, fault: &Fault) -> Verdict {
        let (Campaign { code, launch, global, .. }, own) = (self.campaign, self.machine.runner.grid.global);
        for (own, first) in own.buffers().iter().zip(global.buffers()) {
            (0..own.cell_count()).for_each(|index| own.set_cell(index, first.cell(index)));
        }
        let report = crate::run(&faulty_code(code, fault), launch, own, Options::default());
        self.machine.runner.interpreter.output = report.output;
        self.at_end(report.stop.as_ref())
    }

    fn in_state(&mut self, fault: &Fault) -> Result<Verdict, Stop> {
        let (golden, grid) = (&self.campaign.golden, self.machine.runner.grid);
        let checkpoints =
            &golden.checkpoints[..if self.has_shortcuts { golden.checkpoints.len() } else { 1 }];
        let after = |moment: Moment| checkpoints.partition_point(|checkpoint| checkpoint.moment <= moment);
        checkpoints[after(fault.onset()) - 1].restore(&mut self.machine, &self.slots);
        self.machine.runner.interpreter.output.clear();
        grid.shared.host.reset(grid.launch.heap.clone());
        self.machine.inject(fault)?;

        let block_end = Moment { block: self.machine.runner.round.block, clock: u64::MAX };
        let (mut next, mut stride) = (after(self.machine.moment().unwrap_or(block_end)), 1);
        while let Some(checkpoint) = checkpoints.get(next) {
            self.machine.run_to(checkpoint.moment)?;
            let is_spent = |cell: Cell| usize::from(golden.last_uses[cell.buffer][cell.index]) <= next;
            if checkpoint.matches(&mut self.machine, &self.slots)
                && checkpoint.memory.differences(grid.global).all(is_spent)
            {
                return Ok(self.judge(None, checkpoint.memory.differences(grid.global)));
            }
            (next, stride) = (next + stride, LONGEST_STRIDE.min(2 * stride));
        }
        self.machine.run_to(Moment::END)?;
        Ok(self.at_end(None))
    }

    fn at_end(&self, stop: Option<&Stop>) -> Verdict {
        self.judge(stop, self.campaign.golden.memory.differences(self.machine.runner.grid.global))
    }

    fn judge(&self, stop: Option<&Stop>, cells: impl Iterator<Item = Cell>) -> Verdict {
        let Campaign { criteria, launch, golden, .. } = self.campaign;
        let is_output_right = self.machine.runner.interpreter.output == golden.output;
        judge::verdict(stop, is_output_right, criteria.elements(launch, cells))
    }
}
