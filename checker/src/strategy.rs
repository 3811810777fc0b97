//! The methods that are tried on a hard goal, in order: random testing with corner values, then the
//! integer method, then bit-blasting.

use fastrand::Rng;
use sassure_lang::ir::{BinaryOp, Builder, Node, Term, Terms, mask};

use crate::integer;
use crate::model::Model;
use crate::solver::Solver;
use crate::verdict::{Counterexample, Proof, Unproved};

const CORNER_TRIES: usize = 2000;
/// Each costs a query, so a goal that is only spuriously satisfiable must not try them all.
const MAX_CANDIDATES: usize = 8;

/// Proves that `bad` and `context` are never both set.
///
/// The quick methods leave `context` out, which is sound. `replay` gets the values of a model of
/// both.
pub(crate) fn rule_out(
    solver: &mut Solver,
    terms: &mut Builder,
    bad: Term,
    context: Term,
    replay: impl Fn(&[u128]) -> Option<Counterexample>,
) -> Proof {
    let whole = terms.and(bad, context);
    let graph = Terms::clone(terms);
    let mut variables = graph.cone([bad]);
    variables.retain(|&term| matches!(graph.node(term), Node::Var(_)));

    // A candidate has values only for the variables of `bad`. The solver finds the context's.
    let mut candidates = 0;
    let mut try_candidate = |solver: &mut Solver, model: &Model| -> Proof {
        let values = model.evaluate_with_floats(&graph);
        if values[bad.index()] == 0 || candidates == MAX_CANDIDATES {
            return Ok(());
        }
        candidates += 1;
        let pin = |&variable: &Term| terms.equals(variable, values[variable.index()]);
        let pins: Vec<Term> = variables.iter().map(pin).collect();
        let pinned = terms.all(pins.into_iter().chain([context]));
        let model = solver.satisfy(terms, pinned)?;
        match model.and_then(|model| replay(&model.evaluate_with_floats(terms))) {
            Some(counterexample) => Err(Unproved::Refuted(counterexample)),
            None => Ok(()),
        }
    };

    let mut rng = Rng::with_seed(0);
    let tries = if variables.is_empty() {
        1
    } else {
        CORNER_TRIES
    };
    for _ in 0..tries {
        let value = |&variable: &Term| (variable, corner_value(&mut rng, graph.width(variable)));
        try_candidate(solver, &Model(variables.iter().map(value).collect()))?;
    }
    if is_nonlinear(&graph, bad) {
        let as_integers =
            |solver: &mut Solver| integer::rule_out(solver, &graph, bad, &mut try_candidate);
        match solver.with_share(2, as_integers) {
            Err(Unproved::Undecided(_)) => {}
            decided => return decided,
        }
    }
    solver.rule_out(terms, whole, replay)
}

/// True if the term multiplies or divides, on which bit-blasting may never finish.
pub fn is_nonlinear(terms: &Terms, term: Term) -> bool {
    use BinaryOp::{Divide, Multiply, Remainder};
    let mut nodes = terms.cone([term]).into_iter().map(|part| terms.node(part));
    nodes.any(|node| matches!(node, Node::Binary(Multiply | Divide | Remainder, ..)))
}

/// A value whose 16-bit pieces are often those at which carries and signs change.
pub fn corner_value(rng: &mut Rng, width: u32) -> u128 {
    const EDGES: [u16; 5] = [0, 1, 0x7fff, 0x8000, 0xffff];
    let mut value = 0;
    for _ in 0..width.div_ceil(16) {
        let piece = if rng.u8(..3) == 0 {
            rng.u16(..)
        } else {
            EDGES[rng.usize(..EDGES.len())]
        };
        value = value << 16 | u128::from(piece);
    }
    value & mask(width)
}
