//! The commonest micro-operations on AVX2, where a warp's word is four vectors.

use std::arch::x86_64::*;

use bytemuck::cast;
use sassure_lang::ir::Rounding;

use super::{block_in_singles, block_product, portable};
use crate::frame::{Frame, Slot};
use crate::lanes::Lanes;
use crate::ops::{Compute, Float, Kind};
use crate::program::BlockProduct;

type Vectors = [__m256i; 4];

/// The interpreter's arithmetic, compiled for AVX2, FMA and F16C.
pub struct VectorUnit {
    pub run: fn(&[Compute], &mut Frame),
    pub sum_block: fn(&BlockProduct, &mut Frame),
}

impl VectorUnit {
    /// Gives `None` if this processor cannot run it.
    #[expect(
        unsafe_code,
        reason = "it calls functions that need processor features"
    )]
    pub fn detect() -> Option<VectorUnit> {
        let is_usable = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        is_usable.then_some(VectorUnit {
            // SAFETY: this is handed out only if the processor has the features that it needs.
            run: |ops, frame| unsafe { run(ops, frame) },
            // SAFETY: so is this.
            sum_block: |block, frame| unsafe { sum_block(block, frame) },
        })
    }
}

/// Makes an array of `$body` for each quarter of the warp, whose number is `$i`.
///
/// It is written out, since a closure that is handed to `array::from_fn` may not be inlined into a
/// function with other processor features.
macro_rules! quarters {
    ($i:ident => $body:expr) => {
        quarters!($i in [0, 1, 2, 3] => $body)
    };
    ($i:ident in [$($number:literal),*] => $body:expr) => {
        [$({
            let $i = $number;
            $body
        }),*]
    };
}

#[target_feature(enable = "avx2,fma,f16c")]
fn run(ops: &[Compute], frame: &mut Frame) {
    for op in ops {
        let Compute {
            kind,
            into,
            from: [a, b, c],
        } = *op;
        /// Applies a function to each quarter of the first two operands.
        macro_rules! each {
            ($function:expr) => {{
                let x = load(frame, a);
                let y = load(frame, b);
                quarters!(i => $function(x[i], y[i]))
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
            Kind::Single(Float::Widen, _) => {
                let halves = load(frame, a);
                quarters!(i => widen(halves[i]))
            }
            Kind::Single(Float::Narrow, rounding) => {
                let singles = load(frame, a);
                quarters!(i => narrow(cast(singles[i]), rounding))
            }
            Kind::Gather => gather(load(frame, a), load(frame, b)),
            Kind::Write => match portable::writers(op, frame) {
                u32::MAX => load(frame, b),
                writers => blend(writers, load(frame, b), load(frame, into)),
            },
            Kind::Equal | Kind::Less | Kind::LessSigned => {
                let tests: Vectors = match kind {
                    Kind::Equal => each!(_mm256_cmpeq_epi32),
                    Kind::Less => each!(less),
                    _ => each!(less_signed),
                };
                let bytes = quarters!(i => _mm256_movemask_ps(cast(tests[i])) as u8);
                frame.set_bit(into, u32::from_le_bytes(bytes));
                continue;
            }
            // The compiler vectorises most of the rest for this processor.
            _ => {
                portable::compute(op, frame);
                continue;
            }
        };
        frame.set_word(into, cast(vectors));
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn sum_block(block: &BlockProduct, frame: &mut Frame) {
    match block_in_singles::sum_block(block, frame) {
        Some(sums) => frame.set_word(block.into, sums),
        None => sum_any_block(block, frame),
    }
}

/// The compiler vectorises this for the processor.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn sum_any_block(block: &BlockProduct, frame: &mut Frame) {
    block_product::sum_block(block, frame);
}

/// The processor permutes only within a vector, so bits 3 and 4 of a lane then choose among four.
#[inline]
#[target_feature(enable = "avx2")]
fn gather(source: Vectors, lanes: Vectors) -> Vectors {
    quarters!(i => {
        let picked: [__m256; 4] =
            quarters!(from => cast(_mm256_permutevar8x32_epi32(source[from], lanes[i])));
        let is_odd = cast(_mm256_slli_epi32::<28>(lanes[i]));
        let is_upper = cast(_mm256_slli_epi32::<27>(lanes[i]));
        let lower = _mm256_blendv_ps(picked[0], picked[1], is_odd);
        let upper = _mm256_blendv_ps(picked[2], picked[3], is_odd);
        cast(_mm256_blendv_ps(lower, upper, is_upper))
    })
}

/// Converts the low half of each word to a single.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn widen(words: __m256i) -> __m256i {
    let [low, high] = cast(_mm256_and_si256(words, _mm256_set1_epi32(0xffff)));
    cast(_mm256_cvtph_ps(_mm_packus_epi32(low, high)))
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn narrow(singles: __m256, rounding: Rounding) -> __m256i {
    _mm256_cvtepu16_epi32(match rounding {
        Rounding::Nearest => _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(singles),
        Rounding::Down => _mm256_cvtps_ph::<_MM_FROUND_TO_NEG_INF>(singles),
        Rounding::Up => _mm256_cvtps_ph::<_MM_FROUND_TO_POS_INF>(singles),
        Rounding::TowardZero => _mm256_cvtps_ph::<_MM_FROUND_TO_ZERO>(singles),
    })
}

#[inline(always)]
fn load(frame: &Frame, slot: Slot) -> Vectors {
    cast::<Lanes, _>(*frame.word(slot))
}

#[inline]
#[target_feature(enable = "avx2")]
fn less_signed(x: __m256i, y: __m256i) -> __m256i {
    _mm256_cmpgt_epi32(y, x)
}

/// An unsigned comparison is a signed one with the top bits inverted.
#[inline]
#[target_feature(enable = "avx2")]
fn less(x: __m256i, y: __m256i) -> __m256i {
    let top = _mm256_set1_epi32(i32::MIN);
    less_signed(_mm256_xor_si256(x, top), _mm256_xor_si256(y, top))
}

/// The processor multiplies only the even lanes into 64 bits, so the odd ones are moved there.
#[inline]
#[target_feature(enable = "avx2")]
fn multiply_high(x: __m256i, y: __m256i) -> __m256i {
    let even = _mm256_srli_epi64::<32>(_mm256_mul_epu32(x, y));
    let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(x), _mm256_srli_epi64::<32>(y));
    _mm256_blend_epi32::<0b1010_1010>(even, odd)
}

/// The processor blends by sign, so each lane shifts its own bit of the mask there.
#[inline]
#[target_feature(enable = "avx2")]
fn blend(mask: u32, set: Vectors, clear: Vectors) -> Vectors {
    let to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    quarters!(i => {
        let signs = _mm256_sllv_epi32(_mm256_set1_epi32((mask >> (8 * i)) as i32), to_sign);
        cast(_mm256_blendv_ps(cast(clear[i]), cast(set[i]), cast(signs)))
    })
}
