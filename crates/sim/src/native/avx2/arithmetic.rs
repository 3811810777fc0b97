//! Instruction selection for each micro-operation, on eight lanes.

use dynasmrt::DynasmApi;
use sassure_lang::ir::{FloatFormat, Rounding};

use crate::graph::{Node, SIGN, Value};
use crate::native::emitter::Emitter;
use crate::native::layout::{CELL, Cell};
use crate::native::registers::{Place, Register};
use crate::ops::{Float, Kind};

/// In the immediate of `vroundps` and `vroundpd`, this bit keeps an inexact result quiet.
const NO_EXCEPTION: i8 = 8;

/// Where a floating-point operation finds its first two operands, and where its result goes.
struct FloatOperands {
    x: Register,
    y: Place,
    /// For a multiply-add, this already holds the addend.
    to: Register,
}

impl Emitter {
    /// Emits a node, and gives the register that holds its result.
    pub fn compute(&mut self, (kind, operands): Node) -> Register {
        let [a, b, c] = operands;
        match (kind, a, b) {
            (Kind::Single(op, rounding), ..) => self.single(op, rounding, operands),
            (Kind::Double(op, rounding), ..) => self.double(op, rounding, operands),
            (Kind::MultiplyHigh | Kind::MultiplyHighSigned, ..) => self.multiply_high(kind, a, b),
            (Kind::Gather, Value::Cell(snapshot), _) => self.gather(snapshot, b),
            (Kind::Lows | Kind::Highs, ..) => {
                let x = self.register(a);
                let y = self.register(b);
                let to = self.spare();
                self.words_of_pairs(kind, to, x, y);
                to
            }
            (Kind::Select, ..) => {
                let test = self.register(a);
                let set = self.place(b);
                let clear = self.register(c);
                let to = self.spare();
                vector!(self, vblendvps, to, clear; set; Ry(test));
                to
            }
            (Kind::Spread, ..) => {
                let bit = self.place(a);
                let to = self.spare();
                vector!(self, vmovdqa, to; bit);
                to
            }
            (
                Kind::ShiftLeft | Kind::ShiftRight | Kind::ShiftRightSigned,
                _,
                Value::Constant(places),
            ) => self.shift_by_constant(kind, a, places),
            (Kind::Less, ..) => self.less(a, b),
            // The processor has only a test for greater.
            (Kind::LessSigned, ..) => self.binary(kind, b, a),
            _ => self.binary(kind, a, b),
        }
    }

