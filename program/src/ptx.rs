//! PTX modules. The spec holds each instruction; this holds the rest: kernels, declarations and names.

use std::collections::HashMap;

use sassure_codec::{Codec, Instruction};
use sassure_lang::Diagnostic;

use crate::lines::{Source, is_name_char, number, split_label};
use crate::{BANK_BYTES, Code, Extent, Kernel, Module};

pub const ISA: &str = "ptx";

/// Whether the text is a PTX module, which starts with its version.
pub fn is_ptx(text: &str) -> bool {
    Source::new("", text).is_ok_and(|source| source.text.trim_start().starts_with(".version"))
}

/// A kernel that uses something that the spec or this reader lacks is loaded with that as its obstacle.
pub fn read(codec: &Codec, path: &str, text: &str) -> Result<Module, Diagnostic> {
    let source = Source::new(path, text)?;
    let mut module = Module { isa: codec.isa().name.clone(), ..Module::default() };
    let mut rest = source.text.as_str();
    while let Some(start) = rest.find(".entry") {
        let (keyword, after) = rest[start..].split_at(".entry".len());
        let unclosed = || source.error(keyword, "this kernel has no whole body");
        let (head, after) = after.split_once('{').ok_or_else(unclosed)?;
        let mut depth = 1;
        let end = after.find(|c| {
            depth += i64::from(c == '{') - i64::from(c == '}');
            depth == 0
        });
        let body;
        (body, rest) = after.split_at(end.ok_or_else(unclosed)?);
        module.kernels.push(kernel(codec, &source, head, body)?);
    }
    Ok(module)
}

fn kernel(codec: &Codec, source: &Source, head: &str, body: &str) -> Result<Kernel, Diagnostic> {
    let (name, list) = head.split_once('(').unwrap_or((head, ""));
    let name = name.split_whitespace().next().ok_or_else(|| source.error(head, "a kernel needs a name"))?;
    let mut kernel = Kernel { name: name.to_owned(), ..Kernel::default() };
    let mut names = Names { codec, known: HashMap::new(), ranges: HashMap::new(), used: HashMap::new() };
    let list = list.split(')').next().unwrap_or_default();
    for declaration in list.split(',').map(str::trim).filter(|declaration| !declaration.is_empty()) {
        let end = kernel.parameters.last().map_or(0, |last| last.end());
        let (name, extent) = parameter(declaration, end)
            .ok_or_else(|| source.error(declaration, "cannot read this parameter"))?;
        names.known.insert(name, extent.offset.to_string());
        kernel.parameters.push(extent);
    }
    match instructions(source, &mut names, body) {
        Ok(instructions) => kernel.code = Code::Instructions(instructions),
        Err(obstacle) => (kernel.code, kernel.obstacle) = (Code::Instructions(Vec::new()), Some(obstacle)),
    }
    Ok(kernel)
}

/// Reads `.param .align 8 .b8 name[24]` and its like, and lays it out after `end`.
fn parameter(declaration: &str, end: u64) -> Option<(&str, Extent)> {
    let (declaration, count) = match declaration.split_once('[') {
        Some((before, count)) => (before, number(count.strip_suffix(']')?.trim())?),
        None => (declaration, 1),
    };
    let words: Vec<&str> = declaration.split_whitespace().collect();
    let element = u64::from(words.iter().find_map(|word| type_width(word))? / 8);
    let alignment = match words.iter().position(|word| *word == ".align") {
        // After `.ptr`, the alignment is that of what the parameter points to.
        Some(at) if !declaration.contains(".ptr") => number(words.get(at + 1)?)?.try_into().ok()?,
        _ => element,
    };
    let size = u64::try_from(count).ok()?.checked_mul(element)?;
    let extent = Extent { offset: end.checked_next_multiple_of(alignment)?, size };
    (extent.end() <= BANK_BYTES).then_some((words.last()?, extent))
}

fn type_width(name: &str) -> Option<u32> {
    if name == ".pred" {
        Some(1)
    } else {
        name.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()
    }
}

