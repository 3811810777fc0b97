//! What a whole ISA declares: word lengths, register files, enums, and the names of everything else.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Checked;
use super::evaluator::{Context, Evaluator};
use super::shape::{CONTROL, Closure, Shape};
use crate::ast::{self, Item, ItemKind, Number, Word};
use crate::ir::{MAX_WIDTH, mask};
use crate::load::Definition;
use crate::source::{Problem, Sources, Span};
use crate::{Bundle, Enum, EnumId, FileId, Isa, Length, Pattern, Prose, RegisterFile, Variant, Wired};

const MAX_REGISTERS: u128 = 1 << 16;
const MAX_NUMBERED_WIDTH: u32 = 10;

pub struct Globals<'a> {
    pub sources: &'a Sources,
    /// Everything but instructions, theorems and prose.
    pub isa: Isa,
    pub items: HashMap<&'a str, &'a Item>,
    pub files: Vec<&'a ast::Registers>,
    pub enums: Vec<&'a ast::Enum>,
    prose: RefCell<HashMap<String, Prose>>,
}

impl<'a> Globals<'a> {
    pub fn declare(definition: &'a Definition, sources: &'a Sources) -> Result<Self, Vec<Problem>> {
        let mut globals = Globals {
            sources,
            isa: Isa {
                name: definition.name.value.clone(),
                parent: definition.parent.clone(),
                ..Isa::default()
            },
            items: definition.items.iter().map(|item| (item.name.value.as_str(), item)).collect(),
            files: Vec::new(),
            enums: Vec::new(),
            prose: RefCell::new(HashMap::from([(String::new(), Prose::default())])),
        };
        globals.isa.doc = globals.prose(definition.span);
        let mut problems: Vec<Problem> =
            definition.items.iter().filter_map(|i| globals.add(i).err()).collect();
        // A length with no condition is the fallback, so it goes last.
        globals.isa.lengths.sort_by_key(|length| length.when.mask == 0);
        problems.extend(globals.check_bundle().err());
        if problems.is_empty() { Ok(globals) } else { Err(problems) }
    }

    pub fn finish(self) -> Isa {
        let mut prose: Vec<(String, Prose)> = self.prose.into_inner().into_iter().collect();
        prose.sort_by_key(|(_, id)| *id);
        Isa { prose: prose.into_iter().map(|(text, _)| text).collect(), ..self.isa }
    }

    /// The doc comment of the declaration at `span`.
    pub fn prose(&self, span: Span) -> Prose {
        self.intern(self.sources.prose(span))
    }

    /// The declaration at `span` as it is written, without its indentation.
    pub fn quote(&self, span: Span) -> Prose {
        let indent = " ".repeat(self.sources.place(span).columns.start);
        self.intern(self.sources.text(span).replace(&format!("\n{indent}"), "\n"))
    }

    fn intern(&self, text: String) -> Prose {
        let mut known = self.prose.borrow_mut();
        let next = Prose(known.len());
        *known.entry(text).or_insert(next)
    }

