//! The tables for the word splitter, which `assets/tables.d.ts` gives the types of.
//!
//! The codec's own decoder is run on a symbolic word, and the page's script only evaluates the
//! resulting terms. They are written as a script, because a page from disk may not fetch.

use std::collections::HashMap;

use sassure_codec::Codec;
use sassure_codec::bits::{admits, decode_field};
use sassure_lang::ir::{BinaryOp, Builder, MAX_WIDTH, Node, Term, Terms};
use sassure_lang::{Field, FieldKind, Form, Isa, Pattern};
use serde::Serialize;
use serde_json::Value;

use super::paths::{form_anchor, instr_path};
use super::printer::{Interned, Names, Piece, Printer};
use crate::bits;
use crate::examples::plain_control_bits;
use crate::parts::operand_key;
use crate::prose::summary;

pub fn decoder(codec: &Codec) -> String {
    let isa = codec.isa();
    let mut terms = Builder::default();
    let word = terms.add(Node::Var(0), MAX_WIDTH);
    let mut builder = TableBuilder {
        isa,
        terms,
        word,
        fields: Vec::new(),
        field_numbers: HashMap::new(),
        pieces: Interned::default(),
        names: Interned::default(),
    };
    let forms = isa.forms.iter().map(|form| builder.form(form)).collect();
    let terms = &builder.terms;
    let table = Table {
        terms: terms.iter().map(|term| term_entry(terms, term)).collect(),
        fields: builder.fields,
        pieces: builder.pieces.items,
        names: builder.names.items,
        forms,
        control_bits: isa.bundle.map_or(0, |bundle| bundle.control_bits),
        slots: isa.bundle.map_or(0, |bundle| bundle.slots),
        plain_control: format!("{:#x}", plain_control_bits(codec)),
    };
    let name = Value::from(isa.name.as_str());
    let table = serde_json::to_string(&table).expect("the table is plain data");
    format!("window.sassureDecoders[{name}] = {table};\n")
}

/// Terms, fields, pieces and names are referred to by their indices here.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Table<'a> {
    terms: Vec<TermEntry>,
    fields: Vec<FieldEntry<'a>>,
    pieces: Vec<Piece>,
    names: Vec<Names>,
    forms: Vec<FormEntry<'a>>,
    /// Each instruction's share of a bundle's control word, and how many share one; or zeros.
    control_bits: u32,
    slots: u32,
    plain_control: String,
}

/// The operation, the width, the operands, and a constant or 0. It is an array, to keep it short.
#[derive(Serialize)]
struct TermEntry(String, u32, Vec<usize>, String);

#[derive(Serialize)]
struct FieldEntry<'a> {
    name: &'a str,
    bits: String,
    low: u32,
    category: &'static str,
    doc: String,
    /// The term for its value.
    value: usize,
    signed: bool,
    names: usize,
}

#[derive(Serialize)]
struct FormEntry<'a> {
    name: &'a str,
    key: String,
    page: String,
    length: u32,
    /// The terms that are all true of a word of this form.
    tests: Vec<usize>,
    /// The term and the message of each rule.
    legality: Vec<(usize, &'a str)>,
    /// Its fields, from the lowest.
    fields: Vec<usize>,
    /// The piece for its whole text.
    text: usize,
}

struct TableBuilder<'a> {
    isa: &'a Isa,
    terms: Builder,
    word: Term,
    fields: Vec<FieldEntry<'a>>,
    /// Forms share most of their fields, which have one entry each.
    field_numbers: HashMap<&'a Field, usize>,
    pieces: Interned<Piece>,
    names: Interned<Names>,
}

impl<'a> TableBuilder<'a> {
    fn form(&mut self, form: &'a Form) -> FormEntry<'a> {
        let isa = self.isa;
        let terms = &mut self.terms;
        let fields = form.fields.iter();
        let values: Vec<Term> = fields
            .map(|field| decode_field(terms, field, self.word))
            .collect();
        let imported = terms.import(&form.terms, &values);

        let fixed = Pattern::union(&form.fixed);
        let above = u128::MAX.unbounded_shl(isa.word_width(form));
        let opcode = terms.binary_constant(BinaryOp::And, self.word, fixed.mask | above);
        let mut tests = vec![terms.equals(opcode, fixed.value)];
        for (field, &value) in form.fields.iter().zip(&values) {
            tests.push(admits(terms, isa, field, value));
        }
        for rule in &form.constraints {
            tests.push(imported[rule.holds.index()]);
        }
        let mut legality = Vec::new();
        for rule in &form.legality {
            legality.push((imported[rule.holds.index()].index(), rule.message.as_str()));
        }
        let mut printer = Printer {
            isa,
            form,
            values: &values,
            imported: &imported,
            terms,
            pieces: &mut self.pieces,
            names: &mut self.names,
        };
        let text = printer.text();
        let mut fields: Vec<(&Field, Term)> = form.fields.iter().zip(values).collect();
        fields.sort_by_key(|(field, _)| field.mask().trailing_zeros());
        let page = instr_path(isa, &isa[form.instr].name);
        FormEntry {
            name: &form.name,
            key: operand_key(isa, form),
            page: format!("{page}#{}", form_anchor(form)),
            length: form.length,
            tests: tests.into_iter().map(Term::index).collect(),
            legality,
            fields: fields
                .into_iter()
                .map(|(field, value)| self.field(field, value))
                .collect(),
            text,
        }
    }

    fn field(&mut self, field: &'a Field, value: Term) -> usize {
        *self.field_numbers.entry(field).or_insert_with(|| {
            let names = self.names.add(names_of(self.isa, field));
            self.fields.push(field_entry(self.isa, field, value, names));
            self.fields.len() - 1
        })
    }
}

/// The spec's names for a field's values, which need not be those of the text.
fn names_of(isa: &Isa, field: &Field) -> Names {
    let mut names = Names::default();
    match field.kind {
        FieldKind::Enum(id) => {
            for variant in &isa[id].variants {
                names.named.insert(variant.value, variant.name.clone());
            }
        }
        FieldKind::Register(file) => names = Names::of_registers(&isa[file]),
        _ => {}
    }
    names
}

fn field_entry<'a>(isa: &'a Isa, field: &'a Field, value: Term, names: usize) -> FieldEntry<'a> {
    FieldEntry {
        name: &field.name,
        bits: bits::placement(field),
        low: field.mask().trailing_zeros(),
        category: bits::category(field),
        doc: summary(&isa[field.doc]),
        value: value.index(),
        signed: matches!(field.kind, FieldKind::Signed | FieldKind::Relative),
        names,
    }
}

fn term_entry(terms: &Terms, term: Term) -> TermEntry {
    let node = terms.node(term);
    let mut operands = Vec::new();
    node.for_each_operand(|operand| operands.push(operand.index()));
    let (op, constant) = match node {
        Node::Const(value) => ("Const".to_owned(), value),
        Node::Var(_) => ("Word".to_owned(), 0),
        Node::Unary(op, _) => (format!("{op:?}"), 0),
        Node::Binary(op, ..) => (format!("{op:?}"), 0),
        Node::Slice(_, low) => ("Slice".to_owned(), low.into()),
        Node::SignExtend(_) => ("SignExtend".to_owned(), 0),
        Node::Select(..) => ("Select".to_owned(), 0),
        _ => unreachable!("{node:?} in a form's rules"),
    };
    TermEntry(op, terms.width(term), operands, constant.to_string())
}
