//! What a segment asks of memory.

use sassure_lang::ir::Space;

use super::group::Transfer;
use super::layout::Cell;
use crate::graph::{Graph, Value};
use crate::program::Offset;
use crate::vectors::Vectors;

/// One access that the segment makes.
pub struct Request {
    pub transfer: Transfer,
    pub space: Space,
    pub base: [Value; 2],
    pub offset: Offset,
    pub bytes: u32,
    /// The lanes that make it.
    pub mask: Value,
    pub data: Vec<Value>,
    /// Where its words are put aside. Loaded words go there, and stored ones are put there first.
    pub cells: Cell,
    pub pc: u32,
    pub update: Option<Update>,
    pub vectors: Vectors,
    /// Where a load of indices says how far it has got.
    pub trail: Option<Cell>,
    pub indices: Option<Indices>,
}

/// An earlier load from global memory, whose values a load's addresses depend on.
#[derive(Clone, Copy)]
pub struct Indices {
    /// Its low word.
    pub value: Value,
    /// The size of its elements.
    pub bytes: u32,
    pub trail: Cell,
}

/// How one lane of an atomic update computes what it stores. The graph's leaves are the request's
/// cells: first the words that the lane has found in memory, and then its data.
pub struct Update {
    pub graph: Graph,
    pub stored: Vec<Value>,
}
