//! The micro-operations on AVX2 and FMA: a warp is four vectors.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::portable;
use crate::frame::{Frame, Lanes, Slot};
use crate::ops::{Compute, Kind};

type Vectors = [__m256i; 4];

/// The vector code, if this processor can run it.
#[allow(unsafe_code)]
pub fn runner() -> Option<fn(&[Compute], &mut Frame)> {
    let is_usable = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    // SAFETY: the function is handed out only where the processor has the features that `run` needs.
    is_usable.then_some(|ops, frame| unsafe { run(ops, frame) })
}

/// Evaluates `$body` for each quarter of the warp, with `$i` as its number.
macro_rules! quarters {
    ($i:ident => $body:expr) => {
        [
            {
                let $i = 0;
                $body
            },
            {
                let $i = 1;
                $body
            },
            {
                let $i = 2;
                $body
            },
            {
                let $i = 3;
                $body
            },
        ]
    };
}

#[target_feature(enable = "avx2,fma")]
fn run(ops: &[Compute], frame: &mut Frame) {
    for op in ops {
        let Compute { kind, into, from: [a, b, c] } = *op;
        macro_rules! each {
            ($f:expr) => {{
                let (x, y) = (load(frame, a), load(frame, b));
                quarters!(i => $f(x[i], y[i]))
            }};
        }
        let vectors: Vectors = match kind {
            Kind::Add => each!(_mm256_add_epi32),
            Kind::Subtract => each!(_mm256_sub_epi32),
            Kind::Multiply => each!(_mm256_mullo_epi32),
            Kind::MultiplyHigh => each!(multiply_high),
            Kind::And => each!(_mm256_and_si256),
            Kind::AndNot => each!(_mm256_andnot_si256),
            Kind::Or => each!(_mm256_or_si256),
            Kind::Xor => each!(_mm256_xor_si256),
            Kind::ShiftLeft => each!(_mm256_sllv_epi32),
            Kind::ShiftRight => each!(_mm256_srlv_epi32),
            Kind::ShiftRightSigned => each!(_mm256_srav_epi32),
            Kind::Select => blend(frame.bit(a), load(frame, b), load(frame, c)),
            Kind::Write => match frame.bit(a) & frame.bit(Frame::ACTIVE) {
                u32::MAX => load(frame, b),
                writers => blend(writers, load(frame, b), load(frame, into)),
            },
            Kind::Equal | Kind::Less | Kind::LessSigned => {
                let top = _mm256_set1_epi32(i32::MIN);
                let tests: Vectors = match kind {
                    Kind::Equal => each!(_mm256_cmpeq_epi32),
                    Kind::Less => {
                        each!(|x, y| _mm256_cmpgt_epi32(_mm256_xor_si256(y, top), _mm256_xor_si256(x, top)))
                    }
                    _ => each!(|x, y| _mm256_cmpgt_epi32(y, x)),
                };
                frame.bits[into as usize] =
                    u32::from_le_bytes(quarters!(i => _mm256_movemask_ps(cast(tests[i])) as u8));
                continue;
            }
            // The compiler vectorises most of the rest for this processor.
            _ => {
                portable::compute(op, frame);
                continue;
            }
        };
        frame.words[into as usize] = cast(vectors);
    }
}

#[inline(always)]
fn load(frame: &Frame, slot: Slot) -> Vectors {
    cast::<Lanes, _>(*frame.word(slot))
}

#[inline]
#[target_feature(enable = "avx2")]
fn multiply_high(x: __m256i, y: __m256i) -> __m256i {
    let even = _mm256_srli_epi64::<32>(_mm256_mul_epu32(x, y));
    let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(x), _mm256_srli_epi64::<32>(y));
    _mm256_blend_epi32::<0b1010_1010>(even, odd)
}

#[inline]
#[target_feature(enable = "avx2")]
fn blend(mask: u32, set: Vectors, clear: Vectors) -> Vectors {
    let to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    quarters!(i => {
        let signs = _mm256_sllv_epi32(_mm256_set1_epi32((mask >> (8 * i)) as i32), to_sign);
        cast(_mm256_blendv_ps(cast(clear[i]), cast(set[i]), cast(signs)))
    })
}
