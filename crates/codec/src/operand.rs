//! Scans one operand of normalised text: a register, a number, a label or a parameter.

use sassure_lang::ir::{FloatFormat, mask};
use sassure_lang::{Field, FieldKind, Form, Isa, Radix, RegisterFile};

use crate::normal::is_word_char;
use crate::number::{
    FloatText, float_text, hex, is_nan, scan_exact_float, scan_float, scan_integer, shows_quietness,
};
use crate::reading::{Assigned, Symbol, Symbols};

/// Why an operand of the right kind cannot be a field's value. It reads on from the operand's text.
#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error("is not a register; they run from {first} to {last}")]
    NoSuchRegister { first: String, last: String },
    #[error("does not fit; this operand runs from {} to {}", hex(*.min), hex(*.max))]
    OutOfRange { min: i128, max: i128 },
    #[error("is not a multiple of {0}")]
    Misaligned(i128),
    #[error("is too large for an {}", .0.name())]
    Overflows(FloatFormat),
    #[error("needs more bits than this form has; it lies between {below} and {above}")]
    Inexact { below: String, above: String },
}

/// An operand of the right kind for its field.
pub struct Scanned {
    pub value: Result<Assigned, BadValue>,
    /// Where it ends in the text.
    pub end: usize,
}

impl Scanned {
    fn new(value: Result<u64, BadValue>, end: usize) -> Scanned {
        let value = value.map(Assigned::Value);
        Scanned { value, end }
    }
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub isa: &'a Isa,
    pub text: &'a str,
    /// The form that the text is read as, and its offset, which decide a relative target.
    pub form: &'a Form,
    pub offset: u64,
    pub symbols: Symbols<'a>,
    /// False if no symbol is a theorem's parameter.
    pub has_parameters: bool,
}

impl Scanner<'_> {
    /// Where `literal` ends, if it stands at `at` in any letter case. A space in it needs one in
    /// the text only between two words.
    #[inline]
    pub fn literal(&self, literal: &str, mut at: usize) -> Option<usize> {
        // Both are UTF-8, so where their bytes agree their characters do.
        for wanted in literal.bytes() {
            let found = self.text.as_bytes().get(at);
            if found.is_some_and(|found| found.eq_ignore_ascii_case(&wanted)) {
                at += 1;
            } else if wanted != b' ' || self.is_within_word(at) {
                return None;
            }
        }
        Some(at)
    }

    fn is_within_word(&self, at: usize) -> bool {
        self.text[at..].starts_with(is_word_char) && self.text[..at].ends_with(is_word_char)
    }

    /// Scans a value for a field that is no enum. `preset` is what an annotation has given it.
    pub fn operand(
        &self,
        field: &Field,
        radix: Radix,
        preset: Option<Assigned>,
        at: usize,
    ) -> Option<Scanned> {
        if self.may_be_symbol(field)
            && let Some((symbol, end)) = self.symbol(field, at)
        {
            let value = match symbol {
                Symbol::Parameter(index, _) => Ok(Assigned::Parameter(index)),
                Symbol::Offset(offset) => self
                    .integer(field, radix, offset.into())
                    .map(Assigned::Value),
            };
            return Some(Scanned { value, end });
        }
        let rest = &self.text[at..];
        match field.kind {
            FieldKind::Register(file) => self.register(&self.isa[file], at),
            FieldKind::Float(format) => {
                let (written, length) = scan_float(format, rest)?;
                Some(Scanned::new(
                    float(self.isa, field, format, written, preset),
                    at + length,
                ))
            }
            // With no encoding, a whole word of any type may be given as a float.
            FieldKind::Signed
                if !self.isa.is_encoded()
                    && let Some((bits, length)) = scan_exact_float(field.width, rest) =>
            {
                Some(Scanned::new(Ok(bits), at + length))
            }
            _ => {
                let (written, length) = scan_integer(rest)?;
                Some(Scanned::new(
                    self.integer(field, radix, written),
                    at + length,
                ))
            }
        }
    }

    /// What [`Self::operand`] takes for a field, in words.
    pub fn describe(&self, field: &Field) -> String {
        match field.kind {
            FieldKind::Register(file) => {
                format!("a register such as {}", self.isa[file].register_name(1))
            }
            FieldKind::Float(_) => "a decimal number".to_owned(),
            FieldKind::Relative | FieldKind::Absolute => {
                "an offset or a label that is defined".to_owned()
            }
            _ => "a number".to_owned(),
        }
    }

    /// Most operands are registers, for which only a parameter can stand.
    fn may_be_symbol(&self, field: &Field) -> bool {
        self.has_parameters || !matches!(field.kind, FieldKind::Register(_))
    }

    /// A label or a theorem's parameter that suits the field, and where it ends.
    fn symbol(&self, field: &Field, at: usize) -> Option<(Symbol<'_>, usize)> {
        let rest = &self.text[at..];
        let look_up = |name: &str, length: usize| {
            let symbol = (self.symbols)(name)?;
            suits(&symbol, field).then_some((symbol, at + length))
        };
        let length_of = |start: usize, is_allowed: fn(char) -> bool| {
            let length = rest[start..].find(|c| !is_allowed(c));
            length.map_or(rest.len(), |length| start + length)
        };
        let word = length_of(0, is_word_char);
        let dotted = length_of(word, |c| is_word_char(c) || c == '.' || c == '$');
        let quoted = rest
            .strip_prefix("`(")
            .and_then(|inner| inner.split_once(')'));
        quoted
            .and_then(|(name, _)| look_up(name, name.len() + "`()".len()))
            .or_else(|| (dotted > word).then(|| look_up(&rest[..dotted], dotted))?)
            // The dot may instead start a modifier of the operand.
            .or_else(|| look_up(&rest[..word], word))
    }

    fn register(&self, file: &RegisterFile, at: usize) -> Option<Scanned> {
        // One name may be the start of another, as `s1` is of `s10`, and `x` of `x1`.
        let named = file
            .names()
            .filter_map(|(name, number)| Some(Scanned::new(Ok(number), self.literal(name, at)?)));
        let numbered = self.numbered_register(file, at);
        numbered
            .into_iter()
            .chain(named)
            .max_by_key(|scanned| scanned.end)
    }

    fn numbered_register(&self, file: &RegisterFile, at: usize) -> Option<Scanned> {
        let start = self.literal(file.prefix.as_deref()?, at)?;
        let digits = self.text[start..].bytes().take_while(u8::is_ascii_digit);
        let end = start + digits.count();
        if end == start {
            return None;
        }
        let top = mask(file.number_width) as u64;
        let last = top - u64::from(file.wired_value(top).is_some());
        let value = match self.text[start..end].parse() {
            Ok(number) if number <= last => Ok(number),
            _ => Err(BadValue::NoSuchRegister {
                first: file.register_name(0),
                last: file.register_name(last),
            }),
        };
        Some(Scanned::new(value, end))
    }

    /// The field's value for a number that the text gives.
    fn integer(&self, field: &Field, radix: Radix, written: i128) -> Result<u64, BadValue> {
        let origin = match field.kind {
            FieldKind::Relative => i128::from(self.form.origin(field, self.offset)),
            _ => 0,
        };
        let value = written.saturating_sub(origin);
        let half = 1i128 << (field.width - 1);
        let range = match field.kind {
            FieldKind::Relative => -half..half,
            _ if is_whole_word(field) => -half..2 * half,
            FieldKind::Signed if radix != Radix::Unsigned => -half..half,
            _ => 0..2 * half,
        };
        let step = 1i128 << field.shift;
        if !range.contains(&value) {
            return Err(BadValue::OutOfRange {
                min: range.start + origin,
                max: range.end - step + origin,
            });
        }
        if value % step != 0 {
            return Err(BadValue::Misaligned(step));
        }
        Ok((value as u128 & mask(field.width)) as u64)
    }
}

