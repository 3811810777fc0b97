//! `run`

mod arguments;
mod profile;
mod progress;
mod report;
mod trace;

use std::num::NonZero;
use std::path::PathBuf;

use arguments::{Given, dimensions, named_file};
use sassure::internal::tracing::Trace;
use sassure::{Kernel, Launch};
use trace::Following;

use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::{Context, all_cores, files};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, default_value = "1")]
    grid: [u32; 3],
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, default_value = "1")]
    block: [u32; 3],
    /// Once for each parameter, in order: u32=, i32=, u64=, i64=, f32=, f64=, bytes=HEX, buf=FILE or zeros=BYTES
    #[arg(long = "arg", value_name = "TYPE=VALUE")]
    arguments: Vec<Given>,
    /// Fill a `__constant__` or `__device__` variable
    #[arg(long = "symbol", value_name = "NAME=FILE", value_parser = named_file::<String>)]
    symbols: Vec<(String, PathBuf)>,
    /// After the run, write the buffer of parameter N, counted from 0; `-` prints it as hex words
    #[arg(long = "save", value_name = "N=FILE", value_parser = named_file::<usize>)]
    saves: Vec<(usize, PathBuf)>,
    /// After the run, write a `__device__` variable in the same way
    #[arg(long = "save-symbol", value_name = "NAME=FILE", value_parser = named_file::<String>)]
    saved_symbols: Vec<(String, PathBuf)>,
    /// The least stack that each thread has, for deep recursion
    #[arg(long, value_name = "BYTES", default_value_t = 1024)]
    stack: u32,
    /// Dynamic shared memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Host threads; one makes a run deterministic [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The most instructions that one warp may run
    #[arg(long, value_name = "N", default_value_t = sassure_semantics::Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,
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

impl Run {
    pub fn run(self, context: &mut Context) -> Outcome {
        let kernel = Kernel::read(&self.input, &context.isas, self.input.bytes()?)?;
        kernel.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
        self.check_saves(&kernel, context.json)?;
        let blocks = self.grid.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        let launch = self.launch(&kernel)?;
        let outcome = if self.reference { launch.run() } else { progress::run(launch, blocks) }?;

        if !context.json {
            report::write_output(context.out, &outcome)?;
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
        let status = if let Some(fault) = outcome.fault() {
            note(fault);
            Status::Finding
        } else if let Some(gap) = outcome.unsupported() {
            note(gap);
            Status::Undecided
        } else {
            for (parameter, path) in &self.saves {
                arguments::save(context.out, path, outcome.buffer_bytes(*parameter)?)?;
            }
            for (name, path) in &self.saved_symbols {
                arguments::save(context.out, path, outcome.symbol_bytes(name)?)?;
            }
            Status::Holds
        };
        if context.json {
            let mut report = report::json(&outcome);
            self.following.add_json(&mut report, &outcome.trace);
            if self.profile {
                report["profile"] = profile::json(outcome.profile());
            }
            writeln!(context.out, "{report}")?;
        } else if status == Status::Holds {
            report::write_summary(context.out, &outcome)?;
        }
        Ok(status)
    }

    /// Finds before a long run what would otherwise fail after it.
    fn check_saves(&self, kernel: &Kernel, is_json: bool) -> Result<(), Failure> {
        for (index, _) in &self.saves {
            if let None | Some(Given::Value(_)) = self.arguments.get(*index) {
                return Err(bad(format!(
                    "cannot save parameter {index}: it was not given as buf= or zeros="
                )));
            }
        }
        for (name, _) in &self.saved_symbols {
            kernel.variable(name)?;
        }
        let mut paths =
            self.saves.iter().map(|save| &save.1).chain(self.saved_symbols.iter().map(|save| &save.1));
        if is_json && paths.any(|path| files::is_standard(path)) {
            return Err(bad("--json and saving to `-` would both write to stdout"));
        }
        Ok(())
    }

    fn launch(&self, kernel: &Kernel) -> Result<Launch, Failure> {
        let mut launch = kernel
            .launch()
            .grid(self.grid)
            .block(self.block)
            .shared(self.shared)
            .stack(self.stack)
            .max_steps(self.max_steps)
            .host_threads(self.threads.unwrap_or_else(all_cores).get())
            .sanitize(self.sanitize)
            .profile(self.profile)
            .follow(self.following.request())
            .reference(self.reference);
        for given in &self.arguments {
            launch = launch.argument(given.load()?);
        }
        for (name, path) in &self.symbols {
            launch = launch.symbol(name, &arguments::read_data(path)?);
        }
        Ok(launch)
    }
}
