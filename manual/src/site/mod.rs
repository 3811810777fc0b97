//! The manual as a static site that works from disk. `maud` escapes every text that goes into a page.

mod changes;
mod chrome;
mod diagram;
mod instruction;
mod overview;
mod tables;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sassure_codec::Codec;
use sassure_lang::{Form, InstrId, Isa};

use crate::theorems;

const ASSETS: [(&str, &str); 3] = [
    ("style.css", include_str!("../../assets/style.css")),
    ("search.js", include_str!("../../assets/search.js")),
    ("split.js", include_str!("../../assets/split.js")),
];

/// Says what supports a form: each kind of evidence by name, what it means, and whether the form has it.
pub type Evidence<'a> = &'a (dyn Fn(&Isa, &Form) -> Vec<(&'static str, &'static str, bool)> + Sync);

struct Site<'a> {
    codecs: &'a [Codec],
    evidence: Evidence<'a>,
    /// By name, each ISA's instruction of that name.
    instrs: BTreeMap<&'a str, Vec<Option<InstrId>>>,
    /// By ISA.
    theorems: Vec<Vec<theorems::Use<'a>>>,
    outlines: Vec<changes::Outline<'a>>,
}

/// Hands each file's path and contents to `write`, from several threads. Gives the paths.
pub fn build<E: Send>(
    codecs: &[Codec],
    evidence: Evidence,
    threads: usize,
    write: impl Fn(&str, &str) -> Result<(), E> + Sync,
) -> Result<Vec<String>, E> {
    let mut instrs: BTreeMap<&str, Vec<Option<InstrId>>> = BTreeMap::new();
    for (column, codec) in codecs.iter().enumerate() {
        for (id, instr) in codec.isa().instrs.iter().enumerate() {
            instrs.entry(&instr.name).or_insert_with(|| vec![None; codecs.len()])[column] = Some(InstrId(id));
        }
    }
    let outlines = codecs.iter().map(|codec| changes::outline(codec.isa())).collect();
    let site =
        &Site { codecs, evidence, instrs, theorems: codecs.iter().map(theorems::uses).collect(), outlines };
    let (files, next) = (site.files(), AtomicUsize::new(0));
    let work = || {
        std::iter::from_fn(|| files.get(next.fetch_add(1, Relaxed)))
            .try_for_each(|(path, make)| write(path, &make()))
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let own = work();
        helpers
            .into_iter()
            .try_for_each(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .and(own)
    })?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

type File<'s> = (String, Box<dyn Fn() -> String + Sync + 's>);

fn file<'s>(path: impl Into<String>, make: impl Fn() -> String + Sync + 's) -> File<'s> {
    (path.into(), Box::new(make))
}

impl Site<'_> {
    fn files(&self) -> Vec<File<'_>> {
        let mut files = vec![
            file("index.html", || overview::home(self)),
            file("split.html", || overview::splitter(self)),
            file("changes.html", || changes::menu(self)),
            file("tables/search.js", || tables::search_index(self)),
        ];
        files.extend(ASSETS.map(|(name, text)| file(name, move || text.to_owned())));
        for (column, codec) in self.codecs.iter().enumerate() {
            let isa = codec.isa();
            files.push(file(isa_path(isa), move || overview::isa(self, column)));
            files.extend(
                isa.is_encoded()
                    .then(|| file(format!("tables/isa/{}.js", isa.name), || tables::decoder(codec))),
            );
            for (id, instr) in isa.instrs.iter().enumerate() {
                files.push(file(instr_path(isa, &instr.name), move || {
                    instruction::page(self, column, InstrId(id))
                }));
            }
            for (other, newer) in self.codecs.iter().enumerate().filter(|(other, _)| *other != column) {
                files.push(file(changes_path(isa, newer.isa()), move || changes::page(self, column, other)));
            }
        }
        files
    }
}

// The names of ISAs, instructions and forms have only letters, digits, `_`, and `.` or `/` between those.

fn isa_path(isa: &Isa) -> String {
    format!("isa/{}.html", isa.name)
}

fn instr_path(isa: &Isa, instr: &str) -> String {
    format!("isa/{}/{instr}.html", isa.name)
}

fn changes_path(from: &Isa, to: &Isa) -> String {
    format!("changes/{}-{}.html", from.name, to.name)
}

fn form_anchor(form: &Form) -> String {
    format!("form-{}", form.name.replace('/', "-"))
}
