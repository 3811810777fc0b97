//! The values of a behaviour's terms at one step, each worked out when it is first wanted.
//!
//! Every kind of term and input is modelled, so the matches on them have no catch-all.
//!
//! A result that the spec does not know may be anything, so it gets unknown noise. One that the PTX
//! of a validation leaves to the compiler keeps its `Node::Loose`, until matching finds what was
//! chosen.

use sassure_lang::ir::{BinaryOp, FloatOp, Input, Looseness, Node, Term};

use super::fusion;
use super::noise::{Argument, Noise};
use super::run::Inexact;
use super::step::Step;
use crate::matching::lemmas;
use crate::oracle::is_product;
use crate::setup::graph::topmost;
use crate::terms::bitwise::Function;
use crate::terms::rewrite;
use crate::terms::world::Unknown;

const SUPPLIED: &str =
    "what the hardware supplies, such as a multiprocessor's number, is the same for both";
const REPEATABLE: &str = "where the spec does not know a result, the same instruction on the same \
                          operands gives the same one";

/// An operand of a sum that the compiler may fuse with it.
struct FusableProduct {
    /// Which of the sum's two operands it is.
    operand: usize,
    factors: [Term; 2],
}

impl Step<'_, '_> {
    /// The world's term for one of the behaviour's.
    pub fn value(&mut self, term: Term) -> Term {
        if let Some(&value) = self.values.get(&term) {
            return value;
        }
        let node = self.behaviour.terms.node(term);
        let value = match node {
            _ if let Some(value) = self.by_lemma(term) => value,
            Node::Binary(BinaryOp::And, address, bits)
                if let Some(count) = self.unread_bytes(address, bits) =>
            {
                count
            }
            // A short tree is left as it is, since the path may decide its parts.
            _ if let Some(function) = Function::of(&self.behaviour.terms, term)
                && function.size > 3 =>
            {
                let operands = function.operands.iter();
                let values: Vec<Term> = operands.map(|&operand| self.value(operand)).collect();
                function.apply(&self.behaviour.terms, self.executor.world, &values)
            }
            // The arm that is not taken is left alone, since working it out has effects on the run.
            Node::Select(test, a, b)
                if let test = self.value(test)
                    && let Some(holds) = self.executor.world.as_constant(test) =>
            {
                self.value(if holds != 0 { a } else { b })
            }
            Node::Select(test, a, b) if self.is_lane_test(test) => self.by_lane(test, [a, b]),
            Node::Register(file, number) => self.read((file, self.register_number(number))),
            Node::Input(input) => self.input(input),
            Node::Outcome(effect) => match self.outcomes.get(&effect) {
                Some(&outcome) => outcome,
                None => {
                    let width = self.behaviour.terms.width(term);
                    self.executor.world.constant(0, width)
                }
            },
            Node::Ballot(test) => {
                let test = self.value(test);
                let here = self.path.term(self.executor.world);
                let test = self.executor.share(&self.path, test);
                let both = self.executor.world.and(here, test);
                self.ballot(both)
            }
            Node::Gather(value, from) => self.gather(term, value, from),
            Node::Loose(looseness, inner) => {
                let was_in_estimate = self.is_in_estimate;
                self.is_in_estimate |= matches!(looseness, Looseness::Approximate(_));
                let nominal = self.value(inner);
                self.is_in_estimate = was_in_estimate;
                self.inexact(term, looseness, nominal)
            }
            Node::Const(_)
            | Node::Unary(..)
            | Node::Binary(..)
            | Node::Slice(..)
            | Node::SignExtend(_)
            | Node::Select(..)
            | Node::Float(..)
            | Node::BlockProduct(..) => self.arithmetic(term),
            Node::Var(_) | Node::Final(..) | Node::Apply(..) => {
                unreachable!("{node:?} in a specialised behaviour")
            }
        };
        let value = self.known.simplify(self.executor.world, value);
        self.values.insert(term, value);
        value
    }

    /// True if the behaviour's term is a bit of a ballot.
    fn is_lane_test(&mut self, test: Term) -> bool {
        let test = self.value(test);
        let world = &*self.executor.world;
        matches!(world.node(test), Node::Slice(lanes, _) if matches!(world.node(lanes), Node::Ballot(_)))
    }

    /// A choice whose first arm is worked out knowing that a lane takes part, so that what is
    /// gathered from that lane is defined.
    fn by_lane(&mut self, test: Term, [then, otherwise]: [Term; 2]) -> Term {
        let test = self.value(test);
        let otherwise = self.value(otherwise);
        let Some(known) = self.known.with(self.executor.world, test, true) else {
            return otherwise;
        };
        let outer_known = std::mem::replace(&mut self.known, known);
        let outer_values = self.values.clone();
        let then = self.value(then);
        self.known = outer_known;
        self.values = outer_values;
        let width = self.executor.world.width(then);
        let value = rewrite::integer(
            self.executor.world,
            Node::Select(test, then, otherwise),
            width,
        );
        self.executor.note(&self.path, value);
        value
    }

