//! `asm`

use std::path::PathBuf;

use sassure_analysis::Planner;
use sassure_program::listing::Scheduling;
use sassure_program::{Code, Kernel, flexgrip};
use serde_json::json;

use crate::input::Input;
use crate::outcome::{Outcome, Status, bad, note};
use crate::routines::Unit;
use crate::{Context, files, lint};

#[derive(clap::Args)]
pub struct Asm {
    #[command(flatten)]
    input: Input,
    /// Where the cubin, the bare code or a `.vhd` instruction memory goes; `-` is stdout. Without it, the words are printed
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Compute stalls, scoreboards and `.reuse` for the lines that have no control, and reorder `.reorder` blocks
    #[arg(long)]
    schedule: bool,
    /// The same for every line, whatever control it has
    #[arg(long)]
    reschedule: bool,
}

impl Asm {
    pub fn run(self, context: &mut Context) -> Outcome {
        if context.json && self.output.as_deref().is_some_and(files::is_standard) {
            return Err(bad("--json and `-o -` would both write to stdout"));
        }
        let is_scheduled = self.schedule || self.reschedule;
        let scheduling =
            is_scheduled.then_some(Scheduling { scheduler: &Planner, is_afresh: self.reschedule });
        let (codec, assembly) = self.input.listing(&context.isas, scheduling)?;
        assembly.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        if !codec.isa().is_encoded() {
            return Err(bad(format!("{} has no binary encoding", codec.isa().name)));
        }
        let is_sound = assembly.lines.iter().all(|line| line.outcome.is_ok());
        for line in &assembly.lines {
            match &line.outcome {
                Ok(slot) if context.json => {
                    writeln!(context.out, "{}", json!({ "line": line.line, "word": slot.hex() }))?
                }
                Err(error) if context.json => {
                    writeln!(context.out, "{}", json!({ "line": line.line, "error": error.message }))?
                }
                Ok(slot) if is_sound && self.output.is_none() => {
                    writeln!(context.out, "/*{:04x}*/ {}", slot.offset, slot.hex())?
                }
                _ => {}
            }
        }
        assembly.errors()?;
        let mut status = Status::Holds;
        if is_scheduled && codec.isa().timing.scheduler.is_some() {
            let unit = Unit::of_listing(&codec, &assembly, &self.input);
            for report in unit.map(|subject| lint::Report::new(&subject))? {
                report.lines().for_each(note);
                status = status.max(report.status());
            }
            if status == Status::Finding {
                note(
                    "help: a line that has control is kept as it is; take its `{...}` away to have it scheduled too",
                );
            }
        }
        let Some(path) = &self.output else { return Ok(status) };
        let about = |error| files::about(&self.input.file, error);
        let bytes = if self.input.raw || flexgrip::is_vhdl(path) {
            let no_code = Kernel::default();
            let kernel = if assembly.module.kernels.is_empty() {
                &no_code
            } else {
                assembly.module.kernel(self.input.kernel.as_deref()).map_err(about)?
            };
            let Code::Bytes(bytes) = &kernel.code else { unreachable!("the ISA has an encoding") };
            if flexgrip::is_vhdl(path) {
                flexgrip::instructions::write(&codec, bytes).map_err(bad)?.into_bytes()
            } else {
                bytes.clone()
            }
        } else {
            let (cubin, warnings) = assembly.cubin(&codec).map_err(about)?;
            warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
            cubin
        };
        if files::is_standard(path) {
            context.out.write_all(&bytes)?
        } else {
            files::write(path, &bytes)?
        }
        Ok(status)
    }
}
