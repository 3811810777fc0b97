//! A listing to a module.

use std::collections::HashMap;

use sassure_codec::{CodeWriter, Codec, Instruction, Slot, Symbol};
use sassure_lang::{Diagnostic, Diagnostics, did_you_mean};

use super::VERSION;
use crate::lines::{Source, number, split_label};
use crate::{BANK_BYTES, BANKS, Banks, Code, Extent, Kernel, Module, Variable};

const DIRECTIVES: [&str; 11] = [
    ".listing",
    ".isa",
    ".kernel",
    ".parameter",
    ".shared",
    ".local",
    ".unlinked",
    ".constant",
    ".bytes",
    ".variable",
    ".word",
];
const MAX_MEMORY_BYTES: u64 = 1 << 24;

pub struct Assembly {
    /// Whole only if no line has an error.
    pub module: Module,
    /// Every instruction, and every other line that has an error, in order.
    pub lines: Vec<Assembled>,
}

pub struct Assembled {
    pub line: usize,
    pub outcome: Result<Slot, Diagnostic>,
}

impl Assembly {
    pub fn into_module(self) -> Result<Module, Diagnostics> {
        let errors = Diagnostics(self.lines.into_iter().filter_map(|line| line.outcome.err()).collect());
        if errors.is_empty() { Ok(self.module) } else { Err(errors) }
    }
}

/// The ISA that the listing names with `.isa`.
pub fn declared_isa(path: &str, text: &str) -> Result<Option<String>, Diagnostic> {
    let source = Source::new(path, text)?;
    let mut directives = source.text.lines().map(|line| split_directive(line.trim()));
    Ok(directives.find(|(name, _)| name.eq_ignore_ascii_case(".isa")).map(|(_, isa)| isa.to_owned()))
}

pub fn assemble(codec: &Codec, path: &str, text: &str) -> Result<Assembly, Diagnostic> {
    let source = Source::new(path, text)?;
    let module = Module { isa: codec.isa().name.clone(), ..Module::default() };
    let assembly = Assembly { module, lines: Vec::new() };
    let mut reader = Reader { codec, source: &source, assembly, bodies: Vec::new(), filling: None };
    source.text.lines().for_each(|line| reader.line(line.trim()));
    for (index, body) in std::mem::take(&mut reader.bodies).iter().enumerate() {
        reader.assembly.module.kernels[index].code = reader.code(body).map_err(Diagnostic::new)?;
    }
    reader.assembly.lines.sort_by_key(|line| line.line);
    Ok(reader.assembly)
}

