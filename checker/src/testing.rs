//! Random terms with values, for the tests of the two translations.

use std::num::NonZero;
use std::time::Duration;

use arbitrary::Unstructured;
use sassure_fuzz::{blocks, seeded_bytes, terms};
use sassure_lang::ir::{Builder, Term, mask};

use crate::model::Model;
use crate::session::{Options, Session};
use crate::smt::Floats;
use crate::solver::Solver;
use crate::symbolic::fresh;

/// A term over three variables, which are the first terms, and values for them.
pub struct RandomTerm {
    pub terms: Builder,
    pub root: Term,
    pub model: Model,
}

impl RandomTerm {
    pub fn new(seed: u64) -> RandomTerm {
        let bytes = seeded_bytes(seed, 4096);
        let source = &mut Unstructured::new(&bytes);
        let mut terms = Builder::verbatim();
        let mut width = || *source.choose(&[1, 2, 4, 8, 16, 32, 33, 64, 128]).unwrap();
        let leaves = [(); 3].map(|()| fresh(&mut terms, width()));
        let root_width = width();
        let root = terms::arithmetic(source, &mut terms, &leaves, root_width, 4).unwrap();

        let mut model = Model::default();
        for leaf in leaves {
            let value = terms::number(source).unwrap() & mask(terms.width(leaf));
            model.0.insert(leaf, value);
        }
        RandomTerm { terms, root, model }
    }
}

pub fn patient_solver() -> Solver {
    let options = Options::new(NonZero::<usize>::MIN, Duration::from_secs(3600));
    let mut solver = Solver::new(&Session::new(&options).unwrap());
    solver.deadline += options.time_limit;
    solver
}

#[test]
fn z3_gives_each_term_the_value_that_the_evaluator_does() {
    let mut solver = patient_solver();
    for seed in 0..400 {
        let random = RandomTerm::new(seed);
        let source = &random.terms;
        let expected = random.model.evaluate(source)[random.root.index()];

        let mut terms = Builder::verbatim();
        let constant = |leaf| terms.constant(random.model.value(leaf), source.width(leaf));
        let values: Vec<Term> = source.iter().take(3).map(constant).collect();
        let result = fresh(&mut terms, source.width(random.root));
        let root = terms.import(source, &values)[random.root.index()];
        let goal = terms.equal(root, result);
        let model = solver.satisfy(&terms, goal).unwrap();
        assert_eq!(model.unwrap().value(result), expected, "seed {seed}");
    }
}

#[test]
fn z3_sums_a_block_as_the_evaluator_does() {
    let mut solver = patient_solver();
    for seed in 0..200 {
        let bytes = seeded_bytes(seed, 4096);
        let source = &mut Unstructured::new(&bytes);
        let mut terms = Builder::default();
        let bits = terms.constant(source.arbitrary().unwrap(), 128);
        let sum = blocks::block_product(source, &mut terms, bits).unwrap();
        let expected = Model::default().evaluate_with_floats(&terms)[sum.index()];

        let width = terms.width(sum);
        let result = fresh(&mut terms, width);
        let goal = terms.equal(sum, result);
        let model = solver.satisfy_with(&terms, goal, Floats::Exact).unwrap();
        assert_eq!(model.unwrap().value(result), expected, "seed {seed}");
    }
}
