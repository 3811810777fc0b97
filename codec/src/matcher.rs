//! Matches normalised text against one spelling, trying each way that it can be read.

use std::ops::Range;

use sassure_lang::ir::{FloatFormat, Term, mask};
use sassure_lang::{Field, FieldKind, FileId, Form, FormId, Isa, Radix, Syntax};

use crate::failure::{Failure, ParseError};
use crate::number::{float_text, is_nan, scan_exact_float, scan_float, scan_integer, write_integer};
use crate::parse::{Symbol, Symbols};
use crate::print::is_word_char;

/// Bounds the backtracking that a spec full of optional parts could cause.
const MAX_STEPS: usize = 100_000;

/// One reading of the text so far.
#[derive(Default)]
pub struct Reading {
    pub values: Vec<Option<Assigned>>,
    pub columns: Vec<Option<Range<usize>>>,
    /// The `if`s and derived numbers of the syntax, and the value that the text gives each.
    pub conditions: Vec<(Term, u128)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Assigned {
    Value(u64),
    Parameter(usize),
}

/// What is left to match.
#[derive(Clone, Copy)]
struct Rest<'r> {
    syntax: &'r [Syntax],
    then: Option<&'r Rest<'r>>,
    /// The match fails if it is still at this position when `syntax` ends.
    must_pass: Option<usize>,
}

pub struct Matcher<'a> {
    pub isa: &'a Isa,
    pub id: FormId,
    pub form: &'a Form,
    pub text: &'a str,
    pub offset: u64,
    pub symbols: Symbols<'a>,
    pub reading: &'a mut Reading,
    pub failure: &'a mut Failure,
    /// Judges a reading of the whole text.
    pub accept: &'a mut dyn FnMut(&Reading) -> Result<(), ParseError>,
    pub steps: usize,
}

