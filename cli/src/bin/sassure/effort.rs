//! The options that every command with a solver has.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sassure_checker::{Options, Transcript};
use sassure_lang::Diagnostic;

use crate::outcome::{Failure, bad};
use crate::{all_cores, files};

#[derive(clap::Args)]
pub struct Effort {
    /// Give up on an obligation after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// Host threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Write each of the solver's queries into this folder, as SMT-LIB
    #[arg(long, value_name = "FOLDER")]
    emit_smt: Option<PathBuf>,
}

/// Keeps the first error in writing a query.
#[derive(Clone, Default)]
pub struct Scripts(Arc<OnceLock<Diagnostic>>);

impl Effort {
    pub fn options(&self) -> Result<(Options, Scripts), Failure> {
        let (scripts, mut transcript) = (Scripts::default(), None::<Transcript>);
        if let Some(folder) = self.emit_smt.clone() {
            std::fs::create_dir_all(&folder)
                .map_err(|error| bad(format!("cannot make {}: {error}", folder.display())))?;
            let Scripts(failure) = scripts.clone();
            transcript = Some(Arc::new(move |script: &str| {
                let name = format!("{}.smt2", &blake3::hash(script.as_bytes()).to_hex()[..16]);
                _ = files::write(&folder.join(name), script.as_bytes()).map_err(|error| failure.set(error));
            }));
        }
        let (threads, time_limit) =
            (self.threads.unwrap_or_else(all_cores), Duration::from_secs(self.timeout.into()));
        Ok((Options { threads, time_limit, transcript }, scripts))
    }
}

impl Scripts {
    pub fn finish(self) -> Result<(), Failure> {
        self.0.get().cloned().map_or(Ok(()), |error| Err(error.into()))
    }
}
