//! Makes programs: one for each operation alone, and random ones of a few operations each.

use std::collections::BTreeMap;
use std::sync::Arc;

use sassure_lang::ir::mask;
use sassure_lang::{FileId, Isa};

use super::operation::Operation;
use super::program::{Applied, Condition, Origin, Program, Register, Statement};
use crate::values::Values;

const MOST_KINDS: usize = 7;
const MOST_DEPTH: usize = 2;

/// The operation several times, with the kinds of source that compile to different forms.
pub fn alone(isa: &Isa, operation: &Arc<Operation>, seed: u64) -> Program {
    let (mut program, mut values) = (Program { seed, ..Program::default() }, Values::new(seed));
    let sources: Vec<usize> =
        (0..operation.holes.len()).filter(|&hole| !operation.holes[hole].is_result).collect();
    let mut apply = |origin: &mut dyn FnMut(usize) -> Origin| {
        let holes = operation.holes.iter().enumerate();
        let registers = holes.map(|(index, hole)| program.add_register(hole.file, origin(index))).collect();
        let applied = Applied { operation: operation.clone(), registers, guard: None };
        program.results.extend(applied.results());
        program.statements.push(Statement::Apply(applied));
    };
    apply(&mut |_| Origin::Thread);
    apply(&mut |_| Origin::Launch);
    for &odd in sources.iter().rev().take(if operation.is_idiom { 0 } else { 3 }) {
        // A small constant fits in an instruction, and a large one may not.
        let width = isa[operation.holes[odd].file].width;
        let constants = [values.number(width), values.random.u64(1..32) & mask(width) as u64];
        for origin in constants.map(Origin::Constant).into_iter().chain([Origin::Launch]) {
            apply(&mut |hole| if hole == odd { origin } else { Origin::Thread });
        }
    }
    program
}

/// Operations by family, instruction and form, so that one with many modifiers comes up no more often than another.
pub struct Vocabulary(Vec<Vec<Vec<Arc<Operation>>>>);

impl Vocabulary {
    pub fn new(isa: &Isa, operations: &[Arc<Operation>]) -> Vocabulary {
        let mut families: BTreeMap<&str, BTreeMap<&str, Vec<Arc<Operation>>>> = BTreeMap::new();
        // Only a float that fills its register can be tested for a NaN.
        let can_be_tested = |operation: &&Arc<Operation>| {
            let mut results =
                operation.holes.iter().filter(|hole| hole.is_result).map(|hole| isa[hole.file].width);
            operation.floats.iter().all(|(_, is_pair)| !is_pair)
                && (operation.floats.is_empty()
                    || results.all(|width| {
                        width == 1 || operation.floats.iter().all(|(format, _)| format.width() >= width)
                    }))
        };
        for operation in operations.iter().filter(can_be_tested) {
            let [family, instr, _] = &operation.lineage;
            families.entry(family).or_default().entry(instr).or_default().push(operation.clone());
        }
        Vocabulary(families.into_values().map(|family| family.into_values().collect()).collect())
    }

    /// The few operations of one program. With few, each meets each other often, as an optimiser's patterns need.
    pub fn choose(&self, isa: &Isa, seed: u64) -> Vec<Arc<Operation>> {
        let mut values = Values::new(!seed);
        let (width, takes_floats) = (values.pick(&[32, 32, 32, 16, 64, 0]), values.random.u8(..5) == 0);
        let suits = |operation: &&Arc<Operation>| {
            let mut widths = operation.holes.iter().map(|hole| isa[hole.file].width);
            (takes_floats || operation.floats.is_empty())
                && (width == 0 || widths.clone().all(|own| own == 1) || widths.any(|own| own == width))
        };
        let (random, mut chosen) = (&mut values.random, Vec::new());
        let kinds = random.usize(2..=MOST_KINDS);
        for _ in 0..8 * MOST_KINDS {
            // A family with more instructions comes up more often, though not in proportion.
            let families = self.0.iter().flat_map(|family| std::iter::repeat_n(family, family.len().isqrt()));
            let Some(instr) =
                random.choice(Vec::from_iter(families)).and_then(|family| random.choice(family))
            else {
                break;
            };
            let suitable: Vec<&Arc<Operation>> = instr.iter().filter(suits).collect();
            for _ in 0..random.usize(1..=2) {
                chosen.extend(random.choice(&suitable).map(|&operation| operation.clone()));
            }
            if chosen.len() >= kinds {
                break;
            }
        }
        chosen
    }
}

pub fn random(isa: &Isa, operations: &[Arc<Operation>], seed: u64) -> Program {
    let mut values = Values::new(seed);
    let (length, constants) = (values.random.usize(4..=32), values.pick(&[1, 2, 4]));
    let has_control = values.random.u8(..3) == 0;
    let program = Program { seed, ..Program::default() };
    let mut composer = Composer {
        isa,
        operations,
        values,
        program,
        unread: Vec::new(),
        written: Vec::new(),
        constants,
        has_control,
        loops: 0,
    };
    composer.program.statements = if operations.is_empty() { Vec::new() } else { composer.block(length, 0) };
    let Composer { mut program, unread, .. } = composer;
    program.results = unread;
    program
}

