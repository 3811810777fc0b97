//! `run`

pub mod arguments;
mod bench;
pub mod data;
mod profile;
mod progress;
mod report;
mod saves;
pub mod setup;
mod trace;

use std::num::NonZero;

use sassure::internal::tracing::Trace;
use sassure::{Kernel, Launch};
pub use saves::Pending;
use saves::Saves;
use serde_json::Value;
use setup::Setup;
use trace::Following;

use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, note};
use crate::{Context, all_cores};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    saves: Saves,
    /// Host threads; one makes a run deterministic [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// Use the slow reference evaluator, not the simulator
    #[arg(long)]
    reference: bool,
    /// Also look for races, reads of unwritten shared memory and divergent barriers
    #[arg(long, conflicts_with = "reference")]
    sanitize: bool,
    /// Show each instruction's runs, active lanes, memory sectors and bank conflicts
    #[arg(long, conflicts_with = "reference")]
    profile: bool,
    #[command(flatten)]
    following: Following,
}

pub struct Prepared<'a> {
    pub kernel: Kernel,
    pub launch: Launch,
    pub blocks: u64,
    pub saves: Pending<'a>,
}

impl Run {
    pub fn run(self, context: &mut Context) -> Outcome {
        let Prepared { launch, blocks, saves, .. } = self.prepare(context)?;
        let outcome = if self.reference { launch.run() } else { progress::run(launch, blocks) }?;
        self.show(context, &outcome)?;
        let status = conclude(context, &outcome, &saves)?;
        if context.json {
            writeln!(context.out, "{}", self.json(&outcome))?;
        } else if status == Status::Holds {
            report::write_summary(context.out, &outcome)?;
        }
        Ok(status)
    }

    pub fn prepare(&self, context: &Context) -> Result<Prepared<'_>, Failure> {
        let kernel = Kernel::read(&self.input, &context.isas, self.input.bytes()?)?;
        kernel.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
        let loaded = self.setup.load()?;
        let saves = self.saves.check(&kernel, &loaded, context.json)?;
        let blocks = loaded.grid.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        let launch = self
            .setup
            .launch(&kernel, loaded)?
            .host_threads(self.threads.unwrap_or_else(all_cores).get())
            .sanitize(self.sanitize)
            .profile(self.profile)
            .follow(self.following.request())
            .reference(self.reference);
        Ok(Prepared { kernel, launch, blocks, saves })
    }

    /// What the kernel printed, and the trace and the profile. In JSON they are part of [`Self::json`].
    pub fn show(&self, context: &mut Context, outcome: &sassure::Outcome) -> Result<(), Failure> {
        if !context.json {
            report::write_output(context.out, outcome)?;
            trace::write(context.out, &outcome.trace)?;
            if self.profile {
                profile::write(context.out, outcome.profile())?;
            }
            context.out.flush()?;
        }
        if outcome.trace.is_cut {
            let (steps, dumps) = (Trace::MOST_STEPS, Trace::MOST_DUMPS);
            note(format_args!("warning: only the first {steps} instructions and {dumps} dumps are shown"));
        }
        if outcome.is_output_cut() {
            note(format_args!(
                "warning: the kernel's output was cut at {} MiB",
                outcome.output().len() >> 20
            ));
        }
        Ok(())
    }

    pub fn json(&self, outcome: &sassure::Outcome) -> Value {
        let mut report = report::json(outcome);
        self.following.add_json(&mut report, &outcome.trace);
        if self.profile {
            report["profile"] = profile::json(outcome.profile());
        }
        report
    }
}

/// Says why the run stopped, or else saves what it left.
pub fn conclude(context: &mut Context, outcome: &sassure::Outcome, saves: &Pending) -> Outcome {
    if let Some(fault) = outcome.fault() {
        note(fault);
        Ok(Status::Finding)
    } else if let Some(gap) = outcome.unsupported() {
        note(gap);
        Ok(Status::Undecided)
    } else {
        saves.write(context.out, outcome).map(|()| Status::Holds)
    }
}
