//! The options that say what a kernel is launched with.

use std::path::PathBuf;

use sassure::{Kernel, Launch};
use sassure_program::flexgrip::bench::Bench;
use sassure_semantics::{Argument, Mapping};

use super::arguments::{Address, Given, addressed_file, dimensions, named_file};
use super::{bench, data};
use crate::outcome::Failure;

#[derive(clap::Args)]
pub struct Setup {
    /// Blocks in the grid [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    grid: Option<[u32; 3]>,
    /// Threads in a block [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    block: Option<[u32; 3]>,
    /// Once for each parameter, in order: u32=, i32=, u64=, i64=, f32=, f64=, bytes=HEX, buf=FILE or zeros=BYTES
    #[arg(long = "arg", value_name = "TYPE=VALUE")]
    arguments: Vec<Given>,
    /// Fill a `__constant__` or `__device__` variable
    #[arg(long = "symbol", value_name = "NAME=FILE", value_parser = named_file::<String>)]
    symbols: Vec<(String, PathBuf)>,
    /// Map a copy of the file there; the space is `global` or `constN`
    #[arg(long = "memory", value_name = "SPACE:ADDRESS=FILE", value_parser = addressed_file)]
    mappings: Vec<(Address, PathBuf)>,
    /// Take the launch from FlexGripPlus's `pick_bench.vhd`, but for what other options give; may be repeated
    #[arg(long = "launch", value_name = "FILE")]
    benches: Vec<PathBuf>,
    /// Dynamic shared memory [default: 0]
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// The least stack that each thread has, for deep recursion
    #[arg(long, value_name = "BYTES", default_value_t = 1024)]
    stack: u32,
    /// The most instructions that one warp may run
    #[arg(long, value_name = "N", default_value_t = sassure_semantics::Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,
}

/// With its files read.
pub struct Loaded {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: Option<u32>,
    pub arguments: Vec<Argument>,
    pub mappings: Vec<Mapping>,
    pub bench: Option<Bench>,
}

impl Setup {
    pub fn load(&self) -> Result<Loaded, Failure> {
        let bench = (!self.benches.is_empty()).then(|| bench::read(&self.benches)).transpose()?;
        let arguments = match &bench {
            Some(bench) if self.arguments.is_empty() => bench::arguments(bench),
            _ => self.arguments.iter().map(Given::load).collect::<Result<_, _>>()?,
        };
        let mut mappings = Vec::new();
        for &(Address { bank, offset }, ref path) in &self.mappings {
            mappings.push(Mapping { bank, address: offset, bytes: data::read(path)? });
        }
        let grid = self.grid.or(bench.as_ref().map(|bench| bench.grid)).unwrap_or([1; 3]);
        let block = self.block.or(bench.as_ref().map(|bench| bench.block)).unwrap_or([1; 3]);
        Ok(Loaded { grid, block, shared: self.shared, arguments, mappings, bench })
    }

    pub fn launch(&self, kernel: &Kernel, loaded: Loaded) -> Result<Launch, Failure> {
        let launch =
            kernel.launch().grid(loaded.grid).block(loaded.block).stack(self.stack).max_steps(self.max_steps);
        let launch = loaded.bench.iter().fold(launch, bench::with_memories);
        let launch = loaded.shared.into_iter().fold(launch, Launch::shared);
        let launch = loaded.arguments.into_iter().fold(launch, Launch::argument);
        let mut launch = loaded.mappings.into_iter().fold(launch, Launch::mapping);
        for (name, path) in &self.symbols {
            launch = launch.symbol(name, &data::read(path)?);
        }
        Ok(launch)
    }
}
