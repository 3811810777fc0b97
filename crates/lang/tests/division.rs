//! Signed division, against Rust's for every pair of bytes.

use sassure_lang::{Request, compile};

#[test]
fn signed_division_rounds_toward_zero() {
    let text = "isa x { theorem t(a: u8, b: u8, quotient: u8, remainder: u8) {
        code {}
        ensures signed(a) / signed(b) == signed(quotient) && signed(a) % signed(b) == signed(remainder)
    } }";
    let request = Request {
        texts: vec![("x.isa".to_owned(), text.to_owned())],
        ..Request::default()
    };
    let isas = compile(&request).unwrap();
    let theorem = &isas[0].theorems[0];
    for a in i8::MIN..=i8::MAX {
        for b in i8::MIN..=i8::MAX {
            // SMT-LIB defines the results for a divisor of zero.
            let (quotient, remainder) = match b {
                0 => (if a < 0 { 1 } else { -1 }, a),
                _ => (a.wrapping_div(b), a.wrapping_rem(b)),
            };
            let values = [a, b, quotient, remainder].map(|byte| u64::from(byte.cast_unsigned()));
            assert_eq!(
                theorem.terms.evaluate_with(&values)[theorem.ensures.index()],
                1,
                "{a} / {b}"
            );
        }
    }
}
