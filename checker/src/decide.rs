//! The order in which a hard goal is attacked: corner inputs, then integers, then bit-blasting.

use sassure_lang::ir::{BinaryOp, Builder, Node, Rounding, Term, Terms, mask};
use sassure_semantics::float;

use crate::integer;
use crate::solver::{Model, Solver};
use crate::verdict::{Counterexample, Proof, Unproved};

const CORNER_TRIES: usize = 2000;
/// Each costs a query, so a goal that is only spuriously satisfiable must not try them all.
const MOST_CANDIDATES: usize = 8;

/// Proves that `bad` and `context` are never both set.
///
/// The quick methods leave `context` out, which is sound. `replay` gets the values of a model of both.
pub fn rule_out(
    solver: &mut Solver,
    terms: &mut Builder,
    bad: Term,
    context: Term,
    replay: impl Fn(&[u128]) -> Option<Counterexample>,
) -> Proof {
    let whole = terms.and(bad, context);
    let (graph, mut candidates) = (Terms::clone(terms), 0..MOST_CANDIDATES);
    let mut try_candidate = |solver: &mut Solver, model: &Model| -> Proof {
        let values = evaluate(&graph, model);
        if values[bad.index()] == 0 || candidates.next().is_none() {
            return Ok(());
        }
        let pins: Vec<Term> =
            variables(&graph, bad).map(|leaf| terms.equals(leaf, values[leaf.index()])).collect();
        let pinned = terms.all(pins.into_iter().chain([context]));
        let found = solver.satisfy(terms, pinned)?.and_then(|model| replay(&evaluate(terms, &model)));
        found.map_or(Ok(()), |found| Err(Unproved::Refuted(found)))
    };

    let (mut random, leaves) = (fastrand::Rng::with_seed(0), variables(&graph, bad).collect::<Vec<_>>());
    for _ in 0..if leaves.is_empty() { 1 } else { CORNER_TRIES } {
        let model =
            Model(leaves.iter().map(|&leaf| (leaf, corner(&mut random, graph.width(leaf)))).collect());
        try_candidate(solver, &model)?;
    }
    if is_nonlinear(&graph, bad) {
        match solver.with_share(2, |solver| integer::rule_out(solver, &graph, bad, &mut try_candidate)) {
            Err(Unproved::Undecided(_)) => {}
            decided => return decided,
        }
    }
    solver.rule_out(terms, whole, replay)
}

/// Whether the term multiplies or divides, on which bit-blasting may never finish.
pub fn is_nonlinear(terms: &Terms, term: Term) -> bool {
    let is_hard =
        |node| matches!(node, Node::Binary(BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder, ..));
    terms.cone([term]).into_iter().any(|inner| is_hard(terms.node(inner)))
}

fn variables(terms: &Terms, root: Term) -> impl Iterator<Item = Term> {
    terms.cone([root]).into_iter().filter(|&term| matches!(terms.node(term), Node::Var(_)))
}

/// The value of every term, with floats computed and not taken from the model.
pub fn evaluate(terms: &Terms, model: &Model) -> Vec<u128> {
    terms.evaluate(|term, values| match terms.node(term) {
        Node::Float(op, format, operands, rounding) => {
            let rounding = Rounding::from_bits(values[rounding.index()]);
            float::apply(op, format, operands.map(|operand| values[operand.index()]), rounding)
        }
        _ => model.0.get(&term).copied().unwrap_or(0),
    })
}

/// A value whose 16-bit pieces are often those at which carries and signs change.
pub fn corner(random: &mut fastrand::Rng, width: u32) -> u128 {
    const EDGES: [u16; 5] = [0, 1, 0x7fff, 0x8000, 0xffff];
    let mut piece = || if random.u8(..3) == 0 { random.u16(..) } else { EDGES[random.usize(..EDGES.len())] };
    (0..width.div_ceil(16)).fold(0, |value, _| value << 16 | u128::from(piece())) & mask(width)
}
