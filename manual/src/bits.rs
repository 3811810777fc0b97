//! Where things lie in a form's word.

use std::cmp::Reverse;

use sassure_codec::bits::runs;
use sassure_lang::ir::{mask, sign_extend};
use sassure_lang::{Field, FieldKind, Form, Isa, Pattern, Role};

/// A run of bits with one owner.
pub struct Segment {
    pub low: u32,
    pub width: u32,
    pub owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Fixed(u128),
    Field(usize),
    Ignored,
}

/// From the highest bits down.
pub fn segments(form: &Form) -> Vec<Segment> {
    let (fixed, mut segments) = (Pattern::union(&form.fixed), Vec::new());
    let mut add = |bits: u128, owner: &dyn Fn(u32, u32) -> Owner| {
        segments.extend(runs(bits).map(|(low, width)| Segment { low, width, owner: owner(low, width) }));
    };
    add(fixed.mask, &|low, width| Owner::Fixed(fixed.value >> low & mask(width)));
    add(Pattern::union(&form.ignored).mask, &|_, _| Owner::Ignored);
    form.fields.iter().enumerate().for_each(|(index, field)| add(field.mask(), &|_, _| Owner::Field(index)));
    segments.sort_by_key(|segment| Reverse(segment.low));
    segments
}

pub fn range(low: u32, width: u32) -> String {
    if width == 1 { low.to_string() } else { format!("{low}..{}", low + width) }
}

/// As the spec writes it: `56 ++ 20..39 << 12`.
pub fn placement(field: &Field) -> String {
    let piece = |piece: &sassure_lang::Piece| {
        format!("{}{}", if piece.inverted { "~" } else { "" }, range(piece.low, piece.width))
    };
    let stored = field.pieces.iter().rev().map(piece).collect::<Vec<_>>().join(" ++ ");
    if field.shift == 0 { stored } else { format!("{stored} << {}", field.shift) }
}

/// Such as `0..12 = 0x291, 91 = 1`.
pub fn fixed_bits(form: &Form) -> String {
    let fixed = Pattern::union(&form.fixed);
    let run = |(low, width)| format!("{} = {}", range(low, width), number(fixed.value >> low & mask(width)));
    runs(fixed.mask).map(run).collect::<Vec<_>>().join(", ")
}

pub fn number(value: u128) -> String {
    if value < 10 { value.to_string() } else { format!("{value:#x}") }
}

/// A field's value by its name, if it has one.
pub fn value(isa: &Isa, field: &Field, value: u64) -> String {
    match field.kind {
        FieldKind::Register(file) => isa[file].register_name(value),
        FieldKind::Enum(id) if let Some(variant) = isa[id].variant(value) => variant.name.clone(),
        FieldKind::Signed | FieldKind::Relative
            if let signed @ ..0 = sign_extend(value.into(), field.width) =>
        {
            format!("-{}", number(signed.unsigned_abs()))
        }
        _ => number(value.into()),
    }
}

/// What a field is for, which decides its colour.
pub fn category(field: &Field) -> &'static str {
    match field.kind {
        _ if field.role == Role::Control => "control",
        FieldKind::Register(_) => "register",
        FieldKind::Flag | FieldKind::Enum(_) => "modifier",
        _ => "number",
    }
}

/// The word as it is stored, with as many digits as it is long.
pub fn hex(form: &Form, word: u128) -> String {
    sassure_codec::Slot { offset: 0, length: form.length, word }.hex()
}
