//! `merge`

use std::path::PathBuf;

use sassure_ci::merge::Merger;
use sassure_ci::report::{Position, Shard};

use crate::outcome::{Outcome, bad};
use crate::reporter::{Reporter, Reports, read_lines};
use crate::{Context, fuzz, inject};

const MAX_REPORT_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Merge {
    /// What each shard of `check`, `conform`, `fuzz` or `inject` printed with --json; `-` is stdin
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    tables: inject::Tables,
}

impl Merge {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut merger = Merger::default();
        for path in &self.files {
            read_lines(path, MAX_REPORT_BYTES, |report| merger.add(report))?;
        }
        let mut merged = merger.finish().map_err(bad)?;
        if !merged.trials.is_empty() {
            if self.reports.junit.is_some() || self.reports.baseline.is_some() {
                return Err(bad("--junit and --baseline are not for a campaign"));
            }
            self.tables.check(context.json)?;
            let position = Position::new(merged.suite, Some(merged.trials.len() as u64));
            return self.tables.report(context, &position, Shard::WHOLE, (0..).zip(merged.trials));
        }
        if self.tables.writes_files() {
            return Err(bad("--csv and --plot are only for a campaign"));
        }
        let summary = merged.lines.split_off(merged.results.len()).pop();
        let mut reporter = Reporter::new(context, &self.reports, merged.suite)?;
        for (line, result) in merged.lines.into_iter().zip(merged.results) {
            reporter.add_as(line, result)?;
        }
        match summary {
            Some(summary) => reporter.finish_with(&summary, &fuzz::in_words(&summary)),
            None => reporter.finish(),
        }
    }
}