    fn binary(&mut self, kind: Kind, a: Value, b: Value) -> Register {
        let x = self.register(a);
        let y = self.place(b);
        let to = self.spare();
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

    fn shift_by_constant(&mut self, kind: Kind, a: Value, places: u32) -> Register {
        let x = self.register(a);
        let to = self.spare();
        let places = places.min(32) as i8;
        match kind {
            Kind::ShiftLeft => x86!(self; vpslld Ry(to), Ry(x), places),
            Kind::ShiftRight => x86!(self; vpsrld Ry(to), Ry(x), places),
            _ => x86!(self; vpsrad Ry(to), Ry(x), places),
        }
        to
    }

    /// An unsigned comparison is a signed one with the top bits inverted.
    fn less(&mut self, a: Value, b: Value) -> Register {
        // Both operands get their registers first, so that neither is given up as a spare.
        for operand in [a, b] {
            if !matches!(operand, Value::Constant(_)) {
                self.register(operand);
            }
        }
        let x = self.with_sign_inverted(a);
        let y = self.with_sign_inverted(b);
        x86!(self; vpcmpgtd Ry(x), Ry(y), Ry(x));
        x
    }

    fn with_sign_inverted(&mut self, value: Value) -> Register {
        let to = self.spare();
        if let Value::Constant(constant) = value {
            let inverted = self.constant(constant ^ SIGN);
            vector!(self, vmovdqa, to; inverted);
        } else {
            let word = self.register(value);
            let sign = self.constant(SIGN);
            vector!(self, vpxor, to, word; sign);
        }
        to
    }

    /// The processor multiplies only the even lanes into 64 bits, so the odd ones are moved there.
    fn multiply_high(&mut self, kind: Kind, a: Value, b: Value) -> Register {
        let x = self.register(a);
        let y = self.register(b);
        let even = self.spare();
        let odd = self.spare();
        x86!(self
            ; vmovshdup Ry(even), Ry(x)
            ; vmovshdup Ry(odd), Ry(y)
        );
        if kind == Kind::MultiplyHigh {
            x86!(self
                ; vpmuludq Ry(odd), Ry(odd), Ry(even)
                ; vpmuludq Ry(even), Ry(x), Ry(y)
            );
        } else {
            x86!(self
                ; vpmuldq Ry(odd), Ry(odd), Ry(even)
                ; vpmuldq Ry(even), Ry(x), Ry(y)
            );
        }
        x86!(self; vmovshdup Ry(even), Ry(even));
        self.take_lanes(even, odd, 0xaa);
        even
    }

    /// Permutes each quarter of the snapshot by the lane's low three bits. The next two bits then
    /// choose among the four results.
    fn gather(&mut self, snapshot: Cell, lane: Value) -> Register {
        let lane = self.register(lane);
        let low_half = self.spare();
        let high_half = self.spare();
        let other = self.spare();
        let test = self.spare();
        x86!(self; vpslld Ry(test), Ry(lane), 28);
        for (half, at) in [(low_half, snapshot), (high_half, snapshot + 2 * CELL)] {
            x86!(self
                ; vpermd Ry(half), Ry(lane), [context + at]
                ; vpermd Ry(other), Ry(lane), [context + at + CELL]
                ; vblendvps Ry(half), Ry(half), Ry(other), Ry(test)
            );
        }
        x86!(self
            ; vpslld Ry(test), Ry(lane), 27
            ; vblendvps Ry(other), Ry(low_half), Ry(high_half), Ry(test)
        );
        other
    }

    /// Sets the processor's rounding if the operation obeys it, and finds the operands.
    fn float_operands(
        &mut self,
        op: Float,
        rounding: Rounding,
        [a, b, c]: [Value; 3],
    ) -> FloatOperands {
        use Float::*;
        if matches!(
            op,
            Add | Multiply | MultiplyAdd | Divide | SquareRoot | FromInteger
        ) {
            self.round_by(rounding);
        }
        let x = self.register(a);
        let y = self.place(b);
        let to = self.spare();
        if op == MultiplyAdd {
            let addend = self.place(c);
            vector!(self, vmovaps, to; addend);
        }
        FloatOperands { x, y, to }
    }

    fn single(&mut self, op: Float, rounding: Rounding, operands: [Value; 3]) -> Register {
        let FloatOperands { x, y, to } = self.float_operands(op, rounding, operands);
        match op {
            Float::Add => vector!(self, vaddps, to, x; y),
            Float::Multiply => vector!(self, vmulps, to, x; y),
            Float::MultiplyAdd => vector!(self, vfmadd231ps, to, x; y),
            Float::Divide => vector!(self, vdivps, to, x; y),
            Float::SquareRoot => x86!(self; vsqrtps Ry(to), Ry(x)),
            Float::Round => x86!(self; vroundps Ry(to), Ry(x), NO_EXCEPTION | rounding as i8),
            Float::Canonical => {
                let nan = self.constant(FloatFormat::F32.canonical_nan() as u32);
                x86!(self; vcmpunordps Ry(to), Ry(x), Ry(x));
                vector!(self, vblendvps, to, x; nan; Ry(to));
            }
            Float::Widen => x86!(self
                ; vpackusdw Ry(to), Ry(x), Ry(x)
                ; vpermq Ry(to), Ry(to), 8
                ; vcvtph2ps Ry(to), Rx(to)
            ),
            Float::Narrow => x86!(self
                ; vcvtps2ph Rx(to), Ry(x), rounding as i8
                ; vpmovzxwd Ry(to), Rx(to)
            ),
            Float::FromInteger => x86!(self; vcvtdq2ps Ry(to), Ry(x)),
            Float::Truncate => x86!(self; vcvttps2dq Ry(to), Ry(x)),
            Float::Less | Float::Equal => unreachable!("singles are compared into bits"),
        }
        to
    }

    fn double(&mut self, op: Float, rounding: Rounding, operands: [Value; 3]) -> Register {
        let FloatOperands { x, y, to } = self.float_operands(op, rounding, operands);
        if let Float::Widen | Float::FromInteger = op {
            // These want the low words of the four pairs side by side.
            x86!(self
                ; vpshufd Ry(to), Ry(x), 8
                ; vpermq Ry(to), Ry(to), 8
            );
        }
        match op {
            Float::Add => vector!(self, vaddpd, to, x; y),
            Float::Multiply => vector!(self, vmulpd, to, x; y),
            Float::MultiplyAdd => {
                let y = self.register(operands[1]);
                self.add_product_of_doubles(to, x, y);
            }
            Float::Divide => vector!(self, vdivpd, to, x; y),
            Float::Less => vector!(self, vcmpltpd, to, x; y),
            Float::Equal => vector!(self, vcmpeqpd, to, x; y),
            Float::SquareRoot => x86!(self; vsqrtpd Ry(to), Ry(x)),
            Float::Round => x86!(self; vroundpd Ry(to), Ry(x), NO_EXCEPTION | rounding as i8),
            Float::Canonical => {
                let nans = [FloatFormat::F64.canonical_nan(); 4];
                let nan = self.cells.vector(bytemuck::cast(nans));
                x86!(self
                    ; vcmpunordpd Ry(to), Ry(x), Ry(x)
                    ; vblendvpd Ry(to), Ry(x), [context + nan], Ry(to)
                );
            }
            Float::Widen => x86!(self; vcvtps2pd Ry(to), Rx(to)),
            Float::FromInteger => x86!(self; vcvtdq2pd Ry(to), Rx(to)),
            Float::Narrow => {
                self.round_by(rounding);
                x86!(self
                    ; vcvtpd2ps Rx(to), Ry(x)
                    ; vpmovzxdq Ry(to), Rx(to)
                );
            }
            Float::Truncate => x86!(self
                ; vcvttpd2dq Rx(to), Ry(x)
                ; vpmovzxdq Ry(to), Rx(to)
            ),
        }
        to
    }
}
