//! Peephole rewrites that give two spellings of one value the same term. Each holds bit for bit,
//! for every input.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BinaryOp, FloatFormat, FloatOp, Looseness, Node, Rounding, Term, mask};

use super::extremum;
use super::path::Path;
use super::world::World;

/// Adds any node.
pub fn any(world: &mut World, node: Node, width: u32) -> Term {
    match node {
        Node::Float(op, format, operands, rounding) => float(world, op, format, operands, rounding),
        _ => integer(world, node, width),
    }
}

/// Adds a node that is not a float operation, or gives an earlier term with its normal form.
pub fn integer(world: &mut World, node: Node, width: u32) -> Term {
    let term = peephole(world, node, width);
    world.canonical(term)
}

pub fn binary(world: &mut World, op: BinaryOp, a: Term, b: Term) -> Term {
    let width = op.result_width(world.width(a), world.width(b));
    integer(world, Node::Binary(op, a, b), width)
}

pub fn plus(world: &mut World, term: Term, constant: u128) -> Term {
    let width = world.width(term);
    let addend = world.constant(constant, width);
    binary(world, BinaryOp::Add, term, addend)
}

pub fn slice(world: &mut World, term: Term, low: u32, width: u32) -> Term {
    integer(world, Node::Slice(term, low), width)
}

/// `term`, with the terms that `known` has replaced. Each term that is rebuilt joins `known`.
pub fn substitute(world: &mut World, term: Term, known: &mut FxHashMap<Term, Term>) -> Term {
    if let Some(&replacement) = known.get(&term) {
        return replacement;
    }
    let old = world.node(term);
    let new = old.map(|operand| substitute(world, operand, known));
    let width = world.width(term);
    let rebuilt = if new == old {
        term
    } else {
        any(world, new, width)
    };
    known.insert(term, rebuilt);
    rebuilt
}