    fn input(&mut self, input: Input) -> Term {
        let executor = &mut *self.executor;
        match input {
            Input::Active => self.active_lanes(),
            Input::Running => self.running_lanes(),
            Input::Live => self.live_lanes(),
            Input::Pushed(kind) => {
                let is_pushed = topmost(&self.state.stack, kind).is_some();
                executor.world.boolean(is_pushed)
            }
            Input::Clock | Input::Index => executor.world.havoc(input.width()),
            Input::Votes | Input::Voters => {
                let mut barrier = self.state.tally(executor.world);
                if self.state.strand.is_staggered() {
                    let lane = executor.world.lane;
                    barrier = executor.world.concat(lane, barrier);
                }
                executor
                    .world
                    .at(Unknown::Tally(input), barrier, input.width())
            }
            Input::Thread(_)
            | Input::Block(_)
            | Input::BlockDim(_)
            | Input::GridDim(_)
            | Input::DynamicShared
            | Input::SharedSize
            | Input::LocalSize
            | Input::Grouping(_)
            | Input::Lane => {
                executor.run.reads_lane |= input == Input::Lane;
                executor.setting.input(executor.world, input)
            }
            Input::Pc => unreachable!("a behaviour is specialised to its offset"),
        }
    }

    /// The behaviour's `term`, which gathers `value` from the lane `from`. Nothing is known of a
    /// lane that is not here.
    fn gather(&mut self, term: Term, value: Term, from: Term) -> Term {
        let value = self.value(value);
        let from = self.value(from);
        let active = self.active_lanes();
        let fetched = self.fetch(value, from);
        let is_here = self.executor.world.lane_bit(active, from);
        let is_here = self.executor.world.canonical(is_here);
        let is_here = self.known.simplify(self.executor.world, is_here);

        // A behaviour with an open result of its own says what an absent lane gives.
        let is_open = |kind| matches!(kind, Looseness::Unspecified | Looseness::LeftOpen);
        if self.behaviour.looseness().any(is_open) || self.executor.world.is_constant(is_here, true)
        {
            return fetched;
        }
        let looseness = if self.executor.setting.is_source {
            Looseness::LeftOpen
        } else {
            Looseness::Unspecified
        };
        let stray = self.inexact(term, looseness, fetched);
        self.executor.world.select(is_here, fetched, stray)
    }

    /// The behaviour's `term`, for which the spec gives `nominal` and the hardware may not.
    fn inexact(&mut self, term: Term, looseness: Looseness, nominal: Term) -> Term {
        let executor = &mut *self.executor;
        let width = executor.world.width(nominal);
        match looseness {
            Looseness::LeftOpen
            | Looseness::Approximate(_)
            | Looseness::AnyNan(_)
            | Looseness::Fusable
                if executor.setting.is_source =>
            {
                executor.world.add(Node::Loose(looseness, nominal), width)
            }
            Looseness::Fusable => nominal,
            Looseness::Supplied(number) => {
                executor.run.assume(SUPPLIED);
                let departure = executor.world.at(Unknown::Supplied(number), nominal, width);
                executor.world.binary(BinaryOp::Xor, nominal, departure)
            }
            Looseness::Unspecified
            | Looseness::LeftOpen
            | Looseness::Approximate(_)
            | Looseness::AnyNan(_) => self.with_noise(term, looseness, nominal),
        }
    }

    fn with_noise(&mut self, term: Term, looseness: Looseness, nominal: Term) -> Term {
        let setting = self.executor.setting;
        if !setting.is_source {
            self.executor.assume_of_first(REPEATABLE);
        }
        let terms = &self.behaviour.terms;
        let noise = Noise::new(setting, self.state.index, terms, term, looseness);
        let mut values = Vec::new();
        for &argument in &noise.arguments {
            values.push(match argument {
                Argument::Value(part) => self.value(part),
                Argument::Lane => self.executor.world.lane,
            });
        }

        let world = &mut *self.executor.world;
        let width = world.width(nominal);
        let departure = noise.apply(world, &values, width);
        let mut actual = world.binary(BinaryOp::Xor, nominal, departure);
        if let Looseness::AnyNan(format) = looseness {
            actual = world.or_other_nan(format, nominal, actual);
        }
        self.executor.note(&self.path, nominal);
        self.executor.note(&self.path, actual);
        self.executor.run.inexact.push(Inexact {
            path: self.path.clone(),
            looseness,
            nominal,
            actual,
        });
        actual
    }

