//! Gathers tokens into lines, and indents each by the brackets that it is inside.

use super::tokens::{Table, Token};

const INDENT: usize = 2;

#[derive(Default)]
pub struct Line<'t> {
    pub follows_blank: bool,
    pub indent: usize,
    /// Its code. Only a row of a table has several cells.
    pub cells: Vec<String>,
    pub table: Option<Table>,
    /// The `//` comment that follows its code.
    pub comment: Option<&'t str>,
}

pub fn lines<'t>(tokens: &[Token<'t>]) -> Vec<Line<'t>> {
    let mut indenter = Indenter::default();
    let mut lines = Vec::new();
    let mut done = 0;
    // The first token from this line on that is not a comment.
    let mut code = 0;
    for own in tokens.chunk_by(|_, next| next.breaks == 0) {
        let previous = tokens[..done].last();
        code = code.max(done);
        while tokens.get(code).is_some_and(Token::is_comment) {
            code += 1;
        }
        let indent = indenter.indent(&own[0], tokens.get(code), previous);
        let mut line = indenter.line(own, indent);
        line.follows_blank = own[0].breaks > 1
            && previous.is_some_and(|token| !is_opener(token))
            && !is_closer(&own[0]);
        lines.push(line);
        done += own.len();
    }
    lines
}

/// A bracket that is still open.
#[derive(Clone, Copy)]
struct Bracket {
    /// The indentation of the line that opened it, and so of one that starts by closing it.
    outer: usize,
    /// That of the lines inside it.
    inner: usize,
}

#[derive(Default)]
struct Indenter {
    open: Vec<Bracket>,
    /// What the next bracket takes as its `outer`.
    outer: usize,
}

impl Indenter {
    fn line<'t>(&mut self, own: &[Token<'t>], indent: usize) -> Line<'t> {
        let mut line = Line {
            indent,
            cells: vec![String::new()],
            ..Line::default()
        };
        let code = match own {
            [code @ .., last] if !code.is_empty() && last.text.starts_with("//") => {
                line.comment = Some(last.text);
                code
            }
            _ => own,
        };
        if !code[0].is_comment() {
            self.outer = line.indent;
        }
        line.table = table_of(code);
        for (index, token) in code.iter().enumerate() {
            match token.cell.filter(|_| line.table.is_some()) {
                Some(cell) => line.cells.resize(cell.column + 1, String::new()),
                None if index != 0 && !token.is_tight => push(&mut line, " "),
                None => {}
            }
            push(&mut line, token.text);
            if is_opener(token) {
                // A list that starts on its bracket's line goes on beneath its first entry.
                let is_hanging =
                    token.text != "{" && index + 1 < code.len() && line.table.is_none();
                let inner = if is_hanging {
                    line.indent + line.cells[0].chars().count()
                } else {
                    self.outer + INDENT
                };
                self.open.push(Bracket {
                    outer: self.outer,
                    inner,
                });
            } else if is_closer(token)
                && let Some(bracket) = self.open.pop()
            {
                self.outer = bracket.outer;
            }
        }
        line
    }

    /// A comment is indented as the code below it is, but stays inside a bracket that that closes.
    fn indent(&self, start: &Token, code: Option<&Token>, previous: Option<&Token>) -> usize {
        let bracket = self.open.last().copied();
        let inner = bracket.map_or(0, |bracket| bracket.inner);
        let Some(first) = code else {
            return inner;
        };
        let follows_block = previous.is_some_and(|token| token.text == "}" || token.is_comment());
        if is_closer(start) {
            bracket.map_or(0, |bracket| bracket.outer)
        } else if first.is_start || is_closer(first) || first.text == "{" {
            inner
        } else if first.text == "else" && follows_block {
            self.outer
        } else {
            inner + INDENT
        }
    }
}

/// The table that these tokens are exactly one row of, if they are.
fn table_of(code: &[Token]) -> Option<Table> {
    let first = code[0].cell?;
    let columns: Vec<usize> = code
        .iter()
        .filter_map(|token| Some(token.cell?.column))
        .collect();
    let is_one_row =
        columns.is_sorted_by(|a, b| a < b) && code.iter().all(|token| token.text != "}");
    (code[0].is_start && is_one_row).then_some(first.table)
}

fn push(line: &mut Line, text: &str) {
    line.cells
        .last_mut()
        .expect("a line has a cell")
        .push_str(text);
}

fn is_opener(token: &Token) -> bool {
    matches!(token.text, "{" | "(" | "[")
}

fn is_closer(token: &Token) -> bool {
    matches!(token.text, "}" | ")" | "]")
}
