//! One goal, copied out of the world with some of its terms as variables, and the methods that are
//! tried on it: random testing, then the integer method, then bit-blasting.

use rustc_hash::FxHashMap;
use sassure_checker::{Floats, Model, Solver, float_value, integer, is_nonlinear};
use sassure_lang::ir::{BinaryOp, Builder, FloatFormat, FloatOp, Node, Term, Terms};

use super::values::draw;
use super::world::{Assignment, World};
use crate::reason::Unsettled;

/// Random testing works out about this many values of terms in all.
const TESTING_WORK: usize = 40_000;

#[derive(PartialEq)]
pub struct Query {
    terms: Terms,
    goal: Term,
    /// The variables, and the applications of uninterpreted functions.
    leaves: Vec<Leaf>,
}

#[derive(PartialEq)]
struct Leaf {
    own: Term,
    in_world: Term,
}

/// What a product of two unknowns is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Products {
    Exact,
    /// Some function of its factors, in either order.
    Uninterpreted,
}

/// Which methods a goal gets.
#[derive(Clone, Copy)]
pub struct Methods {
    /// True if one that multiplies or divides goes to the integer method first.
    pub uses_integers: bool,
    /// True if a model that takes floats for any function is checked, and mended if it is not real.
    pub uses_exact_floats: bool,
}

/// Whether a goal can hold.
pub enum Answer {
    /// It is proved that it cannot.
    Impossible,
    Possible(Assignment),
    Unknown(Unsettled),
}

impl Query {
    /// The world's variables and what crosses lanes become variables, and so do the terms that
    /// `is_variable` accepts.
    pub fn new(
        world: &World,
        goal: Term,
        products: Products,
        is_variable: impl Fn(Term) -> bool,
    ) -> Query {
        let mut copier = Copier {
            world,
            products,
            is_variable: &is_variable,
            terms: Builder::default(),
            copies: FxHashMap::default(),
            leaves: Vec::new(),
        };
        let goal = copier.copy(goal);
        copier.leaves.sort_by_key(|leaf| leaf.in_world);
        Query {
            terms: copier.terms.finish(),
            goal,
            leaves: copier.leaves,
        }
    }

    pub fn solve(&self, solver: &mut Solver, methods: Methods) -> Answer {
        if self.terms.as_constant(self.goal) == Some(0) {
            return Answer::Impossible;
        }
        let cone = self.terms.cone([self.goal]);
        match self.find_model(solver, &cone, methods) {
            Ok(None) => Answer::Impossible,
            Ok(Some(model)) => Answer::Possible(self.assignment(&cone, &model)),
            Err(why) => Answer::Unknown(why),
        }
    }

    /// `None` if it is proved that the goal has no model.
    fn find_model(
        &self,
        solver: &mut Solver,
        cone: &[Term],
        methods: Methods,
    ) -> Result<Option<Model>, Unsettled> {
        let nodes = || cone.iter().map(|&term| self.terms.node(term));
        // Values that the integer method gives to applications need not make a function.
        let has_functions = nodes().any(|node| matches!(node, Node::Apply(..)));
        if let Some(model) = self.test_randomly(cone) {
            return Ok(Some(model));
        }

        if self.needs_integers(solver, methods) {
            let mut found = None;
            let is_real = |model: &Model| {
                found = (!has_functions && self.is_met(model)).then(|| model.clone());
                found.is_some()
            };
            if solver.with_share(2, |solver| {
                integer::proves_never(solver, &self.terms, self.goal, is_real)
            }) {
                return Ok(None);
            }
            if found.is_some() {
                return Ok(found);
            }
        }

        let model = solver.satisfy(&self.terms, self.goal)?;
        // Floats were uninterpreted there, so the model may not be real.
        let has_floats = methods.uses_exact_floats && nodes().any(Node::is_float_arithmetic);
        if has_floats && model.as_ref().is_some_and(|model| !self.is_met(model)) {
            return Ok(solver.satisfy_with(&self.terms, self.goal, Floats::Exact)?);
        }
        Ok(model)
    }

    fn test_randomly(&self, cone: &[Term]) -> Option<Model> {
        let terms = &self.terms;
        let rng = &mut fastrand::Rng::with_seed(0);
        let constants = cone.iter().filter_map(|&term| terms.as_constant(term));
        let constants: Vec<u128> = constants.collect();
        for _ in 0..(TESTING_WORK / terms.len()).clamp(4, 64) {
            let mut model = Model::default();
            let mut results = FxHashMap::default();
            let values = terms.evaluate(|term, values| {
                let mut draw = || draw(rng, terms.width(term), &constants);
                let value = match terms.node(term) {
                    Node::Var(_) => draw(),
                    Node::Apply(function, argument) => *results
                        .entry((function, values[argument.index()]))
                        .or_insert_with(draw),
                    _ => return float_value(terms, term, values),
                };
                model.0.insert(term, value);
                value
            });
            if values[self.goal.index()] != 0 {
                return Some(model);
            }
        }
        None
    }

    fn needs_integers(&self, solver: &mut Solver, methods: Methods) -> bool {
        if is_nonlinear(&self.terms, self.goal) {
            return methods.uses_integers;
        }
        // Long chains of carries are as hard for bit-blasting as products, but most sums take it no
        // time. The solver keeps its answer for later.
        let try_bits = |solver: &mut Solver| solver.satisfy(&self.terms, self.goal);
        methods.uses_integers && solver.with_share(3, try_bits).is_err()
    }

    fn is_met(&self, model: &Model) -> bool {
        model.evaluate_with_floats(&self.terms)[self.goal.index()] != 0
    }

