//! Arithmetic of any width, on 32-bit limbs. The lowest limb comes first, and bits above the width are zero.

use sassure_lang::ir::{BinaryOp, Rounding, UnaryOp};
use smallvec::{SmallVec, smallvec};

use super::graph::{FALSE, Graph, TRUE, Value, ZERO};
use crate::frame::Slot;
use crate::ops::{Float, Kind};

pub type Wide = SmallVec<[Value; 5]>;

pub fn words(slots: &[Slot]) -> Wide {
    slots.iter().copied().map(Value::Word).collect()
}

pub fn count(width: u32) -> usize {
    width.div_ceil(32) as usize
}

pub fn constant(value: u128, width: u32) -> Wide {
    (0..count(width)).map(|index| Value::Constant((value >> (32 * index)) as u32)).collect()
}

fn ones(width: u32) -> Wide {
    constant(u128::MAX >> (128 - width), width)
}

impl Graph {
    pub fn unary_limbs(&mut self, op: UnaryOp, a: &[Value], width: u32) -> Wide {
        let spare = 32 * a.len() as u32 - width;
        let small = match op {
            UnaryOp::Not => return self.limbwise(Kind::Xor, a, &ones(width)),
            UnaryOp::Negate => return self.binary_limbs(BinaryOp::Subtract, &constant(0, width), a, width),
            UnaryOp::Reverse => {
                let reversed: Wide = a.iter().rev().map(|&limb| self.reverse(limb)).collect();
                return self.slice(&reversed, spare, width);
            }
            UnaryOp::CountOnes => a.iter().fold(ZERO, |sum, &limb| {
                let more = self.count_ones(limb);
                self.binary(Kind::Add, sum, more)
            }),
            UnaryOp::LeadingZeros => {
                let with_spare = a.iter().fold(ZERO, |below, &limb| {
                    let (own, is_empty) = (self.leading_zeros(limb), self.binary(Kind::Equal, limb, ZERO));
                    let more = self.select(is_empty, below, ZERO);
                    self.binary(Kind::Add, own, more)
                });
                self.binary(Kind::Subtract, with_spare, Value::Constant(spare))
            }
        };
        std::iter::once(small).chain(std::iter::repeat(ZERO)).take(a.len()).collect()
    }

    /// Any operation whose result is as wide as `a`, but for division of more than one limb.
    pub fn binary_limbs(&mut self, op: BinaryOp, a: &[Value], b: &[Value], width: u32) -> Wide {
        let untrimmed = match op {
            BinaryOp::And => return self.limbwise(Kind::And, a, b),
            BinaryOp::Or => return self.limbwise(Kind::Or, a, b),
            BinaryOp::Xor => return self.limbwise(Kind::Xor, a, b),
            BinaryOp::Add => self.sum(a, b),
            BinaryOp::Subtract => self.subtract(a, b),
            BinaryOp::Multiply => self.multiply(a, b),
            BinaryOp::Divide => smallvec![self.quotient(a[0], b[0])],
            BinaryOp::Remainder => {
                let quotient = self.quotient(a[0], b[0]);
                let taken = self.binary(Kind::Multiply, quotient, b[0]);
                smallvec![self.binary(Kind::Subtract, a[0], taken)]
            }
            BinaryOp::ShiftLeft => self.shift_left(a, b),
            BinaryOp::ShiftRight => return self.shift_right(a, b),
            BinaryOp::ShiftRightSigned if width == 32 => {
                let places = self.places(b);
                smallvec![self.binary(Kind::ShiftRightSigned, a[0], places)]
            }
            BinaryOp::ShiftRightSigned => {
                let sign = self.sign(a, width);
                let signs = self.trim(smallvec![sign; a.len()], width);
                let positive = self.limbwise(Kind::Xor, a, &signs);
                let shifted = self.shift_right(&positive, b);
                return self.limbwise(Kind::Xor, &shifted, &signs);
            }
            _ => unreachable!("{op:?} is lowered elsewhere"),
        };
        self.trim(untrimmed, width)
    }

