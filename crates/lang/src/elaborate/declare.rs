//! The first pass: word lengths, the bundle, roles, register files and enums.

use std::collections::{HashMap, HashSet};

use super::checks::{fitting, plain_width, within};
use super::evaluator::{Context, Evaluator};
use super::globals::Globals;
use super::register_names::{aliases, check_aliases};
use super::shape::{CONTROL, Closure, Shape};
use crate::ast::{self, FixedBits, Item, ItemKind, Word};
use crate::form::Pattern;
use crate::inherit::Definition;
use crate::ir::MAX_WIDTH;
use crate::isa::{Bundle, Enum, Length, Variant};
use crate::registers::{RegisterFile, Wired};
use crate::source::{Checked, Problem, Sources};

const MAX_REGISTERS: u128 = 1 << 16;
/// `others` makes a variant for each value, so its enum may be no wider than this.
const MAX_NUMBERED_WIDTH: u32 = 10;

pub fn declare<'a>(
    definition: &'a Definition,
    sources: &'a Sources,
) -> Result<Globals<'a>, Vec<Problem>> {
    let mut globals = Globals::new(definition, sources);
    globals.isa.doc = globals.prose(definition.span);
    let mut problems = Vec::new();
    for item in &definition.items {
        if let Err(problem) = declare_item(&mut globals, item) {
            problems.push(problem);
        }
    }
    // A length with no condition is the fallback, so it goes last.
    globals
        .isa
        .lengths
        .sort_by_key(|length| length.when.mask == 0);
    problems.extend(check_bundle(&globals).err());
    problems.extend(check_aliases(&globals).err());
    if problems.is_empty() {
        Ok(globals)
    } else {
        Err(problems)
    }
}

fn declare_item<'a>(globals: &mut Globals<'a>, item: &'a Item) -> Checked<()> {
    match &item.kind {
        ItemKind::Word {
            bits,
            when,
            is_aligned,
        } => {
            let length = Length {
                bits: within(bits, 8..=MAX_WIDTH)?,
                when: length_condition(globals, when.as_ref())?,
                is_aligned: *is_aligned,
            };
            if !length.bits.is_multiple_of(8) {
                return Err(Problem::new(bits.span, "a word is a whole number of bytes"));
            }
            globals.isa.lengths.push(length);
        }
        ItemKind::Bundle {
            slots,
            control_bits,
        } => {
            globals.isa.bundle = Some(Bundle {
                slots: within(slots, 1..=64)?,
                control_bits: within(control_bits, 1..=64)?,
            });
        }
        ItemKind::Role { role, text } => {
            globals.isa.roles.insert(role.clone(), text.clone());
        }
        ItemKind::Registers(source) => {
            let file = register_file(globals, item, source)?;
            globals.isa.files.push(file);
            globals.files.push(source);
        }
        ItemKind::Enum(source) => {
            let enumeration = enumeration(globals, item, source)?;
            globals.isa.enums.push(enumeration);
            globals.enums.push(source);
        }
        _ => {}
    }
    Ok(())
}

fn length_condition<'a>(globals: &Globals<'a>, when: Option<&'a FixedBits>) -> Checked<Pattern> {
    let Some(when) = when else {
        return Ok(Pattern::default());
    };
    let bits = Closure::new(&when.bits, CONTROL);
    let value = Closure::new(&when.value, CONTROL);
    Evaluator::new(globals, &Shape::new(), Context::Fields).pattern(bits, Some(value))
}

fn check_bundle(globals: &Globals) -> Checked<()> {
    let Some(bundle) = globals.isa.bundle else {
        return Ok(());
    };
    if let [word] = globals.isa.lengths[..]
        && (bundle.slots * bundle.control_bits..=64).contains(&word.bits)
    {
        return Ok(());
    }
    let message = "the control bits do not fit in one word";
    let help = "a bundle needs one `word` length, of at most 64 bits, \
                that holds every slot's control";
    Err(Problem::new(globals.items["bundle"].span, message).help(help))
}

