//! Quotes a piece of a spec, with a layout's arguments in place of its parameters.

use std::ops::Range;

use crate::parse::lex::code_lexemes;
use crate::source::{Sources, Span};

/// Each parameter of a layout, with the text of its argument.
pub type Arguments<'a> = [(&'a str, String)];

/// The text at `span`, without the indentation of its first line or the comments that follow it.
pub fn quote(sources: &Sources, span: Span, arguments: &Arguments) -> String {
    let text = sources.text(span);
    let lexemes: Vec<Range<usize>> = code_lexemes(text).collect();
    let lexeme = |index: usize| lexemes.get(index).map_or("", |range| &text[range.clone()]);
    let mut arguments: Vec<&(&str, String)> = arguments.iter().collect();
    let mut declared = None;
    let mut quoted = String::new();
    let mut end = 0;
    for (index, range) in lexemes.iter().enumerate() {
        let word = lexeme(index);
        let before = lexeme(index.wrapping_sub(1));
        let after = lexeme(index + 1);
        quoted += &text[end..range.start];
        end = range.end;
        // A local hides the parameter of its name, from the end of its declaration on.
        if matches!(word, ";" | "{")
            && let Some(local) = declared.take()
        {
            arguments.retain(|(parameter, _)| *parameter != local);
        }
        if matches!(before, "let" | "var" | "for" | "repeat") {
            declared = Some(word);
        }
        let is_declaration =
            after == ":" || matches!(before, "let" | "var" | "for" | "repeat" | "form");
        match arguments.iter().find(|(parameter, _)| *parameter == word) {
            Some((_, argument)) if before != "." && !is_declaration => {
                quoted += &bracketed(argument, before, after);
            }
            _ if word.starts_with('"') => quoted += &filled(word, &arguments),
            _ => quoted += word,
        }
    }
    let line = sources.place(span).text;
    let indent = &line[..line.len() - line.trim_start().len()];
    quoted.replace(&format!("\n{indent}"), "\n")
}

/// The argument, in brackets if an operator beside it could take part of it.
fn bracketed(argument: &str, before: &str, after: &str) -> String {
    let is_alone = matches!(
        before,
        "" | "(" | "[" | "," | "=" | "@" | ":" | "fixed" | "ignored" | "reserved"
    ) && matches!(after, "" | ")" | "]" | "," | "=" | ";");
    let mut depth = 0usize;
    let mut has_operator = false;
    for range in code_lexemes(argument) {
        match &argument[range] {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            lexeme => {
                has_operator |= depth == 0 && lexeme.starts_with(|c| "+-*/%&|^<>=!~@".contains(c))
            }
        }
    }
    if has_operator && !is_alone {
        format!("({argument})")
    } else {
        argument.to_owned()
    }
}

/// A template, with the arguments that are texts in the holes of their parameters.
fn filled(template: &str, arguments: &[&(&str, String)]) -> String {
    let mut template = template.to_owned();
    for (parameter, argument) in arguments {
        if let Some(text) = argument
            .strip_prefix('"')
            .and_then(|text| text.strip_suffix('"'))
        {
            template = template.replace(&format!("{{{parameter}}}"), text);
        }
    }
    template
}