    /// One of the behaviour's terms that is a function of its operands.
    fn arithmetic(&mut self, term: Term) -> Term {
        let terms = &self.behaviour.terms;
        let width = terms.width(term);
        let node = terms.node(term);
        // What the solver cannot see into has to have the very same operands in both programs.
        let is_opaque = node.is_float_arithmetic()
            || matches!(
                node,
                Node::Binary(
                    BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder,
                    ..
                )
            );
        let path = self.path.clone();
        let node = node.map(|operand| {
            if is_opaque {
                self.shared_value(&path, operand)
            } else {
                self.value(operand)
            }
        });
        if node.is_float_arithmetic()
            && let Some(mut matcher) = self.executor.matcher()
        {
            node.for_each_operand(|operand| matcher.seal_extremum(operand));
        }
        let products = self.fusable_products(term);
        let is_source = self.executor.setting.is_source;
        let world = &mut *self.executor.world;
        let Node::Float(op, format, operands, rounding) = node else {
            if let Node::Binary(BinaryOp::Or, mask, own) = node
                && rewrite::is_own_bit(world, own)
                && self.known.is_covered_by(world, mask)
            {
                return mask;
            }
            let value = rewrite::integer(world, node, width);
            if let Node::Select(..) | Node::BlockProduct(..) = node {
                self.executor.note(&path, value);
            } else if let Node::Slice(product, 1..) = node
                && is_product(world, product)
            {
                return self.executor.share(&path, value);
            }
            return value;
        };
        if !is_source || op.result_format(format).is_none() {
            let value = rewrite::float(world, op, format, operands, rounding);
            if op.is_comparison() {
                self.executor.note(&path, value);
                return value;
            }
            return self.executor.share(&path, value);
        }
        let mut value = world.add(node, width);

        // The compiler may fuse a product into this sum, and may choose which NaN comes of it.
        if let Some(result_format) = op.result_format(format) {
            for product in products {
                let [a, b] = product.factors;
                let addend = operands[1 - product.operand];
                let fused = Node::Float(FloatOp::MultiplyAdd, format, [a, b, addend], rounding);
                let fused = world.add(fused, width);
                let choice = Unknown::Fused(world.len());
                let is_fused = world.per_warp(choice, 1);
                value = world.select(is_fused, fused, value);
            }
            value = world.add(Node::Loose(Looseness::AnyNan(result_format), value), width);
            self.executor.note(&path, value);
        }
        value
    }

    /// The source's term as the sequence that the leader has for it, if a lemma knows one.
    fn by_lemma(&mut self, term: Term) -> Option<Term> {
        let terms = &self.behaviour.terms;
        let may_apply = self.executor.setting.is_source
            && !self.is_in_estimate
            && lemmas::may_apply(terms, term)
            && self.executor.matcher()?.leader_approximates();
        if !may_apply {
            return None;
        }
        let path = self.path.clone();
        let mut best = None;
        for instance in lemmas::instances(terms, term) {
            let arguments = instance.arguments.iter();
            let arguments: Vec<Term> = arguments
                .map(|&one| self.shared_value(&path, one))
                .collect();
            let mut matcher = self.executor.matcher()?;
            match matcher.expand(&path, instance.lemma, &arguments) {
                Some(expanded) if expanded.is_matched => {
                    best = Some((expanded.value, instance.lemma));
                    break;
                }
                Some(expanded) => _ = best.get_or_insert((expanded.value, instance.lemma)),
                None => {}
            }
        }
        let (value, lemma) = best?;
        self.executor.run.assume(&lemma.assumption);
        Some(value)
    }

    /// None, unless the behaviour's term is a sum that the compiler may fuse.
    fn fusable_products(&mut self, sum: Term) -> Vec<FusableProduct> {
        let terms = &self.behaviour.terms;
        let Node::Float(FloatOp::Add, format, operands, _) = terms.node(sum) else {
            return Vec::new();
        };
        if !self.executor.setting.is_source || !fusion::may_fuse(terms) {
            return Vec::new();
        }
        let mut products = Vec::new();
        for (operand, &term) in operands[..2].iter().enumerate() {
            // A flush is seen through only where it is the sum's own, and the product has one too.
            let unflushed = fusion::without_flush(terms, format, term);
            let value = self.value(unflushed.unwrap_or(term));
            let world = &mut *self.executor.world;
            if let Some(factors) = fusion::factors(world, format, value, unflushed.is_some()) {
                products.push(FusableProduct { operand, factors });
            }
        }
        products
    }
}
