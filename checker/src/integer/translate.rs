//! Gives each term of `w` bits an integer value that is congruent to it modulo 2^w.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, sign_extend};

use super::algebra::{Algebra, Atom, Value};
use super::polynomial::{Interval, Polynomial};

/// Chained squarings outgrow any solver.
const MAX_MONOMIALS: usize = 400;

pub struct Translation<'t> {
    terms: &'t Terms,
    pub algebra: Algebra,
    pub values: FxHashMap<Term, Value>,
    /// The first term of each operation on each list of operands, so that equal ones are one atom.
    opaque: FxHashMap<Application, Term>,
}

/// An operation, its width, and the width and value of each operand.
type Application = (Node, u32, Vec<(u32, Polynomial)>);

fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}

impl<'t> Translation<'t> {
    /// `None` if a polynomial grows too large.
    pub fn new(terms: &'t Terms, root: Term) -> Option<Self> {
        let mut this = Translation {
            terms,
            algebra: Algebra::default(),
            values: FxHashMap::default(),
            opaque: FxHashMap::default(),
        };
        for term in terms.cone([root]) {
            let value = this.ring(term).unwrap_or_else(|| this.opaque(term, root));
            if value.polynomial.terms().len() > MAX_MONOMIALS {
                return None;
            }
            this.values.insert(term, value);
        }
        Some(this)
    }

    pub fn unsigned(&mut self, term: Term) -> Value {
        self.algebra.modulo(&self.values[&term], &power(self.terms.width(term)))
    }

    fn signed(&mut self, term: Term) -> Value {
        let (width, half) = (self.terms.width(term), Value::constant(power(self.terms.width(term) - 1)));
        self.algebra.modulo(&self.values[&term].plus(&half), &power(width)).minus(&half)
    }

    /// `then` if the one-bit term is set.
    fn select(&mut self, bit: Term, then: &Value, otherwise: &Value) -> Value {
        let test = self.unsigned(bit).minus(&Value::constant(1));
        self.algebra.select(&test, then, otherwise)
    }

    fn ring(&mut self, term: Term) -> Option<Value> {
        let (terms, width) = (self.terms, self.terms.width(term));
        let of = |this: &Self, operand: Term| this.values[&operand].clone();
        let (zero, one) = (Value::constant(0), Value::constant(1));
        Some(match terms.node(term) {
            // Small negative constants keep ranges small; a large factor or mask is better left unsigned.
            Node::Const(value) if width > 16 && (-0x8000..0).contains(&sign_extend(value, width)) => {
                Value::constant(sign_extend(value, width))
            }
            Node::Const(value) => Value::constant(value),
            Node::Unary(UnaryOp::Not, a) => Value::constant(power(width) - 1).minus(&of(self, a)),
            Node::Unary(UnaryOp::Negate, a) => zero.minus(&of(self, a)),
            Node::Slice(a, low) => self.algebra.floor(&self.values[&a], &power(low)),
            Node::SignExtend(a) => self.signed(a),
            Node::Select(test, a, b) => self.select(test, &of(self, a), &of(self, b)),
            Node::Binary(op, a, b) => match op {
                BinaryOp::Add => of(self, a).plus(&of(self, b)),
                BinaryOp::Subtract => of(self, a).minus(&of(self, b)),
                BinaryOp::Multiply => self.algebra.product(&self.values[&a], &self.values[&b]),
                BinaryOp::Concat => of(self, a).scaled(&power(terms.width(b))).plus(&self.unsigned(b)),
                BinaryOp::Divide | BinaryOp::Remainder => {
                    let divisor = terms.as_constant(b).filter(|&divisor| divisor != 0)?.into();
                    let dividend = self.unsigned(a);
                    let divide = if op == BinaryOp::Divide { Algebra::floor } else { Algebra::modulo };
                    divide(&mut self.algebra, &dividend, &divisor)
                }
                BinaryOp::Equal => {
                    let difference =
                        self.algebra.modulo(&of(self, a).minus(&of(self, b)), &power(terms.width(a)));
                    self.algebra.select(&zero.minus(&difference), &one, &zero)
                }
                BinaryOp::Less | BinaryOp::LessSigned => {
                    let exact = if op == BinaryOp::Less { Self::unsigned } else { Self::signed };
                    let margin = exact(self, a).minus(&exact(self, b));
                    self.algebra.select(&margin, &zero, &one)
                }
                BinaryOp::And | BinaryOp::Or if width == 1 => {
                    let second = self.unsigned(b);
                    if op == BinaryOp::And {
                        self.select(a, &second, &zero)
                    } else {
                        self.select(a, &one, &second)
                    }
                }
                BinaryOp::Xor if width == 1 => of(self, a).plus(&of(self, b)),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn opaque(&mut self, term: Term, any: Term) -> Value {
        let (node, width, mut operands) = (self.terms.node(term), self.terms.width(term), Vec::new());
        node.for_each_operand(|operand| {
            operands.push((self.terms.width(operand), self.unsigned(operand).polynomial))
        });
        // Equal values in this lane say nothing of other lanes, or of the state in which they are read.
        let is_function = node.is_arithmetic() || matches!(node, Node::Float(..));
        let key = (if is_function { node.map(|_| any) } else { node }, width, operands);
        let first = *self.opaque.entry(key).or_insert(term);
        self.algebra.atom(Atom::Opaque(first), Interval::below(&power(width)))
    }
}
