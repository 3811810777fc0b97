//! Arithmetic as a graph of micro-operations, with equal nodes shared and known results folded.

use rustc_hash::FxHashMap;

use super::logic::Function;
use crate::frame::{Frame, Slot};
use crate::interpret::portable;
use crate::ops::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Constant(u32),
    Word(Slot),
    Bit(Slot),
    /// Eight lanes that generated code has put aside, at this offset of its context.
    Cell(i32),
    /// An index into the graph's nodes.
    Computed(u32),
}

pub const ZERO: Value = Value::Constant(0);
pub const ONE: Value = Value::Constant(1);
pub const ONES: Value = Value::Constant(u32::MAX);
pub const FALSE: Value = Value::Bit(Frame::FALSE);
pub const TRUE: Value = Value::Bit(Frame::TRUE);

/// Operands that the kind does not take are zero.
pub type Node = (Kind, [Value; 3]);

/// A node's operands come before it.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// By node, the bits that may be set.
    possible: Vec<u32>,
    /// By node, if it is a bitwise function of a few others.
    pub(super) functions: Vec<Option<Function>>,
    known: FxHashMap<Node, u32>,
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.possible.clear();
        self.functions.clear();
        self.known.clear();
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, value: Value) -> Option<Node> {
        if let Value::Computed(index) = value { Some(self.nodes[index as usize]) } else { None }
    }

    pub fn unary(&mut self, kind: Kind, a: Value) -> Value {
        self.add(kind, [a, ZERO, ZERO])
    }

    pub fn binary(&mut self, kind: Kind, a: Value, b: Value) -> Value {
        self.add(kind, [a, b, ZERO])
    }

    pub fn with(&mut self, kind: Kind, a: Value, constant: u32) -> Value {
        self.binary(kind, a, Value::Constant(constant))
    }

    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        self.add(Kind::Select, [test, a, b])
    }

    pub fn select_bit(&mut self, test: Value, a: Value, b: Value) -> Value {
        let (set, clear) = (self.binary(Kind::BitAnd, test, a), self.binary(Kind::BitAndNot, test, b));
        self.binary(Kind::BitOr, set, clear)
    }

    /// What the bit is the inverse of, if it is plainly that.
    pub fn inverse_of(&self, bit: Value) -> Option<Value> {
        if let Some((Kind::BitXor, [inner, TRUE, _])) = self.node(bit) { Some(inner) } else { None }
    }

    /// A bit as a word of 0 or 1.
    pub fn widen(&mut self, bit: Value) -> Value {
        self.select(bit, ONE, ZERO)
    }

    /// A word of 0 or 1 as a bit.
    pub fn narrow(&mut self, word: Value) -> Value {
        self.binary(Kind::Equal, word, ONE)
    }

    pub fn add(&mut self, kind: Kind, mut operands: [Value; 3]) -> Value {
        use Kind::*;
        let commutes =
            matches!(kind, Add | Multiply | MultiplyHigh | MultiplyHighSigned | And | Or | Xor | Equal);
        if commutes && matches!(operands[0], Value::Constant(_)) {
            operands.swap(0, 1);
        }
        self.simplified(kind, operands).unwrap_or_else(|| self.verbatim((kind, operands)))
    }

    pub fn verbatim(&mut self, node: Node) -> Value {
        let next = self.nodes.len() as u32;
        let index = *self.known.entry(node).or_insert(next);
        if index == next {
            self.possible.push(self.possible_in(node));
            self.nodes.push(node);
            self.functions.push(None);
        }
        Value::Computed(index)
    }

    fn possible(&self, value: Value) -> u32 {
        match value {
            Value::Constant(constant) => constant,
            Value::Computed(index) => self.possible[index as usize],
            _ => u32::MAX,
        }
    }

    fn possible_in(&self, (kind, operands): Node) -> u32 {
        let [a, b, c] = operands.map(|operand| self.possible(operand));
        let up_to = |most: Option<u32>| u32::MAX.unbounded_shr(most.unwrap_or(u32::MAX).leading_zeros());
        match (kind, operands[1]) {
            (Kind::And, _) => a & b,
            (Kind::AndNot, _) => b,
            (Kind::Or | Kind::Xor, _) => a | b,
            (Kind::Select, _) => b | c,
            (Kind::Add, _) => up_to(a.checked_add(b)),
            (Kind::Multiply, _) => up_to(a.checked_mul(b)),
            (Kind::ShiftLeft, Value::Constant(places)) => a.unbounded_shl(places),
            (Kind::ShiftRight, Value::Constant(places)) => a.unbounded_shr(places),
            (Kind::ShiftRight, _) => up_to(Some(a)),
            (Kind::Gather, _) => a,
            _ => u32::MAX,
        }
    }

    fn simplified(&mut self, kind: Kind, operands @ [a, b, c]: [Value; 3]) -> Option<Value> {
        use Kind::*;
        use Value::Constant;
        if let (Constant(x), Constant(y)) = (a, b)
            && let Some(result) = portable::on_integers(kind, x, y)
        {
            return Some(if kind.gives_bit() { [FALSE, TRUE][result as usize] } else { Constant(result) });
        }
        let (may_a, may_b) = (self.possible(a), self.possible(b));
        Some(match (kind, a, b) {
            (Select, ..) => return self.simplified_select(a, b, c),
            (Single(..) | Double(..) | SingleEqual | SingleLess | PairFirst | PairLast, ..) => {
                return self.simplified_float(kind, operands);
            }
            (Add | Subtract | ShiftLeft | ShiftRight | ShiftRightSigned, _, ZERO) | (Multiply, _, ONE) => a,
            (Gather, Constant(_), _) => a,
            (Spread | Broadcast, FALSE, _) | (Multiply | MultiplyHighSigned, _, ZERO) => ZERO,
            (Spread | Broadcast, TRUE, _) => ONES,
            (MultiplyHigh, ..) if may_a.checked_mul(may_b).is_some() => ZERO,
            (ShiftLeft | ShiftRight | And, ..) if self.possible_in((kind, operands)) == 0 => ZERO,
            (And, _, Constant(kept)) if may_a & !kept == 0 => a,
            (ShiftRightSigned, ..) if may_a >> 31 == 0 => self.binary(ShiftRight, a, b),
            (Multiply | MultiplyHigh | MultiplyHighSigned, _, Constant(factor @ 1..0x8000_0000))
                if factor.is_power_of_two() =>
            {
                match kind {
                    Multiply => self.with(ShiftLeft, a, factor.ilog2()),
                    MultiplyHigh => self.with(ShiftRight, a, 32 - factor.ilog2()),
                    _ => self.with(ShiftRightSigned, a, 32 - factor.ilog2()),
                }
            }
            (Add | Subtract, ..) => return self.simplified_sum(kind, a, b),
            (Equal | Less | LessSigned, ..) => return self.simplified_test(kind, a, b),
            (And | AndNot | Or | Xor | BitAnd | BitAndNot | BitOr | BitXor, ..) => self.bitwise(kind, a, b),
            _ => return None,
        })
    }

    fn simplified_sum(&mut self, kind: Kind, a: Value, b: Value) -> Option<Value> {
        use Kind::*;
        Some(match (kind, self.node(a), b, self.node(b)) {
            (Subtract, _, Value::Constant(constant), _) => self.with(Add, a, constant.wrapping_neg()),
            (Add, Some((Add, [x, Value::Constant(first), _])), Value::Constant(second), _) => {
                self.with(Add, x, first.wrapping_add(second))
            }
            // A true bit is all ones, or minus one.
            (_, _, _, Some((Select, [bit, ONE, ZERO]))) => {
                let spread = self.unary(Spread, bit);
                self.binary(if kind == Add { Subtract } else { Add }, a, spread)
            }
            (Add, _, _, Some((Subtract, [ZERO, negated, _]))) => self.binary(Subtract, a, negated),
            (Add, Some((Xor, [negated, ONES, _])), ONE, _) => self.binary(Subtract, ZERO, negated),
            _ => return None,
        })
    }

    fn simplified_test(&mut self, kind: Kind, a: Value, b: Value) -> Option<Value> {
        use Kind::*;
        use Value::Constant;
        Some(match (kind, self.node(a), b) {
            _ if a == b => [FALSE, TRUE][usize::from(kind == Equal)],
            (Less, _, ZERO) => FALSE,
            (Less, _, Constant(bound)) if self.possible(a) < bound => TRUE,
            (Less, _, ONE) => self.binary(Equal, a, ZERO),
            (Equal, _, Constant(wanted)) if wanted & !self.possible(a) != 0 => FALSE,
            (_, Some((Select, [test, x @ Constant(_), y @ Constant(_)])), Constant(_)) => {
                let (x, y) = (self.binary(kind, x, b), self.binary(kind, y, b));
                self.select_bit(test, x, y)
            }
            (Less, ..) if (self.possible(a) | self.possible(b)) >> 31 == 0 => self.binary(LessSigned, a, b),
            _ => return None,
        })
    }

    fn simplified_select(&mut self, test: Value, a: Value, b: Value) -> Option<Value> {
        Some(match (test, self.node(a), self.node(b)) {
            _ if test == TRUE || a == b => a,
            (FALSE, ..) => b,
            // A plain bit as a word is worth keeping in sight, whatever the bit.
            _ if [a, b] == [ONE, ZERO] => return None,
            _ if let Some(inverse) = self.inverse_of(test) => self.select(inverse, b, a),
            (_, Some((Kind::Select, [inner, a, _])), _) if inner == test => self.select(test, a, b),
            (_, _, Some((Kind::Select, [inner, _, b]))) if inner == test => self.select(test, a, b),
            _ => return None,
        })
    }
}
