//! `fmt`

use std::path::{Path, PathBuf};

use sassure::{Error, Status, files, format};

use crate::command::context::Context;
use crate::command::outcome::{Outcome, note, write_json};

#[derive(clap::Args)]
pub struct Fmt {
    /// Files, or folders to search for `.isa` files; `-` formats stdin to stdout
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing, and end with status 1 if a file is not formatted
    #[arg(long)]
    check: bool,
}

impl Fmt {
    /// A file with a mistake does not keep the others from being formatted.
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut paths = Vec::new();
        for path in &self.paths {
            paths.extend(format::spec_files(path)?);
        }
        let mut status = Status::Holds;
        let mut failure: Option<Error> = None;
        for path in &paths {
            match self.file(path, context) {
                Ok(Status::Holds) => {}
                Ok(finding) => status = finding,
                Err(error) if error.is_broken_pipe() => return Err(error),
                Err(error) => {
                    if let Some(earlier) = failure.replace(error) {
                        note(earlier.in_colour());
                    }
                }
            }
        }
        failure.map_or(Ok(status), Err)
    }

    fn file(&self, path: &Path, context: &mut Context) -> Outcome {
        let report = if self.check {
            format::check(path)?
        } else if files::is_standard(path) {
            context.out.write_all(format::read(path)?.as_bytes())?;
            return Ok(Status::Holds);
        } else {
            format::rewrite(path)?
        };
        match report.first_change {
            _ if context.json => write_json(context.out, &report)?,
            Some(line) if self.check => {
                writeln!(context.out, "{}:{line}: not formatted", report.path)?
            }
            Some(_) => writeln!(context.out, "{}: formatted", report.path)?,
            None => {}
        }
        if self.check && report.first_change.is_some() {
            return Ok(Status::Finding);
        }
        Ok(Status::Holds)
    }
}
