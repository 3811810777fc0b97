//! The results of a conformance run.

use std::num::NonZero;
use std::str::FromStr;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub struct CaseResult {
    pub id: String,
    pub status: Status,
}

pub enum Status {
    /// With the number of comparisons.
    Pass(usize),
    Fail(String),
    Skip(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Status::Pass(_) => "pass",
            Status::Fail(_) => "fail",
            Status::Skip(_) => "skip",
        }
    }

    pub fn message(&self) -> Option<&str> {
        if let Status::Fail(message) | Status::Skip(message) = self { Some(message) } else { None }
    }
}

/// The `K`th of `N` equal shares of the cases, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard(NonZero<usize>, NonZero<usize>);

impl Shard {
    pub fn has(self, case: usize) -> bool {
        case % self.1 + 1 == self.0.get()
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

pub fn junit(name: &str, results: &[CaseResult]) -> Result<String, String> {
    let mut suite = TestSuite::new(name);
    for result in results {
        let mut status = match result.status {
            Status::Pass(_) => TestCaseStatus::success(),
            Status::Fail(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Skip(_) => TestCaseStatus::skipped(),
        };
        if let Some(message) = result.status.message() {
            status.set_message(message);
        }
        suite.add_test_case(TestCase::new(&result.id, status));
    }
    Report::new("sassure").add_test_suite(suite).to_string().map_err(|error| error.to_string())
}
