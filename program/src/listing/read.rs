//! A listing to a module.

use std::collections::HashSet;
use std::ops::Range;

use base64::prelude::{BASE64_URL_SAFE, Engine};
use sassure_codec::{Codec, Slot};
use sassure_lang::{Diagnostic, Diagnostics, did_you_mean};

use super::code::{Assembler, Body, Statement, parse_once};
use super::foreign::{self, Foreign};
use super::{Labels, VERSION};
use crate::container::{MAX_CUBIN_BYTES, unpack_lz4};
use crate::lines::{Source, number, split_label};
use crate::{BANK_BYTES, BANKS, Banks, Extent, Kernel, Module, Variable, cubin, names};

const DIRECTIVES: [&str; 14] = [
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
    ".module",
    ".container",
    ".packed",
];
const MAX_MEMORY_BYTES: u64 = 1 << 24;

pub struct Assembly {
    /// Whole only if no line has an error.
    pub module: Module,
    /// Every instruction, and every other line that has an error, in order.
    pub lines: Vec<Assembled>,
    pub warnings: Vec<String>,
    /// For each kernel.
    labels: Vec<Labels>,
    /// The size of the cubin that the code came from, and that cubin as packed text.
    container: Option<(u64, String)>,
}

pub struct Assembled {
    pub line: usize,
    pub outcome: Result<Slot, Diagnostic>,
}

