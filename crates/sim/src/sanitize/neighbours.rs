//! Compares each lane's base with that of the lane before it, with AVX2 if the processor has it.

use crate::lanes::{Lanes, mask_where};

/// Two masks of lanes. The first lane is in neither, and nor is one whose high word differs.
#[derive(Debug, PartialEq)]
pub struct Neighbours {
    /// Their low words are one step more.
    pub continuing: u32,
    /// Their low words are the same.
    pub repeating: u32,
}

impl Neighbours {
    #[inline]
    #[cfg_attr(
        target_arch = "x86_64",
        expect(unsafe_code, reason = "it calls vector code")
    )]
    pub fn new(base: [&Lanes; 2], step: u32) -> Neighbours {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has the feature that this needs.
            return unsafe { with_avx2(base, step) };
        }
        one_by_one(base, step)
    }
}

fn one_by_one([lows, highs]: [&Lanes; 2], step: u32) -> Neighbours {
    let ahead_by = |step: u32| {
        mask_where(|lane| {
            lane > 0
                && highs.0[lane] == highs.0[lane - 1]
                && lows.0[lane] == lows.0[lane - 1].wrapping_add(step)
        })
    };
    Neighbours {
        continuing: ahead_by(step),
        repeating: ahead_by(0),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(base: [&Lanes; 2], step: u32) -> Neighbours {
    use std::arch::x86_64::*;

    use bytemuck::{cast, cast_ref};

    let up_a_lane = _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6);
    let growth = |word: &Lanes, quarter: usize| {
        let quarters: &[__m256i; 4] = cast_ref(word);
        let own = _mm256_permutevar8x32_epi32(quarters[quarter], up_a_lane);
        let earlier = _mm256_permutevar8x32_epi32(quarters[(quarter + 3) % 4], up_a_lane);
        _mm256_sub_epi32(quarters[quarter], _mm256_blend_epi32::<1>(own, earlier))
    };
    let mut masks = [0; 2];
    for quarter in 0..4 {
        let low = growth(base[0], quarter);
        let is_alike = _mm256_cmpeq_epi32(growth(base[1], quarter), _mm256_setzero_si256());
        for (mask, step) in masks.iter_mut().zip([step, 0]) {
            let is_ahead = _mm256_cmpeq_epi32(low, _mm256_set1_epi32(step as i32));
            let signs = _mm256_movemask_ps(cast(_mm256_and_si256(is_ahead, is_alike)));
            *mask |= (signs as u32) << (8 * quarter);
        }
    }
    Neighbours {
        continuing: masks[0] & !1,
        repeating: masks[1] & !1,
    }
}

#[cfg(test)]
mod tests {
    use super::{Lanes, Neighbours, one_by_one};

    #[test]
    fn vectors_find_what_a_loop_does() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let lows = Lanes::from_fn(|_| rng.u32(..3).wrapping_sub(1).wrapping_mul(4));
            let highs = Lanes::from_fn(|_| rng.u32(..8) / 7);
            let base = [&lows, &highs];
            assert_eq!(Neighbours::new(base, 4), one_by_one(base, 4));
        }
    }
}
