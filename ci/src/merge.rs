//! Puts the reports of shards together, and refuses if that would not be the report of one whole run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::campaign::{self, Trial};
use crate::report::{CaseResult, Position, Shard, Status, VERSION};

#[derive(Default)]
pub struct Merger {
    first: Option<Position>,
    /// By index, with the case that each tells of.
    lines: BTreeMap<u64, (Value, CaseResult)>,
    /// In place of those, in a campaign.
    trials: BTreeMap<u64, Trial>,
    /// The last line of each shard of a fuzzing run or a campaign.
    summaries: BTreeMap<Shard, Value>,
}

pub struct Merged {
    pub suite: String,
    pub lines: Vec<Value>,
    pub results: Vec<CaseResult>,
    pub trials: Vec<Trial>,
}

impl Merger {
    /// The error has the number of the line at fault.
    pub fn add(&mut self, report: &str) -> Result<(), (usize, String)> {
        let mut lines = (1..).zip(report.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines.try_for_each(|(number, line)| self.add_line(line).map_err(|error| (number, error)))
    }

    fn add_line(&mut self, text: &str) -> Result<(), String> {
        let foreign = |error| format!("this is not a line of a report made with --json: {error}");
        let line: Value = serde_json::from_str(text).map_err(foreign)?;
        if let Some(version) = line["version"].as_u64().filter(|&version| version > VERSION.into()) {
            return Err(format!("this report is of version {version}, and needs a newer sassure"));
        }
        let position = Position::deserialize(&line).map_err(foreign)?;
        let first = self.first.get_or_insert_with(|| position.clone());
        if (&first.suite, first.total) != (&position.suite, position.total) {
            return Err(format!("this is of another run: `{}`, and not `{}`", position.suite, first.suite));
        }
        let is_new = match line["shard"].as_str() {
            Some(shard) => self.summaries.insert(shard.parse()?, line).is_none(),
            None if position.total.is_some_and(|total| position.index >= total) => {
                return Err("its index is past the run's total".to_owned());
            }
            None if position.suite.starts_with(campaign::COMMAND) => {
                self.trials.insert(position.index, Trial::deserialize(&line).map_err(foreign)?).is_none()
            }
            None => {
                let result = as_case(&line).map_err(foreign)?;
                self.lines.insert(position.index, (line, result)).is_none()
            }
        };
        if is_new { Ok(()) } else { Err("this line has come before: a shard was given twice".to_owned()) }
    }

    pub fn finish(self) -> Result<Merged, String> {
        let first = self.first.ok_or("the reports are empty")?;
        let found = self.lines.len() + self.trials.len();
        if let Some(total) = first.total.filter(|&total| total != found as u64) {
            return Err(format!("there are {found} of {total} cases: a shard is missing, or was cut short"));
        }
        let (mut lines, results): (Vec<_>, _) = self.lines.into_values().unzip();
        if first.suite.starts_with("fuzz") {
            lines.push(summed(&self.summaries)?);
        }
        Ok(Merged { suite: first.suite, lines, results, trials: self.trials.into_values().collect() })
    }
}

/// A line of `conform`, or of `check`, whose words differ.
pub fn as_case(line: &Value) -> serde_json::Result<CaseResult> {
    let Some(property) = line["property"].as_str() else { return CaseResult::deserialize(line) };
    let text = |key: &str| String::deserialize(&line[key]);
    let mut result = CaseResult::pass(format!("{}/{}/{property}", text("isa")?, text("subject")?), 1);
    result.message = text("message").ok();
    result.status = match &*text("status")? {
        "proved" => Status::Pass,
        "refuted" => Status::Fail,
        _ => Status::Skip,
    };
    Ok(result)
}

fn summed(summaries: &BTreeMap<Shard, Value>) -> Result<Value, String> {
    let (shard, mut sum) = summaries
        .first_key_value()
        .map(|(&shard, line)| (shard, line.clone()))
        .ok_or("no shard came to its end")?;
    let given: BTreeSet<Shard> = summaries.keys().copied().collect();
    if let Some(missing) = shard.siblings().find(|sibling| !given.contains(sibling)) {
        return Err(format!("shard {missing} is missing, or was cut short"));
    }
    if shard.siblings().count() != given.len() {
        return Err("the runs were split into different numbers of shards".to_owned());
    }
    for key in ["comparisons", "programs", "findings"] {
        sum[key] =
            json!(summaries.values().filter_map(|line| line[key].as_u64()).fold(0, u64::saturating_add));
    }
    sum["seconds"] = json!(summaries.values().filter_map(|line| line["seconds"].as_f64()).sum::<f64>());
    sum["shard"] = json!(Shard::WHOLE.to_string());
    Ok(sum)
}