fn peephole(world: &mut World, node: Node, width: u32) -> Term {
    use BinaryOp::*;
    match node {
        Node::Binary(Equal, a, b) if let Some(distance) = world.distance(a, b) => {
            world.boolean(distance == 0)
        }
        Node::Binary(Less, a, b)
            if let Some(limit) = world.as_constant(b)
                && world.greatest(a) < limit =>
        {
            world.boolean(true)
        }
        // A test of a carry is that bit.
        Node::Binary(Less, a, b)
            if let Some(limit) = world.as_constant(b)
                && limit.is_power_of_two()
                && world.greatest(a) / 2 < limit =>
        {
            let bit = slice(world, a, limit.ilog2(), 1);
            world.not(bit)
        }
        Node::Binary(Equal, a, b)
            if let Some(value @ (0 | 1)) = world.as_constant(b)
                && world.width(a) > 1
                && world.greatest(a) == 1 =>
        {
            let bit = slice(world, a, 0, 1);
            world.equals(bit, value)
        }
        Node::Binary(And, a, b) if world.negated(a) == Some(b) || world.negated(b) == Some(a) => {
            world.constant(0, width)
        }
        Node::Binary(And, a, b) if let Some([narrow, _]) = nested_ballots(world, a, b) => narrow,
        Node::Binary(Or, a, b) if let Some([_, wide]) = nested_ballots(world, a, b) => wide,
        // A part of a result that may be open is such a result too.
        Node::Slice(whole, low)
            if let Node::Select(test, a, b) = world.node(whole)
                && let Node::Loose(Looseness::LeftOpen, nominal) = world.node(b) =>
        {
            let [defined, nominal] = [a, nominal].map(|arm| slice(world, arm, low, width));
            let open = world.add(Node::Loose(Looseness::LeftOpen, nominal), width);
            world.select(test, defined, open)
        }
        Node::Binary(Or, first, second)
            if let Some((op, a, b)) = as_at_most(world, [first, second]) =>
        {
            let is_above = binary(world, op, b, a);
            world.not(is_above)
        }
        // A constant goes on the right of a comparison.
        Node::Binary(op @ (Less | LessSigned), a, b)
            if let Some(limit) = world.as_constant(a)
                && world.as_constant(b).is_none() =>
        {
            let greatest = mask(world.width(a) - u32::from(op == LessSigned));
            if limit == greatest {
                return world.boolean(false);
            }
            let next = world.binary_constant(Add, a, 1);
            let is_at_most = binary(world, op, b, next);
            world.not(is_at_most)
        }
        Node::Binary(Xor | Subtract, a, b) if a == b => world.constant(0, width),
        Node::Binary(op @ (Add | Multiply | And | Or | Xor | Equal), a, b)
            if !are_in_order(world, a, b) =>
        {
            integer(world, Node::Binary(op, b, a), width)
        }
        Node::Binary(Multiply, a, b)
            if let Some(factor) = world.as_constant(b)
                && factor.is_power_of_two() =>
        {
            world.binary_constant(ShiftLeft, a, factor.ilog2().into())
        }
        // This is how the spec extends a sign that a field chooses.
        Node::Binary(Subtract, flipped, sign)
            if let Node::Binary(Xor, widened, bit) = world.node(flipped)
                && let Node::Binary(Concat, zeros, narrow) = world.node(widened)
                && bit == sign
                && world.is_constant(zeros, 0u8)
                && world.is_constant(sign, 1u128 << (world.width(narrow) - 1)) =>
        {
            world.resize_signed(narrow, width)
        }
        // A product of an odd width is as wide as its instruction needs, and not as its factors do.
        Node::Binary(Multiply, a, b)
            if !width.is_power_of_two()
                && let [Node::SignExtend(a), Node::SignExtend(b)] =
                    [a, b].map(|one| world.node(one))
                && let enough = world.width(a) + world.width(b)
                && enough < width =>
        {
            let [a, b] = [a, b].map(|factor| world.resize_signed(factor, enough));
            let product = binary(world, Multiply, a, b);
            world.resize_signed(product, width)
        }
        Node::Binary(op @ (Add | Xor), a, second)
            if let Node::Binary(inner, base, first) = world.node(a)
                && inner == op
                && world.as_constant(first).is_some()
                && world.as_constant(second).is_some() =>
        {
            let both = world.binary(op, first, second);
            world.binary(op, base, both)
        }
        // A mask of all lanes has the bit of any lane.
        Node::Slice(shifted, 0)
            if width == 1
                && let Node::Binary(ShiftRight, bits, count) = world.node(shifted)
                && world.is_constant(bits, mask(world.width(bits)))
                && world.greatest(count) < world.width(bits).into() =>
        {
            world.boolean(true)
        }
        Node::Slice(shifted, 0)
            if width == 1
                && let Node::Binary(ShiftRight, lanes, count) = world.node(shifted)
                && let Node::Ballot(test) = world.node(lanes)
                && is_the_lane(world, count) =>
        {
            test
        }
        Node::Select(test, a, b) if let Some(inner) = world.negated(test) => {
            peephole(world, Node::Select(inner, b, a), width)
        }
        Node::Select(test, a, b)
            if let Some(choice) = extremum::folded(world, test, [a, b], unquieted) =>
        {
            choice
        }
        Node::Gather(value, from) => world.gather(value, from),
        Node::Ballot(test) => world.ballot(test),
        _ => world.add(node, width),
    }
}

/// Adds a float operation, by IEEE arithmetic's identities. They rest on each NaN result being the
/// same NaN.
pub fn float(
    world: &mut World,
    op: FloatOp,
    format: FloatFormat,
    operands: [Term; 3],
    rounding: Term,
) -> Term {
    let mut float = Float {
        world,
        format,
        rounding,
    };
    let [a, b, c] = match op {
        FloatOp::FromInteger(_) => operands,
        _ => operands.map(|operand| float.without_quieting(operand)),
    };
    let result = match op {
        FloatOp::Add => float.sum(a, b),
        FloatOp::Multiply => float.product(a, b),
        FloatOp::MultiplyAdd => float.fused(a, b, c),
        FloatOp::Divide if let Some(inverse) = float.exact_inverse(b) => float.product(a, inverse),
        FloatOp::ConvertTo(to) if to == format => float.quieted(a),
        FloatOp::ConvertTo(FloatFormat::F32) if format == FloatFormat::Bf16 => float.widened(a),
        FloatOp::Equal => float.node(op, [a.min(b), a.max(b), c]),
        _ => float.node(op, [a, b, c]),
    };
    let is_unchanged = match world.node(result) {
        Node::Float(own, _, kept, _) => own == op && kept[..op.arity()] == operands[..op.arity()],
        Node::Const(_) => true,
        _ => false,
    };
    world.has_used_identities |= !is_unchanged && !op.is_comparison();
    result
}

