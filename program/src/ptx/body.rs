//! One function's statements to lines: one for each instruction, with every name resolved.

use std::collections::BTreeSet;
use std::rc::Rc;

use sassure_lang::Diagnostic;

use super::constant::{Base, count};
use super::operand::{Argument, Piece};
use super::parse;
use super::registers::{Declared, Register, Registers};
use super::scope::{Meaning, Scope};
use super::syntax::{Expr, Instruction, Signature, Space, Statement, Variable};
use super::unit::{TARGET_BYTES, Target, Unit, has_stem_of};
use super::variables::Shape;
use crate::{BANK_BYTES, Extent};

/// A frame, and each result and parameter at its start, lies at a multiple of this.
pub const SLOT_BYTES: u64 = 16;

#[derive(Default)]
pub struct Body<'t> {
    /// An index among the file's functions.
    pub function: usize,
    pub lines: Vec<Line<'t>>,
    /// The line that each label names.
    pub labels: Vec<usize>,
    /// By file.
    pub register_counts: Vec<u64>,
    /// The registers that may hold a value across a call.
    pub lasting: Vec<Register>,
    pub frame_bytes: u64,
    /// The results and the parameters that are registers, each with its offset in the frame.
    pub in_registers: [Vec<(u64, Argument)>; 2],
    /// A kernel's, in its constant bank.
    pub parameters: Vec<Extent>,
    /// Whether it takes local memory as it runs.
    pub allocates: bool,
}

pub struct Line<'t> {
    pub written: &'t str,
    /// The file's number and the line that the last `.loc` gave.
    pub location: Option<(u64, u64)>,
    pub guard: Vec<Piece<'t>>,
    /// Or why it cannot be run.
    pub action: Result<Action<'t>, String>,
}

pub enum Action<'t> {
    Plain { opcode: String, operands: Vec<Piece<'t>> },
    Call(Call),
}

pub struct Call {
    pub callee: Callee,
    /// Each with its offset in the callee's frame.
    pub results: Vec<(u64, Argument)>,
    pub arguments: Vec<(u64, Argument)>,
    /// How much of that frame they take.
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Function(usize),
    Pointer(Register),
}

impl Body<'_> {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.lines
            .iter()
            .filter_map(|line| if let Ok(Action::Call(call)) = &line.action { Some(call) } else { None })
    }
}

pub struct Reader<'t, 'u> {
    pub unit: &'u mut Unit<'t>,
    pub scopes: Vec<Scope<'t>>,
    pub registers: Registers,
    pub is_kernel: bool,
    pub body: Body<'t>,
    /// The labels that something branches to.
    pub used_labels: Vec<usize>,
    declarations: usize,
    location: Option<(u64, u64)>,
    /// Where the frame's next variable goes, and where its last `.local` one ends.
    frame_end: u64,
    locals_end: u64,
}

pub fn read<'t>(unit: &mut Unit<'t>, index: usize) -> Result<Body<'t>, Diagnostic> {
    let function = &unit.file.functions[index];
    let statements = function.body.map_or(Ok(Vec::new()), |text| parse::body(unit.source, text))?;
    let mut reader = Reader {
        scopes: vec![Scope::default()],
        registers: Registers::new(unit.isa),
        is_kernel: function.is_kernel,
        body: Body { function: index, ..Body::default() },
        used_labels: Vec::new(),
        declarations: 0,
        location: None,
        frame_end: if function.is_kernel { unit.local_bytes } else { 0 },
        locals_end: 0,
        unit,
    };
    reader.signature(&function.signature)?;
    reader.block(&statements)?;

    let Reader { mut body, registers, used_labels, frame_end, .. } = reader;
    let lines = body.lines.iter().enumerate();
    let returns =
        lines.filter(|(_, line)| matches!(line.action, Ok(Action::Call(_)))).map(|(line, _)| line + 1);
    let joins: BTreeSet<usize> = used_labels.iter().map(|&label| body.labels[label]).chain(returns).collect();
    body.frame_bytes = body.frame_bytes.max(frame_end).next_multiple_of(SLOT_BYTES);
    Ok(Body { lasting: registers.lasting(&joins), register_counts: registers.counts, ..body })
}

