//! Rebuilds any bitwise expression of up to three values in its fewest operations, by cut-based
//! rewriting with truth tables.

use super::builder::Graph;
use super::truth_table::{Function, Gate, LEAF_TABLES, Leaves, RECIPES, Recipe};
use super::value::{FALSE, ONES, TRUE, Value, ZERO};
use crate::frame::Sort;
use crate::ops::Kind;

impl Graph {
    /// Gives the result of a bitwise operation on two words or two bits.
    pub(super) fn bitwise(&mut self, kind: Kind, a: Value, b: Value) -> Value {
        let gate = gate_of(kind);
        // Look into both operands if the leaves fit, and else into one, or into neither.
        let function = Function::joined(gate, self.function(a), self.function(b))
            .or_else(|| Function::joined(gate, self.function(a), Function::leaf(b)))
            .or_else(|| Function::joined(gate, Function::leaf(a), self.function(b)))
            .or_else(|| Function::joined(gate, Function::leaf(a), Function::leaf(b)))
            .expect("two leaves always fit");
        let built = self.build(kind.result(), function.leaves, function.table);
        if let Value::Computed(index) = built
            && !function.leaves.contains(&Some(built))
        {
            self.functions[index as usize].get_or_insert(function);
        }
        built
    }

    /// The value as a bitwise function of a few others, or else of itself.
    pub fn function(&self, value: Value) -> Function {
        if let Value::Computed(index) = value
            && let Some(function) = self.functions[index as usize]
        {
            return function;
        }
        Function::leaf(value)
    }

    fn build(&mut self, sort: Sort, leaves: Leaves, table: u8) -> Value {
        let none = if sort == Sort::Bit { FALSE } else { ZERO };
        match table {
            0 => return none,
            0xff if sort == Sort::Bit => return TRUE,
            0xff => return ONES,
            _ => {}
        }
        if let Some(place) = LEAF_TABLES.iter().position(|&leaf| leaf == table) {
            return leaves[place].unwrap_or(none);
        }

        let Recipe { gate, a, b } = RECIPES[usize::from(table)];
        let mut a = self.build(sort, leaves, a);
        let mut b = self.build(sort, leaves, b);
        // The other rules look for a constant only on the right.
        if gate != Gate::AndNot && matches!(a, Value::Constant(_) | TRUE) {
            std::mem::swap(&mut a, &mut b);
        }
        match (a, b) {
            (Value::Constant(x), Value::Constant(y)) => Value::Constant(gate.apply(x, y)),
            _ => self.verbatim((kind_of(gate, sort), [a, b, ZERO])),
        }
    }
}

fn gate_of(kind: Kind) -> Gate {
    match kind {
        Kind::And | Kind::BitAnd => Gate::And,
        Kind::AndNot | Kind::BitAndNot => Gate::AndNot,
        Kind::Or | Kind::BitOr => Gate::Or,
        Kind::Xor | Kind::BitXor => Gate::Xor,
        _ => unreachable!("{kind:?} is not bitwise"),
    }
}

fn kind_of(gate: Gate, sort: Sort) -> Kind {
    match (sort, gate) {
        (Sort::Word, Gate::And) => Kind::And,
        (Sort::Word, Gate::AndNot) => Kind::AndNot,
        (Sort::Word, Gate::Or) => Kind::Or,
        (Sort::Word, Gate::Xor) => Kind::Xor,
        (Sort::Bit, Gate::And) => Kind::BitAnd,
        (Sort::Bit, Gate::AndNot) => Kind::BitAndNot,
        (Sort::Bit, Gate::Or) => Kind::BitOr,
        (Sort::Bit, Gate::Xor) => Kind::BitXor,
    }
}