/// The float, without a step that only makes each NaN the same one.
fn unquieted(world: &mut World, format: FloatFormat, term: Term) -> Term {
    let rounding = world.constant(0, 2);
    let mut float = Float {
        world,
        format,
        rounding,
    };
    float.without_quieting(term)
}

/// The result of a float operation, if all its operands are constant.
pub fn folded(
    world: &mut World,
    op: FloatOp,
    format: FloatFormat,
    operands: [Term; 3],
    rounding: Term,
) -> Option<Term> {
    let [a, b, c] = operands.map(|operand| world.as_constant(operand));
    let rounding = Rounding::from_bits(world.as_constant(rounding)?);
    let value = sassure_semantics::float::apply(op, format, [a?, b?, c?], rounding);
    Some(world.constant(value, op.result_width(format)))
}

/// The normal order of operands that commute: older terms first, and constants last.
fn are_in_order(world: &World, a: Term, b: Term) -> bool {
    let rank = |term| (world.as_constant(term).is_some(), term);
    rank(a) <= rank(b)
}

/// The two in that order, if they are ballots of which the first plainly has no lane that the second
/// lacks.
pub fn nested_ballots(world: &World, a: Term, b: Term) -> Option<[Term; 2]> {
    let (Node::Ballot(a_test), Node::Ballot(b_test)) = (world.node(a), world.node(b)) else {
        return None;
    };
    let implies = |premise, conclusion| {
        let path = Path::default().with(world, premise, true);
        path.is_none_or(|path| path.implies(world, conclusion))
    };
    if implies(a_test, b_test) {
        Some([a, b])
    } else {
        implies(b_test, a_test).then_some([b, a])
    }
}

/// The comparison and its operands, if the two conditions are `a < b` and `a == b`.
fn as_at_most(world: &World, [first, second]: [Term; 2]) -> Option<(BinaryOp, Term, Term)> {
    [[first, second], [second, first]]
        .into_iter()
        .find_map(|conditions| match conditions.map(|one| world.node(one)) {
            [
                Node::Binary(op @ (BinaryOp::Less | BinaryOp::LessSigned), a, b),
                Node::Binary(BinaryOp::Equal, c, d),
            ] if [c, d] == [a, b] || [d, c] == [a, b] => Some((op, a, b)),
            _ => None,
        })
}

/// True for the mask that has this lane alone.
pub fn is_own_bit(world: &World, term: Term) -> bool {
    match world.node(term) {
        Node::Binary(BinaryOp::ShiftLeft, one, count) => {
            world.is_constant(one, 1u8) && is_the_lane(world, count)
        }
        _ => false,
    }
}

fn is_the_lane(world: &World, term: Term) -> bool {
    match world.node(term) {
        Node::Binary(BinaryOp::Concat, high, low) => {
            world.is_constant(high, 0u8) && is_the_lane(world, low)
        }
        _ => term == world.lane,
    }
}

/// Builds operations of one format and rounding.
struct Float<'w> {
    world: &'w mut World,
    format: FloatFormat,
    rounding: Term,
}

/// The factors of a product, in their normal order and without their negations.
struct Factors {
    first: Term,
    second: Term,
    is_negated: bool,
}

