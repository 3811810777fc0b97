//! VEX encodings of the few instructions that the assembler library lacks or encodes wrongly.
//!
//! All are on whole 256-bit registers.

use crate::native::emitter::Emitter;
use crate::native::registers::Register;
use crate::ops::Kind;

struct Opcode {
    /// The opcode map: 1 for `0F`, 2 for `0F38` and 3 for `0F3A`.
    map: u8,
    /// The prefix's `W`, `L` and `pp`, in their places.
    flags: u8,
    byte: u8,
}

const VSHUFPS: Opcode = Opcode {
    map: 1,
    flags: 0x04,
    byte: 0xc6,
};
const VPBLENDD: Opcode = Opcode {
    map: 3,
    flags: 0x05,
    byte: 0x02,
};
const VFMADD231PD: Opcode = Opcode {
    map: 2,
    flags: 0x85,
    byte: 0xb8,
};
const VMOVMSKPS: Opcode = Opcode {
    map: 1,
    flags: 0x04,
    byte: 0x50,
};

impl Emitter {
    /// Emits [`Kind::Lows`] or [`Kind::Highs`].
    pub fn words_of_pairs(&mut self, kind: Kind, to: Register, x: Register, y: Register) {
        self.vex(VSHUFPS, to, x, y);
        self.code
            .extend([if kind == Kind::Highs { 0xdd } else { 0x88 }]);
    }

    /// Copies these lanes of `other` into `to`.
    pub fn take_lanes(&mut self, to: Register, other: Register, lanes: u8) {
        self.vex(VPBLENDD, to, to, other);
        self.code.extend([lanes]);
    }

    /// Adds the product of two vectors of doubles to `to`, with one rounding.
    pub fn add_product_of_doubles(&mut self, to: Register, x: Register, y: Register) {
        self.vex(VFMADD231PD, to, x, y);
    }

    /// Puts the mask of a vector's sign bits in `eax`.
    pub fn signs_to_eax(&mut self, vector: Register) {
        self.vex(VMOVMSKPS, 0, 0, vector);
    }

    /// Emits the three-byte prefix, the opcode and the ModRM byte. The prefix holds register bits
    /// inverted.
    fn vex(&mut self, opcode: Opcode, to: Register, first: Register, last: Register) {
        let extensions = (!to & 8) << 4 | 0x40 | (!last & 8) << 2;
        let prefix = [
            0xc4,
            extensions | opcode.map,
            (!first & 15) << 3 | opcode.flags,
        ];
        let mod_rm = 0xc0 | (to & 7) << 3 | last & 7;
        self.code.extend(prefix);
        self.code.extend([opcode.byte, mod_rm]);
    }
}
