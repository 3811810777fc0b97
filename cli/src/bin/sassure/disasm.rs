//! `disasm`

use sassure_codec::Codec;
use sassure_program::listing::{Style, Writer};
use sassure_program::{Code, Module, cubin, demangled};
use serde_json::json;

use crate::Context;
use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, note};
use crate::walk::each_cubin;

#[derive(clap::Args)]
pub struct Disasm {
    #[command(flatten)]
    input: Input,
    /// Say beside each instruction what it does
    #[arg(long)]
    explain: bool,
    /// Also give each kernel's C++ name
    #[arg(long)]
    demangle: bool,
}

impl Disasm {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (bytes, mut unknown_words, mut is_first) = (self.input.bytes()?, 0, true);
        if let Some((codec, code)) = self.input.bare_code(&context.isas, &bytes)? {
            unknown_words = self.bare_code(context, &codec, &code)?;
        } else {
            each_cubin(&self.input, &context.isas.clone(), &bytes, |codec, bytes, module| {
                if !std::mem::take(&mut is_first) && !context.json {
                    writeln!(context.out)?;
                }
                unknown_words += self.cubin(context, codec, bytes, module)?;
                Ok(())
            })?;
        }
        context.out.flush()?;
        if unknown_words == 0 {
            return Ok(Status::Holds);
        }
        note(format_args!("warning: the spec does not define {unknown_words} of the words"));
        Ok(Status::Undecided)
    }

    fn writer<'c>(&self, codec: &'c Codec) -> Writer<'c> {
        Writer::new(
            codec,
            Style { demangle: self.demangle, gloss: self.explain.then_some(sassure_manual::gloss) },
        )
    }

    fn check_whole(&self, codec: &Codec, code: &[u8]) -> Result<(), Failure> {
        codec
            .slots(code)
            .try_for_each(|slot| slot.map(drop))
            .map_err(|message| self.input.error(message).into())
    }

    fn bare_code(&self, context: &mut Context, codec: &Codec, code: &[u8]) -> Result<u64, Failure> {
        self.check_whole(codec, code)?;
        if context.json {
            return self.write_json(context, codec, None, code);
        }
        let writer = self.writer(codec);
        writer.start(context.out)?;
        Ok(writer.code(context.out, code, Default::default())?)
    }

    fn cubin(
        &self,
        context: &mut Context,
        codec: &Codec,
        bytes: &[u8],
        module: &Module,
    ) -> Result<u64, Failure> {
        let damaged = |message: String| self.input.error(message);
        let kernels = module.kernels.iter().filter(|kernel| self.input.chooses(&kernel.name));
        let (mut landmarks, mut unknown_words) = (cubin::landmarks(bytes).map_err(damaged)?, 0);
        for kernel in kernels.clone() {
            let Code::Bytes(code) = &kernel.code else { continue };
            self.check_whole(codec, code)?;
            if context.json {
                unknown_words += self.write_json(context, codec, Some(&kernel.name), code)?;
            }
        }
        if !context.json {
            let hollow = cubin::hollow(bytes, |name| self.input.chooses(name)).map_err(damaged)?;
            let writer = self.writer(codec);
            writer.start_for(context.out, &module.isa)?;
            let kernels = kernels.map(|kernel| (kernel, landmarks.remove(&kernel.name).unwrap_or_default()));
            unknown_words = writer.kernels(context.out, kernels.collect())?;
            writer.finish(context.out, module, &hollow)?;
        }
        Ok(unknown_words)
    }

    /// Gives the number of words that the spec does not define.
    fn write_json(
        &self,
        context: &mut Context,
        codec: &Codec,
        kernel: Option<&str>,
        code: &[u8],
    ) -> Result<u64, Failure> {
        let mut line =
            kernel.map_or(json!({}), |kernel| json!({ "kernel": kernel, "isa": codec.isa().name }));
        if let Some(kernel) = kernel.filter(|_| self.demangle) {
            line["demangled"] = json!(demangled(kernel));
        }
        let mut unknown = 0;
        for slot in codec.slots(code).flatten() {
            let instruction = codec.decode(slot.word);
            unknown += u64::from(instruction.is_none());
            line["offset"] = json!(slot.offset);
            line["word"] = json!(slot.hex());
            line["text"] =
                json!(instruction.as_ref().map(|instruction| codec.text(instruction, slot.offset)));
            line["semantics"] =
                json!(instruction.as_ref().is_some_and(|instruction| codec.has_semantics(instruction)));
            if self.explain {
                line["explanation"] = json!(instruction.map(|instruction| sassure_manual::gloss(
                    codec,
                    &instruction,
                    slot.offset
                )));
            }
            writeln!(context.out, "{line}")?;
        }
        Ok(unknown)
    }
}
