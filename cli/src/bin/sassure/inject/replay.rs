//! `--replay`: one fault, in a run that can be traced and saved.

use std::io::{self, Write};

use sassure::Launch;
use sassure_ci::campaign::{self, Strike, Trial};
use sassure_sim::inject::{Campaign, Difference};
use serde_json::json;

use crate::Context;
use crate::outcome::{Outcome, Status};
use crate::run::{self, Pending, Run};

const DIFFERENCES_SHOWN: usize = 16;

pub fn run(
    context: &mut Context,
    run: &Run,
    launch: Launch,
    saves: &Pending,
    campaign: &Campaign,
    strike: Strike,
) -> Outcome {
    let launch = launch.max_steps(campaign.launch.max_steps);
    let (outcome, (verdict, differences)) =
        launch.run_with(campaign.faults.first(), |report, global| campaign.judge(report, global))?;
    let trial = Trial::new(strike, verdict);
    // A run that stopped has not written all its output.
    let differences = if outcome.check().is_ok() { &differences[..] } else { &[] };
    run.show(context, &outcome)?;
    run::conclude(context, &outcome, saves)?;
    if context.json {
        let difference = |one: &Difference| json!({ "address": one.address, "expected": format!("{:#x}", one.expected), "found": format!("{:#x}", one.found) });
        let mut line = json!(trial);
        line["differing"] = json!(differences.len());
        line["differences"] = differences.iter().take(DIFFERENCES_SHOWN).map(difference).collect();
        line["run"] = run.json(&outcome);
        writeln!(context.out, "{line}")?;
    } else {
        write_text(context.out, &trial, differences)?;
    }
    Ok(if trial.outcome == campaign::Outcome::Undecided { Status::Undecided } else { Status::Holds })
}

fn write_text(out: &mut dyn Write, trial: &Trial, differences: &[Difference]) -> io::Result<()> {
    let Strike { offset, text, register, address, block, thread, step, cleared, flipped } = &trial.strike;
    let place = register.clone().or(address.map(|address| format!("shared[{address:#x}]")));
    let changes = [("cleared", cleared), ("flipped", flipped)].into_iter().filter(|(_, bits)| *bits != "0x0");
    let changes = Vec::from_iter(changes.map(|(what, bits)| format!("bits {bits} {what}"))).join(", then ");
    writeln!(out, "{}: {changes}", place.as_deref().unwrap_or("the word"))?;
    writeln!(out, "  /*{offset:04x}*/ {text}")?;
    if let (Some(block), Some(thread), Some(step)) = (block, thread, step) {
        writeln!(out, "  in block {block:?}, thread {thread:?}, after the block's step {step}")?;
    }
    let cause = trial.cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
    writeln!(out, "{}{cause}", trial.outcome.name())?;
    for Difference { address, expected, found, .. } in differences.iter().take(DIFFERENCES_SHOWN) {
        writeln!(out, "  at {address:#x}: {found:#x}, not {expected:#x}")?;
    }
    if differences.len() > DIFFERENCES_SHOWN {
        writeln!(out, "  and {} more", differences.len() - DIFFERENCES_SHOWN)?;
    }
    Ok(())
}