impl Float<'_> {
    fn sum(&mut self, a: Term, b: Term) -> Term {
        if self.is_neutral(b) {
            self.quieted(a)
        } else if self.is_neutral(a) {
            self.quieted(b)
        } else {
            self.node(FloatOp::Add, [a.min(b), a.max(b), a])
        }
    }

    fn product(&mut self, a: Term, b: Term) -> Term {
        let factors = self.factors(a, b);
        let signed = self.negated_if(factors.is_negated, factors.first);
        let second = factors.second;
        if self.is_power_of_two(second, 0) {
            self.quieted(signed)
        } else if factors.is_negated && self.rounds(&[Rounding::Nearest, Rounding::TowardZero]) {
            let plain = self.product(factors.first, second);
            let negated = self.negated_if(true, plain);
            self.quieted(negated)
        } else if self.is_power_of_two(second, 1) {
            self.sum(signed, signed)
        } else {
            self.node(FloatOp::Multiply, [signed, second, second])
        }
    }

    fn fused(&mut self, a: Term, b: Term, addend: Term) -> Term {
        if self.is_neutral(addend) {
            return self.product(a, b);
        }
        let factors = self.factors(a, b);
        let signed = self.negated_if(factors.is_negated, factors.first);
        let are_zeros =
            [factors.first, factors.second].map(|factor| self.world.is_constant(factor, 0u8));
        if self.is_power_of_two(factors.second, 0) || are_zeros == [true; 2] {
            self.sum(signed, addend)
        } else {
            self.node(FloatOp::MultiplyAdd, [signed, factors.second, addend])
        }
    }

    /// A `bf16` is the upper half of the single that has its value.
    fn widened(&mut self, term: Term) -> Term {
        let zeros = self.world.constant(0, 16);
        let single = binary(self.world, BinaryOp::Concat, term, zeros);
        self.format = FloatFormat::F32;
        self.quieted(single)
    }

    fn node(&mut self, op: FloatOp, mut operands: [Term; 3]) -> Term {
        // Operands that the operation does not use repeat the first.
        let first = operands[0];
        operands[op.arity()..].fill(first);
        let rounding = if op.is_comparison() {
            self.world.constant(0, 2)
        } else {
            self.rounding
        };
        folded(self.world, op, self.format, operands, rounding).unwrap_or_else(|| {
            let node = Node::Float(op, self.format, operands, rounding);
            self.world.add(node, op.result_width(self.format))
        })
    }

    fn factors(&mut self, a: Term, b: Term) -> Factors {
        let (a, a_is_negated) = self.without_sign(a);
        let (b, b_is_negated) = self.without_sign(b);
        let [a, b] = if a == b {
            [self.before_abs(a); 2]
        } else {
            [a, b]
        };
        let is_ordered = are_in_order(self.world, a, b);
        Factors {
            first: if is_ordered { a } else { b },
            second: if is_ordered { b } else { a },
            is_negated: a_is_negated != b_is_negated,
        }
    }

    /// The term without a negation, and true if it had one.
    fn without_sign(&mut self, term: Term) -> (Term, bool) {
        let sign = self.format.sign_bit();
        let is_negated = match self.world.node(term) {
            Node::Const(bits) => bits & u128::from(sign) != 0,
            Node::Binary(BinaryOp::Xor, _, bit) => self.world.is_constant(bit, sign),
            _ => false,
        };
        let plain = self.negated_if(is_negated, term);
        (self.without_quieting(plain), is_negated)
    }

    /// The `x` of `|x|`, without a sign of its own. Any other term is given back.
    fn before_abs(&mut self, term: Term) -> Term {
        let width = self.format.width();
        let inner = match self.world.node(term) {
            Node::Binary(BinaryOp::And, inner, kept)
                if self.world.is_constant(kept, mask(width - 1)) =>
            {
                inner
            }
            Node::Binary(BinaryOp::Concat, sign, rest)
                if self.world.is_constant(sign, 0u8)
                    && self.world.width(sign) == 1
                    && let Node::Slice(inner, 0) = self.world.node(rest)
                    && self.world.width(inner) == width =>
            {
                inner
            }
            _ => return term,
        };
        let inner = self.without_quieting(inner);
        self.without_sign(inner).0
    }

    fn negated_if(&mut self, negates: bool, term: Term) -> Term {
        let width = self.format.width();
        let sign = if negates { self.format.sign_bit() } else { 0 };
        let sign = self.world.constant(sign.into(), width);
        integer(self.world, Node::Binary(BinaryOp::Xor, term, sign), width)
    }

    /// The term, or the one NaN that results have.
    fn quieted(&mut self, term: Term) -> Term {
        if let Node::Float(op, format, ..) = self.world.node(term)
            && op.result_format(format) == Some(self.format)
        {
            return term;
        }
        let nan = self.format.canonical_nan().into();
        let nan = self.world.constant(nan, self.format.width());
        let is_number = self.node(FloatOp::Equal, [term; 3]);
        self.world.select(is_number, term, nan)
    }

    /// Undoes `quieted` for an operand, since no operation tells one NaN from another.
    fn without_quieting(&mut self, term: Term) -> Term {
        match self.world.node(term) {
            Node::Select(test, value, nan)
                if self.world.is_constant(nan, self.format.canonical_nan())
                    && let Node::Float(FloatOp::Equal, format, [a, b, _], _) =
                        self.world.node(test)
                    && format == self.format
                    && [a, b] == [value; 2] =>
            {
                value
            }
            Node::Binary(BinaryOp::Xor, inner, bit)
                if self.world.is_constant(bit, self.format.sign_bit()) =>
            {
                let inner = self.without_quieting(inner);
                self.negated_if(true, inner)
            }
            _ => term,
        }
    }

    /// The reciprocal of a constant power of two, if both are normal numbers.
    fn exact_inverse(&mut self, term: Term) -> Option<Term> {
        let bits = self.world.as_constant(term)? as u64;
        let sign = bits & self.format.sign_bit();
        let size = bits ^ sign;
        let inverse_size = (2 * one(self.format)).checked_sub(size)?;
        let is_power = size & !self.format.infinity() == 0 && size != 0 && inverse_size != 0;
        is_power.then(|| {
            self.world
                .constant((sign | inverse_size).into(), self.format.width())
        })
    }

    /// True if the rounding is surely one of these.
    fn rounds(&self, modes: &[Rounding]) -> bool {
        let bits = self.world.as_constant(self.rounding);
        bits.is_some_and(|bits| modes.contains(&Rounding::from_bits(bits)))
    }

    /// True if adding the term changes no number. Rounding down, +0 + -0 is -0.
    fn is_neutral(&self, term: Term) -> bool {
        if self.world.is_constant(term, self.format.sign_bit()) {
            self.rounds(&[Rounding::Nearest, Rounding::Up, Rounding::TowardZero])
        } else {
            self.world.is_constant(term, 0u8) && self.rounds(&[Rounding::Down])
        }
    }

    fn is_power_of_two(&self, term: Term, exponent: u64) -> bool {
        let bits = one(self.format) + (exponent << self.format.fraction_bits());
        self.world.is_constant(term, bits)
    }
}