    pub fn kind(&self, name: &str) -> Option<&'a ItemKind> {
        self.items.get(name).map(|item| &item.kind)
    }

    pub fn file(&self, name: &str) -> Option<FileId> {
        self.isa.files.iter().position(|file| file.name == name).map(FileId)
    }

    pub fn enumeration(&self, name: &str) -> Option<EnumId> {
        self.isa.enums.iter().position(|known| known.name == name).map(EnumId)
    }

    pub fn wired(&self, name: &str) -> Option<(FileId, &Wired)> {
        self.isa.files.iter().enumerate().find_map(|(index, file)| {
            file.wired.as_ref().filter(|wired| wired.name == name).map(|wired| (FileId(index), wired))
        })
    }

    fn add(&mut self, item: &'a Item) -> Checked<()> {
        match &item.kind {
            ItemKind::Word { bits, when, is_aligned } => {
                let length = Length {
                    bits: within(bits, 8, MAX_WIDTH)?,
                    when: self.condition(when.as_ref())?,
                    is_aligned: *is_aligned,
                };
                if !length.bits.is_multiple_of(8) {
                    return Err(Problem::new(bits.span, "a word is a whole number of bytes"));
                }
                self.isa.lengths.push(length);
            }
            ItemKind::Bundle { slots, control_bits } => {
                let (slots, control_bits) = (within(slots, 1, 64)?, within(control_bits, 1, 64)?);
                self.isa.bundle = Some(Bundle { slots, control_bits });
            }
            ItemKind::Role { role, text } => drop(self.isa.roles.insert(role.clone(), text.clone())),
            ItemKind::Registers(source) => {
                let file = self.register_file(item, source)?;
                self.isa.files.push(file);
                self.files.push(source);
            }
            ItemKind::Enum(source) => {
                let enumeration = self.enum_table(item, source)?;
                self.isa.enums.push(enumeration);
                self.enums.push(source);
            }
            _ => {}
        }
        Ok(())
    }

    fn condition(&self, when: Option<&'a (ast::Expr, ast::Expr)>) -> Checked<Pattern> {
        let Some((bits, value)) = when else { return Ok(Pattern::default()) };
        let shape = Shape::new();
        let mut evaluator = Evaluator::new(self, &shape, Context::Fields);
        evaluator
            .pattern(Closure { expr: bits, scope: CONTROL }, Some(Closure { expr: value, scope: CONTROL }))
    }

    fn check_bundle(&self) -> Checked<()> {
        let Some(bundle) = self.isa.bundle else { return Ok(()) };
        match self.isa.lengths[..] {
            [word] if bundle.slots * bundle.control_bits <= word.bits && word.bits <= 64 => Ok(()),
            _ => Err(Problem::new(self.items["bundle"].span, "the control bits do not fit in one word")
                .help(
                    "a bundle needs one `word` length, of at most 64 bits, that holds every slot's control",
                )),
        }
    }

    fn register_file(&self, item: &Item, source: &ast::Registers) -> Checked<RegisterFile> {
        let width = plain_width(&source.element.value).filter(|width| [1, 4, 8, 16, 32, 64].contains(width));
        let width = width.ok_or_else(|| {
            Problem::new(source.element.span, "a register is a `bool`, `u4`, `u8`, `u16`, `u32` or `u64`")
        })?;
        let count = source.numbering.as_ref().map_or(2, |(_, count)| count.value);
        if let Some((_, number)) = &source.numbering
            && !(count.is_power_of_two() && (2..=MAX_REGISTERS).contains(&count))
        {
            return Err(Problem::new(
                number.span,
                format!("this must be a power of two from 2 to {MAX_REGISTERS}"),
            )
            .help("round it up, and rule out the extra numbers with `where`"));
        }
        let wired = source.wired.as_ref().map(|(name, number, value)| -> Checked<Wired> {
            let (number, value) = (fitting(number, count.ilog2())?, fitting(value, width)?);
            Ok(Wired { name: name.value.clone(), number, value })
        });
        Ok(RegisterFile {
            name: item.name.value.clone(),
            doc: self.prose(item.span),
            prefix: source.numbering.as_ref().map(|(prefix, _)| prefix.value.clone()),
            number_width: count.ilog2(),
            width,
            per_warp: source.per_warp,
            wired: wired.transpose()?,
        })
    }

    fn enum_table(&self, item: &Item, source: &ast::Enum) -> Checked<Enum> {
        let Some(largest) = source.variants.iter().map(|variant| variant.value.value).max() else {
            return Err(Problem::new(item.name.span, "an enum needs at least one value"));
        };
        let width = match &source.width {
            Some(width) => within(width, 1, 64)?,
            None => (largest.max(1).ilog2() + 1).min(64),
        };
        let (mut names, mut values) = (HashMap::new(), HashMap::new());
        let mut variants = Vec::new();
        for ast::Variant { name, value, spelling, columns } in &source.variants {
            if let Some(first) =
                names.insert(&name.value, name.span).or(values.insert(value.value, name.span))
            {
                return Err(Problem::new(name.span, "two values of this enum have one name or one number")
                    .also(first, "the other"));
            }
            if columns.len() != source.columns.len() {
                let message = format!("`{}` needs {} values in brackets", name.value, source.columns.len());
                return Err(Problem::new(name.span, message).also(item.name.span, "one for each column"));
            }
            variants.push(Variant {
                name: name.value.clone(),
                doc: self.prose(name.span),
                value: fitting(value, width)?,
                spelling: spelling
                    .as_ref()
                    .map_or_else(|| format!(".{}", name.value), |text| text.value.clone()),
            });
        }
        if let Some(prefix) = &source.others {
            if width > MAX_NUMBERED_WIDTH || !source.columns.is_empty() {
                let message =
                    format!("`others` needs an enum of at most {MAX_NUMBERED_WIDTH} bits, with no columns");
                return Err(Problem::new(prefix.span, message));
            }
            variants.extend((0..1 << width).filter(|&value| !values.contains_key(&u128::from(value))).map(
                |value| {
                    let spelling = format!("{}{value}", prefix.value);
                    Variant { name: spelling.clone(), doc: self.prose(prefix.span), value, spelling }
                },
            ));
        }
        Ok(Enum { name: item.name.value.clone(), doc: self.prose(item.span), width, variants })
    }
}

/// The width of `bool` or `uN`.
pub fn plain_width(name: &str) -> Option<u32> {
    if name == "bool" { Some(1) } else { numbered("u", name) }
}

/// The `N` of a name such as `sN`.
pub fn numbered(prefix: &str, name: &str) -> Option<u32> {
    name.strip_prefix(prefix)?.parse().ok().filter(|width| (1..=MAX_WIDTH).contains(width))
}

pub fn within(number: &Number, least: u32, most: u32) -> Checked<u32> {
    let value = u32::try_from(number.value).ok().filter(|value| (least..=most).contains(value));
    value.ok_or_else(|| Problem::new(number.span, format!("this must be from {least} to {most}")))
}

pub fn fitting(number: &Number, width: u32) -> Checked<u64> {
    if number.value > mask(width) {
        return Err(Problem::new(number.span, format!("{} does not fit in {width} bits", number.value)));
    }
    Ok(number.value as u64)
}

pub fn check_arity(name: &Word, wanted: usize, given: usize) -> Checked<()> {
    if wanted == given {
        return Ok(());
    }
    let plural = if wanted == 1 { "" } else { "s" };
    Err(Problem::new(name.span, format!("`{}` takes {wanted} argument{plural}, not {given}", name.value)))
}
