//! What a GPU was seen to do. A live run is judged from these too, so a replay gives the same verdicts.

use std::collections::BTreeSet;

use sassure_codec::Codec;
use sassure_lang::FormId;
use sassure_program::{Decoded, cubin};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Job, bytes};
use crate::device::judge::state_difference;
use crate::ptxas::compiler::kernel_name;
use crate::ptxas::trial::{Departure, Inputs};
use crate::report::CaseResult;
use crate::vectors::{Vector, state};

pub const VERSION: u32 = 1;

/// One case.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    pub isa: String,
    pub gpu: String,
    pub seen: Vec<Seen>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Seen {
    /// The word has its share of any control word above it. The states are as in vectors.
    Instruction { text: String, word: Value, state: Value, found: Value },
    Kernel {
        #[serde(flatten)]
        job: Job,
        #[serde(with = "bytes")]
        results: Vec<u8>,
        /// Offsets of the eight-byte results that PTX specifies.
        checked: Vec<usize>,
    },
    /// The driver refused it, or the GPU faulted or hung.
    Failure { text: String, error: String },
}

enum Mismatch {
    Wrong(String),
    Unknown(String),
}

impl Record {
    /// The error has the number of the line at fault.
    pub fn read_all(text: &str) -> Result<Vec<Record>, (usize, String)> {
        let read = |line: &str| {
            let foreign = |error| format!("this is not a line that `conform gpu --record` wrote: {error}");
            let json: Value = serde_json::from_str(line).map_err(foreign)?;
            match json["version"].as_u64().filter(|&version| version > VERSION.into()) {
                Some(version) => {
                    Err(format!("this recording is of version {version}, and needs a newer sassure"))
                }
                None => Record::deserialize(json).map_err(foreign),
            }
        };
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines.map(|(number, line)| read(line).map_err(|error| (number, error))).collect()
    }

    pub fn judge(&self, codec: &Codec) -> CaseResult {
        let (id, mut compared, mut unknown) = (self.id.clone(), 0, None);
        for seen in &self.seen {
            match seen.judge(codec) {
                Ok(count) => compared += count,
                Err(Mismatch::Wrong(message)) => {
                    return CaseResult::fail(id, format!("on {}: {message}", self.gpu));
                }
                Err(Mismatch::Unknown(why)) => unknown = Some(why),
            }
        }
        match unknown {
            Some(why) => CaseResult::skip(id, why),
            None => CaseResult::pass(id, compared),
        }
    }

    /// Those of the instructions that ran alone.
    pub fn forms(&self, codec: &Codec) -> BTreeSet<FormId> {
        let form = |seen: &Seen| {
            if let Seen::Instruction { word, .. } = seen {
                codec.decode(state::read_hex(word)?)
            } else {
                None
            }
        };
        self.seen.iter().filter_map(form).map(|instruction| instruction.form).collect()
    }
}

impl Seen {
    fn judge(&self, codec: &Codec) -> Result<usize, Mismatch> {
        match self {
            Seen::Failure { text, error } => Err(Mismatch::Wrong(format!("{text}\n{error}"))),
            Seen::Instruction { text, word, state, found } => {
                let instruction = state::read_hex(word).and_then(|word| codec.decode(word));
                let instruction = instruction
                    .ok_or_else(|| Mismatch::Unknown(format!("the spec does not know `{text}`")))?;
                let [state, found] =
                    [state, found].map(|json| state::read(codec.isa(), json).map_err(Mismatch::Unknown));
                let vector = Vector { instruction, state: state? };
                let expected = vector.run(codec).map_err(Mismatch::Unknown)?;
                let Some(difference) = state_difference(codec.isa(), &vector.state, &expected, &found?)
                else {
                    return Ok(1);
                };
                let given = state::registers(codec.isa(), &vector.state.registers);
                Err(Mismatch::Wrong(format!("{text}\n{difference}\nit started with {given}")))
            }
            Seen::Kernel { job, results, checked } => {
                let simulated = simulate(codec, job)?;
                let slot =
                    |bytes: &[u8], at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
                let Some(&at) = checked.iter().find(|&&at| slot(&simulated, at) != slot(results, at)) else {
                    return Ok(checked.len());
                };
                let [wanted, got] = [&simulated, results].map(|bytes| slot(bytes, at).unwrap_or(0));
                let (thread, place) = (at / job.common.len(), at % job.common.len());
                Err(Mismatch::Wrong(format!(
                    "in thread {thread}, the result at byte {place} should be {wanted:#x} and is {got:#x}"
                )))
            }
        }
    }
}

fn simulate(codec: &Codec, job: &Job) -> Result<Vec<u8>, Mismatch> {
    if job.common.is_empty() || job.sources.len() < job.common.len() {
        return Err(Mismatch::Unknown("it has no threads".to_owned()));
    }
    let module = cubin::link(&job.cubin, &kernel_name(0)).map_err(Mismatch::Unknown)?;
    let code = Decoded::new(codec, &module.kernels[0].code).map_err(Mismatch::Unknown)?;
    let inputs = Inputs { rows: job.sources.clone(), common: job.common.clone() };
    inputs.results(&code, &module).map_err(|departure| match departure {
        Departure::Unknown(why) => Mismatch::Unknown(why),
        Departure::Fault(fault) => {
            Mismatch::Wrong(format!("it ran, and on the simulator it faults: {fault}"))
        }
        Departure::Value { .. } => unreachable!("nothing was compared"),
    })
}
