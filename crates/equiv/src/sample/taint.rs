//! Bit-precise taint tracking. A tainted bit is one that the hardware, or a compiler within its
//! rights, could give otherwise, so a difference in it refutes nothing.

use std::rc::Rc;

use sassure_lang::ir::{BinaryOp, FloatFormat, Looseness, Node, Term, mask};

use crate::terms::values::is_nan;
use crate::terms::world::World;

/// A number for each slot. A sample has one slot, or one for each of its lanes if terms cross them.
pub type Row = Rc<[u128]>;

/// An operand of a term, in every slot.
pub struct Operand {
    pub values: Row,
    /// `None` if no slot has any taint.
    pub taints: Option<Row>,
}

impl Operand {
    fn taint(&self, slot: usize) -> u128 {
        self.taints.as_ref().map_or(0, |row| row[slot])
    }

    /// True if it is a NaN whatever its tainted bits are.
    fn is_some_nan(&self, format: FloatFormat, slot: usize) -> bool {
        is_nan(format, self.values[slot]) && self.taint(slot) & u128::from(format.infinity()) == 0
    }
}

/// The taint that a term gets from its operands in one slot, where a sample has `lanes` slots.
pub fn propagate(
    world: &World,
    term: Term,
    operands: &[Operand],
    lanes: usize,
    slot: usize,
) -> u128 {
    let value = |nth: usize| operands[nth].values[slot];
    let taint = |nth: usize| operands[nth].taint(slot);
    let all_if = |is_tainted: bool| if is_tainted { u128::MAX } else { 0 };
    let first_lane = slot - slot % lanes;
    let bits = match world.node(term) {
        Node::Loose(Looseness::AnyNan(format), _) if is_nan(format, value(0)) => {
            taint(0) | !u128::from(format.infinity())
        }
        Node::Loose(..) => taint(0),
        Node::Select(..) if taint(0) != 0 => taint(1) | taint(2) | (value(1) ^ value(2)),
        Node::Select(..) if value(0) != 0 => taint(1),
        Node::Select(..) => taint(2),
        Node::Slice(_, low) => taint(0) >> low,
        Node::Binary(BinaryOp::Concat, _, low) => taint(0) << world.width(low) | taint(1),
        Node::Binary(BinaryOp::And, ..) => {
            (taint(0) & (taint(1) | value(1))) | (taint(1) & value(0))
        }
        Node::Binary(BinaryOp::Or, ..) => {
            (taint(0) & (taint(1) | !value(1))) | (taint(1) & !value(0))
        }
        Node::Binary(BinaryOp::Xor, ..) => taint(0) | taint(1),
        Node::Gather(..) if taint(1) == 0 => {
            operands[0].taint(first_lane + value(1) as usize % lanes)
        }
        Node::Ballot(_) => (first_lane..first_lane + lanes)
            .rfold(0, |bits, other| bits << 1 | operands[0].taint(other)),
        // No float operation tells one NaN from another.
        Node::Float(op, format, ..) if op.operand_width(format) == format.width() => {
            let matters = |one: &Operand| one.taint(slot) != 0 && !one.is_some_nan(format, slot);
            all_if(operands[..op.arity()].iter().any(matters))
        }
        _ => all_if(operands.iter().any(|one| one.taint(slot) != 0)),
    };
    bits & mask(world.width(term))
}
