//! The cases that are known to fail or be skipped.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::report::{CaseResult, Status};

const HEADING: &str = "# sassure baseline";
const VERSION: u32 = 1;

#[derive(Default)]
pub struct Baseline {
    /// As it was read, so that an update keeps the comments.
    lines: Vec<(String, Option<Entry>)>,
}

struct Entry {
    status: Status,
    /// In lower case.
    name: String,
    pattern: Option<WildMatch>,
}

impl Entry {
    fn names(&self, lower_case: &str) -> bool {
        self.pattern.as_ref().map_or(self.name == lower_case, |pattern| pattern.matches(lower_case))
    }
}

impl Baseline {
    /// The error has the number of the line at fault.
    pub fn read(text: &str) -> Result<Baseline, (usize, String)> {
        let line = |(number, line): (usize, &str)| {
            let entry = entry(&line.trim().to_lowercase()).map_err(|error| (number, error))?;
            Ok((line.trim_end().to_owned(), entry))
        };
        Ok(Baseline { lines: (1..).zip(text.lines()).map(line).collect::<Result<_, _>>()? })
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines.iter().filter_map(|(_, entry)| entry.as_ref())
    }

    pub fn expects(&self, result: &CaseResult) -> bool {
        let names = [&result.id, result.key()].map(str::to_lowercase);
        let has = |entry: &Entry| entry.status == result.status && names.iter().any(|name| entry.names(name));
        result.status != Status::Pass && self.entries().any(has)
    }

    /// The entries that name one case, which now passes.
    pub fn outdated(&self, results: &[CaseResult]) -> BTreeSet<&str> {
        let passed = results.iter().filter(|result| result.status == Status::Pass);
        let passed: BTreeSet<String> = passed.map(|result| result.id.to_lowercase()).collect();
        let is_outdated =
            |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| passed.contains(&entry.name));
        self.lines.iter().filter(|(_, entry)| is_outdated(entry)).map(|(line, _)| line.as_str()).collect()
    }

    /// The file, without what is outdated and with what is new. Cases that were not run keep their entries.
    pub fn updated(&self, results: &[CaseResult]) -> String {
        let outdated = self.outdated(results);
        let kept = self.lines.iter().map(|(line, _)| line.clone()).filter(|line| !outdated.contains(&**line));
        let new = results.iter().filter(|result| result.status != Status::Pass && !self.expects(result));
        let new: BTreeSet<String> =
            new.map(|result| format!("{} {}", result.status.name(), result.key())).collect();
        let has_heading = self.lines.iter().any(|(line, _)| line.trim().to_lowercase().starts_with(HEADING));
        let heading = (!has_heading).then(|| format!("{HEADING} {VERSION}"));
        heading.into_iter().chain(kept).chain(new).map(|line| line + "\n").collect()
    }
}

fn entry(line: &str) -> Result<Option<Entry>, String> {
    let version = line.strip_prefix(HEADING).and_then(|version| version.trim().parse::<u32>().ok());
    if let Some(version) = version.filter(|&version| version > VERSION) {
        return Err(format!("this baseline is of version {version}, and needs a newer sassure"));
    }
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (status, name) = match line.split_once([' ', '\t']) {
        Some(("fail", name)) => (Status::Fail, name.trim()),
        Some(("skip", name)) => (Status::Skip, name.trim()),
        _ => return Err("expected `fail` or `skip`, and then a case's id".to_owned()),
    };
    let pattern = name.contains(['*', '?']).then(|| WildMatch::new(name));
    Ok(Some(Entry { status, name: name.to_owned(), pattern }))
}
