//! Works out which spec a file is part of, since an included file means nothing alone.
//!
//! It only scans the files, so one that does not parse is still placed.

use std::path::{Path, PathBuf};

use crate::load::{Library, Request, is_same_file, read_source, spec_files};
use crate::parse::lex::code_lexemes;

/// A file's includers are looked for in its own folder, and in this many above it.
const MAX_LEVELS: usize = 3;
/// One file leads to no more than this many.
const MAX_FILES: usize = 4096;

/// The request that compiles `path`: the files that include it, or else itself, and those beside
/// them that declare or extend the same ISAs. `unsaved` has texts that replace those on the disk.
pub fn request_for<'a>(
    path: &Path,
    unsaved: Vec<(PathBuf, String)>,
    library: Library<'a>,
) -> Request<'a> {
    let mut roots = Vec::new();
    let mut others = Vec::new();
    for folder in path.ancestors().skip(1).take(MAX_LEVELS + 1) {
        let files = spec_files(folder).unwrap_or_default();
        let scans = files.iter().map(|file| Scan::of(file, &unsaved));
        let (includers, rest): (Vec<Scan>, _) = scans.partition(|scan| scan.includes(path));
        let is_own_folder = path.parent() == Some(folder);
        if !includers.is_empty() || is_own_folder {
            roots = includers;
            others = rest;
        }
        if roots.iter().any(Scan::has_isa) {
            break;
        }
    }
    // Of files that include one another, the outermost is the root.
    let inner: Vec<PathBuf> = roots
        .iter()
        .flat_map(|root| root.included.clone())
        .collect();
    roots.retain(|root| !inner.iter().any(|file| is_same_file(file, &root.path)));
    if roots.is_empty() {
        roots.push(Scan::of(path, &unsaved));
    }

    let mut names = roots
        .iter()
        .flat_map(|root| root.declared.iter().chain(&root.extended));
    let only = names
        .next()
        .filter(|first| names.all(|other| other == *first))
        .cloned();
    while let Some(index) = others.iter().position(|other| other.goes_with(&roots)) {
        roots.push(others.remove(index));
    }
    // Parsing the library takes far longer than compiling a small ISA does.
    let is_declared = |name: &String| roots.iter().any(|root| root.declared.contains(name));
    let mut wanted = roots
        .iter()
        .flat_map(|root| root.parents.iter().chain(&root.extended));
    let library = if wanted.all(is_declared) {
        &[]
    } else {
        library
    };
    Request {
        library,
        paths: roots.into_iter().map(|root| root.path).collect(),
        unsaved,
        only,
        ..Request::default()
    }
}

/// What a file and those that it includes say of ISAs.
#[derive(Default)]
struct Scan {
    path: PathBuf,
    included: Vec<PathBuf>,
    declared: Vec<String>,
    extended: Vec<String>,
    parents: Vec<String>,
}

impl Scan {
    fn of(path: &Path, unsaved: &[(PathBuf, String)]) -> Scan {
        let mut scan = Scan {
            path: path.to_owned(),
            ..Scan::default()
        };
        scan.add(path, unsaved);
        let mut scanned = 0;
        while scanned < scan.included.len().min(MAX_FILES) {
            scan.add(&scan.included[scanned].clone(), unsaved);
            scanned += 1;
        }
        scan
    }

    /// A file that cannot be read adds nothing. Compiling reports it, if it matters.
    fn add(&mut self, path: &Path, unsaved: &[(PathBuf, String)]) {
        let text = read_source(path, unsaved).unwrap_or_default();
        let words: Vec<&str> = code_lexemes(&text).map(|range| &text[range]).collect();
        for index in 0..words.len() {
            let is_extension = words[..index].last() == Some(&"extend");
            match words[index..] {
                ["include", name, ..] if name.starts_with('"') => {
                    let file = path.with_file_name(name.trim_matches('"'));
                    let file = file.canonicalize().unwrap_or(file);
                    if !self.included.contains(&file) {
                        self.included.push(file);
                    }
                }
                ["isa", name, "{", ..] if is_extension => self.extended.push(name.to_owned()),
                ["isa", name, "{", ..] => self.declared.push(name.to_owned()),
                ["isa", name, ":", parent, ..] => {
                    self.declared.push(name.to_owned());
                    self.parents.push(parent.to_owned());
                }
                _ => {}
            }
        }
    }

    fn has_isa(&self) -> bool {
        !self.declared.is_empty() || !self.extended.is_empty()
    }

    fn includes(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.included.contains(&path)
    }

    /// True if it declares an ISA that the chosen files lack, or extends one that they declare.
    fn goes_with(&self, chosen: &[Scan]) -> bool {
        let is_declared = |name: &String| chosen.iter().any(|scan| scan.declared.contains(name));
        let is_wanted = |name: &String| {
            let mut wanted = chosen
                .iter()
                .flat_map(|scan| scan.parents.iter().chain(&scan.extended));
            wanted.any(|other| other == name)
        };
        let is_read =
            |scan: &Scan| is_same_file(&scan.path, &self.path) || scan.includes(&self.path);
        !chosen.iter().any(is_read)
            && !self.declared.iter().any(is_declared)
            && (self.declared.iter().any(is_wanted) || self.extended.iter().any(is_declared))
    }
}
