//! Prepares text for the grammar: blanks out comments, and bounds the nesting that it recurses on.

use sassure_lang::Diagnostic;

use crate::lines::Source;

const MAX_NESTING: usize = 64;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn without_comments<'t>(path: &'t str, original: &'t str) -> Result<Source<'t>, Diagnostic> {
    let (mut source, mut open) = (Source::empty(path, original), Vec::new());
    let error =
        |source: &Source, at: usize, message: &str| Diagnostic::new(message).at(source.place_at(at, 1));
    let mut rest = original;
    while !rest.is_empty() {
        let at = original.len() - rest.len();
        if let Some(length) = comment_length(rest) {
            let length = length.ok_or_else(|| error(&source, at, "this comment never ends"))?;
            source.text.extend(rest[..length].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            rest = &rest[length..];
            continue;
        }
        let length = match rest.as_bytes()[0] {
            b'"' => string_length(rest).ok_or_else(|| error(&source, at, "this string never ends"))?,
            b'(' | b'[' | b'{' if open.len() == MAX_NESTING => {
                return Err(error(&source, at, &format!("brackets nest more than {MAX_NESTING} deep")));
            }
            b'(' | b'[' | b'{' => {
                open.push(at);
                1
            }
            closing @ (b')' | b']' | b'}') => match open.pop() {
                Some(start) if [*b"()", *b"[]", *b"{}"].contains(&[original.as_bytes()[start], closing]) => 1,
                Some(start) => return Err(error(&source, start, "this bracket is never closed")),
                None => return Err(error(&source, at, "this bracket closes nothing")),
            },
            _ => 1 + rest.bytes().skip(1).take_while(|byte| !b"/\"()[]{}".contains(byte)).count(),
        };
        source.text.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    match open.pop() {
        Some(start) => Err(error(&source, start, "this bracket is never closed")),
        None => Ok(source),
    }
}

/// The text from its first token on.
pub fn after_comments(mut text: &str) -> &str {
    while let Some(Some(length)) = comment_length(text.trim_start()) {
        text = &text.trim_start()[length..];
    }
    text.trim_start()
}

/// `None` if no comment starts here, and `Some(None)` for one that never ends.
fn comment_length(text: &str) -> Option<Option<usize>> {
    if text.starts_with("//") {
        Some(text.find('\n').or(Some(text.len())))
    } else if let Some(inside) = text.strip_prefix("/*") {
        Some(inside.find("*/").map(|end| end + "/**/".len()))
    } else {
        text.starts_with(BYTE_ORDER_MARK).then_some(Some(BYTE_ORDER_MARK.len()))
    }
}

fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(at + 1),
            (_, b'\n') => return None,
            (_, b'\\') => _ = bytes.next(),
            _ => {}
        }
    }
}

/// A statement on one line, cut short if it is long.
pub fn on_one_line(statement: &str) -> String {
    const MOST_BYTES: usize = 300;
    let shown = &statement[..statement.floor_char_boundary(MOST_BYTES)];
    let ellipsis = if shown.len() < statement.len() { " ..." } else { "" };
    shown.split_whitespace().collect::<Vec<_>>().join(" ") + ellipsis
}
