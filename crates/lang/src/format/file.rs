//! Formats one file, and checks that the result parses as the same thing.

use super::columns::render;
use super::lines::lines;
use super::tokens::tokens;
use crate::diagnostic::Diagnostic;
use crate::parse::{Rule, parse_tree};
use crate::source::{Checked, Sources};

/// The text in the standard layout. It has plain newlines, and `path` names it in errors.
pub fn format(path: &str, text: &str) -> Result<String, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.add(path.to_owned(), text.to_owned());
    let tree = parse_tree(file, text).map_err(|problem| sources.locate(problem))?;
    let formatted = render(&lines(&tokens(text, tree)));
    if meaning(file, &formatted).ok() != meaning(file, text).ok() {
        let message =
            format!("{path} cannot be formatted, since its spacing decides what it means");
        return Err(Diagnostic::refused(message));
    }
    Ok(formatted)
}

/// The rule of each node of the parse tree, and the text of each token.
fn meaning(file: usize, text: &str) -> Checked<(Vec<Rule>, Vec<&str>)> {
    let tree = parse_tree(file, text)?;
    let nodes = tree.clone().into_inner().flatten();
    let rules = nodes.map(|node| node.as_rule()).collect();
    Ok((
        rules,
        tokens(text, tree).iter().map(|token| token.text).collect(),
    ))
}
