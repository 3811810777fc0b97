//! The calls to z3.

use std::time::{Duration, Instant};

use num_bigint::BigInt;
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{Term, Terms};
use z3::ast::{BV, Int};
use z3::{Params, SatResult};

use crate::answers::Answers;
use crate::smt::{self, Floats};
use crate::verdict::{Counterexample, Proof, Unproved};

const OLDEST_Z3: (u32, u32, u32) = (4, 13, 3);
/// A solver keeps what it has bit-blasted, and slows down as that grows.
const QUERIES_PER_SOLVER: usize = 64;
/// z3's time limit does not cover reading a query.
const MAX_QUERY_BYTES: usize = 16 << 20;
/// How long the shared solver tries.
const QUICK: Duration = Duration::from_secs(1);

pub fn check_version() -> Result<(), String> {
    let text = z3::full_version();
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').filter(|word| word.contains('.'));
    let parts: Vec<u32> =
        numbers.next().unwrap_or_default().split('.').filter_map(|part| part.parse().ok()).collect();
    let (major, minor, patch) = OLDEST_Z3;
    let too_old = || format!("sassure was linked with {text}, and needs z3 {major}.{minor}.{patch} or later");
    (parts[..] >= [major, minor, patch][..]).then_some(()).ok_or_else(too_old)
}

/// Values for the terms that are not arithmetic. Any that are left out are zero.
#[derive(Clone, Default)]
pub struct Model(pub FxHashMap<Term, u128>);

impl Model {
    /// The value of every term.
    pub fn evaluate(&self, terms: &Terms) -> Vec<u128> {
        terms.evaluate(|leaf, _| self.0.get(&leaf).copied().unwrap_or(0))
    }
}

pub struct Solver {
    pub deadline: Instant,
    /// Small bit-vector queries share one solver, since making one costs more than they do.
    shared: Instance,
    answers: Answers,
}

struct Instance {
    solver: z3::Solver,
    /// z3 remembers declarations across `pop`.
    declared: FxHashSet<String>,
    queries: usize,
    /// In z3's own units. Zero is no limit.
    most_work: u32,
}

impl Solver {
    pub fn new(answers: Answers) -> Solver {
        Solver { deadline: Instant::now(), shared: Instance::new(smt::BITS), answers }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Runs `attempt` with only part of the time that is left.
    pub fn with_share<T>(&mut self, divisor: u32, attempt: impl FnOnce(&mut Solver) -> T) -> T {
        let deadline = self.deadline;
        self.deadline = Instant::now() + self.time_left() / divisor;
        let outcome = attempt(self);
        self.deadline = deadline;
        outcome
    }

    /// Values under which the one-bit `goal` is set, or `None` if z3 proves that there are none.
    pub fn satisfy(&mut self, terms: &Terms, goal: Term) -> Result<Option<Model>, Unproved> {
        self.satisfy_with(terms, goal, Floats::Uninterpreted)
    }

    pub fn satisfy_with(
        &mut self,
        terms: &Terms,
        goal: Term,
        floats: Floats,
    ) -> Result<Option<Model>, Unproved> {
        let cone = terms.cone([goal]);
        let shape = postcard::to_stdvec(&(floats as u8, Vec::from_iter(terms.renumbered(&cone))));
        let answer = self.answers.bits.clone().or_ask(&shape.expect("a vector has room"), || {
            let query = smt::query(terms, goal, floats);
            let answer = self.ask(terms, &query);
            self.answers.note(query.logic(), &query.declarations, &query.assertion, &answer);
            let placed = |Model(values)| {
                cone.iter()
                    .enumerate()
                    .filter_map(|(place, term)| Some((place, *values.get(term)?)))
                    .collect()
            };
            Ok(answer?.map(placed))
        })?;
        Ok(answer
            .map(|values| Model(values.into_iter().map(|(place, value)| (cone[place], value)).collect())))
    }

    fn ask(&mut self, terms: &Terms, query: &smt::Query) -> Result<Option<Model>, Unproved> {
        let time = self.time_left();
        let read = |model: &z3::Model| read_model(terms, query, model);
        if query.logic() != smt::BITS {
            return Instance::new(query.logic()).solve(&query.declarations, &query.assertion, time, read);
        }
        if self.shared.queries == QUERIES_PER_SOLVER {
            self.shared = Instance::new(smt::BITS);
        }
        self.shared.solver.push();
        let answer = self.shared.solve(&query.declarations, &query.assertion, time.min(QUICK), read);
        self.shared.solver.pop(1);
        // A solver that has never been pushed simplifies much more before it searches.
        answer.or_else(|_| {
            Instance::new(smt::BITS).solve(&query.declarations, &query.assertion, self.time_left(), read)
        })
    }

    /// Proves that `bad` is never set. `replay` gets every term's value in a model, and must confirm it.
    pub fn rule_out(
        &mut self,
        terms: &Terms,
        bad: Term,
        replay: impl FnOnce(&[u128]) -> Option<Counterexample>,
    ) -> Proof {
        match self.satisfy(terms, bad)? {
            None => Ok(()),
            Some(model) => Err(Unproved::after_replay(replay(&model.evaluate(terms)))),
        }
    }

    /// Values for integers with these names under which the linear `formula` holds.
    pub fn satisfy_integers(
        &mut self,
        names: &[String],
        formula: &str,
    ) -> Result<Option<Vec<BigInt>>, Unproved> {
        let declarations: Vec<String> =
            names.iter().map(|name| format!("(declare-const {name} Int)")).collect();
        let assertion = format!("(assert {formula})");
        let read = |model: &z3::Model| {
            let value = |name: &String| {
                let text = model.eval(&Int::new_const(name.as_str()), true)?.to_string();
                text.replace(['(', ')', ' '], "").parse().ok()
            };
            names.iter().map(value).collect()
        };
        self.answers.integers.or_ask((declarations.concat() + &assertion).as_bytes(), || {
            let ask = |time| Instance::new("QF_LIA").solve(&declarations, &assertion, time, read);
            // In a context that has seen other queries one can take thirty times as long, but a new one is dear.
            let answer = ask(self.time_left().min(QUICK / 4)).or_else(|_| {
                let time = self.time_left();
                z3::with_z3_config(&z3::Config::new(), || ask(time))
            });
            self.answers.note("QF_LIA", &declarations, &assertion, &answer);
            answer
        })
    }
}

/// As [`Solver::satisfy`], but bounded in work and not in time, so that every machine gives the same answer.
pub fn satisfy_repeatably(terms: &Terms, goal: Term, floats: Floats) -> Result<Option<Model>, Unproved> {
    const MOST_WORK: u32 = 2_000_000;
    let query = smt::query(terms, goal, floats);
    let mut instance = Instance::new(query.logic());
    instance.most_work = MOST_WORK;
    instance
        .solve(&query.declarations, &query.assertion, Duration::MAX, |model| read_model(terms, &query, model))
}

fn read_model(terms: &Terms, query: &smt::Query, model: &z3::Model) -> Option<Model> {
    let value = |&leaf: &Term| {
        let (width, constant) =
            (terms.width(leaf), BV::new_const(smt::leaf_name(terms, leaf), terms.width(leaf)));
        let half = |low: u32| model.eval(&constant.extract(width.min(low + 64) - 1, low), true)?.as_u64();
        Some((leaf, u128::from(if width > 64 { half(64)? } else { 0 }) << 64 | u128::from(half(0)?)))
    };
    query.leaves.iter().map(value).collect::<Option<_>>().map(Model)
}

impl Instance {
    fn new(logic: &str) -> Instance {
        let solver = z3::Solver::new_for_logic(logic).expect("z3 has the standard logics");
        Instance { solver, declared: FxHashSet::default(), queries: 0, most_work: 0 }
    }

