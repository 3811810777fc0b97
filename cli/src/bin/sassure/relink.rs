//! `relink`: the steps that `nvcc --dryrun` prints, with edited cubins put in after `ptxas`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use sassure_lang::Diagnostic;
use sassure_program::{Extent, cubin};

use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::{Context, files};

#[derive(clap::Args)]
pub struct Relink {
    /// Each takes the place of the compiled cubin that has the same ISA and kernels
    #[arg(required = true, value_name = "EDITED.cubin")]
    cubins: Vec<PathBuf>,
    /// The command that builds the program or the object
    #[arg(last = true, required = true, value_name = "NVCC COMMAND")]
    command: Vec<OsString>,
}

/// What the host's code expects of a cubin.
struct Interface {
    isa: String,
    kernels: BTreeMap<String, Vec<Extent>>,
    is_relocatable: bool,
}

struct Edited<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    interface: Interface,
    is_used: bool,
}

impl Interface {
    fn of(path: &Path, bytes: &[u8]) -> Result<Interface, Diagnostic> {
        let read = cubin::contents(bytes).and_then(|contents| Ok((cubin::read(bytes)?, contents)));
        let (module, contents) = read.map_err(|message| files::about(path, Diagnostic::new(message)))?;
        let entries = module.kernels.into_iter().filter(|kernel| contents.kernels.contains(&kernel.name));
        Ok(Interface {
            isa: module.isa,
            kernels: entries.map(|kernel| (kernel.name, kernel.parameters)).collect(),
            is_relocatable: contents.is_relocatable,
        })
    }

    fn describe(&self) -> String {
        let names = Vec::from_iter(self.kernels.keys().map(String::as_str)).join(", ");
        format!("{}{} with [{names}]", self.isa, if self.is_relocatable { " (-rdc)" } else { "" })
    }
}

impl Relink {
    pub fn run(self, _: &mut Context) -> Outcome {
        let mut edited = Vec::<Edited>::new();
        for path in &self.cubins {
            let bytes = files::read(path, files::MAX_PROGRAM_BYTES)?;
            let interface = Interface::of(path, &bytes)?;
            if let Some(other) =
                edited.iter().find(|other| other.interface.describe() == interface.describe())
            {
                return Err(bad(format!(
                    "{} and {} would replace the same cubin",
                    other.path.display(),
                    path.display()
                )));
            }
            edited.push(Edited { path, bytes, interface, is_used: false });
        }
        let scratch = tempfile::tempdir()
            .map_err(|error| bad(format!("cannot make a folder for nvcc's files: {error}")))?;
        let steps = self.steps(scratch.path())?;
        let last_compiling = steps.iter().rposition(|step| compiled_by(step).is_some());
        let last_compiling = last_compiling.ok_or_else(|| {
            bad("this command does not run ptxas; give it the source, and an `-arch=sm_NN`")
        })?;
        let (mut variables, mut compiled) =
            (BTreeMap::from([("TMPDIR", scratch.path().as_os_str())]), Vec::new());
        for (index, step) in steps.iter().enumerate() {
            let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if let Some((name, value)) = step.split_once('=').filter(|(name, _)| is_name(name)) {
                variables.insert(name, value.trim().as_ref());
                continue;
            }
            // nvcc removes files that are not there yet, and takes no notice.
            let (program, is_removal) = (step.split(' ').next().unwrap_or_default(), step.starts_with("rm "));
            let mut shell = Command::new("/bin/sh");
            shell
                .arg("-c")
                .arg(if is_removal { step.replacen("rm", "rm -f", 1) } else { step.clone() })
                .envs(&variables);
            match shell.status() {
                Ok(status) if status.success() => {}
                Ok(status) => return Err(bad(format!("nvcc's step {program} failed ({status})"))),
                Err(error) => return Err(bad(format!("cannot start a shell for nvcc's steps: {error}"))),
            }
            if let Some(path) = compiled_by(step) {
                compiled.push(replace(&path, &mut edited)?);
            }
            if let Some(unused) = edited.iter().find(|cubin| index == last_compiling && !cubin.is_used) {
                let error = Diagnostic::new(format!(
                    "it is {}, and the command compiles no such cubin",
                    unused.interface.describe()
                ));
                return Err(files::about(
                    unused.path,
                    error.help(format!("it compiles {}", compiled.join("; "))),
                )
                .into());
            }
        }
        Ok(Status::Holds)
    }

    fn steps(&self, scratch: &Path) -> Result<Vec<String>, Failure> {
        let program = self.command[0].to_string_lossy();
        let output = Command::new(&self.command[0])
            .arg("--dryrun")
            .args(&self.command[1..])
            .env("TMPDIR", scratch)
            .output();
        let output = output.map_err(|error| bad(format!("cannot run {program}: {error}")))?;
        let text = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(bad(format!("{program} refuses the command: {}", text.trim())));
        }
        // What starts with `--` is work that nvcc does itself, such as writing a dependency file.
        let steps =
            Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("#$ ")).map(str::to_owned));
        match steps.iter().find(|step| step.starts_with("--")) {
            Some(own) => Err(bad(format!(
                "only nvcc itself can take the step `{own}`; leave out the options that ask for it, such as -MD"
            ))),
            None => Ok(steps),
        }
    }
}

/// The cubin that the step writes, if it runs `ptxas`.
fn compiled_by(step: &str) -> Option<PathBuf> {
    let words = shlex::split(step)
        .filter(|words| words.first().is_some_and(|program| Path::new(program).ends_with("ptxas")))?;
    words.iter().skip_while(|word| *word != "-o").nth(1).map(PathBuf::from)
}

/// Gives a description of the compiled cubin.
fn replace(path: &Path, edited: &mut [Edited]) -> Result<String, Failure> {
    let compiled = Interface::of(path, &files::read(path, files::MAX_PROGRAM_BYTES)?)?;
    let description = compiled.describe();
    let Some(cubin) = edited.iter_mut().find(|cubin| cubin.interface.describe() == description) else {
        return Ok(description);
    };
    let refuse = |message: String| Err(files::about(cubin.path, Diagnostic::new(message)).into());
    if let Some(name) =
        compiled.kernels.keys().find(|name| compiled.kernels[*name] != cubin.interface.kernels[*name])
    {
        return refuse(format!("its `{name}` does not take the parameters that the source now gives it"));
    }
    if std::mem::replace(&mut cubin.is_used, true) {
        return refuse("it fits more than one of the cubins that the command compiles; relink one source at a time, with -c".to_owned());
    }
    files::write(path, &cubin.bytes)?;
    note(format_args!("{} replaces the compiled {} code", cubin.path.display(), compiled.isa));
    Ok(description)
}
