//! Recognises an atomic instruction that loads, computes and stores to the same place, and makes
//! the graph for one lane of it. This is closure conversion: the graph captures its other values.

use rustc_hash::FxHashMap;

use super::layout::{Cell, WORD};
use super::request::Update;
use crate::frame::Location;
use crate::graph::{FALSE, Graph, ONES, TRUE, Value, ZERO};
use crate::ops::Kind;
use crate::program::{Access, Effect, Step};
use sassure_lang::ir::Space;

/// The code needs registers for all of them at once.
pub const MAX_CAPTURES: usize = 8;

/// The load and the store, if these two steps are an update that can be compiled.
pub fn accesses<'s>(first: &'s Step, second: &'s Step) -> Option<[&'s Access; 2]> {
    let (Effect::Load(load), Effect::Store(store)) = (&first.effect, &second.effect) else {
        return None;
    };
    let place = |access: &Access| (access.space, access.base, access.offset, access.bytes);
    let crosses_lanes = |kind| matches!(kind, Kind::Gather | Kind::Broadcast);
    let is_update = place(load) == place(store)
        && first.when == second.when
        && matches!(load.bytes, 4 | 8)
        && load.space != Space::Local
        && !second.ops.iter().any(|op| crosses_lanes(op.kind));
    is_update.then_some([load, store])
}

/// Gives one lane's update, and the values that it captures: words, or bits that it takes as words.
///
/// `outer` gives the value of a location that the step does not compute itself.
pub fn for_one_lane(
    [load, store]: [&Access; 2],
    step: &Step,
    cells: Cell,
    mut outer: impl FnMut(Location) -> Value,
) -> (Update, Vec<(Location, Value)>) {
    let mut graph = Graph::default();
    let mut captures = Vec::new();
    let cell = |index: usize| Value::Cell(cells + WORD * index as i32);
    let mut values: FxHashMap<Location, Value> = FxHashMap::default();
    for (index, &slot) in load.data.iter().enumerate() {
        values.insert(Location::Word(slot), cell(index));
    }
    let mut read = |graph: &mut Graph, values: &mut FxHashMap<Location, Value>, location| {
        *values.entry(location).or_insert_with(|| {
            let value = outer(location);
            if matches!(value, Value::Constant(_) | TRUE | FALSE) {
                return value;
            }
            let word = cell(load.data.len() + captures.len());
            captures.push((location, value));
            match location {
                Location::Word(_) => word,
                Location::Bit(_) => graph.binary(Kind::Equal, word, ONES),
            }
        })
    };
    for op in &step.ops {
        let mut operands = [ZERO; 3];
        for (operand, source) in operands.iter_mut().zip(op.sources()) {
            *operand = read(&mut graph, &mut values, source);
        }
        let value = graph.add(op.kind, operands);
        values.insert(op.destination(), value);
    }
    let mut stored = Vec::new();
    for &slot in &store.data {
        stored.push(read(&mut graph, &mut values, Location::Word(slot)));
    }
    (Update { graph, stored }, captures)
}