fn instructions<'t>(
    source: &Source,
    names: &mut Names<'t>,
    body: &'t str,
) -> Result<Vec<Instruction>, String> {
    let unsupported = |statement: &str, why: &str| {
        let first_line = statement.lines().next().unwrap_or_default();
        format!("{}: cannot run `{}`: {why}", source.place(statement), sassure_codec::normalise(first_line))
    };
    let mut statements = Vec::new();
    for mut statement in body.split(';').map(str::trim) {
        loop {
            if let Some((label, rest)) = split_label(statement) {
                if names.known.insert(label, statements.len().to_string()).is_some() {
                    return Err(unsupported(label, "the name is already in use"));
                }
                statement = rest;
            } else if statement.split_whitespace().next() == Some(".loc") {
                statement = statement.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
            } else {
                break;
            }
        }
        match statement.split_whitespace().next() {
            None | Some(".pragma") => {}
            Some(".reg") => names.declare(statement).map_err(|why| unsupported(statement, why))?,
            Some(word) if word.starts_with(['.', '{']) => {
                return Err(unsupported(statement, "only `.reg` declarations, in one scope, are read"));
            }
            Some(_) => statements.push(statement),
        }
    }
    let parse = |(index, statement): (usize, &'t str)| {
        let renamed = names.rename(statement).map_err(|why| unsupported(statement, &why))?;
        let parsed = names.codec.parse(&renamed, index as u64, &|_| None);
        parsed.map(|parsed| parsed.instruction).map_err(|error| unsupported(statement, &error.message))
    };
    statements.into_iter().enumerate().map(parse).collect()
}

/// What each name becomes in the spec's text: a number, or a register of the file of its width.
struct Names<'t> {
    codec: &'t Codec,
    known: HashMap<&'t str, String>,
    /// `%r<10>` declares `%r0` to `%r9`: by stem, the count and the width.
    ranges: HashMap<&'t str, (u128, u32)>,
    /// By width, how many registers have been given out.
    used: HashMap<u32, u64>,
}

impl<'t> Names<'t> {
    fn declare(&mut self, declaration: &'t str) -> Result<(), &'static str> {
        let mut words =
            declaration.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
        let width = words.nth(1).and_then(type_width).ok_or("only scalar registers are read")?;
        for word in words {
            if let Some((stem, count)) = word.split_once('<') {
                let count = count.strip_suffix('>').and_then(number).ok_or("expected a count")?;
                self.ranges.insert(stem, (count, width));
            } else {
                let register = self.fresh(width).ok_or("the spec has no registers of this width")?;
                self.known.insert(word, register);
            }
        }
        Ok(())
    }

    fn fresh(&mut self, width: u32) -> Option<String> {
        let file = self.codec.isa().files.iter().find(|file| file.width == width)?;
        let used = self.used.entry(width).or_default();
        *used += 1;
        Some(file.register_name(*used - 1))
    }

    fn rename(&mut self, mut rest: &'t str) -> Result<String, String> {
        let is_inside = |c: char| c == '%' || is_name_char(c);
        let mut renamed = String::new();
        while let Some(start) = rest.find(is_inside) {
            renamed.push_str(&rest[..start]);
            let name;
            (name, rest) =
                rest[start..].split_at(rest[start..].find(|c| !is_inside(c)).unwrap_or(rest.len() - start));
            self.resolve(name)?;
            renamed.push_str(self.known.get(name).map_or(name, String::as_str));
        }
        Ok(renamed + rest)
    }

    /// Gives a register of a range its number when it is first used.
    fn resolve(&mut self, name: &'t str) -> Result<(), String> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let Some(index) = number(&name[stem.len()..]).filter(|_| !self.known.contains_key(name)) else {
            return Ok(());
        };
        let is_specs = |file: &sassure_lang::RegisterFile| file.prefix.as_deref() == Some(stem);
        match self.ranges.get(stem) {
            Some(&(count, width)) if index < count => {
                let register =
                    self.fresh(width).ok_or(format!("the spec has no registers of {width} bits"))?;
                self.known.insert(name, register);
            }
            // Left alone, it would pass for one of the renamed registers.
            _ if self.codec.isa().files.iter().any(is_specs) => {
                return Err(format!("`{name}` is not declared"));
            }
            _ => {}
        }
        Ok(())
    }
}
