//! A whole launch: host threads take clusters of blocks from a queue, and their reports are joined in order.

use std::sync::Arc;

use sassure_program::Decoded;
use sassure_runtime::{Counts, Global, Launch, Report};

use crate::compilation::Compilation;
use crate::endless::Standstill;
use crate::grid::Grid;
use crate::lower::KernelLowering;
use crate::options::Options;
use crate::residents::{Part, run_clusters};
use crate::sanitize::lock;
use crate::threads;

/// Runs a launch to its end. If blocks stop early, the report has the stop of the first of them.
pub fn run(code: &Decoded, launch: &Launch, global: &Global, options: Options) -> Report {
    if options.cache.is_some() {
        let grid = Grid::new(code, launch, global, options);
        let count = grid.threads();
        let standstill = Standstill::new(count);
        let by_thread = threads::each(count, |_| run_clusters(&grid, &standstill));
        return report(&grid, by_thread);
    }

    // Starting a thread takes long, so the same ones lower the kernel and run it.
    let lowering = KernelLowering::new(code, launch, options.recipe_for_one_launch());
    let runners = options.running_threads(launch);
    let count = runners.max(lowering.useful_threads(options.threads.get()));
    let standstill = Standstill::new(runners);
    let by_thread = threads::each(count, |number| {
        let grid = lowering.help(options.cancel_flag(), |program| {
            let compilation = Arc::new(Compilation::of(program, launch));
            Grid::of(compilation, code, launch, global, options)
        });
        if number < runners {
            run_clusters(grid, &standstill)
        } else {
            Vec::new()
        }
    });
    report(&lowering.finish(), by_thread)
}

fn report(grid: &Grid, by_thread: Vec<Vec<Part>>) -> Report {
    let mut parts: Vec<Part> = by_thread.into_iter().flatten().collect();
    parts.sort_by_key(|part| part.cluster);

    let mut whole = Report::default();
    for part in parts {
        append(&mut whole, part.report);
    }
    if let Some(sanitizer) = &grid.sanitizer {
        whole.findings = lock(sanitizer).take_findings();
    }
    let steps = whole.statistics.warp_instructions;
    grid.compilation.count_launch(grid.warps(), steps);
    whole
}

fn append(whole: &mut Report, part: Report) {
    if whole.stop.is_none() {
        whole.stop = part.stop;
        whole.registers.extend(part.registers);
        whole.output.extend(part.output);
    }
    whole.statistics += part.statistics;
    if whole.profile.len() < part.profile.len() {
        whole.profile.resize(part.profile.len(), Counts::default());
    }
    for (sum, counts) in whole.profile.iter_mut().zip(part.profile) {
        *sum += counts;
    }
}
