//! Matches normalised text against one spelling, by backtracking over the ways that it can be read.
//!
//! What is left to match is a linked list on the stack, so each step carries its continuation.

use std::ops::Range;

use sassure_lang::ir::Term;
use sassure_lang::{FieldKind, Form, FormId, Radix, Syntax, Variant};

use crate::failure::{Failure, ParseError};
use crate::judge::Judge;
use crate::number::scan_integer;
use crate::operand::{Scanned, Scanner};
use crate::reading::{Assigned, Parsed, Reading};

/// Bounds the backtracking that a spec full of optional parts could cause.
const MAX_STEPS: usize = 100_000;

/// The first reading of the whole text that the judge accepts. `reading` is scratch space.
pub fn match_spelling(
    scanner: Scanner,
    judge: &Judge,
    reading: &mut Reading,
    failure: &mut Failure,
) -> Option<Parsed> {
    judge.preset(reading);
    let mut matcher = Matcher {
        id: judge.id,
        form: judge.form,
        scanner,
        judge,
        reading,
        failure,
        steps: 0,
        accepted: None,
    };
    let whole = Rest {
        syntax: &judge.spelling.syntax,
        then: None,
        must_pass: None,
    };
    matcher.advance(whole, 0);
    matcher.accepted
}

/// What is left to match.
#[derive(Clone, Copy)]
struct Rest<'r> {
    syntax: &'r [Syntax],
    then: Option<&'r Rest<'r>>,
    /// The match fails if it is still at this position when `syntax` ends.
    must_pass: Option<usize>,
}

impl<'r> Rest<'r> {
    /// `syntax`, and then all of this.
    fn after(&'r self, syntax: &'r [Syntax]) -> Rest<'r> {
        Rest {
            syntax,
            then: Some(self),
            must_pass: None,
        }
    }
}

/// Each method that takes a [`Rest`] matches all of it from `at`, and gives true once a reading of
/// the whole text has been accepted. It leaves `reading` as it found it.
struct Matcher<'m, 's, 'j> {
    id: FormId,
    form: &'j Form,
    scanner: Scanner<'s>,
    judge: &'m Judge<'j>,
    reading: &'m mut Reading,
    failure: &'m mut Failure,
    steps: usize,
    accepted: Option<Parsed>,
}

