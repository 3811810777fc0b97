//! The IR's floating-point operations, on LLVM's software floats.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use sassure_lang::ir::{FloatFormat, FloatOp, Rounding};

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
    result.unwrap_or(op.result_format(format).canonical_nan().into())
}

/// `None` is a NaN.
fn apply_in<F>(op: FloatOp, operands: [u128; 3], round: Round) -> Option<u128>
where
    F: FloatConvert<Half> + FloatConvert<BFloat> + FloatConvert<Single> + FloatConvert<Double>,
{
    let [a, b, c] = operands.map(F::from_bits);
    match op {
        FloatOp::Add => bits(a.add_r(b, round).value),
        FloatOp::Multiply => bits(a.mul_r(b, round).value),
        FloatOp::MultiplyAdd => bits(a.mul_add_r(b, c, round).value),
        FloatOp::ConvertTo(FloatFormat::F16) => bits::<Half>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::Bf16) => bits::<BFloat>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::F32) => bits::<Single>(a.convert_r(round, &mut false).value),
        FloatOp::ConvertTo(FloatFormat::F64) => bits::<Double>(a.convert_r(round, &mut false).value),
    }
}

fn bits<F: Float>(value: F) -> Option<u128> {
    (!value.is_nan()).then(|| value.to_bits())
}
