//! Syntax templates: text with `{holes}` and `{?optional groups}`.

use pest::Parser;

use super::{Grammar, MAX_NESTING, Parsed, Rule, Tree};
use crate::Radix;
use crate::ast::Word;
use crate::source::{Problem, Span};

pub enum Piece {
    Literal(String),
    Hole(Word, Radix),
    Optional(Vec<Piece>),
}

pub fn template(text: &Word) -> Parsed<Vec<Piece>> {
    if text.value.matches("{?").count() > MAX_NESTING {
        return Err(Problem::new(
            text.span,
            format!("this syntax has more than {MAX_NESTING} optional groups"),
        ));
    }
    let mut pairs = Grammar::parse(Rule::template, &text.value).map_err(|_| {
        Problem::new(text.span, "the braces in this syntax do not make sense")
            .help("write {name}, {name:dec}, {name:unsigned} or {?optional text}; a plain brace is \\{")
    })?;
    Ok(pieces(Tree::new(text.span.file, pairs.next().expect("a parse gives its root")), text))
}

fn pieces(mut tree: Tree, whole: &Word) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some(pair) = tree.children.pop_front() {
        let exact = pair.as_str();
        let mut piece = Tree::new(whole.span.file, pair);
        pieces.push(match piece.rule {
            Rule::literal => Piece::Literal(exact.replace("\\{", "{").replace("\\}", "}")),
            Rule::optional => Piece::Optional(self::pieces(piece, whole)),
            _ => {
                let mut name = piece.next().word();
                let base = whole.span.start;
                name.span = Span { start: base + name.span.start, end: base + name.span.end, ..name.span };
                let radix = match piece.try_next().map(|radix| radix.text) {
                    None => Radix::Hex,
                    Some(":dec") => Radix::Decimal,
                    Some(_) => Radix::Unsigned,
                };
                Piece::Hole(name, radix)
            }
        });
    }
    pieces
}
