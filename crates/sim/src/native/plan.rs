//! Plans a segment's work: coalesces loads that can share a check, drops the nodes that no result
//! needs, and puts the rest in order.

use rustc_hash::FxHashSet;
use sassure_lang::ir::Space;

use super::group::{Group, GroupWord, Member, Transfer};
use super::layout::Cell;
use super::request::{Indices, Request, Update};
use super::segment::{RUNNING, Timed};
use crate::frame::Slot;
use crate::graph::{Function, Graph, Node, Value};
use crate::ops::Kind;
use crate::vectors::Vectors;

/// Loads that are this many bytes apart, or more, are not grouped.
const MAX_SPAN: i64 = 1 << 16;

/// One piece of work, for the lanes that the code works on at once.
pub enum Op {
    Compute(Value, Node),
    /// Computes a word that is a bitwise function of others, in place of several nodes.
    Logic(Value, Function),
    Access(Box<Batch>),
    /// Writes a register in the running lanes.
    Commit(Slot, Value),
    /// Writes a register in all lanes: the warp has it once, or is full.
    CommitAll(Slot, Value),
    /// Puts those lanes' part of a bit's mask in the first word of a cell.
    Collect(Cell, Value),
    /// Puts the whole mask of a uniform bit there.
    CollectAll(Cell, Value),
    /// Leaves the instruction at this index to the interpreter, if the bit is true in any lane.
    HandOver(u32, Value),
    /// Gives the words that one lane's update stores.
    Propose(Vec<Value>),
}

impl Op {
    /// Calls `visit` with each value that the operation needs in a register or from memory.
    pub fn for_each_source(&self, mut visit: impl FnMut(Value)) {
        match self {
            Op::Logic(_, function) => {
                for leaf in function.leaves.into_iter().flatten() {
                    visit(leaf);
                }
            }
            Op::Propose(words) => {
                for &word in words {
                    visit(word);
                }
            }
            Op::Compute(_, (kind, operands)) => {
                for &operand in &operands[..kind.operands().len()] {
                    visit(operand);
                }
            }
            Op::Access(batch) => {
                for &word in batch.base.iter().chain(&batch.data) {
                    visit(word);
                }
                visit(batch.mask);
                if let Some(indices) = batch.indices {
                    visit(indices.value);
                }
            }
            Op::Commit(_, value) => {
                visit(*value);
                visit(RUNNING);
            }
            Op::CommitAll(_, value)
            | Op::Collect(_, value)
            | Op::CollectAll(_, value)
            | Op::HandOver(_, value) => visit(*value),
        }
    }
}

/// A group of accesses, with the values that it needs.
pub struct Batch {
    pub group: Group,
    pub base: [Value; 2],
    /// The lanes that take part.
    pub mask: Value,
    /// The words that are stored or added, or that an update needs.
    pub data: Vec<Value>,
    /// What one lane of an update does.
    pub update: Vec<Op>,
    /// True if anything reads what a fetch-and-add gives.
    pub is_fetched: bool,
    /// These two are those of its first request.
    pub trail: Option<Cell>,
    pub indices: Option<Indices>,
}

impl Batch {
    fn new(request: Request, order: usize) -> Batch {
        let member = Member {
            distance: 0,
            cells: request.cells,
            pc: request.pc,
            order,
        };
        Batch {
            group: Group {
                transfer: request.transfer,
                space: request.space,
                bytes: request.bytes,
                offset: request.offset,
                members: vec![member],
                cache: 0,
                local_cache: None,
                constant_high: None,
                vectors: request.vectors,
            },
            base: request.base,
            mask: request.mask,
            data: request.data,
            update: request.update.map(lane_ops).unwrap_or_default(),
            is_fetched: true,
            trail: request.trail,
            indices: request.indices,
        }
    }

    /// How far a load is from the group's offset, if it can join.
    fn distance_of(&self, load: &Request) -> Option<i32> {
        let group = &self.group;
        let is_alike = group.transfer == load.transfer
            && group.space == load.space
            && group.bytes == load.bytes
            && group.offset.carries == load.offset.carries
            && self.base == load.base
            && self.mask == load.mask;
        let distance = i64::from(load.offset.bytes) - i64::from(group.offset.bytes);
        // Members must be aligned alike, and in local memory lie whole rows apart.
        let step = if matches!(group.space, Space::Local | Space::Generic) {
            group.bytes.max(4)
        } else {
            group.bytes
        };
        let is_near = |member: &Member| (i64::from(member.distance) - distance).abs() < MAX_SPAN;
        let can_join =
            is_alike && distance % i64::from(step) == 0 && group.members.iter().all(is_near);
        can_join.then_some(distance as i32)
    }

