//! A quick way to read the lines of a listing: guess the word, and check the guess by printing it.
//!
//! A line's *shape* is its text without the numbers of its operands. A line that has been parsed
//! tells which field each number of its shape is. A guess counts only if its word prints as exactly
//! the line, and every printed line parses as the instruction that it came from. So a wrong guess
//! costs only time.

use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHasher};
use sassure_lang::ir::mask;
use sassure_lang::{Form, FormId};

use crate::codec::{Codec, Decoding, Instruction};
use crate::line::LineLayout;

/// A word of this many letters or fewer, and then digits, is taken for a register.
const MAX_PREFIX_LETTERS: usize = 2;

pub struct Guesser<'c> {
    codec: &'c Codec,
    /// By the hash of a shape.
    templates: FxHashMap<u64, Template>,
    // The rest is room that each line reuses.
    numbers: Vec<Number>,
    decoding: Decoding,
    printed: Vec<u8>,
}

struct Template {
    /// An instruction of the shape, with defaults for what its annotation gave.
    example: Instruction,
    /// What each number is, if it is a field.
    operands: Vec<Option<Operand>>,
}

#[derive(Clone, Copy)]
struct Operand {
    field: usize,
    is_negative: bool,
}

/// A register's number or a hexadecimal one, and the column at which its word starts.
struct Number {
    column: usize,
    value: u64,
}

impl<'c> Guesser<'c> {
    pub fn new(codec: &'c Codec) -> Self {
        Guesser {
            codec,
            templates: FxHashMap::default(),
            numbers: Vec::new(),
            decoding: Decoding::default(),
            printed: Vec::new(),
        }
    }

    /// The form and the word of a line with an annotation, if it is like one that has been learnt
    /// and is written just as a listing has it.
    pub fn read(&mut self, line: &str) -> Option<(FormId, u128)> {
        let (text, column, settings) = split(line)?;
        let shape = scan(text, &mut self.numbers);
        let template = self.templates.get(&shape)?;
        let form = self.codec.form(&template.example);
        let guess = &mut self.decoding.instruction;
        guess.form = template.example.form;
        guess.residue = template.example.residue;
        guess.fields.clone_from(&template.example.fields);
        for (number, operand) in self.numbers.iter().zip(&template.operands) {
            if let Some(Operand { field, is_negative }) = *operand {
                let negated = number.value.wrapping_neg() & mask(form.fields[field].width) as u64;
                guess.fields[field] = if is_negative { negated } else { number.value };
            }
        }
        for setting in settings.split(|&byte| byte == b' ') {
            let (field, value) = read_setting(form, setting)?;
            guess.fields[field] = value;
        }

        let word = self.codec.encode(guess);
        let is_whole = self.codec.length_of(word) == form.length;
        if !is_whole || !self.codec.decode_into(word, &mut self.decoding) {
            return None;
        }
        let layout = LineLayout {
            column,
            ..LineLayout::default()
        };
        self.printed.clear();
        self.codec
            .write_line(&mut self.printed, &mut self.decoding, layout);
        let form = self.decoding.instruction.form;
        let is_right = self.printed == line.as_bytes() && form == template.example.form;
        is_right.then_some((form, word))
    }

    /// Notes what a line has been parsed as. It must mean the same wherever it stands.
    pub fn learn(&mut self, line: &str, instruction: &Instruction) {
        let Some((text, _, settings)) = split(line) else {
            return;
        };
        let shape = scan(text, &mut self.numbers);
        if self.templates.contains_key(&shape) || !self.codec.isa().is_encoded() {
            return;
        }
        let form = self.codec.form(instruction);
        let mut example = instruction.clone();
        example.residue = self.codec.ignored(instruction.form).value;
        for setting in settings.split(|&byte| byte == b' ') {
            if let Some((field, _)) = read_setting(form, setting) {
                example.fields[field] = form.fields[field].default;
            }
        }
        let columns = self.codec.field_columns(instruction);
        let operand_at = |column: usize, is_negative: bool| {
            let &(field, _) = columns.iter().rfind(|&&(_, start)| start == column)?;
            Some(Operand { field, is_negative })
        };
        let operand = |number: &Number| {
            let sign = number.column.checked_sub(1).filter(|&at| text[at] == b'-');
            operand_at(number.column, false).or_else(|| operand_at(sign?, true))
        };
        let operands = self.numbers.iter().map(operand).collect();
        self.templates.insert(shape, Template { example, operands });
    }
}

/// Gives a line's text, the column of the space before its annotation, and the inside of that.
#[inline]
fn split(line: &str) -> Option<(&[u8], usize, &[u8])> {
    let bytes = line.as_bytes().strip_suffix(b"}")?;
    let text_end = memchr::memchr(b';', bytes)?;
    let brace = memchr::memrchr(b'{', bytes)?;
    Some((
        &bytes[..text_end],
        brace.checked_sub(1)?,
        &bytes[brace + 1..],
    ))
}

/// Makes `numbers` those of a text, and gives the hash of its shape. A word after a dot is a
/// modifier, and stays in the shape.
#[inline]
fn scan(text: &[u8], numbers: &mut Vec<Number>) -> u64 {
    let mut hasher = FxHasher::default();
    numbers.clear();
    let mut at = 0;
    while let Some(&first) = text.get(at) {
        let column = at;
        hasher.write_u8(first);
        at += 1;
        if !is_word_byte(first) && first != b'.' {
            continue;
        }
        while text.get(at).copied().is_some_and(is_word_byte) {
            at += 1;
        }
        let word = &text[column..at];
        let letters = word
            .iter()
            .take_while(|it| it.is_ascii_alphabetic())
            .count();
        let (prefix, value) = match word {
            [b'0', b'x', digits @ ..] => (&word[..2], read_digits(digits, 16)),
            _ if (1..=MAX_PREFIX_LETTERS).contains(&letters) => {
                (&word[..letters], read_digits(&word[letters..], 10))
            }
            _ => (word, None),
        };
        hasher.write(if value.is_some() { prefix } else { word });
        numbers.extend(value.map(|value| Number { column, value }));
    }
    hasher.finish()
}

#[inline]
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Gives the field and the value of `name` or of `name=number`.
#[inline]
fn read_setting(form: &Form, setting: &[u8]) -> Option<(usize, u64)> {
    let end = setting.iter().position(|&byte| byte == b'=');
    let (name, rest) = setting.split_at(end.unwrap_or(setting.len()));
    let value = match rest {
        [b'=', b'0', b'x', digits @ ..] => read_digits(digits, 16)?,
        [b'=', digits @ ..] => read_digits(digits, 10)?,
        _ => 1,
    };
    let mut names = form.fields.iter().map(|field| field.name.as_bytes());
    Some((names.position(|own| own == name)?, value))
}

/// A number that is too large wraps, and then prints as another.
#[inline]
fn read_digits(digits: &[u8], radix: u32) -> Option<u64> {
    let mut value: u64 = 0;
    for &digit in digits {
        let digit = char::from(digit).to_digit(radix)?;
        value = value.wrapping_mul(radix.into()).wrapping_add(digit.into());
    }
    (!digits.is_empty()).then_some(value)
}
