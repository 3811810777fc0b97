//! The options that name a program, and loading it.

use std::path::PathBuf;

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Diagnostics, decode_text, is_name_for};
use sassure_program::container::{self, Image};
use sassure_program::listing::{self, Assembly, Options, Scheduling, Style, Writer};
use sassure_program::{Module, cubin, flexgrip, names, ptx};

use super::files;
use super::isas::Isas;

#[derive(clap::Args)]
pub struct Input {
    /// `-` is stdin
    pub file: PathBuf,
    /// The ISA, where the file does not say or has code for several
    #[arg(long)]
    pub isa: Option<String>,
    /// Only the kernel of this name
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Bare code bytes, with no container
    #[arg(long)]
    pub raw: bool,
}

impl Input {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        files::about(&self.file, Diagnostic::new(message))
    }

    /// Whether `--kernel` leaves this one: by its symbol, or by its C++ name with or without the parameters.
    pub fn chooses(&self, symbol: &str) -> bool {
        self.kernel.as_deref().is_none_or(|wanted| names::is_called(symbol, wanted))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        let is_vhdl = flexgrip::is_vhdl(&self.file);
        files::read(&self.file, if is_vhdl { flexgrip::MAX_FILE_BYTES } else { files::MAX_PROGRAM_BYTES })
    }

    /// The file's cubins, or those that say nothing against `--isa`.
    pub fn images<'f>(&self, isas: &Isas, bytes: &'f [u8]) -> Result<Vec<Image<'f>>, Diagnostics> {
        if !container::is_container(bytes) {
            let error = self.error("it is not a cubin, a fatbin, an object, an executable or a library");
            return Err(error.help("for bare code, add --raw --isa ISA".to_owned()).into());
        }
        let mut images = container::images(bytes).map_err(|message| self.error(message))?;
        let mut present: Vec<u64> = images.iter().filter_map(|image| image.architecture).collect();
        images.retain(|image| {
            image.architecture.is_none_or(|number| self.wants(isas, &format!("sm_{number}")))
        });
        present.sort_unstable();
        present.dedup();
        match (&images[..], &present[..]) {
            ([], []) => Err(self.error("it holds no compiled GPU code").into()),
            ([], _) => {
                let present: Vec<String> = present.iter().map(|number| format!("sm_{number}")).collect();
                Err(self.error(format!("it has code only for {}", present.join(", "))).into())
            }
            _ => Ok(images),
        }
    }

    /// A user's own ISA, which no file names, is used for whatever there is.
    fn wants(&self, isas: &Isas, name: &str) -> bool {
        self.isa
            .as_deref()
            .is_none_or(|isa| is_name_for(isa, name) || isas.spec.is_some() && !isa.starts_with("sm_"))
    }

    /// The codec for code that says it is for `declared`.
    pub fn codec(&self, isas: &Isas, declared: Option<&str>) -> Result<Codec, Diagnostics> {
        // Another ISA would read many of the words as something else, and say nothing.
        if let Some((isa, declared)) =
            self.isa.as_ref().zip(declared).filter(|(_, declared)| !self.wants(isas, declared))
        {
            let is_sibling = isas.named(isa).is_ok_and(|codec| codec.isa().answers_to(declared));
            if !is_sibling {
                return Err(self.error(format!("it is for {declared}, not {isa}")).into());
            }
        }
        let blame =
            |error: Diagnostic| if error.places.is_empty() { files::about(&self.file, error) } else { error };
        isas.one(self.isa.as_deref().or(declared))
            .map_err(|errors| Diagnostics(errors.0.into_iter().map(blame).collect()))
    }

    /// The code, if the file is bare bytes or an instruction memory.
    pub fn bare_code(&self, isas: &Isas, bytes: &[u8]) -> Result<Option<(Codec, Vec<u8>)>, Diagnostics> {
        match self.instruction_memory(isas, bytes)? {
            None if self.raw => Ok(Some((self.codec(isas, None)?, bytes.to_vec()))),
            found => Ok(found),
        }
    }

    fn instruction_memory(&self, isas: &Isas, bytes: &[u8]) -> Result<Option<(Codec, Vec<u8>)>, Diagnostics> {
        let (name, is_vhdl) = (files::name(&self.file), flexgrip::is_vhdl(&self.file));
        let may_be_one = bytes.len() as u64 <= flexgrip::MAX_FILE_BYTES && !container::is_container(bytes);
        match (is_vhdl || may_be_one).then(|| decode_text(&name, bytes)) {
            Some(Ok(text)) if is_vhdl || flexgrip::instructions::is_in(&text) => {
                let code = flexgrip::instructions::read(&name, &text)?;
                Ok(Some((self.codec(isas, Some(flexgrip::ISA))?, code)))
            }
            Some(Err(error)) if is_vhdl => Err(error.into()),
            _ => Ok(None),
        }
    }

    /// An instruction memory stands for its listing.
    pub fn listing(
        &self,
        isas: &Isas,
        scheduling: Option<Scheduling>,
    ) -> Result<(Codec, Assembly), Diagnostics> {
        let mut bytes = self.bytes()?;
        if let Some((codec, code)) = self.instruction_memory(isas, &bytes)? {
            codec.slots(&code).try_for_each(|slot| slot.map(drop)).map_err(|message| self.error(message))?;
            let writer = Writer::new(&codec, Style { demangle: false, gloss: None });
            bytes.clear();
            let written =
                writer.start(&mut bytes).and_then(|()| writer.code(&mut bytes, &code, Default::default()));
            written.map_err(|error| self.error(error.to_string()))?;
        }
        let text = decode_text(&files::name(&self.file), &bytes)?;
        drop(bytes);
        self.assemble(isas, &text, scheduling)
    }

    /// The kernel that is to run, as a module of its own, and warnings. `bytes` are the file's.
    pub fn kernel(&self, isas: &Isas, bytes: Vec<u8>) -> Result<(Codec, Module, Vec<String>), Diagnostics> {
        let (name, about) = (files::name(&self.file), |error| files::about(&self.file, error));
        if let Some((codec, code)) = self.bare_code(isas, &bytes)? {
            let module = Module::of_code(&codec.isa().name, code);
            return Ok((codec, module, Vec::new()));
        }
        if container::is_container(&bytes) {
            let module = self.link(isas, &bytes)?;
            return Ok((self.codec(isas, Some(&module.isa))?, module, Vec::new()));
        }
        let text = decode_text(&name, &bytes)?;
        if ptx::is_ptx(&text) {
            let codec = isas.named(self.isa.as_deref().unwrap_or(ptx::ISA))?;
            let module = ptx::link(&codec, &name, &text, self.kernel.as_deref())?;
            return Ok((codec, module, Vec::new()));
        }
        let (codec, mut assembly) = self.assemble(isas, &text, None)?;
        assembly.errors()?;
        let assumed = std::mem::take(&mut assembly.warnings);
        let (module, stale) = assembly.link(&codec, self.kernel.as_deref()).map_err(about)?;
        Ok((codec, module, [assumed, stale].concat()))
    }

    fn link(&self, isas: &Isas, bytes: &[u8]) -> Result<Module, Diagnostics> {
        let (images, damaged) = (self.images(isas, bytes)?, |message| self.error(message));
        let read = |image: &Image| cubin::contents(&image.cubin()?);
        let cubins: Vec<_> = images.iter().map(read).collect::<Result<_, _>>().map_err(damaged)?;
        let mut kernels: Vec<&str> =
            cubins.iter().flat_map(|cubin| &cubin.kernels).map(String::as_str).collect();
        kernels.sort_unstable();
        kernels.dedup();
        let chosen = names::choose(&kernels, self.kernel.as_deref(), "kernel");
        let kernel = kernels[chosen.map_err(|error| files::about(&self.file, error))?];
        let mut holders: Vec<_> = images
            .iter()
            .zip(&cubins)
            .filter(|(_, cubin)| cubin.kernels.iter().any(|name| name == kernel))
            .collect();
        // A program built with -rdc has each kernel from before linking and from after.
        holders.sort_by_key(|(_, cubin)| (&cubin.isa, cubin.is_relocatable));
        holders.dedup_by(|(_, later), (_, first)| {
            later.isa == first.isa && later.is_relocatable != first.is_relocatable
        });
        let [(image, _)] = holders[..] else {
            let isas: Vec<&str> = holders.iter().map(|(_, cubin)| &*cubin.isa).collect();
            let error =
                self.error(format!("{} of its cubins fit; choose one with --isa and --kernel", isas.len()));
            return Err(error.help(format!("`{kernel}` is there for {}", isas.join(", "))).into());
        };
        Ok(image.cubin().and_then(|cubin| cubin::link(&cubin, kernel)).map_err(damaged)?)
    }

    /// The one of a file's several cubins that `--isa` and `--kernel` leave. `describe` gives its ISA and kernels.
    fn choose<T>(
        &self,
        mut all: Vec<T>,
        describe: impl Fn(&T) -> (Option<&String>, Vec<&String>),
        isas: &Isas,
    ) -> Result<T, Diagnostic> {
        if all.len() > 1 {
            all.retain(|one| {
                let (isa, kernels) = describe(one);
                isa.is_none_or(|isa| self.wants(isas, isa))
                    && (self.kernel.is_none() || kernels.iter().any(|symbol| self.chooses(symbol)))
            });
        }
        let count = all.len();
        all.pop().filter(|_| count == 1).ok_or_else(|| {
            self.error(format!("{count} of its cubins fit; choose one with --isa and --kernel"))
        })
    }

    pub fn assemble(
        &self,
        isas: &Isas,
        text: &str,
        scheduling: Option<Scheduling>,
    ) -> Result<(Codec, Assembly), Diagnostics> {
        let name = files::name(&self.file);
        let text = &*listing::with_includes(&name, text)?;
        let part = self.choose(
            listing::parts(&name, text)?,
            |part| (part.isa.as_ref(), part.kernels.iter().collect()),
            isas,
        )?;
        let codec = self.codec(isas, part.isa.as_deref())?;
        let assembly = listing::assemble_with(
            &codec,
            &name,
            text,
            Options { part: Some(&part), target: self.isa.as_deref(), scheduling },
        )?;
        Ok((codec, assembly))
    }
}
