//! The terms of one comparison, and the unknowns that both programs share.
//!
//! Terms describe one thread, whose lane is itself unknown. An unknown with an argument, such as memory or
//! a register across lanes, is a `Node::Register` whose file is the unknown's number.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use sassure_lang::FileId;
use sassure_lang::ir::{BinaryOp, Builder, FloatFormat, FloatOp, Input, LANES, Node, Space, Term, UnaryOp};

pub const LANE_BITS: u32 = LANES.ilog2();

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    Lane,
    /// Whether a lane holds a thread.
    Launched,
    /// A size of the launch is held less one.
    Input(Input),
    /// A listing's starting value, by the register's name.
    Register(String),
    /// The word at this offset among a kernel's parameters.
    Parameter(u64),
    /// As it starts, by the index of a word.
    Memory(Space),
    /// What a kernel finds in a place that it has not written. The reference evaluator has zeros there.
    Garbage(String),
    /// How the hardware departs from the value that the spec gives. It is named by a digest of the instruction.
    Noise {
        digest: u64,
        is_approximation: bool,
    },
    /// Whether the compiler has fused this sum.
    Fused(usize),
    /// Memory as other threads, or earlier rounds of a loop, have left it.
    Left(Epoch, Space),
    /// The result of the vote at a barrier.
    Tally(Epoch, Input),
    /// A loop's variable at the start of some round: the loop, and the variable's class.
    Carried(usize, usize),
    /// Whether a lane takes part in that round.
    InRound(usize),
    /// Chooses the address at which two memories are compared.
    Probe(usize),
}

/// A point that both programs pass together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Epoch {
    Event(usize),
    Loop(usize),
}

#[derive(Clone)]
pub struct World {
    terms: Builder,
    unknowns: Vec<Unknown>,
    /// By the widths of the argument and of the result too.
    numbers: FxHashMap<(Unknown, u32, u32), usize>,
    /// For as many terms as have been asked about.
    varying: Vec<bool>,
    pub lane: Term,
    /// Whether some result may be any NaN.
    pub has_loose_nans: bool,
}

impl Deref for World {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.terms
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.terms
    }
}

impl World {
    pub fn new() -> World {
        let mut terms = Builder::default();
        let lane = terms.add(Node::Var(0), LANE_BITS);
        World {
            terms,
            unknowns: vec![Unknown::Lane],
            numbers: FxHashMap::default(),
            varying: Vec::new(),
            lane,
            has_loose_nans: false,
        }
    }

    fn number(&mut self, unknown: Unknown, argument_width: u32, width: u32) -> usize {
        *self.numbers.entry((unknown.clone(), argument_width, width)).or_insert_with(|| {
            self.unknowns.push(unknown);
            self.unknowns.len() - 1
        })
    }

    /// One value for the whole warp.
    pub fn common(&mut self, unknown: Unknown, width: u32) -> Term {
        let number = self.number(unknown, 0, width);
        self.add(Node::Var(number), width)
    }

    /// A value for each lane.
    pub fn own(&mut self, unknown: Unknown, width: u32) -> Term {
        self.at(unknown, self.lane, width)
    }

    pub fn at(&mut self, unknown: Unknown, argument: Term, width: u32) -> Term {
        let number = self.number(unknown, self.width(argument), width);
        self.add(Node::Register(FileId(number), argument), width)
    }

    /// The number of the unknown that the term is a value of, and its argument.
    pub fn application(&self, term: Term) -> Option<(usize, Option<Term>)> {
        match self.node(term) {
            Node::Var(number) => Some((number, None)),
            Node::Register(FileId(number), argument) => Some((number, Some(argument))),
            _ => None,
        }
    }

    pub fn unknown(&self, number: usize) -> &Unknown {
        &self.unknowns[number]
    }

