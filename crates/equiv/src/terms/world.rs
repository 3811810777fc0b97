//! The terms of one comparison, and the unknowns that both programs share.
//!
//! Terms describe one thread, whose lane is itself unknown. An unknown is a `Node::Var`. One with
//! an argument, such as memory or a register across lanes, is an uninterpreted function,
//! `Node::Apply`.

use std::ops::{Deref, DerefMut};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{
    BinaryOp, Builder, FloatFormat, FloatOp, Input, LANES, Node, Space, Term, UnaryOp, mask,
};

use super::newest::missing;
use super::polynomial::Polynomial;
use super::ring::Ring;

pub const LANE_BITS: u32 = LANES.ilog2();
/// The width of a mask with a bit for each lane.
pub const MASK_BITS: u32 = LANES as u32;
/// The width of the index of a word of memory.
pub const WORD_INDEX_BITS: u32 = 62;
/// The width of the unknown behind a size of memory.
pub const SIZE_BITS: u32 = 20;
/// A comparison that needs more is undecided.
pub const MAX_TERMS: usize = 600_000;

/// Seeds of random testing hash these, so a new variant goes at the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    Lane,
    /// True if a lane holds a thread.
    Launched,
    /// A dimension of the launch is held less one, so that every value of the unknown is legal.
    Input(Input),
    /// A listing's starting value, by the register's name.
    Register(String),
    /// The word at this offset among a kernel's parameters.
    Parameter(u64),
    /// Memory as it starts, by the index of a word.
    Memory(Space),
    /// What a kernel finds in the named place before it writes there. The reference evaluator has
    /// zeros.
    Uninitialised(String),
    /// A value of which nothing is known, and that nothing else shares.
    Havoc(usize),
    /// What the driver of this ISA leaves in bank 0, by the index of a word.
    Driver(String),
    /// The value of this number that the hardware supplies, by the value that a run gives for it.
    Supplied(u8),
    /// How the hardware departs from the value that the spec gives, named by a digest of the
    /// instruction.
    Noise {
        digest: u64,
        is_approximation: bool,
    },
    /// True if the compiler has fused this sum.
    Fused(usize),
    /// Memory as other threads, or earlier rounds of a loop, have left it.
    Left(Epoch, Space),
    /// The result of the vote at a barrier, by the number of that event.
    Tally(Input),
    /// A class of a loop's variables at the start of some round. The event of entering a loop gives
    /// it its number.
    Carried {
        in_loop: usize,
        class: usize,
    },
    /// True if a lane takes part in that round of the loop.
    InRound(usize),
    /// Chooses the address at which two memories are compared.
    Probe(usize),
    /// How many rounds of the loop came before that round.
    Rounds(usize),
    /// One of two floats, by this term of the world's `shapes`. It is unknown only to the solver.
    Extremum(Term),
}

/// A point that both programs pass together, by the number of its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Epoch(pub usize);

/// How many events there are up to the last one that a term depends on, as its choices go one way
/// or another.
#[derive(Clone, Copy)]
pub struct Age {
    pub least: usize,
    pub most: usize,
}

/// A term that is the value of an unknown.
#[derive(Clone, Copy)]
pub struct Application {
    pub number: usize,
    pub argument: Option<Term>,
}

/// Values for some of the world's terms, operands first.
pub type Assignment = Vec<(Term, u128)>;

