//! A segment's state, and the symbolic execution of arithmetic and of writes to registers.

use rustc_hash::FxHashMap;

use crate::frame::{Frame, Location, Slot};
use crate::graph::{Graph, TRUE, Value, ZERO};
use crate::native::cells::Cells;
use crate::native::layout::Cell;
use crate::native::request::Request;
use crate::ops::{Compute, Kind};
use crate::program::{Effect, Program, Role, Routine, Step};
use crate::vectors::Vectors;

pub const RUNNING: Value = Value::Bit(Frame::RUNNING);

/// Logic that is deeper than this is not worth doing on masks.
const MAX_SCALAR_DEPTH: u32 = 5;

/// Something that happens once the graph has this many nodes.
pub type Timed<T> = (usize, T);

pub struct Segment<'a> {
    pub program: &'a Program,
    pub(super) vectors: Vectors,
    /// The running lanes. In code for a full warp they are known to be all.
    pub(super) running: Value,
    pub graph: Graph,
    pub requests: Vec<Timed<Request>>,
    /// Instructions, each with the lanes for which the interpreter must run it.
    pub hand_overs: Vec<Timed<(u32, Value)>>,
    pub preludes: Vec<(Cell, Prelude)>,
    /// The last value that has been written to each register.
    pub written: FxHashMap<Location, Timed<Value>>,
    /// The guards that may split the running lanes.
    pub guards: Vec<Timed<Value>>,
    /// How many instructions it has.
    pub length: usize,
    /// For each node that has been looked at, true if it is the same in every lane.
    uniform: Vec<bool>,

    // The rest belongs to one instruction.
    pub(super) temporaries: FxHashMap<Location, Value>,
    guard: Value,
    /// True if what it reads must be right even in the lanes that are not active.
    pub(super) reads_all_lanes: bool,
}

/// What is put in cells before the loop, since it comes from the whole warp.
#[derive(Clone, Copy, PartialEq)]
pub enum Prelude {
    /// A bit's mask, in every lane.
    Broadcast(Value),
    /// All four quarters of a word.
    Snapshot(Slot),
}

