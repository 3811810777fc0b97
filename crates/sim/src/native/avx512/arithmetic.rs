//! Instruction selection for each micro-operation.

use sassure_lang::ir::{FloatFormat, Rounding};

use super::evex::Operand::Register;
use super::evex::*;
use super::registers::{FIRST_SCRATCH, Half, MaskRegister, SCRATCH_MASK, Vector};
use super::state::Avx512;
use crate::frame::{Frame, Sort};
use crate::graph::{Function, Node, TRUE, Value, ZERO};
use crate::ops::{Float, Kind};

/// In the immediate of `vrndscaleps`, this bit keeps an inexact result quiet.
const NO_EXCEPTION: u8 = 8;
/// The table by which `vfixupimmps` passes its source on, but keeps its destination for a NaN.
const ALL_BUT_NANS: u32 = 0x1111_1100;

impl Avx512<'_> {
    /// Emits the node that gives a value.
    pub(super) fn compute(&mut self, result: Value, node: Node) {
        let (kind, [a, b, _]) = node;
        if kind.is_on_bits() {
            let to = self.logic_on_bits(kind, a, b);
            return self.define(Sort::Bit, to, result, Half::Low);
        }
        if kind.gives_bit() {
            return self.compare(result, kind, a, b);
        }
        for &half in self.halves(result) {
            let to = self.word(result, node, half);
            self.define(Sort::Word, to, result, half);
        }
    }

    /// Emits any bitwise function of two or three words, as one instruction.
    pub(super) fn logic(&mut self, result: Value, function: Function) {
        let [first, second, third] = function.leaves;
        let first = first.unwrap_or(ZERO);
        let second = second.unwrap_or(first);
        for &half in self.halves(result) {
            let x = self.operand(first, half);
            let y = self.vector(second, half);
            let to = self.overwritable(third.unwrap_or(second), half, result);
            self.emit(binary(VPTERNLOGD, to, y, x).with(function.table));
            self.define(Sort::Word, to, result, half);
        }
    }

    fn logic_on_bits(&mut self, kind: Kind, a: Value, b: Value) -> MaskRegister {
        let x = self.mask(a, Half::Low);
        if kind == Kind::BitXor && b == TRUE {
            let to = self.spare(Sort::Bit);
            self.on_mask(KNOTD, to, Register(x));
            return to;
        }
        let y = self.mask(b, Half::Low);
        let to = self.spare(Sort::Bit);
        let opcode = match kind {
            Kind::BitAnd => KANDD,
            Kind::BitAndNot => KANDND,
            Kind::BitOr => KORD,
            _ => KXORD,
        };
        self.on_masks(opcode, to, x, y);
        to
    }

    fn compare(&mut self, result: Value, kind: Kind, a: Value, b: Value) {
        let (opcode, test) = match kind {
            Kind::Equal => (VPCMPD, Test::Equal),
            Kind::LessSigned => (VPCMPD, Test::Less),
            Kind::Less => (VPCMPUD, Test::Less),
            Kind::SingleEqual => (VCMPPS, Test::Equal),
            _ => (VCMPPS, Test::Less),
        };
        let low = self.spare(Sort::Bit);
        let mut high = low;
        for &half in self.halves(result) {
            if half == Half::High {
                high = self.spare(Sort::Bit);
                self.define(Sort::Bit, high, result, half);
            }
            let x = self.vector(a, half);
            let y = self.operand(b, half);
            self.emit(binary(opcode, high, x, y).with(test as u8));
        }
        self.on_masks(KUNPCKWD, low, high, low);
        self.define(Sort::Bit, low, result, Half::Low);
    }

    /// Emits one half of a node that gives a word, and gives the register that holds it.
    fn word(&mut self, result: Value, (kind, operands): Node, half: Half) -> Vector {
        let [a, b, c] = operands;
        let opcode = match (kind, b) {
            (Kind::Single(Float::MultiplyAdd, rounding), _) => {
                return self.multiply_add(VFMADD231PS, rounding, result, operands, half);
            }
            (Kind::Double(Float::MultiplyAdd, rounding), _) => {
                let opcode = VFMADD231PS.on_doubles();
                return self.multiply_add(opcode, rounding, result, operands, half);
            }
            (Kind::Single(op, rounding), _) => return self.single(op, rounding, a, b, half),
            (Kind::Double(op, rounding), _) => return self.double(op, rounding, a, b, half),
            (Kind::MultiplyHigh, _) => return self.multiply_high(VPMULUDQ, a, b, half),
            (Kind::MultiplyHighSigned, _) => return self.multiply_high(VPMULDQ, a, b, half),
            (Kind::Gather, _) => return self.gather(a, b, half),
            (Kind::Select, _) => return self.select(a, b, c, half),
            (Kind::Spread, _) => {
                let bit = self.mask(a, half);
                return self.fresh(|to| unary(VPMOVM2D, to, Register(bit)));
            }
            (Kind::Broadcast, _) => return self.broadcast(a),
            (Kind::Lows | Kind::Highs, _) => {
                let x = self.vector(a, half);
                let y = self.operand(b, half);
                let words = if kind == Kind::Highs { 0xdd } else { 0x88 };
                return self.fresh(|to| binary(VSHUFPS, to, x, y).with(words));
            }
            (
                Kind::ShiftLeft | Kind::ShiftRight | Kind::ShiftRightSigned,
                Value::Constant(places),
            ) => {
                let way = match kind {
                    Kind::ShiftLeft => Shift::Left,
                    Kind::ShiftRight => Shift::Right,
                    _ => Shift::RightSigned,
                };
                let x = self.vector(a, half);
                return self.fresh(|to| shift(way, to, Register(x), places.min(32) as u8));
            }
            (Kind::Add, _) => VPADDD,
            (Kind::Subtract, _) => VPSUBD,
            (Kind::Multiply, _) => VPMULLD,
            (Kind::And, _) => VPANDD,
            (Kind::AndNot, _) => VPANDND,
            (Kind::Or, _) => VPORD,
            (Kind::Xor, _) => VPXORD,
            (Kind::ShiftLeft, _) => VPSLLVD,
            (Kind::ShiftRight, _) => VPSRLVD,
            (Kind::ShiftRightSigned, _) => VPSRAVD,
            (Kind::PairFirst, _) => VPUNPCKLDQ,
            (Kind::PairLast, _) => VPUNPCKHDQ,
            _ => unreachable!("{kind:?} gives no word"),
        };
        self.of_two(opcode, Rounding::Nearest, a, b, half)
    }

    /// Emits an instruction whose result goes to a spare register.
    fn fresh(&mut self, instruction: impl FnOnce(Vector) -> Instruction) -> Vector {
        let to = self.spare(Sort::Word);
        self.emit(instruction(to));
        to
    }

    /// The last operand of an instruction that rounds this way.
    fn last_operand(&mut self, value: Value, half: Half, rounding: Rounding) -> Operand {
        if rounding == Rounding::Nearest {
            self.operand(value, half)
        } else {
            Register(self.vector(value, half))
        }
    }

    fn of_two(
        &mut self,
        opcode: Opcode,
        rounding: Rounding,
        a: Value,
        b: Value,
        half: Half,
    ) -> Vector {
        let x = self.vector(a, half);
        let y = self.last_operand(b, half, rounding);
        self.fresh(|to| binary(opcode, to, x, y).rounded(rounding))
    }

    fn multiply_add(
        &mut self,
        opcode: Opcode,
        rounding: Rounding,
        result: Value,
        [a, b, c]: [Value; 3],
        half: Half,
    ) -> Vector {
        let x = self.vector(a, half);
        let y = self.last_operand(b, half, rounding);
        let to = self.overwritable(c, half, result);
        self.emit(binary(opcode, to, x, y).rounded(rounding));
        to
    }

    fn select(&mut self, test: Value, a: Value, b: Value, half: Half) -> Vector {
        let test = self.mask(test, half);
        let set = self.operand(a, half);
        if b == ZERO {
            return self.fresh(|to| copy(to, set).zero_outside(test));
        }
        let clear = self.vector(b, half);
        self.fresh(|to| binary(VPBLENDMD, to, clear, set).only_in(test))
    }

    fn broadcast(&mut self, bit: Value) -> Vector {
        let mut general = RUNNING_LANES;
        if bit != Value::Bit(Frame::RUNNING) {
            let mask = self.mask(bit, Half::Low);
            general = R9;
            self.on_mask(GENERAL_OF_MASK, general, Register(mask));
        }
        self.fresh(|to| unary(BROADCAST_GENERAL, to, Register(general)))
    }

    fn gather(&mut self, source: Value, lane: Value, half: Half) -> Vector {
        let [low, high] = self.vectors(source);
        let lane = self.operand(lane, half);
        let to = self.fresh(|to| copy(to, lane));
        self.emit(binary(VPERMI2D, to, low, Register(high)));
        to
    }

    /// The processor multiplies only the even lanes into 64 bits, so the odd ones are moved there.
    fn multiply_high(&mut self, opcode: Opcode, a: Value, b: Value, half: Half) -> Vector {
        let x = self.vector(a, half);
        let y = self.vector(b, half);
        let [even, odd] = [FIRST_SCRATCH, FIRST_SCRATCH + 1];
        self.emit(unary(VMOVSHDUP, even, Register(x)));
        self.emit(unary(VMOVSHDUP, odd, Register(y)));
        self.emit(binary(opcode, odd, odd, Register(even)));
        self.emit(binary(opcode, even, x, Register(y)));
        let high_words = self.table(|lane| lane | 1 | (lane & 1) << 4);
        let to = self.fresh(|to| copy(to, high_words));
        self.emit(binary(VPERMI2D, to, even, Register(odd)));
        to
    }

    fn single(&mut self, op: Float, rounding: Rounding, a: Value, b: Value, half: Half) -> Vector {
        if let Some(opcode) = arithmetic(op) {
            return self.of_two(opcode, rounding, a, b, half);
        }
        let x = self.vector(a, half);
        let to = self.spare(Sort::Word);
        let on_x = |opcode| unary(opcode, to, Register(x));
        match op {
            Float::SquareRoot => self.emit(on_x(VSQRTPS).rounded(rounding)),
            Float::Round => self.emit(on_x(VRNDSCALEPS).with(NO_EXCEPTION | rounding as u8)),
            Float::Canonical => {
                let nan = self.constant(FloatFormat::F32.canonical_nan() as u32);
                let table = self.constant(ALL_BUT_NANS);
                self.emit(copy(to, nan));
                self.emit(binary(VFIXUPIMMPS, to, x, table).with(0));
            }
            Float::Widen => {
                self.emit(unary(VPMOVDW, x, Register(to)));
                self.emit(unary(VCVTPH2PS, to, Register(to)));
            }
            Float::Narrow => {
                self.emit(unary(VCVTPS2PH, x, Register(to)).with(rounding as u8));
                self.emit(unary(VPMOVZXWD, to, Register(to)));
            }
            Float::FromInteger => self.emit(on_x(VCVTDQ2PS).rounded(rounding)),
            Float::Truncate => self.emit(on_x(VCVTTPS2DQ)),
            _ => unreachable!("{op:?} of singles is emitted elsewhere"),
        }
        to
    }

    fn double(&mut self, op: Float, rounding: Rounding, a: Value, b: Value, half: Half) -> Vector {
        if let Some(opcode) = arithmetic(op) {
            return self.of_two(opcode.on_doubles(), rounding, a, b, half);
        }
        let x = self.vector(a, half);
        if let Float::Less | Float::Equal = op {
            let y = self.operand(b, half);
            let test = match op {
                Float::Less => Test::Less,
                _ => Test::Equal,
            };
            self.emit(binary(VCMPPS.on_doubles(), SCRATCH_MASK, x, y).with(test as u8));
            return self.fresh(|to| unary(VPMOVM2Q, to, Register(SCRATCH_MASK)));
        }
        let to = self.spare(Sort::Word);
        let on_x = |opcode| unary(opcode, to, Register(x));
        let in_place = |opcode| unary(opcode, to, Register(to));
        match op {
            Float::SquareRoot => self.emit(on_x(VSQRTPS.on_doubles()).rounded(rounding)),
            Float::Round => self.emit(on_x(VRNDSCALEPD).with(NO_EXCEPTION | rounding as u8)),
            Float::Canonical => {
                let nan = FloatFormat::F64.canonical_nan();
                let nans = self.table(|lane| (nan >> (lane % 2 * 32)) as u32);
                let table = self.constant(ALL_BUT_NANS);
                self.emit(copy(to, nans));
                self.emit(binary(VFIXUPIMMPS.on_doubles(), to, x, table).with(0));
            }
            Float::Widen | Float::FromInteger => {
                self.emit(unary(VPMOVQD, x, Register(to)));
                self.emit(in_place(match op {
                    Float::Widen => VCVTPS2PD,
                    _ => VCVTDQ2PD,
                }));
            }
            Float::Narrow => {
                self.emit(on_x(VCVTPD2PS).rounded(rounding));
                self.emit(in_place(VPMOVZXDQ));
            }
            Float::Truncate => {
                self.emit(on_x(VCVTTPD2DQ));
                self.emit(in_place(VPMOVZXDQ));
            }
            _ => unreachable!("{op:?} of doubles is emitted elsewhere"),
        }
        to
    }
}

/// The instruction for an operation on two singles.
fn arithmetic(op: Float) -> Option<Opcode> {
    match op {
        Float::Add => Some(VADDPS),
        Float::Multiply => Some(VMULPS),
        Float::Divide => Some(VDIVPS),
        _ => None,
    }
}
