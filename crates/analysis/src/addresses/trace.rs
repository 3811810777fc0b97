//! Follows one value forwards through its copies, to all that uses it: a taint analysis with a
//! worklist of registers that hold the value.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::Space;

use crate::copies::{Copies, Origin};
use crate::routine::Routine;
use crate::usage::Register;

/// The steps that all traces of one kernel may take. Past them, a value's uses are not known.
const MAX_STEPS: usize = 1 << 24;

#[derive(Default)]
pub struct Uses {
    /// The uses on paths that are followed throughout.
    pub direct: Kinds,
    /// The uses on all paths, with those that pass over a call.
    pub any: Kinds,
    /// True if it may be stored as a pointer would be, or used in a way that is not known.
    pub escapes: bool,
    /// The nodes that compare it or compute with it, and the register that holds it there.
    pub consumers: BTreeSet<(usize, Register)>,
    /// The calls that it is carried into, by instruction, and the register that holds it there.
    pub calls: BTreeSet<(usize, Register)>,
}

#[derive(Clone, Copy, Default)]
pub struct Kinds {
    pub is_called: bool,
    pub is_returned_to: bool,
    pub is_compared: bool,
    /// True if it is computed with, or stored as a single word, which no pointer is.
    pub is_computed: bool,
}

impl Kinds {
    fn add(&mut self, other: Kinds) {
        self.is_called |= other.is_called;
        self.is_returned_to |= other.is_returned_to;
        self.is_compared |= other.is_compared;
        self.is_computed |= other.is_computed;
    }
}

/// A register that holds the value before a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Holder {
    node: usize,
    register: Register,
    /// True if it was taken to outlive a call that is not followed, or came back from one.
    has_passed_call: bool,
}

impl Holder {
    pub fn new(node: usize, register: Register) -> Holder {
        Holder {
            node,
            register,
            has_passed_call: false,
        }
    }

    /// The same register before each of these nodes.
    fn at_each(self, nodes: &[usize]) -> impl Iterator<Item = Holder> {
        nodes.iter().map(move |&node| Holder { node, ..self })
    }
}

pub struct Tracer<'a> {
    routine: &'a Routine<'a>,
    copies: FxHashMap<usize, Option<Rc<Copies>>>,
    /// The nodes that follow the calls which the graph does not.
    resumptions: Vec<usize>,
    steps_left: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(routine: &'a Routine<'a>) -> Self {
        let graph = &routine.graph;
        let leaving = graph.nodes.iter().filter(|node| graph.escapes[node.index]);
        Tracer {
            routine,
            copies: FxHashMap::default(),
            resumptions: leaving
                .flat_map(|node| node.successors.iter().copied())
                .collect(),
            steps_left: MAX_STEPS,
        }
    }

    pub fn copies(&mut self, index: usize) -> Option<Rc<Copies>> {
        self.copies
            .entry(index)
            .or_insert_with(|| Copies::at(self.routine.code, index).map(Rc::new))
            .clone()
    }

    /// The uses of the value that an instruction writes to a register.
    pub fn uses_of_result(&mut self, index: usize, register: Register) -> Uses {
        let nodes = self.routine.graph.nodes.iter();
        let holders = nodes
            .filter(|node| node.index == index)
            .flat_map(|node| &node.successors)
            .map(|&next| Holder::new(next, register));
        self.uses(holders.collect())
    }

    /// The uses of the value that these hold.
    pub fn uses(&mut self, mut pending: Vec<Holder>) -> Uses {
        let mut uses = Uses::default();
        let mut seen = FxHashSet::default();
        while let Some(holder) = pending.pop() {
            if self.steps_left == 0 {
                uses.escapes = true;
                break;
            }
            self.steps_left -= 1;
            if seen.insert(holder) {
                self.step(holder, &mut uses, &mut pending);
            }
        }
        uses
    }

    fn step(&mut self, holder: Holder, uses: &mut Uses, pending: &mut Vec<Holder>) {
        let graph = &self.routine.graph;
        let node = &graph.nodes[holder.node];
        let op = &self.routine.ops[node.index];
        let mut registers = Vec::new();
        if !op.usage.overwrites(holder.register) {
            registers.push(holder.register);
        }
        if op.usage.is_read(holder.register) {
            registers.extend(self.note_read(holder, uses));
        }
        uses.escapes |= self.routine.instruction(node.index).is_none();
        if op.is(|class| class.calls) {
            uses.calls.insert((node.index, holder.register));
        }
        let leaves = graph.escapes[node.index];
        for register in registers {
            let before = Holder { register, ..holder };
            let after = Holder {
                has_passed_call: holder.has_passed_call || leaves,
                ..before
            };
            pending.extend(after.at_each(&node.successors));
            if leaves && op.is(|class| class.returns) {
                pending.extend(after.at_each(&self.resumptions));
            } else if leaves {
                // The callee may be any function, but for the kernel itself.
                pending.extend(before.at_each(&graph.live_roots()[1..]));
            }
        }
    }

    /// Gives the registers that the value is copied to.
    fn note_read(&mut self, holder: Holder, uses: &mut Uses) -> Vec<Register> {
        let index = self.routine.graph.nodes[holder.node].index;
        let Some(copies) = self.copies(index) else {
            uses.escapes = true;
            return Vec::new();
        };
        let origin = Origin::Register(holder.register);
        let targets: Vec<Register> = copies.takers(origin).collect();
        let mut is_stored = false;
        let mut is_computed = copies.computed.contains(&holder.register);
        for stored in &copies.stored {
            if !stored.origins.contains(&origin) {
                continue;
            }
            is_stored = true;
            // A register is spilled by itself.
            if stored.is_wide || stored.space == Space::Local {
                uses.escapes = true;
            } else {
                is_computed = true;
            }
        }
        let is_jumped = copies.jumped.contains(&holder.register);
        let returns = self.routine.ops[index].is(|class| class.returns);
        let kinds = Kinds {
            is_called: is_jumped && !returns,
            is_returned_to: is_jumped && returns,
            is_compared: targets.is_empty() && !is_stored && !is_computed && !is_jumped,
            is_computed,
        };
        if kinds.is_compared || (is_computed && !is_stored) {
            uses.consumers.insert((holder.node, holder.register));
        }
        uses.any.add(kinds);
        if !holder.has_passed_call {
            uses.direct.add(kinds);
        }
        targets
    }
}
