//! `inject`

mod plan;
mod replay;
mod tables;
mod work;

use std::num::NonZero;
use std::path::PathBuf;

use plan::Choices;
use sassure_ci::campaign::{self, Strike};
use sassure_ci::report::{Position, Shard};
use sassure_sim::inject::Campaign;
pub use tables::Tables;

use crate::outcome::{Outcome, Status, bad, note};
use crate::run::{self, Prepared, Run};
use crate::{Context, all_cores};

const MOST_FAULTS: u64 = 10_000_000;

#[derive(clap::Args)]
pub struct Inject {
    #[command(flatten)]
    run: Run,
    /// How many runs, each with one fault
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=MOST_FAULTS), help_heading = "Campaign")]
    faults: u64,
    /// Only the Kth of N shares of the faults, counted from 1
    #[arg(long, value_name = "K/N", default_value = "1/1", help_heading = "Campaign")]
    shard: Shard,
    /// Keep each result here as it comes, and go on from those that are there
    #[arg(long, value_name = "FILE", help_heading = "Campaign")]
    journal: Option<PathBuf>,
    /// Run only the fault with this index, and show what it does; tracing and saving are then of that run
    #[arg(long, value_name = "INDEX", conflicts_with_all = ["reference", "sanitize"], help_heading = "Campaign")]
    replay: Option<u64>,
    /// Run each fault's launch from its start to its end, which is slower and gives the same results
    #[arg(long, help_heading = "Campaign")]
    from_start: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    tables: Tables,
}

impl Inject {
    pub fn run(self, context: &mut Context) -> Outcome {
        self.tables.check(context.json)?;
        let Prepared { kernel, launch, saves, .. } = self.run.prepare(context)?;
        let launch = launch.host_threads(1);
        let bound = launch.clone().bind()?;
        let plan = self.choices.plan(&kernel, &bound)?;

        let golden = launch.clone().run()?;
        if self.replay.is_none() || golden.check().is_err() {
            self.run.show(context, &golden)?;
            let status = run::conclude(context, &golden, &saves)?;
            if status != Status::Holds {
                note("no fault was injected: the kernel must first run to its end with none");
                if context.json {
                    writeln!(context.out, "{}", self.run.json(&golden))?;
                }
                return Ok(status);
            }
        }
        drop(golden);

        let own = self.shard.indices_from(0).take_while(|&number| number < self.faults);
        let numbers = self.replay.map_or_else(|| own.collect(), |number| vec![number]);
        let code = kernel.decoded()?;
        let campaign = Campaign::new(&code, &bound.launch, &bound.global, &plan, &numbers).map_err(bad)?;
        let strike = |index: usize| Strike::new(&code, &bound.launch, &campaign.faults[index]);
        if self.replay.is_some() {
            return replay::run(context, &self.run, launch, &saves, &campaign, strike(0));
        }

        let digest = campaign::digest(&code, &bound.launch, &bound.global);
        let suite = format!("{} on {digest}", context.suite(campaign::COMMAND, &[], self.choices.settings()));
        let position = Position::new(suite, Some(self.faults));
        let threads = self
            .run
            .threads
            .unwrap_or_else(all_cores)
            .min(NonZero::new(numbers.len()).unwrap_or(NonZero::<usize>::MIN));
        let work =
            work::Work { campaign: &campaign, numbers: &numbers, position: &position, strike: &strike };
        let trials = work.run(self.journal.as_deref(), threads, !self.from_start)?;
        self.tables.report(context, &position, self.shard, trials)
    }
}
