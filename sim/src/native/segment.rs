//! Instructions that can run a quarter of the warp at a time, joined into one graph.
//!
//! Lanes see each other only through memory, gathers, ballots and the warp's own registers. A segment ends
//! before any of those would see another quarter too early or too late.

use rustc_hash::FxHashMap;
use sassure_lang::ir::Space;

use super::context::{CELL, Cell, Cells};
use crate::frame::{Frame, Slot};
use crate::lower::graph::{Graph, TRUE, Value, ZERO};
use crate::ops::{Access, Compute, Effect, Kind, Offset, Program, Role, Routine, Step};

pub const RUNNING: Value = Value::Bit(Frame::RUNNING);
/// Deeper logic than this is not worth doing on masks.
const MOST_SCALAR_DEPTH: u32 = 5;
const MOST_LOOKS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Load,
    Store,
    FetchAdd,
}

pub struct Request {
    pub transfer: Transfer,
    pub space: Space,
    pub base: [Value; 2],
    pub offset: Offset,
    pub bytes: u32,
    pub mask: Value,
    pub data: Vec<Value>,
    /// A cell for each word: where loaded ones go, and where stored ones are put first.
    pub cells: Cell,
    pub pc: u32,
}

/// What is put in a cell before the loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Prelude {
    /// A bit's mask, in every lane.
    Broadcast(Value),
    /// All four quarters of a word.
    Snapshot(Slot),
}

/// Things that happen once the graph has this many nodes.
pub type Timed<T> = (usize, T);

pub struct Segment<'a> {
    pub program: &'a Program,
    pub graph: Graph,
    pub requests: Vec<Timed<Request>>,
    pub preludes: Vec<(Cell, Prelude)>,
    /// What has been written to registers.
    pub written: FxHashMap<Value, Timed<Value>>,
    pub guards: Vec<Timed<Value>>,
    pub length: usize,
    /// By node, for those looked at so far.
    uniform: Vec<bool>,
    // The rest belongs to one instruction.
    temporaries: FxHashMap<Value, Value>,
    guard: Value,
}

impl<'a> Segment<'a> {
    pub fn new(program: &'a Program) -> Self {
        Segment {
            program,
            graph: Graph::default(),
            requests: Vec::new(),
            preludes: Vec::new(),
            written: FxHashMap::default(),
            guards: Vec::new(),
            length: 0,
            uniform: Vec::new(),
            temporaries: FxHashMap::default(),
            guard: TRUE,
        }
    }

    pub fn clear(&mut self) {
        self.graph.clear();
        self.requests.clear();
        self.preludes.clear();
        self.written.clear();
        self.guards.clear();
        self.uniform.clear();
        self.length = 0;
    }

    /// Adds an instruction that does not change control, or leaves the segment's meaning as it was and gives `None`.
    pub fn add(&mut self, routine: &Routine, pc: u32, cells: &mut Cells) -> Option<()> {
        let requests = self.requests.len();
        let Some(writes) = self.replay(routine, pc, cells) else {
            self.requests.truncate(requests);
            return None;
        };
        let now = self.graph.nodes().len();
        self.written.extend(writes.into_iter().map(|(register, value)| (register, (now, value))));
        self.note_guard();
        self.length += 1;
        Some(())
    }

    /// Starts on an instruction, and gives the lanes that pass its guard if they are running.
    pub fn guard_of(&mut self, routine: &Routine, cells: &mut Cells) -> Option<Value> {
        self.temporaries.clear();
        self.guard = TRUE;
        self.compute_all(&routine.guard_ops, cells)?;
        self.guard = self.read(Value::Bit(routine.guard));
        Some(self.guard)
    }

    /// The same for the lanes that perform a step of it.
    pub fn when(&mut self, step: &Step, cells: &mut Cells) -> Option<Value> {
        self.compute_all(&step.ops, cells)?;
        let when = self.read(Value::Bit(step.when));
        Some(self.graph.binary(Kind::BitAnd, self.guard, when))
    }

    /// The warp has diverged if the current guard splits it.
    pub fn note_guard(&mut self) {
        let guard = self.graph.inverse_of(self.guard).unwrap_or(self.guard);
        if !self.is_uniform(guard) && self.guards.iter().all(|(_, known)| *known != guard) {
            self.guards.push((self.graph.nodes().len(), guard));
        }
    }

