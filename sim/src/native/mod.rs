//! Compiles a program's micro-operations to x86-64 code with AVX2 and FMA.
//!
//! Straight code becomes loops over a warp's four quarters, with values in vector registers. Branches on which
//! the running lanes agree stay inside the generated code. For anything else it leaves, and the interpreter goes on.

#![allow(clippy::useless_conversion, reason = "`dynasm!` converts every register number")]

/// Assembles x86-64 into an emitter's code, with names for the registers that keep one meaning throughout.
macro_rules! x86 {
    ($emitter:expr; $($code:tt)*) => {{
        #[allow(unused_imports)]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        dynasmrt::dynasm!($emitter.code
            ; .arch x64
            ; .alias context, r15
            ; .alias words, r14
            ; .alias bits, r13
            ; .alias running, r12d
            ; .alias budget, rbp
            ; .alias first_lane, ebx
            ; $($code)*
        )
    }};
}

/// An instruction whose last source may be in a register or in memory.
macro_rules! vector {
    ($emitter:expr, $op:ident, $($register:expr),+; $source:expr $(; $($last:tt)+)?) => {
        match $source {
            $crate::native::registers::Place::Register(source) => {
                x86!($emitter; $op $(Ry($register),)+ Ry(source) $(, $($last)+)?)
            }
            $crate::native::registers::Place::Frame(at) => x86!($emitter; $op $(Ry($register),)+ [words + at] $(, $($last)+)?),
            $crate::native::registers::Place::Cell(at) => x86!($emitter; $op $(Ry($register),)+ [context + at] $(, $($last)+)?),
        }
    };
}

mod access;
mod arithmetic;
mod body;
mod context;
mod flow;
mod mended;
mod plan;
mod registers;
mod segment;
mod slow;

use context::{Cells, Eight};
pub use context::{Context, Left};
use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, VecAssembler};
use plan::Group;
use registers::Registers;
use sassure_lang::ir::Rounding;

use crate::liveness::Liveness;
use crate::ops::Program;

pub struct Native {
    /// It starts with the function that enters the rest.
    code: ExecutableBuffer,
    /// By instruction, where its code starts, or zero if it lies inside that of an earlier one.
    entries: Vec<u32>,
    /// What a context starts as, and where its header is.
    cells: (Vec<Eight>, usize),
    groups: Vec<Group>,
}

type Deferred = Box<dyn FnOnce(&mut Emitter)>;

struct Emitter {
    code: VecAssembler<X64Relocation>,
    cells: Cells,
    registers: Registers,
    /// What the processor rounds by, at this point of the code.
    rounding: Rounding,
    /// Code that seldom runs, to be emitted after all the rest.
    cold: Vec<Deferred>,
    /// By instruction.
    labels: Vec<DynamicLabel>,
    leave: DynamicLabel,
    slow_path: DynamicLabel,
    groups: Vec<Group>,
}

impl Native {
    /// `None` if the host cannot run such code.
    pub fn compile(program: &Program, liveness: &Liveness) -> Option<Native> {
        let is_usable = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        let mut code = is_usable.then(|| VecAssembler::new(0))?;
        let mut emitter = Emitter {
            labels: (0..=program.routines.len()).map(|_| code.new_dynamic_label()).collect(),
            leave: code.new_dynamic_label(),
            slow_path: code.new_dynamic_label(),
            code,
            cells: Cells::new(),
            registers: Registers::default(),
            rounding: Rounding::Nearest,
            cold: Vec::new(),
            groups: Vec::new(),
        };
        let entries = emitter.program(program, liveness);
        let bytes = emitter.code.finalize().ok()?;
        let mut code = MutableBuffer::new(bytes.len()).ok()?;
        code.set_len(bytes.len());
        code.copy_from_slice(&bytes);
        Some(Native {
            code: code.make_exec().ok()?,
            entries,
            cells: emitter.cells.finish(),
            groups: emitter.groups,
        })
    }
}
