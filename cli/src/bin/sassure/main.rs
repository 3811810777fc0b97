//! The `sassure` command. Each subcommand is a module; only this crate knows the JSON that they print.

mod analyse;
mod asm;
#[cfg(feature = "z3")]
mod check;
#[cfg(feature = "z3")]
mod compare;
mod conform;
mod coverage;
mod disasm;
#[cfg(feature = "z3")]
mod effort;
mod explain;
mod fuzz;
mod inject;
mod lint;
mod merge;
mod outcome;
mod relink;
mod reporter;
mod routines;
mod run;
mod vectors;
mod view;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use isas::Isas;
use outcome::{Failure, Outcome};
use reporter::command_line;
use sassure::internal::{files, input, isas};

/// One checked specification of NVIDIA's SASS, and the tools that come from it.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 holds or done, 1 a finding, 2 bad usage or input, 3 undecided."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Use the ISAs of your own `.isa` file, or folder of them
    #[arg(long, global = true, value_name = "PATH")]
    spec: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Prove the spec's encoding properties and its theorems
    #[cfg(feature = "z3")]
    Check(check::Check),
    /// Prove the theorems in your own files
    #[cfg(feature = "z3")]
    Prove(check::Prove),
    /// Prove that two listings, or a kernel in two files, do the same
    #[cfg(feature = "z3")]
    Equiv(compare::Equiv),
    /// Prove that a compiled kernel does what its PTX says
    #[cfg(feature = "z3")]
    Validate(compare::Validate),
    /// Disassemble a cubin, a fatbin, an object, an executable, a library, or bare code
    Disasm(disasm::Disasm),
    /// Assemble a listing to a cubin, or to bare code
    Asm(asm::Asm),
    /// Find scheduling hazards in a cubin, a library or a listing
    Lint(lint::Lint),
    /// Show live and free registers, parameter names, issue cycles, bank conflicts and control flow
    #[command(alias = "analyze")]
    Analyse(analyse::Analyse),
    /// Run an nvcc command with edited cubins in place of those that it compiles
    Relink(relink::Relink),
    /// Run a kernel of a cubin, a PTX file or a listing on the simulator
    Run(Box<run::Run>),
    /// Run a kernel many times, each with a fault, and report what comes of them
    Inject(Box<inject::Inject>),
    /// Say what an instruction and each of its modifiers does
    Explain(explain::Explain),
    /// Write the reference manual as a static site
    View(view::View),
    /// Write test vectors for encodings and behaviour, as JSON Lines
    Vectors(vectors::Vectors),
    /// Hold another tool, a compiler or a GPU to the spec
    Conform(Box<conform::Conform>),
    /// Compare the simulator with the semantics on random programs
    Fuzz(fuzz::Fuzz),
    /// Put together the reports of a run's shards
    Merge(merge::Merge),
    /// Show the evidence behind each form
    Coverage(coverage::Coverage),
    /// What `conform gpu` starts, so that a kernel that faults or hangs takes only this process with it
    #[command(hide = true)]
    GpuDriver(conform::Driver),
}

/// What every command gets.
pub struct Context<'a> {
    pub isas: Isas,
    pub json: bool,
    pub out: &'a mut (dyn Write + 'static),
}

impl Context<'_> {
    /// How to start a command again with the same spec.
    fn invocation(&self, command: &str) -> String {
        let spec =
            self.isas.spec.iter().map(|path| format!(" --spec {}", command_line([path.to_string_lossy()])));
        format!("sassure {command}{}", String::from_iter(spec))
    }

    /// What a report calls its run: the command, and the options that decide its cases.
    fn suite(
        &self,
        command: &str,
        isas: &[String],
        settings: impl IntoIterator<Item = (&'static str, String)>,
    ) -> String {
        let options = isas.iter().map(|isa| ("--isa", isa.to_lowercase())).chain(settings);
        let words = options.map(|(flag, value)| format!(" {}", command_line([flag, &value])));
        format!("{command}{}", String::from_iter(words))
    }
}

fn main() -> ExitCode {
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let outcome = dispatch(Arguments::parse(), &mut out);
    let flushed = out.flush().map_err(Failure::from);
    outcome::exit_code(outcome.and_then(|status| flushed.map(|()| status)))
}

fn dispatch(arguments: Arguments, out: &mut (dyn Write + 'static)) -> Outcome {
    let context = &mut Context { isas: Isas { spec: arguments.spec }, json: arguments.json, out };
    match arguments.command {
        #[cfg(feature = "z3")]
        Command::Check(command) => command.run(context),
        #[cfg(feature = "z3")]
        Command::Prove(command) => command.run(context),
        #[cfg(feature = "z3")]
        Command::Equiv(command) => command.run(context),
        #[cfg(feature = "z3")]
        Command::Validate(command) => command.run(context),
        Command::Disasm(command) => command.run(context),
        Command::Asm(command) => command.run(context),
        Command::Lint(command) => command.run(context),
        Command::Analyse(command) => command.run(context),
        Command::Relink(command) => command.run(context),
        Command::Run(command) => command.run(context),
        Command::Inject(command) => command.run(context),
        Command::Explain(command) => command.run(context),
        Command::View(command) => command.run(context),
        Command::Conform(command) => command.run(context),
        Command::Fuzz(command) => command.run(context),
        Command::Vectors(command) => command.run(context),
        Command::Merge(command) => command.run(context),
        Command::Coverage(command) => command.run(context),
        Command::GpuDriver(command) => command.run(context),
    }
}

/// The `--only` option of the commands that go through a spec.
#[derive(clap::Args)]
struct Only {
    /// Only the forms and theorems whose names contain one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
}

impl Only {
    fn setting(&self) -> Option<(&'static str, String)> {
        (!self.only.is_empty()).then(|| ("--only", self.only.join(",")))
    }

    fn has(&self, name: &str) -> bool {
        self.only.is_empty()
            || self.only.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
    }
}

fn thread_pool(threads: Option<std::num::NonZero<usize>>) -> Result<rayon::ThreadPool, Failure> {
    const MOST_THREADS: usize = 1024;
    /// z3 recurses deeply on long chains of terms.
    const STACK_BYTES: usize = 64 << 20;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or_else(all_cores).get().min(MOST_THREADS));
    pool.stack_size(STACK_BYTES)
        .build()
        .map_err(|error| outcome::bad(format!("cannot start threads: {error}")))
}

fn all_cores() -> std::num::NonZero<usize> {
    std::thread::available_parallelism().unwrap_or(std::num::NonZero::<usize>::MIN)
}
