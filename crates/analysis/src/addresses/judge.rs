//! Judges each move of a wanted offset by the uses of its value.

use std::collections::{BTreeMap, BTreeSet};

use sassure_program::cubin::{CodeAddress, Meaning};
use sassure_program::{Decoded, Kernel};

use super::trace::{Holder, Tracer, Uses};
use super::wanted::Wanted;
use crate::routine::Routine;
use crate::usage::Register;

/// A move of an immediate to a register.
#[derive(Clone, Copy)]
pub struct Move {
    /// The instruction, and its field that has the value.
    pub index: usize,
    pub field: usize,
    pub value: u64,
    pub register: Register,
}

impl Move {
    pub fn meaning(self, code: &Decoded, meaning: Meaning) -> CodeAddress {
        CodeAddress {
            holder: code.entries[self.index].offset,
            field: self.field,
            value: self.value,
            meaning,
        }
    }
}

/// Each list has all the moves of one value.
pub fn judge(
    routine: &Routine,
    kernel: &Kernel,
    wanted: &Wanted,
    by_value: &[Vec<Move>],
) -> Vec<CodeAddress> {
    let mut judge = Judge::new(routine, kernel, wanted);
    for moves in by_value {
        judge.judge(moves);
    }
    judge.found.into_values().collect()
}

/// A move, and what its value is used for.
struct Traced {
    origin: Move,
    uses: Uses,
}

impl Traced {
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

    fn judge(&mut self, moves: &[Move]) {
        let value = moves[0].value;
        let mut with_counter = Vec::new();
        let mut others = Vec::new();
        for &origin in moves {
            let uses = self.tracer.uses_of_result(origin.index, origin.register);
            let moved = Traced { origin, uses };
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

    /// The first verdict on an instruction stands, unless it is undecided.
    fn note<'m>(&mut self, moves: impl IntoIterator<Item = &'m Traced>, meaning: Meaning) {
        for moved in moves {
            let address = moved.origin.meaning(self.routine.code, meaning);
            let known = self.found.entry(moved.origin.index).or_insert(address);
            if known.meaning == Meaning::Undecided {
                *known = address;
            }
        }
    }

    fn judge_function_pointers(&mut self, moves: &[Traced], value: u64) {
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

    fn judge_return_offsets(&mut self, moves: &[Traced], value: u64, call: usize) {
        let mut carried: Vec<&Traced> = moves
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
