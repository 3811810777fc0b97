//! A spec's or a kernel's own text, made safe to stand in generated source.

use std::collections::HashSet;

/// Appends a line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $text.push_str(&line);
        $text.push('\n');
    }};
}
pub(crate) use emit;

/// On one line, with nothing that could end a comment, open another or join the next line.
pub fn comment(text: &str) -> String {
    let plain = text.replace(|c: char| !c.is_ascii_graphic() || c == '\\', " ");
    let words = Vec::from_iter(plain.split_whitespace()).join(" ");
    let safe = words.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? ");
    safe.replace("```", "'''").replace("~~~", "---")
}

/// The first paragraph, as a comment.
pub fn summary(prose: &str) -> String {
    comment(prose.split("\n\n").next().unwrap_or_default())
}

pub fn c_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", String::from_iter(text.bytes().map(escape)))
}

/// Gives identifiers that differ from one another, and from those that are taken at the start.
pub struct Namer(HashSet<String>);

impl Namer {
    /// `taken` has spaces between its words.
    pub fn new(taken: &str) -> Namer {
        Namer(taken.split_whitespace().map(str::to_owned).collect())
    }

    /// `lead` goes before a name that starts with no letter.
    pub fn fresh(&mut self, wanted: &str, lead: char) -> String {
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, lead);
        }
        let mut candidates = (1..).map(|nth| if nth == 1 { name.clone() } else { format!("{name}{nth}") });
        candidates.find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }
}

/// Fills each `{{NAME}}` of a template. What is filled in is not looked at again.
pub fn filled(template: &str, holes: &[(&str, &str)]) -> String {
    let mut parts = template.split("{{");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let hole = part
            .split_once("}}")
            .and_then(|(name, rest)| Some((holes.iter().find(|(own, _)| *own == name)?.1, rest)));
        text.extend(<[&str; 2]>::from(hole.unwrap_or(("{{", part))));
    }
    text
}
