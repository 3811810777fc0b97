//! The paths that one thread can take. A node is an instruction with one state of the control stack, so that a
//! subroutine returns only to where it was called from.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use sassure_lang::FieldKind;
use sassure_lang::ir::{Action, Behaviour, Builder, Input, Node, Term};
use sassure_program::{Decoded, JumpTables};
use smallvec::SmallVec;

use crate::Op;

/// Past this many nodes for each instruction, or this depth, a call is one to code that is not seen.
const MOST_COPIES: usize = 24;
const MOST_DEPTH: usize = 64;
/// Marks a return address that the code keeps in a register.
const IN_REGISTER: u8 = u8::MAX;

pub struct Graph {
    pub nodes: Vec<GraphNode>,
    /// The entry, and then each stretch that nothing is known to reach.
    pub roots: Vec<usize>,
    /// By instruction: whether control may go from it to code that is not here, or to a place that is not known.
    pub escapes: Vec<bool>,
}

pub struct GraphNode {
    pub index: usize,
    pub successors: SmallVec<[usize; 2]>,
    /// Whether it is a root, or anything but the only successor of its only predecessor.
    pub is_head: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Frame {
    kind: u8,
    value: Term,
    /// The instruction that pushed it.
    origin: usize,
}

type Stack = Vec<Frame>;

struct Search<'a> {
    code: &'a Decoded<'a>,
    ops: &'a [Op<'a>],
    tables: &'a JumpTables,
    graph: Graph,
    terms: Builder,
    behaviours: FxHashMap<usize, Option<Behaviour>>,
    stacks: Vec<Stack>,
    stack_numbers: FxHashMap<Stack, usize>,
    numbers: FxHashMap<(usize, usize), usize>,
    copies: Vec<usize>,
    /// Nodes to expand, with their stacks.
    pending: Vec<(usize, usize)>,
    /// By instruction, the last node and stack that jump to a place that is not known.
    lost: BTreeMap<usize, (usize, usize)>,
}

impl Graph {
    pub fn new(code: &Decoded, ops: &[Op], tables: &JumpTables) -> Graph {
        let mut search = Search {
            code,
            ops,
            tables,
            graph: Graph { nodes: Vec::new(), roots: Vec::new(), escapes: vec![false; ops.len()] },
            terms: Builder::default(),
            behaviours: FxHashMap::default(),
            stacks: Vec::new(),
            stack_numbers: FxHashMap::default(),
            numbers: FxHashMap::default(),
            copies: vec![0; ops.len()],
            pending: Vec::new(),
            lost: BTreeMap::new(),
        };
        for index in 0..ops.len() {
            if search.copies[index] != 0 {
                continue;
            }
            // What nothing else reaches may be a case of the nearest jump whose table is not known.
            if let Some((_, &(from, stack))) = search.lost.range(..index).next_back() {
                search.link(from, index, stack);
            } else {
                let empty = search.stack_number(Stack::new());
                let root = search.node(index, empty);
                search.graph.roots.push(root);
            }
            while let Some((node, stack)) = search.pending.pop() {
                search.expand(node, stack);
            }
        }
        search.graph.with_heads()
    }

    fn with_heads(mut self) -> Graph {
        let mut entries = vec![0; self.nodes.len()];
        self.roots.iter().for_each(|&root| entries[root] += 2);
        for node in &self.nodes {
            node.successors.iter().for_each(|&next| entries[next] += node.successors.len());
        }
        self.nodes.iter_mut().zip(entries).for_each(|(node, entries)| node.is_head = entries > 1);
        self
    }

    /// Runs `step` along every path, until the states at the heads no longer grow.
    pub fn forward<S: Clone + Default>(
        &self,
        join: impl Fn(&mut S, &S) -> bool,
        mut step: impl FnMut(&mut S, &GraphNode),
    ) {
        let mut states = FxHashMap::from_iter(self.roots.iter().map(|&root| (root, S::default())));
        let mut pending = BTreeSet::from_iter(self.roots.iter().map(|&root| (self.nodes[root].index, root)));
        let mut reached = (0, 0);
        // Whole sweeps, in the order of the code, take fewer steps than starting again at each loop.
        while let Some(&(index, head)) = pending.range(reached..).next().or(pending.first()) {
            reached = (index, head + 1);
            pending.remove(&(index, head));
            let (mut state, mut node) = (states[&head].clone(), &self.nodes[head]);
            step(&mut state, node);
            while let [only] = node.successors[..]
                && !self.nodes[only].is_head
            {
                node = &self.nodes[only];
                step(&mut state, node);
            }
            for &next in &node.successors {
                let grown = states.get_mut(&next).map(|known| join(known, &state));
                if grown.unwrap_or_else(|| states.insert(next, state.clone()).is_none()) {
                    pending.insert((self.nodes[next].index, next));
                }
            }
        }
    }

