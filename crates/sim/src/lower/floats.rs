//! Floating-point operations in terms of the host's singles and doubles.
//!
//! The 16-bit formats are computed in singles, with rounding to odd where rounding twice could
//! change a result. A double takes two words in each lane, which are paired up for the vector unit.

use sassure_lang::ir::FloatFormat::{Bf16, F16, F32, F64};
use sassure_lang::ir::Rounding::{Down, Nearest, TowardZero, Up};
use sassure_lang::ir::{FloatFormat, FloatOp, Integer, Rounding};

use crate::graph::{Graph, ONE, ONES, SIGN, Value, ZERO};
use crate::ops::{Float, Kind};

/// A float's words, lowest first. The second is zero except in a double.
pub type Words = [Value; 2];

/// How many values a word has.
const WORD_RANGE: f64 = (1u64 << 32) as f64;

impl Graph {
    /// Gives `None` if the vector unit cannot do the operation. A comparison's bit is the first
    /// word.
    pub fn float(
        &mut self,
        op: FloatOp,
        format: FloatFormat,
        operands: [Words; 3],
        rounding: Rounding,
    ) -> Option<Words> {
        let is_small = format.width() == 16;
        let [a, b, _] = operands;
        let arithmetic = match op {
            FloatOp::Add => Float::Add,
            FloatOp::Multiply => Float::Multiply,
            FloatOp::MultiplyAdd => Float::MultiplyAdd,
            FloatOp::Divide if !is_small => Float::Divide,
            FloatOp::SquareRoot if !is_small => Float::SquareRoot,
            FloatOp::Round => Float::Round,
            FloatOp::ConvertTo(target) => return Some(self.convert(format, target, a, rounding)),
            FloatOp::Less | FloatOp::Equal | FloatOp::ToInteger(_) if is_small => {
                let singles = operands.map(|[word, _]| one_word(self.single_from(format, word)));
                return self.float(op, F32, singles, rounding);
            }
            FloatOp::Less => return Some(one_word(self.test(Float::Less, format, a, b))),
            FloatOp::Equal => return Some(one_word(self.test(Float::Equal, format, a, b))),
            FloatOp::ToInteger(integer) if integer.bits <= 32 => {
                return Some(one_word(self.integer_from(format, a, integer, rounding)));
            }
            FloatOp::ToInteger(integer) if integer.bits == 64 => {
                let double = self.convert(format, F64, a, Nearest);
                return Some(self.long_from(double, integer.is_signed, rounding));
            }
            FloatOp::FromInteger(integer) if integer.bits <= 32 && !is_small => {
                return Some(self.float_from(format, a[0], integer, rounding));
            }
            FloatOp::FromInteger(integer) if integer.bits <= 32 => {
                let exact = self.float_from(F64, a[0], integer, Nearest);
                return Some(self.convert(F64, format, exact, rounding));
            }
            FloatOp::FromInteger(integer) if integer.bits == 64 => {
                return Some(self.float_from_long(format, a, integer.is_signed, rounding));
            }
            _ => return None,
        };
        if !is_small {
            let raw = self.native(arithmetic, format, &operands[..op.arity()], rounding);
            return Some(self.native(Float::Canonical, format, &[raw], Nearest));
        }

        let singles = operands.map(|[word, _]| self.single_from(format, word));
        // Rounding twice does no harm in one direction, nor to nearest if a single has bits to
        // spare.
        let single = match (arithmetic, format, rounding) {
            (Float::MultiplyAdd, _, Nearest) | (Float::Multiply, Bf16, Nearest) => {
                self.rounded_to_odd(arithmetic, singles)
            }
            _ => self.native(
                arithmetic,
                F32,
                &singles.map(one_word)[..op.arity()],
                rounding,
            )[0],
        };
        Some(one_word(self.small_from(format, single, rounding)))
    }

