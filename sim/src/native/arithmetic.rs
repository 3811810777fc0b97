//! Each micro-operation on eight lanes. A bit is a vector of all ones or all zeros in each lane.

use sassure_lang::ir::{FloatFormat, Rounding};

use super::Emitter;
use super::context::{CELL, field};
use super::registers::{Place, Register};
use crate::lower::graph::{Node, Value};
use crate::ops::{Float, Kind};

const SIGN: u32 = 1 << 31;

impl Emitter {
    /// Gives the register that holds the result.
    pub fn compute(&mut self, (kind, operands @ [a, b, c]): Node) -> Register {
        match (kind, a, b) {
            (Kind::Single(op, rounding), ..) => self.single(op, rounding, operands),
            (Kind::Double(op, rounding), ..) => self.double(op, rounding, operands),
            (Kind::MultiplyHigh | Kind::MultiplyHighSigned, ..) => self.multiply_high(kind, a, b),
            (Kind::Gather, Value::Cell(snapshot), _) => self.gather(snapshot, b),
            (Kind::Lows | Kind::Highs, ..) => {
                let (x, y, to) = (self.register(a), self.register(b), self.spare());
                self.words_of_pairs(to, [x, y], kind == Kind::Highs);
                to
            }
            (Kind::Less, ..) => self.less(a, b),
            (Kind::Select, ..) => {
                let (test, set, clear, to) =
                    (self.register(a), self.place(b), self.register(c), self.spare());
                vector!(self, vblendvps, to, clear; set; Ry(test));
                to
            }
            (Kind::Spread, ..) => {
                let (bit, to) = (self.place(a), self.spare());
                vector!(self, vmovdqa, to; bit);
                to
            }
            (Kind::ShiftLeft | Kind::ShiftRight | Kind::ShiftRightSigned, _, Value::Constant(places)) => {
                let (x, to, places) = (self.register(a), self.spare(), places.min(32) as i8);
                match kind {
                    Kind::ShiftLeft => x86!(self; vpslld Ry(to), Ry(x), places),
                    Kind::ShiftRight => x86!(self; vpsrld Ry(to), Ry(x), places),
                    _ => x86!(self; vpsrad Ry(to), Ry(x), places),
                }
                to
            }
            (Kind::LessSigned, ..) => self.binary(kind, b, a),
            _ => self.binary(kind, a, b),
        }
    }

    fn binary(&mut self, kind: Kind, a: Value, b: Value) -> Register {
        let (x, y, to) = (self.register(a), self.place(b), self.spare());
        match kind {
            Kind::Add => vector!(self, vpaddd, to, x; y),
            Kind::Subtract => vector!(self, vpsubd, to, x; y),
            Kind::Multiply => vector!(self, vpmulld, to, x; y),
            Kind::And | Kind::BitAnd => vector!(self, vpand, to, x; y),
            Kind::AndNot | Kind::BitAndNot => vector!(self, vpandn, to, x; y),
            Kind::Or | Kind::BitOr => vector!(self, vpor, to, x; y),
            Kind::Xor | Kind::BitXor => vector!(self, vpxor, to, x; y),
            Kind::ShiftLeft => vector!(self, vpsllvd, to, x; y),
            Kind::ShiftRight => vector!(self, vpsrlvd, to, x; y),
            Kind::ShiftRightSigned => vector!(self, vpsravd, to, x; y),
            Kind::PairFirst => vector!(self, vpunpckldq, to, x; y),
            Kind::PairLast => vector!(self, vpunpckhdq, to, x; y),
            Kind::Equal => vector!(self, vpcmpeqd, to, x; y),
            Kind::LessSigned => vector!(self, vpcmpgtd, to, x; y),
            Kind::SingleEqual => vector!(self, vcmpeqps, to, x; y),
            Kind::SingleLess => vector!(self, vcmpltps, to, x; y),
            _ => unreachable!("{kind:?} is not a plain operation of two vectors"),
        }
        to
    }

    /// Unsigned, which is signed with the top bits inverted.
    fn less(&mut self, a: Value, b: Value) -> Register {
        let [x, y] = [a, b].map(|operand| match operand {
            Value::Constant(constant) => Err(self.constant(constant ^ SIGN)),
            _ => Ok((self.register(operand), self.constant(SIGN))),
        });
        let [x, y] = [x, y].map(|operand| {
            let to = self.spare();
            match operand {
                Ok((word, sign)) => vector!(self, vpxor, to, word; sign),
                Err(inverted) => vector!(self, vmovdqa, to; inverted),
            }
            to
        });
        x86!(self; vpcmpgtd Ry(x), Ry(y), Ry(x));
        x
    }

    fn multiply_high(&mut self, kind: Kind, a: Value, b: Value) -> Register {
        let (x, y, even, odd) = (self.register(a), self.register(b), self.spare(), self.spare());
        x86!(self; vmovshdup Ry(even), Ry(x); vmovshdup Ry(odd), Ry(y));
        if kind == Kind::MultiplyHigh {
            x86!(self; vpmuludq Ry(odd), Ry(odd), Ry(even); vpmuludq Ry(even), Ry(x), Ry(y));
        } else {
            x86!(self; vpmuldq Ry(odd), Ry(odd), Ry(even); vpmuldq Ry(even), Ry(x), Ry(y));
        }
        x86!(self; vmovshdup Ry(even), Ry(even));
        self.take_lanes(even, odd, 0xaa);
        even
    }

