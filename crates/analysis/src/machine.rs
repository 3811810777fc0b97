//! An ISA's registers, control and timing, indexed for analysis.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction};
use sassure_lang::RegisterFile;
use sassure_lang::timing::{Class, Scheduler};

use crate::control::{Control, Fields};
use crate::op::Op;
use crate::operands;
use crate::timing::Timing;
use crate::usage::{Guard, Register, Usage};

/// The usages that are kept for instructions that come again.
const MAX_MEMOISED: usize = 1 << 16;

pub struct Machine<'c> {
    pub codec: &'c Codec,
    /// All zeros if the ISA says nothing of timing.
    pub scheduler: Scheduler,
    pub(crate) timing: Timing<'c>,
    /// For each form, once it has been met.
    fields: Vec<OnceLock<Box<Fields>>>,
    /// By instruction without its control.
    usages: RefCell<FxHashMap<Instruction, Rc<Usage>>>,
}

impl<'c> Machine<'c> {
    /// `target` is the ISA's name or a sibling's, whose timing may differ.
    pub fn new(codec: &'c Codec, target: &str) -> Self {
        let isa = codec.isa();
        Machine {
            codec,
            scheduler: isa.timing.scheduler.clone().unwrap_or_default(),
            timing: Timing::new(isa, target),
            fields: isa.form_ids().map(|_| OnceLock::new()).collect(),
            usages: RefCell::default(),
        }
    }

    /// It knows no latencies, which saves much time where only the flow of values matters.
    pub(crate) fn untimed(codec: &'c Codec, target: &str) -> Self {
        let mut machine = Machine::new(codec, target);
        machine.timing.forget_latencies();
        machine
    }

    pub fn file(&self, register: Register) -> &'c RegisterFile {
        &self.codec.isa().files[usize::from(register.file)]
    }

    pub fn name(&self, register: Register) -> String {
        self.file(register).register_name(register.number.into())
    }

    pub fn control(&self, instruction: &Instruction) -> Control {
        self.fields(instruction)
            .read(instruction, self.scheduler.scoreboards)
    }

    pub fn with_control(&self, instruction: &Instruction, control: Control) -> Instruction {
        let mut changed = instruction.clone();
        self.fields(instruction)
            .write(self.codec.form(instruction), &mut changed, control);
        changed
    }

    /// The cycles from an instruction with this control to the next.
    pub fn cycles(&self, control: Control) -> u32 {
        if control.drains() {
            self.scheduler.drain
        } else {
            control.stall.into()
        }
    }

    pub fn usage(&self, instruction: &Instruction) -> Rc<Usage> {
        let mut usages = self.usages.borrow_mut();
        if usages.len() > MAX_MEMOISED {
            usages.clear();
        }
        let bare = self.with_control(instruction, Control::default());
        let work_out = || Rc::new(operands::usage(self.codec, &self.timing, instruction));
        usages.entry(bare).or_insert_with(work_out).clone()
    }

    pub fn class(&self, usage: &Usage) -> Option<&'c Class> {
        Some(&self.timing.classes[usage.class?])
    }

    /// `None` stands for a word that the spec does not define.
    pub(crate) fn op(&self, instruction: Option<&Instruction>) -> Op<'c> {
        let Some(instruction) = instruction else {
            return Op {
                usage: Rc::new(Usage::unknown()),
                class: None,
                control: Control::default(),
            };
        };
        let usage = self.usage(instruction);
        Op {
            class: self.class(&usage),
            control: self.control(instruction),
            usage,
        }
    }

    pub(crate) fn fields(&self, instruction: &Instruction) -> &Fields {
        let of_form = || Box::new(Fields::new(self.codec.form(instruction)));
        self.fields[instruction.form.0].get_or_init(of_form)
    }

    pub(crate) fn longest_stall(&self, instruction: &Instruction) -> u8 {
        self.fields(instruction)
            .longest_stall(self.codec.form(instruction))
    }

    /// True if the next instruction is issued only once one with this control has finished.
    pub(crate) fn completes(&self, control: Control) -> bool {
        self.scheduler.drain_completes && control.drains()
    }

    /// The instruction's guard, if that also limits whose copy of the register it uses.
    pub(crate) fn guard_for(&self, usage: &Usage, register: Register) -> Option<Guard> {
        usage.guard.filter(|&guard| self.limits(guard, register))
    }

    /// All lanes share a warp's register, so only a predicate of the whole warp can keep two uses
    /// of one apart.
    pub(crate) fn limits(&self, guard: Guard, register: Register) -> bool {
        !self.file(register).per_warp || self.file(guard.predicate).per_warp
    }
}
