//! Reads a listing line by line. Directives are acted on, and statements are collected by kernel.

use std::ops::Range;

use sassure_lang::{Diagnostic, Isa, did_you_mean};

use super::assembly::{Assembled, Assembly};
use super::body::{Bodies, Body, Statement};
use super::foreign::{self, Foreign};
use super::packed::Packed;
use super::syntax::{Directive, VERSION, number, starts_name};
use crate::container::MAX_CUBIN_BYTES;
use crate::module::{BANK_BYTES, BANKS, Banks, Extent, Kernel, Module, Variable};
use crate::source::{Source, lines};

const DIRECTIVES: [&str; 21] = [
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
    ".pointers",
    ".numbers",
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

/// A numeric operand of a directive.
#[derive(Clone, Copy)]
struct Operand {
    name: &'static str,
    max: u64,
}

const BANK: Operand = Operand {
    name: "bank",
    max: BANKS as u64 - 1,
};
const OFFSET: Operand = Operand {
    name: "offset",
    max: BANK_BYTES,
};
const SIZE: Operand = Operand {
    name: "size",
    max: BANK_BYTES,
};
const MEMORY_SIZE: Operand = Operand {
    name: "size",
    max: MAX_MEMORY_BYTES,
};
const CUBIN_SIZE: Operand = Operand {
    name: "size",
    max: MAX_CUBIN_BYTES,
};

/// Reads these lines of the source. The assembly's kernels have no code yet, and each has a body.
pub fn read<'t>(
    isa: &'t Isa,
    source: &'t Source<'t>,
    wanted: Range<usize>,
    target: String,
) -> (Assembly, Bodies<'t>) {
    let mut reader = Reader::new(isa, source, target);
    let has_words = foreign::has_commented_words(source.original);
    let mut originals = lines(if has_words { source.original } else { "" }).skip(wanted.start);
    for line in source.trimmed_lines().take(wanted.end).skip(wanted.start) {
        if let Err(error) = reader.line(line) {
            reader.report(line, error);
        }
        if let Some(original) = originals.next() {
            for word in foreign::commented_words(original) {
                reader.body().commented.extend(word.to_le_bytes());
            }
        }
    }
    reader.end_kernel();
    if !reader.skipped.is_empty() {
        let sections = reader.skipped.join(" ");
        let warning = format!("only code is assembled, and not these sections: {sections}");
        reader.assembly.warnings.push(warning);
    }
    (reader.assembly, reader.bodies)
}

struct Reader<'t> {
    isa: &'t Isa,
    source: &'t Source<'t>,
    assembly: Assembly,
    bodies: Bodies<'t>,
    scope: Scope,
    filling: Option<Filling>,
    block: Option<OpenBlock<'t>>,
    /// The names of the sections that are not code.
    skipped: Vec<&'t str>,
}

/// What the lines at hand belong to.
#[derive(PartialEq)]
enum Scope {
    Module,
    Kernel,
    /// A section of `nvdisasm`'s that is not code.
    Data,
}

/// Where the next `.bytes` go.
#[derive(Clone, Copy)]
struct Filling {
    bank: u32,
    offset: usize,
}

/// A `.reorder` that is yet to end.
struct OpenBlock<'t> {
    line: &'t str,
    first_statement: usize,
}

impl<'t> Reader<'t> {
    fn new(isa: &'t Isa, source: &'t Source<'t>, target: String) -> Self {
        let assembly = Assembly {
            module: Module {
                isa: isa.name.clone(),
                ..Module::default()
            },
            target,
            lines: Vec::new(),
            warnings: Vec::new(),
            labels: Vec::new(),
            container: None,
            is_foreign: false,
            labels_pointers: true,
        };
        Reader {
            isa,
            source,
            assembly,
            bodies: Bodies::default(),
            scope: Scope::Module,
            filling: None,
            block: None,
            skipped: Vec::new(),
        }
    }

    fn line(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        match foreign::recognise(line) {
            Some(Foreign::Banner) => {}
            Some(Foreign::Isa(isa)) => self.check_isa(&isa, line)?,
            Some(Foreign::Kernel(name)) => {
                self.assembly.is_foreign = true;
                self.start_kernel(name)?;
            }
            Some(Foreign::Data(name)) => {
                self.scope = Scope::Data;
                self.skipped.push(name);
            }
            None if self.scope == Scope::Data => {}
            None => self.statement(line)?,
        }
        Ok(())
    }

