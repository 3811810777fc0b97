//! Assembling with a scheduler, which may reorder marked lines, gives control to open ones, and may
//! add fillers. The kernel is assembled as a draft, planned, and assembled again.

use std::collections::HashSet;

use sassure_codec::{Codec, Instruction};
use sassure_lang::{Diagnostic, FormId};

use super::assembler::Assembler;
use super::body::{Body, Statement};
use super::syntax::is_label_char;
use crate::decoded::Decoded;
use crate::labels::{Labels, instruction_label, is_instruction_label, moved_flow, place_label};
use crate::module::{Code, Flow};

pub trait Scheduler: Sync {
    /// The places of these instructions in a better order that does the same.
    fn order(&self, codec: &Codec, target: &str, block: &[Instruction]) -> Vec<usize>;

    /// Gives a step for each of the code's entries. `is_open` says of each whether its control may
    /// be chosen.
    fn plan(
        &self,
        target: &str,
        code: &Decoded,
        is_open: &[bool],
        flow: &Flow,
    ) -> Result<Vec<Step>, Diagnostic>;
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
    /// True if the lines that have control are open too.
    pub is_afresh: bool,
}

/// What holds of one kernel while it is scheduled.
struct Context<'a> {
    scheduling: Scheduling<'a>,
    target: &'a str,
    nop: Option<FormId>,
    /// The labels that instructions, jump tables or symbols name.
    named_labels: HashSet<String>,
}

impl Assembler<'_> {
    /// `flow` has the offsets of the container.
    pub fn scheduled(
        &mut self,
        body: &Body,
        scheduling: Scheduling,
        target: &str,
        flow: &Flow,
    ) -> Result<(Code, Labels), Diagnostic> {
        let mut context = Context {
            scheduling,
            target,
            nop: self.codec.role("nop").ok().map(|nop| nop.form),
            named_labels: named_labels(body, flow),
        };
        let draft = self.reordered(body, &context);
        let first_line = self.lines.len();
        let (code, labels) = self.code(&draft)?;
        let is_pasted = code.bytes() == Some(&body.commented);
        if (is_pasted && !scheduling.is_afresh) || self.has_errors_from(first_line) {
            return Ok((code, labels));
        }

        let decoded = Decoded::new(self.codec, &code)?;
        let mut is_open: Vec<bool> = draft
            .words()
            .map(|statement| self.open_instruction(statement, &context).is_some())
            .collect();
        is_open.resize(decoded.entries.len(), false);
        let flow = moved_flow(flow, &labels);
        let steps = scheduling
            .scheduler
            .plan(target, &decoded, &is_open, &flow)?;

        // An operand may name an instruction that gives its own address, and nothing jumps there.
        let readers = decoded.counter_readers().into_iter();
        let readers: HashSet<u64> = readers.map(|index| decoded.entries[index].offset).collect();
        context.named_labels.retain(|name| {
            labels
                .get(name)
                .is_none_or(|offset| !readers.contains(offset))
        });
        let planned = with_steps(&draft, steps, &context.named_labels);

        // The draft has given every warning.
        let warnings = self.warnings.len();
        self.lines.truncate(first_line);
        let assembled = self.code(&planned)?;
        self.warnings.truncate(warnings);
        Ok(assembled)
    }

    /// The statement's instruction, if its control is the scheduler's to choose.
    fn open_instruction(&self, statement: Statement, context: &Context) -> Option<Instruction> {
        let Statement::Instruction(text, _) = statement else {
            return None;
        };
        let parsed = self.parse_alone(text)?;
        // A NOP is there only for its control, which may work around what no table knows of.
        let is_nop = Some(parsed.instruction.form) == context.nop;
        let is_open = !parsed.is_scheduled || (context.scheduling.is_afresh && !is_nop);
        is_open.then_some(parsed.instruction)
    }

    fn reordered<'t>(&self, body: &Body<'t>, context: &Context) -> Body<'t> {
        let mut draft = Body {
            statements: body.statements.clone(),
            commented: body.commented.clone(),
            ..Body::default()
        };
        if !context.scheduling.is_afresh && !body.commented.is_empty() {
            return draft;
        }
        let is_fixed = |&statement: &Statement| match statement {
            Statement::Label { name, is_attached } => {
                !is_attached || context.named_labels.contains(name)
            }
            _ => self.open_instruction(statement, context).is_none(),
        };
        for block in &body.blocks {
            for run in draft.statements[block.clone()].split_mut(is_fixed) {
                self.reorder(run, context);
            }
        }
        draft
    }

    /// Reorders a run of open lines that control enters only at its top. Labels move with their
    /// instructions.
    fn reorder(&self, run: &mut [Statement], context: &Context) {
        let original = run.to_vec();
        let mut lines = Vec::new();
        let mut instructions = Vec::new();
        for line in original.split_inclusive(|statement| statement.label().is_none()) {
            if let Some(instruction) = self.open_instruction(line[line.len() - 1], context) {
                lines.push(line);
                instructions.push(instruction);
            }
        }
        let scheduler = context.scheduling.scheduler;
        let order = scheduler.order(self.codec, context.target, &instructions);
        let ordered = order.into_iter().flat_map(|index| lines[index]);
        for (place, &statement) in run.iter_mut().zip(ordered) {
            *place = statement;
        }
    }
}

fn named_labels(body: &Body, flow: &Flow) -> HashSet<String> {
    let labels: HashSet<&str> = body.labels().collect();
    let mut named: HashSet<String> = body
        .instructions()
        .flat_map(|text| text.split(|c| !is_label_char(c)))
        .filter(|word| labels.contains(word))
        .map(str::to_owned)
        .collect();
    for &old in flow.jump_tables.values().flatten().chain(&flow.functions) {
        named.insert(place_label(old));
        named.insert(instruction_label(old));
    }
    named
}

/// The draft with each step's fillers and control. Control goes to the labels in `targets`.
fn with_steps<'t>(draft: &Body<'t>, steps: Vec<Step>, targets: &HashSet<String>) -> Body<'t> {
    let mut steps = steps.into_iter();
    let mut planned = Body::default();
    // The container's label for an instruction stays with it. A filler is for all that reach the
    // other labels.
    let mut own_labels = Vec::new();
    for &statement in &draft.statements {
        if let Statement::Label { name, is_attached } = statement {
            if is_attached && is_instruction_label(name) && !targets.contains(name) {
                own_labels.push(statement);
            } else {
                planned.statements.push(statement);
            }
            continue;
        }
        let step = steps.next().unwrap_or_default();
        for filler in step.fillers {
            let place = planned.add_to_plan(filler);
            planned
                .statements
                .push(Statement::Filler(statement.text(), place));
        }
        planned.statements.append(&mut own_labels);
        let statement = match step.scheduled {
            Some(scheduled) => {
                Statement::Scheduled(statement.text(), planned.add_to_plan(scheduled))
            }
            None => statement,
        };
        planned.statements.push(statement);
    }
    planned
}
