//! Exact floating-point arithmetic in integers, for the formats and roundings that the vector unit lacks.

use sassure_lang::ir::{FloatFormat, FloatOp, Integer, Rounding};

pub fn apply(op: FloatOp, format: FloatFormat, operands: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = operands.map(|bits| unpack(format, bits));
    let exact = match op {
        FloatOp::Add => sum(a, b, rounding),
        FloatOp::Multiply => product(a, b),
        FloatOp::MultiplyAdd => sum(product(a, b), c, rounding),
        FloatOp::Divide => quotient(a, b),
        FloatOp::SquareRoot => root(a),
        FloatOp::Round => whole(a, rounding),
        FloatOp::ConvertTo(_) => a,
        FloatOp::FromInteger(Integer { bits, is_signed }) => {
            let is_negative = is_signed && operands[0] >> (bits - 1) == 1;
            let digits = if is_negative { (1 << bits) - u128::from(operands[0]) } else { operands[0].into() };
            Finite { is_negative, digits, exponent: 0 }
        }
        FloatOp::ToInteger(integer) => return clamped(whole(a, rounding), integer),
        FloatOp::Less | FloatOp::Equal => unreachable!("a comparison is always lowered"),
    };
    pack(op.result_format(format).unwrap_or(format), exact, rounding)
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
    let (is_negative, magnitude) = (bits & format.sign_bit() != 0, bits & format.canonical_nan());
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

/// Exact but for its lowest bit, as a sum is.
fn quotient(a: Number, b: Number) -> Number {
    match (a, b) {
        (
            Finite { is_negative: s, digits: m @ 1.., exponent: e },
            Finite { is_negative: t, digits: n @ 1.., exponent: f },
        ) => {
            let places = m.leading_zeros() - 2;
            let digits = ((m << places) / n) << 1 | u128::from(!(m << places).is_multiple_of(n));
            Finite { is_negative: s != t, digits, exponent: e - f - places as i32 - 1 }
        }
        (_, Finite { is_negative, digits: 0, .. }) => product(a, Infinite { is_negative }),
        (_, Infinite { is_negative }) => product(a, Finite { is_negative, digits: 0, exponent: 0 }),
        _ => product(a, b),
    }
}

/// Exact but for its lowest bit, as a sum is.
fn root(a: Number) -> Number {
    match a {
        Finite { digits: 0, .. } | Infinite { is_negative: false } => a,
        Finite { is_negative: false, digits, exponent } => {
            let room = digits.leading_zeros() as i32;
            let places = room - (exponent - room).rem_euclid(2);
            let (square, exponent) = (digits << places, (exponent - places) / 2);
            let digits = square.isqrt();
            Finite { is_negative: false, digits: digits | u128::from(digits * digits != square), exponent }
        }
        _ => Nan,
    }
}

fn whole(a: Number, rounding: Rounding) -> Number {
    match a {
        Finite { is_negative, digits, exponent: exponent @ ..0 } => Finite {
            is_negative,
            digits: rounded(digits, -exponent as u32, is_negative, rounding),
            exponent: 0,
        },
        _ => a,
    }
}

fn clamped(whole: Number, Integer { bits, is_signed }: Integer) -> u64 {
    let (is_negative, magnitude) = match whole {
        Nan => return 0,
        Infinite { is_negative } => (is_negative, u128::MAX),
        Finite { is_negative, digits, exponent } => (is_negative, digits << exponent.min(64)),
    };
    let ones = u64::MAX >> (64 - bits);
    match (is_signed, is_negative) {
        (false, true) => 0,
        (true, true) => (magnitude.min(1 << (bits - 1)) as u64).wrapping_neg() & ones,
        (_, false) => magnitude.min((ones >> u8::from(is_signed)).into()) as u64,
    }
}

fn is_outward(rounding: Rounding, is_negative: bool) -> bool {
    rounding == if is_negative { Rounding::Down } else { Rounding::Up }
}

/// The digits without their lowest places.
fn rounded(digits: u128, dropped: u32, is_negative: bool, rounding: Rounding) -> u128 {
    let kept = digits.unbounded_shr(dropped);
    let rest = digits - kept.unbounded_shl(dropped);
    kept + u128::from(match rounding {
        Rounding::Nearest => (1..128).contains(&dropped) && rest + (kept & 1) > 1 << (dropped - 1),
        _ => is_outward(rounding, is_negative) && rest != 0,
    })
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
    let kept = rounded(digits, (last_place - exponent).max(0) as u32, is_negative, rounding);
    // A carry out of the fraction lands in the exponent, where it belongs.
    let fraction = kept << (exponent - last_place).max(0);
    let magnitude = (((last_place - least_exponent(format)) as u128) << format.fraction_bits()) + fraction;
    let stays_finite = rounding != Rounding::Nearest && !is_outward(rounding, is_negative);
    let largest = format.infinity() - u64::from(stays_finite);
    sign(is_negative) | magnitude.min(largest.into()) as u64
}
