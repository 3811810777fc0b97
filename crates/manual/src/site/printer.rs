//! The syntax of an ISA's forms, as a table from which the word splitter prints.
//!
//! Every choice in a text becomes a test of one of the decoder's terms. So the script only joins
//! pieces and spells numbers, and knows nothing of aliases, flags or defaults.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use sassure_codec::shows_quietness;
use sassure_lang::ir::{Builder, Term};
use sassure_lang::{Field, FieldKind, Form, Isa, Radix, RegisterFile, Syntax};
use serde::Serialize;

/// A list in which equal items share one index.
pub struct Interned<T> {
    pub items: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Interned {
            items: Vec::new(),
            indices: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    pub fn add(&mut self, item: T) -> usize {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// What the values of a field are called. One with no name is the prefix and its number.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Names {
    pub named: BTreeMap<u64, String>,
    pub prefix: Option<String>,
}

impl Names {
    pub fn of_registers(file: &RegisterFile) -> Names {
        let mut named = BTreeMap::new();
        // A register prints as its first name.
        for (name, number) in file.names() {
            named.entry(number).or_insert_with(|| name.to_owned());
        }
        Names {
            named,
            prefix: file.prefix.clone(),
        }
    }
}

/// A part of a text. Terms, names and other pieces are referred to by their indices.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Piece {
    Literal(String),
    Sequence(Vec<usize>),
    Choice {
        test: usize,
        yes: usize,
        no: usize,
    },
    Name {
        named: usize,
        names: usize,
    },
    Integer {
        integer: usize,
        is_signed: bool,
        is_decimal: bool,
        /// A branch's distance counts from this many bytes past the instruction's offset.
        origin: Option<u64>,
    },
    Float {
        float: usize,
        fraction_bits: u32,
        shows_quietness: bool,
    },
}

/// Turns the syntax of one form into pieces.
pub struct Printer<'a> {
    pub isa: &'a Isa,
    pub form: &'a Form,
    /// The decoder's term for each field, and for each of the form's own terms.
    pub values: &'a [Term],
    pub imported: &'a [Term],
    pub terms: &'a mut Builder,
    pub pieces: &'a mut Interned<Piece>,
    pub names: &'a mut Interned<Names>,
}

impl Printer<'_> {
    /// The piece for the whole text: the first spelling that applies.
    pub fn text(&mut self) -> usize {
        let mut text = self.sequence(&[]);
        for spelling in self.form.spellings.iter().rev() {
            let own = self.sequence(&spelling.syntax);
            text = self.choice(self.imported[spelling.when.index()], own, text);
        }
        text
    }

    fn sequence(&mut self, syntax: &[Syntax]) -> usize {
        let parts: Vec<usize> = syntax.iter().map(|part| self.part(part)).collect();
        match parts[..] {
            [only] => only,
            _ => self.pieces.add(Piece::Sequence(parts)),
        }
    }

    fn part(&mut self, part: &Syntax) -> usize {
        match part {
            Syntax::Literal(text) => self.pieces.add(Piece::Literal(text.clone())),
            Syntax::Field(index, radix) => {
                let form = self.form;
                let piece = self.field(&form.fields[*index], self.values[*index], *radix);
                self.pieces.add(piece)
            }
            Syntax::Derived(term) => self.pieces.add(Piece::Integer {
                integer: self.imported[term.index()].index(),
                is_signed: false,
                is_decimal: true,
                origin: None,
            }),
            Syntax::Flag(field, inner) => self.either(self.values[*field], inner, &[]),
            Syntax::Optional(fields, inner) => {
                let mut are_default = Vec::new();
                for &field in fields {
                    let default = self.form.fields[field].default;
                    are_default.push(self.terms.equals(self.values[field], default.into()));
                }
                let is_left_out = self.terms.all(are_default);
                self.either(is_left_out, &[], inner)
            }
            Syntax::If(test, yes, no) => self.either(self.imported[test.index()], yes, no),
            Syntax::Part(_, _, inner) => self.sequence(inner),
        }
    }

    fn either(&mut self, test: Term, yes: &[Syntax], no: &[Syntax]) -> usize {
        let yes = self.sequence(yes);
        let no = self.sequence(no);
        self.choice(test, yes, no)
    }

    fn choice(&mut self, test: Term, yes: usize, no: usize) -> usize {
        match self.terms.as_constant(test) {
            Some(0) => no,
            Some(_) => yes,
            None => {
                let test = test.index();
                self.pieces.add(Piece::Choice { test, yes, no })
            }
        }
    }

    fn field(&mut self, field: &Field, value: Term, radix: Radix) -> Piece {
        let integer = |is_signed, origin| Piece::Integer {
            integer: value.index(),
            is_signed,
            is_decimal: radix == Radix::Decimal,
            origin,
        };
        match field.kind {
            FieldKind::Enum(id) => {
                let mut names = Names::default();
                for variant in &self.isa[id].variants {
                    names.named.insert(variant.value, variant.spelling.clone());
                }
                self.name(value, names)
            }
            FieldKind::Register(file) => self.name(value, Names::of_registers(&self.isa[file])),
            FieldKind::Float(format) => Piece::Float {
                float: value.index(),
                fraction_bits: format.fraction_bits(),
                shows_quietness: shows_quietness(self.isa, format),
            },
            FieldKind::Relative => integer(true, Some(self.form.origin(field, 0))),
            FieldKind::Signed => integer(radix != Radix::Unsigned, None),
            FieldKind::Flag | FieldKind::Unsigned | FieldKind::Absolute => integer(false, None),
        }
    }

    fn name(&mut self, value: Term, names: Names) -> Piece {
        Piece::Name {
            named: value.index(),
            names: self.names.add(names),
        }
    }
}
