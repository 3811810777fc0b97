//! Floating-point operations in terms of the host's singles and doubles.

use sassure_lang::ir::FloatFormat::{Bf16, F16, F32, F64};
use sassure_lang::ir::Rounding::{Down, Nearest, TowardZero, Up};
use sassure_lang::ir::{FloatFormat, FloatOp, Integer, Rounding};

use super::graph::{Graph, ONE, ONES, Value, ZERO};
use crate::ops::{Float, Kind};

const SIGN: u32 = 1 << 31;

/// A float's words, lowest first. The second is zero but for a double.
pub type Words = [Value; 2];

impl Graph {
    /// `None` if the vector unit cannot do it. A comparison's bit is the first word.
    pub fn float(
        &mut self,
        op: FloatOp,
        format: FloatFormat,
        operands: [Words; 3],
        rounding: Rounding,
    ) -> Option<Words> {
        let is_small = format.width() == 16;
        let plain = match op {
            FloatOp::Add => Float::Add,
            FloatOp::Multiply => Float::Multiply,
            FloatOp::MultiplyAdd => Float::MultiplyAdd,
            FloatOp::Divide if !is_small => Float::Divide,
            FloatOp::SquareRoot if !is_small => Float::SquareRoot,
            FloatOp::Round => Float::Round,
            FloatOp::ConvertTo(target) => return self.convert(format, target, operands[0], rounding),
            FloatOp::Less | FloatOp::Equal | FloatOp::ToInteger(_) if is_small => {
                let singles = operands.map(|[word, _]| [self.single_from(format, word), ZERO]);
                return self.float(op, F32, singles, rounding);
            }
            FloatOp::Less => return Some([self.test(Float::Less, format, operands[0], operands[1]), ZERO]),
            FloatOp::Equal => return Some([self.test(Float::Equal, format, operands[0], operands[1]), ZERO]),
            FloatOp::ToInteger(integer) if integer.bits <= 32 => {
                return Some([self.integer_from(format, operands[0], integer, rounding), ZERO]);
            }
            FloatOp::FromInteger(integer) if integer.bits <= 32 && !is_small => {
                return Some(self.float_from(format, operands[0][0], integer, rounding));
            }
            _ => return None,
        };
        if !is_small {
            let raw = self.native(plain, format, &operands[..op.arity()], rounding);
            return Some(self.native(Float::Canonical, format, &[raw], Nearest));
        }
        let singles = operands.map(|[word, _]| self.single_from(format, word));
        // Rounding twice does no harm in one direction, nor to nearest where a single has bits to spare.
        let single = match (plain, format, rounding) {
            (Float::MultiplyAdd, _, Nearest) | (Float::Multiply, Bf16, Nearest) => {
                self.rounded_to_odd(plain, singles)
            }
            _ => self.native(plain, F32, &singles.map(|word| [word, ZERO])[..op.arity()], rounding)[0],
        };
        Some([self.small_from(format, single, rounding), ZERO])
    }

    /// The quotient of two words, or all ones if the second is zero. A double holds it with bits to spare.
    pub fn quotient(&mut self, a: Value, b: Value) -> Value {
        let word = Integer { bits: 32, is_signed: false };
        let operands = [a, b].map(|operand| self.float_from(F64, operand, word, Nearest));
        let ratio = self.native(Float::Divide, F64, &operands, Nearest);
        let (whole, is_zero) =
            (self.integer_from(F64, ratio, word, TowardZero), self.binary(Kind::Equal, b, ZERO));
        self.select(is_zero, ONES, whole)
    }

    fn native(&mut self, op: Float, format: FloatFormat, operands: &[Words], rounding: Rounding) -> Words {
        let nth = |index: usize| operands.get(index).copied();
        if format == F32 {
            return [
                self.add(
                    Kind::Single(op, rounding),
                    [0, 1, 2].map(|at| nth(at).map_or(ZERO, |words| words[0])),
                ),
                ZERO,
            ];
        }
        let [first, last] = [Kind::PairFirst, Kind::PairLast].map(|pair| {
            let pairs = [0, 1, 2].map(|at| nth(at).map_or(ZERO, |[low, high]| self.binary(pair, low, high)));
            self.add(Kind::Double(op, rounding), pairs)
        });
        [Kind::Lows, Kind::Highs].map(|part| self.binary(part, first, last))
    }

