//! `analyse`

mod dot;
mod table;

use sassure_analysis::{Liveness, Register};
use serde_json::json;

use crate::Context;
use crate::input::Input;
use crate::outcome::{Outcome, Status, bad, note};
use crate::routines::{Subject, each_unit};

#[derive(clap::Args)]
pub struct Analyse {
    #[command(flatten)]
    input: Input,
    /// Draw each register's live ranges in a column of its own
    #[arg(long, conflicts_with = "dot")]
    ranges: bool,
    /// Print the control-flow graph for Graphviz
    #[arg(long)]
    dot: bool,
}

impl Analyse {
    pub fn run(self, context: &mut Context) -> Outcome {
        if context.json && (self.dot || self.ranges) {
            return Err(bad(
                "--json has the live registers and the successors, and goes with neither --dot nor --ranges",
            ));
        }
        let (is_json, mut unknown) = (context.json, 0);
        each_unit(&self.input, &context.isas, |unit| {
            let describe = |subject: Subject| {
                let text = match (is_json, self.dot) {
                    (true, _) => objects(&subject),
                    (_, true) => dot::graph(&subject),
                    _ => table::table(&subject, self.ranges),
                };
                (text, subject.routine.code.entries.iter().filter(|entry| entry.instruction.is_err()).count())
            };
            for (text, count) in unit.map(describe)? {
                context.out.write_all(text.as_bytes())?;
                unknown += count;
            }
            Ok(())
        })?;
        if unknown == 0 {
            return Ok(Status::Holds);
        }
        note(format_args!(
            "warning: the spec does not define {unknown} of the words, which are taken to read every register"
        ));
        Ok(Status::Undecided)
    }
}

/// One for each instruction.
fn objects(subject: &Subject) -> String {
    let (routine, mut text) = (subject.routine, String::new());
    let liveness = Liveness::new(routine);
    let names = |registers: Vec<Register>| {
        Vec::from_iter(registers.into_iter().map(|register| routine.machine.name(register)))
    };
    for block in routine.blocks() {
        for index in block.instructions.clone() {
            let (usage, is_last) = (&routine.ops[index].usage, index + 1 == block.instructions.end);
            let next = if is_last { &block.successors[..] } else { &[index + 1] };
            let object = json!({
                "kernel": subject.kernel.name, "isa": subject.target(), "offset": routine.offset(index), "text": routine.code.text(index),
                "cycles": routine.cycles(index),
                "reads": names(usage.reads.iter().map(|access| access.register).collect()),
                "writes": names(usage.writes.iter().map(|access| access.register).collect()),
                "live": names(liveness.before(index).collect()),
                "free": names(liveness.free(routine, index)),
                "constants": routine.constant_names(index, subject.kernel),
                "bank_conflicts": names(routine.bank_conflicts(index)),
                "successors": Vec::from_iter(next.iter().map(|&next| routine.offset(next))),
            });
            text.extend([object.to_string(), "\n".to_owned()]);
        }
    }
    text
}
