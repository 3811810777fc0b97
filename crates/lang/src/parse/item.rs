//! Items and their members.

use super::expr::{arguments, block, expr, primary};
use super::timing;
use super::tree::{Rule, Tree};
use crate::ast::{
    Alias, Constant, Enum, Expr, Field, FixedBits, Function, Instr, Item, ItemKind, Launch, Layout,
    Limit, Member, MemberKind, Mode, Need, Operand, OptionBit, Parameter, Quirk, Registers,
    Spanned, Table, Theorem, Variant, Wired, Word,
};
use crate::form::{Direction, Role};
use crate::source::{Checked, Problem, Span};

const MAX_TABLE_ENTRIES: usize = 4096;

pub fn item(mut outer: Tree) -> Checked<Item> {
    let mode = match outer.take(Rule::modifier) {
        None => Mode::New,
        Some(modifier) if modifier.text == "override" => Mode::Override,
        Some(_) => Mode::Extend,
    };
    let mut tree = outer.next();
    let mut name = match tree.rule {
        Rule::remove
        | Rule::word
        | Rule::bundle
        | Rule::control
        | Rule::launch
        | Rule::scheduler => keyword(&tree),
        _ => tree.next().word(),
    };
    let kind = item_kind(tree, &name.value)?;
    // These kinds have names of their own, which must not clash with those of other items.
    name.value = match &kind {
        ItemKind::Word { bits, .. } => format!("word {}", bits.value),
        ItemKind::Role { .. } => format!("role {}", name.value),
        ItemKind::Extern { .. } => format!("extern {}", name.value),
        ItemKind::Class(_) => format!("class {}", name.value),
        ItemKind::Latencies(_) => format!("latencies {}", name.value),
        _ => name.value,
    };
    Ok(Item {
        mode,
        name,
        kind,
        span: outer.span,
    })
}

/// The word that an item starts with.
fn keyword(tree: &Tree) -> Word {
    let length = tree
        .text
        .bytes()
        .take_while(u8::is_ascii_alphabetic)
        .count();
    let end = tree.span.start + length;
    Word::new(&tree.text[..length], Span { end, ..tree.span })
}

/// What follows an item's name.
fn item_kind(mut tree: Tree, name: &str) -> Checked<ItemKind> {
    Ok(match tree.rule {
        Rule::isa => ItemKind::Isa {
            parent: tree.take_word(Rule::name),
            items: tree.each(Rule::item, item)?,
        },
        Rule::include => ItemKind::Include,
        Rule::remove => ItemKind::Remove(tree.words(Rule::mnemonic)),
        Rule::word => word_length(tree)?,
        Rule::bundle => ItemKind::Bundle {
            slots: tree.next().number()?,
            control_bits: tree.next().number()?,
        },
        Rule::role => ItemKind::Role {
            role: name.to_owned(),
            text: tree.next().word().value,
        },
        Rule::registers | Rule::state => ItemKind::Registers(registers(tree)?),
        Rule::enumeration => ItemKind::Enum(enumeration(tree)?),
        Rule::control => ItemKind::Control(body(tree.next())?),
        Rule::launch => ItemKind::Launch(launch(tree)?),
        Rule::operand => operand(tree)?,
        Rule::layout => ItemKind::Layout(Layout {
            parameters: parameters(&mut tree)?,
            body: body(tree.next())?,
        }),
        Rule::instr => ItemKind::Instr(Instr {
            template: tree.take_word(Rule::string),
            body: body(tree.next())?,
        }),
        Rule::constant => ItemKind::Constant(Constant {
            annotation: tree.optional(Rule::type_name, primary)?,
            value: expr(tree.next())?,
        }),
        Rule::table => ItemKind::Table(table(tree)?),
        Rule::function => ItemKind::Function(Function {
            parameters: parameters(&mut tree)?,
            result: tree.optional(Rule::expr, expr)?,
            body: block(tree.next())?,
        }),
        Rule::external => ItemKind::Extern {
            symbol: name.to_owned(),
            body: block(tree.next())?,
        },
        Rule::theorem => ItemKind::Theorem(Theorem {
            parameters: parameters(&mut tree)?,
            requires: tree.each(Rule::requires, |mut clause| expr(clause.next()))?,
            code: tree.next().each(Rule::code_line, |line| Ok(line.span))?,
            ensures: tree.each(Rule::ensures, |mut clause| expr(clause.next()))?,
        }),
        Rule::scheduler => ItemKind::Scheduler(timing::properties(&mut tree)?),
        Rule::class => ItemKind::Class(timing::class(tree)?),
        Rule::latencies => ItemKind::Latencies(timing::latencies(tree)?),
        other => unreachable!("{other:?} is not an item"),
    })
}

