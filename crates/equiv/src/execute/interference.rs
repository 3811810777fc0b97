//! What concurrent strands do to each other: through a register that the warp has once, or by
//! meeting by chance.
//!
//! A run logs both. If the log shows interference, the run is made again with those values
//! havocked, until it reaches a fixed point.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::ir::Term;

use super::strand::Strand;
use crate::setup::program::Register;
use crate::terms::world::World;

#[derive(Clone, Default)]
pub struct Interference {
    /// The instructions at which another strand may have changed a register.
    pub reads: BTreeSet<(usize, Register)>,
    /// The instructions that work across lanes, and that two strands may or may not run as one.
    pub crossings: BTreeSet<usize>,
}

/// What strands did while the warp was not whole.
#[derive(Default)]
pub struct Log {
    reads: BTreeMap<Register, BTreeSet<Read>>,
    writes: BTreeMap<Register, BTreeSet<(Strand, Term)>>,
    /// By instruction, the strands that worked across lanes there.
    crossings: BTreeMap<usize, BTreeSet<Strand>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Read {
    strand: Strand,
    value: Term,
    index: usize,
}

impl Log {
    pub fn read(&mut self, strand: &Strand, index: usize, register: Register, value: Term) {
        if !strand.is_whole() {
            self.reads.entry(register).or_default().insert(Read {
                strand: strand.clone(),
                value,
                index,
            });
        }
    }

    pub fn write(&mut self, strand: &Strand, register: Register, value: Term) {
        if !strand.is_whole() {
            let writes = self.writes.entry(register).or_default();
            writes.insert((strand.clone(), value));
        }
    }

    pub fn cross(&mut self, strand: &Strand, index: usize) {
        if !strand.is_whole() && !strand.is_apart() {
            let strands = self.crossings.entry(index).or_default();
            strands.insert(strand.clone());
        }
    }
}

impl Interference {
    /// Adds what the log shows. True if any of it is new.
    pub fn grow(&mut self, world: &mut World, log: &Log) -> bool {
        let mut has_grown = false;
        for (&register, reads) in &log.reads {
            for read in reads {
                let mut writes = log.writes.get(&register).into_iter().flatten();
                let is_changed = writes.any(|(writer, written)| {
                    read.strand.is_concurrent_with(writer)
                        && !(read.value == *written && is_steady(world, read.value))
                });
                if is_changed {
                    has_grown |= self.reads.insert((read.index, register));
                }
            }
        }
        for (&index, strands) in &log.crossings {
            let has_rival =
                |one: &Strand| strands.iter().any(|other| one.is_concurrent_with(other));
            if strands.iter().any(has_rival) {
                has_grown |= self.crossings.insert(index);
            }
        }
        has_grown
    }
}

/// True if every group of lanes computes the same value for the term, in any round of a loop.
fn is_steady(world: &mut World, term: Term) -> bool {
    !world.varies(term) && !world.crosses_lanes([term])
}
