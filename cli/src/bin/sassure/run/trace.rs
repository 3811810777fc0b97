//! `--trace` and `--dump`: their options, and what they show.

use std::io::{self, Write};

use sassure::internal::tracing::{Register, Request, Step, Subject, Trace};
use serde_json::{Value, json};

use super::arguments::{coordinates, integer};
use super::report::{short_source, with_instruction};

#[derive(clap::Args)]
#[command(next_help_heading = "Following a thread", group = clap::ArgGroup::new("follows").multiple(true))]
pub struct Following {
    /// Show each instruction that the thread runs, with what it wrote
    #[arg(long, group = "follows", conflicts_with = "reference")]
    trace: bool,
    /// Show the thread's registers whenever it reaches this offset, such as 0x1a0
    #[arg(long = "dump", value_name = "OFFSET", value_parser = offset, group = "follows", conflicts_with = "reference")]
    dumps: Vec<u64>,
    /// The thread's block [default: 0]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = coordinates, requires = "follows")]
    watch_block: Option<[u32; 3]>,
    /// The thread [default: 0]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = coordinates, requires = "follows")]
    watch_thread: Option<[u32; 3]>,
    /// Follow this whole warp of the block, not one thread
    #[arg(long, value_name = "N", conflicts_with = "watch_thread", requires = "follows")]
    watch_warp: Option<usize>,
}

/// With a leading zero it is hex, as listings print it.
fn offset(text: &str) -> Result<u64, &'static str> {
    let listed = u64::from_str_radix(text, 16).ok().filter(|_| text.starts_with('0'));
    listed.or_else(|| integer(text)).ok_or("expected a number, such as 0x1a0")
}

impl Following {
    pub fn request(&self) -> Option<Request> {
        let thread = Subject::Thread(self.watch_thread.unwrap_or_default());
        let (block, subject) =
            (self.watch_block.unwrap_or_default(), self.watch_warp.map_or(thread, Subject::Warp));
        (self.trace || !self.dumps.is_empty()).then(|| Request {
            block,
            subject,
            traces: self.trace,
            dumps: self.dumps.clone(),
        })
    }

    pub fn add_json(&self, report: &mut Value, trace: &Trace) {
        let object = |step: &Step| {
            let mut object = with_instruction(json!({}), &trace.instructions[step.index]);
            object["running"] = json!(step.running);
            let registers = step.registers.iter().map(|register| {
                let values = register.values.iter().map(|value| json!(format!("{value:#x}")));
                let value = match register.values[..] {
                    [only] if self.watch_warp.is_none() => json!(format!("{only:#x}")),
                    _ => values.collect(),
                };
                (register.name.clone(), value)
            });
            if let Some(active) = step.active {
                (object["active"], object["written"]) = (json!(active), Value::Object(registers.collect()));
            } else {
                object["registers"] = Value::Object(registers.collect());
            }
            object
        };
        if self.trace {
            report["trace"] = trace.steps.iter().filter(|step| step.active.is_some()).map(object).collect();
        }
        if !self.dumps.is_empty() {
            report["dumps"] = trace.steps.iter().filter(|step| step.active.is_none()).map(object).collect();
        }
    }
}

pub fn write(out: &mut dyn Write, trace: &Trace) -> io::Result<()> {
    const REGISTERS_PER_LINE: usize = 6;
    let is_warp = trace.lanes.count_ones() > 1;
    for step in &trace.steps {
        let instruction = &trace.instructions[step.index];
        let shown = step.active.unwrap_or(step.running);
        let start = if step.active.is_some() { "" } else { "before " };
        let mut notes: Vec<String> = Vec::from_iter(is_warp.then(|| format!("lanes {shown:08x}")));
        let mut registers: Vec<String> =
            step.registers.iter().map(|register| show(register, trace.lanes, shown)).collect();
        if shown == 0 {
            notes = vec!["skipped".to_owned()];
        } else if step.active.is_some() && !is_warp {
            notes.append(&mut registers);
        }
        notes.extend(short_source(instruction).map(|source| format!("// {source}")));
        let line =
            format!("{start}/*{:04x}*/ {:<52} {}", instruction.offset, instruction.text, notes.join("  "));
        writeln!(out, "{}", line.trim_end())?;
        for line in registers.chunks(if is_warp { 1 } else { REGISTERS_PER_LINE }) {
            writeln!(out, "    {}", line.join("  "))?;
        }
    }
    Ok(())
}

/// One value if the shown lanes agree; otherwise each lane's, with `-` for a lane that is not shown.
fn show(register: &Register, followed: u32, shown: u32) -> String {
    let hex = |value: u64| format!("{value:0digits$x}", digits = register.width.div_ceil(4) as usize);
    let lanes = (0..u32::BITS).filter(|lane| followed >> lane & 1 != 0);
    let is_shown = |lane: u32| shown >> lane & 1 != 0 || register.values.len() == 1;
    let values: Vec<Option<u64>> =
        lanes.zip(&register.values).map(|(lane, &value)| is_shown(lane).then_some(value)).collect();
    let mut seen = values.iter().flatten();
    let text = match seen.next() {
        Some(first) if seen.all(|value| value == first) => hex(*first),
        _ => values.iter().map(|value| value.map_or("-".to_owned(), hex)).collect::<Vec<_>>().join(" "),
    };
    format!("{}={text}", register.name)
}
