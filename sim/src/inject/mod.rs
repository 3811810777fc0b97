//! Fault injection: draws faults for a launch, and finds what comes of each.
//!
//! The launch first runs with no fault, an instruction at a time, and leaves checkpoints. A trial starts from the
//! last one before its fault, and ends at the first where nothing that the run will still read differs.

mod checkpoint;
mod fault;
mod group;
mod image;
mod judge;
mod machine;
mod sites;
mod survey;
mod trial;
mod usage;
mod words;

pub use fault::{Change, Fault, Model, Moment, Place, Target, Victim};
pub use group::Group;
pub use judge::{Criteria, Difference, Element, Tolerance, Verdict};
use sassure_program::Decoded;
use sassure_semantics::{Global, Launch, Report};
use survey::Golden;
pub use words::faulty_code;

use crate::grid::Grid;
use crate::{Engine, Options};

/// All that decides a campaign's faults and their verdicts, but for the launch.
#[derive(Clone, Debug)]
pub struct Plan {
    pub target: Target,
    pub model: Model,
    /// Faults are only at instructions that are in one of these, if there are any.
    pub groups: Vec<Group>,
    /// Or whose forms have one of these in their names, in any case.
    pub names: Vec<String>,
    pub seed: u64,
    pub criteria: Criteria,
    /// A warp hangs once it has run this many times as long as the longest does with no fault.
    pub patience: u64,
}

pub struct Campaign<'a> {
    code: &'a Decoded<'a>,
    /// With the step limit that makes a hang.
    pub launch: Launch,
    global: &'a Global,
    criteria: Criteria,
    golden: Golden,
    pub faults: Vec<Fault>,
}

impl<'a> Campaign<'a> {
    /// Draws the faults with these numbers. Each depends on its number, and not on the others.
    pub fn new(
        code: &'a Decoded<'a>,
        launch: &Launch,
        global: &'a Global,
        plan: &Plan,
        numbers: &[u64],
    ) -> Result<Self, String> {
        /// So that a very short kernel may take a longer path.
        const LEAST_STEPS: u64 = 1000;
        let (golden, faults) = survey::survey(code, launch, global, plan, numbers)?;
        let max_steps =
            golden.longest_warp.saturating_mul(plan.patience).max(LEAST_STEPS).min(launch.max_steps);
        let (launch, criteria) = (Launch { max_steps, ..launch.clone() }, plan.criteria.clone());
        Ok(Campaign { code, launch, global, criteria, golden, faults })
    }

    /// Tries faults on this thread for as long as `next` gives an index among them, and `done` takes the verdicts.
    /// Without `shortcuts`, each runs the launch from its start to its end.
    pub fn work(
        &self,
        shortcuts: bool,
        next: impl Iterator<Item = usize>,
        mut done: impl FnMut(usize, Verdict),
    ) {
        let global = self.global.clone();
        let grid = Grid::new(
            self.code,
            &self.launch,
            &global,
            Options { engine: Engine::Compiled, ..Options::default() },
        );
        let mut trials = trial::Trials::new(self, &grid, shortcuts);
        next.for_each(|index| done(index, trials.verdict(&self.faults[index])));
    }

    /// The verdict on a [`replay`] that left this memory, and how that differs from the memory of a run with no fault.
    pub fn judge(&self, report: &Report, global: &Global) -> (Verdict, Vec<Difference>) {
        let differences = self.golden.memory.differences(global);
        let differences = Vec::from_iter(self.criteria.elements(&self.launch, differences));
        let is_output_right = report.output == self.golden.output;
        (judge::verdict(report.stop.as_ref(), is_output_right, differences.iter().copied()), differences)
    }
}

/// Runs a whole launch with one fault, on one thread. For a fault in a word, `code` is the [`faulty_code`].
pub fn replay(code: &Decoded, launch: &Launch, global: &Global, options: Options, fault: &Fault) -> Report {
    let grid = Grid::new(code, launch, global, options);
    let mut machine = machine::Machine::new(&grid);
    let outcome = machine.inject(fault).and_then(|()| machine.run_to(Moment::END));
    machine.into_report(outcome.err())
}
