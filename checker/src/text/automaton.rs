//! A form's syntax as an acyclic automaton, whose paths are the token sequences that it can print.

use rustc_hash::FxHashSet;
use sassure_lang::ir::{FloatFormat, Term};
use sassure_lang::{FieldKind, Form, Isa, Radix, Syntax};

pub type StateId = usize;

pub struct Automaton {
    pub states: Vec<State>,
    pub start: StateId,
}

pub enum State {
    End,
    /// Takes any way whose test comes out as given.
    Choice(Vec<(Test, bool, StateId)>),
    Tokens(Vec<(Token, StateId)>),
}

#[derive(Clone)]
pub enum Test {
    Always,
    Spelled(usize),
    Holds(Term),
    HasValues(Vec<(usize, u64)>),
    /// The field prints with a minus sign.
    IsNegative(usize),
}

/// Spaces and the case of letters do not count, as in the parser.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Char(char),
    Integer {
        is_hex: bool,
        value: Integer,
    },
    /// The field without its sign.
    Float(usize, FloatFormat),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Integer {
    Literal(u64),
    Bits(usize),
    Derived(Term),
    /// Of a signed field, or of the offset that a relative one reaches.
    Magnitude(usize),
}

impl Automaton {
    pub fn new(isa: &Isa, form: &Form) -> Automaton {
        let mut builder = Builder { isa, form, states: vec![State::End] };
        let ways = form.spellings.iter().enumerate();
        let ways = ways
            .map(|(index, spelling)| (Test::Spelled(index), true, builder.sequence(&spelling.syntax, 0)))
            .collect();
        let start = builder.add(State::Choice(ways));
        Automaton { states: builder.states, start }
    }

    /// The first few tokens of every path, with `#` for any number. `None` if there are too many.
    pub fn starts(&self) -> Option<FxHashSet<String>> {
        const TOKENS: usize = 8;
        const MOST_STEPS: usize = 50_000;
        let (mut pending, mut starts) = (vec![(self.start, String::new())], FxHashSet::default());
        for _ in 0..MOST_STEPS {
            let Some((state, start)) = pending.pop() else { return Some(starts) };
            match &self.states[state] {
                State::Choice(ways) if start.chars().count() < TOKENS => {
                    pending.extend(ways.iter().map(|(.., next)| (*next, start.clone())))
                }
                State::Tokens(ways) if start.chars().count() < TOKENS => {
                    let letter = |token: Token| if let Token::Char(letter) = token { letter } else { '#' };
                    pending.extend(
                        ways.iter().map(|&(token, next)| (next, format!("{start}{}", letter(token)))),
                    );
                }
                _ => _ = starts.insert(start),
            }
        }
        None
    }
}

/// Builds backwards: each method is given the state that follows, and gives the state that starts.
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
        self.add(State::Choice(vec![(test.clone(), true, then), (test, false, otherwise)]))
    }

    fn token(&mut self, token: Token, next: StateId) -> StateId {
        self.add(State::Tokens(vec![(token, next)]))
    }

    fn literal(&mut self, text: &str, next: StateId) -> StateId {
        tokens(text).into_iter().rev().fold(next, |next, token| self.token(token, next))
    }

    fn sequence(&mut self, syntax: &[Syntax], next: StateId) -> StateId {
        syntax.iter().rev().fold(next, |next, part| match part {
            Syntax::Literal(text) => self.literal(text, next),
            Syntax::Field(field, radix) => self.field(*field, *radix, next),
            Syntax::Derived(term) => {
                self.token(Token::Integer { is_hex: false, value: Integer::Derived(*term) }, next)
            }
            Syntax::Flag(field, inner) => {
                let shown = self.sequence(inner, next);
                self.either(Test::HasValues(vec![(*field, 0)]), next, shown)
            }
            Syntax::Optional(fields, inner) => {
                let defaults = fields.iter().map(|&field| (field, self.form.fields[field].default)).collect();
                let shown = self.sequence(inner, next);
                self.either(Test::HasValues(defaults), next, shown)
            }
            Syntax::If(condition, then, otherwise) => {
                let (then, otherwise) = (self.sequence(then, next), self.sequence(otherwise, next));
                self.either(Test::Holds(*condition), then, otherwise)
            }
            Syntax::Part(_, _, inner) => self.sequence(inner, next),
        })
    }

    fn field(&mut self, field: usize, radix: Radix, next: StateId) -> StateId {
        let is_hex = radix != Radix::Decimal;
        let signed = match self.form.fields[field].kind {
            FieldKind::Enum(id) => {
                let variants = self.isa[id].variants.iter();
                let spellings: Vec<_> =
                    variants.map(|variant| (tokens(&variant.spelling), variant.value)).collect();
                return self.trie(
                    field,
                    spellings.iter().map(|(tokens, value)| (&tokens[..], *value)).collect(),
                    next,
                );
            }
            FieldKind::Register(file) => {
                let file = &self.isa[file];
                let number = self.token(Token::Integer { is_hex: false, value: Integer::Bits(field) }, next);
                let plain = match &file.prefix {
                    Some(prefix) => self.literal(prefix, number),
                    None => self.literal(&file.name, next),
                };
                let Some(wired) = &file.wired else { return plain };
                let named = self.literal(&wired.name, next);
                return self.either(Test::HasValues(vec![(field, wired.number)]), named, plain);
            }
            FieldKind::Float(format) => Token::Float(field, format),
            FieldKind::Relative => Token::Integer { is_hex, value: Integer::Magnitude(field) },
            FieldKind::Signed if radix != Radix::Unsigned => {
                Token::Integer { is_hex, value: Integer::Magnitude(field) }
            }
            _ => return self.token(Token::Integer { is_hex, value: Integer::Bits(field) }, next),
        };
        let magnitude = self.token(signed, next);
        let minus = self.token(Token::Char('-'), magnitude);
        self.either(Test::IsNegative(field), minus, magnitude)
    }

    /// Spellings share their common starts, so that comparing an enum with itself takes linear time.
    fn trie(&mut self, field: usize, spellings: Vec<(&[Token], u64)>, next: StateId) -> StateId {
        let (mut ways, mut groups) = (Vec::new(), Vec::<(Token, Vec<_>)>::new());
        for (tokens, value) in spellings {
            match tokens.split_first() {
                None => ways.push((Test::HasValues(vec![(field, value)]), true, next)),
                Some((first, rest)) => match groups.iter_mut().find(|(token, _)| token == first) {
                    Some((_, group)) => group.push((rest, value)),
                    None => groups.push((*first, vec![(rest, value)])),
                },
            }
        }
        let onward =
            groups.into_iter().map(|(token, group)| (token, self.trie(field, group, next))).collect();
        ways.push((Test::Always, true, self.add(State::Tokens(onward))));
        self.add(State::Choice(ways))
    }
}

fn tokens(mut text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
        let (digits, rest) =
            digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
        match u64::from_str_radix(digits, radix) {
            Ok(value) if digits.len() == 1 || !digits.starts_with('0') => {
                tokens.push(Token::Integer { is_hex: radix == 16, value: Integer::Literal(value) });
                text = rest;
            }
            _ => {
                tokens.extend((!first.is_whitespace()).then_some(Token::Char(first.to_ascii_uppercase())));
                text = &text[first.len_utf8()..];
            }
        }
    }
    tokens
}
