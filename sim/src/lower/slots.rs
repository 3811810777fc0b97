//! Gives the values of a graph their places in the frame. Only what is asked for is emitted.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sassure_lang::ir::Input;
use sassure_lang::{FileId, Isa};

use super::graph::{Graph, Value};
use super::limbs;
use crate::frame::{Frame, Lanes, Slot};
use crate::ops::{Compute, Limbs, Role};

pub struct Slots {
    pub frame: Frame,
    pub word_roles: Vec<Role>,
    pub bit_roles: Vec<Role>,
    pub registers: BTreeMap<(FileId, u64), Limbs>,
    pub inputs: Vec<(Input, Slot)>,
    constants: FxHashMap<u32, Slot>,
    /// Temporary words and bits, which all instructions share, and how many this one has taken.
    pools: [(Vec<Slot>, usize); 2],
    /// By node of this instruction's graph.
    homes: Vec<Option<Slot>>,
    emitted: Vec<Compute>,
}

impl Slots {
    pub fn new() -> Slots {
        let frame = Frame::new();
        let role =
            |slot| if slot <= Frame::TRUE { Role::Constant } else { Role::Input { is_uniform: false } };
        Slots {
            bit_roles: (0..frame.bits.len() as Slot).map(role).collect(),
            frame,
            word_roles: Vec::new(),
            registers: BTreeMap::new(),
            inputs: Vec::new(),
            constants: FxHashMap::default(),
            pools: Default::default(),
            homes: Vec::new(),
            emitted: Vec::new(),
        }
    }

    pub fn start_instruction(&mut self) {
        self.homes.clear();
        self.pools.iter_mut().for_each(|(_, taken)| *taken = 0);
    }

    /// A slot of its own, which starts as zero.
    fn allocate(&mut self, is_bit: bool, role: Role) -> Slot {
        if is_bit {
            self.bit_roles.push(role);
            self.frame.bits.push(0);
            self.frame.bits.len() as Slot - 1
        } else {
            self.word_roles.push(role);
            self.frame.words.push(Lanes::ZERO);
            self.frame.words.len() as Slot - 1
        }
    }

    pub fn register(&mut self, isa: &Isa, file: FileId, number: u64) -> &[Slot] {
        if !self.registers.contains_key(&(file, number)) {
            let (width, role) = (isa[file].width, Role::Register { is_uniform: isa[file].per_warp });
            let limbs = (0..limbs::count(width)).map(|_| self.allocate(width == 1, role)).collect();
            self.registers.insert((file, number), limbs);
        }
        &self.registers[&(file, number)]
    }

    pub fn input(&mut self, input: Input) -> Slot {
        let found = self.inputs.iter().find(|(known, _)| *known == input).map(|(_, slot)| *slot);
        found.unwrap_or_else(|| {
            let slot = self.allocate(false, Role::Input { is_uniform: matches!(input, Input::Block(_)) });
            self.inputs.push((input, slot));
            slot
        })
    }

    pub fn temporary(&mut self, is_bit: bool) -> Slot {
        let pool = usize::from(is_bit);
        if self.pools[pool].1 == self.pools[pool].0.len() {
            let slot = self.allocate(is_bit, Role::Temporary);
            self.pools[pool].0.push(slot);
        }
        let (slots, taken) = &mut self.pools[pool];
        *taken += 1;
        slots[*taken - 1]
    }

    pub fn temporaries(&mut self, width: u32) -> Limbs {
        (0..limbs::count(width)).map(|_| self.temporary(false)).collect()
    }

    /// Where the value is once the operations emitted so far have run.
    pub fn of(&mut self, graph: &Graph, value: Value) -> Slot {
        self.homes.resize(graph.nodes().len(), None);
        // Not recursive: a behaviour with an unrolled loop can be a very long chain.
        let mut pending = Vec::from_iter(self.unplaced(value));
        while let Some(&index) = pending.last() {
            let (kind, operands) = graph.nodes()[index];
            if let Some(missing) = operands.into_iter().find_map(|operand| self.unplaced(operand)) {
                pending.push(missing);
                continue;
            }
            let from =
                [0, 1, 2].map(|at| if at < kind.operands().len() { self.home(operands[at]) } else { 0 });
            let into = self.temporary(kind.gives_bit());
            self.emitted.push(Compute { kind, into, from });
            self.homes[index] = Some(into);
            pending.pop();
        }
        self.home(value)
    }

    fn unplaced(&self, value: Value) -> Option<usize> {
        if let Value::Computed(index) = value {
            Some(index as usize).filter(|&at| self.homes[at].is_none())
        } else {
            None
        }
    }

    fn home(&mut self, value: Value) -> Slot {
        match value {
            Value::Word(slot) | Value::Bit(slot) => slot,
            Value::Computed(index) => self.homes[index as usize].expect("operands are emitted first"),
            Value::Constant(constant) => self.constants.get(&constant).copied().unwrap_or_else(|| {
                let slot = self.allocate(false, Role::Constant);
                self.frame.words[slot as usize] = Lanes::from_fn(|_| constant);
                self.constants.insert(constant, slot);
                slot
            }),
            Value::Cell(_) => unreachable!("only generated code has cells"),
        }
    }

    pub fn take_emitted(&mut self) -> Vec<Compute> {
        std::mem::take(&mut self.emitted)
    }
}