    fn join(&mut self, distance: i32, load: &Request, order: usize) {
        let group = &mut self.group;
        group.members.push(Member {
            distance,
            cells: load.cells,
            pc: load.pc,
            order,
        });
        if distance < 0 {
            group.offset.bytes += distance;
            for member in &mut group.members {
                member.distance -= distance;
            }
        }
    }
}

/// Puts accesses in batches. A load moves up to join an earlier one, unless a store to its space
/// lies between.
pub fn batches(requests: Vec<Timed<Request>>) -> Vec<Timed<Op>> {
    let mut batches: Vec<Timed<Batch>> = Vec::new();
    for (order, (time, request)) in requests.into_iter().enumerate() {
        match joinable(&mut batches, &request) {
            Some((batch, distance)) => batch.join(distance, &request, order),
            None => batches.push((time, Batch::new(request, order))),
        }
    }
    let as_op = |(time, batch)| (time, Op::Access(Box::new(batch)));
    batches.into_iter().map(as_op).collect()
}

/// The latest batch that an access can join, and its distance there.
fn joinable<'b>(
    batches: &'b mut [Timed<Batch>],
    request: &Request,
) -> Option<(&'b mut Batch, i32)> {
    if request.transfer != Transfer::Load {
        return None;
    }
    for (_, batch) in batches.iter_mut().rev() {
        let spaces = [batch.group.space, request.space];
        let may_meet = spaces[0] == spaces[1] || spaces.contains(&Space::Generic);
        if batch.group.transfer != Transfer::Load && may_meet {
            return None;
        }
        if let Some(distance) = batch.distance_of(request) {
            return Some((batch, distance));
        }
    }
    None
}

/// Adds the nodes that these operations need, and puts each operation as early as it may be.
pub fn ordered(graph: &Graph, mut ops: Vec<Timed<Op>>, vectors: Vectors) -> Vec<Op> {
    let mut needed = Needed {
        nodes: vec![false; graph.nodes().len()],
        cells: FxHashSet::default(),
    };
    for (_, op) in &ops {
        op.for_each_source(|value| needed.add(value));
    }
    for index in (0..graph.nodes().len()).rev() {
        if needed.nodes[index] {
            let op = operation(graph, index, vectors);
            op.for_each_source(|value| needed.add(value));
            ops.push((index + 1, op));
        }
    }

    // What is done at one time comes after the node that was made last. So an access comes before
    // the nodes that use what it loads.
    ops.sort_by_key(|(time, op)| (*time, !matches!(op, Op::Compute(..) | Op::Logic(..))));
    for (_, op) in &mut ops {
        if let Op::Access(batch) = op {
            let is_needed = |word: GroupWord| needed.cells.contains(&word.cell);
            batch.is_fetched = batch.group.words().any(is_needed);
        }
    }
    ops.into_iter().map(|(_, op)| op).collect()
}

/// The operation for the node with this index.
fn operation(graph: &Graph, index: usize, vectors: Vectors) -> Op {
    let value = Value::Computed(index as u32);
    let node @ (kind, operands) = graph.nodes()[index];
    let function = graph.function(value);
    let is_inner = |operand: &Value| {
        matches!(operand, Value::Computed(_)) && !function.leaves.contains(&Some(*operand))
    };
    let is_logic = matches!(kind, Kind::And | Kind::AndNot | Kind::Or | Kind::Xor)
        && function.leaves[1].is_some();
    if vectors == Vectors::Avx512 && is_logic && operands.iter().any(is_inner) {
        Op::Logic(value, function)
    } else {
        Op::Compute(value, node)
    }
}

fn lane_ops(update: Update) -> Vec<Op> {
    let end = (update.graph.nodes().len(), Op::Propose(update.stored));
    // General registers have no instruction for logic on three values either.
    ordered(&update.graph, vec![end], Vectors::Avx2)
}

/// The values that something reads.
struct Needed {
    nodes: Vec<bool>,
    cells: FxHashSet<Cell>,
}

impl Needed {
    fn add(&mut self, value: Value) {
        match value {
            Value::Computed(index) => self.nodes[index as usize] = true,
            Value::Cell(cell) => {
                self.cells.insert(cell);
            }
            Value::Constant(_) | Value::Word(_) | Value::Bit(_) => {}
        }
    }
}
