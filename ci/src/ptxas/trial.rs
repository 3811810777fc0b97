//! A program's inputs, what PTX says comes of them, and how a build of it differs.

use std::sync::Arc;

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Effect, FloatFormat, Node, mask};
use sassure_lang::{Case, Isa};
use sassure_program::{Decoded, Module};
use sassure_semantics::{Argument, Launch, Report, Stop, bind};
use sassure_sim::{Engine, Options, Watch};

use super::compiler::{Compiler, kernel_name};
use super::program::{Origin, Program, Reader, Register, SLOT_BYTES};
use crate::values::{Values, seed_for};

/// Each has other parameters.
pub const LAUNCHES: usize = 3;
pub const THREADS: usize = 128;
const MOST_STEPS: u64 = 100_000;

/// PTX, changed so that a thread ends where one of its results is left open.
pub fn doubting(ptx: &Isa) -> Codec {
    let mut isa = ptx.clone();
    for form in &mut isa.forms {
        let changed = |Case { pins, behaviour }: &Case| {
            let mut behaviour = behaviour.clone();
            if behaviour.looseness().next().is_some() {
                let mut paths = behaviour.paths();
                let loose = behaviour.terms.iter().filter(
                    |&term| matches!(behaviour.terms.node(term), Node::Loose(kind, _) if kind.is_doubt()),
                );
                let when = paths.terms.any(loose.map(|term| paths.matters[term.index()]));
                behaviour.effects.push(Effect { when, action: Action::Exit });
                behaviour.terms = paths.terms.finish();
            }
            Case { pins: pins.clone(), behaviour }
        };
        form.cases = Vec::from_iter(form.cases.iter().map(changed)).into();
    }
    Codec::new(Arc::new(isa))
}

/// One launch: a row of sources for each thread, and one that they have in common.
#[derive(Clone)]
pub struct Inputs {
    pub rows: Vec<u8>,
    pub common: Vec<u8>,
}

pub struct Trial<'a> {
    pub ptx: &'a Isa,
    pub program: &'a Program,
    /// With the results that PTX gives.
    pub launches: Vec<(Inputs, Vec<u8>)>,
}

/// How a build fails to do what PTX says.
pub enum Departure {
    Value {
        launch: usize,
        thread: usize,
        register: Register,
        found: u64,
    },
    Fault(String),
    /// The spec cannot run the build.
    Unknown(String),
}

impl Inputs {
    pub fn new(ptx: &Isa, program: &Program, launch: usize) -> Inputs {
        let (mut values, inputs) =
            (Values::new(seed_for(program.seed, &launch.to_string())), program.inputs());
        let mut rows = vec![0; (THREADS + 1) * program.row_bytes()];
        for row in rows.chunks_mut(program.row_bytes()) {
            let mut value = 0;
            // Every register draws, so that shrinking a program leaves the others' values as they were.
            for (register, &(file, origin)) in program.registers.iter().enumerate() {
                value = values.number_near(value, ptx[file].width);
                if let Origin::Constant(constant) = origin {
                    value = constant;
                }
                if inputs.contains(&register) {
                    row[register * SLOT_BYTES..][..SLOT_BYTES].copy_from_slice(&value.to_le_bytes());
                }
            }
        }
        Inputs { common: rows.split_off(THREADS * program.row_bytes()), rows }
    }

    pub fn threads(&self) -> usize {
        self.rows.len() / self.common.len()
    }

    /// Gives the report, and the rows of results.
    pub fn run(&self, code: &Decoded, module: &Module, watch: Watch) -> Result<(Report, Vec<u8>), String> {
        let arguments = vec![
            Argument::Buffer(self.rows.clone()),
            Argument::Zeros(self.rows.len() as u64),
            Argument::Value(self.common.clone()),
        ];
        let launch = Launch { max_steps: MOST_STEPS, ..Launch::new([1; 3], [self.threads() as u32, 1, 1]) };
        let bound = bind(code.codec.isa(), module, &module.kernels[0], launch, arguments, &[], &[])
            .map_err(|error| error.message)?;
        let options = Options { engine: Engine::Vector, watch, ..Options::default() };
        let report = sassure_sim::run(code, &bound.launch, &bound.global, options);
        let results = bound.addresses[1].and_then(|address| bound.global.find(address, 0));
        Ok((report, results.expect("the results are a buffer").0.bytes()))
    }

