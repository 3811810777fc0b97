//! Algebraic laws of the primitives, and both software floats against the host's own arithmetic.

use quickcheck::{Gen, QuickCheck, Testable};
use sassure_lang::ir::{BinaryOp, Builder, FloatFormat, FloatOp, Integer, Rounding, UnaryOp, mask};
use sassure_semantics::float;
use sassure_sim::softfloat;

fn holds(law: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(50_000).max_tests(50_000).quickcheck(law);
}

/// Operations on constants of one width.
struct Bits(u32);

impl Bits {
    fn of(width: u8) -> Bits {
        Bits(u32::from(width) % 128 + 1)
    }

    fn binary(&self, op: BinaryOp, a: u128, b: u128) -> u128 {
        let mut terms = Builder::default();
        let (a, b) = (terms.constant(a, self.0), terms.constant(b, self.0));
        let result = terms.binary(op, a, b);
        terms.as_constant(result).unwrap()
    }

    fn unary(&self, op: UnaryOp, a: u128) -> u128 {
        let mut terms = Builder::default();
        let a = terms.constant(a, self.0);
        let result = terms.unary(op, a);
        terms.as_constant(result).unwrap()
    }
}

#[test]
fn integers_form_a_ring() {
    use BinaryOp::*;
    holds(
        (|width, a, b, c| {
            let bits = Bits::of(width);
            let op = |op, a, b| bits.binary(op, a, b);
            op(Multiply, a, op(Add, b, c)) == op(Add, op(Multiply, a, b), op(Multiply, a, c))
                && op(Subtract, a, b) == op(Add, a, bits.unary(UnaryOp::Negate, b))
                && bits.unary(UnaryOp::Negate, a) == op(Add, bits.unary(UnaryOp::Not, a), 1)
        }) as fn(u8, u128, u128, u128) -> bool,
    );
}

#[test]
fn a_quotient_and_remainder_give_the_dividend_back() {
    use BinaryOp::*;
    holds(
        (|width, a, b| {
            let bits = Bits::of(width);
            let op = |op, a, b| bits.binary(op, a, b);
            op(Add, op(Multiply, op(Divide, a, b), b), op(Remainder, a, b)) == a & mask(bits.0)
        }) as fn(u8, u128, u128) -> bool,
    );
}

#[test]
fn reversing_turns_one_shift_into_the_other() {
    holds(
        (|width, a, count| {
            let (bits, count) = (Bits::of(width), u128::from(count));
            let reverse = |a| bits.unary(UnaryOp::Reverse, a);
            reverse(bits.binary(BinaryOp::ShiftLeft, a, count))
                == bits.binary(BinaryOp::ShiftRight, reverse(a), count)
        }) as fn(u8, u128, u8) -> bool,
    );
}

/// Floats whose exponents are near each other or at an end, and whose fractions have long runs.
fn shaped(format: FloatFormat, shape: u8, (bits, runs): (u64, u8)) -> u64 {
    let (unit, noise) =
        (1 << format.fraction_bits(), bits.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23));
    let top = format.infinity() / unit;
    let exponent = [noise % (top + 1), top / 2 + noise % 3, noise % 3, top - noise % 3, top / 4 + noise % 3]
        [usize::from(shape + runs % 2) % 5];
    let fraction = [noise >> 7, noise << (runs % 53), !(noise << (runs % 53)), bits][usize::from(runs / 64)];
    (noise & format.sign_bit()) | (exponent * unit) | (fraction % unit)
}

type Operand = (u64, u8);

#[test]
fn the_two_software_floats_agree() {
    holds(
        (|choice: (u8, u8, u8, u8), a, b, c| {
            let (format, rounding) =
                (FloatFormat::ALL[usize::from(choice.0 % 4)], Rounding::from_bits(choice.1.into()));
            let operands = [a, b, c].map(|operand| shaped(format, choice.2 % 5, operand));
            let convert = FloatOp::ConvertTo(FloatFormat::ALL[usize::from(choice.3 % 4)]);
            let integer =
                Integer { bits: [8, 16, 32, 64][usize::from(choice.3 / 4 % 4)], is_signed: choice.3 >= 128 };
            let others = [convert, FloatOp::ToInteger(integer), FloatOp::FromInteger(integer)];
            let arithmetic =
                FloatOp::PLAIN.into_iter().filter(|op| !matches!(op, FloatOp::Less | FloatOp::Equal));
            arithmetic.chain(others).all(|op| {
                let operands = operands.map(|bits| bits & mask(op.operand_width(format)) as u64);
                float::apply(op, format, operands.map(u128::from), rounding)
                    == softfloat::apply(op, format, operands, rounding).into()
            })
        }) as fn((u8, u8, u8, u8), Operand, Operand, Operand) -> bool,
    );
}

#[test]
fn rounding_to_nearest_is_the_hosts() {
    holds(
        (|shape: u8, a, b, c| {
            let (format, long) = (FloatFormat::F64, Integer { bits: 64, is_signed: true });
            let operands = [a, b, c].map(|operand| shaped(format, shape % 5, operand));
            let [x, y, z] = operands.map(f64::from_bits);
            let ours = |op| float::apply(op, format, operands.map(u128::from), Rounding::Nearest) as u64;
            let same = |ours: u64, host: f64| {
                ours == if host.is_nan() { format.canonical_nan() } else { host.to_bits() }
            };
            same(ours(FloatOp::Add), x + y)
                && same(ours(FloatOp::Multiply), x * y)
                && same(ours(FloatOp::MultiplyAdd), x.mul_add(y, z))
                && same(ours(FloatOp::Divide), x / y)
                && same(ours(FloatOp::SquareRoot), x.sqrt())
                && same(ours(FloatOp::Round), x.round_ties_even())
                && [ours(FloatOp::Less), ours(FloatOp::Equal)] == [x < y, x == y].map(u64::from)
                && ours(FloatOp::ToInteger(long)) == x.round_ties_even() as i64 as u64
                && same(ours(FloatOp::FromInteger(long)), operands[0] as i64 as f64)
                && (x.is_nan() || ours(FloatOp::ConvertTo(FloatFormat::F32)) == (x as f32).to_bits().into())
        }) as fn(u8, Operand, Operand, Operand) -> bool,
    );
}
