//! Instruction to text, by a walk over the syntax of the first spelling that applies.

use std::ops::Range;

use sassure_lang::{Form, Isa, Prose, Radix, Syntax};

use crate::codec::{Codec, Instruction};
use crate::field_text::{Layout, write_field};
use crate::number::write_decimal;

/// A text, and how it came about.
#[derive(Clone, Debug)]
pub struct Printed {
    pub text: String,
    /// Which of the form's spellings it is.
    pub spelling: usize,
    /// For each field, whether the text shows its exact value.
    pub shown: Vec<bool>,
    /// Operands and modifiers, outer ones first. Those that print as nothing are here too.
    pub parts: Vec<PrintedPart>,
    /// With the parts, each field whose value is written, and the column at which that starts.
    pub fields: Vec<(usize, usize)>,
}

/// An operand or a modifier in a text.
#[derive(Clone, Debug)]
pub struct PrintedPart {
    pub name: String,
    pub doc: Prose,
    pub columns: Range<usize>,
    /// The field that it is, if it is just one.
    pub field: Option<usize>,
    /// How many other parts it is inside.
    pub depth: usize,
}

impl Codec {
    /// The text as NVIDIA's disassembler prints it, without the closing `;`.
    pub fn text(&self, instruction: &Instruction, offset: u64) -> String {
        let layout = Layout {
            offset,
            ..Layout::default()
        };
        self.print(instruction, layout).text
    }

    /// The same, with every signalling NaN as `SNAN`.
    pub fn text_with_quietness(&self, instruction: &Instruction, offset: u64) -> String {
        let layout = Layout {
            offset,
            shows_quietness: true,
            ..Layout::default()
        };
        self.print(instruction, layout).text
    }

    /// The text and the place of each of its parts.
    pub fn dissect(&self, instruction: &Instruction, offset: u64) -> Printed {
        let layout = Layout {
            offset,
            with_parts: true,
            with_fields: true,
            ..Layout::default()
        };
        self.print(instruction, layout)
    }

    /// Each field whose value the text has, and the column at which that starts.
    pub(crate) fn field_columns(&self, instruction: &Instruction) -> Vec<(usize, usize)> {
        let layout = Layout {
            with_fields: true,
            ..Layout::default()
        };
        self.print(instruction, layout).fields
    }

    pub(crate) fn print(&self, instruction: &Instruction, layout: Layout) -> Printed {
        let values = &self.values(instruction);
        let form = self.form(instruction);
        let spelling = spelling_that_applies(form, values);
        let printed = Printed {
            text: String::new(),
            spelling,
            shown: vec![false; form.fields.len()],
            parts: Vec::new(),
            fields: Vec::new(),
        };
        let mut printer = Printer {
            isa: self.isa(),
            form,
            fields: &instruction.fields,
            values,
            layout,
            printed,
            depth: 0,
        };
        printer.write(&form.spellings[spelling].syntax);
        printer.printed
    }
}

/// The index of the first, given the values of the form's terms.
pub(crate) fn spelling_that_applies(form: &Form, values: &[u128]) -> usize {
    form.spellings
        .iter()
        .position(|spelling| values[spelling.when.index()] != 0)
        .expect("the plain spelling always applies")
}

struct Printer<'a> {
    isa: &'a Isa,
    form: &'a Form,
    fields: &'a [u64],
    values: &'a [u128],
    layout: Layout<'a>,
    printed: Printed,
    /// How many parts are open.
    depth: usize,
}

impl Printer<'_> {
    fn write(&mut self, syntax: &[Syntax]) {
        for part in syntax {
            match part {
                Syntax::Literal(text) => self.printed.text.push_str(text),
                Syntax::Field(field, radix) => self.field(*field, *radix),
                Syntax::Derived(term) => {
                    let value = self.values[term.index()];
                    write_decimal(&mut self.printed.text, value as i128);
                }
                Syntax::Flag(field, inner) => self.flag(*field, inner),
                Syntax::Optional(fields, inner) => {
                    if !fields.iter().all(|&field| self.has_default(field)) {
                        self.write(inner);
                    }
                }
                Syntax::If(condition, then, otherwise) => {
                    let holds = self.values[condition.index()] != 0;
                    self.write(if holds { then } else { otherwise });
                }
                Syntax::Part(name, doc, inner) if self.layout.with_parts => {
                    self.part(name, *doc, inner)
                }
                Syntax::Part(_, _, inner) => self.write(inner),
            }
        }
    }

    fn has_default(&self, field: usize) -> bool {
        self.fields[field] == self.form.fields[field].default
    }

    /// A flag that is set but prints as nothing is not shown.
    fn flag(&mut self, field: usize, spelling: &[Syntax]) {
        let start = self.printed.text.len();
        let is_set = self.fields[field] != 0;
        if is_set {
            self.write(spelling);
        }
        self.printed.shown[field] = !is_set || self.printed.text.len() > start;
    }

    fn part(&mut self, name: &str, doc: Prose, inner: &[Syntax]) {
        let start = self.printed.text.len();
        let field = match inner {
            [Syntax::Field(field, _) | Syntax::Flag(field, _)] => Some(*field),
            _ => None,
        };
        let index = self.printed.parts.len();
        self.printed.parts.push(PrintedPart {
            name: name.to_owned(),
            doc,
            columns: start..start,
            field,
            depth: self.depth,
        });
        self.depth += 1;
        self.write(inner);
        self.depth -= 1;
        self.printed.parts[index].columns.end = self.printed.text.len();
    }

    fn field(&mut self, index: usize, radix: Radix) {
        let text = &mut self.printed.text;
        if self.layout.with_fields {
            self.printed.fields.push((index, text.len()));
        }
        let value = self.fields[index];
        self.printed.shown[index] =
            write_field(text, self.isa, self.form, index, value, radix, self.layout);
    }
}
