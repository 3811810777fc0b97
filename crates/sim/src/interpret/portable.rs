//! Every micro-operation in plain Rust, as loops over the lanes that the compiler can vectorise.

use sassure_lang::ir::FloatFormat::{F16, F32, F64};
use sassure_lang::ir::{FloatFormat, FloatOp, Integer, LANES, Rounding};

use super::softfloat;
use crate::frame::Frame;
use crate::lanes::{Lanes, has_lane, mask_where};
use crate::ops::{Compute, Float, Kind};

pub fn run(ops: &[Compute], frame: &mut Frame) {
    for op in ops {
        compute(op, frame);
    }
}

/// Does an operation on two integer words, in one lane. Any other kind gives `None`.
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

/// This is always inlined, so that the AVX2 interpreter gets a copy that is compiled for AVX2.
#[inline(always)]
pub fn compute(op: &Compute, frame: &mut Frame) {
    let Compute {
        kind,
        into,
        from: [a, b, c],
    } = *op;
    if kind.gives_bit() {
        frame.set_bit(into, bits(op, frame));
        return;
    }
    let either = |is_second: bool| &frame.word(if is_second { b } else { a }).0;
    let result = match kind {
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
        Kind::Gather => {
            let source = frame.word(a);
            Lanes(frame.word(b).0.map(|from| source.0[from as usize % LANES]))
        }
        Kind::Select => blend(frame.bit(a), frame.word(b), frame.word(c)),
        Kind::Spread => blend(frame.bit(a), &Lanes::splat(u32::MAX), &Lanes::ZERO),
        Kind::Broadcast => Lanes::splat(frame.bit(a)),
        Kind::Write => blend(writers(op, frame), frame.word(b), frame.word(into)),
        Kind::WriteAll => match writers(op, frame).checked_ilog2() {
            Some(highest) => Lanes::splat(frame.word(b).0[highest as usize]),
            None => return,
        },
        _ => integers(kind, frame.word(a), frame.word(b)),
    };
    frame.set_word(into, result);
}

/// The lanes that perform a write to a register.
#[inline(always)]
pub fn writers(write: &Compute, frame: &Frame) -> u32 {
    frame.bit(write.from[0]) & frame.bit(Frame::ACTIVE)
}

#[inline(always)]
fn integers(kind: Kind, x: &Lanes, y: &Lanes) -> Lanes {
    /// Gives each kind a loop of its own, with no branch in it.
    macro_rules! dispatch {
        ($($name:ident),*) => {
            match kind {
                $(Kind::$name => Lanes::from_fn(|lane| {
                    on_integers(Kind::$name, x.0[lane], y.0[lane]).unwrap_or(0)
                }),)*
                _ => unreachable!("{kind:?} is not on integers"),
            }
        };
    }
    dispatch!(
        Add,
        Subtract,
        Multiply,
        MultiplyHigh,
        MultiplyHighSigned,
        And,
        AndNot,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        ShiftRightSigned
    )
}

/// Does an operation that gives a bit.
#[inline(always)]
fn bits(op: &Compute, frame: &Frame) -> u32 {
    let Compute {
        kind,
        into,
        from: [a, b, _],
    } = *op;
    match kind {
        Kind::BitAnd => frame.bit(a) & frame.bit(b),
        Kind::BitAndNot => !frame.bit(a) & frame.bit(b),
        Kind::BitOr => frame.bit(a) | frame.bit(b),
        Kind::BitXor => frame.bit(a) ^ frame.bit(b),
        Kind::WriteBit => {
            let writers = writers(op, frame);
            frame.bit(b) & writers | frame.bit(into) & !writers
        }
        Kind::WriteAllBit => match writers(op, frame).checked_ilog2() {
            Some(highest) => (frame.bit(b) >> highest & 1).wrapping_neg(),
            None => frame.bit(into),
        },
        Kind::SingleEqual => compare(op, frame, |x, y| f32::from_bits(x) == f32::from_bits(y)),
        Kind::SingleLess => compare(op, frame, |x, y| f32::from_bits(x) < f32::from_bits(y)),
        _ => compare(op, frame, |x, y| on_integers(kind, x, y) == Some(1)),
    }
}

#[inline(always)]
fn compare(op: &Compute, frame: &Frame, holds: impl Fn(u32, u32) -> bool) -> u32 {
    let x = frame.word(op.from[0]);
    let y = frame.word(op.from[1]);
    mask_where(|lane| holds(x.0[lane], y.0[lane]))
}

#[inline(always)]
fn blend(mask: u32, set: &Lanes, clear: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| {
        if has_lane(mask, lane) {
            set.0[lane]
        } else {
            clear.0[lane]
        }
    })
}

