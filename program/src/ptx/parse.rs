//! Text to syntax, by way of `grammar.pest`.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use sassure_lang::Diagnostic;

use super::syntax::{Expr, File, Function, Instruction, Signature, Space, Statement, Variable};
use crate::lines::Source;

#[derive(pest_derive::Parser)]
#[grammar = "ptx/grammar.pest"]
struct Grammar;

type Pair<'t> = pest::iterators::Pair<'t, Rule>;

pub fn module<'t>(source: &'t Source) -> Result<File<'t>, Diagnostic> {
    let mut file = File::default();
    for item in parse(source, Rule::module, &source.text)?.into_inner() {
        match item.as_rule() {
            Rule::declaration => file.variables.extend(variables(item)),
            Rule::function => file.functions.push(function(item)),
            Rule::alias => {
                if let [new, old] = texts(&item, Rule::name)[..] {
                    file.aliases.push((new, old));
                }
            }
            Rule::source_file => {
                let parts = texts(&item, Rule::string).into_iter().map(|part| &part[1..part.len() - 1]);
                let path = parts.collect::<Vec<_>>().join("/").replace("\\\\", "\\");
                file.sources.extend(texts(&item, Rule::number)[0].parse().map(|number| (number, path)));
            }
            _ => {}
        }
    }
    Ok(file)
}

/// `text` is a function's body.
pub fn body<'t>(source: &Source, text: &'t str) -> Result<Vec<Statement<'t>>, Diagnostic> {
    Ok(block(only(parse(source, Rule::body, text)?)))
}

pub fn constant<'t>(source: &'t Source) -> Option<Expr<'t>> {
    expression(parse(source, Rule::constant, &source.text).ok()?.into_inner().next()?)
}

fn parse<'t>(source: &Source, rule: Rule, text: &'t str) -> Result<Pair<'t>, Diagnostic> {
    let error = match Grammar::parse(rule, text) {
        Ok(mut pairs) => return Ok(pairs.next().expect("a rule that matches gives a pair")),
        Err(error) => error,
    };
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let token = text[at..].split_inclusive(char::is_whitespace).next().unwrap_or(&text[at..]).trim_end();
    let mut wanted: Vec<&str> = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => {
            positives.iter().filter_map(|&rule| describe(rule)).collect()
        }
        ErrorVariant::CustomError { .. } => Vec::new(),
    };
    wanted.sort_unstable();
    wanted.dedup();
    Err(match &wanted[..] {
        [] => source.error(token, "this is not PTX"),
        wanted => source.error(token, format!("expected {}", wanted.join(" or "))),
    })
}

fn describe(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::module | Rule::function | Rule::declaration | Rule::linkage => {
            "a kernel, a function or a variable"
        }
        Rule::parameter | Rule::space => "a declaration such as `.param .u32 n`",
        Rule::name | Rule::declarator | Rule::signature => "a name",
        Rule::number => "a number",
        Rule::string => "a string",
        Rule::term | Rule::expression => "a value",
        Rule::braces => "a body",
        Rule::semicolon => "`;`",
        Rule::close_round => "`)`",
        Rule::close_square => "`]`",
        Rule::close_curly => "`}`",
        _ => return None,
    })
}

fn only(pair: Pair) -> Pair {
    pair.into_inner().next().expect("the grammar gives this rule a part")
}

fn parts<'t>(pair: &Pair<'t>, rule: Rule) -> impl Iterator<Item = Pair<'t>> + use<'t> {
    pair.clone().into_inner().filter(move |part| part.as_rule() == rule)
}

fn texts<'t>(pair: &Pair<'t>, rule: Rule) -> Vec<&'t str> {
    parts(pair, rule).map(|part| part.as_str()).collect()
}

fn function(pair: Pair) -> Function {
    let (name, signature) = signature(&pair);
    let is_kernel = parts(&pair, Rule::entry).next().is_some();
    Function { name, is_kernel, signature, body: texts(&pair, Rule::braces).pop() }
}

/// The name and the signature of a function or a prototype.
fn signature<'t>(owner: &Pair<'t>) -> (&'t str, Signature<'t>) {
    let (mut name, mut signature) = ("", Signature::default());
    for part in parts(owner, Rule::signature).flat_map(Pair::into_inner) {
        let list = if name.is_empty() { &mut signature.results } else { &mut signature.parameters };
        match part.as_rule() {
            Rule::parameters => list.extend(parts(&part, Rule::parameter).flat_map(variables)),
            Rule::name => name = part.as_str(),
            _ => {}
        }
    }
    (name, signature)
}

