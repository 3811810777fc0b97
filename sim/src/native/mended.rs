//! The few instructions that the assembler library lacks or encodes wrongly, on whole vector registers.

use super::Emitter;
use super::registers::Register;

impl Emitter {
    /// `vshufps`, as [`crate::ops::Kind::Lows`] and `Highs` need it.
    pub fn words_of_pairs(&mut self, to: Register, [x, y]: [Register; 2], takes_high: bool) {
        self.vex([0x01, 0x04, 0xc6], [to, x, y]);
        self.code.extend([if takes_high { 0xdd } else { 0x88 }]);
    }

    /// `vpblendd`: these lanes of `to` come from `other`.
    pub fn take_lanes(&mut self, to: Register, other: Register, lanes: u8) {
        self.vex([0x03, 0x05, 0x02], [to, to, other]);
        self.code.extend([lanes]);
    }

    /// `vfmadd231pd`
    pub fn add_product_of_doubles(&mut self, to: Register, [x, y]: [Register; 2]) {
        self.vex([0x02, 0x85, 0xb8], [to, x, y]);
    }

    /// `vmovmskps eax`
    pub fn signs_to_eax(&mut self, mask: Register) {
        self.vex([0x01, 0x04, 0x50], [0, 0, mask]);
    }

    /// `flags` holds the prefix's `W`, `L` and `pp`.
    fn vex(&mut self, [map, flags, opcode]: [u8; 3], [to, first, last]: [Register; 3]) {
        let extensions = (!to & 8) << 4 | 0x40 | (!last & 8) << 2;
        self.code.extend([
            0xc4,
            extensions | map,
            (!first & 15) << 3 | flags,
            opcode,
            0xc0 | (to & 7) << 3 | last & 7,
        ]);
    }
}
