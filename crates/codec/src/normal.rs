//! The normal form of assembly text, in which a space counts only between two words.

use std::ops::Range;

/// Text in the shape in which two are compared.
pub fn normalise(text: &str) -> String {
    Normalised::new(text).text
}

/// True if the character can be part of a mnemonic, a register or a number.
#[inline]
pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && c.is_alphanumeric()
}

/// Text in normal form, which remembers where it came from.
pub struct Normalised {
    pub text: String,
    /// For each byte and for the end, its column in the text as it was typed.
    columns: Vec<usize>,
}

impl Normalised {
    pub fn new(typed: &str) -> Normalised {
        let mut text = String::with_capacity(typed.len());
        let mut columns = Vec::with_capacity(typed.len() + 1);
        let mut gap = None;
        for (column, c) in typed.char_indices() {
            if c.is_whitespace() {
                gap.get_or_insert(column);
                continue;
            }
            if let Some(gap) = gap.take()
                && is_word_char(c)
                && text.ends_with(is_word_char)
            {
                text.push(' ');
                columns.push(gap);
            }
            text.push(c);
            columns.push(column);
            if !c.is_ascii() {
                columns.extend(column + 1..column + c.len_utf8());
            }
        }
        columns.push(typed.trim_end().len());
        Normalised { text, columns }
    }

    /// The columns at which a part of the normal text was typed.
    pub fn as_typed(&self, part: Range<usize>) -> Range<usize> {
        let start = self.columns[part.start];
        if part.is_empty() {
            return start..start;
        }
        start..self.columns[part.end - 1] + 1
    }
}
