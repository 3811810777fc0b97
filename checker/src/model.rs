//! Values for the leaves of terms, and what follows from them.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Node, Rounding, Term, Terms};

/// Values for the terms that are not arithmetic. Any that are left out are zero.
#[derive(Clone, Default)]
pub struct Model(pub FxHashMap<Term, u128>);

impl Model {
    pub fn value(&self, leaf: Term) -> u128 {
        self.0.get(&leaf).copied().unwrap_or(0)
    }

    /// The value of every term.
    pub fn evaluate(&self, terms: &Terms) -> Vec<u128> {
        terms.evaluate(|leaf, _| self.value(leaf))
    }

    /// The value of every term, with floats computed and not taken from the model.
    pub fn evaluate_with_floats(&self, terms: &Terms) -> Vec<u128> {
        terms.evaluate(|term, values| match terms.node(term) {
            Node::Float(..) | Node::BlockProduct(..) => float_value(terms, term, values),
            _ => self.value(term),
        })
    }
}

/// The value of a float operation or a block product, from the `values` of the terms before it.
pub fn float_value(terms: &Terms, term: Term, values: &[u128]) -> u128 {
    match terms.node(term) {
        Node::Float(op, format, operands, rounding) => {
            let operands = operands.map(|operand| values[operand.index()]);
            let rounding = Rounding::from_bits(values[rounding.index()]);
            sassure_semantics::float::apply(op, format, operands, rounding)
        }
        Node::BlockProduct(how, operands) => {
            let half_width = terms.width(operands.a[0]);
            let operands = operands.map(|operand| values[operand.index()]);
            sassure_semantics::block_product::apply(how, half_width, operands)
        }
        other => unreachable!("{other:?} is no float operation"),
    }
}