    /// By instruction, whether control may come to it from any but the one before.
    pub fn entered(&self) -> Vec<bool> {
        let mut all = vec![false; self.escapes.len()];
        for node in &self.nodes {
            node.successors
                .iter()
                .map(|&next| self.nodes[next].index)
                .for_each(|next| all[next] |= next != node.index + 1);
        }
        all
    }

    /// By instruction, those that may run next.
    pub fn successors(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut all = vec![SmallVec::new(); self.escapes.len()];
        for node in &self.nodes {
            for next in node.successors.iter().map(|&next| self.nodes[next].index) {
                if !all[node.index].contains(&next) {
                    all[node.index].push(next);
                }
            }
        }
        all
    }
}

impl Search<'_> {
    fn stack_number(&mut self, stack: Stack) -> usize {
        *self.stack_numbers.entry(stack).or_insert_with_key(|stack| {
            self.stacks.push(stack.clone());
            self.stacks.len() - 1
        })
    }

    fn is_full(&self) -> bool {
        self.graph.nodes.len() > MOST_COPIES * self.ops.len()
    }

    fn node(&mut self, index: usize, mut stack: usize) -> usize {
        if self.is_full() && !self.numbers.contains_key(&(index, stack)) {
            stack = 0;
        }
        *self.numbers.entry((index, stack)).or_insert_with(|| {
            self.copies[index] += 1;
            self.pending.push((self.graph.nodes.len(), stack));
            self.graph.nodes.push(GraphNode { index, successors: SmallVec::new(), is_head: false });
            self.graph.nodes.len() - 1
        })
    }

    fn link(&mut self, from: usize, index: usize, stack: usize) {
        if index < self.ops.len() {
            let next = self.node(index, stack);
            let successors = &mut self.graph.nodes[from].successors;
            successors.extend((!successors.contains(&next)).then_some(next));
        }
    }

    fn expand(&mut self, node: usize, number: usize) {
        let (index, code) = (self.graph.nodes[node].index, self.code);
        if !self.ops[index].usage.steers {
            return self.link(node, index + 1, number);
        }
        let behaviour = self.behaviours.remove(&index).unwrap_or_else(|| {
            let entry = &code.entries[index];
            code.codec.specialise(entry.instruction.as_ref().ok()?, Some(entry.offset)).ok()
        });
        let ways = behaviour.as_ref().map(|behaviour| self.ways(node, number, behaviour));
        self.behaviours.insert(index, behaviour);
        for (next, stack) in ways.into_iter().flatten() {
            let stack = self.stack_number(stack);
            self.link(node, next, stack);
        }
    }

    fn ways(&mut self, node: usize, number: usize, behaviour: &Behaviour) -> Vec<(usize, Stack)> {
        let (index, mut stack) = (self.graph.nodes[node].index, self.stacks[number].clone());
        let moved = with_stack(&mut self.terms, behaviour, &stack);
        let (mut ways, before, mut goes_on) = (Vec::new(), stack.clone(), true);
        for effect in behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])) {
            let when = self.terms.and(moved[behaviour.guard.index()], effect.when);
            match effect.action {
                _ if self.terms.as_constant(when) == Some(0) => continue,
                Action::Push { kind, value } => {
                    // A loop may push each time round, and leave all but one entry to a later pop of another kind.
                    stack
                        .truncate(stack.iter().position(|frame| frame.origin == index).unwrap_or(MOST_DEPTH));
                    stack.push(Frame { kind, value, origin: index });
                    continue;
                }
                Action::Pop { kind } => {
                    stack.truncate(nearest(&stack, kind).unwrap_or(0));
                    continue;
                }
                Action::Jump(target) => match self.terms.as_constant(target) {
                    Some(target) => ways.extend(self.direct(index, target as u64, &before, &stack)),
                    None if self.terms.as_constant(effect.when).is_some() => {
                        ways.extend(self.computed(node, number, &stack))
                    }
                    // Such as the lanes of a collective section, which go on in one another's code.
                    None => {}
                },
                Action::Exit | Action::Trap => {}
                _ => continue,
            }
            goes_on &= self.terms.as_constant(when).is_none();
        }
        let kept = if stack.len() > before.len() && ways.is_empty() { stack } else { before };
        ways.extend(goes_on.then_some((index + 1, kept)));
        ways
    }

    fn direct(&mut self, index: usize, target: u64, before: &Stack, after: &Stack) -> Option<(usize, Stack)> {
        let (code, calls) = (self.code, self.ops[index].is(|class| class.calls));
        let form = code.codec.form(code.entries[index].instruction.as_ref().ok()?);
        // A relocation fills in any other.
        let is_here = !calls
            || form.target_field().is_some_and(|field| {
                matches!(form.fields[field].kind, FieldKind::Relative | FieldKind::Absolute)
            });
        let is_recursive = before.len() >= MOST_DEPTH || before.iter().any(|frame| frame.origin == index);
        match code.index_of(target).filter(|_| is_here && !(calls && (is_recursive || self.is_full()))) {
            // With no return address, a call is only a long jump.
            Some(callee) if calls && after == before && code.return_loader(index).is_some() => {
                let frame = Frame { kind: IN_REGISTER, value: self.terms.boolean(false), origin: index };
                Some((callee, [&after[..], &[frame]].concat()))
            }
            Some(next) => Some((next, after.clone())),
            None => {
                self.graph.escapes[index] = true;
                calls.then(|| (index + 1, before.clone()))
            }
        }
    }

    fn computed(&mut self, node: usize, number: usize, stack: &Stack) -> Vec<(usize, Stack)> {
        let index = self.graph.nodes[node].index;
        let op = &self.ops[index];
        if op.is(|class| class.returns)
            && let Some(place) = nearest(stack, IN_REGISTER)
        {
            return vec![(stack[place].origin + 1, stack[..place].to_vec())];
        }
        if let Some(targets) = self.tables.get(&self.code.entries[index].offset) {
            return targets
                .iter()
                .filter_map(|&target| Some((self.code.index_of(target)?, stack.clone())))
                .collect();
        }
        self.graph.escapes[index] = true;
        match stack.split_last() {
            _ if op.is(|class| class.returns) => Vec::new(),
            _ if op.is(|class| class.calls) => vec![(index + 1, stack.clone())],
            Some((frame, rest))
                if self.ops[frame.origin].is(|class| class.calls) && !self.jumps(frame.origin) =>
            {
                vec![(index + 1, rest.to_vec())]
            }
            _ => {
                self.lost.insert(index, (node, number));
                Vec::new()
            }
        }
    }

    fn jumps(&self, index: usize) -> bool {
        let effects =
            self.behaviours.get(&index).into_iter().flatten().flat_map(|behaviour| &behaviour.effects);
        effects.into_iter().any(|effect| matches!(effect.action, Action::Jump(_)))
    }
}

fn nearest(stack: &Stack, kind: u8) -> Option<usize> {
    stack.iter().rposition(|frame| frame.kind == kind)
}

/// The behaviour's terms, with what it reads of the stack put in.
fn with_stack(terms: &mut Builder, behaviour: &Behaviour, stack: &Stack) -> Vec<Term> {
    let mut moved: Vec<Term> = Vec::new();
    for term in behaviour.terms.iter() {
        moved.push(match behaviour.terms.node(term) {
            Node::Input(Input::Pushed(kind)) => terms.boolean(nearest(stack, kind).is_some()),
            Node::Outcome(effect)
                if let Action::Pop { kind } = behaviour.effects[effect].action
                    && let Some(place) = nearest(stack, kind) =>
            {
                stack[place].value
            }
            node => terms.add(node.map(|operand| moved[operand.index()]), behaviour.terms.width(term)),
        });
    }
    moved
}
