//! One segment as code: what it needs from the whole warp, its loop over the quarters, and what it leaves behind.

use sassure_lang::ir::{LANES, Rounding};

use super::Emitter;
use super::context::{CELL, Cell, Reason, field};
use super::plan::{self, Op};
use super::registers::{Place, bit_offset, word_offset};
use super::segment::{Prelude, RUNNING, Segment, Timed};
use crate::frame::Frame;
use crate::lower::graph::{Graph, Value};
use crate::ops::Kind;

/// A loop with this many operations is worth a branch round it, for a quarter with no running lane.
const WORTH_SKIPPING: usize = 24;

/// A bit's mask over the warp. It is right only for the running lanes, unless the bit is uniform.
#[derive(Clone, Copy)]
pub struct Mask {
    cell: Cell,
    is_inverted: bool,
}

/// What a segment has to produce: in each quarter, and once for the warp.
#[derive(Default)]
struct Work {
    each: Vec<Timed<Op>>,
    once: Vec<Timed<Op>>,
    masks: Vec<(Value, Cell)>,
}

impl Emitter {
    /// Emits the segment and empties it. Gives the mask of `wanted`, as it is at the end.
    pub fn segment(
        &mut self,
        segment: &mut Segment,
        is_live: impl Fn(Value) -> bool,
        wanted: Option<Value>,
    ) -> Option<Mask> {
        let mut work = Work { each: plan::batches(std::mem::take(&mut segment.requests)), ..Work::default() };
        let (mut bits, may_fail) = (Vec::new(), !work.each.is_empty());
        let mut written: Vec<_> =
            segment.written.iter().map(|(&register, &(time, value))| (time, register, value)).collect();
        written.sort_unstable();
        for (time, register, value) in
            written.into_iter().filter(|&(_, register, value)| register != value && is_live(register))
        {
            match (register, segment.role(register).is_uniform()) {
                (Value::Word(slot), false) => work.each.push((time, Op::Commit(slot, value))),
                (Value::Word(slot), true) => work.once.push((time, Op::CommitAll(slot, value))),
                (Value::Bit(slot), is_uniform) => {
                    bits.push((slot, is_uniform, self.mask(segment, &mut work, (time, value))))
                }
                _ => unreachable!("a register is in the frame"),
            }
        }
        let guards: Vec<Mask> = std::mem::take(&mut segment.guards)
            .into_iter()
            .map(|guard| self.mask(segment, &mut work, guard))
            .collect();
        let wanted = wanted.map(|bit| self.mask(segment, &mut work, (segment.graph.nodes().len(), bit)));
        segment.preludes.iter().for_each(|&(cell, prelude)| self.prelude(&segment.graph, cell, prelude));

        self.quarters(&plan::ordered(&segment.graph, work.each));
        if !work.once.is_empty() {
            x86!(self; xor first_lane, first_lane);
            self.operations(&plan::ordered(&segment.graph, work.once));
        }
        if may_fail {
            let failed = self.way_out(Reason::Fault, 0, 0);
            x86!(self; cmp DWORD [context + field!(has_failed)], 0; jne =>failed);
        }
        for (slot, is_uniform, mask) in bits {
            let at = bit_offset(slot);
            self.read_mask(mask);
            if is_uniform {
                x86!(self; mov [bits + at], eax);
            } else {
                x86!(self; mov ecx, [bits + at]; xor eax, ecx; and eax, running; xor eax, ecx; mov [bits + at], eax);
            }
        }
        self.note_divergence(&guards);
        segment.clear();
        self.cells.start_segment();
        wanted
    }

    /// Into `eax`.
    pub fn read_mask(&mut self, Mask { cell, is_inverted }: Mask) {
        x86!(self; mov eax, [context + cell]);
        if is_inverted {
            x86!(self; not eax);
        }
    }

    /// Works out the bit's mask now if it needs no vectors, and otherwise adds it to the work.
    fn mask(&mut self, segment: &mut Segment, work: &mut Work, (time, bit): Timed<Value>) -> Mask {
        let inverse = segment.graph.inverse_of(bit);
        let bit = inverse.unwrap_or(bit);
        let known = work.masks.iter().find(|(known, _)| *known == bit).map(|(_, cell)| *cell);
        let cell = known.unwrap_or_else(|| {
            let cell = self.cells.scratch(1);
            if segment.is_scalar(bit) {
                self.scalar(&segment.graph, bit);
                x86!(self; mov [context + cell], eax);
            } else if segment.is_uniform(bit) {
                work.once.push((time, Op::CollectAll(cell, bit)));
            } else {
                x86!(self; mov DWORD [context + cell], 0);
                work.each.push((time, Op::Collect(cell, bit)));
            }
            work.masks.push((bit, cell));
            cell
        });
        Mask { cell, is_inverted: inverse.is_some() }
    }

