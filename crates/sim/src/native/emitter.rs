//! The state of code generation. The other files each add the methods for their part.

use std::sync::Arc;

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};
use rustc_hash::FxHashMap;
use sassure_lang::ir::Rounding;

use super::avx512::Mover;
use super::cells::{Cells, SharedCells};
use super::layout::Reason;
use super::registers::Registers;
use crate::vectors::Vectors;

pub struct Emitter {
    pub code: VecAssembler<X64Relocation>,
    pub vectors: Vectors,
    pub cells: Cells,
    pub registers: Registers,
    /// The count of the program's instructions.
    pub end: usize,
    /// True if the code is for a full warp, where all 32 lanes are running.
    pub is_full: bool,
    /// For each basic block so far, the instruction after it.
    pub block_ends: Vec<usize>,
    symbols: FxHashMap<Symbol, DynamicLabel>,
    /// The code that returns to Rust.
    pub leave: DynamicLabel,
    /// The code that calls the slow path.
    pub slow_path: DynamicLabel,
    /// The code that calls the sanitizer.
    pub inspection: DynamicLabel,
    /// The routines for scattered accesses that have been asked for.
    pub movers: Vec<(Mover, DynamicLabel)>,
    /// The routine that goes on with the next warp of a relay.
    pub next_leg: DynamicLabel,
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

/// A place in the code that another piece may jump to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// The top of the basic block at this instruction, in the general version.
    General(usize),
    /// The same in the version for full warps.
    Full(usize),
    /// The same, unless that only leads back to the general version.
    OwnFull(usize),
    /// Where the general version's block goes on if the warp is not full.
    NotFull(usize),
    /// One of the routines that all pieces share, by its number.
    Routine(usize),
}

impl Symbol {
    /// Where to go if no piece has this place.
    pub fn stand_in(self) -> Option<Symbol> {
        match self {
            Symbol::OwnFull(pc) => Some(Symbol::NotFull(pc)),
            _ => None,
        }
    }
}

/// Code whose jumps to other pieces have yet to be filled in.
pub struct Piece {
    pub code: VecAssembler<X64Relocation>,
    /// What it defines or refers to.
    pub symbols: FxHashMap<Symbol, DynamicLabel>,
    /// The instructions at which it is worth entering.
    pub entries: Vec<usize>,
}

type ColdCode = Box<dyn FnOnce(&mut Emitter)>;

impl Emitter {
    pub fn new(end: usize, vectors: Vectors, cells: Arc<SharedCells>) -> Emitter {
        let mut code = VecAssembler::new(0);
        let mut symbols = FxHashMap::default();
        let mut routine = || {
            let label = code.new_dynamic_label();
            symbols.insert(Symbol::Routine(symbols.len()), label);
            label
        };
        Emitter {
            leave: routine(),
            slow_path: routine(),
            inspection: routine(),
            next_leg: routine(),
            scheduler: Scheduler {
                put_down: routine(),
                overtake: routine(),
                resume: routine(),
            },
            code,
            vectors,
            cells: Cells::new(cells),
            registers: Registers::default(),
            end,
            is_full: false,
            block_ends: Vec::new(),
            symbols,
            movers: Vec::new(),
            rounding: Rounding::Nearest,
            cold: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Piece {
        // Such code may have some of its own.
        while !self.cold.is_empty() {
            for emit in std::mem::take(&mut self.cold) {
                emit(&mut self);
            }
        }
        self.cells.finish();
        Piece {
            code: self.code,
            symbols: self.symbols,
            entries: Vec::new(),
        }
    }

    pub fn new_label(&mut self) -> DynamicLabel {
        self.code.new_dynamic_label()
    }

    pub fn symbol(&mut self, symbol: Symbol) -> DynamicLabel {
        let label = self.symbols.entry(symbol);
        *label.or_insert_with(|| self.code.new_dynamic_label())
    }

    /// Where the code for an instruction is, for the lanes that are running now.
    pub fn label_of(&mut self, pc: usize) -> DynamicLabel {
        if self.is_full {
            self.symbol(Symbol::Full(pc))
        } else {
            self.symbol(Symbol::General(pc))
        }
    }

    pub fn jump_to_general_version(&mut self, pc: usize) {
        let label = self.symbol(Symbol::General(pc));
        x86!(self; jmp =>label);
    }

    /// Keeps code that seldom runs out of the way, at the end of the piece.
    pub fn cold(&mut self, emit: impl FnOnce(&mut Emitter) + 'static) {
        self.cold.push(Box::new(emit));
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
            let block = this.block_ends.partition_point(|&end| end <= pc);
            let untaken = this.block_ends[block] - pc;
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
