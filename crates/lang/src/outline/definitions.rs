//! The parsed ISAs of a request, and the items that one item leads to.

use crate::ast::{Item, ItemKind};
use crate::diagnostic::Diagnostic;
use crate::inherit::{Definition, define};
use crate::load::{Request, load};
use crate::parse::lex::code_lexemes;
use crate::source::{Sources, Span};

/// The ISAs that a request's files declare or extend, as they are written.
pub struct Outline {
    pub(super) sources: Sources,
    /// The top-level items of every file, before any is overridden or extended.
    pub(super) blocks: Vec<Item>,
    pub(super) definitions: Vec<Definition>,
}

impl Outline {
    pub fn new(request: &Request) -> Result<Outline, Diagnostic> {
        let mut sources = Sources::default();
        let blocks = load(request, &mut sources)?;
        let definitions = define(blocks.clone(), request.default_isa.as_deref(), &sources)
            .map_err(|problem| sources.locate(problem))?;
        Ok(Outline {
            sources,
            blocks,
            definitions,
        })
    }

    /// The operands, enums, functions, constants, tables and registers that these texts name,
    /// however indirectly, in the order in which they are met.
    pub(super) fn mentioned<'a>(
        &self,
        definition: &'a Definition,
        mut texts: Vec<Span>,
    ) -> Vec<&'a Item> {
        let mut found: Vec<&Item> = Vec::new();
        let mut scanned = 0;
        while let Some(&span) = texts.get(scanned) {
            scanned += 1;
            let text = self.sources.text(span);
            for range in code_lexemes(text) {
                if let Some(item) = definition.item(&text[range])
                    && !matches!(item.kind, ItemKind::Instr(_) | ItemKind::Theorem(_))
                    && !matches!(item.kind, ItemKind::Control(_) | ItemKind::Launch(_))
                    && !found.iter().any(|known| std::ptr::eq(*known, item))
                {
                    found.push(item);
                    // A layout's members are among the texts already, if it is used.
                    if !matches!(item.kind, ItemKind::Layout(_)) {
                        texts.push(item.span);
                    }
                }
            }
        }
        found.retain(|item| !matches!(item.kind, ItemKind::Layout(_)));
        found
    }
}
