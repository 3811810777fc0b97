//! Source text with its comments blanked out, and places in it.

use sassure_lang::{Diagnostic, Place};

pub struct Source<'t> {
    pub path: &'t str,
    original: &'t str,
    /// As long as the original, with spaces where it has comments.
    pub text: String,
    line_starts: Vec<usize>,
    /// For each `#line NUMBER "FILE"`: the line after it, and the number and file that it gives that.
    marks: Vec<(usize, usize, &'t str)>,
}

impl<'t> Source<'t> {
    /// Comments are `/* */`, `(* *)`, and `//` or a leading `#` to the end of the line.
    pub fn new(path: &'t str, original: &'t str) -> Result<Self, Diagnostic> {
        let mut source = Source::empty(path, original);
        let mut rest = original;
        while let Some(at) = memchr::memchr3(b'/', b'#', b'(', rest.as_bytes()) {
            source.text.push_str(&rest[..at]);
            rest = &rest[at..];
            let starts_line = || {
                source
                    .text
                    .bytes()
                    .rev()
                    .find(|byte| !matches!(byte, b' ' | b'\t'))
                    .is_none_or(|byte| byte == b'\n')
            };
            let comment = if rest.starts_with("//") || rest.starts_with('#') && starts_line() {
                rest.find('\n').unwrap_or(rest.len())
            } else if let Some(length) = bracketed_comment(rest) {
                length.ok_or_else(|| {
                    Diagnostic::new("this comment never ends")
                        .at(source.place_at(original.len() - rest.len(), 2))
                })?
            } else {
                source.text.push_str(&rest[..1]);
                rest = &rest[1..];
                continue;
            };
            let mark = rest[..comment]
                .strip_prefix("#line ")
                .and_then(|mark| mark.trim_end().strip_suffix('"')?.split_once(" \""));
            if let Some((Ok(number), path)) = mark.map(|(number, path)| (number.parse::<u32>(), path)) {
                source.marks.push((source.line_at(original.len() - rest.len()) + 1, number as usize, path));
            }
            source.text.extend(rest[..comment].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            rest = &rest[comment..];
        }
        source.text.push_str(rest);
        Ok(source)
    }

    /// For a reader with comments of its own, which fills [`Self::text`] itself.
    pub fn empty(path: &'t str, original: &'t str) -> Self {
        let breaks = memchr::memchr_iter(b'\n', original.as_bytes()).map(|at| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Source { path, original, text: String::with_capacity(original.len()), line_starts, marks: Vec::new() }
    }

    /// The line, counted from 1, on which a part of [`Self::text`] starts.
    pub fn line_of(&self, part: &str) -> usize {
        self.line_at(self.offset_of(part))
    }

    /// The file and the line that a line came from.
    pub fn origin(&self, line: usize) -> (&'t str, usize) {
        let before = &self.marks[..self.marks.partition_point(|&(from, ..)| from <= line)];
        before.last().map_or((self.path, line), |&(from, number, path)| (path, number + line - from))
    }

    /// The place of a part of [`Self::text`], as far as its first line goes.
    pub fn place(&self, part: &str) -> Place {
        self.place_at(self.offset_of(part), part.len())
    }

    pub fn error(&self, part: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.place(part))
    }

    pub fn offset_of(&self, part: &str) -> usize {
        part.as_ptr() as usize - self.text.as_ptr() as usize
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    pub fn place_at(&self, offset: usize, length: usize) -> Place {
        const MOST_SHOWN: usize = 400;
        let line = self.line_at(offset);
        let start = self.line_starts[line - 1];
        let end = self.line_starts.get(line).map_or(self.original.len(), |next| next - 1);
        let from = self.original.ceil_char_boundary(start.max(offset.saturating_sub(MOST_SHOWN)));
        let text = &self.original[from..self.original.floor_char_boundary(end.min(offset + MOST_SHOWN))];
        let column = |at: usize| text.floor_char_boundary(at - from);
        let columns = column(offset)..column(offset + length);
        let (path, line) = self.origin(line);
        Place { path: path.to_owned(), line, text: text.to_owned(), columns }
    }
}

/// As `str::lines`, but quicker, and any `\r` stays.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
        let line = (!text.is_empty()).then(|| &text[..end]);
        text = text.get(end + 1..).unwrap_or_default();
        line
    })
}

/// If the text starts with `/*` or `(*`, the length of that comment, if it ends.
pub fn bracketed_comment(text: &str) -> Option<Option<usize>> {
    let (closing, inside) = match text.as_bytes() {
        [b'/', b'*', inside @ ..] => (b"*/", inside),
        [b'(', b'*', inside @ ..] => (b"*)", inside),
        _ => return None,
    };
    // Every line of a listing has a short one, and `find` is slow to start.
    Some(inside.windows(2).position(|pair| pair == closing).map(|at| at + 4))
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Splits a leading `label:` from a trimmed statement.
pub fn split_label(statement: &str) -> Option<(&str, &str)> {
    let (label, rest) = statement.split_at(statement.find(|c| !is_name_char(c))?);
    let rest = rest.trim_start().strip_prefix(':').filter(|rest| !rest.starts_with(':'))?;
    label.starts_with(|c: char| !c.is_ascii_digit()).then_some((label, rest.trim_start()))
}

/// A decimal or `0x` number.
pub fn number(text: &str) -> Option<u128> {
    let hex = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    u128::from_str_radix(hex.unwrap_or(text), if hex.is_some() { 16 } else { 10 }).ok()
}
