//! Items and their members.

use super::expr::{arguments, block, expr};
use super::{Parsed, Rule, Tree, timing};
use crate::ast::*;
use crate::source::Span;
use crate::{Direction, Role};

pub(super) fn item(mut outer: Tree) -> Parsed<Item> {
    let mode = match outer.take(Rule::modifier) {
        None => Mode::New,
        Some(modifier) if modifier.text == "override" => Mode::Override,
        Some(_) => Mode::Extend,
    };
    let mut tree = outer.next();
    let keyword = tree.text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let mut name = match tree.rule {
        Rule::remove | Rule::word | Rule::bundle | Rule::control | Rule::launch | Rule::scheduler => Word {
            value: keyword.to_owned(),
            span: Span { end: tree.span.start + keyword.len(), ..tree.span },
        },
        _ => tree.next().word(),
    };
    let kind = match tree.rule {
        Rule::isa => ItemKind::Isa {
            parent: tree.take(Rule::name).map(Tree::word),
            items: tree.each(Rule::item, item)?,
        },
        Rule::include => ItemKind::Include,
        Rule::remove => ItemKind::Remove(tree.each(Rule::mnemonic, |name| Ok(name.word()))?),
        Rule::word => {
            let bits = tree.next().number()?;
            name.value = format!("word {}", bits.value);
            ItemKind::Word {
                bits,
                when: tree.optional(Rule::expr, expr)?.zip(tree.optional(Rule::expr, expr)?),
                is_aligned: tree.take(Rule::aligned).is_some(),
            }
        }
        Rule::bundle => {
            ItemKind::Bundle { slots: tree.next().number()?, control_bits: tree.next().number()? }
        }
        Rule::role => {
            let role = name.value.clone();
            name.value = format!("role {role}");
            ItemKind::Role { role, text: tree.next().word().value }
        }
        Rule::registers | Rule::state => ItemKind::Registers(registers(tree)?),
        Rule::enumeration => ItemKind::Enum(Enum {
            width: tree.optional(Rule::number, Tree::number)?,
            columns: parameters(&mut tree)?,
            variants: tree.each(Rule::variant, variant)?,
            others: tree.take(Rule::others).map(|mut others| others.next().word()),
        }),
        Rule::control => ItemKind::Control(body(tree.next())?),
        Rule::launch => ItemKind::Launch(launch(tree)?),
        Rule::operand => {
            let parameters = parameters(&mut tree)?;
            match tree.optional(Rule::expr, expr)? {
                Some(meaning) => ItemKind::OperandAlias { parameters, meaning },
                None => {
                    ItemKind::Operand { parameters, template: tree.next().word(), body: body(tree.next())? }
                }
            }
        }
        Rule::layout => ItemKind::Layout { parameters: parameters(&mut tree)?, body: body(tree.next())? },
        Rule::instr => ItemKind::Instr { template: string(&mut tree), body: body(tree.next())? },
        Rule::function => ItemKind::Function {
            parameters: parameters(&mut tree)?,
            result: tree.optional(Rule::expr, expr)?,
            body: block(tree.next())?,
        },
        Rule::external => {
            let symbol = name.value.clone();
            name.value = format!("extern {symbol}");
            ItemKind::Extern { symbol, body: block(tree.next())? }
        }
        Rule::theorem => ItemKind::Theorem(Theorem {
            parameters: parameters(&mut tree)?,
            requires: tree.each(Rule::requires, |mut clause| expr(clause.next()))?,
            code: tree.next().each(Rule::code_line, |line| Ok(line.span))?,
            ensures: tree.each(Rule::ensures, |mut clause| expr(clause.next()))?,
        }),
        Rule::scheduler => ItemKind::Scheduler(timing::properties(&mut tree)?),
        Rule::class => {
            name.value = format!("class {}", name.value);
            ItemKind::Class(timing::class(tree)?)
        }
        Rule::latencies => {
            name.value = format!("latencies {}", name.value);
            ItemKind::Latencies(timing::latencies(tree)?)
        }
        other => unreachable!("{other:?} is not an item"),
    };
    Ok(Item { mode, name, kind, span: outer.span })
}

fn string(tree: &mut Tree) -> Option<Word> {
    tree.take(Rule::string).map(Tree::word)
}

fn registers(mut tree: Tree) -> Parsed<Registers> {
    Ok(Registers {
        numbering: string(&mut tree).zip(tree.optional(Rule::number, Tree::number)?),
        element: tree.next().word(),
        per_warp: tree.take(Rule::per_warp).is_some(),
        aligned: tree.take(Rule::aligned).is_some(),
        wired: tree.optional(Rule::wired, |mut wired| {
            Ok((wired.next().word(), wired.next().number()?, wired.next().number()?))
        })?,
    })
}

