//! A listing to a module.

use sassure_codec::Codec;
use sassure_lang::{Diagnostic, did_you_mean};

use super::code::{Assembler, Body, Statement, parse_once};
use super::foreign::{self, Foreign};
use super::scheduling::moved;
use super::{Assembled, Assembly, Part, Scheduling, VERSION};
use crate::container::MAX_CUBIN_BYTES;
use crate::lines::{Source, lines, number, split_label};
use crate::{BANK_BYTES, BANKS, Banks, Extent, Kernel, Module, Variable};

const DIRECTIVES: [&str; 19] = [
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
    ".set",
    ".register",
    ".include",
    ".reorder",
    ".endreorder",
    ".module",
    ".container",
    ".packed",
];
const MAX_MEMORY_BYTES: u64 = 1 << 24;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Without one, the whole text is assembled.
    pub part: Option<&'a Part>,
    /// Where the text does not say.
    pub target: Option<&'a str>,
    pub scheduling: Option<Scheduling<'a>>,
}

pub fn assemble(codec: &Codec, path: &str, text: &str, part: Option<&Part>) -> Result<Assembly, Diagnostic> {
    assemble_with(codec, path, text, Options { part, ..Options::default() })
}

pub fn assemble_with(
    codec: &Codec,
    path: &str,
    text: &str,
    options: Options,
) -> Result<Assembly, Diagnostic> {
    let wanted = options.part.map_or(0..usize::MAX, |part| part.lines.clone());
    let text = &*super::names::replace(codec, path, text, wanted.clone())?;
    let (source, isa) = (&Source::new(path, text)?, codec.isa());
    let mut stated = options.target.into_iter().chain(options.part.and_then(|part| part.isa.as_deref()));
    let assembly = Assembly {
        module: Module { isa: isa.name.clone(), ..Module::default() },
        target: stated.find(|name| isa.answers_to(name)).unwrap_or(&isa.name).to_lowercase(),
        lines: Vec::new(),
        warnings: Vec::new(),
        labels: Vec::new(),
        container: None,
        is_foreign: false,
    };
    let mut reader = Reader {
        codec,
        source,
        assembly,
        bodies: Vec::new(),
        filling: None,
        scope: Scope::Module,
        skipped: Vec::new(),
        block: None,
    };
    lines(&source.text)
        .zip(lines(text))
        .take(wanted.end)
        .skip(wanted.start)
        .for_each(|(line, original)| reader.line(line.trim(), original));
    reader.end_kernel();
    let Reader { mut assembly, bodies, skipped, .. } = reader;
    if !skipped.is_empty() {
        assembly
            .warnings
            .push(format!("only code is assembled, and not these sections: {}", skipped.join(" ")));
    }
    let known = &parse_once(codec, &bodies);
    let mut tables = options.scheduling.map(|_| assembly.original_jump_tables()).unwrap_or_default();
    for (index, (kernel, body)) in assembly.module.kernels.iter_mut().zip(&bodies).enumerate() {
        let (lines, warnings) = (&mut assembly.lines, &mut assembly.warnings);
        let mut assembler = Assembler { codec, known, source, kernel: index, lines, warnings };
        let tables = tables.remove(&kernel.name).unwrap_or_default();
        let assembled = match options.scheduling {
            Some(how) => assembler.scheduled(body, how, &assembly.target, &tables),
            None => assembler.code(body),
        };
        let (code, labels) = assembled.map_err(Diagnostic::new)?;
        (kernel.code, kernel.jump_tables) = (code, moved(&tables, &labels));
        assembly.labels.push(labels);
    }
    assembly.lines.sort_by_key(|line| line.line);
    for line in &mut assembly.lines {
        let (file, number) = source.origin(line.line);
        (line.file, line.line) = ((file != path).then(|| file.to_owned()), number);
    }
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
    /// A `.reorder` that is yet to end, and its first statement.
    block: Option<(&'t str, usize)>,
}

pub(super) fn split_directive(line: &str) -> (&str, &str) {
    let (name, operands) = line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
    (name, operands.trim_end_matches(';').trim())
}

impl<'t> Reader<'t> {
    fn line(&mut self, line: &'t str, original: &str) {
        let outcome = match foreign::recognise(line) {
            Some(Foreign::Banner) => Ok(()),
            Some(Foreign::Isa(isa)) => self.check_isa(&isa, line),
            Some(Foreign::Kernel(name)) => {
                self.assembly.is_foreign = true;
                self.start_kernel(name)
            }
            Some(Foreign::Data(name)) => {
                self.scope = Scope::Data;
                self.skipped.push(name);
                Ok(())
            }
            None if self.scope == Scope::Data => Ok(()),
            None => self.statement(line),
        };
        if let Err(error) = outcome {
            self.assembly.lines.push(Assembled {
                line: self.source.line_of(line),
                file: None,
                kernel: 0,
                outcome: Err(error),
            });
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

    fn end_kernel(&mut self) {
        if let Some((line, _)) = self.block.take() {
            let outcome = Err(self.source.error(line, "this has no `.endreorder`"));
            self.assembly.lines.push(Assembled {
                line: self.source.line_of(line),
                file: None,
                kernel: 0,
                outcome,
            });
        }
    }

    fn add_kernel(&mut self, name: &str) {
        self.end_kernel();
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
                let named = operands
                    .rsplit_once(", ")
                    .filter(|(_, name)| name.starts_with(super::names::starts_name));
                let [offset, size] = self.numbers(
                    named.map_or(operands, |(extent, _)| extent),
                    [("offset", BANK_BYTES), ("size", BANK_BYTES)],
                )?;
                let kernel = self.kernel();
                kernel
                    .parameter_names
                    .extend(named.map(|(_, name)| (kernel.parameters.len(), name.to_owned())));
                kernel.parameters.push(Extent { offset, size });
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
            ".include" => return wrong("only a listing in a file can include another".to_owned()),
            ".reorder" | ".endreorder" => {
                let here = self.body().statements.len();
                match (self.block.take(), name.eq_ignore_ascii_case(".reorder")) {
                    (None, true) => self.block = Some((line, here)),
                    (Some((_, start)), false) => self.body().blocks.push(start..here),
                    _ => {
                        return Err(source
                            .error(name, "`.reorder` and `.endreorder` come in pairs, one after the other"));
                    }
                }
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
