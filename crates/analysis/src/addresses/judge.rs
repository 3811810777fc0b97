//! Judges each move of a wanted offset by the uses of its value.

use std::collections::{BTreeMap, BTreeSet};

use sassure_codec::Codec;
use sassure_program::cubin::{CodeAddress, Meaning};
use sassure_program::{Decoded, Kernel, immediates};

use super::trace::{Holder, Tracer, Uses};
use super::wanted::{Wanted, calls_function};
use crate::copies::Origin;
use crate::machine::Machine;
use crate::routine::Routine;
use crate::usage::Register;

/// `None` if there are only return offsets, each in the one immediate that has its value.
pub fn code_addresses(codec: &Codec, target: &str, kernel: &Kernel) -> Option<Vec<CodeAddress>> {
    let bytes = kernel.code.bytes()?;
    // Most code calls nothing, and need not be decoded twice.
    if kernel.functions.is_empty() && !may_read_counter(codec, bytes) {
        return None;
    }
    let code = Decoded::of_bytes(codec, bytes).ok()?;
    let wanted = Wanted::of(&code, kernel);
    let candidates = candidates(&code, &wanted);
    let is_plain = |(&value, immediates): (&u64, &Vec<Immediate>)| {
        is_plain_return(&code, kernel, &wanted, value, immediates)
    };
    if candidates.iter().all(is_plain) {
        return None;
    }

    let machine = Machine::new(codec, target);
    let routine = Routine::new(&machine, &code, &kernel.flow());
    let mut judge = Judge::new(&routine, kernel, &wanted);
    for (&value, immediates) in &candidates {
        judge.judge(value, immediates);
    }
    Some(judge.found.into_values().collect())
}

/// A field of the instruction at an index.
#[derive(Clone, Copy)]
struct Immediate {
    index: usize,
    field: usize,
}

fn may_read_counter(codec: &Codec, code: &[u8]) -> bool {
    let Ok(example) = codec.role("read_counter") else {
        return false;
    };
    codec
        .whole_slots(code)
        .any(|slot| codec.decode_as(example.form, slot.word).is_some())
}

/// By wanted value, the immediates that have it.
fn candidates(code: &Decoded, wanted: &Wanted) -> BTreeMap<u64, Vec<Immediate>> {
    let mut candidates: BTreeMap<u64, Vec<Immediate>> = BTreeMap::new();
    for index in 0..code.entries.len() {
        let Some(instruction) = code.instruction(index) else {
            continue;
        };
        for (field, value) in immediates(code.codec, instruction) {
            if wanted.has(value) {
                candidates
                    .entry(value)
                    .or_default()
                    .push(Immediate { index, field });
            }
        }
    }
    candidates
}

/// True if the value can only be a direct call's return offset, and one immediate has it.
fn is_plain_return(
    code: &Decoded,
    kernel: &Kernel,
    wanted: &Wanted,
    value: u64,
    immediates: &[Immediate],
) -> bool {
    let [only] = immediates else {
        return false;
    };
    let Some(&call) = wanted.returns.get(&value) else {
        return false;
    };
    !wanted.functions.contains(&value)
        && code.return_loader(call) == Some((only.index, only.field))
        && calls_function(code, kernel, call)
}

/// A move of an immediate to a register.
struct Move {
    immediate: Immediate,
    value: u64,
    uses: Uses,
}

impl Move {
    /// The registers in which the value goes into this call.
    fn carriers(&self, call: usize) -> BTreeSet<Register> {
        let calls = self.uses.calls.iter().filter(|&&(index, _)| index == call);
        calls.map(|&(_, register)| register).collect()
    }
}

struct Judge<'a> {
    routine: &'a Routine<'a>,
    kernel: &'a Kernel,
    wanted: &'a Wanted,
    tracer: Tracer<'a>,
    /// The nodes that compute with the program counter.
    counter_consumers: BTreeSet<usize>,
    /// By instruction.
    found: BTreeMap<usize, CodeAddress>,
}

impl<'a> Judge<'a> {
    fn new(routine: &'a Routine<'a>, kernel: &'a Kernel, wanted: &'a Wanted) -> Self {
        let mut judge = Judge {
            routine,
            kernel,
            wanted,
            tracer: Tracer::new(routine),
            counter_consumers: BTreeSet::new(),
            found: BTreeMap::new(),
        };
        for &reader in wanted.counters.values() {
            judge.trace_counter(reader);
        }
        judge
    }

    fn trace_counter(&mut self, reader: usize) {
        let Some(low) = self.routine.ops[reader].usage.writes.first() else {
            return;
        };
        let uses = self.tracer.uses_of_result(reader, low.register);
        // What follows a call has the callee's results in the same registers.
        let mut calls = uses.calls.iter().map(|&(call, _)| call);
        let next_call = calls.find(|&call| call > reader).unwrap_or(usize::MAX);
        for &(node, _) in &uses.consumers {
            if (reader..next_call).contains(&self.routine.graph.nodes[node].index) {
                self.counter_consumers.insert(node);
            }
        }
    }

