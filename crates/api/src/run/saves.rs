//! Writing what a launch has left to files.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sassure_lang::Diagnostic;
use sassure_program::flexgrip::bench::Bench;
use sassure_program::flexgrip::memory::Format;
use sassure_runtime::Argument;

use super::array::Header;
use super::outcome::Outcome;
use super::setup::{Address, Loaded, LoadedMapping};
use super::{bench, data};
use crate::error::Error;
use crate::files::{self, Output};

/// What is to be written after a run, and where.
///
/// A file's extension says its format: `.npy`, `.mif`, `.log`, or else plain bytes. An array keeps
/// the type and shape that it came with. The name `-` prints hex words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Saves {
    /// Buffers, by their parameters' numbers.
    pub buffers: Vec<(usize, PathBuf)>,
    /// Variables, by name.
    pub variables: Vec<(String, PathBuf)>,
    /// Mappings, by where they start.
    pub memories: Vec<(Address, PathBuf)>,
    /// The launch itself, as FlexGripPlus's `pick_bench.vhd`.
    pub bench: Option<PathBuf>,
}

/// [`Saves`] that have been checked, and whose files are claimed.
#[must_use]
pub struct PendingSaves(Vec<Save>);

struct Save {
    source: Source,
    /// The header of the array that the source was filled from.
    header: Option<Header>,
    output: Output,
}

enum Source {
    Buffer(usize),
    Variable(String),
    Global { address: u64, size: usize },
    Constants(Vec<u8>),
    Text(String),
}

impl Saves {
    /// All the files that it names.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let buffers = self.buffers.iter().map(|(_, path)| path);
        let variables = self.variables.iter().map(|(_, path)| path);
        let memories = self.memories.iter().map(|(_, path)| path);
        buffers
            .chain(variables)
            .chain(memories)
            .chain(&self.bench)
            .map(PathBuf::as_path)
    }

    /// Finds before a long run what would otherwise fail after it.
    pub fn claim(&self, loaded: &Loaded) -> Result<PendingSaves, Error> {
        let mut saves = Vec::new();
        for (index, path) in &self.buffers {
            saves.push(Save::of_buffer(loaded, *index, path)?);
        }
        for (name, path) in &self.variables {
            saves.push(Save::of_variable(loaded, name, path)?);
        }
        for (address, path) in &self.memories {
            saves.push(Save::of_memory(loaded, *address, path)?);
        }
        if let Some(path) = &self.bench {
            let code = loaded.kernel.decoded()?;
            let text = bench_text(loaded, bench::register_count(code))
                .map_err(|error| error.about("cannot save the launch for FlexGripPlus"))?;
            saves.push(Save::new(Source::Text(text), None, path)?);
        }
        Ok(PendingSaves(saves))
    }

    /// Writes the files with no run, so buffers and mappings are as the launch would start with
    /// them. This makes the inputs of another model, such as FlexGripPlus's `global_mem.mif`.
    pub fn write_unrun(&self, stdout: &mut dyn Write, loaded: &Loaded) -> Result<(), Error> {
        if let Some((name, _)) = self.variables.first() {
            let message = format!("cannot save `{name}`: a variable is saved only after a run");
            return Err(Diagnostic::usage(message).into());
        }
        for save in self.claim(loaded)?.0 {
            save.write_unrun(stdout, loaded)?;
        }
        Ok(())
    }
}

impl PendingSaves {
    /// Writes the files. What is saved to `-` goes to `stdout`.
    pub fn write(&self, stdout: &mut dyn Write, outcome: &Outcome) -> Result<(), Error> {
        outcome.check()?;
        for Save {
            source,
            header,
            output,
        } in &self.0
        {
            let header = header.as_ref();
            match source {
                Source::Buffer(parameter) => {
                    let bytes = outcome.buffer_bytes(*parameter)?;
                    data::save(stdout, output, header, bytes.left(), bytes)?;
                }
                Source::Variable(name) => {
                    let bytes = outcome.symbol_bytes(name)?;
                    data::save(stdout, output, header, bytes.left(), bytes)?;
                }
                Source::Global { address, size } => data::save(
                    stdout,
                    output,
                    header,
                    *size,
                    outcome.mapped_bytes(*address)?,
                )?,
                Source::Constants(bytes) => {
                    data::save(stdout, output, header, bytes.len(), &bytes[..])?
                }
                Source::Text(text) => output.write(stdout, text.as_bytes())?,
            }
        }
        Ok(())
    }
}

impl Save {
    fn new(source: Source, header: Option<Header>, path: &Path) -> Result<Save, Error> {
        Ok(Save {
            source,
            header,
            output: Output::claim(path)?,
        })
    }

