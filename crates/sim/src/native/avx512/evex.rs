//! Encodes the instructions of AVX-512, which the assembler library lacks.
//!
//! Those on vectors have an EVEX prefix, and those on masks a VEX prefix. A displacement always
//! takes four bytes, which spares the scaling that a short one has.

use sassure_lang::ir::Rounding;

use super::registers::{MaskRegister, Vector};
use super::state::Avx512;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;
pub const R9: u8 = 9;
pub const R11: u8 = 11;
// These four have the meanings that `macros.rs` gives.
pub const RUNNING_LANES: u8 = 12;
pub const BITS: u8 = 13;
pub const WORDS: u8 = 14;
pub const CONTEXT: u8 = 15;

// The prefixes that an opcode implies.
const NONE: u8 = 0;
const P66: u8 = 1;
const F3: u8 = 2;
const F2: u8 = 3;

/// `vmovdqu32`.
pub const LOAD: Opcode = Opcode::new(1, F3, 0, 0x6f);
/// `vmovdqu32`, to its last operand.
pub const STORE: Opcode = Opcode::new(1, F3, 0, 0x7f);
/// `vmovdqu64`, to its last operand.
pub const STORE_QUADWORDS: Opcode = Opcode::new(1, F3, 1, 0x7f);
pub const VPBROADCASTD: Opcode = Opcode::new(2, P66, 0, 0x58);
/// `vpbroadcastd`, from a general register.
pub const BROADCAST_GENERAL: Opcode = Opcode::new(2, P66, 0, 0x7c);
/// It writes its last operand, which is a general register or memory.
pub const VMOVD: Opcode = Opcode::new(1, P66, 0, 0x7e);
/// `vmovd`, from memory.
pub const LOAD_WORD: Opcode = Opcode::new(1, P66, 0, 0x6e);
/// `vmovq`, from memory.
pub const LOAD_PAIR: Opcode = Opcode::new(1, F3, 1, 0x7e);
/// `vmovq`, to memory.
pub const STORE_PAIR: Opcode = Opcode::new(1, P66, 1, 0xd6);
/// It writes its last operand.
pub const VPEXTRB: Opcode = Opcode::new(3, P66, 0, 0x14);
/// It writes its last operand.
pub const VPEXTRW: Opcode = Opcode::new(3, P66, 0, 0x15);
pub const VMOVHPS: Opcode = Opcode::new(1, NONE, 0, 0x16);
pub const VPINSRD: Opcode = Opcode::new(3, P66, 0, 0x22);
pub const VPCONFLICTD: Opcode = Opcode::new(2, P66, 0, 0xc4);
pub const VPADDD: Opcode = Opcode::new(1, P66, 0, 0xfe);
pub const VPSUBD: Opcode = Opcode::new(1, P66, 0, 0xfa);
pub const VPMULLD: Opcode = Opcode::new(2, P66, 0, 0x40);
pub const VPMULUDQ: Opcode = Opcode::new(1, P66, 1, 0xf4);
pub const VPMULDQ: Opcode = Opcode::new(2, P66, 1, 0x28);
pub const VPMAXUD: Opcode = Opcode::new(2, P66, 0, 0x3f);
pub const VPANDD: Opcode = Opcode::new(1, P66, 0, 0xdb);
pub const VPANDND: Opcode = Opcode::new(1, P66, 0, 0xdf);
pub const VPORD: Opcode = Opcode::new(1, P66, 0, 0xeb);
pub const VPXORD: Opcode = Opcode::new(1, P66, 0, 0xef);
pub const VPTERNLOGD: Opcode = Opcode::new(3, P66, 0, 0x25);
pub const VPSLLVD: Opcode = Opcode::new(2, P66, 0, 0x47);
pub const VPSRLVD: Opcode = Opcode::new(2, P66, 0, 0x45);
pub const VPSRAVD: Opcode = Opcode::new(2, P66, 0, 0x46);
/// The shifts of [`Shift`].
pub const SHIFT_BY_CONSTANT: Opcode = Opcode::new(1, P66, 0, 0x72);
pub const VPUNPCKLDQ: Opcode = Opcode::new(1, P66, 0, 0x62);
pub const VPUNPCKHDQ: Opcode = Opcode::new(1, P66, 0, 0x6a);
pub const VPUNPCKLQDQ: Opcode = Opcode::new(1, P66, 1, 0x6c);
pub const VPUNPCKHQDQ: Opcode = Opcode::new(1, P66, 1, 0x6d);
pub const VSHUFPS: Opcode = Opcode::new(1, NONE, 0, 0xc6);
pub const VMOVSHDUP: Opcode = Opcode::new(1, F3, 0, 0x16);
pub const VPBLENDMD: Opcode = Opcode::new(2, P66, 0, 0x64);
pub const VALIGND: Opcode = Opcode::new(3, P66, 0, 0x03);
pub const VPERMD: Opcode = Opcode::new(2, P66, 0, 0x36);
pub const VPERMI2D: Opcode = Opcode::new(2, P66, 0, 0x76);
/// It writes its last operand.
pub const VPCOMPRESSD: Opcode = Opcode::new(2, P66, 0, 0x8b);
/// It writes its last operand.
pub const VEXTRACTI64X4: Opcode = Opcode::new(3, P66, 1, 0x3b);
/// It writes its last operand.
pub const VEXTRACTI32X4: Opcode = Opcode::new(3, P66, 0, 0x39);
pub const VINSERTI32X4: Opcode = Opcode::new(3, P66, 0, 0x38);
pub const VPGATHERDD: Opcode = Opcode::new(2, P66, 0, 0x90);
pub const VPSCATTERDD: Opcode = Opcode::new(2, P66, 0, 0xa0);
pub const VPSCATTERDQ: Opcode = Opcode::new(2, P66, 1, 0xa0);
/// It writes its last operand.
pub const VPMOVDB: Opcode = Opcode::new(2, F3, 0, 0x31);
/// It writes its last operand.
pub const VPMOVDW: Opcode = Opcode::new(2, F3, 0, 0x33);
/// It writes its last operand.
pub const VPMOVQD: Opcode = Opcode::new(2, F3, 0, 0x35);
pub const VPMOVZXWD: Opcode = Opcode::new(2, P66, 0, 0x33);
pub const VPMOVZXDQ: Opcode = Opcode::new(2, P66, 0, 0x35);
pub const VPMOVM2D: Opcode = Opcode::new(2, F3, 0, 0x38);
pub const VPMOVM2Q: Opcode = Opcode::new(2, F3, 1, 0x38);
pub const VPCMPD: Opcode = Opcode::new(3, P66, 0, 0x1f);
pub const VPCMPUD: Opcode = Opcode::new(3, P66, 0, 0x1e);
pub const VPTESTMD: Opcode = Opcode::new(2, P66, 0, 0x27);
pub const VPTESTNMD: Opcode = Opcode::new(2, F3, 0, 0x27);
pub const VADDPS: Opcode = Opcode::new(1, NONE, 0, 0x58);
pub const VMULPS: Opcode = Opcode::new(1, NONE, 0, 0x59);
pub const VDIVPS: Opcode = Opcode::new(1, NONE, 0, 0x5e);
pub const VSQRTPS: Opcode = Opcode::new(1, NONE, 0, 0x51);
pub const VCMPPS: Opcode = Opcode::new(1, NONE, 0, 0xc2);
pub const VFMADD231PS: Opcode = Opcode::new(2, P66, 0, 0xb8);
pub const VFIXUPIMMPS: Opcode = Opcode::new(3, P66, 0, 0x54);
pub const VRNDSCALEPS: Opcode = Opcode::new(3, P66, 0, 0x08);
pub const VRNDSCALEPD: Opcode = Opcode::new(3, P66, 1, 0x09);
pub const VCVTPH2PS: Opcode = Opcode::new(2, P66, 0, 0x13);
/// It writes its last operand.
pub const VCVTPS2PH: Opcode = Opcode::new(3, P66, 0, 0x1d);
pub const VCVTDQ2PS: Opcode = Opcode::new(1, NONE, 0, 0x5b);
pub const VCVTTPS2DQ: Opcode = Opcode::new(1, F3, 0, 0x5b);
pub const VCVTPS2PD: Opcode = Opcode::new(1, NONE, 0, 0x5a);
pub const VCVTPD2PS: Opcode = Opcode::new(1, P66, 1, 0x5a);
pub const VCVTDQ2PD: Opcode = Opcode::new(1, F3, 0, 0xe6);
pub const VCVTTPD2DQ: Opcode = Opcode::new(1, P66, 1, 0xe6);

