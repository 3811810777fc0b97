//! The greater or the lesser of two floats, as one function of them.
//!
//! The solver is slow to see through a chain of such choices, and hardly ever needs to. So each is
//! an application of a function that is named by its shape, and is unfolded only where that helps.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Node, Rounding, Term, Terms, mask};
use sassure_semantics::float;

use super::world::{Unknown, World};

/// A deeper test is no test of order.
const MAX_DEPTH: u32 = 8;
/// A test with fewer costs the solver little.
const LEAST_COMPARISONS: usize = 2;

/// Gives a float without a step that only makes each NaN the same one.
type Unquieted = fn(&mut World, FloatFormat, Term) -> Term;

/// The choice as an application, if its test compares the two arms and reads nothing else.
pub fn folded(
    world: &mut World,
    test: Term,
    arms: [Term; 2],
    unquieted: Unquieted,
) -> Option<Term> {
    let width = world.width(arms[0]);
    if !world.folds_extrema || !(16..=64).contains(&width) || arms[0] == arms[1] {
        return None;
    }
    if let Some(quieted) = quieted(world, test, arms) {
        return Some(quieted);
    }
    let mut copier = Copier {
        arms,
        unquieted,
        copies: FxHashMap::default(),
        comparisons: Vec::new(),
    };
    let test = copier.copy(world, test, MAX_DEPTH)?;
    if copier.comparisons.len() < LEAST_COMPARISONS || !copier.comparisons.contains(&FloatOp::Less)
    {
        return None;
    }
    let [first, second] = [0, 1].map(|number| world.shapes.add(Node::Var(number), width));
    let shape = world.shapes.select(test, first, second);
    let both = world.concat(arms[1], arms[0]);
    Some(world.at(Unknown::Extremum(shape), both, width))
}

/// The same, for a choice between an extremum that is a number and a constant.
fn quieted(world: &mut World, test: Term, [extremum, nan]: [Term; 2]) -> Option<Term> {
    let (&Unknown::Extremum(inner), Node::Apply(_, both)) =
        (world.unknown_of(extremum)?, world.node(extremum))
    else {
        return None;
    };
    let Node::Float(FloatOp::Equal, format, [a, b, _], _) = world.node(test) else {
        return None;
    };
    let nan = world.as_constant(nan).filter(|_| [a, b] == [extremum; 2])?;
    let shapes = &mut world.shapes;
    let nan = shapes.constant(nan, format.width());
    let rounding = shapes.constant(0, 2);
    let is_number = shapes.add(Node::Float(FloatOp::Equal, format, [inner; 3], rounding), 1);
    let shape = shapes.select(is_number, inner, nan);
    Some(world.at(Unknown::Extremum(shape), both, format.width()))
}

/// What the function of this shape gives for an argument that has both of its operands.
pub fn value(world: &World, shape: Term, argument: u128) -> u128 {
    let width = world.shapes.width(shape);
    evaluate(
        &world.shapes,
        shape,
        [argument & mask(width), argument >> width],
    )
}

fn evaluate(shapes: &Terms, term: Term, arms: [u128; 2]) -> u128 {
    let value = |operand| evaluate(shapes, operand, arms);
    match shapes.node(term) {
        Node::Var(number) => arms[number],
        Node::Float(op, format, [a, b, _], _) => {
            float::apply(op, format, [value(a), value(b), 0], Rounding::Nearest)
        }
        _ => shapes
            .apply(term, value)
            .expect("the rest of a shape is integer arithmetic"),
    }
}

pub fn is_folded(world: &World, term: Term) -> bool {
    matches!(world.unknown_of(term), Some(Unknown::Extremum(_)))
}

/// Copies a test into the world's `shapes`.
struct Copier {
    arms: [Term; 2],
    unquieted: Unquieted,
    copies: FxHashMap<Term, Term>,
    comparisons: Vec<FloatOp>,
}

impl Copier {
    /// `None` if the term reads anything but the arms, or is too deep.
    fn copy(&mut self, world: &mut World, term: Term, depth: u32) -> Option<Term> {
        let width = world.width(term);
        if let Some(number) = self.arms.iter().position(|&arm| arm == term) {
            return Some(world.shapes.add(Node::Var(number), width));
        }
        if let Some(&known) = self.copies.get(&term) {
            return Some(known);
        }
        let node = match world.node(term) {
            Node::Float(op, format, floats, rounding) if op.is_comparison() => {
                self.comparisons.push(op);
                let floats = floats.map(|float| self.arm_for(world, format, float));
                Node::Float(op, format, floats, rounding)
            }
            Node::Var(_) => return None,
            node if node.is_arithmetic() => node,
            _ => return None,
        };
        let depth = depth.checked_sub(1)?;
        let mut is_copied = true;
        let node = node.map(|operand| {
            let copy = is_copied
                .then(|| self.copy(world, operand, depth))
                .flatten();
            is_copied = copy.is_some();
            copy.unwrap_or(operand)
        });
        let copy = is_copied.then(|| world.shapes.add(in_order(node), width))?;
        self.copies.insert(term, copy);
        Some(copy)
    }

    /// A comparison does not tell one NaN from another, so it has lost a step that only does that.
    fn arm_for(&self, world: &mut World, format: FloatFormat, operand: Term) -> Term {
        let is_it = |&arm: &Term| {
            world.width(arm) == format.width() && (self.unquieted)(world, format, arm) == operand
        };
        self.arms.into_iter().find(is_it).unwrap_or(operand)
    }
}

/// The node with the operands that commute in one order, whichever the world has them in.
fn in_order(node: Node) -> Node {
    match node {
        Node::Binary(
            op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Equal),
            a,
            b,
        ) => Node::Binary(op, a.min(b), a.max(b)),
        Node::Float(FloatOp::Equal, format, [a, b, _], rounding) => Node::Float(
            FloatOp::Equal,
            format,
            [a.min(b), a.max(b), a.min(b)],
            rounding,
        ),
        _ => node,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Chooses the first arm if `a < b` or `a` is a NaN, where `order` says which arms those are.
    fn shape_of_choice(world: &mut World, order: [usize; 2]) -> Term {
        let arms = [0, 1].map(|number| world.per_warp(Unknown::Parameter(number), 32));
        let [a, b] = order.map(|number| arms[number]);
        let rounding = world.constant(0, 2);
        let is_less = Node::Float(FloatOp::Less, FloatFormat::F32, [a, b, a], rounding);
        let is_less = world.add(is_less, 1);
        let is_nan = world.is_nan(FloatFormat::F32, a);
        let test = world.or(is_less, is_nan);
        let choice = folded(world, test, arms, |_, _, term| term).unwrap();
        let Some(&Unknown::Extremum(shape)) = world.unknown_of(choice) else {
            panic!("a folded choice is an extremum");
        };
        shape
    }

    #[test]
    fn a_folded_choice_chooses_as_the_host_does() {
        let floats = [0.0, -0.0, 1.0, -1.5, f32::INFINITY, f32::NAN];
        let world = &mut World::new();
        world.folds_extrema = true;
        for order in [[0, 1], [1, 0]] {
            let shape = shape_of_choice(world, order);
            for first in floats {
                for second in floats {
                    let [a, b] = order.map(|number| [first, second][number]);
                    let expected = if a < b || a.is_nan() { first } else { second };
                    let argument = u128::from(second.to_bits()) << 32 | u128::from(first.to_bits());
                    assert_eq!(
                        value(world, shape, argument),
                        expected.to_bits().into(),
                        "{order:?} {first} {second}"
                    );
                }
            }
        }
    }
}
