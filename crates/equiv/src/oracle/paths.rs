//! The facts that are assumed so far, and witnesses that meet them on each path.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_checker::{Session, Solver};
use sassure_lang::ir::Term;

use super::window::{Window, is_product};
use super::witness::Witness;
use crate::reason::Unsettled;
use crate::terms::path::Path;
use crate::terms::query::{Answer, Methods, Products, Query};
use crate::terms::world::{Assignment, World};

const DRAWN_WITNESSES: u64 = 24;
/// Past this many, a witness is added only for a path that has none.
const MAX_WITNESSES: usize = 300;
/// How many terms of each condition a query looks into.
const CONDITION_SIZE: usize = 400;
const TIME_PER_QUERY: Duration = Duration::from_millis(1500);

/// How a query sees the products that it looks into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Functions,
    Bits,
    Integers,
}

#[derive(Default)]
pub struct Oracle {
    /// Without one, every path is possible and only equal terms are equal.
    solver: Option<Solver>,
    deadline: Option<Instant>,
    /// How many times as long as usual a query may take.
    pub patience: u32,
    facts: Vec<Term>,
    /// The facts that some value of their subjects meets in any case. They bear only on a query
    /// that has all of those.
    subjects: FxHashMap<Term, Vec<Term>>,
    /// For some words, bits that are proved to be zero on a path.
    pub(super) zeros: FxHashMap<Term, Vec<(Path, u128)>>,
    /// The sums that are assumed not to overflow on a path, with their signed parts.
    pub(super) exact_sums: FxHashMap<Term, (Path, [Term; 2])>,
    /// The ballots that there are facts about.
    pub(super) ballots: Vec<Term>,
    /// One that has broken a fact is gone.
    witnesses: Vec<Option<Witness>>,
    paths: FxHashMap<Path, Known>,
    windows: FxHashMap<Term, Rc<Window>>,
    /// The pairs that have been asked about on each path, with the answer.
    pub(super) pairs: FxHashMap<(Path, Term, Term), bool>,
}

/// What is known of one path.
#[derive(Default)]
struct Known {
    /// How many witnesses have been tried on it.
    tried: usize,
    found: Vec<usize>,
    /// How many facts there were when the solver was last asked for a witness.
    asked_with: Option<usize>,
    is_impossible: bool,
}

/// A goal with all that bears on it.
pub(super) struct Question {
    pub goal: Term,
    /// The terms that the solver looks into.
    pub inside: FxHashSet<Term>,
}

impl Oracle {
    /// `pointers` has the offsets of the parameters that may be pointers.
    pub fn new(session: &Arc<Session>, deadline: Instant, pointers: Rc<[u64]>) -> Oracle {
        let drawn = (0..DRAWN_WITNESSES).map(|seed| Some(Witness::new(seed, pointers.clone())));
        Oracle {
            solver: Some(Solver::new(session)),
            deadline: Some(deadline),
            patience: 1,
            witnesses: drawn.collect(),
            ..Oracle::default()
        }
    }

    pub fn is_active(&self) -> bool {
        self.solver.is_some()
    }

    /// True if the solver is not asked anything, or not any more.
    pub(super) fn is_late(&self) -> bool {
        self.deadline
            .is_none_or(|deadline| Instant::now() >= deadline)
    }

    /// Later answers hold only where the fact does.
    pub fn assume(&mut self, world: &World, fact: Term) {
        self.assume_with_remedy(world, fact, None);
    }

    /// The same, for a fact that is true of these ballots by their nature.
    pub(super) fn assume_of_ballots(&mut self, world: &World, fact: Term, ballots: &[Term]) {
        self.subjects.insert(fact, ballots.to_vec());
        self.assume(world, fact);
    }

    /// The same, for a fact that holds wherever the unknown `remedy` is zero.
    pub fn assume_with_remedy(&mut self, world: &World, fact: Term, remedy: Option<Term>) {
        if !self.is_active() || world.is_constant(fact, true) || self.facts.contains(&fact) {
            return;
        }
        self.facts.push(fact);
        self.subjects
            .extend(remedy.map(|unknown| (fact, vec![unknown])));
        let mut broken = Vec::new();
        for slot in &mut self.witnesses {
            let breaks_it = |witness: &mut Witness| witness.value(world, fact) == 0;
            broken.extend(slot.take_if(breaks_it));
        }
        if broken.is_empty() {
            return;
        }
        self.paths.retain(|_, known| known.is_impossible);

        let model = match remedy {
            Some(unknown) => vec![(unknown, 0)],
            None if broken.len() > self.witnesses.iter().flatten().count() => {
                let inside = self.window(world, fact).inside.clone();
                let question = Question { goal: fact, inside };
                match self.ask(world, &question, Method::Bits, 10) {
                    Answer::Possible(model) => model,
                    Answer::Impossible | Answer::Unknown(_) => return,
                }
            }
            None => return,
        };
        // A mended witness gets a new number, since what is known of the old one no longer holds.
        for witness in broken {
            let mut mended = witness.with_model(world, &model, false);
            if mended.meets(world, &self.facts) {
                self.witnesses.push(Some(mended));
            }
        }
    }

