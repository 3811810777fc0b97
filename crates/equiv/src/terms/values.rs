//! Random numbers in the styles that tend to tell two computations apart.

use std::ops::Range;

use fastrand::Rng;
use sassure_checker::corner_value;
use sassure_lang::ir::{FloatFormat, mask};

/// The bits of the positive singles from 1/8 up to 32. As a double's upper word they are moderate
/// too.
pub const MODERATE_FLOATS: Range<u64> = 0x3e00_0000..0x4200_0000;

/// Zeros, subnormals, infinities and NaNs, as singles, as halves and as a double's upper word.
const FLOAT_EDGES: [u32; 12] = [
    0,
    0,
    1,
    0x7f_ffff,
    0x80_0000,
    0x3f80_0000,
    0x7f7f_ffff,
    0x7f80_0000,
    0x7f80_0001,
    0x7ff0_0000,
    0x7ff1_7d03,
    0x7ff8_7ffa,
];

#[derive(Clone, Copy)]
pub enum Style {
    Uniform,
    Corner,
    NearZero,
    /// Fit to be the count of a shift.
    Small,
    FloatEdge,
    ModerateFloat,
    /// Next to a constant of the programs.
    NearConstant,
}

pub const STYLES: [Style; 7] = [
    Style::Uniform,
    Style::Corner,
    Style::NearZero,
    Style::Small,
    Style::FloatEdge,
    Style::ModerateFloat,
    Style::NearConstant,
];

/// A value in any style.
pub fn draw(rng: &mut Rng, width: u32, constants: &[u128]) -> u128 {
    let style = STYLES[rng.u64(..STYLES.len() as u64) as usize];
    style.draw(rng, width, constants)
}

impl Style {
    pub fn draw(self, rng: &mut Rng, width: u32, constants: &[u128]) -> u128 {
        let sign = rng.u128(..2) << (width.min(32) - 1);
        let value = match self {
            _ if width == 1 => rng.u128(..),
            Style::Uniform => rng.u128(..),
            Style::Corner => corner_value(rng, width),
            Style::NearZero => rng.i64(-2..5) as u128,
            Style::Small => rng.u128(..70),
            Style::FloatEdge => u128::from(FLOAT_EDGES[rng.usize(..FLOAT_EDGES.len())]) | sign,
            Style::ModerateFloat if width == FloatFormat::F32.width() => {
                let Range { start, end } = MODERATE_FLOATS;
                rng.u128(u128::from(start)..u128::from(end)) | sign
            }
            Style::ModerateFloat | Style::NearConstant => match rng.choice(constants) {
                Some(constant) => constant.wrapping_add(rng.i64(-1..2) as u128),
                None => sign,
            },
        };
        value & mask(width)
    }
}

pub fn is_nan(format: FloatFormat, bits: u128) -> bool {
    bits as u64 & format.canonical_nan() > format.infinity()
}
