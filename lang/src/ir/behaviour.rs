//! What an instruction does: terms, and the effects that they feed.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{BinaryOp, Builder, Looseness, Node, Term, Terms};
use crate::{FileId, RegisterFile};

/// Effects happen in order, each for all lanes before the next. Writes to registers and changes of
/// control take hold only after the last, so every read sees the state before the instruction.
///
/// The guard's terms come first, and a [`Node::Outcome`] comes after all that its effect, and every
/// earlier one, needs. So one pass over the terms can run a behaviour.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Behaviour {
    pub terms: Terms,
    pub guard: Term,
    pub effects: Vec<Effect>,
    /// Each lane runs all the effects alone and undisturbed, lowest lane first.
    pub atomic: bool,
    /// What the spec calls these terms, for showing them to people.
    pub names: Vec<(Term, SmolStr)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effect {
    pub when: Term,
    pub action: Action,
}

/// Addresses, targets and stack entries are 64 bits wide; masks and barrier numbers 32.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Write {
        file: FileId,
        number: Term,
        value: Term,
    },
    Load {
        space: Space,
        address: Term,
        bytes: u32,
    },
    Store {
        space: Space,
        address: Term,
        value: Term,
    },
    Jump(Term),
    /// After this instruction, waits for the lanes of this mask to arrive at the same place. A wait that
    /// is not firm is the first to be given up.
    Park {
        lanes: Term,
        is_firm: bool,
    },
    Push {
        kind: u8,
        value: Term,
    },
    /// Drops stack entries up to and including the nearest of this kind, and produces that one.
    Pop {
        kind: u8,
    },
    /// After this instruction, arrives at a barrier that opens for this many threads, or with zero for all
    /// that are live. Unless it `waits` for that, it goes on once its own warp has arrived.
    Barrier {
        number: Term,
        threads: Term,
        vote: Term,
        waits: bool,
    },
    /// Asks the host for something, and produces 64 bits.
    Service(Service, Vec<Term>),
    /// Lets the warp's other lanes run. If it `gives_way`, those that wait for it need not, unless firmly.
    Yield {
        gives_way: bool,
    },
    Exit,
    Trap,
    /// Does nothing. It says that the behaviour on this path is an inference, and from what.
    Inferred(String),
    /// The spec declares that it does not know what happens, for this reason.
    Unknown(String),
    /// A `match`, at this place, has no arm. `check` proves that no legal instruction gets here.
    Unmatched(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Space {
    Global,
    Shared,
    Local,
    /// Read-only. The bank is the high half of the address.
    Constant,
    /// Another space inside the launch convention's windows, and global memory elsewhere.
    Generic,
}

/// What a kernel can ask of the host. Pointers are generic, and texts end at a zero byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Service {
    /// Takes a format and a pointer to its arguments, and gives how many there were.
    Print,
    /// Takes a message, a file, a line and a function, and ends the run.
    FailAssertion,
    /// Takes a size, and gives a pointer or zero.
    Allocate,
    Free,
}

impl Service {
    pub const ALL: [Service; 4] = [Self::Print, Self::FailAssertion, Self::Allocate, Self::Free];

    pub fn name(self) -> &'static str {
        ["print", "fail_assertion", "allocate", "deallocate"][self as usize]
    }
}

impl Space {
    pub const ALL: [Space; 5] = [Self::Global, Self::Shared, Self::Local, Self::Constant, Self::Generic];
    /// The size of a window in the generic space.
    pub const WINDOW_BYTES: u64 = 1 << 24;

    pub fn name(self) -> &'static str {
        ["global", "shared", "local", "constant", "generic"][self as usize]
    }
}

impl Effect {
    pub fn map(&self, mut f: impl FnMut(Term) -> Term) -> Effect {
        let mut action = self.action.clone();
        match &mut action {
            Action::Write { number: a, value: b, .. } | Action::Store { address: a, value: b, .. } => {
                (*a, *b) = (f(*a), f(*b));
            }
            Action::Load { address: a, .. }
            | Action::Push { value: a, .. }
            | Action::Jump(a)
            | Action::Park { lanes: a, .. } => *a = f(*a),
            Action::Barrier { number, threads, vote, .. } => {
                (*number, *threads, *vote) = (f(*number), f(*threads), f(*vote));
            }
            Action::Service(_, arguments) => arguments.iter_mut().for_each(|term| *term = f(*term)),
            Action::Pop { .. } | Action::Yield { .. } | Action::Exit | Action::Trap => {}
            Action::Inferred(_) | Action::Unknown(_) | Action::Unmatched(_) => {}
        }
        Effect { when: f(self.when), action }
    }

    pub fn for_each_term(&self, mut f: impl FnMut(Term)) {
        self.map(|term| {
            f(term);
            term
        });
    }
}

