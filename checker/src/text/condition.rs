//! The condition under which two instructions print the same text, by a memoised walk over the
//! product of their automata.

use rustc_hash::FxHashMap;
use sassure_codec::shows_quietness;
use sassure_lang::ir::{BinaryOp, Builder, FloatFormat, Term, UnaryOp, mask};
use sassure_lang::{FieldKind, Isa};

use super::automaton::{Automaton, Char, FloatClass, Integer, Number, REACH_WIDTH, Test, Value};
use super::product::{Move, Pair, for_each_move};
use crate::symbolic::Symbolic;

/// The width of a digit's value.
const DIGIT_WIDTH: u32 = 4;

/// A term that is set wherever both instructions print the same at this offset. Only with floats
/// can it be set elsewhere too.
pub fn same_text(
    terms: &mut Builder,
    automata: [&Automaton; 2],
    sides: &[Symbolic; 2],
    offset: Term,
) -> Term {
    let mut product = Product {
        terms,
        automata,
        sides,
        offset,
        known: FxHashMap::default(),
    };
    product.same(Pair::start(automata))
}

/// The float, but of a NaN only what its text shows: the sign, and perhaps whether it is quiet.
pub fn without_payload(terms: &mut Builder, isa: &Isa, float: Term, format: FloatFormat) -> Term {
    let magnitude = terms.slice(float, 0, format.width() - 1);
    let infinity = terms.constant(format.infinity().into(), format.width() - 1);
    let is_nan = terms.binary(BinaryOp::Less, infinity, magnitude);
    let shown = if shows_quietness(isa, format) {
        1 << (format.fraction_bits() - 1)
    } else {
        0
    };
    let unshown = format.canonical_nan() & !shown;
    let filled = terms.binary_constant(BinaryOp::Or, float, unshown.into());
    terms.select(is_nan, filled, float)
}

struct Product<'a> {
    terms: &'a mut Builder,
    automata: [&'a Automaton; 2],
    sides: &'a [Symbolic<'a>; 2],
    offset: Term,
    known: FxHashMap<Pair, Term>,
}

