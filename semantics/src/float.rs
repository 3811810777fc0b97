//! The IR's floating-point operations, on LLVM's software floats.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use sassure_lang::ir::{FloatFormat, FloatOp, Integer, Rounding, mask, sign_extend};

pub fn apply(op: FloatOp, format: FloatFormat, operands: [u128; 3], rounding: Rounding) -> u128 {
    let round = match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        Rounding::TowardZero => Round::TowardZero,
    };
    let result = match format {
        FloatFormat::F16 => apply_in::<Half>(op, operands, round),
        FloatFormat::Bf16 => apply_in::<BFloat>(op, operands, round),
        FloatFormat::F32 => apply_in::<Single>(op, operands, round),
        FloatFormat::F64 => apply_in::<Double>(op, operands, round),
    };
    result.unwrap_or_else(|| op.result_format(format).map_or(0, |format| format.canonical_nan().into()))
}

/// `None` is a NaN.
fn apply_in<F>(op: FloatOp, operands: [u128; 3], round: Round) -> Option<u128>
where
    F: FloatConvert<Half> + FloatConvert<BFloat> + FloatConvert<Single> + FloatConvert<Double>,
    Quad: FloatConvert<F>,
{
    let [a, b, c] = operands.map(F::from_bits);
    match op {
        FloatOp::Add => bits(a.add_r(b, round).value),
        FloatOp::Multiply => bits(a.mul_r(b, round).value),
        FloatOp::MultiplyAdd => bits(a.mul_add_r(b, c, round).value),
        FloatOp::Divide => bits(a.div_r(b, round).value),
        FloatOp::SquareRoot => bits(square_root(a, round)),
        FloatOp::Round if a.is_finite() => bits(a.round_to_integral(round).value.copy_sign(a)),
        FloatOp::Round => bits(a),
        FloatOp::Less => Some((a < b).into()),
        FloatOp::Equal => Some((a == b).into()),
        FloatOp::ConvertTo(FloatFormat::F16) => bits::<Half>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::Bf16) => bits::<BFloat>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::F32) => bits::<Single>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::F64) => bits::<Double>(a.convert_r(round, &mut false).value),
        FloatOp::ToInteger(Integer { bits, is_signed }) => {
            let whole = (!a.is_nan()).then(|| a.to_i128_r(128, round, &mut false).value)?;
            let end = 1i128 << (bits - u8::from(is_signed));
            Some(whole.clamp(if is_signed { -end } else { 0 }, end - 1) as u128 & mask(bits.into()))
        }
        FloatOp::FromInteger(Integer { bits: width, is_signed }) => {
            let whole = if is_signed { sign_extend(operands[0], width.into()) } else { operands[0] as i128 };
            bits::<F>(Quad::from_i128(whole).value.convert_r(round, &mut false).value)
        }
    }
}

/// The library has none. The integer root has bits to spare, and its lowest says whether it is inexact.
fn square_root<F: Float>(a: F, round: Round) -> F
where
    Quad: FloatConvert<F>,
{
    if !a.is_finite_non_zero() || a.is_negative() {
        return if a < F::ZERO { F::NAN } else { a };
    }
    let digits = a.scalbn(F::PRECISION as i32 - 1 - a.ilogb()).to_u128(128).value;
    let exponent = a.ilogb() + 1 - F::PRECISION as i32;
    let raise = 64 + exponent.rem_euclid(2);
    let root = (digits << raise).isqrt();
    let sticky = root << 1 | u128::from(root * root != digits << raise);
    Quad::from_u128(sticky).value.scalbn((exponent - raise) / 2 - 1).convert_r(round, &mut false).value
}

fn bits<F: Float>(value: F) -> Option<u128> {
    (!value.is_nan()).then(|| value.to_bits())
}