/// The field's value for a float that the text gives.
fn float(
    isa: &Isa,
    field: &Field,
    format: FloatFormat,
    written: FloatText,
    preset: Option<Assigned>,
) -> Result<u64, BadValue> {
    let FloatText::Bits(bits) = written else {
        return Err(BadValue::Overflows(format));
    };
    // An annotation gives a NaN its payload. The text may say more than this ISA's would.
    let text = |bits| float_text(format, bits, true);
    let printed = |bits| float_text(format, bits, shows_quietness(isa, format));
    if let Some(Assigned::Value(exact)) = preset
        && is_nan(format, bits)
        && [text(exact), printed(exact)].contains(&text(bits))
    {
        return Ok(exact);
    }
    let dropped = mask(field.shift) as u64;
    if bits & dropped != 0 {
        return Err(BadValue::Inexact {
            below: printed(bits & !dropped),
            above: printed((bits | dropped) + 1),
        });
    }
    Ok(bits)
}

/// True if the field can hold whatever the symbol may stand for.
fn suits(symbol: &Symbol, field: &Field) -> bool {
    use FieldKind::{Absolute, Relative, Signed, Unsigned};
    let Symbol::Parameter(_, parameter) = symbol else {
        return matches!(field.kind, Unsigned | Signed | Relative | Absolute);
    };
    let is_same_word = parameter.width == field.width && is_whole_word(field);
    match (parameter.kind, field.kind) {
        (own, wanted) if own == wanted => parameter.width <= field.width,
        (Unsigned, Signed) => parameter.width < field.width || is_same_word,
        (Signed, Unsigned) => is_same_word,
        _ => false,
    }
}

/// In a whole 32- or 64-bit operand, a number means the same with either sign.
fn is_whole_word(field: &Field) -> bool {
    matches!(field.width, 32 | 64)
}
