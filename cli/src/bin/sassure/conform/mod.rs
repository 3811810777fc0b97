//! `conform`

mod device;
mod gpu;
mod nvdisasm;
mod ptxas;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use gpu::{Driver, MAX_RECORDING_BYTES};
use sassure_ci::report::{CaseResult, Shard};
use sassure_codec::Codec;

use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::reporter::{Reporter, Reports, command_line};
use crate::{Context, Only, thread_pool};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("held").required(true))]
pub struct Conform {
    #[arg(group = "held")]
    device: Option<Device>,
    /// A shell command that starts your assembler, disassembler or simulator, which speaks JSON Lines
    #[arg(long, value_name = "COMMAND", group = "held")]
    dut: Option<String>,
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    #[command(flatten)]
    only: Only,
    /// Only the case with this id
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Only the Kth of N shares of the cases, counted from 1
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    /// Instructions of each form [default: 200 for nvdisasm, 2 for ptxas, 8 otherwise]
    #[arg(long, value_parser = clap::value_parser!(u32).range(0..=10_000))]
    count: Option<u32>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// nvdisasm or ptxas, if it is not on the PATH
    #[arg(long, value_name = "PATH", conflicts_with = "dut")]
    tool: Option<PathBuf>,
    /// How long a device or the GPU may take over one answer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Host threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    #[command(flatten)]
    programs: ptxas::Programs,
    #[command(flatten)]
    silicon: gpu::Silicon,
    #[command(flatten)]
    reports: Reports,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Device {
    /// NVIDIA's disassembler must print what the spec prints, for generated instructions of every form
    Nvdisasm,
    /// What NVIDIA's compiler makes of PTX must compute what the PTX does
    Ptxas,
    /// The GPU must compute what the spec does
    Gpu,
}

impl Conform {
    pub fn run(self, context: &mut Context) -> Outcome {
        if self.device != Some(Device::Gpu) && self.silicon.is_given() {
            return Err(bad("--record, --replay and --driver are for `conform gpu`"));
        }
        if !matches!(self.device, Some(Device::Ptxas | Device::Gpu))
            && (self.programs.is_given() || self.count == Some(0))
        {
            return Err(bad(
                "--programs, --seconds, --reproducers and --count 0 are for `conform ptxas` and `conform gpu`",
            ));
        }
        let pool = &thread_pool(self.threads)?;
        match (self.device, &self.dut) {
            (Some(Device::Nvdisasm), _) => nvdisasm::run(&self, context, pool),
            (Some(Device::Ptxas), _) => ptxas::run(&self, context, pool),
            (Some(Device::Gpu), _) => gpu::run(&self, context),
            (None, command) => device::run(&self, command.as_deref().unwrap_or_default(), context, pool),
        }
    }

    fn count_or(&self, default: u32) -> usize {
        self.count.unwrap_or(default) as usize
    }

    /// The ISAs that were named, or else those that the tool knows.
    fn codecs_with(&self, context: &Context, role: &str) -> Result<Vec<Codec>, Failure> {
        let mut codecs = context.isas.several(&self.isas)?;
        codecs.retain(|codec| !self.isas.is_empty() || codec.isa().roles.contains_key(role));
        match codecs.iter().find(|codec| !codec.isa().roles.contains_key(role)) {
            None if !codecs.is_empty() => Ok(codecs),
            lacking => {
                let name = lacking.map_or("the spec", |codec| &codec.isa().name);
                Err(bad(format!("{name} declares no `role {role}`, which names an ISA to that tool")))
            }
        }
    }

    fn tool(&self, name: &str) -> Option<PathBuf> {
        Some(self.tool.clone().unwrap_or(name.into())).filter(|tool| find_tool(tool))
    }

    /// `device` is the words after `conform`.
    fn run_for<'a>(&'a self, context: &'a mut Context, device: &[&str]) -> Result<Run<'a>, Failure> {
        let command = command_line(["conform"].iter().chain(device));
        let mut settings = vec![("--seed", self.seed.to_string())];
        settings.extend(self.count.map(|count| ("--count", count.to_string())));
        let tool = self.tool.iter().map(|tool| ("--tool", tool.display().to_string()));
        let timeout = Some(self.timeout)
            .filter(|&timeout| timeout != 10)
            .map(|timeout| ("--timeout", timeout.to_string()));
        let options = settings
            .iter()
            .cloned()
            .chain(tool)
            .chain(timeout)
            .flat_map(|(flag, value)| [flag.to_owned(), value]);
        let again = format!("{} {}", context.invocation(&command), command_line(options));
        settings.extend(self.only.setting().into_iter().chain(self.programs.setting()));
        let suite = context.suite(&command, &self.isas, settings);
        Ok(Run { options: self, reporter: Reporter::new(context, &self.reports, suite)?, again, cases: 0 })
    }
}

/// Says so if it cannot be run.
pub fn find_tool(tool: &Path) -> bool {
    let Err(error) = Command::new(tool).arg("--version").output() else { return true };
    note(format_args!(
        "cannot run {}: {error}\nput the CUDA toolkit on the PATH, or give `conform` a --tool",
        tool.display()
    ));
    false
}

/// Numbers the cases that were asked for, and reports this shard's.
struct Run<'a> {
    options: &'a Conform,
    reporter: Reporter<'a>,
    /// The command that would run a case again, but for which one.
    again: String,
    cases: u64,
}

impl Run<'_> {
    /// Counts a case of a form or an operation with this name. Gives its index, if it is this shard's.
    fn claim(&mut self, id: &str, name: &str) -> Option<u64> {
        if self.options.only.has(name) { self.claim_any(id) } else { None }
    }

    /// The same, for a case that `--only` does not apply to.
    fn claim_any(&mut self, id: &str) -> Option<u64> {
        self.options
            .case
            .as_ref()
            .is_none_or(|case| case.eq_ignore_ascii_case(id))
            .then(|| self.claim_always())?
    }

    /// The same, for one that says why others cannot run.
    fn claim_always(&mut self) -> Option<u64> {
        self.cases += 1;
        Some(self.cases - 1).filter(|&index| self.options.shard.has(index))
    }

    /// Every case has been claimed.
    fn close_list(&mut self) -> Result<(), Failure> {
        self.reporter.position.total = Some(self.cases);
        if self.cases == 0 { Err(bad("there is no such case to run")) } else { Ok(()) }
    }

    fn add(&mut self, index: u64, mut result: CaseResult) -> Result<(), Failure> {
        if result.message.is_some() {
            let isa = result.id.split('/').next().unwrap_or_default();
            result.reproduce =
                Some(format!("{} {}", self.again, command_line(["--isa", isa, "--case", &result.id])));
        }
        self.reporter.add(index, result)
    }
}

/// For when a tool or a GPU is missing, which has been said.
const CANNOT_RUN: Outcome = Ok(Status::Undecided);
