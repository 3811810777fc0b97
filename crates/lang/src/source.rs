//! The text of the `.isa` files: spans in it, mistakes at those spans, and doc comments.

use crate::diagnostic::{Diagnostic, ErrorKind, Place};
use crate::line_index::LineIndex;

/// The result of a step that may find a mistake in a spec.
pub type Checked<T> = Result<T, Problem>;

/// A range of bytes in one of the [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span {
            end: last.end,
            ..self
        }
    }

    /// True if all of `inner` lies in this span.
    pub fn holds(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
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
        Problem {
            message: message.into(),
            spans: vec![(span, String::new())],
            help: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.suggest(Some(help.into()))
    }

    /// Replaces the help, if there is a new one.
    pub fn suggest(mut self, help: Option<String>) -> Self {
        self.help = help.or(self.help);
        self
    }

    /// Adds another place that has a part in the mistake.
    pub fn also(mut self, span: Span, label: impl Into<String>) -> Self {
        self.spans.push((span, label.into()));
        self
    }

    /// Adds the call that led here, unless a nearer one is already named.
    pub fn called_from(self, span: Span) -> Self {
        if self.spans.len() == 1 {
            self.also(span, "in this call")
        } else {
            self
        }
    }
}

/// Every file that has been read: the library's first, and then the request's.
#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    library_files: usize,
}

impl Sources {
    /// Adds a file, and gives its number.
    pub fn add(&mut self, path: String, text: String) -> usize {
        let lines = LineIndex::new(&text);
        self.files.push(File { path, text, lines });
        self.files.len() - 1
    }

    /// Notes that the files so far are the library's.
    pub fn end_library(&mut self) {
        self.library_files = self.files.len();
    }

    /// True if the span is in a file of the request, and not of the library.
    pub fn is_requested(&self, span: Span) -> bool {
        span.file >= self.library_files
    }

    /// The numbers of the request's files.
    pub fn requested_files(&self) -> std::ops::Range<usize> {
        self.library_files..self.files.len()
    }

    pub fn path(&self, file: usize) -> &str {
        &self.files[file].path
    }

    /// The offset of this byte of this line, which counts from 1, if a character starts there.
    pub fn offset(&self, file: usize, line: usize, column: usize) -> Option<usize> {
        let mut lines = self.whole(file).split_inclusive('\n');
        let start: usize = lines
            .by_ref()
            .take(line.checked_sub(1)?)
            .map(str::len)
            .sum();
        lines
            .next()?
            .is_char_boundary(column)
            .then(|| start + column)
    }

    pub fn whole(&self, file: usize) -> &str {
        &self.files[file].text
    }

    pub fn text(&self, span: Span) -> &str {
        &self.whole(span.file)[span.start..span.end]
    }

    /// The part of the span that is on its first line.
    pub fn place(&self, span: Span) -> Place {
        let file = &self.files[span.file];
        let line = file.lines.line_of(span.start);
        let text = file.line(line);
        let line_start = file.lines.range(line).start;
        let column = |offset: usize| (offset - line_start).min(text.len());
        Place {
            path: file.path.clone(),
            line: line + 1,
            text: text.to_owned(),
            columns: column(span.start)..column(span.end),
        }
    }

    pub fn locate(&self, problem: Problem) -> Diagnostic {
        let spans = problem.spans.into_iter();
        Diagnostic {
            kind: ErrorKind::Spec,
            message: problem.message,
            places: spans
                .map(|(span, label)| (self.place(span), label))
                .collect(),
            help: problem.help,
        }
    }

    /// The `///` lines above the declaration at `span`, and any `///` that ends its first line.
    pub fn prose(&self, span: Span) -> String {
        let file = &self.files[span.file];
        let line = file.lines.line_of(span.start);
        let column = span.start - file.lines.range(line).start;
        let (before, after) = file.line(line).split_at(column);
        let mut comments = Vec::new();
        // The lines above belong to whatever starts this line.
        if before.trim().is_empty() {
            let above = (0..line).rev().map(|index| file.line(index).trim_start());
            comments.extend(above.map_while(|text| text.strip_prefix("///")));
            comments.reverse();
        }
        if let Some((_, trailing)) = after.split_once("///") {
            comments.push(trailing);
        }
        let lines: Vec<&str> = comments
            .iter()
            .map(|text| text.strip_prefix(' ').unwrap_or(text).trim_end())
            .collect();
        lines.join("\n")
    }
}

struct File {
    path: String,
    text: String,
    lines: LineIndex,
}

impl File {
    fn line(&self, index: usize) -> &str {
        let line = &self.text[self.lines.range(index)];
        line.strip_suffix('\r').unwrap_or(line)
    }
}
