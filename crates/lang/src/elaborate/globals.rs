//! What every part of an ISA can see: its register files, enums and other named items.

use std::cell::RefCell;
use std::collections::HashMap;

use rustc_hash::FxHashSet;

use crate::ast::{self, Item, ItemKind};
use crate::ids::{EnumId, FileId, Prose};
use crate::inherit::Definition;
use crate::isa::Isa;
use crate::source::{Sources, Span};

pub struct Globals<'a> {
    pub sources: &'a Sources,
    /// The ISA's word lengths, bundle, roles, register files and enums, and nothing else.
    pub isa: Isa,
    pub items: HashMap<&'a str, &'a Item>,
    /// The source of each register file of `isa`.
    pub files: Vec<&'a ast::Registers>,
    /// The source of each enum of `isa`.
    pub enums: Vec<&'a ast::Enum>,
    prose: RefCell<HashMap<String, Prose>>,
    called: RefCell<FxHashSet<&'a str>>,
}

impl<'a> Globals<'a> {
    /// Knows the names of the definition's items, and nothing of them yet.
    pub fn new(definition: &'a Definition, sources: &'a Sources) -> Self {
        let isa = Isa {
            name: definition.name.value.clone(),
            parent: definition.parent.clone(),
            ..Isa::default()
        };
        let items = definition.items.iter();
        Globals {
            sources,
            isa,
            items: items.map(|item| (item.name.value.as_str(), item)).collect(),
            files: Vec::new(),
            enums: Vec::new(),
            prose: RefCell::new(HashMap::from([(String::new(), Prose::default())])),
            called: RefCell::default(),
        }
    }

    pub fn kind(&self, name: &str) -> Option<&'a ItemKind> {
        self.items.get(name).map(|item| &item.kind)
    }

    pub fn note_call(&self, function: &'a str) {
        self.called.borrow_mut().insert(function);
    }

    pub fn has_been_called(&self, function: &str) -> bool {
        self.called.borrow().contains(function)
    }

    pub fn item_names(&self) -> impl Iterator<Item = &str> {
        self.items.keys().copied()
    }

    /// The register file or `state` with this name.
    pub fn file(&self, name: &str) -> Option<FileId> {
        let mut files = self.isa.files.iter();
        files.position(|file| file.name == name).map(FileId)
    }

    /// The register file with this name, unless it is a lone `state`.
    pub fn numbered_file(&self, name: &str) -> Option<FileId> {
        self.file(name)
            .filter(|&file| self.isa[file].prefix.is_some())
    }

    /// The file and number of the `state`, or of a register such as `RZ` or `sp`, with this name.
    pub fn lone_register(&self, name: &str) -> Option<(FileId, u64)> {
        if let Some(file) = self.file(name)
            && self.isa[file].prefix.is_none()
        {
            return Some((file, 0));
        }
        self.isa.files.iter().enumerate().find_map(|(index, file)| {
            let (_, number) = file.names().find(|&(own, _)| own == name)?;
            Some((FileId(index), number))
        })
    }

    pub fn enumeration(&self, name: &str) -> Option<EnumId> {
        let mut enums = self.isa.enums.iter();
        enums.position(|known| known.name == name).map(EnumId)
    }

    /// The doc comment of the declaration at `span`.
    pub fn prose(&self, span: Span) -> Prose {
        self.intern(self.sources.prose(span))
    }

    /// The declaration at `span` as it is written, without its indentation.
    pub fn quote(&self, span: Span) -> Prose {
        let indent = " ".repeat(self.sources.place(span).columns.start);
        let mut text = self.sources.text(span).trim_end();
        // The span of an expression runs on over the comments that follow it.
        while let Some((before, last)) = text.rsplit_once('\n')
            && last.trim_start().starts_with("//")
        {
            text = before.trim_end();
        }
        self.intern(text.replace(&format!("\n{indent}"), "\n"))
    }

    /// The text of each [`Prose`] that has been given out.
    pub fn into_prose(self) -> Vec<String> {
        let mut prose: Vec<(String, Prose)> = self.prose.into_inner().into_iter().collect();
        prose.sort_by_key(|(_, id)| *id);
        prose.into_iter().map(|(text, _)| text).collect()
    }

    fn intern(&self, text: String) -> Prose {
        let mut known = self.prose.borrow_mut();
        let next = Prose(known.len());
        *known.entry(text).or_insert(next)
    }
}
