//! Joins instructions into one graph, by symbolic execution of their routines.
//!
//! Lanes see each other only through memory, gathers, ballots and the warp's own registers. Where
//! the code runs a quarter of the warp at a time, a segment ends before any of those would see
//! another quarter too early or too late. A method here gives `None` where that would happen.
//!
//! Code for a whole warp also takes instructions that it can run only in the usual case. Such an
//! instruction starts a segment, so that the interpreter finds the frame up to date.

use rustc_hash::FxHashMap;
use sassure_lang::ir::Space;

use super::cells::Cells;
use super::group::Transfer;
use super::layout::{CELL, Cell, word_size};
use super::request::{Indices, Request};
use super::update::{self, MAX_CAPTURES};
use crate::frame::{Frame, Location, Slot};
use crate::graph::{Graph, TRUE, Value, ZERO};
use crate::ops::{Compute, Kind};
use crate::program::{Access, Effect, Program, Role, Routine, Step};
use crate::vectors::Vectors;

pub const RUNNING: Value = Value::Bit(Frame::RUNNING);

/// Logic that is deeper than this is not worth doing on masks.
const MAX_SCALAR_DEPTH: u32 = 5;
/// How many values the search for a load behind an address looks at.
const MAX_VISITS: u32 = 32;

/// Something that happens once the graph has this many nodes.
pub type Timed<T> = (usize, T);

