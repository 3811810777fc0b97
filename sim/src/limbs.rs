//! Arithmetic of any width, on 32-bit limbs. The lowest limb comes first, and bits above the width are zero.

use sassure_lang::ir::{BinaryOp, UnaryOp};

use crate::graph::{FALSE, Graph, TRUE, Value, ZERO};
use crate::ops::Kind;

pub fn count(width: u32) -> usize {
    width.div_ceil(32) as usize
}

pub fn constant(value: u128, width: u32) -> Vec<Value> {
    (0..count(width)).map(|index| Value::Constant((value >> (32 * index)) as u32)).collect()
}

fn ones(width: u32) -> Vec<Value> {
    constant(u128::MAX >> (128 - width), width)
}

impl Graph {
    pub fn unary_limbs(&mut self, op: UnaryOp, a: &[Value], width: u32) -> Vec<Value> {
        let spare = 32 * a.len() as u32 - width;
        let small = match op {
            UnaryOp::Not => return self.limbwise(Kind::Xor, a, &ones(width)),
            UnaryOp::Negate => return self.binary_limbs(BinaryOp::Subtract, &constant(0, width), a, width),
            UnaryOp::Reverse => {
                let reversed: Vec<Value> =
                    a.iter().rev().map(|&limb| self.unary(Kind::Reverse, limb)).collect();
                return self.slice(&reversed, spare, width);
            }
            UnaryOp::CountOnes => a.iter().fold(ZERO, |sum, &limb| {
                let more = self.unary(Kind::CountOnes, limb);
                self.binary(Kind::Add, sum, more)
            }),
            UnaryOp::LeadingZeros => {
                let with_spare = a.iter().fold(ZERO, |below, &limb| {
                    let (own, is_empty) =
                        (self.unary(Kind::LeadingZeros, limb), self.binary(Kind::Equal, limb, ZERO));
                    let more = self.ternary(Kind::Select, is_empty, below, ZERO);
                    self.binary(Kind::Add, own, more)
                });
                self.binary(Kind::Subtract, with_spare, Value::Constant(spare))
            }
        };
        std::iter::once(small).chain(std::iter::repeat(ZERO)).take(a.len()).collect()
    }

    /// Any operation whose result is as wide as `a`, but for division.
    pub fn binary_limbs(&mut self, op: BinaryOp, a: &[Value], b: &[Value], width: u32) -> Vec<Value> {
        let untrimmed = match op {
            BinaryOp::And => return self.limbwise(Kind::And, a, b),
            BinaryOp::Or => return self.limbwise(Kind::Or, a, b),
            BinaryOp::Xor => return self.limbwise(Kind::Xor, a, b),
            BinaryOp::Add => self.add(a, b),
            BinaryOp::Subtract => self.subtract(a, b),
            BinaryOp::Multiply => self.multiply(a, b),
            BinaryOp::ShiftLeft => self.shift_left(a, b),
            BinaryOp::ShiftRight => return self.shift_right(a, b),
            BinaryOp::ShiftRightSigned if width == 32 => {
                let places = self.places(b);
                vec![self.binary(Kind::ShiftRightSigned, a[0], places)]
            }
            BinaryOp::ShiftRightSigned => {
                let sign = self.sign(a, width);
                let signs = self.trim(vec![sign; a.len()], width);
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

    pub fn slice(&mut self, a: &[Value], low: u32, width: u32) -> Vec<Value> {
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

    pub fn concat(&mut self, high: &[Value], low: &[Value], seam: u32, width: u32) -> Vec<Value> {
        let (first, inner) = (seam as usize / 32, seam % 32);
        let mut whole = low.to_vec();
        whole.resize(count(width) + 1, ZERO);
        for (index, &limb) in high.iter().enumerate() {
            let lower = self.binary(Kind::ShiftLeft, limb, Value::Constant(inner));
            whole[first + index] = self.binary(Kind::Or, whole[first + index], lower);
            whole[first + index + 1] = self.binary(Kind::ShiftRight, limb, Value::Constant(32 - inner));
        }
        whole.truncate(count(width));
        whole
    }

    pub fn sign_extend(&mut self, a: &[Value], from: u32, to: u32) -> Vec<Value> {
        let (sign, spare) = (self.sign(a, from), Value::Constant(32 * a.len() as u32 - from));
        let mut whole = a.to_vec();
        let raised = self.binary(Kind::ShiftLeft, a[a.len() - 1], spare);
        whole[a.len() - 1] = self.binary(Kind::ShiftRightSigned, raised, spare);
        whole.resize(count(to), sign);
        self.trim(whole, to)
    }

    fn limbwise(&mut self, kind: Kind, a: &[Value], b: &[Value]) -> Vec<Value> {
        a.iter().zip(b).map(|(&x, &y)| self.binary(kind, x, y)).collect()
    }

    fn trim(&mut self, a: Vec<Value>, width: u32) -> Vec<Value> {
        self.limbwise(Kind::And, &a, &ones(width))
    }

    /// A word full of the value's top bit.
    fn sign(&mut self, a: &[Value], width: u32) -> Value {
        let raised =
            self.binary(Kind::ShiftLeft, a[a.len() - 1], Value::Constant(32 * a.len() as u32 - width));
        self.binary(Kind::ShiftRightSigned, raised, Value::Constant(31))
    }

    fn add(&mut self, a: &[Value], b: &[Value]) -> Vec<Value> {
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

    fn subtract(&mut self, a: &[Value], b: &[Value]) -> Vec<Value> {
        let mut borrow = FALSE;
        let limb = |(&x, &y): (&Value, &Value)| {
            let (pair, borrowed) = (self.binary(Kind::Subtract, x, y), self.widen(borrow));
            let wrapped = [self.binary(Kind::Less, x, y), self.binary(Kind::Less, pair, borrowed)];
            borrow = self.binary(Kind::BitOr, wrapped[0], wrapped[1]);
            self.binary(Kind::Subtract, pair, borrowed)
        };
        a.iter().zip(b).map(limb).collect()
    }

    fn multiply(&mut self, a: &[Value], b: &[Value]) -> Vec<Value> {
        let mut sum = vec![ZERO; a.len()];
        for (i, &x) in a.iter().enumerate() {
            for (kind, skipped) in [(Kind::Multiply, i), (Kind::MultiplyHigh, i + 1)] {
                let mut row = vec![ZERO; skipped];
                row.extend(b[..a.len() - skipped].iter().map(|&y| self.binary(kind, x, y)));
                sum = self.add(&sum, &row);
            }
        }
        sum
    }

    /// A shift count as one word, which is huge if the count is.
    fn places(&mut self, count: &[Value]) -> Value {
        let is_small = self.compare(BinaryOp::Equal, &count[1..], &[ZERO; 3], 0);
        self.ternary(Kind::Select, is_small, count[0], Value::Constant(u32::MAX))
    }

    fn shift_left(&mut self, a: &[Value], count: &[Value]) -> Vec<Value> {
        let places = self.places(count);
        (0..a.len())
            .map(|to| self.funnel(a[..=to].iter().rev(), places, Kind::ShiftLeft, Kind::ShiftRight))
            .collect()
    }

    fn shift_right(&mut self, a: &[Value], count: &[Value]) -> Vec<Value> {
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
