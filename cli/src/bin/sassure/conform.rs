//! `conform`

use std::path::PathBuf;
use std::process::Command;

use sassure_ci::nvdisasm;
use sassure_ci::report::{self, CaseResult, Shard};
use serde_json::json;

use crate::outcome::{Outcome, Status, bad, note};
use crate::{Context, Only, files};

#[derive(clap::Args)]
pub struct Conform {
    device: Device,
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    #[command(flatten)]
    only: Only,
    /// Only the Kth of N shares of the cases, counted from 1
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Instructions of each form
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    count: u32,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The program to run, if it is not on the PATH
    #[arg(long, value_name = "PATH", default_value = "nvdisasm")]
    tool: PathBuf,
}

#[derive(Clone, clap::ValueEnum)]
enum Device {
    /// NVIDIA's disassembler must print what the spec prints, for generated instructions of every form
    Nvdisasm,
}

impl Conform {
    pub fn run(self, context: &mut Context) -> Outcome {
        let Device::Nvdisasm = self.device;
        let mut codecs = context.isas.several(&self.isas)?;
        codecs.retain(|codec| !self.isas.is_empty() || codec.isa().roles.contains_key(nvdisasm::ROLE));
        if codecs.is_empty() {
            return Err(bad(format!(
                "no ISA declares `role {}`, which names it to that tool",
                nvdisasm::ROLE
            )));
        }
        if let Err(error) = Command::new(&self.tool).arg("--version").output() {
            note(format_args!(
                "cannot run {}: {error}\nput the CUDA toolkit on the PATH, or give --tool",
                self.tool.display()
            ));
            return Ok(Status::Undecided);
        }
        let (mut results, mut cases) = (Vec::new(), 0..);
        for codec in &codecs {
            let forms: Vec<_> = codec
                .isa()
                .form_ids()
                .filter(|&form| self.only.has(&codec.isa()[form].name))
                .filter(|_| cases.next().is_some_and(|case| self.shard.has(case)))
                .collect();
            results.extend(
                nvdisasm::conform(&self.tool, codec, &forms, self.count as usize, self.seed).map_err(bad)?,
            );
        }
        if let Some(path) = &self.junit {
            files::write(path, report::junit("nvdisasm", &results).map_err(bad)?.as_bytes())?;
        }
        write_results(context, &results)
    }
}

fn write_results(context: &mut Context, results: &[CaseResult]) -> Outcome {
    let (mut worst, mut compared) = (Status::Holds, 0);
    for CaseResult { id, status } in results {
        match status {
            report::Status::Pass(count) => compared += count,
            report::Status::Skip(_) => worst = worst.max(Status::Undecided),
            report::Status::Fail(_) => worst = Status::Finding,
        }
        if context.json {
            writeln!(
                context.out,
                "{}",
                json!({ "id": id, "status": status.name(), "message": status.message() })
            )?;
        } else if let Some(message) = status.message() {
            writeln!(context.out, "{} {id}: {}", status.name(), message.replace('\n', "\n    "))?;
        }
    }
    if !context.json {
        let count = |name: &str| results.iter().filter(|result| result.status.name() == name).count();
        writeln!(
            context.out,
            "{} forms pass on {compared} instructions, {} fail, {} skipped",
            count("pass"),
            count("fail"),
            count("skip")
        )?;
    }
    Ok(worst)
}