fn variant(mut tree: Tree) -> Parsed<Variant> {
    Ok(Variant {
        name: tree.next().word(),
        value: tree.next().number()?,
        spelling: string(&mut tree),
        columns: tree.optional(Rule::arguments, arguments)?.unwrap_or_default(),
    })
}

fn launch(mut tree: Tree) -> Parsed<Launch> {
    Ok(Launch {
        space: tree.next().word(),
        offset: tree.next().number()?,
        windows: tree.each(Rule::window, |mut window| Ok((window.next().word(), expr(window.next())?)))?,
        constants: tree.each(Rule::launch_constant, |mut c| Ok((c.next().number()?, expr(c.next())?)))?,
        start: tree.optional(Rule::does, |mut does| {
            does.take(Rule::atomically);
            block(does.next())
        })?,
    })
}

fn parameters(tree: &mut Tree) -> Parsed<Vec<Parameter>> {
    let Some(mut list) = tree.take(Rule::parameters) else { return Ok(Vec::new()) };
    list.each(Rule::parameter, |mut parameter| {
        Ok(Parameter { name: parameter.next().word(), annotation: parameter.optional(Rule::expr, expr)? })
    })
}

fn body(mut tree: Tree) -> Parsed<Vec<Member>> {
    std::iter::from_fn(|| tree.try_next()).map(member).collect()
}

fn member(mut tree: Tree) -> Parsed<Member> {
    let span = tree.span;
    let value = match tree.rule {
        Rule::field => MemberKind::Field(field(tree)?),
        Rule::fixed => MemberKind::Fixed { bits: expr(tree.next())?, value: expr(tree.next())? },
        Rule::ignored => {
            MemberKind::Ignored { bits: expr(tree.next())?, value: tree.optional(Rule::expr, expr)? }
        }
        Rule::reserved => MemberKind::Reserved(expr(tree.next())?),
        Rule::length => MemberKind::Length(tree.next().number()?),
        Rule::using => MemberKind::Use {
            layout: tree.next().word(),
            arguments: tree.optional(Rule::arguments, arguments)?.unwrap_or_default(),
        },
        Rule::form => MemberKind::Form { name: tree.next().word(), body: body(tree.next())? },
        Rule::option => MemberKind::Option {
            name: tree.next().word(),
            spelling: tree.next().word(),
            bit: expr(tree.next())?,
            with: body(tree.next())?,
            without: tree.optional(Rule::body, body)?.unwrap_or_default(),
        },
        Rule::binding => MemberKind::Let(tree.next().word(), expr(tree.next())?),
        Rule::text => MemberKind::Text(tree.next().word(), expr(tree.next())?),
        Rule::prefix => MemberKind::Prefix(expr(tree.next())?),
        Rule::suffix => MemberKind::Suffix(expr(tree.next())?),
        Rule::guard => MemberKind::Guard(expr(tree.next())?),
        Rule::constraint => MemberKind::Where(expr(tree.next())?, string(&mut tree)),
        Rule::legal => MemberKind::Legal(expr(tree.next())?, string(&mut tree)),
        Rule::assume => MemberKind::Assume(tree.next().word(), expr(tree.next())?),
        Rule::alias => MemberKind::Alias(Alias {
            mnemonic: tree.next().word(),
            template: string(&mut tree),
            when: expr(tree.next())?,
            means: tree.optional(Rule::block, block)?,
        }),
        Rule::value => MemberKind::Value(expr(tree.next())?),
        Rule::assign => MemberKind::Assign(tree.next().word(), block(tree.next())?),
        Rule::does => {
            MemberKind::Does { atomic: tree.take(Rule::atomically).is_some(), body: block(tree.next())? }
        }
        Rule::regardless => MemberKind::Regardless(expr(tree.next())?, block(tree.next())?),
        other => unreachable!("{other:?} is not a member"),
    };
    Ok(Spanned { value, span })
}

fn field(mut tree: Tree) -> Parsed<Field> {
    let (mut direction, mut role) = (None, None);
    while let Some(qualifier) = tree.take(Rule::qualifier) {
        match qualifier.text {
            "out" => direction = Some(Direction::Out),
            "inout" => direction = Some(Direction::InOut),
            "hidden" => role = Some(Role::Hidden),
            _ => role = Some(Role::Control),
        }
    }
    let (name, operand) = (tree.next().word(), expr(tree.next())?);
    Ok(Field { name, direction, role, operand, default: tree.optional(Rule::expr, expr)? })
}
