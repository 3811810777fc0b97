//! `equiv` and `validate`

mod report;

use std::path::PathBuf;

use sassure::equiv::{self, ProofOptions};
use sassure::{Cancel, Input, validate};

use crate::command::context::Context;
use crate::command::effort::EffortOptions;
use crate::command::outcome::Outcome;

#[derive(clap::Args)]
pub struct Equiv {
    /// A listing, or a file with a compiled kernel; `-` is stdin
    a: PathBuf,
    /// The other
    b: PathBuf,
    /// The ISA, where a file does not say or has code for several
    #[arg(long)]
    isa: Option<String>,
    /// That of the second file, if it is another
    #[arg(long, value_name = "ISA")]
    isa_b: Option<String>,
    /// The kernel, where a file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// That of the second file, if it has another name
    #[arg(long, value_name = "NAME")]
    kernel_b: Option<String>,
    /// The registers and predicates that must agree, `global`, `shared` and `local` [default: all
    /// that either writes]
    #[arg(long, value_name = "R0,P1,...", value_delimiter = ',')]
    live_out: Vec<String>,
    #[command(flatten)]
    proof: Proof,
}

#[derive(clap::Args)]
pub struct Validate {
    /// The PTX; `-` is stdin
    ptx: PathBuf,
    /// What was compiled from it: a cubin, a fatbin, an executable, a library or a listing
    sass: PathBuf,
    /// The ISA, where the second file has code for several
    #[arg(long)]
    isa: Option<String>,
    /// Only this kernel [default: each of the PTX's]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    #[command(flatten)]
    proof: Proof,
}

#[derive(clap::Args)]
struct Proof {
    /// A condition on starting values, such as `R2 < 32` or `param1 & 15 == 0`; may be repeated
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// What holds at the head of a loop of the second program, such as `0x120: R4 < 32`; it is proved, and may be repeated
    #[arg(long, value_name = "OFFSET: CONDITION")]
    invariant: Vec<String>,
    /// How many rounds of a loop to follow, if it cannot be proved for all
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(2..=1024))]
    unroll: u32,
    #[command(flatten)]
    effort: EffortOptions,
}

impl Equiv {
    pub fn run(self, context: &mut Context) -> Outcome {
        let first = Input::file(self.a)
            .spec(&context.spec)
            .isa(self.isa.as_deref())
            .kernel(self.kernel.as_deref());
        let second = Input::file(self.b)
            .spec(&context.spec)
            .isa(self.isa_b.or(self.isa).as_deref())
            .kernel(self.kernel_b.or(self.kernel).as_deref());
        let mut options = equiv::Options::default();
        options.live_out = self.live_out;
        options.proof = self.proof.options();

        let report = equiv::run(&first, &second, &options, &Cancel::new())?;
        report::print(context, &report)?;
        Ok(report.status())
    }
}

impl Validate {
    pub fn run(self, context: &mut Context) -> Outcome {
        let ptx = Input::file(self.ptx)
            .spec(&context.spec)
            .kernel(self.kernel.as_deref());
        let sass = Input::file(self.sass)
            .spec(&context.spec)
            .isa(self.isa.as_deref());
        let options = self.proof.options();
        validate::run(&ptx, &sass, &options, &Cancel::new(), |report| {
            Ok(report::print(context, report)?)
        })
    }
}

impl Proof {
    fn options(self) -> ProofOptions {
        let mut options = ProofOptions::default();
        options.assume = self.assume;
        options.invariants = self.invariant;
        options.unroll = self.unroll;
        options.effort = self.effort.effort();
        options
    }
}