    fn replay(&mut self, routine: &Routine, pc: u32, cells: &mut Cells) -> Option<Vec<(Value, Value)>> {
        self.guard_of(routine, cells).filter(|_| !routine.is_atomic)?;
        for step in &routine.steps {
            let when = self.when(step, cells)?;
            let (transfer, access) = match &step.effect {
                Effect::Load(access) => (Transfer::Load, access),
                Effect::Store(access) => (Transfer::Store, access),
                Effect::FetchAdd { access, .. } if access.bytes == 4 => (Transfer::FetchAdd, access),
                _ => return None,
            };
            let first = self.request(transfer, access, when, pc, cells)?;
            let happens = self.read(Value::Bit(step.when));
            for (cell, &slot) in (first..).step_by(CELL as usize).zip(step.effect.outcome()) {
                let outcome = self.graph.select(happens, Value::Cell(cell), ZERO);
                self.temporaries.insert(Value::Word(slot), outcome);
            }
        }
        let arithmetic = routine.finish.iter().take_while(|op| !op.kind.is_write()).count();
        self.compute_all(&routine.finish[..arithmetic], cells)?;
        let mut writes: Vec<(Value, Value)> = Vec::new();
        for &Compute { kind, into, from: [when, value, _] } in &routine.finish[arithmetic..] {
            let place = if kind.gives_bit() { Value::Bit } else { Value::Word };
            let (register, when, value) = (place(into), self.read(Value::Bit(when)), self.read(place(value)));
            let when = self.graph.binary(Kind::BitAnd, self.guard, when);
            if self.role(register).is_uniform() && !(self.is_uniform(when) && self.is_uniform(value)) {
                return None;
            }
            let earlier = writes.iter().rfind(|(written, _)| *written == register);
            let old = earlier.map_or_else(|| self.current(register), |(_, value)| *value);
            let select = if kind.gives_bit() { Graph::select_bit } else { Graph::select };
            writes.push((register, select(&mut self.graph, when, value, old)));
        }
        Some(writes)
    }

    fn request(
        &mut self,
        transfer: Transfer,
        access: &Access,
        when: Value,
        pc: u32,
        cells: &mut Cells,
    ) -> Option<Cell> {
        let &Access { space, bytes, mut offset, .. } = access;
        // Local memory is a lane's own, but a generic address may be anywhere.
        let meets = |other: Space| {
            space == Space::Generic || other == Space::Generic || other == space && space != Space::Local
        };
        let clashes = |(_, other): &Timed<Request>| {
            [transfer, other.transfer] != [Transfer::Load; 2] && meets(other.space)
        };
        if self.requests.iter().any(clashes) {
            return None;
        }
        let mut base = access.base.map(|slot| self.read(Value::Word(slot)));
        if let Some((Kind::Add, [inner, Value::Constant(more), _])) =
            self.graph.node(base[0]).filter(|_| !offset.carries)
        {
            (base[0], offset.bytes) = (inner, offset.bytes.wrapping_add_unsigned(more));
        }
        // In a short loop of its own, all four quarters of such an access can wait for the host's memory at once.
        if self.depends_on_load(base[0], &mut { MOST_LOOKS }) {
            return None;
        }
        let given = access.data.iter().filter(|_| transfer != Transfer::Load);
        let data = given.map(|&slot| self.read(Value::Word(slot))).collect();
        let (mask, cells) =
            (self.graph.binary(Kind::BitAnd, RUNNING, when), cells.scratch(access.data.len()));
        self.requests.push((
            self.graph.nodes().len(),
            Request { transfer, space, base, offset, bytes, mask, data, cells, pc },
        ));
        Some(cells)
    }

    /// It gives up, with no, once it has used its looks.
    fn depends_on_load(&self, value: Value, looks: &mut u32) -> bool {
        *looks = looks.saturating_sub(1);
        match (value, self.graph.node(value)) {
            (Value::Cell(cell), _) => {
                self.requests.iter().any(|(_, load)| (load.cells, load.space) == (cell, Space::Global))
            }
            (_, Some((_, operands))) => {
                *looks > 0 && operands.into_iter().any(|operand| self.depends_on_load(operand, looks))
            }
            _ => false,
        }
    }