/// The sizes of the results and of the parameters.
pub fn sizes(signature: &Signature) -> Result<[Vec<u64>; 2], String> {
    let sizes = |list: &[Variable]| -> Result<Vec<u64>, String> {
        list.iter().map(|variable| Shape::of(variable).map(|shape| shape.bytes)).collect()
    };
    Ok([sizes(&signature.results)?, sizes(&signature.parameters)?])
}

/// Takes room in a frame for a result or a parameter, and gives its start.
pub fn slot(end: &mut u64, bytes: u64) -> u64 {
    std::mem::replace(end, *end + bytes.max(1).next_multiple_of(SLOT_BYTES))
}

impl<'t> Reader<'t, '_> {
    fn signature(&mut self, signature: &Signature<'t>) -> Result<(), Diagnostic> {
        for (side, list) in [&signature.results, &signature.parameters].into_iter().enumerate() {
            for variable in list {
                let declared = if self.is_kernel {
                    self.kernel_parameter(variable)
                } else {
                    self.formal(variable, side)
                };
                declared.map_err(|why| self.unit.source.error(variable.name, why))?;
            }
        }
        Ok(())
    }

    fn kernel_parameter(&mut self, variable: &Variable<'t>) -> Result<(), String> {
        let (shape, mut end) =
            (Shape::of(variable)?, self.body.parameters.last().map_or(0, |last| last.end()));
        let extent = Extent { offset: shape.place(&mut end), size: shape.bytes };
        if variable.space != Space::Parameter || end > BANK_BYTES {
            return Err(format!("a kernel's parameters are `.param`, and have at most {BANK_BYTES} bytes"));
        }
        self.body.parameters.push(extent);
        let address = self.unit.address(Space::Parameter, Base::Zero, extent.offset, &shape);
        self.scope().declare(variable.name, Meaning::Variable(address, shape.bytes))
    }

    /// A function's result, on side 0, or its parameter.
    fn formal(&mut self, variable: &Variable<'t>, side: usize) -> Result<(), String> {
        let shape = Shape::of(variable)?;
        let offset = slot(&mut self.frame_end, shape.bytes);
        if variable.space != Space::Register {
            let address = self.unit.address(Space::Local, Base::Frame, offset, &shape);
            return self.scope().declare(variable.name, Meaning::Variable(address, shape.bytes));
        }
        self.variable(variable)?;
        let argument = self.argument(&Expr::Name(variable.name), None)?;
        self.body.in_registers[side].push((offset, argument));
        Ok(())
    }

    fn scope(&mut self) -> &mut Scope<'t> {
        self.scopes.last_mut().expect("the parameters have a scope")
    }

    fn block(&mut self, statements: &[Statement<'t>]) -> Result<(), Diagnostic> {
        let (source, frame_start) = (self.unit.source, self.frame_end);
        self.scopes.push(Scope::default());
        let mut next_label = self.body.labels.len();
        self.declare_labels(statements)?;
        for statement in statements {
            match statement {
                Statement::Instruction(instruction) => self.instruction(instruction),
                Statement::Unreadable(written) => self.push(
                    written,
                    Vec::new(),
                    Err("this is not an instruction or a declaration".to_owned()),
                ),
                Statement::Label(_) => {
                    self.body.labels[next_label] = self.body.lines.len();
                    next_label += 1;
                }
                Statement::Variable(variable) => {
                    self.variable(variable).map_err(|why| source.error(variable.name, why))?
                }
                Statement::Block(inner) => self.block(inner)?,
                // Line 0 marks code that belongs to no line of its own.
                Statement::Location(file, line @ 1..) => self.location = Some((*file, *line)),
                Statement::Location(..) | Statement::BranchTargets(..) | Statement::Callees(..) => {}
            }
        }
        self.scopes.pop();
        // The next call's `.param` variables can take the room of this one's.
        self.body.frame_bytes = self.body.frame_bytes.max(self.frame_end);
        self.frame_end = frame_start.max(self.locals_end);
        Ok(())
    }

    /// Labels can be named anywhere in their block, before they stand too.
    fn declare_labels(&mut self, statements: &[Statement<'t>]) -> Result<(), Diagnostic> {
        let source = self.unit.source;
        for statement in statements {
            if let Statement::Label(name) = *statement {
                let label = Meaning::Label(self.body.labels.len());
                self.body.labels.push(0);
                self.scope().declare(name, label).map_err(|why| source.error(name, why))?;
            }
        }
        for statement in statements {
            let (name, meaning) = match statement {
                Statement::BranchTargets(name, labels) => (name, self.branch_targets(labels)),
                Statement::Callees(name, signature) => (
                    name,
                    signature
                        .as_ref()
                        .map(sizes)
                        .transpose()
                        .map(|sizes| Meaning::Callees(sizes.map(Rc::new))),
                ),
                _ => continue,
            };
            meaning
                .and_then(|meaning| self.scope().declare(name, meaning))
                .map_err(|why| source.error(name, why))?;
        }
        Ok(())
    }

    fn branch_targets(&mut self, labels: &[(&str, Option<&str>)]) -> Result<Meaning, String> {
        const MOST_TARGETS: usize = 1 << 20;
        let start = self.unit.targets.len() as u64 * TARGET_BYTES;
        for &(stem, range) in labels {
            for index in 0..range.map_or(Ok(1), |text| count(&Expr::Number(text)))? {
                let name = if range.is_some() { format!("{stem}{index}") } else { stem.to_owned() };
                let Some(Meaning::Label(label)) = self.unit.find(&name, &self.scopes) else {
                    return Err(format!("`{name}` is not a label"));
                };
                if self.unit.targets.len() >= MOST_TARGETS {
                    return Err(format!("a kernel's lists have at most {MOST_TARGETS} targets"));
                }
                self.used_labels.push(label);
                self.unit.targets.push(Target::Label { function: self.body.function, label });
            }
        }
        Ok(Meaning::BranchTargets(start))
    }

    fn variable(&mut self, variable: &Variable<'t>) -> Result<(), String> {
        let meaning = match variable.space {
            Space::Register if !variable.dimensions.is_empty() => {
                return Err("registers make no arrays".to_owned());
            }
            Space::Register => {
                let Shape { bits, lanes, .. } = Shape::of(variable)?;
                self.declarations += 1;
                let declared = Declared { id: self.declarations, index: 0, bits, lanes };
                if let Some(text) = variable.range {
                    return self.scope().declare_range(variable.name, declared, count(&Expr::Number(text))?);
                }
                Meaning::Register(declared)
            }
            Space::Local | Space::Parameter if variable.range.is_none() => {
                let shape = Shape::of(variable)?;
                let (base, offset) =
                    (if self.is_kernel { Base::Zero } else { Base::Frame }, shape.place(&mut self.frame_end));
                if variable.space == Space::Local {
                    self.locals_end = self.frame_end;
                }
                Meaning::Variable(self.unit.address(Space::Local, base, offset, &shape), shape.bytes)
            }
            _ => self.unit.allocate(variable)?,
        };
        self.scope().declare(variable.name, meaning.clone())?;
        self.unit.initialise(variable, &meaning, &self.scopes)
    }

    fn instruction(&mut self, instruction: &Instruction<'t>) {
        let opcode: String = instruction.opcode.split_whitespace().collect();
        self.body.allocates |= has_stem_of(&opcode, self.unit.roles.allocate);
        let (guard, action) = match self.guard(instruction.guard.as_ref()) {
            Err(why) => (Vec::new(), Err(why)),
            Ok(guard) if has_stem_of(&opcode, self.unit.roles.enter) => {
                (guard, self.call(&instruction.operands).map(Action::Call))
            }
            // A kernel has no caller to look for.
            Ok(guard) if self.is_kernel && has_stem_of(&opcode, self.unit.roles.leave) => {
                (guard, self.plain(self.unit.roles.exit.to_owned(), instruction))
            }
            Ok(guard) => (guard, self.plain(opcode, instruction)),
        };
        self.push(instruction.written, guard, action);
    }

    fn push(&mut self, written: &'t str, guard: Vec<Piece<'t>>, action: Result<Action<'t>, String>) {
        self.body.lines.push(Line { written, location: self.location, guard, action });
    }
}
