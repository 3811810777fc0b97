//! `lint`

use sassure::Status;
use sassure::lint::{Hazard, Report};

use crate::command::context::Context;
use crate::command::options::InputOptions;
use crate::command::outcome::{Outcome, note, warn_of, write_json};

#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    input: InputOptions,
}

#[derive(Default)]
struct Totals {
    status: Status,
    kernels: usize,
    instructions: usize,
    hazards: usize,
}

impl Lint {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut totals = Totals::default();
        self.input.input(&context.spec).for_each_unit(|unit| {
            warn_of(unit.warnings());
            if !unit.isa().can_be_linted() {
                note(format_args!(
                    "warning: {} has no scheduling control to check",
                    unit.isa().name()
                ));
                totals.status = totals.status.max(Status::Undecided);
                return Ok(());
            }
            for report in unit.map_routines(|routine| routine.lint())? {
                for hazard in &report.hazards {
                    if context.json {
                        write_json(context.out, hazard)?;
                    } else {
                        writeln!(context.out, "{}", describe(hazard))?;
                    }
                }
                for quirk in &report.rare_quirks {
                    note(format_args!("note: {quirk}"));
                }
                warn_of_gaps(&report);
                totals.add(&report);
            }
            Ok(())
        })?;
        context.out.flush()?;
        note(format_args!(
            "{} in {} of {}",
            counted(totals.hazards, "hazard"),
            counted(totals.instructions, "instruction"),
            counted(totals.kernels, "kernel")
        ));
        Ok(totals.status)
    }
}

impl Totals {
    fn add(&mut self, report: &Report) {
        self.status = self.status.max(report.status());
        self.kernels += 1;
        self.instructions += report.instructions;
        self.hazards += report.hazards.len();
    }
}

pub fn describe(hazard: &Hazard) -> String {
    let Hazard {
        file,
        isa,
        offset,
        kind,
        text,
        message,
        ..
    } = hazard;
    match hazard.line {
        Some(line) => format!("{file}:{line}: {kind}: `{text}` at {offset:#x}: {message}"),
        None => {
            let kernel = shown_name(&hazard.kernel);
            format!("{file}: {isa} {kernel}+{offset:#x}: {kind}: `{text}`: {message}")
        }
    }
}

pub fn warn_of_gaps(report: &Report) {
    for gap in &report.gaps {
        note(format_args!(
            "warning: {} {}: {gap}",
            report.isa,
            shown_name(&report.kernel)
        ));
    }
}

/// Bare code has no name worth showing, and a symbol must not be able to drive the terminal.
fn shown_name(kernel: &str) -> String {
    match kernel {
        sassure::Kernel::UNNAMED => String::new(),
        _ => kernel.replace(char::is_control, "?"),
    }
}

fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
