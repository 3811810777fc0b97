//! The `sassure` command. Each subcommand is a module; only this crate knows the JSON that they print.

mod asm;
#[cfg(feature = "z3")]
mod check;
mod conform;
mod disasm;
mod explain;
mod fuzz;
mod outcome;
mod run;
mod view;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use isas::Isas;
use outcome::{Failure, Outcome};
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
    /// Disassemble a cubin, a fatbin, an object, an executable, a library, or bare code
    Disasm(disasm::Disasm),
    /// Assemble a listing to a cubin, or to bare code
    Asm(asm::Asm),
    /// Run a kernel of a cubin, a PTX file or a listing on the simulator
    Run(run::Run),
    /// Say what an instruction and each of its modifiers does
    Explain(explain::Explain),
    /// Write the reference manual as a static site
    View(view::View),
    /// Hold another tool to the spec
    Conform(conform::Conform),
    /// Compare the simulator with the semantics on random programs
    Fuzz(fuzz::Fuzz),
}

/// What every command gets.
pub struct Context<'a> {
    pub isas: Isas,
    pub json: bool,
    pub out: &'a mut (dyn Write + 'static),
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
        Command::Disasm(command) => command.run(context),
        Command::Asm(command) => command.run(context),
        Command::Run(command) => command.run(context),
        Command::Explain(command) => command.run(context),
        Command::View(command) => command.run(context),
        Command::Conform(command) => command.run(context),
        Command::Fuzz(command) => command.run(context),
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
    fn has(&self, name: &str) -> bool {
        self.only.is_empty()
            || self.only.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
    }
}

fn all_cores() -> std::num::NonZero<usize> {
    std::thread::available_parallelism().unwrap_or(std::num::NonZero::<usize>::MIN)
}
