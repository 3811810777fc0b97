//! Computes terms on demand, depth first, in all 32 lanes.

use sassure_lang::ir::{Effect, Input, LANES, Node, Rounding, Term, mask};

use super::evaluator::Evaluator;
use crate::{block_product, float};

impl Evaluator<'_, '_> {
    /// Those of these lanes in which a term is not zero.
    pub fn lanes_where(&mut self, lanes: u32, test: Term) -> u32 {
        self.compute(test);
        lanes & self.values.lanes(test)
    }

    /// Those of these lanes in which an effect happens. If there are any, its operands are
    /// computed.
    pub fn prepare(&mut self, effect: &Effect, lanes: u32) -> u32 {
        let lanes = self.lanes_where(lanes, effect.when);
        if lanes != 0 {
            effect.for_each_term(|term| self.compute(term));
        }
        lanes
    }

    /// Computes a term, after what it needs. This does not recurse, since a behaviour with an
    /// unrolled loop can be a very long chain.
    pub fn compute(&mut self, root: Term) {
        self.pending.push(root);
        while let Some(term) = self.pending.pop() {
            if self.values.has(term) {
                continue;
            }
            let node = self.step.behaviour.terms.node(term);
            if let Node::Loose(looseness, _) = node {
                self.is_tainted |= looseness.taints();
            }

            // Arithmetic on values that all lanes share is done once.
            let mut is_uniform = node.is_arithmetic();
            let depth = self.pending.len();
            let mut need = |operand: Term| {
                is_uniform &= self.values.is_uniform(operand);
                if !self.values.has(operand) {
                    self.pending.push(operand);
                }
            };
            match node {
                // An arm of a choice is needed only if some lane takes it.
                Node::Select(test, a, b) => {
                    need(test);
                    if self.values.has(test) {
                        let taking_a = self.values.lanes(test);
                        if taking_a != 0 {
                            need(a);
                        }
                        if taking_a != u32::MAX {
                            need(b);
                        }
                    }
                }
                _ => node.for_each_operand(need),
            }

            if self.pending.len() > depth {
                // The term comes up again after the operands that are missing.
                self.pending.insert(depth, term);
            } else if is_uniform {
                self.values.set(term, &[self.value_in(0, term)]);
            } else {
                self.values.set(term, &self.value_in_each_lane(term));
            }
        }
    }

    fn value_in_each_lane(&self, term: Term) -> [u128; LANES] {
        let terms = &self.step.behaviour.terms;
        let all = mask(terms.width(term));
        match terms.node(term) {
            // The commonest nodes are told apart once, and not in each lane.
            Node::Binary(op, a, b) => {
                let x = self.values.of(a);
                let y = self.values.of(b);
                let x_width = terms.width(a);
                let y_width = terms.width(b);
                std::array::from_fn(|lane| op.apply(x(lane), y(lane), x_width, y_width) & all)
            }
            Node::Slice(a, low) => {
                let x = self.values.of(a);
                std::array::from_fn(|lane| x(lane) >> low & all)
            }
            Node::Register(file, number) => {
                let number = self.values.get(number, 0) as u64;
                let lanes = match self.block.isa[file].wired_value(number) {
                    Some(value) => [value; LANES],
                    None => self
                        .warp
                        .registers
                        .get(&(file, number))
                        .copied()
                        .unwrap_or_default(),
                };
                lanes.map(u128::from)
            }
            Node::Ballot(test) => [(self.active & self.values.lanes(test)).into(); LANES],
            _ => std::array::from_fn(|lane| self.value_in(lane, term)),
        }
    }

    #[inline(always)]
    fn value_in(&self, lane: usize, term: Term) -> u128 {
        let terms = &self.step.behaviour.terms;
        let value = |operand: Term| self.values.get(operand, lane);
        match terms.node(term) {
            Node::Var(field) => self.step.fields[field].into(),
            Node::Float(op, format, operands, rounding) => {
                let rounding = Rounding::from_bits(value(rounding));
                float::apply(op, format, operands.map(value), rounding)
            }
            Node::BlockProduct(how, operands) => {
                block_product::apply(how, terms.width(operands.a[0]), operands.map(value))
            }
            Node::Input(input) => self.input(lane, input).into(),
            Node::Gather(source, from) => self.values.get(source, value(from) as usize % LANES),
            Node::Outcome(effect) => self.outcomes.get(&(effect, lane)).copied().unwrap_or(0),
            Node::Loose(kind, canonical) => match self.block.departure {
                Some(depart) => depart(kind, value(canonical), terms.width(term)),
                None => value(canonical),
            },
            node => match terms.apply(term, value) {
                Some(result) => result,
                None => unreachable!("{node:?} in a behaviour"),
            },
        }
    }

    fn input(&self, lane: usize, input: Input) -> u64 {
        let launch = self.block.launch;
        match input {
            Input::Thread(axis) => launch.thread_index(self.warp.number, lane)[axis].into(),
            Input::Block(axis) => self.block.index[axis].into(),
            Input::Grouping(grouping) => {
                launch.grouping(grouping).unwrap_or(self.block.rank.into())
            }
            Input::Lane => lane as u64,
            Input::Index => (self.first_index + lane) as u64,
            Input::Active => self.active.into(),
            Input::Running => self.step.running.into(),
            Input::Clock => self.warp.steps,
            Input::Votes => self.warp.tally.votes.into(),
            Input::Voters => self.warp.tally.voters.into(),
            Input::Live => self.warp.live().into(),
            Input::Pc => self.step.offset,
            Input::Pushed(kind) => self.pushed[lane].contains(&kind).into(),
            _ => launch
                .dimension(input)
                .expect("the other inputs are dimensions")
                .into(),
        }
    }
}
