//! Distinct text: two instructions that print the same tokens differ only in control, residue, a hidden
//! field or a NaN's payload.

mod automaton;

use std::collections::BTreeSet;

use automaton::{Automaton, Integer, State, StateId, Test, Token};
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_codec::{Codec, normalise};
use sassure_lang::ir::{BinaryOp, Builder, FloatFormat, Term};
use sassure_lang::{FieldKind, FormId, Isa, Role};

use crate::solver::Solver;
use crate::symbolic::{Symbolic, describe, fresh};
use crate::verdict::{Counterexample, Proof};

/// Holds any field with its sign, plus an offset.
const NUMBER_WIDTH: u32 = 66;
const OFFSET_WIDTH: u32 = 48;

pub struct Texts {
    automata: Vec<Automaton>,
    /// For each form, how its texts can start; `None` if in too many ways.
    starts: Vec<Option<FxHashSet<String>>>,
    by_start: FxHashMap<Option<String>, Vec<FormId>>,
}

impl Texts {
    pub fn new(isa: &Isa) -> Texts {
        let automata: Vec<Automaton> = isa.forms.iter().map(|form| Automaton::new(isa, form)).collect();
        let (starts, mut by_start): (Vec<_>, FxHashMap<_, Vec<_>>) =
            (automata.iter().map(Automaton::starts).collect(), Default::default());
        for (id, own) in isa.form_ids().zip(&starts) {
            let keys: Vec<Option<String>> =
                own.as_ref().map_or(vec![None], |own| own.iter().cloned().map(Some).collect());
            keys.into_iter().for_each(|key| by_start.entry(key).or_default().push(id));
        }
        Texts { automata, starts, by_start }
    }

    /// The forms whose texts can start as one of this form's does.
    fn rivals(&self, id: FormId) -> BTreeSet<FormId> {
        let Some(starts) = &self.starts[id.0] else { return (0..self.automata.len()).map(FormId).collect() };
        let keys = starts.iter().cloned().map(Some).chain([None]);
        keys.filter_map(|key| self.by_start.get(&key)).flatten().copied().collect()
    }

    pub fn distinct(&self, codec: &Codec, own: FormId, solver: &mut Solver) -> Proof {
        let isa = codec.isa();
        for rival in self.rivals(own) {
            // In one order, so that both forms of a pair ask the same question.
            let (id, other) = (own.min(rival), own.max(rival));
            let automata = [&self.automata[id.0], &self.automata[other.0]];
            if !could_meet(automata) {
                continue;
            }
            let terms = &mut Builder::default();
            let (sides, offset) =
                ([id, other].map(|form| Symbolic::any(terms, isa, form)), fresh(terms, OFFSET_WIDTH));
            let mut product = Product { terms, automata, sides: &sides, offset, known: FxHashMap::default() };
            let same_text = product.same(automata.map(|automaton| automaton.start));
            let differ = if other == id { must_be_told_apart(terms, &sides) } else { terms.boolean(true) };
            let all = [sides[0].is_defined(terms), sides[1].is_defined(terms), same_text, differ];
            let bad = terms.all(all);
            solver.rule_out(terms, bad, |values| {
                let (pair, offset) =
                    (sides.each_ref().map(|side| side.concrete(values)), values[offset.index()] as u64);
                let [first, second] =
                    pair.each_ref().map(|instruction| normalise(&codec.text(instruction, offset)));
                let fields = |side: usize| {
                    let fields = codec.form(&pair[side]).fields.iter().zip(&pair[side].fields).enumerate();
                    let differing = fields.filter(|(index, (field, value))| {
                        other == id && field.role == Role::Shown && **value != pair[1 - side].fields[*index]
                    });
                    differing
                        .map(|(_, (field, value))| format!(" {}={value:#x}", field.name))
                        .collect::<String>()
                };
                first.eq_ignore_ascii_case(&second).then(|| {
                    Counterexample::new("two instructions print the same text")
                        .with("first", describe(codec, &pair[0], offset) + &fields(0))
                        .with("second", describe(codec, &pair[1], offset) + &fields(1))
                })
            })?;
        }
        Ok(())
    }
}

/// Two of one form differ in a shown field, and in no hidden one that a listing would spell out.
fn must_be_told_apart(terms: &mut Builder, [x, y]: &[Symbolic; 2]) -> Term {
    let (mut shown, mut hidden) = (Vec::new(), Vec::new());
    for (index, field) in x.form.fields.iter().enumerate() {
        let [a, b] = [x, y].map(|side| match field.kind {
            FieldKind::Float(format) => without_payload(terms, side.fields[index], format),
            _ => side.fields[index],
        });
        match field.role {
            Role::Shown => shown.push(terms.equal(a, b)),
            Role::Hidden => hidden.push(terms.equal(a, b)),
            Role::Control => {}
        }
    }
    let all_shown = terms.all(shown);
    hidden.push(terms.not(all_shown));
    terms.all(hidden)
}

/// The float, but of a NaN only what its text shows: the sign, and of a double whether it is quiet.
fn without_payload(terms: &mut Builder, float: Term, format: FloatFormat) -> Term {
    let magnitude = terms.slice(float, 0, format.width() - 1);
    let infinity = terms.constant(format.infinity().into(), format.width() - 1);
    let is_nan = terms.binary(BinaryOp::Less, infinity, magnitude);
    let shown = if format == FloatFormat::F64 { 1 << (format.fraction_bits() - 1) } else { 0 };
    let filled = terms.binary_constant(BinaryOp::Or, float, (format.canonical_nan() & !shown).into());
    terms.select(is_nan, filled, float)
}

