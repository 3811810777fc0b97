//! What `equiv` and `validate` print.

use std::io::{self, Write};
use std::time::Duration;

use sassure_checker::compare::{Difference, Finding, Mode, Place, Step, Witness};
use sassure_lang::ir::Space;
use serde_json::{Map, Value, json};

use super::Loaded;
use crate::reporter::command_line;
use crate::run::data::inline;

/// Of a longer trace, the terminal gets the steps around the first difference, and the last ones.
const STEPS_SHOWN: usize = 60;

pub struct Report<'a> {
    pub finding: &'a Finding,
    pub sides: &'a [Loaded; 2],
    pub mode: Mode,
    pub unroll: u32,
    /// How to start `run` with the same spec.
    pub invocation: String,
    pub time: Duration,
}

impl Report<'_> {
    fn status(&self) -> &'static str {
        match self.finding {
            Finding::Proved { .. } => "proved",
            Finding::Refuted(_) => "refuted",
            Finding::Bounded { .. } | Finding::Undecided(_) => "undecided",
        }
    }

    fn kernel(&self) -> Option<&str> {
        (self.mode != Mode::Listings).then_some(&self.sides[0].module.kernels[0].name)
    }

    fn assumptions(&self) -> &[String] {
        match self.finding {
            Finding::Proved { assumptions, .. } | Finding::Bounded { assumptions } => assumptions,
            _ => &[],
        }
    }

    fn message(&self) -> String {
        let [a, b] = self.mode.names();
        match self.finding {
            Finding::Proved { by_induction, .. } => {
                let claim = if self.mode == Mode::Validation {
                    "the SASS does what the PTX says"
                } else {
                    "they agree"
                };
                format!(
                    "{claim}{}",
                    if *by_induction { ", for any number of rounds of each loop" } else { "" }
                )
            }
            Finding::Bounded { .. } => format!(
                "bounded: they agree in all runs in which no loop goes round more than {} times; --unroll raises that",
                self.unroll
            ),
            Finding::Undecided(why) => why.clone(),
            Finding::Refuted(found) => {
                let ([first, second], [x, y, z], [i, j, k]) = (&found.values, found.thread, found.block);
                let thread = match self.mode {
                    Mode::Listings => format!("lane {}", found.lane),
                    _ => format!("thread ({x}, {y}, {z}) of block ({i}, {j}, {k})"),
                };
                match &found.place {
                    Place::Ending => format!("in {thread}, {a} {first}, and {b} {second}"),
                    place => format!("in {thread}, {place} is {first} after {a} and {second} after {b}"),
                }
            }
        }
    }

    fn command(&self, side: usize, found: &Difference, witness: &Witness) -> String {
        let (loaded, sizes) = (&self.sides[side], |sizes: [u32; 3]| {
            sizes.map(|size| size.to_string()).join(",").trim_end_matches(",1").to_owned()
        });
        let mut options = vec![("--kernel", loaded.module.kernels[0].name.clone())];
        options.extend(loaded.input.isa.clone().map(|isa| ("--isa", isa)));
        options.extend([("--grid", sizes(witness.grid)), ("--block", sizes(witness.block))]);
        options
            .extend((witness.dynamic_shared != 0).then(|| ("--shared", witness.dynamic_shared.to_string())));
        options.extend(witness.arguments.iter().map(|bytes| ("--arg", argument(bytes))));
        options.extend(
            witness.symbols.iter().map(|(name, bytes)| ("--symbol", format!("{name}={}", inline(bytes)))),
        );
        options.extend(
            witness
                .mappings
                .iter()
                .map(|one| ("--memory", format!("global:{:#x}={}", one.address, inline(&one.bytes)))),
        );
        if let Place::Word(Space::Global, address) = found.place {
            let holds = |start: u64, size: u64| (start..start + size).contains(&address);
            let mapping = witness.mappings.iter().find(|one| holds(one.address, one.bytes.len() as u64));
            options.extend(mapping.map(|one| ("--save-memory", format!("global:{:#x}=-", one.address))));
            let variable = loaded.module.globals.iter().find(|one| holds(one.address, one.size));
            options.extend(variable.map(|one| ("--save-symbol", format!("{}=-", one.name))));
        }
        let words = options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]);
        format!(
            "{} {}",
            self.invocation,
            command_line([loaded.input.file.to_string_lossy().into_owned()].into_iter().chain(words))
        )
    }

    pub fn json(&self) -> Value {
        let mut line = json!({
            "kernel": self.kernel(),
            "status": self.status(),
            "counterexample": null,
            "message": self.message(),
            "assumptions": self.assumptions(),
            "bounded": matches!(self.finding, Finding::Bounded { .. }).then_some(self.unroll),
            "seconds": self.time.as_secs_f64(),
        });
        let Finding::Refuted(found) = self.finding else { return line };
        line["counterexample"] = match &found.witness {
            Some(witness) => json!({
                "grid": witness.grid,
                "block": witness.block,
                "arguments": Vec::from_iter(witness.arguments.iter().map(|bytes| argument(bytes))),
                "run": self.command(1, found, witness),
                "run_a": self.command(0, found, witness),
            }),
            None => {
                let value = |values: &[u64]| {
                    if let [only] = values {
                        json!(hex(*only))
                    } else {
                        values.iter().copied().map(hex).collect()
                    }
                };
                let mut inputs =
                    Map::from_iter(found.inputs.iter().map(|(name, values)| (name.clone(), value(values))));
                inputs.extend(
                    (found.lane != 0 || inputs.is_empty())
                        .then(|| ("lane".to_owned(), json!(hex(found.lane as u64)))),
                );
                inputs.into()
            }
        };
        let [a, b] = &found.values;
        line["difference"] = json!({ "location": found.place.to_string(), "a": a, "b": b, "block": found.block, "thread": found.thread });
        let [a, b] = found.traces.each_ref().map(|steps| {
            Vec::from_iter(steps.iter().map(|step| {
                let changes = Map::from_iter(step.changes.iter().map(|(place, value)| (place.clone(), json!(format!("{value:#x}")))));
                json!({ "offset": step.offset, "text": step.text, "active": step.is_active, "writes": changes, "first_difference": step.is_first_difference })
            }))
        });
        line["trace"] = json!({ "a": a, "b": b });
        line
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let kernel = self.kernel().map_or(String::new(), |name| format!(" {name}"));
        writeln!(out, "{}{kernel}: {} ({:.2} s)", self.status(), self.message(), self.time.as_secs_f64())?;
        self.assumptions().iter().try_for_each(|assumption| writeln!(out, "  assumes: {assumption}"))?;
        let Finding::Refuted(found) = self.finding else { return Ok(()) };
        if !found.inputs.is_empty() {
            writeln!(out, "\nStarting from")?;
        }
        for (name, values) in &found.inputs {
            let note = if values.len() > 1 { ", lane by lane" } else { "" };
            writeln!(out, "  {name} = {}{note}", Vec::from_iter(values.iter().copied().map(hex)).join(" "))?;
        }
        for (name, steps) in self.mode.names().iter().zip(&found.traces) {
            writeln!(out, "\nIn {name}")?;
            write_steps(out, steps)?;
        }
        let Some(witness) = &found.witness else { return Ok(()) };
        writeln!(
            out,
            "\nTo see it, compare\n  {}\n  {}",
            self.command(0, found, witness),
            self.command(1, found, witness)
        )?;
        if !witness.is_whole {
            writeln!(
                out,
                "Only that block was replayed. The others of so large a launch may need more memory."
            )?;
        }
        Ok(())
    }
}

