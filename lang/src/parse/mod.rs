//! Text to syntax tree.

mod expr;
mod item;
pub mod template;
mod timing;

use std::collections::VecDeque;

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;

use crate::ast::{Item, Number, Spanned, Word};
use crate::source::{Problem, Span};

/// The newest version of the language, and that of a file with no `language` line.
const LANGUAGE_VERSION: u128 = 1;
const MAX_NESTING: usize = 64;

#[derive(pest_derive::Parser)]
#[grammar = "grammar.pest"]
struct Grammar;

type Parsed<T> = Result<T, Problem>;

pub fn parse(file: usize, text: &str) -> Parsed<Vec<Item>> {
    check_nesting(file, text)?;
    let mut pairs = Grammar::parse(Rule::file, text).map_err(|error| syntax_error(file, text, &error))?;
    let mut root = Tree::new(file, pairs.next().expect("a parse gives its root"));
    if let Some(mut language) = root.take(Rule::language) {
        let version = language.next().number()?;
        if version.value != LANGUAGE_VERSION {
            return Err(Problem::new(version.span, format!("this file needs language {}", version.value))
                .help(format!("this sassure reads language {LANGUAGE_VERSION}; install a newer one")));
        }
    }
    root.each(Rule::item, item::item)
}

/// A node of pest's tree, whose children are taken in order.
struct Tree<'t> {
    rule: Rule,
    text: &'t str,
    span: Span,
    children: VecDeque<Pair<'t, Rule>>,
}

impl<'t> Tree<'t> {
    fn new(file: usize, pair: Pair<'t, Rule>) -> Self {
        use Rule::{EOI, arrow, close, close_bracket, close_paren, colon, equals, open};
        let (start, text) = (pair.as_span().start(), pair.as_str().trim_end());
        let span = Span { file, start, end: start + text.len() };
        let is_content = |child: &Pair<Rule>| {
            !matches!(
                child.as_rule(),
                open | close | close_paren | close_bracket | colon | equals | arrow | EOI
            )
        };
        Tree { rule: pair.as_rule(), text, span, children: pair.into_inner().filter(is_content).collect() }
    }

    fn try_next(&mut self) -> Option<Tree<'t>> {
        self.children.pop_front().map(|pair| Tree::new(self.span.file, pair))
    }

    fn next(&mut self) -> Tree<'t> {
        self.try_next().expect("the grammar requires this child")
    }

    fn take(&mut self, rule: Rule) -> Option<Tree<'t>> {
        (self.children.front()?.as_rule() == rule).then(|| self.next())
    }

    fn optional<T>(&mut self, rule: Rule, build: impl FnOnce(Tree<'t>) -> Parsed<T>) -> Parsed<Option<T>> {
        self.take(rule).map(build).transpose()
    }

    fn each<T>(&mut self, rule: Rule, build: impl FnMut(Tree<'t>) -> Parsed<T>) -> Parsed<Vec<T>> {
        std::iter::from_fn(|| self.take(rule)).map(build).collect()
    }

    fn word(self) -> Word {
        let quote = usize::from(self.rule == Rule::string);
        let span = Span { start: self.span.start + quote, end: self.span.end - quote, ..self.span };
        Spanned { value: self.text[quote..self.text.len() - quote].to_owned(), span }
    }

    fn number(self) -> Parsed<Number> {
        let value = parse_number(self.text).ok_or_else(|| {
            Problem::new(self.span, format!("`{}` is not a number of at most 127 bits", self.text))
                .help("write it as 42, 0x2a or 0b10_1010")
        })?;
        Ok(Spanned { value, span: self.span })
    }
}

pub fn parse_number(text: &str) -> Option<u128> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let (digits, radix) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (rest, 16),
        Some(("0b", rest)) => (rest, 2),
        _ => (digits.as_str(), 10),
    };
    i128::from_str_radix(digits, radix).ok().map(|value| value as u128)
}

/// Refuses deep nesting before the recursive parser meets it.
fn check_nesting(file: usize, text: &str) -> Parsed<()> {
    let (mut depth, mut at) = (0usize, 0);
    // An `if` or `match` nests too, from its keyword to its brace: `if if a { .. } { .. }`.
    let mut conditions = 0usize;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let past =
            |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |n| from + n + end.len());
        let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = match first {
            '/' if rest.starts_with("//") => past(2, "\n"),
            '/' if rest.starts_with("/*") => past(2, "*/"),
            '"' => rest[1..].find(['"', '\n']).map_or(rest.len(), |n| n + 2),
            _ => word.max(first.len_utf8()),
        };
        match &rest[..length] {
            "if" | "match" => conditions += 1,
            "(" | "[" => depth += 1,
            "{" => (depth, conditions) = (depth + 1, conditions.saturating_sub(1)),
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth + conditions > MAX_NESTING {
            let span = Span { file, start: at, end: at + length };
            return Err(Problem::new(span, format!("this is nested more than {MAX_NESTING} deep"))
                .help("name the inner parts with `let` or `fn`"));
        }
        at += length;
    }
    Ok(())
}

fn syntax_error(file: usize, text: &str, error: &pest::error::Error<Rule>) -> Problem {
    let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
    let found = text[start..].split_whitespace().next().unwrap_or_default();
    let found: String = found.chars().take(24).collect();
    let mut expected: Vec<&str> = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => {
            positives.iter().filter_map(|r| describe(*r)).collect()
        }
        ErrorVariant::CustomError { .. } => Vec::new(),
    };
    expected.sort_unstable();
    expected.dedup();
    let message =
        if found.is_empty() { "the file ends too soon".to_owned() } else { format!("unexpected `{found}`") };
    let start = if found.is_empty() { text.trim_end().len() } else { start };
    let help = (!expected.is_empty()).then(|| format!("expected {}", expected.join(", or ")));
    Problem::new(Span { file, start, end: start + found.len() }, message).suggest(help)
}

fn describe(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::open | Rule::body | Rule::block => "`{`",
        Rule::close => "`}`",
        Rule::close_paren => "`)`",
        Rule::close_bracket => "`]`",
        Rule::colon => "`:`",
        Rule::equals => "`=`",
        Rule::semicolon => "`;`",
        Rule::arrow => "`=>`",
        Rule::parameters => "`(`",
        Rule::name | Rule::variant_name | Rule::mnemonic | Rule::parameter | Rule::variant => "a name",
        Rule::property | Rule::selector | Rule::port => "a name",
        Rule::hazard => "`read after write`, `write after write` or `write after read`",
        Rule::number => "a number",
        Rule::string => "a text in quotes",
        Rule::expr | Rule::unary => "an expression",
        Rule::operator => "an operator",
        Rule::item | Rule::file => "an item such as `instr`, `enum` or `theorem`",
        Rule::field => "a member such as `name: Type @ bits`, `fixed` or `does`",
        Rule::simple => "a statement",
        Rule::code => "`code`",
        Rule::ensures => "`ensures`",
        Rule::requires => "`requires`",
        _ => return None,
    })
}
