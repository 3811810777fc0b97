//! A campaign's report: on the terminal or as JSON, and as CSV and a plot.

use std::io::{self, Write};
use std::path::PathBuf;

use sassure_ci::campaign::{self, Confidence, Summary, Tally, Trial};
use sassure_ci::report::{Position, Shard};
use serde_json::json;

use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::{Context, files};

const ROWS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(next_help_heading = "A campaign's reports")]
pub struct Tables {
    /// Also write the vulnerability of each register and instruction as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also draw it as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Of the intervals: 90, 95, 99 or 99.9 [default: 99]
    #[arg(long, value_name = "PERCENT")]
    confidence: Option<Confidence>,
}

impl Tables {
    pub fn writes_files(&self) -> bool {
        self.csv.is_some() || self.plot.is_some()
    }

    /// Finds before a long campaign what would otherwise fail after it.
    pub fn check(&self, is_json: bool) -> Result<(), Failure> {
        let paths = || self.csv.iter().chain(&self.plot);
        if paths().filter(|path| files::is_standard(path)).count() + usize::from(is_json) > 1 {
            return Err(bad("only one of --json, --csv and --plot can write to stdout"));
        }
        let folder =
            |path: &PathBuf| path.parent().filter(|folder| !folder.as_os_str().is_empty()).map(PathBuf::from);
        match paths().find(|path| path.is_dir() || folder(path).is_some_and(|folder| !folder.is_dir())) {
            Some(path) => Err(bad(format!("cannot write {}: it is a folder, or not in one", path.display()))),
            None => Ok(()),
        }
    }

    pub fn report(
        &self,
        context: &mut Context,
        position: &Position,
        shard: Shard,
        trials: impl Iterator<Item = (u64, Trial)>,
    ) -> Outcome {
        let mut summary = Summary::new(self.confidence.unwrap_or_default());
        for (number, trial) in trials {
            summary.add(&trial);
            if context.json {
                writeln!(context.out, "{}", position.stamp(number, trial))?;
            }
        }
        if context.json {
            let mut line = summary.json();
            line["shard"] = json!(shard.to_string());
            writeln!(context.out, "{}", position.stamp(0, line))?;
        } else if !self.csv.iter().chain(&self.plot).any(|path| files::is_standard(path)) {
            write_text(context.out, &summary)?;
        }
        let mut write = |path: &PathBuf, bytes: &[u8]| -> Result<(), Failure> {
            if files::is_standard(path) {
                Ok(context.out.write_all(bytes)?)
            } else {
                Ok(files::write(path, bytes)?)
            }
        };
        if let Some(path) = &self.csv {
            write(path, &summary.csv().map_err(|error| bad(error.to_string()))?)?;
        }
        if let Some(path) = &self.plot {
            write(path, summary.plot(&position.suite).as_bytes())?;
        }
        match summary.all.count(campaign::Outcome::Undecided) {
            0 => Ok(Status::Holds),
            count => {
                context.out.flush()?;
                note(format_args!("warning: {count} of the faults lead to code that the spec cannot run"));
                Ok(Status::Undecided)
            }
        }
    }
}

fn write_text(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let Summary { confidence, all, .. } = *summary;
    let vulnerability = |tally: &Tally| {
        let [low, high] = tally.interval(confidence).map(|share| 100.0 * share);
        (100.0 * tally.vulnerability(), format!("{low:.1}% to {high:.1}%"))
    };
    for table in summary.tables().iter().filter(|table| !table.rows.is_empty()) {
        writeln!(
            out,
            "{:>8} {:>10}  {:17} {}",
            "faults",
            "vulnerable",
            "interval",
            table.heading(ROWS_SHOWN)
        )?;
        for row in table.worst(ROWS_SHOWN, confidence) {
            let ((percent, interval), label) =
                (vulnerability(&row.tally), row.label.replace(char::is_control, " "));
            writeln!(out, "{:8} {percent:9.1}%  {interval:17} {label}", row.tally.faults())?;
        }
        writeln!(out)?;
    }
    let counts = campaign::Outcome::ALL.map(|outcome| format!("{} {}", outcome.name(), all.count(outcome)));
    let tolerated = if all.tolerated == 0 {
        String::new()
    } else {
        format!(" ({} masked by the tolerance)", all.tolerated)
    };
    writeln!(out, "{} faults: {}{tolerated}", all.faults(), counts.join(", "))?;
    let (percent, interval) = vulnerability(&all);
    writeln!(out, "vulnerability {percent:.1}%; with {}% confidence, {interval}", confidence.percent)
}
