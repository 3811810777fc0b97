//! Satisfiability of terms and of linear integer formulas, by z3, within a deadline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use num_bigint::BigInt;
use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::ir::{Term, Terms};

use crate::blast;
use crate::model::Model;
use crate::session::Session;
use crate::smt::{self, Floats, Query, Script};
use crate::verdict::{Counterexample, Proof, Reason, Unproved};
use crate::z3::{self, Context};

/// A solver keeps what it has bit-blasted, and slows down as that grows.
const MAX_QUERIES_PER_SOLVER: usize = 64;
/// z3's time limit does not cover reading a query.
const MAX_QUERY_MEBIBYTES: usize = 16;
/// How long the incremental solver tries before a fresh one takes over.
const QUICK_LIMIT: Duration = Duration::from_secs(1);
/// The bound on a repeatable query, in z3's own units.
const MAX_REPEATABLE_WORK: u32 = 2_000_000;

/// One thread's way to z3.
pub struct Solver {
    /// A query that is not answered by then is undecided.
    pub deadline: Instant,
    /// How long the SAT solver tries a goal before z3 takes over. At first that is no time.
    pub blasting_limit: Duration,
    context: Context,
    /// Small bit-vector queries share one solver, since making one costs more than they do.
    incremental: Instance,
    session: Arc<Session>,
}

impl Solver {
    /// The solver has no time until its deadline is set.
    pub fn new(session: &Arc<Session>) -> Solver {
        let context = Context::of_thread(session.z3);
        Solver {
            deadline: Instant::now(),
            blasting_limit: Duration::ZERO,
            incremental: Instance::new(&context, smt::BIT_VECTORS),
            context,
            session: session.clone(),
        }
    }

