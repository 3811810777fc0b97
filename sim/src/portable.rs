//! Every micro-operation in plain Rust.

use sassure_lang::ir::LANES;

use crate::frame::{Frame, Lanes, mask_where};
use crate::ops::{Compute, Kind};

pub const CANONICAL_NAN: u32 = 0x7fff_ffff;

pub fn run(ops: &[Compute], frame: &mut Frame) {
    ops.iter().for_each(|op| compute(op, frame));
}

#[inline(always)]
pub fn compute(&Compute { kind, into, from: [a, b, c] }: &Compute, frame: &mut Frame) {
    let into = into as usize;
    let pair = |lane: usize| (frame.word(a).0[lane], frame.word(b).0[lane]);
    let each = |f: fn(u32, u32) -> u32| Lanes::from_fn(|lane| f(pair(lane).0, pair(lane).1));
    let single = |f: fn(u32) -> u32| Lanes(frame.word(a).0.map(f));
    let test = |f: fn(u32, u32) -> bool| mask_where(|lane| f(pair(lane).0, pair(lane).1));
    let writers = || frame.bit(a) & frame.bit(Frame::ACTIVE);
    let words = match kind {
        Kind::Add => each(u32::wrapping_add),
        Kind::Subtract => each(u32::wrapping_sub),
        Kind::Multiply => each(u32::wrapping_mul),
        Kind::MultiplyHigh => each(|x, y| ((u64::from(x) * u64::from(y)) >> 32) as u32),
        Kind::And => each(|x, y| x & y),
        Kind::Or => each(|x, y| x | y),
        Kind::Xor => each(|x, y| x ^ y),
        Kind::ShiftLeft => each(u32::unbounded_shl),
        Kind::ShiftRight => each(u32::unbounded_shr),
        Kind::ShiftRightSigned => each(|x, count| (x as i32).unbounded_shr(count) as u32),
        Kind::CountOnes => single(u32::count_ones),
        Kind::LeadingZeros => single(u32::leading_zeros),
        Kind::Reverse => single(u32::reverse_bits),
        Kind::FloatAdd => each(|x, y| float_bits(f32::from_bits(x) + f32::from_bits(y))),
        Kind::FloatMultiply => each(|x, y| float_bits(f32::from_bits(x) * f32::from_bits(y))),
        Kind::FloatMultiplyAdd => Lanes::from_fn(|lane| {
            let [x, y, z] = [a, b, c].map(|slot| f32::from_bits(frame.word(slot).0[lane]));
            float_bits(x.mul_add(y, z))
        }),
        Kind::Gather => Lanes(frame.word(b).0.map(|from| frame.word(a).0[from as usize % LANES])),
        Kind::Select => blend(frame.bit(a), frame.word(b), frame.word(c)),
        Kind::Broadcast => Lanes([frame.bit(a); LANES]),
        Kind::Write => blend(writers(), frame.word(b), &frame.words[into]),
        Kind::WriteAll => match writers().checked_ilog2() {
            Some(last) => Lanes([frame.word(b).0[last as usize]; LANES]),
            None => return,
        },
        _ => {
            frame.bits[into] = match kind {
                Kind::Equal => test(|x, y| x == y),
                Kind::Less => test(|x, y| x < y),
                Kind::LessSigned => test(|x, y| (x as i32) < y as i32),
                Kind::BitAnd => frame.bit(a) & frame.bit(b),
                Kind::BitOr => frame.bit(a) | frame.bit(b),
                Kind::BitXor => frame.bit(a) ^ frame.bit(b),
                Kind::WriteBit => frame.bit(b) & writers() | frame.bits[into] & !writers(),
                Kind::WriteAllBit => match writers().checked_ilog2() {
                    Some(last) => (frame.bit(b) >> last & 1).wrapping_neg(),
                    None => return,
                },
                _ => unreachable!("{kind:?} gives words"),
            };
            return;
        }
    };
    frame.words[into] = words;
}

#[inline(always)]
fn blend(mask: u32, set: &Lanes, clear: &Lanes) -> Lanes {
    Lanes::from_fn(|lane| if mask >> lane & 1 == 1 { set.0[lane] } else { clear.0[lane] })
}

#[inline(always)]
fn float_bits(value: f32) -> u32 {
    if value.is_nan() { CANONICAL_NAN } else { value.to_bits() }
}
