//! Finds the files, follows `include`, and applies each ISA's changes to its parent's items.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::ast::{Item, ItemKind, Mode, Word};
use crate::parse::parse;
use crate::source::{Problem, Sources, Span, read_text};
use crate::{Diagnostic, did_you_mean};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 4096;
const MAX_INCLUDE_DEPTH: usize = 16;

/// Spec files held in memory, by relative path. Those outside any folder declare the ISAs.
pub type Library<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
pub struct Request<'a> {
    /// Files, or folders whose `.isa` files are all read.
    pub paths: Vec<PathBuf>,
    /// Files given as a name and their text.
    pub texts: Vec<(String, String)>,
    /// ISAs that the files may extend or inherit from.
    pub library: Library<'a>,
    /// The ISA that takes items which stand outside any `isa` block.
    pub default_isa: Option<String>,
    /// Elaborate only the ISA of this name, if the files have it.
    pub only: Option<String>,
}

/// An ISA with all of its items, inherited ones too.
pub struct Definition {
    pub name: Word,
    pub parent: Option<String>,
    pub span: Span,
    pub items: Vec<Item>,
    /// Files from this one on belong to the request, and those before it to the library.
    pub first_requested_file: usize,
}

pub fn load(request: &Request, sources: &mut Sources) -> Result<Vec<Definition>, Diagnostic> {
    let mut loader = Loader { sources, library: request.library, in_library: true, folders: Vec::new() };
    let mut inherited = Vec::new();
    for (path, text) in request.library.iter().filter(|(path, _)| !path.contains('/')) {
        inherited.extend(loader.file(Path::new(path), (*text).to_owned(), 0)?);
    }
    loader.in_library = false;
    let first_requested_file = loader.folders.len();
    let mut requested = Vec::new();
    for path in &request.paths {
        for file in spec_files(path)? {
            requested.extend(loader.file(&file, read_text(&file, MAX_FILE_BYTES)?, 0)?);
        }
    }
    for (name, text) in &request.texts {
        requested.extend(loader.file(Path::new(name), text.clone(), 0)?);
    }
    define(inherited, requested, request.default_isa.as_deref(), first_requested_file)
        .map_err(|problem| sources.locate(problem))
}

fn spec_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let Ok(entries) = std::fs::read_dir(path) else { return Ok(vec![path.to_owned()]) };
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("isa")));
    files.sort();
    if files.is_empty() {
        return Err(Diagnostic::new(format!("{} holds no .isa file", path.display())));
    }
    Ok(files)
}

struct Loader<'a> {
    sources: &'a mut Sources,
    library: Library<'a>,
    in_library: bool,
    /// For each file, the folder that its includes start from.
    folders: Vec<PathBuf>,
}

impl Loader<'_> {
    fn file(&mut self, path: &Path, text: String, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let file = self.sources.add(path.display().to_string(), text);
        self.folders.push(path.parent().unwrap_or(path).to_owned());
        let items = parse(file, self.sources.whole(file)).map_err(|problem| self.sources.locate(problem))?;
        self.expand(items, depth)
    }

    fn expand(&mut self, items: Vec<Item>, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let mut expanded = Vec::new();
        for mut item in items {
            match &mut item.kind {
                ItemKind::Include => {
                    expanded.extend(self.include(&item.name, depth + 1)?);
                    continue;
                }
                ItemKind::Isa { items, .. } => *items = self.expand(std::mem::take(items), depth)?,
                _ => {}
            }
            expanded.push(item);
        }
        Ok(expanded)
    }

    fn include(&mut self, name: &Word, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let place = self.sources.place(name.span);
        if depth > MAX_INCLUDE_DEPTH || self.folders.len() > MAX_FILES {
            let message =
                format!("includes go more than {MAX_INCLUDE_DEPTH} deep, or past {MAX_FILES} files");
            return Err(Diagnostic::new(message).at(place).help("does a file include itself?".to_owned()));
        }
        let path = self.folders[name.span.file].join(&name.value);
        let text = match self.library.iter().find(|(known, _)| self.in_library && Path::new(known) == path) {
            Some((_, text)) => (*text).to_owned(),
            None => read_text(&path, MAX_FILE_BYTES).map_err(|error| error.at(place))?,
        };
        self.file(&path, text, depth)
    }
}

/// The blocks of one ISA: its declaration, then any `extend isa`.
struct Declared {
    name: Word,
    parent: Option<Word>,
    span: Span,
    items: Vec<Item>,
}

