//! The nodes of the IR's graph.

use serde::{Deserialize, Serialize};

use super::grouping::Grouping;
use super::ops::{BinaryOp, FloatFormat, FloatOp, UnaryOp};
use super::summation::Summation;
use crate::ids::FileId;

/// The widest value, in bits.
pub const MAX_WIDTH: u32 = 128;
/// Lanes in a warp.
pub const LANES: usize = 32;

/// An index into [`Terms`](super::Terms). A term's operands always come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term(pub(super) u32);

impl Term {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation and its operands. Its width is kept beside it.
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
    /// The second term if the first is true, and otherwise the third.
    Select(Term, Term, Term),
    /// Operands in this format, of which `op` uses the first few, and then the rounding.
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
    /// What the load, pop or service at this index of the effects produced, or zero where it did
    /// not happen.
    Outcome(usize),
    /// A value that the hardware may not give exactly. Runs produce it, and proofs distrust it.
    Loose(Looseness, Term),
    /// In a proof, the uninterpreted function of this number at an argument. In a theorem, a byte
    /// of the memory that [`Recall`](super::Recall) names. No behaviour has one.
    Apply(usize, Term),
    /// A block of products and an addend, summed at once.
    BlockProduct(Summation, BlockOperands<Term>),
}

/// The operands of a block product, as terms or as what stands for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockOperands<T> {
    /// A factor comes in two halves, since it may be wider than a term. All four are equally wide.
    pub a: [T; 2],
    pub b: [T; 2],
    pub addend: T,
    pub scale: T,
}

impl<T> BlockOperands<T> {
    /// Replaces each operand, in order.
    #[inline]
    pub fn map<U>(self, mut f: impl FnMut(T) -> U) -> BlockOperands<U> {
        BlockOperands {
            a: self.a.map(&mut f),
            b: self.b.map(&mut f),
            addend: f(self.addend),
            scale: f(self.scale),
        }
    }

    pub fn into_array(self) -> [T; 6] {
        let [a_low, a_high] = self.a;
        let [b_low, b_high] = self.b;
        [a_low, a_high, b_low, b_high, self.addend, self.scale]
    }
}

/// The way in which a value is not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Looseness {
    /// The spec does not know it.
    Unspecified,
    /// Within this many units in the last place, if a bound is known.
    Approximate(Option<u32>),
    /// Exact, except that a NaN of this format may be any NaN.
    AnyNan(FloatFormat),
    /// A product or a sum of floats. A compiler may fuse one of each, and round once.
    Fusable,
    /// The architecture defines no value, so a compiler may choose any.
    LeftOpen,
    /// The hardware supplies it. Values of the same number are the same thing, in any ISA.
    Supplied(u8),
}

impl Looseness {
    /// True if a run may give another value than the hardware, so that what is computed from it is
    /// tainted. The other kinds only say what a compiler is free to do.
    pub fn taints(self) -> bool {
        !matches!(self, Looseness::AnyNan(_) | Looseness::Fusable)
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
    Grouping(Grouping),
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
    /// Which pass of a repeat this is.
    Index,
}

impl Input {
    pub fn width(self) -> u32 {
        match self {
            Input::Pushed(_) => 1,
            Input::Grouping(grouping) => grouping.width(),
            Input::Pc | Input::Clock => 64,
            _ => 32,
        }
    }
}

impl Node {
    /// The same node with each operand replaced, in order.
    #[inline]
    pub fn map(self, mut f: impl FnMut(Term) -> Term) -> Node {
        match self {
            Node::Const(_) | Node::Var(_) | Node::Input(_) | Node::Outcome(_) => self,
            Node::Unary(op, a) => Node::Unary(op, f(a)),
            Node::Binary(op, a, b) => Node::Binary(op, f(a), f(b)),
            Node::Slice(a, low) => Node::Slice(f(a), low),
            Node::SignExtend(a) => Node::SignExtend(f(a)),
            Node::Select(c, a, b) => Node::Select(f(c), f(a), f(b)),
            Node::Float(op, format, args, rounding) => {
                Node::Float(op, format, args.map(&mut f), f(rounding))
            }
            Node::Register(file, number) => Node::Register(file, f(number)),
            Node::Final(file, number) => Node::Final(file, f(number)),
            Node::Gather(a, lane) => Node::Gather(f(a), f(lane)),
            Node::Ballot(a) => Node::Ballot(f(a)),
            Node::Loose(kind, a) => Node::Loose(kind, f(a)),
            Node::Apply(function, a) => Node::Apply(function, f(a)),
            Node::BlockProduct(how, operands) => Node::BlockProduct(how, operands.map(f)),
        }
    }

    #[inline]
    pub fn for_each_operand(self, mut f: impl FnMut(Term)) {
        self.map(|term| {
            f(term);
            term
        });
    }

    /// A float operation's are those that it uses, and then its rounding.
    pub fn operands(self) -> Vec<Term> {
        if let Node::Float(op, _, floats, rounding) = self {
            return [&floats[..op.arity()], &[rounding]].concat();
        }
        let mut operands = Vec::new();
        self.for_each_operand(|operand| operands.push(operand));
        operands
    }

    /// True if the node computes a float, or an integer from one, from its operands alone. Proofs
    /// leave such a node uninterpreted.
    pub fn is_float_arithmetic(self) -> bool {
        match self {
            Node::Float(op, ..) => !op.is_comparison(),
            Node::BlockProduct(..) => true,
            _ => false,
        }
    }

    /// True if the node is a function of its operands in the same lane, and of variables.
    pub fn is_pure(self) -> bool {
        self.is_arithmetic() || matches!(self, Node::Float(..) | Node::BlockProduct(..))
    }

    /// True if the node is integer arithmetic on its operands and on variables, and nothing else.
    pub fn is_arithmetic(self) -> bool {
        use Node::*;
        matches!(
            self,
            Const(_) | Var(_) | Unary(..) | Binary(..) | Slice(..) | SignExtend(_) | Select(..)
        )
    }
}
