//! The typed IR. Terms are a loop-free graph of bit-vector operations; a [`Behaviour`] adds effects.

mod behaviour;
mod builder;
mod ops;
mod paths;
pub mod smt;

pub use behaviour::{Action, Behaviour, Effect, Service, Space};
pub use builder::Builder;
pub use ops::{BinaryOp, FloatFormat, FloatOp, Integer, Rounding, UnaryOp, mask, sign_extend};
pub use paths::Paths;
use serde::{Deserialize, Serialize};

use crate::FileId;

/// The widest value, in bits.
pub const MAX_WIDTH: u32 = 128;
/// Lanes in a warp.
pub const LANES: usize = 32;

/// An index into [`Terms`]. A term's operands always come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term(u32);

impl Term {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    Const(u128),
    /// A field of the instruction, a parameter of a theorem, or an unknown of a proof.
    Var(usize),
    Unary(UnaryOp, Term),
    Binary(BinaryOp, Term, Term),
    /// The term's bits from this one up.
    Slice(Term, u32),
    SignExtend(Term),
    Select(Term, Term, Term),
    /// Operands in this format, of which `op` uses the first few, and then the [`Rounding`].
    Float(FloatOp, FloatFormat, [Term; 3], Term),
    /// A register as it was before the instruction. Its number depends on fields alone.
    Register(FileId, Term),
    /// In a theorem, a register as it is after the code.
    Final(FileId, Term),
    Input(Input),
    /// The first term as the lane named by the second computes it.
    Gather(Term, Term),
    /// One bit for each active lane in which the term is true.
    Ballot(Term),
    /// What the load, pop or service at this index of the effects produced; zero where it did not happen.
    Outcome(usize),
    /// A value that the hardware may not give exactly. Executions produce it; proofs do not assume it.
    Loose(Looseness, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Looseness {
    Unspecified,
    /// Within this many units in the last place, if a bound is known.
    Approximate(Option<u32>),
    /// Exact, except that a NaN of this format may be any NaN.
    AnyNan(FloatFormat),
    /// A product or a sum of floats. A compiler may fuse one of each, and round once.
    Fusable,
}

impl Looseness {
    /// The others only say what a compiler is free to do.
    pub fn is_doubt(self) -> bool {
        matches!(self, Looseness::Unspecified | Looseness::Approximate(_))
    }
}

/// What a thread can learn about its launch and its warp. Axes are 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    Thread(usize),
    Block(usize),
    BlockDim(usize),
    GridDim(usize),
    DynamicShared,
    /// All of the block's, the dynamic part included.
    SharedSize,
    LocalSize,
    Lane,
    /// The lanes that run this instruction and pass its guard.
    Active,
    /// The lanes that run this instruction, whatever its guard.
    Running,
    /// The lanes that were launched and have not exited.
    Live,
    Pc,
    /// Whether the lane's stack has an entry of this kind.
    Pushed(u8),
    /// How many instructions the warp has run, this one included.
    Clock,
    /// At the barrier that the warp last passed, how many threads voted true, and how many arrived.
    Votes,
    Voters,
}

impl Input {
    pub fn width(self) -> u32 {
        match self {
            Input::Pushed(_) => 1,
            Input::Pc | Input::Clock => 64,
            _ => 32,
        }
    }
}

impl Node {
    #[inline]
    pub fn map(self, mut f: impl FnMut(Term) -> Term) -> Node {
        match self {
            Node::Const(_) | Node::Var(_) | Node::Input(_) | Node::Outcome(_) => self,
            Node::Unary(op, a) => Node::Unary(op, f(a)),
            Node::Binary(op, a, b) => Node::Binary(op, f(a), f(b)),
            Node::Slice(a, low) => Node::Slice(f(a), low),
            Node::SignExtend(a) => Node::SignExtend(f(a)),
            Node::Select(c, a, b) => Node::Select(f(c), f(a), f(b)),
            Node::Float(op, format, args, rounding) => Node::Float(op, format, args.map(&mut f), f(rounding)),
            Node::Register(file, number) => Node::Register(file, f(number)),
            Node::Final(file, number) => Node::Final(file, f(number)),
            Node::Gather(a, lane) => Node::Gather(f(a), f(lane)),
            Node::Ballot(a) => Node::Ballot(f(a)),
            Node::Loose(kind, a) => Node::Loose(kind, f(a)),
        }
    }

    #[inline]
    pub fn for_each_operand(self, mut f: impl FnMut(Term)) {
        self.map(|term| {
            f(term);
            term
        });
    }

    /// Whether the node is integer arithmetic on its operands and on variables, and nothing else.
    pub fn is_arithmetic(self) -> bool {
        use Node::*;
        matches!(self, Const(_) | Var(_) | Unary(..) | Binary(..) | Slice(..) | SignExtend(_) | Select(..))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    nodes: Vec<(Node, u8)>,
}

impl Terms {
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every term, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Term> + use<> {
        (0..self.nodes.len() as u32).map(Term)
    }