fn variables(pair: Pair) -> Vec<Variable> {
    let (mut space, mut is_extern, mut alignment, mut types) = (Space::Register, false, None, Vec::new());
    // What follows `.ptr` describes the memory that a parameter points to.
    let mut is_of_pointee = false;
    let mut variables = Vec::new();
    for part in pair.into_inner() {
        let text = part.as_str();
        match part.as_rule() {
            Rule::linkage => is_extern |= text == ".extern",
            Rule::space => {
                space = Space::ALL.into_iter().find(|space| space.name() == &text[1..]).unwrap_or(space)
            }
            Rule::word if text == ".ptr" => is_of_pointee = true,
            Rule::word if !is_of_pointee => types.push(text),
            Rule::alignment if !is_of_pointee => alignment = Some(only(part).as_str()),
            Rule::declarator => {
                let (name, range) = name_and_range(&part);
                let dimensions = parts(&part, Rule::dimension).map(|size| expressions(size).pop()).collect();
                let initial = part.into_inner().skip(1).find_map(expression);
                let types = types.clone();
                variables.push(Variable {
                    name,
                    space,
                    is_extern,
                    alignment,
                    types,
                    range,
                    dimensions,
                    initial,
                });
            }
            _ => {}
        }
    }
    variables
}

fn name_and_range<'t>(declarator: &Pair<'t>) -> (&'t str, Option<&'t str>) {
    let range = parts(declarator, Rule::range).next().map(|range| only(range).as_str());
    (only(declarator.clone()).as_str(), range)
}

fn block(pair: Pair) -> Vec<Statement> {
    let mut statements = Vec::new();
    for part in pair.into_inner() {
        let name = || only(part.clone()).as_str();
        let statement = match part.as_rule() {
            Rule::instruction => Statement::Instruction(instruction(part)),
            Rule::label => Statement::Label(name()),
            Rule::block => Statement::Block(block(part)),
            Rule::location => {
                let numbers = texts(&part, Rule::number);
                Statement::Location(numbers[0].parse().unwrap_or(0), numbers[1].parse().unwrap_or(0))
            }
            Rule::targets if parts(&part, Rule::branches).next().is_some() => {
                let labels = parts(&part, Rule::declarator).map(|label| name_and_range(&label));
                Statement::BranchTargets(name(), labels.collect())
            }
            Rule::targets => Statement::Callees(name(), None),
            Rule::prototype => Statement::Callees(name(), Some(signature(&part).1)),
            Rule::unreadable => Statement::Unreadable(part.as_str()),
            Rule::declaration => {
                statements.extend(variables(part).into_iter().map(Statement::Variable));
                continue;
            }
            _ => continue,
        };
        statements.push(statement);
    }
    statements
}

fn instruction(pair: Pair) -> Instruction {
    let mut instruction =
        Instruction { written: pair.as_str(), guard: None, opcode: "", operands: Vec::new() };
    for part in pair.into_inner() {
        match part.as_rule() {
            Rule::guard => instruction.guard = Some(term(part)),
            Rule::opcode => instruction.opcode = part.as_str(),
            _ => instruction.operands.extend(expression(part)),
        }
    }
    instruction
}

fn expressions(pair: Pair) -> Vec<Expr> {
    pair.into_inner().filter_map(expression).collect()
}

/// `None` for a part that is no expression, such as a bracket.
fn expression(pair: Pair) -> Option<Expr> {
    Some(match pair.as_rule() {
        Rule::number => Expr::Number(pair.as_str()),
        Rule::name => Expr::Name(pair.as_str()),
        Rule::round => Expr::Round(expressions(pair)),
        Rule::square => Expr::Square(expressions(pair)),
        Rule::curly => Expr::Curly(expressions(pair)),
        rule @ (Rule::applied | Rule::indexed) => {
            let mut inner = pair.into_inner();
            let (head, argument) = (inner.next()?.as_str(), Box::new(expression(inner.next()?)?));
            if rule == Rule::applied { Expr::Applied(head, argument) } else { Expr::Indexed(head, argument) }
        }
        Rule::expression => {
            let mut inner = pair.into_inner();
            let first = term(inner.next()?);
            let rest: Vec<_> =
                std::iter::from_fn(|| Some((inner.next()?.as_str(), term(inner.next()?)))).collect();
            if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) }
        }
        _ => return None,
    })
}

fn term(pair: Pair) -> Expr {
    let prefixes = texts(&pair, Rule::prefix);
    let core = expressions(pair).pop().expect("the grammar gives a term a core");
    if prefixes.is_empty() { core } else { Expr::Prefixed(prefixes, Box::new(core)) }
}