    fn statement(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        let mut line = foreign::unbraced(line);
        while let Some((name, rest)) = foreign::split_true_label(line) {
            let is_attached = !rest.is_empty();
            self.body()
                .statements
                .push(Statement::Label { name, is_attached });
            line = rest;
        }
        if line.starts_with('.') {
            self.directive(line)?;
        } else if !line.is_empty() {
            let (number, _) = self.bodies.texts.insert_full(line);
            self.body()
                .statements
                .push(Statement::Instruction(line, number));
        }
        Ok(())
    }

    fn directive(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        let Directive { name, operands } = Directive::split(line);
        match name.to_ascii_lowercase().as_str() {
            ".listing" => self.version(operands)?,
            ".isa" => self.check_isa(operands, operands)?,
            ".kernel" => self.start_kernel(operands)?,
            ".module" => self.enter(Scope::Module),
            ".container" => self.container(operands)?,
            ".packed" => match &mut self.assembly.container {
                Some(packed) => packed.text.push_str(operands),
                None => {
                    return Err(self
                        .source
                        .error(operands, "`.packed` follows `.container`"));
                }
            },
            ".parameter" => self.parameter(operands)?,
            ".shared" => {
                let [size] = self.numbers(operands, [MEMORY_SIZE])?;
                self.kernel().shared_bytes = size;
            }
            ".local" => {
                let [size] = self.numbers(operands, [MEMORY_SIZE])?;
                self.kernel().local_bytes = size;
            }
            ".unlinked" => self.kernel().mark_as_unlinked(),
            ".constant" => self.constant(operands)?,
            ".bytes" => self.bytes(operands)?,
            ".variable" => self.variable(operands)?,
            lower @ (".pointers" | ".numbers") => {
                if operands.is_empty() {
                    return Err(self.source.error(operands, "expected a variable"));
                }
                let stated = &mut self.assembly.module.pointer_variables;
                stated.insert(operands.to_owned(), lower == ".pointers");
            }
            ".include" => {
                let message = "only a listing in a file can include another";
                return Err(self.source.error(operands, message));
            }
            ".reorder" | ".endreorder" => self.reorder(line)?,
            ".word" => self.body().statements.push(Statement::Word(operands)),
            _ => {
                let help = did_you_mean(name, DIRECTIVES)
                    .unwrap_or_else(|| format!("there are {}", DIRECTIVES.join(" ")));
                return Err(self
                    .source
                    .error(name, "a listing has no such directive")
                    .help(help));
            }
        }
        Ok(())
    }

    fn version(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let Some(version) =
            number(operands).filter(|version| (1..=VERSION.into()).contains(version))
        else {
            let message = format!("this sassure reads listings up to version {VERSION}");
            return Err(self.source.error(operands, message));
        };
        self.assembly.labels_pointers = version > 1;
        Ok(())
    }

    fn check_isa(&self, name: &str, part: &str) -> Result<(), Diagnostic> {
        if !self.isa.answers_to(name) {
            let message = format!("this listing is being read as {}", self.isa.name);
            return Err(self.source.error(part, message));
        }
        Ok(())
    }

    fn container(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let [size] = self.numbers(operands, [CUBIN_SIZE])?;
        match self.assembly.container.replace(Packed::new(size)) {
            Some(_) => Err(self.source.error(operands, "there is already a container")),
            None => Ok(()),
        }
    }

    /// Reads `OFFSET, SIZE`, and perhaps a name.
    fn parameter(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let (extent, name) = match operands.rsplit_once(", ") {
            Some((extent, name)) if name.starts_with(starts_name) => (extent, Some(name)),
            _ => (operands, None),
        };
        let [offset, size] = self.numbers(extent, [OFFSET, SIZE])?;
        let kernel = self.kernel();
        if let Some(name) = name {
            kernel
                .parameter_names
                .insert(kernel.parameters.len(), name.to_owned());
        }
        kernel.parameters.push(Extent { offset, size });
        Ok(())
    }

    fn constant(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let [bank, size] = self.numbers(operands, [BANK, SIZE])?;
        let bank = bank as u32;
        // The driver fills bank 0.
        if bank == 0 || self.banks().insert(bank, vec![0; size as usize]).is_some() {
            let message = format!("bank {bank} already has its contents");
            return Err(self.source.error(operands, message));
        }
        self.filling = Some(Filling { bank, offset: 0 });
        Ok(())
    }