// The instructions on masks.
/// `kmovd`, from memory or another mask.
pub const LOAD_MASK: Opcode = Opcode::new(1, P66, 1, 0x90);
/// `kmovd`, to memory.
pub const STORE_MASK: Opcode = Opcode::new(1, P66, 1, 0x91);
/// `kmovd`, from a general register.
pub const MASK_OF_GENERAL: Opcode = Opcode::new(1, F2, 0, 0x92);
/// `kmovd`, to a general register.
pub const GENERAL_OF_MASK: Opcode = Opcode::new(1, F2, 0, 0x93);
pub const KORTESTD: Opcode = Opcode::new(1, P66, 1, 0x98);
pub const KORTESTW: Opcode = Opcode::new(1, NONE, 0, 0x98);
pub const KNOTD: Opcode = Opcode::new(1, P66, 1, 0x44);
pub const KSHIFTRD: Opcode = Opcode::new(3, P66, 0, 0x31);
pub const KANDD: Opcode = Opcode::new(1, P66, 1, 0x41);
pub const KANDND: Opcode = Opcode::new(1, P66, 1, 0x42);
pub const KORD: Opcode = Opcode::new(1, P66, 1, 0x45);
pub const KXORD: Opcode = Opcode::new(1, P66, 1, 0x47);
pub const KUNPCKWD: Opcode = Opcode::new(1, NONE, 0, 0x4b);

