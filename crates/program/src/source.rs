//! Source text with its comments blanked out, and places in it.
//!
//! Blanking keeps every offset, so any slice of the text is its own place, and a reader needs to
//! carry no spans.

use sassure_lang::{Diagnostic, ErrorKind, LineIndex, Place};

/// An error shows at most this many bytes of its line on either side of where it starts.
const MAX_SHOWN_BYTES: usize = 400;

pub struct Source<'t> {
    pub path: &'t str,
    pub original: &'t str,
    /// As long as the original, with spaces where it has comments.
    pub text: String,
    lines: LineIndex,
    marks: Vec<LineMark<'t>>,
}

/// A `#line NUMBER "PATH"`.
struct LineMark<'t> {
    /// The line after the mark, which is to have that number and path.
    next_line: usize,
    number: usize,
    path: &'t str,
}

impl<'t> Source<'t> {
    /// Comments are `/* */`, `(* *)`, and `//` or a leading `#` to the end of the line.
    pub fn new(path: &'t str, original: &'t str) -> Result<Self, Diagnostic> {
        let mut source = Source::empty(path, original);
        let mut rest = original;
        while let Some(at) = memchr::memchr3(b'/', b'#', b'(', rest.as_bytes()) {
            source.text.push_str(&rest[..at]);
            rest = &rest[at..];
            let length = source.comment_length(rest)?;
            if length == 0 {
                source.text.push_str(&rest[..1]);
                rest = &rest[1..];
            } else {
                source.note_mark(&rest[..length]);
                source.push_blanked(&rest[..length]);
                rest = &rest[length..];
            }
        }
        source.text.push_str(rest);
        Ok(source)
    }

    /// For a reader with comments of its own, which fills [`Self::text`] itself.
    pub fn empty(path: &'t str, original: &'t str) -> Self {
        Source {
            path,
            original,
            text: String::with_capacity(original.len()),
            lines: LineIndex::new(original),
            marks: Vec::new(),
        }
    }

    /// Appends a space for each byte of the comment, and keeps its line breaks.
    pub fn push_blanked(&mut self, comment: &str) {
        const SPACES: &str = "                ";
        if let Some(spaces) = SPACES.get(..comment.len())
            && !comment.bytes().any(|byte| byte == b'\n')
        {
            return self.text.push_str(spaces);
        }
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        self.text.extend(comment.bytes().map(blank));
    }

    /// The lines of [`Self::text`], without the spaces round them.
    pub fn trimmed_lines(&self) -> impl Iterator<Item = &str> {
        let mut ranges = (0..).map(|line| self.lines.range(line));
        let mut next_start = 0;
        std::iter::from_fn(move || {
            let range = (next_start < self.text.len()).then(|| ranges.next())??;
            next_start = range.end + 1;
            Some(trimmed(&self.text[range]))
        })
    }

    /// The offset of a slice of [`Self::text`].
    pub fn offset_of(&self, part: &str) -> usize {
        part.as_ptr() as usize - self.text.as_ptr() as usize
    }

    /// The line, counted from 1, on which a slice of [`Self::text`] starts.
    pub fn line_of(&self, part: &str) -> usize {
        self.lines.line_of(self.offset_of(part)) + 1
    }

    /// The same, but quicker if the slice starts on this line or soon after it.
    pub fn line_near(&self, part: &str, earlier: usize) -> usize {
        const NEAR: usize = 4;
        let offset = self.offset_of(part);
        for index in (earlier.max(1) - 1..).take(NEAR) {
            let line = self.lines.range(index);
            if offset < line.start {
                break;
            }
            if offset <= line.end {
                return index + 1;
            }
        }
        self.line_of(part)
    }

    pub fn has_line_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// The file and the line that a line came from.
    pub fn origin(&self, line: usize) -> (&'t str, usize) {
        let earlier = self.marks.partition_point(|mark| mark.next_line <= line);
        match self.marks[..earlier].last() {
            Some(mark) => (mark.path, mark.number + line - mark.next_line),
            None => (self.path, line),
        }
    }

