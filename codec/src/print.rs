//! Instruction to text.

use std::ops::Range;

use sassure_lang::ir::sign_extend;
use sassure_lang::{FieldKind, Form, Isa, Prose, Radix, Syntax};

use crate::number::{float_text, is_nan, write_integer};
use crate::{Codec, Instruction};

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
}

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
        self.print(instruction, offset, false).text
    }

    /// The text and the place of each of its parts.
    pub fn dissect(&self, instruction: &Instruction, offset: u64) -> Printed {
        self.print(instruction, offset, true)
    }

    pub(crate) fn print(&self, instruction: &Instruction, offset: u64, with_parts: bool) -> Printed {
        let values = self.form(instruction).terms.evaluate_with(&instruction.fields);
        self.print_after(String::new(), instruction, &values, Layout { offset, label: None, with_parts })
    }

    /// `values` are those of the form's terms.
    pub(crate) fn print_after(
        &self,
        text: String,
        instruction: &Instruction,
        values: &[u128],
        layout: Layout,
    ) -> Printed {
        let form = self.form(instruction);
        let applies = form.spellings.iter().position(|spelling| values[spelling.when.index()] != 0);
        let spelling = applies.expect("the plain spelling always applies");
        let printed = Printed { text, spelling, shown: vec![false; form.fields.len()], parts: Vec::new() };
        let depth = layout.with_parts.then_some(0);
        let mut printer =
            Printer { isa: &self.isa, form, fields: &instruction.fields, values, layout, printed, depth };
        printer.write(&form.spellings[spelling].syntax);
        printer.printed
    }
}

#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub offset: u64,
    /// A field, and the name to print in its place.
    pub label: Option<(usize, &'a str)>,
    pub with_parts: bool,
}

/// Text in the shape in which two are compared: a space counts only between two words.
pub fn normalise(text: &str) -> String {
    normalise_with_columns(text).0
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Also gives, for each byte and for the end, where it came from.
pub fn normalise_with_columns(text: &str) -> (String, Vec<usize>) {
    let (mut normal, mut columns, mut gap) = (String::new(), Vec::new(), None);
    for (column, c) in text.char_indices() {
        if c.is_whitespace() {
            gap = gap.or(Some(column));
            continue;
        }
        if let Some(gap) = gap.take().filter(|_| is_word_char(c) && normal.ends_with(is_word_char)) {
            normal.push(' ');
            columns.push(gap);
        }
        normal.push(c);
        columns.extend(column..column + c.len_utf8());
    }
    columns.push(text.trim_end().len());
    (normal, columns)
}

struct Printer<'a> {
    isa: &'a Isa,
    form: &'a Form,
    fields: &'a [u64],
    values: &'a [u128],
    layout: Layout<'a>,
    printed: Printed,
    /// `None` if parts are not wanted.
    depth: Option<usize>,
}

impl Printer<'_> {
    fn write(&mut self, syntax: &[Syntax]) {
        for part in syntax {
            let start = self.printed.text.len();
            match part {
                Syntax::Literal(text) => self.printed.text.push_str(text),
                Syntax::Field(field, radix) => self.field(*field, *radix),
                Syntax::Derived(term) => {
                    write_integer(&mut self.printed.text, self.values[term.index()] as i128, true)
                }
                Syntax::Flag(field, inner) => {
                    if self.fields[*field] != 0 {
                        self.write(inner);
                    }
                    self.printed.shown[*field] = self.fields[*field] == 0 || self.printed.text.len() > start;
                }
                Syntax::Optional(fields, inner) => {
                    if fields.iter().any(|&field| self.fields[field] != self.form.fields[field].default) {
                        self.write(inner);
                    }
                }
                Syntax::If(condition, then, otherwise) => {
                    self.write(if self.values[condition.index()] != 0 { then } else { otherwise });
                }
                Syntax::Part(name, doc, inner) => match self.depth {
                    None => self.write(inner),
                    Some(depth) => {
                        let index = self.printed.parts.len();
                        self.printed.parts.push(PrintedPart {
                            name: name.clone(),
                            doc: *doc,
                            columns: start..start,
                            field: if let [Syntax::Field(field, _) | Syntax::Flag(field, _)] = inner[..] {
                                Some(field)
                            } else {
                                None
                            },
                            depth,
                        });
                        self.depth = Some(depth + 1);
                        self.write(inner);
                        self.depth = Some(depth);
                        self.printed.parts[index].columns.end = self.printed.text.len();
                    }
                },
            }
        }
    }

    fn field(&mut self, index: usize, radix: Radix) {
        let (field, value, text) = (&self.form.fields[index], self.fields[index], &mut self.printed.text);
        let (signed, decimal) = (sign_extend(value.into(), field.width), radix == Radix::Decimal);
        self.printed.shown[index] = !matches!(field.kind, FieldKind::Float(format) if is_nan(format, value));
        match field.kind {
            _ if let Some((_, name)) = self.layout.label.filter(|(field, _)| *field == index) => {
                text.push_str(name)
            }
            FieldKind::Enum(id) => {
                text.push_str(self.isa[id].variant(value).map_or("?", |variant| &variant.spelling))
            }
            FieldKind::Register(file) => match (&self.isa[file].wired, &self.isa[file].prefix) {
                (Some(wired), _) if wired.number == value => text.push_str(&wired.name),
                (_, prefix) => {
                    text.push_str(prefix.as_deref().unwrap_or_default());
                    write_integer(text, value.into(), true);
                }
            },
            FieldKind::Float(format) => text.push_str(&float_text(format, value)),
            FieldKind::Relative => {
                write_integer(text, i128::from(self.layout.offset + self.form.stride()) + signed, decimal)
            }
            FieldKind::Signed if radix != Radix::Unsigned => write_integer(text, signed, decimal),
            FieldKind::Flag | FieldKind::Signed | FieldKind::Unsigned | FieldKind::Absolute => {
                write_integer(text, value.into(), decimal)
            }
        }
    }
}
