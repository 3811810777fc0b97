//! `disasm`

use sassure_codec::Codec;
use sassure_program::{Code, Kernel, listing};
use serde_json::json;

use crate::input::Input;
use crate::outcome::{Outcome, Status, note};
use crate::{Context, files};

#[derive(clap::Args)]
pub struct Disasm {
    #[command(flatten)]
    input: Input,
    /// Only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Say beside each instruction what it does
    #[arg(long)]
    explain: bool,
}

impl Disasm {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codec, module) = self.input.binary(&context.isas)?;
        let kernels = match self.kernel.as_deref() {
            None => &module.kernels[..],
            name => std::slice::from_ref(
                module.kernel(name).map_err(|error| files::about(&self.input.file, error))?,
            ),
        };
        if !context.json {
            listing::write_module_header(context.out, &module)?;
        }
        let mut unknown = 0;
        for kernel in kernels {
            if !context.json && !self.input.raw {
                listing::write_kernel_header(context.out, kernel)?;
            }
            unknown += self.write_kernel(context, &codec, kernel)?;
        }
        if unknown == 0 {
            return Ok(Status::Holds);
        }
        context.out.flush()?;
        note(format_args!("warning: the spec of {} does not define {unknown} of the words", module.isa));
        Ok(Status::Undecided)
    }

    /// Gives the number of words that the spec does not define.
    fn write_kernel(
        &self,
        context: &mut Context,
        codec: &Codec,
        kernel: &Kernel,
    ) -> Result<u64, crate::Failure> {
        let (Code::Bytes(bytes), mut unknown) = (&kernel.code, 0) else { return Ok(0) };
        for slot in codec.slots(bytes) {
            let slot = slot.map_err(|message| self.input.error(message))?;
            let instruction = codec.decode(slot.word);
            unknown += u64::from(instruction.is_none());
            let explained = instruction.as_ref().filter(|_| self.explain);
            let gloss = explained.map(|instruction| sassure_manual::gloss(codec, instruction, slot.offset));
            if !context.json {
                listing::write_code(context.out, codec, slot, instruction.as_ref(), gloss.as_deref())?;
                continue;
            }
            let mut line = if self.input.raw { json!({}) } else { json!({ "kernel": kernel.name }) };
            line["offset"] = json!(slot.offset);
            line["word"] = json!(slot.hex());
            line["text"] =
                json!(instruction.as_ref().map(|instruction| codec.text(instruction, slot.offset)));
            line["semantics"] =
                json!(instruction.is_some_and(|instruction| codec.has_semantics(&instruction)));
            if self.explain {
                line["explanation"] = json!(gloss);
            }
            writeln!(context.out, "{line}")?;
        }
        Ok(unknown)
    }
}
