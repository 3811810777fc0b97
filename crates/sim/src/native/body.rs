//! Emits one segment: its operations, by either back end, and the masks that it leaves.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::avx512::Avx512;
use super::emitter::Emitter;
use super::layout::{Cell, Reason, bit_offset};
use super::plan::{self, Op};
use super::segment::{RUNNING, Segment, Timed};
use crate::frame::{Location, Slot};
use crate::graph::{Graph, Value};
use crate::ops::Kind;
use crate::vectors::Vectors;

/// Where a bit's mask over the warp is. It is right only in the running lanes, unless the bit is
/// uniform.
#[derive(Clone, Copy)]
pub struct Mask {
    cell: Cell,
    is_inverted: bool,
}

/// What a segment has to produce.
#[derive(Default)]
struct Work {
    /// What is done in each lane.
    each: Vec<Timed<Op>>,
    /// What is done once for the warp.
    once: Vec<Timed<Op>>,
    /// The bits whose masks are collected, with their cells.
    masks: Vec<(Value, Cell)>,
    /// The predicates that are written at the end.
    predicates: Vec<(Slot, Mask)>,
}

impl Emitter {
    /// Emits the segment, and empties it. It writes only the registers that are live after it.
    ///
    /// Gives the mask of the bit `wanted`, as that is at the end.
    pub fn segment(
        &mut self,
        segment: &mut Segment,
        is_live: impl Fn(Location) -> bool,
        wanted: Option<Value>,
    ) -> Option<Mask> {
        let may_fault = !segment.requests.is_empty();
        let mut work = Work::default();
        // Of two things that happen at one time, the way to the interpreter comes first.
        for (time, (pc, lanes)) in std::mem::take(&mut segment.hand_overs) {
            work.each.push((time, Op::HandOver(pc, lanes)));
        }
        let requests = std::mem::take(&mut segment.requests);
        work.each.extend(plan::batches(requests));
        self.plan_writes(segment, &mut work, is_live);
        let mut guards = Vec::new();
        for (time, guard) in std::mem::take(&mut segment.guards) {
            guards.push(self.mask(segment, &mut work, time, guard));
        }
        let end = segment.now();
        let wanted = wanted.map(|bit| self.mask(segment, &mut work, end, bit));

        let vectors = self.vectors;
        match vectors {
            Vectors::Avx2 => {
                let each = plan::ordered(&segment.graph, work.each, vectors);
                let once = plan::ordered(&segment.graph, work.once, vectors);
                self.by_quarters(segment, &each, &once);
            }
            Vectors::Avx512 => {
                work.each.append(&mut work.once);
                let ops = plan::ordered(&segment.graph, work.each, vectors);
                segment.find_uniform_nodes();
                Avx512::new(self, Some(segment)).operations(&ops);
            }
        }
        if may_fault {
            let faulted = self.way_out(Reason::Fault, 0, 0);
            x86!(self
                ; cmp DWORD [context + field!(has_failed)], 0
                ; jne =>faulted
            );
        }
        for (slot, mask) in work.predicates {
            self.write_predicate(segment, slot, mask);
        }
        self.note_divergence(&guards);

        segment.clear();
        self.cells.start_segment();
        wanted
    }

    /// Puts a mask in `eax`.
    pub fn read_mask(&mut self, mask: Mask) {
        x86!(self; mov eax, [context + mask.cell]);
        if mask.is_inverted {
            x86!(self; not eax);
        }
    }

    /// Adds to the work the writes of the registers that have changed and are live.
    fn plan_writes(
        &mut self,
        segment: &mut Segment,
        work: &mut Work,
        is_live: impl Fn(Location) -> bool,
    ) {
        let mut written: Vec<(Location, Timed<Value>)> = segment
            .written
            .iter()
            .map(|(&register, &write)| (register, write))
            .collect();
        written.sort_unstable_by_key(|&(register, (time, _))| (time, register));
        for (register, (time, value)) in written {
            if value == register.into() || !is_live(register) {
                continue;
            }
            let is_uniform = segment.program.role(register).is_uniform();
            match register {
                Location::Word(slot) if is_uniform || self.is_full => {
                    work.once.push((time, Op::CommitAll(slot, value)))
                }
                Location::Word(slot) => work.each.push((time, Op::Commit(slot, value))),
                Location::Bit(slot) => {
                    let mask = self.mask(segment, work, time, value);
                    work.predicates.push((slot, mask));
                }
            }
        }
    }

    /// Works out a bit's mask now if that needs no vectors, and otherwise adds it to the work.
    fn mask(&mut self, segment: &mut Segment, work: &mut Work, time: usize, bit: Value) -> Mask {
        let inverse = segment.graph.inverse_of(bit);
        let is_inverted = inverse.is_some();
        let bit = inverse.unwrap_or(bit);
        if let Some(&(_, cell)) = work.masks.iter().find(|(known, _)| *known == bit) {
            return Mask { cell, is_inverted };
        }
        let cell = self.cells.scratch(1);
        if segment.is_scalar(bit) {
            self.scalar(&segment.graph, bit);
            x86!(self; mov [context + cell], eax);
        } else if segment.is_uniform(bit) {
            work.once.push((time, Op::CollectAll(cell, bit)));
        } else {
            if self.vectors == Vectors::Avx2 {
                x86!(self; mov DWORD [context + cell], 0);
            }
            work.each.push((time, Op::Collect(cell, bit)));
        }
        work.masks.push((bit, cell));
        Mask { cell, is_inverted }
    }

    /// Computes logic on the frame's masks into `eax`, as a stack machine would.
    pub fn scalar(&mut self, graph: &Graph, bit: Value) {
        let Some((kind, [a, b, _])) = graph.node(bit) else {
            match bit {
                RUNNING => x86!(self; mov eax, running),
                Value::Bit(slot) => x86!(self; mov eax, [bits + bit_offset(slot)]),
                _ => unreachable!("{bit:?} is not a bit"),
            }
            return;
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

    fn write_predicate(&mut self, segment: &Segment, slot: Slot, mask: Mask) {
        let at = bit_offset(slot);
        self.read_mask(mask);
        if !self.is_full && !segment.program.role(Location::Bit(slot)).is_uniform() {
            // The lanes that are not running keep what they had.
            x86!(self
                ; mov ecx, [bits + at]
                ; xor eax, ecx
                ; and eax, running
                ; xor eax, ecx
            );
        }
        x86!(self; mov [bits + at], eax);
    }

    /// Sets the header's flag if some of the running lanes pass one of these guards, and some do
    /// not.
    fn note_divergence(&mut self, guards: &[Mask]) {
        if guards.is_empty() {
            return;
        }
        let known = self.new_label();
        x86!(self
            ; cmp DWORD [context + field!(has_diverged)], 0
            ; jne =>known
            ; xor edx, edx
        );
        for guard in guards {
            x86!(self
                ; mov eax, [context + guard.cell]
                ; andn ecx, eax, running
                ; and eax, running
                ; cmovz ecx, eax
                ; or edx, ecx
            );
        }
        x86!(self
            ; mov [context + field!(has_diverged)], edx
            ; =>known
        );
    }
}
