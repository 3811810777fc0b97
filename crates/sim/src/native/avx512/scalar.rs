//! One lane's update in general registers, if it is plain arithmetic on integers. That covers
//! minima, maxima, logic, exchanges and counters, and is quicker than any vectors.
//!
//! Each value has a cell, and a bit is all ones or all zeros. The last result is also in `esi`, and
//! the low word that the lane has found in `eax`.

use dynasmrt::DynasmApi;
use rustc_hash::FxHashMap;

use super::evex::{R9, RCX, RDI, RSI};
use super::state::Avx512;
use crate::graph::{TRUE, Value};
use crate::native::layout::Cell;
use crate::native::plan::Op;
use crate::ops::Kind::{self, *};

/// Where the values are.
struct Places {
    found: Value,
    last: Option<Value>,
    cells: FxHashMap<Value, Cell>,
}

pub fn is_on_integers(ops: &[Op]) -> bool {
    ops.iter().all(|op| match op {
        Op::Compute(_, (kind, _)) => {
            matches!(
                kind,
                Add | Subtract | And | AndNot | Or | Xor | Select | Spread
            ) || matches!(kind, Equal | Less | LessSigned)
                || kind.is_on_bits()
        }
        _ => matches!(op, Op::Propose(_)),
    })
}

impl Avx512<'_> {
    /// Leaves the words to store in `ecx` and `r9d`. The operations are on integers.
    pub(super) fn compute_in_general_registers(&mut self, ops: &[Op], found: Cell) {
        let mut places = Places {
            found: Value::Cell(found),
            last: None,
            cells: FxHashMap::default(),
        };
        for op in ops {
            match *op {
                Op::Compute(value, (kind, operands)) => {
                    self.scalar_operation(kind, operands, &places);
                    let cell = self.cells.scratch(1);
                    x86!(self; mov [context + cell], esi);
                    places.cells.insert(value, cell);
                    places.last = Some(value);
                }
                Op::Propose(ref words) => {
                    for (&word, register) in words.iter().zip([RCX, R9]) {
                        self.fetch(register, word, &places);
                    }
                }
                _ => unreachable!("an update on integers has no other operation"),
            }
        }
    }

    /// Leaves the result in `esi`.
    fn scalar_operation(&mut self, kind: Kind, [a, b, c]: [Value; 3], places: &Places) {
        // The first operand comes last, since it overwrites the last result.
        let operands = [(RSI, a), (RDI, b), (RCX, c)];
        for &(register, value) in operands[..kind.operands().len()].iter().rev() {
            self.fetch(register, value, places);
        }
        match kind {
            Spread => {}
            Add => x86!(self; add esi, edi),
            Subtract => x86!(self; sub esi, edi),
            And | BitAnd => x86!(self; and esi, edi),
            AndNot | BitAndNot => x86!(self; andn esi, esi, edi),
            Or | BitOr => x86!(self; or esi, edi),
            Xor | BitXor => x86!(self; xor esi, edi),
            Select => x86!(self
                ; test esi, esi
                ; mov esi, ecx
                ; cmovnz esi, edi
            ),
            _ => {
                x86!(self; cmp esi, edi);
                match kind {
                    Equal => x86!(self; sete sil),
                    Less => x86!(self; setb sil),
                    LessSigned => x86!(self; setl sil),
                    _ => unreachable!("{kind:?} is not on integers"),
                }
                x86!(self
                    ; movzx esi, sil
                    ; neg esi
                );
            }
        }
    }

    fn fetch(&mut self, register: u8, value: Value, places: &Places) {
        match value {
            _ if Some(value) == places.last => x86!(self; mov Rd(register), esi),
            _ if value == places.found => x86!(self; mov Rd(register), eax),
            Value::Constant(word) => x86!(self; mov Rd(register), word as i32),
            Value::Bit(_) => x86!(self; mov Rd(register), -i32::from(value == TRUE)),
            Value::Cell(cell) => x86!(self; mov Rd(register), [context + rbx * 4 + cell]),
            Value::Computed(_) => x86!(self; mov Rd(register), [context + places.cells[&value]]),
            Value::Word(_) => unreachable!("an update captures what it needs of the frame"),
        }
    }
}