    fn write_unrun(&self, stdout: &mut dyn Write, loaded: &Loaded) -> Result<(), Error> {
        let output = &self.output;
        let header = self.header.as_ref();
        let bytes = match &self.source {
            Source::Text(text) => return output.write(stdout, text.as_bytes()),
            Source::Constants(bytes) => &bytes[..],
            Source::Global { address, size } => {
                let address = Address {
                    bank: None,
                    offset: *address,
                };
                let given = mapping_at(loaded, address).expect("it was found when it was claimed");
                &given.mapping.bytes[..*size]
            }
            Source::Buffer(index) => match loaded.arguments[*index].argument.data() {
                Argument::Buffer(bytes) => &bytes[..],
                &Argument::Zeros(size) => {
                    let zeros = io::repeat(0).take(size);
                    return data::save(stdout, output, header, size as usize, zeros);
                }
                _ => unreachable!("only a buffer is claimed"),
            },
            Source::Variable(_) => unreachable!("a variable is refused before it is claimed"),
        };
        data::save(stdout, output, header, bytes.len(), bytes)
    }

    fn of_buffer(loaded: &Loaded, index: usize, path: &Path) -> Result<Save, Error> {
        match loaded.arguments.get(index) {
            Some(given)
                if matches!(
                    given.argument.data(),
                    Argument::Buffer(_) | Argument::Zeros(_)
                ) =>
            {
                Save::new(Source::Buffer(index), given.header.clone(), path)
            }
            _ => {
                let message =
                    format!("cannot save parameter {index}: it was not given as buf= or zeros=");
                Err(Diagnostic::usage(message).into())
            }
        }
    }

    fn of_variable(loaded: &Loaded, name: &str, path: &Path) -> Result<Save, Error> {
        let addresses = loaded.kernel.variable(name)?;
        let is_same = |other: &str| {
            loaded
                .kernel
                .variable(other)
                .is_ok_and(|own| own == addresses)
        };
        let filled = loaded.symbols.iter().rfind(|(other, _)| is_same(other));
        let header = filled.and_then(|(_, data)| data.header.clone());
        Save::new(Source::Variable(name.to_owned()), header, path)
    }

    fn of_memory(loaded: &Loaded, address: Address, path: &Path) -> Result<Save, Error> {
        let Some(given) = mapping_at(loaded, address) else {
            let message = format!(
                "cannot save to {}: no --memory starts at that address",
                files::name(path)
            );
            return Err(Diagnostic::usage(message).into());
        };
        let mut size = given.mapping.bytes.len();
        if Format::of(path) == Some(Format::Log)
            && let Some(words) = loaded.bench.as_ref().and_then(|bench| bench.logged_words)
        {
            size = size.min(4 * words as usize);
        }
        let source = match address.bank {
            Some(_) => Source::Constants(given.mapping.bytes.clone()),
            None => Source::Global {
                address: address.offset,
                size,
            },
        };
        Save::new(source, given.header.clone(), path)
    }
}

/// The last mapping that starts at this address.
fn mapping_at(loaded: &Loaded, address: Address) -> Option<&LoadedMapping> {
    loaded.mappings.iter().rfind(|given| {
        given.mapping.bank == address.bank && given.mapping.address == address.offset
    })
}

/// An error says what the file cannot hold.
fn bench_text(loaded: &Loaded, registers: u32) -> Result<String, Diagnostic> {
    let word = |argument: &Argument| match argument {
        Argument::Value(bytes) => bytes[..].try_into().ok().map(u32::from_le_bytes),
        _ => None,
    };
    let parameters: Option<Vec<u32>> = loaded.arguments().map(word).collect();
    let parameters = parameters.ok_or_else(|| {
        Diagnostic::usage("its parameters are 32-bit numbers; use --memory, and an address")
    })?;
    let mappings = loaded.mappings.iter().map(|given| &given.mapping);
    let memory = mappings
        .clone()
        .find(|mapping| mapping.bank.is_none() && mapping.address == 0);
    let memory_words = memory.map(|memory| memory.bytes.len().div_ceil(4) as u32);
    let earlier = loaded.bench.clone().unwrap_or_default();
    let bench = Bench {
        grid: loaded.grid,
        block: loaded.block,
        parameters,
        constants: bench::constants(&earlier.constants, mappings)?,
        registers: earlier.registers.max(registers),
        shared_bytes: loaded.shared.unwrap_or(earlier.shared_bytes),
        logged_words: earlier.logged_words.or(memory_words),
    };
    bench.write()
}
