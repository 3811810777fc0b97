//! A campaign's outcomes counted up: in all, and by register, shared word and instruction.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Confidence, Outcome, Trial};

#[derive(Clone, Copy, Default)]
pub struct Tally {
    counts: [u64; Outcome::ALL.len()],
    /// These are among the masked.
    pub tolerated: u64,
}

pub struct Summary {
    pub confidence: Confidence,
    pub all: Tally,
    /// By prefix and then length, so that `R2` comes before `R10`.
    registers: BTreeMap<(String, usize, String), Tally>,
    shared: BTreeMap<u64, Tally>,
    instructions: BTreeMap<u64, (String, Tally)>,
}

pub struct Table {
    /// What one row is of, and what the JSON calls them all.
    pub kind: &'static str,
    pub key: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub label: String,
    identity: Value,
    pub tally: Tally,
}

impl Tally {
    fn add(&mut self, trial: &Trial) {
        self.counts[trial.outcome as usize] += 1;
        self.tolerated += u64::from(trial.cause.as_deref() == Some(Trial::TOLERATED));
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.counts[outcome as usize]
    }

    pub fn faults(&self) -> u64 {
        self.counts.iter().sum()
    }

    fn failures(&self) -> u64 {
        [Outcome::Sdc, Outcome::Detected, Outcome::Hang].map(|outcome| self.count(outcome)).iter().sum()
    }

    pub fn vulnerability(&self) -> f64 {
        self.failures() as f64 / self.faults().max(1) as f64
    }

    /// For the vulnerability.
    pub fn interval(&self, confidence: Confidence) -> [f64; 2] {
        self.interval_of(self.failures(), confidence)
    }

    /// It holds whichever way the undecided would go.
    fn interval_of(&self, hits: u64, confidence: Confidence) -> [f64; 2] {
        let [low, _] = confidence.interval(hits, self.faults());
        let [_, high] = confidence.interval(hits + self.count(Outcome::Undecided), self.faults());
        [low, high]
    }

    fn columns(&self, confidence: Confidence) -> impl Iterator<Item = (&'static str, Value)> {
        let counts = Outcome::ALL.map(|outcome| (outcome.name(), self.count(outcome)));
        let counts =
            [("faults", self.faults())].into_iter().chain(counts).chain([("tolerated", self.tolerated)]);
        let ([low, high], [sdc_low, sdc_high]) =
            (self.interval(confidence), self.interval_of(self.count(Outcome::Sdc), confidence));
        let shares = [
            ("vulnerability", self.vulnerability()),
            ("low", low),
            ("high", high),
            ("sdc_low", sdc_low),
            ("sdc_high", sdc_high),
        ];
        counts
            .map(|(name, count)| (name, json!(count)))
            .chain(shares.map(|(name, share)| (name, json!(share))))
    }
}

impl Summary {
    pub fn new(confidence: Confidence) -> Summary {
        let (all, registers, shared, instructions) = Default::default();
        Summary { confidence, all, registers, shared, instructions }
    }

    pub fn add(&mut self, trial: &Trial) {
        let strike = &trial.strike;
        self.all.add(trial);
        self.instructions
            .entry(strike.offset)
            .or_insert_with(|| (strike.text.clone(), Tally::default()))
            .1
            .add(trial);
        if let Some(name) = &strike.register {
            let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
            self.registers.entry((prefix, name.len(), name.clone())).or_default().add(trial);
        }
        if let Some(address) = strike.address {
            self.shared.entry(address).or_default().add(trial);
        }
    }

    pub fn tables(&self) -> [Table; 3] {
        let registers = self.registers.iter().map(|((.., name), &tally)| Row {
            label: name.clone(),
            identity: json!({ "register": name }),
            tally,
        });
        let shared = self.shared.iter().map(|(address, &tally)| Row {
            label: format!("shared[{address:#x}]"),
            identity: json!({ "address": address }),
            tally,
        });
        let instructions = self.instructions.iter().map(|(offset, (text, tally))| Row {
            label: format!("/*{offset:04x}*/ {text}"),
            identity: json!({ "offset": offset, "text": text }),
            tally: *tally,
        });
        [
            Table { kind: "register", key: "registers", rows: registers.collect() },
            Table { kind: "shared", key: "shared", rows: shared.collect() },
            Table { kind: "instruction", key: "instructions", rows: instructions.collect() },
        ]
    }

    pub fn json(&self) -> Value {
        let with_columns = |mut object: Value, tally: Tally| {
            tally.columns(self.confidence).for_each(|(name, value)| object[name] = value);
            object
        };
        let mut object = with_columns(json!({}), self.all);
        object["confidence"] = json!(self.confidence.percent);
        for table in self.tables() {
            object[table.key] =
                table.rows.into_iter().map(|row| with_columns(row.identity, row.tally)).collect();
        }
        object
    }

    pub fn csv(&self) -> csv::Result<Vec<u8>> {
        let (mut writer, confidence) = (csv::Writer::from_writer(Vec::new()), self.confidence);
        writer.write_record(
            ["kind", "name"].into_iter().chain(self.all.columns(confidence).map(|(name, _)| name)),
        )?;
        let mut write = |kind: &str, label: &str, tally: Tally| {
            // A spreadsheet would take some texts for formulas.
            let escape = if label.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
            let values = tally.columns(confidence).map(|(_, value)| value.to_string());
            writer.write_record([kind.to_owned(), format!("{escape}{label}")].into_iter().chain(values))
        };
        write("all", "all", self.all)?;
        for table in self.tables() {
            table.rows.iter().try_for_each(|row| write(table.kind, &row.label, row.tally))?;
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}

impl Table {
    /// The rows that are most surely vulnerable, in the table's order.
    pub fn worst(&self, count: usize, confidence: Confidence) -> Vec<&Row> {
        let least = |index: &usize| self.rows[*index].tally.interval(confidence)[0];
        let mut indices = Vec::from_iter(0..self.rows.len());
        indices.sort_by(|a, b| least(b).total_cmp(&least(a)));
        indices.truncate(count);
        indices.sort_unstable();
        indices.into_iter().map(|index| &self.rows[index]).collect()
    }

    /// Such as `registers`, or `instructions: the 10 most vulnerable of 75`.
    pub fn heading(&self, shown: usize) -> String {
        match self.rows.len() {
            all if all <= shown => self.key.to_owned(),
            all => format!("{}: the {shown} most vulnerable of {all}", self.key),
        }
    }
}
