//! The state of code generation. The other files each add the methods for their part.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};
use sassure_lang::ir::Rounding;

use super::cells::Cells;
use super::group::Group;
use super::layout::Reason;
use super::registers::Registers;
use crate::vectors::Vectors;

pub struct Emitter {
    pub code: VecAssembler<X64Relocation>,
    pub vectors: Vectors,
    pub cells: Cells,
    pub registers: Registers,
    pub groups: Vec<Group>,
    /// The label of each instruction, and one for the end.
    pub labels: Vec<DynamicLabel>,
    /// The same in the code for a full warp, where all 32 lanes are running.
    pub full_labels: Vec<DynamicLabel>,
    /// True while that code is being emitted.
    pub is_full: bool,
    /// For each instruction so far, the one after its basic block.
    pub block_ends: Vec<usize>,
    /// The code that returns to Rust.
    pub leave: DynamicLabel,
    /// The code that calls the slow path.
    pub slow_path: DynamicLabel,
    /// The code that calls the sanitizer.
    pub inspection: DynamicLabel,
    /// The routine that gathers a word for each lane.
    pub word_gather: DynamicLabel,
    /// The routine that gathers 16 bytes for each lane.
    pub quad_gather: DynamicLabel,
    pub scheduler: Scheduler,
    /// How the processor rounds at this point of the code.
    rounding: Rounding,
    /// Code that seldom runs, to be emitted after all the rest.
    cold: Vec<ColdCode>,
}

/// The labels of the routines that `divergence.rs` emits.
#[derive(Clone, Copy)]
pub struct Scheduler {
    pub put_down: DynamicLabel,
    pub overtake: DynamicLabel,
    pub resume: DynamicLabel,
}

type ColdCode = Box<dyn FnOnce(&mut Emitter)>;

impl Emitter {
    pub fn new(instructions: usize, vectors: Vectors) -> Emitter {
        let mut code = VecAssembler::new(0);
        Emitter {
            labels: (0..=instructions)
                .map(|_| code.new_dynamic_label())
                .collect(),
            full_labels: (0..=instructions)
                .map(|_| code.new_dynamic_label())
                .collect(),
            is_full: false,
            inspection: code.new_dynamic_label(),
            word_gather: code.new_dynamic_label(),
            leave: code.new_dynamic_label(),
            slow_path: code.new_dynamic_label(),
            quad_gather: code.new_dynamic_label(),
            scheduler: Scheduler {
                put_down: code.new_dynamic_label(),
                overtake: code.new_dynamic_label(),
                resume: code.new_dynamic_label(),
            },
            block_ends: Vec::new(),
            code,
            vectors,
            cells: Cells::new(),
            registers: Registers::default(),
            groups: Vec::new(),
            rounding: Rounding::Nearest,
            cold: Vec::new(),
        }
    }

    pub fn new_label(&mut self) -> DynamicLabel {
        self.code.new_dynamic_label()
    }

    /// Where the code for an instruction is, for the lanes that are running now.
    pub fn label_of(&self, pc: usize) -> DynamicLabel {
        if self.is_full {
            self.full_labels[pc]
        } else {
            self.labels[pc]
        }
    }

    /// Keeps code that seldom runs out of the way, until [`Emitter::emit_cold_code`].
    pub fn cold(&mut self, emit: impl FnOnce(&mut Emitter) + 'static) {
        self.cold.push(Box::new(emit));
    }

    pub fn emit_cold_code(&mut self) {
        // Such code may have some of its own.
        while !self.cold.is_empty() {
            for emit in std::mem::take(&mut self.cold) {
                emit(self);
            }
        }
    }

    /// Gives a label that returns to Rust. It first refunds steps that were counted and not taken.
    pub fn way_out(&mut self, reason: Reason, pc: usize, untaken: i32) -> DynamicLabel {
        let label = self.new_label();
        self.cold(move |this| {
            x86!(this
                ; =>label
                ; add budget, untaken
                ; mov rax, QWORD reason.pack(pc)
                ; jmp =>this.leave
            );
        });
        label
    }

    /// Gives a label that has the interpreter run an instruction from the middle of a basic block.
    pub fn way_to_interpreter(&mut self, pc: u32) -> DynamicLabel {
        let label = self.new_label();
        let pc = pc as usize;
        self.cold(move |this| {
            let untaken = this.block_ends[pc] - pc;
            let leave = this.way_out(Reason::Before, pc, untaken as i32);
            x86!(this
                ; =>label
                ; jmp =>leave
            );
        });
        label
    }

    /// Makes the processor round this way, unless it does already.
    pub fn round_by(&mut self, rounding: Rounding) {
        if self.rounding != rounding {
            self.rounding = rounding;
            x86!(self; vldmxcsr [context + field!(roundings) + 4 * rounding as i32]);
        }
    }
}
