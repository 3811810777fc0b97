//! Builds a form's automaton from its syntax, backwards, as in Thompson's construction.

use rustc_hash::FxHashSet;
use sassure_lang::ir::{FloatFormat, mask};
use sassure_lang::{FieldKind, Form, Isa, Radix, Syntax};

use super::automaton::{
    Automaton, Char, END, FloatClass, Integer, Number, REACH_WIDTH, State, StateId, Test, Value,
    Way,
};

pub fn automaton(isa: &Isa, form: &Form) -> Automaton {
    let mut builder = Builder {
        isa,
        form,
        states: vec![State::End],
    };
    let mut ways = Vec::new();
    for (index, spelling) in form.spellings.iter().enumerate() {
        let start = builder.sequence(&spelling.syntax, END);
        ways.push(Way::when(Test::Spelled(index), start));
    }
    Automaton {
        start: builder.add(State::Choice(ways)),
        states: builder.states,
    }
}

/// Each method is given the state that follows, and gives the state that starts.
struct Builder<'a> {
    isa: &'a Isa,
    form: &'a Form,
    states: Vec<State>,
}

impl Builder<'_> {
    fn add(&mut self, state: State) -> StateId {
        self.states.push(state);
        self.states.len() - 1
    }

    fn either(&mut self, test: Test, then: StateId, otherwise: StateId) -> StateId {
        let if_not = Way {
            test: test.clone(),
            outcome: false,
            next: otherwise,
        };
        self.add(State::Choice(vec![Way::when(test, then), if_not]))
    }

    fn any_of(&mut self, starts: impl IntoIterator<Item = StateId>) -> StateId {
        let ways = starts
            .into_iter()
            .map(|start| Way::when(Test::Always, start));
        self.add(State::Choice(ways.collect()))
    }

    fn char(&mut self, char: Char, next: StateId) -> StateId {
        self.add(State::Chars(vec![(char, next)]))
    }

    fn literal(&mut self, text: &str, mut next: StateId) -> StateId {
        for letter in text.chars().rev() {
            next = if letter.is_whitespace() {
                self.add(State::Space(next))
            } else {
                self.char(Char::Literal(letter.to_ascii_uppercase()), next)
            };
        }
        next
    }

    fn sequence(&mut self, syntax: &[Syntax], mut next: StateId) -> StateId {
        for part in syntax.iter().rev() {
            next = self.part(part, next);
        }
        next
    }

    fn part(&mut self, part: &Syntax, next: StateId) -> StateId {
        match part {
            Syntax::Literal(text) => self.literal(text, next),
            Syntax::Field(field, radix) => self.field(*field, *radix, next),
            Syntax::Derived(term) => self.integer(Value::Derived(*term), Radix::Decimal, next),
            Syntax::Flag(field, inner) => {
                let shown = self.sequence(inner, next);
                self.either(Test::HasValues(vec![(*field, 0)]), next, shown)
            }
            Syntax::Optional(fields, inner) => {
                let defaults = fields
                    .iter()
                    .map(|&field| (field, self.form.fields[field].default))
                    .collect();
                let shown = self.sequence(inner, next);
                self.either(Test::HasValues(defaults), next, shown)
            }
            Syntax::If(condition, then, otherwise) => {
                let then = self.sequence(then, next);
                let otherwise = self.sequence(otherwise, next);
                self.either(Test::Holds(*condition), then, otherwise)
            }
            Syntax::Part(_, _, inner) => self.sequence(inner, next),
        }
    }

    fn field(&mut self, field: usize, radix: Radix, next: StateId) -> StateId {
        match self.form.fields[field].kind {
            FieldKind::Enum(id) => {
                let spellings = self.isa[id]
                    .variants
                    .iter()
                    .map(|variant| (&*variant.spelling, variant.value));
                self.trie(field, spellings.collect(), next)
            }
            FieldKind::Register(file) => {
                let file = &self.isa[file];
                let number = self.integer(Value::Bits(field), Radix::Decimal, next);
                let mut start = self.literal(file.prefix.as_deref().unwrap_or_default(), number);
                for (name, number) in file.names() {
                    if file.own_name(number) == Some(name) {
                        let named = self.literal(name, next);
                        start = self.either(Test::HasValues(vec![(field, number)]), named, start);
                    }
                }
                start
            }
            FieldKind::Float(format) => self.float(field, format, next),
            FieldKind::Signed if radix == Radix::Unsigned => {
                self.integer(Value::Bits(field), radix, next)
            }
            FieldKind::Signed | FieldKind::Relative => {
                let magnitude = self.integer(Value::Magnitude(field), radix, next);
                let minus = self.literal("-", magnitude);
                self.either(Test::IsNegative(field), minus, magnitude)
            }
            FieldKind::Flag | FieldKind::Unsigned | FieldKind::Absolute => {
                self.integer(Value::Bits(field), radix, next)
            }
        }
    }

    fn integer(&mut self, value: Value, radix: Radix, next: StateId) -> StateId {
        let integer = Integer {
            value,
            radix: if radix == Radix::Decimal { 10 } else { 16 },
        };
        let width = match value {
            Value::Magnitude(field) if self.form.fields[field].kind == FieldKind::Relative => {
                REACH_WIDTH
            }
            Value::Bits(field) | Value::Magnitude(field) => self.form.fields[field].width,
            Value::Derived(term) => self.form.terms.width(term),
        };
        let mut lengths = Vec::new();
        let mut rest = next;
        for place in 0..=mask(width).ilog(integer.radix.into()) {
            rest = self.char(Char::Digit(integer, place), rest);
            lengths.push(Way::when(Test::HasDigits(integer, place + 1), rest));
        }
        let digits = self.add(State::Choice(lengths));
        let runs_on = self.may_start(next, &[Char::Digit(integer, 0)]);
        let start = if runs_on {
            digits
        } else {
            self.add(State::Number {
                number: Number::Integer(integer),
                digits,
                next,
            })
        };
        if radix == Radix::Decimal {
            start
        } else {
            self.literal("0x", start)
        }
    }

    fn float(&mut self, field: usize, format: FloatFormat, next: StateId) -> StateId {
        let is = |class| Test::IsFloat(field, format, class);
        let names = [
            (FloatClass::Infinite, "INF"),
            (FloatClass::Quiet, "QNAN"),
            (FloatClass::Signalling, "SNAN"),
        ];
        let ways = names.map(|(class, name)| Way::when(is(class), self.literal(name, next)));
        let named = self.add(State::Choice(ways.into()));
        let [minus, plus] = ["-", "+"].map(|sign| self.literal(sign, named));
        let special = self.either(Test::IsNegative(field), minus, plus);

        let digits = self.float_digits(next);
        let continuations: [&[Char]; 4] = [
            &[Char::AnyDigit],
            &[Char::Literal('.'), Char::AnyDigit],
            &[Char::Literal('E'), Char::Literal('-')],
            &[Char::Literal('E'), Char::Literal('+')],
        ];
        let runs_on = continuations
            .iter()
            .any(|start| self.may_start(next, start));
        let number = Number::Float(field, format);
        let magnitude = if runs_on {
            digits
        } else {
            self.add(State::Number {
                number,
                digits,
                next,
            })
        };
        let negative = self.literal("-", magnitude);
        let finite = self.either(Test::IsNegative(field), negative, magnitude);
        self.either(is(FloatClass::Finite), finite, special)
    }

    /// Every text that has the shape of a finite float, whatever its value.
    fn float_digits(&mut self, next: StateId) -> StateId {
        const MAX_WHOLE: usize = 10;
        const MAX_FRACTION: usize = 24;
        const MAX_EXPONENT: usize = 3;
        let power = self.any_digits(MAX_EXPONENT, next);
        let [up, down] = ["e+", "e-"].map(|mark| self.literal(mark, power));
        let exponent = self.any_of([next, up, down]);
        let fraction = self.any_digits(MAX_FRACTION, exponent);
        let point = self.literal(".", fraction);
        let rest = self.any_of([exponent, point]);
        self.any_digits(MAX_WHOLE, rest)
    }

    /// From one to `count` digits.
    fn any_digits(&mut self, count: usize, next: StateId) -> StateId {
        let mut start = self.char(Char::AnyDigit, next);
        for _ in 1..count {
            start = self.add(State::Chars(vec![
                (Char::AnyDigit, next),
                (Char::AnyDigit, start),
            ]));
        }
        start
    }

    /// True if the text from this state, which follows a digit, could start with these characters.
    fn may_start(&self, state: StateId, wanted: &[Char]) -> bool {
        let mut pending = vec![(state, 0)];
        let mut seen = FxHashSet::default();
        while let Some((state, matched)) = pending.pop() {
            let Some(&char) = wanted.get(matched) else {
                return true;
            };
            if !seen.insert((state, matched)) {
                continue;
            }
            match &self.states[state] {
                State::End => {}
                // It stands between two words, and ends the number.
                State::Space(_) if matched == 0 && char.is_of_word() => {}
                State::Space(next) | State::Number { digits: next, .. } => {
                    pending.push((*next, matched));
                }
                State::Choice(ways) => pending.extend(ways.iter().map(|way| (way.next, matched))),
                State::Chars(ways) => {
                    let fitting = ways.iter().filter(|(own, _)| own.could_be(char));
                    pending.extend(fitting.map(|(_, next)| (*next, matched + 1)));
                }
            }
        }
        false
    }

    /// Spellings share their common starts, so that comparing an enum with itself takes linear
    /// time.
    fn trie(&mut self, field: usize, spellings: Vec<(&str, u64)>, next: StateId) -> StateId {
        let mut ways = Vec::new();
        let mut groups = Vec::<(char, Vec<_>)>::new();
        for (spelling, value) in spellings {
            let mut rest = spelling.chars();
            let Some(first) = rest.next().map(|first| first.to_ascii_uppercase()) else {
                ways.push(Way::when(Test::HasValues(vec![(field, value)]), next));
                continue;
            };
            match groups.iter_mut().find(|(letter, _)| *letter == first) {
                Some((_, group)) => group.push((rest.as_str(), value)),
                None => groups.push((first, vec![(rest.as_str(), value)])),
            }
        }
        let mut onward = Vec::new();
        for (letter, group) in groups {
            let rest = self.trie(field, group, next);
            if letter.is_whitespace() {
                ways.push(Way::when(Test::Always, self.add(State::Space(rest))));
            } else {
                onward.push((Char::Literal(letter), rest));
            }
        }
        if !onward.is_empty() {
            let onward = self.add(State::Chars(onward));
            if ways.is_empty() {
                return onward;
            }
            ways.push(Way::when(Test::Always, onward));
        }
        self.add(State::Choice(ways))
    }
}