#[inline(always)]
fn singles(op: Float, rounding: Rounding, operands: [&Lanes; 3]) -> Lanes {
    /// Computes `$result` in each lane, from its three operands as `f32`s.
    macro_rules! each {
        (|$x:pat_param, $y:pat_param, $z:pat_param| $result:expr) => {
            Lanes::from_fn(|lane| {
                let $x = f32::from_bits(operands[0].0[lane]);
                let $y = f32::from_bits(operands[1].0[lane]);
                let $z = f32::from_bits(operands[2].0[lane]);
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
        (Float::Add, _) => each!(|x, y, _| directed_sum(x.into(), y.into(), rounding)),
        (Float::Multiply, _) => each!(|x, y, _| {
            let product = f64::from(x) * f64::from(y);
            directed_sum(product, 0f64.copysign(product), rounding)
        }),
        (Float::MultiplyAdd, _) => {
            each!(|x, y, z| directed_sum(f64::from(x) * f64::from(y), z.into(), rounding))
        }
        (Float::FromInteger, Rounding::Nearest) => {
            each!(|x, _, _| (x.to_bits() as i32 as f32).to_bits())
        }
        (Float::Truncate, _) => each!(|x, _, _| x as i32 as u32),
        (Float::Canonical, _) => {
            let nan = F32.canonical_nan() as u32;
            each!(|x, _, _| if x.is_nan() { nan } else { x.to_bits() })
        }
        _ => Lanes::from_fn(|lane| {
            let operands = operands.map(|words| words.0[lane].into());
            in_software(op, F32, operands, rounding) as u32
        }),
    }
}

#[inline(always)]
fn doubles(op: Float, rounding: Rounding, operands: [&Lanes; 3]) -> Lanes {
    let mut result = Lanes::ZERO;
    let (pairs, _) = result.0.as_chunks_mut::<2>();
    for (index, pair) in pairs.iter_mut().enumerate() {
        let bits = operands
            .map(|words| u64::from(words.0[2 * index + 1]) << 32 | u64::from(words.0[2 * index]));
        let [x, y, z] = bits.map(f64::from_bits);
        let double = match (op, rounding) {
            (Float::Add, Rounding::Nearest) => (x + y).to_bits(),
            (Float::Multiply, Rounding::Nearest) => (x * y).to_bits(),
            (Float::MultiplyAdd, Rounding::Nearest) => x.mul_add(y, z).to_bits(),
            (Float::Divide, Rounding::Nearest) => (x / y).to_bits(),
            (Float::SquareRoot, Rounding::Nearest) => x.sqrt().to_bits(),
            (Float::FromInteger, _) => f64::from(bits[0] as i32).to_bits(),
            (Float::Widen, _) => f64::from(f32::from_bits(bits[0] as u32)).to_bits(),
            (Float::Narrow, Rounding::Nearest) => (x as f32).to_bits().into(),
            (Float::Narrow, _) => directed_sum(x, 0f64.copysign(x), rounding).into(),
            (Float::Canonical, _) if !x.is_nan() => bits[0],
            (Float::Less, _) => u64::from(x < y).wrapping_neg(),
            (Float::Equal, _) => u64::from(x == y).wrapping_neg(),
            _ => in_software(op, F64, bits, rounding),
        };
        *pair = [double as u32, (double >> 32) as u32];
    }
    result
}

/// The exact sum as a single, rounded in a direction.
#[inline(always)]
fn directed_sum(x: f64, y: f64, rounding: Rounding) -> u32 {
    // Rounding down is rounding the negated sum up.
    let is_down = rounding == Rounding::Down || rounding == Rounding::TowardZero && x + y > 0.0;
    let [x, y] = if is_down { [-x, -y] } else { [x, y] };
    let sum = x + y;
    // This is Knuth's TwoSum.
    let part_of_y = sum - x;
    let error = (x - (sum - part_of_y)) + (y - part_of_y);
    let near = sum as f32;
    let is_below = f64::from(near) < sum || f64::from(near) == sum && error > 0.0;
    let up = if is_below { near.next_up() } else { near };
    if is_down { -up } else { up }.to_bits()
}

/// Does an operation on singles or doubles that Rust's own floats cannot.
fn in_software(op: Float, format: FloatFormat, mut operands: [u64; 3], rounding: Rounding) -> u64 {
    let half = if format == F64 { F32 } else { F16 };
    let word = Integer {
        bits: 32,
        is_signed: true,
    };
    let format_of_operands = if op == Float::Widen { half } else { format };
    let rounding = if op == Float::Truncate {
        Rounding::TowardZero
    } else {
        rounding
    };
    let op = match op {
        Float::Add => FloatOp::Add,
        Float::Multiply => FloatOp::Multiply,
        Float::MultiplyAdd => FloatOp::MultiplyAdd,
        Float::Divide => FloatOp::Divide,
        Float::SquareRoot => FloatOp::SquareRoot,
        Float::Round => FloatOp::Round,
        Float::Canonical | Float::Widen => FloatOp::ConvertTo(format),
        Float::Narrow => FloatOp::ConvertTo(half),
        Float::FromInteger => FloatOp::FromInteger(word),
        Float::Truncate => FloatOp::ToInteger(word),
        Float::Less | Float::Equal => unreachable!("singles are compared into bits"),
    };
    operands[0] &= u64::MAX >> (64 - op.operand_width(format_of_operands));
    softfloat::apply(op, format_of_operands, operands, rounding)
}
