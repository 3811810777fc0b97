//! Refuses deep nesting with a flat scan of the tokens, before the recursive parser meets it.

use std::ops::Range;

use super::lex::lexemes;
use crate::source::{Checked, Problem, Span};

pub const MAX_NESTING: usize = 64;

pub fn check_nesting(file: usize, text: &str) -> Checked<()> {
    let mut brackets = 0usize;
    // An `if` or `match` nests too, from its keyword to its brace: `if if a { .. } { .. }`.
    let mut conditions = 0usize;
    for Range { start, end } in lexemes(text) {
        match &text[start..end] {
            "if" | "match" => conditions += 1,
            "(" | "[" => brackets += 1,
            "{" => {
                brackets += 1;
                conditions = conditions.saturating_sub(1);
            }
            ")" | "]" | "}" => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        if brackets + conditions > MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} deep");
            let problem = Problem::new(Span { file, start, end }, message);
            return Err(problem.help("name the inner parts with `let` or `fn`"));
        }
    }
    Ok(())
}
