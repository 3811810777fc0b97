//! The text of one field's value, which both printers write.

use sassure_lang::ir::sign_extend;
use sassure_lang::{FieldKind, Form, Isa, Radix, RegisterFile};

use crate::number::{float_text, is_nan, shows_quietness, write_decimal, write_hex};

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
    /// True if the places of operands and modifiers are wanted.
    pub with_parts: bool,
    /// True if those of fields are.
    pub with_fields: bool,
    /// True if every signalling NaN is to be `SNAN`, whatever the ISA says.
    pub shows_quietness: bool,
}

/// Writes the value of the form's field at `index`. Returns true if the text shows it exactly.
pub fn write_field(
    text: &mut String,
    isa: &Isa,
    form: &Form,
    index: usize,
    value: u64,
    radix: Radix,
    layout: Layout,
) -> bool {
    let field = &form.fields[index];
    let signed = sign_extend(value.into(), field.width);
    match field.kind {
        _ if let Some(label) = layout.label.filter(|label| label.field == index) => {
            text.push_str(label.name);
        }
        FieldKind::Enum(_) | FieldKind::Register(_) => write_name(text, isa, field.kind, value),
        FieldKind::Float(format) => {
            let shows = layout.shows_quietness || shows_quietness(isa, format);
            text.push_str(&float_text(format, value, shows));
        }
        FieldKind::Relative => {
            let origin = form.origin(field, layout.offset);
            write_integer(text, i128::from(origin) + signed, radix);
        }
        FieldKind::Signed if radix != Radix::Unsigned => write_integer(text, signed, radix),
        FieldKind::Flag | FieldKind::Signed | FieldKind::Unsigned | FieldKind::Absolute => {
            write_integer(text, value.into(), radix);
        }
    }
    // The text of a NaN does not show its payload.
    !matches!(field.kind, FieldKind::Float(format) if is_nan(format, value))
}

/// Writes the name of a register or of an enum's value.
pub fn write_name(text: &mut String, isa: &Isa, kind: FieldKind, value: u64) {
    match kind {
        FieldKind::Register(file) => write_register(text, &isa[file], value),
        FieldKind::Enum(id) if let Some(variant) = isa[id].variant(value) => {
            text.push_str(&variant.spelling);
        }
        _ => text.push('?'),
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
