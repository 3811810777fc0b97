//! The values of terms in many samples at once, each worked out when it is first wanted.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sassure_lang::ir::{BinaryOp, FloatFormat, LANES, Looseness, Node, Rounding, Space, Term, mask};
use sassure_semantics::float;

use super::sample::{Kind, Sample, Sampler};
use super::world::{Unknown, World};

/// By slot: a sample's one lane, or each of its lanes if terms cross them.
pub type Row = Rc<[u128]>;

pub struct Table<'a> {
    sampler: &'a Sampler<'a>,
    pub samples: Vec<Sample>,
    values: FxHashMap<Term, Row>,
    /// `None` is no doubt in any slot.
    doubts: FxHashMap<Term, Option<Row>>,
}

pub fn is_nan(format: FloatFormat, bits: u128) -> bool {
    bits as u64 & format.canonical_nan() > format.infinity()
}

impl<'a> Table<'a> {
    pub fn new(sampler: &'a Sampler<'a>, samples: Vec<Sample>) -> Self {
        Table { sampler, samples, values: FxHashMap::default(), doubts: FxHashMap::default() }
    }

    /// The batch of this number, with about this many slots.
    pub fn drawn(sampler: &'a Sampler<'a>, kind: Kind, batch: u64, slots: usize) -> Self {
        let count = if sampler.crosses_lanes { (slots / 8).max(4) } else { slots } as u64;
        Table::new(
            sampler,
            (batch * count..(batch + 1) * count).map(|seed| sampler.sample(kind, seed)).collect(),
        )
    }

    fn lanes(&self) -> usize {
        if self.sampler.crosses_lanes { LANES } else { 1 }
    }

    pub fn slots(&self) -> usize {
        self.samples.len() * self.lanes()
    }

    /// The slot's sample, looking at the slot's lane.
    pub fn sample_at(&self, slot: usize) -> Sample {
        Sample { lane: self.lane_at(slot), ..self.samples[slot / self.lanes()].clone() }
    }

    pub fn lane_at(&self, slot: usize) -> usize {
        if self.sampler.crosses_lanes { slot % LANES } else { self.samples[slot].lane }
    }

    /// In a table of one sample.
    pub fn own_slot(&self) -> usize {
        self.samples[0].lane % self.lanes()
    }

    pub fn signature(&mut self, world: &World, term: Term) -> (u32, u64) {
        (world.width(term), FxBuildHasher.hash_one(self.values(world, term)))
    }

    /// The same for two floats that differ only in which NaN they are.
    pub fn float_signature(&mut self, world: &World, format: FloatFormat, term: Term) -> u64 {
        let values = self.values(world, term);
        FxBuildHasher
            .hash_one(Vec::from_iter(values.iter().map(|&bits| (!is_nan(format, bits)).then_some(bits))))
    }

    pub fn values(&mut self, world: &World, term: Term) -> Row {
        if let Some(row) = self.values.get(&term) {
            return row.clone();
        }
        let (node, width, mut operands) = (world.node(term), world.width(term), Vec::with_capacity(4));
        node.for_each_operand(|operand| operands.push((operand, self.values(world, operand))));
        let (slots, lanes, of) =
            (0..self.slots(), self.lanes(), |nth: usize, slot: usize| operands[nth].1[slot]);
        let row: Row = match node {
            _ if term == world.lane => slots.map(|slot| self.lane_at(slot) as u128).collect(),
            _ if let Some((number, argument)) = world.application(term) => slots
                .map(|slot| {
                    self.sampler.value(
                        world,
                        &self.samples[slot / lanes],
                        number,
                        argument.map_or(0, |_| of(0, slot)),
                        width,
                    )
                })
                .collect(),
            Node::Binary(op, a, b) => {
                let (left, right) = (world.width(a), world.width(b));
                slots.map(|slot| op.apply(of(0, slot), of(1, slot), left, right) & mask(width)).collect()
            }
            Node::Float(op, format, ..) => slots
                .map(|slot| {
                    float::apply(
                        op,
                        format,
                        [0, 1, 2].map(|nth| of(nth, slot)),
                        Rounding::from_bits(of(3, slot)),
                    )
                })
                .collect(),
            Node::Gather(..) => {
                slots.map(|slot| of(0, slot - slot % lanes + of(1, slot) as usize % lanes)).collect()
            }
            Node::Ballot(_) => operands[0]
                .1
                .chunks(lanes)
                .flat_map(|warp| {
                    std::iter::repeat_n(warp.iter().rfold(0, |bits, bit| bits << 1 | bit), lanes)
                })
                .collect(),
            Node::Loose(..) => operands[0].1.clone(),
            _ => slots
                .map(|slot| {
                    let value = |operand| {
                        operands.iter().find(|(own, _)| *own == operand).map_or(0, |(_, row)| row[slot])
                    };
                    world.apply(term, value).unwrap_or_else(|| unreachable!("{node:?} in a run"))
                })
                .collect(),
        };
        self.values.insert(term, row.clone());
        row
    }

