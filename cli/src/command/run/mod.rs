//! `run`

mod arguments;
pub mod findings;
mod options;
pub mod profile;
mod progress;
mod report;
mod trace;

use std::num::NonZero;

use findings::FindingOptions;
pub use options::SetupOptions;
use options::{FollowOptions, SaveOptions};
use sassure::run::{Loaded, PendingSaves, Saves, Trace, Verdicts};
use sassure::{Error, Kernel, Launch, Status, files};

use crate::command::context::Context;
use crate::command::options::InputOptions;
use crate::command::outcome::{Outcome, bad, note, warn_of, write_json};

#[derive(clap::Args)]
pub struct RunCommand {
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    findings: FindingOptions,
    /// Run nothing, and save the launch and its memory as they are at the start
    #[arg(long, conflicts_with_all = ["reference", "sanitize", "profile", "follows", "variables", "junit"])]
    dry_run: bool,
}

// The options that `inject` has too.
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    setup: SetupOptions,
    #[command(flatten)]
    saves: SaveOptions,
    /// Host threads; one makes a run deterministic [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// Use the slow reference evaluator, not the simulator
    #[arg(long)]
    reference: bool,
    /// Also look for races, missing waits, uses of unwritten or freed memory, and divergent barriers
    #[arg(long, conflicts_with = "reference")]
    sanitize: bool,
    /// Show each instruction's runs, active lanes, memory sectors and bank conflicts
    #[arg(long, conflicts_with = "reference")]
    profile: bool,
    #[command(flatten)]
    following: FollowOptions,
}

/// A launch with its files read and its outputs claimed.
pub struct Prepared {
    pub launch: Launch,
    pub saves: PendingSaves,
}

impl RunCommand {
    pub fn run(self, context: &mut Context) -> Outcome {
        if self.dry_run {
            return self.run.save_unrun(context);
        }
        let Prepared { launch, saves } = self.run.prepare(context)?;
        let findings = self.findings.prepare()?;
        let mut outcome = if self.run.reference {
            launch.run()?
        } else {
            progress::run(launch)?
        };
        findings.suppressions.apply(&mut outcome);
        self.run.show(context, &outcome)?;
        let status = conclude(context, &outcome, &saves)?;
        let mut verdicts = Verdicts::default();
        verdicts.add(&outcome);
        findings.report(context.out, "run", &verdicts)?;
        if context.json {
            write_json(context.out, &outcome)?;
        } else if status == Status::Holds {
            report::write_summary(context.out, &outcome)?;
        }
        Ok(status)
    }
}

impl Run {
    pub fn prepare(&self, context: &Context) -> Result<Prepared, Error> {
        let (loaded, saves) = self.load(context)?;
        let saves = saves.claim(&loaded)?;
        let mut launch = loaded
            .launch()
            .sanitize(self.sanitize)
            .profile(self.profile)
            .follow(self.following.follow())
            .reference(self.reference);
        if let Some(threads) = self.threads {
            launch = launch.host_threads(threads.get());
        }
        Ok(Prepared { launch, saves })
    }

    fn load(&self, context: &Context) -> Result<(Loaded, Saves), Error> {
        let kernel = Kernel::read(&self.input.input(&context.spec))?;
        warn_of(kernel.warnings());
        let loaded = self.setup.setup().load(&kernel)?;
        let saves = self.saves.saves();
        if context.json && saves.paths().any(files::is_standard) {
            return Err(bad("--json and saving to `-` would both write to stdout"));
        }
        Ok((loaded, saves))
    }

    fn save_unrun(&self, context: &mut Context) -> Outcome {
        let (loaded, saves) = self.load(context)?;
        if saves.paths().next().is_none() {
            return Err(bad(
                "--dry-run needs --save, --save-memory or --save-launch",
            ));
        }
        saves.write_unrun(context.out, &loaded)?;
        Ok(Status::Holds)
    }

    /// Shows what the kernel printed, the trace and the profile. In JSON they are in the outcome.
    pub fn show(&self, context: &mut Context, outcome: &sassure::Outcome) -> Result<(), Error> {
        if !context.json {
            report::write_output(context.out, outcome)?;
            if let Some(trace) = outcome.trace() {
                trace::write(context.out, trace)?;
            }
            if self.profile {
                profile::write(context.out, outcome.profile())?;
            }
            context.out.flush()?;
        }
        if outcome.trace().is_some_and(|trace| trace.is_cut) {
            note(format_args!(
                "warning: only the first {} instructions and {} dumps are shown",
                Trace::MAX_STEPS,
                Trace::MAX_DUMPS
            ));
        }
        if outcome.is_output_cut() {
            note(format_args!(
                "warning: the kernel's output was cut at {} MiB",
                outcome.output().len() >> 20
            ));
        }
        Ok(())
    }
}

/// Says why the run stopped, or else saves what it left.
pub fn conclude(
    context: &mut Context,
    outcome: &sassure::Outcome,
    saves: &PendingSaves,
) -> Outcome {
    for fault in outcome.faults() {
        note(fault);
    }
    if let Some(gap) = outcome.unsupported() {
        note(gap);
    }
    if outcome.status() == Status::Holds {
        saves.write(context.out, outcome)?;
    }
    Ok(outcome.status())
}
