//! What an editor asks about the `.isa` files that it has open. `sassure lsp` serves this.
//!
//! ```
//! use sassure::editor::Workspace;
//!
//! let path = std::path::Path::new("unsaved.isa");
//! let mut workspace = Workspace::default();
//! workspace.set_text(path, "isa x {\n/// A flag.\nstate s: bool\ninstr I { does { s = t; } } }");
//! assert_eq!(workspace.mistakes()[0].message, "there is no `t` here");
//! assert_eq!(workspace.declarations(path, 4, 17)[0].prose, "A flag.");
//! ```

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use sassure_lang::Declaration;
use sassure_lang::{Diagnostic, Outline, Request, compile, decode_text, request_for};

use crate::isa::Isa;

/// The open files, whose texts are read in place of those on the disk.
///
/// Each is taken as part of its spec: that of the files which include it, in its own folder or the
/// three above, with the files beside those that declare or extend the same ISAs.
#[derive(Default)]
pub struct Workspace {
    texts: BTreeMap<PathBuf, String>,
    /// For each file that has been asked about since the last change, unless it does not parse.
    outlines: BTreeMap<PathBuf, Option<Outline>>,
}

impl Workspace {
    /// Opens a file, or changes it.
    pub fn set_text(&mut self, path: &Path, text: &str) {
        self.texts.insert(path.to_owned(), text.to_owned());
        self.reload();
    }

    /// The text of an open file.
    pub fn text(&self, path: &Path) -> Option<&str> {
        self.texts.get(path).map(String::as_str)
    }

    /// Goes back to reading a file from the disk.
    pub fn close(&mut self, path: &Path) {
        self.texts.remove(path);
        self.reload();
    }

    /// Forgets what has been read from the disk, since it may have changed.
    pub fn reload(&mut self) {
        self.outlines.clear();
    }

    /// The mistakes in the specs of all the open files, those in theorems' code too. Nothing is
    /// proved.
    pub fn mistakes(&self) -> Vec<Diagnostic> {
        let mut compiled = Vec::new();
        let mut mistakes = Vec::new();
        for path in self.texts.keys() {
            let request = self.request(path);
            let key = (request.paths.clone(), request.only.clone());
            if compiled.contains(&key) {
                continue;
            }
            compiled.push(key);
            for mistake in mistakes_of(&request) {
                if !mistakes.contains(&mistake) {
                    mistakes.push(mistake);
                }
            }
        }
        mistakes
    }

    /// The declarations of the name in an open file, at a line that counts from 1 and after so
    /// many of its characters. There are none while the spec does not parse.
    pub fn declarations(
        &mut self,
        path: &Path,
        line: usize,
        characters: usize,
    ) -> Vec<Declaration> {
        let Some(column) = self.column(path, line, characters) else {
            return Vec::new();
        };
        if !self.outlines.contains_key(path) {
            let outline = Outline::new(&self.request(path)).ok();
            self.outlines.insert(path.to_owned(), outline);
        }
        match &self.outlines[path] {
            Some(outline) => outline.declarations(path, line, column),
            None => Vec::new(),
        }
    }

    /// How many bytes those characters take, in the text as the parser gets it.
    fn column(&self, path: &Path, line: usize, characters: usize) -> Option<usize> {
        let text = decode_text("", self.text(path)?.as_bytes()).ok()?;
        let line = text.lines().nth(line.checked_sub(1)?)?;
        Some(line.chars().take(characters).map(char::len_utf8).sum())
    }

    fn request(&self, path: &Path) -> Request<'static> {
        let unsaved = self.texts.clone().into_iter().collect();
        request_for(path, unsaved, sassure_spec::library())
    }
}

fn mistakes_of(request: &Request) -> Vec<Diagnostic> {
    let isas = match compile(request) {
        Ok(isas) => isas,
        Err(errors) => return errors.0,
    };
    let mut mistakes = Vec::new();
    for isa in isas.into_iter().map(Isa::new) {
        for theorem in isa
            .model()
            .theorems
            .iter()
            .filter(|theorem| theorem.requested)
        {
            mistakes.extend(isa.codec().theorem_code(theorem).err());
        }
    }
    mistakes
}
