//! `conform --dut`

use std::time::Duration;

use rayon::ThreadPool;
use rayon::prelude::*;
use sassure_ci::device::{Device, Operation};
use sassure_ci::report::CaseResult;
use sassure_ci::vectors::{self, DEFAULT_COUNT, Quota};
use sassure_lang::FormId;

use super::Conform;
use crate::Context;
use crate::outcome::{Outcome, bad};

const CASES_AT_ONCE: usize = 64;

pub fn run(options: &Conform, command: &str, context: &mut Context, pool: &ThreadPool) -> Outcome {
    let (codecs, limit) = (context.isas.several(&options.isas)?, Duration::from_secs(options.timeout.into()));
    let (mut run, mut work) = (options.run_for(context, &["--dut", command])?, Vec::new());
    let mut is_broken = false;
    for (codec, isa) in codecs.iter().map(|codec| (codec, codec.isa())) {
        // One that cannot say hello is not asked again for each ISA, unless those were named.
        if is_broken && options.isas.is_empty() {
            break;
        }
        let hello = format!("{}/hello", isa.name);
        let (abilities, obstacle) = match Device::new(command, codec, limit).greet() {
            Ok(abilities) if !abilities.is_empty() => (abilities, None),
            Ok(_) if options.isas.is_empty() => continue,
            Ok(none) => (none, Some(CaseResult::skip(hello, "the device can do nothing for this ISA"))),
            Err(breakage) => (Vec::new(), Some(CaseResult::fail(hello, breakage.to_string()))),
        };
        is_broken = obstacle.is_some();
        let greeting = obstacle.and_then(|result| Some((run.claim_always()?, result)));
        let mut cases: Vec<(u64, String, FormId, Operation)> = Vec::new();
        for form in isa.form_ids() {
            for &operation in abilities.iter().filter(|operation| operation.kind().applies_to(codec, form)) {
                let id = format!("{}/{}/{}", isa.name, isa[form].name, operation.name());
                cases.extend(run.claim(&id, &isa[form].name).map(|index| (index, id, form, operation)));
            }
        }
        work.push((codec, greeting, cases));
    }
    if work.is_empty() {
        return Err(bad("the device says that it can do nothing for any ISA"));
    }
    run.close_list()?;
    let quota = Quota::AtLeast(options.count_or(DEFAULT_COUNT));
    for (codec, greeting, cases) in work {
        greeting.into_iter().try_for_each(|(index, result)| run.add(index, result))?;
        let mut device = Device::new(command, codec, limit);
        for some in cases.chunks(CASES_AT_ONCE) {
            let make = |(_, _, form, operation): &(_, _, FormId, Operation)| {
                vectors::of_form(codec, *form, operation.kind(), options.seed, quota).0
            };
            let made: Vec<_> = if device.is_given_up() {
                vec![Vec::new(); some.len()]
            } else {
                pool.install(|| some.par_iter().map(make).collect())
            };
            for ((index, id, _, operation), vectors) in some.iter().zip(made) {
                run.add(*index, device.hold(id.clone(), *operation, &vectors))?;
            }
        }
    }
    run.reporter.finish()
}
