//! `asm`

use std::path::PathBuf;

use sassure_program::{Code, Kernel, flexgrip};
use serde_json::json;

use crate::input::Input;
use crate::outcome::{Outcome, Status, bad, note};
use crate::{Context, files};

#[derive(clap::Args)]
pub struct Asm {
    #[command(flatten)]
    input: Input,
    /// Where the cubin, the bare code or a `.vhd` instruction memory goes; `-` is stdout. Without it, the words are printed
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Asm {
    pub fn run(self, context: &mut Context) -> Outcome {
        if context.json && self.output.as_deref().is_some_and(files::is_standard) {
            return Err(bad("--json and `-o -` would both write to stdout"));
        }
        let (codec, assembly) = self.input.listing(&context.isas)?;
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
        let Some(path) = &self.output else { return Ok(Status::Holds) };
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
        Ok(Status::Holds)
    }
}
