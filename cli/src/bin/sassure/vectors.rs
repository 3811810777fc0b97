//! `vectors`

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;

use rayon::ThreadPool;
use rayon::prelude::*;
use sassure_ci::vectors::{self, Branches, DEFAULT_COUNT, Kind, Quota, state};
use sassure_codec::Codec;
use sassure_lang::FormId;

use crate::outcome::{Outcome, Status, bad, note};
use crate::{Context, Only, files, thread_pool};

const SLOTS_AT_ONCE: usize = 64;
/// The most that one form gives in one pass, which bounds memory.
const MOST_PER_PASS: usize = 512;

#[derive(clap::Args)]
pub struct Vectors {
    #[arg(long)]
    isa: Option<String>,
    #[command(flatten)]
    only: Only,
    /// Only vectors of this kind
    #[arg(long, value_parser = ["encoding", "execution"])]
    kind: Option<String>,
    /// How many in all, spread over the forms [default: enough for every branch, alias and modifier, and 8 of each kind for each form]
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write them to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Host threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

/// One kind of one form's vectors, and how many have been written.
type Slot = (FormId, Kind, usize);

impl Vectors {
    pub fn run(self, context: &mut Context) -> Outcome {
        let (codec, pool) = (context.isas.one(self.isa.as_deref())?, thread_pool(self.threads)?);
        let forms = codec.isa().form_ids().filter(|&form| self.only.has(&codec.isa()[form].name));
        let slots = forms.flat_map(|form| [Kind::Encoding, Kind::Execution].map(|kind| (form, kind, 0)));
        let is_wanted = |&(form, kind, _): &Slot| {
            kind.applies_to(&codec, form) && self.kind.as_ref().is_none_or(|name| name == kind.name())
        };
        let slots = Vec::from_iter(slots.filter(is_wanted));
        if slots.is_empty() {
            return Err(bad("there is no such form to make vectors of"));
        }
        let mut tally = Default::default();
        match self.output.as_ref().filter(|path| !files::is_standard(path)) {
            Some(path) => {
                files::write_with(path, |file| self.write(&codec, &pool, slots, file).map(|new| tally = new))?
            }
            None => tally = self.write(&codec, &pool, slots, context.out)?,
        }
        let (written, Branches { taken, impossible, open }) = tally;
        note(format_args!(
            "{written} vectors; of the branches, {taken} are taken, {impossible} impossible and {open} left open"
        ));
        Ok(if self.count.is_some_and(|count| written < count as usize) {
            Status::Undecided
        } else {
            Status::Holds
        })
    }

    /// What some forms cannot give, the others make up for in later passes.
    fn write(
        &self,
        codec: &Codec,
        pool: &ThreadPool,
        mut slots: Vec<Slot>,
        out: &mut dyn Write,
    ) -> std::io::Result<(usize, Branches)> {
        let (mut written, mut branches) = (0, Branches::default());
        for pass in 0.. {
            let (left, all) = (self.count.map(|count| count as usize - written), slots.len());
            let quota = |place: usize| match left {
                Some(left) => {
                    Quota::AtMost((left * (place + 1) / all - left * place / all).min(MOST_PER_PASS))
                }
                None => Quota::AtLeast(DEFAULT_COUNT as usize),
            };
            let seed = if pass == 0 {
                self.seed
            } else {
                sassure_ci::values::seed_for(self.seed, &pass.to_string())
            };
            let make = |(place, &(form, kind, first)): (usize, &Slot)| {
                let (vectors, branches) = vectors::of_form(codec, form, kind, seed, quota(place));
                let lines = vectors.iter().zip(first..).map(|(vector, number)| {
                    let mut line = vector.to_json(codec, kind, number);
                    if !vector.state.memory.is_empty() {
                        line["windows"] = state::windows(codec.isa());
                    }
                    format!("{line}\n")
                });
                let is_barren = vectors.is_empty() && !matches!(quota(place), Quota::AtMost(0));
                (String::from_iter(lines), vectors.len(), branches, is_barren)
            };
            let mut fruitful = Vec::new();
            for some in Vec::from_iter(slots.iter().enumerate()).chunks(SLOTS_AT_ONCE) {
                let made: Vec<_> = pool.install(|| some.par_iter().copied().map(make).collect());
                for (&(_, &(form, kind, first)), (lines, count, new, is_barren)) in some.iter().zip(made) {
                    out.write_all(lines.as_bytes())?;
                    written += count;
                    branches += if pass == 0 { new } else { Branches::default() };
                    fruitful.extend((!is_barren).then_some((form, kind, first + count)));
                }
            }
            slots = fruitful;
            if slots.is_empty() || self.count.is_none_or(|count| written >= count as usize) {
                break;
            }
        }
        Ok((written, branches))
    }
}