    /// The bits that hardware, or a compiler within its rights, could give otherwise.
    pub fn doubts(&mut self, world: &World, term: Term) -> Option<Row> {
        if let Some(row) = self.doubts.get(&term) {
            return row.clone();
        }
        let (node, all, mut operands) = (world.node(term), mask(world.width(term)), Vec::new());
        node.for_each_operand(|operand| {
            operands.push((self.values(world, operand), self.doubts(world, operand)))
        });
        let is_open = match world.unknown_of(term) {
            Some(Unknown::Noise { .. } | Unknown::Fused(_) | Unknown::Memory(Space::Local)) => true,
            Some(unknown @ Unknown::Memory(Space::Shared)) => self.sampler.is_hidden(unknown, 0),
            _ => matches!(node, Node::Loose(looseness, _) if looseness.is_doubt()),
        };
        let is_reached =
            is_open || matches!(node, Node::Loose(..)) || operands.iter().any(|(_, doubts)| doubts.is_some());
        let lanes = self.lanes();
        let in_slot = |slot: usize| {
            let doubt_at = |nth: usize, slot: usize| operands[nth].1.as_ref().map_or(0, |row| row[slot]);
            let (value, doubt) = (|nth: usize| operands[nth].0[slot], |nth: usize| doubt_at(nth, slot));
            let (all_if, warp) = (|is_doubted: bool| if is_doubted { all } else { 0 }, slot - slot % lanes);
            all & match node {
                _ if is_open => all,
                Node::Loose(Looseness::AnyNan(format), _) if is_nan(format, value(0)) => {
                    doubt(0) | !u128::from(format.infinity())
                }
                Node::Loose(..) => doubt(0),
                Node::Select(..) if doubt(0) == 0 => doubt(if value(0) != 0 { 1 } else { 2 }),
                Node::Select(..) => doubt(1) | doubt(2) | (value(1) ^ value(2)),
                Node::Slice(_, low) => doubt(0) >> low,
                Node::Binary(BinaryOp::Concat, _, low) => doubt(0) << world.width(low) | doubt(1),
                Node::Binary(BinaryOp::And, ..) => doubt(0) & (doubt(1) | value(1)) | doubt(1) & value(0),
                Node::Binary(BinaryOp::Or, ..) => doubt(0) & (doubt(1) | !value(1)) | doubt(1) & !value(0),
                Node::Binary(BinaryOp::Xor, ..) => doubt(0) | doubt(1),
                Node::Gather(..) if doubt(1) == 0 => doubt_at(0, warp + value(1) as usize % lanes),
                Node::Ballot(_) => {
                    (warp..warp + lanes).rfold(0, |bits, other| bits << 1 | doubt_at(0, other))
                }
                Node::Float(op, format, ..) if op.operand_width(format) == format.width() => {
                    let is_some_nan =
                        |nth| is_nan(format, value(nth)) && doubt(nth) & u128::from(format.infinity()) == 0;
                    all_if((0..op.arity()).any(|nth| doubt(nth) != 0 && !is_some_nan(nth)))
                }
                _ => all_if((0..operands.len()).any(|nth| doubt(nth) != 0)),
            }
        };
        let row = is_reached
            .then(|| Row::from_iter((0..self.slots()).map(in_slot)))
            .filter(|row| row.iter().any(|&bits| bits != 0));
        self.doubts.insert(term, row.clone());
        row
    }

    pub fn doubt_at(&mut self, world: &World, term: Term, slot: usize) -> u128 {
        self.doubts(world, term).map_or(0, |row| row[slot])
    }

    /// Every unknown that has been looked at, in a table of one sample: its key and its value.
    pub fn consulted(&self, world: &World) -> Vec<((usize, u128), u128)> {
        let mut found = Vec::new();
        for (&term, row) in self.values.iter().filter(|(term, _)| **term != world.lane) {
            let Some((number, argument)) = world.application(term) else { continue };
            let key = |slot: usize| {
                self.sampler.key(world, number, argument.map_or(0, |of| self.values[&of][slot]))
            };
            found.extend(row.iter().enumerate().map(|(slot, &value)| (key(slot), value)));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