    fn test(&mut self, op: Float, format: FloatFormat, a: Words, b: Words) -> Value {
        if format == F32 {
            return self.binary(
                if op == Float::Less { Kind::SingleLess } else { Kind::SingleEqual },
                a[0],
                b[0],
            );
        }
        let [outcome, _] = self.native(op, F64, &[a, b], Nearest);
        self.binary(Kind::Equal, outcome, ONES)
    }

    fn convert(&mut self, from: FloatFormat, to: FloatFormat, x: Words, rounding: Rounding) -> Option<Words> {
        let raw = match (from, to) {
            (F16 | Bf16, _) => {
                let single = self.single_from(from, x[0]);
                return self.convert(F32, to, [single, ZERO], rounding);
            }
            (F32, F16 | Bf16) => return Some([self.small_from(to, x[0], rounding), ZERO]),
            (F64, F16 | Bf16) => return None,
            (F32, F64) => self.native(Float::Widen, F64, &[x], Nearest),
            (F64, F32) => self.native(Float::Narrow, F64, &[x], rounding),
            _ => x,
        };
        Some(self.native(Float::Canonical, to, &[raw], Nearest))
    }

    fn single_from(&mut self, format: FloatFormat, x: Value) -> Value {
        if format == F16 {
            self.unary(Kind::Single(Float::Widen, Nearest), x)
        } else {
            self.with(Kind::ShiftLeft, x, 16)
        }
    }

    fn small_from(&mut self, format: FloatFormat, x: Value, rounding: Rounding) -> Value {
        let x = self.loosened(x, 0);
        let narrow = if format == F16 {
            self.unary(Kind::Single(Float::Narrow, rounding), x)
        } else {
            let (is_negative, kept) =
                (self.binary(Kind::LessSigned, x, ZERO), self.with(Kind::ShiftRight, x, 16));
            let last = self.binary(Kind::And, kept, ONE);
            let bias = match rounding {
                Nearest => self.with(Kind::Add, last, 0x7fff),
                Down => self.select(is_negative, Value::Constant(0xffff), ZERO),
                Up => self.select(is_negative, ZERO, Value::Constant(0xffff)),
                TowardZero => ZERO,
            };
            let biased = self.binary(Kind::Add, x, bias);
            self.with(Kind::ShiftRight, biased, 16)
        };
        let is_number = self.binary(Kind::SingleEqual, x, x);
        self.select(is_number, narrow, Value::Constant(format.canonical_nan() as u32))
    }

    /// Of the two singles round an inexact result, the odd one: rounding that again is as good as rounding once.
    fn rounded_to_odd(&mut self, op: Float, [a, b, c]: [Value; 3]) -> Value {
        let [minus_a, minus_c] = [a, c].map(|operand| self.with(Kind::Xor, operand, SIGN));
        let [down, minus_up] = [[a, b, c], [minus_a, b, minus_c]].map(|[a, b, c]| {
            self.add(Kind::Single(op, Down), [a, b, if op == Float::Multiply { ZERO } else { c }])
        });
        let (up, last) = (self.with(Kind::Xor, minus_up, SIGN), self.binary(Kind::And, down, ONE));
        let is_odd = self.narrow(last);
        self.select(is_odd, down, up)
    }

