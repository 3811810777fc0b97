//! Makes the two programs share terms. Landmarks that agree in every sample are proved equal, earliest first,
//! and one then stands for both, so that later proofs can treat it as a variable.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{FloatFormat, Looseness, Node, Term};

use super::attack::Prover;
use super::claims::{Claim, Problem};
use super::rewrite;
use super::sample::{Kind, Sampler};
use super::table::Table;
use super::world::Unknown;

const TIME_FOR_ONE: Duration = Duration::from_millis(600);
/// Once attempts that came to nothing have taken this long, only rewrites are left.
const MOST_WASTED: Duration = Duration::from_secs(3);
const CANDIDATES: usize = 3;
/// Values that the table may hold.
const TABLE_SIZE: usize = 8 << 20;
const IDENTITIES: &str = "IEEE identities, which are tested and not proved: operands commute, signs move, and 1, 2 and -0 simplify";
const BOUNDS_ARE_MET: &str = "an approximate instruction is as close as the PTX that it stands for has to be";

struct Sweep<'a> {
    prover: &'a mut Prover,
    problem: &'a Problem,
    table: Table<'a>,
    is_landmark: FxHashSet<Term>,
    moved: FxHashMap<Term, Term>,
    settled: FxHashMap<Term, Term>,
    classes: FxHashMap<(u32, u64), Vec<Term>>,
    /// For each format that has been asked for, the second program's last term with each signature.
    floats: FxHashMap<FloatFormat, FxHashMap<u64, Term>>,
    assumptions: Vec<&'static str>,
    wasted: Duration,
    deadline: Instant,
}

/// The claims, the context and `is_followed` in shared terms, with all of the source's choices made; and what that assumes.
pub fn sweep(
    prover: &mut Prover,
    problem: &Problem,
    sampler: &Sampler,
    limit: Duration,
) -> (Vec<Claim>, [Term; 2], Vec<&'static str>) {
    let cone = FxHashSet::from_iter(prover.world.cone(problem.roots()));
    let slots = (TABLE_SIZE / cone.len() / if sampler.crosses_lanes { 4 } else { 1 }).clamp(24, 192);
    let mut sweep = Sweep {
        prover,
        problem,
        table: Table::drawn(sampler, Kind::Wild { is_noisy: true }, 0, slots),
        is_landmark: problem.landmarks.iter().flatten().copied().collect(),
        moved: FxHashMap::default(),
        settled: FxHashMap::default(),
        classes: FxHashMap::default(),
        floats: FxHashMap::default(),
        assumptions: Vec::new(),
        wasted: Duration::ZERO,
        deadline: Instant::now() + limit,
    };
    for &term in problem.landmarks.iter().flatten().filter(|term| cone.contains(term)) {
        sweep.rebuilt(term);
    }
    let claims = Vec::from_iter(problem.claims.iter().map(|claim| {
        let [when, left, right, open] = claim.roots().map(|term| sweep.rebuilt(term));
        Claim { subject: claim.subject.clone(), when, left, right, open }
    }));
    (claims, [problem.context, problem.is_followed].map(|term| sweep.rebuilt(term)), sweep.assumptions)
}

