//! Spreads a campaign's faults over threads, with a progress bar and a journal.

use std::collections::HashMap;
use std::io;
use std::num::NonZero;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use indicatif::{ProgressBar, ProgressStyle};
use sassure_ci::campaign::journal::{self, Journal};
use sassure_ci::campaign::{Outcome, Strike, Trial};
use sassure_ci::report::Position;
use sassure_lang::decode_text;
use sassure_sim::inject::Campaign;

use crate::outcome::{Failure, bad, note};
use crate::{files, thread_pool};

pub struct Work<'a> {
    pub campaign: &'a Campaign<'a>,
    /// Of the campaign's faults, in rising order.
    pub numbers: &'a [u64],
    pub position: &'a Position,
    pub strike: &'a (dyn Fn(usize) -> Strike + Sync),
}

/// By index among the campaign's faults: the outcome and its cause.
type Kept = HashMap<usize, (Outcome, Option<String>)>;

impl Work<'_> {
    /// Gives each fault's number and trial, in order.
    pub fn run(
        &self,
        path: Option<&Path>,
        threads: NonZero<usize>,
        shortcuts: bool,
    ) -> Result<impl Iterator<Item = (u64, Trial)>, Failure> {
        let mut kept = Kept::new();
        let journal = path.map(|path| self.resume(path, &mut kept)).transpose()?.map(Mutex::new);
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} faults, {eta} left");
        let bar = ProgressBar::new(self.numbers.len() as u64).with_position(kept.len() as u64);
        let bar = bar.with_style(style.expect("it is sound"));
        let verdicts = Vec::from_iter(self.numbers.iter().map(|_| OnceLock::new()));
        let (taken, failure) = (AtomicUsize::new(0), OnceLock::new());
        thread_pool(Some(threads))?.broadcast(|_| {
            let next = std::iter::repeat_with(|| taken.fetch_add(1, Relaxed));
            let next = next.take_while(|&index| index < verdicts.len() && failure.get().is_none());
            self.campaign.work(
                shortcuts,
                next.filter(|index| !kept.contains_key(index)),
                |index, verdict| {
                    if let Some(journal) = &journal {
                        let line = self
                            .position
                            .stamp(self.numbers[index], Trial::new((self.strike)(index), verdict));
                        let added = journal.lock().expect("no writer panics").add(&line);
                        let _ = added.map_err(|error| failure.set(error));
                    }
                    verdicts[index].get_or_init(|| verdict);
                    bar.inc(1);
                },
            );
        });
        bar.finish_and_clear();
        if let Some((path, error)) = path.zip(failure.into_inner()) {
            return Err(unusable(path, error));
        }
        Ok(verdicts.into_iter().enumerate().map(move |(index, verdict)| {
            let strike = (self.strike)(index);
            let trial = match kept.remove(&index) {
                Some((outcome, cause)) => Trial { outcome, cause, strike },
                None => Trial::new(strike, verdict.into_inner().expect("each fault is kept or tried")),
            };
            (self.numbers[index], trial)
        }))
    }

    fn resume(&self, path: &Path, kept: &mut Kept) -> Result<Journal, Failure> {
        let (mut journal, bytes) = Journal::open(path).map_err(|error| unusable(path, error))?;
        let (name, suite) = (files::name(path), &self.position.suite);
        for (line, entry) in journal::entries(&decode_text(&name, &bytes)?, suite) {
            let (number, trial) = entry.map_err(|error| bad(format!("{name}:{line}: {error}")))?;
            let Ok(index) = self.numbers.binary_search(&number) else { continue };
            if trial.strike != (self.strike)(index) {
                return Err(bad(format!("{name}:{line}: this is not the campaign's fault {number}")));
            }
            kept.insert(index, (trial.outcome, trial.cause));
        }
        journal.mend().map_err(|error| unusable(path, error))?;
        if !kept.is_empty() {
            note(format_args!("{name} has {} of the {} faults", kept.len(), self.numbers.len()));
        }
        Ok(journal)
    }
}

fn unusable(path: &Path, error: io::Error) -> Failure {
    bad(format!("cannot keep the journal in {}: {error}", path.display()))
}
