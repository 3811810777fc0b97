//! Of all the ways in which a text failed to match, the one worth telling.

use std::ops::Range;

use sassure_lang::{Diagnostic, FormId, Place};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub columns: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl ParseError {
    pub(crate) fn new(columns: Range<usize>, message: impl Into<String>) -> Self {
        ParseError { columns, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        ParseError { help: Some(help.into()), ..self }
    }

    /// The error, for a text that stands at `place`.
    pub fn at(self, place: &Place) -> Diagnostic {
        Diagnostic::new(self.message).at(place.narrow(self.columns)).help(self.help)
    }
}

/// Positions here are in the normalised text.
#[derive(Default)]
pub struct Failure {
    /// Nothing is noted. Nearly every line parses, and noting costs more than matching.
    pub is_muted: bool,
    /// How far the best attempts got.
    pub reached: usize,
    pub expected: Vec<String>,
    pub forms: Vec<FormId>,
    /// A bad value that ends at `reached`.
    pub bad_value: Option<ParseError>,
    /// Why a text that matched whole was refused, with columns in the line as typed.
    pub refusal: Option<ParseError>,
}

impl Failure {
    fn reach(&mut self, position: usize, form: FormId) -> bool {
        if self.is_muted {
            return false;
        }
        if position > self.reached {
            *self = Failure { reached: position, refusal: self.refusal.take(), ..Failure::default() };
        }
        if position == self.reached && !self.forms.contains(&form) {
            self.forms.push(form);
        }
        position == self.reached
    }

    pub fn expect(&mut self, position: usize, form: FormId, what: impl FnOnce() -> String) {
        if self.reach(position, form) {
            let what = what();
            self.expected.extend((!self.expected.contains(&what)).then_some(what));
        }
    }

    pub fn reject(&mut self, form: FormId, error: ParseError) {
        if self.reach(error.columns.end, form) {
            self.bad_value.get_or_insert(error);
        }
    }
}