    /// Logic on the frame's masks, into `eax`.
    fn scalar(&mut self, graph: &Graph, bit: Value) {
        let (kind, a, b) = match (bit, graph.node(bit)) {
            (Value::Bit(Frame::RUNNING), _) => return x86!(self; mov eax, running),
            (Value::Bit(slot), _) => return x86!(self; mov eax, [bits + bit_offset(slot)]),
            (_, Some((kind, [a, b, _]))) => (kind, a, b),
            _ => unreachable!("{bit:?} is not a bit"),
        };
        self.scalar(graph, b);
        x86!(self; push rax);
        self.scalar(graph, a);
        x86!(self; pop rcx);
        match kind {
            Kind::BitAnd => x86!(self; and eax, ecx),
            Kind::BitAndNot => x86!(self; andn eax, eax, ecx),
            Kind::BitOr => x86!(self; or eax, ecx),
            _ => x86!(self; xor eax, ecx),
        }
    }

    fn prelude(&mut self, graph: &Graph, cell: Cell, prelude: Prelude) {
        match prelude {
            Prelude::Broadcast(bit) => {
                self.scalar(graph, bit);
                x86!(self; vmovd xmm0, eax; vpbroadcastd ymm0, xmm0; vmovdqa [context + cell], ymm0);
            }
            Prelude::Snapshot(slot) => {
                for at in (0..4).map(|quarter| quarter * CELL) {
                    x86!(self; vmovdqa ymm0, [words + word_offset(slot) + at]; vmovdqa [context + cell + at], ymm0);
                }
            }
        }
    }

    fn quarters(&mut self, ops: &[Op]) {
        if ops.is_empty() {
            return;
        }
        let (again, next) = (self.code.new_dynamic_label(), self.code.new_dynamic_label());
        x86!(self; xor first_lane, first_lane; =>again);
        if ops.len() >= WORTH_SKIPPING || ops.iter().any(|op| matches!(op, Op::Access(_))) {
            x86!(self; shrx eax, running, first_lane; test al, al; jz =>next);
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
                Op::Commit(slot, value) => {
                    let (new, mask, old, at) =
                        (self.place(value), self.register(RUNNING), self.spare(), word_offset(slot));
                    x86!(self; vmovdqa Ry(old), [words + at]);
                    self.rescue(slot, old);
                    vector!(self, vblendvps, old, old; new; Ry(mask));
                    x86!(self; vmovdqa [words + at], Ry(old));
                }
                Op::CommitAll(slot, value) => {
                    let (new, old, at) = (self.register(value), self.spare(), word_offset(slot));
                    vector!(self, vmovdqa, old; Place::Frame(at));
                    self.rescue(slot, old);
                    (0..4).for_each(|quarter| x86!(self; vmovdqa [words + at + quarter * CELL], Ry(new)));
                }
                Op::CollectAll(cell, bit) => {
                    let bit = self.register(bit);
                    x86!(self; vmovd [context + cell], Rx(bit));
                }
                Op::Collect(cell, bit) => {
                    let bit = self.register(bit);
                    self.signs_to_eax(bit);
                    x86!(self; shlx eax, eax, first_lane; or [context + cell], eax);
                }
            }
            self.registers.finish(op);
        }
        self.round_by(Rounding::Nearest);
    }

    fn note_divergence(&mut self, guards: &[Mask]) {
        if guards.is_empty() {
            return;
        }
        let known = self.code.new_dynamic_label();
        x86!(self; cmp DWORD [context + field!(has_diverged)], 0; jne =>known; xor edx, edx);
        for guard in guards {
            // Some of the running lanes pass it, and some do not.
            x86!(self
                ; mov eax, [context + guard.cell]
                ; andn ecx, eax, running
                ; and eax, running
                ; cmovz ecx, eax
                ; or edx, ecx
            );
        }
        x86!(self; mov [context + field!(has_diverged)], edx; =>known);
    }
}
