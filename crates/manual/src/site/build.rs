//! Lists the site's files, and makes them on several threads.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

use sassure_codec::Codec;
use sassure_lang::InstrId;

use super::model::{EvidenceOf, Site};
use super::paths::{changes_path, instr_path, isa_path};
use super::{changes, decoder, instruction, key, overview, search};

const ASSETS: [(&str, &str); 6] = [
    ("style.css", include_str!("../../assets/style.css")),
    ("search.js", include_str!("../../assets/search.js")),
    ("paste.js", include_str!("../../assets/paste.js")),
    ("decode.js", include_str!("../../assets/decode.js")),
    ("print.js", include_str!("../../assets/print.js")),
    ("split.js", include_str!("../../assets/split.js")),
];

/// Hands each file's path and contents to `write`, from `threads` threads. Returns the count of
/// files.
pub fn build<E: Send>(
    codecs: &[&Codec],
    evidence_of: EvidenceOf,
    threads: usize,
    write: impl Fn(&str, &str) -> Result<(), E> + Sync,
) -> Result<usize, E> {
    let site = Site::new(codecs, evidence_of);
    let files = files(&site);
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(file) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
            write(&file.path, &(file.make)())?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let own_outcome = work();
        for worker in workers {
            worker.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        }
        own_outcome
    })?;
    Ok(files.len())
}

/// A file whose contents are made only when it is written.
struct File<'s> {
    path: String,
    make: Box<dyn Fn() -> String + Sync + 's>,
}

impl<'s> File<'s> {
    fn new(path: impl Into<String>, make: impl Fn() -> String + Sync + 's) -> File<'s> {
        File {
            path: path.into(),
            make: Box::new(make),
        }
    }
}

fn files<'s>(site: &'s Site) -> Vec<File<'s>> {
    let mut files = vec![
        File::new("index.html", || overview::home(site)),
        File::new("instructions.html", || overview::matrix(site)),
        File::new("key.html", || key::page(site)),
        File::new("split.html", || overview::splitter(site)),
        File::new("changes.html", || changes::menu(site)),
        File::new("tables/search.js", || search::index(site)),
    ];
    for (name, text) in ASSETS {
        files.push(File::new(name, || text.to_owned()));
    }
    for section in &site.sections {
        let isa = section.isa;
        files.push(File::new(isa_path(isa), || overview::isa(site, section)));
        if isa.is_encoded() {
            let path = format!("tables/isa/{}.js", isa.name);
            files.push(File::new(path, || decoder::decoder(section.codec)));
        }
        for (id, instr) in isa.instrs.iter().enumerate() {
            let page = move || instruction::page(site, section, InstrId(id));
            files.push(File::new(instr_path(isa, &instr.name), page));
        }
        for other in &site.sections {
            if changes::are_comparable(isa, other.isa) {
                let path = changes_path(isa, other.isa);
                files.push(File::new(path, || changes::page(section, other)));
            }
        }
    }
    files
}