    /// Later queries take the value for a variable, where both sides of them have it.
    pub fn seal(&mut self, world: &mut World, value: Term) {
        world.sealed.insert(value);
        self.windows
            .retain(|_, window| !window.inside.contains(&value));
    }

    /// False only if it is proved that no thread is on the path.
    pub fn is_possible(&mut self, world: &mut World, path: &Path) -> bool {
        !self.witnesses_on(world, path).is_empty() || !self.is_known_impossible(path)
    }

    /// The path on which the condition also has this value, unless that is proved impossible.
    pub fn narrowed(
        &mut self,
        world: &mut World,
        path: &Path,
        condition: Term,
        holds: bool,
    ) -> Option<Path> {
        let narrow = path.with(world, condition, holds)?;
        self.is_possible(world, &narrow).then_some(narrow)
    }

    /// The value that the condition is proved to have on the path.
    pub fn decides(&mut self, world: &mut World, path: &Path, condition: Term) -> Option<bool> {
        if let Some(plain) = path.decides(world, condition) {
            return Some(plain);
        }
        let &first = self.witnesses_on(world, path).first()?;
        let seen = self.value(world, first, condition) != 0;
        let other = self.narrowed(world, path, condition, !seen);
        other.is_none().then_some(seen)
    }

    /// True if it is proved that a thread on the path is on the other too.
    pub fn is_within(&mut self, world: &mut World, path: &Path, other: &Path) -> bool {
        let rest = other.given(world, path);
        self.narrowed(world, path, rest, false).is_none()
    }

    /// The numbers of the witnesses on the path: the exact ones, if there are any. The solver is
    /// asked for one if there is none.
    pub fn witnesses_on(&mut self, world: &mut World, path: &Path) -> Vec<usize> {
        if !self.is_active() {
            return Vec::new();
        }
        let found = self.search(world, path);
        let fact_count = Some(self.facts.len());
        let is_exact = found
            .first()
            .is_some_and(|&first| self.witness(first).is_exact);
        let known = self.paths.get_mut(path).expect("the search has noted it");
        let has_tried = known.asked_with.is_some() && !found.is_empty();
        if is_exact || has_tried || known.is_impossible || known.asked_with == fact_count {
            return found;
        }
        known.asked_with = fact_count;
        if !self.find_witness(world, path, !found.is_empty()) {
            let known = self.paths.entry(path.clone()).or_default();
            known.is_impossible = true;
            known.found.clear();
        }
        self.search(world, path)
    }

    /// False if the two values are plainly about different things.
    pub fn are_related(&mut self, world: &World, a: Term, b: Term) -> bool {
        let [first, second] = [a, b].map(|value| self.window(world, value));
        // What a query does not look into may hide anything.
        let is_plain = |term: &Term| world.application(*term).is_some() || is_product(world, *term);
        let has_it = |term: &Term| second.edge.contains(term) || second.inside.contains(term);
        let mut edges = first.edge.iter().chain(&second.edge);
        first.edge.iter().any(has_it)
            || first.edge.is_empty()
            || !edges.all(is_plain)
            || [&first, &second]
                .iter()
                .all(|window| window.edge.iter().any(|&term| has_arguments(world, term)))
    }

    pub fn witness(&mut self, number: usize) -> &mut Witness {
        let witness = self.witnesses[number].as_mut();
        witness.expect("a witness is used only until the next fact")
    }

    pub fn value(&mut self, world: &World, witness: usize, term: Term) -> u128 {
        self.witness(witness).value(world, term)
    }

    pub(super) fn is_known_impossible(&self, path: &Path) -> bool {
        self.paths
            .get(path)
            .is_some_and(|known| known.is_impossible)
    }

    fn search(&mut self, world: &World, path: &Path) -> Vec<usize> {
        if !self.paths.contains_key(path) {
            self.paths.insert(path.clone(), Known::default());
        }
        let known = self.paths.get_mut(path).expect("it is there now");
        for (number, slot) in self.witnesses.iter_mut().enumerate().skip(known.tried) {
            let is_on_it =
                |witness: &mut Witness| witness.can_stand_for(path) && witness.is_on(world, path);
            if !known.is_impossible && slot.as_mut().is_some_and(is_on_it) {
                known.found.push(number);
            }
        }
        known.tried = self.witnesses.len();

        let is_exact =
            |number: &usize| self.witnesses[*number].as_ref().is_some_and(|w| w.is_exact);
        let exact: Vec<usize> = known.found.iter().copied().filter(is_exact).collect();
        if exact.is_empty() {
            known.found.clone()
        } else {
            exact
        }
    }

