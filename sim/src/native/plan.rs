//! Puts in order the work that a segment's results need, and gathers loads that can share a check.

use rustc_hash::FxHashSet;
use sassure_lang::ir::Space;

use super::context::Cell;
use super::segment::{RUNNING, Request, Timed, Transfer};
use crate::frame::Slot;
use crate::lower::graph::{Graph, Node, Value};
use crate::ops::{Kind, Offset};

/// Loads further apart than this are not grouped.
const MOST_SPAN: i64 = 1 << 16;

pub enum Op {
    Compute(Value, Node),
    Access(Box<Batch>),
    /// Writes a register in the running lanes.
    Commit(Slot, Value),
    /// Writes a register that the warp has once.
    CommitAll(Slot, Value),
    /// Adds the quarter's part of a bit's mask to the first word of a cell.
    Collect(Cell, Value),
    /// The whole mask of a uniform bit.
    CollectAll(Cell, Value),
}

/// Accesses that differ only in their offsets, and the values that they need.
pub struct Batch {
    pub group: Group,
    pub base: [Value; 2],
    pub mask: Value,
    pub data: Vec<Value>,
    /// Whether anything reads what a fetch-and-add gives.
    pub is_fetched: bool,
}

/// What the slow path needs to know of a batch.
#[derive(Clone)]
pub struct Group {
    pub transfer: Transfer,
    pub space: Space,
    pub bytes: u32,
    /// The lowest of the members'.
    pub offset: Offset,
    pub members: Vec<Member>,
    /// Where the last region that it used is remembered.
    pub cache: Cell,
}

#[derive(Clone)]
pub struct Member {
    /// From the group's offset.
    pub distance: i32,
    pub cells: Cell,
    pub pc: u32,
    /// Among the segment's accesses.
    pub order: usize,
}

impl Op {
    pub fn for_each_source(&self, mut visit: impl FnMut(Value)) {
        match self {
            // The first operand is a whole snapshot, and never in a register.
            Op::Compute(_, (Kind::Gather, [_, lane, _])) => visit(*lane),
            Op::Compute(_, (kind, operands)) => {
                operands[..kind.operands().len()].iter().copied().for_each(visit)
            }
            Op::Access(batch) => {
                batch.base.iter().chain(&batch.data).copied().chain([batch.mask]).for_each(visit)
            }
            Op::Commit(_, value) => [*value, RUNNING].into_iter().for_each(visit),
            Op::CommitAll(_, value) | Op::Collect(_, value) | Op::CollectAll(_, value) => visit(*value),
        }
    }
}

impl Batch {
    fn new(request: Request, order: usize) -> Batch {
        let Request { transfer, space, base, offset, bytes, mask, data, cells, pc } = request;
        let members = vec![Member { distance: 0, cells, pc, order }];
        Batch {
            group: Group { transfer, space, bytes, offset, members, cache: 0 },
            base,
            mask,
            data,
            is_fetched: true,
        }
    }

    /// How far a load is from the group's offset, if it can join.
    fn distance_of(&self, load: &Request) -> Option<i32> {
        let Group { transfer, space, bytes, offset, ref members, .. } = self.group;
        let is_alike = (transfer, space, bytes, offset.carries, self.base, self.mask)
            == (load.transfer, load.space, load.bytes, load.offset.carries, load.base, load.mask);
        let distance = i64::from(load.offset.bytes) - i64::from(offset.bytes);
        let step = if space == Space::Local { bytes.max(4) } else { bytes };
        let is_near = |member: &Member| (i64::from(member.distance) - distance).abs() < MOST_SPAN;
        (is_alike && distance % i64::from(step) == 0 && members.iter().all(is_near))
            .then_some(distance as i32)
    }

    fn join(&mut self, distance: i32, load: Request, order: usize) {
        let group = &mut self.group;
        group.members.push(Member { distance, cells: load.cells, pc: load.pc, order });
        group.offset.bytes += distance.min(0);
        group.members.iter_mut().for_each(|member| member.distance -= distance.min(0));
    }
}

/// A load moves up to join an earlier one, unless a store to its space lies between.
pub fn batches(requests: Vec<Timed<Request>>) -> Vec<Timed<Op>> {
    let mut batches: Vec<Timed<Batch>> = Vec::new();
    for (order, (time, request)) in requests.into_iter().enumerate() {
        let is_passable = |(_, batch): &&mut Timed<Batch>| {
            request.transfer == Transfer::Load
                && (batch.group.transfer == Transfer::Load || batch.group.space != request.space)
        };
        let mut earlier = batches.iter_mut().rev().take_while(is_passable);
        match earlier.find_map(|(_, batch)| Some((batch.distance_of(&request)?, batch))) {
            Some((distance, batch)) => batch.join(distance, request, order),
            None => batches.push((time, Batch::new(request, order))),
        }
    }
    batches.into_iter().map(|(time, batch)| (time, Op::Access(Box::new(batch)))).collect()
}

/// These operations, each as early as it may be, among the nodes that they need.
pub fn ordered(graph: &Graph, mut ops: Vec<Timed<Op>>) -> Vec<Op> {
    let (mut is_needed, mut read_cells) = (vec![false; graph.nodes().len()], FxHashSet::default());
    let mut need = |is_needed: &mut [bool], value: Value| match value {
        Value::Computed(index) => is_needed[index as usize] = true,
        Value::Cell(cell) => _ = read_cells.insert(cell),
        _ => {}
    };
    ops.iter().for_each(|(_, op)| op.for_each_source(|value| need(&mut is_needed, value)));
    for (index, &node) in graph.nodes().iter().enumerate().rev() {
        if is_needed[index] {
            node.1.into_iter().for_each(|value| need(&mut is_needed, value));
            ops.push((index + 1, Op::Compute(Value::Computed(index as u32), node)));
        }
    }
    // What is done at one time comes after the node that was made last, and accesses before what they load.
    ops.sort_by_key(|(time, op)| (*time, !matches!(op, Op::Compute(..))));
    for (_, op) in &mut ops {
        if let Op::Access(batch) = op {
            batch.is_fetched = read_cells.contains(&batch.group.members[0].cells);
        }
    }
    ops.into_iter().map(|(_, op)| op).collect()
}
