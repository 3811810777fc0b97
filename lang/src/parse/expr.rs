//! Expressions and statements.

use super::{Parsed, Rule, Tree};
use crate::ast::{Arm, Binary, Block, Expr, ExprKind, Spanned, Statement, Unary};
use crate::source::Problem;

/// Bounds the depth of a tree that has no brackets.
const MAX_PARTS: usize = 512;

pub(super) fn expr(mut tree: Tree) -> Parsed<Expr> {
    check_length(&tree)?;
    climb(&mut tree, 0)
}

pub(super) fn arguments(mut tree: Tree) -> Parsed<Vec<Expr>> {
    tree.each(Rule::expr, expr)
}

pub(super) fn block(mut tree: Tree) -> Parsed<Block> {
    let mut block = Block { statements: Vec::new(), result: None, span: tree.span };
    while let Some(mut part) = tree.try_next() {
        let statement = match part.rule {
            Rule::declare => Statement::Declare {
                mutable: part.next().text == "var",
                name: part.next().word(),
                annotation: if part.children.len() == 3 { Some(expr(part.next())?) } else { None },
                value: expr(part.next())?,
            },
            Rule::repeat => Statement::For {
                name: part.next().word(),
                range: expr(part.next())?,
                body: self::block(part.next())?,
            },
            _ => {
                let first = primary(part.next())?;
                match part.optional(Rule::expr, expr)? {
                    Some(value) => Statement::Assign { target: first, value },
                    None if part.children.is_empty() && tree.children.is_empty() => {
                        block.result = Some(Box::new(first));
                        break;
                    }
                    None => Statement::Expr(first),
                }
            }
        };
        block.statements.push(statement);
    }
    Ok(block)
}

fn check_length(tree: &Tree) -> Parsed<()> {
    if tree.children.len() > MAX_PARTS {
        return Err(Problem::new(tree.span, format!("this expression has more than {MAX_PARTS} parts"))
            .help("name some of them with `let`"));
    }
    Ok(())
}

/// The operator and how tightly it binds.
fn operator(text: &str) -> (Binary, u8) {
    match text {
        "@" => (Binary::At, 1),
        "||" => (Binary::LogicalOr, 2),
        "&&" => (Binary::LogicalAnd, 3),
        "==" => (Binary::Equal, 4),
        "!=" => (Binary::NotEqual, 4),
        "<" => (Binary::Less, 4),
        "<=" => (Binary::LessOrEqual, 4),
        ">" => (Binary::Greater, 4),
        ">=" => (Binary::GreaterOrEqual, 4),
        "in" => (Binary::In, 4),
        "|" => (Binary::Or, 5),
        "^" => (Binary::Xor, 6),
        "&" => (Binary::And, 7),
        "<<" => (Binary::ShiftLeft, 8),
        ">>" => (Binary::ShiftRight, 8),
        "++" => (Binary::Concat, 9),
        ".." => (Binary::Range, 10),
        "+" => (Binary::Add, 11),
        "-" => (Binary::Subtract, 11),
        "*" => (Binary::Multiply, 12),
        "/" => (Binary::Divide, 12),
        "%" => (Binary::Remainder, 12),
        _ => (Binary::NotIn, 4),
    }
}

fn climb(tree: &mut Tree, looser_than: u8) -> Parsed<Expr> {
    let mut left = operand(tree)?;
    while let Some((op, binding)) = tree.children.front().map(|next| operator(next.as_str())) {
        if binding <= looser_than {
            break;
        }
        tree.next();
        let right = climb(tree, binding)?;
        let span = left.span.to(right.span);
        left = Spanned { value: ExprKind::Binary(op, Box::new(left), Box::new(right)), span };
    }
    Ok(left)
}

fn operand(tree: &mut Tree) -> Parsed<Expr> {
    if let Some(sign) = tree.take(Rule::unary) {
        let op = match sign.text {
            "!" => Unary::LogicalNot,
            "~" => Unary::Invert,
            _ => Unary::Negate,
        };
        let inner = operand(tree)?;
        return Ok(Spanned { span: sign.span.to(inner.span), value: ExprKind::Unary(op, Box::new(inner)) });
    }
    let mut base = primary(tree.next())?;
    while let Some(mut postfix) = tree.take(Rule::index).or_else(|| tree.take(Rule::dot)) {
        let span = base.span.to(postfix.span);
        let value = match postfix.rule {
            Rule::index => ExprKind::Index(Box::new(base), Box::new(expr(postfix.next())?)),
            _ => ExprKind::Dot(Box::new(base), postfix.next().word()),
        };
        base = Spanned { value, span };
    }
    Ok(base)
}

fn primary(mut tree: Tree) -> Parsed<Expr> {
    let span = tree.span;
    let value = match tree.rule {
        Rule::expr => return expr(tree),
        Rule::parenthesised => expr(tree.next())?.value,
        Rule::number => ExprKind::Number(tree.number()?.value),
        Rule::string => ExprKind::Text(tree.word()),
        Rule::list => ExprKind::List(arguments(tree)?),
        Rule::reference => match (tree.next().word(), tree.optional(Rule::arguments, arguments)?) {
            (name, Some(arguments)) => ExprKind::Call(name, arguments),
            (name, None) => ExprKind::Name(name.value),
        },
        Rule::conditional => {
            check_length(&tree)?;
            conditional(&mut tree)?
        }
        Rule::matching => {
            check_length(&tree)?;
            ExprKind::Match(Box::new(expr(tree.next())?), tree.each(Rule::arm, arm)?)
        }
        other => unreachable!("{other:?} is not an expression"),
    };
    Ok(Spanned { value, span })
}

fn conditional(tree: &mut Tree) -> Parsed<ExprKind> {
    let (condition, then) = (expr(tree.next())?, block(tree.next())?);
    let otherwise = match tree.optional(Rule::block, block)? {
        None if !tree.children.is_empty() => {
            Some(just(Spanned { value: conditional(tree)?, span: tree.span }))
        }
        last => last,
    };
    Ok(ExprKind::If(Box::new(condition), then, otherwise))
}

fn arm(mut tree: Tree) -> Parsed<Arm> {
    let patterns = tree.each(Rule::variant_name, |name| Ok(name.word()))?;
    let body = match tree.optional(Rule::block, block)? {
        Some(body) => body,
        None => just(expr(tree.next())?),
    };
    Ok(Arm { patterns, body })
}

fn just(result: Expr) -> Block {
    Block { statements: Vec::new(), span: result.span, result: Some(Box::new(result)) }
}