impl Behaviour {
    /// The behaviour with `known` giving values to fields and inputs, and with wired registers
    /// (such as the zero register) replaced by what they read as.
    pub fn specialise(&self, files: &[RegisterFile], known: impl Fn(Node) -> Option<u128>) -> Behaviour {
        let (values, needed) = self.sift(files, known);
        let mut builder = Builder::with_capacity(needed.iter().filter(|&&is_needed| is_needed).count());
        let wired = |builder: &Builder, file: FileId, number: Term| {
            builder.as_constant(number).and_then(|number| files[file.0].wired_value(number as u64))
        };
        // What is not needed stands as a constant, which nothing that is kept reads.
        let mut moved = vec![builder.boolean(false); self.terms.len()];
        for term in self.terms.iter().filter(|term| needed[term.index()]) {
            let (node, width) =
                (self.terms.node(term).map(|operand| moved[operand.index()]), self.terms.width(term));
            let value = values[term.index()].or_else(|| match node {
                Node::Register(file, number) => wired(&builder, file, number).map(u128::from),
                Node::Outcome(effect) => {
                    builder.as_constant(moved[self.effects[effect].when.index()]).filter(|&when| when == 0)
                }
                _ => None,
            });
            moved[term.index()] = builder.add(value.map_or(node, Node::Const), width);
        }
        let mut effects: Vec<Effect> = self.effects.iter().map(|e| e.map(|t| moved[t.index()])).collect();
        for (effect, general) in effects.iter_mut().zip(&self.effects) {
            let is_dropped = matches!(effect.action, Action::Write { file, number, .. } if wired(&builder, file, number).is_some());
            if is_dropped || !needed[general.when.index()] {
                effect.when = builder.boolean(false);
            }
        }
        let named = self.names.iter().filter(|(term, _)| needed[term.index()]);
        let names = named.map(|(term, name)| (moved[term.index()], name.clone())).collect();
        let guard = moved[self.guard.index()];
        Behaviour { terms: builder.finish(), guard, effects, atomic: self.atomic, names }.pruned()
    }

    /// Most of a behaviour is for other values of its fields. This quick pass gives the terms' values where
    /// `known` decides them, and says which terms can then still matter.
    fn sift(
        &self,
        files: &[RegisterFile],
        known: impl Fn(Node) -> Option<u128>,
    ) -> (Vec<Option<u128>>, Vec<bool>) {
        let terms = &self.terms;
        let mut values: Vec<Option<u128>> = Vec::with_capacity(terms.len());
        for term in terms.iter() {
            let (node, value) = (terms.node(term), |operand: Term| values[operand.index()]);
            let mut is_decided = true;
            node.for_each_operand(|operand| is_decided &= value(operand).is_some());
            values.push(match node {
                Node::Var(_) | Node::Input(_) => known(node),
                Node::Register(file, number) => {
                    value(number).and_then(|number| files[file.0].wired_value(number as u64)).map(u128::from)
                }
                Node::Select(test, a, b) => value(test).and_then(|holds| value([b, a][holds as usize])),
                Node::Binary(BinaryOp::And, a, b) if [value(a), value(b)].contains(&Some(0)) => Some(0),
                _ if is_decided => terms.apply(term, |operand| value(operand).unwrap_or(0)),
                _ => None,
            });
        }
        let mut needed = vec![false; terms.len()];
        needed[self.guard.index()] = true;
        let is_wired = |file: FileId, number: Term| {
            values[number.index()].is_some_and(|n| files[file.0].wired_value(n as u64).is_some())
        };
        for effect in self.effects.iter().filter(|effect| values[effect.when.index()] != Some(0)) {
            match effect.action {
                Action::Write { file, number, .. } if is_wired(file, number) => needed[number.index()] = true,
                _ => effect.for_each_term(|term| needed[term.index()] = true),
            }
        }
        for term in terms.iter().rev() {
            match terms.node(term) {
                _ if !needed[term.index()] || values[term.index()].is_some() => {}
                Node::Select(test, a, b) if let Some(holds) = values[test.index()] => {
                    (needed[test.index()], needed[[b, a][holds as usize].index()]) = (true, true);
                }
                node => node.for_each_operand(|operand| needed[operand.index()] = true),
            }
        }
        (values, needed)
    }

    /// Without the effects that never happen and the terms that nothing needs.
    pub fn pruned(&self) -> Behaviour {
        let happens = |effect: &&Effect| self.terms.as_constant(effect.when) != Some(0);
        let mut roots = vec![self.guard];
        self.effects.iter().filter(happens).for_each(|effect| effect.for_each_term(|term| roots.push(term)));
        let (mut terms, moved) = self.terms.prune(roots);
        for (node, _) in &mut terms.nodes {
            if let Node::Outcome(effect) = *node {
                let earlier = self.effects[..effect].iter().filter(happens).count();
                *node = if happens(&&self.effects[effect]) { Node::Outcome(earlier) } else { Node::Const(0) };
            }
        }
        let kept = |term: Term| moved[term.index()].expect("roots are kept");
        Behaviour {
            terms,
            guard: kept(self.guard),
            effects: self.effects.iter().filter(happens).map(|effect| effect.map(kept)).collect(),
            atomic: self.atomic,
            names: self
                .names
                .iter()
                .filter_map(|(t, name)| Some((moved[t.index()]?, name.clone())))
                .collect(),
        }
    }

    /// Why a specialised behaviour cannot be relied on to run, if it cannot.
    pub fn gap(&self) -> Option<String> {
        self.effects.iter().find_map(|effect| effect.action.gap())
    }

    pub fn inferences(&self) -> impl Iterator<Item = &str> {
        self.effects.iter().filter_map(|effect| match &effect.action {
            Action::Inferred(note) => Some(note.as_str()),
            _ => None,
        })
    }

    pub fn looseness(&self) -> impl Iterator<Item = Looseness> {
        self.terms.iter().filter_map(|term| match self.terms.node(term) {
            Node::Loose(looseness, _) if looseness.is_doubt() => Some(looseness),
            _ => None,
        })
    }
}

impl Action {
    /// Why an instruction that reaches this action cannot run, if it cannot.
    pub fn gap(&self) -> Option<String> {
        match self {
            Action::Unknown(reason) => Some(reason.clone()),
            Action::Unmatched(place) => Some(format!("the `match` at {place} has no arm for it")),
            _ => None,
        }
    }
}
