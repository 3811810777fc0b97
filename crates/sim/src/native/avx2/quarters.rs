//! Emits a segment's operations, in a loop over the quarters of the warp.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sassure_lang::ir::{LANES, Rounding};

use crate::frame::Slot;
use crate::graph::{Graph, Value};
use crate::native::emitter::Emitter;
use crate::native::group::{Group, Transfer};
use crate::native::layout::{CELL, Cache, Cell, word_offset};
use crate::native::plan::{Batch, Op};
use crate::native::registers::Register;
use crate::native::segment::{Prelude, RUNNING, Segment};

/// A loop with this many operations is worth a branch round it, for a quarter with no running lane.
const MIN_OPS_TO_SKIP: usize = 24;

impl Emitter {
    /// Emits what a segment does for each quarter, and then what it does once for the warp.
    pub fn by_quarters(&mut self, segment: &Segment, each: &[Op], once: &[Op]) {
        for &(cell, prelude) in &segment.preludes {
            self.prelude(&segment.graph, cell, prelude);
        }
        self.quarters(each);
        if !once.is_empty() {
            x86!(self; xor first_lane, first_lane);
            self.operations(once);
        }
    }

    fn prelude(&mut self, graph: &Graph, cell: Cell, prelude: Prelude) {
        match prelude {
            Prelude::Broadcast(bit) => {
                self.scalar(graph, bit);
                x86!(self
                    ; vmovd xmm0, eax
                    ; vpbroadcastd ymm0, xmm0
                    ; vmovdqa [context + cell], ymm0
                );
            }
            Prelude::Snapshot(slot) => {
                for quarter in 0..4 {
                    let at = quarter * CELL;
                    x86!(self
                        ; vmovdqa ymm0, [words + word_offset(slot) + at]
                        ; vmovdqa [context + cell + at], ymm0
                    );
                }
            }
        }
    }

    /// Emits the loop that does these operations in each quarter.
    fn quarters(&mut self, ops: &[Op]) {
        if ops.is_empty() {
            return;
        }
        let again = self.new_label();
        let next = self.new_label();
        x86!(self
            ; xor first_lane, first_lane
            ; =>again
        );
        if ops.len() >= MIN_OPS_TO_SKIP || ops.iter().any(|op| matches!(op, Op::Access(_))) {
            x86!(self
                ; shrx eax, running, first_lane
                ; test al, al
                ; jz =>next
            );
        }
        self.operations(ops);
        x86!(self
            ; =>next
            ; add words, CELL
            ; add first_lane, 8
            ; cmp first_lane, LANES as i32
            ; jne =>again
            ; sub words, 4 * CELL
        );
    }

    fn operations(&mut self, ops: &[Op]) {
        self.registers.start(ops);
        for op in ops {
            match *op {
                Op::Compute(value, node) => {
                    let register = self.compute(node);
                    self.registers.define(register, value);
                }
                Op::Access(ref batch) => self.access(batch),
                Op::Commit(slot, value) => self.commit(slot, value),
                Op::CommitAll(slot, value) => self.commit_all(slot, value),
                Op::Collect(cell, bit) => {
                    let bit = self.register(bit);
                    self.signs_to_eax(bit);
                    x86!(self
                        ; shlx eax, eax, first_lane
                        ; or [context + cell], eax
                    );
                }
                Op::CollectAll(cell, bit) => {
                    let bit = self.register(bit);
                    x86!(self; vmovd [context + cell], Rx(bit));
                }
                Op::Logic(..) | Op::HandOver(..) | Op::Propose(_) => {
                    unreachable!("only code for a whole warp has this")
                }
            }
            self.registers.finish(op);
        }
        self.round_by(Rounding::Nearest);
    }

    fn access(&mut self, batch: &Batch) {
        let group = Group {
            cache: self.cells.lasting(Cache::CELLS),
            ..batch.group.clone()
        };
        // The slow path is Rust, which may run only under the default rounding.
        self.round_by(Rounding::Nearest);
        let data: Vec<Register> = batch.data.iter().map(|&word| self.register(word)).collect();
        let cells = (group.members[0].cells..).step_by(CELL as usize);
        for (&word, cell) in data.iter().zip(cells) {
            x86!(self; vmovdqa [context + cell], Ry(word));
        }
        let checked = self.check(batch, &group);
        match group.transfer {
            Transfer::Load => self.load(&group, &checked),
            Transfer::Store => self.store(&group, &checked, &data),
            Transfer::FetchAdd => self.fetch_add(&group, &checked, batch.is_fetched),
            Transfer::Update | Transfer::Rows(_) => {
                unreachable!("only code for a whole warp has this")
            }
        }
        x86!(self; =>checked.done);
    }

    fn commit(&mut self, slot: Slot, value: Value) {
        let new = self.place(value);
        let mask = self.register(RUNNING);
        let word = self.spare();
        let at = word_offset(slot);
        x86!(self; vmovdqa Ry(word), [words + at]);
        self.rescue(slot, word);
        vector!(self, vblendvps, word, word; new; Ry(mask));
        x86!(self; vmovdqa [words + at], Ry(word));
    }

    fn commit_all(&mut self, slot: Slot, value: Value) {
        let new = self.register(value);
        let old = self.spare();
        let at = word_offset(slot);
        x86!(self; vmovdqa Ry(old), [words + at]);
        self.rescue(slot, old);
        for quarter in 0..4 {
            x86!(self; vmovdqa [words + at + quarter * CELL], Ry(new));
        }
    }
}
