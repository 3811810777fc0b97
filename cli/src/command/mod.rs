//! The `sassure` command. Each subcommand is a module, with its options and its rendering. The work
//! is the library's.

mod analyse;
mod asm;
mod check;
mod compare;
mod conform;
mod context;
mod coverage;
mod disasm;
mod effort;
mod exec;
mod explain;
mod export;
mod fmt;
mod fuzz;
mod inject;
mod lint;
mod lsp;
mod merge;
mod options;
mod outcome;
mod relink;
mod reporter;
mod run;
mod shell;
mod vectors;
mod view;

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use context::Context;
use sassure::{Error, Spec};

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

// Building the options of every command would take a quarter of the shortest run.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Prove the spec's encoding properties and its theorems
    #[command(after_help = examples!("check --isa sm_50 --only xmad", "check --spec my.isa --junit report.xml"))]
    Check(check::Check),
    /// Prove the theorems in your own files
    #[command(after_help = examples!("prove theorems.isa --isa sm_75"))]
    Prove(check::Prove),
    /// Prove that two listings, or a kernel in two files, do the same
    #[command(after_help = examples!("equiv old.sass new.sass --isa sm_75 --live-out R0,P1 --assume 'R2 < 32'", "equiv old.cubin new.cubin --kernel saxpy"))]
    Equiv(compare::Equiv),
    /// Prove that a compiled kernel does what its PTX says
    #[command(after_help = examples!("validate kernels.ptx kernels.cubin --kernel saxpy"))]
    Validate(compare::Validate),
    /// Disassemble a cubin, a fatbin, an object, an executable, a library, or bare code
    #[command(after_help = examples!("disasm libkernels.so --isa sm_80 --kernel saxpy", "disasm code.bin --raw --isa sm_50"))]
    Disasm(disasm::Disasm),
    /// Assemble a listing to a cubin, or to bare code
    #[command(after_help = examples!("asm edited.sass --schedule -o edited.cubin", "asm code.sass --raw --isa sm_75 -o code.bin"))]
    Asm(asm::Asm),
    /// Find scheduling hazards, or quirks of FlexGripPlus, in a cubin, a library or a listing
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
    Run(Box<run::RunCommand>),
    /// Run an unchanged CUDA program, or PyTorch, on a simulated GPU
    #[command(after_help = examples!("exec -- ./program", "exec --isa sm_80 --sanitize -- pytest tests"))]
    Exec(exec::Exec),
    /// Run a kernel many times, each with a fault, and report what comes of them
    #[command(after_help = examples!("inject kernels.cubin --kernel scale --block 32 --arg zeros=128 --arg u32=32 --faults 1000"))]
    Inject(Box<inject::Inject>),
    /// Say what an instruction and each of its modifiers does
    #[command(after_help = examples!("explain XMAD.PSL.CBCC", "explain 'IADD3 R1, R2, -R3, RZ' --isa sm_70", "explain --source IADD3 --isa sm_75"))]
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
    /// Format `.isa` files
    #[command(after_help = examples!("fmt my.isa", "fmt --check specs/"))]
    Fmt(fmt::Fmt),
    /// Serve an editor with diagnostics, hover, definitions and formatting for `.isa` files
    #[command(after_help = examples!("lsp"))]
    Lsp(lsp::Lsp),
    /// Print a shell's completions
    #[command(after_help = examples!("completions bash > ~/.local/share/bash-completion/completions/sassure"))]
    Completions(shell::Completions),
    /// Print the man page
    #[command(after_help = examples!("man -o ~/.local/share/man/man1"))]
    Man(shell::Man),
    /// What `conform gpu` starts, so that a kernel that faults or hangs takes only this process
    /// with it
    #[command(hide = true)]
    GpuDriver(conform::Driver),
}

/// Runs the command on this process's standard streams, and returns its exit status.
///
/// The first of `arguments` is the command's name. `launcher` is a file that starts the command
/// again, for a process that is not the program `sassure` itself, such as an interpreter.
pub fn main(arguments: impl IntoIterator<Item = OsString>, launcher: Option<PathBuf>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            // There is nowhere left to report a failure.
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let outcome = dispatch(arguments, launcher, &mut out);
    let flushed = out.flush().map_err(Error::from);
    outcome::exit_code(outcome.and_then(|status| flushed.map(|()| status)))
}

fn dispatch(
    arguments: Arguments,
    launcher: Option<PathBuf>,
    out: &mut (dyn Write + 'static),
) -> Result<u8, Error> {
    let context = &mut Context {
        spec: arguments.spec.map_or_else(Spec::builtin, Spec::from_path),
        json: arguments.json,
        launcher,
        out,
    };
    let outcome = match arguments.command {
        // Its status is another program's.
        Command::Exec(command) => return command.run(context),
        Command::Check(command) => command.run(context),
        Command::Prove(command) => command.run(context),
        Command::Equiv(command) => command.run(context),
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
        Command::Fmt(command) => command.run(context),
        Command::Lsp(command) => command.run(context),
        Command::Completions(command) => command.run(context, Arguments::command()),
        Command::Man(command) => command.run(context, Arguments::command()),
        Command::GpuDriver(command) => command.run(context),
    };
    outcome.map(outcome::code_of)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    /// A command's options are added late, and a doc comment on them would replace its summary.
    #[test]
    fn each_command_keeps_its_summary_when_its_options_are_added() {
        let listed = super::Arguments::command();
        let mut built = listed.clone();
        built.build();
        for (before, after) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert!(before.get_about().is_some(), "{before}");
            assert_eq!(before.get_about(), after.get_about(), "{before}");
        }
    }
}
