//! Gives the values of a graph their places in the frame. Only what is asked for is emitted.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use sassure_lang::ir::Input;
use sassure_lang::{FileId, Isa};

use super::graph::{Graph, Value};
use super::limbs;
use crate::frame::{Frame, Lanes, Slot};
use crate::ops::{Compute, Limbs, Role};

/// The frame, which the threads that lower a kernel lay out together.
pub struct Layout {
    pub frame: Frame,
    pub word_roles: Vec<Role>,
    pub bit_roles: Vec<Role>,
    pub registers: BTreeMap<(FileId, u64), Limbs>,
    pub inputs: Vec<(Input, Slot)>,
    slots: FxHashMap<Purpose, Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    /// One limb of it.
    Register(FileId, u64, usize),
    Input(Input),
    Constant(u32),
    /// All instructions share these.
    Temporary {
        is_bit: bool,
        number: usize,
    },
}

impl Layout {
    pub fn new() -> Layout {
        let frame = Frame::new();
        let role =
            |slot| if slot <= Frame::TRUE { Role::Constant } else { Role::Input { is_uniform: false } };
        Layout {
            bit_roles: (0..frame.bits.len() as Slot).map(role).collect(),
            frame,
            word_roles: Vec::new(),
            registers: BTreeMap::new(),
            inputs: Vec::new(),
            slots: FxHashMap::default(),
        }
    }

    /// A register's limbs are asked for in order.
    fn slot(&mut self, isa: &Isa, purpose: Purpose) -> Slot {
        if let Some(&slot) = self.slots.get(&purpose) {
            return slot;
        }
        let (is_bit, role) = match purpose {
            Purpose::Register(file, ..) => {
                (isa[file].width == 1, Role::Register { is_uniform: isa[file].per_warp })
            }
            Purpose::Input(input) => (false, Role::Input { is_uniform: matches!(input, Input::Block(_)) }),
            Purpose::Constant(_) => (false, Role::Constant),
            Purpose::Temporary { is_bit, .. } => (is_bit, Role::Temporary),
        };
        let roles = if is_bit { &mut self.bit_roles } else { &mut self.word_roles };
        let slot = roles.len() as Slot;
        roles.push(role);
        if is_bit {
            self.frame.bits.push(0)
        } else {
            self.frame.words.push(Lanes::ZERO)
        }
        match purpose {
            Purpose::Register(file, number, _) => {
                self.registers.entry((file, number)).or_default().push(slot)
            }
            Purpose::Input(input) => self.inputs.push((input, slot)),
            Purpose::Constant(constant) => self.frame.words[slot as usize] = Lanes::from_fn(|_| constant),
            Purpose::Temporary { .. } => {}
        }
        self.slots.insert(purpose, slot);
        slot
    }
}

/// One thread's view of the layout, and what it has emitted for its current instruction.
pub struct Slots<'a> {
    isa: &'a Isa,
    layout: &'a Mutex<Layout>,
    known: FxHashMap<Purpose, Slot>,
    /// How many temporary words and bits the instruction has taken.
    taken: [usize; 2],
    /// By node of the instruction's graph.
    homes: Vec<Option<Slot>>,
    emitted: Vec<Compute>,
}

impl<'a> Slots<'a> {
    pub fn new(isa: &'a Isa, layout: &'a Mutex<Layout>) -> Self {
        Slots {
            isa,
            layout,
            known: FxHashMap::default(),
            taken: [0; 2],
            homes: Vec::new(),
            emitted: Vec::new(),
        }
    }

    pub fn start_instruction(&mut self) {
        self.homes.clear();
        self.taken = [0; 2];
    }

    pub fn layout(&self) -> MutexGuard<'a, Layout> {
        self.layout.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slot(&mut self, purpose: Purpose) -> Slot {
        self.known.get(&purpose).copied().unwrap_or_else(|| {
            let slot = self.layout().slot(self.isa, purpose);
            self.known.insert(purpose, slot);
            slot
        })
    }

    pub fn register(&mut self, file: FileId, number: u64) -> Limbs {
        (0..limbs::count(self.isa[file].width))
            .map(|limb| self.slot(Purpose::Register(file, number, limb)))
            .collect()
    }

    pub fn input(&mut self, input: Input) -> Slot {
        self.slot(Purpose::Input(input))
    }

    pub fn temporary(&mut self, is_bit: bool) -> Slot {
        self.taken[usize::from(is_bit)] += 1;
        self.slot(Purpose::Temporary { is_bit, number: self.taken[usize::from(is_bit)] })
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
            Value::Constant(constant) => self.slot(Purpose::Constant(constant)),
            Value::Cell(_) => unreachable!("only generated code has cells"),
        }
    }

    pub fn take_emitted(&mut self) -> Vec<Compute> {
        self.emitted.drain(..).collect()
    }
}
