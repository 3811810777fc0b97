//! `asm`

use std::path::PathBuf;

use sassure_lang::Diagnostic;
use sassure_program::Code;
use serde_json::json;

use crate::input::Input;
use crate::outcome::{Outcome, Status, bad};
use crate::{Context, files};

#[derive(clap::Args)]
pub struct Asm {
    #[command(flatten)]
    input: Input,
    /// Which of the listing's kernels, if it has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Where the code goes; `-` is stdout. Without it, the words are printed
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Asm {
    pub fn run(self, context: &mut Context) -> Outcome {
        if !self.input.raw {
            return Err(Diagnostic::new("asm cannot write a cubin")
                .help("add --raw for bare code".to_owned())
                .into());
        }
        if context.json && self.output.as_deref().is_some_and(files::is_standard) {
            return Err(bad("--json and `-o -` would both write to stdout"));
        }
        let (codec, assembly) = self.input.listing(&context.isas)?;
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
        let module = assembly.into_module()?;
        if let Some(path) = &self.output {
            let kernel = module
                .kernel(self.kernel.as_deref())
                .map_err(|error| files::about(&self.input.file, error))?;
            let Code::Bytes(bytes) = &kernel.code else { unreachable!("the ISA has an encoding") };
            if files::is_standard(path) { context.out.write_all(bytes)? } else { files::write(path, bytes)? }
        }
        Ok(Status::Holds)
    }
}