    fn integer_from(&mut self, format: FloatFormat, x: Words, integer: Integer, rounding: Rounding) -> Value {
        let whole =
            if rounding == TowardZero { x } else { self.native(Float::Round, format, &[x], rounding) };
        let (ones, end) =
            (u32::MAX >> (32 - integer.bits), 1u64 << (integer.bits - u8::from(integer.is_signed)));
        let mut result = self.native(Float::Truncate, format, &[whole], Nearest)[0];
        if end > SIGN.into() {
            let is_small = self.test(Float::Less, format, whole, constant(format, SIGN.into()));
            let excess =
                self.native(Float::Add, format, &[whole, constant(format, -f64::from(SIGN))], Nearest);
            let [excess, _] = self.native(Float::Truncate, format, &[excess], Nearest);
            let large = self.with(Kind::Xor, excess, SIGN);
            result = self.select(is_small, result, large);
        }
        let least = if integer.is_signed { -(end as f64) } else { 0.0 };
        let is_below_end = self.test(Float::Less, format, whole, constant(format, end as f64));
        let is_above_least = self.test(Float::Less, format, constant(format, least), whole);
        // Only a NaN is neither.
        let least = self.select(is_below_end, Value::Constant(least as i32 as u32), ZERO);
        result = self.select(is_below_end, result, Value::Constant((end - 1) as u32));
        result = self.select(is_above_least, result, least);
        self.with(Kind::And, result, ones)
    }

    fn float_from(&mut self, format: FloatFormat, x: Value, integer: Integer, rounding: Rounding) -> Words {
        if integer.is_signed || integer.bits < 32 {
            let word = if integer.is_signed { self.sign_extend(&[x], integer.bits.into(), 32)[0] } else { x };
            return self.native(Float::FromInteger, format, &[[word, ZERO]], rounding);
        }
        let halves = [self.with(Kind::ShiftRight, x, 16), self.with(Kind::And, x, 0xffff)];
        let [high, low] =
            halves.map(|half| self.native(Float::FromInteger, format, &[[half, ZERO]], Nearest));
        self.native(Float::MultiplyAdd, format, &[high, constant(format, 65536.0), low], rounding)
    }

    /// Arithmetic does not care which NaN it is given, and pairs need not be parted only to be joined again.
    pub(super) fn simplified_float(&mut self, kind: Kind, operands: [Value; 3]) -> Option<Value> {
        match (kind, self.node(operands[0]), self.node(operands[1])) {
            (Kind::PairFirst | Kind::PairLast, Some((Kind::Lows, pairs)), Some((Kind::Highs, same)))
                if pairs == same =>
            {
                Some(pairs[usize::from(kind == Kind::PairLast)])
            }
            (Kind::PairFirst | Kind::PairLast | Kind::Single(Float::FromInteger | Float::Widen, _), ..) => {
                None
            }
            (Kind::Double(Float::FromInteger | Float::Widen, _), ..) => None,
            (Kind::Double(..), ..) => {
                let loosened = operands.map(|operand| match self.node(operand) {
                    Some((Kind::Double(Float::Canonical, _), [raw, ..])) => raw,
                    _ => operand,
                });
                Some(self.verbatim((kind, loosened)))
            }
            _ => {
                let loosened = operands.map(|operand| self.loosened(operand, 0));
                Some(self.verbatim((kind, loosened)))
            }
        }
    }

    /// The same single, but perhaps another NaN.
    fn loosened(&mut self, x: Value, depth: u32) -> Value {
        match self.node(x).filter(|_| depth < 3) {
            Some((Kind::Single(Float::Canonical, _), [raw, ..])) => raw,
            Some((kind @ Kind::Xor, [inner, bits @ Value::Constant(SIGN), _]))
            | Some((kind @ Kind::And, [inner, bits @ Value::Constant(0x7fff_ffff), _])) => {
                let loosened = self.loosened(inner, depth + 1);
                if loosened == inner { x } else { self.binary(kind, loosened, bits) }
            }
            Some((Kind::Select, [test, a, b])) => {
                let [a, b] = [a, b].map(|arm| self.loosened(arm, depth + 1));
                self.select(test, a, b)
            }
            _ => x,
        }
    }
}

fn constant(format: FloatFormat, number: f64) -> Words {
    let bits = if format == F32 { (number as f32).to_bits().into() } else { number.to_bits() };
    [bits as u32, (bits >> 32) as u32].map(Value::Constant)
}
