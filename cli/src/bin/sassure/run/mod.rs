//! `run`

mod arguments;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use arguments::{Given, dimensions, named_file};
use sassure_program::Decoded;
use sassure_semantics::{Bound, Launch, Report, Site, Stop, bind};
use serde_json::{Value, json};

use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::{Context, all_cores, files};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, default_value = "1")]
    grid: [u32; 3],
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions, default_value = "1")]
    block: [u32; 3],
    /// Once for each parameter, in order: u32=, i32=, u64=, i64=, f32=, f64=, bytes=HEX, buf=FILE or zeros=BYTES
    #[arg(long = "arg", value_name = "TYPE=VALUE")]
    arguments: Vec<Given>,
    /// Fill a `__constant__` or `__device__` variable
    #[arg(long = "symbol", value_name = "NAME=FILE", value_parser = named_file::<String>)]
    symbols: Vec<(String, PathBuf)>,
    /// After the run, write the buffer of parameter N, counted from 0; `-` prints it as hex words
    #[arg(long = "save", value_name = "N=FILE", value_parser = named_file::<usize>)]
    saves: Vec<(usize, PathBuf)>,
    /// Dynamic shared memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Host threads; one makes a run deterministic [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The most instructions that one warp may run
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,
    /// Use the slow reference evaluator, not the simulator
    #[arg(long)]
    reference: bool,
    /// Also look for races, reads of unwritten shared memory and divergent barriers
    #[arg(long)]
    sanitize: bool,
}

impl Run {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codec, module) = self.input.any(&context.isas)?;
        let kernel = module
            .kernel(self.input.kernel.as_deref())
            .map_err(|error| files::about(&self.input.file, error))?;
        let arguments = self.arguments.iter().map(Given::load).collect::<Result<_, _>>()?;
        let symbols = self.symbols.iter().map(|(name, path)| Ok((name.clone(), arguments::read_data(path)?)));
        let symbols: Vec<_> = symbols.collect::<Result<_, Failure>>()?;
        let launch = Launch {
            dynamic_shared: self.shared,
            max_steps: self.max_steps,
            ..Launch::new(self.grid, self.block)
        };
        let bound = bind(codec.isa(), &module, kernel, launch, arguments, &symbols)?;
        let saves = self.saves.iter().map(|(index, path)| match bound.addresses.get(*index) {
            _ if context.json && files::is_standard(path) => {
                Err(bad("--json and `--save N=-` would both write to stdout"))
            }
            Some(&Some(address)) => Ok((address, path)),
            _ => Err(bad(format!("cannot save parameter {index}: it was not given as buf= or zeros="))),
        });
        let saves: Vec<_> = saves.collect::<Result<_, _>>()?;

        let start = Instant::now();
        let code = Decoded::new(&codec, &kernel.code).map_err(|message| self.input.error(message))?;
        let Bound { launch, global, .. } = &bound;
        let options = sassure_sim::Options { threads: self.threads.unwrap_or_else(all_cores), vectors: true };
        let report = match kernel.obstacle {
            Some(_) => Report::default(),
            None if self.reference => sassure_semantics::run(&code, launch, global),
            None => sassure_sim::run(&code, launch, global, options),
        };
        if !context.json {
            context.out.write_all(&report.output)?;
        }
        let mut summary = summarise(launch, &report, start.elapsed().as_secs_f64());
        let status = explain_stop(&mut summary, &code, report.stop.as_ref(), kernel.obstacle.as_deref());

        for (address, path) in saves.into_iter().filter(|_| status == Status::Holds) {
            let buffer =
                global.buffers().iter().find(|buffer| buffer.address == address).expect("it was allocated");
            arguments::save(context.out, path, &buffer.bytes())?;
        }
        if context.json {
            writeln!(context.out, "{summary}")?;
        } else if status == Status::Holds {
            let [blocks, threads, instructions, divergent, warps] =
                ["blocks", "threads", "warp_instructions", "divergent_warps", "warps"]
                    .map(|key| &summary[key]);
            writeln!(
                context.out,
                "ok: blocks {blocks}, threads {threads}, warp instructions {instructions}, divergent warps {divergent} of {warps}"
            )?;
        }
        Ok(status)
    }
}

fn summarise(launch: &Launch, report: &Report, seconds: f64) -> Value {
    json!({
        "status": "ok",
        "blocks": launch.blocks(),
        "warps": launch.blocks().saturating_mul(launch.warps_per_block() as u64),
        "threads": launch.blocks().saturating_mul(launch.threads_per_block() as u64),
        "warp_instructions": report.statistics.warp_instructions,
        "thread_instructions": report.statistics.thread_instructions,
        "divergent_warps": report.statistics.divergent_warps,
        "seconds": seconds,
        "fault": null,
    })
}

/// Tells why the run stopped, if it did, on stderr and in the summary.
fn explain_stop(summary: &mut Value, code: &Decoded, stop: Option<&Stop>, obstacle: Option<&str>) -> Status {
    let (key, status, message, site): (_, _, _, Option<Site>) = match (stop, obstacle) {
        (None, None) => return Status::Holds,
        (Some(Stop::Fault(fault)), _) => {
            summary["fault"]["kind"] = json!(fault.kind.name());
            ("fault", Status::Finding, fault.kind.describe(), Some(fault.site))
        }
        (Some(Stop::Unsupported(gap)), _) => {
            ("unsupported", Status::Undecided, gap.reason.clone(), Some(gap.site))
        }
        (None, Some(obstacle)) => ("unsupported", Status::Undecided, obstacle.to_owned(), None),
    };
    note(format_args!("{key}: {message}"));
    summary["status"] = json!(key);
    let details = &mut summary[key];
    details["message"] = json!(message);
    if let Some(Site { index, block, thread }) = site {
        let (offset, text) = (code.entries[index].offset, code.text(index));
        note(format_args!("  /*{offset:04x}*/ {text}\n  in block {block:?}, thread {thread:?}"));
        for (name, value) in [
            ("offset", json!(offset)),
            ("text", json!(text)),
            ("block", json!(block)),
            ("thread", json!(thread)),
        ] {
            details[name] = value;
        }
    }
    status
}
