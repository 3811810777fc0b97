//! Operations as SMT-LIB text, whose operands go by [`name`].

use super::{BinaryOp, FloatFormat, FloatOp, Integer, Node, Term, Terms, UnaryOp, mask};

/// It holds every float and every 65-bit integer exactly.
const WIDE: &str = "(_ to_fp 12 66)";

pub fn name(term: Term) -> String {
    format!("t{}", term.index())
}

/// `None` if the term is not bit-vector arithmetic.
pub fn arithmetic(terms: &Terms, term: Term) -> Option<String> {
    let width = terms.width(term);
    let bit = |index: u32, of: Term| format!("((_ extract {index} {index}) {})", name(of));
    Some(match terms.node(term) {
        Node::Const(value) => format!("(_ bv{value} {width})"),
        Node::Unary(UnaryOp::Not, a) => format!("(bvnot {})", name(a)),
        // z3 rewrites `bvneg` to a product, and then cannot see that it is `~a + 1`.
        Node::Unary(UnaryOp::Negate, a) => format!("(bvadd (bvnot {}) (_ bv1 {width}))", name(a)),
        Node::Unary(UnaryOp::CountOnes, a) => (0..width).fold(format!("(_ bv0 {width})"), |sum, index| {
            format!("(bvadd {sum} ((_ zero_extend {}) {}))", width - 1, bit(index, a))
        }),
        Node::Unary(UnaryOp::LeadingZeros, a) => {
            (0..width).fold(format!("(_ bv{width} {width})"), |lower, index| {
                format!("(ite (= {} #b1) (_ bv{} {width}) {lower})", bit(index, a), width - 1 - index)
            })
        }
        Node::Unary(UnaryOp::Reverse, a) => {
            (1..width).fold(bit(0, a), |upper, index| format!("(concat {upper} {})", bit(index, a)))
        }
        Node::Binary(op, a, b) => binary(terms, op, a, b),
        Node::Slice(a, low) => format!("((_ extract {} {low}) {})", low + width - 1, name(a)),
        Node::SignExtend(a) => format!("((_ sign_extend {}) {})", width - terms.width(a), name(a)),
        Node::Select(test, a, b) => format!("(ite (= {} #b1) {} {})", name(test), name(a), name(b)),
        Node::Float(op, format, [a, b, _], _) if op.is_comparison() => comparison(op, format, a, b),
        _ => return None,
    })
}

/// Floats that are not NaNs are ordered as their magnitudes, negated under a sign.
fn comparison(op: FloatOp, format: FloatFormat, a: Term, b: Term) -> String {
    let width = format.width();
    let magnitude = |x: Term| format!("(bvand {} (_ bv{} {width}))", name(x), format.canonical_nan());
    let is_number = |x: Term| format!("(bvule {} (_ bv{} {width}))", magnitude(x), format.infinity());
    let rank = |x: Term| format!("(ite (= {0} {1}) {0} (bvneg {0}))", magnitude(x), name(x));
    let test = if op == FloatOp::Less { "bvslt" } else { "=" };
    format!("(ite (and {} {} ({test} {} {})) #b1 #b0)", is_number(a), is_number(b), rank(a), rank(b))
}

fn binary(terms: &Terms, op: BinaryOp, a: Term, b: Term) -> String {
    let function = match op {
        BinaryOp::Add => "bvadd",
        BinaryOp::Subtract => "bvsub",
        BinaryOp::Multiply => "bvmul",
        BinaryOp::Divide => "bvudiv",
        BinaryOp::Remainder => "bvurem",
        BinaryOp::And => "bvand",
        BinaryOp::Or => "bvor",
        BinaryOp::Xor => "bvxor",
        BinaryOp::ShiftLeft => "bvshl",
        BinaryOp::ShiftRight => "bvlshr",
        BinaryOp::ShiftRightSigned => "bvashr",
        BinaryOp::Equal => "=",
        BinaryOp::Less => "bvult",
        BinaryOp::LessSigned => "bvslt",
        BinaryOp::Concat => "concat",
    };
    let (x, y, width, count_width) = (name(a), name(b), terms.width(a), terms.width(b));
    match op {
        BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned => {
            format!("(ite ({function} {x} {y}) #b1 #b0)")
        }
        _ if op.is_shift() && count_width < width => {
            format!("({function} {x} ((_ zero_extend {}) {y}))", width - count_width)
        }
        _ if op.is_shift() && count_width > width => {
            let extend = if op == BinaryOp::ShiftRightSigned { "sign_extend" } else { "zero_extend" };
            format!(
                "((_ extract {} 0) ({function} ((_ {extend} {}) {x}) {y}))",
                width - 1,
                count_width - width
            )
        }
        _ => format!("({function} {x} {y})"),
    }
}

/// The result in SMT-LIB's own theory: a float if the operation gives one, and otherwise bits. `operands` and `rounding` are bits.
pub fn float(op: FloatOp, format: FloatFormat, operands: [String; 3], rounding: &str) -> String {
    let mode = format!(
        "(ite (= {rounding} #b00) RNE (ite (= {rounding} #b01) RTN (ite (= {rounding} #b10) RTP RTZ)))"
    );
    let [a, b, c] = operands.each_ref().map(|bits| format!("((_ to_fp {}) {bits})", sizes(format)));
    match op {
        FloatOp::Add => format!("(fp.add {mode} {a} {b})"),
        FloatOp::Multiply => format!("(fp.mul {mode} {a} {b})"),
        FloatOp::MultiplyAdd => format!("(fp.fma {mode} {a} {b} {c})"),
        FloatOp::Divide => format!("(fp.div {mode} {a} {b})"),
        FloatOp::SquareRoot => format!("(fp.sqrt {mode} {a})"),
        FloatOp::Round => format!("(fp.roundToIntegral {mode} {a})"),
        FloatOp::Less => format!("(ite (fp.lt {a} {b}) #b1 #b0)"),
        FloatOp::Equal => format!("(ite (fp.eq {a} {b}) #b1 #b0)"),
        FloatOp::ConvertTo(target) => format!("((_ to_fp {}) {mode} {a})", sizes(target)),
        FloatOp::ToInteger(integer) => clamped(&format!("(fp.roundToIntegral {mode} {a})"), integer),
        FloatOp::FromInteger(Integer { is_signed, .. }) => {
            let convert = if is_signed { "to_fp" } else { "to_fp_unsigned" };
            format!("((_ {convert} {}) {mode} {})", sizes(format), operands[0])
        }
    }
}

/// The bits of the exponent, and of the significand with its hidden one.
pub fn sizes(format: FloatFormat) -> String {
    format!("{} {}", format.width() - format.fraction_bits() - 1, format.fraction_bits() + 1)
}

fn clamped(whole: &str, Integer { bits, is_signed }: Integer) -> String {
    let roomy = u32::from(bits) + 1;
    let most = mask(u32::from(bits) - u32::from(is_signed));
    let [least, most] =
        [if is_signed { !most & mask(roomy) } else { 0 }, most].map(|end| format!("(_ bv{end} {roomy})"));
    let held = format!(
        "(ite (fp.isNaN r) (_ bv0 {roomy}) (ite (fp.leq r ({WIDE} RNE {least})) {least} \
         (ite (fp.geq r ({WIDE} RNE {most})) {most} ((_ fp.to_sbv {roomy}) RTZ r))))"
    );
    format!("(let ((r ({WIDE} RNE {whole}))) ((_ extract {} 0) {held}))", bits - 1)
}