fn table(mut tree: Tree) -> Checked<Table> {
    let annotation = primary(tree.next())?;
    let list = tree.next();
    if let Some(extra) = list.children.get(MAX_TABLE_ENTRIES) {
        let span = Tree::new(list.span.file, extra.clone()).span;
        let message = format!("a table has at most {MAX_TABLE_ENTRIES} entries");
        return Err(Problem::new(span, message));
    }
    Ok(Table {
        annotation,
        entries: arguments(list)?,
    })
}

fn word_length(mut tree: Tree) -> Checked<ItemKind> {
    let bits = tree.next().number()?;
    let when = match tree.optional(Rule::expr, expr)? {
        Some(bits) => Some(FixedBits {
            bits,
            value: expr(tree.next())?,
        }),
        None => None,
    };
    let is_aligned = tree.take(Rule::aligned).is_some();
    Ok(ItemKind::Word {
        bits,
        when,
        is_aligned,
    })
}

fn operand(mut tree: Tree) -> Checked<ItemKind> {
    let parameters = parameters(&mut tree)?;
    if let Some(meaning) = tree.optional(Rule::expr, expr)? {
        return Ok(ItemKind::OperandAlias {
            parameters,
            meaning,
        });
    }
    Ok(ItemKind::Operand(Operand {
        parameters,
        template: tree.next().word(),
        body: body(tree.next())?,
    }))
}

fn enumeration(mut tree: Tree) -> Checked<Enum> {
    Ok(Enum {
        width: tree.optional(Rule::number, Tree::number)?,
        columns: parameters(&mut tree)?,
        variants: tree.each(Rule::variant, variant)?,
        others: tree
            .take(Rule::others)
            .map(|mut others| others.next().word()),
    })
}

fn registers(mut tree: Tree) -> Checked<Registers> {
    let prefix = tree.take_word(Rule::string);
    let count = tree.optional(Rule::number, Tree::number)?;
    Ok(Registers {
        numbering: prefix.zip(count),
        element: tree.next().word(),
        per_warp: tree.take(Rule::per_warp).is_some(),
        per_group: tree.take(Rule::per_group).is_some(),
        aligned: tree.take(Rule::aligned).is_some(),
        wired: tree.optional(Rule::wired, |mut wired| {
            Ok(Wired {
                name: wired.next().word(),
                number: wired.next().number()?,
                value: wired.next().number()?,
            })
        })?,
        names: match tree.take(Rule::names) {
            Some(mut names) => names.each(Rule::naming, |mut naming| {
                Ok((naming.next().word(), naming.next().number()?))
            })?,
            None => Vec::new(),
        },
    })
}

fn variant(mut tree: Tree) -> Checked<Variant> {
    Ok(Variant {
        name: tree.next().word(),
        value: tree.next().number()?,
        spelling: tree.take_word(Rule::string),
        columns: optional_arguments(&mut tree)?,
    })
}

fn launch(mut tree: Tree) -> Checked<Launch> {
    Ok(Launch {
        parameters: tree.optional(Rule::launch_base, |mut base| {
            Ok((base.next().word(), base.next().number()?))
        })?,
        windows: tree.each(Rule::window, |mut window| {
            Ok((window.next().word(), expr(window.next())?))
        })?,
        constants: tree.each(Rule::launch_constant, |mut constant| {
            Ok((constant.next().number()?, expr(constant.next())?))
        })?,
        limits: tree.each(Rule::limit, |mut limit| {
            Ok(Limit {
                name: limit.next().word(),
                siblings: limit.take_word(Rule::string),
                value: expr(limit.next())?,
            })
        })?,
        start: tree.optional(Rule::does, |mut does| {
            does.take(Rule::atomically);
            block(does.next())
        })?,
    })
}

fn parameters(tree: &mut Tree) -> Checked<Vec<Parameter>> {
    let Some(mut list) = tree.take(Rule::parameters) else {
        return Ok(Vec::new());
    };
    list.each(Rule::parameter, |mut parameter| {
        Ok(Parameter {
            name: parameter.next().word(),
            annotation: parameter.optional(Rule::expr, expr)?,
        })
    })
}

