//! `conform nvdisasm`

use rayon::ThreadPool;
use rayon::prelude::*;
use sassure_ci::nvdisasm;
use sassure_lang::FormId;

use super::{CANNOT_RUN, Conform};
use crate::Context;
use crate::outcome::{Outcome, bad};

pub fn run(options: &Conform, context: &mut Context, pool: &ThreadPool) -> Outcome {
    let codecs = options.codecs_with(context, nvdisasm::ROLE)?;
    let Some(tool) = options.tool("nvdisasm") else { return CANNOT_RUN };
    let (mut run, mut work) = (options.run_for(context, &["nvdisasm"])?, Vec::new());
    for (codec, isa) in codecs.iter().map(|codec| (codec, codec.isa())) {
        let claim = |form: FormId| Some((run.claim(&nvdisasm::case_id(isa, form), &isa[form].name)?, form));
        let (indices, forms): (Vec<u64>, Vec<FormId>) = isa.form_ids().filter_map(claim).unzip();
        work.push((codec, indices, forms));
    }
    run.close_list()?;
    let results: Result<Vec<_>, String> = pool.install(|| {
        let count = options.count_or(nvdisasm::DEFAULT_COUNT);
        work.par_iter()
            .map(|(codec, _, forms)| nvdisasm::conform(&tool, codec, forms, count, options.seed))
            .collect()
    });
    let indices = work.iter().flat_map(|(_, indices, _)| indices);
    for (&index, result) in indices.zip(results.map_err(bad)?.into_iter().flatten()) {
        run.add(index, result)?;
    }
    run.reporter.finish()
}
