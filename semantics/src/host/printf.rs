//! The device's `printf`. CUDA leaves the formatting to the host's C library; this follows the GNU one.

use fish_printf::Arg;

use super::{Reader, text};
use crate::{FaultKind, Report};

/// Conversions after this many arguments are printed as they stand.
const MOST_ARGUMENTS: i32 = 32;
/// No width, precision or string need be longer.
const LONGEST: usize = Report::OUTPUT_LIMIT;

/// Gives the number of arguments read, or -1 if there is no format.
pub fn print(read: Reader, format: u64, arguments: u64, output: &mut Vec<u8>) -> Result<i32, FaultKind> {
    if format == 0 {
        return Ok(-1);
    }
    let (format, mut arguments) =
        (text(read, format, LONGEST)?, Arguments { read, next: arguments, count: 0 });
    let mut rest = &format[..];
    while !rest.is_empty() {
        let is_full = output.len() > Report::OUTPUT_LIMIT;
        match Conversion::parse(rest).filter(|_| arguments.count < MOST_ARGUMENTS) {
            Some((conversion, after)) => {
                let (field, value) = conversion.read(&mut arguments)?;
                if !is_full {
                    field.write(read, value, output)?;
                }
                rest = after;
            }
            None => {
                output.extend((!is_full).then_some(rest[0]));
                rest = rest.strip_prefix(b"%%").unwrap_or(&rest[1..]);
            }
        }
    }
    Ok(arguments.count)
}

/// Each lies at the next multiple of its size.
struct Arguments<'a> {
    read: Reader<'a>,
    next: u64,
    count: i32,
}

impl Arguments<'_> {
    fn take(&mut self, bytes: u32) -> Result<u64, FaultKind> {
        let address = self.next.checked_next_multiple_of(bytes.into()).unwrap_or(self.next);
        (self.next, self.count) = (address.wrapping_add(bytes.into()), self.count + 1);
        (self.read)(address, bytes)
    }
}

/// `%[flags][width][.precision][size]type`
struct Conversion<'f> {
    flags: &'f [u8],
    /// Digits, or `*`.
    width: &'f [u8],
    precision: Option<&'f [u8]>,
    /// Of an integer.
    bits: u32,
    letter: u8,
}

/// A conversion with numbers for its stars.
struct Field {
    flags: String,
    width: usize,
    precision: Option<usize>,
    bits: u32,
    letter: char,
}

impl<'f> Conversion<'f> {
    /// If the text starts with one, also what follows it.
    fn parse(text: &'f [u8]) -> Option<(Self, &'f [u8])> {
        let span = |text: &'f [u8], set: &[u8]| {
            text.split_at(text.iter().take_while(|byte| set.contains(byte)).count())
        };
        let number = |text: &'f [u8]| {
            if text.starts_with(b"*") { text.split_at(1) } else { span(text, b"0123456789") }
        };
        let (flags, rest) = span(text.strip_prefix(b"%")?, b"#0- +");
        let (width, rest) = number(rest);
        let (precision, rest) =
            rest.strip_prefix(b".").map(number).map_or((None, rest), |(digits, rest)| (Some(digits), rest));
        let (size, rest) = span(rest, b"hljztL");
        let bits = match size {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        let (&letter, rest) =
            rest.split_first().filter(|(letter, _)| b"cdiouxXpeEfFgGaAs".contains(letter))?;
        Some((Conversion { flags, width, precision, bits, letter }, rest))
    }

    fn read(&self, arguments: &mut Arguments) -> Result<(Field, u64), FaultKind> {
        let mut number = |digits: &[u8]| match digits {
            b"*" => Ok(arguments.take(4)? as i32),
            _ => Ok(digits
                .iter()
                .fold(0i32, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))),
        };
        let (width, precision) = (number(self.width)?, self.precision.map(number).transpose()?);
        let is_set = |flag: &char| self.flags.contains(&(*flag as u8)) || *flag == '-' && width < 0;
        let field = Field {
            flags: "#0- +".chars().filter(is_set).collect(),
            width: LONGEST.min(width.unsigned_abs() as usize),
            precision: precision.and_then(|precision| Some(LONGEST.min(precision.try_into().ok()?))),
            bits: self.bits,
            letter: self.letter.into(),
        };
        let is_narrow = self.letter == b'c' || b"diouxX".contains(&self.letter) && self.bits < 64;
        Ok((field, arguments.take(if is_narrow { 4 } else { 8 })?))
    }
}

impl Field {
    fn write(&self, read: Reader, value: u64, output: &mut Vec<u8>) -> Result<(), FaultKind> {
        let unused = 64 - self.bits;
        let body = match self.letter {
            'c' => vec![value as u8],
            's' => text(read, value, self.precision.unwrap_or(LONGEST))?,
            'p' if value == 0 => b"(nil)".to_vec(),
            'p' => self.number('#', 'x', Arg::UInt(value)),
            'd' | 'i' => self.number(None, 'd', Arg::SInt((value << unused).cast_signed() >> unused, 64)),
            'o' | 'u' | 'x' | 'X' => self.number(None, self.letter, Arg::UInt(value << unused >> unused)),
            _ => self.number(None, self.letter, Arg::Float(f64::from_bits(value))),
        };
        let padding = std::iter::repeat_n(b' ', self.width.saturating_sub(body.len()));
        if self.flags.contains('-') {
            output.extend(body.into_iter().chain(padding));
        } else {
            output.extend(padding.chain(body));
        }
        Ok(())
    }

    fn number(&self, extra_flag: impl Into<Option<char>>, letter: char, value: Arg) -> Vec<u8> {
        let flags: String = self.flags.chars().chain(extra_flag.into()).collect();
        let precision = self.precision.map_or(-1, |precision| precision as i64);
        let mut arguments = [Arg::SInt(self.width as i64, 64), Arg::SInt(precision, 64), value];
        let mut text = String::new();
        fish_printf::printf_c_locale(&mut text, &*format!("%{flags}*.*{letter}"), &mut arguments)
            .expect("the format is sound, and its numbers are bounded");
        text.into_bytes()
    }
}
