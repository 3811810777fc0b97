//! Names for registers, constants and parameters. Each is replaced by what it stands for, line for line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use sassure_codec::{Codec, Symbol};
use sassure_lang::ir::Space;
use sassure_lang::{Diagnostic, FileId};

use super::foreign::{self, Foreign};
use super::read::split_directive;
use crate::lines::{Source, number, split_label};
use crate::{BANK_BYTES, ptx};

const MOST_TEXT_BYTES: usize = 4096;
const MOST_ALIGNMENT: u64 = 8;

#[derive(Clone)]
enum Meaning {
    Text(String),
    Registers {
        file: FileId,
        first: u64,
        count: u64,
    },
    /// Words of constant bank 0.
    Parameter {
        offset: u64,
        size: u64,
    },
}

/// The text with no names in these of its lines.
pub fn replace<'t>(
    codec: &Codec,
    path: &str,
    text: &'t str,
    part: Range<usize>,
) -> Result<Cow<'t, str>, Diagnostic> {
    let names_parameter = |line: &str| {
        let (directive, operands) = split_directive(line.trim());
        directive.eq_ignore_ascii_case(".parameter")
            && operands.split(',').any(|operand| operand.trim().starts_with(starts_name))
    };
    let is_needed =
        super::has_directive(text, &[".set", ".register"]) || super::directives(text).any(names_parameter);
    if !is_needed {
        return Ok(text.into());
    }
    let source = &Source::new(path, text)?;
    let lines = Vec::from_iter(source.text.lines().map(str::trim).take(part.end));
    let mut names = Names {
        codec,
        source,
        meanings: HashMap::new(),
        own: None,
        taken: None,
        body: &[],
        parameters_end: 0,
    };
    let (mut replaced, end_of) = (String::with_capacity(text.len()), |from: usize| {
        (from..lines.len()).find(|&index| starts_kernel(lines[index])).unwrap_or(lines.len())
    });
    names.body = &lines[part.start.min(lines.len())..];
    for (index, (blanked, original)) in source.text.lines().zip(text.lines()).enumerate() {
        if part.contains(&index) && starts_kernel(lines[index]) {
            names.start_kernel(&lines[index + 1..end_of(index + 1)]);
        }
        let line = if part.contains(&index) { names.line(lines[index])? } else { None };
        // A comment that runs over several lines must still start and end where it did.
        let (start, end) = (blanked.len() - blanked.trim_start().len(), blanked.trim_end().len());
        match line.filter(|line| line != blanked.trim()) {
            Some(line) => replaced.extend([&original[..start], &line, &original[end..], "\n"]),
            None => replaced.extend([original, "\n"]),
        }
    }
    Ok(replaced.into())
}

fn starts_kernel(line: &str) -> bool {
    split_directive(line).0.eq_ignore_ascii_case(".kernel")
        || matches!(foreign::recognise(line), Some(Foreign::Kernel(_)))
}

pub(super) fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// Splits `name[index]`.
fn indexed(text: &str) -> (&str, Option<&str>) {
    let (name, rest) = text.split_at(word_length(text));
    (name, rest.strip_prefix('[').and_then(|rest| Some(rest.split_once(']')?.0)))
}

struct Names<'a> {
    codec: &'a Codec,
    source: &'a Source<'a>,
    meanings: HashMap<&'a str, Meaning>,
    /// The names that end with the kernel, once one has started.
    own: Option<Vec<&'a str>>,
    /// The lines for which a name must stay good, and once asked for, the registers that they use.
    body: &'a [&'a str],
    taken: Option<HashSet<(FileId, u64)>>,
    parameters_end: u64,
}

