//! Finds the leader's term that a value of the follower is proved to equal on a path.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{BinaryOp, Looseness, Node, Space, Term, mask, sign_extend};

use super::index::{Index, Piece, Pieces};
use crate::execute::run::Run;
use crate::oracle::{Oracle, is_high_product, tests_arithmetic};
use crate::terms::extremum;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::world::World;

/// A value is given to the solver with at most this many of the leader's.
pub const MAX_CANDIDATES: usize = 3;
/// The same, for their normal forms.
const MAX_PLAIN_TRIES: usize = 64;
/// An address may be this many bytes from the leader's for the same access.
const MAX_OFFSET: i128 = 15;

/// What is kept from one value to the next.
pub struct Memo {
    index: Index,
    /// The terms of the leader's cut points.
    known: FxHashSet<Term>,
    /// The last of the leader's cut points that was matched. The next is likely to be near it.
    position: usize,
    /// How many of the leader's events there are up to the latest that has been paired.
    pub events_passed: usize,
    answers: FxHashMap<(Path, Term), Term>,
    /// The leader's terms that the follower has had.
    shared: FxHashSet<Term>,
    /// For each term, as far as they have been asked about, true if it has a choice to be made.
    pub(super) has_choice: Vec<bool>,
    /// The choice that was made for each term, on the path on which it holds.
    pub(super) choices: FxHashMap<Term, Vec<(Path, Term)>>,
    pub assumptions: BTreeSet<String>,
}

pub struct Matcher<'a> {
    pub world: &'a mut World,
    pub oracle: &'a mut Oracle,
    pub leader: &'a Run,
    pub memo: &'a mut Memo,
}

impl Memo {
    pub fn new(leader: &Run) -> Memo {
        Memo {
            index: Index::default(),
            known: leader.cut_points.iter().map(|point| point.term).collect(),
            position: 0,
            events_passed: 0,
            answers: FxHashMap::default(),
            shared: FxHashSet::default(),
            has_choice: Vec::new(),
            choices: FxHashMap::default(),
            assumptions: BTreeSet::new(),
        }
    }
}