fn optional_arguments(tree: &mut Tree) -> Checked<Vec<Expr>> {
    let given = tree.optional(Rule::arguments, arguments)?;
    Ok(given.unwrap_or_default())
}

fn body(mut tree: Tree) -> Checked<Vec<Member>> {
    std::iter::from_fn(|| tree.try_next()).map(member).collect()
}

fn member(mut tree: Tree) -> Checked<Member> {
    let span = tree.span;
    let value = match tree.rule {
        Rule::field => MemberKind::Field(field(tree)?),
        Rule::fixed => MemberKind::Fixed(FixedBits {
            bits: expr(tree.next())?,
            value: expr(tree.next())?,
        }),
        Rule::ignored => MemberKind::Ignored {
            bits: expr(tree.next())?,
            value: tree.optional(Rule::expr, expr)?,
        },
        Rule::reserved => MemberKind::Reserved(expr(tree.next())?),
        Rule::length => MemberKind::Length(tree.next().number()?),
        Rule::using => MemberKind::Use {
            layout: tree.next().word(),
            arguments: optional_arguments(&mut tree)?,
        },
        Rule::needs => MemberKind::Needs(tree.each(Rule::need, |mut need| {
            Ok(Need {
                name: need.next().word(),
                is_optional: need.take(Rule::perhaps).is_some(),
            })
        })?),
        Rule::form => MemberKind::Form {
            name: tree.next().word(),
            body: body(tree.next())?,
        },
        Rule::option => MemberKind::Option(OptionBit {
            name: tree.next().word(),
            spelling: tree.next().word(),
            bit: expr(tree.next())?,
            with: body(tree.next())?,
            without: tree.optional(Rule::body, body)?.unwrap_or_default(),
        }),
        Rule::binding => MemberKind::Let(tree.next().word(), expr(tree.next())?),
        Rule::text => MemberKind::Text(tree.next().word(), expr(tree.next())?),
        Rule::prefix => MemberKind::Prefix(expr(tree.next())?),
        Rule::suffix => MemberKind::Suffix(expr(tree.next())?),
        Rule::guard => MemberKind::Guard(expr(tree.next())?),
        Rule::constraint => MemberKind::Where(expr(tree.next())?, tree.take_word(Rule::string)),
        Rule::legal => MemberKind::Legal(expr(tree.next())?, tree.take_word(Rule::string)),
        Rule::quirk => MemberKind::Quirk(Quirk {
            is_rare: tree.take(Rule::rarely).is_some(),
            message: tree.next().word(),
            when: match tree.take(Rule::when) {
                Some(_) => Some(expr(tree.next())?),
                None => None,
            },
            unless_followed_by: tree.take_word(Rule::string),
        }),
        Rule::assume => MemberKind::Assume(tree.next().word(), expr(tree.next())?),
        Rule::alias => MemberKind::Alias(Alias {
            mnemonic: tree.next().word(),
            template: tree.take_word(Rule::string),
            when: expr(tree.next())?,
            is_atomic: tree.take(Rule::atomically).is_some(),
            means: tree.optional(Rule::block, block)?,
        }),
        Rule::value => MemberKind::Value(expr(tree.next())?),
        Rule::assign => MemberKind::Assign(tree.next().word(), block(tree.next())?),
        Rule::does => MemberKind::Does {
            atomic: tree.take(Rule::atomically).is_some(),
            body: block(tree.next())?,
        },
        Rule::regardless => MemberKind::Regardless(expr(tree.next())?, block(tree.next())?),
        other => unreachable!("{other:?} is not a member"),
    };
    Ok(Spanned { value, span })
}

fn field(mut tree: Tree) -> Checked<Field> {
    let mut direction = None;
    let mut role = None;
    while let Some(qualifier) = tree.take(Rule::qualifier) {
        match qualifier.text {
            "out" => direction = Some(Direction::Out),
            "inout" => direction = Some(Direction::InOut),
            "hidden" => role = Some(Role::Hidden),
            _ => role = Some(Role::Control),
        }
    }
    Ok(Field {
        name: tree.next().word(),
        direction,
        role,
        operand: expr(tree.next())?,
        default: tree.optional(Rule::expr, expr)?,
    })
}