impl Assembly {
    pub fn errors(&self) -> Result<(), Diagnostics> {
        let errors = Diagnostics(self.lines.iter().filter_map(|line| line.outcome.clone().err()).collect());
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub fn into_module(self) -> Result<Module, Diagnostics> {
        self.errors().map(|()| self.module)
    }

    /// One kernel, ready to run, and warnings of what an edit left out of step.
    pub fn link(self, codec: &Codec, kernel: Option<&str>) -> Result<(Module, Vec<String>), Diagnostic> {
        let (cubin, warnings) = match self.cubin(codec) {
            Ok(rebuilt) => rebuilt,
            // A kernel with no relocations needs nothing from the container, and may be edited more freely.
            Err(error) => {
                let kernel = self.module.kernel(kernel)?.clone();
                if kernel.obstacle.is_some() && self.container.is_some() {
                    return Err(error);
                }
                return Ok((Module { kernels: vec![kernel], ..self.module }, Vec::new()));
            }
        };
        let mut kernels = cubin::contents(&cubin).map_err(Diagnostic::new)?.kernels;
        let listed: HashSet<&String> = self.module.kernels.iter().map(|kernel| &kernel.name).collect();
        kernels.retain(|name| listed.contains(name));
        let kernels: Vec<&str> = kernels.iter().map(String::as_str).collect();
        let mut module = cubin::link(&cubin, kernels[names::choose(&kernels, kernel, "kernel")?])
            .map_err(Diagnostic::new)?;
        if !warnings.is_empty() {
            module.kernels[0].lines.clear();
        }
        Ok((module, warnings))
    }

    /// The cubin of a listing with no errors, and warnings of what an edit left out of step.
    pub fn cubin(&self, codec: &Codec) -> Result<(Vec<u8>, Vec<String>), Diagnostic> {
        let help = "`disasm` writes one at the end of a cubin's listing; for bare code, add --raw";
        let (size, packed) = self.container.as_ref().ok_or_else(|| {
            Diagnostic::new("it has no `.container` to put the code in").help(help.to_owned())
        })?;
        let hollow = BASE64_URL_SAFE
            .decode(packed)
            .map_err(|error| error.to_string())
            .and_then(|block| unpack_lz4(&block, *size));
        let hollow =
            hollow.map_err(|cause| Diagnostic::new(format!("its `.container` is damaged: {cause}")))?;
        if !codec.isa().is_encoded() {
            return Err(Diagnostic::new(format!("{} has no binary encoding", codec.isa().name)));
        }
        cubin::rebuild(codec, &hollow, &self.module, &self.labels).map_err(Diagnostic::new)
    }
}

/// The stretch of a listing that one cubin gave.
#[derive(Default)]
pub struct Part {
    pub isa: Option<String>,
    pub kernels: Vec<String>,
    /// Counted from 0.
    lines: Range<usize>,
}

/// A new part starts at each `.listing`, and at each `code for` of `cuobjdump`. There is at least one.
pub fn parts(path: &str, text: &str) -> Result<Vec<Part>, Diagnostic> {
    let (source, mut parts, mut part) = (Source::new(path, text)?, Vec::new(), Part::default());
    for (index, line) in source.text.lines().map(str::trim).enumerate() {
        let (name, operands) = split_directive(line);
        if (name.eq_ignore_ascii_case(".listing") || line.starts_with("code for ")) && part.isa.is_some() {
            parts.push(std::mem::replace(&mut part, Part { lines: index..index, ..Part::default() }));
        }
        part.lines.end = index + 1;
        match foreign::recognise(line) {
            Some(Foreign::Isa(isa)) => _ = part.isa.get_or_insert(isa),
            Some(Foreign::Kernel(kernel)) => part.kernels.push(kernel.to_owned()),
            _ if name.eq_ignore_ascii_case(".isa") => _ = part.isa.get_or_insert(operands.to_owned()),
            _ if name.eq_ignore_ascii_case(".kernel") => part.kernels.push(operands.to_owned()),
            _ => {}
        }
    }
    parts.push(part);
    Ok(parts)
}

/// Assembles one part, or the whole text.
pub fn assemble(codec: &Codec, path: &str, text: &str, part: Option<&Part>) -> Result<Assembly, Diagnostic> {
    let source = &Source::new(path, text)?;
    let module = Module { isa: codec.isa().name.clone(), ..Module::default() };
    let assembly =
        Assembly { module, lines: Vec::new(), warnings: Vec::new(), labels: Vec::new(), container: None };
    let mut reader = Reader {
        codec,
        source,
        assembly,
        bodies: Vec::new(),
        filling: None,
        scope: Scope::Module,
        skipped: Vec::new(),
    };
    let lines = part.map_or(0..usize::MAX, |part| part.lines.clone());
    source
        .text
        .lines()
        .zip(text.lines())
        .take(lines.end)
        .skip(lines.start)
        .for_each(|(line, original)| reader.line(line.trim(), original));
    let Reader { mut assembly, bodies, skipped, .. } = reader;
    if !skipped.is_empty() {
        assembly
            .warnings
            .push(format!("only code is assembled, and not these sections: {}", skipped.join(" ")));
    }
    let known = &parse_once(codec, &bodies);
    for (kernel, body) in assembly.module.kernels.iter_mut().zip(&bodies) {
        let mut assembler =
            Assembler { codec, known, source, lines: &mut assembly.lines, warnings: &mut assembly.warnings };
        let (code, labels) = assembler.code(body).map_err(Diagnostic::new)?;
        kernel.code = code;
        assembly.labels.push(labels);
    }
    assembly.lines.sort_by_key(|line| line.line);
    assembly.warnings.dedup();
    Ok(assembly)
}

/// What the lines at hand belong to.
#[derive(PartialEq)]
enum Scope {
    Module,
    Kernel,
    /// A section of `nvdisasm`'s that is not code.
    Data,
}

struct Reader<'t> {
    codec: &'t Codec,
    source: &'t Source<'t>,
    assembly: Assembly,
    /// One for each kernel.
    bodies: Vec<Body<'t>>,
    /// The bank that `.bytes` fills, and how far it has got.
    filling: Option<(u32, usize)>,
    scope: Scope,
    skipped: Vec<&'t str>,
}

fn split_directive(line: &str) -> (&str, &str) {
    let (name, operands) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
    (name, operands.trim_end_matches(';').trim())
}

impl<'t> Reader<'t> {
    fn line(&mut self, line: &'t str, original: &str) {
        let outcome = match foreign::recognise(line) {
            Some(Foreign::Banner) => Ok(()),
            Some(Foreign::Isa(isa)) => self.check_isa(&isa, line),
            Some(Foreign::Kernel(name)) => self.start_kernel(name),
            Some(Foreign::Data(name)) => {
                self.scope = Scope::Data;
                self.skipped.push(name);
                Ok(())
            }
            None if self.scope == Scope::Data => Ok(()),
            None => self.statement(line),
        };
        if let Err(error) = outcome {
            self.assembly.lines.push(Assembled { line: self.source.line_of(line), outcome: Err(error) });
        }
        for word in foreign::commented_words(original) {
            self.body().commented.extend(word.to_le_bytes());
        }
    }

