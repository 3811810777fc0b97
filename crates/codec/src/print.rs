//! Instruction to text, by a walk over the syntax of the first spelling that applies.

use std::ops::Range;

use sassure_lang::ir::sign_extend;
use sassure_lang::{FieldKind, Form, Isa, Prose, Radix, RegisterFile, Syntax};

use crate::codec::{Codec, Instruction};
use crate::number::{float_text, is_nan, shows_quietness, write_decimal, write_hex};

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

/// A name to print in place of a field's value.
#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    pub field: usize,
    pub name: &'a str,
}

#[derive(Clone, Copy, Default)]
pub struct Layout<'a> {
    /// Where the instruction lies in the code.
    pub offset: u64,
    pub label: Option<Label<'a>>,
    /// True if [`Printed::parts`] and [`Printed::fields`] are wanted.
    pub with_parts: bool,
    /// True if every signalling NaN is to be `SNAN`, whatever the ISA says.
    pub shows_quietness: bool,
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
            ..Layout::default()
        };
        self.print(instruction, layout)
    }

    pub(crate) fn print(&self, instruction: &Instruction, layout: Layout) -> Printed {
        let values = self.values(instruction);
        self.print_after(String::new(), instruction, &values, layout)
    }

    /// Prints at the end of `text`. `values` are those of the form's terms.
    pub(crate) fn print_after(
        &self,
        text: String,
        instruction: &Instruction,
        values: &[u128],
        layout: Layout,
    ) -> Printed {
        let form = self.form(instruction);
        let spelling = form
            .spellings
            .iter()
            .position(|spelling| values[spelling.when.index()] != 0)
            .expect("the plain spelling always applies");
        let printed = Printed {
            text,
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
        let field = &self.form.fields[index];
        let value = self.fields[index];
        // The text of a NaN does not show its payload.
        let is_nan = matches!(field.kind, FieldKind::Float(format) if is_nan(format, value));
        self.printed.shown[index] = !is_nan;
        let text = &mut self.printed.text;
        if self.layout.with_parts {
            self.printed.fields.push((index, text.len()));
        }
        if let Some(label) = self.layout.label
            && label.field == index
        {
            text.push_str(label.name);
            return;
        }
        let signed = sign_extend(value.into(), field.width);
        match field.kind {
            FieldKind::Enum(id) => match self.isa[id].variant(value) {
                Some(variant) => text.push_str(&variant.spelling),
                None => text.push('?'),
            },
            FieldKind::Register(file) => write_register(text, &self.isa[file], value),
            FieldKind::Float(format) => {
                let shows = self.layout.shows_quietness || shows_quietness(self.isa, format);
                text.push_str(&float_text(format, value, shows));
            }
            FieldKind::Relative => {
                let origin = self.form.origin(field, self.layout.offset);
                write_integer(text, i128::from(origin) + signed, radix);
            }
            FieldKind::Signed if radix != Radix::Unsigned => write_integer(text, signed, radix),
            FieldKind::Flag | FieldKind::Signed | FieldKind::Unsigned | FieldKind::Absolute => {
                write_integer(text, value.into(), radix);
            }
        }
    }
}

/// As [`RegisterFile::register_name`], but with no allocation.
fn write_register(text: &mut String, file: &RegisterFile, number: u64) {
    match file.own_name(number) {
        Some(name) => text.push_str(name),
        None => {
            text.push_str(file.prefix.as_deref().unwrap_or_default());
            write_decimal(text, number.into());
        }
    }
}

fn write_integer(text: &mut String, value: i128, radix: Radix) {
    match radix {
        Radix::Decimal => write_decimal(text, value),
        Radix::Hex | Radix::Unsigned => write_hex(text, value),
    }
}