impl Product<'_> {
    /// The condition that both sides print the same from here on.
    fn same(&mut self, pair: Pair) -> Term {
        if let Some(&known) = self.known.get(&pair) {
            return known;
        }
        let mut any = self.terms.boolean(pair.is_end());
        for_each_move(self.automata, pair, |step, next| {
            let rest = self.same(next);
            if self.terms.as_constant(rest) != Some(0) {
                let first = self.allows(step);
                let way = self.terms.and(first, rest);
                any = self.terms.or(any, way);
            }
        });
        self.known.insert(pair, any);
        any
    }

    /// The condition that the two instructions make this move.
    fn allows(&mut self, step: Move) -> Term {
        match step {
            Move::Choice(side, way) => {
                let outcome = self.test(side, &way.test);
                self.terms.equals(outcome, way.outcome.into())
            }
            Move::Chars(a, b) => self.equal_chars(a, b),
            Move::Numbers(a, b) => self.equal_numbers(a, b),
            Move::Free => self.terms.boolean(true),
        }
    }

    fn test(&mut self, side: usize, test: &Test) -> Term {
        match *test {
            Test::Always => self.terms.boolean(true),
            Test::Spelled(spelling) => self.sides[side].is_spelled(self.terms, spelling),
            Test::Holds(term) => self.sides[side].term(term),
            Test::HasValues(ref pins) => self.sides[side].has_values(self.terms, pins),
            Test::IsNegative(field) => {
                let number = self.signed(side, field);
                let width = self.terms.width(number);
                self.terms.slice(number, width - 1, 1)
            }
            Test::HasDigits(integer, count) => {
                let fits = self.fits(side, integer, count);
                if count == 1 {
                    return fits;
                }
                let fits_fewer = self.fits(side, integer, count - 1);
                let needs_all = self.terms.not(fits_fewer);
                self.terms.and(fits, needs_all)
            }
            Test::IsFloat(field, format, class) => {
                self.is_float(self.sides[side].fields[field], format, class)
            }
        }
    }

    fn is_float(&mut self, float: Term, format: FloatFormat, class: FloatClass) -> Term {
        let terms = &mut *self.terms;
        let magnitude = terms.slice(float, 0, format.width() - 1);
        let infinity = terms.constant(format.infinity().into(), format.width() - 1);
        let is_nan = terms.binary(BinaryOp::Less, infinity, magnitude);
        let looks_quiet = if shows_quietness(self.sides[0].isa, format) {
            terms.slice(float, format.fraction_bits() - 1, 1)
        } else {
            terms.boolean(true)
        };
        match class {
            FloatClass::Finite => terms.binary(BinaryOp::Less, magnitude, infinity),
            FloatClass::Infinite => terms.equal(magnitude, infinity),
            FloatClass::Quiet => terms.and(is_nan, looks_quiet),
            FloatClass::Signalling => {
                let signals = terms.not(looks_quiet);
                terms.and(is_nan, signals)
            }
        }
    }

    /// The number that a signed field prints. For a relative one, that is the offset that it
    /// reaches.
    fn signed(&mut self, side: usize, field: usize) -> Term {
        let side = &self.sides[side];
        let model = &side.form.fields[field];
        if model.kind != FieldKind::Relative {
            return side.fields[field];
        }
        let distance = self.terms.resize_signed(side.fields[field], REACH_WIDTH);
        let offset = self.terms.resize(self.offset, REACH_WIDTH);
        let origin =
            self.terms
                .binary_constant(BinaryOp::Add, offset, side.form.origin(model, 0).into());
        self.terms.binary(BinaryOp::Add, origin, distance)
    }

    /// The number without its sign, at its own width.
    fn value(&mut self, side: usize, value: Value) -> Term {
        match value {
            Value::Bits(field) => self.sides[side].fields[field],
            Value::Derived(term) => self.sides[side].term(term),
            Value::Magnitude(field) => {
                let number = self.signed(side, field);
                let is_negative = self.test(side, &Test::IsNegative(field));
                let negated = self.terms.unary(UnaryOp::Negate, number);
                self.terms.select(is_negative, negated, number)
            }
        }
    }

    /// The condition that it has at most this many digits.
    fn fits(&mut self, side: usize, integer: Integer, count: u32) -> Term {
        let value = self.value(side, integer.value);
        let width = self.terms.width(value);
        let bound = u128::from(integer.radix).pow(count);
        if bound > mask(width) {
            return self.terms.boolean(true);
        }
        let bound = self.terms.constant(bound, width);
        self.terms.binary(BinaryOp::Less, value, bound)
    }

    /// The character's value, if that is known and it is a digit.
    fn digit(&mut self, side: usize, char: Char) -> Option<Term> {
        let (integer, place) = match char {
            Char::Literal(letter) => {
                let value = letter.to_digit(16)?;
                return Some(self.terms.constant(value.into(), DIGIT_WIDTH));
            }
            Char::AnyDigit => return None,
            Char::Digit(integer, place) => (integer, place),
        };
        let value = self.value(side, integer.value);
        let width = self.terms.width(value).next_multiple_of(DIGIT_WIDTH);
        let value = self.terms.resize(value, width);
        if integer.radix == 16 {
            return Some(self.terms.slice(value, DIGIT_WIDTH * place, DIGIT_WIDTH));
        }
        let above = self
            .terms
            .binary_constant(BinaryOp::Divide, value, 10u128.pow(place));
        let digit = self.terms.binary_constant(BinaryOp::Remainder, above, 10);
        Some(self.terms.resize(digit, DIGIT_WIDTH))
    }

    fn equal_chars(&mut self, a: Char, b: Char) -> Term {
        match (self.digit(0, a), self.digit(1, b)) {
            (Some(a), Some(b)) => self.terms.equal(a, b),
            // Equal literals, or a float's digit.
            _ => self.terms.boolean(true),
        }
    }

    fn equal_numbers(&mut self, a: Number, b: Number) -> Term {
        let pair = match (a, b) {
            (Number::Integer(a), Number::Integer(b)) => {
                [self.value(0, a.value), self.value(1, b.value)]
            }
            (Number::Float(a, format), Number::Float(b, other)) if format == other => {
                let floats = [self.sides[0].fields[a], self.sides[1].fields[b]];
                floats.map(|float| self.terms.slice(float, 0, format.width() - 1))
            }
            // Floats of two formats are taken to be able to print alike.
            _ => return self.terms.boolean(true),
        };
        let width = self.terms.width(pair[0]).max(self.terms.width(pair[1]));
        let [x, y] = pair.map(|value| self.terms.resize(value, width));
        self.terms.equal(x, y)
    }
}
