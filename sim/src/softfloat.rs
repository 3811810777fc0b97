//! Exact floating-point arithmetic in integers, for the formats and roundings that the vector unit lacks.

use sassure_lang::ir::{FloatFormat, FloatOp, Rounding};

pub fn apply(op: FloatOp, format: FloatFormat, operands: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = operands.map(|bits| unpack(format, bits));
    let exact = match op {
        FloatOp::Add => sum(a, b, rounding),
        FloatOp::Multiply => product(a, b),
        FloatOp::MultiplyAdd => sum(product(a, b), c, rounding),
        FloatOp::ConvertTo(_) => a,
    };
    pack(op.result_format(format), exact, rounding)
}

#[derive(Clone, Copy)]
enum Number {
    Nan,
    Infinite {
        is_negative: bool,
    },
    /// `digits * 2^exponent`.
    Finite {
        is_negative: bool,
        digits: u128,
        exponent: i32,
    },
}

use Number::*;

/// The exponent of the last place of a subnormal number.
fn least_exponent(format: FloatFormat) -> i32 {
    let bias = (format.infinity() >> (format.fraction_bits() + 1)) as i32;
    1 - bias - format.fraction_bits() as i32
}

fn unpack(format: FloatFormat, bits: u64) -> Number {
    let (is_negative, magnitude) = (bits & format.sign_bit() != 0, bits & (format.sign_bit() - 1));
    if magnitude >= format.infinity() {
        return if magnitude == format.infinity() { Infinite { is_negative } } else { Nan };
    }
    let above_subnormal = (magnitude >> format.fraction_bits()).saturating_sub(1);
    let digits = (magnitude - (above_subnormal << format.fraction_bits())).into();
    Finite { is_negative, digits, exponent: least_exponent(format) + above_subnormal as i32 }
}

fn product(a: Number, b: Number) -> Number {
    match (a, b) {
        (Nan, _)
        | (_, Nan)
        | (Infinite { .. }, Finite { digits: 0, .. })
        | (Finite { digits: 0, .. }, Infinite { .. }) => Nan,
        (
            Finite { is_negative: s, digits: m, exponent: e },
            Finite { is_negative: t, digits: n, exponent: f },
        ) => Finite { is_negative: s != t, digits: m * n, exponent: e + f },
        (
            Infinite { is_negative: s } | Finite { is_negative: s, .. },
            Infinite { is_negative: t } | Finite { is_negative: t, .. },
        ) => Infinite { is_negative: s != t },
    }
}

/// Exact but for its lowest bit, which stands for all that lies far below any format's last place.
fn sum(a: Number, b: Number, rounding: Rounding) -> Number {
    let zero = Finite { is_negative: rounding == Rounding::Down, digits: 0, exponent: 0 };
    match (a, b) {
        (Nan, _) | (_, Nan) => Nan,
        (Infinite { is_negative: s }, Infinite { is_negative: t }) if s != t => Nan,
        (Infinite { .. }, _) => a,
        (_, Infinite { .. }) => b,
        (Finite { is_negative: s, digits: 0, .. }, Finite { is_negative: t, digits: 0, .. }) if s != t => {
            zero
        }
        (Finite { digits: 0, .. }, _) => b,
        (_, Finite { digits: 0, .. }) => a,
        (
            Finite { is_negative: s, digits: m, exponent: e },
            Finite { is_negative: t, digits: n, exponent: f },
        ) => {
            let raised = |digits: u128, exponent: i32, is_negative: bool| {
                let places = digits.leading_zeros() - 2;
                (exponent - places as i32, digits << places, is_negative)
            };
            let (x, y) = (raised(m, e, s), raised(n, f, t));
            let ((exponent, large, is_negative), (small_exponent, small, _)) = (x.max(y), x.min(y));
            let places = (exponent - small_exponent) as u32;
            let kept = small.unbounded_shr(places);
            let small = kept | u128::from(kept.unbounded_shl(places) != small);
            let digits = if s == t { large + small } else { large - small };
            if digits == 0 { zero } else { Finite { is_negative, digits, exponent } }
        }
    }
}

fn pack(format: FloatFormat, number: Number, rounding: Rounding) -> u64 {
    let sign = |is_negative: bool| if is_negative { format.sign_bit() } else { 0 };
    let (is_negative, digits, exponent) = match number {
        Nan => return format.canonical_nan(),
        Infinite { is_negative } => return sign(is_negative) | format.infinity(),
        Finite { is_negative, digits: 0, .. } => return sign(is_negative),
        Finite { is_negative, digits, exponent } => (is_negative, digits, exponent),
    };
    let last_place =
        (exponent + digits.ilog2() as i32 - format.fraction_bits() as i32).max(least_exponent(format));
    let dropped = (last_place - exponent).max(0) as u32;
    let kept = digits.unbounded_shr(dropped);
    let rest = digits - kept.unbounded_shl(dropped);
    let is_outward = rounding == if is_negative { Rounding::Down } else { Rounding::Up };
    let rounds_out = match rounding {
        Rounding::Nearest => (1..128).contains(&dropped) && rest + (kept & 1) > 1 << (dropped - 1),
        _ => is_outward && rest != 0,
    };
    // A carry out of the fraction lands in the exponent, where it belongs.
    let fraction = (kept << (exponent - last_place).max(0)) + u128::from(rounds_out);
    let magnitude = (((last_place - least_exponent(format)) as u128) << format.fraction_bits()) + fraction;
    let largest = format.infinity() - u64::from(rounding != Rounding::Nearest && !is_outward);
    sign(is_negative) | magnitude.min(largest.into()) as u64
}
