//! `check` and `prove`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use sassure_checker::{Obligation, Property, Verdict, form_obligations, theorem_obligations};
use sassure_ci::merge;
use sassure_ci::report::{Position, Shard, junit};
use sassure_codec::Codec;
use sassure_lang::{Request, Theorem, decode_text};
use serde_json::{Map, json};

use crate::effort::Effort;
use crate::outcome::{Failure, Outcome, Status, bad};
use crate::{Context, Only, files, isas};

#[derive(clap::Args)]
pub struct Check {
    /// Only this ISA; may be repeated
    #[arg(long = "isa", value_name = "ISA")]
    isas: Vec<String>,
    #[command(flatten)]
    only: Only,
    /// Only the Kth of N shares of the obligations, counted from 1
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
pub struct Prove {
    /// `.isa` files with theorems; `-` is stdin
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The ISA of theorems that stand outside any `extend isa` block
    #[arg(long)]
    isa: Option<String>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
struct Reporting {
    #[command(flatten)]
    effort: Effort,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Check {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codecs, mut obligations) = (context.isas.several(&self.isas)?, Vec::new());
        for codec in &codecs {
            obligations.extend(form_obligations(codec));
            obligations.extend(theorem_obligations(codec, &codec.isa().theorems)?);
        }
        obligations.retain(|obligation| self.only.has(obligation.subject));
        let suite = context.suite("check", &self.isas, self.only.setting());
        discharge(context, suite, obligations, self.shard, &self.reporting)
    }
}

impl Prove {
    pub fn run(self, context: &mut Context) -> Outcome {
        const MAX_STDIN_BYTES: u64 = 4 << 20;
        let own = context.isas.own()?;
        let named =
            self.isa.map(|name| context.isas.named(&name)).transpose()?.map(|codec| codec.isa().name.clone());
        let default_isa = named.or(own.first().filter(|_| own.len() == 1).map(|only| only.name.clone()));
        let (stdin, paths): (Vec<_>, _) = self.files.into_iter().partition(|path| files::is_standard(path));
        let mut request = Request { paths, default_isa, ..Request::default() };
        if let Some(path) = stdin.first() {
            let name = files::name(path);
            request.texts.push((name.clone(), decode_text(&name, &files::read(path, MAX_STDIN_BYTES)?)?));
        }
        let codecs: Vec<Codec> = context.isas.compile_with(request)?.into_iter().map(isas::codec).collect();
        let mut obligations = Vec::new();
        for codec in &codecs {
            let of_spec: Vec<&Theorem> = own.iter().flat_map(|isa| &isa.theorems).collect();
            let is_new = |theorem: &&Theorem| {
                theorem.requested && !of_spec.iter().any(|known| known.place == theorem.place)
            };
            obligations.extend(theorem_obligations(codec, codec.isa().theorems.iter().filter(is_new))?);
        }
        discharge(context, "prove".to_owned(), obligations, Shard::WHOLE, &self.reporting)
    }
}

fn discharge(
    context: &mut Context,
    suite: String,
    all: Vec<Obligation>,
    shard: Shard,
    reporting: &Reporting,
) -> Outcome {
    if all.is_empty() {
        return Err(bad("there is nothing to prove"));
    }
    let (position, mut indices) = (Position::new(suite, Some(all.len() as u64)), shard.indices_from(0));
    let obligations =
        &Vec::from_iter((0..).zip(all).filter(|(index, _)| shard.has(*index)).map(|(_, own)| own));
    let mut results = Vec::new();
    let (options, scripts) = reporting.effort.options()?;
    let (mut totals, mut tally) = (BTreeMap::<&str, usize>::new(), Tally::default());
    let mut next = obligations.iter().skip(1);
    sassure_checker::discharge(obligations, options, |obligation, verdict, time| -> Result<(), Failure> {
        *totals.entry(verdict.status()).or_default() += 1;
        let line = position.stamp(indices.next().unwrap_or_default(), to_json(obligation, &verdict, time));
        results.extend(reporting.junit.as_ref().and_then(|_| merge::as_case(&line).ok()));
        if context.json {
            writeln!(context.out, "{line}")?;
        } else {
            write_verdict(context.out, obligation, &verdict, time)?;
            tally.count(obligation, &verdict);
            if next.next().is_none_or(|next| {
                next.property == Property::Theorem || !std::ptr::eq(next.codec, obligation.codec)
            }) {
                std::mem::take(&mut tally).write(context.out, obligation.codec)?;
            }
        }
        Ok(context.out.flush()?)
    })?;
    scripts.finish()?;
    if let Some(path) = &reporting.junit {
        files::write(path, junit(&position.suite, &results).map_err(bad)?.as_bytes())?;
    }
    let [proved, refuted, undecided] =
        ["proved", "refuted", "undecided"].map(|status| totals.get(status).copied().unwrap_or(0));
    if !context.json {
        writeln!(context.out, "{proved} proved, {refuted} refuted, {undecided} undecided")?;
    }
    Ok(match (refuted, undecided) {
        (0, 0) => Status::Holds,
        (0, _) => Status::Undecided,
        _ => Status::Finding,
    })
}

fn to_json(obligation: &Obligation, verdict: &Verdict, time: Duration) -> serde_json::Value {
    let mut line = json!({
        "isa": obligation.codec.isa().name,
        "property": obligation.property.name(),
        "subject": obligation.subject,
        "status": verdict.status(),
        "seconds": time.as_secs_f64(),
        "counterexample": null,
    });
    match verdict {
        Verdict::Proved { assumptions } => line["assumptions"] = json!(assumptions),
        Verdict::Undecided(reason) => line["message"] = json!(reason),
        Verdict::Refuted(found) => {
            line["counterexample"] = found
                .values
                .iter()
                .map(|(name, value)| (name.clone(), json!(value)))
                .collect::<Map<_, _>>()
                .into();
            (line["message"], line["trace"]) = (json!(found.summary), json!(found.trace));
        }
    }
    line
}

/// Every theorem gets a line, and so does every other obligation that is not proved.
fn write_verdict(
    out: &mut dyn Write,
    obligation: &Obligation,
    verdict: &Verdict,
    time: Duration,
) -> std::io::Result<()> {
    if obligation.property != Property::Theorem && matches!(verdict, Verdict::Proved { .. }) {
        return Ok(());
    }
    let (isa, property, subject) =
        (&obligation.codec.isa().name, obligation.property.name(), obligation.subject);
    writeln!(out, "{isa:6} {:9} {property} {subject} ({:.2} s)", verdict.status(), time.as_secs_f64())?;
    let details: Vec<String> = match verdict {
        Verdict::Proved { assumptions } => {
            assumptions.iter().map(|assumption| format!("assumes: {assumption}")).collect()
        }
        Verdict::Undecided(reason) => vec![reason.clone()],
        Verdict::Refuted(found) => {
            let width = found.values.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
            let values = found.values.iter().map(|(name, value)| format!("  {name:width$} = {value}"));
            std::iter::once(found.summary.clone())
                .chain(values)
                .chain(found.trace.iter().map(|step| format!("  {step}")))
                .collect()
        }
    };
    details.iter().try_for_each(|detail| writeln!(out, "{:17}{detail}", ""))
}

/// For one ISA, how many forms each property was proved for, and of how many.
#[derive(Default)]
struct Tally(BTreeMap<Property, (usize, usize)>);

impl Tally {
    fn count(&mut self, obligation: &Obligation, verdict: &Verdict) {
        if obligation.property != Property::Theorem {
            let (proved, all) = self.0.entry(obligation.property).or_default();
            *proved += usize::from(matches!(verdict, Verdict::Proved { .. }));
            *all += 1;
        }
    }

    fn write(self, out: &mut dyn Write, codec: &Codec) -> std::io::Result<()> {
        self.0.into_iter().try_for_each(|(property, (proved, all))| {
            writeln!(
                out,
                "{:6} {:9} {} for {proved} of {all} forms",
                codec.isa().name,
                "proved",
                property.name()
            )
        })
    }
}