/// The bits of 1.0.
fn one(format: FloatFormat) -> u64 {
    (format.infinity() >> 1) & format.infinity()
}

#[cfg(test)]
mod tests {
    use arbitrary::Unstructured;
    use fastrand::Rng;
    use sassure_checker::Model;
    use sassure_fuzz::{seeded_bytes, terms};
    use sassure_lang::ir::Builder;

    use super::*;
    use crate::terms::values::draw;
    use crate::terms::world::Unknown;

    /// One random expression, twice.
    #[derive(Clone, Copy)]
    struct Expression {
        plain: Term,
        rewritten: Term,
    }

    fn expression(world: &mut World, rng: &mut Rng, format: FloatFormat, depth: u32) -> Expression {
        let width = format.width();
        let leaf = |term| Expression {
            plain: term,
            rewritten: term,
        };
        match rng.usize(..if depth == 0 { 2 } else { 9 }) {
            0 => leaf(world.per_warp(Unknown::Parameter(rng.u64(..2)), width)),
            1 => {
                let two = one(format) + (1 << format.fraction_bits());
                let magnitude = [0, one(format), two, one(format) + 1][rng.usize(..4)];
                let sign = format.sign_bit() * rng.u64(..2);
                leaf(world.constant((magnitude | sign).into(), width))
            }
            2 => {
                let operand = expression(world, rng, format, depth - 1);
                let (op, bits) = if rng.bool() {
                    (BinaryOp::Xor, format.sign_bit())
                } else {
                    (BinaryOp::And, format.sign_bit() - 1)
                };
                let bits = world.constant(bits.into(), width);
                let negation = |term| Node::Binary(op, term, bits);
                Expression {
                    plain: world.add(negation(operand.plain), width),
                    rewritten: integer(world, negation(operand.rewritten), width),
                }
            }
            kind => {
                let op = [
                    FloatOp::Add,
                    FloatOp::Multiply,
                    FloatOp::MultiplyAdd,
                    FloatOp::Divide,
                    FloatOp::ConvertTo(format),
                ][kind % 5];
                let mut operands = [(); 3].map(|()| expression(world, rng, format, depth - 1));
                if rng.usize(..4) == 0 {
                    operands[1] = operands[0];
                }
                let rounding = world.constant(rng.u128(..4), 2);
                let plain = operands.map(|operand| operand.plain);
                let rewritten = operands.map(|operand| operand.rewritten);
                Expression {
                    plain: world.add(Node::Float(op, format, plain, rounding), width),
                    rewritten: float(world, op, format, rewritten, rounding),
                }
            }
        }
    }