    fn bytes(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let source = self.source;
        let digits: String = operands.split_whitespace().collect();
        let bytes = hex::decode(digits)
            .map_err(|_| source.error(operands, "expected pairs of hex digits"))?;
        let Some(Filling { bank, offset }) = self.filling else {
            return Err(source.error(operands, "`.bytes` follows `.constant`"));
        };
        let end = offset + bytes.len();
        self.banks()
            .get_mut(&bank)
            .and_then(|contents| contents.get_mut(offset..end))
            .ok_or_else(|| source.error(operands, "these bytes overflow the bank"))?
            .copy_from_slice(&bytes);
        self.filling = Some(Filling { bank, offset: end });
        Ok(())
    }

    /// Reads `NAME, BANK, OFFSET, SIZE`.
    fn variable(&mut self, operands: &str) -> Result<(), Diagnostic> {
        let (name, rest) = operands.split_once(',').unwrap_or((operands, operands));
        let [bank, offset, size] = self.numbers(rest, [BANK, OFFSET, SIZE])?;
        self.assembly.module.variables.push(Variable {
            name: name.trim().to_owned(),
            bank: bank as u32,
            extent: Extent { offset, size },
        });
        Ok(())
    }

    /// Reads a `.reorder` or an `.endreorder`.
    fn reorder(&mut self, line: &'t str) -> Result<(), Diagnostic> {
        let directive = Directive::split(line);
        let here = self.body().statements.len();
        match self.block.take() {
            None if directive.is(".reorder") => {
                self.block = Some(OpenBlock {
                    line,
                    first_statement: here,
                });
            }
            Some(block) if directive.is(".endreorder") => {
                self.body().blocks.push(block.first_statement..here);
            }
            _ => {
                let message = "`.reorder` and `.endreorder` come in pairs, one after the other";
                return Err(self.source.error(directive.name, message));
            }
        }
        Ok(())
    }

    fn numbers<const N: usize>(
        &self,
        operands: &str,
        wanted: [Operand; N],
    ) -> Result<[u64; N], Diagnostic> {
        let parts: Vec<&str> = operands.split(',').map(str::trim).collect();
        if parts.len() != N {
            let names = wanted.map(|operand| operand.name).join(", ");
            return Err(self.source.error(operands, format!("expected {names}")));
        }
        let mut values = [0; N];
        for (index, Operand { name, max }) in wanted.into_iter().enumerate() {
            let Some(value) = number(parts[index]).filter(|&value| value <= max.into()) else {
                let message = format!("the {name} is a number from 0 to {max}");
                return Err(self.source.error(parts[index], message));
            };
            values[index] = value as u64;
        }
        Ok(values)
    }

    fn start_kernel(&mut self, name: &str) -> Result<(), Diagnostic> {
        self.add_kernel(name);
        if name.is_empty() {
            return Err(self.source.error(name, "a kernel needs a name"));
        }
        Ok(())
    }

    fn add_kernel(&mut self, name: &str) {
        self.end_kernel();
        self.assembly.module.kernels.push(Kernel {
            name: name.to_owned(),
            ..Kernel::default()
        });
        self.bodies.by_kernel.push(Body::default());
        self.enter(Scope::Kernel);
    }

    fn end_kernel(&mut self) {
        if let Some(OpenBlock { line, .. }) = self.block.take() {
            self.report(line, self.source.error(line, "this has no `.endreorder`"));
        }
    }

    fn enter(&mut self, scope: Scope) {
        self.scope = scope;
        self.filling = None;
    }

    /// The index of the kernel at hand. Code that comes before any `.kernel` starts an unnamed one.
    fn current(&mut self) -> usize {
        if self.bodies.by_kernel.is_empty() {
            self.add_kernel(Module::UNNAMED);
        }
        self.bodies.by_kernel.len() - 1
    }

    fn body(&mut self) -> &mut Body<'t> {
        let current = self.current();
        &mut self.bodies.by_kernel[current]
    }

    fn kernel(&mut self) -> &mut Kernel {
        let current = self.current();
        &mut self.assembly.module.kernels[current]
    }

    fn banks(&mut self) -> &mut Banks {
        if self.scope == Scope::Kernel {
            &mut self.kernel().constants
        } else {
            &mut self.assembly.module.constants
        }
    }

    fn report(&mut self, line: &str, error: Diagnostic) {
        self.assembly.lines.push(Assembled {
            line: self.source.line_of(line),
            file: None,
            kernel: 0,
            outcome: Err(error),
        });
    }
}