#[derive(Clone)]
pub struct World {
    terms: Builder,
    /// An unknown's number is its index here.
    unknowns: Vec<Unknown>,
    numbers: FxHashMap<Signature, usize>,
    /// The answer of `varies` for each term, as far as terms have been asked about.
    varying: Vec<bool>,
    /// The same, for `age`.
    ages: Vec<Age>,
    ring: Ring,
    /// The first term that had each width and normal form.
    canonical: FxHashMap<(u32, Polynomial), Term>,
    /// For each unknown that stands for a loop's variable, what that was on entry.
    pub origins: FxHashMap<Term, Term>,
    /// Results of long sequences. The conditions of later code are taken not to depend on how they
    /// came about, which keeps queries small.
    pub sealed: FxHashSet<Term>,
    /// True if a float operation has been rewritten.
    pub has_used_identities: bool,
    /// True if a choice between two floats becomes an `Unknown::Extremum`.
    pub folds_extrema: bool,
    /// What those are, with variables for the two.
    pub shapes: Builder,
    pub lane: Term,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Signature {
    unknown: Unknown,
    /// Zero if it has no argument.
    argument_width: u32,
    width: u32,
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
            ages: Vec::new(),
            ring: Ring::new(),
            canonical: FxHashMap::default(),
            origins: FxHashMap::default(),
            sealed: FxHashSet::default(),
            has_used_identities: false,
            folds_extrema: false,
            shapes: Builder::default(),
            lane,
        }
    }

    /// An unknown with one value for the whole warp.
    pub fn per_warp(&mut self, unknown: Unknown, width: u32) -> Term {
        let number = self.number(unknown, 0, width);
        let term = self.add(Node::Var(number), width);
        self.canonical(term)
    }

    /// An unknown with a value for each lane.
    pub fn per_lane(&mut self, unknown: Unknown, width: u32) -> Term {
        self.at(unknown, self.lane, width)
    }

    /// An unknown function's value at the argument.
    pub fn at(&mut self, unknown: Unknown, argument: Term, width: u32) -> Term {
        let number = self.number(unknown, self.width(argument), width);
        let term = self.add(Node::Apply(number, argument), width);
        self.canonical(term)
    }

    /// A new unknown, with a value for each lane.
    pub fn havoc(&mut self, width: u32) -> Term {
        self.per_lane(Unknown::Havoc(self.unknowns.len()), width)
    }

    /// A new unknown, with one value for the whole warp.
    pub fn uniform_havoc(&mut self, width: u32) -> Term {
        self.per_warp(Unknown::Havoc(self.unknowns.len()), width)
    }

    /// The first term with the same normal form, which is equal to this one for every input.
    pub fn canonical(&mut self, term: Term) -> Term {
        let width = self.width(term);
        let form = self.ring.form(&self.terms, term);
        if let Some(value) = form.as_constant() {
            return self.constant(value, width);
        }
        let first = *self.canonical.entry((width, form)).or_insert(term);
        // A term that is plainly uniform is worth more than one that only happens to be.
        if self.varies(first) && !self.varies(term) {
            return term;
        }
        first
    }

    /// Makes this the term that `canonical` gives for its normal form.
    pub fn prefer(&mut self, term: Term) {
        let form = self.ring.form(&self.terms, term);
        self.canonical.insert((self.width(term), form), term);
    }

    /// From here on, `canonical` gives only terms that it has been given since.
    pub fn forget_normal_forms(&mut self) {
        self.canonical.clear();
    }

    /// `to - from`, if that is the same for every input.
    pub fn distance(&mut self, from: Term, to: Term) -> Option<u128> {
        let from_form = self.ring.form(&self.terms, from);
        let to_form = self.ring.form(&self.terms, to);
        let width = self.width(from);
        if from_form.size().abs_diff(to_form.size()) > 1 || width != self.width(to) {
            return None;
        }
        to_form.minus(&from_form).modulo(width).as_constant()
    }

    /// The constant of the term's normal form.
    pub fn constant_part(&mut self, term: Term) -> u128 {
        self.ring.form(&self.terms, term).constant_part()
    }

    /// No value of the term is above this.
    pub fn greatest(&mut self, term: Term) -> u128 {
        self.ring.bounds.of(&self.terms, term).greatest
    }

    /// The bits that may be set in the term.
    pub fn possible_ones(&self, term: Term) -> u128 {
        let bound = self.ring.bounds.known(term);
        bound.map_or(mask(self.width(term)), |bound| bound.ones)
    }

    /// An input of the launch, within the limits that every GPU has.
    pub fn input(&mut self, input: Input) -> Term {
        const BLOCK_BITS: [u32; 3] = [10, 10, 6];
        const GRID_BITS: [u32; 3] = [31, 16, 16];
        let unknown = Unknown::Input(input);
        let narrow = match input {
            Input::Lane => self.lane,
            Input::Thread(axis) => self.per_lane(unknown, BLOCK_BITS[axis]),
            Input::BlockDim(axis) => self.per_warp(unknown, BLOCK_BITS[axis]),
            Input::Block(axis) | Input::GridDim(axis) => self.per_warp(unknown, GRID_BITS[axis]),
            _ => self.per_warp(unknown, SIZE_BITS),
        };
        let is_dimension = matches!(input, Input::BlockDim(_) | Input::GridDim(_));
        let roomy_width = self.width(narrow) + u32::from(is_dimension);
        let held = self.resize(narrow, roomy_width);
        let value = self.binary_constant(BinaryOp::Add, held, is_dimension.into());
        let value = self.resize(value, input.width());
        self.canonical(value)
    }

    pub fn application(&self, term: Term) -> Option<Application> {
        let (number, argument) = match self.node(term) {
            Node::Var(number) => (number, None),
            Node::Apply(number, argument) => (number, Some(argument)),
            _ => return None,
        };
        Some(Application { number, argument })
    }

    pub fn unknown(&self, number: usize) -> &Unknown {
        &self.unknowns[number]
    }

    pub fn unknown_of(&self, term: Term) -> Option<&Unknown> {
        Some(self.unknown(self.application(term)?.number))
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &Unknown> {
        self.unknowns.iter()
    }

    /// How many unknowns there are. Later ones get this number or a higher one.
    pub fn unknown_count(&self) -> usize {
        self.unknowns.len()
    }

    pub fn number_of(&self, unknown: &Unknown) -> Option<usize> {
        self.unknowns.iter().position(|known| known == unknown)
    }

    /// True if lanes may disagree about the term.
    pub fn varies(&mut self, term: Term) -> bool {
        for next in missing(&self.terms, self.varying.len(), term) {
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

    pub fn age(&mut self, term: Term) -> Age {
        for next in missing(&self.terms, self.ages.len(), term) {
            let events = match self.unknown_of(next) {
                Some(
                    &(Unknown::Left(Epoch(event), _)
                    | Unknown::Carried { in_loop: event, .. }
                    | Unknown::Rounds(event)),
                ) => event + 1,
                _ => 0,
            };
            let mut age = Age {
                least: events,
                most: events,
            };
            let node = self.terms.node(next);
            let of = |operand: Term| self.ages[operand.index()];
            node.for_each_operand(|operand| {
                age.least = age.least.max(of(operand).least);
                age.most = age.most.max(of(operand).most);
            });
            if let Node::Select(_, a, b) = node {
                age.least = of(a).least.min(of(b).least);
            }
            self.ages.push(age);
        }
        self.ages[term.index()]
    }

    /// True if some root depends on what another lane has.
    pub fn crosses_lanes(&self, roots: impl IntoIterator<Item = Term>) -> bool {
        let cone = self.cone(roots);
        cone.iter().any(|&term| self.is_crossing(term))
    }

    pub fn is_crossing(&self, term: Term) -> bool {
        matches!(self.node(term), Node::Gather(..) | Node::Ballot(_))
    }

    /// The mask of the lanes in which `test` holds.
    pub fn ballot(&mut self, test: Term) -> Term {
        if self.varies(test) {
            self.add(Node::Ballot(test), MASK_BITS)
        } else {
            self.resize_signed(test, MASK_BITS)
        }
    }

    /// `value` as the lane `from` has it.
    pub fn gather(&mut self, value: Term, from: Term) -> Term {
        let from = self.resize(from, LANE_BITS);
        let width = self.width(value);
        if self.varies(value) && from != self.lane {
            self.add(Node::Gather(value, from), width)
        } else {
            value
        }
    }

    pub fn all_lanes(&mut self) -> Term {
        self.constant(u32::MAX.into(), MASK_BITS)
    }

    /// The bit of a mask that is this lane's.
    pub fn lane_bit(&mut self, lanes: Term, lane: Term) -> Term {
        if self.is_constant(lanes, u32::MAX) {
            return self.boolean(true);
        }
        let lane = self.resize(lane, LANE_BITS);
        if let Node::Ballot(test) = self.node(lanes)
            && lane == self.lane
        {
            return test;
        }
        let shifted = self.binary(BinaryOp::ShiftRight, lanes, lane);
        self.slice(shifted, 0, 1)
    }

    /// True if the term is this very constant.
    pub fn is_constant(&self, term: Term, value: impl Into<u128>) -> bool {
        self.as_constant(term) == Some(value.into())
    }

    pub fn is_nan(&mut self, format: FloatFormat, value: Term) -> Term {
        let nearest = self.constant(0, 2);
        let is_number = self.add(Node::Float(FloatOp::Equal, format, [value; 3], nearest), 1);
        self.not(is_number)
    }

    /// `other` where both are NaNs, and elsewhere `value`.
    pub fn or_other_nan(&mut self, format: FloatFormat, value: Term, other: Term) -> Term {
        let value_is_nan = self.is_nan(format, value);
        let other_is_nan = self.is_nan(format, other);
        let both = self.and(value_is_nan, other_is_nan);
        self.select(both, other, value)
    }

    pub fn differ(&mut self, a: Term, b: Term) -> Term {
        let same = self.equal(a, b);
        self.not(same)
    }

    /// The operand of a negation.
    pub fn negated(&self, term: Term) -> Option<Term> {
        match self.node(term) {
            Node::Unary(UnaryOp::Not, inner) => Some(inner),
            _ => None,
        }
    }

    fn number(&mut self, unknown: Unknown, argument_width: u32, width: u32) -> usize {
        let signature = Signature {
            unknown,
            argument_width,
            width,
        };
        *self.numbers.entry(signature).or_insert_with_key(|new| {
            self.unknowns.push(new.unknown.clone());
            self.unknowns.len() - 1
        })
    }
}
