//! Finds and parses a request's files, and replaces each `include` with the items of its file.

use std::path::{Path, PathBuf};

use crate::ast::{Item, ItemKind, Word};
use crate::diagnostic::Diagnostic;
use crate::input::{decode_text, read_text};
use crate::parse::parse;
use crate::source::Sources;

/// The size of the largest spec file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 4096;
const MAX_INCLUDE_DEPTH: usize = 16;

/// Spec files held in memory, by relative path. Those outside any folder declare the ISAs.
pub type Library<'a> = &'a [(&'a str, &'a str)];

/// What to compile.
#[derive(Default)]
pub struct Request<'a> {
    /// Files, or folders whose `.isa` files are all read.
    pub paths: Vec<PathBuf>,
    /// Files given as a name and their text.
    pub texts: Vec<(String, String)>,
    /// Texts that an editor has, which are read in place of the files at these paths.
    pub unsaved: Vec<(PathBuf, String)>,
    /// ISAs that the files may extend or inherit from.
    pub library: Library<'a>,
    /// The ISA that takes items which stand outside any `isa` block.
    pub default_isa: Option<String>,
    /// Elaborate only the ISA of this name, if the files have it.
    pub only: Option<String>,
}

/// The top-level items of the library, and then those of the request.
pub fn load(request: &Request, sources: &mut Sources) -> Result<Vec<Item>, Diagnostic> {
    let mut loader = Loader {
        sources,
        in_memory: request.library,
        unsaved: &request.unsaved,
        folders: Vec::new(),
    };
    let mut items = Vec::new();
    for (path, text) in request.library {
        if !path.contains('/') {
            items.extend(loader.file(Path::new(path), (*text).to_owned(), 0)?);
        }
    }
    loader.sources.end_library();
    loader.in_memory = &[];
    for path in &request.paths {
        for file in spec_files(path)? {
            let text = read_source(&file, &request.unsaved)?;
            items.extend(loader.file(&file, text, 0)?);
        }
    }
    for (name, text) in &request.texts {
        items.extend(loader.file(Path::new(name), text.clone(), 0)?);
    }
    Ok(items)
}

/// The text of a spec file, which is an editor's if that has one.
pub fn read_source(path: &Path, unsaved: &[(PathBuf, String)]) -> Result<String, Diagnostic> {
    match unsaved.iter().find(|(open, _)| is_same_file(open, path)) {
        Some((_, text)) => decode_text(&path.display().to_string(), text.as_bytes()),
        None => read_text(path, MAX_FILE_BYTES),
    }
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// The `.isa` files in a folder, or else the path itself.
pub fn spec_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let Ok(entries) = std::fs::read_dir(path) else {
        return Ok(vec![path.to_owned()]);
    };
    let mut files: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("isa"))
        })
        .collect();
    if files.is_empty() {
        let message = format!("{} holds no .isa file", path.display());
        return Err(Diagnostic::not_found(message));
    }
    files.sort();
    Ok(files)
}

struct Loader<'a> {
    sources: &'a mut Sources,
    /// The files that an `include` finds without the disk. Only the library's own see any.
    in_memory: Library<'a>,
    unsaved: &'a [(PathBuf, String)],
    /// For each file, the folder that its includes start from.
    folders: Vec<PathBuf>,
}

impl Loader<'_> {
    fn file(&mut self, path: &Path, text: String, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let file = self.sources.add(path.display().to_string(), text);
        self.folders.push(path.parent().unwrap_or(path).to_owned());
        let items = parse(file, self.sources.whole(file))
            .map_err(|problem| self.sources.locate(problem))?;
        self.expand_includes(items, depth)
    }

    fn expand_includes(&mut self, items: Vec<Item>, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let mut expanded = Vec::new();
        for mut item in items {
            match &mut item.kind {
                ItemKind::Include => expanded.extend(self.include(&item.name, depth + 1)?),
                ItemKind::Isa { items, .. } => {
                    let inner = std::mem::take(items);
                    *items = self.expand_includes(inner, depth)?;
                    expanded.push(item);
                }
                _ => expanded.push(item),
            }
        }
        Ok(expanded)
    }

    fn include(&mut self, name: &Word, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let place = self.sources.place(name.span);
        if depth > MAX_INCLUDE_DEPTH || self.folders.len() > MAX_FILES {
            let message = format!(
                "includes go more than {MAX_INCLUDE_DEPTH} deep, or past {MAX_FILES} files"
            );
            let help = "does a file include itself?".to_owned();
            return Err(Diagnostic::limit(message).at(place).help(help));
        }
        let path = self.folders[name.span.file].join(&name.value);
        let mut in_memory = self.in_memory.iter();
        let text = match in_memory.find(|(known, _)| Path::new(known) == path) {
            Some((_, text)) => (*text).to_owned(),
            None => read_source(&path, self.unsaved).map_err(|error| error.at(place))?,
        };
        self.file(&path, text, depth)
    }
}
