//! Gives each term of `w` bits an integer value that is congruent to it modulo 2^w.
//!
//! Ring operations keep that with no reduction. Any other operation reduces its operands first.

use std::time::Instant;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, Node, Term, Terms, UnaryOp, sign_extend};

use super::algebra::{Algebra, Atom, Value};
use super::polynomial::{Interval, Polynomial};

/// Chained squarings outgrow any solver.
const MAX_MONOMIALS: usize = 400;

pub struct Translation<'t> {
    pub algebra: Algebra,
    pub values: FxHashMap<Term, Value>,
    terms: &'t Terms,
    /// The first term of each application, so that equal ones are one atom.
    opaque: FxHashMap<Application, Term>,
}

/// An operation that has no polynomial, on operands that do.
#[derive(PartialEq, Eq, Hash)]
struct Application {
    node: Node,
    width: u32,
    /// The width and the unsigned value of each.
    operands: Vec<(u32, Polynomial)>,
}

impl<'t> Translation<'t> {
    /// `None` if a polynomial grows too large, or the deadline passes.
    pub fn new(terms: &'t Terms, root: Term, deadline: Instant) -> Option<Self> {
        let mut translation = Translation {
            algebra: Algebra::default(),
            values: FxHashMap::default(),
            terms,
            opaque: FxHashMap::default(),
        };
        for term in terms.cone([root]) {
            let value = match translation.arithmetic(term) {
                Some(value) => value,
                None => translation.opaque(term, root),
            };
            if value.polynomial.terms().len() > MAX_MONOMIALS || Instant::now() >= deadline {
                return None;
            }
            translation.values.insert(term, value);
        }
        Some(translation)
    }

    /// The term's exact value, without a sign.
    pub fn unsigned(&mut self, term: Term) -> Value {
        let modulus = power(self.terms.width(term));
        self.algebra.modulo(&self.values[&term], &modulus)
    }

    /// The term's exact value, in two's complement.
    fn signed(&mut self, term: Term) -> Value {
        let width = self.terms.width(term);
        let half = Value::constant(power(width - 1));
        let biased = self.values[&term].plus(&half);
        self.algebra.modulo(&biased, &power(width)).minus(&half)
    }

    /// `then` if the one-bit term is set.
    fn select(&mut self, bit: Term, then: &Value, otherwise: &Value) -> Value {
        let test = self.unsigned(bit).minus(&Value::constant(1));
        self.algebra.select(&test, then, otherwise)
    }

    /// `None` if the operation has no polynomial.
    fn arithmetic(&mut self, term: Term) -> Option<Value> {
        let width = self.terms.width(term);
        Some(match self.terms.node(term) {
            // Small negative constants keep ranges small. A large factor or mask is better
            // unsigned.
            Node::Const(bits) if width > 16 && (-0x8000..0).contains(&sign_extend(bits, width)) => {
                Value::constant(sign_extend(bits, width))
            }
            Node::Const(bits) => Value::constant(bits),
            Node::Unary(UnaryOp::Not, a) => {
                Value::constant(power(width) - 1).minus(&self.values[&a])
            }
            Node::Unary(UnaryOp::Negate, a) => Value::constant(0).minus(&self.values[&a]),
            Node::Slice(a, low) => self.algebra.floor(&self.values[&a], &power(low)),
            Node::SignExtend(a) => self.signed(a),
            Node::Select(test, a, b) => {
                let [then, otherwise] = [a, b].map(|arm| self.values[&arm].clone());
                self.select(test, &then, &otherwise)
            }
            Node::Binary(op, a, b) => self.binary(op, a, b)?,
            _ => return None,
        })
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Value> {
        let width = self.terms.width(a);
        let left = &self.values[&a];
        let right = &self.values[&b];
        let zero = Value::constant(0);
        let one = Value::constant(1);
        Some(match op {
            BinaryOp::Add => left.plus(right),
            BinaryOp::Subtract => left.minus(right),
            BinaryOp::Multiply => self.algebra.product(left, right),
            BinaryOp::Concat => {
                let high = left.scaled(&power(self.terms.width(b)));
                high.plus(&self.unsigned(b))
            }
            BinaryOp::Divide => {
                let divisor = self.divisor(b)?;
                let dividend = self.unsigned(a);
                self.algebra.floor(&dividend, &divisor)
            }
            BinaryOp::Remainder => {
                let divisor = self.divisor(b)?;
                let dividend = self.unsigned(a);
                self.algebra.modulo(&dividend, &divisor)
            }
            BinaryOp::Equal => {
                let difference = self.algebra.modulo(&left.minus(right), &power(width));
                self.algebra.select(&zero.minus(&difference), &one, &zero)
            }
            BinaryOp::Less => {
                let margin = self.unsigned(a).minus(&self.unsigned(b));
                self.algebra.select(&margin, &zero, &one)
            }
            BinaryOp::LessSigned => {
                let margin = self.signed(a).minus(&self.signed(b));
                self.algebra.select(&margin, &zero, &one)
            }
            BinaryOp::And if width == 1 => {
                let second = self.unsigned(b);
                self.select(a, &second, &zero)
            }
            BinaryOp::Or if width == 1 => {
                let second = self.unsigned(b);
                self.select(a, &one, &second)
            }
            BinaryOp::Xor if width == 1 => left.plus(right),
            _ => return None,
        })
    }

    /// The term's value, if it is a constant other than zero.
    fn divisor(&self, term: Term) -> Option<BigInt> {
        let divisor = self.terms.as_constant(term)?;
        (divisor != 0).then(|| divisor.into())
    }

    /// An atom for the term. `placeholder` is any term that is the same in every call.
    fn opaque(&mut self, term: Term, placeholder: Term) -> Value {
        let mut node = self.terms.node(term);
        let width = self.terms.width(term);
        let mut operands = Vec::new();
        node.for_each_operand(|operand| {
            operands.push((self.terms.width(operand), self.unsigned(operand).polynomial));
        });
        // Only these are functions of their operands' values. Equal values in this lane say nothing
        // of other lanes, or of the state in which they are read.
        if node.is_pure() {
            node = node.map(|_| placeholder);
        }
        let application = Application {
            node,
            width,
            operands,
        };
        let first = *self.opaque.entry(application).or_insert(term);
        let range = Interval::below(&power(width));
        self.algebra.atom(Atom::Opaque(first), range)
    }
}

fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}
