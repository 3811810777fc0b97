//! One thread's view of memory, as a log of the bytes that it has stored.
//!
//! A load is a chain of selects over the log (the read-over-write axioms). What lies beneath is a
//! variable for each address that is read, unless an earlier address is equal to it.

use sassure_lang::ir::{BinaryOp, Builder, Space, Term};

use crate::symbolic::fresh;

#[derive(Clone, Copy)]
pub struct Byte {
    pub space: Space,
    pub address: Term,
    pub value: Term,
}

#[derive(Default)]
pub struct Memory {
    /// The bytes whose starting values have been read.
    pub initial: Vec<Byte>,
    /// Where each of the code's accesses starts.
    pub accesses: Vec<(Space, Term)>,
    /// Oldest first, each after when it happens.
    stores: Vec<(Term, Byte)>,
}

impl Memory {
    pub fn load(&mut self, terms: &mut Builder, space: Space, address: Term, bytes: u32) -> Term {
        self.accesses.push((space, address));
        let mut whole = self.present_byte(terms, space, address);
        for index in 1..bytes {
            let next = terms.binary_constant(BinaryOp::Add, address, index.into());
            let byte = self.present_byte(terms, space, next);
            whole = terms.concat(byte, whole);
        }
        whole
    }

    pub fn store(
        &mut self,
        terms: &mut Builder,
        when: Term,
        space: Space,
        address: Term,
        whole: Term,
    ) {
        self.accesses.push((space, address));
        for index in 0..terms.width(whole) / 8 {
            let byte = Byte {
                space,
                address: terms.binary_constant(BinaryOp::Add, address, index.into()),
                value: terms.slice(whole, 8 * index, 8),
            };
            self.stores.push((when, byte));
        }
    }

    pub fn has_stores(&self) -> bool {
        !self.stores.is_empty()
    }

    pub fn present_byte(&mut self, terms: &mut Builder, space: Space, address: Term) -> Term {
        let mut value = self.starting_byte(terms, space, address);
        for &(when, stored) in self.stores.iter().filter(|(_, byte)| byte.space == space) {
            let is_same = terms.equal(address, stored.address);
            let is_hit = terms.and(when, is_same);
            value = terms.select(is_hit, stored.value, value);
        }
        value
    }

    pub fn starting_byte(&mut self, terms: &mut Builder, space: Space, address: Term) -> Term {
        let earlier = self.initial.iter().filter(|byte| byte.space == space);
        if let Some(known) = earlier.clone().find(|byte| byte.address == address) {
            return known.value;
        }
        let mut value = fresh(terms, 8);
        for known in earlier {
            let is_same = terms.equal(address, known.address);
            value = terms.select(is_same, known.value, value);
        }
        self.initial.push(Byte {
            space,
            address,
            value,
        });
        value
    }
}
