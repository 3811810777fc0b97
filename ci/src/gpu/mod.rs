//! Holds the spec to a GPU. The driver is loaded in a process of its own, since a kernel that faults spoils its context.

pub mod driver;
mod harness;
pub mod record;

use std::ffi::OsStr;
use std::io::{BufRead, Write};
use std::process::Command;
use std::time::Duration;

pub use harness::Harness;
use record::Seen;
use sassure_codec::Codec;
use sassure_lang::FormId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::device::process::Process;
use crate::ptxas::Target;
use crate::ptxas::compiler::Level;
use crate::ptxas::program::{Program, Reader, SLOT_BYTES};
use crate::values::{Values, seed_for};
use crate::vectors::{Vector, state};

/// The driver may take this long to start.
const START_LIMIT: Duration = Duration::from_secs(60);
const TRIES_PER_VECTOR: usize = 16;
/// The dynamic shared memory of every launch.
const SHARED_BYTES: u32 = 16 << 10;
/// Each costs a new context, so a form is left after this many.
const MOST_FAILURES: usize = 3;

/// One block of a kernel that takes sources, results of the same size, and a row in common. It has a thread for each row.
#[derive(Serialize, Deserialize)]
pub struct Job {
    #[serde(with = "bytes")]
    pub cubin: Vec<u8>,
    #[serde(with = "bytes")]
    pub sources: Vec<u8>,
    #[serde(with = "bytes")]
    pub common: Vec<u8>,
}

mod bytes {
    use base64::prelude::*;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// The driver's process: answers a greeting, and then jobs until one fails.
pub fn serve(library: &OsStr, requests: impl BufRead, out: &mut dyn Write) -> std::io::Result<()> {
    let gpu = driver::Gpu::open(library);
    for request in requests.lines() {
        let answer = match (&gpu, serde_json::from_str::<Job>(&request?)) {
            (Err(error), _) => Err(error.clone()),
            (Ok(gpu), Err(_)) => Ok(json!({ "name": gpu.name, "isa": gpu.isa })),
            (Ok(gpu), Ok(job)) => gpu.launch(&job).map(|results| json!({ "results": hex::encode(results) })),
        };
        writeln!(out, "{}", answer.unwrap_or_else(|error| json!({ "error": error })))?;
        out.flush()?;
    }
    Ok(())
}

pub struct Silicon<'a> {
    /// Makes the command that runs [`serve`].
    server: &'a dyn Fn() -> Command,
    process: Option<Process>,
    limit: Duration,
    pub name: String,
    pub isa: String,
}

impl<'a> Silicon<'a> {
    /// The error is why there is no GPU to use.
    pub fn open(server: &'a dyn Fn() -> Command, limit: Duration) -> Result<Self, String> {
        let mut silicon = Silicon { server, process: None, limit, name: String::new(), isa: String::new() };
        let answer = silicon.ask(&json!({}), START_LIMIT)?;
        [silicon.name, silicon.isa] =
            ["name", "isa"].map(|key| answer[key].as_str().unwrap_or_default().to_owned());
        Ok(silicon)
    }

    fn ask(&mut self, request: &Value, limit: Duration) -> Result<Value, String> {
        let (process, limit) = match self.process.take() {
            Some(process) => (Ok(process), limit),
            None => (Process::start((self.server)()), limit.max(START_LIMIT)),
        };
        let asked = process.and_then(|mut process| Ok((process.ask(request, limit)?, process)));
        let (answer, process) = asked.map_err(|breakage| format!("the driver failed: {breakage}"))?;
        answer["error"].as_str().map_or(Ok(()), Err)?;
        self.process = Some(process);
        Ok(answer)
    }

    fn launch(&mut self, job: &Job) -> Result<Vec<u8>, String> {
        let answer = self.ask(&json!(job), self.limit)?;
        hex::decode(answer["results"].as_str().unwrap_or_default()).map_err(|error| error.to_string())
    }

    /// The error is the harness's, and not the GPU's.
    pub fn run_instructions(
        &mut self,
        codec: &Codec,
        harness: &Harness,
        vectors: &[Vector],
    ) -> Result<Vec<Seen>, String> {
        let (mut all, mut failures) = (Vec::new(), 0);
        for vector in vectors {
            let seen = self.run_instruction(codec, harness, vector)?;
            failures += usize::from(matches!(seen, Seen::Failure { .. }));
            all.push(seen);
            if failures == MOST_FAILURES {
                break;
            }
        }
        Ok(all)
    }

    fn run_instruction(&mut self, codec: &Codec, harness: &Harness, vector: &Vector) -> Result<Seen, String> {
        let (isa, text) = (codec.isa(), codec.text(&vector.instruction, 0));
        Ok(match self.launch(&harness.job(vector)?) {
            Ok(results) => {
                let found = state::before(isa, &Harness::found(vector, &results));
                let word = json!(format!("{:#x}", codec.encode(&vector.instruction)));
                Seen::Instruction { text, word, state: state::before(isa, &vector.state), found }
            }
            Err(error) => Seen::Failure { text, error },
        })
    }

    /// The optimised build of a generated program, on its first inputs.
    pub fn run_program(&mut self, target: &Target, program: &Program) -> Result<Seen, String> {
        let (compiler, trial) = (&target.compiler, target.trial(program)?);
        let cubin = compiler
            .compile(&compiler.module(target.ptx(), &[program], Reader::Compiler), Level::Optimised)?;
        let (inputs, _) = trial.launches[0].clone();
        let job = Job { cubin, sources: inputs.rows, common: inputs.common };
        let slots = |thread: usize| {
            program.results.iter().map(move |result| thread * program.row_bytes() + result * SLOT_BYTES)
        };
        Ok(match self.launch(&job) {
            Ok(results) => Seen::Kernel {
                job,
                results,
                checked: trial.specified(0).into_iter().flat_map(slots).collect(),
            },
            Err(error) => Seen::Failure { text: program.body(target.ptx(), Reader::Compiler), error },
        })
    }
}

/// None, if the form is not one that the harness can run.
pub fn vectors_of(codec: &Codec, harness: &Harness, form: FormId, seed: u64, count: usize) -> Vec<Vector> {
    let values = &mut Values::new(seed_for(seed, &codec.isa()[form].name));
    let tries = if codec.isa()[form].cases.is_empty() { 0 } else { count * TRIES_PER_VECTOR };
    (0..tries).filter_map(|_| harness.draw(form, values)).take(count).collect()
}
