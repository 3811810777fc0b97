//! The options that say what is written after a run.

use std::io::Write;
use std::path::{Path, PathBuf};

use sassure::internal::Bytes;
use sassure::{Kernel, Outcome};
use sassure_program::flexgrip::memory::Format;
use sassure_semantics::Argument;

use super::arguments::{Address, addressed_file, named_file};
use super::setup::Loaded;
use super::{bench, data};
use crate::files;
use crate::outcome::{Failure, bad};

#[derive(clap::Args)]
pub struct Saves {
    /// After the run, write the buffer of parameter N, counted from 0; `-` prints it as hex words
    #[arg(long = "save", value_name = "N=FILE", value_parser = named_file::<usize>)]
    buffers: Vec<(usize, PathBuf)>,
    /// After the run, write a `__device__` variable in the same way
    #[arg(long = "save-symbol", value_name = "NAME=FILE", value_parser = named_file::<String>)]
    variables: Vec<(String, PathBuf)>,
    /// After the run, write the whole mapping that starts there
    #[arg(long = "save-memory", value_name = "SPACE:ADDRESS=FILE", value_parser = addressed_file)]
    memories: Vec<(Address, PathBuf)>,
    /// After the run, write its launch as FlexGripPlus's `pick_bench.vhd`
    #[arg(long = "save-launch", value_name = "FILE")]
    bench: Option<PathBuf>,
}

pub struct Pending<'a>(Vec<(Source<'a>, &'a Path)>);

enum Source<'a> {
    Buffer(usize),
    Variable(&'a str),
    Global { address: u64, size: usize },
    Constants(Vec<u8>),
    Text(String),
}

impl Saves {
    /// Finds before a long run what would otherwise fail after it.
    pub fn check(&self, kernel: &Kernel, loaded: &Loaded, is_json: bool) -> Result<Pending<'_>, Failure> {
        let mut pending: Vec<(Source, &Path)> = Vec::new();
        for (index, path) in &self.buffers {
            if let None | Some(Argument::Value(_)) = loaded.arguments.get(*index) {
                return Err(bad(format!(
                    "cannot save parameter {index}: it was not given as buf= or zeros="
                )));
            }
            pending.push((Source::Buffer(*index), path));
        }
        for (name, path) in &self.variables {
            kernel.variable(name)?;
            pending.push((Source::Variable(name), path));
        }
        for (address, path) in &self.memories {
            let Some(mapping) = loaded.mappings.iter().rfind(|mapping| address.starts(mapping)) else {
                return Err(bad(format!(
                    "cannot save to {}: no --memory starts at that address",
                    files::name(path)
                )));
            };
            let logged = loaded.bench.as_ref().and_then(|bench| bench.logged_words);
            let logged = logged.filter(|_| Format::of(path) == Some(Format::Log));
            let size = logged.map_or(usize::MAX, |words| 4 * words as usize).min(mapping.bytes.len());
            let source = match mapping.bank {
                Some(_) => Source::Constants(mapping.bytes.clone()),
                None => Source::Global { address: mapping.address, size },
            };
            pending.push((source, path));
        }
        if let Some(path) = &self.bench {
            let refuse = |why| bad(format!("cannot save the launch for FlexGripPlus: {why}"));
            pending.push((Source::Text(bench::text(loaded, &kernel.decoded()?).map_err(refuse)?), path));
        }
        if is_json && pending.iter().any(|(_, path)| files::is_standard(path)) {
            return Err(bad("--json and saving to `-` would both write to stdout"));
        }
        Ok(Pending(pending))
    }
}

impl Pending<'_> {
    pub fn write(&self, out: &mut dyn Write, outcome: &Outcome) -> Result<(), Failure> {
        let save_all = |out: &mut dyn Write, path, bytes: Bytes| data::save(out, path, bytes.left(), bytes);
        self.0.iter().try_for_each(|&(ref source, path)| match source {
            Source::Buffer(parameter) => save_all(out, path, outcome.buffer_bytes(*parameter)?),
            Source::Variable(name) => save_all(out, path, outcome.symbol_bytes(name)?),
            Source::Global { address, size } => data::save(out, path, *size, outcome.mapped_bytes(*address)?),
            Source::Constants(bytes) => data::save(out, path, bytes.len(), &bytes[..]),
            Source::Text(text) if files::is_standard(path) => Ok(out.write_all(text.as_bytes())?),
            Source::Text(text) => Ok(files::write(path, text.as_bytes())?),
        })
    }
}
