//! Makes the choices that the source leaves to the compiler, as the machine code seems to have made
//! them: which sums are fused, which NaN comes of an operation, and what is approximate or open.
//!
//! Any choice is sound, so long as the source allows it. A poor one only makes a proof fail.

use sassure_lang::ir::{BinaryOp, FloatFormat, Looseness, Node, Term};

use super::index::Piece;
use super::matcher::Matcher;
use crate::oracle::is_made_from;
use crate::terms::newest::missing;
use crate::terms::path::Path;
use crate::terms::rewrite;
use crate::terms::values::is_nan;
use crate::terms::world::{Unknown, World};

const BOUNDS_ARE_MET: &str =
    "an approximate instruction is as close as the PTX that it stands for has to be";

impl Matcher<'_> {
    /// The value with a choice made for each of its loose parts. What is left open, and that the
    /// leader has nothing for, stays open.
    pub fn make_choices(&mut self, path: &Path, value: Term) -> Term {
        if !self.has_choice(value) {
            return value;
        }
        let earlier = self.memo.choices.get(&value).into_iter().flatten();
        if let Some((_, choice)) = earlier.rev().find(|(on, _)| path.is_within(self.world, on)) {
            return *choice;
        }

        let width = self.world.width(value);
        let choice = match self.world.node(value) {
            Node::Select(test, fused, plain)
                if let Some(Unknown::Fused(_)) = self.world.unknown_of(test) =>
            {
                self.choose_fusion(path, fused, plain)
            }
            Node::Loose(looseness, inner) => {
                let nominal = self.rebuilt(path, inner);
                match looseness {
                    Looseness::AnyNan(format) if self.is_operation(inner) => {
                        self.result_twin(path, format, nominal).unwrap_or(nominal)
                    }
                    _ => self.choose(path, looseness, nominal),
                }
            }
            node => {
                let node = node.map(|operand| self.make_choices(path, operand));
                rewrite::any(self.world, node, width)
            }
        };
        let choices = self.memo.choices.entry(value).or_default();
        choices.push((path.clone(), choice));
        choice
    }

    /// One of the values that the source allows for the result that the spec gives as `nominal`.
    fn choose(&mut self, path: &Path, looseness: Looseness, nominal: Term) -> Term {
        match looseness {
            Looseness::Fusable => nominal,
            Looseness::AnyNan(format) => self.choice_twin(path, format, nominal).unwrap_or(nominal),
            Looseness::Approximate(_) => self.inexact(path, looseness, nominal).unwrap_or(nominal),
            Looseness::LeftOpen => {
                let width = self.world.width(nominal);
                self.world.add(Node::Loose(looseness, nominal), width)
            }
            Looseness::Unspecified | Looseness::Supplied(_) => {
                unreachable!("the compiler does not choose these")
            }
        }
    }

    /// The leader's value that is this result of an operation, but for which NaN it is. That is
    /// mostly the one that the spec gives, or else the hardware's own.
    pub(super) fn result_twin(
        &mut self,
        path: &Path,
        format: FloatFormat,
        nominal: Term,
    ) -> Option<Term> {
        let Some(same) = self.equal(path, nominal) else {
            return self.last_twin(path, format, nominal);
        };
        let leader = self.leader;
        let results = leader.inexact.iter();
        let mut results = results.filter(|one| one.looseness == Looseness::AnyNan(format));
        let own = results.find(|one| {
            self.oracle
                .proves_equal(self.world, path, one.nominal, same)
                && self.oracle.is_within(self.world, path, &one.path)
        });
        Some(own.map_or(same, |own| own.actual))
    }

    /// The same for a maximum or the like. If the leader has the very value, only a step that it
    /// takes from there can still change the NaN.
    fn choice_twin(&mut self, path: &Path, format: FloatFormat, nominal: Term) -> Option<Term> {
        let Some(same) = self.equal(path, nominal) else {
            return self.last_twin(path, format, nominal);
        };
        let mut pieces = self.like_float(path, format, same).unwrap_or_default();
        pieces.retain(|&piece| {
            let theirs = self.term_of(piece, format.width());
            theirs != same && is_made_from(self.world, theirs, same)
        });
        Some(self.last_of(path, format, same, pieces).unwrap_or(same))
    }

    /// The same for any float. The compiler may have made its NaN in several steps, so the last
    /// counts.
    pub(super) fn last_twin(
        &mut self,
        path: &Path,
        format: FloatFormat,
        nominal: Term,
    ) -> Option<Term> {
        let pieces = self.like_float(path, format, nominal)?;
        self.last_of(path, format, nominal, pieces)
    }

    fn last_of(
        &mut self,
        path: &Path,
        format: FloatFormat,
        nominal: Term,
        pieces: Vec<Piece>,
    ) -> Option<Term> {
        let pair =
            |world: &mut World, theirs| [theirs, world.or_other_nan(format, nominal, theirs)];
        self.first_proved(path, pieces.into_iter().rev(), format.width(), pair)
    }

    /// The leader's first value that is this float, bit for bit.
    pub(super) fn first_equal(
        &mut self,
        path: &Path,
        format: FloatFormat,
        value: Term,
    ) -> Option<Term> {
        let pieces = self.like_float(path, format, value)?;
        self.first_proved(path, pieces, format.width(), |_, theirs| [value, theirs])
    }

    /// The leader's pieces that have the float's value in a witness where that is a number.
    fn like_float(&mut self, path: &Path, format: FloatFormat, float: Term) -> Option<Vec<Piece>> {
        let witnesses = self.oracle.witnesses_on(self.world, path);
        let is_number =
            |&witness: &usize| !is_nan(format, self.oracle.value(self.world, witness, float));
        let witness = witnesses.into_iter().find(is_number)?;
        let value = self.oracle.value(self.world, witness, float);
        Some(
            self.pieces_in(witness, format.width())
                .with_value(value)
                .to_vec(),
        )
    }

    /// The leader's inexact result of this kind for the very same value. Where the leader has
    /// several on different paths, it is the one that it computes.
    pub(super) fn inexact(&mut self, path: &Path, kind: Looseness, nominal: Term) -> Option<Term> {
        let mut found: Vec<(Term, Term)> = Vec::new();
        for number in self.likely_results(path, kind, nominal) {
            let inexact = &self.leader.inexact[number];
            if !self
                .oracle
                .proves_equal(self.world, path, nominal, inexact.nominal)
            {
                continue;
            }
            self.memo.assumptions.insert(BOUNDS_ARE_MET.to_owned());
            if self.oracle.is_within(self.world, path, &inexact.path) {
                return Some(inexact.actual);
            }
            found.push((inexact.path.given(self.world, path), inexact.actual));
            let computes_one = self.world.any(found.iter().map(|&(when, _)| when));
            if self
                .oracle
                .narrowed(self.world, path, computes_one, false)
                .is_none()
            {
                break;
            }
        }
        let (_, mut choice) = found.pop()?;
        for (when, actual) in found {
            choice = self.world.select(when, actual, choice);
        }
        Some(choice)
    }

    /// The numbers of the leader's inexact results of this kind that seem to be for this value. Many
    /// do so by chance, so those that plainly are go first.
    fn likely_results(&mut self, path: &Path, kind: Looseness, nominal: Term) -> Vec<usize> {
        let mut plain = Vec::new();
        let mut others = Vec::new();
        for (number, inexact) in self.leader.inexact.iter().enumerate() {
            let is_of_the_kind = match (inexact.looseness, kind) {
                (Looseness::Approximate(_), Looseness::Approximate(_)) => true,
                (theirs, _) => theirs == kind,
            };
            if !is_of_the_kind
                || self.world.width(inexact.nominal) != self.world.width(nominal)
                || self.is_yet_to_come(inexact.nominal)
                || !self
                    .oracle
                    .seem_equal(self.world, path, nominal, inexact.nominal)
            {
                continue;
            }
            if self
                .oracle
                .coincide(self.world, path, nominal, inexact.nominal)
            {
                plain.push(number);
            } else {
                others.push(number);
            }
        }
        [plain, others].concat()
    }

    /// The leader's last value that is this one wherever it is not open. `None` also if it is never
    /// open, or always.
    pub(super) fn fill_open_bits(&mut self, path: &Path, value: Term) -> Option<Term> {
        if !self.has_choice(value) {
            return None;
        }
        // Only a choice between an open result and a defined one is looked into.
        let Node::Select(test, a, b) = self.world.node(value) else {
            return None;
        };
        let is_open = |arm| matches!(self.world.node(arm), Node::Loose(Looseness::LeftOpen, _));
        let (is_defined, defined) = match (is_open(a), is_open(b)) {
            (true, false) => (false, b),
            (false, true) => (true, a),
            _ => return None,
        };
        let closed = self.oracle.narrowed(self.world, path, test, is_defined)?;
        let defined = closed.simplify(self.world, defined);
        if self.oracle.decides(self.world, path, test).is_some() {
            return Some(self.find(path, defined));
        }
        let width = self.world.width(value);
        if let Some(whole) = self.last_equal(&closed, defined) {
            return Some(whole);
        }
        if width != 64 {
            return None;
        }
        let [low, high] = [0, 32].map(|low_bit| {
            let word = rewrite::slice(self.world, defined, low_bit, 32);
            self.last_equal(&closed, word)
        });
        Some(rewrite::binary(self.world, BinaryOp::Concat, high?, low?))
    }

    fn last_equal(&mut self, path: &Path, value: Term) -> Option<Term> {
        let width = self.world.width(value);
        let (witness, pieces) = self.pieces(path, width)?;
        let wanted = self.oracle.value(self.world, witness, value);
        let latest_first = pieces.with_value(wanted).iter().rev().copied();
        // The leader's own choice between this value and an open one needs no solver.
        for piece in latest_first.clone() {
            let theirs = self.term_of(piece, width);
            if theirs != value && path.simplify(self.world, theirs) == value {
                return Some(theirs);
            }
        }
        self.first_proved(path, latest_first, width, |_, theirs| [value, theirs])
    }

    /// The fused sum if the leader has it, and otherwise the plain one.
    fn choose_fusion(&mut self, path: &Path, fused: Term, plain: Term) -> Term {
        if let Node::Float(_, format, ..) = self.world.node(fused) {
            let fused = self.rebuilt(path, fused);
            if self.result_twin(path, format, fused).is_some() {
                return fused;
            }
        }
        self.rebuilt(path, plain)
    }

    /// The term with its choices made. A float operation of the source also gets its normal form.
    fn rebuilt(&mut self, path: &Path, term: Term) -> Term {
        let node = self.world.node(term);
        if !matches!(node, Node::Float(..)) {
            return self.make_choices(path, term);
        }
        let width = self.world.width(term);
        let node = node.map(|operand| self.find(path, operand));
        rewrite::any(self.world, node, width)
    }

    /// True for a float operation of the source, with any choice of fusing it.
    fn is_operation(&self, term: Term) -> bool {
        match self.world.node(term) {
            Node::Select(test, ..) => {
                matches!(self.world.unknown_of(test), Some(Unknown::Fused(_)))
            }
            node => matches!(node, Node::Float(..)),
        }
    }

    fn has_choice(&mut self, term: Term) -> bool {
        let known = &mut self.memo.has_choice;
        for next in missing(self.world, known.len(), term) {
            let node = self.world.node(next);
            let mut has_choice = matches!(node, Node::Loose(..))
                || matches!(self.world.unknown_of(next), Some(Unknown::Fused(_)));
            // What other lanes have was settled before it was handed over.
            if !self.world.is_crossing(next) {
                node.for_each_operand(|operand| has_choice |= known[operand.index()]);
            }
            known.push(has_choice);
        }
        known[term.index()]
    }
}
