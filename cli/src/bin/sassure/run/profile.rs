//! `--profile`, as a table and as JSON.

use std::io::{self, Write};

use sassure::Profiled;
use serde_json::{Value, json};

use super::report::{short_source, with_instruction};

pub fn json(profile: &[Profiled]) -> Value {
    let row = |row: &Profiled| {
        let mut object = with_instruction(json!({}), &row.instruction);
        object["runs"] = json!(row.runs);
        object["mean_active_lanes"] = json!(mean(row, row.active_lanes));
        for (key, count) in [
            ("sectors", row.sectors),
            ("ideal_sectors", row.ideal_sectors),
            ("wavefronts", row.wavefronts),
            ("bank_conflicts", row.bank_conflicts),
        ] {
            object[key] = json!(count);
        }
        object
    };
    profile.iter().map(row).collect()
}

/// All but the first number of a row are means for one run.
pub fn write(out: &mut dyn Write, profile: &[Profiled]) -> io::Result<()> {
    let mut write = |[offset, runs, lanes, sectors, ideal, conflicts, text]: [String; 7]| {
        writeln!(out, "{offset:>6} {runs:>12} {lanes:>6} {sectors:>8} {ideal:>6} {conflicts:>10}  {text}")
    };
    write(["offset", "runs", "lanes", "sectors", "ideal", "conflicts", "instruction"].map(String::from))?;
    for row in profile {
        let cell = |count: u64, applies: bool| {
            if applies { format!("{:.1}", mean(row, count)) } else { String::new() }
        };
        let text = &row.instruction.text;
        write([
            format!("{:04x}", row.instruction.offset),
            row.runs.to_string(),
            cell(row.active_lanes, true),
            cell(row.sectors, row.sectors != 0),
            cell(row.ideal_sectors, row.sectors != 0),
            cell(row.bank_conflicts, row.wavefronts != 0),
            short_source(&row.instruction).map_or(text.clone(), |source| format!("{text:<52} // {source}")),
        ])?;
    }
    Ok(())
}

fn mean(row: &Profiled, count: u64) -> f64 {
    count as f64 / row.runs as f64
}
