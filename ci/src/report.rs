//! The results of a conformance run, and how a run is split into shards.

use std::fmt::Display;
use std::num::NonZero;
use std::str::FromStr;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::{Deserialize, Serialize};

/// Of the JSON Lines that `check`, `conform`, `fuzz` and `inject` print.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    pub status: Status,
    pub message: Option<String>,
    #[serde(default)]
    pub comparisons: usize,
    /// Failures that share it are likely to have one cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// The command that runs this case alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// Whether the baseline expects this status.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Skip,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["pass", "fail", "skip"][self as usize]
    }
}

impl CaseResult {
    pub fn pass(id: String, comparisons: usize) -> CaseResult {
        let (message, signature, reproduce) = (None, None, None);
        CaseResult { id, status: Status::Pass, message, comparisons, signature, reproduce, known: false }
    }

    pub fn fail(id: String, message: impl Into<String>) -> CaseResult {
        CaseResult { status: Status::Fail, message: Some(message.into()), ..CaseResult::pass(id, 0) }
    }

    pub fn skip(id: String, message: impl Into<String>) -> CaseResult {
        CaseResult { status: Status::Skip, ..CaseResult::fail(id, message) }
    }

    /// What a baseline calls it. A signature outlasts the numbering of generated cases.
    pub fn key(&self) -> &str {
        self.signature.as_deref().unwrap_or(&self.id)
    }

    /// The message, and how to see it again.
    pub fn details(&self) -> String {
        let reproduce = self.reproduce.iter().map(|command| format!("to reproduce: {command}"));
        Vec::from_iter(self.message.clone().into_iter().chain(reproduce)).join("\n")
    }
}

/// Where a line belongs in the report of a whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub version: u32,
    /// The command, with the options that decide its cases.
    pub suite: String,
    pub index: u64,
    /// Unknown if the run ends with the clock.
    pub total: Option<u64>,
}

impl Position {
    pub fn new(suite: String, total: Option<u64>) -> Position {
        Position { version: VERSION, suite, index: 0, total }
    }

    /// `line`, an object, as the one with this index.
    pub fn stamp(&self, index: u64, line: impl Serialize) -> serde_json::Value {
        #[derive(Serialize)]
        struct Stamped<L> {
            #[serde(flatten)]
            line: L,
            #[serde(flatten)]
            position: Position,
        }
        serde_json::json!(Stamped { line, position: Position { index, ..self.clone() } })
    }
}

/// The `K`th of `N` equal shares of the cases, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard(NonZero<u32>, NonZero<u32>);

impl Shard {
    pub const WHOLE: Shard = Shard(NonZero::<u32>::MIN, NonZero::<u32>::MIN);

    pub fn has(self, index: u64) -> bool {
        index % u64::from(self.1.get()) + 1 == u64::from(self.0.get())
    }

    /// Those that it has, from `first` on.
    pub fn indices_from(self, first: u64) -> impl Iterator<Item = u64> {
        let (own, count) = (u64::from(self.0.get() - 1), u64::from(self.1.get()));
        (first + (own + count - first % count) % count..).step_by(count as usize)
    }

    /// All the shards of its run.
    pub fn siblings(self) -> impl Iterator<Item = Shard> {
        (1..=self.1.get()).filter_map(NonZero::new).map(move |number| Shard(number, self.1))
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some(Shard(index.parse().ok()?, count.parse().ok()?)));
        numbers.filter(|shard| shard.0 <= shard.1).ok_or("expected K/N, with K from 1 to N")
    }
}

impl Display for Shard {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.0, self.1)
    }
}

/// A known failure counts as skipped, so that it does not turn a build red.
pub fn junit(name: &str, results: &[CaseResult]) -> Result<String, String> {
    let mut suite = TestSuite::new(name);
    for result in results {
        let mut status = match result.status {
            Status::Pass => TestCaseStatus::success(),
            Status::Fail if !result.known => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Fail | Status::Skip => TestCaseStatus::skipped(),
        };
        if let Some(message) = &result.message {
            status.set_message(message.lines().next().unwrap_or_default()).set_description(result.details());
        }
        suite.add_test_case(TestCase::new(&result.id, status));
    }
    Report::new("sassure").add_test_suite(suite).to_string().map_err(|error| error.to_string())
}