pub struct Segment<'a> {
    pub program: &'a Program,
    vectors: Vectors,
    /// The running lanes. In code for a full warp they are known to be all.
    running: Value,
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
    temporaries: FxHashMap<Location, Value>,
    guard: Value,
    /// True if what it reads must be right even in the lanes that are not active.
    reads_all_lanes: bool,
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
    fn is_whole(&self) -> bool {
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

    fn execute_step(&mut self, step: &Step, pc: u32, cells: &mut Cells) -> Option<()> {
        let when = self.when(step, cells)?;
        let (transfer, access) = match &step.effect {
            Effect::Load(access) => (Transfer::Load, access),
            Effect::Store(access) => (Transfer::Store, access),
            Effect::FetchAdd { access, .. } => {
                let is_pair = access.bytes == 8 && access.space != Space::Local && self.is_whole();
                (access.bytes == 4 || is_pair).then_some((Transfer::FetchAdd, access))?
            }
            _ => return self.hand_over(when, pc),
        };
        let first = self.room(access.data.len(), cells);
        let mut request = self.request(transfer, access, when, pc, first)?;
        if self.is_whole() && transfer == Transfer::Load && access.space == Space::Global {
            request.indices = self.indices_of(request.base[0], cells);
        }
        self.requests.push((self.now(), request));
        self.take_outcome(step, when, first);
        Some(())
    }

    /// Leaves the instruction to the interpreter if any lane comes to the current step.
    fn hand_over(&mut self, when: Value, pc: u32) -> Option<()> {
        let only_loads = |(_, request): &Timed<Request>| request.transfer == Transfer::Load;
        if self.length > 0 || !self.requests.iter().all(only_loads) {
            return None;
        }
        let lanes = self.graph.binary(Kind::BitAnd, self.running, when);
        self.hand_overs.push((self.now(), (pc, lanes)));
        Some(())
    }

    fn execute_update(
        &mut self,
        load: &Step,
        store: &Step,
        pc: u32,
        cells: &mut Cells,
    ) -> Option<()> {
        let accesses @ [access, _] = update::accesses(load, store)?;
        if self.length > 0 || self.reads_all_lanes {
            return None;
        }
        let when = self.when(load, cells)?;
        let first = self.room(access.data.len() + MAX_CAPTURES, cells);
        let mut request = self.request(Transfer::Update, access, when, pc, first)?;
        let (update, captures) = update::for_one_lane(accesses, store, first, |at| self.read(at));
        if captures.len() > MAX_CAPTURES {
            return None;
        }
        request.update = Some(update);
        for (location, value) in captures {
            request.data.push(match location {
                Location::Word(_) => value,
                Location::Bit(_) => self.graph.unary(Kind::Spread, value),
            });
        }
        self.requests.push((self.now(), request));
        self.take_outcome(load, when, first);
        // The writes to registers may use these results too.
        self.compute_all(&store.ops, cells)
    }

    /// Gives the place for some words that the code puts aside.
    fn room(&self, words: usize, cells: &mut Cells) -> Cell {
        cells.scratch(words * (word_size(self.vectors) / CELL) as usize)
    }

    /// Notes that the outcome of a step, which the lanes `when` perform, is in these cells.
    fn take_outcome(&mut self, step: &Step, when: Value, first: Cell) {
        let happens = if self.reads_all_lanes {
            self.graph.binary(Kind::BitAnd, self.running, when)
        } else {
            self.read(Location::Bit(step.when))
        };
        let cells = (first..).step_by(word_size(self.vectors) as usize);
        for (cell, &slot) in cells.zip(step.effect.outcome()) {
            let outcome = self.graph.select(happens, Value::Cell(cell), ZERO);
            self.temporaries.insert(Location::Word(slot), outcome);
        }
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

    /// Describes an access whose words are put aside from `cells` on.
    fn request(
        &mut self,
        transfer: Transfer,
        access: &Access,
        when: Value,
        pc: u32,
        cells: Cell,
    ) -> Option<Request> {
        let Access {
            space,
            bytes,
            mut offset,
            ..
        } = *access;
        let conflicts = |(_, other): &Timed<Request>| {
            let only_load = transfer == Transfer::Load && other.transfer == Transfer::Load;
            !only_load && may_alias(space, other.space)
        };
        if !self.is_whole() && self.requests.iter().any(conflicts) {
            return None;
        }

        let mut base = access.base.map(|slot| self.read(Location::Word(slot)));
        if !offset.carries
            && let Some((Kind::Add, [inner, Value::Constant(more), _])) = self.graph.node(base[0])
        {
            base[0] = inner;
            offset.bytes = offset.bytes.wrapping_add_unsigned(more);
        }
        // In a short loop of its own, all four quarters of such an access can wait for the host's
        // memory at once.
        let mut visits_left = MAX_VISITS;
        if !self.is_whole() && self.load_behind(base[0], &mut visits_left).is_some() {
            return None;
        }

        let data = match transfer {
            Transfer::Load | Transfer::Update => Vec::new(),
            _ => access
                .data
                .iter()
                .map(|&slot| self.read(Location::Word(slot)))
                .collect(),
        };
        let mask = self.graph.binary(Kind::BitAnd, self.running, when);
        Some(Request {
            transfer,
            space,
            base,
            offset,
            bytes,
            mask,
            data,
            cells,
            pc,
            update: None,
            vectors: self.vectors,
            trail: None,
            indices: None,
        })
    }

    /// Has the load that an address depends on leave a trail, unless it does so for another.
    fn indices_of(&mut self, address: Value, cells: &mut Cells) -> Option<Indices> {
        let mut visits_left = MAX_VISITS;
        let index = self.load_behind(address, &mut visits_left)?;
        let (_, load) = &mut self.requests[index];
        let is_fit = load.transfer == Transfer::Load && matches!(load.bytes, 4 | 8);
        (is_fit && load.trail.is_none()).then(|| Indices {
            value: Value::Cell(load.cells),
            bytes: load.bytes,
            trail: *load.trail.insert(cells.lasting(1)),
        })
    }

    /// The index of a request to global memory, if the value is found to depend on its outcome.
    fn load_behind(&self, value: Value, visits_left: &mut u32) -> Option<usize> {
        *visits_left = visits_left.saturating_sub(1);
        if let Value::Cell(cell) = value {
            let mut requests = self.requests.iter();
            return requests.position(|(_, it)| it.cells == cell && it.space == Space::Global);
        }
        let (_, operands) = self.graph.node(value).filter(|_| *visits_left > 0)?;
        operands
            .into_iter()
            .find_map(|operand| self.load_behind(operand, visits_left))
    }

    fn compute_all(&mut self, ops: &[Compute], cells: &mut Cells) -> Option<()> {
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
    fn read(&mut self, location: Location) -> Value {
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

/// True if one lane's access to the first space may meet another lane's to the second. Local memory
/// is a lane's own, but a generic address may be anywhere.
fn may_alias(a: Space, b: Space) -> bool {
    a == Space::Generic || b == Space::Generic || (a == b && a != Space::Local)
}
