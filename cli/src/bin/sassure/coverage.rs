//! `coverage`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sassure_ci::evidence::{Evidence, Ledger};
use sassure_ci::gpu::record::Record;
use sassure_ci::ptxas::{Source, compiler};
use sassure_ci::{nvdisasm, report};
use sassure_codec::Codec;
use sassure_program::ptx;
use serde_json::json;

use crate::conform::{MAX_RECORDING_BYTES, find_tool};
use crate::outcome::{Failure, Outcome, Status, bad, note};
use crate::reporter::read_lines;
use crate::{Context, Only, files};

const MAX_LEDGER_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Coverage {
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    #[command(flatten)]
    only: Only,
    /// Run the proofs, nvdisasm and ptxas now
    #[arg(long)]
    measure: bool,
    /// Count what `conform gpu --record` saved; may be repeated
    #[arg(long, value_name = "FILE")]
    replay: Vec<PathBuf>,
    /// Where measurements are kept, in place of the built-in ones. --measure and --replay update it
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
}

/// What is built in says nothing of a user's spec.
pub fn ledger(context: &Context, path: Option<&Path>) -> Result<Ledger, Failure> {
    match path {
        Some(path) => read_lines(path, MAX_LEDGER_BYTES, Ledger::read),
        None if context.isas.spec.is_some() => Ok(Ledger::default()),
        None => Ok(Ledger::builtin()),
    }
}

impl Coverage {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codecs, writes) = (context.isas.several(&self.isas)?, self.measure || !self.replay.is_empty());
        let is_new = writes && self.ledger.as_ref().is_some_and(|path| !path.exists());
        let mut ledger = if is_new { Ledger::default() } else { ledger(context, self.ledger.as_deref())? };
        let recordings =
            self.replay.iter().map(|path| read_lines(path, MAX_RECORDING_BYTES, Record::read_all));
        let records = Vec::from_iter(recordings.collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
        for codec in codecs.iter().filter(|_| !self.replay.is_empty()) {
            ledger.measure_silicon(codec, &records);
        }
        #[cfg(feature = "z3")]
        for codec in
            codecs.iter().filter(|_| self.measure || context.isas.spec.is_some() && self.ledger.is_none())
        {
            let time_limit = std::time::Duration::from_secs(60);
            ledger.measure_proofs(
                codec,
                sassure_checker::Options { threads: crate::all_cores(), time_limit, transcript: None },
            )?;
        }
        let status =
            if self.measure { measure_with_tools(context, &codecs, &mut ledger)? } else { Status::Holds };
        if let Some(path) = self.ledger.as_ref().filter(|_| writes) {
            files::write(path, ledger.write().as_bytes())?;
        }
        codecs.iter().try_for_each(|codec| self.show(context, codec, &ledger))?;
        Ok(status)
    }

    fn show(&self, context: &mut Context, codec: &Codec, ledger: &Ledger) -> Result<(), Failure> {
        let isa = codec.isa();
        let forms = Vec::from_iter(
            isa.forms
                .iter()
                .filter(|form| self.only.has(&form.name))
                .map(|form| (form, ledger.of_form(isa, form))),
        );
        let width = forms.iter().map(|(form, _)| form.name.len()).max().unwrap_or(0);
        for (form, found) in &forms {
            let names = Vec::from_iter(found.iter().map(|evidence| evidence.name()));
            if context.json {
                let inferred: BTreeSet<&str> =
                    form.cases.iter().flat_map(|case| case.behaviour.inferences()).collect();
                let line = json!({ "isa": isa.name, "form": form.name, "evidence": names, "inferred": inferred, "version": report::VERSION });
                writeln!(context.out, "{line}")?;
            } else if !self.isas.is_empty() || self.only.setting().is_some() || context.isas.spec.is_some() {
                writeln!(
                    context.out,
                    "{}",
                    format!("{:6} {:width$}  {}", isa.name, form.name, names.join(" ")).trim_end()
                )?;
            }
        }
        if !context.json {
            let count =
                |evidence: Evidence| forms.iter().filter(|(_, found)| found.contains(&evidence)).count();
            let counts = Evidence::ALL.map(|evidence| format!("{} {}", evidence.name(), count(evidence)));
            writeln!(context.out, "{:6} {} forms: {}", isa.name, forms.len(), counts.join(", "))?;
        }
        Ok(())
    }
}

/// A tool that is missing leaves its part of the ledger as it was.
fn measure_with_tools(context: &Context, codecs: &[Codec], ledger: &mut Ledger) -> Outcome {
    let mut status = Status::Holds;
    let mut with_tool = |role: &'static str| {
        let known = Vec::from_iter(codecs.iter().filter(|codec| codec.isa().roles.contains_key(role)));
        let is_usable = known.is_empty() || find_tool(Path::new(role));
        status = status.max(if is_usable { Status::Holds } else { Status::Undecided });
        known
            .into_iter()
            .filter(move |_| is_usable)
            .inspect(move |codec| note(format_args!("{} with {role}", codec.isa().name)))
    };
    for codec in with_tool(nvdisasm::ROLE) {
        ledger.measure_nvdisasm(codec, Path::new(nvdisasm::ROLE)).map_err(bad)?;
    }
    let (mut source, mut agreeing) = (None, BTreeSet::new());
    for codec in with_tool(compiler::ROLE) {
        let source = match &source {
            Some(source) => source,
            None => source.insert(Source::new(&context.isas.named(ptx::ISA)?, 0)),
        };
        agreeing.extend(ledger.measure_ptxas(codec, source, Path::new(compiler::ROLE)).map_err(bad)?);
    }
    for codec in codecs.iter().filter(|codec| codec.isa().name == ptx::ISA && !agreeing.is_empty()) {
        ledger.enter(codec.isa(), Evidence::Ptxas, |form| agreeing.contains(&form.name));
    }
    Ok(status)
}
