//! A program's behaviours, its loops, and an order in which branches meet again. Proofs rest only on the
//! behaviours: a poor order or a missed loop can make one fail, and never makes one succeed.

use sassure_lang::ir::{Action, Behaviour, Builder, Input, Node, Term};
use sassure_program::Decoded;
use sassure_semantics::Unsupported;

pub struct Flow {
    /// Or why the instruction cannot run.
    pub behaviours: Vec<Result<Behaviour, String>>,
    /// By instruction. The lowest runs first.
    pub ranks: Vec<usize>,
    /// The instructions that loops go back to, in order.
    pub headers: Vec<usize>,
}

type Stack = Vec<(u8, Term)>;

struct Search<'a> {
    code: &'a Decoded<'a>,
    flow: Flow,
    terms: Builder,
    is_seen: Vec<bool>,
    is_open: Vec<bool>,
    /// A subroutine whose return address is in a register seems never to.
    reaches_end: Vec<bool>,
    finished: Vec<usize>,
}

impl Flow {
    pub fn new(code: &Decoded) -> Flow {
        let behaviour = |(index, entry): (usize, &sassure_program::Entry)| match &entry.instruction {
            Ok(instruction) => code.codec.specialise(instruction, Some(entry.offset)),
            Err(_) => Err(code.unreadable(index).unwrap_or(Unsupported::UNDEFINED).to_owned()),
        };
        let (count, behaviours) =
            (code.entries.len(), code.entries.iter().enumerate().map(behaviour).collect());
        let (flow, none) =
            (Flow { behaviours, ranks: vec![0; count], headers: Vec::new() }, vec![false; count]);
        let (terms, finished, is_seen, is_open) =
            (Builder::default(), Vec::new(), none.clone(), none.clone());
        let mut search = Search { code, flow, terms, is_seen, is_open, reaches_end: none, finished };
        (0..count).for_each(|root| _ = search.visit(root, Stack::new()));
        let Search { mut flow, mut finished, reaches_end, .. } = search;
        finished.reverse();
        finished.sort_by_key(|&index| reaches_end[index]);
        finished.into_iter().enumerate().for_each(|(rank, index)| flow.ranks[index] = rank);
        flow.headers.sort_by_key(|&header| flow.ranks[header]);
        flow.headers.dedup();
        flow
    }
}

impl Search<'_> {
    /// Whether the end can be reached from here.
    fn visit(&mut self, index: usize, stack: Stack) -> bool {
        if self.is_seen.get(index).is_none_or(|&is_seen| is_seen) {
            return self.reaches_end.get(index).is_none_or(|&reaches| reaches || self.is_open[index]);
        }
        (self.is_seen[index], self.is_open[index]) = (true, true);
        let (mut successors, mut reaches_end) = (self.successors(index, stack), false);
        successors.sort_by_key(|(next, _)| std::cmp::Reverse(*next));
        for (next, stack) in successors.into_iter().filter(|(next, _)| *next != index) {
            self.flow.headers.extend((self.is_open.get(next) == Some(&true)).then_some(next));
            reaches_end |= self.visit(next, stack);
        }
        (self.is_open[index], self.reaches_end[index]) = (false, reaches_end);
        self.finished.push(index);
        reaches_end
    }

    /// An exit leads to the end of the code.
    fn successors(&mut self, index: usize, mut stack: Stack) -> Vec<(usize, Stack)> {
        let (end, terms) = (self.code.entries.len(), &mut self.terms);
        let Ok(behaviour) = &self.flow.behaviours[index] else { return vec![(end, stack)] };
        let controls = |action: &Action| {
            matches!(action, Action::Jump(_) | Action::Push { .. } | Action::Exit | Action::Trap)
        };
        if !behaviour.effects.iter().any(|effect| controls(&effect.action)) {
            return vec![(index + 1, stack)];
        }
        let nearest = |stack: &Stack, kind: u8| stack.iter().rposition(|(found, _)| *found == kind);
        let mut moved: Vec<Term> = Vec::new();
        for term in behaviour.terms.iter() {
            let width = behaviour.terms.width(term);
            moved.push(match behaviour.terms.node(term) {
                Node::Input(Input::Pushed(kind)) => terms.boolean(nearest(&stack, kind).is_some()),
                Node::Outcome(effect)
                    if let Action::Pop { kind } = behaviour.effects[effect].action
                        && let Some(place) = nearest(&stack, kind) =>
                {
                    stack[place].1
                }
                node => terms.add(node.map(|operand| moved[operand.index()]), width),
            });
        }
        let (mut successors, mut kept, mut goes_on) = (Vec::new(), stack.clone(), true);
        for effect in behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])) {
            let when = terms.and(moved[behaviour.guard.index()], effect.when);
            let next = match effect.action {
                _ if terms.as_constant(when) == Some(0) => continue,
                Action::Push { kind, value } => {
                    [&mut stack, &mut kept].into_iter().for_each(|stack| stack.push((kind, value)));
                    continue;
                }
                Action::Pop { kind } => {
                    stack.truncate(nearest(&stack, kind).unwrap_or(0));
                    continue;
                }
                Action::Jump(target) => {
                    terms.as_constant(target).and_then(|to| self.code.index_of(to as u64))
                }
                Action::Exit | Action::Trap => Some(end),
                _ => continue,
            };
            successors.extend(next.map(|next| (next, stack.clone())));
            goes_on &= terms.as_constant(when).is_none();
        }
        successors.extend(goes_on.then_some((index + 1, kept)));
        successors
    }
}