    /// The place of a slice of [`Self::text`], as far as its first line goes.
    pub fn place(&self, part: &str) -> Place {
        self.place_at(self.offset_of(part), part.len())
    }

    pub fn place_at(&self, offset: usize, length: usize) -> Place {
        let index = self.lines.line_of(offset);
        let whole = self.lines.range(index);
        let start = whole.start.max(offset.saturating_sub(MAX_SHOWN_BYTES));
        let start = self.original.ceil_char_boundary(start);
        let end = whole.end.min(offset + MAX_SHOWN_BYTES);
        let text = &self.original[start..self.original.floor_char_boundary(end)];
        let column = |at: usize| text.floor_char_boundary(at - start);
        let (path, line) = self.origin(index + 1);
        Place {
            path: path.to_owned(),
            line,
            text: text.to_owned(),
            columns: column(offset)..column(offset + length),
        }
    }

    /// Says that a slice of [`Self::text`] is malformed.
    pub fn error(&self, part: &str, message: impl Into<String>) -> Diagnostic {
        self.error_of_kind(ErrorKind::Malformed, part, message)
    }

    /// A function for `map_err` that gives an error the place of a slice of [`Self::text`].
    pub fn at(&self, part: &str) -> impl FnOnce(Diagnostic) -> Diagnostic {
        move |error| error.at(self.place(part))
    }

    pub fn error_of_kind(
        &self,
        kind: ErrorKind,
        part: &str,
        message: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::of_kind(kind, message).at(self.place(part))
    }

    /// The length of the comment that the unread text starts with, or 0.
    fn comment_length(&self, rest: &str) -> Result<usize, Diagnostic> {
        if rest.starts_with("//") || (rest.starts_with('#') && self.is_at_line_start()) {
            return Ok(rest.find('\n').unwrap_or(rest.len()));
        }
        bracketed_comment_length(rest).ok_or_else(|| {
            Diagnostic::malformed("this comment never ends").at(self.place_at(self.text.len(), 2))
        })
    }

    fn is_at_line_start(&self) -> bool {
        let last = self
            .text
            .bytes()
            .rfind(|byte| !matches!(byte, b' ' | b'\t'));
        last.is_none_or(|byte| byte == b'\n')
    }

    /// Notes the comment that comes next, if it is a `#line`.
    fn note_mark(&mut self, comment: &'t str) {
        if let Some(operands) = comment.strip_prefix("#line ")
            && let Some(operands) = operands.trim_end().strip_suffix('"')
            && let Some((number, path)) = operands.split_once(" \"")
            && let Ok(number) = number.parse::<u32>()
        {
            let own_line = self.lines.line_of(self.text.len()) + 1;
            self.marks.push(LineMark {
                next_line: own_line + 1,
                number: number as usize,
                path,
            });
        }
    }
}

/// As `str::lines`, but quicker, and any `\r` stays.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut ends = memchr::memchr_iter(b'\n', text.as_bytes());
    let mut start = 0;
    std::iter::from_fn(move || {
        if start >= text.len() {
            return None;
        }
        let end = ends.next().unwrap_or(text.len());
        let line = &text[start..end];
        start = end + 1;
        Some(line)
    })
}

/// As `str::trim`, but quicker on the spaces that a comment has left.
#[inline]
fn trimmed(mut line: &str) -> &str {
    while let Some(rest) = line.strip_prefix("    ") {
        line = rest;
    }
    match line.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => line,
        _ => line.trim(),
    }
}

/// The length of the `/* */` or `(* *)` that the text starts with. It is 0 if the text starts with
/// neither, and `None` if the comment never ends.
#[inline]
pub fn bracketed_comment_length(text: &str) -> Option<usize> {
    let (closing, inside) = match text.as_bytes() {
        [b'/', b'*', inside @ ..] => (b"*/", inside),
        [b'(', b'*', inside @ ..] => (b"*)", inside),
        _ => return Some(0),
    };
    // Every line of a listing has a short one, and `find` is slow to start.
    let length = inside.windows(2).position(|pair| pair == closing)?;
    Some(length + "/**/".len())
}
