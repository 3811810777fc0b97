//! From a name in a file to its declarations. It has several if forms, or ISAs, each declare it.

use std::path::Path;

use super::definitions::Outline;
use super::expand::{Part, all_parts, expand, spans};
use super::locals::local;
use super::quote::quote;
use crate::ast::{Item, ItemKind, MemberKind, Word};
use crate::diagnostic::Place;
use crate::inherit::Definition;
use crate::load::is_same_file;
use crate::parse::lex::{is_comment, is_name_char, lexemes};
use crate::parse::parse_tree;
use crate::source::Span;

/// Where a name is declared, and what is said of it there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declaration {
    /// The name in the declaration.
    pub place: Place,
    /// The declaration's first line, without its comment.
    pub heading: String,
    /// Its `///` prose.
    pub prose: String,
    /// True if its file is built in, and so has no path on the disk.
    pub is_builtin: bool,
}

/// A name that is being looked up.
struct Reference<'a> {
    name: &'a str,
    /// With its neighbours that dots join to it, as in a mnemonic.
    dotted: &'a str,
    /// What comes before its dot, if it has one.
    base: Option<&'a str>,
    span: Span,
}

/// A declaration's name, and all of its text.
type Found = (Span, Span);

impl Outline {
    /// The declarations of the name at this byte of this line, which counts from 1.
    pub fn declarations(&self, path: &Path, line: usize, column: usize) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        // A file is read once for each `include` of it.
        for file in self.sources.requested_files() {
            if !is_same_file(Path::new(self.sources.path(file)), path) {
                continue;
            }
            let offset = self.sources.offset(file, line, column);
            let Some(reference) = offset.and_then(|offset| self.reference(file, offset)) else {
                continue;
            };
            for (name, whole) in self.resolve(&reference) {
                let declaration = self.declaration(name, whole);
                if !declarations.contains(&declaration) {
                    declarations.push(declaration);
                }
            }
        }
        declarations
    }

    fn reference(&self, file: usize, offset: usize) -> Option<Reference<'_>> {
        let text = self.sources.whole(file);
        let mut lexemes = lexemes(text);
        if lexemes.any(|range| range.contains(&offset) && is_comment(&text[range])) {
            return None;
        }
        let around = |belongs: fn(char) -> bool| {
            let start = text[..offset].trim_end_matches(belongs).len();
            let end = text.len() - text[offset..].trim_start_matches(belongs).len();
            start..end
        };
        let own = around(is_name_char);
        let before = text[..own.start]
            .strip_suffix('.')
            .filter(|rest| !rest.ends_with('.'));
        (!own.is_empty()).then(|| Reference {
            name: &text[own.clone()],
            dotted: &text[around(|c| is_name_char(c) || c == '.')],
            base: before.map(|rest| &rest[rest.trim_end_matches(is_name_char).len()..]),
            span: Span {
                file,
                start: own.start,
                end: own.end,
            },
        })
    }

    fn resolve(&self, reference: &Reference) -> Vec<Found> {
        let at = reference.span;
        if reference.base.is_none()
            && let Ok(tree) = parse_tree(at.file, self.sources.whole(at.file))
            && let Some(local) = local(tree, reference.name, at)
        {
            return vec![(local.name, local.whole)];
        }
        let mut found = Vec::new();
        for block in &self.blocks {
            let ItemKind::Isa { items, .. } = &block.kind else {
                continue;
            };
            let mut definitions = self.definitions.iter();
            if let Some(item) = items.iter().find(|item| item.span.holds(at))
                && let Some(definition) = definitions.find(|own| own.name.value == block.name.value)
            {
                found.extend(self.resolve_in(definition, item, reference));
            }
        }
        if found.is_empty() {
            // The user's ISA comes after a built-in one of its name.
            let mut isas = self
                .blocks
                .iter()
                .rev()
                .filter(|block| block.declares_isa());
            found.extend(
                isas.find(|isa| isa.name.value == reference.name)
                    .map(of_item),
            );
        }
        found
    }

    /// `written` is the item that the reference is in, as its file has it.
    fn resolve_in(
        &self,
        definition: &Definition,
        written: &Item,
        reference: &Reference,
    ) -> Vec<Found> {
        let name = reference.name;
        let parts = self.surroundings(definition, written, name);
        if reference.base.is_none() {
            let members = members(&parts, name);
            if !members.is_empty() {
                return members;
            }
        }
        let class = format!("class {name}");
        let mut names = vec![reference.dotted];
        if reference.base.is_none() {
            names.extend([name, &class]);
        }
        if let Some(item) = names.into_iter().find_map(|name| definition.item(name)) {
            return vec![of_item(item)];
        }
        if let Some(base) = reference.base.and_then(|base| definition.item(base))
            && matches!(base.kind, ItemKind::Enum(_))
        {
            return self.inside(definition, base, reference);
        }
        // Many enums and operands share names, so those that the item mentions go first.
        let mut texts = spans(&parts);
        texts.push(written.span);
        let near = self.mentioned(definition, texts);
        for items in [near, definition.items.iter().collect()] {
            let inside = |item| self.inside(definition, item, reference);
            let found: Vec<Found> = items.into_iter().flat_map(inside).collect();
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// The members that an item's text can see. A layout that lacks the name sees its users'.
    fn surroundings<'a>(
        &self,
        definition: &'a Definition,
        written: &'a Item,
        name: &str,
    ) -> Vec<Part<'a>> {
        let expand = |item| expand(&self.sources, definition, item);
        let item = match definition.item(&written.name.value) {
            Some(merged) if merged.span == written.span || written.is_extension() => merged,
            _ => written,
        };
        let mut parts = expand(item);
        if matches!(item.kind, ItemKind::Layout(_)) && members(&parts, name).is_empty() {
            let instrs = definition
                .items
                .iter()
                .filter(|other| matches!(other.kind, ItemKind::Instr(_)));
            let is_use = |part: &&Part| {
                part.layout
                    .is_some_and(|used| used.name.value == item.name.value)
            };
            for user in instrs.map(expand) {
                if all_parts(&user).iter().any(is_use) {
                    parts.extend(user);
                }
            }
        }
        if !parts.is_empty() {
            parts.extend(definition.item("control").into_iter().flat_map(expand));
        }
        parts
    }

    /// What an item declares inside itself by this name, that other items can refer to.
    fn inside(&self, definition: &Definition, item: &Item, reference: &Reference) -> Vec<Found> {
        let mut words: Vec<&Word> = Vec::new();
        match &item.kind {
            ItemKind::Enum(source) => {
                words.extend(source.variants.iter().map(|variant| &variant.name));
                if reference.base.is_some() {
                    words.extend(source.columns.iter().map(|column| &column.name));
                }
            }
            ItemKind::Registers(source) => {
                words.extend(source.wired.iter().map(|wired| &wired.name));
                words.extend(source.names.iter().map(|(name, _)| name));
            }
            ItemKind::Operand(_) if reference.base.is_some() => {
                return members(&expand(&self.sources, definition, item), reference.name);
            }
            // An alias's mnemonic, in a theorem's code.
            ItemKind::Instr(source) => {
                words.extend(source.body.iter().filter_map(|member| match &member.value {
                    MemberKind::Alias(alias) => Some(&alias.mnemonic),
                    _ => None,
                }));
            }
            _ => {}
        }
        words.retain(|word| word.value == reference.name || word.value == reference.dotted);
        words.iter().map(|word| (word.span, word.span)).collect()
    }

    fn declaration(&self, name: Span, whole: Span) -> Declaration {
        let place = self.sources.place(name);
        // A name that is only part of a list stands for its whole line.
        let text = if name == whole {
            place.text.clone()
        } else {
            quote(&self.sources, whole, &[])
        };
        let first_line = text.lines().next().unwrap_or_default();
        let code = lexemes(first_line).take_while(|range| !is_comment(&first_line[range.clone()]));
        let end = code.last().map_or(0, |range| range.end);
        Declaration {
            heading: first_line[..end].trim().trim_end_matches(" {").to_owned(),
            prose: self.sources.prose(whole),
            is_builtin: !self.sources.is_requested(name),
            place,
        }
    }
}

fn members(parts: &[Part], name: &str) -> Vec<Found> {
    let declared = |part: &Part| {
        let word = part.declared().filter(|word| word.value == name)?;
        Some((word.span, part.member.span))
    };
    all_parts(parts).into_iter().filter_map(declared).collect()
}

fn of_item(item: &Item) -> Found {
    (item.name.span, item.span)
}