    fn statement(&mut self, mut line: &'t str) -> Result<(), Diagnostic> {
        line = foreign::unbraced(line);
        while let Some((label, rest)) =
            split_label(line).filter(|_| matches!(foreign::split_control(line), Ok((None, _))))
        {
            self.body().statements.push(Statement::Label(label, !rest.is_empty()));
            line = rest;
        }
        if line.starts_with('.') {
            return self.directive(line);
        }
        if !line.is_empty() {
            self.body().statements.push(Statement::Instruction(line));
        }
        Ok(())
    }

    fn body(&mut self) -> &mut Body<'t> {
        self.kernel();
        self.bodies.last_mut().expect("there is a kernel")
    }

    fn kernel(&mut self) -> &mut Kernel {
        if self.bodies.is_empty() {
            self.add_kernel(Module::UNNAMED);
        }
        self.assembly.module.kernels.last_mut().expect("there is a kernel")
    }

    fn start_kernel(&mut self, name: &str) -> Result<(), Diagnostic> {
        self.add_kernel(name);
        if name.is_empty() { Err(self.source.error(name, "a kernel needs a name")) } else { Ok(()) }
    }

    fn add_kernel(&mut self, name: &str) {
        self.assembly.module.kernels.push(Kernel { name: name.to_owned(), ..Kernel::default() });
        self.bodies.push(Body::default());
        (self.filling, self.scope) = (None, Scope::Kernel);
    }

    fn banks(&mut self) -> &mut Banks {
        let module = &mut self.assembly.module;
        module
            .kernels
            .last_mut()
            .filter(|_| self.scope == Scope::Kernel)
            .map_or(&mut module.constants, |kernel| &mut kernel.constants)
    }

    fn check_isa(&self, name: &str, part: &str) -> Result<(), Diagnostic> {
        let isa = self.codec.isa();
        if isa.answers_to(name) {
            Ok(())
        } else {
            Err(self.source.error(part, format!("this listing is being read as {}", isa.name)))
        }
    }

    fn directive(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        let (name, operands) = split_directive(line);
        let source = self.source;
        let wrong = |message: String| Err(source.error(operands, message));
        let last_bank = u64::from(BANKS - 1);
        match name.to_ascii_lowercase().as_str() {
            ".listing" if number(operands) == Some(VERSION.into()) => {}
            ".listing" => return wrong(format!("this sassure reads listings of version {VERSION}")),
            ".isa" => self.check_isa(operands, operands)?,
            ".kernel" => self.start_kernel(operands)?,
            ".module" => (self.filling, self.scope) = (None, Scope::Module),
            ".container" => {
                let [size] = self.numbers(operands, [("size", MAX_CUBIN_BYTES)])?;
                if self.assembly.container.replace((size, String::new())).is_some() {
                    return wrong("there is already a container".to_owned());
                }
            }
            ".packed" => match &mut self.assembly.container {
                Some((_, packed)) => packed.push_str(operands),
                None => return wrong("`.packed` follows `.container`".to_owned()),
            },
            ".parameter" => {
                let [offset, size] =
                    self.numbers(operands, [("offset", BANK_BYTES), ("size", BANK_BYTES)])?;
                self.kernel().parameters.push(Extent { offset, size });
            }
            ".shared" => {
                [self.kernel().shared_bytes] = self.numbers(operands, [("size", MAX_MEMORY_BYTES)])?
            }
            ".local" => [self.kernel().local_bytes] = self.numbers(operands, [("size", MAX_MEMORY_BYTES)])?,
            ".unlinked" => self.kernel().obstacle = Some(Kernel::UNLINKED.to_owned()),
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
            ".word" => self.body().statements.push(Statement::Word(operands)),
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
}
