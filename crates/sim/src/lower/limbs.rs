//! Multiple-precision arithmetic on 32-bit limbs, by the schoolbook methods.
//!
//! The lowest limb comes first, and the bits above a value's width are zero.

use sassure_lang::ir::{BinaryOp, Rounding, UnaryOp};
use smallvec::{SmallVec, smallvec};

use crate::frame::Slot;
use crate::graph::{FALSE, Graph, ONES, Value, ZERO};
use crate::ops::{Float, Kind};

/// The limbs of one value.
pub type Wide = SmallVec<[Value; 5]>;

/// How many limbs a value of this width has.
pub fn count(width: u32) -> usize {
    width.div_ceil(32) as usize
}

/// The value that is in these words of the frame.
pub fn words(slots: &[Slot]) -> Wide {
    slots.iter().copied().map(Value::Word).collect()
}

pub fn constant(value: u128, width: u32) -> Wide {
    let limb = |index: usize| Value::Constant((value >> (32 * index)) as u32);
    (0..count(width)).map(limb).collect()
}

/// The lowest two limbs, with zero for any that is missing.
pub fn two_words(limbs: &[Value]) -> [Value; 2] {
    [limb_or_zero(limbs, 0), limb_or_zero(limbs, 1)]
}

impl Graph {
    pub fn unary_limbs(&mut self, op: UnaryOp, a: &[Value], width: u32) -> Wide {
        let spare = spare_bits(a, width);
        match op {
            UnaryOp::Not => self.limbwise(Kind::Xor, a, &ones(width)),
            UnaryOp::Negate => self.binary_limbs(BinaryOp::Subtract, &constant(0, width), a, width),
            UnaryOp::Reverse => {
                let reversed: Wide = a.iter().rev().map(|&limb| self.reverse(limb)).collect();
                self.slice(&reversed, spare, width)
            }
            UnaryOp::CountOnes => {
                let mut total = ZERO;
                for &limb in a {
                    let own = self.count_ones(limb);
                    total = self.binary(Kind::Add, total, own);
                }
                zero_extended(total, a.len())
            }
            UnaryOp::LeadingZeros => {
                // The zeros of the lower limbs count only if this one is empty.
                let mut total = ZERO;
                for &limb in a {
                    let own = self.leading_zeros(limb);
                    let is_empty = self.binary(Kind::Equal, limb, ZERO);
                    let below = self.select(is_empty, total, ZERO);
                    total = self.binary(Kind::Add, own, below);
                }
                let within_width = self.with(Kind::Subtract, total, spare);
                zero_extended(within_width, a.len())
            }
        }
    }

    /// Does any operation whose result is as wide as `a`, except a division of more than one limb.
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
                // A negative value is inverted before the shift, and again after it.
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

