//! What an expression evaluates to, and the conversions between those.

use super::evaluator::{Evaluated, Evaluator, Stop, fail};
use crate::ir::{FloatFormat, MAX_WIDTH, Space, Term, mask};
use crate::source::{Problem, Span};
use crate::{EnumId, FieldKind, FileId};

/// A field wider than this is not split into cases, unless it is an enum.
const MAX_SPLIT_WIDTH: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number that takes the width of whatever it meets.
    Int(i128),
    Bits(Term),
    /// Bits that compare and shift as two's complement.
    Signed(Term),
    Enum(EnumId, Term),
    /// Which register, as opposed to what it holds.
    Register(FileId, Term),
    /// An operand of several fields, where only its identity could be meant.
    Compound,
    /// One of two values that have no width yet.
    Either(Term, Box<Value>, Box<Value>),
    Format(FloatFormat),
    Space(Space),
    Nothing,
}

impl Evaluator<'_, '_> {
    pub fn describe(&self, value: &Value) -> String {
        match value {
            Value::Int(_) | Value::Either(..) => "a number with no width".to_owned(),
            Value::Bits(term) | Value::Signed(term) => type_name(self.terms.width(*term)),
            Value::Enum(id, _) => format!("a `{}`", self.globals.isa[*id].name),
            Value::Register(..) => "the name of a register".to_owned(),
            Value::Compound => "an operand of several fields".to_owned(),
            Value::Format(_) => "a float format".to_owned(),
            Value::Space(_) => "a memory space".to_owned(),
            Value::Nothing => "nothing".to_owned(),
        }
    }

    pub fn mismatch<T>(&self, wanted: &str, found: &Value, span: Span) -> Evaluated<T> {
        let problem = Problem::new(span, format!("expected {wanted}, found {}", self.describe(found)));
        Err(Stop::Problem(match found {
            Value::Int(_) | Value::Either(..) => problem.help("give it a width with zext(x, bits)"),
            Value::Bits(_) => {
                problem.help("cut with x[0..bits], or widen with zext(x, bits) or sext(x, bits)")
            }
            Value::Enum(..) | Value::Register(..) => problem.help("number(x) is its number"),
            _ => problem,
        }))
    }

    /// A value that has a width of its own.
    pub fn sized(&mut self, value: Value, span: Span) -> Evaluated<Term> {
        match value {
            Value::Bits(term) | Value::Signed(term) => Ok(term),
            other => self.mismatch("a value with a width", &other, span),
        }
    }

    pub fn coerce(&mut self, value: Value, width: u32, span: Span) -> Evaluated<Term> {
        match value {
            Value::Bits(term) | Value::Signed(term) if self.terms.width(term) == width => Ok(term),
            Value::Int(number) => {
                let fits =
                    if number < 0 { number >> (width - 1) == -1 } else { number as u128 <= mask(width) };
                if !fits {
                    return fail(span, format!("{number} does not fit in {}", type_name(width)));
                }
                Ok(self.terms.constant(number as u128, width))
            }
            Value::Either(condition, a, b) => {
                let (a, b) = (self.coerce(*a, width, span)?, self.coerce(*b, width, span)?);
                Ok(self.terms.select(condition, a, b))
            }
            other => self.mismatch(&type_name(width), &other, span),
        }
    }

    /// Like `coerce`, but a narrower value is extended with zeros.
    pub fn widen(&mut self, value: Value, width: u32, span: Span) -> Evaluated<Term> {
        match value {
            Value::Bits(term) if self.terms.width(term) < width => Ok(self.terms.resize(term, width)),
            other => self.coerce(other, width, span),
        }
    }

    /// The value of a branch on `condition`.
    pub fn merge(&mut self, condition: Term, a: Value, b: Value, span: Span) -> Evaluated<Value> {
        use Value::*;
        self.spend(span)?;
        Ok(match (a, b) {
            (Nothing, Nothing) => Nothing,
            (Int(a), Int(b)) if a == b => Int(a),
            (Enum(id, a), Enum(other, b)) if id == other => Enum(id, self.terms.select(condition, a, b)),
            (Signed(a), Signed(b)) if self.terms.width(a) == self.terms.width(b) => {
                Signed(self.terms.select(condition, a, b))
            }
            (Bits(a), Bits(b)) if self.terms.width(a) != self.terms.width(b) => {
                let (a, b) = (type_name(self.terms.width(a)), type_name(self.terms.width(b)));
                let problem = Problem::new(span, format!("one branch gives {a} and another {b}"));
                return Err(self.split_on(condition).unwrap_or(Stop::Problem(problem)));
            }
            (a @ Bits(sized), b @ (Bits(_) | Int(_) | Either(..)))
            | (a @ (Int(_) | Either(..)), b @ Bits(sized)) => {
                let width = self.terms.width(sized);
                let (a, b) = (self.coerce(a, width, span)?, self.coerce(b, width, span)?);
                Bits(self.terms.select(condition, a, b))
            }
            (
                a @ (Int(_) | Either(..) | Format(_) | Space(_)),
                b @ (Int(_) | Either(..) | Format(_) | Space(_)),
            ) => Either(condition, Box::new(a), Box::new(b)),
            (a, b) => {
                return fail(
                    span,
                    format!("one branch gives {} and another {}", self.describe(&a), self.describe(&b)),
                );
            }
        })
    }

    /// A value that must be known now. If fields decide it, the behaviour is split into cases on them.
    pub fn settle(&mut self, value: Value, span: Span) -> Evaluated<Value> {
        let open = match value {
            Value::Bits(term) => match self.terms.as_constant(term).and_then(|n| i128::try_from(n).ok()) {
                Some(number) => return Ok(Value::Int(number)),
                None => term,
            },
            Value::Either(condition, ..) => condition,
            known => return Ok(known),
        };
        Err(self.split_on(open).unwrap_or_else(|| {
            let problem = Problem::new(span, "this must be known before the instruction runs");
            Stop::Problem(
                problem.help("it may depend on flags and enums, but not on registers or immediates"),
            )
        }))
    }

    pub fn settle_number(&mut self, value: Value, span: Span) -> Evaluated<i128> {
        match self.settle(value, span)? {
            Value::Int(number) => Ok(number),
            other => self.mismatch("a number", &other, span),
        }
    }

    pub fn settle_width(&mut self, value: Value, span: Span) -> Evaluated<u32> {
        match self.settle_number(value, span)? {
            width if (1..=MAX_WIDTH.into()).contains(&width) => Ok(width as u32),
            width => fail(span, format!("a value has from 1 to {MAX_WIDTH} bits, not {width}")),
        }
    }

    fn split_on(&self, term: Term) -> Option<Stop> {
        let fields = self.terms.variables(term).filter(|_| self.may_split)?;
        let is_small = |&field: &usize| {
            let field = &self.shape.fields[field];
            matches!(field.kind, FieldKind::Enum(_)) || field.width <= MAX_SPLIT_WIDTH
        };
        fields.first().copied().filter(|_| fields.iter().all(is_small)).map(Stop::Split)
    }
}

fn type_name(width: u32) -> String {
    if width == 1 { "a bool".to_owned() } else { format!("a u{width}") }
}
