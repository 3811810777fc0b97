//! `lint`

use sassure_analysis::hazards::Hazards;
use sassure_program::Module;
use serde_json::json;

use crate::Context;
use crate::input::Input;
use crate::outcome::{Outcome, Status, note};
use crate::routines::{Subject, each_unit};

#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    input: Input,
}

/// Of one kernel.
pub struct Report {
    kernel: String,
    isa: String,
    instructions: usize,
    findings: Vec<Finding>,
    /// Why there may be more.
    gaps: Vec<String>,
}

struct Finding {
    file: String,
    line: Option<usize>,
    offset: u64,
    cause: u64,
    kind: &'static str,
    text: String,
    message: String,
}

impl Report {
    pub fn new(subject: &Subject) -> Report {
        let routine = subject.routine;
        let Hazards { findings, is_complete } = routine.hazards();
        let findings = findings.into_iter().map(|found| {
            let ((file, line), text) = (subject.place(found.at), routine.code.text(found.at));
            let (offset, cause) = (routine.offset(found.at), routine.offset(found.cause));
            Finding {
                file,
                line,
                offset,
                cause,
                kind: found.problem.kind(),
                text,
                message: routine.describe(&found),
            }
        });
        let untimed = routine.unchecked().next().map(|first| {
            format!(
                "the spec gives no timing for {} of the instructions, such as `{}` at {:#x}, so hazards around them are not looked for",
                routine.unchecked().count(),
                routine.code.text(first),
                routine.offset(first)
            )
        });
        let tangled = (!is_complete).then(|| "its flow is too tangled to follow every path".to_owned());
        Report {
            kernel: subject.kernel.name.clone(),
            isa: subject.target().to_owned(),
            instructions: routine.ops.len(),
            findings: findings.collect(),
            gaps: untimed.into_iter().chain(tangled).collect(),
        }
    }

    pub fn status(&self) -> Status {
        match (&self.findings[..], &self.gaps[..]) {
            ([], []) => Status::Holds,
            ([], _) => Status::Undecided,
            _ => Status::Finding,
        }
    }

    fn name(&self) -> String {
        if self.kernel == Module::UNNAMED {
            String::new()
        } else {
            self.kernel.replace(char::is_control, "?")
        }
    }

    fn described(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|Finding { file, line, offset, kind, text, message, .. }| match line {
            Some(line) => format!("{file}:{line}: {kind}: `{text}` at {offset:#x}: {message}"),
            None => format!("{file}: {} {}+{offset:#x}: {kind}: `{text}`: {message}", self.isa, self.name()),
        })
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        self.gaps.iter().map(|gap| format!("warning: {} {}: {gap}", self.isa, self.name()))
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.described().chain(self.warnings())
    }
}

impl Lint {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (mut status, mut kernels, mut instructions, mut findings) = (Status::Holds, 0, 0, 0);
        each_unit(&self.input, &context.isas, |unit| {
            if unit.codec.isa().timing.scheduler.is_none() {
                note(format_args!("warning: {} has no scheduling control to check", unit.codec.isa().name));
                return Ok(());
            }
            for report in unit.map(|subject| Report::new(&subject))? {
                for (found, described) in report.findings.iter().zip(report.described()) {
                    let mut object = json!({
                        "kernel": report.kernel, "isa": report.isa, "offset": found.offset, "kind": found.kind,
                        "message": found.message, "text": found.text, "cause": found.cause,
                    });
                    if let Some(line) = found.line {
                        (object["file"], object["line"]) = (json!(found.file), json!(line));
                    }
                    if context.json {
                        writeln!(context.out, "{object}")?
                    } else {
                        writeln!(context.out, "{described}")?
                    }
                }
                report.warnings().for_each(note);
                status = status.max(report.status());
                (kernels, instructions, findings) =
                    (kernels + 1, instructions + report.instructions, findings + report.findings.len());
            }
            Ok(())
        })?;
        context.out.flush()?;
        let counted =
            |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        note(format_args!(
            "{} in {} of {}",
            counted(findings, "hazard"),
            counted(instructions, "instruction"),
            counted(kernels, "kernel")
        ));
        Ok(status)
    }
}