impl Sweep<'_> {
    fn rebuilt(&mut self, term: Term) -> Term {
        if let Some(&new) = self.moved.get(&term) {
            return new;
        }
        let (node, width) = (self.prover.world.node(term), self.prover.world.width(term));
        let mut new = match node {
            Node::Select(test, fused, plain)
                if let Some(Unknown::Fused(_)) = self.prover.world.unknown_of(test) =>
            {
                self.fused_or_not(fused, plain)
            }
            Node::Loose(looseness, inner) => self.chosen(looseness, inner),
            _ => match node.map(|operand| self.rebuilt(operand)) {
                Node::Float(op, format, operands, rounding) => {
                    let new = rewrite::float(&mut self.prover.world, op, format, operands, rounding);
                    let is_same = matches!(self.prover.world.node(new), Node::Float(own, _, kept, _) if own == op && kept[..op.arity()] == operands[..op.arity()]);
                    self.assumptions.extend((!is_same && !op.is_comparison()).then_some(IDENTITIES));
                    new
                }
                node => rewrite::integer(&mut self.prover.world, node, width),
            },
        };
        if self.is_landmark.contains(&term) {
            new = self.merged(new);
        }
        self.moved.insert(term, new);
        new
    }

    fn merged(&mut self, term: Term) -> Term {
        let world = &mut self.prover.world;
        if let Some(known) = self.settled.get(&term).copied().or(world.as_constant(term).map(|_| term)) {
            return known;
        }
        let (values, signature, width) =
            (self.table.values(world, term), self.table.signature(world, term), world.width(term));
        let constant =
            values.iter().all(|&value| value == values[0]).then(|| world.constant(values[0], width));
        let class = self.classes.get(&signature).cloned().unwrap_or_default();
        let mut candidates = constant.into_iter().chain(class.into_iter().rev()).take(CANDIDATES);
        let equal = candidates.find(|&other| self.proves_equal(other, term));
        self.settled.insert(term, equal.unwrap_or(term));
        equal.unwrap_or_else(|| {
            self.prover.landmarks.insert(term);
            self.classes.entry(signature).or_default().push(term);
            // Machine code holds a value in whole registers.
            let world = &mut self.prover.world;
            let words = match width {
                2..=31 => vec![world.resize(term, 32), world.resize_signed(term, 32)],
                33.. => (0..width / 32).map(|nth| world.slice(term, 32 * nth, 32)).collect(),
                _ => Vec::new(),
            };
            for word in words {
                if self.prover.world.as_constant(word).is_none() && !self.settled.contains_key(&word) {
                    self.settled.insert(word, word);
                    self.classes
                        .entry(self.table.signature(&self.prover.world, word))
                        .or_default()
                        .push(word);
                }
            }
            term
        })
    }

    fn proves_equal(&mut self, a: Term, b: Term) -> bool {
        let start = Instant::now();
        let is_equal = a == b
            || self.wasted < MOST_WASTED
                && start < self.deadline
                && self.prover.proves_equal(a, b, TIME_FOR_ONE);
        self.wasted += if is_equal { Duration::ZERO } else { start.elapsed() };
        is_equal
    }

    /// The second program's term that seems to be this float, but for which NaN it is.
    fn twin(&mut self, format: FloatFormat, term: Term) -> Option<Term> {
        let (world, table) = (&self.prover.world, &mut self.table);
        let terms = self.floats.entry(format).or_insert_with(|| {
            let all = world.cone(self.problem.landmarks[1].iter().copied()).into_iter();
            let floats = all.filter(|&other| world.width(other) == format.width());
            floats.map(|other| (table.float_signature(world, format, other), other)).collect()
        });
        terms.get(&table.float_signature(world, format, term)).copied()
    }

    fn fused_or_not(&mut self, fused: Term, plain: Term) -> Term {
        let Node::Float(_, format, ..) = self.prover.world.node(fused) else { return self.rebuilt(plain) };
        let fused = self.rebuilt(fused);
        if self.twin(format, fused).is_some() { fused } else { self.rebuilt(plain) }
    }

    /// One of the values that the source allows: if it can be found, the one that the machine code has.
    fn chosen(&mut self, looseness: Looseness, inner: Term) -> Term {
        let usual = self.rebuilt(inner);
        match looseness {
            Looseness::Fusable => usual,
            Looseness::AnyNan(format) => {
                let Some(twin) =
                    self.twin(format, usual).map(|twin| self.rebuilt(twin)).filter(|&twin| twin != usual)
                else {
                    return usual;
                };
                let world = &mut self.prover.world;
                let nans = [usual, twin].map(|term| world.is_nan(format, term));
                let both = world.all(nans);
                let choice = world.select(both, twin, usual);
                let seems_to_matter =
                    self.table.signature(world, choice) != self.table.signature(world, usual);
                if self.proves_equal(twin, choice) {
                    twin
                } else if seems_to_matter {
                    choice
                } else {
                    usual
                }
            }
            _ if self.prover.world.as_constant(usual).is_some() => usual,
            Looseness::Unspecified | Looseness::Approximate(_) => {
                let signature = self.table.signature(&self.prover.world, usual);
                for &(kind, given, actual) in &self.problem.inexact {
                    if self.table.signature(&self.prover.world, given) != signature {
                        continue;
                    }
                    let (given, is_free) = (self.rebuilt(given), looseness == Looseness::Unspecified);
                    if is_free || matches!(kind, Looseness::Approximate(_)) && self.proves_equal(usual, given)
                    {
                        self.assumptions.extend((!is_free).then_some(BOUNDS_ARE_MET));
                        return self.rebuilt(actual);
                    }
                }
                usual
            }
        }
    }
}
