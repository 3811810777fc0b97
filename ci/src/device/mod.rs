//! Someone else's assembler, disassembler or simulator, held to vectors. `docs/devices.md` has the protocol.

pub mod judge;
pub mod process;
pub mod shrink;

use std::process::Command;
use std::time::{Duration, Instant};

pub use judge::Operation;
use judge::{Flaw, Judgement};
use process::{Breakage, Process};
use sassure_codec::Codec;
use serde_json::{Value, json};

use crate::report::CaseResult;
use crate::vectors::{self, VERSION, Vector, state};

/// A device is given up when it has failed to start this often in a row, or hung this often and never answered.
const MOST_BREAKAGES: usize = 5;
const MOST_SHRINKING_REQUESTS: usize = 2000;
/// Each costs a restart, or the whole time limit.
const MOST_SHRINKING_CRASHES: usize = 12;
const MOST_SHRINKING_HANGS: usize = 1;

pub struct Device<'a> {
    command: &'a str,
    codec: &'a Codec,
    limit: Duration,
    process: Option<Process>,
    requests: u64,
    failed_starts: usize,
    /// Until it first answers a vector.
    hangs: Option<usize>,
}

impl<'a> Device<'a> {
    /// `command` is for `sh -c`, and `limit` for each answer.
    pub fn new(command: &'a str, codec: &'a Codec, limit: Duration) -> Self {
        Device { command, codec, limit, process: None, requests: 0, failed_starts: 0, hangs: Some(0) }
    }

    /// Starts the device, and gives what it says that it can do.
    pub fn greet(&mut self) -> Result<Vec<Operation>, Breakage> {
        let mut shell = Command::new("sh");
        shell.args(["-c", self.command]);
        let isa = self.codec.isa();
        let hello =
            json!({ "op": "hello", "version": VERSION, "isa": isa.name, "windows": state::windows(isa) });
        self.failed_starts += 1;
        self.process = Some(Process::start(shell)?);
        let answer = self.ask(hello)?;
        let Some(names) = answer["can"].as_array() else {
            self.process = None;
            return Err(Breakage::Garbage(format!(
                "no list `can` in its answer to `hello`: {}",
                process::quoted(&answer.to_string())
            )));
        };
        self.failed_starts = 0;
        Ok(Operation::ALL
            .into_iter()
            .filter(|operation| names.iter().any(|name| name == operation.name()))
            .collect())
    }

    fn ask(&mut self, mut request: Value) -> Result<Value, Breakage> {
        if self.process.is_none() {
            self.greet()?;
        }
        self.requests += 1;
        request["id"] = json!(self.requests);
        let answer = self.process.as_mut().expect("it has just been started").ask(&request, self.limit);
        answer.inspect_err(|_| self.process = None)
    }

    fn attempt(&mut self, operation: Operation, vector: &Vector) -> Judgement {
        match self.ask(operation.request(self.codec, vector)) {
            Ok(answer) => {
                self.hangs = None;
                operation.judge(self.codec, vector, &answer)
            }
            Err(breakage @ Breakage::Hang(_)) => {
                self.hangs = self.hangs.map(|hangs| hangs + 1);
                Judgement::Wrong(Flaw::Hang, breakage.to_string())
            }
            Err(breakage @ Breakage::Crash(_)) => Judgement::Wrong(Flaw::Crash, breakage.to_string()),
            Err(breakage @ Breakage::Garbage(_)) => Judgement::Wrong(Flaw::Garbage, breakage.to_string()),
        }
    }

    pub fn is_given_up(&self) -> bool {
        self.failed_starts.max(self.hangs.unwrap_or(0)) >= MOST_BREAKAGES
    }

    /// One case: the vectors of a form, up to the first that goes wrong.
    pub fn hold(&mut self, id: String, operation: Operation, vectors: &[Vector]) -> CaseResult {
        if self.is_given_up() {
            return CaseResult::fail(
                id,
                format!("not run: the device failed to start or to answer {MOST_BREAKAGES} times in a row"),
            );
        }
        let (mut compared, mut unsupported) = (0, None);
        for vector in vectors {
            match self.attempt(operation, vector) {
                Judgement::Right => compared += 1,
                Judgement::Unsupported(why) => unsupported = unsupported.or(Some(why)),
                Judgement::Wrong(flaw, message) => {
                    return CaseResult::fail(id, self.investigate(operation, vector, flaw, message));
                }
            }
        }
        match unsupported.filter(|_| compared == 0) {
            Some(why) => CaseResult::skip(id, format!("the device does not have it: {why}")),
            None if vectors.is_empty() => {
                CaseResult::skip(id, "it has no vector: it always faults, or asks the host for something")
            }
            None => CaseResult::pass(id, compared),
        }
    }

    fn investigate(
        &mut self,
        operation: Operation,
        vector: &Vector,
        flaw: Flaw,
        mut message: String,
    ) -> String {
        let (codec, deadline) = (self.codec, Instant::now() + 3 * self.limit);
        let (mut requests, mut crashes, mut hangs) = (0, 0, 0);
        let mut is_wrong = |candidate: &Vector| {
            let is_spent = requests >= MOST_SHRINKING_REQUESTS
                || crashes >= MOST_SHRINKING_CRASHES
                || hangs >= MOST_SHRINKING_HANGS;
            if is_spent || Instant::now() > deadline || self.is_given_up() {
                return false;
            }
            let judgement = self.attempt(operation, candidate);
            requests += 1;
            crashes += usize::from(self.process.is_none());
            hangs += usize::from(matches!(judgement, Judgement::Wrong(Flaw::Hang, _)));
            match judgement {
                Judgement::Wrong(own, new) if own == flaw => message = new,
                _ => return false,
            }
            true
        };
        let least = shrink::shrink(codec, operation.kind(), vector.clone(), &mut is_wrong);
        let text = codec.text(&least.instruction, vectors::offset(codec));
        format!("{text}\n{message}\nthe request is {}", operation.request(codec, &least))
    }
}

impl Drop for Device<'_> {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            process.close();
        }
    }
}