    /// The quotient of two unsigned words, or all ones if the divisor is zero.
    ///
    /// It divides in doubles, which have bits to spare for that.
    pub fn quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let word = word(false);
        let operands =
            [dividend, divisor].map(|operand| self.float_from(F64, operand, word, Nearest));
        let ratio = self.native(Float::Divide, F64, &operands, Nearest);
        let whole = self.integer_from(F64, ratio, word, TowardZero);
        let is_by_zero = self.binary(Kind::Equal, divisor, ZERO);
        self.select(is_by_zero, ONES, whole)
    }

    /// One operation of the vector unit, on singles or on doubles.
    fn native(
        &mut self,
        op: Float,
        format: FloatFormat,
        operands: &[Words],
        rounding: Rounding,
    ) -> Words {
        if format == F32 {
            let mut singles = [ZERO; 3];
            for (single, &[word, _]) in singles.iter_mut().zip(operands) {
                *single = word;
            }
            return one_word(self.add(Kind::Single(op, rounding), singles));
        }
        // A vector holds the doubles of only half its lanes, so it takes two operations.
        let [first, last] = [Kind::PairFirst, Kind::PairLast].map(|pairing| {
            let mut doubles = [ZERO; 3];
            for (double, &[low, high]) in doubles.iter_mut().zip(operands) {
                *double = self.binary(pairing, low, high);
            }
            self.add(Kind::Double(op, rounding), doubles)
        });
        [
            self.binary(Kind::Lows, first, last),
            self.binary(Kind::Highs, first, last),
        ]
    }

    /// Compares singles or doubles, and gives a bit.
    fn test(&mut self, op: Float, format: FloatFormat, a: Words, b: Words) -> Value {
        if format == F32 {
            let kind = if op == Float::Less {
                Kind::SingleLess
            } else {
                Kind::SingleEqual
            };
            return self.binary(kind, a[0], b[0]);
        }
        let [outcome, _] = self.native(op, F64, &[a, b], Nearest);
        self.binary(Kind::Equal, outcome, ONES)
    }

    fn convert(
        &mut self,
        from: FloatFormat,
        to: FloatFormat,
        x: Words,
        rounding: Rounding,
    ) -> Words {
        let raw = match (from, to) {
            (F16 | Bf16, _) => {
                let single = self.single_from(from, x[0]);
                return self.convert(F32, to, one_word(single), rounding);
            }
            (F32, F16 | Bf16) => return one_word(self.small_from(to, x[0], rounding)),
            (F64, F16 | Bf16) => {
                let single = self.narrowed_to_odd(x);
                return one_word(self.small_from(to, single, rounding));
            }
            (F32, F64) => self.native(Float::Widen, F64, &[x], Nearest),
            (F64, F32) => self.native(Float::Narrow, F64, &[x], rounding),
            (F32, F32) | (F64, F64) => x,
        };
        self.native(Float::Canonical, to, &[raw], Nearest)
    }

    /// Widens a 16-bit float, exactly.
    fn single_from(&mut self, format: FloatFormat, x: Value) -> Value {
        if format == F16 {
            self.unary(Kind::Single(Float::Widen, Nearest), x)
        } else {
            self.with(Kind::ShiftLeft, x, 16)
        }
    }

    /// Rounds a single to a 16-bit float.
    fn small_from(&mut self, format: FloatFormat, x: Value, rounding: Rounding) -> Value {
        let x = self.with_any_nan(x);
        let narrow = if format == F16 {
            self.unary(Kind::Single(Float::Narrow, rounding), x)
        } else {
            self.bfloat_from(x, rounding)
        };
        let is_number = self.binary(Kind::SingleEqual, x, x);
        self.select(
            is_number,
            narrow,
            Value::Constant(format.canonical_nan() as u32),
        )
    }

    /// A bfloat16 is the high half of a single, so rounding is adding a bias to the low half.
    fn bfloat_from(&mut self, x: Value, rounding: Rounding) -> Value {
        let is_negative = self.binary(Kind::LessSigned, x, ZERO);
        let kept = self.with(Kind::ShiftRight, x, 16);
        let last_place = self.binary(Kind::And, kept, ONE);
        let outward = Value::Constant(0xffff);
        let bias = match rounding {
            Nearest => self.with(Kind::Add, last_place, 0x7fff),
            Down => self.select(is_negative, outward, ZERO),
            Up => self.select(is_negative, ZERO, outward),
            TowardZero => ZERO,
        };
        let biased = self.binary(Kind::Add, x, bias);
        self.with(Kind::ShiftRight, biased, 16)
    }

    /// Of the two singles round an inexact result, gives the odd one. Rounding that to a narrower
    /// format is as good as rounding once.
    fn rounded_to_odd(&mut self, op: Float, [a, b, c]: [Value; 3]) -> Value {
        // Rounding up is rounding the negated result down, which spares a change of mode.
        let minus_a = self.with(Kind::Xor, a, SIGN);
        let minus_c = self.with(Kind::Xor, c, SIGN);
        let addend = |c| if op == Float::Multiply { ZERO } else { c };
        let down = self.add(Kind::Single(op, Down), [a, b, addend(c)]);
        let minus_up = self.add(Kind::Single(op, Down), [minus_a, b, addend(minus_c)]);
        let up = self.with(Kind::Xor, minus_up, SIGN);
        let last_place = self.binary(Kind::And, down, ONE);
        let is_odd = self.narrow(last_place);
        self.select(is_odd, down, up)
    }

    /// The same for a double.
    fn narrowed_to_odd(&mut self, x: Words) -> Value {
        let cut = self.native(Float::Narrow, F64, &[x], TowardZero);
        let back = self.native(Float::Widen, F64, &[cut], Nearest);
        let is_exact = self.test(Float::Equal, F64, back, x);
        let odd = self.binary(Kind::Or, cut[0], ONE);
        self.select(is_exact, cut[0], odd)
    }

    /// Converts a double to an integer of 64 bits, a word at a time. It saturates, and a NaN gives
    /// zero.
    fn long_from(&mut self, x: Words, is_signed: bool, rounding: Rounding) -> Words {
        let whole = self.native(Float::Round, F64, &[x], rounding);
        let down_a_word = constant(F64, 1.0 / WORD_RANGE);
        let scaled = self.native(Float::Multiply, F64, &[whole, down_a_word], Nearest);
        let high = self.native(Float::Round, F64, &[scaled], Down);
        let up_a_word = constant(F64, -WORD_RANGE);
        let low = self.native(Float::MultiplyAdd, F64, &[high, up_a_word, whole], Nearest);

        // The high word's range is `least..end`.
        let least = if is_signed { -WORD_RANGE / 2.0 } else { 0.0 };
        let end = constant(F64, least + WORD_RANGE);
        let is_too_small = self.test(Float::Less, F64, high, constant(F64, least));
        let is_too_large = self.test(
            Float::Less,
            F64,
            constant(F64, least + WORD_RANGE - 1.0),
            high,
        );
        let is_below_end = self.test(Float::Less, F64, high, end);
        let fits = self.binary(Kind::BitAndNot, is_too_small, is_below_end);
        let low = self.integer_from(F64, low, word(false), TowardZero);
        let saturated = self.unary(Kind::Spread, is_too_large);
        [
            self.select(fits, low, saturated),
            self.integer_from(F64, high, word(is_signed), TowardZero),
        ]
    }

    /// Converts from an integer of 64 bits. Its words convert exactly, and joining them rounds once.
    fn float_from_long(
        &mut self,
        format: FloatFormat,
        [mut low, high]: Words,
        is_signed: bool,
        rounding: Rounding,
    ) -> Words {
        if format != F64 {
            // A large one is rounded to odd at its twelfth bit, so that a double holds it.
            let biased = self.with(Kind::Add, high, u32::from(is_signed) << 21);
            let is_small = self.with(Kind::Less, biased, 1 << (21 + u32::from(is_signed)));
            let dropped = self.with(Kind::And, low, 0x7ff);
            let sticky = self.with(Kind::Add, dropped, 0x7ff);
            let marked = self.binary(Kind::Or, low, sticky);
            let odd = self.with(Kind::And, marked, !0x7ff);
            low = self.select(is_small, low, odd);
        }
        let high = self.float_from(F64, high, word(is_signed), Nearest);
        let low = self.float_from(F64, low, word(false), Nearest);
        let operands = [high, constant(F64, WORD_RANGE), low];
        let double = self.native(Float::MultiplyAdd, F64, &operands, rounding);
        self.convert(F64, format, double, rounding)
    }

    /// Converts to an integer of up to 32 bits. It saturates, and a NaN gives zero.
    fn integer_from(
        &mut self,
        format: FloatFormat,
        x: Words,
        integer: Integer,
        rounding: Rounding,
    ) -> Value {
        let whole = match rounding {
            TowardZero => x,
            _ => self.native(Float::Round, format, &[x], rounding),
        };
        // The integer's range is `least..end`.
        let end = 1u64 << (integer.bits - u8::from(integer.is_signed));
        let least = if integer.is_signed {
            -(end as f64)
        } else {
            0.0
        };

        let mut result = self.native(Float::Truncate, format, &[whole], Nearest)[0];
        if end > SIGN.into() {
            // The vector unit converts only to signed words, so the top bit is put in afterwards.
            let top = f64::from(SIGN);
            let is_small = self.test(Float::Less, format, whole, constant(format, top));
            let excess = self.native(
                Float::Add,
                format,
                &[whole, constant(format, -top)],
                Nearest,
            );
            let [excess, _] = self.native(Float::Truncate, format, &[excess], Nearest);
            let large = self.with(Kind::Xor, excess, SIGN);
            result = self.select(is_small, result, large);
        }

        let is_below_end = self.test(Float::Less, format, whole, constant(format, end as f64));
        let is_above_least = self.test(Float::Less, format, constant(format, least), whole);
        // Only a NaN is neither.
        let least_or_zero = self.select(is_below_end, Value::Constant(least as i32 as u32), ZERO);
        result = self.select(is_below_end, result, Value::Constant((end - 1) as u32));
        result = self.select(is_above_least, result, least_or_zero);
        self.with(Kind::And, result, u32::MAX >> (32 - integer.bits))
    }

    /// Converts from an integer of up to 32 bits.
    fn float_from(
        &mut self,
        format: FloatFormat,
        x: Value,
        integer: Integer,
        rounding: Rounding,
    ) -> Words {
        if integer.is_signed {
            let word = self.sign_extend(&[x], integer.bits.into(), 32)[0];
            return self.native(Float::FromInteger, format, &[one_word(word)], rounding);
        }
        if integer.bits < 32 {
            return self.native(Float::FromInteger, format, &[one_word(x)], rounding);
        }
        // The halves of an unsigned word convert exactly, and joining them rounds once.
        let high = self.with(Kind::ShiftRight, x, 16);
        let low = self.with(Kind::And, x, 0xffff);
        let high = self.native(Float::FromInteger, format, &[one_word(high)], Nearest);
        let low = self.native(Float::FromInteger, format, &[one_word(low)], Nearest);
        self.native(
            Float::MultiplyAdd,
            format,
            &[high, constant(format, 65536.0), low],
            rounding,
        )
    }
}

fn word(is_signed: bool) -> Integer {
    Integer {
        bits: 32,
        is_signed,
    }
}

fn one_word(word: Value) -> Words {
    [word, ZERO]
}

fn constant(format: FloatFormat, number: f64) -> Words {
    let bits = if format == F32 {
        (number as f32).to_bits().into()
    } else {
        number.to_bits()
    };
    [
        Value::Constant(bits as u32),
        Value::Constant((bits >> 32) as u32),
    ]
}
