//! Errors in assembly text. Of all the readings that fail, the one that got furthest is reported.

use std::ops::Range;

use sassure_lang::{Diagnostic, FormId, Place};

/// Why a line is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The bytes of the line that are to blame.
    pub columns: Range<usize>,
    pub message: String,
    pub help: Option<String>,
    /// True if the line has the shape of a form, and breaks one of its rules.
    pub is_refusal: bool,
}

impl ParseError {
    pub(crate) fn new(columns: Range<usize>, message: impl Into<String>) -> Self {
        ParseError {
            columns,
            message: message.into(),
            help: None,
            is_refusal: false,
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        ParseError {
            help: Some(help.into()),
            ..self
        }
    }

    /// The error, for a text that stands at `place`.
    pub fn at(self, place: &Place) -> Diagnostic {
        Diagnostic::malformed(self.message)
            .at(place.narrow(self.columns))
            .help(self.help)
    }
}

/// What the readings that got furthest ran into. Positions here are in the normalised text.
#[derive(Default)]
pub struct Failure {
    /// True if nothing is noted. Nearly every line parses, and noting costs more than matching.
    pub is_muted: bool,
    /// How far the best attempts got.
    pub reached: usize,
    /// What they would have taken there.
    pub expected: Vec<String>,
    /// The forms that they were reading.
    pub forms: Vec<FormId>,
    /// A bad value that ends at `reached`.
    pub bad_value: Option<ParseError>,
    /// Why a text that matched whole was refused, with columns in the line as typed.
    pub refusal: Option<ParseError>,
}

impl Failure {
    pub fn muted() -> Failure {
        Failure {
            is_muted: true,
            ..Failure::default()
        }
    }

    /// Notes that a reading of `form` wanted something else at `position`.
    #[inline]
    pub fn expect(&mut self, position: usize, form: FormId, describe: impl FnOnce() -> String) {
        if !self.is_muted && self.reach(position, form) {
            let what = describe();
            if !self.expected.contains(&what) {
                self.expected.push(what);
            }
        }
    }

    /// Notes that a reading of `form` met a value of the right kind that it cannot take.
    pub fn reject(&mut self, form: FormId, error: ParseError) {
        if self.reach(error.columns.end, form) {
            self.bad_value.get_or_insert(error);
        }
    }

    /// Notes how far a reading got. Gives true if no other has got further.
    fn reach(&mut self, position: usize, form: FormId) -> bool {
        if self.is_muted || position < self.reached {
            return false;
        }
        if position > self.reached {
            self.reached = position;
            self.expected.clear();
            self.forms.clear();
            self.bad_value = None;
        }
        if !self.forms.contains(&form) {
            self.forms.push(form);
        }
        true
    }
}