struct Composer<'a> {
    isa: &'a Isa,
    operations: &'a [Arc<Operation>],
    values: Values,
    program: Program,
    /// Results that no statement has read yet, and all of them, oldest first.
    unread: Vec<Register>,
    written: Vec<Register>,
    /// Of every ten sources.
    constants: u8,
    has_control: bool,
    /// How many lie round the next statement.
    loops: usize,
}

impl Composer<'_> {
    fn block(&mut self, mut length: usize, depth: usize) -> Vec<Statement> {
        let mut statements = Vec::new();
        while length > 0 {
            let inner = self.values.random.usize(1..=length.min(6));
            statements.extend(match self.values.random.u8(..16) {
                kind @ (0 | 1) if self.has_control && depth < MOST_DEPTH => {
                    length -= inner - 1;
                    Some(match kind {
                        0 => Statement::Skip(self.condition(), self.block(inner, depth + 1)),
                        _ => self.repeat(inner, depth),
                    })
                }
                _ => self.application(depth).map(Statement::Apply),
            });
            length -= 1;
        }
        statements
    }

    fn repeat(&mut self, length: usize, depth: usize) -> Statement {
        let count = self.source(self.file_of(32));
        self.loops += 1;
        let body = self.block(length, depth + 1);
        self.loops -= 1;
        Statement::Repeat(count, body)
    }

    fn application(&mut self, depth: usize) -> Option<Applied> {
        let operation = self
            .values
            .random
            .choice(self.operations)
            .filter(|operation| depth == 0 || !operation.is_idiom)?
            .clone();
        let is_guarded = self.has_control && operation.is_one_statement() && self.values.random.u8(..6) == 0;
        let guard = is_guarded.then(|| self.condition());
        let mut registers: Vec<Register> = operation
            .holes
            .iter()
            .map(|hole| if hole.is_result { 0 } else { self.source(hole.file) })
            .collect();
        // Writing over a register is what carries a value out of a branch or round a loop.
        let overwrites =
            (is_guarded || depth > 0) && operation.is_one_statement() && operation.floats.is_empty();
        for (index, hole) in operation.holes.iter().enumerate().filter(|(_, hole)| hole.is_result) {
            let is_first = operation.holes[..index].iter().all(|earlier| !earlier.is_result);
            let older =
                self.recent(hole.file).filter(|_| overwrites && is_first && self.values.random.bool());
            // A loop's count shows only in a result that feeds on itself.
            let sources = operation
                .holes
                .iter()
                .zip(&registers)
                .filter(|(own, _)| !own.is_result && own.file == hole.file);
            let own_source = sources
                .map(|(_, &register)| register)
                .find(|&register| !matches!(self.program.registers[register].1, Origin::Constant(_)))
                .filter(|_| self.loops > 0 && overwrites && is_first);
            let result =
                older.or(own_source).unwrap_or_else(|| self.program.add_register(hole.file, Origin::Thread));
            self.unread.retain(|&other| other != result);
            self.unread.push(result);
            self.written.push(result);
            registers[index] = result;
        }
        Some(Applied { operation, registers, guard })
    }

    fn condition(&mut self) -> Condition {
        Condition { predicate: self.source(self.file_of(1)), is_inverted: self.values.random.bool() }
    }

    fn file_of(&self, width: u32) -> FileId {
        FileId(
            self.isa.files.iter().position(|file| file.width == width).expect("PTX has predicates and words"),
        )
    }

    fn recent(&mut self, file: FileId) -> Option<Register> {
        let skipped = self.values.pick(&[0, 0, 0, 1, 1, 2, 4]);
        self.written
            .iter()
            .rev()
            .copied()
            .filter(|&register| self.program.registers[register].0 == file)
            .take(skipped + 1)
            .last()
    }

    fn source(&mut self, file: FileId) -> Register {
        let (width, kind) = (self.isa[file].width, self.values.random.u8(..10));
        let of_file =
            (0..self.program.registers.len()).filter(|&register| self.program.registers[register].0 == file);
        let older = match kind {
            _ if kind < self.constants && width > 1 => {
                let small = self.values.random.u64(..=u64::from(width) + 2);
                let value = if self.values.random.u8(..3) == 0 { small } else { self.values.number(width) };
                return self.program.add_register(file, Origin::Constant(value));
            }
            9 => None,
            7 | 8 => self.values.random.choice(Vec::from_iter(of_file)),
            _ => self.recent(file),
        };
        // Some results are both read and kept.
        if self.values.random.u8(..8) != 0 {
            self.unread.retain(|&other| Some(other) != older);
        }
        let origin = self.values.pick(&[Origin::Thread, Origin::Thread, Origin::Thread, Origin::Launch]);
        older.unwrap_or_else(|| self.program.add_register(file, origin))
    }
}