    fn gather(&mut self, snapshot: i32, lane: Value) -> Register {
        let (lane, halves, other, test) =
            (self.register(lane), [self.spare(), self.spare()], self.spare(), self.spare());
        x86!(self; vpslld Ry(test), Ry(lane), 28);
        for (half, at) in halves.into_iter().zip([snapshot, snapshot + 2 * CELL]) {
            x86!(self
                ; vpermd Ry(half), Ry(lane), [context + at]
                ; vpermd Ry(other), Ry(lane), [context + at + CELL]
                ; vblendvps Ry(half), Ry(half), Ry(other), Ry(test)
            );
        }
        x86!(self; vpslld Ry(test), Ry(lane), 27; vblendvps Ry(other), Ry(halves[0]), Ry(halves[1]), Ry(test));
        other
    }

    pub fn round_by(&mut self, rounding: Rounding) {
        if std::mem::replace(&mut self.rounding, rounding) != rounding {
            x86!(self; vldmxcsr [context + field!(roundings) + 4 * rounding as i32]);
        }
    }

    /// The first operand in a register, the others anywhere, and a register for the result.
    fn float_operands(
        &mut self,
        op: Float,
        rounding: Rounding,
        [a, b, c]: [Value; 3],
    ) -> (Register, Place, Register) {
        use Float::*;
        if matches!(op, Add | Multiply | MultiplyAdd | Divide | SquareRoot | FromInteger) {
            self.round_by(rounding);
        }
        let (x, y, to) = (self.register(a), self.place(b), self.spare());
        if op == MultiplyAdd {
            let addend = self.place(c);
            vector!(self, vmovaps, to; addend);
        }
        (x, y, to)
    }

    fn single(&mut self, op: Float, rounding: Rounding, operands: [Value; 3]) -> Register {
        let (x, y, to) = self.float_operands(op, rounding, operands);
        match op {
            Float::Add => vector!(self, vaddps, to, x; y),
            Float::Multiply => vector!(self, vmulps, to, x; y),
            Float::MultiplyAdd => vector!(self, vfmadd231ps, to, x; y),
            Float::Divide => vector!(self, vdivps, to, x; y),
            Float::SquareRoot => x86!(self; vsqrtps Ry(to), Ry(x)),
            Float::Round => x86!(self; vroundps Ry(to), Ry(x), 8 | rounding as i8),
            Float::Canonical => {
                let nan = self.constant(FloatFormat::F32.canonical_nan() as u32);
                x86!(self; vcmpunordps Ry(to), Ry(x), Ry(x));
                vector!(self, vblendvps, to, x; nan; Ry(to));
            }
            Float::Widen => {
                x86!(self; vpackusdw Ry(to), Ry(x), Ry(x); vpermq Ry(to), Ry(to), 8; vcvtph2ps Ry(to), Rx(to))
            }
            Float::Narrow => x86!(self; vcvtps2ph Rx(to), Ry(x), rounding as i8; vpmovzxwd Ry(to), Rx(to)),
            Float::FromInteger => x86!(self; vcvtdq2ps Ry(to), Ry(x)),
            Float::Truncate => x86!(self; vcvttps2dq Ry(to), Ry(x)),
            Float::Less | Float::Equal => unreachable!("singles are compared into bits"),
        }
        to
    }

    fn double(&mut self, op: Float, rounding: Rounding, operands: [Value; 3]) -> Register {
        let (x, y, to) = self.float_operands(op, rounding, operands);
        if let Float::Widen | Float::FromInteger = op {
            x86!(self; vpshufd Ry(to), Ry(x), 8; vpermq Ry(to), Ry(to), 8);
        }
        match op {
            Float::Add => vector!(self, vaddpd, to, x; y),
            Float::Multiply => vector!(self, vmulpd, to, x; y),
            Float::MultiplyAdd => {
                let y = self.register(operands[1]);
                self.add_product_of_doubles(to, [x, y]);
            }
            Float::Divide => vector!(self, vdivpd, to, x; y),
            Float::Less => vector!(self, vcmpltpd, to, x; y),
            Float::Equal => vector!(self, vcmpeqpd, to, x; y),
            Float::SquareRoot => x86!(self; vsqrtpd Ry(to), Ry(x)),
            Float::Round => x86!(self; vroundpd Ry(to), Ry(x), 8 | rounding as i8),
            Float::Canonical => {
                let nan = self.cells.vector(bytemuck::cast([FloatFormat::F64.canonical_nan(); 4]));
                x86!(self; vcmpunordpd Ry(to), Ry(x), Ry(x); vblendvpd Ry(to), Ry(x), [context + nan], Ry(to));
            }
            Float::Widen => x86!(self; vcvtps2pd Ry(to), Rx(to)),
            Float::FromInteger => x86!(self; vcvtdq2pd Ry(to), Rx(to)),
            Float::Narrow => {
                self.round_by(rounding);
                x86!(self; vcvtpd2ps Rx(to), Ry(x); vpmovzxdq Ry(to), Rx(to));
            }
            Float::Truncate => x86!(self; vcvttpd2dq Rx(to), Ry(x); vpmovzxdq Ry(to), Rx(to)),
        }
        to
    }
}