    pub fn unknown_of(&self, term: Term) -> Option<&Unknown> {
        self.application(term).map(|(number, _)| self.unknown(number))
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &Unknown> {
        self.unknowns.iter()
    }

    pub fn number_of(&self, unknown: &Unknown) -> Option<usize> {
        self.unknowns.iter().position(|known| known == unknown)
    }

    /// Within the limits that every GPU has.
    pub fn input(&mut self, input: Input) -> Term {
        const BLOCK_BITS: [u32; 3] = [10, 10, 6];
        const GRID_BITS: [u32; 3] = [31, 16, 16];
        let (unknown, is_size) =
            (Unknown::Input(input), matches!(input, Input::BlockDim(_) | Input::GridDim(_)));
        let narrow = match input {
            Input::Lane => self.lane,
            Input::Thread(axis) => self.own(unknown, BLOCK_BITS[axis]),
            Input::BlockDim(axis) => self.common(unknown, BLOCK_BITS[axis]),
            Input::Block(axis) | Input::GridDim(axis) => self.common(unknown, GRID_BITS[axis]),
            _ => self.common(unknown, 20),
        };
        let roomy = self.width(narrow) + u32::from(is_size);
        let held = self.resize(narrow, roomy);
        let value = self.binary_constant(BinaryOp::Add, held, is_size.into());
        self.resize(value, input.width())
    }

    /// Whether lanes may disagree about the term.
    pub fn varies(&mut self, term: Term) -> bool {
        for next in self.terms.iter().take(term.index() + 1).skip(self.varying.len()) {
            let mut varies = next == self.lane;
            match self.terms.node(next) {
                Node::Ballot(_) => {}
                Node::Gather(_, from) => varies = self.varying[from.index()],
                node => node.for_each_operand(|operand| varies |= self.varying[operand.index()]),
            }
            self.varying.push(varies);
        }
        self.varying[term.index()]
    }

    pub fn ballot(&mut self, test: Term) -> Term {
        if self.varies(test) {
            self.add(Node::Ballot(test), LANES as u32)
        } else {
            self.resize_signed(test, LANES as u32)
        }
    }

    pub fn gather(&mut self, value: Term, from: Term) -> Term {
        let (from, width) = (self.resize(from, LANE_BITS), self.width(value));
        if self.varies(value) && from != self.lane {
            self.add(Node::Gather(value, from), width)
        } else {
            value
        }
    }

    pub fn lane_bit(&mut self, lanes: Term, lane: Term) -> Term {
        if self.as_constant(lanes) == Some(u32::MAX.into()) {
            return self.boolean(true);
        }
        let lane = self.resize(lane, LANE_BITS);
        let shifted = self.binary(BinaryOp::ShiftRight, lanes, lane);
        self.slice(shifted, 0, 1)
    }

    pub fn is_nan(&mut self, format: FloatFormat, value: Term) -> Term {
        let nearest = self.constant(0, 2);
        let is_number = self.add(Node::Float(FloatOp::Equal, format, [value; 3], nearest), 1);
        self.not(is_number)
    }

    pub fn differ(&mut self, a: Term, b: Term) -> Term {
        let same = self.equal(a, b);
        self.not(same)
    }

    /// The term without a `not`, and whether it had none.
    pub fn polarity(&self, term: Term) -> (Term, bool) {
        match self.node(term) {
            Node::Unary(UnaryOp::Not, inner) => (inner, false),
            _ => (term, true),
        }
    }

    /// `term`, with the terms that `known` has replaced.
    pub fn substitute(&mut self, term: Term, known: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(&replacement) = known.get(&term) {
            return replacement;
        }
        let (node, width) =
            (self.node(term).map(|operand| self.substitute(operand, known)), self.width(term));
        let rebuilt = self.add(node, width);
        known.insert(term, rebuilt);
        rebuilt
    }

    pub fn crosses_lanes(&self, roots: impl IntoIterator<Item = Term>) -> bool {
        self.cone(roots).into_iter().any(|term| matches!(self.node(term), Node::Gather(..) | Node::Ballot(_)))
    }

    /// `term` as `lane` computes it, with no gather or ballot left. `None` if the terms pass `most`.
    pub fn in_lane(
        &mut self,
        term: Term,
        lane: Term,
        done: &mut FxHashMap<(Term, Term), Term>,
        most: usize,
    ) -> Option<Term> {
        if let Some(&known) = done.get(&(term, lane)) {
            return Some(known);
        }
        (self.len() < most).then_some(())?;
        let expanded = match self.node(term) {
            _ if term == self.lane => lane,
            Node::Gather(value, from) => {
                let from = self.in_lane(from, lane, done, most)?;
                self.in_lane(value, from, done, most)?
            }
            Node::Ballot(test) => {
                let mut bits = None;
                for other in 0..LANES as u128 {
                    let other = self.constant(other, LANE_BITS);
                    let bit = self.in_lane(test, other, done, most)?;
                    bits = Some(bits.map_or(bit, |lower| self.concat(bit, lower)));
                }
                bits?
            }
            node => {
                let (mut fits, width) = (true, self.width(term));
                let node = node.map(|operand| {
                    let expanded = self.in_lane(operand, lane, done, most);
                    fits &= expanded.is_some();
                    expanded.unwrap_or(operand)
                });
                fits.then(|| super::rewrite::integer(self, node, width))?
            }
        };
        done.insert((term, lane), expanded);
        Some(expanded)
    }
}