impl<'a> Names<'a> {
    fn start_kernel(&mut self, body: &'a [&'a str]) {
        for name in self.own.replace(Vec::new()).into_iter().flatten() {
            self.meanings.remove(name);
        }
        (self.body, self.taken, self.parameters_end) = (body, None, 0);
    }

    /// `None` if the line stays as it is.
    fn line(&mut self, line: &'a str) -> Result<Option<String>, Diagnostic> {
        let (directive, operands) = split_directive(line);
        let (name, rest) = operands
            .split_once(',')
            .map_or((operands, None), |(name, rest)| (name.trim(), Some(rest.trim())));
        Ok(Some(match &*directive.to_ascii_lowercase() {
            ".set" => {
                let value =
                    rest.ok_or_else(|| self.source.error(operands, "expected a name, a comma and a value"))?;
                self.define(name, Meaning::Text(self.value(value)?)).map(|()| String::new())?
            }
            ".register" => self.register(name, rest).map(|()| String::new())?,
            ".parameter" => self.parameter(operands)?,
            ".shared" | ".local" => format!("{directive} {}", self.count(operands)?),
            _ if foreign::recognise(line).is_some()
                || directive.starts_with('.') && split_label(line).is_none() =>
            {
                return Ok(None);
            }
            _ => {
                if let Some((label, _)) =
                    split_label(line).filter(|(label, _)| self.meanings.contains_key(label))
                {
                    return Err(self.source.error(label, "this is already a name, so it cannot be a label"));
                }
                self.instruction(line, &|word| self.meaning(word))?
            }
        }))
    }

    fn define(&mut self, name: &'a str, meaning: Meaning) -> Result<(), Diagnostic> {
        let problem = if !name.starts_with(starts_name) || word_length(name) != name.len() {
            "a name is letters, digits and `_`, and starts with no digit"
        } else if self
            .codec
            .isa()
            .register_named(name)
            .is_some_and(|(file, _)| self.codec.isa()[file].prefix.is_some())
        {
            "this is a register's own name"
        } else if self.meanings.insert(name, meaning).is_some() {
            "this name is already defined"
        } else {
            self.own.iter_mut().for_each(|own| own.push(name));
            return Ok(());
        };
        Err(self.source.error(name, problem))
    }

    /// A number if it is an expression of integers, and otherwise its text.
    fn value(&self, text: &str) -> Result<String, Diagnostic> {
        let replaced = self.words(text, &|word| self.meaning(word))?;
        if replaced.len() > MOST_TEXT_BYTES {
            return Err(self
                .source
                .error(text, format!("this stands for more than {MOST_TEXT_BYTES} bytes")));
        }
        Ok(match ptx::integer(&replaced) {
            Some(value) => format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs()),
            None => replaced,
        })
    }

    fn count(&self, text: &str) -> Result<u64, Diagnostic> {
        let count = number(&self.value(text)?).and_then(|count| u32::try_from(count).ok());
        count.map(u64::from).ok_or_else(|| self.source.error(text, "expected a number that is not negative"))
    }

    /// `NAME, SIZE` or `OFFSET, SIZE` or `OFFSET, SIZE, NAME`.
    fn parameter(&mut self, operands: &'a str) -> Result<String, Diagnostic> {
        let (offset, size, name) = match Vec::from_iter(operands.split(',').map(str::trim))[..] {
            [name, size] if name.starts_with(starts_name) && !self.meanings.contains_key(name) => {
                (None, size, Some(name))
            }
            [offset, size] => (Some(offset), size, None),
            [offset, size, name] => (Some(offset), size, Some(name)),
            _ => {
                return Err(self
                    .source
                    .error(operands, "expected a name and a size, or an offset, a size and perhaps a name"));
            }
        };
        let size = self.count(size)?;
        let aligned = self.parameters_end.next_multiple_of(1 << (size | MOST_ALIGNMENT).trailing_zeros());
        let offset = offset.map_or(Ok(aligned), |offset| self.count(offset))?;
        self.parameters_end = (offset + size).min(BANK_BYTES);
        if let Some(name) = name {
            let Some((Space::Constant, base)) =
                self.codec.isa().launch.as_ref().map(|launch| launch.parameters)
            else {
                return Err(self.source.error(name, "only parameters in a constant bank can have names"));
            };
            self.define(name, Meaning::Parameter { offset: base + offset, size })?;
        }
        Ok(format!(
            ".parameter {offset:#x}, {size}{}",
            name.map(|name| format!(", {name}")).unwrap_or_default()
        ))
    }

    /// `place` is a register, or the prefix of those to choose among.
    fn register(&mut self, declared: &'a str, place: Option<&'a str>) -> Result<(), Diagnostic> {
        let (isa, (name, count)) = (self.codec.isa(), indexed(declared));
        let (name, count) =
            count.map_or(Ok((declared, 1)), |count| self.count(count).map(|count| (name, count)))?;
        let fits = |file: FileId, first: u64| {
            count != 0
                && (first + count - 1) >> isa[file].number_width == 0
                && (count == 1
                    || (first..first + count).all(|number| isa[file].wired_value(number).is_none()))
        };
        let text = place.map(|place| self.value(place)).transpose()?;
        let chosen = match text.as_deref().and_then(|text| isa.register_named(text)) {
            Some(given) => Some(given).filter(|&(file, first)| fits(file, first)),
            None => {
                let has_prefix =
                    |prefix: &String| text.as_ref().is_none_or(|text| text.eq_ignore_ascii_case(prefix));
                let file = isa
                    .files
                    .iter()
                    .position(|file| file.prefix.as_ref().is_some_and(has_prefix))
                    .map(FileId);
                let file = file.ok_or_else(|| {
                    self.source.error(
                        place.unwrap_or(name),
                        "expected a register such as R4, or a kind such as R or P",
                    )
                })?;
                let taken = self.taken.take().unwrap_or_else(|| self.used());
                let is_free =
                    |number: u64| !taken.contains(&(file, number)) && isa[file].wired_value(number).is_none();
                let mut firsts = (0..1 << isa[file].number_width)
                    .step_by(count.next_power_of_two().min(MOST_ALIGNMENT) as usize);
                let first = firsts.find(|&first| fits(file, first) && (first..first + count).all(is_free));
                self.taken = Some(taken);
                first.map(|first| (file, first))
            }
        };
        let (file, first) = chosen
            .ok_or_else(|| self.source.error(declared, "there is no room for this among the registers"))?;
        self.taken
            .iter_mut()
            .for_each(|taken| taken.extend((first..first + count).map(|number| (file, number))));
        self.define(name, Meaning::Registers { file, first, count })
    }

    /// The registers that the body gives by number, with the rest of each wide operand, and those that have names.
    fn used(&self) -> HashSet<(FileId, u64)> {
        let (isa, mut used, mut later) = (self.codec.isa(), HashSet::new(), HashMap::new());
        for meaning in self.meanings.values() {
            if let Meaning::Registers { file, first, count } = *meaning {
                used.extend((first..first + count).map(|number| (file, number)));
            }
        }
        for (_, operands) in self
            .body
            .iter()
            .map(|line| split_directive(line))
            .filter(|(name, _)| name.eq_ignore_ascii_case(".register"))
        {
            let ((name, count), place) =
                (indexed(operands), operands.split_once(',').map_or("", |(_, place)| place.trim()));
            if let Some((file, first)) = isa.register_named(place) {
                let count = count
                    .and_then(|count| self.count(count).ok())
                    .unwrap_or(1)
                    .min(1 << isa[file].number_width);
                used.extend((first..first + count).map(|number| (file, number)));
            }
            let file = isa.files.iter().find(|file| {
                file.prefix.as_ref().is_some_and(|prefix| place.to_uppercase().starts_with(prefix))
            });
            later.extend(
                file.or(isa.files.first()).and_then(|file| Some((name, file.wired.as_ref()?.name.clone()))),
            );
        }
        for line in self.body {
            let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            used.extend(
                words
                    .filter(|word| word.starts_with(starts_name))
                    .filter_map(|word| isa.register_named(word)),
            );
            // A register that is yet to be chosen stands as the wired one, so that the line can be read.
            let stand_in = |word: &str| {
                self.meaning(word).or(Ok(None)).map(|known| known.or(later.get(indexed(word).0).cloned()))
            };
            let Ok(line) = self.instruction(line, &stand_in) else { continue };
            let line = split_label(&line).map_or(&*line, |(_, rest)| rest);
            let text = foreign::split_control(line).map_or(line, |(_, text)| text);
            if let Ok(parsed) = self
                .codec
                .parse(text, 0, &|name| isa.register_named(name).is_none().then_some(Symbol::Offset(0)))
            {
                used.extend(
                    self.codec
                        .registers(&parsed.instruction)
                        .flat_map(|(file, numbers)| numbers.map(move |number| (file, number))),
                );
            }
        }
        used
    }

    /// What `name` or `name[index]` stands for.
    fn meaning(&self, word: &str) -> Result<Option<String>, Diagnostic> {
        let (name, index) = indexed(word);
        let within = |count: u64| match index.map_or(Ok(0), |index| self.count(index))? {
            index if index < count => Ok(index),
            _ => Err(self.source.error(word, format!("`{name}` has {count} of these, counted from 0"))),
        };
        Ok(Some(match self.meanings.get(name) {
            Some(Meaning::Text(text)) if index.is_none() => text.clone(),
            Some(&Meaning::Registers { file, first, count }) => {
                self.codec.isa()[file].register_name(first + within(count)?)
            }
            Some(&Meaning::Parameter { offset, size }) => {
                format!("c[0x0][{:#x}]", offset + 4 * within(size.div_ceil(4))?)
            }
            _ => return Ok(None),
        }))
    }

    /// Replaces names in the guard and the operands, and leaves labels, control and the mnemonic alone.
    fn instruction(&self, line: &str, meaning: Lookup) -> Result<String, Diagnostic> {
        let mut text = foreign::unbraced(line);
        while let Some((_, rest)) =
            split_label(text).filter(|_| matches!(foreign::split_control(text), Ok((None, _))))
        {
            text = rest;
        }
        let text = foreign::split_control(text).map_or(text, |(_, text)| text);
        let text = text.split(';').next().unwrap_or(text);
        let word = |text: &str| text.find(char::is_whitespace).unwrap_or(text.len());
        let (guard, rest) = text.split_at(if text.starts_with('@') { word(text) } else { 0 });
        let (mnemonic, operands) =
            rest.split_at(rest.len() - rest.trim_start().len() + word(rest.trim_start()));
        let start = self.source.offset_of(text) - self.source.offset_of(line);
        Ok([
            &line[..start],
            &self.words(guard, meaning)?,
            mnemonic,
            &self.words(operands, meaning)?,
            &line[start + text.len()..],
        ]
        .concat())
    }

    fn words(&self, mut text: &str, meaning: Lookup) -> Result<String, Diagnostic> {
        let mut replaced = String::new();
        while let Some(first) = text.chars().next() {
            let mut length = word_length(text).max(first.len_utf8());
            let mut found = None;
            if starts_name(first) && !replaced.ends_with(['.', '$']) {
                let whole = length + indexed(text).1.map_or(0, |index| index.len() + "[]".len());
                // `c[..]` and `desc[..]` start with words that a user may have as names too.
                let is_bank = whole != length && text[whole..].starts_with('[');
                found = if is_bank { None } else { meaning(&text[..whole])? };
                length = if found.is_some() { whole } else { length };
            }
            replaced.push_str(found.as_deref().unwrap_or(&text[..length]));
            text = &text[length..];
        }
        Ok(replaced)
    }
}

type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<String>, Diagnostic>;