    fn solve<T>(
        &mut self,
        declarations: &[String],
        assertion: &str,
        time: Duration,
        read: impl FnOnce(&z3::Model) -> Option<T>,
    ) -> Result<Option<T>, Unproved> {
        let undecided = |reason: &str| Unproved::Undecided(reason.to_owned());
        let out_of_time = "z3 ran out of time";
        let milliseconds = u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
        if milliseconds == 0 {
            return Err(undecided(out_of_time));
        }
        if assertion.len() > MAX_QUERY_BYTES {
            return Err(undecided(&format!("the query for z3 has more than {} MiB", MAX_QUERY_BYTES >> 20)));
        }
        self.queries += 1;
        let new = declarations.iter().filter(|declaration| self.declared.insert((*declaration).clone()));
        self.solver.from_string(new.map(String::as_str).chain([assertion]).collect::<String>());
        if self.solver.get_assertions().is_empty() {
            return Err(undecided("z3 could not read the query, which is a bug in sassure"));
        }
        let mut params = Params::new();
        params.set_u32("timeout", milliseconds);
        params.set_u32("rlimit", self.most_work);
        params.set_bool("ctrl_c", false);
        self.solver.set_params(&params);
        match self.solver.check() {
            SatResult::Unsat => Ok(None),
            SatResult::Sat => {
                let values = self.solver.get_model().as_ref().and_then(read);
                values.map(Some).ok_or_else(|| undecided("z3 gave no model"))
            }
            SatResult::Unknown => Err(match self.solver.get_reason_unknown().unwrap_or_default().as_str() {
                reason if reason.contains("timeout") || reason.contains("cancel") => undecided(out_of_time),
                reason => undecided(&format!("z3 gave up: {reason}")),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use sassure_lang::ir::{BinaryOp, Builder};

    use super::*;
    use crate::symbolic::fresh;

    #[test]
    fn an_answer_is_reused_only_for_the_same_question() {
        let mut solver = Solver::new(Answers::default());
        solver.deadline += Duration::from_secs(600);
        // Whether `x - y` can be the constant, among unrelated terms that shift the numbering.
        let mut can_be = |unrelated: usize, width: u32, is_one_variable: bool, constant: u128| {
            let terms = &mut Builder::verbatim();
            (0..unrelated).for_each(|_| _ = fresh(terms, width));
            let x = fresh(terms, width);
            let y = if is_one_variable { x } else { fresh(terms, width) };
            let difference = terms.binary(BinaryOp::Subtract, x, y);
            let wide = terms.resize(difference, 16);
            let goal = terms.equals(wide, constant);
            let model = solver.satisfy(terms, goal).ok().unwrap();
            model.inspect(|model| assert_eq!(model.evaluate(terms)[goal.index()], 1)).is_some()
        };
        for unrelated in [0, 3] {
            assert!(can_be(unrelated, 8, false, 200));
            assert!(!can_be(unrelated, 8, true, 200));
            assert!(!can_be(unrelated, 7, false, 200));
            assert!(!can_be(unrelated, 8, false, 300));
        }
        assert_eq!(solver.shared.queries, 4);
    }
}
