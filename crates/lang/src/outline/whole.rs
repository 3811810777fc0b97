//! Writes an instruction whole: its layouts in place, and then all else that it names.

use super::definitions::Outline;
use super::expand::{Part, expand, spans};
use super::quote::quote;
use crate::ast::{Item, ItemKind};
use crate::source::{Sources, Span};

const INDENT: &str = "  ";

impl Outline {
    /// The text of an instruction as this ISA has it, with the file and line of each part.
    pub fn whole_instr(&self, isa: &str, name: &str) -> Option<String> {
        let mut definitions = self.definitions.iter();
        let definition = definitions.find(|definition| definition.name.value == isa)?;
        let item = definition.item(name)?;
        let ItemKind::Instr(instr) = &item.kind else {
            return None;
        };
        let mut writer = Writer {
            sources: &self.sources,
            text: String::new(),
        };
        let head = match &instr.template {
            Some(template) => format!("instr {name} \"{}\"", template.value),
            None => format!("instr {name}"),
        };
        let parts = expand(&self.sources, definition, item);
        writer.item(&head, item, &parts);
        let mut texts = spans(&parts);
        if let Some(control) = definition.item("control") {
            let parts = expand(&self.sources, definition, control);
            writer.text.push('\n');
            writer.item("control", control, &parts);
            texts.extend(spans(&parts));
        }
        for other in self.mentioned(definition, texts) {
            writer.text.push('\n');
            writer.definition(other);
        }
        Some(writer.text)
    }
}

struct Writer<'a> {
    sources: &'a Sources,
    text: String,
}

impl Writer<'_> {
    fn item(&mut self, head: &str, item: &Item, parts: &[Part]) {
        self.prose(item.span, 0);
        self.line(
            &format!("{head} {{   // {}", self.sources.place(item.span)),
            0,
        );
        self.parts(parts, item.span, 1);
        self.line("}", 0);
    }

    /// An item that holds no layouts to write out, with the values that `extend` gives an enum.
    fn definition(&mut self, item: &Item) {
        self.line(&format!("// {}", self.sources.place(item.span)), 0);
        self.prose(item.span, 0);
        self.line(&quote(self.sources, item.span, &[]), 0);
        let ItemKind::Enum(source) = &item.kind else {
            return;
        };
        for variant in source
            .variants
            .iter()
            .filter(|variant| !item.span.holds(variant.name.span))
        {
            let place = self.sources.place(variant.name.span);
            self.line(&format!("// Added at {place}: {}", place.text.trim()), 0);
        }
    }

    /// Members that lie outside `owner` have been added to it.
    fn parts(&mut self, parts: &[Part], owner: Span, depth: usize) {
        for part in parts {
            let span = part.member.span;
            if !owner.holds(span) {
                self.line(&format!("// Added at {}", self.sources.place(span)), depth);
            }
            self.part(part, depth);
        }
    }

    fn part(&mut self, part: &Part, depth: usize) {
        let span = part.member.span;
        if part.bodies.is_empty() {
            let prose = self.sources.prose(span);
            if prose.lines().count() == 1 && part.text.lines().count() == 1 {
                self.line(&format!("{}   /// {prose}", part.text), depth);
            } else {
                self.prose(span, depth);
                self.line(&part.text, depth);
            }
            return;
        }
        let owner = part.layout.map_or(span, |layout| layout.span);
        self.prose(owner, depth);
        let origin = match part.layout {
            Some(_) => format!("   // {}", self.sources.place(owner)),
            None => String::new(),
        };
        self.line(&format!("{} {{{origin}", part.text), depth);
        for (index, body) in part.bodies.iter().enumerate() {
            if index != 0 {
                self.line("} else {", depth);
            }
            self.parts(body, owner, depth + 1);
        }
        self.line("}", depth);
    }

    fn prose(&mut self, span: Span, depth: usize) {
        for line in self.sources.prose(span).lines() {
            self.line(&format!("/// {line}"), depth);
        }
    }

    fn line(&mut self, text: &str, depth: usize) {
        for line in text.lines() {
            self.text += (INDENT.repeat(depth) + line).trim_end();
            self.text.push('\n');
        }
    }
}