#[derive(Clone, Copy)]
pub struct Opcode {
    /// 1 for `0F`, 2 for `0F38` and 3 for `0F3A`.
    map: u8,
    prefix: u8,
    /// The bit `W`, which mostly says that elements have 64 bits.
    wide: u8,
    byte: u8,
}

impl Opcode {
    const fn new(map: u8, prefix: u8, wide: u8, byte: u8) -> Opcode {
        Opcode {
            map,
            prefix,
            wide,
            byte,
        }
    }

    /// The same arithmetic as this one on singles.
    pub fn on_doubles(self) -> Opcode {
        Opcode::new(self.map, P66, 1, self.byte)
    }
}

/// Each has the number that the instruction holds in place of a register.
#[derive(Clone, Copy)]
pub enum Shift {
    Right = 2,
    RightSigned = 4,
    Left = 6,
}

/// The tests of `vpcmpd` and `vcmpps`, by their immediates.
#[derive(Clone, Copy)]
pub enum Test {
    Equal = 0,
    Less = 1,
    Unequal = 4,
    Greater = 6,
}

/// An instruction's last operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    /// A vector, a mask or a general register, as the instruction has it.
    Register(u8),
    Memory(Address),
    /// One element in memory, which stands in every lane.
    Element(Address),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    base: u8,
    /// A register, and the logarithm of its scale. In a gather or a scatter, it is a vector.
    index: Option<(u8, u8)>,
    displacement: i32,
}

impl Address {
    pub fn at(base: u8, displacement: i32) -> Address {
        Address {
            base,
            index: None,
            displacement,
        }
    }

    pub fn plus(self, index: u8, scale: u8) -> Address {
        Address {
            index: Some((index, scale.ilog2() as u8)),
            ..self
        }
    }
}

/// A vector in the context.
pub fn in_context(cell: i32) -> Operand {
    Operand::Memory(Address::at(CONTEXT, cell))
}

/// A word that has been put aside, from the lane whose number is in `ebx` on.
pub fn from_current_lane(cell: i32) -> Address {
    Address::at(CONTEXT, cell).plus(RBX, 4)
}

/// The first word of a cell, in every lane.
pub fn element_of(cell: i32) -> Operand {
    Operand::Element(Address::at(CONTEXT, cell))
}

/// An instruction on vectors.
#[derive(Clone, Copy)]
pub struct Instruction {
    opcode: Opcode,
    /// The operand in the ModRM byte's `reg`, which mostly gets the result.
    first: u8,
    /// The operand in the prefix, or zero if there is none.
    second: u8,
    last: Operand,
    /// Zero stands for all lanes.
    mask: MaskRegister,
    clears_others: bool,
    /// The bits `L'L` and `b` of the prefix, in their places.
    length: u8,
    immediate: Option<u8>,
}

const BITS_512: u8 = 0x40;
const BROADCASTS_OR_ROUNDS: u8 = 0x10;

pub fn binary(opcode: Opcode, first: u8, second: Vector, last: Operand) -> Instruction {
    Instruction {
        opcode,
        first,
        second,
        last,
        mask: 0,
        clears_others: false,
        length: match last {
            Operand::Element(_) => BITS_512 | BROADCASTS_OR_ROUNDS,
            _ => BITS_512,
        },
        immediate: None,
    }
}

pub fn unary(opcode: Opcode, first: u8, last: Operand) -> Instruction {
    binary(opcode, first, 0, last)
}

/// Brings any operand into a register.
pub fn copy(to: Vector, from: Operand) -> Instruction {
    match from {
        Operand::Element(address) => unary(VPBROADCASTD, to, Operand::Memory(address)),
        _ => unary(LOAD, to, from),
    }
}

pub fn clear(vector: Vector) -> Instruction {
    binary(VPXORD, vector, vector, Operand::Register(vector))
}

