//! The loops of a graph and their nesting, as Bourdoncle's weak topological order: strongly
//! connected components, found again inside each once its header is taken out.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::graph::DepthFirst;

#[derive(Default)]
pub struct Nest {
    /// An outer loop comes before those inside it.
    pub loops: Vec<Loop>,
    /// For each node, the innermost loop that has it.
    innermost: Vec<Option<usize>>,
}

pub struct Loop {
    /// The first is its header.
    pub nodes: Range<usize>,
    parent: Option<usize>,
}

/// Which node of a loop is taken for its header.
#[derive(Clone, Copy, PartialEq)]
pub enum Heads {
    /// The one at which it is entered.
    Entries,
    /// The one after its last exit, where a compiler that rotates the loop makes it start.
    AfterExits,
}

impl Nest {
    /// The graph's nodes in order, and its loops by their places in that order.
    pub fn arrange(edges: &[Vec<usize>], heads: Heads) -> (Vec<usize>, Nest) {
        let mut nest = Nest::default();
        let mut order = Vec::new();
        let all: Vec<usize> = (0..edges.len()).collect();
        nest.place(edges, heads, &all, None, &mut order);
        (order, nest)
    }

    /// The loop right inside `outer` that has the node, if any does.
    pub fn child_with(&self, outer: Option<usize>, node: usize) -> Option<usize> {
        let mut child = self.innermost[node]?;
        while self.loops[child].parent != outer {
            child = self.loops[child].parent?;
        }
        Some(child)
    }

    fn place(
        &mut self,
        edges: &[Vec<usize>],
        heads: Heads,
        nodes: &[usize],
        parent: Option<usize>,
        order: &mut Vec<usize>,
    ) {
        for mut component in components(edges, nodes) {
            if heads == Heads::AfterExits
                && let Some(head) = place_after_last_exit(edges, &component)
            {
                component.rotate_left(head);
            }
            let start = order.len();
            order.push(component[0]);
            if component.len() == 1 {
                self.innermost.push(parent);
                continue;
            }
            let number = self.loops.len();
            self.loops.push(Loop {
                nodes: start..start + component.len(),
                parent,
            });
            self.innermost.push(Some(number));
            self.place(edges, heads, &component[1..], Some(number), order);
        }
    }
}

/// Where in the component the last node that may leave it goes on, if it does not leave.
fn place_after_last_exit(edges: &[Vec<usize>], component: &[usize]) -> Option<usize> {
    let may_leave = |node: &&usize| edges[**node].iter().any(|next| !component.contains(next));
    let &exit = component.iter().rfind(may_leave)?;
    component.iter().position(|node| edges[exit].contains(node))
}

/// The strongly connected components among these nodes, by Kosaraju's method. Both they and their
/// nodes come in reverse postorder.
fn components(edges: &[Vec<usize>], nodes: &[usize]) -> Vec<Vec<usize>> {
    let members: FxHashSet<usize> = nodes.iter().copied().collect();
    let mut predecessors: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    let mut walk = DepthFirst::default();
    for &root in nodes {
        walk.walk(root, |node| {
            let mut successors = edges[node].clone();
            successors.retain(|next| members.contains(next));
            successors.sort_by_key(|&next| Reverse(next));
            for &next in &successors {
                predecessors.entry(next).or_default().push(node);
            }
            successors
        });
    }
    let order = walk.reverse_postorder();

    let mut component_of: FxHashMap<usize, usize> = FxHashMap::default();
    let mut components: Vec<Vec<usize>> = Vec::new();
    for node in order {
        if !component_of.contains_key(&node) {
            let mut pending = vec![node];
            while let Some(next) = pending.pop() {
                if let Entry::Vacant(place) = component_of.entry(next) {
                    place.insert(components.len());
                    pending.extend(predecessors.get(&next).into_iter().flatten());
                }
            }
            components.push(Vec::new());
        }
        components[component_of[&node]].push(node);
    }
    components
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_together_and_comes_before_its_exit() {
        // 1 is the header of 1, 3, 4 and 5, and 3 of 3 and 4. The exit, 2, is found before them.
        let edges = [vec![1], vec![2, 3], vec![], vec![4], vec![3, 5], vec![1]];
        let (order, nest) = Nest::arrange(&edges, Heads::Entries);
        assert_eq!(order, [0, 1, 3, 4, 5, 2]);
        assert_eq!(nest.loops[0].nodes, 1..5);
        assert_eq!(nest.loops[1].nodes, 2..4);
        assert_eq!(nest.child_with(None, 3), Some(0));
        assert_eq!(nest.child_with(Some(0), 3), Some(1));
        assert_eq!(nest.child_with(Some(0), 4), None);
    }

    #[test]
    fn a_rotated_loop_starts_after_its_exit() {
        let edges = [vec![1], vec![2], vec![3, 4], vec![1], vec![]];
        let (order, nest) = Nest::arrange(&edges, Heads::AfterExits);
        assert_eq!(order, [0, 3, 1, 2, 4]);
        assert_eq!(nest.loops[0].nodes, 1..4);
    }
}
