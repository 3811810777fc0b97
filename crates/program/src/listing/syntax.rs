//! The smallest parts of a listing: directives, labels, names and numbers.

use crate::source::{bracketed_comment_length, lines};

/// The format's version, which a listing states with `.listing`.
pub const VERSION: u64 = 2;

/// A trimmed line, split at its first space. It is a directive only if its name starts with a dot.
#[derive(Clone, Copy)]
pub struct Directive<'t> {
    pub name: &'t str,
    pub operands: &'t str,
}

impl<'t> Directive<'t> {
    pub fn split(line: &'t str) -> Self {
        let (name, operands) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
        Directive {
            name,
            operands: operands.trim_end_matches(';').trim(),
        }
    }

    pub fn is(self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// The lines that may be directives. It is a quick look, to which a comment may seem one too.
pub fn directives(text: &str) -> impl Iterator<Item = Directive<'_>> {
    lines(text)
        .filter(|line| !is_listed_instruction(line))
        .map(str::trim_start)
        .map(|line| line[bracketed_comment_length(line).unwrap_or(0)..].trim_start())
        .filter(|line| line.starts_with('.'))
        .map(|line| Directive::split(line.trim_end()))
}

/// True if the line starts as `disasm` writes an instruction: an offset, and a guard or a mnemonic.
#[inline]
fn is_listed_instruction(line: &str) -> bool {
    let Some(rest) = line.as_bytes().strip_prefix(b"  /*") else {
        return false;
    };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_hexdigit());
    let after = &rest[digits.count()..];
    matches!(after, [b'*', b'/', b' ', b' ', b'@' | b'A'..=b'Z', ..])
}

/// Splits a leading `label:` from a trimmed statement.
pub fn split_label(statement: &str) -> Option<(&str, &str)> {
    memchr::memchr(b':', statement.as_bytes())?;
    let (label, rest) = statement.split_at(statement.find(|c| !is_label_char(c))?);
    let rest = rest.trim_start().strip_prefix(':')?;
    let is_label = label.starts_with(|c: char| !c.is_ascii_digit()) && !rest.starts_with(':');
    is_label.then(|| (label, rest.trim_start()))
}

pub fn is_label_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// True if the name of a register, a constant or a parameter can start with this.
pub fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

/// True if the instruction has an annotation, which is in braces after its semicolon.
pub fn has_annotation(line: &str) -> bool {
    let bytes = line.as_bytes();
    let end = memchr::memchr(b';', bytes);
    end.is_some_and(|end| memchr::memchr(b'{', &bytes[end..]).is_some())
}

/// Reads a decimal or `0x` number.
pub fn number(text: &str) -> Option<u128> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
