//! Unary and binary operators.

use super::evaluator::{Context, Evaluated, Evaluator, fail};
use super::value::Value;
use crate::ast::{Binary, Expr, ExprKind, Unary};
use crate::ir::{BinaryOp, MAX_WIDTH, Term, UnaryOp};
use crate::source::{Problem, Span};

impl<'a> Evaluator<'a, '_> {
    pub fn unary(&mut self, op: Unary, operand: &'a Expr, span: Span) -> Evaluated<Value> {
        Ok(match (op, self.evaluate(operand)?) {
            (Unary::LogicalNot, value) => {
                let condition = self.coerce(value, 1, operand.span)?;
                Value::Bits(self.terms.not(condition))
            }
            (Unary::Negate, Value::Signed(term)) => Value::Signed(self.terms.unary(UnaryOp::Negate, term)),
            (_, value @ (Value::Int(_) | Value::Either(..))) => {
                let from = Value::Int(if op == Unary::Negate { 0 } else { -1 });
                self.combine(Binary::Subtract, from, value, span)?
            }
            (_, value) => {
                let term = self.sized(value, operand.span)?;
                Value::Bits(
                    self.terms.unary(if op == Unary::Negate { UnaryOp::Negate } else { UnaryOp::Not }, term),
                )
            }
        })
    }

    pub fn binary(&mut self, op: Binary, left: &'a Expr, right: &'a Expr, span: Span) -> Evaluated<Value> {
        match op {
            Binary::At => return fail(span, "`@` places a field, and has no value"),
            Binary::Range => return fail(span, "a range belongs in a slice, after `in`, or after `@`"),
            Binary::LogicalAnd | Binary::LogicalOr => {
                return self.logical(op == Binary::LogicalAnd, left, right);
            }
            _ => {}
        }
        let a = self.evaluate(left)?;
        if let Binary::In | Binary::NotIn = op {
            let member = self.membership(&a, right)?;
            return Ok(Value::Bits(if op == Binary::In { member } else { self.terms.not(member) }));
        }
        self.combine_with(op, a, right, span)
    }

    fn combine_with(&mut self, op: Binary, a: Value, right: &'a Expr, span: Span) -> Evaluated<Value> {
        let expected = if let Value::Enum(id, _) = a { Some(id) } else { None };
        let b = self.evaluate_among(expected, right)?;
        self.combine(op, a, b, span)
    }

    /// The right side is not looked at when the left one is known to decide.
    fn logical(&mut self, is_and: bool, left: &'a Expr, right: &'a Expr) -> Evaluated<Value> {
        let a = self.bits(left, 1)?;
        if self.terms.as_constant(a) == Some((!is_and).into()) {
            return Ok(Value::Bits(a));
        }
        let b = self.bits(right, 1)?;
        Ok(Value::Bits(if is_and { self.terms.and(a, b) } else { self.terms.or(a, b) }))
    }

    fn membership(&mut self, value: &Value, set: &'a Expr) -> Evaluated<Term> {
        let mut test = |op, bound: &'a Expr| {
            let holds = self.combine_with(op, value.clone(), bound, bound.span)?;
            self.coerce(holds, 1, bound.span)
        };
        match &set.value {
            ExprKind::List(members) => {
                let tests: Evaluated<Vec<Term>> =
                    members.iter().map(|member| test(Binary::Equal, member)).collect();
                Ok(self.terms.any(tests?))
            }
            ExprKind::Binary(Binary::Range, low, end) => {
                let bounds = [test(Binary::GreaterOrEqual, low)?, test(Binary::Less, end)?];
                Ok(self.terms.all(bounds))
            }
            _ => fail(set.span, "`in` takes a list such as [a, b], or a range such as 1..12"),
        }
    }

    pub fn combine(&mut self, op: Binary, a: Value, b: Value, span: Span) -> Evaluated<Value> {
        use Value::*;
        let is_equality = matches!(op, Binary::Equal | Binary::NotEqual);
        match (a, b) {
            (Int(a), Int(b)) => self.fold(op, a, b, span),
            (Either(condition, x, y), b @ (Int(_) | Either(..))) => {
                let (x, y) = (self.combine(op, *x, b.clone(), span)?, self.combine(op, *y, b, span)?);
                self.merge(condition, x, y, span)
            }
            (a @ Int(_), Either(condition, x, y)) => {
                let (x, y) = (self.combine(op, a.clone(), *x, span)?, self.combine(op, a, *y, span)?);
                self.merge(condition, x, y, span)
            }
            (Enum(id, a), Enum(other, b)) if is_equality && id == other => Ok(self.compare(op, a, b, false)),
            (Register(file, a), Register(other, b)) if is_equality && file == other => {
                Ok(self.compare(op, a, b, false))
            }
            // One rule serves forms whose operands differ in kind: an immediate is simply not RZ.
            (Register(..) | Compound, Register(..) | Int(_) | Bits(_)) | (Bits(_), Register(..))
                if is_equality && self.context == Context::Fields =>
            {
                Ok(Bits(self.terms.boolean(op == Binary::NotEqual)))
            }
            (a, b) if matches!(op, Binary::ShiftLeft | Binary::ShiftRight) => self.shift(op, a, b, span),
            (a, b) if op == Binary::Concat => {
                let (high, low) = (self.sized(a, span)?, self.sized(b, span)?);
                if self.terms.width(high) + self.terms.width(low) > MAX_WIDTH {
                    return fail(span, format!("this is wider than the limit of {MAX_WIDTH} bits"));
                }
                Ok(Bits(self.terms.concat(high, low)))
            }
            (a, b) => self.arithmetic(op, a, b, span),
        }
    }

    fn arithmetic(&mut self, op: Binary, a: Value, b: Value, span: Span) -> Evaluated<Value> {
        use Value::{Bits, Int, Signed};
        let (width, is_signed) = match (&a, &b) {
            (Bits(x), Bits(y)) | (Signed(x), Signed(y)) if self.terms.width(*x) != self.terms.width(*y) => {
                let problem =
                    Problem::new(span, format!("this joins {} and {}", self.describe(&a), self.describe(&b)));
                return Err(problem
                    .help("widen one with zext(x, bits) or sext(x, bits), or cut the other with x[0..bits]")
                    .into());
            }
            (Bits(_), Signed(_)) | (Signed(_), Bits(_)) => {
                return fail(span, "only one side of this is `signed`");
            }
            (Signed(term), _) | (_, Signed(term)) => (self.terms.width(*term), true),
            (Bits(term), _) | (_, Bits(term)) => (self.terms.width(*term), false),
            (Int(_), other) | (other, _) => return self.mismatch("a number", other, span),
        };
        let primitive = match op {
            Binary::Add => Some(BinaryOp::Add),
            Binary::Subtract => Some(BinaryOp::Subtract),
            Binary::Multiply => Some(BinaryOp::Multiply),
            Binary::Divide | Binary::Remainder if is_signed => {
                return fail(span, "division is unsigned; divide the magnitudes");
            }
            Binary::Divide => Some(BinaryOp::Divide),
            Binary::Remainder => Some(BinaryOp::Remainder),
            Binary::And => Some(BinaryOp::And),
            Binary::Or => Some(BinaryOp::Or),
            Binary::Xor => Some(BinaryOp::Xor),
            _ => None,
        };
        if let (Int(number), _) | (_, Int(number)) = (&a, &b)
            && primitive.is_none()
            && !matches!(op, Binary::Equal | Binary::NotEqual)
            && (if is_signed { *number >> (width - 1) > 0 } else { *number < 0 })
        {
            return fail(span, format!("{number} would change its sign in this comparison"));
        }
        let (a, b) = (self.coerce(a, width, span)?, self.coerce(b, width, span)?);
        Ok(match primitive.map(|primitive| self.terms.binary(primitive, a, b)) {
            Some(term) if is_signed => Signed(term),
            Some(term) => Bits(term),
            None => self.compare(op, a, b, is_signed),
        })
    }

    fn compare(&mut self, op: Binary, a: Term, b: Term, is_signed: bool) -> Value {
        let less = if is_signed { BinaryOp::LessSigned } else { BinaryOp::Less };
        let term = match op {
            Binary::Equal | Binary::NotEqual => self.terms.equal(a, b),
            Binary::Less | Binary::GreaterOrEqual => self.terms.binary(less, a, b),
            _ => self.terms.binary(less, b, a),
        };
        let is_inverse = matches!(op, Binary::NotEqual | Binary::GreaterOrEqual | Binary::LessOrEqual);
        Value::Bits(if is_inverse { self.terms.not(term) } else { term })
    }

    fn shift(&mut self, op: Binary, value: Value, count: Value, span: Span) -> Evaluated<Value> {
        let primitive = match (op, &value) {
            (Binary::ShiftLeft, _) => BinaryOp::ShiftLeft,
            (_, Value::Signed(_)) => BinaryOp::ShiftRightSigned,
            _ => BinaryOp::ShiftRight,
        };
        let count = match count {
            Value::Bits(term) => term,
            Value::Int(..0) => return fail(span, "a shift count cannot be negative"),
            other => self.coerce(other, 8, span)?,
        };
        let value = self.sized(value, span)?;
        Ok(Value::Bits(self.terms.binary(primitive, value, count)))
    }

    fn fold(&mut self, op: Binary, a: i128, b: i128, span: Span) -> Evaluated<Value> {
        let count = u32::try_from(b).ok();
        let mut truth = |holds: bool| Ok(Value::Bits(self.terms.boolean(holds)));
        let number = match op {
            Binary::Equal => return truth(a == b),
            Binary::NotEqual => return truth(a != b),
            Binary::Less => return truth(a < b),
            Binary::LessOrEqual => return truth(a <= b),
            Binary::Greater => return truth(a > b),
            Binary::GreaterOrEqual => return truth(a >= b),
            Binary::Add => a.checked_add(b),
            Binary::Subtract => a.checked_sub(b),
            Binary::Multiply => a.checked_mul(b),
            Binary::Divide => a.checked_div(b),
            Binary::Remainder => a.checked_rem(b),
            Binary::And => Some(a & b),
            Binary::Or => Some(a | b),
            Binary::Xor => Some(a ^ b),
            Binary::ShiftLeft => count.and_then(|count| a.checked_mul(2i128.checked_pow(count)?)),
            Binary::ShiftRight => count.and_then(|count| a.checked_shr(count)),
            _ => return self.mismatch("a value with a width", &Value::Int(a), span),
        };
        number
            .map_or_else(|| fail(span, "this overflows, or divides by zero"), |number| Ok(Value::Int(number)))
    }
}
