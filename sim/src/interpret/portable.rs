//! Every micro-operation in plain Rust.

use sassure_lang::ir::FloatFormat::{F16, F32, F64};
use sassure_lang::ir::{FloatFormat, FloatOp, Integer, LANES, Rounding};

use super::softfloat;
use crate::frame::{Frame, Lanes, mask_where};
use crate::ops::{Compute, Float, Kind};

pub fn run(ops: &[Compute], frame: &mut Frame) {
    ops.iter().for_each(|op| compute(op, frame));
}

/// An operation of two integer words in one lane. `None` for every other kind.
#[inline(always)]
pub fn on_integers(kind: Kind, x: u32, y: u32) -> Option<u32> {
    Some(match kind {
        Kind::Add => x.wrapping_add(y),
        Kind::Subtract => x.wrapping_sub(y),
        Kind::Multiply => x.wrapping_mul(y),
        Kind::MultiplyHigh => ((u64::from(x) * u64::from(y)) >> 32) as u32,
        Kind::MultiplyHighSigned => ((i64::from(x as i32) * i64::from(y as i32)) >> 32) as u32,
        Kind::And => x & y,
        Kind::AndNot => !x & y,
        Kind::Or => x | y,
        Kind::Xor => x ^ y,
        Kind::ShiftLeft => x.unbounded_shl(y),
        Kind::ShiftRight => x.unbounded_shr(y),
        Kind::ShiftRightSigned => (x as i32).unbounded_shr(y) as u32,
        Kind::Equal => (x == y).into(),
        Kind::Less => (x < y).into(),
        Kind::LessSigned => ((x as i32) < y as i32).into(),
        _ => return None,
    })
}

#[inline(always)]
pub fn compute(&Compute { kind, into, from: [a, b, c] }: &Compute, frame: &mut Frame) {
    let into = into as usize;
    if kind.gives_bit() {
        frame.bits[into] = bits(kind, frame, [a, b, into as u32]);
        return;
    }
    let writers = || frame.bit(a) & frame.bit(Frame::ACTIVE);
    let either = |second: bool| &frame.word(if second { b } else { a }).0;
    /// Each kind gets a loop of its own, which the compiler can vectorise.
    macro_rules! integers {
        ($($name:ident)*) => {
            match kind {
                $(Kind::$name => {
                    let (x, y) = (either(false), either(true));
                    Lanes::from_fn(|lane| on_integers(Kind::$name, x[lane], y[lane]).unwrap_or(0))
                })*
                _ => unreachable!("{kind:?} is not on integers"),
            }
        };
    }
    frame.words[into] = match kind {
        Kind::Single(op, rounding) => singles(op, rounding, [a, b, c].map(|slot| frame.word(slot))),
        Kind::Double(op, rounding) => doubles(op, rounding, [a, b, c].map(|slot| frame.word(slot))),
        Kind::PairFirst | Kind::PairLast => {
            let skipped = if kind == Kind::PairLast { 2 } else { 0 };
            Lanes::from_fn(|lane| either(lane % 2 == 1)[lane / 4 * 4 + skipped + lane % 4 / 2])
        }
        Kind::Lows | Kind::Highs => {
            let word = usize::from(kind == Kind::Highs);
            Lanes::from_fn(|lane| either(lane % 4 >= 2)[lane / 4 * 4 + lane % 2 * 2 + word])
        }
        Kind::Gather => Lanes(frame.word(b).0.map(|from| frame.word(a).0[from as usize % LANES])),
        Kind::Select => blend(frame.bit(a), frame.word(b), frame.word(c)),
        Kind::Spread => blend(frame.bit(a), &Lanes([u32::MAX; LANES]), &Lanes::ZERO),
        Kind::Broadcast => Lanes([frame.bit(a); LANES]),
        Kind::Write => blend(writers(), frame.word(b), &frame.words[into]),
        Kind::WriteAll => match writers().checked_ilog2() {
            Some(last) => Lanes([frame.word(b).0[last as usize]; LANES]),
            None => return,
        },
        _ => integers!(
            Add Subtract Multiply MultiplyHigh MultiplyHighSigned And AndNot Or Xor ShiftLeft ShiftRight ShiftRightSigned
        ),
    };
}

