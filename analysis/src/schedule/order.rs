//! `.reorder`: list scheduling, with the longest chain of latencies first.

use std::cmp::Reverse;

use sassure_codec::Instruction;

use crate::hazards::Recent;
use crate::{Machine, Op};

/// The instructions that move among one another. Every pair of them is compared.
const WINDOW: usize = 512;

/// For each instruction, the earlier ones that it must follow, and by how many cycles.
type Needs = Vec<Vec<(usize, u32)>>;

pub fn better(machine: &Machine, block: &[Instruction]) -> Vec<usize> {
    let mut order = Vec::new();
    for window in block.chunks(WINDOW) {
        let (ops, first) =
            (Vec::from_iter(window.iter().map(|instruction| machine.op(Some(instruction)))), order.len());
        let needs = Needs::from_iter((0..ops.len()).map(|later| {
            (0..later)
                .filter_map(|earlier| Some((earlier, distance(machine, &ops[earlier], &ops[later])?)))
                .collect()
        }));
        let mut chains = vec![0; ops.len()];
        for (later, needs) in needs.iter().enumerate().rev() {
            needs
                .iter()
                .for_each(|&(earlier, cycles)| chains[earlier] = chains[earlier].max(chains[later] + cycles));
        }
        let written = issue(&ops, &needs, |index, _| index);
        let listed = issue(&ops, &needs, |index, start| (start, Reverse(chains[index]), index));
        order.extend(
            if listed.1 < written.1 { listed.0 } else { written.0 }.into_iter().map(|index| first + index),
        );
    }
    order
}

/// `None` if the two may change places.
fn distance(machine: &Machine, earlier: &Op, later: &Op) -> Option<u32> {
    let (a, b) = (&earlier.usage, &later.usage);
    let takes_result = b.reads.iter().chain(&b.writes).any(|access| a.is_written(access.register));
    let touches_memory = |op: &Op| op.usage.loads || op.usage.has_side_effects;
    let is_ordered = takes_result
        || b.writes.iter().any(|access| a.is_read(access.register))
        || touches_memory(earlier) && touches_memory(later)
        || [earlier, later].iter().any(|op| !op.is(|class| class.movable));
    is_ordered.then(|| {
        let mut recent = Recent::default();
        recent.issue(machine, 0, &Op { control: Default::default(), ..earlier.clone() });
        let typical = earlier.class.and_then(|class| class.variable).filter(|_| takes_result);
        recent.shortfall(machine, later).max(typical.unwrap_or(1))
    })
}

/// Issues next whichever ready instruction has the least `rank`, given when it could start. Gives the order and its cycles.
fn issue<R: Ord>(ops: &[Op], needs: &Needs, rank: impl Fn(usize, u32) -> R) -> (Vec<usize>, u32) {
    let (mut issued, mut order, mut now) = (vec![None; ops.len()], Vec::<usize>::new(), 0);
    loop {
        let start = |index: usize| {
            let last = order
                .last()
                .map(|&last| &ops[last])
                .filter(|last| last.usage.class == ops[index].usage.class);
            let free = now + last.and_then(|last| last.class).map_or(0, |class| class.gap).max(1);
            needs[index]
                .iter()
                .rev()
                .try_fold(free, |start: u32, &(earlier, cycles)| Some(start.max(issued[earlier]? + cycles)))
        };
        let ready = (0..ops.len())
            .filter(|&index| issued[index].is_none())
            .filter_map(|index| Some((index, start(index)?)));
        let Some((index, start)) = ready.min_by_key(|&(index, start)| rank(index, start)) else {
            return (order, now);
        };
        (issued[index], now) = (Some(start), start);
        order.push(index);
    }
}