fn could_be_equal(a: Token, b: Token) -> bool {
    match (a, b) {
        (Token::Char(a), Token::Char(b)) => a == b,
        (Token::Char(_), _) | (_, Token::Char(_)) => false,
        (
            Token::Integer { value: Integer::Literal(_), .. },
            Token::Integer { value: Integer::Literal(_), .. },
        ) => a == b,
        (Token::Integer { is_hex: a, .. }, Token::Integer { is_hex: b, .. }) => a == b,
        (Token::Integer { is_hex, .. }, _) | (_, Token::Integer { is_hex, .. }) => !is_hex,
        (Token::Float(..), Token::Float(..)) => true,
    }
}

enum Move<'a> {
    Test(usize, &'a Test, bool),
    Tokens(Token, Token),
}

/// The ways on from a pair of states: one side makes a choice, or both print a token.
fn for_each_move<'a>(
    automata: [&'a Automaton; 2],
    [s, t]: [StateId; 2],
    mut visit: impl FnMut(Move<'a>, [StateId; 2]),
) {
    match (&automata[0].states[s], &automata[1].states[t]) {
        (State::Choice(ways), _) => {
            ways.iter().for_each(|(test, is, next)| visit(Move::Test(0, test, *is), [*next, t]))
        }
        (_, State::Choice(ways)) => {
            ways.iter().for_each(|(test, is, next)| visit(Move::Test(1, test, *is), [s, *next]))
        }
        (State::Tokens(left), State::Tokens(right)) => {
            for &(a, s) in left {
                let matching = right.iter().filter(|(b, _)| could_be_equal(a, *b));
                matching.for_each(|&(b, t)| visit(Move::Tokens(a, b), [s, t]));
            }
        }
        _ => {}
    }
}

const ENDS: [StateId; 2] = [0, 0];

/// Whether the two have a sequence of tokens in common, whatever their tests say.
fn could_meet(automata: [&Automaton; 2]) -> bool {
    let (mut pending, mut seen) = (vec![automata.map(|automaton| automaton.start)], FxHashSet::default());
    while let Some(states) = pending.pop() {
        if states == ENDS {
            return true;
        }
        for_each_move(automata, states, |_, next| pending.extend(seen.insert(next).then_some(next)));
    }
    false
}

struct Product<'a> {
    terms: &'a mut Builder,
    automata: [&'a Automaton; 2],
    sides: &'a [Symbolic<'a>; 2],
    offset: Term,
    known: FxHashMap<[StateId; 2], Term>,
}

impl Product<'_> {
    /// Whether both sides print the same from these states on.
    fn same(&mut self, states: [StateId; 2]) -> Term {
        if let Some(&known) = self.known.get(&states) {
            return known;
        }
        let mut any = self.terms.boolean(states == ENDS);
        for_each_move(self.automata, states, |step, next| {
            let rest = self.same(next);
            if self.terms.as_constant(rest) != Some(0) {
                let first = match step {
                    Move::Test(side, test, wanted) => {
                        let outcome = self.test(side, test);
                        self.terms.equals(outcome, wanted.into())
                    }
                    Move::Tokens(a, b) => self.equal_tokens(a, b),
                };
                let way = self.terms.and(first, rest);
                any = self.terms.or(any, way);
            }
        });
        self.known.insert(states, any);
        any
    }

    fn test(&mut self, side: usize, test: &Test) -> Term {
        match test {
            Test::Always => self.terms.boolean(true),
            Test::Spelled(spelling) => self.sides[side].is_spelled(self.terms, *spelling),
            Test::Holds(term) => self.sides[side].term(*term),
            Test::HasValues(pins) => self.sides[side].has_values(self.terms, pins),
            Test::IsNegative(field) => {
                let number = self.signed(side, *field);
                self.terms.slice(number, NUMBER_WIDTH - 1, 1)
            }
        }
    }

    fn signed(&mut self, side: usize, field: usize) -> Term {
        let side = &self.sides[side];
        let number = self.terms.resize_signed(side.fields[field], NUMBER_WIDTH);
        if side.form.fields[field].kind != FieldKind::Relative {
            return number;
        }
        let offset = self.terms.resize(self.offset, NUMBER_WIDTH);
        let origin = self.terms.binary_constant(BinaryOp::Add, offset, side.form.stride().into());
        self.terms.binary(BinaryOp::Add, origin, number)
    }

    fn integer(&mut self, side: usize, integer: Integer) -> Term {
        match integer {
            Integer::Literal(value) => self.terms.constant(value.into(), NUMBER_WIDTH),
            Integer::Bits(field) => self.terms.resize(self.sides[side].fields[field], NUMBER_WIDTH),
            Integer::Derived(term) => self.terms.resize(self.sides[side].term(term), NUMBER_WIDTH),
            Integer::Magnitude(field) => {
                let (number, is_negative) =
                    (self.signed(side, field), self.test(side, &Test::IsNegative(field)));
                let negated = self.terms.unary(sassure_lang::ir::UnaryOp::Negate, number);
                self.terms.select(is_negative, negated, number)
            }
        }
    }

    fn equal_tokens(&mut self, a: Token, b: Token) -> Term {
        let [x, y] = match (a, b) {
            (Token::Integer { value: a, .. }, Token::Integer { value: b, .. }) => {
                [self.integer(0, a), self.integer(1, b)]
            }
            (Token::Float(a, format), Token::Float(b, other)) if format == other => {
                [(0, a), (1, b)].map(|(side, field)| {
                    let float = without_payload(self.terms, self.sides[side].fields[field], format);
                    self.terms.slice(float, 0, format.width() - 1)
                })
            }
            // Equal characters, or numbers of two kinds, which are taken to be able to print alike.
            _ => return self.terms.boolean(true),
        };
        self.terms.equal(x, y)
    }
}
