//! An item's members as a tree, with those of each layout beneath its `use`.

use super::quote::{Arguments, quote};
use crate::ast::{Item, ItemKind, Member, MemberKind, Word};
use crate::inherit::Definition;
use crate::source::{Sources, Span};

/// A layout may use itself, in a spec that does not compile.
const MAX_DEPTH: usize = 48;
const MAX_PARTS: usize = 1 << 15;
const MAX_ARGUMENT_BYTES: usize = 1 << 12;

pub struct Part<'a> {
    pub member: &'a Member,
    /// Its text. For one that holds others, that is only what comes before them.
    pub text: String,
    /// The layout that it uses.
    pub layout: Option<&'a Item>,
    /// What a layout, a form or an option holds, and then what an option's `else` does.
    pub bodies: Vec<Vec<Part<'a>>>,
}

impl<'a> Part<'a> {
    /// The name that it gives a value or a text.
    pub fn declared(&self) -> Option<&'a Word> {
        match &self.member.value {
            MemberKind::Field(field) => Some(&field.name),
            MemberKind::Let(name, _) | MemberKind::Text(name, _) => Some(name),
            MemberKind::Option(option) => Some(&option.name),
            MemberKind::Alias(alias) => Some(&alias.mnemonic),
            _ => None,
        }
    }
}

/// The tree of an instruction, a layout, an operand or the control fields. Other items have none.
pub fn expand<'a>(sources: &Sources, definition: &'a Definition, item: &'a Item) -> Vec<Part<'a>> {
    let body = match &item.kind {
        ItemKind::Instr(instr) => &instr.body,
        ItemKind::Layout(layout) => &layout.body,
        ItemKind::Operand(operand) => &operand.body,
        ItemKind::Control(body) => body,
        _ => return Vec::new(),
    };
    let mut expander = Expander {
        sources,
        definition,
        parts: 0,
    };
    expander.members(body, &[], 0)
}

/// Every part of the trees, each before those that it holds.
pub fn all_parts<'p, 'a>(parts: &'p [Part<'a>]) -> Vec<&'p Part<'a>> {
    let mut all = Vec::new();
    for part in parts {
        all.push(part);
        all.extend(part.bodies.iter().flat_map(|body| all_parts(body)));
    }
    all
}

/// The texts of all the members.
pub fn spans(parts: &[Part]) -> Vec<Span> {
    all_parts(parts)
        .iter()
        .map(|part| part.member.span)
        .collect()
}

struct Expander<'a, 's> {
    sources: &'s Sources,
    definition: &'a Definition,
    parts: usize,
}

impl<'a> Expander<'a, '_> {
    fn members(
        &mut self,
        members: &'a [Member],
        arguments: &Arguments,
        depth: usize,
    ) -> Vec<Part<'a>> {
        self.parts += members.len();
        let is_too_long = |(_, argument): &(&str, String)| argument.len() > MAX_ARGUMENT_BYTES;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS || arguments.iter().any(is_too_long) {
            return Vec::new();
        }
        let parts = members
            .iter()
            .map(|member| self.member(member, arguments, depth + 1));
        parts.collect()
    }

    fn member(&mut self, member: &'a Member, arguments: &Arguments, depth: usize) -> Part<'a> {
        let sources = self.sources;
        let mut head = member.span;
        let mut layout = None;
        let mut bodies = Vec::new();
        match &member.value {
            MemberKind::Form { name, body } => {
                head = head.to(name.span);
                bodies.push(self.members(body, arguments, depth));
            }
            MemberKind::Option(option) => {
                head = head.to(option.bit.span);
                bodies.push(self.members(&option.with, arguments, depth));
                if !option.without.is_empty() {
                    bodies.push(self.members(&option.without, arguments, depth));
                }
            }
            MemberKind::Use {
                layout: callee,
                arguments: given,
            } => {
                layout = self
                    .definition
                    .item(&quote(sources, callee.span, arguments));
                if let Some(ItemKind::Layout(used)) = layout.map(|item| &item.kind) {
                    let names = used
                        .parameters
                        .iter()
                        .map(|parameter| &*parameter.name.value);
                    let texts = given
                        .iter()
                        .map(|argument| quote(sources, argument.span, arguments));
                    let passed: Vec<_> = names.zip(texts).collect();
                    bodies.push(self.members(&used.body, &passed, depth));
                }
            }
            _ => {}
        }
        Part {
            member,
            text: quote(sources, head, arguments),
            layout,
            bodies,
        }
    }
}
