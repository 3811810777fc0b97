//! Runs `ptxas`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use sassure_lang::Isa;
use wait_timeout::ChildExt;

use super::operation::Operation;
use super::program::{Program, Reader};
use super::templates::fill;

/// The role that gives an ISA's name for `ptxas`.
pub const ROLE: &str = "ptxas";
/// The newest that the spec knows, and then those that older toolkits end at.
const VERSIONS: [&str; 8] = ["8.8", "8.7", "8.5", "8.4", "8.3", "8.0", "7.8", "7.0"];
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Unoptimised,
    Optimised,
}

pub struct Compiler {
    tool: PathBuf,
    target: String,
    /// What a module starts with.
    pub header: String,
}

impl Compiler {
    /// The error is why this `ptxas` cannot compile for the ISA.
    pub fn new(tool: &Path, isa: &Isa) -> Result<Compiler, String> {
        let target = isa.roles.get(ROLE).ok_or_else(|| format!("{} declares no `role {ROLE}`", isa.name))?;
        let mut refusal = String::new();
        for version in VERSIONS {
            let header = fill("module", &[("version", &version), ("target", target)]);
            let compiler = Compiler { tool: tool.to_owned(), target: target.clone(), header };
            match compiler.compile(&compiler.header, Level::Unoptimised) {
                Ok(_) => return Ok(compiler),
                Err(errors) if refusal.is_empty() => refusal = errors,
                Err(_) => {}
            }
        }
        Err(format!("ptxas does not compile for {target}: {}", refusal.lines().next().unwrap_or_default()))
    }

    /// A product and a sum are never fused, since PTX's behaviour does not fuse them.
    pub fn flags(&self, level: Level) -> [String; 3] {
        let level = if level == Level::Optimised { "-O3" } else { "-O0" };
        [format!("-arch={}", self.target), level.to_owned(), "--fmad=false".to_owned()]
    }

    /// One kernel for each program, named by [`kernel_name`].
    pub fn module(&self, ptx: &Isa, programs: &[&Program], reader: Reader) -> String {
        let library = if programs.iter().any(|program| program.has_idiom()) {
            fill("library", &[])
        } else {
            String::new()
        };
        let kernels = programs
            .iter()
            .enumerate()
            .map(|(index, program)| program.kernel(ptx, &kernel_name(index), reader));
        [self.header.clone(), library].into_iter().chain(kernels).collect()
    }

    /// The cubin, or what the compiler said.
    pub fn compile(&self, module: &str, level: Level) -> Result<Vec<u8>, String> {
        let run = || {
            let folder = tempfile::tempdir()?;
            let path = |name: &str| folder.path().join(name);
            fs::write(path("in.ptx"), module)?;
            let errors = File::create(path("errors"))?;
            let mut child = Command::new(&self.tool)
                .args(self.flags(level))
                .arg(path("in.ptx"))
                .arg("-o")
                .arg(path("out.cubin"))
                .stdin(Stdio::null())
                .stdout(errors.try_clone()?)
                .stderr(errors)
                .spawn()?;
            let Some(status) = child.wait_timeout(TIME_LIMIT)? else {
                child.kill().and_then(|()| child.wait())?;
                return Ok(Err(format!("it did not end within {} s", TIME_LIMIT.as_secs())));
            };
            if status.success() {
                return fs::read(path("out.cubin")).map(Ok);
            }
            let said =
                String::from_utf8_lossy(&fs::read(path("errors"))?).replace(&*path("").to_string_lossy(), "");
            Ok(Err(if said.trim().is_empty() { status.to_string() } else { said }))
        };
        run().unwrap_or_else(|error: std::io::Error| {
            Err(format!("cannot run {}: {error}", self.tool.display()))
        })
    }

    /// Drops the operations that this target does not have, or that are not PTX at all.
    pub fn retain_valid(&self, ptx: &Isa, operations: &mut Vec<&Operation>) {
        let start = [
            self.header.clone(),
            fill("library", &[]),
            fill("start", &[("name", &kernel_name(0)), ("row", &8), ("registers", &64)]),
            fill("scratch", &[("offset", &0)]),
        ];
        let (start, end) = (start.concat(), fill("refused", &[]) + &fill("end", &[]));
        let line = |operation: &&Operation| {
            operation
                .with(|hole| ptx[operation.holes[hole].file].register_name(hole as u64))
                .replace('\n', " ")
                + "\n"
        };
        // After a syntax error it reads no further, so it may take several rounds.
        let mut unread = std::mem::take(operations);
        while !unread.is_empty() {
            let module = format!("{start}{}{end}", String::from_iter(unread.iter().map(line)));
            let errors = self.compile(&module, Level::Unoptimised).err().unwrap_or_default();
            let places =
                errors.lines().filter(|error| !error.contains("; warning") && !error.contains("; info"));
            let numbers = places
                .filter_map(|error| error.split_once(", line ")?.1.split_once(';')?.0.parse::<usize>().ok());
            let first = start.lines().count() + 1;
            let refused: BTreeSet<usize> = numbers.filter_map(|number| number.checked_sub(first)).collect();
            let read = unread.drain(..refused.last().map_or(usize::MAX, |last| last + 1).min(unread.len()));
            operations.extend(
                read.enumerate()
                    .filter(|(index, _)| !refused.contains(index))
                    .map(|(_, operation)| operation),
            );
        }
    }
}

pub fn kernel_name(index: usize) -> String {
    format!("k{index}")
}
