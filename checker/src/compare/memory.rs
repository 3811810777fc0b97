//! One thread's view of memory: a log of its stores, word by word, over unknown contents.

use std::collections::BTreeMap;

use sassure_lang::ir::{BinaryOp, Node, Space, Term};

use super::path::Path;
use super::world::{Epoch, Unknown, World};

pub const WORD_INDEX_BITS: u32 = 62;
/// An indexed read of more known constants than this gives garbage.
const MOST_CONSTANTS_SEARCHED: usize = 2048;

#[derive(Clone)]
enum Entry {
    /// `covers` says which of the word's bytes.
    Store {
        word: Term,
        value: Term,
        covers: [Term; 4],
    },
    Forget(Epoch),
}

pub struct Memory {
    log: Vec<(Space, Path, Entry)>,
    /// The words of constant memory that are known, by index.
    constants: BTreeMap<u64, Term>,
    /// Tells this program's garbage from the other's.
    owner: &'static str,
}

/// A point of a run.
#[derive(Clone)]
pub struct Moment {
    pub path: Path,
    pub entries: usize,
}

impl Memory {
    pub fn new(constants: BTreeMap<u64, Term>, owner: &'static str) -> Memory {
        Memory { log: Vec::new(), constants, owner }
    }

    pub fn now(&self, path: &Path) -> Moment {
        Moment { path: path.clone(), entries: self.log.len() }
    }

    pub fn forget(&mut self, path: &Path, space: Space, epoch: Epoch) {
        self.log.push((space, path.clone(), Entry::Forget(epoch)));
    }

    /// The spaces that have changed between two moments.
    pub fn changed(&self, from: usize, to: usize) -> impl Iterator<Item = Space> {
        self.log[from..to].iter().map(|(space, ..)| *space)
    }

    /// The address is taken to be aligned.
    pub fn load(&self, world: &mut World, path: &Path, space: Space, address: Term, bytes: u32) -> Term {
        let (now, mut value) = (self.now(path), None);
        for index in 0..bytes.div_ceil(4) {
            let word = word_of(world, address, index);
            let next = match space {
                Space::Constant => self.constant(world, word),
                _ => self.read(world, &now, space, word),
            };
            value = Some(value.map_or(next, |lower| world.concat(next, lower)));
        }
        let mut value = value.expect("an access has bytes");
        for bit in (bytes.ilog2()..2).rev() {
            let (is_upper, half) = (world.slice(address, bit, 1), 8 << bit);
            let [lower, upper] = [0, half].map(|low| world.slice(value, low, half));
            value = world.select(is_upper, upper, lower);
        }
        value
    }

    pub fn store(&mut self, world: &mut World, path: &Path, space: Space, address: Term, mut value: Term) {
        let bytes = world.width(value) / 8;
        let covers = [0, 1, 2, 3].map(|byte: u128| match bytes {
            4.. => world.boolean(true),
            _ => {
                let place = world.slice(address, bytes.ilog2(), 2 - bytes.ilog2());
                world.equals(place, byte >> bytes.ilog2())
            }
        });
        while world.width(value) < 32 {
            value = world.concat(value, value);
        }
        for index in 0..bytes.div_ceil(4) {
            let (word, value) = (word_of(world, address, index), world.slice(value, 32 * index, 32));
            self.log.push((space, path.clone(), Entry::Store { word, value, covers }));
        }
    }

    /// Those since the last time that the space was surely forgotten, each with when it was made.
    fn entries(&self, world: &mut World, moment: &Moment, space: Space) -> Vec<(Term, &Entry)> {
        let mut entries = Vec::new();
        for (_, path, entry) in self.log[..moment.entries].iter().rev().filter(|(of, ..)| *of == space) {
            let when = path.given(world, &moment.path);
            entries.extend((world.as_constant(when) != Some(0)).then_some((when, entry)));
            if matches!(entry, Entry::Forget(_)) && world.as_constant(when) == Some(1) {
                break;
            }
        }
        entries.reverse();
        entries
    }

    pub fn stored_words(&self, world: &mut World, moment: &Moment, space: Space) -> Vec<Term> {
        let word =
            |(_, entry): (_, &Entry)| if let Entry::Store { word, .. } = *entry { Some(word) } else { None };
        self.entries(world, moment, space).into_iter().filter_map(word).collect()
    }

