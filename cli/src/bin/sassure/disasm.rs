//! `disasm`

use std::collections::BTreeMap;

use sassure_codec::Codec;
use sassure_lang::{Diagnostics, did_you_mean};
use sassure_program::listing::{Style, Writer};
use sassure_program::{Code, Kernel, cubin, demangled};
use serde_json::json;

use crate::Context;
use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, note};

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

/// How far a file has got.
#[derive(Default)]
struct Progress {
    /// By the ISA that a cubin names.
    codecs: BTreeMap<String, Result<Codec, Diagnostics>>,
    unknown_words: u64,
    has_listed: bool,
    /// The kernels that `--kernel` passed over.
    others: Vec<String>,
}

impl Disasm {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (bytes, mut progress) = (self.input.bytes()?, Progress::default());
        if let Some((codec, code)) = self.input.bare_code(&context.isas, &bytes)? {
            (progress.unknown_words, progress.has_listed) = (self.bare_code(context, &codec, &code)?, true);
        } else {
            for image in self.input.images(&context.isas, &bytes)? {
                self.cubin(
                    context,
                    &image.cubin().map_err(|message| self.input.error(message))?,
                    &mut progress,
                )?;
            }
        }
        context.out.flush()?;
        // What has no spec is an error, but not one that keeps the rest from being listed.
        let lacking = Diagnostics(
            progress.codecs.into_values().filter_map(Result::err).flat_map(|errors| errors.0).collect(),
        );
        if !lacking.is_empty() {
            return Err(lacking.into());
        }
        if let Some(name) = self.input.kernel.as_ref().filter(|_| !progress.has_listed) {
            let help = did_you_mean(name, progress.others.iter().map(String::as_str));
            return Err(self.input.error(format!("it has no kernel `{name}`")).help(help).into());
        }
        if progress.unknown_words == 0 {
            return Ok(Status::Holds);
        }
        note(format_args!("warning: the spec does not define {} of the words", progress.unknown_words));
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

    fn cubin(&self, context: &mut Context, bytes: &[u8], progress: &mut Progress) -> Result<(), Failure> {
        let damaged = |message: String| self.input.error(message);
        let module = cubin::read(bytes).map_err(damaged)?;
        let (kernels, others): (Vec<&Kernel>, _) =
            module.kernels.iter().partition(|kernel| self.is_chosen(&kernel.name));
        progress.others.extend(others.iter().map(|kernel| kernel.name.clone()));
        if kernels.is_empty() && self.input.kernel.is_some() {
            return Ok(());
        }
        let codec = progress
            .codecs
            .entry(module.isa.clone())
            .or_insert_with(|| self.input.codec(&context.isas, Some(&module.isa)));
        let Ok(codec) = codec else { return Ok(()) };
        let (writer, mut landmarks) = (self.writer(codec), cubin::landmarks(bytes).map_err(damaged)?);
        let is_first = !std::mem::replace(&mut progress.has_listed, true);
        for kernel in &kernels {
            let Code::Bytes(code) = &kernel.code else { continue };
            self.check_whole(codec, code)?;
            if context.json {
                progress.unknown_words += self.write_json(context, codec, Some(&kernel.name), code)?;
            }
        }
        if !context.json {
            let hollow = cubin::hollow(bytes, |name| self.is_chosen(name)).map_err(damaged)?;
            write!(context.out, "{}", if is_first { "" } else { "\n" })?;
            writer.start_for(context.out, &module.isa)?;
            let kernels = kernels
                .into_iter()
                .map(|kernel| (kernel, landmarks.remove(&kernel.name).unwrap_or_default()));
            progress.unknown_words += writer.kernels(context.out, kernels.collect())?;
            writer.finish(context.out, &module, &hollow)?;
        }
        Ok(())
    }

    /// By its symbol, or by its C++ name with or without the parameters.
    fn is_chosen(&self, name: &str) -> bool {
        self.input.kernel.as_deref().is_none_or(|wanted| sassure_program::names::is_called(name, wanted))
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