    /// Moves the witness that comes nearest onto the path. False if it is proved that none can be.
    /// If it `has_inexact` ones, only an exact one is kept.
    fn find_witness(&mut self, world: &mut World, path: &Path, has_inexact: bool) -> bool {
        let mut base = Witness::new(0, Rc::default());
        let mut unmet: Vec<Term> = Vec::new();
        let mut fewest = None;
        for witness in self.witnesses.iter_mut().flatten() {
            let mut literals = path.literals().to_vec();
            literals.retain(|one| (witness.value(world, one.atom) != 0) != one.value);
            if !witness.can_stand_for(path) {
                continue;
            }
            let rank = (!witness.is_exact, literals.len());
            if fewest.is_none_or(|fewest| rank < fewest) {
                fewest = Some(rank);
                base = witness.with([]);
                unmet = literals.iter().map(|literal| literal.term(world)).collect();
            }
        }
        if fewest.is_none() {
            unmet = self.facts.clone();
            unmet.extend(path.literals().iter().map(|literal| literal.term(world)));
        }

        if base.is_exact && self.reaches_by_chance(world, path, &base, &unmet) {
            return true;
        }

        // A test of loaded data can mostly be met by changing that alone.
        if let [condition] = unmet[..] {
            let inside = Window::below(world, condition, CONDITION_SIZE / 10).inside;
            match self.ask(
                world,
                &Question {
                    goal: condition,
                    inside,
                },
                Method::Functions,
                20,
            ) {
                Answer::Impossible => return false,
                Answer::Possible(model) => {
                    let mut near = self.adapted(world, &base, &model, false);
                    if near.is_exact && near.is_on(world, path) && near.meets(world, &self.facts) {
                        self.witnesses.push(Some(near));
                        return true;
                    }
                }
                Answer::Unknown(_) => {}
            }
        }

        let mut question = Question {
            goal: world.all(unmet.iter().copied()),
            inside: FxHashSet::default(),
        };
        let mut reached = FxHashSet::default();
        for &condition in &unmet {
            let window = self.window(world, condition);
            question.inside.extend(&window.inside);
            reached.extend(window.terms());
        }
        self.add_context(world, path, &mut question, reached, &unmet);
        let witness = match self.ask(world, &question, Method::Bits, 1) {
            Answer::Impossible => return false,
            Answer::Possible(model) => {
                let facts = self.facts.clone();
                let is_good = |witness: &mut Witness| {
                    witness.is_on(world, path) && witness.meets(world, &facts)
                };
                self.realise(world, &base, &question, &model, is_good)
            }
            Answer::Unknown(_) => base,
        };
        let witness = witness.forced_onto(world, path);
        if witness.is_exact || !has_inexact {
            self.witnesses.push(Some(witness));
        }
        true
    }

    /// Adds a witness on the path in which the two differ, if the model makes one.
    pub(super) fn learn(
        &mut self,
        world: &mut World,
        path: &Path,
        question: &Question,
        model: &Assignment,
        [a, b]: [Term; 2],
    ) {
        let Some(&first) = self.witnesses_on(world, path).first() else {
            return;
        };
        if self.witnesses.iter().flatten().count() >= MAX_WITNESSES {
            return;
        }
        let facts = self.facts.clone();
        let is_good = |witness: &mut Witness| {
            witness.is_on(world, path)
                && witness.meets(world, &facts)
                && witness.value(world, a) != witness.value(world, b)
        };
        let base = self.witness(first).with([]);
        let mut witness = self.adapted(world, &base, model, false);
        if !is_good(&mut witness) && question.inside.len() < CONDITION_SIZE {
            witness = self.adapted(world, &base, model, true);
        }
        if is_good(&mut witness) {
            self.witnesses.push(Some(witness));
        }
    }

    /// Adds the witness, and gives true, if it is on the path and meets the facts.
    pub(super) fn keeps(&mut self, world: &World, path: &Path, mut witness: Witness) -> bool {
        let is_good = witness.is_on(world, path) && witness.meets(world, &self.facts);
        if is_good && self.witnesses.iter().flatten().count() < MAX_WITNESSES {
            self.witnesses.push(Some(witness));
        }
        is_good
    }

