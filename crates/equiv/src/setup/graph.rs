//! A program's control-flow graph, with a copy of each function for each chain of calls to it.
//!
//! Proofs rest only on the behaviours. A missing edge or a poor order can make one fail, and never
//! makes one succeed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexSet;
use sassure_lang::graph::{DepthFirst, transfers};
use sassure_lang::ir::{Action, Behaviour, Builder, Term};
use sassure_lang::timing::Class;

use super::nest::{Heads, Nest};
use super::program::Program;
use crate::reason::Obstacle;

/// Past this many nodes, a function gets no more copies.
const MAX_NODES: usize = 200_000;

/// The control stack: each entry's kind and value, the top last.
pub type Stack = Vec<(u8, Term)>;

/// Nodes are numbered in an order in which only the back edges of loops go backwards, and in which
/// each loop's nodes are together.
pub struct Graph {
    pub nodes: Vec<Node>,
    pub nest: Nest,
    /// Where a run starts, unless there is no code.
    pub entry: Option<usize>,
    /// The copies of each instruction. There is at least one.
    copies: Vec<Vec<usize>>,
}

pub struct Node {
    /// The instruction's.
    pub index: usize,
    pub successors: Vec<usize>,
    calls: Calls,
}

/// Where each call that is under way returns to, the latest last.
type Calls = Vec<usize>;

/// The place of the topmost entry of this kind.
pub fn topmost(stack: &Stack, kind: u8) -> Option<usize> {
    stack.iter().rposition(|&(found, _)| found == kind)
}

impl Graph {
    pub fn new(
        program: Program,
        behaviours: &[Result<Behaviour, Obstacle>],
        heads: Heads,
    ) -> Graph {
        let mut explorer = Explorer {
            program,
            behaviours,
            terms: Builder::default(),
            found: IndexSet::new(),
            edges: Vec::new(),
            has_unlisted_jump: false,
            unlisted_targets: BTreeSet::new(),
        };
        let orphans = explorer.explore();
        if explorer.has_unlisted_jump && orphans.len() > 1 {
            explorer.found.clear();
            explorer.edges.clear();
            explorer.unlisted_targets = orphans[1..].iter().copied().collect();
            explorer.explore();
        }
        let Explorer { found, edges, .. } = explorer;

        let (order, nest) = Nest::arrange(&edges, heads);
        let mut numbers = vec![0; order.len()];
        for (number, &old) in order.iter().enumerate() {
            numbers[old] = number;
        }
        let mut copies = vec![Vec::new(); behaviours.len()];
        for (old, (index, _)) in found.iter().enumerate() {
            copies[*index].push(numbers[old]);
        }
        let node = |&old: &usize| Node {
            index: found[old].0,
            successors: edges[old].iter().map(|&next| numbers[next]).collect(),
            calls: found[old].1.clone(),
        };
        Graph {
            nodes: order.iter().map(node).collect(),
            nest,
            entry: numbers.first().copied(),
            copies,
        }
    }

    /// The indices of the instructions at which its loops start.
    pub fn heads(&self) -> impl Iterator<Item = usize> {
        let loops = self.nest.loops.iter();
        loops.map(|one| self.nodes[one.nodes.start].index)
    }

    /// The node of the instruction at `index`, if an edge from `from` leads there.
    pub fn follow(&self, from: usize, index: usize) -> Option<usize> {
        let mut successors = self.nodes[from].successors.iter().copied();
        successors.find(|&next| self.nodes[next].index == index)
    }

    /// The most fitting node for a jump that no edge foresees.
    pub fn nearest(&self, from: usize, index: usize) -> usize {
        let calls = &self.nodes[from].calls;
        let copies = self.copies[index].iter().copied();
        let fitting = copies.filter(|&copy| calls.starts_with(&self.nodes[copy].calls));
        let deepest = fitting.max_by_key(|&copy| self.nodes[copy].calls.len());
        deepest.unwrap_or(self.copies[index][0])
    }
}

struct Explorer<'a> {
    program: Program<'a>,
    behaviours: &'a [Result<Behaviour, Obstacle>],
    terms: Builder,
    /// The nodes, in the order in which they were found.
    found: IndexSet<(usize, Calls)>,
    edges: Vec<Vec<usize>>,
    /// True if the file does not say where some jump through a register goes.
    has_unlisted_jump: bool,
    /// Where such a jump is taken to go: to the code that nothing else leads to.
    unlisted_targets: BTreeSet<usize>,
}

/// Where an instruction may go.
struct Way {
    index: usize,
    is_jump: bool,
    stack: Stack,
}

