//! A program of operations, and its text as a kernel.

use std::collections::BTreeSet;
use std::sync::Arc;

use sassure_lang::{FileId, Isa};

use super::operation::Operation;
use super::templates::fill;

/// Each register has this many bytes of a thread's row, among the sources and among the results.
pub const SLOT_BYTES: usize = 8;
/// After them, the sources have scratch memory, and the results a mark that the thread came to the end.
const SPARE_BYTES: usize = 32;

/// An index into [`Program::registers`].
pub type Register = usize;

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Decides the inputs.
    pub seed: u64,
    pub registers: Vec<(FileId, Origin)>,
    pub statements: Vec<Statement>,
    pub results: Vec<Register>,
}

/// What a register holds until it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Thread,
    /// A parameter, and so the same in all threads.
    Launch,
    Constant(u64),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Apply(Applied),
    /// Branches past the statements under this condition.
    Skip(Condition, Vec<Statement>),
    /// Runs the statements once, and as many times again as the register's low two bits say.
    Repeat(Register, Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub operation: Arc<Operation>,
    /// One for each hole.
    pub registers: Vec<Register>,
    pub guard: Option<Condition>,
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub predicate: Register,
    pub is_inverted: bool,
}

/// Who is to run the text.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Compiler,
    /// Its threads also say whether their results are all specified.
    Simulator,
}

impl Applied {
    fn operands(&self, is_result: bool) -> impl Iterator<Item = Register> {
        let holes = self.operation.holes.iter().zip(&self.registers);
        holes.filter(move |(hole, _)| hole.is_result == is_result).map(|(_, &register)| register)
    }

    pub fn sources(&self) -> impl Iterator<Item = Register> {
        self.operands(false).chain(self.guard.map(|guard| guard.predicate))
    }

    pub fn results(&self) -> impl Iterator<Item = Register> {
        self.operands(true)
    }
}

impl Statement {
    /// It and those inside it, in the order of the text.
    pub fn flatten(&self) -> Vec<&Statement> {
        match self {
            Statement::Apply(_) => vec![self],
            Statement::Skip(_, body) | Statement::Repeat(_, body) => {
                std::iter::once(self).chain(body.iter().flat_map(Statement::flatten)).collect()
            }
        }
    }

    /// Not counting the statements inside it.
    pub fn sources(&self) -> Vec<Register> {
        match self {
            Statement::Apply(applied) => applied.sources().collect(),
            Statement::Skip(condition, _) => vec![condition.predicate],
            Statement::Repeat(count, _) => vec![*count],
        }
    }
}

impl Program {
    pub fn add_register(&mut self, file: FileId, origin: Origin) -> Register {
        self.registers.push((file, origin));
        self.registers.len() - 1
    }

    pub fn name_of(&self, isa: &Isa, register: Register) -> String {
        isa[self.registers[register].0].register_name(register as u64)
    }

    pub fn applications(&self) -> impl Iterator<Item = &Applied> {
        self.statements.iter().flat_map(Statement::flatten).filter_map(|statement| match statement {
            Statement::Apply(applied) => Some(applied),
            _ => None,
        })
    }

    pub fn has_idiom(&self) -> bool {
        self.applications().any(|applied| applied.operation.is_idiom)
    }

    /// Where a row's spare bytes start.
    pub fn spare_offset(&self) -> usize {
        (self.registers.len() * SLOT_BYTES).next_multiple_of(SPARE_BYTES)
    }

    pub fn row_bytes(&self) -> usize {
        self.spare_offset() + SPARE_BYTES
    }

    /// The registers that may be read before they are written.
    pub fn inputs(&self) -> BTreeSet<Register> {
        let (mut inputs, mut written) = (BTreeSet::new(), BTreeSet::new());
        for statement in &self.statements {
            let sources = statement.flatten().into_iter().flat_map(Statement::sources);
            inputs.extend(sources.filter(|source| !written.contains(source)));
            if let Statement::Apply(applied @ Applied { guard: None, .. }) = statement {
                written.extend(applied.results());
            }
        }
        inputs.extend(self.results.iter().filter(|result| !written.contains(*result)));
        inputs
    }

