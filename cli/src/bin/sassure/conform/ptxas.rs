//! `conform ptxas`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use rayon::ThreadPool;
use rayon::prelude::*;
use sassure_ci::ptxas::compiler::{Level, ROLE};
use sassure_ci::ptxas::{BATCH, DEFAULT_COUNT, Operation, Reproducer, Source, Target, Tried};
use sassure_ci::report::CaseResult;

use super::{CANNOT_RUN, Conform, Run};
use crate::outcome::{Failure, Outcome, bad, note};
use crate::{Context, files};

const DEFAULT_PROGRAMS: u32 = 64;
/// Threads wait for each other after this many batches each.
const BATCHES_PER_THREAD: usize = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Generated programs")]
pub struct Programs {
    /// How many for each ISA [default: 64, or none with --only]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=10_000_000))]
    programs: Option<u32>,
    /// Go on making programs until this long after the start
    #[arg(long, value_name = "N", conflicts_with_all = ["programs", "case"])]
    pub seconds: Option<u32>,
    /// Write each different finding into this folder, as PTX and its input
    #[arg(long, value_name = "DIR")]
    reproducers: Option<PathBuf>,
}

impl Programs {
    pub fn is_given(&self) -> bool {
        self.programs.is_some() || self.seconds.is_some() || self.reproducers.is_some()
    }

    pub fn setting(&self) -> Option<(&'static str, String)> {
        self.programs.map(|count| ("--programs", count.to_string()))
    }

    /// Those of each ISA's programs that are wanted, unless the clock decides.
    pub fn numbers(options: &Conform) -> std::ops::Range<u64> {
        match options.case.as_deref().map(Target::program_number) {
            Some(number) => number.map_or(0..0, |number| number..number + 1),
            None if options.only.setting().is_some() => 0..options.programs.programs.unwrap_or(0).into(),
            None => 0..options.programs.programs.unwrap_or(DEFAULT_PROGRAMS).into(),
        }
    }
}

enum Job {
    Operation(Arc<Operation>),
    Program(u64),
}

/// A case's index, its target's, and what to try.
type Claimed = (u64, usize, Job);

pub fn run(options: &Conform, context: &mut Context, pool: &ThreadPool) -> Outcome {
    let (start, codecs) = (Instant::now(), options.codecs_with(context, ROLE)?);
    let Some(tool) = options.tool("ptxas") else { return CANNOT_RUN };
    let ptx = context.isas.named(sassure_program::ptx::ISA)?;
    let source = pool.install(|| Source::new(&ptx, options.seed));
    let target = |codec| Target::new(&source, &tool, codec, options.count_or(DEFAULT_COUNT));
    let attempts: Vec<Result<Target, String>> = pool.install(|| codecs.par_iter().map(target).collect());
    let (mut run, mut claimed) = (options.run_for(context, &["ptxas"])?, Vec::<Claimed>::new());
    let (mut targets, mut refusals) = (Vec::new(), Vec::new());
    for (codec, attempt) in codecs.iter().zip(attempts) {
        let id = format!("{}/target", codec.isa().name);
        match attempt {
            Ok(target) => targets.push(target),
            Err(why) => refusals.extend(run.claim_always().map(|index| (index, CaseResult::skip(id, why)))),
        }
    }
    for (place, target) in targets.iter().enumerate() {
        for operation in &target.operations {
            let index = run.claim(&target.operation_id(operation), &operation.name);
            claimed.extend(index.map(|index| (index, place, Job::Operation(operation.clone()))));
        }
    }
    let programs_of = |run: &mut Run, numbers: std::ops::Range<u64>, place: usize| {
        let claim =
            |number| Some((run.claim_any(&targets[place].program_id(number))?, place, Job::Program(number)));
        Vec::from_iter(numbers.filter_map(claim))
    };
    let mut hunt = Hunt {
        targets: &targets,
        pool,
        folder: options.programs.reproducers.as_ref(),
        saved: BTreeSet::new(),
    };
    if options.programs.seconds.is_none() {
        (0..targets.len())
            .for_each(|place| claimed.extend(programs_of(&mut run, Programs::numbers(options), place)));
        run.close_list()?;
    }
    refusals.into_iter().try_for_each(|(index, result)| run.add(index, result))?;
    hunt.try_all(&mut run, &claimed)?;
    let stride = (BATCH * BATCHES_PER_THREAD * 2) as u64 * options.shard.siblings().count() as u64;
    let rounds = (0..).flat_map(|round| (0..targets.len()).map(move |place| (round * stride, place)));
    let has_time =
        |_: &_| options.programs.seconds.is_some_and(|seconds| start.elapsed().as_secs() < seconds.into());
    for (first, place) in rounds.take(if targets.is_empty() { 0 } else { usize::MAX }).take_while(has_time) {
        let claimed = programs_of(&mut run, first..first + stride, place);
        hunt.try_all(&mut run, &claimed)?;
    }
    run.reporter.finish()
}

struct Hunt<'a> {
    targets: &'a [Target<'a>],
    pool: &'a ThreadPool,
    folder: Option<&'a PathBuf>,
    /// Signatures.
    saved: BTreeSet<String>,
}

impl Hunt<'_> {
    fn try_all(&mut self, run: &mut Run, claimed: &[Claimed]) -> Result<(), Failure> {
        let are_alike = |a: &Claimed, b: &Claimed| {
            a.1 == b.1 && std::mem::discriminant(&a.2) == std::mem::discriminant(&b.2)
        };
        let batches = Vec::from_iter(claimed.chunk_by(are_alike).flat_map(|alike| alike.chunks(BATCH)));
        for wave in batches.chunks(BATCHES_PER_THREAD * self.pool.current_num_threads()) {
            let targets = self.targets;
            let tried: Vec<Tried> = self
                .pool
                .install(|| wave.par_iter().flat_map_iter(|batch| try_batch(targets, batch)).collect());
            for ((index, ..), Tried { result, reproducer }) in wave.iter().copied().flatten().zip(tried) {
                if let Some(reproducer) = reproducer.filter(|_| !run.reporter.is_known(&result)) {
                    self.save(&result, reproducer)?;
                }
                run.add(*index, result)?;
            }
        }
        Ok(())
    }

    fn save(&mut self, result: &CaseResult, Reproducer { ptx, sources }: Reproducer) -> Result<(), Failure> {
        let Some(folder) = self.folder.filter(|_| self.saved.insert(result.key().to_owned())) else {
            return Ok(());
        };
        std::fs::create_dir_all(folder)
            .map_err(|error| bad(format!("cannot make {}: {error}", folder.display())))?;
        let name = result.id.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        let name = &name[..name.len().min(200)];
        files::write(&folder.join(format!("{name}.bin")), &sources)?;
        files::write(&folder.join(format!("{name}.ptx")), ptx.replace(Reproducer::NAME, name).as_bytes())?;
        note(format_args!("wrote {}", folder.join(format!("{name}.ptx")).display()));
        Ok(())
    }
}

fn try_batch(targets: &[Target], batch: &[Claimed]) -> Vec<Tried> {
    let (target, mut operations, mut numbers) = (&targets[batch[0].1], Vec::new(), Vec::new());
    for (.., job) in batch {
        match job {
            Job::Operation(operation) => operations.push(operation.clone()),
            Job::Program(number) => numbers.push(*number),
        }
    }
    target
        .try_operations(&operations)
        .into_iter()
        .chain(target.try_programs(&numbers, &[Level::Optimised]))
        .collect()
}
