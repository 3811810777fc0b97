//! Tells the results of cases as they come: on the terminal or as JSON, and at the end as JUnit.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use sassure_ci::baseline::Baseline;
use sassure_ci::report::{self, CaseResult, Position};
use sassure_lang::decode_text;

use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::{Context, files};

const MAX_BASELINE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The cases that are known to fail or be skipped, and so do not count
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's failures and skips to the baseline, and remove those that now pass
    #[arg(long, requires = "baseline")]
    pub update_baseline: bool,
}

pub struct Reporter<'a> {
    out: &'a mut dyn Write,
    json: bool,
    reports: &'a Reports,
    baseline: Baseline,
    /// Its `total` must be set before the first result.
    pub position: Position,
    results: Vec<CaseResult>,
    /// The signatures that the terminal has shown in full.
    shown: BTreeSet<String>,
}

impl<'a> Reporter<'a> {
    pub fn new(context: &'a mut Context, reports: &'a Reports, suite: String) -> Result<Self, Failure> {
        let baseline = match &reports.baseline {
            Some(path) if path.exists() || !reports.update_baseline => {
                read_lines(path, MAX_BASELINE_BYTES, Baseline::read)?
            }
            _ => Baseline::default(),
        };
        let (position, results, shown) = (Position::new(suite, None), Vec::new(), BTreeSet::new());
        Ok(Reporter { out: context.out, json: context.json, reports, baseline, position, results, shown })
    }

    pub fn is_known(&self, result: &CaseResult) -> bool {
        result.known || self.baseline.expects(result)
    }

    pub fn add(&mut self, index: u64, result: CaseResult) -> Result<(), Failure> {
        let result = CaseResult { known: self.is_known(&result), ..result };
        self.add_as(self.position.stamp(index, &result), result)
    }

    /// With the JSON that stands for it.
    pub fn add_as(&mut self, mut line: serde_json::Value, mut result: CaseResult) -> Result<(), Failure> {
        if self.is_known(&result) {
            (result.known, line["known"]) = (true, true.into());
        }
        if self.json {
            writeln!(self.out, "{line}")?;
        } else if result.status != report::Status::Pass && !result.known {
            let details = match &result.signature {
                Some(signature) if !self.shown.insert(signature.clone()) => format!("again {signature}"),
                _ => result.details(),
            };
            let details = details.replace(|c: char| c.is_control() && c != '\n', " ").replace('\n', "\n    ");
            writeln!(self.out, "{} {}: {details}", result.status.name(), result.id)?;
        }
        if result.status != report::Status::Pass {
            self.out.flush()?;
        }
        self.results.push(result);
        Ok(())
    }

    pub fn finish(self) -> Outcome {
        let count = |status| self.count(Some(status));
        let [passed, failed, skipped] =
            [report::Status::Pass, report::Status::Fail, report::Status::Skip].map(count);
        if !self.json {
            let compared =
                self.results.iter().map(|result| result.comparisons).fold(0, usize::saturating_add);
            let known =
                if self.count(None) > 0 { format!(", {} known", self.count(None)) } else { String::new() };
            writeln!(
                self.out,
                "{passed} pass on {compared} comparisons, {failed} fail, {skipped} skipped{known}"
            )?;
        }
        self.close()
    }

    /// With a last line of the caller's own.
    pub fn finish_with(self, line: &serde_json::Value, in_words: &str) -> Outcome {
        if self.json { writeln!(self.out, "{line}") } else { writeln!(self.out, "{in_words}") }?;
        self.close()
    }

    /// Those that are known count under no status.
    fn count(&self, status: Option<report::Status>) -> usize {
        self.results.iter().filter(|result| (!result.known).then_some(result.status) == status).count()
    }

    fn close(self) -> Outcome {
        if let Some(path) = &self.reports.junit {
            files::write(path, report::junit(&self.position.suite, &self.results).map_err(bad)?.as_bytes())?;
        }
        if let Some(path) = self.reports.baseline.as_ref().filter(|_| self.reports.update_baseline) {
            files::write(path, self.baseline.updated(&self.results).as_bytes())?;
            return Ok(Status::Holds);
        }
        for entry in self.baseline.outdated(&self.results) {
            note(format_args!("the baseline has `{entry}`, which now passes"));
        }
        Ok(match (self.count(Some(report::Status::Fail)), self.count(Some(report::Status::Skip))) {
            (0, 0) => Status::Holds,
            (0, _) => Status::Undecided,
            _ => Status::Finding,
        })
    }
}

/// Reads a text file with a reader whose errors have a line's number.
pub fn read_lines<T>(
    path: &Path,
    limit: u64,
    read: impl FnOnce(&str) -> Result<T, (usize, String)>,
) -> Result<T, Failure> {
    let name = files::name(path);
    let text = decode_text(&name, &files::read(path, limit)?)?;
    read(&text).map_err(|(line, error)| bad(format!("{name}:{line}: {error}")))
}

/// Words as a shell would need them.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted =
        words.into_iter().map(|word| shlex::try_quote(word.as_ref()).map(String::from).unwrap_or_default());
    Vec::from_iter(quoted).join(" ")
}
