//! The encoder and decoder, written once over an [`Algebra`].
//!
//! `check` runs these functions on terms. `asm` and `disasm` run tables that are tested against the
//! same functions on numbers.

use sassure_lang::ir::{Builder, Term, mask, sign_extend};
use sassure_lang::{Field, FieldKind, Form, Isa, Pattern, Piece};

/// The operations on bit vectors that encoding and decoding need.
pub trait Algebra {
    type Bits: Copy;

    fn constant(&mut self, value: u128, width: u32) -> Self::Bits;
    fn slice(&mut self, whole: Self::Bits, low: u32, width: u32) -> Self::Bits;
    /// `whole` with the `width` bits from `low` replaced by `part`.
    fn insert(&mut self, whole: Self::Bits, low: u32, width: u32, part: Self::Bits) -> Self::Bits;
    fn invert(&mut self, bits: Self::Bits, width: u32) -> Self::Bits;
    fn extend(&mut self, bits: Self::Bits, from: u32, to: u32, signed: bool) -> Self::Bits;
    /// Gives one bit, which is set if `bits` is one of these values.
    fn is_among(&mut self, bits: Self::Bits, values: impl Iterator<Item = u64>) -> Self::Bits;
}

/// The word for these field values. Of the word `residue`, only the ignored bits count.
pub fn encode<A: Algebra>(
    algebra: &mut A,
    form: &Form,
    width: u32,
    fields: &[A::Bits],
    residue: A::Bits,
) -> A::Bits {
    let mut word = algebra.constant(Pattern::union(&form.fixed).value, width);
    for (low, width) in runs(Pattern::union(&form.ignored).mask) {
        let part = algebra.slice(residue, low, width);
        word = algebra.insert(word, low, width, part);
    }
    for (field, &value) in form.fields.iter().zip(fields) {
        let mut used = field.shift;
        for piece in &field.pieces {
            let part = algebra.slice(value, used, piece.width);
            let part = invert_if_marked(algebra, piece, part);
            word = algebra.insert(word, piece.low, piece.width, part);
            used += piece.width;
        }
    }
    word
}

/// The value that a word gives a field.
pub fn decode_field<A: Algebra>(algebra: &mut A, field: &Field, word: A::Bits) -> A::Bits {
    let is_signed = matches!(field.kind, FieldKind::Signed | FieldKind::Relative);
    // Most fields are one plain run of bits.
    if let [piece] = field.pieces[..]
        && !piece.inverted
        && field.shift == 0
    {
        let value = algebra.slice(word, piece.low, piece.width);
        return algebra.extend(value, piece.width, field.width, is_signed);
    }
    let stored = field.stored_width();
    let mut value = algebra.constant(0, stored);
    let mut used = field.shift;
    for piece in &field.pieces {
        let part = algebra.slice(word, piece.low, piece.width);
        let part = invert_if_marked(algebra, piece, part);
        value = algebra.insert(value, used, piece.width, part);
        used += piece.width;
    }
    algebra.extend(value, stored, field.width, is_signed)
}

/// Gives one bit, which is set if `value` is one of the field's values. A scaled field has only the
/// multiples of its scale.
pub fn admits<A: Algebra>(algebra: &mut A, isa: &Isa, field: &Field, value: A::Bits) -> A::Bits {
    match field.kind {
        FieldKind::Enum(id) => {
            algebra.is_among(value, isa[id].variants.iter().map(|variant| variant.value))
        }
        _ if field.shift == 0 => algebra.constant(1, 1),
        _ => {
            let dropped = algebra.slice(value, 0, field.shift);
            algebra.is_among(dropped, std::iter::once(0))
        }
    }
}

/// The start and length of each run of set bits.
pub fn runs(mut bits: u128) -> impl Iterator<Item = (u32, u32)> {
    std::iter::from_fn(move || {
        let low = (bits != 0).then(|| bits.trailing_zeros())?;
        let width = (bits >> low).trailing_ones();
        bits &= !mask(low + width);
        Some((low, width))
    })
}

fn invert_if_marked<A: Algebra>(algebra: &mut A, piece: &Piece, bits: A::Bits) -> A::Bits {
    if piece.inverted {
        algebra.invert(bits, piece.width)
    } else {
        bits
    }
}

/// The algebra of plain numbers.
pub struct Numbers;

impl Algebra for Numbers {
    type Bits = u128;

    fn constant(&mut self, value: u128, _: u32) -> u128 {
        value
    }

    fn slice(&mut self, whole: u128, low: u32, width: u32) -> u128 {
        whole >> low & mask(width)
    }

    fn insert(&mut self, whole: u128, low: u32, width: u32, part: u128) -> u128 {
        whole & !(mask(width) << low) | part << low
    }

    fn invert(&mut self, bits: u128, width: u32) -> u128 {
        bits ^ mask(width)
    }

    fn extend(&mut self, bits: u128, from: u32, to: u32, signed: bool) -> u128 {
        if signed {
            sign_extend(bits, from) as u128 & mask(to)
        } else {
            bits
        }
    }

    fn is_among(&mut self, bits: u128, mut values: impl Iterator<Item = u64>) -> u128 {
        values.any(|value| bits == value.into()).into()
    }
}

impl Algebra for Builder {
    type Bits = Term;

    fn constant(&mut self, value: u128, width: u32) -> Term {
        Builder::constant(self, value, width)
    }

    fn slice(&mut self, whole: Term, low: u32, width: u32) -> Term {
        Builder::slice(self, whole, low, width)
    }

    fn insert(&mut self, whole: Term, low: u32, width: u32, mut part: Term) -> Term {
        if low > 0 {
            let below = Builder::slice(self, whole, 0, low);
            part = self.concat(part, below);
        }
        let spare = self.width(whole) - (low + width);
        if spare > 0 {
            let above = Builder::slice(self, whole, low + width, spare);
            part = self.concat(above, part);
        }
        part
    }

    fn invert(&mut self, bits: Term, _: u32) -> Term {
        self.not(bits)
    }

    fn extend(&mut self, bits: Term, _: u32, to: u32, signed: bool) -> Term {
        if signed {
            self.resize_signed(bits, to)
        } else {
            self.resize(bits, to)
        }
    }

    fn is_among(&mut self, bits: Term, values: impl Iterator<Item = u64>) -> Term {
        let tests: Vec<Term> = values
            .map(|value| self.equals(bits, value.into()))
            .collect();
        self.any(tests)
    }
}
