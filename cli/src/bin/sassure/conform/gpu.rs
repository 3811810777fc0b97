//! `conform gpu`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use sassure_ci::gpu::record::{self, Record};
use sassure_ci::gpu::{self, Harness, driver};
use sassure_ci::ptxas::{Source, Target};
use sassure_ci::report::CaseResult;
use sassure_ci::vectors::DEFAULT_COUNT;
use sassure_codec::Codec;

use super::ptxas::Programs;
use super::{CANNOT_RUN, Conform};
use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::reporter::read_lines;
use crate::{Context, files};

pub const MAX_RECORDING_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
#[command(next_help_heading = "GPU")]
pub struct Silicon {
    /// Save what the GPU computes
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Compare with what was saved, and use no GPU
    #[arg(long, value_name = "FILE", conflicts_with_all = ["record", "driver"])]
    replay: Option<PathBuf>,
    /// The CUDA driver's library [default: libcuda.so.1]
    #[arg(long, value_name = "PATH")]
    driver: Option<OsString>,
}

impl Silicon {
    pub fn is_given(&self) -> bool {
        self.record.is_some() || self.replay.is_some() || self.driver.is_some()
    }
}

#[derive(clap::Args)]
pub struct Driver {
    library: OsString,
}

impl Driver {
    pub fn run(self, context: &mut Context) -> Outcome {
        gpu::serve(&self.library, std::io::stdin().lock(), context.out)?;
        Ok(Status::Holds)
    }
}

pub fn run(options: &Conform, context: &mut Context) -> Outcome {
    if options.programs.seconds.is_some() {
        return Err(bad("`conform gpu` takes --programs, and not --seconds"));
    }
    if let Some(path) = &options.silicon.replay {
        return replay(options, context, path);
    }
    let named = if options.isas.is_empty() { None } else { Some(context.isas.several(&options.isas)?) };
    let own_path =
        std::env::current_exe().map_err(|error| bad(format!("cannot find this program: {error}")))?;
    let server = || {
        let mut command = Command::new(&own_path);
        command
            .args(["gpu-driver", "--"])
            .arg(options.silicon.driver.clone().unwrap_or(driver::LIBRARY.into()));
        command
    };
    let mut silicon = match gpu::Silicon::open(&server, Duration::from_secs(options.timeout.into())) {
        Ok(silicon) => silicon,
        Err(why) => {
            note(format_args!(
                "there is no GPU to compare with: {why}\n--replay takes a recording from a machine that has one"
            ));
            return CANNOT_RUN;
        }
    };
    let Some(codec) = codec_for(context, named, &silicon.isa)? else {
        note(format_args!(
            "the GPU is {}, which runs {} code, and no such ISA was given",
            silicon.name, silicon.isa
        ));
        return CANNOT_RUN;
    };
    let Some(tool) = options.tool("ptxas") else { return CANNOT_RUN };
    let (isa, source) =
        (codec.isa(), Source::new(&context.isas.named(sassure_program::ptx::ISA)?, options.seed));
    let target = Target::new(&source, &tool, &codec, 0).map_err(bad)?;
    let (harness, mut run) =
        (Harness::new(&codec, &target.compiler).map_err(bad)?, options.run_for(context, &["gpu"])?);
    let mut forms = Vec::new();
    for form in isa.form_ids().filter(|&form| options.only.has(&isa[form].name)) {
        let id = format!("{}/{}", isa.name, isa[form].name);
        let vectors = gpu::vectors_of(&codec, &harness, form, options.seed, options.count_or(DEFAULT_COUNT));
        forms.extend(
            if vectors.is_empty() { None } else { run.claim_any(&id) }.map(|index| (index, id, vectors)),
        );
    }
    let programs = Vec::from_iter(
        Programs::numbers(options)
            .filter_map(|number| Some((run.claim_any(&target.program_id(number))?, number))),
    );
    run.close_list()?;
    let (mut recording, name) = (String::new(), silicon.name.clone());
    let mut conclude = |index, id: String, seen: Result<Vec<_>, String>| match seen {
        Ok(seen) => {
            let record =
                Record { version: record::VERSION, id, isa: isa.name.clone(), gpu: name.clone(), seen };
            recording
                .extend(options.silicon.record.as_ref().map(|_| format!("{}\n", serde_json::json!(record))));
            run.add(index, record.judge(&codec))
        }
        Err(why) => run.add(index, CaseResult::skip(id, why)),
    };
    for (index, id, vectors) in forms {
        conclude(index, id, silicon.run_instructions(&codec, &harness, &vectors))?;
    }
    let numbers = Vec::from_iter(programs.iter().map(|&(_, number)| number));
    for ((index, number), program) in programs.into_iter().zip(target.programs(&numbers)) {
        conclude(
            index,
            target.program_id(number),
            silicon.run_program(&target, &program).map(|seen| vec![seen]),
        )?;
    }
    if let Some(path) = &options.silicon.record {
        files::write(path, recording.as_bytes())?;
    }
    run.reporter.finish()
}

/// Of those that were named, or else of the user's or the built-in ones, the ISA that the GPU runs.
fn codec_for(context: &Context, named: Option<Vec<Codec>>, gpu: &str) -> Result<Option<Codec>, Failure> {
    let is_run = |codec: &Codec| {
        let target = codec.isa().roles.get(sassure_ci::ptxas::compiler::ROLE);
        codec.isa().answers_to(gpu) || target.is_some_and(|target| sassure_lang::is_name_for(target, gpu))
    };
    Ok(named.map_or_else(|| context.isas.several(&[]), Ok)?.into_iter().find(is_run))
}

fn replay(options: &Conform, context: &mut Context, path: &Path) -> Outcome {
    let (mut records, mut codecs) =
        (read_lines(path, MAX_RECORDING_BYTES, Record::read_all)?, Vec::<(String, Codec)>::new());
    let mut named = if options.isas.is_empty() { None } else { Some(context.isas.several(&options.isas)?) };
    for isa in std::collections::BTreeSet::from_iter(records.iter().map(|record| record.isa.clone())) {
        let own = match &mut named {
            Some(named) => {
                named.iter().position(|codec| codec.isa().answers_to(&isa)).map(|place| named.remove(place))
            }
            None => Some(codec_for(context, None, &isa)?.map_or_else(|| context.isas.named(&isa), Ok)?),
        };
        codecs.extend(own.map(|codec| (isa, codec)));
    }
    let codec_of =
        |record: &Record| codecs.iter().find(|(isa, _)| *isa == record.isa).map(|(_, codec)| codec);
    records.retain(|record| codec_of(record).is_some());
    let mut run = options.run_for(context, &["gpu", "--replay", &path.to_string_lossy()])?;
    let claimed = Vec::from_iter(
        records
            .iter()
            .filter_map(|record| Some((run.claim(&record.id, &record.id)?, record, codec_of(record)?))),
    );
    run.close_list()?;
    claimed.into_iter().try_for_each(|(index, record, codec)| run.add(index, record.judge(codec)))?;
    run.reporter.finish()
}