impl Matcher<'_, '_, '_> {
    fn advance(&mut self, mut rest: Rest, mut at: usize) -> bool {
        // A literal can be read in only one way, so it needs no call of its own.
        while let [Syntax::Literal(text), later @ ..] = rest.syntax {
            let Some(end) = self.literal(text, at) else {
                return false;
            };
            at = end;
            rest.syntax = later;
        }
        self.steps += 1;
        if self.steps >= MAX_STEPS {
            return false;
        }
        let Some((first, syntax)) = rest.syntax.split_first() else {
            return match rest.then {
                _ if rest.must_pass == Some(at) => false,
                Some(outer) => self.advance(*outer, at),
                None => self.finish(at),
            };
        };
        let rest = Rest { syntax, ..rest };
        match first {
            Syntax::Literal(_) => unreachable!("the literals in front have been read"),
            Syntax::Part(_, _, inner) => self.advance(rest.after(inner), at),
            Syntax::Field(field, radix) => self.field(*field, *radix, rest, at),
            Syntax::Derived(term) => self.derived(*term, rest, at),
            Syntax::Flag(field, inner) => self.flag(*field, inner, rest, at),
            Syntax::Optional(fields, inner) => {
                self.advance(rest.after(inner), at) || self.with_defaults(fields, rest, at)
            }
            Syntax::If(condition, then, otherwise) => {
                self.assuming(*condition, 1, rest.after(then), at)
                    || self.assuming(*condition, 0, rest.after(otherwise), at)
            }
        }
    }

    /// The syntax has ended, so the text must have too.
    fn finish(&mut self, at: usize) -> bool {
        if at < self.scanner.text.len() {
            let end = || "the end of the instruction".to_owned();
            self.failure.expect(at, self.id, end);
            return false;
        }
        match self.judge.judge(self.reading) {
            Ok(parsed) => {
                self.accepted = Some(parsed);
                true
            }
            Err(refusal) => {
                self.failure.refusal.get_or_insert(refusal);
                false
            }
        }
    }

    /// Where the literal ends, if it stands at `at`.
    #[inline]
    fn literal(&mut self, literal: &str, at: usize) -> Option<usize> {
        let end = self.scanner.literal(literal, at);
        if end.is_none() {
            self.failure.expect(at, self.id, || match literal.trim() {
                "" => "a space".to_owned(),
                shown => format!("`{shown}`"),
            });
        }
        end
    }

    fn field(&mut self, index: usize, radix: Radix, rest: Rest, at: usize) -> bool {
        let field = &self.form.fields[index];
        if let FieldKind::Enum(id) = field.kind {
            return self.variant(index, &self.scanner.isa[id].variants, rest, at);
        }
        let preset = self.reading.values[index];
        let Some(Scanned { value, end }) = self.scanner.operand(field, radix, preset, at) else {
            self.failure
                .expect(at, self.id, || self.scanner.describe(field));
            return false;
        };
        match value {
            Ok(value) => self.with_operand(index, value, at..end, rest),
            Err(_) if self.failure.is_muted => false,
            Err(why) => {
                let message = format!("`{}` {why}", &self.scanner.text[at..end]);
                self.failure
                    .reject(self.id, ParseError::new(at..end, message));
                false
            }
        }
    }

    /// Tries the field's default first, since several values may be spelled alike.
    fn variant(&mut self, field: usize, variants: &[Variant], rest: Rest, at: usize) -> bool {
        let default = self.form.fields[field].default;
        let first = variants.iter().filter(|variant| variant.value == default);
        let others = variants.iter().filter(|variant| variant.value != default);
        for variant in first.chain(others) {
            if let Some(end) = self.literal(&variant.spelling, at)
                && self.with_operand(field, Assigned::Value(variant.value), at..end, rest)
            {
                return true;
            }
        }
        false
    }

    fn derived(&mut self, term: Term, rest: Rest, at: usize) -> bool {
        let Some((number @ 0.., length)) = scan_integer(&self.scanner.text[at..]) else {
            self.failure.expect(at, self.id, || "a number".to_owned());
            return false;
        };
        self.assuming(term, number as u128, rest, at + length)
    }

    fn flag(&mut self, field: usize, spelling: &[Syntax], rest: Rest, at: usize) -> bool {
        // Most flags are not set, which the first character shows.
        if let [Syntax::Literal(first), ..] = spelling
            && self.literal(first, at).is_none()
        {
            return self.with(field, Assigned::Value(0), None, |this| {
                this.advance(rest, at)
            });
        }
        let mut if_set = rest.after(spelling);
        // A flag that prints as nothing can be set only by an annotation.
        if self.reading.values[field].is_none() {
            if_set.must_pass = Some(at);
        }
        self.with(field, Assigned::Value(1), None, |this| {
            this.advance(if_set, at)
        }) || self.with(field, Assigned::Value(0), None, |this| {
            this.advance(rest, at)
        })
    }

    /// Goes on with the claim that a term has this value, which the judge will check.
    fn assuming(&mut self, term: Term, value: u128, rest: Rest, at: usize) -> bool {
        self.reading.conditions.push((term, value));
        let matched = self.advance(rest, at);
        self.reading.conditions.pop();
        matched
    }

    fn with_defaults(&mut self, fields: &[usize], rest: Rest, at: usize) -> bool {
        let Some((&field, others)) = fields.split_first() else {
            return self.advance(rest, at);
        };
        let default = Assigned::Value(self.form.fields[field].default);
        self.with(field, default, None, |this| {
            this.with_defaults(others, rest, at)
        })
    }

    /// Goes on after `columns`, which give the field this value.
    fn with_operand(
        &mut self,
        field: usize,
        value: Assigned,
        columns: Range<usize>,
        rest: Rest,
    ) -> bool {
        let end = columns.end;
        self.with(field, value, Some(columns), |this| this.advance(rest, end))
    }

    /// Goes on with the field set, unless it already has another value.
    fn with(
        &mut self,
        field: usize,
        value: Assigned,
        columns: Option<Range<usize>>,
        go_on: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let old_value = self.reading.values[field];
        if old_value.is_some_and(|old| old != value) {
            if let Some(columns) = columns.filter(|_| !self.failure.is_muted) {
                let name = &self.form.fields[field].name;
                let message = format!("`{name}` is already given another value");
                self.failure
                    .reject(self.id, ParseError::new(columns, message));
            }
            return false;
        }
        let old_columns = self.reading.columns[field].take();
        self.reading.values[field] = Some(value);
        self.reading.columns[field] = columns;
        let matched = go_on(self);
        self.reading.values[field] = old_value;
        self.reading.columns[field] = old_columns;
        matched
    }
}
