//! One instruction's arithmetic as a graph of micro-operations. Only what an effect needs is emitted.

use rustc_hash::FxHashMap;

use crate::frame::{Frame, Lanes, Slot};
use crate::ops::{Compute, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Constant(u32),
    Word(Slot),
    Bit(Slot),
    /// An index into the graph's nodes.
    Computed(usize),
}

pub const ZERO: Value = Value::Constant(0);
pub const ONE: Value = Value::Constant(1);
pub const FALSE: Value = Value::Bit(Frame::FALSE);
pub const TRUE: Value = Value::Bit(Frame::TRUE);

type Node = (Kind, [Option<Value>; 3]);

pub struct Graph {
    pub frame: Frame,
    constants: FxHashMap<u32, Slot>,
    /// Temporary words and bits, which all instructions share, and how many this one has taken.
    pools: [(Vec<Slot>, usize); 2],
    nodes: Vec<(Node, Option<Slot>)>,
    known: FxHashMap<Node, usize>,
    emitted: Vec<Compute>,
}

impl Graph {
    pub fn new() -> Graph {
        Graph {
            frame: Frame::new(),
            constants: FxHashMap::default(),
            pools: Default::default(),
            nodes: Vec::new(),
            known: FxHashMap::default(),
            emitted: Vec::new(),
        }
    }

    pub fn start_instruction(&mut self) {
        self.nodes.clear();
        self.known.clear();
        self.pools.iter_mut().for_each(|(_, taken)| *taken = 0);
    }

    /// A slot of its own, which starts as zero.
    pub fn allocate(&mut self, is_bit: bool) -> Slot {
        if is_bit {
            self.frame.bits.push(0);
            self.frame.bits.len() as Slot - 1
        } else {
            self.frame.words.push(Lanes::ZERO);
            self.frame.words.len() as Slot - 1
        }
    }

    pub fn temporary(&mut self, is_bit: bool) -> Slot {
        let pool = usize::from(is_bit);
        if self.pools[pool].1 == self.pools[pool].0.len() {
            let slot = self.allocate(is_bit);
            self.pools[pool].0.push(slot);
        }
        let (slots, taken) = &mut self.pools[pool];
        *taken += 1;
        slots[*taken - 1]
    }

    pub fn unary(&mut self, kind: Kind, a: Value) -> Value {
        self.node((kind, [Some(a), None, None]))
    }

    pub fn binary(&mut self, kind: Kind, a: Value, b: Value) -> Value {
        use Kind::*;
        match (kind, a, b) {
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, _, ZERO) => a,
            (Add | Or | Xor, ZERO, _) => b,
            (Multiply | MultiplyHigh | And, _, ZERO) | (Multiply | MultiplyHigh | And, ZERO, _) => ZERO,
            (ShiftLeft | ShiftRight, ZERO, _) | (ShiftLeft | ShiftRight, _, Value::Constant(32..)) => ZERO,
            (And, _, Value::Constant(u32::MAX)) => a,
            (Less, _, ZERO) | (BitAnd, _, FALSE) | (BitAnd, FALSE, _) => FALSE,
            (Less, ..) if a == b => FALSE,
            (Equal, ..) if a == b => TRUE,
            (BitOr | BitXor, _, FALSE) | (BitAnd, _, TRUE) => a,
            (BitOr | BitXor, FALSE, _) | (BitAnd, TRUE, _) => b,
            _ => self.node((kind, [Some(a), Some(b), None])),
        }
    }

    pub fn ternary(&mut self, kind: Kind, a: Value, b: Value, c: Value) -> Value {
        match (kind, a) {
            (Kind::Select, _) if a == TRUE || b == c => b,
            (Kind::Select, FALSE) => c,
            _ => self.node((kind, [Some(a), Some(b), Some(c)])),
        }
    }

    /// A bit as a word of 0 or 1.
    pub fn widen(&mut self, bit: Value) -> Value {
        self.ternary(Kind::Select, bit, ONE, ZERO)
    }

    /// A word of 0 or 1 as a bit.
    pub fn narrow(&mut self, word: Value) -> Value {
        match word {
            Value::Computed(index)
                if let (Kind::Select, [Some(bit), Some(ONE), Some(ZERO)]) = self.nodes[index].0 =>
            {
                bit
            }
            ZERO => FALSE,
            _ => self.binary(Kind::Equal, word, ONE),
        }
    }

    /// A value that is computed, and so keeps what `value` is now when its register is written.
    pub fn copy(&mut self, value: Value) -> Value {
        let kind = if matches!(value, Value::Bit(_)) { Kind::BitOr } else { Kind::Or };
        self.node((kind, [Some(value), Some(value), None]))
    }

    fn node(&mut self, node: Node) -> Value {
        Value::Computed(*self.known.entry(node).or_insert_with(|| {
            self.nodes.push((node, None));
            self.nodes.len() - 1
        }))
    }

    /// Where the value is once the operations emitted so far have run.
    pub fn slot(&mut self, value: Value) -> Slot {
        // Not recursive: a behaviour with an unrolled loop can be a very long chain.
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let Value::Computed(index) = next else { break };
            let ((kind, operands), slot) = self.nodes[index];
            let is_missing =
                |operand: &Value| matches!(*operand, Value::Computed(at) if self.nodes[at].1.is_none());
            if let Some(missing) = operands.into_iter().flatten().find(is_missing) {
                pending.push(missing);
                continue;
            }
            if slot.is_none() {
                let from = operands.map(|operand| operand.map_or(0, |operand| self.home(operand)));
                let into = self.temporary(kind.gives_bit());
                self.emitted.push(Compute { kind, into, from });
                self.nodes[index].1 = Some(into);
            }
            pending.pop();
        }
        self.home(value)
    }

    fn home(&mut self, value: Value) -> Slot {
        match value {
            Value::Word(slot) | Value::Bit(slot) => slot,
            Value::Computed(index) => self.nodes[index].1.expect("operands are emitted first"),
            Value::Constant(constant) => *self.constants.entry(constant).or_insert_with(|| {
                self.frame.words.push(Lanes::from_fn(|_| constant));
                self.frame.words.len() as Slot - 1
            }),
        }
    }

    pub fn take_emitted(&mut self) -> Vec<Compute> {
        std::mem::take(&mut self.emitted)
    }
}
