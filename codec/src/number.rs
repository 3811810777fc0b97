//! Numbers in assembly text, spelled as NVIDIA's disassembler spells them.

use std::fmt::Write;

use half::{bf16, f16};
use sassure_lang::ir::FloatFormat;

pub fn write_integer(text: &mut String, value: i128, decimal: bool) {
    let (sign, magnitude) = (if value < 0 { "-" } else { "" }, value.unsigned_abs());
    text.push_str(sign);
    text.push_str(if decimal { "" } else { "0x" });
    let digit = |digit: u32| char::from_digit(digit, 16).unwrap_or('?');
    // Nearly every number in a listing is a register or is small, and `write!` costs more than they do.
    let _ = match (u32::try_from(magnitude), decimal) {
        (Ok(small), false) => {
            return text
                .extend((0..=small.max(1).ilog2() / 4).rev().map(|place| digit(small >> (4 * place) & 15)));
        }
        (Ok(small @ ..1000), true) => {
            let places = [100, 10, 1].into_iter().filter(|&place| place <= small.max(1));
            return text.extend(places.map(|place| digit(small / place % 10)));
        }
        (_, true) => write!(text, "{magnitude}"),
        (_, false) => write!(text, "{magnitude:x}"),
    };
}

/// The integer that starts `text`, and its length. A huge one saturates, and so fits no field.
pub fn scan_integer(text: &str) -> Option<(i128, usize)> {
    let sign = usize::from(text.starts_with('-'));
    let is_hex = text.get(sign..sign + 2).is_some_and(|prefix| prefix.eq_ignore_ascii_case("0x"));
    let (start, radix) = if is_hex { (sign + 2, 16) } else { (sign, 10) };
    let digits = text[start..].chars().take_while(|c| c.is_digit(radix)).count();
    // A leading zero means octal to some readers and nothing to others.
    if digits == 0 || !is_hex && digits > 1 && text[start..].starts_with('0') {
        return None;
    }
    let magnitude = i128::from_str_radix(&text[start..start + digits], radix).unwrap_or(i128::MAX);
    Some((if sign == 1 { -magnitude } else { magnitude }, start + digits))
}

/// A float given by its bits, as PTX writes it, for an operand of `width` bits; and its length.
/// A double such as 0d3FF0000000000000 may stand for the nearest single, but 0f3F800000 is only ever a single.
pub fn scan_exact_float(width: u32, text: &str) -> Option<(u64, usize)> {
    let bits = |digits: usize| {
        let digits = text.get(2..2 + digits).filter(|digits| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, 16).ok()
    };
    match (text.get(..2)?, width) {
        ("0f" | "0F", 32) => Some((bits(8)?, 10)),
        ("0d" | "0D", 32) => Some(((f64::from_bits(bits(16)?) as f32).to_bits().into(), 18)),
        ("0d" | "0D", 64) => Some((bits(16)?, 18)),
        _ => None,
    }
}

pub fn is_nan(format: FloatFormat, bits: u64) -> bool {
    bits & !format.sign_bit() > format.infinity()
}

/// C's `%.20g`, but `%.20e` from 1e9 up. A NaN shows its sign, and only a double whether it is quiet.
pub fn float_text(format: FloatFormat, bits: u64) -> String {
    let (is_negative, magnitude) = (bits & format.sign_bit() != 0, bits & !format.sign_bit());
    if magnitude >= format.infinity() {
        let is_signalling = format == FloatFormat::F64 && magnitude >> (format.fraction_bits() - 1) & 1 == 0;
        let name = if !is_nan(format, bits) {
            "INF"
        } else if is_signalling {
            "SNAN"
        } else {
            "QNAN"
        };
        return format!("{}{name}", if is_negative { '-' } else { '+' });
    }
    let value = match format {
        FloatFormat::F16 => f16::from_bits(bits as u16).to_f64(),
        FloatFormat::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        FloatFormat::F32 => f32::from_bits(bits as u32).into(),
        FloatFormat::F64 => f64::from_bits(bits),
    };
    if value == 0.0 {
        return if is_negative { "-0.0" } else { "0" }.to_owned();
    }
    let is_large = value.abs() >= 1e9;
    let scientific = format!("{value:.*e}", if is_large { 20 } else { 19 });
    let (digits, exponent) = scientific.split_once('e').expect("`e` formatting writes an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is a number");
    let trim = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent {
        _ if is_large => format!("{digits}e{exponent:+03}"),
        ..-4 => format!("{}e{exponent:+03}", trim(digits)),
        _ => trim(&format!("{value:.*}", (19 - exponent) as usize)),
    }
}

/// The float that starts `text`, and its length. The inner `None` is one too large for the format.
/// A signalling NaN gets the highest payload bit, so that it survives in a field that drops low bits.
pub fn scan_float(format: FloatFormat, text: &str) -> Option<(Option<u64>, usize)> {
    let start = usize::from(text.starts_with(['-', '+']));
    let sign = if text.starts_with('-') { format.sign_bit() } else { 0 };
    let has = |word: &str| {
        text.get(start..start + word.len()).is_some_and(|found| found.eq_ignore_ascii_case(word))
    };
    let quiet = 1 << (format.fraction_bits() - 1);
    if let Some((word, payload)) =
        [("INF", 0), ("QNAN", quiet), ("SNAN", quiet >> 1)].into_iter().find(|(word, _)| has(word))
    {
        return Some((Some(sign | format.infinity() | payload), start + word.len()));
    }
    if let Some((bits, length)) = scan_exact_float(format.width(), &text[start..]) {
        return Some((Some(sign ^ bits), start + length));
    }
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = Some(digits(start)).filter(|&end| end > start)?;
    for marks in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
        if let Some(mark) = marks.iter().find(|mark| text[end..].starts_with(**mark))
            && digits(end + mark.len()) > end + mark.len()
        {
            end = digits(end + mark.len());
        }
    }
    let wide: f64 = text[start..end].parse().ok()?;
    let bits = match format {
        FloatFormat::F16 => f16::from_f64(wide).to_bits().into(),
        FloatFormat::Bf16 => bf16::from_f64(wide).to_bits().into(),
        FloatFormat::F32 => text[start..end].parse::<f32>().ok()?.to_bits().into(),
        FloatFormat::F64 => wide.to_bits(),
    };
    Some(((bits != format.infinity()).then_some(sign | bits), end))
}