    #[inline]
    pub fn node(&self, term: Term) -> Node {
        self.nodes[term.index()].0
    }

    #[inline]
    pub fn width(&self, term: Term) -> u32 {
        self.nodes[term.index()].1.into()
    }

    #[inline]
    pub fn as_constant(&self, term: Term) -> Option<u128> {
        if let Node::Const(value) = self.node(term) { Some(value) } else { None }
    }

    /// The roots and all that they depend on, operands first.
    pub fn cone(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut pending: Vec<Term> = roots.into_iter().collect();
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                self.node(term).for_each_operand(|operand| pending.push(operand));
            }
        }
        let mut cone: Vec<Term> = seen.into_iter().collect();
        cone.sort_unstable();
        cone
    }

    /// The variables that `term` depends on, or `None` if it depends on the machine too.
    pub fn variables(&self, term: Term) -> Option<Vec<usize>> {
        let mut variables = Vec::new();
        for node in self.cone([term]).into_iter().map(|term| self.node(term)) {
            match node {
                Node::Var(index) => variables.push(index),
                _ if !node.is_arithmetic() => return None,
                _ => {}
            }
        }
        Some(variables)
    }

    /// The value of an arithmetic term from its operands' values; `None` for variables and all else.
    #[inline]
    pub fn apply(&self, term: Term, value: impl Fn(Term) -> u128) -> Option<u128> {
        self.apply_node(self.node(term), self.width(term), value)
    }

    #[inline]
    fn apply_node(&self, node: Node, width: u32, value: impl Fn(Term) -> u128) -> Option<u128> {
        let wide = match node {
            Node::Const(constant) => constant,
            Node::Unary(op, a) => op.apply(value(a), width),
            Node::Binary(op, a, b) => op.apply(value(a), value(b), self.width(a), self.width(b)),
            Node::Slice(a, low) => value(a) >> low,
            Node::SignExtend(a) => sign_extend(value(a), self.width(a)) as u128,
            Node::Select(condition, a, b) => value(if value(condition) != 0 { a } else { b }),
            _ => return None,
        };
        Some(wide & mask(width))
    }

    /// The value of every term. `leaf` gives those that are not arithmetic, from the values so far.
    pub fn evaluate(&self, mut leaf: impl FnMut(Term, &[u128]) -> u128) -> Vec<u128> {
        let mut values: Vec<u128> = Vec::with_capacity(self.len());
        for term in self.iter() {
            let known = self.apply(term, |operand| values[operand.index()]);
            values.push(known.unwrap_or_else(|| leaf(term, &values)));
        }
        values
    }

    /// The value of every term of a graph that depends on variables alone.
    pub fn evaluate_with(&self, variables: &[u64]) -> Vec<u128> {
        self.evaluate(|term, _| match self.node(term) {
            Node::Var(index) => variables[index].into(),
            other => unreachable!("{other:?} in terms that may depend on fields alone"),
        })
    }

    /// A copy with only what the roots need, and where each kept term went.
    pub fn prune(&self, roots: impl IntoIterator<Item = Term>) -> (Terms, Vec<Option<Term>>) {
        let mut needed = vec![false; self.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for term in self.iter().rev() {
            if needed[term.index()] {
                self.node(term).for_each_operand(|operand| needed[operand.index()] = true);
            }
        }
        let mut moved: Vec<Option<Term>> = vec![None; self.len()];
        let mut kept =
            Terms { nodes: Vec::with_capacity(needed.iter().filter(|&&is_needed| is_needed).count()) };
        for term in self.iter().filter(|term| needed[term.index()]) {
            let node = self.node(term).map(|operand| moved[operand.index()].expect("operands come first"));
            moved[term.index()] = Some(kept.push(node, self.width(term)));
        }
        (kept, moved)
    }

    /// The terms of a [`Self::cone`], numbered by their places in it. Cones that differ only in numbering give the same.
    pub fn renumbered(&self, cone: &[Term]) -> impl Iterator<Item = (Node, u32)> {
        let place = |term: Term| Term(cone.binary_search(&term).expect("a cone has its operands") as u32);
        cone.iter().map(move |&term| match self.node(term) {
            Node::Var(_) => (Node::Var(place(term).index()), self.width(term)),
            node => (node.map(place), self.width(term)),
        })
    }

    fn push(&mut self, node: Node, width: u32) -> Term {
        assert!((1..=MAX_WIDTH).contains(&width), "{node:?} cannot be {width} bits wide");
        self.nodes.push((node, width as u8));
        Term(self.nodes.len() as u32 - 1)
    }
}
