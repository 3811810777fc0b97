//! The options that every command with a solver has.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use sassure::Effort;

#[derive(clap::Args)]
pub struct EffortOptions {
    /// Give up on an obligation, or on comparing one kernel, after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
    /// Host threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Write each of the solver's queries into this folder, as SMT-LIB
    #[arg(long, value_name = "FOLDER")]
    emit_smt: Option<PathBuf>,
}

impl EffortOptions {
    pub fn effort(&self) -> Effort {
        let mut effort = Effort::default();
        effort.time_limit = Duration::from_secs(self.timeout.into());
        effort.threads = self.threads;
        effort.smt_folder = self.emit_smt.clone();
        effort
    }
}
