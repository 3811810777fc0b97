//! Rewrites that give two spellings of one value the same term. Each holds bit for bit, for every input.

use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Node, Rounding, Term, UnaryOp, mask};

use super::world::World;

pub fn integer(world: &mut World, node: Node, width: u32) -> Term {
    use BinaryOp::*;
    let constant = |world: &World, term: Term| world.as_constant(term);
    match node {
        Node::Binary(Xor | Subtract, a, b) if a == b => world.constant(0, width),
        Node::Binary(op @ (Add | Multiply | And | Or | Xor | Equal), a, b)
            if (constant(world, a).is_some(), a) > (constant(world, b).is_some(), b) =>
        {
            integer(world, Node::Binary(op, b, a), width)
        }
        Node::Binary(Multiply, a, b)
            if let Some(factor) = constant(world, b)
                && factor.is_power_of_two() =>
        {
            world.binary_constant(ShiftLeft, a, factor.ilog2().into())
        }
        Node::Binary(op @ (Add | Xor), a, b)
            if let Node::Binary(inner, base, first) = world.node(a)
                && inner == op
                && constant(world, first).and(constant(world, b)).is_some() =>
        {
            let both = world.binary(op, first, b);
            world.binary(op, base, both)
        }
        // A mask of all lanes has the bit of any lane.
        Node::Slice(shifted, 0)
            if width == 1
                && let Node::Binary(ShiftRight, bits, count) = world.node(shifted)
                && constant(world, bits) == Some(mask(world.width(bits)))
                && most(world, count) < world.width(bits).into() =>
        {
            world.boolean(true)
        }
        Node::Select(test, a, b) if let Node::Unary(UnaryOp::Not, inner) = world.node(test) => {
            world.select(inner, b, a)
        }
        Node::Gather(value, from) => world.gather(value, from),
        Node::Ballot(test) => world.ballot(test),
        _ => world.add(node, width),
    }
}

fn most(world: &World, term: Term) -> u128 {
    match world.node(term) {
        Node::Binary(BinaryOp::Concat, high, low) if world.as_constant(high) == Some(0) => most(world, low),
        _ => mask(world.width(term)),
    }
}

/// IEEE arithmetic's identities. They rest on each NaN result being the same NaN.
pub fn float(
    world: &mut World,
    op: FloatOp,
    format: FloatFormat,
    operands: [Term; 3],
    rounding: Term,
) -> Term {
    let mut float = Float { world, format, rounding };
    let [a, b, c] = match op {
        FloatOp::FromInteger(_) => operands,
        _ => operands.map(|operand| float.without_quieting(operand)),
    };
    match op {
        FloatOp::Add => float.sum(a, b),
        FloatOp::Multiply => float.product(a, b),
        FloatOp::MultiplyAdd => float.fused(a, b, c),
        FloatOp::Equal => float.node(op, [a.min(b), a.max(b), c]),
        _ => float.node(op, [a, b, c]),
    }
}

/// The result, if all operands are constant.
pub fn folded(
    world: &mut World,
    op: FloatOp,
    format: FloatFormat,
    operands: [Term; 3],
    rounding: Term,
) -> Option<Term> {
    let [a, b, c, mode] =
        [operands[0], operands[1], operands[2], rounding].map(|term| world.as_constant(term));
    let value = sassure_semantics::float::apply(op, format, [a?, b?, c?], Rounding::from_bits(mode?));
    Some(world.constant(value, op.result_width(format)))
}

struct Float<'w> {
    world: &'w mut World,
    format: FloatFormat,
    rounding: Term,
}

