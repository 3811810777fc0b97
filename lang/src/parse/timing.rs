//! The items that describe timing.

use super::{Parsed, Rule, Tree};
use crate::ast::{Class, Latencies, Port, Property, Word};

pub(super) fn properties(tree: &mut Tree) -> Parsed<Vec<Property>> {
    tree.each(Rule::property, |mut property| {
        Ok(Property {
            name: property.next().word(),
            number: property.optional(Rule::number, Tree::number)?,
            text: property.take(Rule::string).map(Tree::word),
        })
    })
}

fn words(tree: &mut Tree, rule: Rule) -> Vec<Word> {
    std::iter::from_fn(|| tree.take(rule)).map(Tree::word).collect()
}

pub(super) fn class(mut tree: Tree) -> Parsed<Class> {
    Ok(Class { properties: properties(&mut tree)?, members: words(&mut tree, Rule::selector) })
}

pub(super) fn latencies(mut tree: Tree) -> Parsed<Latencies> {
    Ok(Latencies {
        hazard: tree.next().word(),
        files: words(&mut tree, Rule::name),
        properties: properties(&mut tree)?,
        columns: tree.each(Rule::heading, |mut heading| ports(heading.next()))?,
        rows: tree
            .each(Rule::row, |mut row| Ok((ports(row.next())?, row.each(Rule::number, Tree::number)?)))?,
    })
}

fn ports(mut tree: Tree) -> Parsed<Vec<Port>> {
    tree.each(Rule::port, |mut port| {
        Ok(Port {
            class: port.next().word(),
            operand: port.take(Rule::mnemonic).map(Tree::word),
            register: port.optional(Rule::number, Tree::number)?,
        })
    })
}
