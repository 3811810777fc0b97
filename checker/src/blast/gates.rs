//! Gates as clauses, by Tseitin's encoding. Equal gates are one gate, and constants fold.

use std::time::Instant;

use batsat::{BasicSolver, Lit, SolverInterface, lbool};
use rustc_hash::FxHashMap;

pub struct Gates {
    solver: BasicSolver,
    known: FxHashMap<Gate, Lit>,
    /// A literal that is always true.
    pub truth: Lit,
    clause: Vec<Lit>,
}

#[derive(PartialEq, Eq, Hash)]
enum Gate {
    And(Lit, Lit),
    Xor(Lit, Lit),
    Choice(Lit, Lit, Lit),
    Majority([Lit; 3]),
}

impl Gates {
    pub fn new() -> Gates {
        let mut solver = BasicSolver::default();
        let truth = Lit::new(solver.new_var_default(), true);
        solver.add_clause_reuse(&mut vec![truth]);
        Gates {
            solver,
            known: FxHashMap::default(),
            truth,
            clause: Vec::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.known.len()
    }

    pub fn variable(&mut self) -> Lit {
        Lit::new(self.solver.new_var_default(), true)
    }

    pub fn constant(&self, value: bool) -> Lit {
        if value { self.truth } else { !self.truth }
    }

    /// Requires one of the literals.
    pub fn require(&mut self, literals: &[Lit]) {
        self.clause.clear();
        self.clause.extend(literals);
        self.solver.add_clause_reuse(&mut self.clause);
    }

    /// Whether all that is required can hold. `None` if that is not known by the deadline.
    pub fn solve(&mut self, deadline: Instant) -> Option<bool> {
        self.solver
            .cb_mut()
            .set_stop(move || Instant::now() >= deadline);
        let answer = self.solver.solve_limited(&[]);
        (answer != lbool::UNDEF).then(|| answer == lbool::TRUE)
    }

    /// The literal's value in the model that has been found.
    pub fn value(&self, literal: Lit) -> bool {
        self.solver.value_lit(literal) == lbool::TRUE
    }

    pub fn and(&mut self, a: Lit, b: Lit) -> Lit {
        if a == !self.truth || b == !self.truth || a == !b {
            return !self.truth;
        }
        if a == self.truth || a == b {
            return b;
        }
        if b == self.truth {
            return a;
        }
        self.gate(Gate::And(a.min(b), a.max(b)), |gates, out| {
            gates.require(&[!out, a]);
            gates.require(&[!out, b]);
            gates.require(&[out, !a, !b]);
        })
    }

    pub fn or(&mut self, a: Lit, b: Lit) -> Lit {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Lit, b: Lit) -> Lit {
        if !a.sign() {
            return !self.xor(!a, b);
        }
        if !b.sign() {
            return !self.xor(a, !b);
        }
        if a == b {
            return !self.truth;
        }
        if a == self.truth {
            return !b;
        }
        if b == self.truth {
            return !a;
        }
        self.gate(Gate::Xor(a.min(b), a.max(b)), |gates, out| {
            gates.require(&[!out, a, b]);
            gates.require(&[!out, !a, !b]);
            gates.require(&[out, !a, b]);
            gates.require(&[out, a, !b]);
        })
    }

    /// `then` if the test holds.
    pub fn choice(&mut self, test: Lit, then: Lit, otherwise: Lit) -> Lit {
        if !test.sign() {
            return self.choice(!test, otherwise, then);
        }
        if test == self.truth || then == otherwise {
            return then;
        }
        if then.var() == self.truth.var() {
            let is_true = then == self.truth;
            return if is_true {
                self.or(test, otherwise)
            } else {
                self.and(!test, otherwise)
            };
        }
        if otherwise.var() == self.truth.var() {
            let is_true = otherwise == self.truth;
            return if is_true {
                self.or(!test, then)
            } else {
                self.and(test, then)
            };
        }
        self.gate(Gate::Choice(test, then, otherwise), |gates, out| {
            gates.require(&[!test, !then, out]);
            gates.require(&[!test, then, !out]);
            gates.require(&[test, !otherwise, out]);
            gates.require(&[test, otherwise, !out]);
            // These two follow from the others, and let the solver see it at once.
            gates.require(&[!then, !otherwise, out]);
            gates.require(&[then, otherwise, !out]);
        })
    }

    /// True if at least two of the three are.
    pub fn majority(&mut self, mut inputs: [Lit; 3]) -> Lit {
        inputs.sort_unstable();
        let [a, b, c] = inputs;
        // The constants come first in that order.
        if a == self.truth {
            return self.or(b, c);
        }
        if a == !self.truth {
            return self.and(b, c);
        }
        if !a.sign() {
            return !self.majority([!a, !b, !c]);
        }
        self.gate(Gate::Majority(inputs), |gates, out| {
            for [first, second] in [[a, b], [a, c], [b, c]] {
                gates.require(&[!first, !second, out]);
                gates.require(&[first, second, !out]);
            }
        })
    }

    /// The gate's output. If it is new, `define` gives its clauses.
    fn gate(&mut self, gate: Gate, define: impl FnOnce(&mut Gates, Lit)) -> Lit {
        if let Some(&out) = self.known.get(&gate) {
            return out;
        }
        let out = self.variable();
        define(self, out);
        self.known.insert(gate, out);
        out
    }
}
