//! `equiv` and `validate`

mod report;

use std::path::PathBuf;
use std::time::Instant;

use report::Report;
use sassure_checker::compare::{Comparison, Finding, Location, Mode, Precondition, Program};
use sassure_codec::Codec;
use sassure_lang::ir::Space;
use sassure_program::{Decoded, Module, container, names, ptx};

use crate::effort::Effort;
use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, bad};
use crate::{Context, files};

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
    /// The registers and predicates that must agree, `global` and `shared` [default: all that either writes]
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
    /// How many rounds of a loop to follow, if it cannot be proved for all
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(2..=1024))]
    unroll: u32,
    #[command(flatten)]
    effort: Effort,
}

struct Loaded {
    input: Input,
    codec: Codec,
    module: Module,
    is_compiled: bool,
}

impl Loaded {
    fn new(context: &Context, input: Input, bytes: Vec<u8>) -> Result<Loaded, Failure> {
        let is_compiled = container::is_container(&bytes);
        // The warnings are about scheduling and metadata, which are not compared.
        let (codec, module, _) = input.kernel(&context.isas, bytes)?;
        Ok(Loaded { input, codec, module, is_compiled })
    }

    fn is_ptx(&self) -> bool {
        !self.codec.isa().is_encoded()
    }

    /// Whether it says how it is launched.
    fn is_kernel(&self) -> bool {
        let convention = self.codec.isa().launch.as_ref();
        (self.is_compiled || self.is_ptx() || !self.module.kernels[0].parameters.is_empty())
            && convention.is_some_and(|convention| {
                convention.parameters.0 == Space::Constant && convention.start.is_none()
            })
    }
}

fn read_both(inputs: &[Input; 2]) -> Result<[Vec<u8>; 2], Failure> {
    if inputs.iter().all(|input| files::is_standard(&input.file)) {
        return Err(bad("only one of the two files can be stdin"));
    }
    Ok([inputs[0].bytes()?, inputs[1].bytes()?])
}

impl Equiv {
    pub fn run(self, context: &mut Context) -> Outcome {
        let inputs = [
            Input { file: self.a, isa: self.isa.clone(), kernel: self.kernel.clone(), raw: false },
            Input {
                file: self.b,
                isa: self.isa_b.or(self.isa),
                kernel: self.kernel_b.or(self.kernel),
                raw: false,
            },
        ];
        let ([first, second], [a, b]) = (read_both(&inputs)?, inputs);
        let sides = [Loaded::new(context, a, first)?, Loaded::new(context, b, second)?];
        if let Some(side) = sides.iter().find(|side| side.is_ptx()) {
            return Err(side
                .input
                .error("it is PTX")
                .help("`validate` compares PTX with SASS".to_owned())
                .into());
        }
        let names = self.live_out.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        let live_out: Vec<Location> = names.map(|name| location(name, &sides)).collect::<Result<_, _>>()?;
        let are_kernels = sides.iter().all(Loaded::is_kernel)
            && live_out.iter().all(|place| *place == Location::Memory(Space::Global));
        self.proof.run(context, &sides, if are_kernels { Mode::Kernels } else { Mode::Listings }, live_out)
    }
}

fn location(name: &str, sides: &[Loaded; 2]) -> Result<Location, Failure> {
    if let Some(space) =
        [Space::Global, Space::Shared].into_iter().find(|space| space.name().eq_ignore_ascii_case(name))
    {
        return Ok(Location::Memory(space));
    }
    match sides.iter().map(|side| side.codec.isa()).find(|isa| isa.register_named(name).is_none()) {
        Some(isa) => {
            Err(bad(format!("--live-out: `{name}` is not `global`, `shared` or a register of {}", isa.name)))
        }
        None => Ok(Location::Register(name.to_owned())),
    }
}

impl Validate {
    pub fn run(self, context: &mut Context) -> Outcome {
        let inputs = |kernel: &Option<String>| {
            [(&self.ptx, None), (&self.sass, self.isa.clone())].map(|(file, isa)| Input {
                file: file.clone(),
                isa,
                kernel: kernel.clone(),
                raw: false,
            })
        };
        let (bytes, [source, _]) = (read_both(&inputs(&None))?, inputs(&None));
        let text = (!container::is_container(&bytes[0]))
            .then(|| sassure_lang::decode_text(&files::name(&self.ptx), &bytes[0]))
            .transpose()?;
        let text = text
            .filter(|text| ptx::is_ptx(text))
            .ok_or_else(|| source.error("it is not PTX, which comes first"))?;
        let mut kernels = ptx::kernels(&files::name(&self.ptx), &text)?;
        if self.kernel.is_some() || kernels.is_empty() {
            let chosen = names::choose(
                &Vec::from_iter(kernels.iter().map(String::as_str)),
                self.kernel.as_deref(),
                "kernel",
            );
            kernels = vec![kernels.swap_remove(chosen.map_err(|error| files::about(&self.ptx, error))?)];
        }
        kernels.into_iter().try_fold(Status::Holds, |status, kernel| {
            let [source, compiled] = inputs(&Some(kernel));
            let sides = [
                Loaded::new(context, source, bytes[0].clone())?,
                Loaded::new(context, compiled, bytes[1].clone())?,
            ];
            if sides[1].is_ptx() || !sides[1].is_kernel() {
                return Err(sides[1]
                    .input
                    .error("it is not a compiled kernel, nor the listing of one")
                    .into());
            }
            Ok(status.max(self.proof.run(context, &sides, Mode::Validation, Vec::new())?))
        })
    }
}

impl Proof {
    fn run(
        &self,
        context: &mut Context,
        sides: &[Loaded; 2],
        mode: Mode,
        live_out: Vec<Location>,
    ) -> Outcome {
        let kernels = sides.each_ref().map(|side| &side.module.kernels[0]);
        if mode != Mode::Listings && kernels[0].parameters != kernels[1].parameters {
            let other = files::name(&sides[0].input.file);
            return Err(sides[1]
                .input
                .error(format!("{} has other parameters here than in {other}", kernels[1].name))
                .into());
        }
        let decode = |side: usize| {
            Decoded::new(&sides[side].codec, &kernels[side].code).map_err(|why| sides[side].input.error(why))
        };
        let (codes, start) = ([decode(0)?, decode(1)?], Instant::now());
        let programs = [0, 1].map(|side| Program { code: &codes[side], module: &sides[side].module });
        let preconditions = self
            .assume
            .iter()
            .map(|text| Precondition::new(text, programs[0], mode))
            .collect::<Result<_, _>>()?;
        let (options, scripts) = self.effort.options()?;
        let finding =
            Comparison { programs, mode, live_out, preconditions, unroll: self.unroll }.decide(&options)?;
        scripts.finish()?;
        let (invocation, time) = (context.invocation("run"), start.elapsed());
        let report = Report { finding: &finding, sides, mode, unroll: self.unroll, invocation, time };
        if context.json {
            writeln!(context.out, "{}", report.json())?
        } else {
            report.write(context.out)?
        }
        context.out.flush()?;
        Ok(match finding {
            Finding::Proved { .. } => Status::Holds,
            Finding::Refuted(_) => Status::Finding,
            Finding::Bounded { .. } | Finding::Undecided(_) => Status::Undecided,
        })
    }
}
