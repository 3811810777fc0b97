//! Float operations in SMT-LIB's own theory, on bits.

use sassure_lang::ir::{FloatFormat, FloatOp, Integer, mask};

/// It holds every float and every 65-bit integer exactly.
const WIDE: &str = "(_ to_fp 12 66)";

/// Says that `bits` are the result. They, `operands` and `rounding` name bit vectors.
pub fn defines(
    bits: &str,
    op: FloatOp,
    format: FloatFormat,
    operands: [String; 3],
    rounding: &str,
) -> String {
    let mode = format!(
        "(ite (= {rounding} #b00) RNE (ite (= {rounding} #b01) RTN (ite (= {rounding} #b10) RTP RTZ)))"
    );
    let [a, b, c] = operands.each_ref().map(|bits| format!("((_ to_fp {}) {bits})", sizes(format)));
    let result = match op {
        FloatOp::Add => format!("(fp.add {mode} {a} {b})"),
        FloatOp::Multiply => format!("(fp.mul {mode} {a} {b})"),
        FloatOp::MultiplyAdd => format!("(fp.fma {mode} {a} {b} {c})"),
        FloatOp::Divide => format!("(fp.div {mode} {a} {b})"),
        FloatOp::SquareRoot => format!("(fp.sqrt {mode} {a})"),
        FloatOp::Round => format!("(fp.roundToIntegral {mode} {a})"),
        FloatOp::Less => return format!("(= (= {bits} #b1) (fp.lt {a} {b}))"),
        FloatOp::Equal => return format!("(= (= {bits} #b1) (fp.eq {a} {b}))"),
        FloatOp::ConvertTo(target) => format!("((_ to_fp {}) {mode} {a})", sizes(target)),
        FloatOp::ToInteger(integer) => {
            return format!("(= {bits} {})", clamped(&format!("(fp.roundToIntegral {mode} {a})"), integer));
        }
        FloatOp::FromInteger(Integer { is_signed, .. }) => {
            let convert = if is_signed { "to_fp" } else { "to_fp_unsigned" };
            format!("((_ {convert} {}) {mode} {})", sizes(format), operands[0])
        }
    };
    let format = op.result_format(format).unwrap_or(format);
    let nan = format!("(_ bv{} {})", format.canonical_nan(), format.width());
    format!(
        "(let ((r {result})) (ite (fp.isNaN r) (= {bits} {nan}) (= ((_ to_fp {}) {bits}) r)))",
        sizes(format)
    )
}

/// The bits of the exponent, and of the significand with its hidden one.
fn sizes(format: FloatFormat) -> String {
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
