//! The floating-point primitives.

use super::evaluator::{Evaluated, Evaluator, fail};
use super::value::Value;
use crate::ast::Expr;
use crate::ir::{FloatFormat, FloatOp, Integer, Node, Term};
use crate::source::Span;

impl<'a> Evaluator<'a, '_> {
    /// `None` if the name is not that of a float primitive. The number of arguments has been checked.
    pub fn float_call(&mut self, name: &str, arguments: &'a [Expr]) -> Evaluated<Option<Term>> {
        Ok(Some(match (name, arguments) {
            ("fconvert", [from, to, value, rounding]) => {
                let (from, op) = (self.format(from)?, FloatOp::ConvertTo(self.format(to)?));
                let (value, rounding) = (self.bits(value, from.width())?, self.bits(rounding, 2)?);
                self.float(op, from, &[value], rounding)
            }
            ("to_integer", [format, value, bits, is_signed, rounding]) => {
                let (format, bits) = (self.format(format)?, integer_bits(self.number(bits)?, bits.span)?);
                let value = self.bits(value, format.width())?;
                let op = |is_signed| FloatOp::ToInteger(Integer { bits, is_signed });
                self.conversion(op, format, value, is_signed, rounding)?
            }
            ("to_float", [format, integer, is_signed, rounding]) => {
                let (format, value) = (self.format(format)?, self.sized_at(integer)?);
                let bits = integer_bits(self.terms.width(value).into(), integer.span)?;
                let op = |is_signed| FloatOp::FromInteger(Integer { bits, is_signed });
                self.conversion(op, format, value, is_signed, rounding)?
            }
            (_, [format, rest @ ..])
                if let Some(op) = FloatOp::PLAIN.into_iter().find(|op| op.name() == name) =>
            {
                let format = self.format(format)?;
                let operands = rest[..op.arity()].iter().map(|operand| self.bits(operand, format.width()));
                let operands: Vec<Term> = operands.collect::<Evaluated<_>>()?;
                let rounding = match rest.get(op.arity()) {
                    Some(rounding) => self.bits(rounding, 2)?,
                    None => self.terms.constant(0, 2),
                };
                self.float(op, format, &operands, rounding)
            }
            _ => return Ok(None),
        }))
    }

    fn conversion(
        &mut self,
        op: impl Fn(bool) -> FloatOp,
        format: FloatFormat,
        value: Term,
        is_signed: &'a Expr,
        rounding: &'a Expr,
    ) -> Evaluated<Term> {
        let (is_signed, rounding) = (self.bits(is_signed, 1)?, self.bits(rounding, 2)?);
        let [signed, unsigned] = [true, false].map(|sign| self.float(op(sign), format, &[value], rounding));
        Ok(self.terms.select(is_signed, signed, unsigned))
    }

    fn float(&mut self, op: FloatOp, format: FloatFormat, given: &[Term], rounding: Term) -> Term {
        let mut operands = [self.terms.constant(0, op.operand_width(format)); 3];
        operands[..given.len()].copy_from_slice(given);
        self.terms.add(Node::Float(op, format, operands, rounding), op.result_width(format))
    }

    pub fn format(&mut self, expr: &'a Expr) -> Evaluated<FloatFormat> {
        match self.settled(expr)? {
            Value::Format(format) => Ok(format),
            other => self.mismatch("`f16`, `bf16`, `f32` or `f64`", &other, expr.span),
        }
    }
}

fn integer_bits(bits: i128, span: Span) -> Evaluated<u8> {
    match bits {
        2..=64 => Ok(bits as u8),
        _ => fail(span, format!("a float converts to and from integers of 2 to 64 bits, not {bits}")),
    }
}
