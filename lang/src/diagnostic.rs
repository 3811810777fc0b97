//! Errors as values, and the one place that renders them.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// A stretch of one line of a file. It holds the line, so that it can be shown without the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    /// Counts from 1.
    pub line: usize,
    pub text: String,
    /// Byte offsets into `text`.
    pub columns: Range<usize>,
}

impl Place {
    pub fn excerpt(&self) -> &str {
        self.text.get(self.columns.clone()).unwrap_or_default()
    }

    /// The part of this place at `inner`, counted from its start.
    pub fn narrow(&self, inner: Range<usize>) -> Place {
        let clamp = |offset: usize| self.text.floor_char_boundary(self.columns.start + offset);
        Place { columns: clamp(inner.start)..clamp(inner.end), ..self.clone() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// What is wrong, where, and what would work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// The first is the culprit; the others are parties to a conflict. Each has a label.
    pub places: Vec<(Place, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic { message: message.into(), places: Vec::new(), help: None }
    }

    pub fn at(mut self, place: Place) -> Self {
        self.places.push((place, String::new()));
        self
    }

    pub fn help(mut self, help: impl Into<Option<String>>) -> Self {
        self.help = help.into();
        self
    }

    pub fn render(&self, colour: bool) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        for (index, (place, label)) in self.places.iter().enumerate() {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let mark = kind.span(place.columns.clone()).label((!label.is_empty()).then_some(label.as_str()));
            group = group.element(
                Snippet::source(&place.text).path(&place.path).line_start(place.line).annotation(mark),
            );
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// Every error that one run found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    const MOST_SHOWN: usize = 20;

    /// A mistake in a shared definition is met once for each of its users, and reported once.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if !self.0.iter().take(Self::MOST_SHOWN).any(|known| *known == diagnostic) {
            self.0.push(diagnostic);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn render(&self, colour: bool) -> String {
        let mut parts: Vec<String> = self.0.iter().take(Self::MOST_SHOWN).map(|d| d.render(colour)).collect();
        if self.0.len() > Self::MOST_SHOWN {
            parts.push(format!("and {} more errors", self.0.len() - Self::MOST_SHOWN));
        }
        parts.join("\n\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostics {}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).flat_map(char::to_lowercase).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= typed.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| candidate)
}

pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, candidates).map(|name| format!("did you mean `{name}`?"))
}
