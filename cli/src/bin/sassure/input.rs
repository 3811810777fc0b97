//! The options that name a program, and loading it.

use std::path::PathBuf;

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, decode_text};
use sassure_program::listing::{self, Assembly};
use sassure_program::{Module, cubin, ptx};

use crate::files;
use crate::isas::Isas;
use crate::outcome::Failure;

#[derive(clap::Args)]
pub struct Input {
    /// `-` is stdin
    pub file: PathBuf,
    /// The ISA, where the file does not say or another is to be used
    #[arg(long)]
    pub isa: Option<String>,
    /// Bare code bytes, with no container
    #[arg(long)]
    pub raw: bool,
}

impl Input {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        files::about(&self.file, Diagnostic::new(message))
    }

    /// Bare code or a cubin.
    pub fn binary(&self, isas: &Isas) -> Result<(Codec, Module), Failure> {
        let bytes = self.bytes()?;
        if !self.raw && !cubin::is_elf(&bytes) {
            return Err(self
                .error("it is not a cubin")
                .help("for bare code, add --raw --isa ISA".to_owned())
                .into());
        }
        self.read_binary(isas, bytes)
    }

    pub fn listing(&self, isas: &Isas) -> Result<(Codec, Assembly), Failure> {
        self.assemble(isas, &decode_text(&files::name(&self.file), &self.bytes()?)?)
    }

    /// Bare code, a cubin, a PTX module or a listing.
    pub fn any(&self, isas: &Isas) -> Result<(Codec, Module), Failure> {
        let (name, bytes) = (files::name(&self.file), self.bytes()?);
        if self.raw || cubin::is_elf(&bytes) {
            return self.read_binary(isas, bytes);
        }
        let text = decode_text(&name, &bytes)?;
        if ptx::is_ptx(&text) {
            let codec = isas.named(self.isa.as_deref().unwrap_or(ptx::ISA))?;
            let module = ptx::read(&codec, &name, &text)?;
            return Ok((codec, module));
        }
        let (codec, assembly) = self.assemble(isas, &text)?;
        Ok((codec, assembly.into_module()?))
    }

    /// Errors with no place of their own are about this file.
    fn blame(&self, errors: Diagnostics) -> Diagnostics {
        let blame =
            |error: Diagnostic| if error.places.is_empty() { files::about(&self.file, error) } else { error };
        Diagnostics(errors.0.into_iter().map(blame).collect())
    }

    fn bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        files::read(&self.file, files::MAX_PROGRAM_BYTES)
    }

    fn read_binary(&self, isas: &Isas, bytes: Vec<u8>) -> Result<(Codec, Module), Failure> {
        if self.raw {
            let codec = isas.one(self.isa.as_deref())?;
            let module = Module::of_code(&codec.isa().name, bytes);
            return Ok((codec, module));
        }
        let module = cubin::read(&bytes).map_err(|message| self.error(message))?;
        let codec =
            isas.named(self.isa.as_deref().unwrap_or(&module.isa)).map_err(|errors| self.blame(errors))?;
        // Another built-in ISA would read many of the words as something else, and say nothing.
        if codec.isa().name != module.isa && sassure_spec::names().any(|name| name == codec.isa().name) {
            return Err(self.error(format!("it is for {}, not {}", module.isa, codec.isa().name)).into());
        }
        let isa = codec.isa().name.clone();
        Ok((codec, Module { isa, ..module }))
    }

    fn assemble(&self, isas: &Isas, text: &str) -> Result<(Codec, Assembly), Failure> {
        let name = files::name(&self.file);
        let declared = listing::declared_isa(&name, text)?;
        let codec =
            isas.one(self.isa.as_deref().or(declared.as_deref())).map_err(|errors| self.blame(errors))?;
        let assembly = listing::assemble(&codec, &name, text)?;
        Ok((codec, assembly))
    }
}
