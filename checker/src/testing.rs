//! Random terms with values, for the tests of the two translations.

use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use sassure_ci::{seeded_bytes, terms};
use sassure_lang::ir::{Builder, Term, mask};

use crate::solver::{Model, Solver};
use crate::symbolic::fresh;

/// A term over three variables, and values for them.
pub fn random_term(seed: u64) -> (Builder, Term, Model) {
    let bytes = seeded_bytes(seed, 4096);
    let (source, mut builder) = (&mut Unstructured::new(&bytes), Builder::verbatim());
    let mut width = || *source.choose(&[1, 2, 4, 8, 16, 32, 33, 64, 128]).unwrap();
    let (leaves, width) = ([(); 3].map(|()| fresh(&mut builder, width())), width());
    let root = terms::arithmetic(source, &mut builder, &leaves, width, 4).unwrap();
    let values = leaves.map(|leaf| (leaf, terms::number(source).unwrap() & mask(builder.width(leaf))));
    (builder, root, Model(values.into_iter().collect()))
}

pub fn patient_solver() -> Solver {
    let mut solver = Solver::new(Default::default());
    solver.deadline = Instant::now() + Duration::from_secs(3600);
    solver
}

#[test]
fn z3_gives_each_term_the_value_that_the_evaluator_does() {
    let mut solver = patient_solver();
    for seed in 0..400 {
        let (source, root, model) = random_term(seed);
        let expected = model.evaluate(&source)[root.index()];
        let mut terms = Builder::verbatim();
        let leaves = source.iter().take(model.0.len());
        let values: Vec<Term> =
            leaves.map(|leaf| terms.constant(model.0[&leaf], source.width(leaf))).collect();
        let (result, root) =
            (fresh(&mut terms, source.width(root)), terms.import(&source, &values)[root.index()]);
        let goal = terms.equal(root, result);
        let found = solver.satisfy(&terms, goal).ok().flatten().expect("a term has a value");
        assert_eq!(found.0[&result], expected, "seed {seed}");
    }
}