#[inline(always)]
fn bits(kind: Kind, frame: &Frame, [a, b, old]: [u32; 3]) -> u32 {
    #[inline(always)]
    fn test(frame: &Frame, a: u32, b: u32, holds: impl Fn(u32, u32) -> bool) -> u32 {
        let (x, y) = (frame.word(a), frame.word(b));
        mask_where(|lane| holds(x.0[lane], y.0[lane]))
    }
    let writers = || frame.bit(a) & frame.bit(Frame::ACTIVE);
    match kind {
        Kind::BitAnd => frame.bit(a) & frame.bit(b),
        Kind::BitAndNot => !frame.bit(a) & frame.bit(b),
        Kind::BitOr => frame.bit(a) | frame.bit(b),
        Kind::BitXor => frame.bit(a) ^ frame.bit(b),
        Kind::WriteBit => frame.bit(b) & writers() | frame.bit(old) & !writers(),
        Kind::WriteAllBit => {
            writers().checked_ilog2().map_or(frame.bit(old), |last| (frame.bit(b) >> last & 1).wrapping_neg())
        }
        Kind::SingleEqual => test(frame, a, b, |x, y| f32::from_bits(x) == f32::from_bits(y)),
        Kind::SingleLess => test(frame, a, b, |x, y| f32::from_bits(x) < f32::from_bits(y)),
        _ => test(frame, a, b, |x, y| on_integers(kind, x, y) == Some(1)),
    }
}

#[inline(always)]
fn blend(mask: u32, set: &Lanes, clear: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| if mask >> lane & 1 == 1 { set.0[lane] } else { clear.0[lane] })
}

#[inline(always)]
fn singles(op: Float, rounding: Rounding, operands: [&Lanes; 3]) -> Lanes {
    macro_rules! each {
        (|$x:pat_param, $y:pat_param, $z:pat_param| $result:expr) => {
            Lanes::from_fn(|lane| {
                let [$x, $y, $z] = [0, 1, 2].map(|at| f32::from_bits(operands[at].0[lane]));
                $result
            })
        };
    }
    match (op, rounding) {
        (Float::Add, Rounding::Nearest) => each!(|x, y, _| (x + y).to_bits()),
        (Float::Multiply, Rounding::Nearest) => each!(|x, y, _| (x * y).to_bits()),
        (Float::MultiplyAdd, Rounding::Nearest) => each!(|x, y, z| x.mul_add(y, z).to_bits()),
        (Float::Divide, Rounding::Nearest) => each!(|x, y, _| (x / y).to_bits()),
        (Float::SquareRoot, Rounding::Nearest) => each!(|x, _, _| x.sqrt().to_bits()),
        (Float::Canonical, _) => {
            each!(|x, _, _| if x.is_nan() { F32.canonical_nan() as u32 } else { x.to_bits() })
        }
        _ => Lanes::from_fn(|lane| {
            in_software(op, [F32, F16], operands.map(|words| words.0[lane].into()), rounding) as u32
        }),
    }
}

#[inline(always)]
fn doubles(op: Float, rounding: Rounding, operands: [&Lanes; 3]) -> Lanes {
    let mut result = Lanes::ZERO;
    for (index, pair) in result.0.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        let bits =
            operands.map(|words| u64::from(words.0[2 * index + 1]) << 32 | u64::from(words.0[2 * index]));
        let [x, y, z] = bits.map(f64::from_bits);
        let bits = match (op, rounding) {
            (Float::Add, Rounding::Nearest) => (x + y).to_bits(),
            (Float::Multiply, Rounding::Nearest) => (x * y).to_bits(),
            (Float::MultiplyAdd, Rounding::Nearest) => x.mul_add(y, z).to_bits(),
            (Float::Divide, Rounding::Nearest) => (x / y).to_bits(),
            (Float::Canonical, _) if !x.is_nan() => bits[0],
            (Float::Less, _) => u64::from(x < y).wrapping_neg(),
            (Float::Equal, _) => u64::from(x == y).wrapping_neg(),
            _ => in_software(op, [F64, F32], bits, rounding),
        };
        *pair = [bits as u32, (bits >> 32) as u32];
    }
    result
}

fn in_software(
    op: Float,
    [format, half]: [FloatFormat; 2],
    mut operands: [u64; 3],
    rounding: Rounding,
) -> u64 {
    let word = Integer { bits: 32, is_signed: true };
    let (op, format, rounding) = match op {
        Float::Add => (FloatOp::Add, format, rounding),
        Float::Multiply => (FloatOp::Multiply, format, rounding),
        Float::MultiplyAdd => (FloatOp::MultiplyAdd, format, rounding),
        Float::Divide => (FloatOp::Divide, format, rounding),
        Float::SquareRoot => (FloatOp::SquareRoot, format, rounding),
        Float::Round => (FloatOp::Round, format, rounding),
        Float::Canonical => (FloatOp::ConvertTo(format), format, rounding),
        Float::Widen => (FloatOp::ConvertTo(format), half, rounding),
        Float::Narrow => (FloatOp::ConvertTo(half), format, rounding),
        Float::FromInteger => (FloatOp::FromInteger(word), format, rounding),
        Float::Truncate => (FloatOp::ToInteger(word), format, Rounding::TowardZero),
        Float::Less | Float::Equal => unreachable!("singles are compared into bits"),
    };
    operands[0] &= u64::MAX >> (64 - op.operand_width(format));
    softfloat::apply(op, format, operands, rounding)
}