    pub fn read(&self, world: &mut World, moment: &Moment, space: Space, word: Term) -> Term {
        let in_lane = world.lane;
        let in_lane = world.concat(in_lane, word);
        let mut value = match space {
            Space::Local => world.at(Unknown::Memory(space), in_lane, 32),
            _ => world.at(Unknown::Memory(space), word, 32),
        };
        for (when, entry) in self.entries(world, moment, space) {
            value = match *entry {
                Entry::Forget(epoch) => {
                    let left = world.at(Unknown::Left(epoch, space), in_lane, 32);
                    world.select(when, left, value)
                }
                Entry::Store { word: other, value: stored, covers } => {
                    let is_same = same_word(world, word, other);
                    let hit = world.and(when, is_same);
                    if world.as_constant(covers[0]) == Some(1) && covers == [covers[0]; 4] {
                        world.select(hit, stored, value)
                    } else {
                        let bytes = [0, 1, 2, 3].map(|byte| {
                            let [new, old] = [stored, value].map(|of| world.slice(of, 8 * byte as u32, 8));
                            let is_new = world.and(hit, covers[byte]);
                            world.select(is_new, new, old)
                        });
                        joined(world, bytes)
                    }
                }
            };
        }
        value
    }

    /// A bit for each byte of the word that this thread has stored since the last event.
    pub fn written(&self, world: &mut World, moment: &Moment, space: Space, word: Term) -> Term {
        let none = world.constant(0, 4);
        self.entries(world, moment, space).into_iter().fold(none, |earlier, (when, entry)| match *entry {
            Entry::Forget(_) => world.select(when, none, earlier),
            Entry::Store { word: other, covers, .. } => {
                let (is_same, covers) = (same_word(world, word, other), joined(world, covers));
                let (hit, more) = (world.and(when, is_same), world.or(earlier, covers));
                world.select(hit, more, earlier)
            }
        })
    }

    fn constant(&self, world: &mut World, word: Term) -> Term {
        let (bank, elsewhere) =
            (world.slice(word, 30, 32), world.at(Unknown::Memory(Space::Constant), word, 32));
        let candidates = match [word, bank].map(|term| world.as_constant(term).map(|value| value as u64)) {
            [Some(index), _] => self.constants.range(index..=index),
            [_, Some(bank)] => self.constants.range(bank << 30..(bank + 1) << 30),
            _ => self.constants.range(..),
        };
        if candidates.clone().count() > MOST_CONSTANTS_SEARCHED {
            return world.at(Unknown::Garbage(format!("constants of {}", self.owner)), word, 32);
        }
        candidates.fold(elsewhere, |other, (&index, &value)| {
            let is_it = world.equals(word, index.into());
            world.select(is_it, value, other)
        })
    }
}

/// The lowest first.
fn joined(world: &mut World, [a, b, c, d]: [Term; 4]) -> Term {
    let (low, high) = (world.concat(b, a), world.concat(d, c));
    world.concat(high, low)
}

/// A term, and a constant that is added to it.
fn base_and_offset(world: &World, sum: Term) -> (Term, u128) {
    match world.node(sum) {
        Node::Binary(BinaryOp::Add, base, offset) if let Some(offset) = world.as_constant(offset) => {
            let (base, more) = base_and_offset(world, base);
            (base, offset.wrapping_add(more))
        }
        _ => (sum, 0),
    }
}

fn without_zeros(world: &World, term: Term) -> Term {
    match world.node(term) {
        Node::Binary(BinaryOp::Concat, zeros, low)
            if world.as_constant(zeros) == Some(0) && world.width(low) >= 16 =>
        {
            low
        }
        _ => term,
    }
}

/// The index of the access's `nth` word. An aligned access cannot wrap around, in any width.
pub fn word_of(world: &mut World, address: Term, nth: u32) -> Term {
    let narrow = without_zeros(world, address);
    let ((base, offset), width) = (base_and_offset(world, narrow), world.width(narrow));
    let sum = world.binary_constant(BinaryOp::Add, base, offset.wrapping_add(4 * u128::from(nth)));
    let index = world.slice(sum, 2, width - 2);
    world.resize(index, WORD_INDEX_BITS)
}

/// Two offsets from one base that are whole words apart need no solver.
fn same_word(world: &mut World, a: Term, b: Term) -> Term {
    let parts = [a, b].map(|word| match world.node(without_zeros(world, word)) {
        Node::Slice(address, 2) if world.width(address) == world.width(without_zeros(world, word)) + 2 => {
            Some(base_and_offset(world, address))
        }
        _ => None,
    });
    match parts {
        [Some((base, first)), Some((other, second))] if base == other && (first ^ second) % 4 == 0 => {
            let width = world.width(base);
            let [first, second] = [first, second].map(|offset| world.constant(offset, width));
            world.equal(first, second)
        }
        _ => world.equal(a, b),
    }
}
