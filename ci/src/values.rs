//! Values that make things happen: edges of carries, shifts and floats, and some of any kind.

use sassure_lang::ir::{FloatFormat, LANES, mask};

pub struct Values {
    pub random: fastrand::Rng,
    /// A fuzzer's own words, which come up often.
    pub favourites: [u32; 4],
}

/// A seed of its own for each name, so that what one case draws does not depend on which others there are.
pub fn seed_for(seed: u64, name: &str) -> u64 {
    let digest = blake3::Hasher::new().update(&seed.to_le_bytes()).update(name.as_bytes()).finalize();
    u64::from_le_bytes(digest.as_bytes().as_chunks().0[0])
}

impl Values {
    pub fn new(seed: u64) -> Values {
        let mut random = fastrand::Rng::with_seed(seed);
        Values { favourites: std::array::from_fn(|_| random.u32(..)), random }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn word(&mut self) -> u32 {
        const HALVES: [u32; 12] =
            [0, 0, 0, 1, 0x7fff, 0x8000, 0xffff, 0xffff, 0x0080, 0x3f80, 0x7f80, 0x7c00];
        match self.random.u8(..12) {
            0 => self.favourites[self.random.usize(..4)],
            1 | 2 => self.random.i32(-4..70) as u32,
            3 | 4 => self.pick(&HALVES) << 16 | self.pick(&HALVES),
            5 => self.runs(32) as u32,
            6 | 7 => self.float(FloatFormat::F32) as u32,
            8 => (self.float(FloatFormat::F16) << 16 | self.float(FloatFormat::F16)) as u32,
            9 => (self.float(FloatFormat::F64) >> 32) as u32,
            _ => self.random.u32(..),
        }
    }

    pub fn number(&mut self, width: u32) -> u64 {
        let bits = match (width, self.random.u8(..6)) {
            (1, kind) => (kind % 2).into(),
            (2..=32, _) => self.word().into(),
            (_, 0) => self.word() as i32 as u64,
            (_, 1) => self.runs(64),
            (_, 2 | 3) => self.float(FloatFormat::F64),
            _ => u64::from(self.word()) << 32 | u64::from(self.word()),
        };
        bits & mask(width) as u64
    }

    /// Often equal to `other`, next to it or its opposite, so that comparisons tie and sums cancel.
    pub fn number_near(&mut self, other: u64, width: u32) -> u64 {
        let near = other.wrapping_add_signed(self.pick(&[0, 0, 1, -1]));
        match self.random.u8(..16) {
            0 if width > 1 => near & mask(width) as u64,
            1 if width > 1 => (near ^ 1 << (width - 1)) & mask(width) as u64,
            _ => self.number(width),
        }
    }

    /// A register's lanes, which bear some relation to those of the register before.
    pub fn lanes(&mut self, before: &[u64; LANES], width: u32) -> [u64; LANES] {
        before.map(|other| self.number_near(other, width))
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        std::iter::repeat_with(|| self.word().to_le_bytes()).flatten().take(count).collect()
    }

    /// Runs of ones and zeros, which carries cross and roundings tie on.
    fn runs(&mut self, width: u32) -> u64 {
        let edges = 0..self.random.u8(1..=3);
        edges.fold(0, |bits, _| bits ^ mask(self.random.u32(0..=width)) as u64)
    }

    fn float(&mut self, format: FloatFormat) -> u64 {
        let (fraction_bits, most) = (format.fraction_bits(), format.infinity() >> format.fraction_bits());
        let exponent = match self.random.u8(..8) {
            0 => self.pick(&[0, 0, 1, 2]),
            1 => most - self.random.u64(..3),
            // Where the narrower formats and the integers end.
            2 => (most / 2).saturating_add_signed(
                self.pick(&[-149, -126, -24, -14, 15, 31, 32, 63, 127]) - self.random.i64(0..2),
            ),
            3 => self.random.u64(..=most),
            _ => (most / 2 + self.random.u64(..=u64::from(fraction_bits) + 6)).saturating_sub(5),
        };
        let fraction = match self.random.u8(..4) {
            0 => 0,
            1 => self.random.u64(..) & mask(fraction_bits) as u64,
            _ => self.runs(fraction_bits),
        };
        self.pick(&[0, format.sign_bit()]) | exponent.min(most) << fraction_bits | fraction
    }
}
