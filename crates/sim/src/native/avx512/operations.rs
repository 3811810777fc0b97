//! Emits a segment's operations, one after another.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::evex::Operand::{Memory, Register};
use super::evex::*;
use super::registers::{Half, MaskRegister};
use super::state::Avx512;
use crate::frame::Slot;
use crate::graph::Value;
use crate::native::group::Transfer;
use crate::native::layout::word_offset;
use crate::native::plan::Op;
use crate::native::segment::RUNNING;

impl Avx512<'_> {
    pub fn operations(&mut self, ops: &[Op]) {
        self.registers.start(ops);
        for op in ops {
            match *op {
                Op::Compute(value, node) => self.compute(value, node),
                Op::Logic(value, function) => self.logic(value, function),
                Op::Access(ref batch) => match batch.group.transfer {
                    Transfer::Load => self.load(batch),
                    Transfer::Rows(count) => self.load_rows(batch, count),
                    Transfer::Store => self.store(batch),
                    Transfer::FetchAdd => self.fetch_add(batch),
                    Transfer::Update => self.update(batch),
                },
                Op::Commit(slot, value) => {
                    let running = self.masks(RUNNING);
                    self.commit(slot, value, running);
                }
                Op::CommitAll(slot, value) => self.commit(slot, value, [0; 2]),
                Op::Collect(cell, bit) | Op::CollectAll(cell, bit) => {
                    let mask = self.mask(bit, Half::Low);
                    // A branch waits for this, and a general register is the quicker way.
                    self.on_mask(GENERAL_OF_MASK, RAX, Register(mask));
                    x86!(self; mov [context + cell], eax);
                }
                Op::HandOver(pc, lanes) => {
                    let mask = self.mask(lanes, Half::Low);
                    let interpret = self.way_to_interpreter(pc);
                    self.on_mask(KORTESTD, mask, Register(mask));
                    x86!(self; jnz =>interpret);
                }
                Op::Propose(ref words) if self.updates_half => self.store_in_half(words),
                Op::Propose(ref words) => self.propose(words),
            }
            self.registers.finish(op);
        }
    }

    fn commit(&mut self, slot: Slot, value: Value, masks: [MaskRegister; 2]) {
        let vectors = self.vectors(value);
        self.rescue(slot);
        for half in Half::BOTH {
            let address = Address::at(WORDS, word_offset(slot) + half.offset());
            let store = unary(STORE, vectors[half as usize], Memory(address));
            self.emit(store.only_in(masks[half as usize]));
        }
    }
}