#[derive(Clone, Copy)]
enum Statement<'t> {
    Label(&'t str),
    Instruction(&'t str),
    Word(&'t str),
}

struct Reader<'t> {
    codec: &'t Codec,
    source: &'t Source<'t>,
    assembly: Assembly,
    /// One for each kernel.
    bodies: Vec<Vec<Statement<'t>>>,
    /// The bank that `.bytes` fills, and how far it has got.
    filling: Option<(u32, usize)>,
}

fn split_directive(line: &str) -> (&str, &str) {
    let (name, operands) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
    (name, operands.trim_end_matches(';').trim())
}

impl<'t> Reader<'t> {
    fn line(&mut self, mut line: &'t str) {
        while let Some((label, rest)) = split_label(line) {
            self.push(Statement::Label(label));
            line = rest;
        }
        if line.starts_with('.') {
            if let Err(error) = self.directive(line) {
                self.report(line, Err(error));
            }
        } else if !line.is_empty() {
            self.push(Statement::Instruction(line));
        }
    }

    fn report(&mut self, part: &str, outcome: Result<Slot, Diagnostic>) {
        self.assembly.lines.push(Assembled { line: self.source.line_of(part), outcome });
    }

    fn push(&mut self, statement: Statement<'t>) {
        self.kernel();
        self.bodies.last_mut().expect("there is a kernel").push(statement);
    }

    fn kernel(&mut self) -> &mut Kernel {
        if self.bodies.is_empty() {
            self.start_kernel(Module::UNNAMED);
        }
        self.assembly.module.kernels.last_mut().expect("there is a kernel")
    }

    fn start_kernel(&mut self, name: &str) {
        self.assembly.module.kernels.push(Kernel { name: name.to_owned(), ..Kernel::default() });
        self.bodies.push(Vec::new());
        self.filling = None;
    }

    fn banks(&mut self) -> &mut Banks {
        let module = &mut self.assembly.module;
        module.kernels.last_mut().map_or(&mut module.constants, |kernel| &mut kernel.constants)
    }

    fn directive(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        let (name, operands) = split_directive(line);
        let source = self.source;
        let wrong = |message: String| Err(source.error(operands, message));
        let last_bank = u64::from(BANKS - 1);
        match name.to_ascii_lowercase().as_str() {
            ".listing" if number(operands) == Some(VERSION.into()) => {}
            ".listing" => return wrong(format!("this sassure reads listings of version {VERSION}")),
            ".isa" if operands.eq_ignore_ascii_case(&self.assembly.module.isa) => {}
            ".isa" => return wrong(format!("this listing is being read as {}", self.assembly.module.isa)),
            ".kernel" if operands.is_empty() => return wrong("a kernel needs a name".to_owned()),
            ".kernel" => self.start_kernel(operands),
            ".parameter" => {
                let [offset, size] =
                    self.numbers(operands, [("offset", BANK_BYTES), ("size", BANK_BYTES)])?;
                self.kernel().parameters.push(Extent { offset, size });
            }
            ".shared" => {
                [self.kernel().shared_bytes] = self.numbers(operands, [("size", MAX_MEMORY_BYTES)])?
            }
            ".local" => [self.kernel().local_bytes] = self.numbers(operands, [("size", MAX_MEMORY_BYTES)])?,
            ".unlinked" => self.kernel().obstacle = Some("its relocations are not applied".to_owned()),
            ".constant" => {
                let [bank, size] = self.numbers(operands, [("bank", last_bank), ("size", BANK_BYTES)])?;
                if bank == 0 || self.banks().insert(bank as u32, vec![0; size as usize]).is_some() {
                    return wrong(format!("bank {bank} already has its contents"));
                }
                self.filling = Some((bank as u32, 0));
            }
            ".bytes" => self.bytes(operands)?,
            ".variable" => {
                let (name, rest) = operands.split_once(',').unwrap_or((operands, operands));
                let limits = [("bank", last_bank), ("offset", BANK_BYTES), ("size", BANK_BYTES)];
                let [bank, offset, size] = self.numbers(rest, limits)?;
                let (name, extent) = (name.trim().to_owned(), Extent { offset, size });
                self.assembly.module.variables.push(Variable { name, bank: bank as u32, extent });
            }
            ".word" => self.push(Statement::Word(operands)),
            _ => {
                let help =
                    did_you_mean(name, DIRECTIVES).unwrap_or(format!("there are {}", DIRECTIVES.join(" ")));
                return Err(source.error(name, "a listing has no such directive").help(help));
            }
        }
        Ok(())
    }

    /// Operands with these names and limits.
    fn numbers<const N: usize>(
        &self,
        operands: &str,
        wanted: [(&str, u64); N],
    ) -> Result<[u64; N], Diagnostic> {
        let parts: Vec<&str> = operands.split(',').map(str::trim).collect();
        if parts.len() != N {
            return Err(self
                .source
                .error(operands, format!("expected {}", wanted.map(|(name, _)| name).join(", "))));
        }
        let mut values = [0; N];
        for ((value, part), (name, limit)) in values.iter_mut().zip(parts).zip(wanted) {
            let wrong = || self.source.error(part, format!("the {name} is a number from 0 to {limit}"));
            *value = number(part).filter(|&number| number <= limit.into()).ok_or_else(wrong)? as u64;
        }
        Ok(values)
    }

    fn bytes(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let source = self.source;
        let bytes = hex::decode(operands.split_whitespace().collect::<String>())
            .map_err(|_| source.error(operands, "expected pairs of hex digits"))?;
        let (bank, start) =
            self.filling.ok_or_else(|| source.error(operands, "`.bytes` follows `.constant`"))?;
        let room =
            self.banks().get_mut(&bank).and_then(|contents| contents.get_mut(start..start + bytes.len()));
        room.ok_or_else(|| source.error(operands, "these bytes overflow the bank"))?.copy_from_slice(&bytes);
        self.filling = Some((bank, start + bytes.len()));
        Ok(())
    }

    fn code(&mut self, body: &[Statement<'t>]) -> Result<Code, String> {
        let (codec, source, labels) = (self.codec, self.source, self.labels(body));
        let (mut writer, mut instructions) = (CodeWriter::new(codec), Vec::new());
        for &statement in body {
            let offset =
                if codec.isa().is_encoded() { writer.next_offset() } else { instructions.len() as u64 };
            let (text, word) = match statement {
                Statement::Label(_) => continue,
                Statement::Word(text) => {
                    (text, number(text).ok_or_else(|| source.error(text, "expected a word in hex")))
                }
                Statement::Instruction(text) => {
                    match self.parse(text, offset, |name| labels.get(name).copied()) {
                        Ok(instruction) if !codec.isa().is_encoded() => {
                            instructions.push(instruction);
                            continue;
                        }
                        parsed => (text, parsed.map(|instruction| codec.encode(&instruction))),
                    }
                }
            };
            let slot = word.and_then(|word| writer.push(word).map_err(|why| source.error(text, why)));
            // A bad line keeps its place, so that the lines after it are reported as they would be.
            if slot.is_err() && codec.isa().is_encoded() {
                writer.push(0)?;
            }
            self.report(text, slot);
        }
        Ok(if codec.isa().is_encoded() {
            Code::Bytes(writer.finish()?)
        } else {
            Code::Instructions(instructions)
        })
    }

    /// A label at the start of a bundle names its control word, as the compiler's do.
    fn labels(&mut self, body: &[Statement<'t>]) -> HashMap<&'t str, u64> {
        let (codec, mut labels, mut end) = (self.codec, HashMap::new(), 0);
        let stride_of = |word: u128| u64::from(codec.length_of(word) / 8).max(1);
        for &statement in body {
            let offset = codec.instruction_offset(end);
            match statement {
                Statement::Label(name) => {
                    if labels.insert(name, end).is_some() {
                        self.report(name, Err(self.source.error(name, "this label is already defined")));
                    }
                }
                Statement::Word(text) => end = offset + stride_of(number(text).unwrap_or(0)),
                Statement::Instruction(_) if codec.isa().lengths.len() < 2 => end = offset + stride_of(0),
                Statement::Instruction(text) => {
                    let parsed = self.parse(text, offset, |_| Some(offset));
                    end =
                        offset + parsed.map_or(stride_of(0), |instruction| codec.form(&instruction).stride());
                }
            }
        }
        labels
    }

    fn parse(
        &self,
        text: &str,
        offset: u64,
        label: impl Fn(&str) -> Option<u64>,
    ) -> Result<Instruction, Diagnostic> {
        let parsed = self.codec.parse(text, offset, &|name| label(name).map(Symbol::Offset));
        parsed.map(|parsed| parsed.instruction).map_err(|error| error.at(&self.source.place(text)))
    }
}