    /// The model's values for the world's terms, as far as the goal depends on them.
    fn assignment(&self, cone: &[Term], model: &Model) -> Assignment {
        let leaves = self.leaves.iter();
        leaves
            .filter(|leaf| cone.binary_search(&leaf.own).is_ok())
            .filter_map(|leaf| Some((leaf.in_world, *model.0.get(&leaf.own)?)))
            .collect()
    }
}

struct Copier<'a> {
    world: &'a World,
    products: Products,
    is_variable: &'a dyn Fn(Term) -> bool,
    terms: Builder,
    copies: FxHashMap<Term, Term>,
    leaves: Vec<Leaf>,
}

impl Copier<'_> {
    fn copy(&mut self, in_world: Term) -> Term {
        if let Some(&own) = self.copies.get(&in_world) {
            return own;
        }
        let width = self.world.width(in_world);
        let node = match self.world.node(in_world) {
            constant @ Node::Const(_) => constant,
            Node::Var(_) | Node::Gather(..) | Node::Ballot(_) => Node::Var(self.leaves.len()),
            _ if (self.is_variable)(in_world) => Node::Var(self.leaves.len()),
            Node::Binary(BinaryOp::Multiply, a, b)
                if self.products == Products::Uninterpreted
                    && (9..=64).contains(&width)
                    && self.world.as_constant(b).is_none() =>
            {
                let [a, b] = [a, b].map(|factor| self.copy(factor));
                let is_in_order = self.terms.binary(BinaryOp::Less, a, b);
                let orders = [self.terms.concat(a, b), self.terms.concat(b, a)];
                let factors = self.terms.select(is_in_order, orders[0], orders[1]);
                Node::Apply(usize::MAX - width as usize, factors)
            }
            node => node.map(|operand| self.copy(operand)),
        };
        let own = match node {
            // Where no other choice was made for the source, it has the spec's value.
            Node::Loose(_, nominal) => nominal,
            Node::Float(op, format, [a, b, _], _) if op.is_comparison() => {
                compare(&mut self.terms, op, format, [a, b])
            }
            Node::Float(op, format, floats, _)
                if op.result_format(format) == Some(format)
                    && op.operand_width(format) == width
                    && !matches!(op, FloatOp::FromInteger(_)) =>
            {
                let result = self.terms.add(node, width);
                keeping_nans(&mut self.terms, format, &floats[..op.arity()], result)
            }
            _ => self.terms.add(node, width),
        };
        if let Node::Var(_) | Node::Apply(..) = node {
            self.leaves.push(Leaf { own, in_world });
        }
        // A variable has lost what the term's shape says of it.
        let own = match node {
            Node::Var(_) => {
                self.terms
                    .binary_constant(BinaryOp::And, own, self.world.possible_ones(in_world))
            }
            _ => own,
        };
        self.copies.insert(in_world, own);
        own
    }
}

/// The result of an operation, which is the one NaN if an operand is any. To the solver, the
/// operation itself is just some function.
fn keeping_nans(terms: &mut Builder, format: FloatFormat, operands: &[Term], result: Term) -> Term {
    let are_numbers: Vec<Term> = operands
        .iter()
        .map(|&one| compare(terms, FloatOp::Equal, format, [one; 2]))
        .collect();
    let are_numbers = terms.all(are_numbers);
    let nan = terms.constant(format.canonical_nan().into(), format.width());
    terms.select(are_numbers, result, nan)
}

/// A comparison of floats in integers, which spares the solver its theory of floats.
fn compare(terms: &mut Builder, op: FloatOp, format: FloatFormat, operands: [Term; 2]) -> Term {
    let width = format.width();
    let sizes = operands.map(|operand| terms.slice(operand, 0, width - 1));
    let limit = u128::from(format.infinity()) + 1;
    let are_numbers = sizes.map(|size| terms.binary_constant(BinaryOp::Less, size, limit));
    let are_ordered = terms.all(are_numbers);
    let either_size = terms.or(sizes[0], sizes[1]);
    let are_zeros = terms.equals(either_size, 0);
    if op == FloatOp::Equal {
        let are_same = terms.equal(operands[0], operands[1]);
        let are_equal = terms.or(are_same, are_zeros);
        return terms.and(are_ordered, are_equal);
    }

    // With the size of a negative number inverted, floats are in the order of signed integers.
    let [a, b] = operands.map(|operand| {
        let is_negative = terms.slice(operand, width - 1, 1);
        let inverted = terms.binary_constant(BinaryOp::Xor, operand, format.canonical_nan().into());
        terms.select(is_negative, inverted, operand)
    });
    let is_below = terms.binary(BinaryOp::LessSigned, a, b);
    let not_zeros = terms.not(are_zeros);
    terms.all([are_ordered, is_below, not_zeros])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_compare_in_integers_as_the_host_compares_them() {
        let values = [0.0, 1e-45, 1.0, 1.5, f32::MAX, f32::INFINITY, f32::NAN];
        let values: Vec<f32> = values.iter().flat_map(|&value| [value, -value]).collect();
        for &a in &values {
            for &b in &values {
                let terms = &mut Builder::default();
                let bits = [a, b].map(|value| terms.constant(value.to_bits().into(), 32));
                for (op, expected) in [(FloatOp::Less, a < b), (FloatOp::Equal, a == b)] {
                    let found = compare(terms, op, FloatFormat::F32, bits);
                    assert_eq!(terms.as_constant(found), Some(expected.into()), "{a} {b}");
                }
            }
        }
    }
}