    pub fn time_left(&self) -> Duration {
        if self.session.is_cancelled() {
            return Duration::ZERO;
        }
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// True if somebody is given each query.
    pub(crate) fn is_transcribed(&self) -> bool {
        self.session.is_transcribed()
    }

    /// Runs `attempt` with the time that is left divided by `divisor`.
    pub fn with_share<T>(&mut self, divisor: u32, attempt: impl FnOnce(&mut Solver) -> T) -> T {
        let deadline = self.deadline;
        self.deadline = Instant::now() + self.time_left() / divisor;
        let outcome = attempt(self);
        self.deadline = deadline;
        outcome
    }

    /// Proves that `bad` is never set. `replay` gets every term's value in a model, and must
    /// confirm it.
    pub(crate) fn rule_out(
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

    /// Values under which the one-bit `goal` is set, or `None` if z3 proves that there are none.
    pub fn satisfy(&mut self, terms: &Terms, goal: Term) -> Result<Option<Model>, Reason> {
        self.satisfy_with(terms, goal, Floats::Uninterpreted)
    }

    pub fn satisfy_with(
        &mut self,
        terms: &Terms,
        goal: Term,
        floats: Floats,
    ) -> Result<Option<Model>, Reason> {
        // The key and the cached values number terms by their place in the cone, so that the same
        // question has the same key in any graph.
        let cone = terms.cone([goal]);
        let shape: Vec<_> = terms.renumbered(&cone).collect();
        let key = postcard::to_stdvec(&(floats as u8, shape)).expect("a vector has room");
        let by_place = |model: Model| {
            let places = cone.iter().enumerate();
            places
                .filter_map(|(place, term)| Some((place, *model.0.get(term)?)))
                .collect()
        };

        let session = self.session.clone();
        let answer = session.bit_vector_answers.get_or_ask(&key, || {
            if !self.blasting_limit.is_zero() && floats == Floats::Uninterpreted {
                let deadline = Instant::now() + (self.time_left() * 2 / 3).min(self.blasting_limit);
                if let Some(model) = blast::satisfy(terms, goal, deadline) {
                    let answer = Ok(model);
                    if session.is_transcribed() {
                        session.transcribe(&smt::query(terms, goal, floats).script, &answer);
                    }
                    return answer.map(|model| model.map(by_place));
                }
            }
            let query = smt::query(terms, goal, floats);
            let answer = self.ask(terms, &query);
            session.transcribe(&query.script, &answer);
            answer.map(|model| model.map(by_place))
        })?;
        Ok(answer.map(|values| {
            let by_term = values.iter().map(|&(place, value)| (cone[place], value));
            Model(by_term.collect())
        }))
    }

    /// Values for integers with these names under which the linear `formula` holds.
    pub(crate) fn satisfy_integers(
        &mut self,
        names: &[String],
        formula: &str,
    ) -> Result<Option<Vec<BigInt>>, Reason> {
        let declare = |name| format!("(declare-const {name} Int)");
        let script = Script {
            logic: smt::LINEAR_INTEGERS,
            declarations: names.iter().map(declare).collect(),
            assertion: format!("(assert {formula})"),
        };
        let read = |model: &z3::Model| names.iter().map(|name| model.integer(name)).collect();
        let solve = |context: &Context, time| {
            Instance::new(context, script.logic).solve(&script, time, &self.session.checks, read)
        };

        let key = script.declarations.concat() + &script.assertion;
        self.session.integer_answers.get_or_ask(key.as_bytes(), || {
            // A query can take thirty times as long in a context that has seen others, but a new
            // context is costly.
            let quick = solve(&self.context, self.time_left().min(QUICK_LIMIT / 4));
            let answer = quick.or_else(|_| solve(&Context::new(self.session.z3), self.time_left()));
            self.session.transcribe(&script, &answer);
            answer
        })
    }

    fn ask(&mut self, terms: &Terms, query: &Query) -> Result<Option<Model>, Reason> {
        let script = &query.script;
        let read = |model: &z3::Model| read_model(terms, query, model);
        if script.logic == smt::BIT_VECTORS && self.blasting_limit.is_zero() {
            let time = self.time_left().min(QUICK_LIMIT);
            if self.incremental.queries == MAX_QUERIES_PER_SOLVER {
                self.incremental = Instance::new(&self.context, smt::BIT_VECTORS);
            }
            let pushed = self.incremental.solver.push().map_err(Reason::Solver);
            let answer = pushed.and_then(|()| {
                self.incremental
                    .solve(script, time, &self.session.checks, read)
            });
            // An assertion that stayed behind would make later queries unsatisfiable. After a query
            // that ran out of memory, what it has bit-blasted would count against their cap.
            let is_clean = self.incremental.solver.pop().is_ok();
            let is_full = matches!(answer, Err(Reason::Solver(z3::Failure::OutOfMemory { .. })));
            if !is_clean || is_full {
                self.incremental = Instance::new(&self.context, smt::BIT_VECTORS);
            }
            if answer.is_ok() {
                return answer;
            }
        }
        // A solver that has never been pushed simplifies much more before it searches.
        let mut fresh = Instance::new(&self.context, script.logic);
        fresh.solve(script, self.time_left(), &self.session.checks, read)
    }
}

/// As [`Solver::satisfy`], but bounded in work and not in time, so that every machine gives the
/// same answer.
pub(crate) fn satisfy_repeatably(
    context: &Context,
    terms: &Terms,
    goal: Term,
    floats: Floats,
) -> Result<Option<Model>, Reason> {
    let query = smt::query(terms, goal, floats);
    let mut instance = Instance::new(context, query.script.logic);
    instance.max_work = MAX_REPEATABLE_WORK;
    instance.solve(
        &query.script,
        Duration::MAX,
        &z3::Checks::default(),
        |model| read_model(terms, &query, model),
    )
}

fn read_model(terms: &Terms, query: &Query, model: &z3::Model) -> Option<Model> {
    let mut values = FxHashMap::default();
    for &leaf in &query.leaves {
        let name = smt::leaf_name(terms, leaf);
        values.insert(leaf, model.bits(&name, terms.width(leaf))?);
    }
    Some(Model(values))
}

/// One of z3's solvers.
struct Instance {
    solver: z3::Solver,
    /// z3 remembers declarations across `pop`, and refuses a second one.
    declared: FxHashSet<String>,
    queries: usize,
    /// In z3's own units. Zero is no limit.
    max_work: u32,
}

impl Instance {
    fn new(context: &Context, logic: &str) -> Instance {
        Instance {
            solver: z3::Solver::new(context, logic),
            declared: FxHashSet::default(),
            queries: 0,
            max_work: 0,
        }
    }

    /// What `read` makes of a model of the script, or `None` if z3 proves that it has none.
    fn solve<T>(
        &mut self,
        script: &Script,
        time: Duration,
        checks: &z3::Checks,
        read: impl FnOnce(&z3::Model) -> Option<T>,
    ) -> Result<Option<T>, Reason> {
        let limits = z3::Limits {
            milliseconds: u32::try_from(time.as_millis()).unwrap_or(u32::MAX),
            work: self.max_work,
        };
        if limits.milliseconds == 0 {
            return Err(z3::Failure::OutOfTime.into());
        }
        if script.assertion.len() > MAX_QUERY_MEBIBYTES << 20 {
            return Err(Reason::QueryTooLarge {
                mebibytes: MAX_QUERY_MEBIBYTES,
            });
        }

        self.queries += 1;
        let mut text = String::new();
        for declaration in &script.declarations {
            if self.declared.insert(declaration.clone()) {
                text += declaration;
            }
        }
        self.solver.read(text + &script.assertion)?;
        match self.solver.check(&limits, checks)? {
            None => Ok(None),
            Some(model) => Ok(Some(read(&model).ok_or(z3::Failure::NoModel)?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use sassure_lang::ir::{BinaryOp, Builder};

    use crate::symbolic::fresh;
    use crate::testing::patient_solver;

    #[test]
    fn an_answer_is_reused_only_for_the_same_question() {
        let mut solver = patient_solver();
        // Asks whether `x - y` can be the constant, among unrelated terms that shift the numbering.
        let mut can_be = |unrelated: usize, width: u32, is_one_variable: bool, constant: u128| {
            let terms = &mut Builder::verbatim();
            for _ in 0..unrelated {
                fresh(terms, width);
            }
            let x = fresh(terms, width);
            let y = if is_one_variable {
                x
            } else {
                fresh(terms, width)
            };
            let difference = terms.binary(BinaryOp::Subtract, x, y);
            let wide = terms.resize(difference, 16);
            let goal = terms.equals(wide, constant);
            let model = solver.satisfy(terms, goal).unwrap();
            if let Some(model) = &model {
                assert_eq!(model.evaluate(terms)[goal.index()], 1);
            }
            model.is_some()
        };
        for unrelated in [0, 3] {
            assert!(can_be(unrelated, 8, false, 200));
            assert!(!can_be(unrelated, 8, true, 200));
            assert!(!can_be(unrelated, 7, false, 200));
            assert!(!can_be(unrelated, 8, false, 300));
        }
        assert_eq!(solver.incremental.queries, 4);
    }
}
