//! Machines that depart from the spec wherever it does not know a value. A difference that stays
//! much the same on all of them does not come of those values.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use sassure_lang::ir::{Looseness, mask};
use sassure_runtime::Registers;

use crate::setup::body::registers_read;
use crate::setup::setting::Setting;

/// An estimate with no bound in ulps is taken to be off by this share, and by this much more. Both
/// are above what the PTX manual allows any function.
const RELATIVE_ERROR: f32 = 1.0 / 1024.0;
const ABSOLUTE_ERROR: f32 = 1.0 / 262_144.0;

/// Each estimate is as far off as it may be. The first machine's are all too large, the second's
/// too small, and the others' either.
#[derive(Clone, Copy)]
pub struct Machine(u64);

pub const MACHINES: [Machine; 4] = [Machine(0), Machine(1), Machine(2), Machine(3)];

impl Machine {
    /// What it gives for a result that the spec gives as `value`.
    pub fn result(self, kind: Looseness, value: u128, width: u32) -> u128 {
        let rng = &mut Rng::with_seed(FxBuildHasher.hash_one((self.0, value)));
        let is_too_large = self.0 == 0 || (self.0 > 1 && rng.bool());
        let single = f32::from_bits(value as u32);
        match kind {
            Looseness::AnyNan(_) | Looseness::Fusable => value,
            // The manual gives the results that are zero or infinite exactly.
            Looseness::Approximate(Some(_))
                if width == 32 && (single == 0.0 || !single.is_finite()) =>
            {
                value
            }
            Looseness::Approximate(Some(ulps)) if width == 32 => {
                let error = if is_too_large {
                    i128::from(ulps)
                } else {
                    -i128::from(ulps)
                };
                value.wrapping_add_signed(error) & mask(width)
            }
            Looseness::Approximate(None) if width == 32 => {
                let error = single.abs() * RELATIVE_ERROR + ABSOLUTE_ERROR;
                let estimate = if is_too_large {
                    single + error
                } else {
                    single - error
                };
                estimate.to_bits().into()
            }
            Looseness::Approximate(_)
            | Looseness::Unspecified
            | Looseness::LeftOpen
            | Looseness::Supplied(_) => rng.u128(..) & mask(width),
        }
    }

    /// What a kernel finds in its registers before it writes them.
    pub fn registers(self, setting: &Setting) -> Registers {
        let rng = &mut Rng::with_seed(self.0);
        let mut registers = Registers::new();
        for register in setting
            .flow
            .behaviours
            .iter()
            .flatten()
            .flat_map(registers_read)
        {
            let file = &setting.isa()[register.0];
            let mut lanes = std::array::from_fn(|_| rng.u64(..) & mask(file.width) as u64);
            if file.per_warp {
                lanes = [lanes[0]; _];
            }
            if file.prefix.is_some() && file.wired_value(register.1).is_none() {
                registers.insert(register, lanes);
            }
        }
        registers
    }
}