impl Explorer<'_> {
    /// Walks from the start, and then from each instruction that has not been reached. It gives the
    /// indices that it has walked from.
    fn explore(&mut self) -> Vec<usize> {
        let mut roots = Vec::new();
        let mut is_reached = vec![false; self.behaviours.len()];
        let mut walk = DepthFirst::default();
        for index in 0..self.behaviours.len() {
            if is_reached[index] {
                continue;
            }
            roots.push(index);
            let root = self.node(index, Calls::new());
            walk.walk_with(root, Stack::new(), |node, stack| {
                is_reached[self.found[node].0] = true;
                let successors = self.successors(node, stack);
                self.edges[node] = successors.iter().map(|&(next, _)| next).collect();
                successors
            });
        }
        roots
    }

    fn node(&mut self, index: usize, calls: Calls) -> usize {
        let (node, is_new) = self.found.insert_full((index, calls));
        if is_new {
            self.edges.push(Vec::new());
        }
        node
    }

    fn successors(&mut self, node: usize, stack: Stack) -> Vec<(usize, Stack)> {
        let (index, calls) = self.found[node].clone();
        let mut ways = self.ways(index, stack, calls.last().copied());
        ways.sort_by_key(|way| Reverse(way.index));
        // An instruction that waits by running again is no loop.
        ways.retain(|way| way.index != index && way.index < self.behaviours.len());

        let mut successors = Vec::new();
        for way in ways {
            let mut calls = calls.clone();
            if way.is_jump && self.is_return(index) && calls.last() == Some(&way.index) {
                calls.pop();
            } else if way.is_jump && self.is_call(index) && self.found.len() < MAX_NODES {
                // A recursive call goes back to the copy that is under way.
                let earlier = calls.iter().position(|&after| after == index + 1);
                calls.truncate(earlier.unwrap_or(calls.len()));
                calls.push(index + 1);
            }
            successors.push((self.node(way.index, calls), way.stack));
        }
        successors
    }

    fn ways(&mut self, index: usize, mut stack: Stack, caller: Option<usize>) -> Vec<Way> {
        let behaviours = self.behaviours;
        let Ok(behaviour) = &behaviours[index] else {
            return Vec::new();
        };
        let mut passing = Way {
            index: index + 1,
            is_jump: false,
            stack: stack.clone(),
        };
        let has_control = self.has(index, |action| {
            matches!(
                action,
                Action::Jump(_) | Action::Push { .. } | Action::Exit | Action::Trap
            )
        });
        if !has_control {
            return vec![passing];
        }

        let top = |kind| Some(stack[topmost(&stack, kind)?].1);
        let mut ways = Vec::new();
        let mut may_pass = true;
        for transfer in transfers(&mut self.terms, behaviour, top) {
            match transfer.action {
                Action::Push { kind, value } => {
                    stack.push((kind, value));
                    if !self.is_call(index) {
                        passing.stack.push((kind, value));
                    }
                    continue;
                }
                Action::Pop { kind } => {
                    stack.truncate(topmost(&stack, kind).unwrap_or(0));
                    continue;
                }
                Action::Jump(target) => {
                    for index in self.targets(index, target, caller) {
                        ways.push(Way {
                            index,
                            is_jump: true,
                            stack: stack.clone(),
                        });
                    }
                }
                Action::Exit | Action::Trap => {}
                _ => continue,
            }
            may_pass &= !transfer.is_certain;
        }
        if may_pass {
            ways.push(passing);
        }
        ways
    }

    /// The indices of the instructions that the jump at `index` may go to, as far as is known.
    fn targets(&mut self, index: usize, target: Term, caller: Option<usize>) -> BTreeSet<usize> {
        let code = self.program.code;
        if let Some(address) = self.terms.as_constant(target) {
            return code.index_of(address as u64).into_iter().collect();
        }
        if self.is_return(index) {
            return caller.into_iter().collect();
        }
        let tables = &self.program.kernel().jump_tables;
        let Some(listed) = tables.get(&code.entries[index].offset) else {
            self.has_unlisted_jump = true;
            return self.unlisted_targets.clone();
        };
        listed
            .iter()
            .filter_map(|&offset| code.index_of(offset))
            .collect()
    }

    /// The compiler also uses a call with no return address as a plain jump.
    fn is_call(&self, index: usize) -> bool {
        let pushes = self.has(index, |action| matches!(action, Action::Push { .. }));
        let jumps = self.has(index, |action| matches!(action, Action::Jump(_)));
        (pushes && jumps)
            || (self.is_in_class(index, |class| class.calls)
                && self.program.code.return_loader(index).is_some())
    }

    fn is_return(&self, index: usize) -> bool {
        self.has(index, |action| matches!(action, Action::Pop { .. }))
            || self.is_in_class(index, |class| class.returns)
    }

    fn has(&self, index: usize, is_wanted: fn(&Action) -> bool) -> bool {
        let mut effects = self.behaviours[index].iter().flat_map(|one| &one.effects);
        effects.any(|effect| is_wanted(&effect.action))
    }

    fn is_in_class(&self, index: usize, property: fn(&Class) -> bool) -> bool {
        let code = self.program.code;
        let instruction = code.instruction(index);
        instruction.is_some_and(|instruction| code.is_in_class(instruction, property))
    }
}
