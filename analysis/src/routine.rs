//! One function's code, with what each instruction uses and where control may go.

use std::rc::Rc;

use sassure_codec::Instruction;
use sassure_lang::timing::Class;
use sassure_program::{Decoded, JumpTables};

use crate::graph::Graph;
use crate::{Control, Machine, Usage};

#[derive(Clone)]
pub struct Op<'c> {
    pub usage: Rc<Usage>,
    /// `None` if the spec does not define the word, or says nothing of its timing.
    pub class: Option<&'c Class>,
    pub control: Control,
}

impl Op<'_> {
    /// Whether it reads and writes its registers at a time that only scoreboards tell.
    pub fn is_variable(&self) -> bool {
        self.class.is_some_and(|class| class.variable.is_some())
    }

    pub fn is(&self, property: impl FnOnce(&Class) -> bool) -> bool {
        self.class.is_some_and(property)
    }
}

pub struct Routine<'a> {
    pub machine: &'a Machine<'a>,
    pub code: &'a Decoded<'a>,
    /// One for each of the code's entries.
    pub ops: Vec<Op<'a>>,
    pub(crate) graph: Graph,
}

impl<'a> Routine<'a> {
    pub fn new(machine: &'a Machine<'a>, code: &'a Decoded<'a>, tables: &JumpTables) -> Self {
        let ops =
            Vec::from_iter(code.entries.iter().map(|entry| machine.op(entry.instruction.as_ref().ok())));
        Routine { machine, code, graph: Graph::new(code, &ops, tables), ops }
    }

    pub fn offset(&self, index: usize) -> u64 {
        self.code.entries[index].offset
    }

    /// Whether nothing is known of what is in flight after this instruction.
    pub(crate) fn forgets(&self, index: usize) -> bool {
        self.ops[index].class.is_none() || self.graph.escapes[index] && self.ops[index].usage.guard.is_none()
    }

    pub(crate) fn instruction(&self, index: usize) -> Option<&'a Instruction> {
        self.code.entries[index].instruction.as_ref().ok()
    }
}

impl<'c> Machine<'c> {
    pub(crate) fn op(&self, instruction: Option<&Instruction>) -> Op<'c> {
        let Some(instruction) = instruction else {
            let usage = Rc::new(Usage { has_side_effects: true, ..Usage::default() });
            return Op { usage, class: None, control: Control::default() };
        };
        let usage = self.usage(instruction);
        Op { class: self.class(&usage), control: self.control(instruction), usage }
    }
}