    fn float_value(rng: &mut Rng, format: FloatFormat, width: u32) -> u128 {
        if rng.bool() {
            return draw(rng, width, &[]);
        }
        let infinity = format.infinity();
        let edge = [0, 1, infinity, infinity + 1, infinity - 1][rng.usize(..5)];
        (edge | (format.sign_bit() * rng.u64(..2))).into()
    }

    #[test]
    fn float_rewrites_keep_every_bit() {
        let mut changed = 0;
        for seed in 0..6000 {
            let world = &mut World::new();
            let rng = &mut Rng::with_seed(seed);
            let format = FloatFormat::ALL[seed as usize % 4];
            let both = expression(world, rng, format, 1 + seed as u32 % 3);
            changed += usize::from(both.plain != both.rewritten);
            for _ in 0..24 {
                let value = |term| (term, float_value(rng, format, world.width(term)));
                let values = Model(world.iter().map(value).collect()).evaluate_with_floats(world);
                assert_eq!(
                    values[both.plain.index()],
                    values[both.rewritten.index()],
                    "seed {seed}"
                );
            }
        }
        assert!(changed > 2000, "{changed}");
    }

    #[test]
    fn each_bf16_is_widened_to_the_same_bits() {
        let world = &mut World::new();
        let narrow = world.per_warp(Unknown::Parameter(0), 16);
        let op = FloatOp::ConvertTo(FloatFormat::F32);
        let rounding = world.constant(0, 2);
        let plain = world.add(
            Node::Float(op, FloatFormat::Bf16, [narrow; 3], rounding),
            32,
        );
        let rewritten = float(world, op, FloatFormat::Bf16, [narrow; 3], rounding);
        assert_ne!(plain, rewritten);
        for bits in 0..1 << 16 {
            let values = Model([(narrow, bits)].into_iter().collect()).evaluate_with_floats(world);
            assert_eq!(
                values[plain.index()],
                values[rewritten.index()],
                "{bits:#x}"
            );
        }
    }

    #[test]
    fn integer_rewrites_keep_every_bit() {
        for seed in 0..3000 {
            let bytes = seeded_bytes(seed, 4096);
            let source = &mut Unstructured::new(&bytes);
            let mut width = || *source.choose(&[1, 2, 4, 8, 16, 32, 33, 64, 128]).unwrap();
            let mut plain = Builder::verbatim();
            let leaves = [0, 1, 2].map(|number| plain.add(Node::Var(number), width()));
            let root_width = width();
            let root = terms::arithmetic(source, &mut plain, &leaves, root_width, 4).unwrap();

            let world = &mut World::new();
            let mut copies: Vec<Term> = Vec::new();
            let mut plain_model = Model::default();
            let mut model = Model::default();
            for term in plain.iter() {
                let width = plain.width(term);
                let copy = match plain.node(term).map(|operand| copies[operand.index()]) {
                    Node::Var(number) => {
                        let copy = world.per_warp(Unknown::Parameter(number as u64), width);
                        let value = terms::number(source).unwrap() & mask(width);
                        plain_model.0.insert(term, value);
                        model.0.insert(copy, value);
                        copy
                    }
                    node => integer(world, node, width),
                };
                copies.push(copy);
            }
            assert_eq!(
                model.evaluate(world)[copies[root.index()].index()],
                plain_model.evaluate(&plain)[root.index()],
                "seed {seed}"
            );
        }
    }
}
