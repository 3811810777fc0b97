//! The values and taints of terms in many samples at once, each worked out when it is first wanted.

use std::iter::repeat_n;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{BlockOperands, LANES, Node, Rounding, Space, Term, mask};
use sassure_semantics::{block_product, float};

use super::sampler::{Key, Kind, Sample, Sampler};
use super::taint::{self, Operand, Row};
use crate::terms::world::{Unknown, World};

pub struct Table<'a> {
    sampler: &'a Sampler<'a>,
    pub samples: Vec<Sample>,
    values: FxHashMap<Term, Row>,
    /// `None` if no slot has any taint.
    taints: FxHashMap<Term, Option<Row>>,
}

impl<'a> Table<'a> {
    pub fn new(sampler: &'a Sampler<'a>, samples: Vec<Sample>) -> Self {
        Table {
            sampler,
            samples,
            values: FxHashMap::default(),
            taints: FxHashMap::default(),
        }
    }

    /// The batch of samples with this number. It has about this many slots.
    pub fn drawn(sampler: &'a Sampler<'a>, kind: Kind, batch: u64, slots: usize) -> Self {
        let count = if sampler.crosses_lanes {
            (slots as u64 / 8).max(4)
        } else {
            slots as u64
        };
        let seeds = batch * count..(batch + 1) * count;
        let samples = seeds.map(|seed| sampler.sample(kind, seed));
        Table::new(sampler, samples.collect())
    }

    pub fn slots(&self) -> usize {
        self.samples.len() * self.lanes()
    }

    /// The slot's sample, looking at the slot's lane.
    pub fn sample_at(&self, slot: usize) -> Sample {
        Sample {
            lane: self.lane_at(slot),
            ..self.samples[slot / self.lanes()].clone()
        }
    }

    pub fn lane_at(&self, slot: usize) -> usize {
        if self.sampler.crosses_lanes {
            slot % LANES
        } else {
            self.samples[slot].lane
        }
    }

    /// In a table of one sample, the slot of the lane that it looks at.
    pub fn own_slot(&self) -> usize {
        self.samples[0].lane % self.lanes()
    }

    pub fn values(&mut self, world: &World, term: Term) -> Row {
        if let Some(row) = self.values.get(&term) {
            return row.clone();
        }
        let mut operands = Vec::with_capacity(4);
        let node = world.node(term);
        node.for_each_operand(|operand| operands.push((operand, self.values(world, operand))));
        let row = self.evaluate(world, term, &operands);
        self.values.insert(term, row.clone());
        row
    }

    /// The tainted bits of the term in one slot.
    pub fn taint_at(&mut self, world: &World, term: Term, slot: usize) -> u128 {
        self.taints(world, term).map_or(0, |row| row[slot])
    }

    /// In a table of one sample, every unknown that has been looked at, with its value.
    pub fn consulted(&self, world: &World) -> Vec<(Key, u128)> {
        let mut found = Vec::new();
        for (&term, row) in &self.values {
            let Some(application) = world.application(term).filter(|_| term != world.lane) else {
                continue;
            };
            for (slot, &value) in row.iter().enumerate() {
                let argument = application.argument.map_or(0, |of| self.values[&of][slot]);
                found.push((self.sampler.key(world, application.number, argument), value));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// How many slots a sample has.
    fn lanes(&self) -> usize {
        if self.sampler.crosses_lanes { LANES } else { 1 }
    }

    fn evaluate(&self, world: &World, term: Term, operands: &[(Term, Row)]) -> Row {
        let node = world.node(term);
        let width = world.width(term);
        let slots = 0..self.slots();
        let lanes = self.lanes();
        let operand = |nth: usize, slot: usize| operands[nth].1[slot];
        match node {
            _ if term == world.lane => slots.map(|slot| self.lane_at(slot) as u128).collect(),
            Node::Var(number) | Node::Apply(number, _) => slots
                .map(|slot| {
                    let argument = operands.first().map_or(0, |(_, row)| row[slot]);
                    let sample = &self.samples[slot / lanes];
                    self.sampler.value(world, sample, number, argument, width)
                })
                .collect(),
            // Most terms are of this kind, so it does without the search for operands below.
            Node::Binary(op, a, b) => {
                let left_width = world.width(a);
                let right_width = world.width(b);
                let apply = |left, right| op.apply(left, right, left_width, right_width);
                slots
                    .map(|slot| apply(operand(0, slot), operand(1, slot)) & mask(width))
                    .collect()
            }
            Node::Float(op, format, ..) => slots
                .map(|slot| {
                    let floats = [0, 1, 2].map(|nth| operand(nth, slot));
                    float::apply(op, format, floats, Rounding::from_bits(operand(3, slot)))
                })
                .collect(),
            Node::BlockProduct(how, block) => slots
                .map(|slot| {
                    let values = BlockOperands {
                        a: [operand(0, slot), operand(1, slot)],
                        b: [operand(2, slot), operand(3, slot)],
                        addend: operand(4, slot),
                        scale: operand(5, slot),
                    };
                    block_product::apply(how, world.width(block.a[0]), values)
                })
                .collect(),
            Node::Gather(..) => slots
                .map(|slot| {
                    let from = operand(1, slot) as usize % lanes;
                    operand(0, slot - slot % lanes + from)
                })
                .collect(),
            Node::Ballot(_) => {
                let ballot = |votes: &[u128]| votes.iter().rfold(0, |bits, vote| bits << 1 | vote);
                let warps = operands[0].1.chunks(lanes);
                warps
                    .flat_map(|warp| repeat_n(ballot(warp), lanes))
                    .collect()
            }
            Node::Loose(..) => operands[0].1.clone(),
            _ => slots
                .map(|slot| {
                    let value = world.apply(term, |wanted| {
                        let found = operands.iter().find(|(own, _)| *own == wanted);
                        found.map_or(0, |(_, row)| row[slot])
                    });
                    value.unwrap_or_else(|| unreachable!("{node:?} in a run"))
                })
                .collect(),
        }
    }

    fn taints(&mut self, world: &World, term: Term) -> Option<Row> {
        if let Some(row) = self.taints.get(&term) {
            return row.clone();
        }
        let node = world.node(term);
        let mut operands = Vec::new();
        node.for_each_operand(|operand| {
            operands.push(Operand {
                values: self.values(world, operand),
                taints: self.taints(world, operand),
            });
        });

        let may_be_tainted =
            matches!(node, Node::Loose(..)) || operands.iter().any(|one| one.taints.is_some());
        let row: Option<Row> = if self.is_source_of_taint(world, term) {
            Some(repeat_n(mask(world.width(term)), self.slots()).collect())
        } else if may_be_tainted {
            let in_slot = |slot| taint::propagate(world, term, &operands, self.lanes(), slot);
            Some((0..self.slots()).map(in_slot).collect())
        } else {
            None
        };
        let row = row.filter(|row| row.iter().any(|&bits| bits != 0));
        self.taints.insert(term, row.clone());
        row
    }

    fn is_source_of_taint(&self, world: &World, term: Term) -> bool {
        match world.unknown_of(term) {
            Some(
                Unknown::Noise { .. }
                | Unknown::Fused(_)
                | Unknown::Memory(Space::Local)
                | Unknown::Havoc(_)
                | Unknown::Driver(_)
                | Unknown::Supplied(_),
            ) => true,
            Some(unknown @ Unknown::Memory(Space::Shared)) => self.sampler.is_hidden(unknown, 0),
            _ => matches!(world.node(term), Node::Loose(looseness, _) if looseness.taints()),
        }
    }
}