    pub fn kernel(&self, isa: &Isa, name: &str, reader: Reader) -> String {
        let (row, count, spare) = (self.row_bytes(), self.registers.len(), self.spare_offset());
        let mut text = fill("start", &[("name", &name), ("row", &row), ("registers", &count)]);
        if self.has_idiom() {
            text += &fill("scratch", &[("offset", &spare)]);
        }
        for input in self.inputs() {
            text += &match self.registers[input].1 {
                Origin::Thread => self.transfer(isa, "of_thread", input, 0),
                Origin::Launch => self.transfer(isa, "of_launch", input, 0),
                Origin::Constant(value) => self.transfer(isa, "constant", input, value),
            };
        }
        text += &self.body(isa, reader);
        text.extend(self.results.iter().map(|&result| self.transfer(isa, "result", result, 0)));
        if reader == Reader::Simulator {
            text += &fill("completed", &[("offset", &spare)]);
        }
        text + &fill("end", &[])
    }

    /// A predicate goes by way of a word.
    fn transfer(&self, isa: &Isa, template: &str, register: Register, value: u64) -> String {
        let (name, width) = (self.name_of(isa, register), isa[self.registers[register].0].width);
        let (holder, bits) = if width == 1 { ("%word", 32) } else { (&*name, width) };
        let (offset, value) = (register * SLOT_BYTES, format!("{value:#x}"));
        let moved =
            fill(template, &[("register", &holder), ("bits", &bits), ("offset", &offset), ("value", &value)]);
        match template {
            _ if width > 1 => moved,
            "result" => fill("from_predicate", &[("register", &name)]) + &moved,
            _ => moved + &fill("to_predicate", &[("register", &name)]),
        }
    }

    pub fn body(&self, isa: &Isa, reader: Reader) -> String {
        let mut text = String::new();
        self.write(isa, reader, &self.statements, &mut 0, &mut text);
        text
    }

    fn write(
        &self,
        isa: &Isa,
        reader: Reader,
        statements: &[Statement],
        labels: &mut usize,
        text: &mut String,
    ) {
        let under = |template: &str, condition: Condition, key: &str, value: &dyn std::fmt::Display| {
            let not = if condition.is_inverted { "!" } else { "" };
            fill(
                template,
                &[("not", &not), ("predicate", &self.name_of(isa, condition.predicate)), (key, value)],
            )
        };
        for statement in statements {
            let label = *labels;
            *labels += usize::from(!matches!(statement, Statement::Apply(_)));
            match statement {
                Statement::Apply(applied) => {
                    let plain = applied.operation.with(|hole| self.name_of(isa, applied.registers[hole]));
                    *text += &applied
                        .guard
                        .map_or(format!("  {plain}\n"), |guard| under("guarded", guard, "statement", &plain));
                    if reader == Reader::Simulator {
                        self.write_nan_tests(isa, applied, text);
                    }
                }
                Statement::Skip(condition, body) => {
                    *text += &under("skip", *condition, "label", &label);
                    self.write(isa, reader, body, labels, text);
                    *text += &fill("skipped", &[("label", &label)]);
                }
                Statement::Repeat(count, body) => {
                    *text += &fill("repeat", &[("label", &label), ("count", &self.name_of(isa, *count))]);
                    self.write(isa, reader, body, labels, text);
                    *text += &fill("repeated", &[("label", &label)]);
                }
            }
        }
    }

    /// PTX does not say which NaN a result is, so nothing may depend on one.
    fn write_nan_tests(&self, isa: &Isa, applied: &Applied, text: &mut String) {
        let statements = self.statements.iter().flat_map(Statement::flatten);
        let read: BTreeSet<Register> = statements.flat_map(Statement::sources).collect();
        for result in applied.results().filter(|result| read.contains(result)) {
            let width = isa[self.registers[result].0].width;
            for (format, _) in applied.operation.floats.iter().filter(|(format, _)| format.width() == width) {
                *text += &fill(
                    "end_at_nan",
                    &[("type", &format.name()), ("register", &self.name_of(isa, result))],
                );
            }
        }
    }
}
