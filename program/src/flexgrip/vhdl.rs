//! As much VHDL as its data files use: comments, constants, and vectors of bits.

use std::sync::LazyLock;

use regex_lite::Regex;
use sassure_lang::Diagnostic;

use crate::lines::Source;

/// The file in lower case, with its comments blanked out.
pub fn source<'t>(path: &'t str, original: &'t str) -> Source<'t> {
    let mut source = Source::empty(path, original);
    for line in original.split_inclusive('\n') {
        let (code, comment) = line.split_at(line.find("--").unwrap_or(line.len()));
        source.text.push_str(&code.to_ascii_lowercase());
        source.text.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
    }
    source
}

/// Each constant's name and expression.
pub fn constants<'s>(source: &'s Source) -> impl Iterator<Item = (&'s str, &'s str)> {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bconstant\s+(\w+)\s*:[^=]*:=([^=]*)$").expect("it is sound"));
    source.text.split(';').filter_map(|statement| {
        let [name, value] = DECLARATION.captures(statement)?.extract().1;
        Some((name, value.trim()))
    })
}

/// An integer, `x"1f"`, `"0101"`, several of those joined by `&`, or a `to_unsigned` of an integer.
pub fn number(source: &Source, expression: &str, bits: u32) -> Result<u32, Diagnostic> {
    static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^std_logic_vector\s*\(\s*to_unsigned\s*\(\s*(\w+)\s*,\s*\w+\s*\)\s*\)$")
            .expect("it is sound")
    });
    let integer = CONVERSION.captures(expression).map_or(expression, |found| found.extract::<1>().1[0]);
    let joined = || {
        expression.split('&').try_fold(0u64, |high, part| {
            let (digit_bits, quoted) = part.trim().strip_prefix('x').map_or((1, part.trim()), |hex| (4, hex));
            let digits = quoted.strip_prefix('"')?.strip_suffix('"').filter(|digits| !digits.is_empty())?;
            digits.chars().filter(|&digit| digit != '_').try_fold(high, |high, digit| {
                Some(high.checked_mul(1 << digit_bits)? | u64::from(digit.to_digit(1 << digit_bits)?))
            })
        })
    };
    match integer.replace('_', "").parse().ok().or_else(joined) {
        Some(value) if value >> bits == 0 => Ok(value as u32),
        Some(_) => Err(source.error(expression, format!("this does not fit in {bits} bits"))),
        None => Err(source.error(expression, r#"expected a number, such as 64, x"0040" or "1000000""#)),
    }
}