    /// A witness from the model, which is exact if that can be had quickly.
    fn realise(
        &mut self,
        world: &World,
        base: &Witness,
        question: &Question,
        model: &Assignment,
        is_good: impl Fn(&mut Witness) -> bool,
    ) -> Witness {
        let mut exact = self.adapted(world, base, model, false);
        if is_good(&mut exact) {
            return exact;
        }
        let mut inside = question.inside.clone();
        for &(product, _) in model.iter().filter(|(term, _)| is_product(world, *term)) {
            inside.insert(product);
            let operand_window = |operand| Window::below(world, operand, CONDITION_SIZE / 10);
            let node = world.node(product);
            node.for_each_operand(|operand| inside.extend(operand_window(operand).inside));
        }
        if inside.len() > question.inside.len() {
            let goal = question.goal;
            let deeper = Question { goal, inside };
            if let Answer::Possible(model) = self.ask(world, &deeper, Method::Bits, 10) {
                let mut exact = self.adapted(world, base, &model, false);
                if is_good(&mut exact) {
                    return exact;
                }
            }
        }
        self.adapted(world, base, model, true)
    }

    /// The witness with a model's values, and with plain ones for the subjects of the facts that the
    /// query left out, and that it then breaks.
    fn adapted(
        &self,
        world: &World,
        base: &Witness,
        model: &Assignment,
        is_forced: bool,
    ) -> Witness {
        let mut witness = base.with_model(world, model, is_forced);
        let is_open = |subject: &&Term| model.iter().all(|(term, _)| term != *subject);
        for fact in &self.facts {
            if let Some(subjects) = self.subjects.get(fact)
                && witness.value(world, *fact) == 0
            {
                for &subject in subjects.iter().filter(is_open) {
                    witness.make_plain(world, subject);
                }
            }
        }
        witness
    }

    /// Adds the path's conditions and the facts that have a term in common with what is `reached`,
    /// however indirectly. Those that are `present` are left out.
    pub(super) fn add_context(
        &mut self,
        world: &mut World,
        path: &Path,
        question: &mut Question,
        mut reached: FxHashSet<Term>,
        present: &[Term],
    ) {
        let mut conditions: Vec<Term> = Vec::new();
        conditions.extend(path.literals().iter().map(|literal| literal.term(world)));
        let matters = |fact: &&Term| path.decides(world, **fact) != Some(true);
        conditions.extend(self.facts.iter().filter(matters));
        conditions.retain(|condition| !present.contains(condition));

        let mut pending: Vec<(Term, Rc<Window>)> = Vec::new();
        for condition in conditions {
            pending.push((condition, self.window(world, condition)));
        }
        loop {
            let is_linked =
                |(condition, window): &mut (Term, Rc<Window>)| match self.subjects.get(condition) {
                    Some(subjects) => subjects.iter().all(|term| reached.contains(term)),
                    None => window.terms().any(|term| reached.contains(&term)),
                };
            let linked: Vec<(Term, Rc<Window>)> = pending.extract_if(.., is_linked).collect();
            if linked.is_empty() {
                break;
            }
            for (condition, window) in linked {
                question.goal = world.and(question.goal, condition);
                question.inside.extend(&window.inside);
                reached.extend(window.terms());
            }
        }
        // The conjunctions that were made here.
        let mut spine = vec![question.goal];
        while let Some(term) = spine.pop() {
            if !reached.contains(&term) && question.inside.insert(term) {
                world.node(term).for_each_operand(|part| spine.push(part));
            }
        }
    }

    /// The query gets the usual time over `haste`.
    pub(super) fn ask(
        &mut self,
        world: &World,
        question: &Question,
        method: Method,
        haste: u32,
    ) -> Answer {
        let (Some(solver), Some(deadline)) = (&mut self.solver, self.deadline) else {
            return Answer::Unknown(Unsettled::NoTime);
        };
        let now = Instant::now();
        if now >= deadline {
            return Answer::Unknown(Unsettled::NoTime);
        }
        solver.deadline = deadline.min(now + TIME_PER_QUERY * self.patience / haste);
        // The SAT solver is the better at a small window, and z3 at the counters in a whole path.
        let share = if haste > 1 { haste } else { 30 };
        solver.blasting_limit = TIME_PER_QUERY * self.patience / share;
        let is_variable = |term| !question.inside.contains(&term);
        let methods = Methods {
            uses_integers: method == Method::Integers,
            uses_exact_floats: false,
        };
        let products = match method {
            Method::Functions => Products::Uninterpreted,
            Method::Bits | Method::Integers => Products::Exact,
        };
        Query::new(world, question.goal, products, is_variable).solve(solver, methods)
    }

    fn window(&mut self, world: &World, condition: Term) -> Rc<Window> {
        let make = || Rc::new(Window::below(world, condition, CONDITION_SIZE));
        self.windows.entry(condition).or_insert_with(make).clone()
    }
}

/// True for a load or a product, which another term may equal by congruence.
fn has_arguments(world: &World, term: Term) -> bool {
    let argument = world
        .application(term)
        .map(|application| application.argument);
    argument.is_none_or(|argument| argument.is_some_and(|argument| argument != world.lane))
}
