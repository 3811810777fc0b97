//! The jobs that need z3.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use sassure::equiv::ProofOptions;
use sassure::{Error, ErrorKind};

use crate::input::{self, Input};
use crate::job;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Effort {
    /// In seconds.
    timeout: f64,
    threads: Option<NonZero<usize>>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Comparison {
    assume: Vec<String>,
    invariants: Vec<String>,
    unroll: u32,
    effort: Effort,
}

#[pyfunction]
pub fn suggest_z3_folder(folder: PathBuf) {
    sassure::Effort::suggest_z3_folder(folder);
}

#[pyfunction]
pub fn equiv(
    py: Python<'_>,
    first: Input,
    second: Input,
    live_out: Vec<String>,
    comparison: Comparison,
) -> PyResult<String> {
    let inputs = [first, second].map(sassure::Input::from);
    job::report(py, move |cancel| {
        let mut options = sassure::equiv::Options::default();
        options.live_out = live_out;
        options.proof = comparison.into_options()?;
        sassure::equiv::run(&inputs[0], &inputs[1], &options, cancel)
    })
}

#[pyfunction]
pub fn validate(
    py: Python<'_>,
    ptx: Input,
    sass: Input,
    comparison: Comparison,
) -> PyResult<String> {
    let [ptx, sass] = [ptx, sass].map(sassure::Input::from);
    job::report(py, move |cancel| {
        let mut reports = Vec::new();
        sassure::validate::run(&ptx, &sass, &comparison.into_options()?, cancel, |report| {
            reports.push(report.clone());
            Ok(())
        })?;
        Ok(reports)
    })
}

/// `theorems` is a file, or with a text what messages call that.
#[pyfunction]
pub fn prove(
    py: Python<'_>,
    theorems: PathBuf,
    text: Option<String>,
    isa: Option<String>,
    spec: Option<PathBuf>,
    effort: Effort,
) -> PyResult<String> {
    let mut options = sassure::prove::Options::default();
    match text {
        Some(text) => options.texts.push((theorems.display().to_string(), text)),
        None => options.files.push(theorems),
    }
    options.isa = isa;
    job::report(py, move |cancel| {
        options.effort = effort.into_options()?;
        let mut proofs = Vec::new();
        let _tally = sassure::prove::run(&input::spec(spec), &options, cancel, |line| {
            proofs.push(line.entry.clone());
            Ok(())
        })?;
        Ok(proofs)
    })
}

impl Effort {
    fn into_options(self) -> Result<sassure::Effort, Error> {
        if self.timeout.is_nan() || self.timeout <= 0.0 {
            let message = "`timeout` is a positive number of seconds";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let mut effort = sassure::Effort::default();
        effort.time_limit = Duration::try_from_secs_f64(self.timeout).unwrap_or(Duration::MAX);
        effort.threads = self.threads;
        Ok(effort)
    }
}

impl Comparison {
    fn into_options(self) -> Result<ProofOptions, Error> {
        let mut options = ProofOptions::default();
        options.assume = self.assume;
        options.invariants = self.invariants;
        options.unroll = self.unroll;
        options.effort = self.effort.into_options()?;
        Ok(options)
    }
}