impl Matcher<'_> {
    /// The value with its open choices made, and in the leader's terms if it has it.
    pub fn find(&mut self, path: &Path, value: Term) -> Term {
        if self.is_settled(value) {
            self.memo.shared.insert(value);
            return value;
        }
        let key = (path.clone(), value);
        if let Some(&answer) = self.memo.answers.get(&key) {
            return answer;
        }
        let chosen = self.make_choices(path, value);
        let found = match self.fill_open_bits(path, chosen) {
            Some(filled) => filled,
            None => self.equal(path, chosen).unwrap_or(chosen),
        };
        self.memo.shared.insert(found);
        self.memo.answers.insert(key, found);
        self.memo.answers.insert((path.clone(), found), found);
        found
    }

    /// Seals the leader's extremum that an operand of float arithmetic is, or is the negation of.
    /// Its chain has ended there.
    pub fn seal_extremum(&mut self, operand: Term) {
        let value = match self.world.node(operand) {
            Node::Binary(BinaryOp::Xor, value, _) => value,
            _ => operand,
        };
        if extremum::is_folded(self.world, value) && self.is_settled(value) {
            self.world.sealed.insert(value);
        }
    }

    /// True if the leader has an approximate instruction.
    pub fn leader_approximates(&self) -> bool {
        let mut results = self.leader.inexact.iter();
        results.any(|one| matches!(one.looseness, Looseness::Approximate(_)))
    }

    /// True if it never loads less than a word there.
    pub fn leader_loads_words_in(&self, space: Space) -> bool {
        let accesses = self.leader.accesses.iter();
        let mut loads = accesses.filter(|access| access.space == space && !access.is_store);
        loads.all(|access| access.bytes >= 4)
    }

    pub fn is_shared(&self, value: Term) -> bool {
        self.memo.shared.contains(&value)
    }

    pub fn is_settled(&self, value: Term) -> bool {
        self.world.as_constant(value).is_some() || self.memo.known.contains(&value)
    }

    /// A term of the leader's that is proved equal to the value, which has no choices left.
    pub fn equal(&mut self, path: &Path, value: Term) -> Option<Term> {
        let width = self.world.width(value);
        if self.is_settled(value) {
            return Some(value);
        }
        if width == 1 {
            return self.equal_condition(path, value);
        }
        if let Some(whole) = self.equal_piece(path, value) {
            return Some(whole);
        }
        // Machine code extends a narrow factor only as far as a word.
        if let Node::SignExtend(narrow) = self.world.node(value)
            && width > 32
            && self.world.width(narrow) < 32
        {
            let word = rewrite::slice(self.world, value, 0, 32);
            let word = self.equal(path, word)?;
            return Some(self.world.resize_signed(word, width));
        }
        if width <= 32 || !width.is_multiple_of(32) {
            return None;
        }
        let whole = self.in_words(path, value)?;
        let usual = self.world.canonical(whole);
        if is_high_product(self.world, usual) && !self.is_settled(usual) {
            // What is worked out from it then has nothing in it that is hard for the solver.
            self.world.prefer(whole);
            return Some(whole);
        }
        Some(usual)
    }

    /// A wide value as the leader's words, since machine code holds it in those.
    pub(super) fn in_words(&mut self, path: &Path, value: Term) -> Option<Term> {
        let mut words = None;
        for low_bit in (0..self.world.width(value)).step_by(32) {
            let word = rewrite::slice(self.world, value, low_bit, 32);
            let word = self.equal(path, word)?;
            words = Some(words.map_or(word, |lower| self.world.concat(word, lower)));
        }
        words
    }

    /// An address in the terms of an access of the leader's that is at or next to it.
    pub fn address(&mut self, path: &Path, space: Space, address: Term) -> Term {
        let address = self.make_choices(path, address);
        let width = self.world.width(address);
        let Some(&witness) = self.oracle.witnesses_on(self.world, path).first() else {
            return address;
        };
        let wanted = self.oracle.value(self.world, witness, address);
        let mut candidates = Vec::new();
        for access in self.leader.accesses.iter().filter(|one| one.space == space) {
            let witness = self.oracle.witness(witness);
            if !witness.is_on(self.world, &access.path) {
                continue;
            }
            let theirs = witness.value(self.world, access.location);
            let offset = sign_extend(wanted.wrapping_sub(theirs) & mask(width), width);
            if offset.abs() > MAX_OFFSET {
                continue;
            }
            let is_inside = (0..access.bytes.into()).contains(&offset);
            if is_inside && self.world.distance(access.location, address).is_some() {
                return address;
            }
            if !self.is_yet_to_come(access.location) {
                // An earlier loop may have gone over the same addresses.
                let is_older = self.world.age(access.location).most < self.world.age(address).most;
                candidates.push((!is_inside, offset.abs(), is_older, access.location, offset));
            }
        }
        candidates.sort_unstable();
        candidates.dedup();

        let mut tries = 0;
        for (.., location, offset) in candidates {
            let candidate = rewrite::plus(self.world, location, offset as u128);
            if tries < MAX_CANDIDATES
                && self.oracle.seem_equal(self.world, path, address, candidate)
            {
                tries += 1;
                if self
                    .oracle
                    .proves_equal(self.world, path, address, candidate)
                {
                    return candidate;
                }
            }
        }
        address
    }

    /// The address of a part of a word, with its two lowest bits as a constant if they are one.
    pub fn within_word(&mut self, path: &Path, address: Term) -> Term {
        let low_bits = rewrite::slice(self.world, address, 0, 2);
        let witnesses = self.oracle.witnesses_on(self.world, path);
        let Some(&witness) = witnesses
            .first()
            .filter(|_| self.world.as_constant(low_bits).is_none())
        else {
            return address;
        };
        let place = self.oracle.value(self.world, witness, low_bits);
        let is_there = self.world.equals(low_bits, place);
        if self.oracle.decides(self.world, path, is_there) != Some(true) {
            return address;
        }
        let word = rewrite::plus(self.world, address, place.wrapping_neg());
        let upper = rewrite::slice(self.world, word, 2, self.world.width(address) - 2);
        let place = self.world.constant(place, 2);
        self.world.concat(upper, place)
    }

    /// The leader's gather of what the lanes on `source` have in `value`, from the lane `from`.
    pub fn gather(&mut self, path: &Path, source: &Path, value: Term, from: Term) -> Option<Term> {
        let leader = self.leader;
        let mut tries = 0;
        let witnesses = self.oracle.witnesses_on(self.world, source);
        let &witness = witnesses.first()?;
        let wanted = [value, from].map(|term| self.oracle.value(self.world, witness, term));
        for point in &leader.crossings {
            let Node::Gather(their_value, their_from) = self.world.node(point.term) else {
                continue;
            };
            if self.world.width(their_value) != self.world.width(value) {
                continue;
            }
            // An address that is handed over may count from another base.
            if their_from == from
                && let Some(offset) = self.world.distance(their_value, value)
            {
                return Some(rewrite::plus(self.world, point.term, offset));
            }
            let witness = self.oracle.witness(witness);
            if [their_value, their_from].map(|term| witness.value(self.world, term)) != wanted
                || !self.oracle.seem_equal(self.world, path, from, their_from)
                || !self
                    .oracle
                    .seem_equal(self.world, source, value, their_value)
            {
                continue;
            }
            if self.oracle.proves_equal(self.world, path, from, their_from)
                && self
                    .oracle
                    .proves_equal(self.world, source, value, their_value)
            {
                return Some(point.term);
            }
            tries += 1;
            if tries == MAX_CANDIDATES {
                break;
            }
        }
        None
    }

    /// The test of a ballot of the leader's that is equal to this one in every lane.
    pub fn ballot_test(&mut self, test: Term) -> Option<Term> {
        let everywhere = Path::default();
        let crossings = self.leader.crossings.iter();
        let tests = crossings.filter_map(|point| match self.world.node(point.term) {
            Node::Ballot(theirs) => Some(theirs),
            _ => None,
        });
        let tests: BTreeSet<Term> = tests.collect();
        if tests.contains(&test) {
            return Some(test);
        }
        let is_it = |&theirs: &Term| {
            self.oracle
                .proves_equal(self.world, &everywhere, test, theirs)
        };
        tests.into_iter().find(is_it)
    }

    /// One of the leader's paths that a thread is on just when it is on this one.
    pub fn path(&mut self, path: &Path) -> Option<Path> {
        let leader = self.leader;
        if leader.joins.contains(path) {
            return None;
        }
        let everywhere = Path::default();
        let here = path.term(self.world);
        let mut tries = 0;
        for theirs in &leader.joins {
            let there = theirs.term(self.world);
            if tries == MAX_CANDIDATES
                || !self.oracle.seem_equal(self.world, &everywhere, here, there)
            {
                continue;
            }
            tries += 1;
            if self.oracle.is_within(self.world, theirs, path)
                && self.oracle.is_within(self.world, path, theirs)
            {
                return Some(theirs.clone());
            }
        }
        None
    }

    /// The pieces of this width in one witness on the path, and that witness.
    pub(super) fn pieces(&mut self, path: &Path, width: u32) -> Option<(usize, Rc<Pieces>)> {
        let witnesses = self.oracle.witnesses_on(self.world, path);
        let witness = self.memo.index.choose(&witnesses, width)?;
        Some((witness, self.pieces_in(witness, width)))
    }

    pub fn pieces_in(&mut self, witness: usize, width: u32) -> Rc<Pieces> {
        let cut_points = &self.leader.cut_points;
        let index = &mut self.memo.index;
        index.pieces(self.world, self.oracle, cut_points, witness, width)
    }

    /// True if the leader's term comes of an event that the follower has not got to, so that it can
    /// equal a value of the follower's only by chance.
    pub(super) fn is_yet_to_come(&mut self, term: Term) -> bool {
        self.world.age(term).least > self.memo.events_passed
    }

    /// The leader's value that the piece is part of.
    fn whole_of(&self, piece: Piece) -> Term {
        self.leader.cut_points[piece.position].term
    }

    pub(super) fn term_of(&mut self, piece: Piece, width: u32) -> Term {
        let whole = self.whole_of(piece);
        rewrite::slice(self.world, whole, piece.low_bit, width)
    }

    /// The first of the pieces for which `wanted` gives a pair that is proved equal.
    pub(super) fn first_proved(
        &mut self,
        path: &Path,
        pieces: impl IntoIterator<Item = Piece>,
        width: u32,
        mut wanted: impl FnMut(&mut World, Term) -> [Term; 2],
    ) -> Option<Term> {
        let mut seen = FxHashSet::default();
        let mut tries = 0;
        for piece in pieces {
            let candidate = self.term_of(piece, width);
            if self.is_yet_to_come(self.whole_of(piece)) || !seen.insert(candidate) {
                continue;
            }
            let [a, b] = wanted(self.world, candidate);
            if !self.oracle.seem_equal(self.world, path, a, b)
                || !self.oracle.are_related(self.world, a, b)
            {
                continue;
            }
            // A witness that passes the leader's value by is the likeliest to rule it out.
            let theirs = &self.leader.cut_points[piece.position].path;
            if !self.oracle.is_within(self.world, path, theirs)
                && !self.oracle.seem_equal(self.world, path, a, b)
            {
                continue;
            }
            if self.oracle.proves_equal(self.world, path, a, b) {
                self.memo.position = piece.position;
                return Some(candidate);
            }
            // A failure that has left a witness behind counts for less, since it rules out others.
            let has_witness = !self.oracle.seem_equal(self.world, path, a, b);
            tries += if has_witness { 1 } else { 2 };
            if tries >= 2 * MAX_CANDIDATES {
                break;
            }
        }
        None
    }

    fn equal_piece(&mut self, path: &Path, value: Term) -> Option<Term> {
        let width = self.world.width(value);
        let (witness, pieces) = self.pieces(path, width)?;
        let wanted = self.oracle.value(self.world, witness, value);
        let mut pieces = pieces.with_value(wanted).to_vec();
        pieces.retain(|&piece| !self.is_yet_to_come(self.whole_of(piece)));
        self.sort_by_nearness(&mut pieces, value);

        // One that needs no solver is not kept waiting by others that are equal by chance.
        let mut tried = FxHashSet::default();
        for &piece in &pieces {
            let candidate = self.term_of(piece, width);
            if tried.len() == MAX_PLAIN_TRIES {
                break;
            }
            if !self.oracle.seem_equal(self.world, path, value, candidate)
                || !tried.insert(candidate)
            {
                continue;
            }
            if self
                .oracle
                .are_plainly_equal(self.world, path, value, candidate)
            {
                self.memo.position = piece.position;
                return Some(candidate);
            }
        }
        self.first_proved(path, pieces, width, |_, theirs| [value, theirs])
    }

    fn equal_condition(&mut self, path: &Path, condition: Term) -> Option<Term> {
        let opposite = self.world.not(condition);
        if self.is_settled(opposite) {
            return Some(condition);
        }
        if let Some(holds) = self.oracle.decides(self.world, path, condition) {
            return Some(self.world.boolean(holds));
        }
        let (witness, pieces) = self.pieces(path, 1)?;
        let seen = self.oracle.value(self.world, witness, condition);
        let is_of_arithmetic = tests_arithmetic(self.world, condition);
        for (wanted, value) in [(condition, seen), (opposite, seen ^ 1)] {
            let mut pieces = pieces.with_value(value).to_vec();
            pieces.retain(|&piece| {
                tests_arithmetic(self.world, self.whole_of(piece)) == is_of_arithmetic
            });
            self.sort_by_nearness(&mut pieces, condition);
            if let Some(theirs) = self.first_proved(path, pieces, 1, |_, theirs| [wanted, theirs]) {
                let is_opposite = wanted == opposite;
                return Some(if is_opposite {
                    self.world.not(theirs)
                } else {
                    theirs
                });
            }
        }
        None
    }

    /// An earlier loop may have had the same value, so those of the value's own loop go first.
    fn sort_by_nearness(&mut self, pieces: &mut [Piece], value: Term) {
        let own = self.world.age(value).most;
        pieces.sort_by_cached_key(|&piece| {
            let term = self.whole_of(piece);
            let is_older = self.world.age(term).most < own;
            (is_older, piece.position.abs_diff(self.memo.position))
        });
    }
}
