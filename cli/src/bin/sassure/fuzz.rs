//! `fuzz`

use std::num::NonZero;
use std::time::Instant;

use arbitrary::Unstructured;
use rayon::prelude::*;
use sassure_ci::case::Case;
use sassure_ci::report::{CaseResult, Shard};
use sassure_ci::seeded_bytes;
use sassure_codec::Codec;
use serde_json::{Value, json};

use crate::outcome::{Outcome, bad};
use crate::reporter::{Reporter, Reports};
use crate::{Context, thread_pool};

const BYTES_PER_CASE: usize = 2048;
/// A run against the clock ends at this many.
const MOST_FINDINGS: u64 = 5;
const CASES_PER_THREAD: usize = 16;

#[derive(clap::Args)]
pub struct Fuzz {
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    /// For how long; every ISA gets at least one program
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    /// Run this many programs for each ISA, however long they take
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    count: Option<NonZero<u32>>,
    /// The first program's seed; each later one has the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Only the Kth of N shares of the programs, counted from 1
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    /// Host threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    #[command(flatten)]
    reports: Reports,
}

impl Fuzz {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codecs, pool) = (context.isas.several(&self.isas)?, thread_pool(self.threads)?);
        let count = self.count.map(|count| ("--count", count.to_string()));
        let suite =
            context.suite("fuzz", &self.isas, [("--seed", self.seed.to_string())].into_iter().chain(count));
        let again = context.invocation("fuzz");
        let mut reporter = Reporter::new(context, &self.reports, suite)?;
        let rounds = self
            .shard
            .indices_from(0)
            .take_while(|&round| self.count.is_none_or(|count| round < count.get().into()));
        let mut cases = rounds.flat_map(|round| (0..codecs.len()).map(move |isa| (round, isa)));
        let (start, mut comparisons, mut programs, mut findings) = (Instant::now(), 0, 0u64, 0);
        loop {
            let batch = Vec::from_iter(
                cases.by_ref().take(codecs.len().max(CASES_PER_THREAD * pool.current_num_threads())),
            );
            let compare = |&(round, isa): &(u64, usize)| compare(&codecs[isa], self.seed.wrapping_add(round));
            let outcomes: Result<Vec<_>, String> = pool.install(|| batch.par_iter().map(compare).collect());
            for (&(round, isa), outcome) in batch.iter().zip(outcomes.map_err(bad)?) {
                programs += 1;
                let (name, seed) = (&codecs[isa].isa().name, self.seed.wrapping_add(round));
                let Err(difference) = outcome.map(|count| comparisons += count) else { continue };
                let mut result = CaseResult::fail(format!("{name}/{seed}"), difference);
                result.reproduce = Some(format!("{again} --isa {name} --seed {seed} --count 1"));
                let mut line = reporter.position.stamp(round * codecs.len() as u64 + isa as u64, &result);
                (line["isa"], line["seed"]) = (json!(name), json!(seed));
                findings += 1;
                reporter.add_as(line, result)?;
            }
            let is_over = findings >= MOST_FINDINGS || start.elapsed().as_secs() >= self.seconds.into();
            if batch.is_empty() || self.count.is_none() && is_over {
                break;
            }
        }
        let summary = json!({
            "comparisons": comparisons,
            "seconds": start.elapsed().as_secs_f64(),
            "findings": findings,
            "programs": programs,
            "shard": self.shard.to_string(),
        });
        let summary = reporter.position.stamp(0, summary);
        reporter.finish_with(&summary, &in_words(&summary))
    }
}

/// The number of lane-instructions compared, or the difference in a program that has been shrunk.
fn compare(codec: &Codec, seed: u64) -> Result<Result<u64, String>, String> {
    let case = Case::arbitrary(codec, &mut Unstructured::new(&seeded_bytes(seed, BYTES_PER_CASE)));
    let case = case.map_err(|_| format!("{} has no instructions to run", codec.isa().name))?;
    Ok(match case.compare(codec) {
        Ok(report) => Ok(report.statistics.thread_instructions),
        Err(difference) => Err(case.shrunk(codec).compare(codec).err().unwrap_or(difference)),
    })
}

pub fn in_words(summary: &Value) -> String {
    let [comparisons, programs, findings] = ["comparisons", "programs", "findings"].map(|key| &summary[key]);
    let seconds = summary["seconds"].as_f64().unwrap_or_default();
    format!(
        "{comparisons} lane-instructions of {programs} programs compared in {seconds:.1} s, {findings} findings"
    )
}
