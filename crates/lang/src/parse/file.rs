//! Parses a whole file, and words its syntax errors.

use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};
use pest::iterators::{Pair, Pairs};

use super::item::item;
use super::nesting::check_nesting;
use super::tree::{Grammar, Rule, Tree};
use crate::ast::{Item, Number};
use crate::source::{Checked, Problem, Span};

/// The newest version of the language, and that of a file with no `language` line.
const LANGUAGE_VERSION: u128 = 1;
/// An error quotes no more than this of an unexpected word.
const MAX_QUOTED_CHARS: usize = 24;

/// The items in `text`, which is the source with the number `file`.
pub fn parse(file: usize, text: &str) -> Checked<Vec<Item>> {
    let mut root = Tree::new(file, parse_tree(file, text)?);
    if let Some(mut language) = root.take(Rule::language) {
        check_version(&language.next().number()?)?;
    }
    root.each(Rule::item, item)
}

/// The grammar's own tree, for tools that work on the text as it is written.
pub fn parse_tree(file: usize, text: &str) -> Checked<Pair<'_, Rule>> {
    check_nesting(file, text)?;
    let mut pairs =
        Grammar::parse(Rule::file, text).map_err(|error| syntax_error(file, text, &error))?;
    check_strings(file, text, &pairs)?;
    Ok(pairs.next().expect("a parse gives its root"))
}

fn check_version(version: &Number) -> Checked<()> {
    if version.value == LANGUAGE_VERSION {
        return Ok(());
    }
    let message = format!("this file needs language {}", version.value);
    let help = format!("this sassure reads language {LANGUAGE_VERSION}; install a newer one");
    Err(Problem::new(version.span, message).help(help))
}

/// Bytes that are not UTF-8 do no harm in a comment, but in a string they would be printed.
fn check_strings(file: usize, text: &str, pairs: &Pairs<Rule>) -> Checked<()> {
    if !text.contains(char::REPLACEMENT_CHARACTER) {
        return Ok(());
    }
    for pair in pairs.clone().flatten() {
        if pair.as_rule() == Rule::string && pair.as_str().contains(char::REPLACEMENT_CHARACTER) {
            let problem = Problem::new(Tree::new(file, pair).span, "this string is not UTF-8");
            return Err(problem.help("save the file as UTF-8"));
        }
    }
    Ok(())
}

fn syntax_error(file: usize, text: &str, error: &Error<Rule>) -> Problem {
    let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
    let problem = match text[start..].split_whitespace().next() {
        Some(word) => {
            let found: String = word.chars().take(MAX_QUOTED_CHARS).collect();
            let end = start + found.len();
            Problem::new(Span { file, start, end }, format!("unexpected `{found}`"))
        }
        None => {
            let end = text.trim_end().len();
            Problem::new(
                Span {
                    file,
                    start: end,
                    end,
                },
                "the file ends too soon",
            )
        }
    };
    problem.suggest(expectation(error))
}

fn expectation(error: &Error<Rule>) -> Option<String> {
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return None;
    };
    let mut expected: Vec<&str> = positives.iter().copied().filter_map(describe).collect();
    expected.sort_unstable();
    expected.dedup();
    (!expected.is_empty()).then(|| format!("expected {}", expected.join(", or ")))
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
        Rule::name | Rule::variant_name | Rule::mnemonic | Rule::parameter | Rule::variant => {
            "a name"
        }
        Rule::property | Rule::selector | Rule::port | Rule::need | Rule::naming => "a name",
        Rule::hazard => "`read after write`, `write after write` or `write after read`",
        Rule::number | Rule::float => "a number",
        Rule::type_name => "a type such as `u32` or `f32`",
        Rule::list => "`[`",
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