pub fn shift(shift: Shift, to: Vector, from: Operand, places: u8) -> Instruction {
    binary(SHIFT_BY_CONSTANT, shift as u8, to, from).with(places)
}

impl Instruction {
    /// The lanes outside the mask keep what they have.
    pub fn only_in(self, mask: MaskRegister) -> Instruction {
        Instruction { mask, ..self }
    }

    /// The lanes outside the mask become zero.
    pub fn zero_outside(self, mask: MaskRegister) -> Instruction {
        Instruction {
            mask,
            clears_others: true,
            ..self
        }
    }

    pub fn with(self, immediate: u8) -> Instruction {
        Instruction {
            immediate: Some(immediate),
            ..self
        }
    }

    pub fn on_128_bits(self) -> Instruction {
        Instruction { length: 0, ..self }
    }

    /// For any rounding but the usual one, the last operand must be a register.
    pub fn rounded(self, rounding: Rounding) -> Instruction {
        if rounding == Rounding::Nearest {
            return self;
        }
        assert!(matches!(self.last, Operand::Register(_)));
        Instruction {
            length: (rounding as u8) << 5 | BROADCASTS_OR_ROUNDS,
            ..self
        }
    }
}

impl Avx512<'_> {
    /// The prefix holds the high bits of registers' numbers inverted.
    pub(super) fn emit(&mut self, instruction: Instruction) {
        let Instruction {
            opcode,
            first,
            second,
            last,
            ..
        } = instruction;
        // A vector that is an index has its fifth bit where `second` would.
        let fifth_bit = match last {
            Operand::Memory(Address {
                index: Some((index, _)),
                ..
            }) => (second | index) & 16,
            _ => second & 16,
        };
        let zeroing = u8::from(instruction.clears_others) << 7;
        self.code.extend([
            0x62,
            extensions(first, last) | (!first & 16) | opcode.map,
            opcode.wide << 7 | (!second & 15) << 3 | 4 | opcode.prefix,
            zeroing | instruction.length | (fifth_bit ^ 16) >> 1 | instruction.mask,
            opcode.byte,
        ]);
        self.operands(first, last);
        self.code.extend(instruction.immediate);
    }

    /// An instruction on masks that has two operands.
    pub(super) fn on_mask(&mut self, opcode: Opcode, first: u8, last: Operand) {
        self.with_vex(opcode, first, 15 << 3, last);
    }

    /// An instruction on masks that has three.
    pub(super) fn on_masks(&mut self, opcode: Opcode, to: u8, x: MaskRegister, y: MaskRegister) {
        self.with_vex(opcode, to, (!x & 15) << 3 | 4, Operand::Register(y));
    }

    pub(super) fn shift_mask(&mut self, to: MaskRegister, from: MaskRegister, places: u8) {
        self.on_mask(KSHIFTRD, to, Operand::Register(from));
        self.code.extend([places]);
    }

    /// `middle` has the prefix's bits for the second operand and the length.
    fn with_vex(&mut self, opcode: Opcode, first: u8, middle: u8, last: Operand) {
        self.code.extend([
            0xc4,
            extensions(first, last) | opcode.map,
            opcode.wide << 7 | middle | opcode.prefix,
            opcode.byte,
        ]);
        self.operands(first, last);
    }

    /// Emits the ModRM byte, and for memory the SIB byte and the displacement.
    fn operands(&mut self, first: u8, last: Operand) {
        const HAS_SIB: u8 = 4;
        const NO_INDEX: u8 = 4;
        let reg = (first & 7) << 3;
        let address = match last {
            Operand::Register(register) => return self.code.extend([0xc0 | reg | register & 7]),
            Operand::Memory(address) | Operand::Element(address) => address,
        };
        let base = address.base & 7;
        if address.index.is_some() || base == HAS_SIB {
            let (index, scale) = address.index.unwrap_or((NO_INDEX, 0));
            let sib = scale << 6 | (index & 7) << 3 | base;
            self.code.extend([0x80 | reg | HAS_SIB, sib]);
        } else {
            self.code.extend([0x80 | reg | base]);
        }
        self.code.extend(address.displacement.to_le_bytes());
    }
}

/// The bits `R`, `X` and `B` of either prefix, in their places.
fn extensions(first: u8, last: Operand) -> u8 {
    let (x, b) = match last {
        Operand::Register(register) => (register >> 1, register),
        Operand::Memory(address) | Operand::Element(address) => {
            (address.index.map_or(0, |(index, _)| index), address.base)
        }
    };
    (!first & 8) << 4 | (!x & 8) << 3 | (!b & 8) << 2
}
