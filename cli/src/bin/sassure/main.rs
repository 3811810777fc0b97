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
mod export;
mod fuzz;
mod inject;
mod lint;
mod merge;
mod outcome;
mod relink;
mod reporter;
mod routines;
mod run;
mod shell;
mod vectors;
mod view;
mod walk;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use isas::Isas;
use outcome::{Failure, Outcome};
use reporter::command_line;
use sassure::internal::{files, input, isas};

/// The end of a command's help.
macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:" $(, "\n  sassure ", $line)+) };
}

/// One checked specification of NVIDIA's SASS, and the tools that come from it.
#[derive(Parser)]
#[command(
    name = "sassure",
    version,
    after_help = concat!(
        examples!("explain XMAD.PSL.CBCC", "disasm kernels.cubin", "check --isa sm_50"),
        "\n\nExit status: 0 holds or done, 1 a finding, 2 bad usage or input, 3 undecided."
    )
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
    #[command(after_help = examples!("check --isa sm_50 --only xmad", "check --spec my.isa --junit report.xml"))]
    Check(check::Check),
    /// Prove the theorems in your own files
    #[cfg(feature = "z3")]
    #[command(after_help = examples!("prove theorems.isa --isa sm_75"))]
    Prove(check::Prove),
    /// Prove that two listings, or a kernel in two files, do the same
    #[cfg(feature = "z3")]
    #[command(after_help = examples!("equiv old.sass new.sass --isa sm_75 --live-out R0,P1 --assume 'R2 < 32'", "equiv old.cubin new.cubin --kernel saxpy"))]
    Equiv(compare::Equiv),
    /// Prove that a compiled kernel does what its PTX says
    #[cfg(feature = "z3")]
    #[command(after_help = examples!("validate kernels.ptx kernels.cubin --kernel saxpy"))]
    Validate(compare::Validate),
    /// Disassemble a cubin, a fatbin, an object, an executable, a library, or bare code
    #[command(after_help = examples!("disasm libkernels.so --isa sm_80 --kernel saxpy", "disasm code.bin --raw --isa sm_50"))]
    Disasm(disasm::Disasm),
    /// Assemble a listing to a cubin, or to bare code
    #[command(after_help = examples!("asm edited.sass --schedule -o edited.cubin", "asm code.sass --raw --isa sm_75 -o code.bin"))]
    Asm(asm::Asm),
    /// Find scheduling hazards in a cubin, a library or a listing
    #[command(after_help = examples!("lint edited.sass", "lint libkernels.so --isa sm_80"))]
    Lint(lint::Lint),
    /// Show live and free registers, parameter names, issue cycles, bank conflicts and control flow
    #[command(alias = "analyze")]
    #[command(after_help = examples!("analyse kernels.cubin --kernel saxpy --ranges", "analyse kernels.cubin --kernel saxpy --dot"))]
    Analyse(analyse::Analyse),
    /// Run an nvcc command with edited cubins in place of those that it compiles
    #[command(after_help = examples!("relink edited.cubin -- nvcc -arch=sm_90 main.cu -o program"))]
    Relink(relink::Relink),
    /// Run a kernel of a cubin, a PTX file or a listing on the simulator
    #[command(after_help = examples!("run kernels.cubin --kernel scale --grid 4 --block 256 --arg buf=in.npy --arg u32=1000 --save 0=out.npy"))]
    Run(Box<run::Run>),
    /// Run a kernel many times, each with a fault, and report what comes of them
    #[command(after_help = examples!("inject kernels.cubin --kernel scale --block 32 --arg zeros=128 --arg u32=32 --faults 1000"))]
    Inject(Box<inject::Inject>),
    /// Say what an instruction and each of its modifiers does
    #[command(after_help = examples!("explain XMAD.PSL.CBCC", "explain 'IADD3 R1, R2, -R3, RZ' --isa sm_70"))]
    Explain(explain::Explain),
    /// Write the reference manual as a static site
    #[command(after_help = examples!("view -o site"))]
    View(view::View),
    /// Write test vectors for encodings and behaviour, as JSON Lines
    #[command(after_help = examples!("vectors --isa sm_75 --count 1000 -o sm_75.jsonl"))]
    Vectors(vectors::Vectors),
    /// Hold another tool, a compiler or a GPU to the spec
    #[command(after_help = examples!("conform nvdisasm --isa sm_75", "conform --isa sm_75 --dut ./my-assembler --junit report.xml"))]
    Conform(Box<conform::Conform>),
    /// Compare the simulator with the semantics on random programs
    #[command(after_help = examples!("fuzz --isa sm_75 --seconds 60"))]
    Fuzz(fuzz::Fuzz),
    /// Put together the reports of a run's shards
    #[command(after_help = examples!("merge shard1.jsonl shard2.jsonl"))]
    Merge(merge::Merge),
    /// Show the evidence behind each form
    #[command(after_help = examples!("coverage --isa sm_90"))]
    Coverage(coverage::Coverage),
    /// Write the spec as Rust, C, JSON or SMT-LIB, or a kernel as C for an FPGA
    #[command(subcommand)]
    #[command(after_help = examples!("export rust --isa sm_75 -o sm_75.rs", "export hls saxpy.ptx --kernel saxpy -o design"))]
    Export(export::Export),
    /// Print a shell's completions
    #[command(after_help = examples!("completions bash > ~/.local/share/bash-completion/completions/sassure"))]
    Completions(shell::Completions),
    /// Print the man page
    #[command(after_help = examples!("man -o ~/.local/share/man/man1"))]
    Man(shell::Man),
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
        Command::Export(command) => command.run(context),
        Command::Completions(command) => command.run(context),
        Command::Man(command) => command.run(context),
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
