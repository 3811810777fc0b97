//! Assembling with a scheduler, which may reorder marked lines, gives control to open ones, and may add fillers.

use std::collections::HashSet;

use sassure_codec::{Codec, Instruction};

use super::code::{Assembler, Body, Statement};
use super::{Labels, instruction_label, place_label};
use crate::lines::is_name_char;
use crate::{Code, Decoded, JumpTables};

pub trait Scheduler {
    /// The places of these instructions in a better order that does the same.
    fn order(&self, codec: &Codec, target: &str, block: &[Instruction]) -> Vec<usize>;
    /// One for each of the code's entries.
    fn plan(
        &self,
        target: &str,
        code: &Decoded,
        is_open: &[bool],
        tables: &JumpTables,
    ) -> Result<Vec<Step>, String>;
}

#[derive(Default)]
pub struct Step {
    /// To be inserted before the instruction, and after its labels.
    pub fillers: Vec<Instruction>,
    /// The instruction with its new control, if that changes.
    pub scheduled: Option<Instruction>,
}

#[derive(Clone, Copy)]
pub struct Scheduling<'a> {
    pub scheduler: &'a dyn Scheduler,
    /// Whether the lines that have control are open too.
    pub is_afresh: bool,
}

/// The container's tables, at the offsets that their labels now have.
pub fn moved(tables: &JumpTables, labels: &Labels) -> JumpTables {
    let place = |&old: &u64| {
        labels
            .get(&place_label(old))
            .or(labels.get(&instruction_label(old)))
            .copied()
            .or((old == 0).then_some(0))
    };
    let table = |(&branch, targets): (&u64, &Vec<u64>)| {
        Some((*labels.get(&instruction_label(branch))?, targets.iter().map(place).collect::<Option<_>>()?))
    };
    tables.iter().filter_map(table).collect()
}

impl Assembler<'_> {
    pub fn scheduled(
        &mut self,
        body: &Body,
        how: Scheduling,
        target: &str,
        tables: &JumpTables,
    ) -> Result<(Code, Labels), String> {
        // A NOP is there only for its control, which may work around what no table knows of.
        let nop = self.codec.role("nop").ok().map(|nop| nop.form);
        let is_open = |assembler: &Self, statement: &Statement| match statement {
            Statement::Instruction(text) => assembler.alone(text).is_some_and(|parsed| {
                !parsed.is_scheduled || how.is_afresh && Some(parsed.instruction.form) != nop
            }),
            _ => false,
        };
        let targets = targets(body, tables);
        let mut draft = Body {
            statements: body.statements.clone(),
            commented: body.commented.clone(),
            ..Body::default()
        };
        for block in body.blocks.iter().filter(|_| how.is_afresh || body.commented.is_empty()) {
            self.reorder(
                &mut draft.statements[block.clone()],
                &targets,
                |text| is_open(self, text),
                |block| how.scheduler.order(self.codec, target, block),
            );
        }
        let first_line = self.lines.len();
        let (code, labels) = self.code(&draft)?;
        let is_pasted = !how.is_afresh && matches!(&code, Code::Bytes(bytes) if *bytes == body.commented);
        if is_pasted || self.lines[first_line..].iter().any(|line| line.outcome.is_err()) {
            return Ok((code, labels));
        }
        let decoded = Decoded::new(self.codec, &code)?;
        let words = draft.statements.iter().filter(|statement| !matches!(statement, Statement::Label(..)));
        let mut open = Vec::from_iter(words.map(|statement| is_open(self, statement)));
        open.resize(decoded.entries.len(), false);
        let mut steps = how.scheduler.plan(target, &decoded, &open, &moved(tables, &labels))?.into_iter();
        let (mut planned, mut attached) = (Body::default(), Vec::new());
        for statement in draft.statements {
            let (Statement::Instruction(text) | Statement::Word(text)) = statement else {
                // The container's label for an instruction stays with it. A filler is for all that reach the others.
                let is_own = matches!(statement, Statement::Label(name, true) if name.starts_with("I_") && !targets.contains(name));
                if is_own { &mut attached } else { &mut planned.statements }.push(statement);
                continue;
            };
            let step = steps.next().unwrap_or_default();
            for filler in step.fillers {
                planned.statements.push(Statement::Filler(text, planned.plan.len()));
                planned.plan.push(filler);
            }
            planned.statements.append(&mut attached);
            planned.statements.push(
                step.scheduled.as_ref().map_or(statement, |_| Statement::Scheduled(text, planned.plan.len())),
            );
            planned.plan.extend(step.scheduled);
        }
        let warnings = self.warnings.len();
        self.lines.truncate(first_line);
        self.code(&planned).inspect(|_| self.warnings.truncate(warnings))
    }

    /// Reorders each run of open lines that control enters only at its top.
    fn reorder(
        &self,
        mut block: &mut [Statement],
        targets: &HashSet<String>,
        is_open: impl Fn(&Statement) -> bool,
        order: impl Fn(&[Instruction]) -> Vec<usize>,
    ) {
        let moves = |statement: &Statement| match *statement {
            Statement::Label(name, is_attached) => is_attached && !targets.contains(name),
            Statement::Instruction(text) => is_open(statement) && self.alone(text).is_some(),
            _ => false,
        };
        while !block.is_empty() {
            let end = block.iter().position(|statement| !moves(statement)).unwrap_or(block.len());
            let run = block[..end].to_vec();
            let instruction = |line: &[Statement]| match *line {
                [.., Statement::Instruction(text)] => Some(self.alone(text)?.instruction),
                _ => None,
            };
            let lines = run.split_inclusive(|statement| !matches!(statement, Statement::Label(..)));
            let (lines, instructions): (Vec<&[Statement]>, Vec<_>) =
                lines.filter_map(|line| Some((line, instruction(line)?))).unzip();
            let ordered = order(&instructions).into_iter().flat_map(|index| lines[index]);
            block.iter_mut().zip(ordered).for_each(|(place, statement)| *place = *statement);
            let next = (end + 1).min(block.len());
            block = &mut block[next..];
        }
    }
}

/// The labels that instructions or jump tables name.
fn targets(body: &Body, tables: &JumpTables) -> HashSet<String> {
    let (mut labels, mut words) = (HashSet::new(), Vec::new());
    for statement in &body.statements {
        match *statement {
            Statement::Label(name, _) => _ = labels.insert(name),
            Statement::Instruction(text) => words.push(text.split(|c| !is_name_char(c))),
            _ => {}
        }
    }
    let named = words.into_iter().flatten().filter(|word| labels.contains(word)).map(str::to_owned);
    named
        .chain(tables.values().flatten().flat_map(|&old| [place_label(old), instruction_label(old)]))
        .collect()
}