    /// Compares two values, and gives a bit. A higher limb decides, unless it is equal.
    pub fn compare(&mut self, op: BinaryOp, a: &[Value], b: &[Value], width: u32) -> Value {
        let mut verdict = Value::of_bool(op == BinaryOp::Equal);
        for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
            let equal = self.binary(Kind::Equal, x, y);
            verdict = self.binary(Kind::BitAnd, equal, verdict);
            let less = match op {
                BinaryOp::Equal => continue,
                BinaryOp::LessSigned if index + 1 == a.len() => {
                    let spare = spare_bits(a, width);
                    let x = self.with(Kind::ShiftLeft, x, spare);
                    let y = self.with(Kind::ShiftLeft, y, spare);
                    self.binary(Kind::LessSigned, x, y)
                }
                _ => self.binary(Kind::Less, x, y),
            };
            verdict = self.binary(Kind::BitOr, less, verdict);
        }
        verdict
    }

    /// The `width` bits of a value from bit `low` up.
    pub fn slice(&mut self, a: &[Value], low: u32, width: u32) -> Wide {
        let first = low as usize / 32;
        let inner = low % 32;
        let mut pieces = Wide::new();
        for index in 0..count(width) {
            let lower = self.with(Kind::ShiftRight, limb_or_zero(a, first + index), inner);
            let reaches_next = 32 * index as u32 + 32 - inner < width;
            let next = if reaches_next {
                limb_or_zero(a, first + index + 1)
            } else {
                ZERO
            };
            let upper = self.with(Kind::ShiftLeft, next, 32 - inner);
            pieces.push(self.binary(Kind::Or, lower, upper));
        }
        let reaches_top = low + width == 32 * a.len() as u32;
        if reaches_top {
            pieces
        } else {
            self.trim(pieces, width)
        }
    }

    /// Puts `high` above `low`, which is `seam` bits wide.
    pub fn concat(&mut self, high: &[Value], low: &[Value], seam: u32, width: u32) -> Wide {
        let first = seam as usize / 32;
        let inner = seam % 32;
        let mut whole = Wide::from_slice(low);
        whole.resize(count(width) + 1, ZERO);
        for (at, &limb) in (first..).zip(high) {
            let lower = self.with(Kind::ShiftLeft, limb, inner);
            whole[at] = self.binary(Kind::Or, whole[at], lower);
            whole[at + 1] = self.with(Kind::ShiftRight, limb, 32 - inner);
        }
        whole.truncate(count(width));
        whole
    }

    pub fn sign_extend(&mut self, a: &[Value], from: u32, to: u32) -> Wide {
        let sign = self.sign(a, from);
        let spare = spare_bits(a, from);
        let top = a.len() - 1;
        let raised = self.with(Kind::ShiftLeft, a[top], spare);
        let mut whole = Wide::from_slice(a);
        whole[top] = self.with(Kind::ShiftRightSigned, raised, spare);
        whole.resize(count(to), sign);
        self.trim(whole, to)
    }

    fn limbwise(&mut self, kind: Kind, a: &[Value], b: &[Value]) -> Wide {
        a.iter()
            .zip(b)
            .map(|(&x, &y)| self.binary(kind, x, y))
            .collect()
    }

    /// Clears the bits above the width.
    fn trim(&mut self, a: Wide, width: u32) -> Wide {
        self.limbwise(Kind::And, &a, &ones(width))
    }

    /// A word that is full of the value's top bit.
    fn sign(&mut self, a: &[Value], width: u32) -> Value {
        let raised = self.with(Kind::ShiftLeft, a[a.len() - 1], spare_bits(a, width));
        self.with(Kind::ShiftRightSigned, raised, 31)
    }

    fn sum(&mut self, a: &[Value], b: &[Value]) -> Wide {
        let mut result = Wide::new();
        let mut carry = FALSE;
        for (&x, &y) in a.iter().zip(b) {
            let pair = self.binary(Kind::Add, x, y);
            let carried = self.widen(carry);
            let total = self.binary(Kind::Add, pair, carried);
            let pair_wraps = self.binary(Kind::Less, pair, x);
            let total_wraps = self.binary(Kind::Less, total, pair);
            carry = self.binary(Kind::BitOr, pair_wraps, total_wraps);
            result.push(total);
        }
        result
    }

    fn subtract(&mut self, a: &[Value], b: &[Value]) -> Wide {
        let mut result = Wide::new();
        let mut borrow = FALSE;
        for (&x, &y) in a.iter().zip(b) {
            let pair = self.binary(Kind::Subtract, x, y);
            let borrowed = self.widen(borrow);
            let pair_wraps = self.binary(Kind::Less, x, y);
            let total_wraps = self.binary(Kind::Less, pair, borrowed);
            borrow = self.binary(Kind::BitOr, pair_wraps, total_wraps);
            result.push(self.binary(Kind::Subtract, pair, borrowed));
        }
        result
    }

    fn multiply(&mut self, a: &[Value], b: &[Value]) -> Wide {
        // The product of two sign-extended words needs only two operations.
        if let (&[x, x_high], &[y, y_high]) = (a, b) {
            let signs = [self.sign(&[x], 32), self.sign(&[y], 32)];
            if signs == [x_high, y_high] {
                let low = self.binary(Kind::Multiply, x, y);
                let high = self.binary(Kind::MultiplyHighSigned, x, y);
                return smallvec![low, high];
            }
        }
        // Each limb of `a` gives two rows: the low words of its products, and their high words.
        let mut product: Wide = smallvec![ZERO; a.len()];
        for (index, &x) in a.iter().enumerate() {
            for (kind, skipped) in [(Kind::Multiply, index), (Kind::MultiplyHigh, index + 1)] {
                let mut row: Wide = smallvec![ZERO; skipped];
                for &y in &b[..a.len() - skipped] {
                    row.push(self.binary(kind, x, y));
                }
                product = self.sum(&product, &row);
            }
        }
        product
    }

    /// Sums neighbouring bits, pairs and nibbles, and then the bytes by a multiplication.
    fn count_ones(&mut self, word: Value) -> Value {
        let mut sums = word;
        for (places, low) in [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)] {
            let shifted = self.with(Kind::ShiftRight, sums, places);
            let upper = self.with(Kind::And, shifted, low);
            let lower = self.with(Kind::And, sums, low);
            sums = self.binary(Kind::Add, upper, lower);
        }
        let total = self.with(Kind::Multiply, sums, 0x0101_0101);
        self.with(Kind::ShiftRight, total, 24)
    }

    /// Swaps neighbouring bits, then pairs, and so on up to halves.
    fn reverse(&mut self, mut word: Value) -> Value {
        for places in [1, 2, 4, 8, 16] {
            let low = u32::MAX / ((1 << places) + 1);
            let shifted = self.with(Kind::ShiftRight, word, places);
            let lower = self.with(Kind::And, word, low);
            let lowered = self.with(Kind::And, shifted, low);
            let raised = self.with(Kind::ShiftLeft, lower, places);
            word = self.binary(Kind::Or, lowered, raised);
        }
        word
    }

    /// Reads the count off the exponent of the word as a single.
    pub fn leading_zeros(&mut self, word: Value) -> Value {
        // With the bit below its highest cleared, the word cannot round up to a power of two.
        let below = self.with(Kind::ShiftRight, word, 1);
        let thinned = self.binary(Kind::AndNot, below, word);
        let single = self.unary(Kind::Single(Float::FromInteger, Rounding::Nearest), thinned);
        let exponent = self.with(Kind::ShiftRight, single, 23);
        let count = self.binary(Kind::Subtract, Value::Constant(127 + 31), exponent);
        let is_full = self.binary(Kind::LessSigned, word, ZERO);
        let is_empty = self.binary(Kind::Equal, word, ZERO);
        let count = self.select(is_full, ZERO, count);
        self.select(is_empty, Value::Constant(32), count)
    }

    /// A shift count as one word, which is huge if the count is.
    fn places(&mut self, count: &[Value]) -> Value {
        let is_small = self.compare(BinaryOp::Equal, &count[1..], &[ZERO; 3], 0);
        self.select(is_small, count[0], ONES)
    }

    fn shift_left(&mut self, a: &[Value], count: &[Value]) -> Wide {
        let places = self.places(count);
        let mut result = Wide::new();
        for to in 0..a.len() {
            let sources = a[..=to].iter().rev();
            result.push(self.funnel(sources, places, Kind::ShiftLeft, Kind::ShiftRight));
        }
        result
    }

    fn shift_right(&mut self, a: &[Value], count: &[Value]) -> Wide {
        let places = self.places(count);
        let mut result = Wide::new();
        for to in 0..a.len() {
            let sources = a[to..].iter();
            result.push(self.funnel(sources, places, Kind::ShiftRight, Kind::ShiftLeft));
        }
        result
    }

    /// Makes one limb of a shift from the limbs that can reach it, nearest first.
    ///
    /// Each is shifted both ways, and the way whose count wraps below zero gives nothing.
    fn funnel<'a>(
        &mut self,
        sources: impl Iterator<Item = &'a Value>,
        places: Value,
        onward: Kind,
        back: Kind,
    ) -> Value {
        let mut limb = ZERO;
        for (distance, &source) in sources.enumerate() {
            let bits = Value::Constant(32 * distance as u32);
            let beyond = self.binary(Kind::Subtract, places, bits);
            let short = self.binary(Kind::Subtract, bits, places);
            let overshot = self.binary(onward, source, beyond);
            let undershot = if distance == 0 {
                ZERO
            } else {
                self.binary(back, source, short)
            };
            let both = self.binary(Kind::Or, overshot, undershot);
            limb = self.binary(Kind::Or, limb, both);
        }
        limb
    }
}

fn ones(width: u32) -> Wide {
    constant(u128::MAX >> (128 - width), width)
}

/// How many bits of the top limb lie above the width.
fn spare_bits(limbs: &[Value], width: u32) -> u32 {
    32 * limbs.len() as u32 - width
}

fn limb_or_zero(limbs: &[Value], index: usize) -> Value {
    limbs.get(index).copied().unwrap_or(ZERO)
}

fn zero_extended(word: Value, limbs: usize) -> Wide {
    let mut wide: Wide = smallvec![word];
    wide.resize(limbs, ZERO);
    wide
}
