//! Cuts a text into tokens, each with what the parse tree says of its place.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use pest::iterators::Pair;

use crate::parse::Rule;
use crate::parse::lex::{is_comment, lexeme_length};

pub struct Token<'t> {
    pub text: &'t str,
    /// The newlines between it and the token before.
    pub breaks: usize,
    /// True if no space comes before it.
    pub is_tight: bool,
    /// True if it starts an item, a member, a statement or an entry of a list.
    pub is_start: bool,
    /// The cell that it starts, if its line is a row of a table.
    pub cell: Option<Cell>,
}

impl Token<'_> {
    pub fn is_comment(&self) -> bool {
        is_comment(self.text)
    }
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub table: Table,
    pub column: usize,
}

/// An enum or a table of latencies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Table {
    /// Its offset, which tells it from the others.
    start: usize,
    /// The spaces between its columns.
    pub gap: usize,
}

pub fn tokens<'t>(text: &'t str, tree: Pair<Rule>) -> Vec<Token<'t>> {
    let mut marks = Marks::default();
    marks.visit(tree, Rule::file);
    let mut tokens: Vec<Token> = Vec::new();
    let mut breaks = 0;
    let mut clings = false;
    let mut start = 0;
    while let Some(plain_length) = lexeme_length(&text[start..]) {
        let length = marks.atoms.get(&start).copied().unwrap_or(plain_length);
        let lexeme = text[start..start + length].trim_end();
        if lexeme.is_empty() {
            breaks += usize::from(text[start..].starts_with('\n'));
        } else {
            let joins_ports = lexeme == "|" && marks.latencies.iter().any(|at| at.contains(&start));
            let closes_nothing =
                lexeme == "}" && tokens.last().is_some_and(|last| last.text == "{");
            let is_tight = clings
                || joins_ports
                || closes_nothing
                || marks.tight.contains(&start)
                || matches!(lexeme, "," | ";" | ":" | "?" | ")" | "]" | "..");
            tokens.push(Token {
                text: lexeme,
                breaks,
                is_tight: is_tight && !is_comment(lexeme),
                is_start: marks.starts.contains(&start),
                cell: marks.cells.get(&start).copied(),
            });
            clings =
                joins_ports || marks.signs.contains(&start) || matches!(lexeme, "(" | "[" | "..");
            breaks = 0;
        }
        start += length;
    }
    tokens
}

/// What the tree says of the tokens that start at these offsets.
#[derive(Default)]
struct Marks {
    /// The lengths of the tokens that a flat scan would cut apart.
    atoms: HashMap<usize, usize>,
    tight: HashSet<usize>,
    /// Unary operators.
    signs: HashSet<usize>,
    starts: HashSet<usize>,
    cells: HashMap<usize, Cell>,
    latencies: Vec<Range<usize>>,
}

impl Marks {
    fn visit(&mut self, node: Pair<Rule>, parent: Rule) {
        use Rule::*;
        let rule = node.as_rule();
        let start = node.as_span().start();
        let is_entry = matches!(
            parent,
            file | body | block | arguments | list | code | needs
        );
        if is_entry
            || matches!(
                rule,
                item | parameter | variant | others | naming | arm | property | selector
            )
            || matches!(rule, heading | row | requires | code | ensures)
            || parent == launch
        {
            self.starts.insert(start);
        }
        match rule {
            unary => {
                self.signs.insert(start);
            }
            index | dot => {
                self.tight.insert(start);
            }
            arguments | parameters if !matches!(parent, variant | enumeration) => {
                self.tight.insert(start);
            }
            // `not in` is two words.
            operator if node.as_str().starts_with("not") => return,
            enumeration => self.enum_cells(&node),
            latencies => self.latency_cells(&node),
            _ => {}
        }
        if matches!(
            rule,
            float | operator | arrow | dot | mnemonic | selector | port | hazard | code_line
        ) {
            self.atoms.insert(start, node.as_str().len());
            return;
        }
        for child in node.into_inner() {
            self.visit(child, rule);
        }
    }

    /// A value's name, number, spelling and columns each have a cell.
    fn enum_cells(&mut self, node: &Pair<Rule>) {
        let table = Table {
            start: node.as_span().start(),
            gap: 1,
        };
        let children = node.clone().into_inner();
        let variants = children.filter(|child| child.as_rule() == Rule::variant);
        for part in variants.flat_map(Pair::into_inner) {
            let column = match part.as_rule() {
                Rule::variant_name => 0,
                Rule::equals => 1,
                Rule::string => 2,
                Rule::arguments => 3,
                _ => continue,
            };
            self.cells
                .insert(part.as_span().start(), Cell { table, column });
        }
    }

    fn latency_cells(&mut self, node: &Pair<Rule>) {
        let span = node.as_span();
        self.latencies.push(span.start()..span.end());
        let table = Table {
            start: span.start(),
            gap: 3,
        };
        let mut add = |part: &Pair<Rule>, column| {
            self.cells
                .insert(part.as_span().start(), Cell { table, column });
        };
        let mut headings = 0;
        for child in node.clone().into_inner() {
            match child.as_rule() {
                Rule::heading => {
                    headings += 1;
                    add(&child, headings);
                }
                Rule::row => {
                    let parts = child
                        .into_inner()
                        .filter(|part| part.as_rule() != Rule::colon);
                    for (column, part) in parts.enumerate() {
                        add(&part, column);
                    }
                }
                _ => {}
            }
        }
    }
}
