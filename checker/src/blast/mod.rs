//! Small bit-vector goals, by bit-blasting straight into a SAT solver.
//!
//! Comparing two programs asks thousands of questions that each take z3 longer to read than to
//! answer. What is not answered quickly here still goes to z3.

mod gates;
mod words;

pub use words::satisfy;

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use arbitrary::Unstructured;
    use sassure_fuzz::{seeded_bytes, terms};
    use sassure_lang::ir::{Builder, Node, mask};

    use super::satisfy;
    use crate::Model;

    #[test]
    fn the_gates_compute_what_the_evaluator_does() {
        let mut answered = 0;
        for seed in 0..3000 {
            let bytes = seeded_bytes(seed, 4096);
            let source = &mut Unstructured::new(&bytes);
            let mut width = || *source.choose(&[1, 2, 5, 8, 16, 32, 33]).unwrap();
            let mut terms = Builder::verbatim();
            let leaves = [0, 1, 2].map(|number| terms.add(Node::Var(number), width()));
            let root_width = width();
            let root = terms::arithmetic(source, &mut terms, &leaves, root_width, 3).unwrap();

            let mut model = Model::default();
            let mut are_pinned = terms.boolean(true);
            for leaf in leaves {
                let value = terms::number(source).unwrap() & mask(terms.width(leaf));
                model.0.insert(leaf, value);
                let is_pinned = terms.equals(leaf, value);
                are_pinned = terms.and(are_pinned, is_pinned);
            }
            let expected = model.evaluate(&terms)[root.index()];
            let is_right = terms.equals(root, expected);
            let is_wrong = terms.not(is_right);
            let goals = [is_right, is_wrong].map(|outcome| terms.and(are_pinned, outcome));
            let deadline = Instant::now() + Duration::from_secs(60);
            if let [Some(right), Some(wrong)] = goals.map(|goal| satisfy(&terms, goal, deadline)) {
                assert!(right.is_some() && wrong.is_none(), "seed {seed}");
                answered += 1;
            }
        }
        assert!(answered > 2000, "{answered}");
    }
}