impl<'a> Segment<'a> {
    pub fn new(program: &'a Program, vectors: Vectors, is_full: bool) -> Self {
        Segment {
            program,
            vectors,
            running: if is_full { TRUE } else { RUNNING },
            hand_overs: Vec::new(),
            graph: Graph::default(),
            requests: Vec::new(),
            preludes: Vec::new(),
            written: FxHashMap::default(),
            guards: Vec::new(),
            length: 0,
            uniform: Vec::new(),
            temporaries: FxHashMap::default(),
            guard: TRUE,
            reads_all_lanes: false,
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

    /// The time of what happens next.
    pub fn now(&self) -> usize {
        self.graph.nodes().len()
    }

    /// False if an instruction fits in no segment, whatever its operands are.
    pub fn may_take(&self, routine: &Routine) -> bool {
        let is_whole = self.is_whole();
        let fits = |step: &Step| step.effect.access().is_some() || is_whole && is_rare(step);
        (is_whole || !routine.is_atomic) && routine.steps.iter().all(fits)
    }

    /// Adds an instruction that does not change control, and returns true. If the instruction does
    /// not fit, the segment's meaning stays as it was.
    pub fn try_add(&mut self, routine: &Routine, pc: u32, cells: &mut Cells) -> bool {
        let requests_before = self.requests.len();
        let hand_overs_before = self.hand_overs.len();
        let Some(writes) = self.execute(routine, pc, cells) else {
            self.hand_overs.truncate(hand_overs_before);
            self.requests.truncate(requests_before);
            return false;
        };
        let now = self.now();
        for (register, value) in writes {
            self.written.insert(register, (now, value));
        }
        self.note_guard();
        self.length += 1;
        true
    }

    /// Starts on an instruction, and gives the lanes that pass its guard if they are running.
    pub fn guard_of(&mut self, routine: &Routine, cells: &mut Cells) -> Option<Value> {
        self.temporaries.clear();
        self.guard = TRUE;
        self.reads_all_lanes = self.is_whole() && routine.gathers();
        self.compute_all(&routine.guard_ops, cells)?;
        self.guard = self.read(Location::Bit(routine.guard));
        Some(self.guard)
    }

    /// Gives the lanes that perform a step of the current instruction, if they are running.
    pub fn when(&mut self, step: &Step, cells: &mut Cells) -> Option<Value> {
        self.compute_all(&step.ops, cells)?;
        let when = self.read(Location::Bit(step.when));
        Some(self.graph.binary(Kind::BitAnd, self.guard, when))
    }

    /// Has the segment leave in the frame what the current instruction computes for an effect.
    pub fn keep_operands(&mut self, effect: &Effect) {
        effect.for_each_source(&mut |location| {
            if let Some(&value) = self.temporaries.get(&location) {
                let now = self.graph.nodes().len();
                self.written.insert(location, (now, value));
            }
        });
    }

    /// Notes that the warp has diverged if the current guard splits it.
    pub fn note_guard(&mut self) {
        let guard = self.graph.inverse_of(self.guard).unwrap_or(self.guard);
        if !self.is_uniform(guard) && self.guards.iter().all(|&(_, known)| known != guard) {
            self.guards.push((self.now(), guard));
        }
    }

    /// True if the bit is logic on the frame's masks alone, and so needs no vectors.
    pub fn is_scalar(&self, bit: Value) -> bool {
        self.is_scalar_within(bit, MAX_SCALAR_DEPTH)
    }

    /// True if the value is known to be the same in every lane.
    pub fn is_uniform(&mut self, value: Value) -> bool {
        self.find_uniform_nodes();
        self.is_known_uniform(value)
    }

    /// Looks at the nodes that are new.
    pub fn find_uniform_nodes(&mut self) {
        while let Some(&(kind, operands)) = self.graph.nodes().get(self.uniform.len()) {
            let [a, b, c] = operands.map(|operand| self.is_known_uniform(operand));
            self.uniform.push(match kind {
                Kind::Broadcast => true,
                Kind::Gather => a || b,
                _ => a && b && c,
            });
        }
    }

    /// True if the code works on the whole warp at once.
    pub(super) fn is_whole(&self) -> bool {
        self.vectors == Vectors::Avx512
    }

    /// Adds an instruction's nodes and accesses, and gives what it writes to registers.
    fn execute(
        &mut self,
        routine: &Routine,
        pc: u32,
        cells: &mut Cells,
    ) -> Option<Vec<(Location, Value)>> {
        self.guard_of(routine, cells)?;
        let mut steps = &routine.steps[..];
        let mut update = None;
        if routine.is_atomic && !routine.only_polls() {
            let (earlier, [load, store]) = steps.split_last_chunk()?;
            if !earlier.iter().all(is_rare) {
                return None;
            }
            update = Some((load, store));
            steps = earlier;
        }
        for step in steps {
            self.execute_step(step, pc, cells)?;
        }
        if let Some((load, store)) = update {
            self.execute_update(load, store, pc, cells)?;
        }
        let first_write = routine
            .finish
            .iter()
            .take_while(|op| !op.kind.is_write())
            .count();
        let (arithmetic, writes) = routine.finish.split_at(first_write);
        self.compute_all(arithmetic, cells)?;
        self.execute_writes(writes)
    }

    /// Gives each register's new value in the running lanes, with the old one where it is not
    /// written.
    fn execute_writes(&mut self, ops: &[Compute]) -> Option<Vec<(Location, Value)>> {
        let mut writes: Vec<(Location, Value)> = Vec::new();
        for op in ops {
            let register = op.destination();
            let when = self.read(Location::Bit(op.from[0]));
            let mut value = self.read(op.kind.result().at(op.from[1]));
            let mut when = self.graph.binary(Kind::BitAnd, self.guard, when);
            if self.program.role(register).is_uniform()
                && !(self.is_uniform(when) && self.is_uniform(value))
            {
                (when, value) = self.of_highest_writer(when, value, op.kind)?;
            }
            let old = match writes.iter().rfind(|(written, _)| *written == register) {
                Some(&(_, earlier)) => earlier,
                None => self.current(register),
            };
            let new = match register {
                Location::Word(_) => self.graph.select(when, value, old),
                Location::Bit(_) => self.graph.select_bit(when, value, old),
            };
            writes.push((register, new));
        }
        Some(writes)
    }

    /// For a write to a register that the warp has once, whether any lane makes it, and the value of
    /// the highest that does.
    fn of_highest_writer(
        &mut self,
        when: Value,
        value: Value,
        kind: Kind,
    ) -> Option<(Value, Value)> {
        // That lane may be in any quarter.
        if !self.is_whole() {
            return None;
        }
        let graph = &mut self.graph;
        let writers = graph.binary(Kind::BitAnd, self.running, when);
        let mask = graph.unary(Kind::Broadcast, writers);
        let mut has_writer = TRUE;
        if writers != self.running {
            let has_none = graph.binary(Kind::Equal, mask, ZERO);
            has_writer = graph.binary(Kind::BitXor, has_none, TRUE);
        }
        let above = graph.leading_zeros(mask);
        let lane = graph.with(Kind::Xor, above, 31);
        if !kind.gives_bit() {
            return Some((has_writer, graph.binary(Kind::Gather, value, lane)));
        }
        let word = graph.widen(value);
        let gathered = graph.binary(Kind::Gather, word, lane);
        Some((has_writer, graph.narrow(gathered)))
    }

    pub(super) fn compute_all(&mut self, ops: &[Compute], cells: &mut Cells) -> Option<()> {
        for op in ops {
            let mut operands = [ZERO; 3];
            for (operand, source) in operands.iter_mut().zip(op.sources()) {
                *operand = self.read(source);
            }
            let value = match op.kind {
                kind if self.is_whole() => self.graph.add(kind, operands),
                Kind::Broadcast if self.is_scalar(operands[0]) => {
                    Value::Cell(self.prelude(Prelude::Broadcast(operands[0]), cells))
                }
                // What the segment computes is right only in the running lanes, and a gather may
                // look at any. So it can read only what the frame holds from before.
                Kind::Gather if self.is_unchanged(op.from[0], operands[0]) => {
                    let snapshot = self.prelude(Prelude::Snapshot(op.from[0]), cells);
                    self.graph
                        .binary(Kind::Gather, Value::Cell(snapshot), operands[1])
                }
                Kind::Broadcast | Kind::Gather => return None,
                kind => self.graph.add(kind, operands),
            };
            self.temporaries.insert(op.destination(), value);
        }
        Some(())
    }

    /// True if a word that reads as `value` still is as it was before the segment.
    fn is_unchanged(&self, slot: Slot, value: Value) -> bool {
        value == Value::Word(slot) && !self.written.contains_key(&Location::Word(slot))
    }

    fn prelude(&mut self, wanted: Prelude, cells: &mut Cells) -> Cell {
        if let Some(&(cell, _)) = self.preludes.iter().find(|(_, prelude)| *prelude == wanted) {
            return cell;
        }
        let cell = cells.scratch(match wanted {
            Prelude::Broadcast(_) => 1,
            Prelude::Snapshot(_) => 4,
        });
        self.preludes.push((cell, wanted));
        cell
    }

    fn current(&self, register: Location) -> Value {
        match self.written.get(&register) {
            Some(&(_, value)) => value,
            None => register.into(),
        }
    }

    /// What the lanes that pass the current guard find in a location.
    pub(super) fn read(&mut self, location: Location) -> Value {
        match (location, self.program.role(location)) {
            (Location::Word(slot), Role::Constant) => {
                Value::Constant(self.program.frame.word(slot).0[0])
            }
            (Location::Bit(Frame::ACTIVE), _) => {
                self.graph.binary(Kind::BitAnd, self.running, self.guard)
            }
            (Location::Bit(Frame::RUNNING | Frame::LIVE), _) if self.running == TRUE => TRUE,
            (_, Role::Temporary) => self.temporaries[&location],
            _ if self.reads_all_lanes => self.in_all_lanes(location),
            _ => self.under_guard(self.current(location)),
        }
    }

    /// What the segment has written is right only in the running lanes. The others still have what
    /// the frame holds.
    fn in_all_lanes(&mut self, register: Location) -> Value {
        let current = self.current(register);
        match register {
            _ if self.program.role(register).is_uniform() => current,
            Location::Word(_) => self.graph.select(self.running, current, register.into()),
            Location::Bit(_) => self
                .graph
                .select_bit(self.running, current, register.into()),
        }
    }

    /// Resolves a choice that the current guard decides.
    fn under_guard(&self, value: Value) -> Value {
        match self.graph.node(value) {
            Some((Kind::Select, [test, passed, _])) if test == self.guard => passed,
            Some((Kind::Select, [test, _, failed]))
                if self.graph.inverse_of(self.guard) == Some(test) =>
            {
                failed
            }
            _ => value,
        }
    }

    fn is_scalar_within(&self, bit: Value, depth: u32) -> bool {
        let Some((kind, [a, b, _])) = self.graph.node(bit) else {
            return true;
        };
        kind.is_on_bits()
            && depth > 0
            && self.is_scalar_within(a, depth - 1)
            && self.is_scalar_within(b, depth - 1)
    }

    /// A node must have been looked at.
    pub fn is_known_uniform(&self, value: Value) -> bool {
        match value {
            Value::Constant(_) => true,
            Value::Computed(index) => self.uniform[index as usize],
            Value::Cell(cell) => self
                .preludes
                .iter()
                .any(|&(at, prelude)| at == cell && matches!(prelude, Prelude::Broadcast(_))),
            Value::Word(slot) => self.program.role(Location::Word(slot)).is_uniform(),
            Value::Bit(slot) => self.program.role(Location::Bit(slot)).is_uniform(),
        }
    }
}

/// True if a step does nothing in the usual case: it stops the run, or a poll has failed.
fn is_rare(step: &Step) -> bool {
    let stops = matches!(
        step.effect,
        Effect::Trap | Effect::Misaligned { .. } | Effect::Unsupported(_) | Effect::EndTurn
    );
    stops && step.when != Frame::TRUE
}