    fn compute_all(&mut self, ops: &[Compute], cells: &mut Cells) -> Option<()> {
        for &Compute { kind, into, from } in ops {
            let mut operands = [ZERO; 3];
            for ((operand, &is_bit), slot) in operands.iter_mut().zip(kind.operands()).zip(from) {
                *operand = self.read(if is_bit { Value::Bit(slot) } else { Value::Word(slot) });
            }
            let value = match (kind, operands[0]) {
                (Kind::Broadcast, bit) if self.is_scalar(bit) => {
                    Value::Cell(self.prelude(Prelude::Broadcast(bit), 1, cells))
                }
                // What is written here is right only for the running lanes, and a gather may look at any.
                (Kind::Gather, source @ Value::Word(slot))
                    if slot == from[0] && !self.written.contains_key(&source) =>
                {
                    let snapshot = Value::Cell(self.prelude(Prelude::Snapshot(slot), 4, cells));
                    self.graph.binary(kind, snapshot, operands[1])
                }
                (Kind::Broadcast | Kind::Gather, _) => return None,
                _ => self.graph.add(kind, operands),
            };
            self.temporaries
                .insert(if kind.gives_bit() { Value::Bit(into) } else { Value::Word(into) }, value);
        }
        Some(())
    }

    fn prelude(&mut self, wanted: Prelude, size: usize, cells: &mut Cells) -> Cell {
        let known = self.preludes.iter().find(|(_, prelude)| *prelude == wanted).map(|(cell, _)| *cell);
        known.unwrap_or_else(|| {
            self.preludes.push((cells.scratch(size), wanted));
            self.preludes[self.preludes.len() - 1].0
        })
    }

    pub fn role(&self, place: Value) -> Role {
        match place {
            Value::Word(slot) => self.program.word_roles[slot as usize],
            Value::Bit(slot) => self.program.bit_roles[slot as usize],
            _ => unreachable!("{place:?} is not in the frame"),
        }
    }

    fn current(&self, register: Value) -> Value {
        self.written.get(&register).map_or(register, |(_, value)| *value)
    }

    /// What the lanes that pass the current guard find in a place of the frame.
    fn read(&mut self, place: Value) -> Value {
        match (place, self.role(place)) {
            (Value::Word(slot), Role::Constant) => Value::Constant(self.program.frame.word(slot).0[0]),
            (Value::Bit(Frame::ACTIVE), _) => self.graph.binary(Kind::BitAnd, RUNNING, self.guard),
            (_, Role::Temporary) => self.temporaries[&place],
            _ => match self.graph.node(self.current(place)) {
                Some((Kind::Select, [test, passed, _])) if test == self.guard => passed,
                Some((Kind::Select, [test, _, failed]))
                    if Some(test) == self.graph.inverse_of(self.guard) =>
                {
                    failed
                }
                _ => self.current(place),
            },
        }
    }

    /// Whether the bit is logic on the frame's masks alone.
    pub fn is_scalar(&self, bit: Value) -> bool {
        fn within(graph: &Graph, bit: Value, depth: u32) -> bool {
            graph.node(bit).is_none_or(|(kind, [a, b, _])| {
                kind.is_on_bits() && depth > 0 && within(graph, a, depth - 1) && within(graph, b, depth - 1)
            })
        }
        within(&self.graph, bit, MOST_SCALAR_DEPTH)
    }

    pub fn is_uniform(&mut self, value: Value) -> bool {
        let known = |this: &Self, value: Value| match value {
            Value::Constant(_) => true,
            Value::Computed(index) => this.uniform[index as usize],
            Value::Cell(cell) => this
                .preludes
                .iter()
                .any(|(at, prelude)| *at == cell && matches!(prelude, Prelude::Broadcast(_))),
            place => this.role(place).is_uniform(),
        };
        while let Some(&(_, operands)) = self.graph.nodes().get(self.uniform.len()) {
            self.uniform.push(operands.into_iter().all(|operand| known(self, operand)));
        }
        known(self, value)
    }
}