    pub fn results(&self, code: &Decoded, module: &Module) -> Result<Vec<u8>, Departure> {
        if let Some(obstacle) = &module.kernels[0].obstacle {
            return Err(Departure::Unknown(obstacle.clone()));
        }
        let (report, results) = self.run(code, module, Watch::default()).map_err(Departure::Unknown)?;
        match report.stop {
            None => Ok(results),
            Some(Stop::Fault(fault)) => {
                Err(Departure::Fault(format!("`{}`: {}", code.text(fault.site.index), fault.kind.describe())))
            }
            Some(Stop::Unsupported(gap)) => {
                Err(Departure::Unknown(format!("`{}`: {}", code.text(gap.site.index), gap.reason)))
            }
        }
    }
}

impl<'a> Trial<'a> {
    /// `ptx` is [`doubting`]. The error is why the spec cannot run the PTX.
    pub fn new(
        ptx: &'a Codec,
        compiler: &Compiler,
        program: &'a Program,
        inputs: Vec<Inputs>,
    ) -> Result<Self, String> {
        let text = compiler.module(ptx.isa(), &[program], Reader::Simulator);
        let module = sassure_program::ptx::link(ptx, "program", &text, Some(&kernel_name(0)))
            .map_err(|error| error.message)?;
        let code = Decoded::new(ptx, &module.kernels[0].code)?;
        let launch = |inputs: Inputs| match inputs.results(&code, &module) {
            Ok(results) => Ok((inputs, results)),
            Err(Departure::Fault(why) | Departure::Unknown(why)) => Err(why),
            Err(Departure::Value { .. }) => unreachable!("nothing was compared"),
        };
        Ok(Trial {
            ptx: ptx.isa(),
            program,
            launches: inputs.into_iter().map(launch).collect::<Result<_, _>>()?,
        })
    }

    /// The threads of a launch whose results PTX specifies.
    pub fn specified(&self, launch: usize) -> Vec<usize> {
        let rows = self.launches[launch].1.chunks(self.program.row_bytes());
        let (count, marks) = (rows.len(), rows.map(|row| row[self.program.spare_offset()] != 0));
        let threads: Vec<usize> =
            marks.enumerate().filter_map(|(thread, is_marked)| is_marked.then_some(thread)).collect();
        // The others may have used what a thread in doubt gave them.
        if threads.len() < count && self.program.has_idiom() { Vec::new() } else { threads }
    }

    pub fn slot(&self, rows: &[u8], thread: usize, register: Register) -> u64 {
        u64::from_le_bytes(rows[thread * self.program.row_bytes() + register * SLOT_BYTES..].as_chunks().0[0])
    }

    /// Gives the number of results compared.
    pub fn hold(&self, codec: &Codec, build: &Module) -> Result<usize, Departure> {
        let (code, mut compared) =
            (Decoded::new(codec, &build.kernels[0].code).map_err(Departure::Unknown)?, 0);
        for (launch, (inputs, expected)) in self.launches.iter().enumerate() {
            let results = inputs.results(&code, build)?;
            for thread in self.specified(launch) {
                for &register in &self.program.results {
                    let [wanted, found] = [expected, &results].map(|rows| self.slot(rows, thread, register));
                    if wanted != found && !self.differ_only_in_nans(register, wanted, found) {
                        return Err(Departure::Value { launch, thread, register, found });
                    }
                    compared += 1;
                }
            }
        }
        Ok(compared)
    }

    fn differ_only_in_nans(&self, register: Register, a: u64, b: u64) -> bool {
        let writers =
            self.program.applications().filter(|applied| applied.results().any(|result| result == register));
        let agree_as = |&(format, _): &(FloatFormat, bool)| {
            (0..64).step_by(format.width() as usize).all(|low| {
                let [x, y] = [a, b].map(|bits| bits >> low & mask(format.width()) as u64);
                x == y || [x, y].iter().all(|bits| bits & format.canonical_nan() > format.infinity())
            })
        };
        writers.flat_map(|applied| &applied.operation.floats).any(agree_as)
    }

    /// The instructions of a build that some thread runs.
    pub fn executed(&self, codec: &Codec, build: &Module) -> Vec<Instruction> {
        let Ok(code) = Decoded::new(codec, &build.kernels[0].code) else { return Vec::new() };
        let run = self.launches[0].0.run(&code, build, Watch { profile: true, ..Watch::default() });
        let counted = code.entries.into_iter().zip(run.map_or(Vec::new(), |(report, _)| report.profile));
        counted
            .filter(|(_, counts)| counts.active_lanes > 0)
            .filter_map(|(entry, _)| entry.instruction.ok())
            .collect()
    }
}