    /// Judges all the immediates that have this value.
    fn judge(&mut self, value: u64, immediates: &[Immediate]) {
        let mut with_counter = Vec::new();
        let mut others = Vec::new();
        for &immediate in immediates {
            let Some(moved) = self.trace(immediate, value) else {
                continue;
            };
            let mut consumers = moved.uses.consumers.iter();
            if consumers.any(|(node, _)| self.counter_consumers.contains(node)) {
                with_counter.push(moved);
            } else {
                others.push(moved);
            }
        }
        if self.wanted.counters.contains_key(&value) {
            self.note(&with_counter, Meaning::Instruction);
        } else {
            self.note(&with_counter, Meaning::Place);
        }
        if self.wanted.functions.contains(&value) {
            self.judge_function_pointers(&others, value);
        }
        if with_counter.is_empty()
            && let Some(&call) = self.wanted.returns.get(&value)
        {
            self.judge_return_offsets(&others, value, call);
        }
    }

    /// `None` if the instruction does anything else with its immediate than to move it.
    fn trace(&mut self, immediate: Immediate, value: u64) -> Option<Move> {
        let copies = self.tracer.copies(immediate.index)?;
        let register = copies.takers(Origin::Number(value as u32)).next()?;
        Some(Move {
            immediate,
            value,
            uses: self.tracer.uses_of_result(immediate.index, register),
        })
    }

    /// The first verdict on an instruction stands, unless it is undecided.
    fn note<'m>(&mut self, moves: impl IntoIterator<Item = &'m Move>, meaning: Meaning) {
        for moved in moves {
            let Immediate { index, field } = moved.immediate;
            let address = CodeAddress {
                holder: self.routine.offset(index),
                field,
                value: moved.value,
                meaning,
            };
            let known = self.found.entry(index).or_insert(address);
            if known.meaning == Meaning::Undecided {
                *known = address;
            }
        }
    }

    fn judge_function_pointers(&mut self, moves: &[Move], value: u64) {
        let mut pointers = Vec::new();
        let mut undecided = Vec::new();
        for moved in moves {
            let uses = &moved.uses;
            let mut consumers = uses.consumers.iter();
            let meets_pointer = consumers.any(|&(node, own)| self.has_other_pointer(node, own));
            let may_be_pointer = uses.any.is_called || meets_pointer;
            let is_plainly_called = uses.direct.is_called && !uses.direct.is_computed;
            if is_plainly_called || (may_be_pointer && !uses.any.is_computed) {
                pointers.push(moved);
            } else if may_be_pointer || uses.any.is_compared || uses.escapes {
                undecided.push(moved);
            }
        }
        // A function that nothing else refers to is there only because its address is taken.
        let has_other_reference =
            self.wanted.targets.contains(&value) || self.kernel.address_taken.contains(&value);
        if pointers.is_empty() && !has_other_reference {
            match undecided.len() {
                0 => undecided.extend(moves),
                1 => pointers.append(&mut undecided),
                _ => {}
            }
        }
        self.note(pointers, Meaning::Place);
        self.note(undecided, Meaning::Undecided);
    }

    /// True if one of the node's sources other than `own` goes on to be called.
    fn has_other_pointer(&mut self, node: usize, own: Register) -> bool {
        let index = self.routine.graph.nodes[node].index;
        let reads = self.routine.ops[index].usage.reads.iter();
        let holders = reads
            .filter(|read| read.register != own)
            .map(|read| Holder::new(node, read.register));
        self.tracer.uses(holders.collect()).direct.is_called
    }

    fn judge_return_offsets(&mut self, moves: &[Move], value: u64, call: usize) {
        let mut carried: Vec<&Move> = moves
            .iter()
            .filter(|moved| !moved.carriers(call).is_empty())
            .collect();
        let is_returned_to = carried.iter().any(|moved| moved.uses.direct.is_returned_to);
        if is_returned_to {
            carried.retain(|moved| moved.uses.direct.is_returned_to);
        } else {
            // The callee keeps its return offset on the stack.
            carried.retain(|moved| moved.uses.escapes && !moved.uses.direct.is_computed);
        }
        let next = self.routine.code.entries.get(call + 1);
        let is_likely = is_returned_to || next.is_some_and(|entry| entry.offset == value);
        let is_one_register = carried
            .windows(2)
            .all(|pair| pair[0].carriers(call) == pair[1].carriers(call));
        if is_likely && is_one_register {
            self.note(carried, Meaning::Place);
        } else {
            self.note(carried, Meaning::Undecided);
        }
    }
}