    /// Gives a bit.
    pub fn compare(&mut self, op: BinaryOp, a: &[Value], b: &[Value], width: u32) -> Value {
        let mut verdict = if op == BinaryOp::Equal { TRUE } else { FALSE };
        for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
            let equal = self.binary(Kind::Equal, x, y);
            verdict = self.binary(Kind::BitAnd, equal, verdict);
            let less = match op {
                BinaryOp::Equal => continue,
                BinaryOp::LessSigned if index + 1 == a.len() => {
                    let spare = Value::Constant(32 * a.len() as u32 - width);
                    let [x, y] = [x, y].map(|limb| self.binary(Kind::ShiftLeft, limb, spare));
                    self.binary(Kind::LessSigned, x, y)
                }
                _ => self.binary(Kind::Less, x, y),
            };
            verdict = self.binary(Kind::BitOr, less, verdict);
        }
        verdict
    }

    pub fn slice(&mut self, a: &[Value], low: u32, width: u32) -> Wide {
        let (first, inner) = (low as usize / 32, low % 32);
        let limb = |index: usize| a.get(first + index).copied().unwrap_or(ZERO);
        let piece = |index: usize| {
            let lower = self.binary(Kind::ShiftRight, limb(index), Value::Constant(inner));
            let reaches_next = 32 * index as u32 + 32 - inner < width;
            let next = if reaches_next { limb(index + 1) } else { ZERO };
            let upper = self.binary(Kind::ShiftLeft, next, Value::Constant(32 - inner));
            self.binary(Kind::Or, lower, upper)
        };
        let pieces = (0..count(width)).map(piece).collect();
        if low + width == 32 * a.len() as u32 { pieces } else { self.trim(pieces, width) }
    }

    pub fn concat(&mut self, high: &[Value], low: &[Value], seam: u32, width: u32) -> Wide {
        let (first, inner) = (seam as usize / 32, seam % 32);
        let mut whole = Wide::from_slice(low);
        whole.resize(count(width) + 1, ZERO);
        for (index, &limb) in high.iter().enumerate() {
            let lower = self.binary(Kind::ShiftLeft, limb, Value::Constant(inner));
            whole[first + index] = self.binary(Kind::Or, whole[first + index], lower);
            whole[first + index + 1] = self.binary(Kind::ShiftRight, limb, Value::Constant(32 - inner));
        }
        whole.truncate(count(width));
        whole
    }

    pub fn sign_extend(&mut self, a: &[Value], from: u32, to: u32) -> Wide {
        let (sign, spare) = (self.sign(a, from), Value::Constant(32 * a.len() as u32 - from));
        let mut whole = Wide::from_slice(a);
        let raised = self.binary(Kind::ShiftLeft, a[a.len() - 1], spare);
        whole[a.len() - 1] = self.binary(Kind::ShiftRightSigned, raised, spare);
        whole.resize(count(to), sign);
        self.trim(whole, to)
    }

    fn limbwise(&mut self, kind: Kind, a: &[Value], b: &[Value]) -> Wide {
        a.iter().zip(b).map(|(&x, &y)| self.binary(kind, x, y)).collect()
    }

    fn trim(&mut self, a: Wide, width: u32) -> Wide {
        self.limbwise(Kind::And, &a, &ones(width))
    }

    /// A word full of the value's top bit.
    fn sign(&mut self, a: &[Value], width: u32) -> Value {
        let raised =
            self.binary(Kind::ShiftLeft, a[a.len() - 1], Value::Constant(32 * a.len() as u32 - width));
        self.binary(Kind::ShiftRightSigned, raised, Value::Constant(31))
    }

    fn sum(&mut self, a: &[Value], b: &[Value]) -> Wide {
        let mut carry = FALSE;
        let limb = |(&x, &y): (&Value, &Value)| {
            let (pair, carried) = (self.binary(Kind::Add, x, y), self.widen(carry));
            let sum = self.binary(Kind::Add, pair, carried);
            let wrapped = [self.binary(Kind::Less, pair, x), self.binary(Kind::Less, sum, pair)];
            carry = self.binary(Kind::BitOr, wrapped[0], wrapped[1]);
            sum
        };
        a.iter().zip(b).map(limb).collect()
    }

    fn subtract(&mut self, a: &[Value], b: &[Value]) -> Wide {
        let mut borrow = FALSE;
        let limb = |(&x, &y): (&Value, &Value)| {
            let (pair, borrowed) = (self.binary(Kind::Subtract, x, y), self.widen(borrow));
            let wrapped = [self.binary(Kind::Less, x, y), self.binary(Kind::Less, pair, borrowed)];
            borrow = self.binary(Kind::BitOr, wrapped[0], wrapped[1]);
            self.binary(Kind::Subtract, pair, borrowed)
        };
        a.iter().zip(b).map(limb).collect()
    }

    fn multiply(&mut self, a: &[Value], b: &[Value]) -> Wide {
        if let (&[x, x_high], &[y, y_high]) = (a, b)
            && [x_high, y_high] == [x, y].map(|low| self.sign(&[low], 32))
        {
            return smallvec![self.binary(Kind::Multiply, x, y), self.binary(Kind::MultiplyHighSigned, x, y)];
        }
        let mut sum: Wide = smallvec![ZERO; a.len()];
        for (i, &x) in a.iter().enumerate() {
            for (kind, skipped) in [(Kind::Multiply, i), (Kind::MultiplyHigh, i + 1)] {
                let mut row: Wide = smallvec![ZERO; skipped];
                row.extend(b[..a.len() - skipped].iter().map(|&y| self.binary(kind, x, y)));
                sum = self.sum(&sum, &row);
            }
        }
        sum
    }

    fn count_ones(&mut self, word: Value) -> Value {
        let bytes = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)].into_iter().fold(
            word,
            |x, (places, low)| {
                let shifted = self.with(Kind::ShiftRight, x, places);
                let [upper, lower] = [shifted, x].map(|part| self.with(Kind::And, part, low));
                self.binary(Kind::Add, upper, lower)
            },
        );
        let total = self.with(Kind::Multiply, bytes, 0x0101_0101);
        self.with(Kind::ShiftRight, total, 24)
    }

    fn reverse(&mut self, word: Value) -> Value {
        [1, 2, 4, 8, 16].into_iter().fold(word, |x, places: u32| {
            let low = u32::MAX / ((1 << places) + 1);
            let (shifted, lower) = (self.with(Kind::ShiftRight, x, places), self.with(Kind::And, x, low));
            let (lowered, raised) =
                (self.with(Kind::And, shifted, low), self.with(Kind::ShiftLeft, lower, places));
            self.binary(Kind::Or, lowered, raised)
        })
    }

    /// From the exponent of the word as a single. With the bit below its highest cleared, it cannot round up.
    fn leading_zeros(&mut self, word: Value) -> Value {
        let below = self.with(Kind::ShiftRight, word, 1);
        let thinned = self.binary(Kind::AndNot, below, word);
        let single = self.unary(Kind::Single(Float::FromInteger, Rounding::Nearest), thinned);
        let exponent = self.with(Kind::ShiftRight, single, 23);
        let count = self.binary(Kind::Subtract, Value::Constant(127 + 31), exponent);
        let (is_full, is_empty) =
            (self.binary(Kind::LessSigned, word, ZERO), self.binary(Kind::Equal, word, ZERO));
        let count = self.select(is_full, ZERO, count);
        self.select(is_empty, Value::Constant(32), count)
    }

    /// A shift count as one word, which is huge if the count is.
    fn places(&mut self, count: &[Value]) -> Value {
        let is_small = self.compare(BinaryOp::Equal, &count[1..], &[ZERO; 3], 0);
        self.select(is_small, count[0], Value::Constant(u32::MAX))
    }

    fn shift_left(&mut self, a: &[Value], count: &[Value]) -> Wide {
        let places = self.places(count);
        (0..a.len())
            .map(|to| self.funnel(a[..=to].iter().rev(), places, Kind::ShiftLeft, Kind::ShiftRight))
            .collect()
    }

    fn shift_right(&mut self, a: &[Value], count: &[Value]) -> Wide {
        let places = self.places(count);
        (0..a.len())
            .map(|to| self.funnel(a[to..].iter(), places, Kind::ShiftRight, Kind::ShiftLeft))
            .collect()
    }

    /// One limb of a shift, from the limbs that can reach it, nearest first. Each is shifted both ways,
    /// and the way whose count wraps below zero gives nothing.
    fn funnel<'a>(
        &mut self,
        sources: impl Iterator<Item = &'a Value>,
        places: Value,
        onward: Kind,
        back: Kind,
    ) -> Value {
        sources.enumerate().fold(ZERO, |limb, (distance, &source)| {
            let bits = Value::Constant(32 * distance as u32);
            let (beyond, short) =
                (self.binary(Kind::Subtract, places, bits), self.binary(Kind::Subtract, bits, places));
            let overshot = self.binary(onward, source, beyond);
            let undershot = if distance == 0 { ZERO } else { self.binary(back, source, short) };
            let both = self.binary(Kind::Or, overshot, undershot);
            self.binary(Kind::Or, limb, both)
        })
    }
}