fn register_file(globals: &Globals, item: &Item, source: &ast::Registers) -> Checked<RegisterFile> {
    let Some(width @ (1 | 4 | 8 | 16 | 32 | 64)) = plain_width(&source.element.value) else {
        let message = "a register is a `bool`, `u4`, `u8`, `u16`, `u32` or `u64`";
        return Err(Problem::new(source.element.span, message));
    };
    if source.per_group && width != 32 {
        let message = "a register `per group` is a mask of lanes, and so a `u32`";
        return Err(Problem::new(source.element.span, message));
    }
    let number_width = match &source.numbering {
        Some((_, count)) => number_width(count)?,
        // No term has zero bits, so a lone `state` has a number of one bit.
        None => 1,
    };
    let wired = match &source.wired {
        Some(wired) => Some(Wired {
            name: wired.name.value.clone(),
            number: fitting(&wired.number, number_width)?,
            value: fitting(&wired.value, width)?,
        }),
        None => None,
    };
    Ok(RegisterFile {
        name: item.name.value.clone(),
        doc: globals.prose(item.span),
        prefix: source
            .numbering
            .as_ref()
            .map(|(prefix, _)| prefix.value.clone()),
        number_width,
        width,
        per_warp: source.per_warp || source.per_group,
        per_group: source.per_group,
        wired,
        aliases: aliases(source, number_width)?,
    })
}

/// The bits that it takes to number this many registers.
fn number_width(count: &ast::Number) -> Checked<u32> {
    if count.value.is_power_of_two() && (2..=MAX_REGISTERS).contains(&count.value) {
        return Ok(count.value.ilog2());
    }
    let message = format!("this must be a power of two from 2 to {MAX_REGISTERS}");
    let help = "round it up, and rule out the extra numbers with `where`";
    Err(Problem::new(count.span, message).help(help))
}

fn enumeration(globals: &Globals, item: &Item, source: &ast::Enum) -> Checked<Enum> {
    let values = source.variants.iter().map(|variant| variant.value.value);
    let Some(largest) = values.max() else {
        return Err(Problem::new(
            item.name.span,
            "an enum needs at least one value",
        ));
    };
    let width = match &source.width {
        Some(width) => within(width, 1..=64)?,
        None => (largest.max(1).ilog2() + 1).min(64),
    };
    let mut variants = named_variants(globals, item, source, width)?;
    if let Some(prefix) = &source.others {
        if width > MAX_NUMBERED_WIDTH || !source.columns.is_empty() {
            let message = format!(
                "`others` needs an enum of at most {MAX_NUMBERED_WIDTH} bits, with no columns"
            );
            return Err(Problem::new(prefix.span, message));
        }
        add_numbered_variants(globals, prefix, width, &mut variants);
    }
    Ok(Enum {
        name: item.name.value.clone(),
        doc: globals.prose(item.span),
        width,
        variants,
    })
}

fn named_variants(
    globals: &Globals,
    item: &Item,
    source: &ast::Enum,
    width: u32,
) -> Checked<Vec<Variant>> {
    let mut by_name = HashMap::new();
    let mut by_value = HashMap::new();
    let mut variants = Vec::new();
    for variant in &source.variants {
        let name = &variant.name;
        let same_name = by_name.insert(&name.value, name.span);
        let same_value = by_value.insert(variant.value.value, name.span);
        if let Some(other) = same_name.or(same_value) {
            let message = "two values of this enum have one name or one number";
            return Err(Problem::new(name.span, message).also(other, "the other"));
        }
        let columns = source.columns.len();
        if variant.columns.len() != columns {
            let message = format!("`{}` needs {columns} values in brackets", name.value);
            let problem = Problem::new(name.span, message);
            return Err(problem.also(item.name.span, "one for each column"));
        }
        let spelling = match &variant.spelling {
            Some(text) => text.value.clone(),
            None => format!(".{}", name.value),
        };
        variants.push(Variant {
            name: name.value.clone(),
            doc: globals.prose(name.span),
            value: fitting(&variant.value, width)?,
            spelling,
        });
    }
    Ok(variants)
}

/// Gives each value that has no variant one that is spelled as `prefix` and its number.
fn add_numbered_variants(
    globals: &Globals,
    prefix: &Word,
    width: u32,
    variants: &mut Vec<Variant>,
) {
    let named: HashSet<u64> = variants.iter().map(|variant| variant.value).collect();
    for value in (0..1 << width).filter(|value| !named.contains(value)) {
        let spelling = format!("{}{value}", prefix.value);
        variants.push(Variant {
            name: spelling.clone(),
            doc: globals.prose(prefix.span),
            value,
            spelling,
        });
    }
}
