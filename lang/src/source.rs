//! Source text: reading it as people save it, and finding places and prose in it.

use std::io::Read;
use std::path::Path;

use crate::{Diagnostic, Place};

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Diagnostic> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::new(format!("cannot read {name}: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(Diagnostic::new(format!("{name} is larger than the limit of {} MiB", limit >> 20)));
    }
    decode_text(&name, &bytes)
}

/// Text with plain newlines and spaces, from UTF-8, UTF-16 with a byte-order mark, or Latin-1.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(read).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
    };
    if text.contains('\0') {
        return Err(Diagnostic::new(format!("{name} is not a text file")));
    }
    if text.is_ascii() && !text.contains('\r') {
        return Ok(text);
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " "))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

/// A [`Diagnostic`] whose places are still spans.
#[derive(Clone, Debug)]
pub struct Problem {
    message: String,
    spans: Vec<(Span, String)>,
    help: Option<String>,
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Problem { message: message.into(), spans: vec![(span, String::new())], help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.suggest(Some(help.into()))
    }

    pub fn suggest(mut self, help: Option<String>) -> Self {
        self.help = help.or(self.help);
        self
    }

    pub fn also(mut self, span: Span, label: impl Into<String>) -> Self {
        self.spans.push((span, label.into()));
        self
    }

    /// Adds the call that led here, unless a nearer one is already named.
    pub fn called_from(self, span: Span) -> Self {
        if self.spans.len() == 1 { self.also(span, "in this call") } else { self }
    }
}

struct File {
    path: String,
    text: String,
    line_starts: Vec<usize>,
}

impl File {
    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    fn line(&self, index: usize) -> &str {
        self.text[self.line_starts[index]..].lines().next().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
}

impl Sources {
    pub fn add(&mut self, path: String, text: String) -> usize {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(File { path, text, line_starts });
        self.files.len() - 1
    }

    pub fn whole(&self, file: usize) -> &str {
        &self.files[file].text
    }

    pub fn text(&self, span: Span) -> &str {
        &self.whole(span.file)[span.start..span.end]
    }

    pub fn place(&self, span: Span) -> Place {
        let file = &self.files[span.file];
        let line = file.line_of(span.start);
        let (text, start) = (file.line(line), file.line_starts[line]);
        let columns = (span.start - start).min(text.len())..(span.end - start).min(text.len());
        Place { path: file.path.clone(), line: line + 1, text: text.to_owned(), columns }
    }

    pub fn locate(&self, problem: Problem) -> Diagnostic {
        let places = problem.spans.into_iter().map(|(span, label)| (self.place(span), label)).collect();
        Diagnostic { message: problem.message, places, help: problem.help }
    }

    /// The `///` lines above the declaration at `span`, or else the `///` that ends its first line.
    pub fn prose(&self, span: Span) -> String {
        let file = &self.files[span.file];
        let line = file.line_of(span.start);
        let (before, after) = file.line(line).split_at(span.start - file.line_starts[line]);
        let mut above: Vec<&str> = (0..line)
            .rev()
            .take_while(|_| before.trim().is_empty())
            .map_while(|index| file.line(index).trim_start().strip_prefix("///"))
            .collect();
        above.reverse();
        above.extend(after.split_once("///").map(|(_, trailing)| trailing));
        let lines = above.iter().map(|text| text.strip_prefix(' ').unwrap_or(text).trim_end());
        lines.collect::<Vec<_>>().join("\n")
    }
}
