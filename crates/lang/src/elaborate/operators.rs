//! Unary and binary operators. Numbers with no width are folded exactly, and all else makes terms.

use super::evaluator::{Context, Evaluator};
use super::stop::{Evaluated, fail, fail_with_help};
use super::value::Value;
use crate::ast::{Binary, Expr, ExprKind, Unary};
use crate::ir::{BinaryOp, MAX_WIDTH, Term, UnaryOp};
use crate::source::Span;

/// The type in which an operator works.
#[derive(Clone, Copy)]
struct Integer {
    width: u32,
    is_signed: bool,
}

impl<'a> Evaluator<'a, '_> {
    pub fn unary(&mut self, op: Unary, operand: &'a Expr, span: Span) -> Evaluated<Value> {
        let value = self.evaluate(operand)?;
        let has_no_width = matches!(value, Value::Int(_) | Value::Either(..));
        match op {
            Unary::LogicalNot => {
                let condition = self.coerce(value, 1, operand.span)?;
                Ok(Value::Bits(self.terms.not(condition)))
            }
            Unary::Negate if let Value::Float(mut literal) = value => {
                literal.is_negative = !literal.is_negative;
                Ok(Value::Float(literal))
            }
            Unary::Negate if has_no_width => {
                self.combine(Binary::Subtract, Value::Int(0), value, span)
            }
            Unary::Invert if has_no_width => {
                self.combine(Binary::Subtract, Value::Int(-1), value, span)
            }
            Unary::Negate if let Value::Signed(term) = value => {
                Ok(Value::Signed(self.terms.unary(UnaryOp::Negate, term)))
            }
            Unary::Negate => {
                let term = self.sized(value, operand.span)?;
                Ok(Value::Bits(self.terms.unary(UnaryOp::Negate, term)))
            }
            Unary::Invert => {
                let term = self.sized(value, operand.span)?;
                Ok(Value::Bits(self.terms.not(term)))
            }
        }
    }

    pub fn binary(
        &mut self,
        op: Binary,
        left: &'a Expr,
        right: &'a Expr,
        span: Span,
    ) -> Evaluated<Value> {
        match op {
            Binary::At => fail(span, "`@` places a field, and has no value"),
            Binary::Range => fail(span, "a range belongs in a slice, after `in`, or after `@`"),
            Binary::LogicalAnd => self.logical(BinaryOp::And, left, right),
            Binary::LogicalOr => self.logical(BinaryOp::Or, left, right),
            Binary::In => Ok(Value::Bits(self.membership(left, right)?)),
            Binary::NotIn => {
                let is_member = self.membership(left, right)?;
                Ok(Value::Bits(self.terms.not(is_member)))
            }
            _ => {
                let left = self.evaluate(left)?;
                self.combine_with(op, left, right, span)
            }
        }
    }

    /// Applies an operator that takes the values of both of its sides.
    pub fn combine(&mut self, op: Binary, a: Value, b: Value, span: Span) -> Evaluated<Value> {
        use Value::{Bits, Compound, Either, Enum, Int, Register};
        let is_equality = matches!(op, Binary::Equal | Binary::NotEqual);
        match (a, b) {
            (Int(a), Int(b)) => self.fold(op, a, b, span),
            (Either(condition, x, y), b @ (Int(_) | Either(..))) => {
                let x = self.combine(op, *x, b.clone(), span)?;
                let y = self.combine(op, *y, b, span)?;
                self.merge(condition, x, y, span)
            }
            (a @ Int(_), Either(condition, x, y)) => {
                let x = self.combine(op, a.clone(), *x, span)?;
                let y = self.combine(op, a, *y, span)?;
                self.merge(condition, x, y, span)
            }
            (Enum(id, a), Enum(other, b)) if is_equality && id == other => {
                Ok(self.compare(op, a, b, BinaryOp::Less))
            }
            (Register(file, a), Register(other, b)) if is_equality && file == other => {
                Ok(self.compare(op, a, b, BinaryOp::Less))
            }
            // One rule serves forms whose operands differ in kind: an immediate is simply not RZ.
            (Register(..) | Compound, Register(..) | Int(_) | Bits(_))
            | (Bits(_), Register(..))
                if is_equality && self.context == Context::Fields =>
            {
                Ok(Bits(self.terms.boolean(op == Binary::NotEqual)))
            }
            (a, b) => match op {
                Binary::ShiftLeft | Binary::ShiftRight => self.shift(op, a, b, span),
                Binary::Concat => self.concatenate(a, b, span),
                _ => self.arithmetic(op, a, b, span),
            },
        }
    }

    /// If the left side is an enum, the right side may be the bare name of one of its values.
    fn combine_with(
        &mut self,
        op: Binary,
        left: Value,
        right: &'a Expr,
        span: Span,
    ) -> Evaluated<Value> {
        let right = match left {
            Value::Enum(id, _) => self.evaluate_as_variant(id, right)?,
            _ => self.evaluate(right)?,
        };
        self.combine(op, left, right, span)
    }

    /// `&&` or `||`. The right side is not looked at when the left one is known to decide.
    fn logical(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr) -> Evaluated<Value> {
        let deciding = u128::from(op == BinaryOp::Or);
        let a = self.bits(left, 1)?;
        if self.terms.as_constant(a) == Some(deciding) {
            return Ok(Value::Bits(a));
        }
        let b = self.bits(right, 1)?;
        Ok(Value::Bits(self.terms.binary(op, a, b)))
    }

    fn membership(&mut self, element: &'a Expr, set: &'a Expr) -> Evaluated<Term> {
        let value = self.evaluate(element)?;
        match &set.value {
            ExprKind::List(members) => {
                let mut tests = Vec::new();
                for member in members {
                    tests.push(self.test(Binary::Equal, &value, member)?);
                }
                Ok(self.terms.any(tests))
            }
            ExprKind::Binary(Binary::Range, low, end) => {
                let is_from_low = self.test(Binary::GreaterOrEqual, &value, low)?;
                let is_below_end = self.test(Binary::Less, &value, end)?;
                Ok(self.terms.and(is_from_low, is_below_end))
            }
            _ => fail(
                set.span,
                "`in` takes a list such as [a, b], or a range such as 1..12",
            ),
        }
    }

    fn test(&mut self, op: Binary, value: &Value, other: &'a Expr) -> Evaluated<Term> {
        let holds = self.combine_with(op, value.clone(), other, other.span)?;
        self.coerce(holds, 1, other.span)
    }

    fn concatenate(&mut self, high: Value, low: Value, span: Span) -> Evaluated<Value> {
        let high = self.sized(high, span)?;
        let low = self.sized(low, span)?;
        if self.terms.width(high) + self.terms.width(low) > MAX_WIDTH {
            return fail(
                span,
                format!("this is wider than the limit of {MAX_WIDTH} bits"),
            );
        }
        Ok(Value::Bits(self.terms.concat(high, low)))
    }

    /// The operators whose two sides have one type: arithmetic, bitwise logic and comparisons.
    fn arithmetic(&mut self, op: Binary, a: Value, b: Value, span: Span) -> Evaluated<Value> {
        let common = self.common_type(&a, &b, span)?;
        match op {
            Binary::Divide | Binary::Remainder if common.is_signed => {
                check_sign(&a, common, span)?;
                check_sign(&b, common, span)?;
            }
            Binary::Less | Binary::LessOrEqual | Binary::Greater | Binary::GreaterOrEqual => {
                check_sign(&a, common, span)?;
                check_sign(&b, common, span)?;
            }
            _ => {}
        }
        let a = self.coerce(a, common.width, span)?;
        let b = self.coerce(b, common.width, span)?;
        Ok(match (primitive(op), common.is_signed) {
            (Some(op @ (BinaryOp::Divide | BinaryOp::Remainder)), true) => {
                Value::Signed(self.signed_division(op, a, b))
            }
            (Some(op), true) => Value::Signed(self.terms.binary(op, a, b)),
            (Some(op), false) => Value::Bits(self.terms.binary(op, a, b)),
            (None, true) => self.compare(op, a, b, BinaryOp::LessSigned),
            (None, false) => self.compare(op, a, b, BinaryOp::Less),
        })
    }

    /// SMT-LIB's `bvsdiv` and `bvsrem`, by the magnitudes. A quotient is rounded toward zero, and a
    /// remainder has the sign of the dividend.
    fn signed_division(&mut self, op: BinaryOp, a: Term, b: Term) -> Term {
        let sign_bit = self.terms.width(a) - 1;
        let a_is_negative = self.terms.slice(a, sign_bit, 1);
        let b_is_negative = self.terms.slice(b, sign_bit, 1);
        let dividend = self.negate_if(a_is_negative, a);
        let divisor = self.negate_if(b_is_negative, b);
        let magnitude = self.terms.binary(op, dividend, divisor);
        let is_negative = match op {
            BinaryOp::Divide => self
                .terms
                .binary(BinaryOp::Xor, a_is_negative, b_is_negative),
            _ => a_is_negative,
        };
        self.negate_if(is_negative, magnitude)
    }

    fn negate_if(&mut self, condition: Term, value: Term) -> Term {
        let negated = self.terms.unary(UnaryOp::Negate, value);
        self.terms.select(condition, negated, value)
    }

    fn common_type(&self, a: &Value, b: &Value, span: Span) -> Evaluated<Integer> {
        use Value::{Bits, Int, Signed};
        let width = |term: &Term| self.terms.width(*term);
        match (a, b) {
            (Bits(x), Bits(y)) | (Signed(x), Signed(y)) if width(x) != width(y) => {
                let message = format!("this joins {} and {}", self.describe(a), self.describe(b));
                let help = "widen one with zext(x, bits) or sext(x, bits), \
                            or cut the other with x[0..bits]";
                fail_with_help(span, message, help)
            }
            (Bits(_), Signed(_)) | (Signed(_), Bits(_)) => {
                fail(span, "only one side of this is `signed`")
            }
            (Signed(term), _) | (_, Signed(term)) => Ok(Integer {
                width: width(term),
                is_signed: true,
            }),
            (Bits(term), _) | (_, Bits(term)) => Ok(Integer {
                width: width(term),
                is_signed: false,
            }),
            (Int(_), other) | (other, _) => self.mismatch("a number", other, span),
        }
    }

    /// Writes a comparison in terms of equality, or of the order `less`.
    fn compare(&mut self, op: Binary, a: Term, b: Term, less: BinaryOp) -> Value {
        let term = match op {
            Binary::Equal | Binary::NotEqual => self.terms.equal(a, b),
            Binary::Less | Binary::GreaterOrEqual => self.terms.binary(less, a, b),
            _ => self.terms.binary(less, b, a),
        };
        match op {
            Binary::NotEqual | Binary::GreaterOrEqual | Binary::LessOrEqual => {
                Value::Bits(self.terms.not(term))
            }
            _ => Value::Bits(term),
        }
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

    /// Applies an operator to two numbers that have no width.
    fn fold(&mut self, op: Binary, a: i128, b: i128, span: Span) -> Evaluated<Value> {
        if let Some(holds) = fold_comparison(op, a, b) {
            return Ok(Value::Bits(self.terms.boolean(holds)));
        }
        let count = u32::try_from(b).ok();
        let number = match op {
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
        match number {
            Some(number) => Ok(Value::Int(number)),
            None => fail(span, "this overflows, or divides by zero"),
        }
    }
}

/// The IR's operation for an operator of arithmetic or bitwise logic.
fn primitive(op: Binary) -> Option<BinaryOp> {
    Some(match op {
        Binary::Add => BinaryOp::Add,
        Binary::Subtract => BinaryOp::Subtract,
        Binary::Multiply => BinaryOp::Multiply,
        Binary::Divide => BinaryOp::Divide,
        Binary::Remainder => BinaryOp::Remainder,
        Binary::And => BinaryOp::And,
        Binary::Or => BinaryOp::Or,
        Binary::Xor => BinaryOp::Xor,
        _ => return None,
    })
}

fn fold_comparison(op: Binary, a: i128, b: i128) -> Option<bool> {
    Some(match op {
        Binary::Equal => a == b,
        Binary::NotEqual => a != b,
        Binary::Less => a < b,
        Binary::LessOrEqual => a <= b,
        Binary::Greater => a > b,
        Binary::GreaterOrEqual => a >= b,
        _ => return None,
    })
}

/// Refuses a number that would have the other sign in the type in which it is compared or divided.
fn check_sign(value: &Value, common: Integer, span: Span) -> Evaluated<()> {
    let Value::Int(number) = *value else {
        return Ok(());
    };
    let changes_sign = if common.is_signed {
        number >> (common.width - 1) > 0
    } else {
        number < 0
    };
    if changes_sign {
        return fail(span, format!("{number} would change its sign here"));
    }
    Ok(())
}
