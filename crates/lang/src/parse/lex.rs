//! A flat scan of a text, for jobs that must not need it to parse.

use std::ops::Range;

/// Where each comment, string, word and other character lies, white space included.
pub fn lexemes(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end += lexeme_length(&text[start..])?;
        Some(start..end)
    })
}

/// The lexemes that are neither white space nor comments.
pub fn code_lexemes(text: &str) -> impl Iterator<Item = Range<usize>> {
    lexemes(text).filter(|range| {
        let lexeme = &text[range.clone()];
        !is_comment(lexeme) && !lexeme.trim().is_empty()
    })
}

pub fn is_comment(lexeme: &str) -> bool {
    lexeme.starts_with("//") || lexeme.starts_with("/*")
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The length of the lexeme that starts `text`.
pub fn lexeme_length(text: &str) -> Option<usize> {
    let first = text.chars().next()?;
    let end = if text.starts_with("//") {
        text.find('\n')
    } else if let Some(comment) = text.strip_prefix("/*") {
        comment.find("*/").map(|length| length + "/**/".len())
    } else if let Some(string) = text.strip_prefix('"') {
        string.find(['"', '\n']).map(|length| length + 2)
    } else if text.starts_with("..") || text.starts_with("->") {
        Some(2)
    } else {
        let word_end = text.find(|c: char| !is_name_char(c));
        word_end.map(|length| length.max(first.len_utf8()))
    };
    Some(end.unwrap_or(text.len()))
}