fn define(
    inherited: Vec<Item>,
    requested: Vec<Item>,
    default_isa: Option<&str>,
    first_requested_file: usize,
) -> Result<Vec<Definition>, Problem> {
    let mut isas: HashMap<String, Declared> = HashMap::new();
    let mut wanted: Vec<String> = Vec::new();
    let mut blocks: Vec<Item> = inherited.into_iter().chain(requested).collect();
    blocks.sort_by_key(|block| !(block.mode != Mode::Extend && matches!(block.kind, ItemKind::Isa { .. })));
    for block in blocks {
        let is_requested = block.span.file >= first_requested_file;
        let (name, items) = match block.kind {
            ItemKind::Isa { parent, items } if block.mode != Mode::Extend => {
                let declared = Declared { name: block.name.clone(), parent, span: block.span, items: vec![] };
                // A user's ISA may take the name of one in the library.
                if let Some(first) = isas.insert(block.name.value.clone(), declared)
                    && (first.span.file >= first_requested_file) == is_requested
                {
                    return Err(declared_twice(&block.name, &first.name));
                }
                (block.name, items)
            }
            ItemKind::Isa { items, .. } => (block.name, items),
            _ => {
                let name = default_isa.ok_or_else(|| {
                    Problem::new(block.name.span, format!("`{}` belongs to no ISA", block.name.value))
                        .help("put it inside `isa NAME { ... }` or `extend isa NAME { ... }`, or pass --isa")
                })?;
                (Word { value: name.to_owned(), span: block.name.span }, vec![block])
            }
        };
        match isas.get_mut(&name.value) {
            Some(isa) => isa.items.extend(items),
            None => return Err(unknown_isa(&name, &isas)),
        }
        if is_requested && !wanted.contains(&name.value) {
            wanted.push(name.value);
        }
    }
    wanted.iter().map(|name| inherit(&isas[name], &isas, first_requested_file)).collect()
}

fn unknown_isa(name: &Word, isas: &HashMap<String, Declared>) -> Problem {
    Problem::new(name.span, format!("there is no ISA called `{}`", name.value))
        .suggest(did_you_mean(&name.value, isas.keys().map(String::as_str)))
}

fn declared_twice(second: &Word, first: &Word) -> Problem {
    Problem::new(second.span, format!("`{}` is declared twice", second.value)).also(first.span, "first here")
}

fn inherit(
    isa: &Declared,
    isas: &HashMap<String, Declared>,
    first_requested_file: usize,
) -> Result<Definition, Problem> {
    let mut lineage = vec![isa];
    while let Some(parent) = &lineage[lineage.len() - 1].parent {
        if lineage.len() > isas.len() {
            return Err(Problem::new(parent.span, format!("`{}` is its own ancestor", parent.value)));
        }
        lineage.push(isas.get(&parent.value).ok_or_else(|| unknown_isa(parent, isas))?);
    }
    let mut items = Items::default();
    for item in lineage.iter().rev().flat_map(|ancestor| &ancestor.items) {
        items.apply(item)?;
    }
    Ok(Definition {
        name: isa.name.clone(),
        parent: isa.parent.as_ref().map(|parent| parent.value.clone()),
        span: isa.span,
        items: items.slots.into_iter().flatten().collect(),
        first_requested_file,
    })
}

#[derive(Default)]
struct Items {
    slots: Vec<Option<Item>>,
    by_name: HashMap<String, usize>,
}

impl Items {
    fn apply(&mut self, item: &Item) -> Result<(), Problem> {
        match (&item.kind, item.mode) {
            (ItemKind::Isa { .. }, _) => {
                return Err(Problem::new(item.name.span, "an `isa` cannot hold another"));
            }
            (ItemKind::Remove(names), _) => {
                for name in names {
                    *self.slot(name)? = None;
                    self.by_name.remove(&name.value);
                }
            }
            (_, Mode::New) => {
                if let Some(first) = self.by_name.insert(item.name.value.clone(), self.slots.len()) {
                    let first = self.slots[first].as_ref().expect("removed items lose their names");
                    return Err(declared_twice(&item.name, &first.name)
                        .help("write `override` before it to replace the first, or `extend` to add to it"));
                }
                self.slots.push(Some(item.clone()));
            }
            (_, Mode::Override) => *self.slot(&item.name)? = Some(item.clone()),
            (_, Mode::Extend) => {
                match (self.slot(&item.name)?.as_mut().map(|old| &mut old.kind), &item.kind) {
                    (Some(ItemKind::Enum(old)), ItemKind::Enum(new)) => {
                        old.variants.extend_from_slice(&new.variants);
                        old.others = new.others.clone().or(old.others.take());
                    }
                    (Some(ItemKind::Layout { body: old, .. }), ItemKind::Layout { body: new, .. })
                    | (Some(ItemKind::Control(old)), ItemKind::Control(new)) => old.extend_from_slice(new),
                    (
                        Some(ItemKind::Instr { body: old, template }),
                        ItemKind::Instr { body: new, template: text },
                    ) => {
                        old.extend_from_slice(new);
                        *template = text.clone().or(template.take());
                    }
                    (Some(ItemKind::Class(old)), ItemKind::Class(new)) => {
                        old.properties.extend_from_slice(&new.properties);
                        old.members.extend_from_slice(&new.members);
                    }
                    _ => {
                        return Err(Problem::new(item.name.span, format!("`{}` cannot be extended", item.name.value))
                        .help("`extend` adds to an enum, layout, instr, class or control; `override` replaces anything"));
                    }
                }
            }
        }
        Ok(())
    }

    fn slot(&mut self, name: &Word) -> Result<&mut Option<Item>, Problem> {
        match self.by_name.get(&name.value) {
            Some(&index) => Ok(&mut self.slots[index]),
            None => Err(Problem::new(name.span, format!("there is no `{}` to change", name.value))
                .suggest(did_you_mean(&name.value, self.by_name.keys().map(String::as_str)))),
        }
    }
}