impl Matcher<'_> {
    pub fn matches(&mut self, syntax: &[Syntax]) -> bool {
        self.advance(Rest { syntax, then: None, must_pass: None }, 0)
    }

    fn advance(&mut self, rest: Rest, at: usize) -> bool {
        self.steps += 1;
        let Some((first, syntax)) = rest.syntax.split_first().filter(|_| self.steps < MAX_STEPS) else {
            return self.steps < MAX_STEPS && rest.must_pass != Some(at) && self.resume(rest.then, at);
        };
        let rest = Rest { syntax, ..rest };
        let inside = |syntax| Rest { syntax, then: Some(&rest), must_pass: None };
        match first {
            Syntax::Literal(text) => self.literal(text, at).is_some_and(|end| self.advance(rest, end)),
            Syntax::Part(_, _, inner) => self.advance(inside(inner), at),
            Syntax::Field(field, radix) => self.field(*field, *radix, rest, at),
            Syntax::Derived(term) => {
                let Some((number @ 0.., length)) = scan_integer(&self.text[at..]) else {
                    self.failure.expect(at, self.id, || "a number".to_owned());
                    return false;
                };
                self.reading.conditions.push((*term, number as u128));
                let matched = self.advance(rest, at + length);
                self.reading.conditions.pop();
                matched
            }
            Syntax::Flag(field, inner) => {
                // A flag that prints as nothing can be set only by an annotation.
                let must_pass = self.reading.values[*field].is_none().then_some(at);
                self.with(*field, Assigned::Value(1), None, |this| {
                    this.advance(Rest { must_pass, ..inside(inner) }, at)
                }) || self.with(*field, Assigned::Value(0), None, |this| this.advance(rest, at))
            }
            Syntax::Optional(fields, inner) => {
                self.advance(inside(inner), at) || self.with_defaults(fields, rest, at)
            }
            Syntax::If(condition, then, otherwise) => {
                [(true, then), (false, otherwise)].into_iter().any(|(taken, branch)| {
                    self.reading.conditions.push((*condition, taken.into()));
                    let matched = self.advance(inside(branch), at);
                    self.reading.conditions.pop();
                    matched
                })
            }
        }
    }

    fn resume(&mut self, then: Option<&Rest>, at: usize) -> bool {
        if let Some(rest) = then {
            return self.advance(*rest, at);
        }
        if at < self.text.len() {
            self.failure.expect(at, self.id, || "the end of the instruction".to_owned());
            return false;
        }
        (self.accept)(self.reading).map_err(|refusal| self.failure.refusal.get_or_insert(refusal)).is_ok()
    }

    /// Goes on with the field set, unless it already has another value.
    fn with(
        &mut self,
        field: usize,
        value: Assigned,
        columns: Option<Range<usize>>,
        go: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let before = (self.reading.values[field], self.reading.columns[field].clone());
        if before.0.is_some_and(|known| known != value) {
            if let Some(columns) = columns {
                let message = format!("`{}` is already given another value", self.form.fields[field].name);
                self.failure.reject(self.id, ParseError::new(columns, message));
            }
            return false;
        }
        (self.reading.values[field], self.reading.columns[field]) = (Some(value), columns);
        let matched = go(self);
        (self.reading.values[field], self.reading.columns[field]) = before;
        matched
    }

    fn with_defaults(&mut self, fields: &[usize], rest: Rest, at: usize) -> bool {
        let Some((&field, others)) = fields.split_first() else { return self.advance(rest, at) };
        self.with(field, Assigned::Value(self.form.fields[field].default), None, |this| {
            this.with_defaults(others, rest, at)
        })
    }

    fn literal(&mut self, literal: &str, at: usize) -> Option<usize> {
        let end = self.find_literal(literal, at);
        if end.is_none() {
            let shown = literal.trim();
            self.failure.expect(at, self.id, || {
                if shown.is_empty() { "a space".to_owned() } else { format!("`{shown}`") }
            });
        }
        end
    }

    fn find_literal(&self, literal: &str, mut at: usize) -> Option<usize> {
        for wanted in literal.chars() {
            let found = self.text[at..].chars().next();
            match found {
                Some(found) if found.eq_ignore_ascii_case(&wanted) => at += found.len_utf8(),
                _ if wanted == ' '
                    && !(found.is_some_and(is_word_char) && self.text[..at].ends_with(is_word_char)) => {}
                _ => return None,
            }
        }
        Some(at)
    }

    fn field(&mut self, index: usize, radix: Radix, rest: Rest, at: usize) -> bool {
        let field = &self.form.fields[index];
        let go = |this: &mut Self, value, end| {
            this.with(index, value, Some(at..end), |this| this.advance(rest, end))
        };
        if let FieldKind::Enum(id) = field.kind {
            let (variants, is_default) = (&self.isa[id].variants, |value: u64| value == field.default);
            let ordered = variants
                .iter()
                .filter(|v| is_default(v.value))
                .chain(variants.iter().filter(|v| !is_default(v.value)));
            return ordered.into_iter().any(|variant| {
                self.literal(&variant.spelling, at)
                    .is_some_and(|end| go(self, Assigned::Value(variant.value), end))
            });
        }
        let scanned = match (self.symbol(field, at), field.kind) {
            (Some((Symbol::Parameter(parameter, _), end)), _) => {
                return go(self, Assigned::Parameter(parameter), end);
            }
            (Some((Symbol::Offset(offset), end)), _) => {
                Some((self.integer(field, radix, offset.into()), end))
            }
            (None, FieldKind::Register(file)) => self.register(file, at),
            (None, FieldKind::Float(format)) => self.float(index, format, at),
            // With no encoding, a whole word of any type may be given as a float.
            (None, FieldKind::Signed)
                if !self.isa.is_encoded()
                    && let Some((bits, length)) = scan_exact_float(field.width, &self.text[at..]) =>
            {
                Some((Ok(bits), at + length))
            }
            (None, _) => scan_integer(&self.text[at..])
                .map(|(value, length)| (self.integer(field, radix, value), at + length)),
        };
        match scanned {
            Some((Ok(value), end)) => return go(self, Assigned::Value(value), end),
            Some((Err(why), end)) => {
                self.failure
                    .reject(self.id, ParseError::new(at..end, format!("`{}` {why}", &self.text[at..end])));
            }
            None => self.failure.expect(at, self.id, || match field.kind {
                FieldKind::Register(file) => {
                    format!("a register such as {}", self.isa[file].register_name(1))
                }
                FieldKind::Float(_) => "a decimal number".to_owned(),
                FieldKind::Relative | FieldKind::Absolute => {
                    "an offset or a label that is defined".to_owned()
                }
                _ => "a number".to_owned(),
            }),
        }
        false
    }

    /// A label or a theorem's parameter, if one that suits the field stands here.
    fn symbol(&self, field: &Field, at: usize) -> Option<(Symbol<'_>, usize)> {
        let rest = &self.text[at..];
        let end_of = |allowed: fn(char) -> bool| rest.find(|c| !allowed(c)).unwrap_or(rest.len());
        let quoted = rest
            .strip_prefix("`(")
            .and_then(|inner| inner.split_once(')'))
            .map(|(name, _)| (name, name.len() + 3));
        let bare = [end_of(|c| is_word_char(c) || c == '.' || c == '$'), end_of(is_word_char)]
            .map(|end| (&rest[..end], end));
        let is_integer = |kind| matches!(kind, FieldKind::Unsigned | FieldKind::Signed);
        let suits = |symbol: &Symbol| match symbol {
            Symbol::Offset(_) => {
                is_integer(field.kind) || matches!(field.kind, FieldKind::Relative | FieldKind::Absolute)
            }
            Symbol::Parameter(_, parameter) if parameter.kind == field.kind => parameter.width <= field.width,
            Symbol::Parameter(_, parameter) if is_integer(parameter.kind) && is_integer(field.kind) => {
                parameter.width < field.width && parameter.kind == FieldKind::Unsigned
                    || is_whole_word(parameter, field)
            }
            Symbol::Parameter(..) => false,
        };
        quoted
            .into_iter()
            .chain(bare)
            .find_map(|(name, length)| Some(((self.symbols)(name).filter(suits)?, at + length)))
    }

    fn register(&self, file: FileId, at: usize) -> Option<(Result<u64, String>, usize)> {
        let file = &self.isa[file];
        if let Some(wired) = &file.wired
            && let Some(end) = self.find_literal(&wired.name, at)
        {
            return Some((Ok(wired.number), end));
        }
        let start = self.find_literal(file.prefix.as_deref()?, at)?;
        let end = start + self.text[start..].bytes().take_while(u8::is_ascii_digit).count();
        let number = (end > start).then(|| self.text[start..end].parse().unwrap_or(u64::MAX))?;
        let top = mask(file.number_width) as u64;
        let last = top - u64::from(file.wired_value(top).is_some());
        let range = || {
            format!(
                "is not a register; they run from {} to {}",
                file.register_name(0),
                file.register_name(last)
            )
        };
        Some(((number <= last).then_some(number).ok_or_else(range), end))
    }

    fn float(&self, index: usize, format: FloatFormat, at: usize) -> Option<(Result<u64, String>, usize)> {
        let (bits, length) = scan_float(format, &self.text[at..])?;
        let dropped = mask(self.form.fields[index].shift) as u64;
        let value = match (bits, self.reading.values[index]) {
            (None, _) => Err(format!("is too large for an {}", format.name())),
            // An annotation gives a NaN its payload.
            (Some(bits), Some(Assigned::Value(exact)))
                if is_nan(format, bits) && float_text(format, bits) == float_text(format, exact) =>
            {
                Ok(exact)
            }
            (Some(bits), _) if bits & dropped != 0 => {
                let (below, above) =
                    (float_text(format, bits & !dropped), float_text(format, (bits | dropped) + 1));
                Err(format!("needs more bits than this form has; it lies between {below} and {above}"))
            }
            (Some(bits), _) => Ok(bits),
        };
        Some((value, at + length))
    }

    fn integer(&self, field: &Field, radix: Radix, written: i128) -> Result<u64, String> {
        let origin =
            if field.kind == FieldKind::Relative { i128::from(self.offset + self.form.stride()) } else { 0 };
        let (value, half) = (written.saturating_sub(origin), 1i128 << (field.width - 1));
        let range = match field.kind {
            FieldKind::Relative => -half..half,
            _ if is_whole_word(field, field) => -half..2 * half,
            FieldKind::Signed if radix != Radix::Unsigned => -half..half,
            _ => 0..2 * half,
        };
        let step = 1i128 << field.shift;
        if !range.contains(&value) {
            let mut why = "does not fit; this operand runs from ".to_owned();
            write_integer(&mut why, range.start + origin, false);
            why.push_str(" to ");
            write_integer(&mut why, range.end - step + origin, false);
            return Err(why);
        }
        if value % step != 0 {
            return Err(format!("is not a multiple of {step}"));
        }
        Ok((value as u128 & mask(field.width)) as u64)
    }
}

/// In a whole 32- or 64-bit operand, a number means the same with either sign.
fn is_whole_word(a: &Field, b: &Field) -> bool {
    a.width == b.width && matches!(a.width, 32 | 64)
}
