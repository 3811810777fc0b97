//! How a command ends.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use sassure_lang::{Diagnostic, Diagnostics};

pub type Outcome = Result<Status, Failure>;

/// In order of precedence: a finding stands even if something else is undecided.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Holds,
    Undecided,
    Finding,
}

pub enum Failure {
    BadInput(Diagnostics),
    /// Whoever read stdout has gone.
    ClosedPipe,
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    /// As a shell reports a process that SIGPIPE ended.
    const BROKEN_PIPE: u8 = 141;
    ExitCode::from(match outcome {
        Ok(Status::Holds) => 0,
        Ok(Status::Finding) => 1,
        Ok(Status::Undecided) => 3,
        Err(Failure::ClosedPipe) => BROKEN_PIPE,
        Err(Failure::BadInput(errors)) => {
            note(errors.render(true));
            2
        }
    })
}

/// Writes a line to stderr, without its colours unless that is a terminal.
pub fn note(line: impl std::fmt::Display) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn bad(message: impl Into<String>) -> Failure {
    Diagnostic::new(message).into()
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Failure {
        Failure::BadInput(error.into())
    }
}

impl From<Diagnostics> for Failure {
    fn from(errors: Diagnostics) -> Failure {
        Failure::BadInput(errors)
    }
}

impl From<sassure::Error> for Failure {
    fn from(error: sassure::Error) -> Failure {
        Failure::BadInput(sassure::internal::diagnostics(error))
    }
}

/// Only writes to stdout fail with a bare I/O error.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        match error.kind() {
            ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => bad(format!("cannot write the output: {error}")),
        }
    }
}