impl Float<'_> {
    /// Operands that the operation does not use repeat the first.
    fn node(&mut self, op: FloatOp, operands: [Term; 3]) -> Term {
        let operands = std::array::from_fn(|nth| operands[if nth < op.arity() { nth } else { 0 }]);
        let rounding = if op.is_comparison() { self.world.constant(0, 2) } else { self.rounding };
        folded(self.world, op, self.format, operands, rounding).unwrap_or_else(|| {
            self.world.add(Node::Float(op, self.format, operands, rounding), op.result_width(self.format))
        })
    }

    fn rounds(&self, modes: &[Rounding]) -> bool {
        self.world.as_constant(self.rounding).is_some_and(|bits| modes.contains(&Rounding::from_bits(bits)))
    }

    /// Whether adding it changes no number. Rounding down, +0 + -0 is -0.
    fn is_neutral(&self, term: Term) -> bool {
        let zero = self.world.as_constant(term);
        zero == Some(self.format.sign_bit().into())
            && self.rounds(&[Rounding::Nearest, Rounding::Up, Rounding::TowardZero])
            || zero == Some(0) && self.rounds(&[Rounding::Down])
    }

    /// Whether it is the constant 2 to this power.
    fn is_power(&self, term: Term, exponent: u64) -> bool {
        let (infinity, unit) = (self.format.infinity(), 1 << self.format.fraction_bits());
        self.world.as_constant(term) == Some((((infinity >> 1) & infinity) + exponent * unit).into())
    }

    fn negated(&mut self, term: Term, negate: bool) -> Term {
        let (width, sign) = (self.format.width(), if negate { self.format.sign_bit() } else { 0 });
        let sign = self.world.constant(sign.into(), width);
        integer(self.world, Node::Binary(BinaryOp::Xor, term, sign), width)
    }

    /// The factors in order and without negations, and whether the product had one.
    fn factors(&mut self, a: Term, b: Term) -> (Term, Term, bool) {
        let sign = u128::from(self.format.sign_bit());
        let [(a, first), (b, second)] = [a, b].map(|factor| {
            let is_negated = match self.world.node(factor) {
                Node::Const(bits) => bits & sign != 0,
                Node::Binary(BinaryOp::Xor, _, bit) => self.world.as_constant(bit) == Some(sign),
                _ => false,
            };
            let plain = self.negated(factor, is_negated);
            (self.without_quieting(plain), is_negated)
        });
        let is_ordered = (self.world.as_constant(a).is_some(), a) <= (self.world.as_constant(b).is_some(), b);
        if is_ordered { (a, b, first != second) } else { (b, a, first != second) }
    }

    /// The term, or the one NaN that results have.
    fn quieted(&mut self, term: Term) -> Term {
        if matches!(self.world.node(term), Node::Float(op, format, ..) if op.result_format(format) == Some(self.format))
        {
            return term;
        }
        let nan = self.world.constant(self.format.canonical_nan().into(), self.format.width());
        let is_number = self.node(FloatOp::Equal, [term; 3]);
        self.world.select(is_number, term, nan)
    }

    /// No operation tells one NaN from another.
    fn without_quieting(&mut self, term: Term) -> Term {
        match self.world.node(term) {
            Node::Select(test, value, nan)
                if self.world.as_constant(nan) == Some(self.format.canonical_nan().into())
                    && matches!(self.world.node(test), Node::Float(FloatOp::Equal, format, [a, b, _], _) if (format, a, b) == (self.format, value, value)) =>
            {
                value
            }
            Node::Binary(BinaryOp::Xor, inner, bit)
                if self.world.as_constant(bit) == Some(self.format.sign_bit().into()) =>
            {
                let inner = self.without_quieting(inner);
                self.negated(inner, true)
            }
            _ => term,
        }
    }

    fn sum(&mut self, a: Term, b: Term) -> Term {
        match [a, b].map(|term| self.is_neutral(term)) {
            [_, true] => self.quieted(a),
            [true, _] => self.quieted(b),
            _ => self.node(FloatOp::Add, [a.min(b), a.max(b), a]),
        }
    }

    fn product(&mut self, a: Term, b: Term) -> Term {
        let (a, b, is_negated) = self.factors(a, b);
        let signed = self.negated(a, is_negated);
        if self.is_power(b, 0) {
            self.quieted(signed)
        } else if is_negated && self.rounds(&[Rounding::Nearest, Rounding::TowardZero]) {
            let plain = self.product(a, b);
            let negated = self.negated(plain, true);
            self.quieted(negated)
        } else if self.is_power(b, 1) {
            self.sum(signed, signed)
        } else {
            self.node(FloatOp::Multiply, [signed, b, b])
        }
    }

    fn fused(&mut self, a: Term, b: Term, c: Term) -> Term {
        if self.is_neutral(c) {
            return self.product(a, b);
        }
        let (a, b, is_negated) = self.factors(a, b);
        let signed = self.negated(a, is_negated);
        if self.is_power(b, 0) {
            self.sum(signed, c)
        } else {
            self.node(FloatOp::MultiplyAdd, [signed, b, c])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::sample::draw;
    use super::super::world::Unknown;
    use super::*;
    use crate::decide::evaluate;
    use crate::solver::Model;

    /// The same random expression, as it is and rewritten.
    fn expression(
        world: &mut World,
        random: &mut fastrand::Rng,
        format: FloatFormat,
        depth: u32,
    ) -> [Term; 2] {
        let (width, sign) = (format.width(), u128::from(format.sign_bit()));
        let one = u128::from((format.infinity() >> 1) & format.infinity());
        let operands: Vec<_> =
            (0..3 * depth.min(1)).map(|_| expression(world, random, format, depth - 1)).collect();
        let rounding = world.constant(random.u128(..4), 2);
        match random.usize(..if depth == 0 { 2 } else { 9 }) {
            0 => [world.common(Unknown::Parameter(random.u64(..2)), width); 2],
            1 => {
                let magnitude = [0, one, one + (1 << format.fraction_bits()), one + 1][random.usize(..4)];
                [world.constant(magnitude | (sign * random.u128(..2)), width); 2]
            }
            2 => {
                let bit = world.constant(sign, width);
                let [plain, other] = operands[0].map(|of| Node::Binary(BinaryOp::Xor, of, bit));
                [world.add(plain, width), integer(world, other, width)]
            }
            kind => {
                let op = [FloatOp::Add, FloatOp::Multiply, FloatOp::MultiplyAdd][kind % 3];
                let [plain, other] = [0, 1].map(|side| [0, 1, 2].map(|nth| operands[nth][side]));
                [
                    world.add(Node::Float(op, format, plain, rounding), width),
                    float(world, op, format, other, rounding),
                ]
            }
        }
    }

    #[test]
    fn float_rewrites_keep_every_bit() {
        let mut changed = 0;
        for seed in 0..4000 {
            let (world, random) = (&mut World::new(), &mut fastrand::Rng::with_seed(seed));
            let format = FloatFormat::ALL[seed as usize % 4];
            let [plain, rewritten] = expression(world, random, format, 1 + seed as u32 % 3);
            changed += usize::from(plain != rewritten);
            for _ in 0..24 {
                let value = |term| {
                    let edge = [0, 1, format.infinity(), format.infinity() + 1, format.infinity() - 1]
                        [random.usize(..5)];
                    let edge = edge | (format.sign_bit() * random.u64(..2));
                    (term, if random.bool() { edge.into() } else { draw(random, world.width(term), &[]) })
                };
                let values = evaluate(world, &Model(world.iter().map(value).collect()));
                assert_eq!(values[plain.index()], values[rewritten.index()], "seed {seed}");
            }
        }
        assert!(changed > 2000);
    }

    #[test]
    fn integer_rewrites_keep_every_bit() {
        for seed in 0..3000 {
            let (source, root, model) = crate::testing::random_term(seed);
            let (world, mut moved, mut values) = (&mut World::new(), Vec::<Term>::new(), Model::default());
            for term in source.iter() {
                let (node, width) =
                    (source.node(term).map(|operand| moved[operand.index()]), source.width(term));
                moved.push(match node {
                    Node::Var(number) => world.common(Unknown::Parameter(number as u64), width),
                    _ => integer(world, node, width),
                });
                values.0.extend(model.0.get(&term).map(|&value| (moved[term.index()], value)));
            }
            let rewritten = values.evaluate(world)[moved[root.index()].index()];
            assert_eq!(rewritten, model.evaluate(&source)[root.index()], "seed {seed}");
        }
    }
}
