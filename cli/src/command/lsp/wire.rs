//! The protocol's URIs and positions. Its lines count from 0, and its columns are UTF-16 units.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sassure::Place;
use serde::Deserialize;
use serde_json::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// The parameters of every message that the server acts on. Each has only some of them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameters {
    pub text_document: Document,
    pub position: Option<Position>,
    #[serde(default)]
    pub content_changes: Vec<Change>,
}

#[derive(Deserialize)]
pub struct Document {
    pub uri: String,
    pub text: Option<String>,
}

/// The server asks for whole texts.
#[derive(Deserialize)]
pub struct Change {
    pub text: String,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Position {
    pub line: u32,
    character: u32,
}

impl Position {
    /// How many characters of its line come before it.
    pub fn characters(self, text: &str) -> usize {
        let line = text.lines().nth(self.line as usize).unwrap_or_default();
        let mut units = 0;
        let is_before = |c: &char| {
            units += c.len_utf16();
            units <= self.character as usize
        };
        line.chars().take_while(is_before).count()
    }
}

/// A document that is no file, such as `untitled:1`, goes by its URI.
pub fn path_of(uri: &str) -> PathBuf {
    match uri.strip_prefix("file://") {
        Some(path) => real_path(Path::new(&*percent_decode_str(path).decode_utf8_lossy())),
        None => uri.into(),
    }
}

/// One name for a file, however it is reached.
pub fn real_path(path: &Path) -> PathBuf {
    match path.canonicalize() {
        Ok(real) if path.is_absolute() => real,
        _ => path.to_owned(),
    }
}

/// A built-in file has a relative path, and no URI.
pub fn uri_of(path: &Path) -> Option<String> {
    let name = path.to_str().filter(|_| path.is_absolute())?;
    Some(format!("file://{}", utf8_percent_encode(name, ESCAPED)))
}

pub fn range_of(place: &Place) -> Value {
    let position = |column: usize| {
        let before = place.text.get(..column).unwrap_or(&place.text);
        json!({ "line": place.line.saturating_sub(1), "character": before.encode_utf16().count() })
    };
    json!({ "start": position(place.columns.start), "end": position(place.columns.end) })
}

/// A range that holds all of the text.
pub fn whole_range(text: &str) -> Value {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    let end = json!({ "line": text.matches('\n').count(), "character": last_line.encode_utf16().count() });
    json!({ "start": { "line": 0, "character": 0 }, "end": end })
}