fn hex(value: u64) -> String {
    format!("{value:#x}")
}

fn argument(bytes: &[u8]) -> String {
    match bytes.len() {
        4 | 8 => format!(
            "u{}={:#x}",
            8 * bytes.len(),
            bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        ),
        _ => format!("bytes={}", hex::encode(bytes)),
    }
}

fn write_steps(out: &mut dyn Write, steps: &[Step]) -> io::Result<()> {
    let first = steps.iter().position(|step| step.is_first_difference).unwrap_or(0);
    let is_shown = |number: usize| {
        steps.len() <= STEPS_SHOWN
            || number.abs_diff(first) < STEPS_SHOWN / 3
            || number + STEPS_SHOWN / 3 >= steps.len()
    };
    let shown = || steps.iter().enumerate().filter(|(number, _)| is_shown(*number));
    let (width, mut next) = (shown().map(|(_, step)| step.text.len()).max().unwrap_or(0), 0);
    for (number, step) in shown() {
        if number > std::mem::replace(&mut next, number + 1) {
            writeln!(out, "  ...")?;
        }
        let changes =
            Vec::from_iter(step.changes.iter().map(|(place, value)| format!("{place} = {value:#x}")));
        let effect = if step.is_active { changes.join(", ") } else { "(guard is false)".to_owned() };
        let mark = if step.is_first_difference { "  <- first difference" } else { "" };
        writeln!(
            out,
            "{}",
            format!("  {:04x}  {:width$}  {effect}{mark}", step.offset, step.text).trim_end()
        )?;
    }
    Ok(())
}
